"""Chart descriptions as Altair objects.

Vega keeps categories as the keys of JavaScript objects, where a name such as `__proto__` breaks.
So rows and series are keyed by number, and names reach Vega only as text.
"""

import json
import re
import textwrap
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import altair

from faircut.show.charts.plots import GREY, INK, Axis, DotPlot, Histogram, Line, LinePlot, Plot

Spec: TypeAlias = dict[str, Any]
_WIDTH, _HEIGHT, _PANEL_WIDTH, _PANEL_HEIGHT = 380, 280, 180, 140
_NAME_WIDTH = 32  # characters in a line
_DASHES = {"solid": [1, 0], "dashed": [6, 4], "dotted": [2, 3], None: [1, 0]}
_TEXT = {"labelFontSize": 12, "labelColor": INK, "labelLimit": 0}
_INTERVAL = {"type": "rule", "strokeWidth": 3, "opacity": 0.45, "clip": True}
_DOT = {"type": "point", "size": 80, "opacity": 1}
_FIGURE = {"type": "text", "align": "left", "x": _WIDTH + 12, "fontSize": 12}
_REASON = {"type": "text", "align": "left", "x": 4, "dy": -7, "lineBreak": "\n"}
_LINE = {"type": "line", "strokeWidth": 2, "strokeJoin": "round"}
_WHISKER = {"type": "rule", "opacity": 0.4}
_POINT = {
    "type": "point",
    "filled": True,
    "opacity": 1,
    "shape": {"expr": "datum.shape"},
    "size": {"expr": "datum.joined ? 25 : 110"},
}
_CONFIG = {
    "view": {"stroke": None},
    "axis": {
        **_TEXT,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleColor": GREY,
        "gridColor": "#e6e8eb",
        "domain": False,
        "ticks": False,
        "labelPadding": 6,
    },
    "legend": {**_TEXT, "rowPadding": 2},
    "title": {"anchor": "start", "frame": "group", "color": INK, "subtitleColor": GREY},
}


def to_altair(plots: Sequence[Plot]) -> Any:
    specs = [spec for plot in plots for spec in _specs(plot)]
    columns = 4 if specs[0]["width"] == _PANEL_WIDTH else 2
    apart = {"scale": dict.fromkeys(("x", "y", "color", "strokeDash"), "independent")}
    whole = {"concat": specs, "columns": columns, "spacing": 32, "resolve": apart}
    spec = {**(specs[0] if len(specs) == 1 else whole), "config": _CONFIG}
    # Altair writes charts into script elements unescaped, so an invisible joiner breaks up what
    # could end one.
    spec = json.loads(re.sub("<(?=[/!])", "<\u2060", json.dumps(spec)))
    return _chart(spec)


def _chart(spec: Spec) -> Any:
    """`Chart.from_dict` takes seconds, as it checks each panel against every kind of chart."""
    if "concat" in spec:
        return altair.ConcatChart(concat=list(map(_chart, spec.pop("concat"))), **spec)
    if "layer" in spec:
        return altair.LayerChart(layer=list(map(_chart, spec.pop("layer"))), **spec)
    encoding = spec.pop("encoding")
    return altair.Chart(**spec).encode(**encoding)


def _specs(plot: Plot) -> list[Spec]:
    if isinstance(plot, DotPlot):
        return [_dots(plot)]
    if isinstance(plot, Histogram):
        return [_histogram(plot)]
    if not plot.panels:
        return [{"title": plot.title, **_lines(plot, plot.lines, _WIDTH, _HEIGHT)}]
    return [
        {
            "title": {"text": _wrapped(line.label, 26), "subtitle": _wrapped(line.remark)},
            **_lines(plot, [line], _PANEL_WIDTH, _PANEL_HEIGHT),
        }
        for line in plot.lines
    ]


def _layer(test: str, mark: Spec, **encoding: object) -> Spec:
    """A mark for each row that passes the test."""
    return {"transform": [{"filter": test}], "mark": mark, "encoding": encoding}


def _dots(plot: DotPlot) -> Spec:
    names = [[*_wrapped(dot.label), dot.basis] for dot in plot.dots]
    rows = [
        {
            "row": row,
            "group": dot.label,
            "value": dot.estimate.value,
            "low": dot.estimate.low,
            "high": dot.estimate.high,
            "colour": dot.colour,
            "fill": "white" if dot.uncertain else dot.colour,
            "text": dot.text,
            "reason": "\n".join(_wrapped(f"undefined: {dot.estimate.reason}", 60)),
        }
        for row, dot in enumerate(plot.dots)
    ]
    labels = {"labelExpr": _lookup(names), "labelOffset": -6 * (max(map(len, names)) - 1)}
    y = {"field": "row", "type": "ordinal", "axis": {"title": None, "grid": True, **labels}}
    x = _channel("value", plot.axis, _WIDTH)
    colour, defined = {"field": "colour", "type": "nominal", "scale": None}, "isValid(datum.value)"
    tooltip = [{"field": name, "type": "nominal"} for name in ("group", "text")]
    layers = [
        _layer(defined, _INTERVAL, x=x | {"field": "low"}, x2={"field": "high"}, y=y, color=colour),
        _layer(
            defined, _DOT, x=x, y=y, stroke=colour, fill=colour | {"field": "fill"}, tooltip=tooltip
        ),
        _layer(defined, _FIGURE, y=y, text={"field": "text"}),
        _layer(f"!{defined}", _REASON, y=y, text={"field": "reason"}, color={"value": GREY}),
    ]
    title: Spec = {"text": plot.title or plot.axis.title}
    if plot.guide:
        title["subtitle"] = f"Dashed line: {plot.guide[1]}"
        mark = {"type": "rule", "strokeDash": [4, 3], "color": GREY}
        data = {"values": [{"value": plot.guide[0]}]}
        layers.insert(0, {"data": data, "mark": mark, "encoding": {"x": x}})
    size = {"width": _WIDTH, "height": len(rows) * (14 * max(map(len, names)) + 10)}
    return {"title": title, "data": {"values": rows}, "layer": layers, **size}


