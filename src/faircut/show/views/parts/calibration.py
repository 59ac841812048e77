"""Say whether probabilities mean the same in each group."""

from collections.abc import Iterator

from faircut.core.rates import AROUND_ONE
from faircut.schema.audit import Attribute, AuditFindings
from faircut.show.document import Detail, Table
from faircut.show.formats import decimal
from faircut.show.views.parts.groups import (
    breakdowns,
    metric_columns,
    names_column,
    sized_name,
    slice_of,
)

_SENTENCES = {
    "observed_over_expected": "The scores mean different things by {by}: the outcome is positive "
    "{high} times as often as they predict in {highest}, and {low} times in {lowest}.",
    "calibration_slope": "The scores mean different things by {by}: their calibration slope is "
    "{high} in {highest} and {low} in {lowest}, where true probabilities have 1.",
}
_LEGEND = (
    "Both are 1 for true probabilities. Observed over expected is above 1 where the scores predict "
    "too few positive outcomes, and the slope is under 1 where they are too extreme."
)


def _clear_gap(findings: AuditFindings) -> tuple[Attribute, str] | None:
    """The first breakdown and metric in which the groups differ by more than chance explains."""
    for metric in _SENTENCES:
        for breakdown in breakdowns(findings):
            gap = breakdown.calibration_gaps.get(metric)
            if gap and gap.low and gap.lowest:
                return breakdown, metric
    return None


def calibration_sentence(findings: AuditFindings) -> str:
    if (found := _clear_gap(findings)) is None:
        return ""
    breakdown, metric = found
    gap = breakdown.calibration_gaps[metric]
    lowest, highest = (slice_of(breakdown, end) for end in gap.surest or (gap.lowest, gap.highest))
    low, high = (decimal(end.metrics[metric].value) for end in (lowest, highest))
    names = {"lowest": sized_name(lowest), "highest": sized_name(highest)}
    return _SENTENCES[metric].format(by=breakdown.by, low=low, high=high, **names)


def calibration_tables(findings: AuditFindings, *, brief: bool) -> Iterator[Table]:
    """With `brief`, the short text gets the table that the finding speaks of."""
    named = _clear_gap(findings) if brief else None
    for breakdown in breakdowns(findings):
        if breakdown.calibration_gaps:
            groups = breakdown.groups
            columns = [names_column([*(group.group for group in groups), None])]
            columns += metric_columns([*groups, findings.overall], *AROUND_ONE)
            is_short = named and named[0].by == breakdown.by and len(groups) <= 12
            sizes, detail = [group.n for group in groups], Detail.SHORT if is_short else Detail.FULL
            yield Table("Calibration", columns, [_LEGEND], sizes=sizes, detail=detail)
