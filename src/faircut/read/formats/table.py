"""What every source is opened as: a header, and batches of rows without those of totals."""

import codecs
import gzip
import io
import math
import re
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

from faircut.core.counts.ladder import merge
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.core.spelling import fold, plain_name
from faircut.core.words import TOTALS_WORDS
from faircut.read import limits
from faircut.read.columns import count_matches
from faircut.read.limits import LONGEST_ROW
from faircut.values.cells import UNSAVED_FORMULA, cell_text, shorten, take_rows
from faircut.values.numbers import number_or_none

Record: TypeAlias = tuple[int, Sequence[Any]]  # A row has a line number and cells.
BATCH_ROWS = 20_000  # So many rows of Python's own cells are held at once.
HEAD_ROWS = 1_000
# These are the people of no group over the others, after a ROLLUP or a CUBE of one or two columns.
_SHARES_OF_TOTALS = (0.5, 1, 2, 3)
_NEARLY_HALF = 0.47  # A total may be rounded, or leave out a few people.
_MARGINS = ("all", "overall")
_WORD = re.compile(TOTALS_WORDS)
# A cell that ends in such a byte is neither blank nor a word for a total.
_ENDS_A_VALUE = np.array([32 < byte < 127 and chr(byte) not in "lsetLSET:" for byte in range(256)])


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


def begins_with_total(cells: Iterable[Any]) -> bool:
    """Say whether the first filled cell of a row is a word such as Total."""
    for cell in cells:
        if cell is not None and cell != "":
            if not isinstance(cell, str):
                return False
            if not cell.isspace():
                return _WORD.match(cell) is not None
    return False


def may_be_empty_or_totals(columns: Iterable[Any], *, totals: bool) -> bool:
    """Say whether a row is blank in all these Arrow columns, or first has a word such as Total."""
    from faircut.values import arrow

    rows = None  # These rows are blank so far.
    for column in columns:
        cells = arrow.whole(column if rows is None else take_rows(column, rows))
        if arrow.is_text(cells.type):
            unsure = np.flatnonzero(~_ENDS_A_VALUE.take(arrow.byte_from_end(cells, 1)))
            texts = arrow.trimmed(take_rows(cells, unsure))
            if totals and arrow.matches(texts.unique(), TOTALS_WORDS).any():
                return True
            blank = unsure[arrow.byte_from_end(texts, 1) == 0]
        else:
            blank = np.flatnonzero(arrow.to_numpy(cells.is_null()))
        rows = blank if rows is None else rows[blank]
        if not len(rows):
            return False
    return True


def refuse_last_total(first_cell: object, place: str) -> None:
    """Refuse the last row of a frame or a typed table, from which no row is ever skipped."""
    if isinstance(first_cell, str) and _WORD.match(first_cell):
        raise InputError(
            "{place}: the last row is called {text:quoted}, as a row of totals is. Remove it, or "
            "read it as data with --totals='keep'.",
            place=place,
            text=first_cell,
        )


def sums_the_rest(rows: Sequence[Sequence[Any]]) -> bool:
    """Say whether the last row holds the sums of the others, whatever it is called.

    One sum may be chance, so it counts only if it is of three rows and is the row's only number.
    """
    if len(rows) < 3:
        return False
    *others, last = rows

    def column(at: int) -> Iterator[str]:
        return (cell_text(cells[at]) if at < len(cells) else "" for cells in others)

    texts = list(map(cell_text, last))
    totals = {at: it for at, it in enumerate(map(number_or_none, texts)) if it is not None}
    names = [(at, fold(text)) for at, text in enumerate(texts) if at not in totals]
    if all(name in map(fold, column(at)) for at, name in names):
        return False
    sums = sum(_is_sum(total, column(at)) for at, total in totals.items())
    return sums >= 2 or (sums == len(totals) == 1 and len(others) >= 3)


def _is_sum(total: float, texts: Iterable[str]) -> bool:
    parts = []
    for text in filter(None, texts):
        number = number_or_none(text)
        if number is None or number == total:
            return False
        parts.append(number)
    return total != 0 and math.isclose(sum(parts), total, rel_tol=1e-6)


def refuse_named_totals(first_cells: Iterable[object]) -> None:
    for cell in first_cells:
        if isinstance(cell, str) and begins_with_total([cell]):
            raise InputError(
                "A row is called {text:quoted}, as a row of totals is. Remove it, or read it as "
                "data with --totals='keep'.",
                text=cell,
            )


def refuse_unnamed_totals(tally: Tally) -> None:
    """SQL leaves the groups of a total blank, and those rows then mirror all the others."""
    ladders = [(group, ladder) for (group, _), ladder in tally.pooled.ladders.items() if group]
    blank = [ladder for group, ladder in ladders if set(group) == {None}]
    known = [ladder for group, ladder in ladders if None not in group]
    if not blank or len(known) < 2:
        return
    people, others = (math.fsum(one.people.sum() for one in side) for side in (blank, known))
    if not any(math.isclose(people, share * others) for share in _SHARES_OF_TOTALS):
        return
    total, rest = merge(blank), merge(known)
    if (
        np.array_equal(total.score, rest.score)
        and total.people.shape == rest.people.shape
        and np.allclose(total.people * others, rest.people * people, rtol=1e-9, atol=0)
    ):
        columns = tally.layout.group
        raise InputError(
            "The rows with no {columns:join( and )} ({people:amount} people) mirror the sum of "
            "the others, as rows of totals do. Remove them, or read them as data with "
            "--totals='keep'.",
            columns=columns,
            people=people,
        )


def refuse_group_of_totals(tally: Tally) -> None:
    """A pivot table calls its margins `All`, in any column, and they hold everybody again."""
    packed = tally.packed
    people = packed.totals(packed.levels.people.sum(axis=0))
    keys = packed.key_codes
    for column, names, codes in zip(tally.layout.categories, keys.names, keys.codes, strict=False):
        sizes = np.bincount(codes, people)
        for code in np.flatnonzero(sizes >= _NEARLY_HALF * sizes.sum()):
            name = names[int(code)] or ""
            if np.count_nonzero(sizes) > 2 and (_WORD.match(name) or fold(name) in _MARGINS):
                raise InputError(
                    "{name!r} in column {column!r} holds as many people as the others together, "
                    "as rows of totals do. Remove them, or read them as data with --totals='keep'.",
                    name=name,
                    column=column,
                )
