"""Fit a candidate's thresholds and a blend's weights, on everybody or fold by fold."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import asdict
from scipy import sparse
from scipy.special import expit

from faircut.core.arrays import Floats, runs
from faircut.core.counts.ladder import BLANK, Ladder, money_key
from faircut.core.counts.packed import PackedLadders
from faircut.core.limits import TOLERANCE, Limit
from faircut.core.money import RIGHT_DECISIONS, Money
from faircut.core.requirements import Criterion, Requirement
from faircut.decide.challenge.paired import (
    Margins,
    Paired,
    PairedSums,
    ScoreCounts,
    margin_difference,
    profit_difference,
)
from faircut.decide.cuts import Cuts
from faircut.decide.held_out import scaled
from faircut.decide.population import Population, Solution, Thresholds, tightened_by
from faircut.decide.problem import Deadline
from faircut.decide.solver import Solver, Undecided
from faircut.decide.trend import under_other_trends, widened_by
from faircut.measure.decided import Decided
from faircut.measure.earnings import earned
from faircut.options.goal import Goal
from faircut.schema.challenge import Differences, Purpose
from faircut.schema.common import Estimate

_BATCH = 400_000  # This caps the thresholds times the parts and terms held at once.
# Thresholds by segment come this close to their least disparity, and each step to its best profit.
_CLOSELY, _ROUGHLY = (0.002, 2e-4), (0.008, 2e-3)
_FIRST_STEP = 0.016
_ROUNDING = 1e-12
_STRETCHES = 1_000
_PRICE_STEP = 0.02
MOST_SCORES = 20
# The step from refused to selected is smoothed over these shares of a standard deviation in turn.
_WIDTHS = (0.15, 0.05)
_MOST_TERMS = 200
_LEAST_SHARE = 0.005  # A score with less of the blend than this is left out.
# In a fold, thresholds are chosen among about so many steps of the scores.
STEPS = {"single": 2_000, "per-segment": 400}
_GAP_IN_FOLDS = 1e-4
# It is given the fitting people, their goal and today's profit, and returns a way to score anybody.
Scoring: TypeAlias = Callable[[Paired, Goal, float, Deadline], Callable[[Paired], Paired]]


@dataclass(frozen=True)
class Challenge:
    """The scores that are tried, and what every candidate is asked to do."""

    champion: str
    challengers: Sequence[str]
    blend: bool
    goal: Goal
    # The least of these is a policy's impact ratio. Their limits are 0.
    ratios: tuple[Requirement, ...]
    tolerance: float
    caps_loss: bool  # The tolerance also binds a policy that keeps a limit which today's breaks.
    assumes_outcomes: bool
    # The rest is known once today's policy is counted. The disparity is the worst of `measures`,
    # whose limits are 0, and `kept` has the requirements that today's policy keeps.
    measures: tuple[Requirement, ...] = ()
    kept: tuple[Requirement, ...] = ()
    purpose: Purpose = "disparity"

    @property
    def criterion(self) -> Criterion:
        return self.measures[0].criterion

    def parity(self, disparity: float | None) -> float:
        """Return a ratio, or minus a gap, so that more is better."""
        return -math.inf if disparity is None else -self.criterion.sign * disparity

    @property
    def money(self) -> Money:
        """Without money, each right decision counts 1."""
        return self.goal.money or RIGHT_DECISIONS

    def least_profit(self, today: float) -> float:
        return today - self.tolerance * abs(today)

    def goal_for(self, strategy: Literal["single", "per-segment"], *, reverse: bool) -> Goal:
        """Return a goal whose population tells apart all the groups that will be compared."""
        requirements = (*self.goal.requirements, *self.ratios)
        return replace(self.goal, strategy=strategy, reverse=reverse, requirements=requirements)

    def paired(self, counted: ScoreCounts, strategy: Literal["single", "per-segment"]) -> Paired:
        return Paired.of(counted.split, self.goal_for(strategy, reverse=counted.reverse))

    def at_parity(self, goal: Goal, parity: float) -> Goal:
        """Return the goal, with its limits tightened to demand that parity too."""
        limits = {limit.name: limit for limit in goal.requirements}
        for measure in self.measures:
            asked = self.parity(limits[measure.name].limit) if measure.name in limits else -1
            limit = -self.criterion.sign * max(parity - _ROUNDING, asked)
            limits[measure.name] = replace(measure, limit=min(max(limit, 0), 1))
        return replace(goal, requirements=tuple(limits.values()))


@dataclass(frozen=True)
class Fitted:
    """With no solution, it is proven that no policy does what was asked."""

    solution: Solution | None
    bound: float | None = None
    disparity_bound: float | None = None
    proven: bool = True
    most_profitable: Solution | None = None  # This is set if no policy earns enough.

    @classmethod
    def of(cls, best: Solution | None) -> "Fitted":
        """The `best` policy is the most profitable within some limits."""
        return cls(best, best.bound, proven=best.optimal) if best else cls(None)


def fit_thresholds(
    paired: Paired, challenge: Challenge, goal: Goal, today: float, time: Deadline
) -> Fitted:
    """`today` is what today's policy earns from these people. It may raise Undecided."""
    solver = Solver(paired.population)
    if challenge.purpose == "profit":
        return Fitted.of(solver.solve(goal, time))
    least = challenge.least_profit(today)
    least -= _ROUNDING * abs(least)
    found = _least_disparity(solver, challenge, goal, least)
    if goal.strategy == "single" and found and not paired.population.tally.binned:
        disparity = solver.population.worst_value(challenge.measures, found.decided)
        return Fitted(found, found.profit, disparity)
    return _bisect(solver, challenge, goal, least, found, time)


