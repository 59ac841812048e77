"""Read several tables as one, batch by batch, and say where a bad row is."""

from bisect import bisect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from faircut.core.conditions import has_condition_symbols
from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.read import limits
from faircut.read.columns import columns_spelt, count_matches, find_columns, same_cells
from faircut.read.formats.files import File
from faircut.read.formats.frames import Frame
from faircut.read.formats.opening import open_file
from faircut.read.formats.table import Batch, EmptyFile, InputTable
from faircut.read.options import ReadOptions
from faircut.read.threads import map_ahead
from faircut.values.cells import Distinct, RowError, library
from faircut.values.numbers import Notation

_Result = TypeVar("_Result")
STACKED = Message(
    "Several files are read one below the other. To take columns from another file, give it as "
    "--join, and the column that they share as --on."
)


@dataclass(frozen=True, eq=False)
class Part:
    """This is one table of a dataset, with the columns that its folder names add."""

    table: InputTable
    partition: Mapping[str, str] = field(default_factory=dict)
    _twins: dict[tuple[int, int], bool] = field(default_factory=dict, init=False)

    @cached_property
    def constants(self) -> dict[str, str]:
        own = self.table.header
        return {
            name: value for name, value in self.partition.items() if not count_matches(own, [name])
        }

    @property
    def header(self) -> list[str]:
        return [*self.table.header, *self.constants]

    def find(self, names: Sequence[str]) -> dict[str, int | str]:
        """Map each name to its column's position, or to the value that its folder gives it."""
        sources: list[int | str] = [*range(len(self.table.header)), *self.constants.values()]
        try:
            positions = find_columns(self.header, names, self.table.name, self._agree)
        except InputError as error:
            if not self.table.header_search_cut_short or count_matches(self.table.header, names):
                raise
            raise InputError(
                "{problem} The header must be within the first {limit} rows.",
                problem=error.message,
                limit=limits.HEADER_WITHIN,
            ) from None
        return {name: sources[at] for name, at in positions.items()}

    def _agree(self, one: int, other: int) -> bool:
        if (one, other) not in self._twins:
            batches = self.table.batches([one, other])
            self._twins[one, other] = all(same_cells(*columns) for columns in batches)
        return self._twins[one, other]


class NamedBatch(NamedTuple):
    """`start` rows of the dataset come before these. The notation is this batch's own."""

    columns: dict[str, Any]
    kept: Any
    part: Part
    start: int
    notation: Notation


class Dataset:
    """This holds the tables of one reading, with the options and state that they share."""

    def __init__(self, parts: Sequence[Part], options: ReadOptions) -> None:
        self.parts, self.options = parts, options
        self.header = [*dict.fromkeys(name for part in parts for name in part.header)]
        self.notation = Notation(semicolons=any(part.table.semicolons for part in parts))
        self._starts: dict[Part, int] = {}

    def find(self, names: Sequence[str]) -> list[dict[str, int | str]]:
        """Find the names in each part."""
        try:
            return [part.find(names) for part in self.parts]
        except InputError as error:
            found = count_matches(self.header, names)
            if all(count_matches(part.header, names) == found for part in self.parts):
                raise
            raise InputError("{problem} {advice}", problem=error.message, advice=STACKED) from None

    def hold(self, names: Sequence[str]) -> None:
        """Say that these columns will be gone through several times."""
        for part, found in zip(self.parts, self.find(names), strict=True):
            part.table.hold(_positions(found), limits.HELD_BYTES / len(self.parts))

    def no_rows(self) -> InputError:
        first = self.parts[0].table.name
        name = first if len(self.parts) == 1 else f"{first} or a file given with it"
        return InputError("{file} has a header but no rows.", file=name)

    def map(
        self, work: Callable[[NamedBatch], _Result], names: Sequence[str], copying: bool = False
    ) -> Iterator[_Result]:
        """Work on each batch in threads, and yield the results in order.

        With `copying`, each batch also keeps what `apply` copies of its rows. The row of an error
        is counted from the start of the dataset, as `placing_errors` needs.
        """

        def attempt(batch: NamedBatch) -> tuple[NamedBatch, _Result]:
            try:
                return batch, work(batch)
            except RowError as error:
                raise error.at(batch.start + error.row) from None

        for batch, result in map_ahead(attempt, self._batches(names, copying)):
            self.notation.learn(batch.notation, batch.start)
            yield result

    def _batches(self, names: Sequence[str], copying: bool) -> Iterator[NamedBatch]:
        start = 0
        for done, part in enumerate(self.parts):
            self._starts[part], found = start, part.find(names)
            positions = _positions(found)
            table = part.table
            for batch in (
                table.copies(positions) if copying else map(Batch, table.batches(positions))
            ):
                size, own = len(batch.columns[0]), dict(zip(positions, batch.columns, strict=True))
                columns = {
                    name: own[at]
                    if isinstance(at, int)
                    else Distinct([at], np.zeros(size, np.int8))
                    for name, at in found.items()
                }
                yield NamedBatch(columns, batch.kept, part, start, replace(self.notation))
                if start and self.options.progress:
                    self.options.progress((done + table.fraction_read()) / len(self.parts))
                start += size

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        """Add the file and the line to an error about a row."""
        try:
            yield
        except RowError as error:
            raise self.place_of(error) if self._starts else error from None

    def place_of(self, error: RowError) -> RowError:
        part = self.parts[bisect(list(self._starts.values()), error.row) - 1]
        row = error.row - self._starts[part]
        return error.at(row, part.table.place(row))


