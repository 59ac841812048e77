"""Judge a criterion within strata: test it, adjust its gap and look for Simpson's paradox."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Literal

import numpy as np
from msgspec.structs import asdict

from faircut.core.limits import Limit
from faircut.core.requirements import Criterion
from faircut.measure.adjusted import LikeWithLike, adjusted_rates, agreement, strata_table
from faircut.measure.comparison import Comparison
from faircut.measure.decided import Decided
from faircut.measure.intervals import ConfidenceLevel, critical_z
from faircut.measure.spread import undefined
from faircut.measure.stats.significance import (
    Contingency,
    any_stratum_test,
    pooled_test,
    rejects,
    stack,
)
from faircut.measure.stats.stratified import StratifiedTable
from faircut.schema.audit import Conditional, Disparity
from faircut.schema.common import Estimate, Test, int_if_whole, no_estimate
from faircut.schema.strata import (
    GAP_THAT_MATTERS,
    RATIO_THAT_MATTERS,
    Mix,
    PairWithin,
    Stratification,
)

_MOST_STRATA_IN_MIX = 30
_MIX_THAT_MATTERS = 0.1


def stratification(decided: Decided) -> Stratification:
    given, bins = decided.tally.layout.given, decided.tally.layout.bins
    strata = decided.by(given)
    return Stratification(
        by=list(given),
        strata=len(strata),
        unknown=int_if_whole(decided.people[strata.of_part < 0].sum()),
        ranges={column: len(bins[column]) + 1 for column in given if column in bins},
    )


class WithinStrata:
    """This follows the gaps of an audit into the strata of a comparison."""

    def __init__(self, comparison: Comparison, confidence: float, favourable: str) -> None:
        """`favourable` is the rate of the good decision."""
        self._comparison, self._confidence, self._favourable = comparison, confidence, favourable
        self._groups = list(compress(comparison.blocks.labels, comparison.blocks.expected[0]))
        self._adjusted = LikeWithLike(comparison)
        self._tables: dict[str, StratifiedTable] = {}

    def _table(self, metric: str) -> StratifiedTable:
        if metric not in self._tables:
            self._tables[metric] = strata_table(self._comparison, metric)
        return self._tables[metric]

    def conditional(self, criterion: Criterion, overall: Disparity) -> Conditional:
        tables = [self._table(name).contingency() for name in criterion.metrics]
        if overall.reason:
            adjusted = undefined(criterion, overall.reason)
        else:
            (adjusted,) = self._adjusted.spread(criterion, self._confidence).disparities()
        found = Conditional(
            pooled=Test(**pooled_test(tables)._asdict()),
            any_stratum=Test(**any_stratum_test(stack(tables))._asdict()),
            adjusted=adjusted,
        )
        if adjusted.value is not None:
            adjusted.p_value = found.pooled.p_value
        if not (ends := self._ends(overall)):
            return found
        if len(self._groups) == 2 and len(tables) == 1:
            table = Contingency(*(values[:, ends[::-1]] for values in tables[0]))
            found.odds_ratio = _odds_ratio(table, critical_z(self._confidence))
            found.odds_ratio_groups = [self._groups[at] for at in ends[::-1]]
        judged_by = self._favourable if overall.metric == "selection_rate" else overall.metric
        found.pair = self._pair(overall.metric, judged_by, ends)
        found.simpson = self._simpson(overall, found.pair, ends)
        if criterion.name == "demographic_parity":
            found.mix, found.hidden = self._mix(ends), self._hidden(criterion, found)
        return found

    def _ends(self, overall: Disparity) -> list[int]:
        """Return the lower and the higher group of the gap that the overall finding is about."""
        lowest, highest = overall.surest or (overall.lowest, overall.highest)
        if lowest is None or highest is None:
            return [0, 1] if overall.value is not None and len(self._groups) == 2 else []
        return [self._groups.index(lowest), self._groups.index(highest)]

    def _pair(self, metric: str, judged_by: str, ends: Sequence[int]) -> PairWithin | None:
        """Compare two groups like with like. The ratio of `judged_by` helps to say what matters."""
        table, judged = (self._table(name).of_groups(ends) for name in (metric, judged_by))
        pairs = table.against(1)
        if not len(pairs.group):
            return None
        # The pair was picked from all pairs, so its interval allows for them.
        looks = math.comb(len(self._groups), 2)
        level = ConfidenceLevel.of(self._confidence, looks)
        gaps, _ = adjusted_rates(table, pairs, 1, own_mix=False).compared(level)
        _, ratios = adjusted_rates(judged, judged.against(1), 1, own_mix=False).compared(level)
        (value, low, high), (_, least, most) = gaps[:, 0].tolist(), ratios[:, 0].tolist()
        small = Limit("gap", GAP_THAT_MATTERS).keeps(max(-low, high))
        small = small and Limit("ratio", RATIO_THAT_MATTERS).keeps(min(least, 1 / most))
        return PairWithin(
            **asdict(agreement(self._comparison, pairs, 0, (1 - self._confidence) / looks)),
            group=self._groups[ends[0]],
            comparator=self._groups[ends[1]],
            difference=Estimate(value=value, low=low, high=high),
            too_small_to_matter=small,
        )

    def _simpson(
        self, overall: Disparity, pair: PairWithin | None, ends: Sequence[int]
    ) -> Literal["reversed", "removed"] | None:
        """Say whether the strata turn the pair's overall gap around, or take it away."""
        if pair is None or pair.difference.value is None or overall.lowest is None:
            return None
        table = self._table(overall.metric).of_groups(ends)
        if (2 * np.array([pair.n, pair.comparator_n]) < table.group_sizes).all():
            return None  # The strata that hold both groups do not speak for either of them.
        lower, higher = table.against(1).rates
        was_real = rejects(overall.p_value, self._confidence)
        if (len(lower) > 1 and (lower > higher).all()) or (
            was_real and (pair.difference.low or 0) > 0
        ):
            return "reversed"
        # A test that finds nothing is not enough, since strata can hide a gap in noise.
        before = np.diff(table.hits.sum(axis=0) / table.group_sizes)[0]
        gone = pair.too_small_to_matter and (pair.difference.high or 0) >= 0
        return "removed" if was_real and gone and -pair.difference.value < before / 2 else None

    def _hidden(self, criterion: Criterion, found: Conditional) -> PairWithin | None:
        """Return a pair whose gap in some stratum is surely wider than any adjusted gap."""
        if found.adjusted.value is None or not rejects(found.any_stratum.p_value, self._confidence):
            return None
        gap, *rows = self._comparison.spreads(criterion, self._confidence)[0].surest(0)
        if gap <= found.adjusted.value:
            return None
        ends = [self._groups.index(self._comparison.labels[row]) for row in rows]
        return self._pair(criterion.metrics[0], criterion.metrics[0], ends)

    def _mix(self, ends: Sequence[int]) -> Mix | None:
        """Split the strata by how often they select, where that parts the two groups most."""
        table = self._table("selection_rate")
        held = np.flatnonzero(table.people.any(axis=1))
        if not 1 < len(held) <= _MOST_STRATA_IN_MIX or not table.group_sizes[list(ends)].all():
            return None
        rates = table.hits[held].sum(axis=1) / table.people[held].sum(axis=1)
        order = np.argsort(rates, kind="stable")
        shares = (
            table.people[held[order]].cumsum(axis=0)[:-1, list(ends)]
            / table.group_sizes[list(ends)]
        )
        apart = abs(shares[:, 0] - shares[:, 1]) * (np.diff(rates[order]) > 1e-9)
        last = int(apart.argmax())
        if apart[last] < _MIX_THAT_MATTERS:
            return None
        return Mix(
            strata=[self._comparison.stratum(row) for row in np.sort(held[order[: last + 1]])],
            highest_rate=float(rates[order[last]]),
            groups=[self._groups[at] for at in ends],
            shares=shares[last].tolist(),
        )


def _odds_ratio(table: Contingency, z: float) -> Estimate:
    """Return the Mantel-Haenszel odds ratio, with the Robins-Breslow-Greenland interval."""
    rows = table.trials.all(axis=1)
    (a, c), (b, d) = table.hits[rows].T, (table.trials - table.hits)[rows].T
    people = a + b + c + d
    agree, disagree, diagonal = a * d / people, b * c / people, (a + d) / people
    top, bottom = float(agree.sum()), float(disagree.sum())
    if not top or not bottom:
        reason = "the odds ratio is 0 or infinite, or undefined, in every stratum"
        return no_estimate(reason)
    terms = (diagonal / top + (1 - diagonal) / bottom) * (agree / top + disagree / bottom)
    factor = math.exp(min(z * math.sqrt(terms.sum() / 2), 300))
    return Estimate(value=top / bottom, low=top / bottom / factor, high=top / bottom * factor)
