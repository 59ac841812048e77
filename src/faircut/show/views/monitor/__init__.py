"""The view of `monitor`: each watched figure over time, and the tables of the periods."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from faircut.core.counts.layout import Layout
from faircut.core.messages import Message
from faircut.core.rates import RATES
from faircut.policy.policy import Policy
from faircut.schema.common import Estimate
from faircut.schema.monitor import PSI_THAT_MATTERS, MonitorFindings, PeriodSlice, Watched
from faircut.schema.report_data import Provenance
from faircut.show.charts.catalogue import FEWEST_DRAWN
from faircut.show.charts.plots import (
    GREY,
    INK,
    Axis,
    Line,
    LinePlot,
    Palette,
    points_tick,
    round_axis,
    short_number,
)
from faircut.show.document import (
    Block,
    Cell,
    Chart,
    Column,
    Deferred,
    Detail,
    Document,
    Grid,
    Paragraph,
    Section,
    Table,
)
from faircut.show.formats import (
    amount,
    capital,
    clipped,
    count,
    disparity_interval,
    disparity_text,
    figure_title,
    level,
    limit_text,
    name_of,
    percent,
    requirement_title,
)
from faircut.show.views.monitor.headline import (
    DRIFT,
    has_blanks,
    known_share,
    monitor_headline,
    outcome_share,
    period_noun,
    psi_text,
    subject,
    without_repeats,
    worse_off,
)
from faircut.show.views.parts import method
from faircut.show.views.parts.caveats import warnings_among
from faircut.show.views.parts.groups import estimate_cell, names_column
from faircut.show.views.parts.policies import meaning_of_recorded, meaning_of_selected

ALARM = "#b3261e"
_MOST_DOTS = 60
_TICK_CHARACTERS = 36  # This much fits under a chart on a phone.
_RECENT = 8
_MOST_LINES = 8


class Series(NamedTuple):
    label: str
    colour: str
    estimates: Sequence[Estimate | None]  # One for each period.


class _Gauge(NamedTuple):
    """How a watched figure is read from a period, and drawn."""

    read: Callable[[PeriodSlice], Estimate | float | None]
    unit: str
    guide: tuple[float, str] | None
    write: Callable[[float], str] = short_number


def monitor_view(
    findings: MonitorFindings, policy: Policy | None, layout: Layout, provenance: Provenance
) -> Document:
    meaning = meaning_of_selected(layout, findings.threshold, findings.reverse, policy)
    if findings.decision:
        meaning = meaning_of_recorded(findings.decision, layout, provenance)
    elif layout.score and policy is None and findings.threshold is None:
        end = "lowest scores" if findings.reverse else "top"
        meaning = f"the {end} of each {period_noun(findings)}, up to the capacity"
    charts = Deferred(lambda: [Chart(plot) for _, plot in group_plots(findings)])
    groups = [Grid([charts], "gallery"), groups_table(findings.last_measured)]
    periods = list(period_tables(findings, layout))
    return Document(
        kind="Monitoring report",
        data_name=provenance.data_name,
        about=method.about_data(findings.rows, layout, adverse=False),
        confidence=findings.confidence,
        headline=[*monitor_headline(findings, layout, meaning), *warnings_among(findings.notes)],
        picture=[Deferred(lambda: _first_chart(findings, layout))],
        sections=[
            Section(periods, anchor="periods", link="Periods", title="Each period"),
            Deferred(lambda: _watched_sections(findings, layout)),
            Section(groups, anchor="groups", link="Selected", title="Who is selected"),
            method.method_section(provenance, findings.rows, findings.confidence, layout),
        ],
        notes=findings.notes,
    )


def _first_chart(findings: MonitorFindings, layout: Layout) -> list[Block]:
    """The first figure with an alarm, or else the first that is watched."""
    watched = sorted(findings.watched, key=lambda figure: figure.status != "alarm")
    return [Chart(watched_plot(figure, findings, layout)) for figure in watched[:1]]


def _watched_sections(findings: MonitorFindings, layout: Layout) -> Iterator[Block]:
    risk = level(round(1 - findings.confidence, 12))
    limits = (
        "Each interval describes one period alone, and will miss now and then over many periods. "
        "An alarm needs stronger evidence, from the last 1, 2, 4, 8, 16 or 32 periods together: "
        f"where the limits on rates are kept, the chance of any false alarm in 36 periods is at "
        f"most {risk}. No alarm is not proof that a limit is kept."
    )
    drift = (
        "The population stability index (PSI) is 0 when nothing has moved. An alarm needs a PSI of "
        f"{PSI_THAT_MATTERS:g}, or a rare outcome that doubles, in the last period or the last few "
        "together, and evidence that it is not chance: where nothing changes, the chance of any "
        f"false alarm in 36 periods is at most {risk}."
    )
    parts = (("limits", "Are the limits kept?", limits), ("drift", "What has moved?", drift))
    for anchor, title, intro in parts:
        shown = [
            figure for figure in findings.watched if (figure.kind in DRIFT) == (anchor == "drift")
        ]
        if charts := [Chart(watched_plot(figure, findings, layout)) for figure in shown]:
            blocks = [Paragraph(intro, "intro", detail=Detail.PAGE), Grid(charts, "pair")]
            yield Section(blocks, anchor=anchor, link=anchor.capitalize(), title=title)


def period_tables(findings: MonitorFindings, layout: Layout) -> Iterator[Table]:
    """The short text has the latest periods, and the others have them all."""
    periods = findings.periods
    columns, legend = _columns(findings, periods[-_RECENT:]), _legend(findings, layout)
    words = (
        "The last {shown} of {total:,} periods are shown. [[--all shows|The JSON has]] them all."
    )
    cut = Message(words, shown=_RECENT, total=len(periods)) if len(periods) > _RECENT else ""
    yield Table("", columns, [*legend, cut], up_to=Detail.SHORT)
    yield Table("", _columns(findings, periods), legend, detail=Detail.FULL)


def _legend(findings: MonitorFindings, layout: Layout) -> list[str]:
    legend = []
    if layout.score is not None:
        legend.append("PSI is how far the scores have moved from the baseline.")
    if layout.label is not None:
        among = ", among the known" if has_blanks(findings) else ""
        legend.append(f"Outcome is the {outcome_share('base_rate', layout)}{among}.")
    return legend


def _columns(findings: MonitorFindings, periods: Sequence[PeriodSlice]) -> list[Column]:
    def column(heading: str, cell: Callable[[PeriodSlice], Cell | str], **layout: Any) -> Column:
        return Column(heading, [cell(period) if period.n else "" for period in periods], **layout)

    latest = findings.last_measured
    names = [
        clipped(period.period, 40) + (" (part)" if not period.complete else "")
        for period in periods
    ]
    columns = [
        Column(capital(period_noun(findings)), names, text=True),
        Column("People", [count(period.n) for period in periods]),
        column("Selected", lambda period: percent(period.selection_rate.value)),
    ]
    alarmed = {alarm.name for alarm in latest.alarms if alarm.kind == "requirement"}
    first = sorted(latest.requirements, key=lambda checked: checked.scoped_name not in alarmed)
    for at, checked in enumerate(latest.requirements):
        columns.append(
            column(
                capital(figure_title(checked.shown_name)),
                partial(_requirement_cell, at),
                short=capital(requirement_title(checked.shown_name)).replace(" ", "\n", 2),
                detail=Detail.SHORT if checked is first[0] else Detail.FULL,
                intervals=Detail.PAGE,
            )
        )
    for name in latest.spent:
        columns.append(column(f"{name} spent", partial(_spent, name), detail=Detail.FULL))
    if latest.psi is not None:
        columns.append(column("PSI", lambda period: psi_text(period.psi)))
    if "base_rate" in latest.metrics:
        columns.append(column("Outcome", lambda period: percent(period.base_rate.value)))
    if has_blanks(findings):
        columns.append(column("Known", _known))
    alarms = [
        _alarms_cell(period, findings)
        if period.n
        else Cell("dropped" if period.dropped else "no data")
        for period in periods
    ]
    return [*columns, Column("Alarms", alarms, text=True)]


def _alarms_cell(period: PeriodSlice, findings: MonitorFindings) -> Cell:
    """A terminal has room only for the kinds."""
    kinds = ("limit" if alarm.kind == "requirement" else alarm.kind for alarm in period.alarms)
    names = (subject(alarm, findings) for alarm in without_repeats(period.alarms))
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
        names_column([group.group for group in groups]),
        Column("People", [count(group.n) for group in groups]),
    ]
    for metric, heading in rates.items():
        if metric in period.metrics and (metric == "selection_rate" or any_known):
            cells = [estimate_cell(group.metrics[metric], percent) for group in groups]
            columns.append(Column(heading, cells, intervals=Detail.PAGE))
    title = f"The groups in {clipped(period.period, 40)}"
    legend = "Outcome, TPR and FPR describe the people whose outcome is known." if any_known else ""
    return Table(title, columns, [legend], sizes=[group.n for group in groups], detail=Detail.FULL)


def watched_plot(watched: Watched, findings: MonitorFindings, layout: Layout) -> LinePlot:
    periods, gauge = findings.periods, _gauge(watched, findings, layout)
    estimates = [_estimate(gauge.read(period)) if period.n else None for period in periods]
    alarms = [
        place
        for place, period in enumerate(periods)
        if any(alarm.key == watched.key for alarm in period.alarms)
    ]
    title, series = capital(subject(watched, findings)), _sure_and_late(estimates, findings)
    return _series_plot(title, periods, series, gauge.unit, gauge.write, gauge.guide, alarms)


def _gauge(watched: Watched, findings: MonitorFindings, layout: Layout) -> _Gauge:
    name, kind, limit = watched.name, watched.kind, watched.limit
    if kind == "requirement":
        at = findings.watched.index(watched)
        checked = findings.last_measured.requirements[at]
        unit = capital(checked.kind)
        write: Callable[[float], str] = short_number
        if checked.metric in RATES and checked.kind == "gap":
            unit, write = "Gap in points", points_tick
        elif checked.metric in RATES and checked.kind != "ratio":
            unit, write = capital(RATES[checked.metric].title), level
        guide = limit, f"Limit: {limit_text(checked.name, limit)}"
        return _Gauge(lambda period: period.requirements[at], unit, guide, write)
    if kind == "budget":
        guide = limit, f"Budget: {amount(limit)}"
        return _Gauge(lambda period: period.spent[name], "Sum over the selected", guide)
    if kind == "capacity" and limit > 1:
        guide = limit, f"Capacity: {amount(limit)}"
        return _Gauge(lambda period: period.selected, "People selected", guide)
    if kind == "capacity":
        guide = limit, f"Capacity: {level(limit)}"
        return _Gauge(lambda period: period.selection_rate, "Selection rate", guide, level)
    matters = limit, f"A size that matters, {limit:g}"
    if kind == "scores":
        return _Gauge(lambda period: period.psi, "PSI against the baseline", matters)
    if kind == "groups":
        return _Gauge(lambda period: period.group_psi[name], "PSI against the baseline", matters)
    baseline = None if watched.baseline_rate is None else (watched.baseline_rate, "Baseline")
    if kind in ("overrides", "rules"):
        return _Gauge(
            lambda period: _share_who_are(name, period), "Share of the people", baseline, level
        )
    unit = capital(outcome_share(name, layout)) + (", where known" if has_blanks(findings) else "")
    return _Gauge(lambda period: period.metrics[name], unit, baseline, level)


def _share_who_are(name: str, period: PeriodSlice) -> float | None:
    return (period.profile.people_who_are(name) or 0) / period.n if period.profile else None


def _sure_and_late(estimates: Sequence[Estimate | None], findings: MonitorFindings) -> list[Series]:
    """A figure that late outcomes can still move is drawn apart, with the range that they allow."""
    sure, late = list(estimates), list[Estimate | None]([None] * len(estimates))
    for place, (period, estimate) in enumerate(zip(findings.periods, estimates, strict=True)):
        if period.outcomes_late and estimate and estimate.bounds:
            least, most = estimate.bounds
            sure[place], late[place] = None, Estimate(value=estimate.value, low=least, high=most)
    label = ""
    if any(estimate and estimate.low is not None for estimate in sure):
        label = f"Each period, with its {level(findings.confidence)} interval"
    return [
        Series(label, INK, sure),
        Series("So far, and where late outcomes may take it", GREY, late),
    ]


def _estimate(figure: Estimate | float | None) -> Estimate | None:
    if figure is None or isinstance(figure, Estimate):
        return figure
    return Estimate(value=figure, low=None, high=None)


def group_plots(findings: MonitorFindings) -> Iterator[tuple[str, LinePlot]]:
    """The selection rate and the share of each of the largest groups, or of everybody."""
    periods = findings.periods
    by_name = [{tuple(group.group.items()): group for group in period.groups} for period in periods]
    people: dict[tuple[tuple[str, str], ...], float] = {}
    for groups in by_name:
        people |= {key: people.get(key, 0) + group.n for key, group in groups.items()}
    # The groups that an alarm is about come before the largest, and the latest alarm's first.
    alarmed = {
        tuple(group.items()): place
        for place, period in enumerate(periods, 1)
        for alarm in period.alarms
        if (group := worse_off(alarm.requirement, findings.adverse))
    }
    ranked = sorted(people, key=lambda key: (-alarmed.get(key, 0), -people[key], key))
    shown = sorted(ranked[:_MOST_LINES])
    palette = Palette(map(dict, shown))
    cut = ""
    if len(shown) < len(people):
        cut = f", for the {len(shown)} of {len(people):,} that are largest or have an alarm"
    sizes = [groups[key].n for groups in by_name for key in shown if key in groups]
    fewest = FEWEST_DRAWN if sizes and min(sizes) < FEWEST_DRAWN <= max(sizes) else 0
    rates, shares = [], []
    for key in shown:
        label, colour = clipped(name_of(dict(key)), 60), palette.of(dict(key))
        found = [groups.get(key) for groups in by_name]
        rate = [
            _estimate(group.selection_rate.value) if group and group.n >= fewest else None
            for group in found
        ]
        share = [
            _estimate((group.n if group else 0) / period.n) if period.n else None
            for group, period in zip(found, periods, strict=True)
        ]
        rates.append(Series(label, colour, rate))
        shares.append(Series(label, colour, share))
    if not shown:
        rates = [Series("", INK, [period.selection_rate for period in periods])]
    title = "Selection rate" + (" by group" if shown else "") + cut
    unit = "Selected" + (f", where a group has {fewest} people or more" if fewest else "")
    yield "selection_rate", _series_plot(title, periods, rates, unit)
    if shown:
        yield (
            "groups",
            _series_plot(f"Size of each group{cut}", periods, shares, "Share of the people"),
        )


def monitor_charts(findings: MonitorFindings, layout: Layout) -> dict[str, list[LinePlot]]:
    """`watched` has them all. Each kind of alarm and each requirement also has its own name."""
    charts: dict[str, list[LinePlot]] = {"watched": []}
    for watched in findings.watched:
        own = [watched.name.lower()] if watched.kind == "requirement" else []
        for name in ("watched", watched.kind, *own):
            charts.setdefault(name, []).append(watched_plot(watched, findings, layout))
    for name, plot in group_plots(findings):
        charts.setdefault(name, []).append(plot)
    return charts


def _series_plot(
    title: str,
    periods: Sequence[PeriodSlice],
    series: Sequence[Series],
    unit: str,
    write: Callable[[float], str] = level,
    guide: tuple[float, str] | None = None,
    alarms: Collection[int] = (),
) -> LinePlot:
    """Alarms are marked on the first series, or at the foot where a period has no value."""
    lines = [line for figure in series for line in _lines(figure)]
    across = _period_axis(periods)
    guides = (
        [Line(guide[1], GREY, [(x, guide[0]) for x in across.knots], "dashed")] if guide else []
    )
    ends = [end for line in lines for pair in line.intervals for end in pair]
    up = round_axis(unit, [y for line in lines + guides for _, y in line.points] + ends, write)
    values = {x: y for line in _lines(series[0]) for x, y in line.points}
    if marked := [(at, values[at]) for at in alarms if at in values]:
        lines.append(Line("Alarm", ALARM, marked, None, dots=True, triangles=True))
    if marked := [(at, up.knots[0]) for at in alarms if at not in values]:
        label = "Alarm, in a period with no value"
        lines.append(Line(label, GREY, marked, None, dots=True, triangles=True))
    return LinePlot(title, across, up, lines, guides)


def _lines(series: Series) -> Iterator[Line]:
    """One line for each run of periods with a value, so that a gap in the data shows as a gap."""
    label = series.label
    known = [
        (at, figure)
        for at, figure in enumerate(series.estimates)
        if figure and figure.value is not None
    ]
    for _, numbered in groupby(enumerate(known), lambda item: item[1][0] - item[0]):
        run = [pair for _, pair in numbered]
        points = [(at, figure.value) for at, figure in run if figure.value is not None]
        ends = [(figure.low, figure.high) for _, figure in run if figure.low is not None]
        intervals = [(low, high) for low, high in ends if high is not None]
        yield Line(
            label,
            series.colour,
            points,
            dots=len(series.estimates) <= _MOST_DOTS or len(run) == 1,
            intervals=intervals if len(intervals) == len(points) else (),
        )
        label = ""


def _period_axis(periods: Sequence[PeriodSlice]) -> Axis:
    """The latest period always has its name under it."""
    names = [clipped(period.period, 16) for period in periods]
    most = max(_TICK_CHARACTERS // (max(map(len, names)) + 2), 2)
    step = math.ceil(len(names) / most)
    ticks = [(at, names[at]) for at in range(len(names) - 1, -1, -step)][::-1]
    return Axis("Period", (-0.5, len(names) - 0.5), ticks)
