"""Test independence, separation and sufficiency of the scores themselves, at no threshold."""

import math
from collections.abc import Sequence

import numpy as np

from faircut.core.arrays import Floats, divide, map_threads
from faircut.core.counts.ladder import BLANK, KNOWN, PEOPLE, WEIGHT_SQUARED, Ladder
from faircut.measure.calibration import equal_blocks, pooled_ladder, quantile_levels, range_starts
from faircut.measure.intervals import Sample, kish_size
from faircut.measure.stats.significance import Significance, partition_test
from faircut.schema.common import Test

_MOST_QUANTILES = 1024
_MOST_CELLS = 600_000  # This caps the groups times the strata.


def score_tests(
    groups: Sequence[Sequence[Ladder]], people: float, has_outcomes: bool
) -> dict[str, Test]:
    """Each group is a list of ladders; `people` is the effective size of all of them."""
    ladders = [ladder for group in groups for ladder in group]
    quantiles = min(math.sqrt(people) / 2 + 2, _MOST_QUANTILES, _MOST_CELLS / 3 / len(groups) + 2)
    edges = _fine_edges(pooled_ladder(ladders), _stable_floor(quantiles))

    def table(key: str) -> Floats:
        def sums(group: Sequence[Ladder]) -> Floats:
            total = np.zeros((BLANK + 1, len(edges) + 1))
            for ladder in group:
                starts = range_starts(ladder.score, edges)
                total[: len(ladder.people)] += ladder.sums_from(starts, key)
            return total

        return np.stack(map_threads(sums, groups, sum(map(len, ladders))), axis=-1)

    counts = table(PEOPLE)  # The axes are outcome, stratum and group.
    squares = table(WEIGHT_SQUARED) if WEIGHT_SQUARED in ladders[0].sums else None
    all_squares = None if squares is None else squares.sum(axis=0)
    tests = {"independence": _same_distribution([(counts.sum(axis=0), all_squares)])}
    if has_outcomes:
        by_outcome = [(counts[y], None if squares is None else squares[y]) for y in (0, 1)]
        tests["separation"] = _same_distribution(by_outcome)
        known_squares = None if squares is None else squares[KNOWN]
        tests["sufficiency"] = _same_outcome_rates(counts[KNOWN], known_squares)
    return {name: Test(**test._asdict()) for name, test in tests.items()}


def _stable_floor(amount: float) -> int:
    """Round down, in a way that rounding error in a sum of weights cannot change."""
    return int(amount + 1e-6)


def _fine_edges(pooled: Ladder, quantiles: int) -> Floats:
    """Cut strata so narrow that, inside one, groups do not differ enough in score to matter.

    They follow the positives, the negatives and the scale itself, as any may be thin where
    another is crowded.
    """
    if len(pooled) <= 3 * quantiles:
        return pooled.score[1:]
    steps = np.arange(1, quantiles) / quantiles
    levels = [pooled.score.searchsorted(pooled.score[0] * (1 - steps) + pooled.score[-1] * steps)]
    for amounts in pooled.people:
        chosen = quantile_levels(amounts, quantiles)
        heavy = chosen[1:][chosen[1:] == chosen[:-1]]  # Such a level gets a stratum to itself.
        levels += [chosen, heavy + 1]
    unique = np.unique(np.concatenate(levels))
    return np.asarray(pooled.score[unique[(unique > 0) & (unique < len(pooled))]])


def _same_distribution(tables: Sequence[tuple[Floats, Floats | None]]) -> Significance:
    """Test in each table whether groups share one distribution over a few ranges of score."""
    hits, trials = [], []
    for counts, squares in tables:
        if squares is not None:
            totals = counts.sum(axis=0)
            sizes = kish_size(totals, squares.sum(axis=0))
            counts = counts * (sizes / np.where(totals > 0, totals, 1))
        parts = min(max(_stable_floor(counts.sum() ** 0.25), 3), 20)
        ranges = np.add.reduceat(counts, equal_blocks(counts.sum(axis=1), parts), axis=0)
        # Each range is set against those above it, which makes the comparisons independent.
        hits.append(ranges)
        trials.append(ranges[::-1].cumsum(axis=0)[::-1])
    all_hits = np.concatenate(hits)
    return partition_test(all_hits, np.concatenate(trials), np.arange(len(all_hits)))


def _same_outcome_rates(counts: Floats, squares: Floats | None) -> Significance:
    """Compare groups only within a fine stratum, and add the differences in a few blocks."""
    hits, trials = counts[1], counts.sum(axis=0)
    if squares is not None:
        # The effective sizes are those at the stratum's rate, since a cell's few hits are noise.
        # A cell that lacks an outcome takes that outcome's weight from the rest of its group.
        usual = divide(squares.sum(axis=1), counts.sum(axis=1))
        heavier = np.nan_to_num(usual / usual[::-1], nan=1)[:, None]
        variance = np.broadcast_to(counts.sum(axis=2)[::-1, :, None], counts.shape)
        sizes = Sample(counts, squares).size(variance, heavier)
        hits, trials = np.nan_to_num(divide(hits, trials)) * sizes, sizes
    positives, everybody = hits.sum(axis=1), trials.sum(axis=1)
    information = positives * (1 - positives / np.where(everybody > 0, everybody, 1))
    blocks = min(max(_stable_floor(everybody.sum() ** (1 / 6)), 2), 10)
    return partition_test(hits, trials, equal_blocks(np.maximum(information, 0), blocks))
