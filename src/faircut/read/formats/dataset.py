"""Read several tables as one, with their columns under the names that the user gave."""

from bisect import bisect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from faircut.core.counts.layout import RowCounts
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.read.columns import count_matches, find_columns, same_cells
from faircut.read.formats.table import Batch, InputTable
from faircut.read.limits import HEADER_WITHIN
from faircut.read.options import ReadOptions
from faircut.read.threads import map_ahead
from faircut.values.cells import RowError
from faircut.values.distinct import Distinct
from faircut.values.numbers import Notation

_Result = TypeVar("_Result")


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
                limit=HEADER_WITHIN,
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


def _only_columns(part: Part, positions: Sequence[int]) -> Iterator[Batch]:
    return map(Batch, part.table.batches(positions))


class Dataset:
    """This holds the tables of one reading, with the options and state that they share."""

    def __init__(self, parts: Sequence[Part], options: ReadOptions, notation: Notation):
        self.parts, self.options = parts, options
        semicolons = any(part.table.semicolons for part in parts)
        self.notation = replace(notation, semicolons=semicolons)
        self._starts: dict[Part, int] = {}

    def no_rows(self) -> InputError:
        first = self.parts[0].table.name
        name = first if len(self.parts) == 1 else f"{first} or a file given with it"
        return InputError("{file} has a header but no rows.", file=name)

    def map(
        self,
        work: Callable[[NamedBatch], _Result],
        names: Sequence[str],
        read: Callable[[Part, Sequence[int]], Iterator[Batch]] = _only_columns,
    ) -> Iterator[_Result]:
        """Work on each batch in threads, and yield the results in order.

        The row of an error is counted from the start of the dataset, as `placing_errors` needs.
        """

        def attempt(batch: NamedBatch) -> tuple[NamedBatch, _Result]:
            try:
                return batch, work(batch)
            except RowError as error:
                raise error.at(batch.start + error.row) from None

        for batch, result in map_ahead(attempt, self._batches(names, read)):
            self.notation.learn(batch.notation, batch.start)
            yield result

    def _batches(
        self, names: Sequence[str], read: Callable[[Part, Sequence[int]], Iterator[Batch]]
    ) -> Iterator[NamedBatch]:
        start = 0
        for done, part in enumerate(self.parts):
            self._starts[part], found = start, part.find(names)
            positions = list(dict.fromkeys(at for at in found.values() if isinstance(at, int)))
            for batch in read(part, positions or [0]):
                size, own = len(batch.columns[0]), dict(zip(positions, batch.columns, strict=False))
                columns = {
                    name: own[at]
                    if isinstance(at, int)
                    else Distinct([at], np.zeros(size, np.int8))
                    for name, at in found.items()
                }
                yield NamedBatch(columns, batch.kept, part, start, replace(self.notation))
                if start and self.options.progress:
                    self.options.progress((done + part.table.fraction_read()) / len(self.parts))
                start += size

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        """Add the file and the line to an error about a row."""
        try:
            yield
        except RowError as error:
            if not self._starts:
                raise
            part = self.parts[bisect(list(self._starts.values()), error.row) - 1]
            row = error.row - self._starts[part]
            raise error.at(row, part.table.place(row)) from None

    def account_for(self, tally: Tally, names: Sequence[str]) -> Tally:
        """Add to a tally of these columns what only the tables know."""
        notes = list(tally.notes)
        for part in self.parts:
            found = part.find(names).values()
            notes += part.table.notes([at for at in found if isinstance(at, int)])
        rows = tally.rows
        if skipped := sum(len(part.table.skipped_totals) for part in self.parts):
            rows += RowCounts(0, dropped={"totals": skipped})
        return replace(tally, rows=rows, notes=tuple(dict.fromkeys(notes)))
