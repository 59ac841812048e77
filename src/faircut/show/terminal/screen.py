"""A document as terminal text."""

from collections.abc import Iterable, Iterator, Sequence

from faircut.core.messages import Message, for_python
from faircut.show.document import Block, Column, Container, Detail, Document, Paragraph, Table
from faircut.show.formats import capital, level, listed
from faircut.show.terminal.layout import WIDTH, StyledLine, TextColumn, table_parts, wrap

_BOLD = "1"
_STYLES = {"pass": "32", "fail": "31", "inconclusive": "33", "heading": _BOLD}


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
            passages.append(
                self._lines(
                    [Message("[[--all|format(result, 'all')]] has the other tables and notes.")]
                )
            )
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
        if column.intervals <= self._detail and any(cell.interval for cell in cells):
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
                    subject = row if column is columns[0] else f"{row}, {column.heading.lower()}"
                    yield f"{subject}: {self._worded(cell.remark).rstrip('.')}."
        for (text, reason), names in missing.items():
            yield f"{capital(text)} for {listed(list(names))}: {reason.rstrip('.')}."


def _painted(line: StyledLine, colour: bool) -> str:
    pieces = (f"\x1b[{style}m{text}\x1b[0m" if colour and style else text for text, style in line)
    return "".join(pieces).rstrip()
