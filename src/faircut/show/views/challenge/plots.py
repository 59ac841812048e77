"""Profit against impact ratio, for today's policy and every candidate."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from faircut.schema.challenge import Candidate, ChallengeFindings
from faircut.show.charts.plots import FAINT, GREY, INK, Axis, Line, LinePlot, Point, round_axis
from faircut.show.formats import AIM_TITLES, capital, clipped, level

_RECOMMENDED = "#009e73"
_COLOURS = ("#0072b2", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9", "#332288")


def tradeoff_plot(findings: ChallengeFindings) -> LinePlot | None:
    """A few candidates are named one by one, and many by their kind."""
    today, aim = findings.today, capital(AIM_TITLES[findings.aim])
    placed = [
        (one, (shown.impact_ratio, shown.profit))
        for one in findings.candidates
        if (shown := one.most_profitable or one).impact_ratio is not None
        and shown.profit is not None
    ]
    if not placed and today.impact_ratio is None:
        return None

    def label(one: Candidate) -> str:
        if one.reason == "recommended":
            return f"{clipped(one.name, 40)} (recommended)"
        if len(placed) <= len(_COLOURS):
            return clipped(one.name, 40)
        kind = "Challengers" if one.kind == "challenger" else capital(one.kind)
        return kind + " by segment" * (one.strategy == "per-segment")

    series: dict[str, list[Point]] = {}
    for one, point in sorted(placed, key=lambda item: item[0].reason == "recommended"):
        series.setdefault(label(one), []).append(point)
    colours = [*_COLOURS, FAINT][: len(series)]
    if findings.recommended:
        colours[-1] = _RECOMMENDED
    lines = [
        Line(name, colour, points, None, dots=True)
        for (name, points), colour in zip(series.items(), colours, strict=True)
    ]
    if today.impact_ratio is not None:
        point = today.impact_ratio, today.profit
        lines.append(Line("Today's policy", INK, [point], None, dots=True, triangles=True))
    limits = sorted({it for name, it in findings.limits.items() if name.endswith("impact_ratio")})
    floors = [] if findings.least_profit is None else [findings.least_profit]
    points = [point for line in lines for point in line.points]
    across = round_axis("Impact ratio", _padded([*(x for x, _ in points), *limits], 0.01))
    peaks = [y for one, _ in placed if one.reason == "recommended" for _, y in one.curve]
    heights = [*(y for _, y in points), *floors, *sorted(peaks)[-1:]]
    up = round_axis(aim, _padded(heights, 0.02 * max(map(abs, heights))))
    guides = [
        Line(f"Limit, {limit:g}", GREY, [(limit, y) for y in up.knots], "dashed")
        for limit in limits
    ]
    less = f"Today's {aim.lower()} less {level(findings.tolerance or 0)}"
    guides += [Line(less, GREY, [(x, floor) for x in across.knots], "dotted") for floor in floors]
    colour_of = dict(zip(series, colours, strict=True))
    guides[:0] = [
        Line("", colour_of[label(one)], piece)
        for one, _ in placed
        if len(placed) <= len(_COLOURS) or one.kind == "champion" or one.reason == "recommended"
        for piece in _inside(one.curve, across, up)
    ]
    return LinePlot(f"{aim} against impact ratio", across, up, lines, guides)


def _inside(curve: Sequence[Point], across: Axis, up: Axis) -> Iterator[list[Point]]:
    """Yield the stretches of a curve that lie within the frame."""

    def is_inside(point: Point) -> bool:
        axes = zip((across, up), point, strict=True)
        return all(axis.knots[0] <= value <= axis.knots[-1] for axis, value in axes)

    return (list(points) for inside, points in groupby(curve, is_inside) if inside)


def _padded(values: list[float], least: float) -> list[float]:
    """Leave room around the points, so that none lies on the frame."""
    room = max((max(values) - min(values)) / 20, least)
    return [min(values) - room, max(values) + room]


def challenge_charts(findings: ChallengeFindings) -> dict[str, list[LinePlot]]:
    plot = tradeoff_plot(findings)
    return {"candidates": [plot] if plot else []}
