"""What `audit` and `impact` say of the groups within strata."""

import math
from collections.abc import Iterator
from dataclasses import replace

from faircut.core.messages import Message
from faircut.schema.audit import AuditFindings, Conditional, Stratum
from faircut.schema.common import GroupLabel
from faircut.schema.report_data import largest
from faircut.schema.strata import (
    GAP_THAT_MATTERS,
    Agreement,
    Mix,
    PairWithin,
    Stratification,
    StratumPair,
)
from faircut.show.charts.groups import metric_plot, shown_groups, strata_plot
from faircut.show.charts.plots import palette_of
from faircut.show.document import (
    Badge,
    Block,
    Card,
    Cell,
    Chart,
    Column,
    Deferred,
    Detail,
    Grid,
    Paragraph,
    Section,
    Table,
)
from faircut.show.formats import (
    clipped,
    count,
    criterion_heading,
    disparity_interval,
    disparity_text,
    interval,
    joined,
    label_name,
    level,
    listed,
    name_of,
    only_largest,
    p_value,
    percent,
    points,
    quoted,
    signed,
    span,
)
from faircut.show.views.parts.criteria import test_column
from faircut.show.views.parts.groups import names_column
from faircut.show.views.parts.verdicts import criterion_cell, disparity_cell

_NAMED_DRIVERS = 3
_FEW_STRATA, _MOST_STRATA_LISTED, _MOST_STRATA_CHARTED, _MOST_STRATUM_DOTS = 8, 30, 24, 360
_SIMPSON = {"reversed": Badge("Gap reverses", "clear"), "removed": Badge("Gap fades", "clear")}


def given_name(strata: Stratification) -> str:
    return clipped(" and ".join(strata.by))


def same_stratum(strata: Stratification) -> str:
    """What the compared people share. It says so if a column was cut into ranges."""
    parts = [
        f"range of {clipped(column)} (cut into {strata.ranges[column]})"
        if column in strata.ranges
        else clipped(column)
        for column in strata.by
    ]
    return f"the same {' and '.join(parts)}"


def with_cut_advice(sentence: str, strata: Stratification) -> str:
    """A gap inside ranges may come from the ranges being wide."""
    if not strata.ranges:
        return sentence
    return Message(
        "{sentence} People in one range can still differ: [[--bins "
        "{column}=each|bins={{{column!r}: 'each'}}]] keeps each value apart.",
        sentence=sentence,
        column=next(iter(strata.ranges)),
    )


def whole_people(shortfall: float) -> str:
    """A shortfall is rounded up, since part of a person would not make it good."""
    return count(math.ceil(round(shortfall, 6)))


def coverage(found: Agreement, people: float, strata: Stratification) -> str:
    """Say on whom a comparison rests, unless that is all the `people` of its two groups."""
    compared = found.n + found.comparator_n
    if compared >= people * (1 - 1e-9):
        return ""
    if found.strata == strata.strata:
        return f"It rests on {count(compared)} of their {count(people)} people."
    return (
        f"It rests on the {count(found.strata)} of {count(strata.strata)} strata that "
        f"{'holds' if found.strata == 1 else 'hold'} both, with {count(compared)} of their "
        f"{count(people)} people."
    )


def clear_drivers(found: Agreement) -> list[StratumPair]:
    """The stratum that is most clearly against the group, and the one most clearly for it."""
    sides = (
        [driver for driver in found.drivers if driver.clear and (driver.shortfall > 0) == against]
        for against in (True, False)
    )
    return [min(side, key=lambda driver: driver.p_value) for side in sides if side]


def disagree(found: Agreement, level: float) -> bool:
    p = found.homogeneity_p_value
    return len(clear_drivers(found)) > 1 or (p is not None and p < level)


def disagreement(found: Agreement, group: GroupLabel, comparator: GroupLabel, verb: str) -> str:
    """Say how the strata differ. The verb follows "people in a group", as in "are selected"."""
    drivers, test = clear_drivers(found), f"Breslow-Day p {p_value(found.homogeneity_p_value)}"
    if len(drivers) > 1:
        opening = "The strata disagree, and their gaps run in opposite directions."
    elif drivers:
        opening = "That is an average, and it does not hold in every stratum."
    else:
        between = f"{quoted(group)} to {quoted(comparator)}"
        return f"That is an average: the odds ratio of {between} differs between strata ({test})."
    return " ".join(
        [opening, *(_in_stratum(driver, group, comparator, verb) for driver in drivers)]
    )


def _in_stratum(one: StratumPair, group: GroupLabel, comparator: GroupLabel, verb: str) -> str:
    return (
        f"In {stratum_name(one.stratum)}, {percent(one.rate)} of {quoted(group)} {verb} against "
        f"{percent(one.comparator_rate)} of {quoted(comparator)}, a gap of "
        f"{points(abs(one.rate - one.comparator_rate))} points."
    )


def stratum_name(stratum: GroupLabel) -> str:
    return f"{clipped(' / '.join(stratum))} {quoted(stratum)}"


