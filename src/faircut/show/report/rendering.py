"""Templates into HTML. Every value is escaped, and the page may not touch the network."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import jinja2

from faircut.show import formats
from faircut.show.charts.palette import capital, clipped
from faircut.show.charts.plots import Histogram, LinePlot, Point

_HOME = "faircut.show.report"


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(_HOME),
        autoescape=True,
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
        capital=capital, clipped=clipped, count=formats.count, level=formats.level, sha256=_sha256
    )
    environment.globals.update(asset=_asset, line_path=_line_path, bar_paths=_bar_paths)
    return environment


def _asset(*names: str) -> str:
    return "\n".join((files(_HOME) / "assets" / name).read_text("utf-8") for name in names)


def _sha256(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _line_path(plot: LinePlot, points: Sequence[Point]) -> str:
    """In a square of 1,000 units, which the page stretches to the room it has."""
    corners = (f"{10 * plot.across.at(x):.0f} {1000 - 10 * plot.up.at(y):.0f}" for x, y in points)
    return "M" + " ".join(corners)


def _bar_paths(plot: Histogram) -> tuple[str, str, float]:
    """Bars 10 units wide above and below the axis, and how many of 200 units lie above it.

    Each side shows shares of its own outcome, or a rare outcome would not be seen.
    """
    above, below = (
        [people / (sum(bars) or 1) for people in bars] for bars in (plot.above, plot.below)
    )
    unit = 198 / (max(above) + max(below, default=0))

    def path(shares: list[float], sign: int) -> str:
        return "".join(
            f"M{10 * at + 0.5} 0h9v{sign * max(unit * share, 1.5):.1f}h-9z"
            for at, share in enumerate(shares)
            if share
        )

    return path(above, -1), path(below, 1), round(1 + unit * max(above), 1)
