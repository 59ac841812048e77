"""Show an audit's score beside its challengers."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from faircut.schema.audit import AuditFindings
from faircut.schema.common import Estimate
from faircut.show.charts.plots import Line, LinePlot, Palette, round_axis, short_number
from faircut.show.document import Block, Cell, Chart, Column, Detail, Grid, Table
from faircut.show.formats import (
    amount,
    clipped,
    level,
    percent,
    points,
    ratio_text,
    rough_interval,
    signed,
)
from faircut.show.views.parts.caveats import known_only
from faircut.show.views.parts.groups import estimate_cell

_Writer = Callable[[float | None], str]
# Each figure has a heading, and a way to write its value and its change.
_SHOWN: dict[str, tuple[str, _Writer, _Writer]] = {
    "selection_rate": ("Selection", percent, points),
    "accuracy": ("Accuracy", percent, points),
    "profit": ("Profit", amount, amount),
    "impact_ratio": ("Impact ratio", ratio_text, lambda change: f"{change:.3f}"),
    "equalized_odds": ("Odds gap", points, points),
}


def _merit(findings: AuditFindings) -> str:
    return "profit" if findings.overall.profit else "accuracy"


def _change(change: Estimate | None, name: str) -> str:
    if change is None or change.low is None or change.high is None:
        return f"the {name} cannot be compared"
    if change.low <= 0 <= change.high:
        return f"the {name} is not clearly different"
    return f"the {name} is {'higher' if change.low > 0 else 'lower'}"


def model_sentences(findings: AuditFindings) -> Iterator[str]:
    for model in findings.models[1:6]:
        names = [_merit(findings), *(["impact_ratio"] if model.criteria else [])]
        changes = [_change(model.differences[name], name.replace("_", " ")) for name in names]
        pair = f'"{clipped(model.score)}" against "{clipped(findings.models[0].score)}"'
        yield f"For {pair}, {' and '.join(changes)}."


def models_blocks(findings: AuditFindings) -> Iterator[Block]:
    if not (models := findings.models):
        return
    names = [clipped(model.score) for model in models]
    values, changes = [Column("Score", names, text=True)], [Column("Score", names[1:], text=True)]
    for name, (heading, write, write_change) in _SHOWN.items():
        if name in models[1].differences:
            cells = [_cell(model.figures[name], write) for model in models]
            values.append(Column(heading, cells, intervals=Detail.FULL))
            cells = [_cell(model.differences[name], write_change) for model in models[1:]]
            if name != "selection_rate":
                changes.append(Column(heading, list(map(_with_sign, cells))))
    legend = (
        "The impact ratio and the equalized odds gap, in points, are those of the worst group "
        "column. Verdicts and all other tables are about the first score."
    )
    yield Table("The scores side by side", values, [legend, *known_only(findings.overall)])
    legend = (
        f"Changes in rates are in points. The {level(findings.confidence)} intervals are paired, "
        "and hold for all the challengers at once."
    )
    yield Table(f"Each challenger minus {names[0]}", changes, [legend])
    yield Grid(list(map(Chart, models_plots(findings))), "pair")


def _cell(estimate: Estimate, write: _Writer) -> Cell:
    cell = estimate_cell(estimate, write)
    return replace(cell, interval=rough_interval(estimate, write)) if write is amount else cell


def _with_sign(cell: Cell) -> Cell:
    return cell if cell.reason else Cell(signed(cell.text), interval=cell.interval)


def models_plots(findings: AuditFindings) -> list[LinePlot]:
    merit, palette = _merit(findings), Palette({"": model.score} for model in findings.models)
    lines = []
    for model in findings.models:
        across, up = (model.figures.get(name) for name in ("impact_ratio", merit))
        if across and up and across.value is not None and up.value is not None:
            point, colour = (across.value, up.value), palette.of({"": model.score})
            lines.append(Line(clipped(model.score), colour, [point], None, dots=True))
    if not lines:
        return []
    ratios, merits = zip(*(line.points[0] for line in lines), strict=True)
    heading, write = _SHOWN[merit][0], short_number if merit == "profit" else level
    axes = round_axis("Impact ratio (1 is equal)", ratios), round_axis(heading, merits, write)
    return [LinePlot(f"{heading} against disparity", *axes, lines)]
