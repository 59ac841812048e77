"""The view of `impact`."""

from collections.abc import Callable, Iterator, Sequence

from faircut.core.counts.layout import Layout
from faircut.schema.impact import ImpactFindings, ImpactRow, ImpactTable
from faircut.schema.report_data import Provenance
from faircut.schema.strata import Stratification
from faircut.show.charts.groups import MOST_CATEGORIES, impact_plot, importance, no_ratio_reason
from faircut.show.charts.plots import Palette
from faircut.show.document import (
    Badge,
    Block,
    Cell,
    Chart,
    Column,
    Deferred,
    Detail,
    Document,
    Facts,
    Grid,
    Paragraph,
    Section,
    Table,
)
from faircut.show.formats import (
    count,
    decimal,
    label_name,
    level,
    listed,
    p_value,
    percent,
    points,
    quoted,
    span,
)
from faircut.show.views.impact_headline import (
    comparator_row,
    favoured,
    impact_headline,
    lowest_row,
    row_to_name,
    table_name,
    worst_table,
)
from faircut.show.views.parts import membership, method
from faircut.show.views.parts.caveats import BACKGROUND
from faircut.show.views.parts.groups import names_column, ratio_cell
from faircut.show.views.parts.membership import WEIGHTED
from faircut.show.views.parts.policies import meaning_of_selected
from faircut.show.views.parts.strata import given_name, same_stratum, whole_people
from faircut.show.views.parts.verdicts import gate_table, verdicts_at_a_glance

_LINES_FOR_TABLES = 24  # The tables of the short text take about this many lines at most.
_LINES_AROUND_A_TABLE = 7
_MOST_DRIVERS_SHOWN = 12


def impact_view(
    findings: ImpactFindings, layout: Layout, provenance: Provenance, *, observed: bool = False
) -> Document:
    # The finding words these selections itself.
    is_worded = findings.median is not None or bool(layout.tiers)
    about = method.about_data(findings.rows, None, adverse=findings.adverse and is_worded)
    if findings.median is not None:
        about.append(f"the median score is {findings.median:.15g}")
    confidence, meaning = findings.confidence, ""
    if not is_worded:
        meaning = meaning_of_selected(layout, findings.threshold, findings.reverse)
    tables = list(_tables(findings))
    facts = [Facts("About this audit", findings.about)] if findings.about else []
    return Document(
        kind="Adverse impact report",
        data_name=provenance.data_name,
        about=about,
        confidence=confidence,
        headline=impact_headline(findings, meaning, observed=observed),
        picture=verdicts_at_a_glance(findings, observed=observed) or _pair_chart(findings),
        summary=[gate_table(findings, observed=observed), Grid(facts, "pair")],
        sections=[
            Section(tables, anchor="impact", link="Tables", title="Rates and impact ratios"),
            Section(list(_inputs(findings)), anchor="inputs", link="Files", title="The input"),
            method.method_section(provenance, findings.rows, confidence, None),
        ],
        notes=findings.notes,
        background=BACKGROUND,
    )


def _tables(findings: ImpactFindings) -> Iterator[Block]:
    """The short text has as much as fits on a screen, and always the worst table."""
    lines = sum(len(table.rows) + _LINES_AROUND_A_TABLE for table in findings.tables)
    every_table, second_table = lines <= _LINES_FOR_TABLES, 2 * lines <= _LINES_FOR_TABLES
    worst = worst_table(findings)
    yield from _explanation(findings)
    if len(findings.tables) > 1:
        # The table of verdicts has each table's lowest ratio too, if they are all judged by it.
        ratios = sum(check.name == "impact_ratio" for check in findings.requirements)
        is_said = every_table or ratios >= len(findings.tables)
        yield _overview(findings, Detail.FULL if is_said else Detail.SHORT)
    for table in findings.tables:
        if not table.rows:
            yield Paragraph(f"People of unknown {' and '.join(table.by)}: {count(table.unknown)}.")
            continue
        main = Detail.SHORT if every_table or table is worst else Detail.FULL
        yield _rates(table, findings, main)
        yield membership.impact_table(table, table_name(table, findings), main)
        further = main if second_table else Detail.FULL
        if findings.given:
            yield _differences(table, findings, Detail.FULL)
            yield _adjusted(table, findings.given, further)
            yield _drivers(table, findings, findings.given)
        else:
            yield _differences(table, findings, further)
        yield _chart(table)


def _chart(table: ImpactTable, only: Sequence[ImpactRow] = ()) -> Deferred:
    caption = f"These ratios are {WEIGHTED}." if any(row.linear for row in table.rows) else ""
    return Deferred(lambda: [Chart(impact_plot(table, only), caption)])


def _pair_chart(findings: ImpactFindings) -> list[Block]:
    """The page's first chart shows the two categories that the finding names."""
    table = worst_table(findings)
    row = row_to_name(table)
    return [_chart(table, [row, comparator_row(table)])] if row else []


