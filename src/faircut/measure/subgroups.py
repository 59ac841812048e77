"""Search the subgroups of a few columns each for those that do worse than everybody else."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, divide, map_threads, pieces
from faircut.core.counts.ladder import BLANK, PEOPLE
from faircut.core.counts.replicates import REPLICATES, replicates_key
from faircut.core.errors import InputError
from faircut.core.limits import Limit
from faircut.core.rates import RATES
from faircut.measure.counts import Counts, MetricValues
from faircut.measure.intervals import ConfidenceLevel, critical_z, differences
from faircut.schema.common import Estimate, int_if_whole
from faircut.schema.scan import MOST_LISTED, Subgroup

MOST_COLUMNS, MOST_SETS, MOST_COMBINATIONS = 50, 25_000, 5_000_000
LEFT_OUT = 2 * (BLANK + 1)  # This cell follows those of each decision and outcome.
_CELLS = LEFT_OUT + 1
_WITH_REPLICATES = 2_000  # So many subgroups are counted by replicate at once, in 30 MB.
_Sums = Mapping[str, Floats]


class Coded(NamedTuple):
    """These are some rows. Each has a code in each column, and adds 1 where a sum is None."""

    codes: Sequence[Ints]
    cell: Ints
    replicate: Ints
    sums: Sequence[Floats | None]

    def take(self, rows: Ints) -> "Coded":
        sums = [None if addends is None else addends[rows] for addends in self.sums]
        return Coded([own[rows] for own in self.codes], self.cell[rows], self.replicate[rows], sums)


def column_sets(columns: int, depth: int) -> list[tuple[int, ...]]:
    """The empty set comes first, so that subgroup 0 is everybody."""
    if not 0 < columns <= MOST_COLUMNS:
        raise InputError(
            "Name from 1 to {limit} columns with --group; got {columns}.",
            limit=MOST_COLUMNS,
            columns=columns,
        )
    sizes = range(min(depth, columns) + 1)
    _check_size(sum(math.comb(columns, size) for size in sizes[1:]), MOST_SETS, "columns")
    return [chosen for size in sizes for chosen in combinations(range(columns), size)]


def _check_size(size: int, limit: int, things: str) -> None:
    if size > limit:
        raise InputError(
            "The search would count {size:,} combinations of {things}, and the limit is "
            "{limit:,}. Give a lower --depth, or fewer or coarser columns.",
            size=size,
            things=things,
            limit=limit,
        )


class Subgroups:
    """Every combination of values in each set of columns has a number, set after set."""

    def __init__(
        self,
        rows: Iterable[Coded],
        names: Mapping[str, Sequence[str | None]],
        sets: Sequence[tuple[int, ...]],
        keys: Sequence[str],
        progress: Callable[[str], None],
    ) -> None:
        self._rows, self._names, self._sets = rows, list(names.items()), sets
        self._shapes = [[len(self._names[at][1]) for at in chosen] for chosen in sets]
        _check_size(sum(map(math.prod, self._shapes[1:])), MOST_COMBINATIONS, "values")
        self._starts = np.cumsum([0, *map(math.prod, self._shapes)])
        self._keys, self._progress = keys, progress

    def _slots(self, batch: Coded, chosen: int) -> Ints:
        size = math.prod(self._shapes[chosen]) * _CELLS
        slots = np.zeros(len(batch.cell), np.min_scalar_type(size))
        for column, values in zip(self._sets[chosen], self._shapes[chosen], strict=True):
            slots *= values
            slots += batch.codes[column]
        return slots

    def _sets_of(self, subgroups: Ints) -> Ints:
        return self._starts.searchsorted(subgroups, "right") - 1

    def sums(self, subgroups: Ints | None = None, listed: Sequence[int] = ()) -> _Sums:
        """Count everybody, or only those whom the last of the `listed` adds to the others."""
        subgroups = np.arange(self._starts[-1]) if subgroups is None else subgroups
        tables = np.zeros((len(self._keys), self._starts[-1] * _CELLS))

        def add(batch: Coded, chosen: int) -> None:
            slots, ends = self._slots(batch, chosen), self._starts[chosen : chosen + 2] * _CELLS
            slots *= _CELLS
            slots += batch.cell
            for table, addends in zip(tables[:, slice(*ends)], batch.sums, strict=True):
                table += np.bincount(slots, addends, len(table))

        sets, done = np.unique(self._sets_of(subgroups)).tolist(), 0
        for batch in self._rows:
            done += len(batch.cell)
            self._progress(f"Counting subgroups up to row {done:,}")
            if listed:
                *others, last = (self._holds(subgroup, batch) for subgroup in listed)
                batch = batch.take(np.flatnonzero(last & ~np.any(others, axis=0)))
            map_threads(partial(add, batch), sets, len(batch.cell) * len(sets))
        return dict(zip(self._keys, map(_by_cell, tables), strict=True))

    def _holds(self, subgroup: int, batch: Coded) -> Bools:
        chosen = int(self._sets_of(np.array(subgroup)))
        return np.asarray(self._slots(batch, chosen) == int(subgroup - self._starts[chosen]))

    def replicates(self, subgroups: Ints) -> Floats:
        place = np.full(self._starts[-1], -1)
        place[subgroups] = np.arange(len(subgroups))
        table = np.zeros(len(subgroups) * REPLICATES * _CELLS)
        for batch in self._rows:
            for chosen in np.unique(self._sets_of(subgroups)).tolist():
                places = place[self._starts[chosen] :].take(self._slots(batch, chosen))
                rows, people = np.flatnonzero(places >= 0), batch.sums[0]
                slots = (places[rows] * REPLICATES + batch.replicate[rows]) * _CELLS
                np.add.at(table, slots + batch.cell[rows], 1.0 if people is None else people[rows])
        return _by_cell(table).reshape(len(subgroups), REPLICATES, 2, BLANK + 1)

    def label(self, subgroup: int) -> dict[str, str | None]:
        chosen = int(self._sets_of(np.array(subgroup)))
        codes = np.unravel_index(subgroup - self._starts[chosen], self._shapes[chosen])
        columns = [self._names[at] for at in self._sets[chosen]]
        return {name: values[code] for (name, values), code in zip(columns, codes, strict=True)}


def _by_cell(table: Floats) -> Floats:
    return table.reshape(-1, _CELLS)[:, :LEFT_OUT].reshape(-1, 2, BLANK + 1)


def _without(whole: Floats, part: Floats) -> Floats:
    """What rounding leaves of a sum of fractions is nobody."""
    return np.where(whole - part > 1e-12 * whole, whole - part, 0)


def _take(sums: _Sums, rows: Ints | slice) -> _Sums:
    return {key: values[rows] for key, values in sums.items()}


def _sides(sums: _Sums) -> tuple[Counts, Counts]:
    """Count the subgroups, and everybody else for each. The first row is everybody."""
    everybody = Counts(_take(sums, slice(1)))
    rest = {key: _without(values[:1], values[1:]) for key, values in sums.items()}
    return Counts(_take(sums, slice(1, None)), everybody), Counts(rest, everybody)


class Search:
    """Intervals hold for all the subgroups at once, by Bonferroni's rule."""

    def __init__(
        self, subgroups: Subgroups, metric: str, adverse: bool, least: float, confidence: float
    ) -> None:
        self._subgroups, self._sums, self._least = subgroups, subgroups.sums(), least
        self._metric, self._rate = metric, "accuracy" if metric == "error_rate" else metric
        is_bad = {"selection_rate": adverse, "base_rate": adverse, "rejection_rate": not adverse}
        self.higher_is_worse = is_bad.get(metric, metric in ("error_rate", "fnr", "fpr"))
        everybody = Counts(self._sums)
        among = RATES[self._rate].parts(everybody.cells(known=RATES[self._rate].needs_outcomes))[1]
        is_judged = (among > 0) & (_without(among[:1], among) > 0)
        self.searched = np.flatnonzero(is_judged & Limit("min", least).keeps(everybody.heads))
        self._level = ConfidenceLevel(critical_z(confidence, len(self.searched)), True)
        self._effects = np.ones((2, len(among)))  # Repeated people divide each side's trials so.

    def rate(self, counts: Counts, effect: Floats | float = 1) -> MetricValues:
        found = counts[self._rate]
        assert found.parts
        assert found.binomial
        hits, among = found.parts
        hits = hits if self._metric == self._rate else among - hits
        share, trials = divide(hits, among), found.binomial[1] / effect
        return MetricValues.proportion(self._metric, share, trials, parts=(hits, among))

    def _rates(self, subgroups: Ints, sums: _Sums) -> Iterator[MetricValues]:
        return map(self.rate, _sides(_take(sums, np.r_[0, subgroups])), self._effects[:, subgroups])

    def _difference(self, own: MetricValues, rest: MetricValues) -> Floats:
        ends = own.intervals(self._level), rest.intervals(self._level)
        return differences(*ends, own.value - rest.value)

    def _sure_harm(self, own: MetricValues, rest: MetricValues) -> Floats:
        _, low, high = self._difference(own, rest)
        return np.asarray(low if self.higher_is_worse else -high)

    def _harms(self, subgroups: Ints, sums: _Sums) -> Floats:
        parts = (subgroups[piece] for piece in pieces(len(subgroups)))
        return np.concatenate([[], *(self._sure_harm(*self._rates(part, sums)) for part in parts)])

    def _design_effects(self, sums: _Sums) -> list[Floats]:
        """Among thousands of subgroups, some have a few people who agree with each other by chance.

        So one person's rows are taken to be at least as alike in a subgroup as they are overall.
        """
        known = RATES[self._rate].needs_outcomes
        each = Counts(_take(sums, slice(1))), *_sides(sums)
        overall, *effects = (counts.effect_on(self._rate) for counts in each)
        usual, *repeats = (
            divide(counts.effective_rows(known=known), counts.effective_people(known=known)) - 1
            for counts in each
        )
        alike = np.nan_to_num(divide(overall - 1, usual)).clip(0, 1)
        return [np.fmax(own, 1 + alike * more) for own, more in zip(effects, repeats, strict=True)]

    def findings(self, *, repeated: bool) -> list[Subgroup]:
        """List the worst, take its people away, and go on with those that are still worse."""
        sums, listed = self._sums, list[int]()
        worse = self.searched[self._harms(self.searched, sums) > 0]
        # Repeated people only widen an interval, so no other subgroup needs its replicates.
        for piece in pieces(len(worse), _WITH_REPLICATES) if repeated else ():
            rows = np.r_[0, worse[piece]]
            apart = {replicates_key(PEOPLE): self._subgroups.replicates(rows)}
            self._effects[:, rows[1:]] = self._design_effects({**_take(sums, rows), **apart})
        while len(worse := worse[(harms := self._harms(worse, sums)) > 0]):
            listed.append(int(worse[harms[harms > 0].round(12).argmax()]))
            if len(listed) == MOST_LISTED:
                break
            explained = self._subgroups.sums(np.r_[0, worse], listed)
            sums = {key: _without(sums[key], explained[key]) for key in sums}
        found = np.array(listed, np.intp)
        order = np.argsort(-self._harms(found, self._sums), kind="stable")
        return [self._described(subgroup) for subgroup in found[order, None]]

    def _described(self, subgroup: Ints) -> Subgroup:
        own, rest = self._rates(subgroup, self._sums)
        value, low, high = self._difference(own, rest)[:, 0].tolist()
        assert own.parts
        return Subgroup(
            group=self._subgroups.label(int(subgroup[0])),
            n=int_if_whole(self._sums[PEOPLE][subgroup].sum()),
            cases=int_if_whole(own.parts[0][0]),
            among=int_if_whole(own.parts[1][0]),
            value=float(own.value[0]),
            rest=float(rest.value[0]),
            difference=Estimate(value, low, high),
        )

    def could_miss(self, everybody: Counts) -> float | None:
        """Return the gap that is found nine times in ten, if a tenth of the people have it."""
        overall = self.rate(everybody).binomial
        assert overall
        share, trials = overall
        sign = 1 if self.higher_is_worse else -1
        true = share + (self.higher_is_worse - share) * np.geomspace(1e-5, 1, 2000)
        seen = (true - sign * critical_z(0.8) * np.sqrt(true * (1 - true) * 10 / trials)).clip(0, 1)
        own = MetricValues.proportion("", seen, trials / 10)
        found = self._sure_harm(own, MetricValues.proportion("", share, 0.9 * trials)) > 0
        is_searched = everybody.heads[0] / 10 >= self._least
        return float(abs(true - share)[found][0]) if found.any() and is_searched else None
