"""A figure over the periods, with its interval, its limit and its alarms."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from faircut.schema.common import Estimate
from faircut.show.charts.plots import GREY, Axis, Line, LinePlot, round_axis, short_number
from faircut.show.formats import clipped

ALARM = "#b3261e"
_MOST_DOTS = 60
_TICK_CHARACTERS = 36  # This much fits under a chart on a phone.


class Series(NamedTuple):
    label: str
    colour: str
    estimates: Sequence[Estimate | None]  # One for each period.


def series_plot(
    title: str,
    periods: Sequence[str],
    series: Sequence[Series],
    *,
    unit: str,
    write: Callable[[float], str] = short_number,
    guides: Sequence[tuple[float, str]] = (),
    alarms: Collection[int] = (),
) -> LinePlot:
    """Alarms are marked on the first series, or at the foot where a period has no value."""
    lines = [line for figure in series for line in _lines(figure)]
    ends = [end for line in lines for pair in line.intervals for end in pair]
    heights = [y for line in lines for _, y in line.points] + ends + [at for at, _ in guides]
    across = _period_axis(periods)
    drawn = [
        Line(label, GREY, [(x, at) for x in across.knots], "dotted" if order else "dashed")
        for order, (at, label) in enumerate(guides)
    ]
    up = round_axis(unit, heights, write)
    values = {x: y for line in _lines(series[0]) for x, y in line.points}
    marks = {
        ("Alarm", ALARM): [(at, values[at]) for at in alarms if at in values],
        ("Alarm, in a period with no value", GREY): [
            (at, up.knots[0]) for at in alarms if at not in values
        ],
    }
    for (label, colour), points in marks.items():
        if points:
            lines.append(Line(label, colour, points, None, dots=True, triangles=True))
    return LinePlot(title, across, up, lines, drawn)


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


def _period_axis(periods: Sequence[str]) -> Axis:
    """The latest period always has its name under it."""
    names = [clipped(name, 16) for name in periods]
    most = max(_TICK_CHARACTERS // (max(map(len, names)) + 2), 2)
    step = math.ceil(len(names) / most)
    ticks = [(at, names[at]) for at in range(len(names) - 1, -1, -step)][::-1]
    return Axis("Period", (-0.5, len(names) - 0.5), ticks)
