"""Keep each row as a few small codes, for a search over more columns than a Tally could cross."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from msgspec import structs

from faircut.core.arrays import Floats, Ints
from faircut.core.counts.ladder import BLANK
from faircut.core.counts.layout import Layout
from faircut.core.counts.sums import sums_of
from faircut.core.counts.tally import lookalike_notes, spelling_notes
from faircut.core.messages import Message
from faircut.core.scopes import MOST_GROUPS
from faircut.core.thresholds import Scale
from faircut.measure.subgroups import LEFT_OUT, Coded
from faircut.read.columns import people_column, source_columns
from faircut.read.counts import group_entries
from faircut.read.entries import IDS_FROM, MOST_RAW_VALUES, named_categories, too_many
from faircut.read.formats.dataset import Dataset, NamedBatch
from faircut.read.people import hash_ids, replicate_of
from faircut.read.rows import check_rows
from faircut.read.survey import many_numbers, people_by_value
from faircut.values.categories import read_results
from faircut.values.cells import CellError, Distinct, cell_text, distinct
from faircut.values.numbers import Notation

FEW_NUMBERS = 30  # So many are taken for codes, as of education, and are not cut into fifths.
_BYTES_IN_MEMORY = 200_000_000  # More codes go to a temporary file that has no name.
_STATE = "(state)"
UNSCORED = 2  # A row's state is this if it lacks a number, and else whether its score selects it.
# A batch has its raw keys, each row's state and replicate, its sums, and its start.
RawBatch = tuple[Mapping[str, Distinct], Ints, Ints, list[Floats], int]


class _Values:
    """This numbers the raw values of a column over all batches, and counts their rows."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = {}
        self.raw: list[Any] = []
        self.first_rows: list[int] = []
        self.rows = np.zeros(0)

    def number(self, column: Distinct, rows: Floats | None, start: int) -> Ints:
        column = column.occurring()
        for value, row in zip(column.values, column.first_rows().tolist(), strict=True):
            if self._codes.setdefault(cell_text(value), len(self.raw)) == len(self.raw):
                self.raw.append(value)
                self.first_rows.append(start + row)
        table = [self._codes[cell_text(value)] for value in column.values]
        codes = np.array(table, np.min_scalar_type(len(self.raw))).take(column.codes)
        self.rows = np.pad(self.rows, (0, len(self.raw) - len(self.rows)))
        self.rows += np.bincount(codes, rows, len(self.raw))
        return codes


