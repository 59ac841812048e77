"""Write limits as rows that are linear in the decisions, and bound the choices that keep them.

A rate with a fixed denominator is linear, and so is every gap or ratio of such rates. A floor or
ceiling on any other rate is linear once it is multiplied by the denominator. A gap or ratio of
such a rate is a curved band, which is linear only once its position is known.

Any prices of 0 or more on the rows give a true bound: each unit takes its best cut net of the
price of its loads. HiGHS only suggests the prices, so no proof rests on its tolerances or status.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import highspy
import numpy as np
from scipy import sparse

from faircut.core.arrays import Floats, Ints, runs
from faircut.core.counts.ladder import PEOPLE
from faircut.decide.cuts import Cuts
from faircut.decide.problem import ROUNDING, Deadline, Problem, RateLimit, cells_of

Box: TypeAlias = list[tuple[float, float]]  # Each band's bottom edge lies within its span.

_ROUNDING = 1e-12
# A row on precision is its miss times the share selected, which can be tiny. This keeps a miss
# above the solver's tolerance.
_MAGNIFY = 1000
_STAKE = 1e3  # The money at stake is scaled to this, well above the solver's tolerance.
# A limit may be passed at a penalty, so that the program always has a solution and prices.
_PENALTIES = (1e5, 1e7, 1e10, 1e14)
_TOLERANCE = 1e-10
_HIGHS_OPTIONS: dict[str, bool | float | str] = {
    "output_flag": False,
    "presolve": "off",
    "solver": "simplex",
    "primal_feasibility_tolerance": _TOLERANCE,
    "dual_feasibility_tolerance": _TOLERANCE,
}
_CONVERGED = 1e-8
# The first program is kept this small, since the clock cannot stop one from being set up.
_FIRST_COLUMNS, _FIRST_ENTRIES = 120, 500_000
# The neighbours of a unit's best cut join it in the program, which saves most of the rounds.
_NEIGHBOURS = np.array([-64, -16, -4, -1, 0, 1, 4, 16, 64])
_SMALLEST_SHARE = 1e-12
# Up to these sizes a program is small, and keeps the loads of all its cuts.
_FEW_ROWS, _FEW_LOADS = 100, 4_000_000


@dataclass(frozen=True)
class Rows:
    """Row i holds when `load[i] + side[i] * position[band[i]] <= ceiling[i]`.

    A position lies from 0 to 1, and is the bottom of a straight band that must hold every group's
    rate. A row that belongs to no band has the side 0.
    """

    forms: Any  # This sparse matrix turns the amounts of a choice into the rows' loads.
    ceiling: Floats
    band: Ints
    side: Floats

    def __len__(self) -> int:
        return len(self.ceiling)

    def allowance(self, prices: Floats) -> float:
        """Return the most that the loads of an allowed choice can cost at these prices."""
        on_positions = np.bincount(self.band, prices * self.side)
        return float(prices @ self.ceiling + np.maximum(-on_positions, 0).sum())


class LinearLimits:
    """An amount is one sum, over the selected of one outcome in one part.

    A form is a sparse row with a factor on each amount, and then a constant.

    For a box of the curved bands' positions, the program holds one copy of the policy for each
    corner, with weights that add to 1. A true policy is the case where all copies agree, so the
    program bounds the box, with an error that shrinks as the square of the box's size.
    """

    def __init__(self, problem: Problem, person: Callable[[], Floats]) -> None:
        """`person` gives the weight of one person in each part."""
        parts = self._parts = problem.parts
        self._outcomes = len(parts.sums[PEOPLE])
        keys = [key for limit in problem.rates for key in limit.keys]
        keys += [name for key in problem.totals for name in parts.growing(key)]
        self.keys = list(dict.fromkeys(keys or [PEOPLE]))
        self._width = len(self.keys) * self._outcomes * parts.parts + 1
        # A mix aims at the limit itself. Among thresholds, none that the recount allows is lost.
        self._slack = 0 if problem.mixing else max(problem.slack, _ROUNDING)
        self._blocks = [self._constant(np.empty(0))]
        self._bands, self._sides = [np.empty(0, np.intp)], [np.empty(0)]
        self._curved: list[tuple[RateLimit, Any, Any]] = []
        for limit, everybody in zip(problem.rates, problem.everybody, strict=True):
            self._add_rate(limit, everybody, person)
        for key, (most, room) in problem.totals.items():
            size, signs = parts.size(key) or 1, parts.growing(key)
            key_of, part = np.divmod(np.arange(len(signs) * parts.parts), parts.parts)
            entries = 0 * part, key_of, part, np.array(list(signs.values()))[key_of] / size
            total = self._form(list(signs), entries, np.ones((self._outcomes, 1)))
            aim = min(most, room - ROUNDING * size) if problem.mixing else room
            self._add(total - self._constant(np.array([min(aim / size, 2)])), _ROUNDING)
        # Bands on one rate share a position, the lowest group's rate, which spares a dimension.
        self.curved = list(dict.fromkeys(limit.rate for limit, _, _ in self._curved))
        self._finish()

    def copies(self, box: Box) -> tuple[list[Rows], int]:
        """Return each copy's rows, and how many of the last are added up over the copies."""
        low, high = np.reshape(box, (-1, 2)).T
        copies = []
        for corner in itertools.product(*(sorted(set(span)) for span in box)):
            forms = self._fixed
            if box:
                positions = np.r_[low, high, corner][self._position]
                forms = forms + sparse.diags_array(positions) @ self._moving
            ceiling = -forms @ (np.arange(self._width) == self._width - 1)
            copies.append(Rows(forms[:, :-1], ceiling, self._band, self._side))
        return copies, self._joint

    def _add_rate(self, limit: RateLimit, everybody: Floats, person: Callable[[], Floats]) -> None:
        top, bottom, unit = self._rate_forms(limit, everybody)
        slack = self._slack * (1 if limit.rate.fixed_denominator else 2 * _MAGNIFY)
        if not limit.rate.fixed_denominator:
            self._add(self._constant(self._least_denominator(limit, person()) / unit) - bottom)
        most_groups = np.bincount(limit.strata).max()
        on_low, on_high, constant = _factors(limit)
        if limit.limit.kind in ("min", "max"):
            self._add((on_low + on_high) * top + constant * bottom, slack)
        elif not limit.rate.fixed_denominator:
            self._curved.append((limit, top, bottom))
        elif limit.references is not None or limit.has_negative_factors or most_groups <= 2:
            low, high = limit.pairs()
            self._add(on_low * top[low] + on_high * top[high] + constant * bottom[low], slack)
        else:
            band = max(int(bands.max(initial=0)) for bands in self._bands) + 1 + limit.strata
            self._add(-top, slack / 2, band, 1)
            self._add(on_high * top + constant * bottom, slack / 2, band, on_low)

    def _add(self, forms: Any, slack: float = 0, band: Ints | int = 0, side: float = 0) -> None:
        """Add rows that may be at most `slack`."""
        rows = forms.shape[0]
        self._blocks.append(forms - self._constant(np.full(rows, slack)) if self._slack else forms)
        self._bands.append(np.broadcast_to(band, rows))
        self._sides.append(np.full(rows, side))

    def _finish(self) -> None:
        """Add the curved bands twice: at the ends of their spans, and at a corner of the box."""
        rows, dimensions = sum(map(len, self._sides)), len(self.curved)
        moving, position = [sparse.csr_array((rows, self._width))], [np.zeros(rows, np.intp)]
        for floor, ceiling in ((0, 1), (2, 2)):
            for limit, top, bottom in self._curved:
                _, on_high, constant = _factors(limit)
                self._add(-top)
                self._add(on_high * top + constant * bottom)
                moving += [bottom, -bottom]
                band = self.curved.index(limit.rate)
                position += [
                    np.full(top.shape[0], end * dimensions + band) for end in (floor, ceiling)
                ]
        self._fixed, self._moving = sparse.vstack(self._blocks, "csr"), sparse.vstack(moving, "csr")
        self._band, self._side = np.concatenate(self._bands), np.concatenate(self._sides)
        self._position = np.concatenate(position)
        self._joint = (len(self._position) - rows) // 2

    def _rate_forms(self, limit: RateLimit, everybody: Floats) -> tuple[Any, Any, Floats]:
        """Return each group's numerator and denominator, and the unit that they are counted in."""
        rate, size = limit.rate, np.abs(everybody).sum(axis=0)
        # The first of these selects nobody, and each of the others people of one outcome.
        selected = np.eye(self._outcomes, self._outcomes + 1, 1)[..., None] * size
        top, bottom = rate.parts(cells_of(rate, selected, everybody))
        unit = bottom[0] if rate.fixed_denominator else size / _MAGNIFY
        entries = limit.entries()
        top, moving = (
            self._form(limit.keys, entries, (part[1:] - part[0]) / size / unit)
            + self._constant(part[0] / unit)
            for part in (top, bottom)
        )
        return top, self._constant(np.ones(len(unit))) if rate.fixed_denominator else moving, unit

    def _least_denominator(self, limit: RateLimit, person: Floats) -> Floats:
        """Return the least denominator of a defined rate: one person, or less if a cut has less."""
        parts, least = self._parts, []
        for key in limit.keys:
            sums = parts.sums[key]
            everybody = np.repeat(parts.everybody.sums[key], np.diff(parts.first), axis=1)
            _, bottom = limit.rate.parts(cells_of(limit.rate, sums, everybody))
            least.append(
                np.minimum.reduceat(np.where(bottom > 0, bottom, np.inf), parts.first[:-1])
            )
        group, key_of, part, _ = limit.entries()
        starts = np.flatnonzero(np.diff(group, prepend=-1))
        lightest = np.minimum.reduceat(np.array(least)[key_of, part], starts)
        return np.asarray(np.minimum(lightest, np.maximum.reduceat(person[part], starts)))

    def _form(
        self, keys: list[str], entries: tuple[Ints, Ints, Ints, Floats], factors: Floats
    ) -> Any:
        """Return the groups' sums over their selected, with a factor for each outcome and group."""
        group, key, part, weight = entries
        line = np.array([self.keys.index(name) for name in keys])[key] * self._outcomes
        columns = (line + np.arange(self._outcomes)[:, None]) * self._parts.parts + part
        places = np.tile(group, self._outcomes), columns.ravel()
        values = (weight * factors[:, group]).ravel()
        return sparse.csr_array((values, places), (factors.shape[1], self._width))

    def _constant(self, values: Floats) -> Any:
        columns, rows = np.full(len(values), self._width - 1), np.arange(len(values) + 1)
        return sparse.csr_array((values, columns, rows), (len(values), self._width))


