"""What every source is opened as: a header, and batches of rows without those of totals."""

import codecs
import gzip
import io
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np

from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.core.spelling import plain_name
from faircut.read import limits
from faircut.read.columns import count_matches
from faircut.read.formats.files import File
from faircut.read.limits import LONGEST_ROW
from faircut.read.totals import begins_with_total, sums_the_rest
from faircut.values.cells import UNSAVED_FORMULA, cell_text, shorten
from faircut.values.numbers import number_or_none

Record: TypeAlias = tuple[int, Sequence[Any]]  # A row has a line number and cells.
PYTHON_ROWS = 20_000  # So many rows of Python's own cells are held at once.
HEAD_ROWS = 1_000
_NAME_THE_ENCODING = Message(
    "Name its encoding with --encoding: cp1252 is usual for CSV from Excel in Western Europe and "
    "the Americas, and utf-16 for its Unicode text."
)


class Batch(NamedTuple):
    """Some rows of a table. Columns are Arrow arrays, or the cells that Python already holds."""

    columns: list[Any]
    kept: Any = None  # This is what `apply` copies of each row.


class EmptyFile(InputError):
    """A file holds neither a header nor rows."""

    @classmethod
    def named(cls, name: str) -> "EmptyFile":
        return cls(Message("{file} is empty.", file=name))


