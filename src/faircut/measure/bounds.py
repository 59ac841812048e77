"""Work out the least and most that a figure could be, whatever the blank outcomes are."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faircut.core.arrays import Bools, Floats
from faircut.core.outcome import Verdict
from faircut.core.rates import RATES, Cells, needs_outcomes
from faircut.core.requirements import FRACTIONAL_SLACK, Criterion, Requirement
from faircut.measure.group_counts import GroupCounts
from faircut.measure.metrics import GroupMetrics, MetricValues
from faircut.measure.stats.intervals import Intervals, difference_lower, ratio_lower
from faircut.schema.audit import Checked


class Compared(NamedTuple):
    """These groups are set against each other, or against the one at `reference`."""

    groups: Sequence[GroupCounts]
    reference: int | None = None


class Range(NamedTuple):
    """These are the bounds of a criterion, and then the same with sampling error added."""

    least: float
    most: float
    low: float
    high: float


def depends_on_blanks(criterion: Criterion, compared: Sequence[Compared]) -> bool:
    blanks = any(group.without_blanks for groups, _ in compared for group in groups)
    return blanks and criterion.needs_outcomes


def has_bounds(metric: str) -> bool:
    """Metrics of the scores, such as the AUC, get none."""
    return needs_outcomes(metric) and (metric in RATES or metric == "mcc")


def metric_bounds(metric: str, groups: Sequence[GroupCounts]) -> tuple[MetricValues, MetricValues]:
    """Return each group's metric with its blanks filled in for the least, and for the most.

    Each metric only rises or only falls with the positives among the selected blanks, and so with
    those among the others. Its extremes therefore lie where each side has one outcome.
    """
    filled = [_fillings(group, metric) for group in groups]
    values = GroupMetrics([one for each in filled for one in each])[metric].value
    ends = np.split(values, np.cumsum([len(each) for each in filled])[:-1])
    least, most = (
        GroupMetrics(
            [
                each[int(np.nan_to_num(sign * found, nan=math.inf).argmin())]
                for each, found in zip(filled, ends, strict=True)
            ]
        )[metric]
        for sign in (1, -1)
    )
    return least, most


def _fillings(group: GroupCounts, metric: str) -> list[GroupCounts]:
    known = group.known
    if known is group:
        # Filled cells have no sums of shares, so the groups beside them must do without too.
        return [replace(group, shares=None)]
    # Two metrics need both outcomes, so their extreme may be one person short of a side.
    needs_both = metric in ("balanced_accuracy", "mcc")

    def shares(blank: float) -> set[float]:
        return {0, 1, 1 / blank, 1 - 1 / blank} if needs_both and blank > 1 else {0, 1}

    def filled(everybody: Cells[float], seen: Cells[float], one: float, two: float) -> Cells[float]:
        selected, rejected = everybody.fp - seen.fp, everybody.tn - seen.tn
        return Cells(
            seen.tp + one * selected,
            seen.fp + (1 - one) * selected,
            seen.fn + two * rejected,
            seen.tn + (1 - two) * rejected,
        )

    sides = shares(group.cells.fp - known.cells.fp), shares(group.cells.tn - known.cells.tn)
    return [
        GroupCounts(
            group.label,
            filled(group.cells, known.cells, *positive),
            group.squares and known.squares and filled(group.squares, known.squares, *positive),
        )
        for positive in itertools.product(*map(sorted, sides))
    ]


def criterion_range(
    criterion: Criterion, compared: Sequence[Compared], confidence: float
) -> Range | None:
    """Bound a gap, ratio, floor or ceiling. With several sets of groups, the worst counts."""
    if not all(map(has_bounds, criterion.metrics)):
        return None
    each = (
        criterion.comparisons(len(groups), reference is not None) for groups, reference in compared
    )
    comparisons = len(criterion.metrics) * sum(each)
    ranges = [
        _one_range(criterion, metric, one, confidence, comparisons)
        for metric in criterion.metrics
        for one in compared
        if one.groups
    ]
    if not (found := [one for one in ranges if one is not None]):
        return None
    worst = np.max if criterion.is_ceiling else np.min
    return Range(*(worst(found, axis=0) + 0.0).tolist())


def _one_range(
    criterion: Criterion, metric: str, compared: Compared, confidence: float, comparisons: int
) -> Range | None:
    ends = metric_bounds(metric, compared.groups)
    kept = np.flatnonzero(~np.isnan(ends[0].value))
    if len(kept) < 1 + criterion.compares:
        return None
    least, most = (end.intervals(confidence, comparisons).of(kept) for end in ends)
    if not criterion.compares:
        worst = np.max if criterion.is_ceiling else np.min
        return Range(*(worst(it) for it in (least.value, most.value, least.low, most.high)))
    pairs = ~np.eye(len(kept), dtype=bool)
    if compared.reference is not None:
        is_reference = kept == compared.reference
        pairs &= is_reference[:, None] | is_reference
    if not pairs.any() or (criterion.kind == "ratio" and least.value.min() < 0):
        return None
    return (_gap_range if criterion.kind == "gap" else _ratio_range)(least, most, pairs)


def _gap_range(least: Intervals, most: Intervals, pairs: Bools) -> Range:
    # Each entry is the least that one group's rate can exceed another's by.
    exact, sampled = least.value[:, None] - most.value, difference_lower(least.column(), most)
    (narrowest, widest), (low, high) = (
        (max(it[pairs].max(), 0), -it[pairs].min()) for it in (exact, sampled)
    )
    return Range(narrowest, widest, low, high)


def _ratio_range(least: Intervals, most: Intervals, pairs: Bools) -> Range:
    def ends(ratios: Floats) -> tuple[float, float]:
        return min(ratios[pairs].min(), 1), 1 / max(ratios[pairs].max(), 1)

    with np.errstate(divide="ignore", invalid="ignore"):
        exact = np.nan_to_num(least.value[:, None] / most.value, nan=1, posinf=math.inf)
    return Range(*ends(exact), *ends(ratio_lower(least.column(), most)))


def verdict_within(requirement: Requirement, least: float, most: float) -> Verdict:
    """Pass if every value from `least` to `most` keeps the limit, and fail if none does."""
    sign = requirement.criterion.sign
    kept = [sign * (end - requirement.limit) <= FRACTIONAL_SLACK / 1e3 for end in (least, most)]
    return "pass" if all(kept) else "inconclusive" if any(kept) else "fail"


def settle_within(checked: Checked, sampled: Verdict | None, observed: Verdict | None) -> None:
    """Leave a requirement open where the verdicts within its bounds differ from its own.

    `sampled` allows for sampling error, and `observed` does not.
    """
    if checked.verdict not in ("inconclusive", sampled):
        checked.verdict, checked.depends_on_blanks = "inconclusive", True
    if checked.met is not None and observed != ("pass" if checked.met else "fail"):
        checked.met, checked.depends_on_blanks = None, True
    checked.more_rows = None  # That figure allows for sampling error alone.