def _least_disparity(
    solver: Solver, challenge: Challenge, goal: Goal, least: float
) -> Solution | None:
    """Try every single threshold that earns enough. Of equal disparities, more profit wins."""
    population = solver.population
    overall, profits = _every_cut(solver, challenge.money, least)
    allowed = (profits >= least) & (overall.selected <= population.places(goal))
    for column, most in goal.budget:
        allowed &= Limit.budget(most).keeps(overall.sums[money_key(column)].sum(axis=0))
    cuts = np.flatnonzero(allowed)
    if goal.requirements and len(cuts):
        cuts = cuts[~(_margins_at(solver, goal.requirements, overall.reach[cuts]) < -TOLERANCE)]
    if not len(cuts):
        return None
    parity = np.nan_to_num(_margins_at(solver, challenge.measures, overall.reach[cuts]), nan=-1)
    for rank in overall.reach[cuts[np.lexsort([-profits[cuts], -parity.round(12)])]]:
        found = population.at_threshold(
            solver.cuts.threshold(rank, np.arange(solver.cuts.parts), population.scale)
        )
        if population.allows(goal, found.decided):  # A limited rate may be undefined.
            return found
    return None


def tradeoff_curve(population: Population, challenge: Challenge) -> list[tuple[float, float]]:
    """Return the disparity and the profit at each threshold, from the strictest."""
    solver = Solver(population)
    overall, profits = _every_cut(solver, challenge.money)
    disparities = np.abs(_margins_at(solver, challenge.measures, overall.reach))
    points = zip(disparities.tolist(), profits.tolist(), strict=True)
    return [point for point in points if math.isfinite(point[0])]


