"""Read CSV and other delimited text.

Python's csv module defines what a file means, and words every refusal. Arrow splits the blocks of
rows that can be read in only one way, which in most files is all of them.
"""

import csv
import io
import math
import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import IO, Any, Literal, TypeAlias

import numpy as np

from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.options.data import FileOptions
from faircut.read import limits
from faircut.read.columns import count_matches
from faircut.read.formats.files import File
from faircut.read.formats.table import (
    Batch,
    EmptyFile,
    Record,
    TextFile,
    best_header,
    check_header,
    columns_of_rows,
    count_lines,
    next_block,
    numbered_header,
)
from faircut.read.limits import HEADER_WITHIN, LONGEST_ROW
from faircut.read.threads import map_ahead
from faircut.read.totals import may_be_empty_or_totals
from faircut.values.cells import shorten

Row: TypeAlias = tuple[int, list[str], str]  # A row has a line number, cells and its text.
Keep: TypeAlias = Literal["lines", "cells"] | None
_SEPARATORS = "\t,;|"  # A one-column file gets the tab, so its decimal commas survive.
_HEAD_CHARACTERS = 2 * LONGEST_ROW
_QUOTED = r'"(?:[^"]|"")*+"'
_BACKSLASH_QUOTED = r'"(?:[^"\\]|\\.)*+"'