def _explanation(findings: ImpactFindings) -> Iterator[Paragraph]:
    verb = "reach a tier" if findings.tiers else favoured(findings.tables[0], findings)
    if findings.tiers and findings.adverse:
        verb = "stay below a tier"
    if findings.stages:
        verb = "stop before a stage" if findings.adverse else "go on from one stage to another"
    comparator = "the reference category" if findings.reference else "the most favoured category"
    text = (
        f"A category's impact ratio is the share of its people who {verb}, over that of "
        f"{comparator}. The four-fifths screen flags a ratio under 0.8. The shortfall is how many "
        "more people it would take to match that category, rounded up, and the shortfall to "
        "overall how many to reach the two categories' joint rate. z is the difference in standard "
        "deviations, and the p-value tests it."
    )
    if any(len(table.rows) > 2 for table in findings.tables):
        text += (
            " The intervals allow for comparing many categories. The p-value is for one pair "
            "alone, so judge by the corrected one."
        )
    if any(row.smd for table in findings.tables for row in table.rows):
        text += (
            " SMD is the difference in mean score, in standard deviations of everybody's scores."
        )
    yield Paragraph(text, "intro", detail=Detail.FULL)
    marks = (
        f"Small type gives the {level(findings.confidence)} interval, and a hollow dot rests on "
        "too few people to be sure."
    )
    yield Paragraph(marks, "intro", detail=Detail.PAGE)


def _overview(findings: ImpactFindings, detail: Detail) -> Table:
    shown = [(table, row) for table in findings.tables if (row := lowest_row(table))]
    rows = [row for _, row in shown]
    columns = [
        Column("By", [table_name(table, findings) for table, _ in shown], text=True),
        Column(
            "Lowest category", [label_name(row.group) for row in rows], short="Lowest", text=True
        ),
        Column("Impact\nratio", list(map(_ratio_cell, rows)), intervals=Detail.FULL),
    ]
    if findings.given:
        adjusted = list(map(_adjusted_cell, rows))
        columns.append(Column("Like with\nlike", adjusted, intervals=Detail.FULL))
    flagged = [str(sum(bool(row.below_four_fifths) for row in table.rows)) for table, _ in shown]
    columns.append(Column("Categories\nunder 0.8", flagged))
    estimated = any(row.linear for row in rows)
    legend = [f"Where groups are probabilities, this is {WEIGHTED}."] if estimated else []
    return Table("Each table's lowest ratio", columns, legend, detail=detail)


def _table(
    title: str, rows: Sequence[ImpactRow], columns: Sequence[Column], legend: str, detail: Detail
) -> Table:
    sizes = list(map(importance, rows))
    return Table(
        title,
        columns,
        [legend],
        sizes=sizes,
        most=MOST_CATEGORIES,
        row_noun="categories",
        detail=detail,
    )


def _names(table: ImpactTable, rows: Sequence[ImpactRow]) -> Column:
    return names_column([row.group for row in rows], Palette([row.group for row in table.rows]))


def _figures(values: Sequence[float | None], write: Callable[[float], str]) -> list[str]:
    return ["" if value is None else write(value) for value in values]


def _shortfalls(people: Sequence[float | None]) -> Column:
    return Column("Shortfall", _figures(people, whole_people), short="Short-\nfall")


def _rates(table: ImpactTable, findings: ImpactFindings, detail: Detail) -> Table:
    rows, total, names = table.rows, table.total, _names(table, table.rows)
    rates = [Cell(percent(r.rate), interval=span(r.rate_low, r.rate_high, percent)) for r in rows]
    rate = "Selection rate" if findings.median is None else "Scoring rate"
    columns = [
        Column(names.heading, [*names.values, Cell("Total", short="(total)")], text=True),
        Column("People", [*(count(row.n) for row in rows), count(total.n)]),
        Column("Selected", [*(count(row.selected) for row in rows), count(total.selected)]),
        Column(rate, [*rates, percent(total.rate)], short="Rate", intervals=Detail.PAGE),
    ]
    if findings.adverse:
        spared = [*(row.favourable_rate for row in rows), 1 - (total.rate or 0)]
        columns.append(Column("Not\nselected", _figures(spared, percent), short="Spared"))
    columns += [
        Column("Impact\nratio", [*map(_ratio_cell, rows), ""]),
        Column(
            "p-value", _figures([*(row.p_value for row in rows), None], p_value), detail=Detail.PAGE
        ),
        _shortfalls([*(row.shortfall for row in rows), None]),
    ]
    legend = f"People of unknown category: {count(table.unknown)}."
    if table.unknown and findings.rows.dropped:
        legend += " That includes those whose rows were dropped."
    if table.empty:
        empty = listed([quoted(group) for group in table.empty])
        legend += f" Nobody who is counted is in {empty}."
    title = f"By {table_name(table, findings)}"
    if rows[0].linear:
        title, legend = f"{title}, weighted estimate", f"{membership.EXPECTED_PEOPLE} {legend}"
    return _table(title, rows, columns, legend, detail)


