"""The sections that say how the groups are treated."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from faircut.core.rates import AROUND_ONE, METRIC_TITLES, RATES
from faircut.core.requirements import named_criteria
from faircut.schema.audit import Attribute, AuditFindings, Checked, Disparity, GroupSlice
from faircut.schema.common import Test
from faircut.schema.report_data import largest
from faircut.show.charts.catalogue import criterion_plots
from faircut.show.charts.groups import shown_groups
from faircut.show.charts.plots import palette_of
from faircut.show.document import (
    Badge,
    Card,
    Cell,
    Column,
    Deferred,
    Detail,
    Grid,
    Paragraph,
    Section,
    Table,
)
from faircut.show.formats import (
    OVERALL,
    capital,
    clipped,
    count,
    criterion_heading,
    criterion_title,
    decimal,
    joined,
    label_name,
    level,
    limit_text,
    only_largest,
    or_blank,
    p_value,
    ratio_text,
)
from faircut.show.views.parts.caveats import known_only
from faircut.show.views.parts.groups import (
    SHORT_METRICS,
    breakdowns,
    comparator_of,
    counts_table,
    estimate_cell,
    intersections,
    metric_columns,
    metrics_table,
    names_column,
    rates_table,
    reference_table,
    share_of_people,
    sized_name,
    slice_of,
)
from faircut.show.views.parts.membership import (
    EXPECTED_PEOPLE,
    WEIGHTED,
    both_estimates,
    linear_blocks,
    weighted_unless_marked,
)
from faircut.show.views.parts.verdicts import (
    asks,
    criterion_cell,
    disparity_cell,
    extremes_text,
    verdict_cell,
    why_undefined,
)

_CALIBRATION = {
    "observed_over_expected": "The scores mean different things by {by}: the outcome is positive "
    "{high} times as often as they predict in {highest}, and {low} times in {lowest}.",
    "calibration_slope": "The scores mean different things by {by}: their calibration slope is "
    "{high} in {highest} and {low} in {lowest}, where true probabilities have 1.",
}
_CALIBRATION_LEGEND = (
    "Both are 1 for true probabilities. Observed over expected is above 1 where the scores predict "
    "too few positive outcomes, and the slope is under 1 where they are too extreme."
)
_MOST_ATTRIBUTES = 4  # Later group columns are left off the page, to bound its size.
_GAP_AND_RATIO = (
    "A gap is the highest rate minus the lowest; a ratio is the lowest over the highest."
)
_SCORE_CRITERIA = {
    "independence": "the groups get the same scores",
    "separation": "the same outcome gets the same scores",
    "sufficiency": "the same score has the same outcomes",
}
_MOST_ROWS = 12
_FEWEST_ROWS_OF_A_COLUMN = 3
_MAIN_METRICS = (
    *("selection_rate", "accuracy", "tpr", "fnr", "fpr", "tnr"),
    *("ppv", "npv", "f1", "f1_negative", "auc", "gini", "ks"),
)


def criteria_section(
    findings: AuditFindings, fitted_policy: str = "", *, brief: bool = True, observed: bool = False
) -> Section:
    """`fitted_policy` names the policy, if faircut chose it.

    With `brief` the short text gets one table of the main figures, and otherwise none.
    """
    outcomes = findings.overall.tp is not None
    counts = [counts_table("Counts", findings.groups, findings)] if outcomes else []
    short = [replace(main_table(findings), up_to=Detail.SHORT)] if brief else []
    if not findings.groups and not findings.attributes:
        tables = [metrics_table(findings.overall.metrics), *counts]
        return Section(
            [*short, *(replace(table, detail=Detail.FULL) for table in tables)],
            anchor="criteria",
            link="Figures",
            title="How the decisions turn out",
        )
    summary = _criteria_table("Differences between the groups", findings.criteria, findings)
    # On the page the cards take the table's place, unless many groups make them long.
    many = not palette_of(findings).distinct
    tables = [
        rates_table("Rates", findings.groups, findings),
        *counts,
        reference_table(intersections(findings), findings),
        _score_criteria_table(findings),
    ]
    together = [
        Paragraph(joined(*_introduction(findings)), "intro", detail=Detail.PAGE),
        replace(summary, detail=Detail.FULL, up_to=Detail.PAGE if many else Detail.FULL),
        Deferred(lambda: [_cards(findings, bool(fitted_policy), observed)]),
        *linear_blocks(findings, brief=brief),
        *(replace(table, detail=Detail.FULL) for table in tables),
    ]
    alone = list(_attribute_tables(findings))
    if alone and _people_compared(findings) < findings.overall.n / 2:
        # Intersections that hold few of the people must not be the first thing that is read.
        ordered = [*alone, Paragraph("The intersections", "heading", detail=Detail.PAGE), *together]
    else:
        ordered = [*together, *alone]
    whose = Paragraph(f"These are the figures of {fitted_policy}.", "intro", detail=Detail.PAGE)
    blocks = [
        *short,
        *([whose] if fitted_policy else []),
        *weighted_unless_marked(findings),
        *ordered,
        *_calibration_tables(findings, brief=not fitted_policy),
    ]
    return Section(blocks, anchor="criteria", link="Criteria", title="How the groups are treated")


def _people_compared(findings: AuditFindings) -> float:
    return sum(group.n for group in findings.groups if not group.exempt)


def _attribute_tables(findings: AuditFindings) -> Iterator[Table]:
    for position, attribute in enumerate(findings.attributes):
        title = f"By {clipped(attribute.by)} alone"
        tables = [rates_table(title, attribute.groups, findings)]
        if findings.overall.tp is not None:
            tables.append(replace(counts_table("", attribute.groups, findings), legend=()))
        tables.append(reference_table(attribute, findings))
        tables.append(replace(_criteria_table("", attribute.criteria, findings), legend=()))
        up_to = Detail.PAGE if position < _MOST_ATTRIBUTES else Detail.FULL
        yield from (replace(table, detail=Detail.FULL, up_to=up_to) for table in tables)


def _introduction(findings: AuditFindings) -> Iterator[str]:
    if findings.attributes and findings.groups:
        by = intersections(findings).by
        people = share_of_people(_people_compared(findings), findings.overall.n)
        yield f"The charts compare the intersections of {by}, and their gaps cover {people}."
    yield only_largest(len(shown_groups(findings.groups)), len(findings.groups), "groups")
    if len(findings.attributes) > _MOST_ATTRIBUTES:
        yield f"The first {_MOST_ATTRIBUTES} group columns are also shown alone."
    yield (
        f"Each dot is a group's rate, and the bar through it is the {level(findings.confidence)} "
        "interval: how far chance alone could have moved it. A hollow dot rests on too few people "
        f"to be sure. {_GAP_AND_RATIO}"
    )


def _evidence(found: Disparity, confidence: float) -> Badge:
    """Whether the interval leaves room for the groups being treated alike."""
    if found.low is None or found.high is None:
        return Badge("Cannot be measured", "unclear")
    if found.high < 1 if found.kind == "ratio" else found.low > 0:
        return Badge("Clear difference", "clear")
    if found.p_value is not None and found.p_value < 1 - confidence:
        return Badge("Differ, size unsure", "clear")
    return Badge("Could be chance", "unclear")


def _criteria_table(
    title: str, criteria: Mapping[str, Disparity], findings: AuditFindings
) -> Table:
    shown = {
        name: gap
        for name, gap in criteria.items()
        if findings.overall.tp is not None or not RATES[gap.metric].needs_outcomes
    }
    found = list(shown.values())
    measures = [
        f"{SHORT_METRICS.get(gap.metric) or capital(METRIC_TITLES[gap.metric])} {gap.kind}"
        for gap in found
    ]
    evidence = [Cell(badge=_evidence(gap, findings.confidence)) for gap in found]
    columns = [
        Column("Criterion", [criterion_cell(name, gap) for name, gap in shown.items()], text=True),
        Column("Measures", measures),
        Column("Value", [disparity_cell(gap) for gap in found]),
        Column("p-value", or_blank((gap.p_value for gap in found), p_value)),
        Column("Evidence", evidence, text=True, detail=Detail.FULL),
    ]
    return Table(title, columns, [_GAP_AND_RATIO])


def _cards(findings: AuditFindings, fitted: bool, observed: bool) -> Grid:
    named = named_criteria(findings.adverse)
    # A card is about all the intersections, lowest against highest.
    required = {
        check.name: check
        for check in findings.requirements
        if check.scope in (None, "joint") and check.reference is None
    }
    cards, many = [], not palette_of(findings).distinct
    charted: dict[str, str] = {}  # With many groups a chart is long, so it is not repeated.
    for name, plots in criterion_plots(findings).items():
        check = required.get(name)
        found = check or findings.criteria[name]
        verdict = verdict_cell(check, observed=observed, fitted=fitted) if check else Cell()
        details = [] if found.p_value is None else [f"p {p_value(found.p_value)}"]
        if check:
            details.append(f"required: {limit_text(name, check.limit)}")
        remarks = [
            why_undefined(found),
            extremes_text(found),
            both_estimates(found, findings.confidence),
            verdict.remark,
        ]
        if above := [charted[plot.axis.title] for plot in plots if plot.axis.title in charted]:
            remarks.append(f"The groups' rates are charted above, under {' and '.join(above)}.")
        figure = replace(disparity_cell(found), remark=" · ".join(details))
        card = Card(
            criterion_heading(name),
            [plot for plot in plots if plot.axis.title not in charted],
            corner=verdict.badge or _evidence(found, findings.confidence),
            meaning=capital(asks(named[name])),
            figure=(capital(found.kind), figure),
            remark=joined(*remarks),
        )
        cards.append(card)
        if many:
            charted |= {plot.axis.title: criterion_title(name) for plot in plots}
    return Grid(cards, "cards single" if many else "cards")


def test_column(heading: str, tests: Sequence[Test]) -> Column:
    cells = [
        Cell("undefined", reason=test.reason or "")
        if test.p_value is None
        else p_value(test.p_value)
        for test in tests
    ]
    return Column(heading, cells)


def _score_criteria_table(findings: AuditFindings) -> Table:
    def evidence(test: Test) -> Badge:
        if test.p_value is None:
            return Badge("Cannot be tested", "unclear")
        refuted = test.p_value < 1 - findings.confidence
        return Badge("Does not hold", "clear") if refuted else Badge("May hold", "unclear")

    names, tests = list(findings.score_criteria), list(findings.score_criteria.values())
    badges = [Cell(badge=evidence(test)) for test in tests]
    columns = [
        Column("Criterion", [criterion_cell(name) for name in names], text=True),
        Column("Holds if", [_SCORE_CRITERIA[name] for name in names], text=True),
        test_column("p-value", tests),
        Column("Evidence", badges, text=True, detail=Detail.FULL),
    ]
    legend = "A small p-value is evidence that the criterion fails. It does not say by how much."
    return Table("The scores themselves, at every threshold", columns, [legend])


def main_table(findings: AuditFindings) -> Table:
    """Each column's groups, with their ratios to its reference. Without groups, the metrics."""
    if not findings.groups and not findings.attributes:
        return _main_metrics(findings)
    columns = findings.attributes or [intersections(findings)]
    room = max(_MOST_ROWS // len(columns), _FEWEST_ROWS_OF_A_COLUMN)
    if sum(len(column.groups) for column in columns) <= _MOST_ROWS:
        room = _MOST_ROWS
    rows = [(column, group) for column in columns for group in _main_groups(column, room)]
    slices = [*(group for _, group in rows), findings.overall]
    several = len(columns) > 1
    names = [_row_name(column.by if several else "", group) for column, group in rows]
    favourable = "rejection_rate" if findings.adverse else "selection_rate"
    ratios = [_ratio_cell(group, breakdown, favourable) for breakdown, group in rows]
    table = [
        Column("" if several else columns[0].by, [*names, OVERALL], text=True),
        Column("People", [count(part.n) for part in slices]),
        *metric_columns(slices, "selection_rate", "tpr", "fpr"),
        Column("Impact ratio", [*ratios, ""], short="Ratio"),
    ]
    legend = ["Ratio: how often the good decision is given, against the marked group."]
    if any(_has_other_interval(check, ratios) for check in findings.requirements):
        legend.append(
            "The intervals hold for all the groups at once and a requirement's for its worst pair, "
            "so the two can differ."
        )
    if findings.overall.tp is not None:
        legend.append("TPR, FPR: the share selected among positive and negative outcomes.")
        legend += known_only(findings.overall)
    if findings.membership and findings.membership.kind == "probabilities":
        legend.append(f"The groups of {findings.membership.by} are {WEIGHTED}. {EXPECTED_PEOPLE}")
    if hidden := sum(len(column.groups) for column in columns) - len(rows):
        legend.append(f"{hidden:,} smaller group{'s are' if hidden > 1 else ' is'} not shown.")
    return Table("", table, legend)


def _row_name(column: str, group: GroupSlice) -> str:
    name = label_name(group.group) + (" (small)" if group.exempt else "")
    return f"{clipped(column, 20)}: {name}" if column else name


def _has_other_interval(checked: Checked, ratios: list[Cell]) -> bool:
    """Say whether the table shows a requirement's ratio again, with a different interval."""
    same = estimate_cell(checked, ratio_text)
    return any(ratio.text == same.text and ratio.interval != same.interval for ratio in ratios)


def _main_groups(breakdown: Attribute, most: int) -> list[GroupSlice]:
    """The largest groups, and always the reference and those that the finding names."""
    named = [breakdown.reference]
    if breakdown.pair:
        named += [breakdown.pair.group, breakdown.pair.comparator]
    return largest(
        breakdown.groups, lambda group: math.inf if group.group in named else group.n, most
    )


def _ratio_cell(group: GroupSlice, breakdown: Attribute, favourable: str) -> Cell:
    comparator = comparator_of(breakdown)
    if group.group == comparator:
        return Cell("reference" if comparator == breakdown.reference else "comparator")
    return estimate_cell(group.impact_ratio or group.versus_reference[favourable].ratio, ratio_text)


def _main_metrics(findings: AuditFindings) -> Table:
    overall = findings.overall
    main = {name: overall.metrics[name] for name in _MAIN_METRICS if name in overall.metrics}
    table = metrics_table(main)
    if overall.tp is None:
        return table
    counts = (
        f"Selected: {count(overall.tp)} rightly (tp) and {count(overall.fp)} wrongly (fp). "
        f"Not selected: {count(overall.tn)} rightly (tn) and {count(overall.fn)} wrongly (fn)."
    )
    return replace(table, legend=[counts, *known_only(overall)])


def _clear_calibration_gap(findings: AuditFindings) -> tuple[Attribute, str] | None:
    """The first breakdown and metric in which the groups differ by more than chance explains."""
    for metric in _CALIBRATION:
        for breakdown in breakdowns(findings):
            gap = breakdown.calibration_gaps.get(metric)
            if gap and gap.low and gap.lowest:
                return breakdown, metric
    return None


def calibration_sentence(findings: AuditFindings) -> str:
    if (found := _clear_calibration_gap(findings)) is None:
        return ""
    breakdown, metric = found
    gap = breakdown.calibration_gaps[metric]
    lowest, highest = (slice_of(breakdown, end) for end in gap.surest or (gap.lowest, gap.highest))
    low, high = (decimal(end.metrics[metric].value) for end in (lowest, highest))
    names = {"lowest": sized_name(lowest), "highest": sized_name(highest)}
    return _CALIBRATION[metric].format(by=breakdown.by, low=low, high=high, **names)


def _calibration_tables(findings: AuditFindings, *, brief: bool) -> Iterator[Table]:
    """With `brief`, the short text gets the table that the finding speaks of."""
    named = _clear_calibration_gap(findings) if brief else None
    for breakdown in breakdowns(findings):
        if breakdown.calibration_gaps:
            groups = breakdown.groups
            columns = [names_column([*(group.group for group in groups), None])]
            columns += metric_columns([*groups, findings.overall], *AROUND_ONE)
            is_short = named and named[0].by == breakdown.by and len(groups) <= 12
            sizes, detail = [group.n for group in groups], Detail.SHORT if is_short else Detail.FULL
            yield Table("Calibration", columns, [_CALIBRATION_LEGEND], sizes=sizes, detail=detail)
