"""Cut the scores into ranges, to measure calibration and to test the criteria at no threshold."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from faircut.core.arrays import Floats, Ints, divide, map_threads, pieces, run_sums, runs
from faircut.core.counts.ladder import (
    BLANK,
    KNOWN,
    NEGATIVE,
    PEOPLE,
    POSITIVE,
    SCORE,
    WEIGHT_SQUARED,
    Ladder,
    merge,
)
from faircut.core.counts.packed import PackedLadders
from faircut.core.counts.tally import Tally
from faircut.measure.intervals import LIGHTEST, ConfidenceLevel, Sample, kish_size
from faircut.measure.significance import Significance, chi_square_tail, partition_test
from faircut.schema.audit import CalibrationPoint
from faircut.schema.common import Estimate, Test, int_if_whole

RANGES = 10
# A long ladder keeps the sums of each block of levels. A piece is worked on at once.
_BLOCK, _PIECE = 1 << 11, 1 << 16
_LONG_LADDER = 4 * RANGES * _BLOCK
_EXACT_LEVELS = 200_000  # In a larger tally, a range may miss its share by a ten-thousandth.
# Quantiles are moved by this much, so that rounding in a sum never decides one.
_NUDGE = 1e-9
# These index the sums. An error is a score minus the perfect score for its outcome. The two
# spreads are its second and fourth power, times the square of the weight.
_PEOPLE, _SQUARES, _ERROR, _ERROR_2, _SPREAD_2, _SPREAD_4, _STRADDLING = _SUMS = range(7)
SUMS_SHAPE = len(_SUMS), 2, RANGES  # The axes are the sum, the outcome and the range of scores.
TOTALS = 12  # `Calibrator.over_ranges` gives so many.
_MOST_QUANTILES = 1024
_MOST_CELLS = 600_000  # This caps the groups times the strata.


class ScoreMetric(NamedTuple):
    """This is a metric of each row's scores, or NaN, and what makes its interval."""

    value: Floats
    error: Floats | float = 0  # This is the standard error.
    one_person: Floats | float = 0  # This is the weight of one person in a mean.
    trials: Floats | None = None  # The interval also holds that of a proportion of these trials.
    bias: Floats | float = 0  # Noise may have added this much.
    binning_error: Floats | None = None
    least: float = 0
    most: float = 1


def pooled_ladder(ladders: Sequence[Ladder], *, exact: bool = False) -> Ladder:
    """Pool people in a ladder that is fine enough to choose edges from, keeping bins whole."""
    if any(ladder.top is not None for ladder in ladders):
        return merge(ladders)
    return merge(
        [Ladder(own.score, {PEOPLE: own.people}) if exact else own.outline for own in ladders]
    )


def _quantile_levels(amounts: Floats, parts: int) -> Ints:
    """Return the level in which each quantile falls. A heavy level appears several times."""
    reached = amounts.cumsum()
    return np.asarray(reached.searchsorted(reached[-1] * (np.arange(1, parts) / parts + _NUDGE)))


def quantile_starts(amounts: Floats, parts: int) -> list[int]:
    """Return the level that follows each quantile, so that ties stay together."""
    reached = amounts.cumsum()
    # The margin keeps an exact share on one side, however its sum was rounded.
    last = reached.searchsorted(np.arange(1, parts) / parts * reached[-1] * (1 - _NUDGE))
    return [at for at in np.unique(np.minimum(last + 1, len(amounts) - 1)).tolist() if at]


def equal_blocks(amounts: Floats, parts: int) -> Ints:
    """Return the starts of at most `parts` blocks of neighbours with about equal totals."""
    block = _block_of(amounts.cumsum() - amounts / 2, amounts.sum() or 1, parts)
    return np.flatnonzero(np.diff(block, prepend=-1))


def _block_of(before: Floats, total: Floats | float, parts: int) -> Ints:
    return np.minimum(before / total * parts + _NUDGE, parts - 1).astype(np.intp)


def range_starts(score: Floats, edges: Sequence[float] | Floats) -> Ints:
    """Return the first level of each range that edges cut. An edge is in the range above it."""
    return np.append(0, score.searchsorted(edges))