def _factors(limit: RateLimit) -> tuple[float, float, float]:
    """Return the factors of the excess on the lowest and the highest rate, and its constant."""
    constant = limit.limit.excess(0.0, 0.0)
    on_low, on_high = (limit.limit.excess(*ends) - constant for ends in ((1.0, 0.0), (0.0, 1.0)))
    return on_low, on_high, constant


class CutTable:
    """The units' cuts are numbered in one run, with what each earns and adds to every amount.

    With `inside_bins`, a cut stands for every threshold inside the bin after it, at its best in
    each respect: the bin's people count as selected only in the rows that they relieve.
    """

    def __init__(
        self, problem: Problem, units: list[Cuts], keys: list[str], *, inside_bins: bool = False
    ) -> None:
        self._parts, self.units = problem.parts, len(units)
        self._sums = [rows for key in keys for rows in self._parts.sums[key]]
        self.starts = np.r_[0, np.cumsum(list(map(len, units)))]
        self.unit = np.repeat(np.arange(self.units, dtype=np.int32), np.diff(self.starts))
        self.value = np.concatenate([unit.ceiling if inside_bins else unit.value for unit in units])
        self.reach = np.concatenate([unit.reach for unit in units])
        self._ends = [self.reach]
        if inside_bins:
            in_bin = np.concatenate([unit.before_bin for unit in units])
            self._ends.append(self.reach[np.arange(len(self.reach)) + in_bin])
        self._unit_of = problem.unit_of
        self._members = np.argsort(problem.unit_of, kind="stable")
        self._first_member = np.r_[0, np.cumsum(np.bincount(problem.unit_of))]
        self._open: Ints = np.arange(len(self.value), dtype=np.int32)

    def edges(self, cuts: Ints) -> Ints:
        """Return where each unit begins among some rising cuts, and where the last one ends."""
        return np.asarray(np.searchsorted(cuts, self.starts))

    def forms(self, rows: Rows) -> Any:
        """Return the matrix that turns this table's amounts into the rows' loads."""
        if len(self._ends) == 1:
            return rows.forms.T
        return sparse.hstack([rows.forms.maximum(0), rows.forms.minimum(0)], "csr").T

    def amounts(self, cuts: Ints) -> Any:
        """Return a sparse matrix of what each of some cuts adds to each amount."""
        starts, stops = (self._first_member[self.unit[cuts] + end] for end in (0, 1))
        members, owners = (
            self._members[runs(starts, stops - starts)],
            np.repeat(cuts, stops - starts),
        )
        made = [self._parts.at(reach[owners], members) for reach in self._ends]
        entries = np.column_stack([sums[at] for at in made for sums in self._sums])
        lines, parts = entries.shape[1], self._parts.parts
        columns = members[:, None] + np.arange(lines) * parts
        ends = np.r_[0, np.cumsum(stops - starts)] * lines
        return sparse.csr_array(
            (entries.ravel(), columns.ravel(), ends), (len(cuts), lines * parts)
        )

    def all_loads(self, forms: Any) -> Floats:
        """Return what every cut adds to each row. It is much quicker than their `amounts`."""
        parts, by_row, loads = self._parts, forms.T.tocsc(), []
        lines = np.arange(0, forms.shape[0], parts.parts)[:, None]
        for unit, own in enumerate(itertools.starmap(slice, itertools.pairwise(self.starts))):
            members = self._members[self._first_member[unit] : self._first_member[unit + 1]]
            made = [parts.at(reach[own], members[:, None]) for reach in self._ends]
            amounts = np.concatenate([sums.take(at) for at in made for sums in self._sums])
            loads.append(by_row[:, (lines + members).ravel()] @ amounts)
        return np.ascontiguousarray(np.hstack(loads).T)

    def cost(self, cuts: Ints, charges: Floats) -> Floats:
        """Return what each of some cuts costs, given the charge on each amount."""
        parts = self._parts
        if len(cuts) == len(parts) and self.units == parts.parts and len(self._ends) == 1:
            # Each unit is one part, so its amounts are at hand.
            cost, by_part = np.zeros(len(cuts)), charges.reshape(-1, parts.parts)
            for unit, part in enumerate(self._members.tolist()):
                own = cost[self.starts[unit] : self.starts[unit + 1]]
                for line in np.flatnonzero(by_part[:, part]).tolist():
                    own += by_part[line, part] * self._sums[line][slice(*parts.first[part:][:2])]
            return cost
        cost = np.cumsum((self._steps @ charges)[:-1])
        cost = cost if len(cuts) == len(cost) else cost[np.searchsorted(self._open, cuts)]
        if parts.refused:  # The steps leave out those whom the rules select at every cut.
            always = np.array([sums[parts.first[:-1]] for sums in self._sums] * len(self._ends))
            by_part = (always * charges.reshape(always.shape)).sum(axis=0)
            cost = cost + np.bincount(self._unit_of, by_part)[self.unit[cuts]]
        return cost

    def narrow_to(self, cuts: Ints) -> None:
        """Promise that only these cuts are asked about from now on, which makes `cost` quicker."""
        if 2 * len(cuts) < len(self._open):
            steps, moved = self._steps, np.append(cuts.searchsorted(self._open), len(cuts))
            entries = steps.data, moved[steps.indices], steps.indptr
            self._open, self._steps = (
                cuts,
                sparse.csc_array(entries, (len(cuts) + 1, steps.shape[1])),
            )
            self._steps.sum_duplicates()

    @cached_property
    def _steps(self) -> Any:
        """Return how each amount changes from one cut to the next. It falls to 0 after its unit."""
        parts, values, rows, sizes = self._parts, [], [], [np.zeros(1, np.intp)]
        firsts, lasts = parts.first[:-1], parts.first[1:] - 1
        for reach in self._ends:
            enters = np.empty(len(parts), np.int32)
            for unit, (start, stop) in enumerate(itertools.pairwise(self.starts.tolist())):
                members = self._members[self._first_member[unit] : self._first_member[unit + 1]]
                own = runs(firsts[members] + 1, lasts[members] - firsts[members])
                enters[own - 1] = start + reach[start:stop].searchsorted(parts.reach[own])
                enters[lasts[members]] = stop
            for sums in self._sums:
                steps = np.diff(sums - sums[firsts].repeat(np.diff(parts.first)), append=0)
                moves = np.flatnonzero(steps)
                values.append(steps[moves])
                rows.append(enters[moves])
                sizes.append(np.diff(moves.searchsorted(firsts), append=len(moves)))
        ends = np.cumsum(np.concatenate(sizes))
        entries = np.concatenate(values), np.concatenate(rows), ends
        return sparse.csc_array(entries, (len(self.value) + 1, len(ends) - 1))


