"""Find one threshold for each group, by branch and bound over the positions of the bands.

In a region, each group takes its best open cut, which bounds every policy there. If those cuts
break a band, the region is split at a position that neither half can break in the same way. Under
a capacity, choosing one cut from each group is a multiple-choice knapsack.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from faircut.core.arrays import Floats, Ints
from faircut.core.counts.ladder import PEOPLE
from faircut.core.rates import Rate
from faircut.decide.cuts import Cuts
from faircut.decide.problem import Deadline, Mix, Problem, SearchResult, rate_range, traced

_REGIONS_PER_DIVE = 128
_PAIRS_AT_ONCE = 1_000_000


def best_per_group(
    problem: Problem, units: list[Cuts], start: SearchResult, deadline: Deadline
) -> SearchResult:
    """Search from `start`, which is empty or allowed. The limits compare the units themselves."""
    if problem.places < math.inf and deadline.expired():  # Even one bound is then slow.
        most = sum(float(cuts.ceiling.max()) for cuts in units)
        return SearchResult(start.mixes, start.value, most)
    time = deadline.part(0.5 if problem.parts.binned else 1)
    result = _Search(problem, units, start, time, inside_bins=False).run()
    if problem.parts.binned:
        result.bound = _Search(problem, units, result, deadline, inside_bins=True).run().bound
    return result


@dataclass(frozen=True)
class Band:
    """A gap or ratio limit is a band that can slide. Its position is its bottom edge."""

    rate: Rate
    slope: float
    width: float

    def top(self, bottom: float) -> float:
        return bottom * self.slope + self.width

    def bottom(self, top: float) -> float:
        return (top - self.width) / self.slope


class Region(NamedTuple):
    box: list[tuple[float, float]]  # Each band's bottom lies within its span.
    runs: list[tuple[int, int]]  # Each group has its first open cut and one past its last.
    greedy: list[int]  # Each group has its most valuable open cut here.


@dataclass(frozen=True)
class _Rates:
    """This holds a rate at each cut, negated if it falls so that it can be searched.

    `least` and `most` differ only where a cut stands for all the cuts inside a bin.
    """

    sign: int
    least: Floats
    most: Floats


class Regions:
    """This narrows regions. With `inside_bins`, a cut stands for the best in the next bin."""

    def __init__(self, problem: Problem, units: list[Cuts], inside_bins: bool) -> None:
        self._slack, self._inside_bins, self._limited = problem.slack, inside_bins, problem.own
        self._values = [cuts.ceiling if inside_bins else cuts.value for cuts in units]
        self.bands: list[Band] = []
        self._has_closed_cuts = False
        limited = units[: problem.own]
        for rate, limit in ((given.rate, given.limit) for given in problem.rates):
            if limit.kind == "gap" and limit.bound < 1:
                self.bands.append(Band(rate, 1, limit.bound))
            elif limit.kind == "ratio" and limit.bound > 0:
                self.bands.append(Band(rate, 1 / max(limit.bound, 1e-12), 0))
            is_own = limit.kind in ("min", "max")
            if is_own or not rate.fixed_denominator:
                self._has_closed_cuts = True
                for group, cuts in enumerate(limited):
                    least, most = self._range(cuts, rate)
                    kept = limit.excess(most, least) <= self._slack if is_own else ~np.isnan(most)
                    self._values[group] = np.where(kept, self._values[group], -math.inf)
        self._rates = [[self._along(cuts, band.rate) for cuts in limited] for band in self.bands]
        self._non_monotone = [at for at, band in enumerate(self.bands) if not band.rate.trend]

    def _range(self, cuts: Cuts, rate: Rate) -> tuple[Floats, Floats]:
        least = most = cuts.sums[PEOPLE]
        if self._inside_bins:
            most = least.take(np.arange(len(cuts)) + cuts.before_bin, axis=1)
        return rate_range(rate, least, most, cuts.everybody.sums[PEOPLE][:, 0])

    def _along(self, cuts: Cuts, rate: Rate) -> _Rates:
        least, most = self._range(cuts, rate)
        return _Rates(-1, -most, -least) if rate.trend < 0 else _Rates(1, least, most)

    def whole(self) -> Region | None:
        runs = [(0, len(values)) for values in self._values]
        return self._trimmed([(0.0, 1.0)] * len(self.bands), runs, [-1] * len(runs))

    def confined(self, region: Region, band: int, low: float, high: float) -> Region | None:
        """Return the part of a region in which one band's bottom lies from `low` to `high`."""
        runs = region.runs
        if band not in self._non_monotone:
            old_low, old_high = region.box[band]
            floor, top = low - self._slack, self.bands[band].top(high + self._slack)
            falling = self._rates[band][0].sign < 0
            first, last = (-top, -floor) if falling else (floor, top)
            moves_first, moves_last = low > old_low, high < old_high
            if falling:
                moves_first, moves_last = moves_last, moves_first
            runs = []
            for rates, (start, stop) in zip(self._rates[band], region.runs, strict=False):
                if moves_first:
                    start = max(start, int(rates.most.searchsorted(first)))
                if moves_last:
                    stop = min(stop, int(rates.least.searchsorted(last, "right")))
                if start >= stop:
                    return None
                runs.append((start, stop))
            runs += region.runs[self._limited :]
        box = [*region.box[:band], (low, high), *region.box[band + 1 :]]
        return self._trimmed(box, runs, region.greedy)

    def with_run(self, region: Region, group: int, start: int, stop: int) -> Region | None:
        if start >= stop:
            return None
        runs = [(start, stop) if at == group else run for at, run in enumerate(region.runs)]
        return self._trimmed(region.box, runs, region.greedy)

    def _trimmed(
        self, box: list[tuple[float, float]], runs: list[tuple[int, int]], greedy: list[int]
    ) -> Region | None:
        """Trim each run to begin and end on an open cut, and find its most valuable cut."""
        region = Region(box, list(runs), list(greedy))
        for group, (start, stop) in enumerate(runs):
            if self._non_monotone or self._has_closed_cuts:
                values = self.values(region, group)
                is_open = values > -math.inf
                first = int(is_open.argmax())
                if not is_open[first]:
                    return None
                region.runs[group] = start + first, stop - int(is_open[::-1].argmax())
                region.greedy[group] = start + int(values.argmax())
            elif not start <= greedy[group] < stop:
                region.greedy[group] = start + int(self._values[group][start:stop].argmax())
        return region

    def values(self, region: Region, group: int) -> Floats:
        """Return the values along a group's run, with minus infinity where a cut is not open."""
        run = slice(*region.runs[group])
        values = self._values[group][run]
        for band in self._non_monotone if group < self._limited else ():
            low, high = region.box[band]
            rates = self._rates[band][group]
            top = self.bands[band].top(high + self._slack)
            inside = (rates.most[run] >= low - self._slack) & (rates.least[run] <= top)
            values = np.where(inside, values, -math.inf)
        return values

    def value_of(self, chosen: list[int]) -> float:
        return sum(values.item(cut) for values, cut in zip(self._values, chosen, strict=True))

    def worst_band(self, chosen: list[int]) -> tuple[int, float] | None:
        """Return the band that these cuts break most, and a position between their extremes."""
        worst, widest = None, 4 * self._slack
        for at, band in enumerate(self.bands):
            pairs = list(zip(self._rates[at], chosen, strict=False))
            lowest = min([rates.most.item(cut) for rates, cut in pairs])
            highest = max([rates.least.item(cut) for rates, cut in pairs])
            if pairs[0][0].sign < 0:
                lowest, highest = -highest, -lowest
            needed = band.bottom(highest)
            if needed - lowest > widest:
                worst, widest = (at, (lowest + needed) / 2), needed - lowest
        return worst