class Delimited(TextFile):
    def __init__(self, file: File, wanted: Sequence[str], options: FileOptions) -> None:
        super().__init__(file, options.encoding)
        csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))
        head: list[str] = []
        for line in islice(self.lines(), HEADER_WITHIN):
            head.append(line)
            if sum(map(len, head)) > _HEAD_CHARACTERS:
                break
        self.has_header = not options.no_header
        self._held: dict[int, Any] = {}
        self._block_starts = [(0, 0)]  # Each is the number of a row, and its line.
        self._find_first_row(head, wanted, options.separator or _separators_to_try(head, wanted))
        self.semicolons = self.separator == ";"
        _, self.header, self.header_text = next(self._split(self._first_line))
        self._body_line, first = self._first_line, None
        if self.has_header:
            self._body_line += len(_lines_of(self.header_text))
            first = next(self._split(self._body_line), None)
        else:
            self.header = numbered_header(len(self.header))
        if first and self._has_row_names(first, head):
            self.header = ["", *self.header]
        # Spreadsheets may end every row, or only the header, with spare separators.
        self._named = max(at + 1 for at, cell in enumerate(self.header) if cell.strip())
        self.width = len(self.header)
        if first and len(first[1]) >= self._named and not "".join(first[1][self.width :]).strip():
            self.width = len(first[1])

    def _find_first_row(self, head: list[str], wanted: Sequence[str], separators: str) -> None:
        """Settle the separator, and the line of the header or else of the first row."""
        split = {separator: list(_first_rows(head, separator)) for separator in separators}
        candidates = [(*row, separator) for separator, rows in split.items() for row in rows]
        best = best_header([row[:2] for row in candidates], wanted if self.has_header else ())
        if best is None:
            raise EmptyFile.named(self.name)
        self._first_line, self.header, self.separator = candidates[best]
        place = self.at_line(self._first_line)
        by_numbers = wanted and all(map(str.isdigit, wanted))
        if not self.has_header or (by_numbers and count_matches(self.header, wanted) < len(wanted)):
            self._refuse_first_record(split[self.separator])
        if self.has_header:
            self.header_search_cut_short = len(head) == HEADER_WITHIN
            check_header(split[self.separator], self._first_line, wanted, place)
            return
        fitting = [
            separator
            for line, cells, separator in candidates
            if line == self._first_line and len(cells) > 1
        ]
        if len(fitting) > 1 and not head[self._first_line - 1].count('"'):
            raise InputError(
                "{place}: the cells may be parted by any of {separators!r}. Choose with "
                "--separator.",
                place=place,
                separators=fitting,
            )

    def _refuse_first_record(self, head: list[tuple[int, list[str]]]) -> None:
        """Without a header, nothing shows whether a first row of another width is a person."""
        (line, first), *below = head
        widths = {len(cells) for _, cells in below}
        if len(below) > 1 and len(widths) == 1 and len(first) not in widths:
            raise InputError(
                "{place}: the first row, {row!r}, has {cells:,} {cells:plural(cell,cells)}, and "
                "the rows below it have {others:,}. If it describes the file, as the first record "
                "of an HMDA filing does, remove it, as with tail -n +2, and pass --no-header=True.",
                place=self.at_line(line),
                row=shorten(self.separator.join(first)),
                cells=len(first),
                others=widths.pop(),
            )

    def _has_row_names(self, first: Row, head: list[str]) -> bool:
        """R's write.table gives its row names no column name, so each row has one more cell."""
        _, cells, text = first
        if len(cells) != len(self.header) + 1 or not cells[-1].strip():
            return False
        quoted = self.header_text.rstrip() == self.separator.join(map('"{}"'.format, self.header))
        has_number = not all(f'"{cell}"' in text for cell in cells) or cells[0].isdigit()
        if quoted and text[0] == '"' and has_number:
            return True
        below = [row for line, row in _first_rows(head, self.separator) if line > self._first_line]
        names = [row[0] for row in below]
        if len(names) < 2 or len(set(names)) < len(names):
            return False
        # A decimal comma without quotation marks also makes one more cell.
        numbered = names == numbered_header(len(names))
        return self.separator != "," or not any(
            all(re.fullmatch("[-+]?[0-9]+,[0-9]+%?", ",".join(row[at : at + 2])) for row in below)
            for at in range(numbered, len(self.header))
        )

    def _split(self, line: int) -> Iterator[Row]:
        return self._split_lines(self.lines(line), line)

    def _split_lines(self, lines: Iterable[str], line: int, end: float = math.inf) -> Iterator[Row]:
        """Yield each row that is not empty and begins before the line `end`."""
        pending: list[str] = []

        def remembered() -> Iterator[str]:
            size = 0
            for text in chain(lines, ["\n"]):
                size = size + len(text) if pending else len(text)
                if size > LONGEST_ROW:
                    raise self.too_long(line)
                pending.append(text)
                is_escaped = '\\"' in text and len(pending) == 1
                yield _without_backslashes(text, self.separator) if is_escaped else text

        for cells in csv.reader(remembered(), delimiter=self.separator, skipinitialspace=True):
            if len(pending) > 1:
                self._check_quotes(pending, line)
            if "".join(cells).strip() or self._is_blank_cell(pending):
                yield line, cells, "".join(pending)
            line += len(pending)
            pending.clear()
            if line >= end:
                return

    def _is_blank_cell(self, lines: list[str]) -> bool:
        """In a file of one column, a pair of quotation marks is a blank cell, not an empty line."""
        return len(self.header) == 1 and lines[0].strip() == '""'

    def _check_quotes(self, lines: list[str], line: int) -> None:
        """Refuse an unclosed quotation mark, which would swallow the rows after it."""
        padding = rf'" +(?=[{re.escape(self.separator)}\r\n]|$)'
        text = lines if self.separator == " " else [re.sub(padding, '"', line) for line in lines]
        try:
            next(csv.reader(text, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            raise InputError(
                "{place}: a quotation mark is left open in {row!r}.",
                place=self.at_line(line),
                row=shorten(lines[0].strip()),
            ) from None

    def _checked(self, rows: Iterable[Row]) -> Iterator[Row]:
        width, named = self.width, len(self.header)
        for row in rows:
            line, cells, text = row
            if self.skips(line, cells):
                continue
            if len(cells) != width or (width > named and "".join(cells[named:]).strip()):
                raise self._wrong_cell_count(line, cells, text)
            yield row

    @cached_property
    def _all_rows(self) -> list[Row]:
        """Hold the rows of a small file, which is gone through several times."""
        return list(self._split(self._body_line))

    def all_records(self) -> Iterator[Record]:
        return ((line, cells) for line, cells, _ in self._all_rows)

    def place(self, row: int) -> str:
        start, line = self._block_starts[bisect(self._block_starts, (row, math.inf)) - 1]
        rows = self._checked(self._split(line or self._body_line))
        return self.at_line(next(islice(rows, row - start, None))[0])

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        if self._held.keys() >= set(positions):
            return iter([[self._held[at] for at in positions]])
        return (batch.columns for batch in self._batches(positions, None))

    def hold(self, positions: Sequence[int], most_bytes: float) -> None:
        """As one batch, the columns also have their distinct values found only once."""
        if not self.compressed and limits.SMALL_BYTES < self.file.path.stat().st_size <= most_bytes:
            from faircut.values import arrow

            columns = map(arrow.chunked_texts, zip(*self.batches(positions), strict=True))
            self._held = dict(zip(positions, columns, strict=False))

    def copies(self, positions: Sequence[int]) -> Iterator[Batch]:
        return self._batches(positions, "lines" if self.keeps_lines else "cells")

    def _batches(self, positions: Sequence[int], keep: Keep) -> Iterator[Batch]:
        def split(block: tuple[int, bytes | list[Row]]) -> tuple[int, Batch]:
            line, content = block
            if isinstance(content, bytes):
                if batch := self._by_arrow(content, positions, keep):
                    return line, batch
                content = list(self._split_lines(_lines_of(content.decode()), line))
            return line, self._by_python(content, positions, keep)

        small = self.size <= limits.SMALL_BYTES or self._line_of_sums is not None
        blocks = [(self._body_line, self._all_rows)] if small else self._blocks()
        starts, rows = [], 0
        for line, batch in map_ahead(split, blocks):
            if size := len(batch.columns[0]):
                starts.append((rows, line))
                self._block_starts, rows = starts, rows + size
                yield batch

    def _blocks(self) -> Iterator[tuple[int, bytes | list[Row]]]:
        """Yield whole rows and the line that they begin on: as bytes, if Arrow may split them."""
        line = self._body_line
        with self.decoded(line) as file:
            while text := _closing_quotes(next_block(file), file):
                data = (text if text.endswith("\n") else text + "\n").encode()
                count = count_lines(data) if len(text) <= LONGEST_ROW else None
                if count and self._reads_one_way(data):
                    yield line, data
                else:
                    rows, count = self._to_end_of_row(text, file, line)
                    yield line, rows
                line += count

    def _to_end_of_row(self, text: str, file: IO[str], line: int) -> tuple[list[Row], int]:
        """Split a block, and read on if it ends inside a row. Return the rows and their lines."""
        lines = list(self.checked_lines(io.StringIO(text, newline=""), line))
        end = line + len(lines)

        def with_further_lines() -> Iterator[str]:
            yield from lines
            for further in self.checked_lines(file, end):
                lines.append(further)
                yield further

        return list(self._split_lines(with_further_lines(), line, end)), len(lines)

    def _reads_one_way(self, data: bytes) -> bool:
        """Say whether quotation marks only enclose whole cells. Arrow takes an open one as well."""
        from faircut.values import arrow

        if self.separator == " " or not self.separator.isascii():
            return False
        if b'"' not in data:
            return True
        mark = f"\\x{ord(self.separator):02x}"
        cells = rf'^(?:(?:"(?:[^"]|"")*"|[^"{mark}\r\n]*)(?:{mark}|\r?\n))*$'
        whole = arrow.cut_text(data, np.array([len(data)]))
        return b'\\"' not in data and bool(arrow.matches(whole, cells)[0])

    def _by_python(self, rows: Iterable[Row], positions: Sequence[int], keep: Keep) -> Batch:
        rows = list(self._checked(rows))
        columns = columns_of_rows([cells for _, cells, _ in rows], positions)
        if keep != "cells":
            return Batch(columns, keep and [text.rstrip("\r\n") for _, _, text in rows])
        from faircut.values import arrow

        padding = [""] * len(self.header)
        spaced = [self._with_spaces(cells, text) + padding for _, cells, text in rows]
        kept = columns_of_rows(spaced, range(len(self.header)))
        return Batch(columns, list(map(arrow.from_texts, kept)))

    def _by_arrow(self, data: bytes, positions: Sequence[int], keep: Keep) -> Batch | None:
        """Return None if a row is empty, ragged or of totals, which only Python can deal with."""
        import pyarrow as pa

        every, totals = range(self.width), self.totals != "keep"
        needed = every if keep == "cells" or self.width != len(self.header) else {0, *positions}
        try:
            columns = self._arrow_columns(data, needed)
        except pa.ArrowInvalid:
            return None

        def from_the_left() -> Iterator[Any]:
            yield columns[0]
            yield from self._arrow_columns(data, every[1:]).values()

        spare = [columns[at] for at in every[len(self.header) :]]
        if any(column.null_count < len(column) for column in spare):
            return None
        if not len(columns[0]) or may_be_empty_or_totals(from_the_left(), totals=totals):
            return None
        kept = _row_texts(data, len(columns[0])) if keep == "lines" else None
        if keep == "cells":
            blank = pa.nulls(len(columns[0]), pa.string())
            kept = [columns.get(at, blank) for at in range(len(self.header))]
        return Batch([columns[at] for at in positions], kept)

    def _arrow_columns(self, data: bytes, positions: Iterable[int]) -> dict[int, Any]:
        """Read cells as text, so that no type is guessed, and columns by their positions."""
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        names = {at: str(at) for at in positions}
        table = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(
                column_names=list(map(str, range(self.width))),
                block_size=len(data) + 1,
                use_threads=False,
            ),
            arrow_csv.ParseOptions(delimiter=self.separator, newlines_in_values=b'"' in data),
            arrow_csv.ConvertOptions(
                include_columns=list(names.values()),
                column_types=dict.fromkeys(names.values(), pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        return dict(zip(names, table.columns, strict=False))

    def _with_spaces(self, cells: list[str], text: str) -> list[str]:
        """Restore the spaces before a row's cells, which reading skips."""
        if " " not in text:
            return cells
        spaced = next(csv.reader(io.StringIO(text, newline=""), delimiter=self.separator))
        if len(spaced) != len(cells):
            return cells
        pairs = zip(spaced, cells, strict=True)
        return [whole if whole.lstrip(" ") == cell else cell for whole, cell in pairs]

    def _wrong_cell_count(self, line: int, cells: list[str], text: str) -> InputError:
        expected = len(self.header) if len(cells) == self.width else self.width
        problem = Message(
            "It ends before column {column!r}.",
            column=shorten(self.header[min(len(cells), len(self.header) - 1)].strip()),
        )
        if len(cells) > expected:
            problem = Message(
                "{spare!r} comes after the last column, {column!r}. A cell that holds "
                "{separator!r} needs quotation marks.",
                spare=shorten(next((cell for cell in cells[self._named :] if cell.strip()), "")),
                column=shorten(self.header[self._named - 1].strip()),
                separator=self.separator,
            )
        return InputError(
            "{place}: the row {row!r} has {cells:,} {cells:plural(cell,cells)}, not {expected:,}. "
            "{problem}",
            place=self.at_line(line),
            row=shorten(text.strip()),
            cells=len(cells),
            expected=expected,
            problem=problem,
        )


def _separators_to_try(head: list[str], wanted: Sequence[str]) -> str:
    """R parts cells with spaces. That is tried only for several names and no other separator."""
    first = next(filter(str.strip, head), "")
    names = first.replace('"', " ").split()
    spaced = count_matches(names, wanted) == len(wanted) > 1
    others = any(set(line) & set(_SEPARATORS) for line in head)
    return " " if spaced and not others else _SEPARATORS


def _closing_quotes(text: str, file: IO[str]) -> str:
    """Read on while the quotation marks are odd, since a quoted cell may hold line ends."""
    is_open = '"' in text and text.count('"') % 2
    lines, size = [text], len(text)
    while is_open and size <= LONGEST_ROW and (line := file.readline(LONGEST_ROW + 1)):
        lines.append(line)
        size, is_open = size + len(line), is_open ^ line.count('"') % 2
    return "".join(lines)


def _row_texts(data: bytes, rows: int) -> Any:
    """Cut a block that reads one way into the texts of its rows, without their line ends."""
    import pyarrow.compute as pc

    from faircut.values import arrow

    letters = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(letters == ord("\n"))
    if len(ends) > rows:
        ends = ends[np.flatnonzero(letters == ord('"')).searchsorted(ends) % 2 == 0]
    texts = pc.ascii_rtrim(arrow.cut_text(data, ends + 1), "\r\n")
    return texts.filter(pc.binary_length(texts).cast("bool")) if len(texts) > rows else texts


def _lines_of(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _without_backslashes(line: str, separator: str) -> str:
    r"""Rewrite the `\"` that Spark puts for a quotation mark, unless the line is valid as it is."""
    mark = re.escape(separator)

    def is_row_of(quoted_cell: str) -> bool:
        cell = rf'(?:{quoted_cell}|[^"{mark}\r\n]*+)'
        return re.fullmatch(rf"{cell}(?:{mark}{cell})*[\r\n]*", line) is not None

    def standard(cell: re.Match[str]) -> str:
        if '\\"' not in cell[0][:-1]:
            return cell[0]
        return re.sub(r'\\(["\\])', lambda pair: pair[1].replace('"', '""'), cell[0])

    if is_row_of(_QUOTED) or not is_row_of(_BACKSLASH_QUOTED):
        return line
    return re.sub(_BACKSLASH_QUOTED, standard, line)


def _first_rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line and the cells of each row that is not empty."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    with suppress(csv.Error):
        for cells in reader:
            if "".join(cells).strip():
                yield start, cells
            start = reader.line_num + 1