def _positions(found: Mapping[str, int | str]) -> list[int]:
    """If folders give all the columns, the first one still shows how many rows there are."""
    return list(dict.fromkeys(at for at in found.values() if isinstance(at, int))) or [0]


def open_parts(
    data: Any,
    names: Sequence[str],
    options: ReadOptions,
    scratch: ExitStack,
    joined: Sequence[str] = (),
) -> list[Part]:
    """Open a table in Python, or a list of files. They may lack the `joined` columns."""
    if library(data) == "duckdb" and hasattr(data, "project"):
        from faircut.read.formats.arrow import Relation

        return [Part(Relation(data))]
    if not (isinstance(data, list) and data and isinstance(data[0], File)):
        frame = Frame(data, [*names, *options.optional])
        frame.look_for_totals(options.totals)
        return [Part(frame)]
    parts = []
    for file in data:
        try:
            parts.append(_open_part(file, names, options, scratch, joined))
        except EmptyFile:  # Those in a folder are passed over.
            if not file.in_folder or (file is data[-1] and not parts):
                raise
    return parts


def _open_part(
    file: File,
    names: Sequence[str],
    options: ReadOptions,
    scratch: ExitStack,
    joined: Sequence[str],
) -> Part:
    """Open a file at the header that holds the names, or the columns that they spell."""

    def opened(wanted: Sequence[str]) -> Part:
        operands = [column for name in options.numbers for column in behind.get(name, ())]
        numbers = (*options.numbers, *(name for name in wanted if name in operands))
        wanted = [name for name in wanted if name in names or not count_matches(joined, [name])]
        wanted = [name for name in wanted if not count_matches(file.partition, [name])]
        table = open_file(file, wanted, replace(options, numbers=numbers), scratch)
        if count_matches(table.header, wanted) == len(wanted):  # Otherwise that error comes first.
            table.look_for_totals(options.totals)
            if file.copy_of and next(table.batches([0]), None):
                file.refuse_copy()
        return Part(table, file.partition)

    spelt = [name for name in names if name in options.numbers or has_condition_symbols(name)]
    behind = {name: columns_spelt(name) for name in spelt if columns_spelt(name)}
    if behind:
        with suppress(InputError):  # The second attempt raises what is wrong with the file.
            part = opened(names)
            behind = {
                name: behind[name] for name in behind if not count_matches(part.header, [name])
            }
            if not behind:
                return part
    return opened([column for name in names for column in behind.get(name) or [name]])
