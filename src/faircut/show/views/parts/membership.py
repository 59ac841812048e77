"""The sentences and tables for groups that are known only as probabilities."""

from collections.abc import Iterator, Sequence

from faircut.core.limits import FOUR_FIFTHS_RULE
from faircut.core.rates import METRIC_TITLES
from faircut.schema.audit import (
    Attribute,
    AuditFindings,
    Checked,
    Disparity,
    GroupSlice,
    LinearRate,
)
from faircut.schema.common import Estimate, GroupLabel
from faircut.schema.impact import ImpactFindings, ImpactRow, ImpactTable
from faircut.show.charts.groups import ratio_of
from faircut.show.document import Block, Cell, Column, Detail, Paragraph, Table
from faircut.show.formats import (
    against,
    capital,
    clipped,
    criterion_heading,
    decimal,
    disparity_interval,
    disparity_text,
    joined,
    label_name,
    listed,
    percent,
    quoted,
    ratio_interval,
    ratio_text,
    short_ratio,
    span,
    step_name,
    with_interval,
)
from faircut.show.views.parts.groups import (
    by_name,
    comparator_of,
    estimate_cell,
    intersections,
    ratio_cell,
)

WEIGHTED = "by the weighted estimate"
EXPECTED_PEOPLE = "Each group's counts are sums of probabilities."
_NO_RATE = "A fit outside 0 to 1 is no rate, and is shown as a bare number."
_SHOWN_RATES = {"selection_rate": "Selected", "tpr": "TPR", "fpr": "FPR", "ppv": "Precision"}


def both_estimates(checked: Disparity, confidence: float | None) -> str:
    """Name a figure's estimate and give the other, with its interval if there is a `confidence`."""
    if checked.linear is None:
        return ""
    own, other = ("linear", "weighted") if checked.estimate == "linear" else ("weighted", "linear")
    found: Disparity = getattr(checked, other)
    if checked.value is None and found.value is None:
        return ""
    value = disparity_text(found)
    if confidence and found.value is not None:
        value = with_interval(found, confidence)
    text = f"That is by the {own} estimate; by the {other} one it is {value}."
    alone: Disparity = getattr(checked, own) or checked
    if confidence and disparity_interval(alone) != disparity_interval(checked):
        text += " The first interval has the worse of the two at each end."
    if isinstance(checked, Checked):
        text += " Both must keep the limit."
    if checked.linear.out_of_range:
        text += " The linear figure rests on a fit outside 0 to 1."
    return text


def _linear_finding(
    by: str, ratio: Estimate, pair: str, outside: Sequence[GroupLabel], confidence: float
) -> str:
    """The lowest ratio, if a `pair` has one, and the groups whose fit lies `outside` 0 to 1."""
    screen = ", which is under four fifths" if FOUR_FIFTHS_RULE.broken_by(ratio.value) else ""
    lowest = (
        f"By the linear estimate, the lowest impact ratio by {by} is {short_ratio(ratio.value)} "
        f"({ratio_interval(ratio.low, ratio.high, confidence)}), for {pair}{screen}."
    )
    no_rate = (
        f"The linear fit for {listed(list(map(quoted, outside)))} lies outside 0 to 1, so it is no "
        "rate: the data are too few for it, or its assumption does not hold."
    )
    return joined(lowest if pair else "", no_rate if outside else "")


def impact_sentences(findings: ImpactFindings) -> str:
    """Speak for the membership's own table, or for the tier in which its ratio is lowest."""
    if findings.membership is None:
        return ""
    tables = [table for table in findings.tables if table.by == [findings.membership.by]]
    rated = [
        (row.linear.impact_ratio, at, row, row.linear)
        for at, table in enumerate(tables)
        for row in table.rows
        if row.linear and row.linear.impact_ratio is not None
        if row.group != table.linear_comparator
    ]
    if not rated:
        return ""
    _, at, row, linear = min(rated, key=lambda entry: entry[:2])
    table = tables[at]
    by = by_name(table.by) + (f', down to "{clipped(table.tier, 40)}",' if table.tier else "")
    by += f", from {step_name(table.start, table.stage)}," if table.stage else ""
    pair = against(row.group, table.linear_comparator)
    outside = [row.group for row in table.rows if row.linear and row.linear.out_of_range]
    return _linear_finding(by, ratio_of(linear), pair, outside, findings.confidence)


def impact_table(table: ImpactTable, name: str, detail: Detail) -> Table:
    rows = [row for row in table.rows if row.linear]
    fits = [row.linear for row in rows if row.linear]
    rates = [_rate_cell(fit.rate, fit.rate_low, fit.rate_high, fit.out_of_range) for fit in fits]
    columns = [
        Column(" / ".join(table.by), [label_name(row.group) for row in rows], text=True),
        Column("Selection rate", rates, short="Rate", intervals=Detail.FULL),
        Column("Impact\nratio", [_ratio_cell(row) for row in rows]),
    ]
    legend = [_NO_RATE] if any(fit.out_of_range for fit in fits) else []
    sizes = [row.n for row in rows]
    return Table(f"By {name}, linear estimate", columns, legend, sizes=sizes, detail=detail)