def largest_shortfalls(found: Agreement) -> str:
    short = [driver for driver in found.drivers if driver.shortfall > 0][:_NAMED_DRIVERS]
    if found.strata < 2 or not short:
        return ""
    names = [f"{quoted(driver.stratum)} ({whole_people(driver.shortfall)})" for driver in short]
    subject = "shortfall is" if len(short) == 1 else "shortfalls are"
    return f"The largest {subject} in {listed(names)}."


def like_with_like(findings: AuditFindings) -> list[str]:
    """Paragraphs on the selection rates among people of the same stratum."""
    found, strata = findings.conditional.get("demographic_parity"), findings.given
    if found is None or strata is None:
        return []
    same = f"Among people of {same_stratum(strata)}"
    if found.adjusted.value is None:
        return [f"{same}, nothing can be compared: {found.adjusted.reason}."]
    sentences = [] if found.pair is None else _about_pair(findings, found, found.pair, strata)
    named = [found.pair.group, found.pair.comparator] if found.pair else []
    ends = found.adjusted.surest or (found.adjusted.lowest, found.adjusted.highest)
    if not named or (found.adjusted.low and not all(end in named for end in ends)):
        sentences.append(_widest_gap(found, findings.confidence, first=not named))
    if found.adjusted.left_out:
        alone = listed([quoted(group) for group in found.adjusted.left_out])
        sentences.append(f"No stratum has anybody to compare with {alone}.")
    text = joined(f"{same},", *sentences)
    paragraphs = [with_cut_advice(text, strata) if found.adjusted.low else text]
    if differing := _differing(found, findings):
        ends = differing.group, differing.comparator
        paragraphs.append(disagreement(differing, *ends, "are selected"))
    if found.mix:
        paragraphs.append(_who_is_where(found.mix, strata))
    if found.simpson:
        given = given_name(strata)
        paragraphs[-1] += f" The overall gap is explained only if {given} is a legitimate ground."
    return paragraphs


def _differing(found: Conditional, findings: AuditFindings) -> PairWithin | None:
    """A pair of groups whose adjusted gap does not speak for every stratum."""
    if found.hidden and clear_drivers(found.hidden):
        return found.hidden
    return found.pair if found.pair and disagree(found.pair, 1 - findings.confidence) else None


def _about_pair(
    findings: AuditFindings, found: Conditional, pair: PairWithin, strata: Stratification
) -> list[str]:
    """The like-with-like gap of the two groups that the overall finding names."""
    gap, lower, higher = pair.difference, pair.comparator, pair.group
    value, low, high = gap.value or 0, gap.low or 0, gap.high or 0
    if value <= 0:
        value, low, high, lower, higher = 0.0 - value, 0.0 - high, 0.0 - low, higher, lower
    ends = f"{level(findings.confidence)} interval {span(low, high, points)}"
    size = f"{quoted(higher)} is selected {points(value)} points more often than {quoted(lower)}"
    if not round(value, 11):
        size = f"the gap between {quoted(higher)} and {quoted(lower)} is 0.0 points"
    if found.simpson == "reversed":
        meaning = f"So the gap turns around{'' if low > 0 else ', though that could be chance'}."
    elif low > 0:
        meaning = "That is more than chance explains."
    elif _differing(found, findings):
        meaning = ""
    elif found.simpson == "removed":
        meaning = f"So the gap fades away: it is at most {points(max(high, -low))} points."
    elif pair.too_small_to_matter:
        meaning = f"That rules out an average gap of over {100 * GAP_THAT_MATTERS:g} points."
    else:
        meaning = "The data are too few to tell whether there is a gap that matters."
    people = sum(group.n for group in findings.groups if group.group in (lower, higher))
    return [
        f"{size} on average ({ends}).",
        meaning,
        coverage(pair, people, strata),
    ]


def _widest_gap(found: Conditional, confidence: float, *, first: bool) -> str:
    gap, opening = found.adjusted, "the" if first else "The"
    if gap.surest:
        return (
            f"{opening} surest gap is at least {points(gap.low)} points, with "
            f"{quoted(gap.surest[1])} selected more often than {quoted(gap.surest[0])}."
        )
    between = f", with {quoted(gap.highest)} selected more often than {quoted(gap.lowest)}"
    return (
        f"{opening} widest average gap is {points(gap.value)} points ({level(confidence)} interval "
        f"{interval(gap, points)}){between if gap.value else ''}."
        + (" That could be chance." if gap.value and not gap.low else "")
    )


def _who_is_where(mix: Mix, strata: Stratification) -> str:
    names = listed([quoted(stratum) for stratum in mix.strata], 5)
    first, second = (
        f"{percent(share)} of {quoted(group)}"
        for share, group in sorted(
            zip(mix.shares, mix.groups, strict=True), key=lambda entry: -entry[0]
        )
    )
    rate = percent(mix.highest_rate) + (" or less" if len(mix.strata) > 1 else "")
    return (
        f"The groups are in different strata: {first} and {second} are in "
        f"{given_name(strata)} {names}, where the selection rate is lowest "
        f"({rate})."
    )


