"""The sections on the scores, and on what each choice of threshold earns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from msgspec import structs

from faircut.core.requirements import named_criteria, scoped_name
from faircut.core.spelling import number_text
from faircut.options.goal import Goal, Strategy
from faircut.schema.audit import AuditFindings
from faircut.schema.optimize import Aim, ComparedPolicy, Comparison, Optimum, PriceCurve
from faircut.schema.report_data import ReportData
from faircut.show.charts.catalogue import price_plots, profit_plot, ranking_plots
from faircut.show.document import (
    Badge,
    Block,
    Cell,
    Chart,
    Column,
    Detail,
    Grid,
    Legend,
    Paragraph,
    Section,
    Table,
)
from faircut.show.formats import (
    AIM_TITLES,
    STRATEGY_TITLES,
    achieved,
    aligned,
    as_written,
    capital,
    criterion_heading,
    criterion_value,
    limit_text,
    listed,
    name_of,
    or_blank,
    percent,
    price_of,
    price_size,
    rule_text,
    scoped_title,
    shown_aim,
    threshold_text,
)
from faircut.show.views.parts.policies import portfolio_limits

_Priced = TypeVar("_Priced", ComparedPolicy, PriceCurve)
_MOST_RULES_IN_A_CELL = 6
_SHORT_CRITERIA = {
    "demographic_parity": "Dem.\nparity",
    "impact_ratio": "Impact\nratio",
    "equal_opportunity": "Equal\nopp.",
    "predictive_equality": "Pred.\nequal.",
    "equalized_odds": "Equal.\nodds",
    "predictive_parity": "Pred.\nparity",
}
_CAPTIONS = {
    "roc": "How well the scores rank people. The nearer the top left corner, the better. An area "
    "under the curve (AUC) of 0.5 is guessing, and 1 is perfect.",
    "precision_recall": "As more of the people with a positive outcome are selected, how often "
    "selecting someone turns out right.",
    "calibration": "Whether a score means the same in each group. Where the lines part, people "
    "with equal scores have different outcomes.",
    "decision_curve": "The right selections per person, less the wrong ones weighed by the "
    "threshold's odds. The scores help where this is above 0 and above selecting all.",
}


def ranking_section(report: ReportData, findings: AuditFindings) -> Section:
    charts = [
        Chart(plot, _CAPTIONS[name]) for name, plot in ranking_plots(report, findings).items()
    ]
    return Section(
        [Grid(charts, "gallery")], anchor="ranking", link="Scores", title="How good the scores are"
    )


def price_section(blocks: Sequence[Block], aim: Aim) -> Section:
    title = "What each choice " + {"money": "earns", "cost": "costs"}.get(aim, "achieves")
    return Section(blocks, anchor="price", link="Trade-offs", title=title)


def profit_chart(report: ReportData, optimum: Optimum | None = None) -> list[Block]:
    plot = profit_plot(report, optimum)
    return [Chart(plot)] if plot else []


def in_own_words(comparison: Comparison, goal: Goal) -> Comparison:
    """Give each criterion the name under which it was asked for."""

    def renamed(part: _Priced) -> _Priced:
        return structs.replace(part, criterion=part.criterion and as_written(part.criterion, goal))

    policies, curves = map(renamed, comparison.policies), map(renamed, comparison.curves)
    return structs.replace(comparison, policies=list(policies), curves=list(curves))


def prices(report: ReportData) -> Iterator[Block]:
    """The prices that were worked out for the page, if there are any."""
    if report.comparison and any(row.criterion for row in report.comparison.policies):
        goal = replace(report.goal, guarantee=None) if report.abridged else report.goal
        comparison = in_own_words(report.comparison, goal)
        yield price_table(comparison, goal)
        yield gaps_table(comparison)
    yield from price_details(report)


def price_details(report: ReportData) -> Iterator[Block]:
    """The caveats and the curves that follow the table of prices on the page."""
    if report.comparison is None:
        return
    comparison, caveats = in_own_words(report.comparison, report.goal), []
    if report.abridged and report.goal.guarantee:
        caveats.append("These policies, unlike the recommended one, carry no guarantee.")
    statuses = {point.status for curve in comparison.curves for point in curve.points}
    if statuses & {"out_of_time", "undecided", "too_few_data"}:
        caveats.append("Where a curve has a gap, no policy was found, but one may exist.")
    if "bounded" in statuses | {row.status for row in comparison.policies}:
        caveats.append(
            "Some figures here or in the curves are the best found, not proven the best."
        )
        if report.abridged:
            caveats.append("This page searched briefly; the compare command searches in full.")
    if caveats:
        yield Paragraph(" ".join(caveats))
    if any(row.strategy != "single" for row in comparison.policies):
        yield Paragraph(report.legal_warning, "warning")
    if plots := price_plots(comparison, shown_aim(report.goal)):
        yield Paragraph("What a tighter or looser limit would do", "heading")
        yield Legend(list({line.label: line for plot in plots for line in plot.lines}.values()))
        yield Grid([Chart(plot, with_legend=False) for plot in plots], "gallery small")


def price_table(comparison: Comparison, goal: Goal) -> Table:
    rows, aim = comparison.policies, shown_aim(goal)
    orders = {
        "segments" if row.strategy == "per-segment" else "groups": row.groups
        for row in rows
        if row.groups
    }
    columns = _naming_columns(rows)
    naming_columns, heading = len(columns), capital(AIM_TITLES[aim])
    columns.append(Column(heading, _profit_cells(rows, aim), short=heading.replace(" ", "\n")))
    bests = [best_of_strategy(comparison, row.strategy) for row in rows]
    priced = list(zip((row.profit for row in rows), bests, strict=True))
    # A share of the best means something only when the best is positive.
    shares = min(bests) > 0
    costs = ["" if own is None else price_size(price_of(own, best), aim) for own, best in priced]
    columns.append(Column("Price", aligned(costs), detail=Detail.FULL if shares else Detail.SHORT))
    if shares:
        kept = ["" if own is None else percent(own / best) for own, best in priced]
        columns.append(Column("Of the\nbest", kept))
    values = [
        criterion_value(row.criterion, row.value, row.limit)
        if row.criterion and row.profit is not None
        else ""
        for row in rows
    ]
    columns += [
        Column("Selected", [_selected_cell(row) for row in rows]),
        Column("Its\nvalue", values),
        Column("Thresholds", [_thresholds(row) for row in rows], text=True),
    ]
    legend = [
        f"Each row is {_best_policy(goal)}. Its price is what it gives up against the best of the "
        "same strategy with no requirement."
    ]
    if limits := portfolio_limits(goal):
        legend.append(f"Every policy keeps within {listed(limits)}.")
    for units, rules in orders.items():
        if len(rules) > _MOST_RULES_IN_A_CELL:
            continue
        order = "; ".join(name_of(rule.group) for rule in rules)
        legend.append(f"The {units}' thresholds are in the order: {order}.")
        if units == "groups" and any(rule.mix for row in rows for rule in row.groups):
            legend.append("A range is a mix of thresholds, drawn by lot.")
    return Table("The price of each requirement", columns, legend, naming_columns=naming_columns)


def _best_policy(goal: Goal) -> str:
    how = ", as tightened for the guarantee" if goal.guarantee else ", on these data"
    return f"the best policy that keeps that requirement alone{how}"


def best_of_strategy(comparison: Comparison, strategy: Strategy) -> float:
    """Prices are set against this, so that none includes the gain from another strategy."""
    own = [row.profit for row in comparison.policies if row.strategy == strategy]
    return max((profit for profit in own if profit is not None), default=comparison.best_profit)


def gaps_table(comparison: Comparison) -> Table:
    """Keeping one criterion may widen the others."""
    rows = [row for row in comparison.policies if row.profit is not None]
    columns = _naming_columns(rows)
    naming_columns = len(columns)
    # The intersections may hold few people, so they are shown only if a limit is about them.
    several = any(row.gaps_by_column for row in rows)
    by_column = several and all(len(covered.by) < 2 for covered in comparison.coverage)
    gaps = [row.gaps_by_column if by_column else row.gaps for row in rows]
    for name in named_criteria(adverse=False):
        values = [
            criterion_value(name, own.get(name), row.limit if row.criterion == name else None)
            for row, own in zip(rows, gaps, strict=True)
        ]
        heading = criterion_heading(name)
        cells = [value.removesuffix(" points") for value in values]
        columns.append(Column(heading, cells, short=_SHORT_CRITERIA[name]))
    legend = "Gaps are in points. Each figure sets the lowest group against the highest"
    if by_column:
        legend += ", in the group column where that is worst"
    elif several:
        legend += ", among the intersections, which leave out anybody unknown in a column"
    title = "The gaps that each policy leaves"
    return Table(title, columns, [f"{legend}."], naming_columns=naming_columns, detail=Detail.FULL)


def _naming_columns(rows: Sequence[ComparedPolicy]) -> list[Column]:
    columns = [Column("Requirement", [_requirement_cell(row) for row in rows], text=True)]
    if any(row.groups for row in rows):
        strategies = [Cell(STRATEGY_TITLES[row.strategy], short=row.strategy) for row in rows]
        columns.append(Column("Strategy", strategies, text=True))
    return columns


def selects_alike(row: ComparedPolicy) -> str:
    """Return "nobody" or "everybody" for a policy that makes no choice, and else nothing."""
    if row.selection_rate is None:
        return ""
    return {0.0: "nobody", 1.0: "everybody"}.get(round(row.selection_rate, 12), "")


def _selected_cell(row: ComparedPolicy) -> Cell:
    whom = selects_alike(row)
    badge = Badge(f"Selects {whom}", "clear") if whom else None
    return Cell("" if row.selection_rate is None else percent(row.selection_rate), badge=badge)


def price_summary(comparison: Comparison, goal: Goal) -> Table:
    """What each requirement leaves, with a column for each strategy."""
    rows, aim = comparison.policies, shown_aim(goal)
    names = list(dict.fromkeys(_requirement_cell(row) for row in rows))
    columns = [Column("Requirement", names, text=True)]
    for strategy in dict.fromkeys(row.strategy for row in rows):
        own = [row for row in rows if row.strategy == strategy]
        cells = dict(zip(map(_requirement_cell, own), _profit_cells(own, aim), strict=True))
        profits = [cells.get(name, "") for name in names]
        columns.append(Column(STRATEGY_TITLES[strategy], profits, short=strategy))
        rates = {_requirement_cell(row): row.selection_rate for row in own}
        shares = or_blank(map(rates.get, names), percent)
        columns.append(Column(f"Share ({strategy})", shares, short="Share", follows=True))
    legend = f"Each is {_best_policy(goal)}, with the share of the people that it selects."
    return Table(f"{capital(AIM_TITLES[aim])} under each requirement", columns, [legend])


def _requirement_cell(row: ComparedPolicy) -> Cell:
    if row.criterion is None or row.limit is None:
        return Cell("No requirement", short="(none)")
    return Cell(
        capital(scoped_title(row.criterion, row.scope)),
        short=f"{scoped_name(row.scope, row.criterion)}={number_text(row.limit)}",
        remark=limit_text(row.criterion, row.limit)
        + (", against the reference" if row.versus == "reference" else ""),
    )


def _profit_cells(rows: Sequence[ComparedPolicy], aim: Aim) -> list[Cell]:
    texts = aligned([achieved(row.profit, aim) for row in rows])
    return [_profit_cell(row, text, aim) for row, text in zip(rows, texts, strict=True)]


def _profit_cell(row: ComparedPolicy, text: str, aim: Aim) -> Cell:
    if row.profit is None:
        return Cell(row.status.replace("_", " "), reason=row.reason or "")
    if row.status != "bounded":
        return Cell(text)
    badge = Badge("Best found, not proven", "unclear")
    return Cell(text, remark=f"none can do better than {achieved(row.bound, aim)}", badge=badge)


def _thresholds(row: ComparedPolicy) -> str:
    if not row.groups:
        return "" if row.threshold is None else threshold_text(row.threshold)
    if len(row.groups) > _MOST_RULES_IN_A_CELL:
        units = "segments" if row.strategy == "per-segment" else "groups"
        return f"one rule for each of {len(row.groups):,} {units}"
    return ", ".join(
        "..".join(threshold_text(rule.mix[end].threshold) for end in (-1, 0))
        if rule.mix
        else rule_text(rule)
        for rule in row.groups
    )
