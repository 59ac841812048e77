"""Settle what a first look at a column must decide: the bins of strata, and the periods of dates.

Each value of a numeric `given` column is a stratum if most people then have somebody of another
group to be compared with. Otherwise it is cut into fifths, unless it holds ids.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec
import numpy as np

from faircut.core.arrays import Bools, Floats
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Note
from faircut.core.spelling import is_named_like_ids
from faircut.read import limits
from faircut.read.columns import people_column
from faircut.read.entries import TooMany
from faircut.read.formats.dataset import Dataset, NamedBatch
from faircut.read.formats.table import HEAD_ROWS
from faircut.read.options import ReadOptions
from faircut.values.cells import CellError, Distinct, cell_text, distinct, library, take_rows
from faircut.values.dates import MOST_DATES, Periods, distinct_days, read_periods
from faircut.values.numbers import NOT_A_NUMBER, Notation, read_numbers, shortest_decimals

CHANGED = "The data changed between two readings. Save them to a file, or cache the frame."
_FEW_VALUES = 20  # Up to here, each value is a stratum of its own.
_FIRST_SERIAL = 1_000
_CROWD = 5  # So many people with one number, and all of one group, share an id and not a measure.
_QUANTILES = np.arange(1, 5) / 5
TOO_MANY_FOR_QUANTILES = (
    "{column!r} has more than {limit:,} values, which is the limit for finding quantiles outside "
    "memory. Give the edges with --bins."
)


class _Numbers(NamedTuple):
    """This describes a column of many numbers."""

    fifths: tuple[float, ...]
    are_ids: bool
    number_rows: bool  # Each is one row's, and they run on with few gaps.
    are_sparse: bool  # It is plain without counting them apart that few could be compared.
    are_crowded: bool


def count_in_strata(
    asked: Layout,
    count: Callable[[Layout], Tally],
    people_by: Callable[[str], tuple[object, Floats | None]],
    notation: Notation,
    options: ReadOptions,
) -> Tally:
    """Count the data, with bins for each `given` column that needs them.

    `people_by(name)` gives the column's raw values, and the people under each, or None
    for one each. A value may be repeated. A column that is listed with no edges stays whole.
    """
    if options.focus and options.first.counts:
        return count(options.first.counts.layout)
    settled = (*asked.bins, *asked.group, *asked.segment, asked.label, asked.decision)
    columns = {
        name: numbers
        for name in asked.given
        if name not in settled
        and (numbers := many_numbers(*people_by(name), name, asked, notation))
        and not numbers.are_ids
    }

    def count_cutting(names: Collection[str]) -> Tally:
        bins = {name: edges for name, edges in asked.bins.items() if edges}
        bins |= {name: columns[name].fifths for name in names}
        return count(msgspec.structs.replace(asked, bins=bins))

    sparse = [name for name, numbers in columns.items() if numbers.are_sparse]
    if len(sparse) == len(columns):
        return count_cutting(sparse)
    try:
        apart = count_cutting(sparse)
    except TooMany:
        return count_cutting(columns)
    if _most_are_compared(apart, asked.given):
        return apart
    alone = [name for name in columns if not _most_are_compared(apart, [name])]
    measures = [name for name in columns if name not in alone or not columns[name].are_crowded]
    return apart if measures == sparse else count_cutting(measures)


def _most_are_compared(tally: Tally, columns: Sequence[str]) -> bool:
    """Say whether most people share their values in these columns with another group."""
    packed, groups = tally.packed, range(len(tally.layout.group))
    positions = [tally.layout.categories.index(name) for name in columns]
    cells, places = packed.key_codes.distinct([*groups, *positions])
    people = np.bincount(places, packed.totals(packed.levels.people.sum(axis=0))) * cells.known
    strata = cells.distinct(range(len(groups), len(groups) + len(positions)))[1]
    is_mixed = np.bincount(strata, people > 0) > 1
    return bool(2 * people[is_mixed[strata]].sum() > people.sum())


def _as_numbers(
    column: object, name: str, layout: Layout, notation: Notation
) -> tuple[Floats, bool] | None:
    """This only asks whether they are numbers. An ambiguous one is refused when it is binned."""
    for attempt in (replace(notation), Notation(".", missing=notation.missing)):
        try:
            return read_numbers(column, name, attempt, layout.unknown)
        except CellError as error:
            if error.problem == NOT_A_NUMBER:
                break
    return None


def many_numbers(
    column: object, people: Floats | None, name: str, layout: Layout, notation: Notation
) -> _Numbers | None:
    if (numbers := _as_numbers(column, name, layout, notation)) is None:
        return None
    values, float32 = numbers
    weights = np.ones(len(values)) if people is None else people
    known = np.isfinite(values) & (weights > 0) & np.isfinite(weights)
    if len(np.unique(values[known])) <= _FEW_VALUES:  # This is far quicker without the codes.
        return None
    levels, codes = np.unique(values[known], return_inverse=True)
    sizes = np.bincount(codes, weights[known])
    reached = np.cumsum(sizes)
    # The margin keeps an exact fifth on one side, however its sum was rounded.
    positions = reached.searchsorted(_QUANTILES * reached[-1] * (1 + 1e-9), side="right")
    edges = levels[np.unique(positions.clip(1, len(levels) - 1))]
    are_whole = not (levels % 1).any()

    def most_are_in(chosen: Bools) -> bool:  # Survey weights do not say how many share a value.
        return layout.weight is None and 2 * sizes[chosen].sum() > reached[-1]

    return _Numbers(
        fifths=tuple((shortest_decimals(edges, float32) + 0.0).tolist()),
        are_ids=are_whole and (_are_serial(levels) or is_named_like_ids(name)),
        number_rows=bool(are_whole and sizes.max() == 1 and np.ptp(levels) < 2 * len(levels)),
        are_sparse=len(levels) > limits.MOST_STRATA or not layout.group or most_are_in(sizes == 1),
        are_crowded=are_whole and most_are_in(sizes >= _CROWD),
    )


def _are_serial(levels: Floats) -> bool:
    """Whole numbers of four or more digits, all of one length and with few gaps, are codes."""
    first, last = int(levels[0]), int(levels[-1])
    same_length = len(str(first)) == len(str(last))
    return first >= _FIRST_SERIAL and same_length and last - first < 2 * len(levels)


def as_counted(layout: Layout) -> Layout:
    """Return the layout that counts more rows into the same strata as a saved tally has."""
    return msgspec.structs.replace(layout, bins=dict.fromkeys(layout.given, ()) | layout.bins)


def with_quantile_notes(tally: Tally, asked: Layout) -> Tally:
    """Add a note for each column that was cut into bins that the user did not ask for."""
    notes = [
        Note(
            "cut_into_quantiles",
            "{column!r} has many values, so it was cut into {bins} quantile bins, at "
            "{edges:numbers}. Choose other edges with --bins.",
            column=name,
            bins=len(edges) + 1,
            edges=list(edges),
        )
        for name, edges in tally.layout.bins.items()
        if name not in asked.bins
    ]
    return replace(tally, notes=(*tally.notes, *notes)) if notes else tally


def with_periods(tally: Tally, periods: Periods) -> Tally:
    remainder = msgspec.structs.replace(tally.remainder, last_days=periods.last_days)
    return replace(tally, remainder=remainder, notes=(*tally.notes, *periods.notes))


class Calendar:
    """Whether 3/4 is in March depends on the other dates, so all are read before the counting."""

    def __init__(self, dataset: Dataset, layout: Layout) -> None:
        (self.name,), self._every = layout.period, layout.every
        self._only: Distinct | None = None  # The days of a table that is one batch are kept.
        first_rows: dict[object, int] = {}

        def days(batch: NamedBatch) -> tuple[int, Distinct]:
            return batch.start, self._days(batch.columns[self.name])

        for batches, (start, found) in enumerate(dataset.map(days, [self.name])):
            for day, row in zip(found.values, found.first_rows().tolist(), strict=True):
                first_rows.setdefault(day, start + row)
            self._only = None if batches else found
            if len(first_rows) > MOST_DATES:
                break
        listed = sorted(first_rows, key=first_rows.__getitem__)
        try:
            self.periods = read_periods(listed, layout, dataset.options.date_format)
        except CellError as error:
            raise error.at(first_rows[listed[error.row]]) from None
        self._names = dict(zip(map(cell_text, listed), self.periods.names, strict=True))

    def _days(self, column: object) -> Distinct:
        """Return the distinct values, without times of day where none matter."""
        if self._every:
            return distinct_days(column, self.name)
        return distinct(column, self.name).occurring()

    def periods_in(self, column: Any) -> Distinct:
        days = self._only if self._only and len(self._only) == len(column) else self._days(column)
        try:
            return days.mapped([self._names[cell_text(day)] for day in days.values])
        except KeyError:
            raise InputError(CHANGED) from None


def people_by_value(dataset: Dataset, layout: Layout, name: str) -> tuple[object, Floats | None]:
    """Return a column's raw values, which may repeat, and the people under each or None for one."""
    weight, most = people_column(layout), limits.MOST_QUANTILE_VALUES

    def read(batch: NamedBatch) -> tuple[Any, Floats | None]:
        people = read_numbers(batch.columns[weight], weight, batch.notation)[0] if weight else None
        return batch.columns[name], people

    batches = dataset.map(read, [name, weight] if weight else [name])
    head = list(islice(batches, 1))
    first = take_rows(head[0][0], np.arange(min(len(head[0][0]), HEAD_ROWS))) if head else None
    if first is None or _as_numbers(first, name, layout, dataset.notation) is None:
        return [], None
    head += islice(batches, 1)
    if len(head) == 1:
        return head[0]
    import pyarrow as pa

    from faircut.values import arrow

    def joined(tables: list[Any]) -> Any:
        if len({table.schema for table in tables}) > 1:
            as_text = pa.schema({"value": pa.large_string(), "people": pa.float64()})
            tables = [table.cast(as_text) for table in tables]
        table = pa.concat_tables(tables)
        if len(table) > most:
            table = table.group_by("value").aggregate([("people", "sum")])
        if len(table) > most:
            raise InputError(TOO_MANY_FOR_QUANTILES, column=name, limit=most)
        return table.rename_columns(["value", "people"])

    held: list[Any] = []
    for column, people in chain(head, batches):
        column = (
            arrow.plain(column) if library(column) == "pyarrow" else arrow.as_text(column, name)
        )
        people = np.ones(len(column)) if people is None else np.nan_to_num(people)
        columns = [column, arrow.from_numpy(people)]
        held.append(pa.Table.from_arrays(columns, ["value", "people"]))
        if sum(map(len, held[1:])) > most:
            held = [joined(held)]
    table = joined(held)
    return table[0], arrow.to_numpy(table[1])
