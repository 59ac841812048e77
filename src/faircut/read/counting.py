"""Count a dataset batch by batch, and again inside the bins that turn out to be too wide."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import msgspec
import numpy as np

from faircut.core.arrays import Bools, Floats
from faircut.core.counts.ladder import PEOPLE, Ladder
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.thresholds import Scale, top_of
from faircut.read import limits
from faircut.read.columns import source_columns
from faircut.read.counts import Counts, join
from faircut.read.entries import too_many_combinations
from faircut.read.formats.dataset import Dataset, NamedBatch
from faircut.read.grid import Grid, Span, Split
from faircut.read.options import ReadOptions
from faircut.read.people import REPLICATE, Hashes, Ids, by_replicate, hash_ids, replicate_of
from faircut.read.rows import check_rows, formula_values
from faircut.read.survey import CHANGED, Calendar, count_in_strata, people_by_value, with_periods
from faircut.values.cells import take_rows
from faircut.values.numbers import read_numbers

# This counts the rows inside some spans on a grid, and gives None if there are too many levels.
Recount: TypeAlias = Callable[[Grid, Sequence[Span]], Counts | None]
_CROWDED_SHARE = 0.02


def count_dataset(dataset: Dataset, asked: Layout, ahead: Sequence[Layout] = ()) -> Tally:
    """The layouts `ahead` are counted in the same pass, and kept for later readings."""
    options = dataset.options
    for layout in (asked, *ahead):
        dataset.find(source_columns(layout))

    def count(layout: Layout) -> Tally:
        others = [msgspec.structs.replace(other, bins=layout.bins) for other in ahead]
        first_count = partial(_first_count, dataset, calendar, [layout, *others])
        return refined_tally(first_count, partial(_recount, dataset, calendar, layout), options)

    with dataset.placing_errors():
        if asked.period or asked.given:  # These take a first look, and then a count.
            dataset.hold(source_columns(asked))
        calendar = Calendar(dataset, asked) if asked.period else None
        people_by = partial(people_by_value, dataset, asked)
        tally = count_in_strata(asked, count, people_by, dataset.notation, options)
    return with_periods(tally, calendar.periods) if calendar else tally


def _first_count(dataset: Dataset, calendar: Calendar | None, layouts: Sequence[Layout]) -> Counts:
    """Return the counts of the first layout, and keep those of the others."""
    options, in_memory = dataset.options, dataset.parts[0].table.in_memory
    grid = Grid.exact_at(options.exact_at, options.fineness)
    for its_grid, known in options.first.ahead:
        if (its_grid, known.layout) == (grid, layouts[0]) and options.sample == 1:
            return known
    if len(layouts) > 1:
        options.first.ahead.clear()
    totals, ids = [_Total(grid, keeps_rows=in_memory) for _ in layouts], None
    if layouts[0].id:
        ids, coarser = Ids(), replicate_grid(grid, options)
        totals += [_Total(coarser, is_quick=options.only_there) for _ in layouts]
    finished = _count_in_one_pass(dataset, calendar, layouts, totals, ids)
    if not finished:
        raise dataset.no_rows()
    dataset.notation.refuse_ambiguity()
    found = [replace(counts, ends=dataset.notation.ends) for counts in finished[: len(layouts)]]
    if ids:
        pairs, people = zip(found, finished[len(layouts) :], strict=True), ids.count()
        found = [replace(counts, replicated=(apart, people)) for counts, apart in pairs]
    if len(layouts) > 1:
        options.first.ahead += [(grid, counts) for counts in found]
    return found[0]


def _recount(
    dataset: Dataset, calendar: Calendar | None, layout: Layout, grid: Grid, spans: Sequence[Span]
) -> Counts | None:
    totals = [_Total(grid, is_binned=True)]
    for counts in _count_in_one_pass(dataset, calendar, [layout], totals, spans=spans):
        return counts if counts.grid == grid else None
    raise InputError(CHANGED)


def _count_in_one_pass(
    dataset: Dataset,
    calendar: Calendar | None,
    layouts: Sequence[Layout],
    totals: Sequence["_Total"],
    ids: Ids | None = None,
    spans: Sequence[Span] = (),
) -> list[Counts]:
    """Fill a total for each layout and then, with `ids`, one for each by replicate."""
    options, id_column = dataset.options, str(layouts[0].id)

    def count(batch: NamedBatch) -> tuple[list[Counts], Hashes | None]:
        columns, plain, apart = _inside(batch, layouts[0], spans, options.sample), [], []
        if not columns:
            return [], None
        if calendar:
            columns = columns | {calendar.name: calendar.periods_in(columns[calendar.name])}
        hashes = hash_ids(columns[id_column], id_column) if ids else None
        for layout in layouts:
            rows = check_rows(columns, layout, batch.notation, options.drop_missing)
            plain.append(Counts.of(rows, layout, batch.start))
            if hashes is not None:
                rows = replace(rows, keys=rows.keys | {REPLICATE: replicate_of(hashes)})
                apart.append(Counts.of(rows, by_replicate(layout), batch.start))
        return list(map(_Total.prepared, totals, plain + apart)), hashes

    names = dict.fromkeys(name for layout in layouts for name in source_columns(layout))
    for parts, hashes in dataset.map(count, list(names)):
        for total, part in zip(totals, parts, strict=False):
            total.add(part)
        if ids and hashes is not None:
            ids.add(hashes)
    return [counts for total in totals for counts in total.finished()]


def replicate_grid(grid: Grid, options: ReadOptions) -> Grid:
    """At thresholds that are known beforehand, a dozen ranges of score show how rows repeat."""
    return replace(grid, fineness=2**-7) if options.only_there else grid


class _Total:
    """This keeps rows while they fit in memory, then sums by score, and at last sums by bin."""

    def __init__(
        self,
        grid: Grid,
        *,
        keeps_rows: bool = False,
        is_binned: bool = False,
        is_quick: bool = False,
    ) -> None:
        self._most_rows = limits.QUICK_ROWS if is_quick else limits.EXACT_ROWS
        self._few_levels = (
            min(limits.FEW_LEVELS, self._most_rows // 2) if is_quick else limits.FEW_LEVELS
        )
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
        if not (self._is_summing or self._keeps_rows) and self._rows > self._most_rows:
            self._is_summing = True
            # Some of the scores usually show that bins are due, which spares sorting them all.
            step = 1 + self._most_rows // (1 + 2 * self._few_levels)
            some = np.sort(np.concatenate([part.levels.low[::step] for part in self._held]))
            if counts.layout.score and np.count_nonzero(some[1:] > some[:-1]) >= self._few_levels:
                self._grid = self._first_grid
            self._join()
        elif self._unjoined > limits.MOST_LEVELS:
            self._join()

    def finished(self) -> list[Counts]:
        """List the one total, or nothing if no row came."""
        if self._held:
            self._join()
        return self._held

    def _join(self) -> None:
        held, self._unjoined = self._held, 0
        if self._is_summing:
            held = [part.summed(self._grid) if part.levels.high is None else part for part in held]
        total = join(held)
        self._held = [total]
        if len(total.entries.rows) > limits.MOST_LEVELS and not self._keeps_rows:
            raise too_many_combinations(total.layout)
        while self._is_summing:
            total = self._held[0] = total.summed(self._grid)
            most = limits.MOST_LEVELS if self._grid else self._few_levels
            if len(total.levels) <= most or total.layout.score is None:
                break
            self._grid = self._grid.coarser() if self._grid else self._first_grid


def _inside(
    batch: NamedBatch, layout: Layout, spans: Sequence[Span], sample: float
) -> dict[str, Any]:
    """Take the sample's rows whose score lies in a span, if any is given. A blank counts as 0."""
    columns, name = batch.columns, str(layout.score)
    if not spans and sample == 1:
        return columns
    if name in layout.formulas:
        score = formula_values(columns, layout, batch.notation, drop_missing=True)[name]
    else:
        score = read_numbers(columns[name], name, batch.notation)[0]
    inside = _in_spans(score, spans or [(-np.inf, np.inf)])
    if any(low <= 0 <= high for low, high in spans):
        inside |= np.isnan(score)
    if sample < 1:
        inside &= score % 1 < sample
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
        grid, ladder, splits = counts.grid, tally.scored.overall, []
        if rounds < 2 and grid.fineness == options.fineness:
            splits = _crowded_bins(ladder, grid.fineness)
        if options.exact_median and not splits:
            splits = _into_single_scores(ladder, _middle_levels(ladder))
        if options.exact_top and not splits:
            capacity, reverse = options.exact_top
            ladder = tally.ranked(reverse).overall
            level = top_of(ladder, capacity, Scale(reverse)).open_bin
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
        raise InputError(CHANGED)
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
