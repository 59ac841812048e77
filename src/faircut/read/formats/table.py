"""What every source is opened as: a header, and rows that come in batches of columns."""

import codecs
import gzip
import io
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np

from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.read import limits
from faircut.read.formats.totals import begins_with_total, sums_the_rest
from faircut.read.limits import LONGEST_ROW
from faircut.values.cells import UNSAVED_FORMULA, cell_text, shorten

Record: TypeAlias = tuple[int, Sequence[Any]]  # A row has a line number and cells.
BATCH_ROWS = 20_000  # So many rows of Python's own cells are held at once.
HEAD_ROWS = 1_000


class Batch(NamedTuple):
    """Some rows of a table. Columns are Arrow arrays, or the cells that Python already holds."""

    columns: list[Any]
    kept: Any = None  # This is what `apply` copies of each row.


class EmptyFile(InputError):
    """A file holds neither a header nor rows."""

    @classmethod
    def named(cls, name: str) -> "EmptyFile":
        return cls(Message("{file} is empty.", file=name))


def optional_library(module: str, extra: str, file: str, kind: str) -> ModuleType:
    """Import the library that reads a kind of file, or name the extra that installs it."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            "{file} is {kind}. To read it, run: pip install 'faircut[{extra}]'",
            file=file,
            kind=kind,
            extra=extra,
        ) from None


class InputTable:
    """A table has a header and rows. Empty rows are skipped."""

    name: str
    header: list[str]
    schema: Any = None  # A table whose columns have types gives Arrow's schema of them.
    semicolons = False
    in_memory = False  # If true, the table is one batch, and its scores are never binned.
    header_search_cut_short = False  # If true, the real header may lie further down.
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

    def notes(self, positions: Sequence[int]) -> list[Message]:
        """Say what the format leaves in doubt about the columns that were read."""
        return []

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        """Yield some of the columns, a few thousand rows at a time."""
        records = self.records()
        while rows := [cells for _, cells in islice(records, BATCH_ROWS)]:
            yield columns_of_rows(rows, positions)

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

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        super().__init__(name)
        self.path, self.encoding = path, encoding
        self._file: IO[bytes] | None = None
        with self._reading(), path.open("rb") as file:
            self.compressed = file.read(2) == b"\x1f\x8b"

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise self._wrong_encoding() from None
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(
                "{file} is a damaged or incomplete gzip file.", file=self.name
            ) from None
        except OSError as error:
            reason = error.strerror or str(error)
            raise InputError(
                "Cannot read {file}: {reason}.", file=self.name, reason=reason
            ) from None

    def _wrong_encoding(self) -> InputError:
        return InputError(
            "{file} is not {encoding} text. Name its encoding with --encoding: cp1252 is usual "
            "for CSV from Excel in Western Europe and the Americas, and utf-16 for its Unicode "
            "text.",
            file=self.name,
            encoding=self.encoding or "UTF-8",
        )

    @contextmanager
    def unpacked(self) -> Iterator[IO[bytes]]:
        with self._reading(), self.path.open("rb") as file:
            self._file = file
            yield gzip.GzipFile(fileobj=file) if self.compressed else file  # type: ignore[misc]

    @contextmanager
    def decoded(self, line: int = 1) -> Iterator[IO[str]]:
        """Open the text at the start of a line."""
        with self.unpacked() as file:
            try:
                text = io.TextIOWrapper(file, self.encoding or "utf-8", newline="")
            except LookupError:
                raise InputError(
                    "There is no encoding {encoding!r}. Name its encoding with --encoding: cp1252 "
                    "is usual for CSV from Excel in Western Europe and the Americas, and utf-16 "
                    "for its Unicode text.",
                    encoding=self.encoding,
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
        if self._file is None or self._file.closed:
            return 1
        return self._file.tell() / max(1, self.path.stat().st_size)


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
