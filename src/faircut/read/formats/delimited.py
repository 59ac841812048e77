"""Read CSV and other delimited text. DuckDB may read a file only where it agrees with this."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias, TypeVar

from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.options.data import FileOptions
from faircut.read.formats.blocks import Block, UnclearRows, chunks, split
from faircut.read.formats.headers import best_header, check_header, numbered_header
from faircut.read.formats.table import BATCH_ROWS, EmptyFile, Record, TextFile
from faircut.read.limits import HEADER_WITHIN, LONGEST_ROW
from faircut.read.threads import map_ahead
from faircut.read.workspace import path_sql, quoted
from faircut.values.cells import shorten

Row: TypeAlias = tuple[int, list[str], str]  # A row has a line number, cells and its text.
Batch = TypeVar("Batch")
_THREADS = 2
_SEPARATORS = "\t,;|"  # A one-column file gets the tab, so its decimal commas survive.
_HEAD_CHARACTERS = 2 * LONGEST_ROW
_SAMPLE_BYTES = 1 << 17
_QUOTED = r'"(?:[^"]|"")*+"'
_BACKSLASH_QUOTED = r'"(?:[^"\\]|\\.)*+"'


class Delimited(TextFile):
    def __init__(self, path: Path, name: str, wanted: Sequence[str], options: FileOptions) -> None:
        super().__init__(path, name, options.encoding)
        csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))
        head: list[str] = []
        for line in islice(self.lines(), HEADER_WITHIN):
            head.append(line)
            if sum(map(len, head)) > _HEAD_CHARACTERS:
                break
        self.has_header, self._row_names = not options.no_header, False
        self._find_first_row(head, wanted, options.separator or _SEPARATORS)
        self.semicolons = self.separator == ";"
        rows = self._split()
        _, self.header, self.header_text = next(rows)
        if not self.has_header:
            self.header = numbered_header(len(self.header))
        first = next(rows, None) if self.has_header else None
        if first and self._has_row_name(*first[1:]):
            self.header, self._row_names = ["", *self.header], True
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

    def _has_row_name(self, cells: list[str], text: str) -> bool:
        """R's write.table quotes its header and its row names, and gives those no column name."""
        one_more = len(cells) == len(self.header) + 1 and bool(cells[-1].strip())
        names = self.separator.join(f'"{name}"' for name in self.header)
        has_number = not all(f'"{cell}"' in text for cell in cells) or cells[0].isdigit()
        return one_more and self.header_text.rstrip() == names and text[0] == '"' and has_number

    def _split(self) -> Iterator[Row]:
        """Yield each non-empty row, from the header on."""
        return self._split_lines(islice(self.lines(), self._first_line - 1, None), self._first_line)

    def _split_lines(self, lines: Iterable[str], line: int) -> Iterator[Row]:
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
            if cells and (
                cells[0].strip() or "".join(cells).strip() or self._is_blank_cell(pending)
            ):
                yield line, cells, "".join(pending)
            line += len(pending)
            pending.clear()

    def _is_blank_cell(self, lines: list[str]) -> bool:
        """In a file of one column, a pair of quotation marks is a blank cell, not an empty line."""
        return len(self.header) == 1 and lines[0].strip() == '""'

    def _check_quotes(self, lines: list[str], line: int) -> None:
        """Refuse an unclosed quotation mark, which would swallow the rows after it."""
        padding = rf'" +(?=[{re.escape(self.separator)}\r\n]|$)'
        text = lines if self.separator == " " else [re.sub(padding, '"', it) for it in lines]
        try:
            next(csv.reader(text, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            raise InputError(
                "{place}: a quotation mark is left open in {row!r}.",
                place=self.at_line(line),
                row=shorten(lines[0].strip()),
            ) from None

    def rows(self) -> Iterator[Row]:
        return self._checked(islice(self._split(), self.has_header, None))

    def _checked(self, rows: Iterable[Row]) -> Iterator[Row]:
        width, named = self.width, len(self.header)
        for row in rows:
            line, cells, text = row
            if self.skips(line, cells):
                continue
            if len(cells) != width or (width > named and "".join(cells[named:]).strip()):
                raise self._wrong_cell_count(line, cells, text)
            yield row

    def blocks(
        self, prepare: Callable[[Block | list[Row]], Batch], *, to_the_end: bool = False
    ) -> Iterator[Batch]:
        """Yield what `prepare`, which may run in any thread, makes of each batch of `rows`.

        A batch is a Block where numpy could split it. From where numpy cannot even find the ends
        of rows, the csv module reads on if `to_the_end` is set. Otherwise UnclearRows is raised.
        """
        line = self._first_line + self.has_header * len(_lines_of(self.header_text))

        def work(text: bytes) -> tuple[bytes, int, list[Batch]]:
            block = split(text, self.separator, self.width)
            return (b"", block.line_count, [prepare(block)]) if block else (text, 0, [])

        def by_csv(lines: Iterable[str]) -> Iterator[Batch]:
            rows = self._checked(self._split_lines(lines, line))
            while batch := list(islice(rows, BATCH_ROWS)):
                yield prepare(batch)

        try:
            for text, count, batches in map_ahead(work, self._chunks(line), _THREADS):
                lines = _lines_of(text.decode())
                yield from batches or by_csv(lines)
                line += count + len(lines)
        except UnclearRows:
            if not to_the_end:
                raise
            yield from by_csv(islice(self.lines(), line - 1, None))

    def _chunks(self, line: int) -> Iterator[bytes]:
        """Yield the bytes from the start of a line on, if numpy can split this kind of file."""
        usual = self.separator in _SEPARATORS and self.width == len(self.header)
        if self.encoding is not None or not usual or self._line_of_sums is not None:
            raise UnclearRows
        above = "".join(islice(self.lines(), line - 1)).encode()
        with self.unpacked() as file:
            while file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
                above = codecs.BOM_UTF8 + above
            file.seek(len(above))
            yield from chunks(file)

    def all_records(self) -> Iterator[Record]:
        return ((line, cells) for line, cells, _ in islice(self._split(), self.has_header, None))

    def records(self) -> Iterator[Record]:
        return ((line, cells) for line, cells, _ in self.rows())

    def with_spaces(self, cells: list[str], text: str) -> list[str]:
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
        if len(cells) < expected:
            entry, column = (
                partial(
                    Message,
                    "{place}: the row {row!r} has {cells:,} {cells:plural(cell,cells)}, not "
                    "{expected:,}. It ends before column {column!r}.",
                ),
                min(len(cells), len(self.header) - 1),
            )
        else:
            entry, column = (
                partial(
                    Message,
                    "{place}: the row {row!r} has {cells:,} cells, not {expected:,}. {spare!r} "
                    "comes after the last column, {column!r}. A cell that holds {separator!r} "
                    "needs quotation marks.",
                ),
                self._named - 1,
            )
        spare = next((cell for cell in cells[self._named :] if cell.strip()), "")
        message = entry(
            place=self.at_line(line),
            row=shorten(text.strip()),
            cells=len(cells),
            expected=expected,
            column=shorten(self.header[column].strip()),
            spare=shorten(spare),
            separator=self.separator,
        )
        return InputError(message)

    def sql(self) -> tuple[str, list[str]] | None:
        plain_header = self._first_line == 1 and len(self.header_text.splitlines()) == 1
        if self.encoding is not None or not plain_header or not 1 < self.width == len(self.header):
            return None
        if self._row_names or self.separator not in _SEPARATORS or self.skipped_totals:
            return None
        # DuckDB may stop silently at a line of many megabytes, or where a gzip file is cut short.
        with self.unpacked() as file:
            while len(sample := file.read(_SAMPLE_BYTES)) == _SAMPLE_BYTES:
                if b"\n" not in sample and b"\r" not in sample:
                    return None
                file.seek(LONGEST_ROW, io.SEEK_CUR)
        source = csv_sql(self.path, self.width, self.separator, self.compressed, self.has_header)
        return source, ["VARCHAR"] * self.width


def csv_sql(
    path: Path, width: int, separator: str = ",", compressed: bool = False, header: bool = True
) -> str:
    """Return SQL that reads the rows under a header as text, and lets DuckDB guess nothing."""
    columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(width))
    return (
        f"read_csv({path_sql(path)}, columns={{{columns}}}, "
        f"delim={quoted(separator)}, compression='{'gzip' if compressed else 'none'}', "
        f"""auto_detect=false, header={header}, quote='"', escape='"', comment='', """
        f"strict_mode=true, hive_partitioning=false, max_line_size={LONGEST_ROW})"
    )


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
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    with suppress(csv.Error):
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
