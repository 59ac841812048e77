"""Find the best cut, or mix of cuts, for each unit under linear limits, by branch and bound.

A region is a set of open cuts, and a box of the curved bands' positions. Its linear program gives
a bound and prices, and a cut whose regret at those prices exceeds the gap to the best choice so far
is closed. Where units mix their cuts, the program's own mix is tried. Otherwise the choices that
survive are listed. A region that is not settled is split between two cuts that the program mixes,
or across its box.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, runs
from faircut.core.limits import TOLERANCE, Limit
from faircut.decide.cuts import Cuts
from faircut.decide.linear import (
    Box,
    CutTable,
    LinearLimits,
    Priced,
    Program,
    Relaxed,
    Rows,
    least_regret,
)
from faircut.decide.problem import Deadline, Mix, Problem, SearchResult, cells_of, traced

_GAP_AROUND_BINS = 1e-6
_MOST_EQUAL_RATES = 20
_NARROWEST_SPAN = 1e-11
_MOST_FAILURES = 50  # After so many, a box that the solver fails on is no longer split.
# A list of choices computes about so many numbers, which take as long as the region's program.
_WORK_IN_A_REGION, _WORK_IF_SMALL = 1_000_000, 80_000
_MOST_LOADS = 30_000_000
_FEWEST_PAIRS = 8
_PRICE_FACTORS = (0.0, 0.6, 0.85, 0.96, 1.04, 1.15, 1.5, 3.0)
_MOST_PRICES_VARIED = 6


def best_coupled(
    problem: Problem,
    units: list[Cuts],
    person: Callable[[], Floats],
    start: SearchResult,
    deadline: Deadline,
) -> SearchResult:
    """Search from `start`, which is empty or allowed. `person` gives one's weight in each part."""
    if pinned := _at_each_equal_rate(problem):
        bound = -math.inf
        for done, easier in enumerate(pinned):
            start = best_coupled(
                easier, units, person, start, deadline.part(1 / (len(pinned) - done))
            )
            bound = max(bound, start.bound)
        return replace(start, bound=bound)
    limits, binned = LinearLimits(problem, person), problem.parts.binned
    if sum(map(len, units)) < len(problem.parts) // 2 and problem.mixing and not binned:
        # The units were cut down to their hulls, so the parts need no other cuts either.
        pairs = [
            (unit.reach, np.flatnonzero(problem.unit_of == at)) for at, unit in enumerate(units)
        ]
        made = [problem.parts.at(ranks, parts[:, None]).ravel() for ranks, parts in pairs]
        kept = np.unique(np.concatenate(made))
        problem = replace(
            problem, parts=problem.parts.take(kept, kept.searchsorted(problem.parts.first))
        )
    table = CutTable(problem, units, limits.keys)
    result = _Search(problem, table, limits, start, deadline.part(0.5 if binned else 1)).run()
    if binned:
        table = CutTable(problem, units, limits.keys, inside_bins=True)
        bounding = deadline.part(1, _GAP_AROUND_BINS)
        result.bound = _Search(problem, table, limits, result, bounding, real=False).run().bound
    return result


def _at_each_equal_rate(problem: Problem) -> list[Problem]:
    """Split a problem that asks whole counts for equal rates, by the value that they share.

    That value is a whole multiple of one over the greatest common divisor of the denominators.
    Few values are then left, while a linear program would see nothing to rule out.
    """
    shared = []
    for at, (limit, everybody) in enumerate(zip(problem.rates, problem.everybody, strict=True)):
        among_all = len(limit.starts) == 1 and (limit.references is None or not limit.one_sided)
        if limit.limit in (Limit("gap", 0), Limit("ratio", 1)) and among_all and limit.rate.trend:
            _, bottom = limit.rate.parts(cells_of(limit.rate, everybody, everybody))
            shared.append((math.gcd(*map(int, bottom)), at))
    if problem.mixing or not (problem.whole and shared) or min(shared)[0] > _MOST_EQUAL_RATES:
        return []
    (steps, at), found = min(shared), []
    for value in [0, 1, *(step / steps for step in range(1, steps))]:
        ends = [Limit("min", value), Limit("max", value)]
        rates = [replace(problem.rates[at], limit=end, references=None) for end in ends]
        found.append(
            replace(problem, rates=[*problem.rates[:at], *rates, *problem.rates[at + 1 :]])
        )
    return found


