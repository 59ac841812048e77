"""The rows that a command works on: those that meet `where`, with the columns of `join`."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from faircut.core.arrays import Bools, Ints
from faircut.core.conditions import Condition, parse_condition
from faircut.core.counts.layout import Filtered, RowCounts
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.formula import check_columns
from faircut.core.messages import Message
from faircut.read.columns import columns_spelt, count_matches
from faircut.read.formats.dataset import (
    BatchReader,
    Dataset,
    NamedBatch,
    Part,
    only_columns,
    open_parts,
    table_part,
)
from faircut.read.formats.files import File, Workspace, given_paths, list_files
from faircut.read.options import ReadOptions
from faircut.values.cells import CellError, RowError, library, take_rows
from faircut.values.conditions import FALSE, TRUE, UNKNOWN, absent_texts, truth_of
from faircut.values.numbers import Notation

if TYPE_CHECKING:
    from faircut.read.joining import Join

_Result = TypeVar("_Result")
JOIN_IN_ENGINE = "--join cannot be used with {engine}. Join the tables there, with its own join."


class Tables:
    """The tables of the data, and those of `join`. The `names` are all that may be read."""

    def __init__(
        self, names: Sequence[str], where: str | None, options: ReadOptions, workspace: Workspace
    ) -> None:
        self.where = parse_condition(where) if where else None
        self.options, self._workspace = options, workspace
        self._names = [*names, *(self.where.columns if self.where else ())]
        names = (*self._names, *options.optional)
        self.any_names = (*names, *(column for name in names for column in columns_spelt(name)))
        self.parts: list[Part] = []
        self.others = self._open_others() if options.join is not None else []

    def _open_others(self) -> list[Part]:
        data, keys = self.options.join, [key for _, key in self.options.on]
        if library(data) == "pyspark":
            raise InputError(JOIN_IN_ENGINE, engine="Spark")
        files = list_files(given_paths(data), self._workspace)
        if isinstance(data, Tally) or any(file.is_tally for file in files):
            raise InputError("A tally holds no rows, so --join cannot take columns from it.")
        options = replace(self.options, optional=self.any_names, separator=None, no_header=False)
        if not files:
            return [table_part(data, [*keys, *self.any_names], options)]
        return open_parts(files, keys, (), options, self._workspace)

    def open_files(self, files: Sequence[File], numeric: Sequence[str]) -> "Tables":
        joined = [name for part in self.others for name in part.header]
        own = [name for name in self._names if not count_matches(joined, [name])]
        wanted = [*dict.fromkeys([*own, *(key for key, _ in self.options.on)])]
        self.parts = open_parts(files, wanted, numeric, self.options, self._workspace, joined)
        return self

    def open_table(self, data: Any) -> "Tables":
        keys = [key for key, _ in self.options.on]
        self.parts = [table_part(data, [*self._names, *keys], self.options)]
        return self

    @property
    def header(self) -> list[str]:
        return [*dict.fromkeys(name for part in self.parts + self.others for name in part.header)]


class ChosenRows(Dataset):
    """Within a batch, the chosen rows are numbered first. `place_of` gives their true places."""

    def __init__(self, tables: Tables, notation: Notation) -> None:
        super().__init__(tables.parts, tables.options, notation)
        self._where, self._any_names = tables.where, tables.any_names
        self._other = Dataset(tables.others, replace(self.options, progress=None), Notation())
        self.notation.semicolons |= self._other.notation.semicolons
        self._chosen: dict[int, Any] = {}  # Each batch, by its start, has one bit for each row.
        self._left_out: dict[int, Ints] = {}  # It also counts the rows that fail, and the blank.
        if self._where:
            check_columns(self._where, tables.header)

    @cached_property
    def _join(self) -> "Join":
        from faircut.read.joining import Join

        data = Dataset(self.parts, self.options, Notation())
        return Join(data, self._other, self.options.on, self._joined(self._any_names))

    def _joined(self, names: Sequence[str]) -> list[str]:
        keys = [key for pair in self.options.on if len(set(pair)) == 1 for key in pair]
        theirs = [name for part in self._other.parts for name in part.header]
        return [
            name
            for name in names
            if count_matches(theirs, [name]) and not count_matches(keys, [name])
        ]

    def own(self, names: Sequence[str]) -> list[str]:
        header, joined = self.parts[0].header, self._joined(names)
        return [name for name in names if name not in joined or count_matches(header, [name])]

    def map(
        self,
        work: Callable[[NamedBatch], _Result],
        names: Sequence[str],
        read: BatchReader = only_columns,
    ) -> Iterator[_Result]:
        needed = [*dict.fromkeys([*names, *(self._where.columns if self._where else ())])]
        joined, own = self._joined(needed), self.own(needed)
        if self._other.parts:
            self._join.load(joined)

        def prepared(batch: NamedBatch) -> list[_Result]:
            for name in joined:
                rows = slice(batch.start, batch.start + len(next(iter(batch.columns.values()))))
                batch.columns[name] = self._join.column(name, rows, batch.columns.get(name))
            chosen = self._chosen_in(batch, names) if self._where else batch
            return [work(chosen)] if chosen else []

        self._chosen.clear()
        self._left_out.clear()
        for results in super().map(prepared, own or [key for key, _ in self.options.on], read):
            yield from results

    def _chosen_in(self, batch: NamedBatch, names: Sequence[str]) -> NamedBatch | None:
        assert self._where
        notation, doubt = batch.notation, batch.notation.ambiguity
        self._chosen[batch.start] = None
        truth = truth_of(self._where, batch.columns, notation)
        chosen = truth >= (UNKNOWN if self.options.with_blanks else TRUE)
        rows, blank = np.flatnonzero(chosen), np.count_nonzero(truth == UNKNOWN)
        self._left_out[batch.start] = np.array([np.count_nonzero(truth == FALSE), blank])
        self._chosen[batch.start] = np.packbits(chosen)
        if notation.ambiguity and notation.ambiguity is not doubt:
            row = int((_chosen_first(chosen) == notation.ambiguity.row).argmax())
            notation.ambiguity = notation.ambiguity.at(row)
        if len(rows) == len(truth):
            return batch
        columns = {name: take_rows(batch.columns[name], rows) for name in names}
        kept = batch.kept
        if kept is not None:
            is_columns = isinstance(kept, list) and not isinstance(kept[0], str)
            kept = [take_rows(part, rows) for part in kept] if is_columns else take_rows(kept, rows)
        return batch._replace(columns=columns, kept=kept) if len(rows) else None

    def place_of(self, error: RowError) -> RowError:
        starts, row = sorted(self._chosen), error.row
        if starts and (bits := self._chosen[start := starts[bisect(starts, row) - 1]]) is not None:
            row = start + int(_chosen_first(np.unpackbits(bits).view(np.bool_))[row - start])
        is_joined = isinstance(error, CellError) and not self.own([error.column])
        if is_joined and self._join.matches[row] >= 0:
            return self._other.place_of(error.at(int(self._join.matches[row])))
        return super().place_of(error.at(row))

    def no_rows(self) -> InputError:
        if not (self._where and self._left_out):
            return super().no_rows()
        return none_chosen(self._where, self.notation)

    def left_out(self) -> RowCounts:
        if self._where and not self._left_out:  # The counts of an earlier reading were enough.
            list(self.map(len, []))
        left_out = sum(self._left_out.values(), np.zeros(2, np.int64)).tolist()
        where = Filtered(self._where.text, *left_out) if self._where else None
        join = self._join.counts if self._other.parts else None
        return replace(super().left_out(), where=where, join=join)


def with_absent_texts(tally: Tally, notation: Notation) -> Tally:
    layout = tally.layout
    conditions = map(
        parse_condition, filter(None, (layout.where, layout.eligible, *layout.conditions))
    )
    notes = [note for condition in conditions for note in absent_texts(condition, notation)]
    return replace(tally, notes=tuple(dict.fromkeys([*tally.notes, *notes])))


def none_chosen(where: Condition, notation: Notation) -> InputError:
    none = Message("No row meets --where={where:quoted}.", where=where.text)
    return InputError("{said:sentences}", said=[none, *absent_texts(where, notation)])


def _chosen_first(chosen: Bools) -> Ints:
    return np.argsort(~chosen, kind="stable")