class InputTable:
    """A table has a header and rows. Empty rows are skipped."""

    name: str
    header: list[str]
    schema: Any = None  # A table whose columns have types gives Arrow's schema of them.
    semicolons = False
    in_memory = False  # If true, the table is one batch, and its scores are never binned.
    header_search_cut_short = False  # If true, the real header may lie further down.
    keeps_lines = False  # If true, `copies` keeps each row as its line of text, and not as cells.
    unit = "line"
    has_header = True  # If false, the columns are named by their numbers.
    # These names in the header stand for values inside other columns, as `meta.lang` does.
    nested: Sequence[str] = ()

    def __init__(self, name: str) -> None:
        self.name = name
        self.skipped_totals: set[int] = set()
        self.totals: str | None = "keep"
        self._line_of_sums: int | None = None

    def all_records(self) -> Iterator[Record]:
        """Yield the rows under the header, with those of totals."""
        raise NotImplementedError

    def records(self) -> Iterator[Record]:
        return (record for record in self.all_records() if not self.skips(*record))

    def look_for_totals(self, choice: str | None) -> None:
        """From now on refuse rows of totals, or skip or keep them if that is the choice."""
        self.totals = choice
        if choice != "keep" and self.is_small():
            records = list(self.all_records())
            if sums_the_rest([cells for _, cells in records]):
                self._line_of_sums = records[-1][0]
                self.skips(*records[-1])

    def skips(self, line: int, cells: Sequence[Any]) -> bool:
        if self.totals == "keep" or not (line == self._line_of_sums or begins_with_total(cells)):
            return False
        if self.totals is None:
            row = shorten(",".join(map(cell_text, cells)))
            raise InputError(
                "{place}: {row!r} looks like a row of totals. Leave such rows out with "
                "--totals='skip', or read them as data with --totals='keep'.",
                place=self.at_line(line),
                row=row,
            )
        self.skipped_totals.add(line)
        return True

    def is_small(self) -> bool:
        """Say whether the rows are few enough to compare the last one with their sums."""
        return False

    def first_cells(self) -> Iterable[object]:
        """Return the first cells of the first rows, if `skips` does not see them."""
        return ()

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        """Yield some of the columns, a few thousand rows at a time."""
        records = self.records()
        while rows := [cells for _, cells in islice(records, PYTHON_ROWS)]:
            yield columns_of_rows(rows, positions)

    def hold(self, positions: Sequence[int], most_bytes: float) -> None:
        """Keep these columns for several passes, if reading them again would cost much."""

    def copies(self, positions: Sequence[int]) -> Iterator[Batch]:
        """Yield the same, and keep every column as an Arrow array of what `apply` writes."""
        for columns in self.batches(range(len(self.header))):
            yield Batch([columns[at] for at in positions], as_written(columns))

    def place(self, row: int) -> str:
        """Say where a row is, as the user would look for it."""
        line, _ = next(islice(self.records(), row, None))
        return self.at_line(line)

    def at_line(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def fraction_read(self) -> float:
        """Say how far `records` has come, from 0 to 1."""
        return 0


def columns_of_rows(rows: Sequence[Sequence[Any]], positions: Iterable[int]) -> list[Any]:
    return [[cells[at] for cells in rows] for at in positions]


def as_written(columns: Iterable[Iterable[object]]) -> list[Any]:
    """Turn columns of Python's cells into the text that `apply` writes."""
    from faircut.values import arrow

    return [arrow.from_texts(list(map(_written, column))) for column in columns]


def _written(cell: object) -> str:
    if isinstance(cell, str):
        return "" if cell == UNSAVED_FORMULA else cell
    return str(cell).upper() if isinstance(cell, bool) else cell_text(cell)


class TextFile(InputTable):
    """This reads the lines of a text file, which may be compressed with gzip."""

    def __init__(self, file: File, encoding: str | None) -> None:
        super().__init__(file.name)
        self.file, self.encoding = file, encoding
        self.compressed = file.first_bytes(2) == b"\x1f\x8b"
        self._stored: IO[bytes] | None = None

    def _wrong_encoding(self) -> InputError:
        return InputError(
            "{file} is not {encoding} text. {advice}",
            file=self.name,
            encoding=self.encoding or "UTF-8",
            advice=_NAME_THE_ENCODING,
        )

    @contextmanager
    def unpacked(self) -> Iterator[Any]:
        with self.file.opened() as stored:
            self._stored = stored
            try:
                yield gzip.GzipFile(fileobj=stored) if self.compressed else stored
            except UnicodeError:
                raise self._wrong_encoding() from None
            except (gzip.BadGzipFile, EOFError, zlib.error):
                raise InputError(
                    "{file} is a damaged or incomplete gzip file.", file=self.name
                ) from None

    @contextmanager
    def decoded(self, line: int = 1) -> Iterator[IO[str]]:
        """Open the text at the start of a line."""
        with self.unpacked() as file:
            try:
                text = io.TextIOWrapper(file, self.encoding or "utf-8", newline="")
            except LookupError:
                raise InputError(
                    "There is no encoding {encoding!r}. {advice}",
                    encoding=self.encoding,
                    advice=_NAME_THE_ENCODING,
                ) from None
            with text:
                marks = 0  # Some programs write a byte order mark twice.
                while text.read(1) == "\ufeff":
                    marks += 1
                text.seek(0)
                text.read(marks)
                deque(islice(text, line - 1), maxlen=0)
                yield text

    def start(self, characters: int) -> str:
        with self.decoded() as text:
            return text.read(characters)

    def lines(self, first: int = 1) -> Iterator[str]:
        with self.decoded(first) as text:
            yield from self.checked_lines(text, first)

    def checked_lines(self, text: IO[str], first: int) -> Iterator[str]:
        for number, line in enumerate(iter(partial(text.readline, LONGEST_ROW + 1), ""), first):
            if len(line) > LONGEST_ROW:
                raise self.too_long(number)
            if "\0" in line:
                if number == 1:
                    raise self._wrong_encoding()
                raise InputError(
                    "{place}: a NUL byte. The file is damaged.", place=self.at_line(number)
                )
            yield line

    def too_long(self, line: int) -> InputError:
        return InputError(
            "{place}: the row is longer than the limit of {limit:,} characters. Is a quotation "
            "mark left open?",
            place=self.at_line(line),
            limit=LONGEST_ROW,
        )

    @cached_property
    def size(self) -> int:
        """Return the bytes of the text, or any larger number if the file is not small."""
        with self.unpacked() as file:
            return len(file.read(limits.SUMMED_BYTES + 1))

    def is_small(self) -> bool:
        return self.size <= limits.SUMMED_BYTES

    def fraction_read(self) -> float:
        if self._stored is None or self._stored.closed:
            return 1
        return self._stored.tell() / max(1, self.file.path.stat().st_size)


def next_block(text: IO[str]) -> str:
    """Read on to the end of some line. A block longer than the longest row may end inside one."""
    return text.read(limits.BLOCK_CHARACTERS) + text.readline(LONGEST_ROW + 1)


def count_lines(data: bytes) -> int | None:
    """Count the lines of a block, or return None if Arrow might not read it as Python does."""
    letters = np.frombuffer(data, np.uint8)
    ends = letters == ord("\n")
    if b"\r" in data and (letters[:-1] == ord("\r"))[~ends[1:]].any():
        return None
    if b"\0" in data or data.startswith(codecs.BOM_UTF8):
        return None
    return int(np.count_nonzero(ends))


def best_header(candidates: Iterable[tuple[int, list[str]]], wanted: Sequence[str]) -> int | None:
    """Pick the first (line, cells) that holds the wanted columns, or else the likeliest one."""
    ranks = {}
    for at, (line, cells) in enumerate(candidates):
        found, filled = count_matches(cells, wanted), len(_filled(cells))
        if filled:
            ranks[at] = (found, -line, filled) if found == len(wanted) else (found, filled, -line)
    return max(ranks, key=ranks.__getitem__, default=None)


def numbered_header(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def check_header(
    head: Sequence[tuple[int, list[str]]], line: int, wanted: Sequence[str], place: str
) -> None:
    """Refuse the header on this line if it, or the row above it, looks like the rows below."""
    rows = [(number, list(map(plain_name, cells))) for number, cells in head if _filled(cells)]
    header = dict(rows)[line]
    if not wanted or count_matches(header, wanted) < len(wanted):
        return
    named = [header.index(plain_name(name)) for name in wanted]
    above = [cells for number, cells in rows if number < line]
    below = [cells for number, cells in rows if number > line and cells != header]

    def column(at: int) -> list[str]:
        return [cells[at] for cells in below if at < len(cells)]

    def is_data(cells: list[str], positions: Iterable[int]) -> bool:
        return all(
            cells[at] in column(at) or (_is_number(cells[at]) and any(map(_is_number, column(at))))
            for at in positions
        )

    filled = _filled(header)
    data_above = above and set(_filled(above[-1])) >= set(filled) and is_data(above[-1], named)
    # A column may be named after one of its values, so a name in words needs more evidence.
    in_numbers = all(_is_number(header[at]) for at in named)
    recurs = all(header[at] in column(at) for at in named)
    if data_above or (recurs and (in_numbers or is_data(header, filled))):
        raise InputError(
            "{place}: {row!r} holds the columns that you named, but {fault} a row of data. If the "
            "table has no header, pass --no-header=True and name the columns 1, 2, 3 and so on. "
            "If this is the header, {remedy}.",
            place=place,
            row=shorten(",".join(dict(head)[line])),
            fault="comes after" if data_above else "looks like",
            remedy="move it to the top" if data_above else "give its columns other names",
        )


def _filled(cells: Sequence[str]) -> list[int]:
    return [at for at, cell in enumerate(cells) if cell.strip()]


def _is_number(text: str) -> bool:
    return number_or_none(text) is not None
