"""What a result says, apart from how it is laid out. Views make it and renderers draw it.

Any text may be a `Message`. It then names flags on the command line and keywords in Python.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, is_dataclass, replace
from enum import IntEnum
from typing import Any, Literal, TypeAlias

from faircut.core.messages import Message
from faircut.core.outcome import Verdict
from faircut.schema.report_data import MOST_GROUPS
from faircut.show.charts.plots import DotPlot, Line, LinePlot, StrataPlot

REPEATED = "people_repeat"  # This is the code of the phrase that says that people repeat.
# A user's own words stand in quotation marks, or in other fields than these, and are left alone.
_PROSE = {"text", "heading", "legend", "remark", "corner", "caption", "basis", "notes"}
_COUNTED = re.compile(
    r"""("[^"]*"|(?<!\w)'[^']*'(?!\w))"""
    r"|((?<!effective )(?<![\d,.])\d[\d,.]* (?:more )?|(?:[Oo]f|all) (?:the|its) )(people|person)\b"
)
# A verdict, or whether the evidence of a difference is clear.
Tone: TypeAlias = Verdict | Literal["clear", "unclear"]


class Detail(IntEnum):
    """How much is shown: the usual terminal text, all that text can hold, or the web page."""

    SHORT = 0
    FULL = 1
    PAGE = 2


@dataclass(frozen=True, kw_only=True)
class Block:
    """It is shown at every level from `detail` to `up_to`."""

    detail: Detail = Detail.SHORT
    up_to: Detail = Detail.PAGE

    def is_shown(self, detail: Detail) -> bool:
        return self.detail <= detail <= self.up_to


@dataclass(frozen=True, kw_only=True)
class PageBlock(Block):
    """A block that a terminal cannot draw."""

    detail: Detail = Detail.PAGE


@dataclass(frozen=True)
class Paragraph(Block):
    text: str
    style: Literal["plain", "intro", "warning", "heading", "command"] | Verdict = "plain"


def paragraphs(*texts: str, detail: Detail = Detail.SHORT) -> list[Paragraph]:
    """A paragraph for each text that is not empty."""
    return [Paragraph(text, detail=detail) for text in texts if text]


@dataclass(frozen=True)
class Badge:
    text: str
    tone: Tone


@dataclass(frozen=True)
class Cell:
    text: str = ""
    _: KW_ONLY
    short: str = ""  # What a terminal shows in place of the text.
    interval: str = ""
    remark: str = ""
    reason: str = ""  # Why there is no figure. It is shown at every level of detail.
    colour: str | None = None  # The colour of the group that the cell names.
    badge: Badge | None = None


@dataclass(frozen=True)
class Column:
    """HTML has room for all of a column. A terminal shows each part from its level of detail."""

    heading: str
    values: Sequence[Cell | str]
    _: KW_ONLY
    short: str = ""  # What a terminal shows in place of the heading. It may have several lines.
    text: bool = False  # Text stands to the left and may wrap. Numbers stand to the right.
    detail: Detail = Detail.SHORT
    intervals: Detail = Detail.SHORT
    follows: bool = False  # It means nothing without the column before it, so they stay together.

    @property
    def cells(self) -> list[Cell]:
        return [Cell(value) if isinstance(value, str) else value for value in self.values]

    def shows_intervals(self, detail: Detail) -> bool:
        return self.intervals <= detail and any(cell.interval for cell in self.cells)


@dataclass(frozen=True)
class Table(Block):
    """A table with no rows is left out."""

    title: str
    columns: Sequence[Column]
    legend: Sequence[str] = ()
    _: KW_ONLY
    naming_columns: int = 1  # How many of the first columns together name a row.
    # The people in each row. HTML keeps the `most` largest rows, and those that have no size.
    sizes: Sequence[float] = ()
    most: int = MOST_GROUPS
    row_noun: str = "groups"


@dataclass(frozen=True)
class Facts(PageBlock):
    title: str
    facts: Mapping[str, str]


@dataclass(frozen=True)
class Bullets(PageBlock):
    sentences: Sequence[str]


@dataclass(frozen=True)
class Chart(PageBlock):
    plot: DotPlot | LinePlot | StrataPlot
    caption: str = ""
    with_legend: bool = True


