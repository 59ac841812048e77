"""The view of `impact`."""

from collections.abc import Iterator, Sequence

from faircut.core.counts.layout import Layout
from faircut.core.limits import FOUR_FIFTHS_RULE
from faircut.schema.common import Estimate
from faircut.schema.impact import Adjusted, ImpactFindings, ImpactRow, ImpactTable
from faircut.schema.report_data import Provenance
from faircut.schema.strata import Stratification
from faircut.show.charts.groups import (
    MOST_CATEGORIES,
    impact_plot,
    importance,
    no_ratio_reason,
    ratio_of,
)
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
    paragraphs,
)
from faircut.show.formats import (
    clipped,
    count,
    decimal,
    joined,
    label_name,
    level,
    listed,
    or_blank,
    p_value,
    percent,
    points,
    quoted,
    ratio_interval,
    short_ratio,
    span,
    step_name,
)
from faircut.show.views.parts import membership, method
from faircut.show.views.parts.caveats import BACKGROUND
from faircut.show.views.parts.groups import names_column, ratio_cell, sized_name
from faircut.show.views.parts.membership import WEIGHTED
from faircut.show.views.parts.policies import meaning_of_selected
from faircut.show.views.parts.strata import (
    coverage,
    disagree,
    disagreement,
    given_name,
    largest_shortfalls,
    same_stratum,
    whole_people,
    with_cut_advice,
)
from faircut.show.views.parts.verdicts import gate_table, opening, verdicts_at_a_glance

_HANDFUL = 30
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
        headline=_headline(findings, meaning, observed=observed),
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
    worst = _worst_table(findings)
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
        yield membership.impact_table(table, _table_name(table, findings), main)
        further = main if second_table else Detail.FULL
        if findings.given:
            yield _differences(table, findings, Detail.FULL)
            yield _adjusted_table(table, findings.given, further)
            yield _drivers(table, findings, findings.given)
        else:
            yield _differences(table, findings, further)
        yield _chart(table)


def _chart(table: ImpactTable, only: Sequence[ImpactRow] = ()) -> Deferred:
    caption = f"These ratios are {WEIGHTED}." if any(row.linear for row in table.rows) else ""
    return Deferred(lambda: [Chart(impact_plot(table, only), caption)])


def _pair_chart(findings: ImpactFindings) -> list[Block]:
    """The page's first chart shows the two categories that the finding names."""
    table = _worst_table(findings)
    row = _row_to_name(table)
    if row is None or findings.given:  # A pooled ratio would draw the eye from the one asked for.
        return []
    return [_chart(table, [row, _comparator_row(table)])]


