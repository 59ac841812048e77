"""Count a dataset batch by batch, and again inside the bins that turn out to be too wide."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np

from faircut.core.arrays import Bools, Floats
from faircut.core.capacity import top_of
from faircut.core.counts.ladder import PEOPLE, Ladder
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.thresholds import Scale
from faircut.read import limits
from faircut.read.columns import people_column, source_columns
from faircut.read.counts import Counts, join
from faircut.read.entries import too_many_combinations
from faircut.read.formats.dataset import Dataset, NamedBatch
from faircut.read.grid import Grid, Span, Split
from faircut.read.options import ReadOptions
from faircut.read.periods import days_of, periods_of, with_periods
from faircut.read.quantiles import TOO_MANY_FOR_QUANTILES, as_numbers, count_in_strata
from faircut.read.rows import check_rows, formula_values
from faircut.values.cells import CellError, cell_text
from faircut.values.columns import library
from faircut.values.distinct import Distinct, distinct, take_rows
from faircut.values.numbers import read_numbers
from faircut.values.periods import MOST_DATES, Periods

# This counts the rows inside some spans on a grid, and gives None if there are too many levels.
Recount: TypeAlias = Callable[[Grid, Sequence[Span]], Counts | None]
_CROWDED_SHARE = 0.02
_CHANGED = "The data changed between two readings. Save them to a file, or cache the frame."


def count_dataset(dataset: Dataset, asked: Layout) -> Tally:
    for part in dataset.parts:
        part.find(source_columns(asked))
    with dataset.placing_errors():
        calendar = _Calendar(dataset, asked) if asked.period else None
        tally = count_in_strata(
            asked,
            partial(_count, dataset, calendar),
            partial(_people_by_value, dataset, asked),
            dataset.notation,
            dataset.options,
        )
    return with_periods(tally, calendar.periods) if calendar else tally


def _count(dataset: Dataset, calendar: "_Calendar | None", layout: Layout) -> Tally:
    options = dataset.options

    def count(total: _Total, spans: Sequence[Span] | None = None) -> Counts | None:
        def count_batch(batch: NamedBatch) -> Counts | None:
            columns = batch.columns if spans is None else _inside(batch, layout, spans)
            if not columns:
                return None
            if calendar:
                columns = columns | {calendar.name: calendar.periods_in(columns[calendar.name])}
            rows = check_rows(columns, layout, batch.notation, options.drop_missing)
            return total.prepared(Counts.of(rows, layout, batch.start))

        for counts in filter(None, dataset.map(count_batch, source_columns(layout))):
            total.add(counts)
        return total.finished()

    def recount(grid: Grid, spans: Sequence[Span]) -> Counts | None:
        if (counts := count(_Total(grid, is_binned=True), spans)) is None:
            raise InputError(_CHANGED)
        return counts if counts.grid == grid else None

    def first_count() -> Counts:
        grid = Grid.exact_at(options.exact_at, options.fineness)
        if (counts := count(_Total(grid, keeps_rows=dataset.parts[0].table.in_memory))) is None:
            raise dataset.no_rows()
        dataset.notation.refuse_ambiguity()
        return replace(counts, ends=dataset.notation.ends)

    return refined_tally(first_count, recount, options)


class _Total:
    """This keeps rows while they fit in memory, then sums by score, and at last sums by bin."""

    def __init__(self, grid: Grid, *, keeps_rows: bool = False, is_binned: bool = False) -> None:
        self._first_grid, self._keeps_rows = grid, keeps_rows
        self._grid, self._is_summing = grid if is_binned else None, is_binned
        self._held: list[Counts] = []
        self._rows = self._unjoined = 0

    def prepared(self, counts: Counts) -> Counts:
        """Do the work on one batch that any thread can do."""
        return counts.summed(self._grid) if self._is_summing else counts

    def add(self, counts: Counts) -> None:
        self._held.append(counts)
        self._rows += int(counts.entries.rows.sum())
        self._unjoined += len(counts.levels if self._is_summing else counts.entries.rows)
        if not (self._is_summing or self._keeps_rows) and self._rows > limits.EXACT_ROWS:
            self._is_summing = True
            # The first scores usually show that bins are due, which spares sorting them all.
            first = np.concatenate([part.levels.low for part in self._held])[
                : 2 * limits.FEW_LEVELS
            ]
            if counts.layout.score and len(np.unique(first)) > limits.FEW_LEVELS:
                self._grid = self._first_grid
            self._join()
        elif self._unjoined > limits.MOST_LEVELS:
            self._join()

    def finished(self) -> Counts | None:
        if self._held:
            self._join()
        return self._held[0] if self._held else None

    def _join(self) -> None:
        held, self._unjoined = self._held, 0
        if self._is_summing:
            held = [part.summed(self._grid) if part.levels.high is None else part for part in held]
        self._held = [total := join(held)]
        if len(total.entries.rows) > limits.MOST_LEVELS and not self._keeps_rows:
            raise too_many_combinations(total.layout)
        while self._is_summing:
            self._held = [total := total.summed(self._grid)]
            most = limits.MOST_LEVELS if self._grid else limits.FEW_LEVELS
            if len(total.levels) <= most or total.layout.score is None:
                break
            self._grid = self._grid.coarser() if self._grid else self._first_grid


def _inside(batch: NamedBatch, layout: Layout, spans: Sequence[Span]) -> dict[str, Any]:
    """Take the rows whose score lies in a span. A blank score was counted as 0."""
    columns, name = batch.columns, str(layout.score)
    if name in layout.formulas:
        score = formula_values(columns, layout, batch.notation, drop_missing=True)[name]
    else:
        score = read_numbers(columns[name], name, batch.notation)[0]
    inside = _in_spans(score, spans)
    if any(low <= 0 <= high for low, high in spans):
        inside |= np.isnan(score)
    rows = np.flatnonzero(inside)
    return {name: take_rows(columns[name], rows) for name in columns} if len(rows) else {}


def _in_spans(score: Floats, spans: Iterable[Span]) -> Bools:
    inside = np.zeros(len(score), np.bool_)
    for low, high in spans:
        inside |= (score >= low) & (score <= high)
    return inside


def refined_tally(
    first_count: Callable[[], Counts], recount: Recount, options: ReadOptions
) -> Tally:
    """Count on the standard grid, and again only where it turns out not to suit the data."""
    first = options.first.counts
    if options.focus and first and first.grid:
        finer = _recounted(first, first.grid.zoomed(), options.focus, recount)
        return (finer or first).tally(options.drop_missing)
    counts, rounds = first_count(), 0
    while (tally := counts.tally(options.drop_missing)).binned and counts.grid:
        grid, ladder, splits = counts.grid, tally.overall, []
        if rounds < 2 and grid.fineness == options.fineness:
            splits = _crowded_bins(ladder, grid.fineness)
        if options.exact_median and not splits:
            splits = _into_single_scores(ladder, _middle_levels(ladder))
        if options.exact_top and not splits:
            level = top_of(ladder, options.exact_top[0], Scale(options.exact_top[1])).open_bin
            splits = _into_single_scores(ladder, [] if level is None else [level])
        grid = replace(grid, splits=(*grid.splits, *splits))
        finer = _recounted(counts, grid, [split[:2] for split in splits], recount)
        if finer is None:
            options.first.counts = counts
            break
        counts, rounds = finer, rounds + 1
    return tally


def _recounted(
    counts: Counts, grid: Grid, spans: Sequence[Span], recount: Recount
) -> Counts | None:
    """Count the bins that some spans touch on a finer grid, and put the result in their place."""
    lows, highs = counts.levels.whole_bins()
    ends = [(highs.searchsorted(low), lows.searchsorted(high, "right") - 1) for low, high in spans]
    spans = [(float(lows[first]), float(highs[last])) for first, last in ends if first <= last]
    if not spans or (inside := recount(grid, spans)) is None:
        return None
    replaced = _in_spans(counts.levels.low, spans)
    outside = replace(counts, levels=counts.levels.take(~replaced))
    nobody = np.zeros(len(inside.entries.rows))  # The first reading has counted these rows.
    spliced = join(
        [outside, replace(inside, entries=replace(inside.entries, rows=nobody, people=nobody))]
    )
    before, after = counts.levels.values[PEOPLE][replaced].sum(), inside.levels.values[PEOPLE].sum()
    if abs(before - after) > 1e-10 * before or not spliced.entries.rows.all():
        raise InputError(_CHANGED)
    return spliced if len(spliced.levels) <= limits.MOST_LEVELS else None


def _crowded_bins(ladder: Ladder, fineness: float) -> list[Split]:
    """Find the bins that hold too many people because the scores lie close together."""
    share = ladder.people.sum(axis=0) / ladder.people.sum()
    crowded = _CROWDED_SHARE / fineness**0.5  # The bins of a coarser grid are meant to be fuller.
    return [
        Split.into(
            float(ladder.score[at]), float(ladder.highest[at]), int(share[at] * 2048 * fineness)
        )
        for at in np.flatnonzero((share > crowded) & (ladder.score < ladder.highest))
    ]


def _middle_levels(ladder: Ladder) -> list[int]:
    reached = np.cumsum(ladder.people.sum(axis=0))
    middle = reached[-1] / 2 + np.array([-1, 1]) * min(0.5, reached[-1] * 1e-9)
    return list(np.unique(reached.searchsorted(middle)).tolist())


def _into_single_scores(ladder: Ladder, levels: Sequence[int]) -> list[Split]:
    """A bin of few people is split into single scores. A fuller one needs another round."""
    people = ladder.people.sum(axis=0)
    bins = [(float(ladder.score[at]), float(ladder.highest[at]), people[at]) for at in levels]
    return [
        Split.into(low, high, 2**32 if size < limits.FEW_LEVELS else 2**12)
        for low, high, size in bins
        if low < high
    ]


class _Calendar:
    """Whether 3/4 is in March depends on the other dates, so all are read before the counting."""

    def __init__(self, dataset: Dataset, layout: Layout) -> None:
        (self.name,), self._layout = layout.period, layout
        self._in_memory: Distinct | None = None
        first_rows: dict[object, int] = {}

        def days(batch: NamedBatch) -> tuple[int, Distinct]:
            return batch.start, days_of(batch.columns[self.name], layout)

        for start, found in dataset.map(days, [self.name]):
            for day, row in zip(found.values, found.first_rows().tolist(), strict=True):
                first_rows.setdefault(day, start + row)
            self._in_memory = found if dataset.parts[0].table.in_memory else None
            if len(first_rows) > MOST_DATES:
                break
        listed = sorted(first_rows, key=first_rows.__getitem__)
        try:
            self.periods: Periods = periods_of(listed, layout, dataset.options.date_format)
        except CellError as error:
            raise error.at(first_rows[listed[error.row]]) from None
        self._names = dict(zip(map(cell_text, listed), self.periods.names, strict=True))

    def periods_in(self, column: object) -> Distinct:
        days = self._in_memory or days_of(column, self._layout)
        try:
            names = distinct([self._names[cell_text(day)] for day in days.values], self.name)
        except KeyError:
            raise InputError(_CHANGED) from None
        return Distinct(names.values, names.codes[days.codes])


def _people_by_value(dataset: Dataset, layout: Layout, name: str) -> tuple[object, Floats | None]:
    """Return a column's raw values, which may repeat, and the people under each or None for one."""
    weight = people_column(layout)

    def read(batch: NamedBatch) -> tuple[Any, Floats | None]:
        people = read_numbers(batch.columns[weight], weight, batch.notation)[0] if weight else None
        return batch.columns[name], people

    batches = dataset.map(read, [name, weight] if weight else [name])
    head = list(islice(batches, 1))
    if not head or as_numbers(head[0][0], name, layout, dataset.notation) is None:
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
        if len(table) > limits.MOST_QUANTILE_VALUES:
            table = table.group_by("value").aggregate([("people", "sum")])
            if len(table) > (limit := limits.MOST_QUANTILE_VALUES):
                raise InputError(TOO_MANY_FOR_QUANTILES, column=name, limit=limit)
        return table.rename_columns(["value", "people"])

    held: list[Any] = []
    for column, people in chain(head, batches):
        if library(column) != "pyarrow":
            column = arrow.from_texts(list(map(cell_text, column)))
        people = np.ones(len(column)) if people is None else np.nan_to_num(people)
        columns = [arrow.plain(column), arrow.from_numpy(people)]
        held.append(pa.Table.from_arrays(columns, ["value", "people"]))
        if sum(map(len, held[1:])) > limits.MOST_QUANTILE_VALUES:
            held = [joined(held)]
    table = joined(held)
    return table[0], arrow.to_numpy(table[1])
