"""The rows that a command works on: those that meet `where`, with the columns of `join`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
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
from faircut.read.formats.dataset import Dataset, NamedBatch, open_parts
from faircut.read.formats.files import given_paths, list_files
from faircut.read.options import ReadOptions
from faircut.values.cells import CellError, RowError, library, take_rows
from faircut.values.conditions import FALSE, TRUE, UNKNOWN, absent_texts, truth_of
from faircut.values.numbers import Notation

if TYPE_CHECKING:
    from faircut.read.joining import Join

_Result = TypeVar("_Result")
JOIN_IN_ENGINE = "--join cannot be used with {engine}. Join the tables there, with its own join."


class ChosenRows(Dataset):
    """Within a batch, the chosen rows are numbered first. `place_of` gives their true places."""

    def __init__(
        self,
        data: Any,
        names: Sequence[str],
        where: str | None,
        options: ReadOptions,
        scratch: ExitStack,
    ) -> None:
        """`data` is a table in Python or a list of files. The `names` are all that may be read."""
        self._where = parse_condition(where) if where else None
        self._own_keys = [key for key, _ in options.on]
        names = self._with_tested(names)
        possible = [*names, *options.optional]
        self._any_names = (
            *possible,
            *(column for name in possible for column in columns_spelt(name)),
        )
        self._other = _other_table(replace(options, optional=self._any_names), scratch)
        theirs = self._other.header
        own = [name for name in names if not count_matches(theirs, [name])]
        wanted = [*dict.fromkeys([*own, *self._own_keys])]
        super().__init__(open_parts(data, wanted, options, scratch, theirs), options)
        self.header = [*dict.fromkeys([*self.header, *theirs])]
        self._chosen: dict[int, Any] = {}  # Each batch, by its start, has one bit for each row.
        self._left_out: dict[int, Ints] = {}  # It also counts the rows that fail, and the blank.

    def prepare(self, notation: Notation) -> None:
        """Call this once the header has settled which columns are read, and how."""
        semicolons = self.notation.semicolons or self._other.notation.semicolons
        self.notation = replace(notation, semicolons=semicolons)
        if self._where:
            check_columns(self._where, self.header)

    @cached_property
    def _join(self) -> "Join":
        from faircut.read.joining import Join

        data = Dataset(self.parts, self.options)
        return Join(data, self._other, self.options.on, self._joined(self._any_names))

    def _with_tested(self, names: Sequence[str]) -> list[str]:
        return [*dict.fromkeys([*names, *(self._where.columns if self._where else ())])]

    def _joined(self, names: Sequence[str]) -> list[str]:
        keys = [own for own, theirs in self.options.on if own == theirs]
        found = [name for name in names if count_matches(self._other.header, [name])]
        return [name for name in found if not count_matches(keys, [name])]

    def _own(self, names: Sequence[str]) -> list[str]:
        """List those of the names that the parts themselves must have."""
        header, joined = self.parts[0].header, self._joined(names)
        return [name for name in names if name not in joined or count_matches(header, [name])]

    def find(self, names: Sequence[str]) -> list[dict[str, int | str]]:
        return super().find(self._own(names))

    def hold(self, names: Sequence[str]) -> None:
        super().hold([*self._with_tested(names), *self._own_keys])

    def map(
        self, work: Callable[[NamedBatch], _Result], names: Sequence[str], copying: bool = False
    ) -> Iterator[_Result]:
        needed = self._with_tested(names)
        joined = self._joined(needed)
        if self._other.parts:
            self._join.load(joined)

        def prepared(batch: NamedBatch) -> list[_Result]:
            for name in joined:
                rows = slice(batch.start, batch.start + len(next(iter(batch.columns.values()))))
                batch.columns[name] = self._join.column(name, rows, batch.columns.get(name))
            chosen = self._chosen_in(batch, self._where, names) if self._where else batch
            return [work(chosen)] if chosen else []

        self._chosen.clear()
        self._left_out.clear()
        for results in super().map(prepared, self._own(needed) or self._own_keys, copying):
            yield from results

    def _chosen_in(
        self, batch: NamedBatch, where: Condition, names: Sequence[str]
    ) -> NamedBatch | None:
        notation, doubt = batch.notation, batch.notation.ambiguity
        self._chosen[batch.start] = None
        truth = truth_of(where, batch.columns, notation)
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
        row = error.row
        start = max((start for start in self._chosen if start <= row), default=0)
        if (bits := self._chosen.get(start)) is not None:
            row = start + int(_chosen_first(np.unpackbits(bits).view(np.bool_))[row - start])
        is_joined = isinstance(error, CellError) and not self._own([error.column])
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
        totals = sum(len(part.table.skipped_totals) for part in self.parts)
        return RowCounts(0, dropped={"totals": totals}, where=where, join=join)


def _other_table(options: ReadOptions, scratch: ExitStack) -> Dataset:
    """Open the table of `join`. Without one, the dataset has no parts."""
    data, keys = options.join, [key for _, key in options.on]
    if data is None:
        return Dataset([], options)
    if library(data) == "pyspark":
        raise InputError(JOIN_IN_ENGINE, engine="Spark")
    files = list_files(given_paths(data), scratch)
    if isinstance(data, Tally) or any(file.is_tally for file in files):
        raise InputError("A tally holds no rows, so --join cannot take columns from it.")
    options = replace(options, separator=None, no_header=False, progress=None)
    return Dataset(open_parts(files or data, keys, options, scratch), options)


def with_absent_texts(tally: Tally, notation: Notation) -> Tally:
    layout = tally.layout
    texts = filter(None, (layout.where, layout.eligible, *layout.conditions))
    notes = [note for text in texts for note in absent_texts(parse_condition(text), notation)]
    return replace(tally, notes=tuple(dict.fromkeys([*tally.notes, *notes])))


def none_chosen(where: Condition, notation: Notation) -> InputError:
    none = Message("No row meets --where={where:quoted}.", where=where.text)
    return InputError("{said:sentences}", said=[none, *absent_texts(where, notation)])


def _chosen_first(chosen: Bools) -> Ints:
    return np.argsort(~chosen, kind="stable")
