"""A document as HTML. Every value is escaped, and the page may not touch the network."""

import base64
import hashlib
import math
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import jinja2

from faircut.core.messages import for_python
from faircut.schema.report_data import largest
from faircut.show.charts.plots import DotPlot, Histogram, LinePlot, Point
from faircut.show.document import Cell, Detail, Document, Paragraph, Table
from faircut.show.formats import capital, clipped, only_largest
from faircut.show.printable import kept_in_order

_HOME = "faircut.show.html"
_MOST_NOTES = 40


def page(document: Document) -> str:
    return _render("page.html", document.at(Detail.PAGE), python=False)


def fragment(document: Document) -> str:
    """The short document for a notebook. It has no script, and its messages name keywords."""
    return _render("fragment.html", document.at(Detail.SHORT), python=True)


def _render(template: str, document: Document, *, python: bool) -> str:
    notes = list(document.notes[:_MOST_NOTES])
    if more := len(document.notes) - len(notes):
        notes.append(f"{more:,} more notes are not shown.")
    return _environment(python).get_template(template).render(document=document, notes=notes)


@cache
def _environment(python: bool) -> jinja2.Environment:
    def worded(text: str) -> str:
        return for_python(text) if python else text

    def shown(value: object) -> object:
        if isinstance(value, str) and not hasattr(value, "__html__"):
            return kept_in_order(worded(value))
        return value

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(_HOME),
        autoescape=True,
        finalize=shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "ensure_ascii": False,
        "allow_nan": False,
    }
    environment.filters.update(
        capital=capital,
        css_text=_css_text,
        clipped=lambda text, *most: clipped(worded(text), *most),
        kind=lambda block: type(block).__name__,
        sha256=_sha256,
    )
    environment.globals.update(
        verdicts_early=_verdicts_early,
        asset=_asset,
        is_brief=_is_brief,
        table_rows=_table_rows,
        line_path=_line_path,
        bar_paths=_bar_paths,
    )
    return environment


def _verdicts_early(headline: Sequence[Paragraph]) -> list[Paragraph]:
    """Verdicts and warnings follow the finding and its caveats, so the first screen has them.

    The worst verdict comes first.
    """
    order = ("fail", "warning", "inconclusive", "pass", "plain")
    opening = 2 if all(paragraph.style == "plain" for paragraph in headline[:2]) else 1
    rest = sorted(headline[opening:], key=lambda paragraph: order.index(paragraph.style))
    return [*headline[:opening], *rest]


def _css_text(text: str) -> str:
    """Text for a string in a style sheet, where HTML's escapes mean nothing."""
    return "".join(letter if letter.isalnum() else f"\\{ord(letter):x} " for letter in text)


def _table_rows(table: Table) -> tuple[list[tuple[Cell, ...]], str]:
    """The rows that a page has room for, and a sentence if some are left out."""
    rows = list(zip(*(column.cells for column in table.columns), strict=True))
    sized = len(table.sizes)
    kept = largest(range(sized), lambda row: table.sizes[row], table.most)
    cut = only_largest(len(kept), sized, table.row_noun)
    if cut and math.inf in table.sizes:
        cut = f"Of {sized:,} {table.row_noun}, {len(kept)} are shown: the flagged and the largest."
    return [rows[row] for row in kept] + rows[sized:], cut


def _is_brief(plots: Sequence[DotPlot]) -> bool:
    """Say whether the charts fit on a printed page even at half its width, where names wrap."""
    return sum(1 + len(dot.label) // 20 for plot in plots for dot in plot.dots) <= 24


def _asset(*names: str) -> str:
    return "\n".join((files(_HOME) / "assets" / name).read_text("utf-8") for name in names)


def _sha256(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _line_path(plot: LinePlot, points: Sequence[Point]) -> str:
    """In a square of 1,000 units, which the page stretches to the room it has."""
    corners = (f"{10 * plot.across.at(x):.0f} {1000 - 10 * plot.up.at(y):.0f}" for x, y in points)
    return "M" + " ".join(corners)


def _bar_paths(plot: Histogram) -> tuple[str, str, str, float]:
    """Bars 10 units wide above and below the axis, and how many of 200 units lie above it.

    Each side shows shares of its own outcome, or a rare outcome would not be seen.
    """
    above, below, blank = (
        [people / (sum(bars) or 1) for people in bars]
        for bars in (plot.above, plot.below, plot.blank)
    )
    unit = 198 / (max(above) + max(below + blank, default=0) or 1)

    def path(shares: list[float], sign: int) -> str:
        return "".join(
            f"M{10 * at + 0.5} 0h9v{sign * max(unit * share, 1.5):.1f}h-9z"
            for at, share in enumerate(shares)
            if share
        )

    return path(above, -1), path(below, 1), path(blank, 1), round(1 + unit * max(above), 1)