class CutRun(NamedTuple):
    """These are one group's cuts from `start` on. A value of minus infinity rules a cut out."""

    start: int
    value: Floats
    size: Floats


class Choice(NamedTuple):
    cuts: list[int]
    value: float
    size: float


@dataclass(frozen=True)
class PricedBound:
    """At `price` for each place, one best choice is under the capacity and one is over it."""

    price: float
    bound: float
    under: Choice
    over: Choice


class OutOfTime(Exception):
    """The exact search was stopped; the Lagrangian bound still holds."""


def _choice(runs: list[CutRun], positions: list[int]) -> Choice:
    pairs = list(zip(runs, positions, strict=True))
    return Choice(
        [run.start + at for run, at in pairs],
        sum(run.value.item(at) for run, at in pairs),
        sum(run.size.item(at) for run, at in pairs),
    )


def _price_places(
    runs: list[CutRun], room: float, greedy: Choice, guess: float, to_beat: float
) -> PricedBound | None:
    """Return the tightest Lagrangian bound, or None if nothing that fits beats `to_beat`.

    `greedy` is the best choice without the capacity, and does not fit.
    """
    under, over = _choice(runs, [0] * len(runs)), greedy
    if under.size > room:
        return None
    price, settling = guess, False
    while True:
        found = _choice(runs, [int((run.value - price * run.size).argmax()) for run in runs])
        bound = found.value + price * (room - found.size)
        if bound <= to_beat:
            return None
        if not under.size < found.size < over.size:
            if settling:
                return PricedBound(price, bound, under, over)
        elif found.size <= room:
            under = found
        else:
            over = found
        price, settling = max(0, (over.value - under.value) / (over.size - under.size)), True