def _every_cut(solver: Solver, money: Money, least: float = -math.inf) -> tuple[Cuts, Floats]:
    """Return everybody's cuts and the profit at each, less stretches that cannot earn `least`."""
    cuts, base = solver.cuts, earned(solver.population.nobody.total, money)
    if len(cuts) > _STRETCHES * cuts.parts and not cuts.binned:
        edges = np.unique(np.r_[cuts.reach[:: len(cuts) // _STRETCHES], math.inf])
        value, at = cuts.priced(money, 0).value, cuts.at(edges)
        within = np.maximum.reduceat(value, at.ravel()).reshape(at.shape)[:, :-1]
        most = base + np.maximum(within, value[at[:, 1:]]).sum(axis=0)
        hopeful = np.flatnonzero(most >= min(least, most.max()))
        starts, lasts = at[:, hopeful[0]], at[:, hopeful[-1] + 1]
        sizes = lasts + 1 - starts
        cuts = cuts.take(runs(starts, sizes), np.r_[0, sizes.cumsum()])
    overall = cuts.merged(np.arange(cuts.parts)).priced(money, 0)
    overall.reach[0] = cuts.reach[cuts.first[:-1]].max()  # This is where the stretch starts.
    return overall, base + overall.value


def _margins_at(solver: Solver, limits: Sequence[Requirement], ranks: Floats) -> Floats:
    """Return the least margin when everybody is cut at each rank, or NaN where there is none."""
    margins = Margins(solver.population, limits)

    def selected(parts: Cuts, some: Floats) -> Floats:
        cuts, keys = parts.at(some), solver.population.people_sums
        lines = np.zeros((parts.parts, len(keys), BLANK + 1, len(some)))
        for at, key in enumerate(keys):
            lines[:, at, : len(parts.sums[key])] = parts.sums[key][:, cuts].swapaxes(0, 1)
        return margins.pooled(lines.reshape(-1, BLANK + 1, len(some)))

    people = selected(solver.cuts.everybody, np.array([math.inf]))

    def least(some: Floats) -> Floats:
        chosen = selected(solver.cuts, some)
        terms = margins.terms(margins.rates(np.stack([people - chosen, chosen], axis=1)))
        return np.asarray(terms.min(axis=0, initial=np.inf))

    batches = 1 + len(ranks) * (6 * margins.members.shape[1] + len(margins)) // _BATCH
    found = np.concatenate(
        [least(some) for some in np.array_split(ranks, min(batches, len(ranks)))]
    )
    return np.where(np.isinf(found), np.nan, found)


def _bisect(
    solver: Solver,
    challenge: Challenge,
    goal: Goal,
    least: float,
    best: Solution | None,
    time: Deadline,
) -> Fitted:
    """Narrow down the best parity that earns enough, asking the solver for the profit at each."""

    def parity(solution: Solution) -> float:
        disparity = solver.population.worst_value(challenge.measures, solution.decided)
        return max(challenge.parity(disparity), worst)

    worst, high = sorted(map(challenge.parity, (0, 1)))
    most_profitable = solver.solve(goal, time.part(0.3))
    target = least - float(earned(solver.population.nobody.total, challenge.money)[0])
    if most_profitable is None or most_profitable.bound < least:
        most = most_profitable.bound if most_profitable else None
        return Fitted(None, most, most_profitable=most_profitable)
    if most_profitable.profit >= least and (best is None or parity(most_profitable) > parity(best)):
        best = most_profitable
    if best is None:
        raise Undecided.because(most_profitable.cause or "solver")
    low, ruled_out, bound, step = parity(best), None, most_profitable.bound, _FIRST_STEP
    precision, gap = _ROUGHLY if time.gap else _CLOSELY  # Only a fold is given a gap.
    while high - low > precision and not time.expired():
        # Limits far beyond reach are the slowest to solve, so the search creeps up on them.
        limit, step = min(low + step, (low + high) / 2), 2 * step
        try:
            probe = replace(time.part(0.6, gap), target=target)
            found = solver.solve(challenge.at_parity(goal, limit), probe)
        except Undecided:
            high = limit
            continue
        if found and found.profit >= least and parity(found) > low:
            best, low, bound = found, parity(found), found.bound
        else:
            high = limit
            ruled_out = abs(limit) if found is None or found.bound < least else ruled_out
    return Fitted(best, max(bound, best.profit), ruled_out, proven=False)


def price_of_margin(paired: Paired, goal: Goal, time: Deadline) -> float:
    """Return the profit that one unit of margin costs, near the limits of a goal."""
    solver = Solver(paired.population)
    profits: dict[float, float] = {}
    for step in (-_PRICE_STEP, _PRICE_STEP, 0):
        if len(profits) < 2:
            limits = tightened_by(goal.requirements, step)
            found = None
            with suppress(Undecided):
                found = solver.solve(replace(goal, requirements=limits), time.part(0.5))
            # A limit that only selecting nobody keeps says nothing about the slope.
            if found and found.selected:
                profits[step] = found.profit
    if len(profits) < 2:
        return 0.0
    loosest, tightest = min(profits), max(profits)
    return max(profits[loosest] - profits[tightest], 0) / (tightest - loosest)


def blended(paired: Paired, columns: Sequence[str], weights: Floats) -> Paired:
    """Return the same people, with the weighted sum as their score."""
    sides, unwanted = {}, set(map(money_key, columns))
    for chosen, tally in paired.sides.items():
        packed = tally.packed
        # Single precision hides the rounding of the sums, which would otherwise split ties.
        score = (_scores(packed.levels, columns) @ weights).astype(np.float32).astype(np.float64)
        levels = replace(packed.levels.without(unwanted), score=score, top=None)
        ladders = PackedLadders.from_levels(packed.key_codes, packed.owners, levels)
        sides[chosen] = replace(tally, ladders=ladders)
    return paired.holding(sides)


def _scores(ladder: Ladder, columns: Sequence[str]) -> Floats:
    sums = np.array([ladder.sums[money_key(column)].sum(axis=0) for column in columns])
    return np.asarray((sums / ladder.people.sum(axis=0)).T)


def fit_weights(
    paired: Paired,
    columns: Sequence[str],
    challenge: Challenge,
    goal: Goal,
    today: float,
    time: Deadline,
) -> Floats:
    """Return rounded weights of 0 or more. They are found, not proven the best."""
    problem = _Smoothed(paired, columns, challenge, goal, today)
    point = problem.start()
    for width in _WIDTHS:
        point = problem.improved(point, width, time)
    shares = point[: len(columns)].clip(0)
    weights = np.where(shares >= _LEAST_SHARE * shares.sum(), shares, 0) / problem.deviations
    return np.array([float(f"{weight:.3g}") for weight in weights / weights.sum()])


class _Smoothed:
    """A point holds the weights of the standardised scores, the threshold and the parity."""

    def __init__(
        self, paired: Paired, columns: Sequence[str], challenge: Challenge, goal: Goal, today: float
    ) -> None:
        population = paired.population
        packed = population.tally.packed
        levels = packed.levels.with_blank_row()
        size, total = levels.people.sum(axis=0), levels.people.sum()
        fixed = population.tally.fixed[packed.owners]
        is_open, scores = fixed == 0, _scores(levels, columns)
        scores -= np.average(scores, axis=0, weights=size * is_open)
        deviations = np.sqrt(np.average(scores**2, axis=0, weights=size * is_open))
        self.deviations = np.where(deviations > 0, deviations, 1)
        self._scores = scores[is_open] / self.deviations * (-1 if population.scale.reverse else 1)
        self._seeks_parity = challenge.purpose == "disparity"
        measures = challenge.measures if self._seeks_parity else ()
        self._margins = Margins(population, (*measures, *goal.requirements))
        self._measured = len(Margins(population, measures))  # These terms come first.
        lines = np.vstack([levels.sums[key] for key in population.people_sums])
        line, level = np.nonzero(lines)
        cells = sparse.csr_array(
            (lines[line, level], (len(lines) * packed.owners[level] + line, level)),
            shape=(len(lines) * len(packed), len(size)),
        )
        self._cells, self._everybody = cells[:, is_open], cells @ np.ones((len(size), 1))
        self._always = cells @ (fixed > 0)[:, None]  # The rules select these people.
        tp, fp, fn, tn = challenge.money.earned(levels)
        gain = tp - fn + fp - tn
        stake = np.abs(gain).sum() or 1.0
        # Each total over the selected, less its floor, is a share that must not be negative.
        totals = [gain / stake]
        floors = [(challenge.least_profit(today) - (fn + tn).sum()) / stake]
        if goal.capacity is not None:
            totals.append(-size / total)
            floors.append(-goal.capacity / (total if goal.capacity > 1 else 1))
        for column, most in goal.budget:
            spent = levels.sums[money_key(column)].sum(axis=0)
            totals.append(-spent / (np.abs(spent).sum() or 1))
            floors.append(-most / (np.abs(spent).sum() or 1))
        self._totals = np.array(totals)[:, is_open]
        self._floors = floors - np.array(totals) @ (fixed > 0)

    def _figures(self, chances: Floats, parity: Floats | float) -> Floats:
        """Return the aim and then the constraints, for each column of chances of selection."""
        return self._of_sums(self._totals @ chances, self._cells @ chances, parity)

    def _of_sums(self, totals: Floats, chosen: Floats, parity: Floats | float) -> Floats:
        chosen = chosen + self._always
        table = np.stack([self._everybody - chosen, chosen]).reshape(2, -1, 3, chosen.shape[1])
        pooled = self._margins.pooled(table.swapaxes(0, 1))
        terms = self._margins.terms(self._margins.rates(pooled)).clip(max=10)
        totals = totals - self._floors[:, None]
        if self._seeks_parity:
            terms[: self._measured] -= parity
            return np.vstack([parity + 0 * totals[0], totals, terms])
        return np.vstack([totals, terms])

    def start(self) -> Floats:
        """Take equal weights, at the threshold that does best or else comes nearest the limits."""
        weights = np.full(self._scores.shape[1], 1 / self._scores.shape[1])
        score = self._scores @ weights
        thresholds = np.quantile(score, np.linspace(0.01, 0.99, 33))
        chances = expit((score[:, None] - thresholds) / _WIDTHS[0])
        terms = self._figures(chances, 0.0)[-len(self._margins) :]
        parity = terms[: self._measured].min(axis=0, initial=10) * self._seeks_parity
        figures = self._figures(chances, parity)
        best = np.lexsort([-figures[0], -figures[1:].min(axis=0, initial=0)])[0]
        return np.append(weights, [thresholds[best], parity[best]])

    def improved(self, point: Floats, width: float, time: Deadline) -> Floats:
        from scipy.optimize import minimize  # It is slow to import, and only a blend needs it.

        count, step = self._scores.shape[1], 1e-7

        @lru_cache(maxsize=1)
        def at(key: bytes) -> tuple[Floats, Floats]:
            """Return the figures at a point, and their slopes."""
            *weights, threshold, parity = np.frombuffer(key)
            chance = expit((self._scores @ weights - threshold) / width)
            slope = chance * (1 - chance) * (step / width)
            moves = np.zeros((len(chance), count + 3))
            moves[:, 0], moves[:, count + 1] = chance, -slope
            moves[:, 1 : count + 1] = self._scores * slope[:, None]
            totals, chosen = self._totals @ moves, self._cells @ moves
            totals[:, 1:] += totals[:, :1]
            chosen[:, 1:] += chosen[:, :1]
            figures = self._of_sums(totals, chosen, parity + step * np.eye(count + 3)[-1])
            return figures[:, 0], (figures[:, 1:] - figures[:, :1]) / step

        def stop_when_late(_point: Floats) -> None:
            if time.expired():
                raise StopIteration

        tight = 1 + np.argsort(at(point.tobytes())[0][1:], kind="stable")[:_MOST_TERMS]
        is_weight = (np.arange(count + 2) < count) + 0.0
        # The aim changes little with the weights, and SLSQP's first steps follow its size.
        aim = -10.0
        constraints = [
            {
                "type": "ineq",
                "fun": lambda x: at(x.tobytes())[0][tight],
                "jac": lambda x: at(x.tobytes())[1][tight],
            },
            {"type": "eq", "fun": lambda x: is_weight @ x - 1, "jac": lambda _: is_weight},
        ]
        reach = float(np.abs(self._scores).max())
        try:
            found = minimize(
                lambda x: (aim * at(x.tobytes())[0][0], aim * at(x.tobytes())[1][0]),
                point,
                jac=True,
                method="SLSQP",
                bounds=[(0, 1)] * count + [(-reach, reach), (-1, 10)],
                constraints=constraints,
                callback=stop_when_late,
                options={"maxiter": 40, "ftol": 1e-5},
            ).x
        except StopIteration:
            return point
        usable = np.isfinite(found).all() and found[:count].max() > 0
        return np.asarray(found if usable else point)


def cross_fitted(
    paired: Paired,
    challenge: Challenge,
    goal: Goal,
    time: Deadline,
    scoring: Scoring | None = None,
) -> PairedSums:
    """Decide each fold by a policy that was fitted on the others. It may raise Undecided."""
    steps, folds, people = STEPS[goal.strategy], challenge.goal.folds, paired.people
    if goal.strategy == "per-segment" and challenge.purpose == "disparity":
        steps //= 4  # Each fold then takes several searches.
    # The folds give people of one step their average shares, so a membership is stepped later.
    is_stepped = scoring is None and not paired.population.layout.membership
    if is_stepped:
        paired = paired.stepped(paired.edges(steps))
    decided: list[tuple[bool, Decided]] = []
    for fold, (outside, inside) in enumerate(paired.folds()):
        share, own_time = outside.people / people, time.part(1 / (folds - fold), _GAP_IN_FOLDS)
        own_goal = scaled(goal, share)
        today = outside.other_profit(challenge.money)
        if scoring:
            score = scoring(outside, own_goal, today, own_time.part(0.7))
            outside, inside = score(outside), score(inside)
        if not is_stepped:
            edges = outside.edges(steps)
            outside, inside = outside.stepped(edges), inside.stepped(edges)
        solution = fit_thresholds(outside, challenge, own_goal, today, own_time).solution
        if solution is None:
            # A fold without a policy counts too: leaving it out would flatter the candidate.
            solution = Solver(outside.population).solve(
                replace(own_goal, requirements=()), own_time
            )
        decided += inside.each_side(solution or Thresholds((), paired.population.scale.nobody, {}))
    return paired.gathered(decided)


def differences(
    paired: Paired,
    challenge: Challenge,
    sums: PairedSums,
    levels: Sequence[float],
    growth: float = 1,
) -> list[Differences]:
    """Return the differences for each z of `levels`, with the profit multiplied by `growth`.

    Assumed outcomes are given the noise that observed ones would have. The error of their trend
    comes on top, since it moves them all together and no fold can show it.
    """
    found = _as_observed(paired, challenge, sums, levels, growth)
    others = [
        _as_observed(paired, challenge, other, [0], growth)[0] for other in under_other_trends(sums)
    ]
    return [_with_error_of(others, own, z) for own, z in zip(found, levels, strict=True)]


def _with_error_of(others: Sequence[Differences], found: Differences, z: float) -> Differences:
    """Widen the intervals, given the differences under trends that are a standard error away."""
    wider = {
        name: widened_by(own, [getattr(other, name).value or 0 for other in others], z)
        for name, own in asdict(found).items()
        if own and others
    }
    return msgspec.structs.replace(found, **wider)


def _as_observed(
    paired: Paired, challenge: Challenge, sums: PairedSums, levels: Sequence[float], growth: float
) -> list[Differences]:
    population, limits = paired.population, challenge.goal.requirements
    found = {
        followed: margin_difference(population, Margins(population, followed), sums, levels)
        for followed in {challenge.ratios, challenge.measures, limits} - {()}
    }
    return [
        Differences(
            profit_difference=profit,
            impact_ratio_difference=found[challenge.ratios][at],
            disparity_reduction=found[challenge.measures][at],
            margin_difference=found[limits][at] if limits else None,
        )
        for at, profit in enumerate(profit_difference(sums, challenge.money, levels, growth))
    ]


def widened(held_out: Differences, fitted: Differences) -> Differences:
    """Let the intervals of the folds also hold those of the policy that was fitted on everybody.

    Each fold has its own threshold, and where the profit is flat they lie far from the one that
    is saved. Overfitting can then only widen an interval, and never move it.
    """

    def around(ours: Estimate | None, theirs: Estimate) -> Any:
        if ours is None or None in (ours.value, theirs.value):
            return ours
        ends = [end for end in (ours.low, ours.high, theirs.low, theirs.high) if end is not None]
        return Estimate(value=ours.value, low=min(ends), high=max(ends))

    return Differences(
        **{name: around(ours, getattr(fitted, name)) for name, ours in asdict(held_out).items()}
    )
