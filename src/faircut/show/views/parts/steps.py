"""The gains table, the overrides, and the step of a decision at which a gap arises."""

from collections.abc import Iterator, Sequence

from faircut.core.limits import FOUR_FIFTHS_RULE
from faircut.core.spelling import number_text
from faircut.schema.audit import AuditFindings, Band, OverrideGap, Overrides, Selection
from faircut.schema.common import Estimate
from faircut.schema.optimize import Aim
from faircut.show.charts.groups import ratio_of
from faircut.show.charts.plots import INK, Dot, DotPlot, round_axis
from faircut.show.document import Block, Cell, Chart, Column, Detail, Section, Table
from faircut.show.formats import (
    AIM_TITLES,
    achieved,
    against,
    aligned,
    capital,
    count,
    counted,
    interval,
    joined,
    label_name,
    listed,
    p_value,
    people_text,
    percent,
    quoted,
    ratio_text,
)
from faircut.show.views.parts.groups import names_column, ratio_cell

_STEPS = {
    "eligible": "the rule of eligibility",
    "policy": "the cutoff",
    "decision": "the recorded decisions",
}
_OVERRIDES = {
    "up": "Of those whom the cutoff refuses, {high} in {highest} were selected all the same",
    "down": "Of those whom the cutoff selects, {high} in {highest} were refused all the same",
}


def step_sentences(findings: AuditFindings) -> Iterator[str]:
    rated = [step for step in findings.steps if step.impact_ratio is not None]
    if rated:
        pairs = {_pair(step) for step in rated} - {""}
        each = [
            f"{ratio_text(step.impact_ratio)} after {_STEPS[step.name]}"
            + (f" ({_pair(step)})" if len(pairs) > 1 and step.group else "")
            for step in rated
        ]
        whose = f" of {pairs.pop()}" if len(pairs) == 1 else ""
        yield f"The impact ratio{whose} is {listed(each)}."
    if findings.overridden is not None:
        yield joined(*_about_overrides(findings))


def _pair(found: Selection) -> str:
    return against(found.group, found.comparator) if found.group else ""


def _about_overrides(findings: AuditFindings) -> Iterator[str]:
    if not findings.overridden:
        yield "No recorded decision overrides the cutoff."
        return
    yield f"The recorded decision overrides the cutoff for {people_text(findings.overridden)}."
    tested, clear = _tested_and_clear(findings)
    for gap in clear:
        yield _gap_sentence(gap, findings.overrides)
    if tested and not clear:
        tests = counted(len(tested), "test")
        yield f"Allowing for {tests}, the groups' differences in that could be chance."


def _tested_and_clear(findings: AuditFindings) -> tuple[list[OverrideGap], list[OverrideGap]]:
    """Each column is tested in both directions, so the tests share the error rate."""
    tested = [gap for gap in findings.override_gaps if gap.p_value is not None]
    risk = 1 - findings.confidence
    return tested, [gap for gap in tested if (gap.p_value or 0) * len(tested) < risk]


def _gap_sentence(gap: OverrideGap, rows: Sequence[Overrides]) -> str:
    low, high = (
        next(row.up_rate if gap.name == "up" else row.down_rate for row in rows if row.group == end)
        for end in (gap.lowest, gap.highest)
    )
    opening = _OVERRIDES[gap.name].format(high=percent(high.value), highest=quoted(gap.highest))
    return (
        f"{opening}, against {percent(low.value)} in {quoted(gap.lowest)}, which is more than "
        "chance explains."
    )


def steps_section(findings: AuditFindings) -> Section:
    blocks: list[Block] = [Chart(plot) for plot in steps_plots(findings)]
    for columns in dict.fromkeys(tuple(row.group or ()) for row in findings.overrides):
        blocks.append(_overrides_table(findings, columns))
    return Section(blocks, anchor="steps", link="Steps", title="Where does the gap arise?")


def steps_plots(findings: AuditFindings) -> list[DotPlot]:
    dots = [
        Dot(
            f"After {_STEPS[step.name]}",
            INK,
            ratio_of(step),
            ratio_text(step.impact_ratio),
            ", ".join(filter(None, [_pair(step), f"{count(step.selected)} selected in all"])),
            uncertain=False,
        )
        for step in findings.steps
        if step.impact_ratio is not None
    ]
    ends = [
        end for dot in dots for end in (dot.estimate.low, dot.estimate.value) if end is not None
    ]
    axis = round_axis("Impact ratio", [*ends, 0.6, 1])
    return [DotPlot(axis, dots, (FOUR_FIFTHS_RULE.bound, "four-fifths"))] if dots else []