class _Region(NamedTuple):
    cuts: Ints
    box: Box
    prices: Floats  # These are its parent's.


class _Search:
    def __init__(
        self,
        problem: Problem,
        table: CutTable,
        limits: LinearLimits,
        start: SearchResult,
        deadline: Deadline,
        *,
        real: bool = True,
    ) -> None:
        """Unless the table's cuts are `real`, only the bound is wanted."""
        self._problem, self._table, self._limits = problem, table, limits
        self._deadline, self._real = deadline, real
        self._mixable = (np.arange(table.units) < problem.own) & problem.mixing
        self._best = SearchResult(start.mixes, start.value)
        self._open: list[tuple[float, int, _Region]] = []
        self._arrivals = itertools.count(step=-1)  # Among equal bounds, the newest goes first.
        self._settled = -math.inf  # This is the highest bound of a region that is not split.
        self._failures = 0
        self._whole_box = [(0.0, 1.0)] * len(limits.curved)
        self._whole = Program(table, limits, self._whole_box, problem.stake)

    def run(self) -> SearchResult:
        table = self._table
        cuts: Ints = np.arange(len(table.value), dtype=np.int32)
        free = self._whole.price(cuts)
        if self._real and self._accept(least_regret(table, cuts, free.regret[0], 1)):
            return replace(self._best, bound=self._best.value)
        root = self._expand(self._whole, cuts, self._whole_box, free)
        alive, pruned_at = np.ones(len(cuts), dtype=np.bool_), -math.inf
        while self._open and not self._is_reached(bound := -self._open[0][0]):
            if self._deadline.should_stop(self._best, bound, self._problem.stake):
                break
            if self._best.value > pruned_at:
                alive, pruned_at = self._survivors(cuts, root), self._best.value
                if not self._whole.is_small:
                    table.narrow_to(cuts[alive])
            region = heapq.heappop(self._open)[2]
            own = region.cuts[alive[region.cuts]]
            if np.diff(table.edges(own)).all():
                program = self._program(region.box)
                priced = program.price(own, region.prices)
                self._expand(program, own, region.box, priced, bound)
        bound = max(self._best.value, self._settled, -self._open[0][0] if self._open else -math.inf)
        return replace(self._best, bound=bound)

    def _program(self, box: Box) -> Program:
        if box == self._whole_box:
            return self._whole
        return Program(self._table, self._limits, box, self._problem.stake)

    def _is_reached(self, bound: float) -> bool:
        slack = TOLERANCE * self._problem.stake / 2 if self._problem.mixing else 0
        return bound <= self._best.value + slack

    def _survivors(self, cuts: Ints, priced: Priced) -> Bools:
        """A mix can hold a small share of any cut, so a unit that mixes keeps all of them."""
        affordable = (priced.regret < priced.bounds[:, None] - self._best.value).any(axis=0)
        return np.asarray(affordable | self._mixable[self._table.unit[cuts]])

    def _expand(
        self,
        program: Program,
        cuts: Ints,
        box: Box,
        start: Priced,
        bound: float = math.inf,
    ) -> Priced:
        """Settle a region or split it, and return its best prices."""
        relaxed = program.relax(cuts, start, self._best.value, self._deadline)
        priced = relaxed.priced
        bound = min(bound, priced.bound)
        if bound <= self._best.value:
            return priced
        if self._problem.mixing:
            self._try_mixes(program, cuts, box, relaxed)
        elif self._try_choices(program, cuts, priced):
            return priced
        halves = []
        if bound - self._best.value > TOLERANCE * self._problem.stake / 2:
            halves = self._halves(cuts[self._survivors(cuts, priced)], box, relaxed)
        if not halves:
            self._settled = max(self._settled, bound)
        for half in halves:
            heapq.heappush(self._open, (-bound, next(self._arrivals), half))
        return priced

    def _try_choices(self, program: Program, cuts: Ints, priced: Priced) -> bool:
        """Take the best listed choice that is allowed, and say whether the list was complete."""
        alive = self._survivors(cuts, priced)
        priced = priced._replace(regret=priced.regret[:, alive])
        choices, complete = _list_choices(
            program, cuts[alive], priced, self._best.value, self._deadline
        )
        for choice in choices:
            if self._accept(choice):
                break
            if self._deadline.expired():
                return False
        return complete

    def _try_mixes(self, program: Program, cuts: Ints, box: Box, relaxed: Relaxed) -> None:
        """Try the program's mix, with the bands and each unit that may not mix held in place."""
        if not len(relaxed.cuts):
            self._failures += 1
            return
        table, held = self._table, relaxed
        heaviest = relaxed.cuts[least_regret(table, relaxed.cuts, -relaxed.shares, 1)]
        if (
            box
            or not np.isin(relaxed.cuts[~self._mixable[table.unit[relaxed.cuts]]], heaviest).all()
        ):
            cuts = cuts[self._mixable[table.unit[cuts]] | np.isin(cuts, heaviest)]
            position = relaxed.weights @ np.array(list(itertools.product(*box)))
            program = self._program([(place, place) for place in position.tolist()])
            prices = relaxed.weights[None] @ relaxed.priced.prices
            held = program.relax(
                cuts, program.price(cuts, prices), self._best.value, self._deadline
            )
        if len(held.cuts):
            self._accept(held.cuts, held.shares)

    def _accept(self, cuts: Ints, shares: Floats | None = None) -> bool:
        """Say whether a choice keeps the limits, and record it if it is the best so far."""
        table, units = self._table, self._table.unit[cuts]
        shares = np.ones(len(cuts)) if shares is None else shares
        shares = shares / np.bincount(units, shares)[units]
        mixes: list[Mix] = [[] for _ in range(table.units)]
        for unit, rank, share in zip(
            units, table.reach[cuts].tolist(), shares.tolist(), strict=True
        ):
            mixes[unit].append((rank, share))
        if self._real and not self._problem.keeps(mixes):
            return False
        if (value := float(shares @ table.value[cuts])) > self._best.value:
            self._best = SearchResult(mixes, value)
        return True

    def _halves(self, cuts: Ints, box: Box, relaxed: Relaxed) -> list[_Region]:
        """Split the unit whose mix is spread the widest, or else the box or the longest unit."""
        table, prices = self._table, relaxed.priced.prices
        edges, unit = table.edges(cuts), table.unit[relaxed.cuts]
        if self._failures > _MOST_FAILURES or not np.diff(edges).all():
            return []
        sizes = np.where(self._mixable, 1, np.diff(edges))
        mean = np.bincount(unit, relaxed.shares * relaxed.cuts, table.units)
        distance = relaxed.shares * np.abs(relaxed.cuts - mean[unit])
        spread = np.bincount(unit, distance, table.units) * (sizes > 1)
        widths = [high - low for low, high in box]
        if spread.max() > 1e-6:
            chosen = int(spread.argmax())
            middle = int(np.searchsorted(cuts, mean[chosen], "right"))
        elif max(widths, default=0) > _NARROWEST_SPAN:
            band = widths.index(max(widths))
            low, high = box[band]
            spans = itertools.pairwise((low, (low + high) / 2, high))
            return [_Region(cuts, [*box[:band], span, *box[band + 1 :]], prices) for span in spans]
        elif sizes.max() > 1:
            chosen = int(sizes.argmax())
            middle = (edges[chosen] + edges[chosen + 1]) // 2
        else:
            return []
        start, stop = edges[chosen], edges[chosen + 1]
        middle = min(max(middle, start + 1), stop - 1)
        halves = np.r_[cuts[:middle], cuts[stop:]], np.r_[cuts[:start], cuts[middle:]]
        return [_Region(half, box, prices) for half in halves]