class Priced(NamedTuple):
    """A choice falls short of its copy's bound by at least the sum of its cuts' regrets."""

    prices: Floats  # These have a row for each copy, as have the regrets.
    bounds: Floats
    regret: Floats

    @property
    def bound(self) -> float:
        return float(self.bounds.max())


class Relaxed(NamedTuple):
    priced: Priced
    # These cuts and shares are the best mix that was found. They are empty if there is none.
    cuts: Ints
    shares: Floats
    weights: Floats  # The mix gives each copy this weight.


class _Solved(NamedTuple):
    """This is the best mix of a pool of cuts, with the money scaled as the program has it."""

    prices: Floats
    value: float
    shares: Floats
    weights: Floats
    passed: bool  # It passes a limit, at the penalty.


class Program:
    """This is the linear program over mixes of a table's cuts, within one box."""

    def __init__(self, table: CutTable, limits: LinearLimits, box: Box, stake: float) -> None:
        self.table, self._scale = table, _STAKE / stake
        self.copies, joint = limits.copies(box)
        self.forms = [table.forms(rows) for rows in self.copies]
        # This is the place of each copy's rows in the program.
        own, copies = len(self.copies[0]) - joint, len(self.copies)
        shared = np.broadcast_to(copies * own + np.arange(joint), (copies, joint))
        self._places = np.c_[np.arange(copies * own).reshape(copies, own), shared]
        self._rows = copies * own + joint
        self.is_small = (
            copies == 1 and self._rows <= _FEW_ROWS and self._rows * len(table.value) <= _FEW_LOADS
        )

    @cached_property
    def _all_loads(self) -> Floats:
        return self.table.all_loads(self.forms[0])

    def loads(self, cuts: Ints) -> Floats:
        """Return what each of some cuts adds to each row of the only copy."""
        if self.is_small:
            return self._all_loads.take(cuts, axis=0)
        return np.asarray((self.table.amounts(cuts) @ self.forms[0]).toarray())

    def _cost(self, cuts: Ints, copy: int, prices: Floats) -> Floats:
        if self.is_small:
            loads = self._all_loads if len(cuts) == len(self._all_loads) else self.loads(cuts)
            return np.asarray(np.einsum("cr,r->c", loads, prices))
        return self.table.cost(cuts, self.forms[copy] @ prices)

    def price(self, cuts: Ints, prices: Floats | None = None, *, earning: bool = True) -> Priced:
        table = self.table
        prices = np.zeros(self._places.shape) if prices is None else prices
        net = np.tile(table.value[cuts] if earning else np.zeros(len(cuts)), (len(prices), 1))
        for copy, own in enumerate(prices):
            if own.any():
                net[copy] -= self._cost(cuts, copy, own)
        edges = table.edges(cuts)
        best = np.maximum.reduceat(net, edges[:-1], axis=1)
        bounds = best.sum(axis=1) + list(map(Rows.allowance, self.copies, prices))
        return Priced(prices, bounds, np.repeat(best, np.diff(edges), axis=1) - net)

    def relax(
        self,
        cuts: Ints,
        best: Priced,
        to_beat: float,
        deadline: Deadline,
    ) -> Relaxed:
        """Improve on some prices by column generation. Each unit has one of the `cuts`."""
        table, penalties = self.table, list(_PENALTIES)
        mix: tuple[Ints, Floats, Floats] = cuts[:0], np.empty(0), np.empty(0)
        affordable = _FIRST_ENTRIES // max(self.forms[0].nnz, 1)
        count, edges = max(2, min(_FIRST_COLUMNS // table.units, affordable)), table.edges(cuts)
        spread = np.linspace(edges[:-1], edges[1:] - 1, count).astype(np.intp)
        pool = cuts[np.union1d(spread, least_regret(table, cuts, best.regret.min(axis=0), count))]
        while penalties and best.bound > to_beat and not deadline.expired():
            solved = self._solve(pool, penalties[0], deadline.left)
            if solved is None:
                deadline.expired()  # This notes it if the cause was the time.
                break
            prices = np.maximum(solved.prices, 0)[self._places] / self._scale
            priced = self.price(cuts, prices)
            best = min(priced, best, key=lambda found: found.bound)
            if not solved.passed:
                used = solved.shares > _SMALLEST_SHARE
                mix = pool[used], solved.shares[used], solved.weights
            elif self.price(cuts, prices / prices.sum(), earning=False).bound < -_ROUNDING:
                # Even the cheapest cuts cost more than the limits allow, so no choice keeps them.
                return Relaxed(priced._replace(bounds=np.array([-math.inf])), *mix)
            places = np.concatenate([least_regret(table, cuts, own, 1) for own in priced.regret])
            is_new = not np.isin(cuts[places], pool).all()
            if is_new and best.bound * self._scale - solved.value > _CONVERGED:
                pool = np.union1d(pool, cuts.take(places[:, None] + _NEIGHBOURS, mode="clip"))
            elif solved.passed:
                penalties.pop(0)
            else:
                break
        return Relaxed(best, *mix)

    def _solve(self, pool: Ints, penalty: float, seconds: float) -> _Solved | None:
        """Each copy has the cuts' shares, the positions and its weight. Last comes the excess."""
        table, copies = self.table, len(self.copies)
        size, bands = len(pool), int(self.copies[0].band.max(initial=0)) + 1
        width = size + bands + 1
        # The limits' rows come first, then the sum of the weights, and then each unit's shares.
        blocks: list[Any] = [(np.arange(self._rows), copies * width, -1.0)]
        for copy, rows in enumerate(self.copies):
            place, loads = self._places[copy], self._sparse_loads(pool, copy)
            first, weight = copy * width, (copy + 1) * width - 1
            units = self._rows + 1 + copy * table.units + np.arange(table.units)
            blocks += [
                (place[loads.col], first + loads.row, loads.data),
                (place, first + size + rows.band, rows.side),
                (place, weight, -rows.ceiling),
                (np.array([self._rows]), weight, 1.0),
                (units[table.unit[pool]], first + np.arange(size), 1.0),
                (units, weight, -1.0),
            ]
        costs = np.r_[-self._scale * table.value[pool], np.zeros(bands + 1)]
        upper = np.r_[np.full(size, np.inf), np.ones(bands), np.inf]
        totals = np.r_[1, np.zeros(copies * table.units)]
        costs = np.r_[np.tile(costs, copies), penalty]
        found = _minimum(
            costs,
            np.r_[np.tile(upper, copies), np.inf],
            _matrix(blocks, (self._rows + len(totals), len(costs))),
            np.array(
                [np.r_[np.full(self._rows, -np.inf), totals], np.r_[np.zeros(self._rows), totals]]
            ),
            seconds,
        )
        if found is None:
            return None
        x, duals = found
        by_copy = x[:-1].reshape(copies, -1)
        mix = by_copy[:, :size].sum(axis=0), by_copy[:, -1]
        return _Solved(-duals[: self._rows], float(-costs @ x), *mix, x[-1] > _TOLERANCE)

    def _sparse_loads(self, cuts: Ints, copy: int) -> Any:
        if self.is_small:
            return sparse.coo_array(self.loads(cuts))
        return (self.table.amounts(cuts) @ self.forms[copy]).tocoo()


def _minimum(
    costs: Floats, upper: Floats, matrix: Any, ends: Floats, seconds: float
) -> tuple[Floats, Floats] | None:
    """Return the cheapest x from 0 to `upper` whose rows lie between their ends, and their duals.

    HiGHS is called directly, since scipy's `linprog` takes several times as long to set it up.
    """
    highs, columns = highspy.Highs(), matrix.tocsc()  # type: ignore[no-untyped-call]
    for name, value in (*_HIGHS_OPTIONS.items(), ("time_limit", max(seconds, 1e-3))):
        highs.setOptionValue(name, value)
    nothing = np.zeros(0, np.int32)
    highs.addRows(len(ends[0]), ends[0], ends[1], 0, nothing, nothing, np.zeros(0))
    entries = columns.nnz, columns.indptr[:-1], columns.indices, columns.data
    highs.addCols(len(costs), costs, np.zeros(len(costs)), upper, *entries)
    highs.run()
    if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return None
    solution = highs.getSolution()
    return np.array(solution.col_value), np.array(solution.row_dual)


def _matrix(blocks: list[Any], shape: tuple[int, int]) -> Any:
    """Each block holds the rows, the columns and the values of some entries."""
    spread = (np.broadcast_arrays(*block) for block in blocks)
    rows, columns, values = map(np.concatenate, zip(*spread, strict=True))
    return sparse.coo_array((values, (rows, columns)), shape)


def least_regret(table: CutTable, cuts: Ints, regret: Floats, count: int) -> Ints:
    """Return the rising places in `cuts` of each unit's `count` cuts of least regret."""
    places = []
    for start, stop in itertools.pairwise(table.edges(cuts).tolist()):
        if stop - start <= count:
            places.append(np.arange(start, stop))
        elif count == 1:
            places.append(np.array([start + regret[start:stop].argmin()]))
        else:
            places.append(start + np.sort(regret[start:stop].argpartition(count)[:count]))
    return np.concatenate(places)
