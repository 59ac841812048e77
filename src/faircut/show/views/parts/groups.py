"""The ways in which an audit divides the people, and tables of each group's rates and counts."""

from collections.abc import Callable, Mapping, Sequence

from faircut.core.limits import FOUR_FIFTHS_RULE
from faircut.core.rates import METRIC_TITLES
from faircut.schema.audit import Attribute, AuditFindings, GroupSlice, Slice
from faircut.schema.common import Estimate, GroupLabel
from faircut.schema.impact import ImpactRow
from faircut.show.charts.plots import Palette, palette_of
from faircut.show.document import Badge, Cell, Column, Detail, Table
from faircut.show.formats import (
    EVERYBODY,
    OVERALL,
    aligned,
    amount,
    capital,
    clipped,
    count,
    interval,
    label_name,
    listed,
    metric_writer,
    people_text,
    percent,
    points,
    quoted,
    ratio_text,
    rough_interval,
    short_ratio,
)
from faircut.show.views.parts.caveats import bounds_text, known_only

FEW_PEOPLE = 100
_UNDER = Badge("Under four-fifths", "clear")
SHORT_METRICS = {
    "selection_rate": "Selection",
    "rejection_rate": "Non-selection",
    "tpr": "TPR",
    "fpr": "FPR",
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
}
_RATES_LEGEND = (
    "The true and false positive rates (TPR, FPR) are the shares selected among people with a "
    "positive and a negative outcome. Precision is the share of the selected whose outcome is "
    "positive."
)


def intersections(findings: AuditFindings) -> Attribute:
    """The groups of all the group columns together, in the form of one column's."""
    return Attribute(
        by=by_name(findings.groups[0].group) if findings.groups else "",
        reference=findings.reference,
        groups=findings.groups,
        criteria=findings.criteria,
        pair=findings.pair,
        calibration_gaps=findings.calibration_gaps,
    )


def breakdowns(findings: AuditFindings) -> list[Attribute]:
    """Those that the finding speaks of, with the surest gap first.

    Intersections are often tiny, so they are among these only if they surely show a wider gap than
    any column's that is more than chance. Strata compare the intersections, which then come first.
    """
    together = [intersections(findings)] if findings.criteria else []
    alone = sorted(
        findings.attributes, key=lambda breakdown: (-_least_gap(breakdown), -_gap(breakdown))
    )
    if findings.conditional or not alone:
        return together + alone
    widest = max((_gap(breakdown) for breakdown in alone if _least_gap(breakdown)), default=0)
    return [breakdown for breakdown in together if _least_gap(breakdown) > widest] + alone


def _gap(breakdown: Attribute) -> float:
    return breakdown.pair.gap.value or 0 if breakdown.pair else 0


def _least_gap(breakdown: Attribute) -> float:
    return breakdown.pair.gap.low or 0 if breakdown.pair else 0


def comparator_of(breakdown: Attribute) -> GroupLabel | None:
    """The group that the finding and its table set the others against."""
    if breakdown.pair and any(group.impact_ratio for group in breakdown.groups):
        return breakdown.pair.comparator
    return breakdown.reference


def by_name(columns: GroupLabel | list[str]) -> str:
    return clipped(listed(list(columns), 6))


def slice_of(breakdown: Attribute, group: GroupLabel | None) -> GroupSlice:
    return next(member for member in breakdown.groups if member.group == group)


def size_hint(parts: Sequence[GroupSlice | ImpactRow]) -> str:
    """The size of a group's parts together if it is small, since the extremes often are.

    Survey weights can make a handful of respondents stand for thousands, or hundreds for one.
    """
    people = sum(part.n for part in parts)
    squares = sum(part.n * (part.n / part.effective_n) for part in parts if part.effective_n)
    size = round(people * (people / squares), 1) if squares else people
    if not 0 < size < FEW_PEOPLE:
        return ""
    return f" ({'effective size ' + count(size) if squares else people_text(size)})"


def sized_name(group: GroupSlice | ImpactRow) -> str:
    return quoted(group.group) + size_hint([group])


def share_of_people(some: float, everybody: float) -> str:
    if some >= everybody * (1 - 1e-9):
        return f"all {count(everybody)} people" if everybody != 1 else "the one person"
    return f"{count(some)} of the {count(everybody)} people ({percent(some / everybody)})"


def names_column(groups: Sequence[GroupLabel | None], palette: Palette | None = None) -> Column:
    """None stands for everybody."""
    cells = [
        Cell(
            label_name(group) if group else EVERYBODY,
            short="" if group else OVERALL,
            colour=palette.of(group) if palette else None,
        )
        for group in groups
    ]
    return Column(" / ".join(groups[0] or ()) if groups else "", cells, text=True)