def _list_choices(
    program: Program, cuts: Ints, priced: Priced, to_beat: float, deadline: Deadline
) -> tuple[Iterator[Ints], bool]:
    """List the choices that could win, the most valuable first, and say whether those are all.

    Choices grow one unit at a time. A partial choice is dropped when some prices bound it below
    the value to beat, or when no cuts of the remaining units can bring it within the limits.
    """
    table, (rows,) = program.table, program.copies
    prices = _nearby_prices(rows, priced.prices[0])
    work = _WORK_IF_SMALL if program.is_small else _WORK_IN_A_REGION
    most_pairs = max(work // (table.units * (len(prices) + len(rows))), _FEWEST_PAIRS)
    kept = cuts[least_regret(table, cuts, priced.regret[0], most_pairs)]
    if len(kept) * len(rows) > _MOST_LOADS:
        return iter(()), False
    complete, edges = len(kept) == len(cuts), table.edges(kept)
    all_loads = np.ascontiguousarray(program.loads(kept).T)
    is_priced = prices[0] > 0  # Few rows have a price.
    all_regrets = (
        np.einsum("pr,rc->pc", prices[:, is_priced], all_loads[is_priced]) - table.value[kept]
    )
    best = np.minimum.reduceat(all_regrets, edges[:-1], axis=1)
    least_loads = np.minimum.reduceat(all_loads, edges[:-1], axis=1)
    # Each partial choice has its bound at each of the prices, and the least that it can pass each
    # row by in the end.
    bounds = (list(map(rows.allowance, prices)) - best.sum(axis=1))[:, None]
    over, value = (least_loads.sum(axis=1) - rows.ceiling)[:, None], np.zeros(1)
    trail: list[tuple[Ints, Ints]] = []
    # The units with few cuts go first, which keeps the lists short.
    for unit in np.argsort(np.diff(edges), kind="stable").tolist():
        if deadline.expired():
            return iter(()), False
        own = slice(edges[unit], edges[unit + 1])
        regret = all_regrets[:, own] - best[:, unit, None]
        state, option, whole = _affordable(bounds, regret[0], to_beat, most_pairs)
        bounds = bounds.take(state, axis=1) - regret.take(option, axis=1)
        alive = np.flatnonzero(bounds.min(axis=0) > to_beat)
        more = all_loads[:, own] - least_loads[:, unit, None]
        over = over.take(state[alive], axis=1) + more.take(option[alive], axis=1)
        allowed = _within_limits(rows, over)
        alive, over, complete = alive[allowed], over[:, allowed], complete and whole
        if not len(alive):
            return iter(()), complete
        state, chosen, bounds = state[alive], kept[own][option[alive]], bounds.take(alive, axis=1)
        value = value[state] + table.value[chosen]
        trail.append((state, chosen))
    order = np.argsort(-value, kind="stable")
    return (np.sort(traced(trail, last)) for last in order[value[order] > to_beat]), complete


def _nearby_prices(rows: Rows, prices: Floats) -> Floats:
    """Return the prices, then copies with the price of one limit lowered or raised.

    A partial choice that has used much or little of a limit is bounded better by such a copy.
    """
    limit_of_row = np.where(rows.side, rows.band, -1 - np.arange(len(rows)))
    by_price = limit_of_row[np.argsort(-prices, kind="stable")][: np.count_nonzero(prices)]
    varied = list(dict.fromkeys(by_price.tolist()))[:_MOST_PRICES_VARIED]
    factors = [np.where(limit_of_row == limit, by, 1) for limit in varied for by in _PRICE_FACTORS]
    return np.array([prices, *(prices * factor for factor in factors)])


def _affordable(
    bounds: Floats, regret: Floats, to_beat: float, most: int
) -> tuple[Ints, Ints, bool]:
    """Pair partial choices with the cuts that they can afford, and say whether those are all."""
    by_regret, by_bound = np.argsort(regret), np.argsort(-bounds.min(axis=0), kind="stable")
    counts = np.searchsorted(regret[by_regret], bounds[0, by_bound] - to_beat)
    counts = counts[: max(int(np.searchsorted(np.cumsum(counts), most, "right")), 1)]
    option = by_regret[runs(np.zeros_like(counts), counts)]
    return np.repeat(by_bound[: len(counts)], counts), option, len(counts) == len(by_bound)


def _within_limits(rows: Rows, over: Floats) -> Bools:
    """Say for each column of excesses whether the bands can be placed so that no row is passed."""
    allowed: Bools = over[rows.side == 0].max(axis=0, initial=0) <= 0
    if rows.side.any():
        starts = np.flatnonzero(np.diff(rows.band[rows.side > 0], prepend=-1))
        below, above = (np.maximum.reduceat(over[rows.side * sign > 0], starts) for sign in (1, -1))
        allowed &= (below + above).max(axis=0) <= 0
    return allowed