class _Errors(NamedTuple):
    """This adds up how far scores are from perfect, as each sum but the last."""

    predicted: int | None  # The scores are probabilities of this outcome, or else of none.
    unit: float  # Scores are divided by this power of two, which is exact and prevents overflow.
    is_survey: bool

    @property
    def perfect(self) -> Floats:
        return np.array([[self.predicted == NEGATIVE], [self.predicted == POSITIVE]], np.float64)

    def terms(self, ladder: Ladder) -> list[Floats]:
        """Return what each level adds."""
        people, squares = ladder.people, ladder.sums.get(WEIGHT_SQUARED, ladder.people)
        if ladder.top is None:
            error = ladder.score / self.unit - self.perfect
            errors, square = people * error, error * error
        else:
            first, second = (sums / self.unit for sums in ladder.score_sums())
            errors = first - self.perfect * people
            square = np.maximum(second / self.unit - self.perfect * (first + errors), 0)
            square /= np.where(people > 0, people, 1)
        squared = people * square
        spread = squares * square if self.is_survey else squared
        return [people, squares, errors, squared, spread, spread * square]

    def in_runs(self, ladder: Ladder, starts: Ints) -> Floats:
        """Add up the levels from each start to the next."""
        if ladder.outcomes is None or WEIGHT_SQUARED in ladder.sums:
            return np.array([run_sums(terms, starts) for terms in self.terms(ladder)])
        # Where each level is one person, it has one error, and not one for each outcome.
        outcome, sums = self.predicted or NEGATIVE, np.zeros((_STRADDLING, 2, len(starts)))
        marked = (ladder.outcomes == bool(outcome)).astype(np.float64)
        error = ladder.score / self.unit if self.predicted is None else ladder.score - marked
        sums[_PEOPLE] = sums[_SQUARES] = ladder.sums_from(starts)
        sums[_ERROR, outcome] = run_sums(np.multiply(error, marked, out=marked), starts)
        sums[_ERROR, 1 - outcome] = run_sums(error, starts) - sums[_ERROR, outcome]
        sums[[_ERROR_2, _SPREAD_2], 0] = run_sums(np.square(error, out=error), starts)
        sums[_SPREAD_4, 0] = run_sums(np.square(error, out=error), starts)
        return sums

    def in_blocks(self, ladder: Ladder) -> Floats:
        def add(levels: slice) -> Floats:
            piece = ladder.take(levels)
            return self.in_runs(piece, np.arange(0, len(piece), _BLOCK))

        return np.concatenate(map_threads(add, pieces(len(ladder), _PIECE), len(ladder)), axis=-1)

    def in_long_runs(self, ladder: Ladder, starts: Ints) -> Floats:
        """The sums of whole blocks serve every row that the ladder is in, whatever its edges."""
        blocks = ladder.remembered(_Errors.in_blocks, self)
        cut = np.unique(starts[starts < len(ladder)] // _BLOCK)
        levels = runs(cut * _BLOCK, np.minimum(len(ladder) - cut * _BLOCK, _BLOCK))
        whole = blocks * ~np.isin(np.arange(blocks.shape[-1]), cut)
        inside = self.in_runs(ladder.take(levels), levels.searchsorted(starts))
        return run_sums(whole, -(-starts // _BLOCK)) + inside


class Calibrator:
    """This sums ladders by outcome and range of score, and measures calibration from the sums.

    The ranges hold equally many people. Probabilities are cut afresh for each row, since errors
    that cancel inside a range would pass unseen. Other scores are cut once, for everybody.
    """

    def __init__(self, tally: Tally, reverse: bool) -> None:
        self._tally, self.has_probabilities = tally, tally.has_probabilities
        self._is_survey = tally.layout.weight is not None
        self._is_weighted = self._is_survey or tally.has_fractions
        if self.has_probabilities:
            self._errors = _Errors(NEGATIVE if reverse else POSITIVE, 1.0, self._is_survey)
        else:
            unit = 2.0 ** (math.frexp(max(map(abs, tally.score_range)))[1] - 1)
            self._errors = _Errors(None, unit, self._is_survey)

    def _edges_for(self, ladders: Sequence[Ladder]) -> Floats:
        if self.has_probabilities:
            is_small = len(self._tally.packed.levels) <= _EXACT_LEVELS
            return _tenths(pooled_ladder(ladders, exact=is_small))
        return self._common_edges

    @cached_property
    def _common_edges(self) -> Floats:
        return _tenths(pooled_ladder(self._tally.pooled.packed.each))

    def sums(self, ladders: Sequence[Ladder]) -> Floats:
        """Add up people who have an outcome. If the ladders are binned there must be only one."""
        sums = np.zeros(SUMS_SHAPE)
        if not ladders:
            return sums
        edges = self._edges_for(ladders)
        for ladder in ladders:
            starts = range_starts(ladder.score, edges)
            if len(ladder) > _LONG_LADDER:
                sums[:_STRADDLING, :, : len(starts)] += self._errors.in_long_runs(ladder, starts)
            else:
                sums[:_STRADDLING, :, : len(starts)] += self._errors.in_runs(ladder, starts)
            if ladder.top is not None and self.has_probabilities:
                errors = abs(ladder.sums[SCORE] - self._errors.perfect * ladder.people)
                sums[_STRADDLING, :, 0] = errors[:, _straddles(ladder)].sum(axis=1)
        return sums

    def sums_of_each(self, packed: PackedLadders) -> Floats:
        """As `sums`, for each of many short ladders that are not binned, along a last axis."""
        levels, owners = packed.levels, packed.owners
        if self.has_probabilities:
            amounts = levels.people.sum(axis=0)
            middles = packed.running_totals(amounts, from_top=False) - amounts / 2
            ranges = _block_of(middles, packed.totals(amounts).repeat(packed.lengths), RANGES)
            few = packed.lengths[owners] <= RANGES
            ranges = np.where(few, np.arange(len(levels)) - packed.starts[owners], ranges)
        else:
            ranges = self._common_edges.searchsorted(levels.score, "right")
        slots, sums = ranges * len(packed) + owners, np.zeros((*SUMS_SHAPE, len(packed)))
        totals = sums.reshape(2 * len(_SUMS), -1)
        for total, terms in zip(totals, chain(*self._errors.terms(levels)), strict=False):
            total[:] = np.bincount(slots, terms, len(total))
        return sums

    def over_ranges(self, sums: Floats) -> Floats:
        """Add up each row's ranges into the totals that `metrics` needs."""
        by_range = sums[:, NEGATIVE] + sums[:, POSITIVE]
        people, squares, _, squared, second, fourth, straddling = by_range.sum(axis=1)
        # Survey weights are in the spreads already. Shares in a group count by Kish's size.
        weights = squares if self._is_survey else people
        # A range's variance is the larger of the one observed and the one its scores predict.
        predicted = divide(abs(sums[_ERROR]).sum(axis=0) - by_range[_ERROR_2], people)
        variances = np.maximum(divide(by_range[_SPREAD_2], weights), predicted)
        added = abs(by_range[_ERROR]), variances, np.sqrt(variances), sums[_PEOPLE, POSITIVE]
        too_high, too_low = abs(sums[_ERROR].sum(axis=1))
        totals = people, squares, weights, squared, second, fourth, straddling, too_high - too_low
        return np.array([*totals, *(ranges.sum(axis=0) for ranges in added)])

    def metrics(self, totals: Floats, design_effect: Floats) -> dict[str, ScoreMetric]:
        """Return the metrics that judge probabilities."""
        people, squares, weights, squared, second, fourth, straddling, excess = totals[:8]
        error, error_variance, noise, happened = totals[8:]
        people, expected = np.where(people > 0, people, np.nan), happened + excess
        one_person = design_effect / np.maximum(kish_size(people, squares), 1e-9)
        brier = np.minimum(squared / people, 1.0)
        variance = np.maximum(divide(fourth - 2 * brier * second, weights) + brier**2, 0)
        scale = people / np.where(expected > _NUDGE * people, expected, np.nan)
        return {
            "observed_over_expected": ScoreMetric(
                happened / people * scale,
                np.sqrt(divide(second, weights) * one_person) * scale,
                one_person * scale,
                most=math.inf,
            ),
            "brier": ScoreMetric(brier, np.sqrt(variance * one_person), one_person),
            "calibration_error": ScoreMetric(
                np.minimum(error / people, 1.0),
                np.sqrt(error_variance * one_person),
                one_person,
                bias=np.sqrt(2 / math.pi * one_person) * noise,
                binning_error=2 * straddling / people if straddling.any() else None,
            ),
        }

    def curves(
        self, sums: Floats, design_effect: Floats, level: ConfidenceLevel
    ) -> list[list[CalibrationPoint]]:
        """Return each row's outcome rate and mean score in each range that has people."""
        sides, squares = sums[_PEOPLE], sums[_SQUARES]
        scores = (sums[_ERROR] + self._errors.perfect[..., None] * sides).sum(axis=0)
        people = sides.sum(axis=0)
        means = (divide(scores, people) * self._errors.unit).clip(*self._tally.score_range)
        rates = divide(sides[POSITIVE], people)
        sample = Sample(sides, squares if self._is_weighted else None)
        trials = sample.trials() if self._is_survey else sample.kish_size
        figures = np.transpose([means, people, rates, *level.share(rates, trials / design_effect)])
        return [
            [
                CalibrationPoint(score=score, n=int_if_whole(n), rate=Estimate(*rate))
                for score, n, *rate in ranges
                if n
            ]
            for ranges in figures.tolist()
        ]


def _tenths(ladder: Ladder) -> Floats:
    """Return the edges of ranges of equally many people. A few scores get a range each."""
    if len(ladder) <= RANGES:
        return ladder.score[1:]
    return ladder.score[equal_blocks(ladder.people.sum(axis=0), RANGES)[1:]]


def _straddles(ladder: Ladder) -> Ints:
    """Return the bins whose people might have been in different ranges, had they been seen."""
    wide = ladder.highest > ladder.score
    if len(ladder) > RANGES:
        amounts = ladder.people.sum(axis=0)
        reached = amounts.cumsum()
        first, last = _block_of(np.array([reached - amounts, reached]), reached[-1], RANGES)
        wide &= first != last
    return np.flatnonzero(wide)


def score_tests(
    groups: Sequence[Sequence[Ladder]], people: float, has_outcomes: bool, design_effect: float
) -> dict[str, Test]:
    """Each group is a list of ladders; `people` is the effective size of all their rows.

    As in Rao and Scott's correction, each statistic is divided by the effect of repeated people.
    """
    ladders = [ladder for group in groups for ladder in group]
    quantiles = min(math.sqrt(people) / 2 + 2, _MOST_QUANTILES, _MOST_CELLS / 3 / len(groups) + 2)
    edges = _fine_edges(pooled_ladder(ladders), _stable_floor(quantiles))

    def table(key: str) -> Floats:
        def sums(group: Sequence[Ladder]) -> Floats:
            total = np.zeros((BLANK + 1, len(edges) + 1))
            for ladder in group:
                own = ladder.sums_from(range_starts(ladder.score, edges), key)
                total[: len(own)] += own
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
    found = {name: Test(**test._asdict()) for name, test in tests.items()}
    for test in found.values():
        if design_effect > 1 and test.statistic and test.df:
            test.statistic /= design_effect
            test.p_value = chi_square_tail(test.statistic, test.df)
    return found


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
        chosen = _quantile_levels(amounts, quantiles)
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
    if squares is not None:
        # A cell's own few weights go with its few outcomes, so each group's usual weight for an
        # outcome is used, at the stratum's rate.
        usual = divide(squares.sum(axis=1), counts.sum(axis=1))
        usual = np.where(np.isnan(usual), usual[::-1], usual)
        usual = np.maximum(usual, LIGHTEST * usual[::-1])[:, None]
        everybody = counts.sum(axis=2, keepdims=True)
        weight = divide((everybody[::-1] * usual).sum(axis=0), everybody.sum(axis=0))
        counts = np.nan_to_num(divide(counts, weight))
    hits, trials = counts[1], counts.sum(axis=0)
    positives, everybody = hits.sum(axis=1), trials.sum(axis=1)
    information = positives * (1 - positives / np.where(everybody > 0, everybody, 1))
    blocks = min(max(_stable_floor(everybody.sum() ** (1 / 6)), 2), 10)
    return partition_test(hits, trials, equal_blocks(np.maximum(information, 0), blocks))
