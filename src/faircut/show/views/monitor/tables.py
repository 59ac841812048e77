"""The figures of each period, and of each group in the latest."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from faircut.core.counts.layout import Layout
from faircut.core.messages import Message
from faircut.schema.monitor import MonitorFindings, PeriodSlice
from faircut.show.document import Cell, Column, Detail, Table
from faircut.show.formats import (
    amount,
    capital,
    clipped,
    count,
    disparity_interval,
    disparity_text,
    figure_title,
    percent,
)
from faircut.show.views.monitor.words import (
    has_blanks,
    known_share,
    outcome_share,
    period_noun,
    psi_text,
    subject,
    without_repeats,
)
from faircut.show.views.parts.groups import estimate_cell, names_column

_RECENT = 8


def period_tables(findings: MonitorFindings, layout: Layout) -> Iterator[Table]:
    """The short text has the latest periods, and the others have them all."""
    periods = findings.periods
    columns, legend = _columns(findings, periods[-_RECENT:]), _legend(findings, layout)
    cut = [
        Message(
            "The last {shown} of {periods:,} periods are shown. [[--all shows|The JSON has]] them "
            "all.",
            shown=_RECENT,
            periods=len(periods),
        )
    ]
    yield Table("", columns, legend + cut * (len(periods) > _RECENT), up_to=Detail.SHORT)
    yield Table("", _columns(findings, periods), legend, detail=Detail.FULL)


def _legend(findings: MonitorFindings, layout: Layout) -> list[str]:
    legend = []
    if layout.score is not None:
        legend.append("PSI is how far the scores have moved from the baseline.")
    if layout.label is not None:
        among = ", among the known" * has_blanks(findings)
        legend.append(f"Outcome is the {outcome_share('base_rate', layout)}{among}.")
    return legend


def _columns(findings: MonitorFindings, periods: Sequence[PeriodSlice]) -> list[Column]:
    def column(heading: str, cell: Callable[[PeriodSlice], Cell | str], **layout: Any) -> Column:
        return Column(heading, [cell(one) if one.n else "" for one in periods], **layout)

    latest = findings.periods[-1]
    names = [clipped(one.period, 40) + " (part)" * (not one.complete) for one in periods]
    columns = [
        Column(capital(period_noun(findings)), names, text=True),
        Column("People", [count(one.n) for one in periods]),
        column("Selected", lambda one: percent(one.metrics["selection_rate"].value)),
    ]
    alarmed = {one.name for one in latest.alarms if one.kind == "requirement"}
    first = sorted(latest.requirements, key=lambda one: one.scoped_name not in alarmed)
    for at, checked in enumerate(latest.requirements):
        columns.append(
            column(
                capital(figure_title(checked.scoped_name)),
                partial(_requirement_cell, at),
                short=checked.scoped_name.replace(":", ":\n").replace("_", "_\n", 1),
                detail=Detail.SHORT if checked is first[0] else Detail.FULL,
                intervals=Detail.PAGE,
            )
        )
    for name in latest.spent:
        columns.append(column(f"{name} spent", partial(_spent, name), detail=Detail.FULL))
    if latest.psi is not None:
        columns.append(column("PSI", lambda one: psi_text(one.psi)))
    if "base_rate" in latest.metrics:
        columns.append(column("Outcome", lambda one: percent(one.metrics["base_rate"].value)))
    if has_blanks(findings):
        columns.append(column("Known", _known))
    alarms = [_alarms_cell(one) if one.n else Cell("no data") for one in periods]
    return [*columns, Column("Alarms", alarms, text=True)]


def _alarms_cell(period: PeriodSlice) -> Cell:
    """A terminal has room only for the kinds."""
    kinds = ("limit" if one.kind == "requirement" else one.kind for one in period.alarms)
    names = map(subject, without_repeats(period.alarms))
    return Cell(", ".join(names), short=", ".join(dict.fromkeys(kinds)))


def _requirement_cell(at: int, period: PeriodSlice) -> Cell:
    checked = period.requirements[at]
    text = disparity_text(checked)
    return Cell(text, short=text.replace(" points", " pts"), interval=disparity_interval(checked))


def _spent(column: str, period: PeriodSlice) -> str:
    return amount(period.spent[column])


def _known(period: PeriodSlice) -> str:
    return percent(known_share(period.profile.outcomes["base_rate"]) if period.profile else None)


def groups_table(period: PeriodSlice) -> Table:
    groups, any_known = period.groups, any([period.tp, period.fp, period.fn, period.tn])
    rates = {"selection_rate": "Selected", "base_rate": "Outcome", "tpr": "TPR", "fpr": "FPR"}
    columns = [
        names_column([one.group for one in groups]),
        Column("People", [count(one.n) for one in groups]),
    ]
    for metric, heading in rates.items():
        if metric in period.metrics and (metric == "selection_rate" or any_known):
            cells = [estimate_cell(one.metrics[metric], percent) for one in groups]
            columns.append(Column(heading, cells, intervals=Detail.PAGE))
    title = f"The groups in {clipped(period.period, 40)}"
    legend = ["Outcome, TPR and FPR describe the people whose outcome is known."] * any_known
    return Table(title, columns, legend, sizes=[one.n for one in groups], detail=Detail.FULL)