def _explanation(findings: ImpactFindings) -> Iterator[Paragraph]:
    verb = "reach a tier" if findings.tiers else _favoured(findings.tables[0], findings)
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
    shown = [(table, row) for table in findings.tables if (row := _lowest_row(table))]
    rows = [row for _, row in shown]
    columns = [
        Column("By", [_table_name(table, findings) for table, _ in shown], text=True),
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


def _shortfalls(people: Sequence[float | None]) -> Column:
    return Column("Shortfall", or_blank(people, whole_people), short="Short-\nfall")


def _rates(table: ImpactTable, findings: ImpactFindings, detail: Detail) -> Table:
    rows, total, names = table.rows, table.total, _names(table, table.rows)
    rates = [
        Cell(percent(row.rate), interval=span(row.rate_low, row.rate_high, percent)) for row in rows
    ]
    rate = "Selection rate" if findings.median is None else "Scoring rate"
    columns = [
        Column(names.heading, [*names.values, Cell("Total", short="(total)")], text=True),
        Column("People", [*(count(row.n) for row in rows), count(total.n)]),
        Column("Selected", [*(count(row.selected) for row in rows), count(total.selected)]),
        Column(rate, [*rates, percent(total.rate)], short="Rate", intervals=Detail.PAGE),
    ]
    if findings.adverse:
        spared = [*(row.favourable_rate for row in rows), 1 - (total.rate or 0)]
        columns.append(Column("Not\nselected", or_blank(spared, percent), short="Spared"))
    columns += [
        Column("Impact\nratio", [*map(_ratio_cell, rows), ""]),
        Column(
            "p-value", or_blank([*(row.p_value for row in rows), None], p_value), detail=Detail.PAGE
        ),
        _shortfalls([*(row.shortfall for row in rows), None]),
    ]
    legend = f"People of unknown category: {count(table.unknown)}."
    if table.unknown and findings.rows.dropped:
        legend += " That includes those whose rows were dropped."
    if table.empty:
        empty = listed([quoted(group) for group in table.empty])
        legend += f" Nobody who is counted is in {empty}."
    title = f"By {_table_name(table, findings)}"
    if rows[0].linear:
        title, legend = f"{title}, weighted estimate", f"{membership.EXPECTED_PEOPLE} {legend}"
    return _table(title, rows, columns, legend, detail)


def _differences(table: ImpactTable, findings: ImpactFindings, detail: Detail) -> Table:
    rows = [
        row for row in table.rows if row.difference is not None and row.group != table.comparator
    ]
    columns = [
        _names(table, rows),
        Column("Difference,\nin points", or_blank([row.difference for row in rows], points)),
        Column("z", or_blank([row.z for row in rows], _deviations)),
        Column("p-value", or_blank([row.p_value for row in rows], p_value), short="p"),
    ]
    if any(row.adjusted_p_value != row.p_value for row in rows):
        corrected = or_blank([row.adjusted_p_value for row in rows], p_value)
        columns.append(Column("Corrected\np", corrected))
    shortfalls = or_blank([row.shortfall_to_overall for row in rows], whole_people)
    columns.append(Column("Shortfall\nto overall", shortfalls))
    if any(row.smd is not None for row in rows):
        columns.append(Column("SMD", or_blank([row.smd for row in rows], decimal)))
    title = f"Against {quoted(table.comparator)}"
    if table.rows[0].linear:
        title += f", {WEIGHTED}"
    if findings.adverse:
        title += ", in the rate of not being selected"
    return _table(title, rows, columns, "", detail)


def _deviations(z: float) -> str:
    """Rounding never carries it onto or across two standard deviations."""
    return decimal(z, 2 if z > 0 else -2, places=2)


def _adjusted_table(table: ImpactTable, strata: Stratification, detail: Detail) -> Table:
    rows = [row for row in table.rows if row.adjusted]
    found = [row.adjusted for row in rows if row.adjusted]
    agree = [p_value(within.homogeneity_p_value) for within in found]
    columns = [
        _names(table, rows),
        Column("People", [count(within.n) for within in found], detail=Detail.FULL),
        Column("Strata", [count(within.strata) for within in found]),
        Column("Impact\nratio", [_adjusted_cell(row) for row in rows]),
        _shortfalls([within.shortfall for within in found]),
        Column("p-value", or_blank([within.p_value for within in found], p_value), short="p"),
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
    legend = f"The rates are of people who {_favoured(table, findings)}."
    title = "The strata that weigh most"
    return Table(title, columns, [legend], naming_columns=2, detail=Detail.FULL)


def _ratio_cell(row: ImpactRow) -> Cell:
    if reason := no_ratio_reason(row):
        return Cell("left out" if row.excluded else "undefined", reason=reason)
    return ratio_cell(ratio_of(row))


def _adjusted_cell(row: ImpactRow) -> Cell:
    if (found := row.adjusted) is None:
        return Cell()
    if found.impact_ratio is None:
        return Cell("undefined", reason=found.reason or "")
    return ratio_cell(Estimate(value=found.impact_ratio, low=found.low, high=found.high))


def _inputs(findings: ImpactFindings) -> Iterator[Block]:
    for key, value in findings.about.items():
        yield Paragraph(f"{key}: {value}", detail=Detail.FULL, up_to=Detail.FULL)
    for file in findings.inputs:
        if file.sha256 is None:
            yield Paragraph(f"No SHA-256 for {file.name}: {file.reason}.", detail=Detail.FULL)
        else:
            yield Paragraph(f"SHA-256 of {file.name}", detail=Detail.FULL)
            yield Paragraph(file.sha256, "command", detail=Detail.FULL)


def _favoured(table: ImpactTable, findings: ImpactFindings) -> str:
    """What happens to the people who get the favourable decision, to follow "people"."""
    if table.stage is not None:
        start, stage = clipped(table.start or "", 40), clipped(table.stage, 40)
        return f'{"do not " if findings.adverse else ""}go on from "{start}" to "{stage}"'
    if table.tier is not None:
        tier, above = (
            clipped(table.tier, 40),
            "" if table.tier == findings.tiers[0] else " or above",
        )
        return f'are rated below "{tier}"' if findings.adverse else f'are rated "{tier}"{above}'
    if findings.median is not None:
        # A score at the median is not selected, which is the good decision if selection harms.
        return f"score {'at or ' if findings.adverse else ''}on the good side of the median"
    return "escape selection" if findings.adverse else "are selected"


def _table_name(table: ImpactTable, findings: ImpactFindings) -> str:
    name = clipped(" and ".join(table.by))
    if table.stage is not None:
        return f"{name}, {step_name(table.start, table.stage)}"
    if table.tier is None:
        return name
    return (
        f"{name}, {clipped(table.tier, 40)}{'' if table.tier == findings.tiers[0] else ' or above'}"
    )


def _lowest_row(table: ImpactTable) -> ImpactRow | None:
    """The category with the lowest ratio, apart from the comparator. Of equals, the largest."""
    rated = [
        row for row in table.rows if row.impact_ratio is not None and row.group != table.comparator
    ]
    return min(rated, key=lambda row: (row.impact_ratio, -row.n), default=None)


def _worst_table(findings: ImpactFindings) -> ImpactTable:
    """A ratio that is surely under the screen comes before a lower one that could be chance.

    Among those, one between a handful of people comes last.
    """

    def rank(table: ImpactTable) -> tuple[bool, bool, bool, float]:
        row = _row_to_name(table)
        if row is None or row.impact_ratio is None:
            return True, len(_compared(table)) < 2, True, 0
        is_sure = FOUR_FIFTHS_RULE.broken_by(row.impact_ratio_high)
        is_handful = min(row.n, _comparator_row(table).n) < _HANDFUL
        return False, not is_sure, is_sure and is_handful, row.impact_ratio

    return min(findings.tables, key=rank)


def _row_to_name(table: ImpactTable) -> ImpactRow | None:
    sure = [row for row in table.rows if FOUR_FIFTHS_RULE.broken_by(row.impact_ratio_high)]
    return min(sure, key=lambda row: (row.impact_ratio, -row.n), default=_lowest_row(table))


def _compared(table: ImpactTable) -> list[ImpactRow]:
    return [row for row in table.rows if not row.excluded]


def _headline(findings: ImpactFindings, meaning: str, *, observed: bool) -> list[Paragraph]:
    table = _worst_table(findings)
    row = _row_to_name(table)
    doubts = [*_doubts(table, row), _screen(table, findings)] if row else []
    doubts += [_hidden_by_reference(findings), _left_out(findings)]
    finding = _finding(table, row, findings), joined(*doubts)
    comparators = [table.comparator] if findings.reference else []
    within = _like_with_like(table, row, findings, findings.given) if findings.given else []
    return [
        *opening(findings, finding, meaning, comparators, observed=observed),
        *paragraphs(*within, membership.impact_sentences(findings)),
    ]


def _doubts(table: ImpactTable, row: ImpactRow) -> Iterator[str]:
    """Say why the comparator has an interval, and why the table may have a lower ratio."""
    if len(_compared(table)) > 2 and _comparator_row(table).impact_ratio_low != 1:
        yield "The intervals are against whichever category is truly the most favoured."
    lowest = _lowest_row(table)
    if lowest and lowest.impact_ratio != row.impact_ratio:
        ratio = short_ratio(lowest.impact_ratio)
        yield f"The lowest ratio, {ratio} for {sized_name(lowest)}, is less sure."


def _comparator_row(table: ImpactTable) -> ImpactRow:
    return next(row for row in table.rows if row.group == table.comparator)


def _by(table: ImpactTable) -> str:
    estimated = any(row.linear for row in table.rows)
    return f"By {clipped(' and '.join(table.by))}{' (weighted estimate)' if estimated else ''}"


def _finding(table: ImpactTable, row: ImpactRow | None, findings: ImpactFindings) -> str:
    by, verb = _by(table), _favoured(table, findings)
    compared, pooled = _compared(table), ", taking all strata together" if findings.given else ""
    if len(compared) < 2 or table.comparator is None:
        return f"{by}, there are no two categories to compare."
    if row is None:
        whose = "" if findings.reference is None else f" in {quoted(table.comparator)}"
        return f"{by}, none of the people compared{whose} {verb}, so there is no ratio."
    if all(category.difference == 0 for category in compared):
        some = f"the {len(compared)} categories compared"
        which = "every category" if compared == table.rows else some
        return f"{by}, people of {which} {verb} equally often{pooled}."
    other = _comparator_row(table)
    if row.impact_ratio in (check.value for check in findings.requirements):  # A verdict gave it.
        return (
            f"{by}, {percent(_favourable_rate(row))} of the people in {sized_name(row)} {verb}, "
            f"against {percent(_favourable_rate(other))} in {sized_name(other)}{pooled}."
        )
    ends = ratio_interval(row.impact_ratio_low, row.impact_ratio_high, findings.confidence)
    return (
        f"{by}, people in {sized_name(row)} {verb} {short_ratio(row.impact_ratio)} times "
        f"as often as those in {sized_name(other)} ({ends}){pooled}."
    )


def _screen(worst: ImpactTable, findings: ImpactFindings) -> str:
    """How many categories are under the screen, in this table and in the others."""
    rated = [row for row in worst.rows if row.impact_ratio is not None]
    flagged = [row for row in rated if row.below_four_fifths]
    estimated = any(row.linear for table in findings.tables for row in table.rows)
    pooled = ("pooled " if findings.given else "") + ("weighted " if estimated else "")
    if not flagged:
        where = " in any table" if len(findings.tables) > 1 else ""
        lows = (row.impact_ratio_low for table in findings.tables for row in table.rows)
        open_ = any(map(FOUR_FIFTHS_RULE.broken_by, lows))
        doubt = ", though the data are too few to rule that out" if open_ else ""
        return f"No {pooled}ratio{where} is under the four-fifths screen{doubt}."
    verb = "is" if len(flagged) == 1 else "are"
    text = f"{len(flagged)} of {len(rated)} categories {verb} under the four-fifths screen"
    text = ("Pooled, " if findings.given else "") + text
    if not any(FOUR_FIFTHS_RULE.broken_by(row.impact_ratio_high) for row in flagged):
        text += ", though no interval lies wholly under it"
    others = sum(
        any(row.below_four_fifths for row in table.rows)
        for table in findings.tables
        if table is not worst
    )
    tables = len(findings.tables) - 1
    if others:
        text += f". The screen also flags {_other_tables(others, tables)}"
    return text + "."


def _other_tables(some: int, total: int) -> str:
    if some < total:
        return f"{some} of the other {total} tables"
    return {1: "the other table", 2: "both other tables"}.get(total, f"all {total} other tables")


def _hidden_by_reference(findings: ImpactFindings) -> str:
    """Name a category that escapes the screen only because of the choice of reference."""
    if findings.reference is None:
        return ""
    behind = []
    for table in findings.tables:
        rows = _compared(table)
        best = max(rows, key=lambda row: (_favourable_rate(row), row.n), default=None)
        behind += [
            (_favourable_rate(row) / _favourable_rate(best), row, best, table)
            for row in rows
            if best and _favourable_rate(best) and not row.below_four_fifths
        ]
    if not (under := [entry for entry in behind if FOUR_FIFTHS_RULE.broken_by(entry[0])]):
        return ""
    ratio, row, best, table = min(
        under, key=lambda entry: (min(entry[1].n, entry[2].n) < _HANDFUL, entry[0], -entry[1].n)
    )
    return (
        f"The reference is not the most favoured category. {_by(table)}, people in "
        f"{sized_name(row)} {_favoured(table, findings)} {short_ratio(ratio)} times as often as "
        f"those in {sized_name(best)}, which is under four fifths in these data."
    )


def _left_out(findings: ImpactFindings) -> str:
    """Excluded categories belong in the finding, since no ratio speaks for them."""
    rows = {
        tuple(row.group.items()): (row, table)
        for table in reversed(findings.tables)
        for row in table.rows
        if row.excluded
    }
    if not rows:
        return ""
    row, table = min(rows.values(), key=lambda entry: (_favourable_rate(entry[0]), -entry[0].n))
    people = row.n - row.selected if findings.adverse else row.selected
    which = quoted(row.group) + " is" if len(rows) == 1 else f"{len(rows)} small categories are"
    where = "it" if len(rows) == 1 else quoted(row.group)
    return (
        f"{which} left out of the ratios; in {where}, {count(people)} of {count(row.n)} "
        f"{_favoured(table, findings)}."
    )


def _favourable_rate(row: ImpactRow) -> float:
    return row.rate if row.favourable_rate is None else row.favourable_rate


def _like_with_like(
    table: ImpactTable, row: ImpactRow | None, findings: ImpactFindings, strata: Stratification
) -> Iterator[str]:
    """The named category within strata, then a clearer gap elsewhere, then any disagreement."""
    pairs = [
        (its_table, its_row, its_row.adjusted)
        for its_table in findings.tables
        for its_row in its_table.rows
        if its_row.adjusted
    ]
    named = [pair for pair in pairs if pair[0] is table and pair[1] is row]
    surest = min(pairs, key=lambda pair: _least_gap(pair[2], findings), default=None)
    if surest and _least_gap(surest[2], findings) < 1 and surest[1] is not row:
        named.append(surest)
    for position, (its_table, its_row, adjusted) in enumerate(named):
        same, by = same_stratum(strata), clipped(" and ".join(its_table.by))
        whom = f"Among people of {same},"
        if its_row is not row:
            whom = f"The clearest gap among people of {same} is by {by}:"
        text = joined(whom, *_adjusted(its_table, its_row, adjusted, findings, strata))
        differs = _least_gap(adjusted, findings) < 1 and not position
        yield with_cut_advice(text, strata) if differs else text
    yield from _disagreement(pairs, findings)


def _least_gap(adjusted: Adjusted, findings: ImpactFindings) -> float:
    """The ratio nearest to 1 that the interval allows, with the lower rate on top."""
    turned = 1 / adjusted.low if adjusted.low and findings.reference is None else 1
    return min(1 if adjusted.high is None else adjusted.high, turned, 1)


def _adjusted(
    table: ImpactTable,
    row: ImpactRow,
    adjusted: Adjusted,
    findings: ImpactFindings,
    strata: Stratification,
) -> list[str]:
    if adjusted.impact_ratio is None or adjusted.low is None:
        return [f"{quoted(row.group)} has no ratio: {adjusted.reason}."]
    low, high, drivers = adjusted.low, adjusted.high, ""
    if high is not None and high < 1:
        meaning = "That is more than chance explains."
        drivers = largest_shortfalls(adjusted)
    elif low > 1:
        turned = row.impact_ratio is not None and row.impact_ratio < 1
        meaning = "So the gap turns around." if turned else "That is more than chance explains."
    elif FOUR_FIFTHS_RULE.keeps(low):
        meaning = "That could be chance, and it rules out an average under four fifths."
    else:
        meaning = "The data are too few to tell whether it is under four fifths."
    return [
        f"people in {quoted(row.group)} {_favoured(table, findings)} "
        f"{short_ratio(adjusted.impact_ratio)} times as often as those in "
        f"{quoted(table.comparator)} ({ratio_interval(low, high, findings.confidence)}).",
        meaning,
        f"The shortfall is {whole_people(max(adjusted.shortfall or 0, 0))}, against "
        f"{whole_people(max(row.shortfall or 0, 0))} pooled.",
        drivers,
        coverage(adjusted, row.n + _comparator_row(table).n, strata),
    ]


def _disagreement(
    pairs: Sequence[tuple[ImpactTable, ImpactRow, Adjusted]], findings: ImpactFindings
) -> Iterator[str]:
    each = (1 - findings.confidence) / max(len(pairs), 1)
    differing = [pair for pair in pairs if disagree(pair[2], each)]
    if differing:
        table, row, adjusted = min(differing, key=lambda pair: pair[2].homogeneity_p_value or 0)
        verb = _favoured(table, findings)
        yield disagreement(adjusted, row.group, table.comparator or {}, verb)
