"""Adverse-impact tables in plain sentences. They speak for the table that looks worst."""

from collections.abc import Iterator, Sequence

from faircut.core.limits import FOUR_FIFTHS_RULE
from faircut.schema.impact import Adjusted, ImpactFindings, ImpactRow, ImpactTable
from faircut.schema.strata import Stratification
from faircut.show.document import Paragraph, paragraphs
from faircut.show.formats import (
    clipped,
    count,
    joined,
    level,
    percent,
    quoted,
    short_ratio,
    span,
    step_name,
)
from faircut.show.views.parts.groups import sized_name
from faircut.show.views.parts.membership import impact_sentences
from faircut.show.views.parts.strata import (
    coverage,
    disagree,
    disagreement,
    largest_shortfalls,
    same_stratum,
    whole_people,
    with_cut_advice,
)
from faircut.show.views.parts.verdicts import opening

_HANDFUL = 30


def favoured(table: ImpactTable, findings: ImpactFindings) -> str:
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


def table_name(table: ImpactTable, findings: ImpactFindings) -> str:
    name = clipped(" and ".join(table.by))
    if table.stage is not None:
        return f"{name}, {step_name(table.start, table.stage)}"
    if table.tier is None:
        return name
    return (
        f"{name}, {clipped(table.tier, 40)}{'' if table.tier == findings.tiers[0] else ' or above'}"
    )


def lowest_row(table: ImpactTable) -> ImpactRow | None:
    """The category with the lowest ratio, apart from the comparator. Of equals, the largest."""
    rated = [r for r in table.rows if r.impact_ratio is not None and r.group != table.comparator]
    return min(rated, key=lambda row: (row.impact_ratio, -row.n), default=None)


def worst_table(findings: ImpactFindings) -> ImpactTable:
    """A ratio that is surely under the screen comes before a lower one that could be chance.

    Among those, one between a handful of people comes last.
    """

    def rank(table: ImpactTable) -> tuple[bool, bool, bool, float]:
        row = row_to_name(table)
        if row is None or row.impact_ratio is None:
            return True, len(_compared(table)) < 2, True, 0
        is_sure = FOUR_FIFTHS_RULE.broken_by(row.impact_ratio_high)
        is_handful = min(row.n, comparator_row(table).n) < _HANDFUL
        return False, not is_sure, is_sure and is_handful, row.impact_ratio

    return min(findings.tables, key=rank)


def row_to_name(table: ImpactTable) -> ImpactRow | None:
    sure = [row for row in table.rows if FOUR_FIFTHS_RULE.broken_by(row.impact_ratio_high)]
    return min(sure, key=lambda row: (row.impact_ratio, -row.n), default=lowest_row(table))


def _compared(table: ImpactTable) -> list[ImpactRow]:
    return [row for row in table.rows if not row.excluded]


def impact_headline(findings: ImpactFindings, meaning: str, *, observed: bool) -> list[Paragraph]:
    table = worst_table(findings)
    row = row_to_name(table)
    doubts = [*_doubts(table, row), _screen(table, findings)] if row else []
    doubts += [_hidden_by_reference(findings), _left_out(findings)]
    finding = _finding(table, row, findings), joined(*doubts)
    comparators = [table.comparator] if findings.reference else []
    within = _like_with_like(table, row, findings, findings.given) if findings.given else []
    return [
        *opening(findings, finding, meaning, comparators, observed=observed),
        *paragraphs(*within, impact_sentences(findings)),
    ]


def _doubts(table: ImpactTable, row: ImpactRow) -> Iterator[str]:
    """Say why the comparator has an interval, and why the table may have a lower ratio."""
    if len(_compared(table)) > 2 and comparator_row(table).impact_ratio_low != 1:
        yield "The interval is against whichever category is truly the most favoured."
    lowest = lowest_row(table)
    if lowest and lowest.impact_ratio != row.impact_ratio:
        ratio = short_ratio(lowest.impact_ratio)
        yield f"The lowest ratio, {ratio} for {sized_name(lowest)}, is less sure."


def comparator_row(table: ImpactTable) -> ImpactRow:
    return next(row for row in table.rows if row.group == table.comparator)


def _interval(low: float | None, high: float | None, findings: ImpactFindings) -> str:
    ends = span(low, high, short_ratio) or f"from {short_ratio(low)} up"
    return f"{level(findings.confidence)} interval {ends}"


def _by(table: ImpactTable) -> str:
    estimated = any(row.linear for row in table.rows)
    return f"By {clipped(' and '.join(table.by))}{' (weighted estimate)' if estimated else ''}"