def _compared(table: ImpactTable) -> list[ImpactRow]:
    return [r for r in table.rows if r.difference is not None and r.group != table.comparator]


def _differences(table: ImpactTable, findings: ImpactFindings, detail: Detail) -> Table:
    rows = _compared(table)
    columns = [
        _names(table, rows),
        Column("Difference,\nin points", _figures([row.difference for row in rows], points)),
        Column("z", _figures([row.z for row in rows], _deviations)),
        Column("p-value", _figures([row.p_value for row in rows], p_value), short="p"),
    ]
    if any(row.adjusted_p_value != row.p_value for row in rows):
        corrected = _figures([row.adjusted_p_value for row in rows], p_value)
        columns.append(Column("Corrected\np", corrected))
    shortfalls = _figures([row.shortfall_to_overall for row in rows], whole_people)
    columns.append(Column("Shortfall\nto overall", shortfalls))
    if any(row.smd is not None for row in rows):
        columns.append(Column("SMD", _figures([row.smd for row in rows], decimal)))
    title = f"Against {quoted(table.comparator)}"
    if table.rows[0].linear:
        title += f", {WEIGHTED}"
    if findings.adverse:
        title += ", in the rate of not being selected"
    return _table(title, rows, columns, "", detail)


def _deviations(z: float) -> str:
    """Rounding never carries it onto or across two standard deviations."""
    return decimal(z, 2 if z > 0 else -2, places=2)


def _adjusted(table: ImpactTable, strata: Stratification, detail: Detail) -> Table:
    rows = [row for row in table.rows if row.adjusted]
    found = [row.adjusted for row in rows if row.adjusted]
    agree = [p_value(within.homogeneity_p_value) for within in found]
    columns = [
        _names(table, rows),
        Column("People", [count(within.n) for within in found], detail=Detail.FULL),
        Column("Strata", [count(within.strata) for within in found]),
        Column("Impact\nratio", [_adjusted_cell(row) for row in rows]),
        _shortfalls([within.shortfall for within in found]),
        Column("p-value", _figures([within.p_value for within in found], p_value), short="p"),
        Column("p, strata\nagree", agree),
    ]
    legend = ""
    if any(within.homogeneity_p_value is None for within in found):
        legend = "n/a: the strata are too few or too small to test whether they agree."
    title = f"Against {quoted(table.comparator)}, among people of {same_stratum(strata)}"
    return _table(title, rows, columns, legend, detail)


def _drivers(table: ImpactTable, findings: ImpactFindings, strata: Stratification) -> Table:
    found = [(row, driver) for row in table.rows if row.adjusted for driver in row.adjusted.drivers]
    found = [(row, driver) for row, driver in found if driver.shortfall]
    found.sort(key=lambda entry: (not entry[1].clear, -abs(entry[1].shortfall)))
    found = found[:_MOST_DRIVERS_SHOWN]
    rows, drivers = [row for row, _ in found], [driver for _, driver in found]
    clear = Badge("More than chance", "clear")
    own = [f"{percent(driver.rate)} of {count(driver.n)}" for driver in drivers]
    others = [
        f"{percent(driver.comparator_rate)} of {count(driver.comparator_n)}" for driver in drivers
    ]
    shortfalls = [
        Cell(whole_people(driver.shortfall), badge=clear if driver.clear else None)
        for driver in drivers
    ]
    columns = [
        Column(given_name(strata), [label_name(driver.stratum) for driver in drivers], text=True),
        _names(table, rows),
        Column("Its rate", own),
        Column("Comparator's\nrate", others),
        Column("Shortfall", shortfalls, short="Short-\nfall"),
    ]
    legend = f"The rates are of people who {favoured(table, findings)}."
    title = "The strata that weigh most"
    return Table(title, columns, [legend], naming_columns=2, detail=Detail.FULL)


def _ratio_cell(row: ImpactRow) -> Cell:
    if reason := no_ratio_reason(row):
        return Cell("left out" if row.excluded else "undefined", reason=reason)
    return ratio_cell(row.impact_ratio, row.impact_ratio_low, row.impact_ratio_high)


def _adjusted_cell(row: ImpactRow) -> Cell:
    if (found := row.adjusted) is None:
        return Cell()
    if found.impact_ratio is None:
        return Cell("undefined", reason=found.reason or "")
    return ratio_cell(found.impact_ratio, found.low, found.high)


def _inputs(findings: ImpactFindings) -> Iterator[Block]:
    for key, value in findings.about.items():
        yield Paragraph(f"{key}: {value}", detail=Detail.FULL, up_to=Detail.FULL)
    for file in findings.inputs:
        if file.sha256 is None:
            yield Paragraph(f"No SHA-256 for {file.name}: {file.reason}.", detail=Detail.FULL)
        else:
            yield Paragraph(f"SHA-256 of {file.name}", detail=Detail.FULL)
            yield Paragraph(file.sha256, "command", detail=Detail.FULL)
