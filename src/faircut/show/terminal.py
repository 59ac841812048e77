"""A document as text for a terminal of 80 columns. Names wrap, and a number is never cut."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import TypeAlias

from rich.cells import cell_len, chop_cells

from faircut.core.messages import Message, for_python
from faircut.show.document import Block, Column, Container, Detail, Document, Paragraph, Table
from faircut.show.formats import capital, level, listed
from faircut.show.printable import printable

WIDTH = 80
_GUTTER = "  "
_NARROWEST_TEXT = 16
_THERE_IS_MORE = Message("[[--all|format(result, 'all')]] has the other tables and notes.")

StyledLine: TypeAlias = list[tuple[str, str]]  # Pieces of text, each with its ANSI style.
_BOLD = "1"
_STYLES = {"pass": "32", "fail": "31", "inconclusive": "33", "heading": _BOLD}


@dataclass(frozen=True)
class TextColumn:
    heading: str
    cells: Sequence[str]
    left: bool = False
    wraps: bool = False
    styles: Sequence[str] = ()  # One for each cell, or none.

    @cached_property
    def width(self) -> int:
        return max(cell_len(printable(cell)) for cell in [*self.heading.split("\n"), *self.cells])

    @property
    def least_width(self) -> int:
        return min(self.width, _NARROWEST_TEXT) if self.wraps else self.width


def wrap(text: str, width: int = WIDTH) -> list[str]:
    text = printable(text)
    if cell_len(text) <= width:
        return [text] if text else []
    lines: list[str] = []
    for word in text.split(" "):
        if lines and cell_len(lines[-1]) + 1 + cell_len(word) <= width:
            lines[-1] += " " + word
        else:
            lines += chop_cells(word, width)
    return lines


def table_parts(
    names: Sequence[TextColumn], others: Sequence[Sequence[TextColumn]]
) -> list[list[StyledLine]]:
    """Columns that do not fit continue in another part, beside the names again.

    Each item of `others` is a run of columns that stay together if they can.
    """

    def fits(columns: Sequence[TextColumn]) -> bool:
        return _total([column.least_width for column in columns]) <= WIDTH

    parts = [list(names)]
    for run in others:
        for piece in [run] if fits([*names, *run]) else [[column] for column in run]:
            if len(parts[-1]) > len(names) and not fits([*parts[-1], *piece]):
                parts.append(list(names))
            parts[-1] += piece
    return [list(_table_lines(part)) for part in parts]


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GUTTER) * (len(widths) - 1)


def _widths(columns: Sequence[TextColumn]) -> list[int]:
    widths = [column.width for column in columns]
    least = [column.least_width for column in columns]
    while _total(widths) > WIDTH and widths != least:
        widest = max(range(len(widths)), key=lambda at: (widths[at] > least[at], widths[at]))
        widths[widest] -= 1
    return widths


def _table_lines(columns: Sequence[TextColumn]) -> Iterator[StyledLine]:
    widths = _widths(columns)

    def lines(cells: Sequence[Sequence[str]], row: int | None = None) -> Iterator[StyledLine]:
        for texts in zip_longest(*cells, fillvalue=""):
            line: StyledLine = []
            for column, width, text in zip(columns, widths, texts, strict=True):
                gap = " " * (width - cell_len(text))
                style = column.styles[row] if column.styles and row is not None else ""
                before, after = ("", gap) if column.left else (gap, "")
                line += [(before, ""), (text, style), (after + _GUTTER, "")]
            yield line

    headings = [
        [line for part in column.heading.split("\n") for line in wrap(part, width)]
        for column, width in zip(columns, widths, strict=True)
    ]
    height = max(map(len, headings))
    yield from lines([[""] * (height - len(heading)) + heading for heading in headings])
    yield from lines([["-" * width] for width in widths])
    for row, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
        yield from lines(list(map(_hanging, cells, widths)), row)


def _hanging(cell: str, width: int) -> list[str]:
    """A cell's lines, the later ones indented so that they do not read as rows of their own."""
    if len(lines := wrap(cell, width)) < 2:
        return lines
    first, *rest = wrap(cell, width - 1)
    return [first, *(" " + line for line in rest)]