def _finding(table: ImpactTable, row: ImpactRow | None, findings: ImpactFindings) -> str:
    by, verb = _by(table), favoured(table, findings)
    compared, pooled = _compared(table), ", taking all strata together" if findings.given else ""
    if len(compared) < 2 or table.comparator is None:
        return f"{by}, there are no two categories to compare."
    if row is None:
        whose = "" if findings.reference is None else f" in {quoted(table.comparator)}"
        return f"{by}, none of the people compared{whose} {verb}, so there is no ratio."
    if all(category.difference == 0 for category in compared):
        which = (
            "every category"
            if compared == table.rows
            else f"the {len(compared)} categories compared"
        )
        return f"{by}, people of {which} {verb} equally often{pooled}."
    other = comparator_row(table)
    if row.impact_ratio in (check.value for check in findings.requirements):  # A verdict gave it.
        return (
            f"{by}, {percent(favourable_rate(row))} of the people in {sized_name(row)} {verb}, "
            f"against {percent(favourable_rate(other))} in {sized_name(other)}{pooled}."
        )
    ends = _interval(row.impact_ratio_low, row.impact_ratio_high, findings)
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
        best = max(rows, key=lambda row: (favourable_rate(row), row.n), default=None)
        behind += [
            (favourable_rate(row) / favourable_rate(best), row, best, table)
            for row in rows
            if best and favourable_rate(best) and not row.below_four_fifths
        ]
    if not (under := [entry for entry in behind if FOUR_FIFTHS_RULE.broken_by(entry[0])]):
        return ""
    ratio, row, best, table = min(
        under, key=lambda entry: (min(entry[1].n, entry[2].n) < _HANDFUL, entry[0], -entry[1].n)
    )
    return (
        f"The reference is not the most favoured category. {_by(table)}, people in "
        f"{sized_name(row)} {favoured(table, findings)} {short_ratio(ratio)} times as often as "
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
    row, table = min(rows.values(), key=lambda entry: (favourable_rate(entry[0]), -entry[0].n))
    people = row.n - row.selected if findings.adverse else row.selected
    which = quoted(row.group) + " is" if len(rows) == 1 else f"{len(rows)} small categories are"
    where = "it" if len(rows) == 1 else quoted(row.group)
    return (
        f"{which} left out of the ratios; in {where}, {count(people)} of {count(row.n)} "
        f"{favoured(table, findings)}."
    )


def favourable_rate(row: ImpactRow) -> float:
    return row.rate if row.favourable_rate is None else row.favourable_rate


def _like_with_like(
    table: ImpactTable, row: ImpactRow | None, findings: ImpactFindings, strata: Stratification
) -> Iterator[str]:
    """The named category within strata, then a clearer gap elsewhere, then any disagreement."""
    pairs = [(t, r, r.adjusted) for t in findings.tables for r in t.rows if r.adjusted]
    named = [pair for pair in pairs if pair[0] is table and pair[1] is row]
    surest = min(pairs, key=lambda pair: _least_gap(pair[2], findings), default=None)
    if surest and _least_gap(surest[2], findings) < 1 and surest[1] is not row:
        named.append(surest)
    for position, (its_table, its_row, adjusted) in enumerate(named):
        same, by = same_stratum(strata), clipped(" and ".join(its_table.by))
        opening = f"Among people of {same},"
        if its_row is not row:
            opening = f"The clearest gap among people of {same} is by {by}:"
        text = " ".join(
            [opening, *filter(None, _adjusted(its_table, its_row, adjusted, findings, strata))]
        )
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
        f"people in {quoted(row.group)} {favoured(table, findings)} "
        f"{short_ratio(adjusted.impact_ratio)} times as often as those in "
        f"{quoted(table.comparator)} ({_interval(low, high, findings)}).",
        meaning,
        f"The shortfall is {whole_people(adjusted.shortfall or 0)}, against "
        f"{whole_people(row.shortfall or 0)} pooled.",
        drivers,
        coverage(adjusted, row.n + comparator_row(table).n, strata),
    ]


def _disagreement(
    pairs: Sequence[tuple[ImpactTable, ImpactRow, Adjusted]], findings: ImpactFindings
) -> Iterator[str]:
    each = (1 - findings.confidence) / max(len(pairs), 1)
    differing = [pair for pair in pairs if disagree(pair[2], each)]
    if differing:
        table, row, adjusted = min(differing, key=lambda pair: pair[2].homogeneity_p_value or 0)
        verb = favoured(table, findings)
        yield disagreement(adjusted, row.group, table.comparator or {}, verb)