@dataclass(frozen=True)
class Legend(PageBlock):
    """One legend for several charts."""

    lines: Sequence[Line]


@dataclass(frozen=True)
class Card(PageBlock):
    """A box about one subject, with its charts."""

    title: str
    plots: Sequence[DotPlot]
    _: KW_ONLY
    corner: Badge | str = ""
    meaning: str = ""
    figure: tuple[str, Cell] | None = None  # What the figure is, and its value.
    remark: str = ""


@dataclass(frozen=True)
class ThresholdExplorer(PageBlock):
    """Score histograms with thresholds to move. The content is what its template reads."""

    content: Mapping[str, Any]


@dataclass(frozen=True)
class Deferred(PageBlock):
    """Blocks that are costly to make. They are made only when they are shown."""

    make: Callable[[], Iterable[Block]]


@dataclass(frozen=True)
class Container(Block):
    """It is left out when none of its blocks is shown."""

    blocks: Sequence[Block]


@dataclass(frozen=True)
class Grid(Container):
    """Blocks that a page sets side by side."""

    layout: Literal["pair", "cards", "cards single", "gallery", "gallery small"]


@dataclass(frozen=True, kw_only=True)
class Section(Container):
    anchor: str
    link: str  # Its name in the page's menu.
    title: str


@dataclass(frozen=True, kw_only=True)
class Document:
    kind: str
    data_name: str
    about: Sequence[str]  # Short phrases that say what was counted.
    confidence: float
    headline: Sequence[Paragraph]
    picture: Sequence[Block] = ()  # A page sets it beside the headline.
    summary: Sequence[Block] = ()  # It stands with the headline, before the first section.
    sections: Sequence[Block]
    notes: Sequence[str]
    # The short text leaves out the notes with these codes, and says that there is a full one.
    background: frozenset[str] = frozenset()

    def at(self, detail: Detail) -> "Document":
        """Only what is shown at this level of detail, with each note once."""
        headline = [paragraph for paragraph in self.headline if paragraph.is_shown(detail)]
        said = {paragraph.text for paragraph in headline if paragraph.style == "warning"}
        hidden = self.background if detail == Detail.SHORT else ()
        shown = replace(
            self,
            headline=headline,
            picture=_shown(self.picture, detail),
            summary=_shown(self.summary, detail),
            sections=_shown(self.sections, detail),
            notes=[
                note
                for note in dict.fromkeys(self.notes)
                if note not in said and getattr(note, "code", None) not in hidden
            ],
        )
        repeated = any(getattr(phrase, "code", None) == REPEATED for phrase in self.about)
        return _as_rows(shown) if repeated else shown


def _shown(blocks: Iterable[Block], detail: Detail) -> list[Block]:
    shown: list[Block] = []
    for block in blocks:
        if not block.is_shown(detail):
            continue
        if isinstance(block, Deferred):
            shown += _shown(block.make(), detail)
        elif isinstance(block, Container):
            if inner := _shown(block.blocks, detail):
                shown.append(replace(block, blocks=inner))
        elif not isinstance(block, Table) or block.columns[0].values:
            shown.append(block)
    return shown


def _as_rows(part: Any, field: str = "") -> Any:
    """Where people have several rows, say that what a view counts as people are rows."""
    if isinstance(part, str):
        return _reworded(part) if field in _PROSE else part
    if isinstance(part, dict):
        return {key: _as_rows(value) for key, value in part.items()}
    if isinstance(part, list):
        return [_as_rows(item, field) for item in part]
    if not is_dataclass(part) or isinstance(part, type) or getattr(part, "style", "") == "command":
        return part
    # A cell's own text, and the heading of a column of text, may be the name of a group.
    is_name = field == "values" or getattr(part, "text", "") is True
    kept = ("text", "heading") if is_name else ("content",)
    names = [member.name for member in fields(part) if member.name not in kept]
    return replace(part, **{name: _as_rows(getattr(part, name), name) for name in names})


def _reworded(text: str) -> str:
    def nouns(words: str) -> str:
        return _COUNTED.sub(
            lambda found: found[1] or found[2] + ("rows" if found[3] == "people" else "row"), words
        )

    if isinstance(text, Message):
        return text.reworded(nouns)
    return {"People": "Rows"}.get(text) or nouns(text)