class CodedRows:
    """The reader fills this while it counts everybody into a Tally that has no groups."""

    def __init__(self, threshold: float, reverse: bool) -> None:
        self.threshold, self.reverse = threshold, reverse
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._batches, self._results = 0, _Values()
        self.layout, self.notes = Layout(), list[Message]()
        self.columns: dict[str, Distinct] = {}  # Each has its names, and each raw value's code.

    def close(self) -> None:
        self._file.close()

    def cut(
        self,
        layout: Layout,
        names: Iterable[str],
        people_by: Callable[[str], tuple[object, Floats | None]],
        notation: Notation,
    ) -> Layout:
        """Give fifths to those of the named columns that hold many numbers."""
        bins = {name: edges for name, edges in layout.bins.items() if edges}
        for name in (name for name in names if name not in layout.bins):
            found = many_numbers(*people_by(name), name, layout, notation)
            if found and not (found.are_ids or found.number_rows):
                bins[name] = found.fifths
        self.layout = structs.replace(layout, bins=bins)
        return self.layout

    def read(self, dataset: Dataset, asked: Layout) -> Layout:
        def some_values(batch: NamedBatch) -> Iterator[tuple[str, object]]:
            found = {name: distinct(batch.columns[name], name).occurring() for name in met}
            return ((name, raw) for name in met for raw in found[name].values[: FEW_NUMBERS + 2])

        def coded(batch: NamedBatch) -> RawBatch:
            rows = check_rows(batch.columns, layout, batch.notation, dataset.options.drop_missing)
            state: Ints = np.zeros(rows.size, np.uint8)
            replicate = state
            if layout.score:
                bound = Scale(self.reverse, rows.float32).boundary(self.threshold)
                score = rows.numbers[layout.score]
                state = (score <= bound if self.reverse else score >= bound).view(np.uint8)
            for blank in rows.blanks.values():
                state = np.where(blank, np.uint8(UNSCORED), state)
            if layout.id:
                replicate = replicate_of(hash_ids(batch.columns[layout.id], layout.id)).codes
            weight = rows.numbers.get(people_column(layout) or "")
            powers = [power for _, _, power in sums_of(layout, binned=False)]
            sums = [] if weight is None else [weight**power * (weight > 0) for power in powers]
            return rows.keys, state, replicate, sums, batch.start

        met: dict[str, set[object]] = {name: set() for name in asked.group}
        dataset.find(source_columns(asked))
        with dataset.placing_errors():
            dataset.hold(source_columns(asked))
            for pairs in dataset.map(some_values, asked.group):
                for name, raw in pairs:
                    met[name].add(cell_text(raw))
            many = [name for name in met if len(met[name] - {""}) > FEW_NUMBERS]
            people_by = partial(people_by_value, dataset, asked)
            layout = self.cut(asked, many, people_by, dataset.notation)
            return self.fill(dataset.map(coded, source_columns(layout)))

    def fill(self, batches: Iterable[RawBatch]) -> Layout:
        """Keep the batches, and return the layout of the Tally."""
        layout = self.layout
        groups = {name: _Values() for name in layout.group}
        for keys, state, replicate, sums, start in batches:
            results = {name: keys[name] for name in (layout.label, layout.decision) if name}
            results[_STATE] = Distinct(range(UNSCORED + 1), state)
            entries, entry = group_entries(len(state), results, {}, {})
            result = Distinct(list(zip(*entries.keys.values(), strict=True)), entry)
            people = sums[0] if sums else None
            codes = [groups[name].number(keys[name], people, start) for name in groups]
            for array in (codes, self._results.number(result, None, start), replicate, sums):
                np.save(self._file, np.asarray(array))
            self._batches += 1
            if crowded := [name for name in groups if len(groups[name].raw) > MOST_RAW_VALUES]:
                raise too_many(layout, crowded[:1])
        for name, values in groups.items() if self._batches else ():
            self._name(name, values)
        return structs.replace(layout, group=(), bins={})

    def _name(self, name: str, values: _Values) -> None:
        layout, raw = self.layout, Distinct.listing(values.raw)
        try:
            named, spellings = named_categories(layout, name, raw, values.rows)
        except CellError as error:
            raise error.at(values.first_rows[error.row]) from None
        self.columns[name] = named = named.occurring()
        are_ids = len(raw) >= IDS_FROM and not people_column(layout) and values.rows.max() == 1
        if are_ids or len(named.values) > MOST_GROUPS:
            raise too_many(layout, [name])
        self.notes += spelling_notes({name: spellings})
        self.notes += lookalike_notes(layout, {name: spellings})

    @cached_property
    def _cells(self) -> Ints:
        """Return the cell of each raw result. The Tally has refused any that cannot be read."""
        layout, met = self.layout, self._results
        names = [*dict.fromkeys(filter(None, (layout.label, layout.decision))), _STATE]
        columns = dict(zip(names, map(Distinct.listing, zip(*met.raw, strict=True)), strict=True))
        state = np.array(columns[_STATE].values)
        results = read_results(layout, columns, met.rows, [])
        decision = results.values.get(layout.decision or "", state)
        outcome = results.values.get(layout.label or "", 0 * state)
        gone = (state == UNSCORED) | (decision < 0) | results.gone
        cells = decision * (BLANK + 1) + np.where(outcome < 0, BLANK, outcome)
        return np.where(gone, LEFT_OUT, cells).astype(np.uint8)

    def __iter__(self) -> Iterator[Coded]:
        self._file.seek(0)
        for _ in range(self._batches):
            raw, result, replicate, sums = (np.load(self._file) for _ in range(4))
            codes = [
                column.codes.astype(np.min_scalar_type(len(column.values))).take(own)
                for column, own in zip(self.columns.values(), raw, strict=True)
            ]
            yield Coded(codes, self._cells.take(result), replicate, list(sums) or [None])