def _overrides_table(findings: AuditFindings, by: tuple[str, ...]) -> Table:
    rows = [row for row in findings.overrides if tuple(row.group or ()) == by]
    ups = [f"{count(row.up)} of {count(row.policy_refuses)}" for row in rows]
    downs = [f"{count(row.down)} of {count(row.policy_selects)}" for row in rows]
    columns = [
        names_column([row.group for row in rows]),
        Column("Up", ups),
        Column("Rate", [_rate(row.up_rate) for row in rows], follows=True, intervals=Detail.FULL),
        Column("Down", downs),
        Column("Rate", [_rate(row.down_rate) for row in rows], follows=True, intervals=Detail.FULL),
    ]
    legend = ["Up: selected, of those whom the cutoff refuses. Down: the reverse."]
    if tests := [gap for gap in findings.override_gaps if (gap.by,) == by]:
        each = [f"{p_value(gap.p_value)} for {gap.name}" for gap in tests]
        legend.append(f"The p-value for equal rates is {listed(each)}.")
    sizes = [row.policy_refuses + row.policy_selects for row in rows]
    # The short text has the columns that the finding speaks of, or else the first.
    named = [(gap.by,) for gap in _tested_and_clear(findings)[1]]
    is_named = by in named if named else rows[0] is findings.overrides[0]
    detail = Detail.SHORT if findings.overridden and is_named else Detail.FULL
    return Table("Overrides", columns, legend, sizes=sizes, detail=detail)


def _rate(rate: Estimate) -> Cell:
    return Cell(percent(rate.value), interval=interval(rate, percent))


def gains_section(findings: AuditFindings, aim: Aim) -> Section:
    """The best band stands first, so each line adds its people to those above."""
    bands = findings.bands if findings.reverse else findings.bands[::-1]
    has_outcomes = findings.overall.tp is not None
    columns = [
        Column("Scores", [_band_name(band, findings.reverse) for band in bands], text=True),
        Column("People", [count(band.n) for band in bands]),
    ]
    if has_outcomes:
        bad = [band.positive if findings.adverse else band.negative for band in bands]
        columns.append(Column("Bad", list(map(count, bad))))
        if findings.blank_outcomes:
            blank = [band.n - (band.positive or 0) - (band.negative or 0) for band in bands]
            columns.append(Column("Outcome\nblank", [count(round(people, 6)) for people in blank]))
    rate = "Selection\nrate" if findings.adverse else "Approval\nrate"
    columns += [
        Column("Volume", [count(band.selected) for band in bands]),
        Column(rate, [percent(band.selection_rate) for band in bands]),
    ]
    legend = ["From Volume on, a line is for a cutoff that selects its band and those above."]
    if findings.overall.n - sum(band.n for band in bands) > 1e-9 * findings.overall.n:
        legend.append("Those whom a rule decides are in no band, but count in every rate.")
    if has_outcomes:
        columns.append(Column("Bad\nrate", [percent(band.bad_rate) for band in bands]))
        if findings.adverse:
            legend.append("The bad rate is that of the people who are not selected.")
        if findings.blank_outcomes:
            legend.append(
                "Bad rates and profits count only known outcomes, and are n/a for a cutoff that "
                "gives the good decision to a band whose outcomes are mostly blank."
            )
    if findings.overall.profit:
        profits = aligned([achieved(band.profit, aim) for band in bands])
        columns.append(Column(capital(AIM_TITLES[aim]), profits))
    if any(band.impact_ratio is not None for band in bands):
        worst = [label_name(band.group) if band.group else "" for band in bands]
        ratios = [ratio_cell(ratio_of(band), screened=False) for band in bands]
        columns += [
            Column("Impact\nratio", ratios, intervals=Detail.FULL),
            Column("Worst off", worst, text=True, follows=True),
        ]
    table = Table("Gains table", columns, legend)
    return Section([table], anchor="gains", link="Gains", title="What would each cutoff do?")


def _band_name(band: Band, reverse: bool) -> str:
    """A band is named by the cutoff that selects it."""
    cutoff = band.high if reverse else band.low
    if cutoff is None:
        return "all" if band.low is None and band.high is None else "the rest"
    return f"{'up to' if reverse else 'from'} {number_text(cutoff)}"