def _fill_exactly(
    runs: list[CutRun], room: float, priced: PricedBound, to_beat: float, stop: Callable[[], bool]
) -> Choice | None:
    """Return the best choice that fits, or None if it is worth no more than `to_beat`.

    A choice falls short of the bound by its cuts' regrets plus the price of its unused places,
    so only cuts of small regret matter. The regret allowed grows until a choice turns up.
    """
    regrets = []
    for run in runs:
        net = run.value - priced.price * run.size
        regrets.append(net.max() - net)
    whole_gap = priced.bound - max(to_beat, priced.under.value)
    for share in (1 / 1024, 1 / 256, 1 / 64, 1 / 16, 1 / 4, 1):
        found = _fill_within(runs, regrets, room, priced.price, share * whole_gap, stop)
        if found:
            return found if found.value > to_beat else None
    return None


def _fill_within(
    runs: list[CutRun],
    regrets: list[Floats],
    room: float,
    price: float,
    allowed: float,
    stop: Callable[[], bool],
) -> Choice | None:
    kept = [np.flatnonzero(regret <= max(allowed, 0)) for regret in regrets]
    fewest_left = sum(run.size[at[0]] for run, at in zip(runs, kept, strict=True))
    most_left = sum(run.size[at[-1]] for run, at in zip(runs, kept, strict=True))
    size, regret = np.zeros(1), np.zeros(1)
    trail: list[tuple[Ints, Ints]] = []
    for run, own_regrets, at in zip(runs, regrets, kept, strict=True):
        own_size, own_regret = run.size[at], own_regrets[at]
        fewest_left, most_left = fewest_left - own_size[0], most_left - own_size[-1]
        state = option = np.empty(0, dtype=np.intp)
        rows = max(1, _PAIRS_AT_ONCE // len(at))
        for first in range(0, len(size), rows):
            if stop():
                raise OutOfTime
            sizes = size[first : first + rows, None] + own_size
            lost = regret[first : first + rows, None] + own_regret
            lost += price * np.maximum(room - most_left - sizes, 0)
            new_state, new_option = np.nonzero((lost <= allowed) & (sizes + fewest_left <= room))
            state, option = np.r_[state, new_state + first], np.r_[option, new_option]
            sizes = size[state] + own_size[option]
            best = _frontier(sizes, price * sizes - regret[state] - own_regret[option])
            state, option = state[best], option[best]
        if not len(state):
            return None
        size, regret = size[state] + own_size[option], regret[state] + own_regret[option]
        trail.append((state, at[option]))
    return _choice(runs, traced(trail, len(size) - 1))


def _frontier(size: Floats, value: Floats) -> Ints:
    """Return the choices that are worth more than every smaller one, by ascending size."""
    order = np.lexsort([-value, size])
    best_before = np.r_[-math.inf, np.maximum.accumulate(value[order])[:-1]]
    return order.compress(value[order] > best_before[: len(order)])


class _Search:
    def __init__(
        self,
        problem: Problem,
        units: list[Cuts],
        start: SearchResult,
        deadline: Deadline,
        *,
        inside_bins: bool,
    ) -> None:
        self._problem, self._deadline, self._inside_bins = problem, deadline, inside_bins
        self._units, self._regions = units, Regions(problem, units, inside_bins)
        self._best = SearchResult(start.mixes, start.value)
        self._open: list[tuple[float, int, Region, PricedBound | None]] = []
        self._arrivals = itertools.count(step=-1)  # Among equal bounds, the newest goes first.

    def run(self) -> SearchResult:
        self._push(self._regions.whole(), math.inf, 0)
        for turn in itertools.count():
            if not self._open or (bound := -self._open[0][0]) <= self._best.value:
                bound = self._best.value
                break
            _, _, region, priced = self._open[0]
            if turn % _REGIONS_PER_DIVE == 0:
                self._dive(region, priced)
            if bound <= self._best.value or self._should_stop(bound):
                break
            heapq.heappop(self._open)
            try:
                self._expand(region, priced, bound)
            except OutOfTime:
                break
        return SearchResult(self._best.mixes, self._best.value, max(bound, self._best.value))

    def _should_stop(self, bound: float) -> bool:
        return self._deadline.should_stop(self._best, bound, self._problem.stake)

    def _cut_runs(self, region: Region) -> list[CutRun]:
        return [
            CutRun(start, self._regions.values(region, at), self._units[at].selected[start:stop])
            for at, (start, stop) in enumerate(region.runs)
        ]

    def _bound(self, region: Region | None, guess: float) -> tuple[float, PricedBound | None]:
        """Return a region's bound and, if the capacity binds, the price of a place."""
        if region is None or (value := self._regions.value_of(region.greedy)) <= self._best.value:
            return -math.inf, None
        room = self._problem.places
        if room == math.inf:
            return value, None
        pairs = zip(self._units, region.greedy, strict=True)
        greedy = Choice(region.greedy, value, sum(cuts.selected.item(cut) for cuts, cut in pairs))
        if greedy.size <= room:
            return value, None
        priced = _price_places(self._cut_runs(region), room, greedy, guess, self._best.value)
        return (priced.bound, priced) if priced else (-math.inf, None)

    def _push(self, region: Region | None, parent_bound: float, guess: float) -> None:
        bound, priced = self._bound(region, guess)
        if region and bound > self._best.value:
            entry = -min(bound, parent_bound), next(self._arrivals), region, priced
            heapq.heappush(self._open, entry)

    def _expand(self, region: Region, priced: PricedBound | None, bound: float) -> None:
        chosen = region.greedy
        if priced:
            chosen = priced.under.cuts
            if self._accept(chosen):
                chosen = priced.over.cuts
                if not self._regions.worst_band(chosen):
                    runs, places = self._cut_runs(region), self._problem.places
                    stop = partial(self._should_stop, bound)
                    found = _fill_exactly(runs, places, priced, self._best.value, stop)
                    if not found or self._accept(found.cuts):
                        return
                    chosen, bound = found.cuts, found.value
        elif self._accept(chosen):
            return
        for part in self._parts(region, chosen):
            self._push(part, bound, priced.price if priced else 0)

    def _dive(self, region: Region, priced: PricedBound | None) -> None:
        """Follow the better half down, so that there is a policy to show if time runs out."""
        while not self._accept(chosen := priced.under.cuts if priced else region.greedy):
            if self._deadline.expired():
                return
            guess = priced.price if priced else 0
            parts = [(*self._bound(part, guess), part) for part in self._parts(region, chosen)]
            bound, priced, part = max(parts, key=lambda p: p[0], default=(-math.inf, None, None))
            if part is None or bound <= self._best.value:
                return
            region = part

    def _mixes(self, chosen: list[int]) -> list[Mix]:
        return [
            [(cuts.reach.item(cut), 1.0)] for cuts, cut in zip(self._units, chosen, strict=True)
        ]

    def _accept(self, chosen: list[int]) -> bool:
        """Say whether these cuts keep every requirement, and record them if they are the best."""
        if self._regions.worst_band(chosen):
            return False
        mixes = self._mixes(chosen)
        if not self._inside_bins and not self._problem.keeps(mixes):
            return False
        if (value := self._regions.value_of(chosen)) > self._best.value:
            self._best = SearchResult(mixes, value)
        return True

    def _parts(self, region: Region, chosen: list[int]) -> Iterator[Region | None]:
        """Split a region into parts that cover its allowed choices and move away from `chosen`."""
        if worst := self._regions.worst_band(chosen):
            band, middle = worst
            low, high = region.box[band]
            yield self._regions.confined(region, band, low, middle)
            yield self._regions.confined(region, band, middle, high)
            return
        # The limit is missed by less than floats can tell, so split on the cuts themselves.
        for group in self._problem.breach(self._mixes(chosen)) or ():
            (start, stop), cut = region.runs[group], chosen[group]
            if stop - start > 1:
                for run in itertools.pairwise((start, cut, cut + 1, stop)):
                    yield self._regions.with_run(region, group, *run)
                return