def strata_picture(findings: AuditFindings) -> list[Block]:
    """Who is in which stratum and each stratum's gap, for the two groups that the finding names."""
    found, strata = findings.conditional.get("demographic_parity"), findings.given
    if not (found and found.pair and strata):
        return []
    pair = found.pair
    plot = strata_plot(findings, [pair.group, pair.comparator])
    caption = (
        f"The gap is the rate of {quoted(pair.group)} minus that of "
        f"{quoted(pair.comparator)}, in points. Among people of "
        f"{same_stratum(strata)} it averages "
        f'{signed(points(pair.difference.value))}. "All together" also counts where each group '
        "is: one that is mostly in strata that select few does worse there, even with no gap in "
        f"any stratum. {only_largest(len(plot.rows) - 1, strata.strata, 'strata')}"
    )
    return [Chart(replace(plot, title=given_name(strata)), caption)]


def strata_section(findings: AuditFindings) -> Section:
    blocks = list(_blocks(findings, findings.given)) if findings.given and findings.strata else []
    return Section(blocks, anchor="strata", link="Strata", title="Comparing like with like")


def _blocks(findings: AuditFindings, strata: Stratification) -> Iterator[Block]:
    given, same = given_name(strata), same_stratum(strata)
    introduction = (
        f"Groups may differ in {given} as well as in how they are treated. Here people are "
        f"compared only with others of {same}; each such set is a stratum."
    )
    yield Paragraph(introduction, "intro", detail=Detail.PAGE)
    names, within = list(findings.conditional), list(findings.conditional.values())
    overall = [
        disparity_cell(findings.criteria[name]) if name in findings.criteria else ""
        for name in names
    ]
    adjusted = [
        replace(disparity_cell(criterion.adjusted), badge=_SIMPSON.get(criterion.simpson or ""))
        for criterion in within
    ]
    columns = [
        Column("Criterion", [criterion_cell(name) for name in names], text=True),
        Column("Overall", overall, detail=Detail.FULL),
        Column("Like with like", adjusted),
        test_column("p, a\ncommon gap", [criterion.pooled for criterion in within]),
        test_column("p, any\nstratum", [criterion.any_stratum for criterion in within]),
    ]
    legend = (
        '"Like with like" is an average over the strata that hold both groups of a pair. The first '
        "p-value looks for a gap that points the same way in every stratum, the second for a gap "
        "in any of them."
    )
    yield Table(f"Among people of {same}", columns, [legend], detail=Detail.FULL)
    yield _strata_table(findings, strata)
    yield Deferred(lambda: _cards(findings, strata))


def _strata_table(findings: AuditFindings, strata: Stratification) -> Table:
    """The two groups that the finding names in each stratum, and the gap between them."""
    shown = largest(findings.strata, lambda stratum: stratum.n, _MOST_STRATA_LISTED)
    gaps = [stratum.pair_gap or stratum.criteria["demographic_parity"] for stratum in shown]
    pair = findings.conditional["demographic_parity"].pair
    columns = [names_column([stratum.stratum for stratum in shown])]
    if pair is None or len(findings.groups) > 2:
        sizes = [count(stratum.n) for stratum in shown]
        columns.append(Column("People", sizes, detail=Detail.FULL if pair else Detail.SHORT))
    for group in [pair.group, pair.comparator] if pair else []:
        columns.append(Column(name_of(group), [_selected(stratum, group) for stratum in shown]))
    most = [label_name(gap.highest) if gap.value and gap.highest else "" for gap in gaps]
    columns += [
        Column("Selection gap", [disparity_cell(gap) for gap in gaps], intervals=Detail.FULL),
        Column("p-value", [p_value(gap.p_value) for gap in gaps], short="p"),
        Column("Selected\nmost", most, text=True),
    ]
    detail = Detail.SHORT if strata.strata <= _FEW_STRATA else Detail.FULL
    title = f"Who is selected in each {'stratum' if strata.ranges else ' and '.join(strata.by)}"
    return Table(
        clipped(title), columns, [only_largest(len(shown), strata.strata, "strata")], detail=detail
    )


def _selected(stratum: Stratum, group: GroupLabel) -> Cell:
    for member in stratum.groups:
        if member.group == group:
            return Cell(f"{percent(member.selection_rate.value)} of {count(member.n)}")
    return Cell("nobody")


def _cards(findings: AuditFindings, strata: Stratification) -> Iterator[Block]:
    most = _MOST_STRATUM_DOTS // max(1, len(shown_groups(findings.groups)))
    shown = largest(findings.strata, lambda stratum: stratum.n, min(most, _MOST_STRATA_CHARTED))
    if cut := only_largest(len(shown), strata.strata, "strata"):
        yield Paragraph(cut)
    cards = []
    for stratum in shown:
        plot = metric_plot("selection_rate", shown_groups(stratum.groups), palette_of(findings))
        gaps = [
            f"{criterion_heading(name)} {disparity_text(found)}"
            + (f" ({ends})." if (ends := disparity_interval(found)) else ".")
            for name, found in stratum.criteria.items()
            if found.value is not None
        ]
        title = f"{given_name(strata)}: {name_of(stratum.stratum)}"
        cards.append(
            Card(title, [plot], corner=f"{count(stratum.n)} people", remark=" ".join(gaps))
        )
    yield Grid(cards, "cards")