def estimate_cell(estimate: Estimate, write: Callable[[float | None], str]) -> Cell:
    if estimate.value is None:
        return Cell("undefined", reason=estimate.reason or "")
    ends = bounds_text(estimate, write)
    remark = ends and f"with the blanks, {ends}"
    return Cell(write(estimate.value), interval=interval(estimate, write), remark=remark)


def ratio_cell(ratio: Estimate, *, screened: bool = True) -> Cell:
    """An impact ratio, which is flagged if it is `screened` and under four fifths."""
    is_comparator = short_ratio(ratio.low) == short_ratio(ratio.high) == "1.00"
    ends = "" if is_comparator else interval(ratio, short_ratio)
    is_under = screened and FOUR_FIFTHS_RULE.broken_by(ratio.value)
    return Cell(ratio_text(ratio.value), interval=ends, badge=_UNDER if is_under else None)


def metric_columns(slices: Sequence[Slice], *metrics: str) -> list[Column]:
    """A column for each metric that the data can give. Intervals are shown if it stands alone."""
    known = [metric for metric in metrics if metric in slices[0].metrics]
    return [
        Column(
            capital(METRIC_TITLES[metric]),
            [estimate_cell(part.metrics[metric], metric_writer(metric)) for part in slices],
            short=SHORT_METRICS.get(metric, ""),
            intervals=Detail.SHORT if len(metrics) == 1 else Detail.FULL,
        )
        for metric in known
    ]


def rates_table(title: str, groups: Sequence[GroupSlice], findings: AuditFindings) -> Table:
    slices = [*groups, findings.overall]
    outcomes = findings.overall.tp is not None
    metrics = ("accuracy", "tpr", "fpr", "ppv") if outcomes else ()
    columns = [
        names_column([*(group.group for group in groups), None], palette_of(findings)),
        Column("People", [count(part.n) for part in slices]),
        *metric_columns(slices, "selection_rate", *metrics),
    ]
    if outcomes and findings.overall.outcomes_known != findings.overall.n:
        columns.insert(3, Column("Outcome\nknown", [count(part.outcomes_known) for part in slices]))
    explained = outcomes and groups is findings.groups
    legend = [_RATES_LEGEND] if explained else []
    return Table(title, columns, legend, sizes=[group.n for group in groups])


def counts_table(title: str, groups: Sequence[GroupSlice], findings: AuditFindings) -> Table:
    """It needs outcomes."""
    slices = [*groups, findings.overall]
    columns = [names_column([*(group.group for group in groups), None], palette_of(findings))]
    for cell in ("tp", "fp", "fn", "tn"):
        columns.append(Column(cell, [count(getattr(part, cell)) for part in slices]))
    if groups:
        columns += metric_columns(slices, "base_rate", "auc", "gini", "ks", "bpsn_auc", "bnsp_auc")
    if profits := [part.profit for part in slices if part.profit is not None]:
        texts = aligned([amount(profit.value) for profit in profits])
        cells = [
            Cell(text, interval=rough_interval(profit, amount))
            for text, profit in zip(texts, profits, strict=True)
        ]
        columns.append(Column("Profit", cells, intervals=Detail.FULL if groups else Detail.SHORT))
    legend = "tp, fp: rightly and wrongly selected. fn, tn: wrongly and rightly not selected."
    notes = [legend, *known_only(findings.overall)]
    return Table(title, columns, notes, sizes=[group.n for group in groups])


def metrics_table(metrics: Mapping[str, Estimate]) -> Table:
    columns = [
        Column("Metric", [capital(METRIC_TITLES[name]) for name in metrics], text=True),
        Column("Name", list(metrics)),
        Column(
            "Value",
            [estimate_cell(figure, metric_writer(name)) for name, figure in metrics.items()],
        ),
    ]
    return Table("Metrics", columns)


def reference_table(breakdown: Attribute, findings: AuditFindings) -> Table:
    others = [group for group in breakdown.groups if group.versus_reference]
    compared = others[0].versus_reference if others else {}
    adverse = findings.adverse and "rejection_rate" in compared
    favourable = "rejection_rate" if adverse else "selection_rate"
    ratios = [
        estimate_cell(other.versus_reference[favourable].ratio, ratio_text) for other in others
    ]
    columns = [
        names_column([other.group for other in others], palette_of(findings)),
        Column(f"{SHORT_METRICS[favourable]}\nratio", ratios),
    ]
    for metric in ("tpr", "fpr"):
        if metric in compared:
            gaps = [
                estimate_cell(other.versus_reference[metric].difference, points) for other in others
            ]
            heading = f"{SHORT_METRICS[metric]} difference,\nin points"
            columns.append(Column(heading, gaps, intervals=Detail.FULL))
    title = f"Against the reference group, {quoted(breakdown.reference)}"
    return Table(title, columns, sizes=[other.n for other in others])