def _ratio_cell(row: ImpactRow) -> Cell:
    if row.linear is None or row.linear.impact_ratio is None:
        return Cell("left out" if row.excluded else "undefined")
    return ratio_cell(ratio_of(row.linear))


def _rate_cell(rate: float | None, low: float | None, high: float | None, outside: bool) -> Cell:
    if rate is None or low is None or high is None:
        return Cell("undefined", reason="there is too little to fit")
    if outside:
        return Cell(f"no rate ({decimal(rate, round(rate))})")
    return Cell(percent(rate), interval=span(max(low, 0), min(high, 1), percent))


def _estimated(findings: AuditFindings) -> list[Attribute]:
    """Return the membership alone, and then its intersections with the other columns."""
    every = [*findings.attributes, intersections(findings)]
    return [breakdown for breakdown in every if any(group.linear for group in breakdown.groups)]


def linear_sentences(findings: AuditFindings) -> str:
    for breakdown in _estimated(findings):
        if ratio := breakdown.criteria["impact_ratio"].linear:
            pair = against(ratio.lowest, ratio.highest) if ratio.lowest else ""
            outside = [
                group.group
                for group in breakdown.groups
                if group.linear and group.linear.metrics["selection_rate"].out_of_range
            ]
            return _linear_finding(breakdown.by, ratio, pair, outside, findings.confidence)
    return ""


def weighted_mark(breakdown: Attribute) -> str:
    return " (weighted estimate)" if any(group.linear for group in breakdown.groups) else ""


def weighted_unless_marked(findings: AuditFindings) -> Iterator[Paragraph]:
    for breakdown in _estimated(findings)[:1]:
        text = (
            f"Charts and figures for the groups of {breakdown.by} are {WEIGHTED}, unless they are "
            f"marked as linear. {EXPECTED_PEOPLE}"
        )
        yield Paragraph(text, "intro", detail=Detail.FULL)


def linear_blocks(findings: AuditFindings, *, brief: bool) -> Iterator[Block]:
    """With `brief`, the short text gets the first table."""
    for at, breakdown in enumerate(_estimated(findings)):
        yield _criteria_table(breakdown)
        yield _rates_table(breakdown, findings, Detail.SHORT if brief and not at else Detail.FULL)


def _rates_table(breakdown: Attribute, findings: AuditFindings, detail: Detail) -> Table:
    groups = [group for group in breakdown.groups if group.linear]
    fits = [group.linear.metrics for group in groups if group.linear]
    columns = [Column(breakdown.by, [label_name(group.group) for group in groups], text=True)]
    shown: list[LinearRate] = []
    for name, short in _SHOWN_RATES.items():
        if name in fits[0]:
            rates = [fit[name] for fit in fits]
            cells = [
                _rate_cell(rate.value, rate.low, rate.high, rate.out_of_range) for rate in rates
            ]
            least = Detail.FULL if name == "ppv" else Detail.SHORT
            title = capital(METRIC_TITLES[name])
            columns.append(Column(title, cells, short=short, detail=least, intervals=Detail.FULL))
            shown += rates
    favourable = "rejection_rate" if findings.adverse else "selection_rate"
    ratios = [_contrast_cell(group, favourable) for group in groups]
    # These ratios are to the reference, and the short text has only the finding's comparator.
    least = Detail.SHORT if comparator_of(breakdown) == breakdown.reference else Detail.FULL
    columns.append(Column("Impact ratio", ratios, short="Ratio", detail=least))
    return Table(
        f"By {clipped(breakdown.by)}, linear estimate",
        columns,
        [_NO_RATE] if any(rate.out_of_range for rate in shown) else [],
        sizes=[group.n for group in groups],
        detail=detail,
    )


def _contrast_cell(group: GroupSlice, favourable: str) -> Cell:
    if group.linear is None or not group.linear.versus_reference:
        return Cell("reference")
    return estimate_cell(group.linear.versus_reference[favourable].ratio, ratio_text)


def _criteria_table(breakdown: Attribute) -> Table:
    both = {name: (gap, gap.linear) for name, gap in breakdown.criteria.items() if gap.linear}

    def cell(found: Disparity) -> Cell:
        text = disparity_text(found) + ("*" if found.out_of_range else "")
        return Cell(text, interval=disparity_interval(found), reason=found.reason or "")

    columns = [
        Column(
            "Criterion", [Cell(criterion_heading(name), short=name) for name in both], text=True
        ),
        Column("Weighted", [cell(weighted) for weighted, _ in both.values()]),
        Column("Linear", [cell(linear) for _, linear in both.values()]),
    ]
    outside = any(linear.out_of_range for _, linear in both.values())
    legend = ["* It rests on a fit outside 0 to 1."] if outside else []
    title = f"The criteria by {clipped(breakdown.by)}, under both estimates"
    return Table(title, columns, legend, detail=Detail.FULL)