def _lines(plot: LinePlot, shown: Sequence[Line], width: int, height: int) -> Spec:
    lines = [*plot.guides, *shown]
    rows = [
        {"series": series, "name": line.label, "step": step, "x": x, "y": y}
        | {"joined": line.stroke is not None, "shape": _shape(line)}
        | (dict(zip(("low", "high"), line.intervals[step], strict=True)) if line.intervals else {})
        for series, line in enumerate(lines)
        for step, (x, y) in enumerate(line.points)
    ]
    legend = None if plot.panels else _legend(lines)

    def by_series(values: list[Any]) -> Spec:
        scale = {"domain": list(range(len(lines))), "range": values}
        return {"field": "series", "type": "nominal", "scale": scale, "legend": legend}

    colour = by_series([line.colour for line in lines])
    x, y = _channel("x", plot.across, width), _channel("y", plot.up, height)
    dashes = by_series([_DASHES[line.stroke] for line in lines])
    order, low, high = (
        {"field": "step", "type": "quantitative"},
        y | {"field": "low"},
        {"field": "high"},
    )
    layers = [
        _layer("datum.joined", _LINE, x=x, y=y, color=colour, order=order, strokeDash=dashes),
        _layer("isValid(datum.low)", _WHISKER, x=x, y=low, y2=high, color=colour),
        _layer("datum.shape", _POINT, x=x, y=y, color=colour),
    ]
    return {"data": {"values": rows}, "layer": layers, "width": width, "height": height}


def _legend(lines: Sequence[Line]) -> Spec:
    names = [_wrapped(", ".join(filter(None, [line.label, line.remark])), 48) for line in lines]
    return {
        "title": None,
        "values": [series for series, line in enumerate(lines) if line.label],
        "labelExpr": _lookup(names),
        "orient": "bottom",
        "direction": "vertical",
        "symbolType": {
            "expr": _lookup(["stroke" if line.stroke else _shape(line) for line in lines])
        },
        "symbolSize": 200,
        "symbolOpacity": 1,
        "symbolStrokeWidth": 2.5,
    }


def _shape(line: Line) -> str:
    return "triangle-up" if line.triangles else "circle" if line.dots else ""


def _histogram(plot: Histogram) -> Spec:
    layers = list(zip(plot.sides, (1, -1), (plot.above, plot.below), strict=False))
    if plot.blank:
        layers.insert(0, ("blank", -1, plot.blank))
    rows = [
        {"from": low, "to": high, "outcome": side, "people": people, "height": sign * people}
        for side, sign, bars in layers
        for (low, high), people in zip(pairwise(plot.edges), bars, strict=True)
    ]
    sides = zip(("Above", "below"), plot.sides, strict=False)
    subtitle = "; ".join(f"{where} the axis, {side}" for where, side in sides)
    if plot.blank:
        subtitle += "; in grey, blank outcomes"
    grey = {
        "condition": {"test": "datum.outcome == 'blank'", "value": "#999"},
        "value": plot.colour,
    }
    people = {"title": "People", "labelExpr": "format(abs(datum.value), ',')", "tickCount": 4}
    return {
        "title": {"text": _wrapped(plot.label, 50), "subtitle": subtitle},
        "data": {"values": rows},
        "mark": {"type": "rect", "color": plot.colour, "stroke": "white", "strokeWidth": 0.5},
        "encoding": {
            "x": _channel("from", plot.axis, _WIDTH),
            "x2": {"field": "to"},
            "y": {"field": "height", "type": "quantitative", "axis": people},
            "y2": {"datum": 0},
            **({"color": grey} if plot.blank else {}),
            "opacity": {"condition": {"test": "datum.height > 0", "value": 1}, "value": 0.5},
        },
        "width": _WIDTH,
        "height": _PANEL_HEIGHT,
    }


def _channel(field: str, axis: Axis, length: int) -> Spec:
    scale: Spec = {"domain": list(axis.knots), "nice": False, "zero": False}
    if (steps := len(axis.knots) - 1) > 1:
        scale["range"] = [length * step / steps for step in range(steps + 1)]
    values, labels = zip(*axis.ticks, strict=True)
    guide = {
        "title": _wrapped(axis.title, length // 6),
        "values": list(values),
        "labelExpr": _lookup(labels, f"indexof({json.dumps(values)}, datum.value)"),
    }
    return {"field": field, "type": "quantitative", "scale": scale, "axis": guide}


def _lookup(texts: Sequence[Any], position: str = "datum.value") -> str:
    return json.dumps(texts).replace("<", "\\u003c") + f"[{position}]"


def _wrapped(text: str, width: int = _NAME_WIDTH) -> list[str]:
    return textwrap.wrap(text, width, break_on_hyphens=False) or [""]
