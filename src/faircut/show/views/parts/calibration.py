"""Say whether probabilities mean the same in each group."""

from collections.abc import Iterator

from faircut.core.rates import AROUND_ONE
from faircut.schema.audit import AuditFindings
from faircut.show.document import Detail, Paragraph, Table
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


def calibration_sentences(findings: AuditFindings) -> Iterator[Paragraph]:
    """Speak of the first gap that is more than chance explains."""
    for metric, words in _SENTENCES.items():
        for breakdown in breakdowns(findings):
            gap = breakdown.calibration_gaps.get(metric)
            if gap and gap.low and gap.lowest:
                ends = gap.surest or (gap.lowest, gap.highest)
                lowest, highest = (slice_of(breakdown, end) for end in ends)
                low, high = (decimal(end.metrics[metric].value) for end in (lowest, highest))
                names = {"lowest": sized_name(lowest), "highest": sized_name(highest)}
                yield Paragraph(words.format(by=breakdown.by, low=low, high=high, **names))
                return


def calibration_tables(findings: AuditFindings) -> Iterator[Table]:
    """The short text has these only where the groups clearly differ."""
    for breakdown in breakdowns(findings):
        if gaps := breakdown.calibration_gaps.values():
            groups = breakdown.groups
            slices = [*groups, findings.overall]
            columns = [names_column([*(group.group for group in groups), None])]
            columns += metric_columns(slices, *AROUND_ONE)
            is_short = any(gap.low for gap in gaps) and len(groups) <= 12
            yield Table(
                "Calibration",
                columns,
                [_LEGEND],
                sizes=[group.n for group in groups],
                detail=Detail.SHORT if is_short else Detail.FULL,
            )
