"""The kinds of chart, as plain descriptions, and each group's colour."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from faircut.core.spelling import number_text
from faircut.schema.audit import AuditFindings
from faircut.schema.common import Estimate, GroupLabel
from faircut.show.formats import level
from faircut.values.round_numbers import round_steps

INK, GREY, FAINT = "#1d2733", "#66707c", "#aab1ba"
# From Okabe and Ito's and Paul Tol's palettes for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255")
_PLAIN = "#3f6184"
Point: TypeAlias = tuple[float, float]
Stroke: TypeAlias = Literal["solid", "dashed", "dotted"]


class Palette:
    """Groups that outnumber the colours share one, and are told apart by their labels."""

    def __init__(self, groups: Iterable[GroupLabel]) -> None:
        keys = [tuple(group.items()) for group in groups]
        self.distinct = len(keys) <= len(_COLOURS)
        self._colours = dict(zip(keys, _COLOURS, strict=False)) if self.distinct else {}

    def of(self, group: GroupLabel | None) -> str:
        return self._colours.get(tuple(group.items()), _PLAIN) if group else GREY


def palette_of(findings: AuditFindings) -> Palette:
    return Palette(group.group for group in findings.groups)


@dataclass(frozen=True)
class Axis:
    title: str
    knots: Sequence[float]  # evenly spaced along the axis: its two ends, unless it is stretched
    ticks: Sequence[tuple[float, str]]

    def at(self, value: float) -> float:
        """How far along the axis a value lies, in percent."""
        above = bisect_right(self.knots, value)
        if above in (0, len(self.knots)):
            return 100 if above else 0
        low, high = self.knots[above - 1] / 2, self.knots[above] / 2  # halves cannot overflow
        within = (value / 2 - low) / ((high - low) or 1)
        return round(100 * (above - 1 + within) / (len(self.knots) - 1), 2)


def short_number(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.10g}{suffix}"
    return f"{value:.10g}"


def points_tick(gap: float) -> str:
    return f"{100 * gap:.10g}"


def round_axis(
    title: str, values: Iterable[float], write: Callable[[float], str] = short_number
) -> Axis:
    spanned = list(values) or [0.0]
    ticks = round_steps(min(spanned), max(spanned), 5)
    return Axis(title, (ticks[0], ticks[-1]), [(tick, write(tick)) for tick in ticks])


def share_axis(title: str) -> Axis:
    return Axis(title, (0, 1), [(step / 4, level(step / 4)) for step in range(5)])


def score_axis(title: str, edges: Sequence[float], stretched: bool) -> Axis:
    """An axis along which every bar of a histogram is equally wide."""
    if stretched:
        ticks = [edges[round(step * (len(edges) - 1) / 4)] for step in range(5)]
        return Axis(title, edges, [(tick, number_text(tick)) for tick in ticks])
    for most in (10, 5, 2):
        steps = round_steps(edges[0], edges[-1], most, edges[1] / 2 - edges[0] / 2)
        labelled = [(tick, number_text(tick)) for tick in steps if edges[0] <= tick <= edges[-1]]
        if sum(len(label) + 2 for _, label in labelled) <= 36:  # what fits on a phone
            break
    return Axis(title, (edges[0], edges[-1]), labelled)


@dataclass(frozen=True)
class Dot:
    label: str
    colour: str
    estimate: Estimate
    text: str  # the value, written out
    basis: str  # how many people it rests on
    uncertain: bool


@dataclass(frozen=True)
class DotPlot:
    """One estimate and its interval for each group."""

    axis: Axis
    dots: Sequence[Dot]
    guide: tuple[float, str] | None = None
    title: str = ""


@dataclass(frozen=True)
class Line:
    label: str
    colour: str
    points: Sequence[Point]
    stroke: Stroke | None = "solid"  # None for dots alone
    dots: bool = False
    intervals: Sequence[Point] = ()  # the low and high end at each point
    remark: str = ""
    triangles: bool = False  # in place of dots, so that more than colour tells them apart


@dataclass(frozen=True)
class LinePlot:
    title: str
    across: Axis
    up: Axis
    lines: Sequence[Line]
    guides: Sequence[Line] = ()  # drawn behind, in every panel
    panels: bool = False  # one for each line


@dataclass(frozen=True)
class Histogram:
    """One group's scores: positive outcomes above the axis and negative ones below."""

    label: str
    colour: str
    axis: Axis
    edges: Sequence[float]
    above: Sequence[float]
    below: Sequence[float]
    sides: tuple[str, ...]  # what is above, and what is below if anything is
    blank: Sequence[float] = ()  # the people whose outcome is blank, outlined below the axis


@dataclass(frozen=True)
class StratumRow:
    """Each pair holds one figure for each of the two groups."""

    label: str
    shares: Sequence[tuple[float, str]]  # of the group's own people; empty for all strata together
    rates: Sequence[tuple[float | None, str]]
    gap: str


@dataclass(frozen=True)
class StrataPlot:
    groups: Sequence[Line]  # the legend of the two groups
    axis: Axis
    rows: Sequence[StratumRow]
    title: str = ""  # the columns that make the strata


Plot: TypeAlias = DotPlot | LinePlot | Histogram