class Screen:
    """With `python`, messages name keywords and not flags."""

    def __init__(
        self, document: Document, detail: Detail = Detail.SHORT, *, python: bool = False
    ) -> None:
        self._document, self._detail = document.at(detail), detail
        self._worded = for_python if python else str
        self._whole, self._python = document, python

    def in_full(self) -> "Screen":
        return Screen(self._whole, Detail.FULL, python=self._python)

    def body(self, *, colour: bool = False) -> str:
        document = self._document
        passages = [
            self._lines([paragraph.text], _STYLES.get(paragraph.style, "" if position else _BOLD))
            for position, paragraph in enumerate(document.headline)
        ]
        passages.append(self._lines(f"{capital(phrase)}." for phrase in document.about))
        passages += self._passages([*document.summary, *document.sections])
        if document.background and self._detail == Detail.SHORT:
            passages.append(self._lines([_THERE_IS_MORE]))
        return "\n\n".join(
            "\n".join(_painted(line, colour) for line in passage) for passage in passages if passage
        )

    def notes(self, *, alone: bool = False) -> str:
        """Those that go with the body, or every note where they stand `alone`."""
        notes = dict.fromkeys(self._whole.notes) if alone else self._document.notes
        return "\n".join(
            "\n  ".join(wrap(f"Note: {self._worded(note)}", WIDTH - 2)) for note in notes
        )

    def _lines(self, sentences: Iterable[str], style: str = "") -> list[StyledLine]:
        text = " ".join(self._worded(sentence) for sentence in sentences if sentence)
        return [[(line, style)] for line in wrap(text)]

    def _passages(self, blocks: Sequence[Block]) -> Iterator[list[StyledLine]]:
        for block in blocks:
            if isinstance(block, Container):
                yield from self._passages(block.blocks)
            elif isinstance(block, Table):
                yield from self._table(block)
            elif isinstance(block, Paragraph):
                yield self._lines([block.text], _STYLES.get(block.style, ""))

    def _table(self, table: Table) -> list[list[StyledLine]]:
        columns = [column for column in table.columns if column.detail <= self._detail]
        # A badge beside a figure becomes stars, which a footnote explains.
        badges = dict.fromkeys(
            cell.badge.text
            for column in columns
            for cell in column.cells
            if cell.badge and cell.text
        )
        stars = {text: "*" * number for number, text in enumerate(badges, start=1)}
        drawn: list[list[TextColumn]] = []
        for column in columns:
            if not column.follows:
                drawn.append([])
            drawn[-1] += self._text_columns(column, stars)
        names = [column for pair in drawn[: table.naming_columns] for column in pair]
        parts = table_parts(names, drawn[table.naming_columns :])
        parts[0][:0] = self._lines([table.title], _BOLD)
        rows = [", ".join(cells) for cells in zip(*(name.cells for name in names), strict=True)]
        footnotes = [f"{mark} {text}." for text, mark in stars.items()]
        for footnote in [*footnotes, *self._footnotes(columns, rows)]:
            parts[-1] += self._lines([footnote])
        parts[-1] += self._lines(table.legend)
        return parts

    def _text_columns(self, column: Column, stars: dict[str, str]) -> list[TextColumn]:
        """The column, and its intervals if they are shown."""
        cells, texts, styles = column.cells, [], []
        for cell in cells:
            text, badge = cell.short or cell.text, cell.badge
            if badge:
                text = stars[badge.text] + text if text else badge.text
            texts.append(text)
            styles.append(_STYLES.get(badge.tone, "") if badge else "")
        wraps = column.text and not all(cell.short for cell in cells)
        drawn = [TextColumn(column.short or column.heading, texts, column.text, wraps, styles)]
        if column.shows_intervals(self._detail):
            heading = f"{level(self._document.confidence)} interval"
            drawn.append(TextColumn(heading, [cell.interval for cell in cells]))
        return drawn

    def _footnotes(self, columns: Sequence[Column], rows: Sequence[str]) -> Iterator[str]:
        """Each reason for a missing figure once, and in the full text each cell's remark."""
        missing: dict[tuple[str, str], dict[str, None]] = {}
        for row, cells in zip(
            rows, zip(*(column.cells for column in columns), strict=True), strict=True
        ):
            for column, cell in zip(columns, cells, strict=True):
                if cell.reason:
                    missing.setdefault((cell.text, self._worded(cell.reason)), {})[row] = None
                if cell.remark and self._detail >= Detail.FULL:
                    heading = column.heading.lower().replace("\n", " ")
                    subject = row if column is columns[0] else f"{row}, {heading}"
                    yield f"{subject}: {self._worded(cell.remark).rstrip('.')}."
        for (text, reason), names in missing.items():
            yield f"{capital(text)} for {listed(list(names))}: {reason.rstrip('.')}."


def _painted(line: StyledLine, colour: bool) -> str:
    pieces = (f"\x1b[{style}m{text}\x1b[0m" if colour and style else text for text, style in line)
    return "".join(pieces).rstrip()
