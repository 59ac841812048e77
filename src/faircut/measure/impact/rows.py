"""Fill the rows of one table: each category's rate, and how it differs from the comparator's."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from msgspec.structs import asdict

from faircut.core.messages import Message
from faircut.core.requirements import FOUR_FIFTHS, Requirement, named_criteria
from faircut.measure.group_counts import GroupCounts, int_if_whole
from faircut.measure.metrics import GroupMetrics, MetricValues
from faircut.measure.stats.intervals import ConfidenceLevel, critical_z, ratio_lower
from faircut.measure.stats.significance import Contingency, two_group_p_value
from faircut.measure.strata.agreement import agreement
from faircut.measure.strata.comparisons import adjusted_rates, ratios
from faircut.measure.strata.counts import StrataCounts
from faircut.options.goal import Question
from faircut.schema.common import finite_or_none
from faircut.schema.impact import Adjusted, ImpactRow


def plain_rows(
    groups: Sequence[GroupCounts], excluded: Sequence[bool], question: Question
) -> list[ImpactRow]:
    """Return the rows with their counts and rates, and no comparison yet."""
    metrics = GroupMetrics(groups)
    selection = metrics["selection_rate"]
    low, high = selection.bounds(ConfidenceLevel(critical_z(question.confidence)))
    return [
        ImpactRow(
            group=group.label,
            n=int_if_whole(group.people),
            effective_n=None if group.squares is None else group.effective_people,
            selected=int_if_whole(group.cells.selected),
            rate=float(selection.value[at]),
            impact_ratio=None,
            rate_low=float(low[at]),
            rate_high=float(high[at]),
            impact_ratio_low=None,
            impact_ratio_high=None,
            p_value=None,
            shortfall=None,
            below_four_fifths=None,
            excluded=excluded[at],
            difference=None,
            z=None,
            shortfall_to_overall=None,
            favourable_rate=float(metrics["rejection_rate"].value[at])
            if question.adverse
            else None,
        )
        for at, group in enumerate(groups)
    ]


class AgainstComparator:
    """This sets categories against the reference or, without one, against the most favoured."""

    def __init__(
        self, groups: Sequence[GroupCounts], reference: int | None, question: Question
    ) -> None:
        self._groups, self._reference, self._confidence = groups, reference, question.confidence
        self._screen = Requirement(named_criteria(question.adverse)["impact_ratio"], FOUR_FIFTHS)
        self._favourable = GroupMetrics(groups)[self._screen.criterion.metrics[0]]
        self._rates = [self._favourable.exact(at) for at in range(len(groups))]
        best = max(range(len(groups)), key=lambda at: (self._rates[at], groups[at].people))
        self.comparator = best if reference is None else reference
        # The most favoured category was picked by looking at every pair.
        self._pairs = max(self._screen.criterion.comparisons(len(groups), reference), 1)

    def fill(self, rows: Sequence[ImpactRow]) -> None:
        if not any(self._rates):
            return
        base, other = self._rates[self.comparator], self._groups[self.comparator]
        for at, (row, group, rate) in enumerate(zip(rows, self._groups, self._rates, strict=True)):
            shortfall = (base - rate) * Fraction(group.people)
            row.difference, row.shortfall = float(rate - base), int_if_whole(float(shortfall))
            share = Fraction(other.people) / (Fraction(other.people) + Fraction(group.people))
            row.shortfall_to_overall = int_if_whole(float(shortfall * share))
            if at != self.comparator:
                table = Contingency.of(
                    *np.array(self._favourable.binomial)[:, [at, self.comparator]]
                )
                if (correlation := self._favourable.correlation) is None:
                    row.z, row.p_value = _z(table), two_group_p_value(table)
                else:
                    row.z = _z(table, float(correlation[at, self.comparator]))
                    row.p_value = math.erfc(abs(row.z or 0) / math.sqrt(2))
                row.adjusted_p_value = min(row.p_value * self._pairs, 1.0)
        if base:
            self._fill_ratios(rows)

    def _fill_ratios(self, rows: Sequence[ImpactRow]) -> None:
        lows, highs = ratio_bounds(self._favourable, self._reference, self._confidence, self._pairs)
        base = self._groups[self.comparator].cells
        for row, group, rate, low, high in zip(
            rows, self._groups, self._rates, lows, highs, strict=True
        ):
            row.impact_ratio = ratio = float(rate / self._rates[self.comparator])
            row.impact_ratio_low = min(low, ratio)
            row.impact_ratio_high = finite_or_none(max(high, ratio))
            row.below_four_fifths = ratio < 1 and self._screen.met([group.cells, base]) is False

    def fill_adjusted(self, rows: Sequence[ImpactRow], counts: StrataCounts) -> None:
        table = counts.table(self._favourable.name)
        pairs = table.against(self.comparator)
        paired = adjusted_rates(table, pairs, self.comparator, own_mix=True)
        figures = np.array(ratios(*paired.sides(self._confidence, self._pairs)))
        by_group = dict(zip(paired.groups[0].tolist(), figures.T.tolist(), strict=True))
        shortfalls = pairs.total(pairs.shortfalls)
        p_values = pairs.mantel_haenszel_p_values()
        for at, row in enumerate(rows):
            if at == self.comparator:
                continue
            found = agreement(counts, pairs, at, (1 - self._confidence) / self._pairs)
            row.adjusted = adjusted = Adjusted(
                **asdict(found),
                impact_ratio=None,
                low=None,
                high=None,
                shortfall=None,
                p_value=None,
            )
            if at not in by_group:
                adjusted.reason = Message("no stratum holds both it and the comparator")
                continue
            adjusted.shortfall, adjusted.p_value = int_if_whole(shortfalls[at]), float(p_values[at])
            ratio, low, high = by_group[at]
            if math.isfinite(ratio):
                adjusted.impact_ratio, adjusted.low = ratio, low
                adjusted.high = finite_or_none(high)
            else:
                adjusted.reason = Message(
                    "the comparator has no favourable decision in the strata they share"
                )


def ratio_bounds(
    rate: MetricValues, reference: int | None, confidence: float, pairs: int
) -> tuple[list[float], list[float]]:
    intervals = rate.intervals(confidence, pairs)
    lower = ratio_lower(intervals.column(), intervals)
    np.fill_diagonal(lower, 1)
    # With no reference the truly highest category may be any, so a ratio is the least over all.
    against = slice(None) if reference is None else [reference]
    with np.errstate(divide="ignore"):
        return lower[:, against].min(axis=1).tolist(), (1 / lower[against].max(axis=0)).tolist()


def _z(table: Contingency, correlation: float = 0) -> float | None:
    """Return the pooled two-proportion z, which is undefined if all or none are favoured."""
    (hits,), (trials,) = table
    rate = hits.sum() / trials.sum()
    variance = rate * (1 - rate) * ((1 / trials).sum() - 2 * correlation / math.sqrt(trials.prod()))
    return (
        float(hits[0] / trials[0] - hits[1] / trials[1]) / math.sqrt(variance)
        if variance > 0
        else None
    )
