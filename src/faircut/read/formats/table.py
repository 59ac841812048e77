"""Define the interface that every file format implements."""

import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import IO, Any, TypeAlias

from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.read.formats.totals import SUMMED_BYTES, begins_with_total, sums_the_rest
from faircut.read.limits import LONGEST_ROW, SMALL_BYTES
from faircut.values.cells import cell_text, shorten

Record: TypeAlias = tuple[int, Sequence[Any]]  # A row has a line number and cells.
BATCH_ROWS = 20_000
HEAD_ROWS = 1_000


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
    semicolons = False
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
        return self.size() <= SUMMED_BYTES

    def notes(self, positions: Sequence[int]) -> list[Message]:
        """Say what the format leaves in doubt about the columns that were read."""
        return []

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        """Yield some of the columns, a few thousand rows at a time."""
        picked = ([cells[at] for at in positions] for _, cells in self.records())
        while rows := list(islice(picked, BATCH_ROWS)):
            yield list(zip(*rows, strict=True))

    def head(self, positions: Sequence[int]) -> list[Any]:
        """Return the first rows of some columns, or an empty list if there are no rows."""
        return [column[:HEAD_ROWS] for column in next(self.batches(positions), [])]

    def place(self, row: int) -> str:
        """Say where a row is, as the user would look for it."""
        line, _ = next(islice(self.records(), row, None))
        return self.at_line(line)

    def at_line(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def size(self) -> float:
        """Estimate how many bytes Python would have to parse."""
        return 0

    def fraction_read(self) -> float:
        """Say how far `records` has come, from 0 to 1."""
        return 0

    def sql(self) -> tuple[str, list[str]] | None:
        """Return a FROM clause with the columns c0, c1..., and their types, if DuckDB can."""
        return None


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
    def _decoded(self) -> Iterator[IO[str]]:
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
                yield text

    def start(self, characters: int) -> str:
        with self._decoded() as text:
            return text.read(characters).lstrip("\ufeff")

    def lines(self) -> Iterator[str]:
        with self._decoded() as text:
            for number, line in enumerate(iter(partial(text.readline, LONGEST_ROW + 1), ""), 1):
                if len(line) > LONGEST_ROW:
                    raise self.too_long(number)
                if "\0" in line:
                    if number == 1:
                        raise self._wrong_encoding()
                    raise InputError(
                        "{place}: a NUL byte. The file is damaged.", place=self.at_line(number)
                    )
                yield line.lstrip("\ufeff") if number == 1 else line

    def too_long(self, line: int) -> InputError:
        return InputError(
            "{place}: the row is longer than the limit of {limit:,} characters. Is a quotation "
            "mark left open?",
            place=self.at_line(line),
            limit=LONGEST_ROW,
        )

    def size(self) -> float:
        with self.unpacked() as file:
            return len(file.read(SMALL_BYTES + 1))

    def fraction_read(self) -> float:
        if self._file is None or self._file.closed:
            return 1
        return self._file.tell() / max(1, self.path.stat().st_size)
