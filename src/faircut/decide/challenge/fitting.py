"""Fit a candidate's thresholds and a blend's weights, on everybody or fold by fold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse
from scipy.special import expit

from faircut.core.arrays import Floats
from faircut.core.counts.ladder import Ladder, money_key
from faircut.core.counts.packed import PackedLadders
from faircut.core.limits import Limit
from faircut.core.money import RIGHT_DECISIONS, Money
from faircut.core.requirements import Requirement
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
from faircut.decide.population import Population, Solution, Thresholds
from faircut.decide.problem import Deadline
from faircut.decide.solver import Solver, Undecided
from faircut.measure.decided import Decided
from faircut.measure.earnings import earned
from faircut.options.goal import Goal
from faircut.schema.challenge import Differences
from faircut.schema.common import Estimate

_BATCH = 400_000  # This caps the thresholds times the parts and terms held at once.
_RATIO_PRECISION = 0.002  # Thresholds by segment come this close to their highest ratio.
_ROUNDING = 1e-12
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
    tolerance: float | None

    @property
    def money(self) -> Money:
        """Without money, each right decision counts 1."""
        return self.goal.money or RIGHT_DECISIONS

    def least_profit(self, today: float) -> float:
        return today - (self.tolerance or 0) * abs(today)

    def goal_for(self, strategy: Literal["single", "per-segment"], *, reverse: bool) -> Goal:
        """Return a goal whose population tells apart all the groups that will be compared."""
        requirements = (*self.goal.requirements, *self.ratios)
        return replace(self.goal, strategy=strategy, reverse=reverse, requirements=requirements)

    def paired(self, counted: ScoreCounts, strategy: Literal["single", "per-segment"]) -> Paired:
        return Paired.of(counted.split, self.goal_for(strategy, reverse=counted.reverse))

    def ratios_at(self, limit: float) -> tuple[Requirement, ...]:
        return tuple(replace(ratio, limit=limit) for ratio in self.ratios)


@dataclass(frozen=True)
class Fitted:
    """With no solution, it is proven that no policy does what was asked."""

    solution: Solution | None
    bound: float | None = None
    ratio_bound: float | None = None
    proven: bool = True
    most_profitable: Solution | None = None  # This is set if no policy earns enough.

    @classmethod
    def of(cls, found: Solution | None) -> "Fitted":
        return cls(found, found.bound, proven=found.optimal) if found else cls(None)


def fit_thresholds(
    paired: Paired, challenge: Challenge, goal: Goal, today: float, time: Deadline
) -> Fitted:
    """`today` is what today's policy earns from these people. It may raise Undecided."""
    solver = Solver(paired.population)
    if goal.requirements:
        return Fitted.of(solver.solve(goal, time))
    least = challenge.least_profit(today)
    least -= _ROUNDING * abs(least)
    found = _highest_ratio(solver, challenge, goal, least)
    if goal.strategy == "single" and found and not paired.population.tally.binned:
        return Fitted(
            found, found.profit, solver.population.worst_value(challenge.ratios, found.decided)
        )
    return _bisect(solver, challenge, goal, least, found, time)


def _highest_ratio(
    solver: Solver, challenge: Challenge, goal: Goal, least: float
) -> Solution | None:
    """Try every single threshold that earns enough. Of equal ratios, the higher profit wins."""
    population = solver.population
    overall, profits = _every_cut(solver, challenge.money)
    allowed = (profits >= least) & (overall.selected <= population.places(goal))
    for column, most in goal.budget:
        allowed &= Limit.budget(most).keeps(overall.sums[money_key(column)].sum(axis=0))
    if not len(cuts := np.flatnonzero(allowed)):
        return None
    ratios = np.nan_to_num(_ratios_at(solver, challenge, overall.reach[cuts]), nan=-1)
    best = cuts[ratios >= ratios.max() - _ROUNDING]
    rank = overall.reach[best[profits[best].argmax()]]
    return population.at_threshold(overall.threshold(rank, np.arange(1), population.scale))


def tradeoff_curve(population: Population, challenge: Challenge) -> list[tuple[float, float]]:
    """Return the impact ratio and the profit at each threshold, from the strictest."""
    solver = Solver(population)
    overall, profits = _every_cut(solver, challenge.money)
    ratios = _ratios_at(solver, challenge, overall.reach)
    points = zip(ratios.tolist(), profits.tolist(), strict=True)
    return [point for point in points if math.isfinite(point[0])]


def _every_cut(solver: Solver, money: Money) -> tuple[Cuts, Floats]:
    """Return everybody's cuts, and the profit at each."""
    overall = solver.cuts.merged(np.arange(solver.cuts.parts)).priced(money, 0)
    return overall, earned(solver.population.nobody.total, money) + overall.value


def _ratios_at(solver: Solver, challenge: Challenge, ranks: Floats) -> Floats:
    """Return the impact ratio when everybody is cut at each rank, or NaN where there is none."""
    margins, parts = Margins(solver.population, challenge.ratios), solver.cuts
    running = [parts.sums[key].sum(axis=0) for key in solver.population.people_sums]

    def selected(some: Floats) -> Floats:
        cuts = parts.at(some)
        lines = np.stack([line[cuts] for line in running], axis=1)
        return margins.pooled(lines.reshape(-1, len(some)))

    people = selected(np.array([math.inf]))

    def least(some: Floats) -> Floats:
        favoured = people - selected(some) if challenge.goal.adverse else selected(some)
        return np.asarray(margins.terms(favoured / people).min(axis=0, initial=np.inf))

    batches = 1 + len(ranks) * (margins.members.shape[1] + len(margins)) // _BATCH
    ratios = np.concatenate([least(some) for some in np.array_split(ranks, batches)])
    return np.where(np.isinf(ratios), np.nan, ratios)


def _bisect(
    solver: Solver,
    challenge: Challenge,
    goal: Goal,
    least: float,
    best: Solution | None,
    time: Deadline,
) -> Fitted:
    """Halve the range of ratios, and ask the solver for the most profit at each."""

    def ratio(solution: Solution) -> float:
        return solver.population.worst_value(challenge.ratios, solution.decided) or 0.0

    def solve(limit: float) -> Solution | None:
        return solver.solve(replace(goal, requirements=challenge.ratios_at(limit)), time.part(0.3))

    most_profitable = solver.solve(goal, time.part(0.3))
    if most_profitable is None or most_profitable.bound < least:
        return Fitted(
            None,
            most_profitable.bound if most_profitable else None,
            most_profitable=most_profitable,
        )
    if most_profitable.profit >= least and (best is None or ratio(most_profitable) > ratio(best)):
        best = most_profitable
    if best is None:
        raise Undecided.because(most_profitable.cause or "solver")
    low, high, ruled_out, bound = ratio(best), 1.0, None, most_profitable.bound
    while high - low > _RATIO_PRECISION and not time.expired():
        limit = (low + high) / 2
        try:
            found = solve(limit)
        except Undecided:
            high = limit
            continue
        if found and found.profit >= least and ratio(found) > low:
            best, low, bound = found, ratio(found), found.bound
        else:
            high = limit
            ruled_out = limit if found is None or found.bound < least else ruled_out
    return Fitted(best, max(bound, best.profit), ruled_out, proven=False)


def price_of_margin(paired: Paired, challenge: Challenge, goal: Goal, time: Deadline) -> float:
    """Return the profit that one unit of margin costs, near the limits of a goal."""
    solver = Solver(paired.population)
    profits: dict[float, float] = {}
    for step in (-_PRICE_STEP, _PRICE_STEP, 0):
        if len(profits) < 2:
            limits = tuple(_tightened(requirement, step) for requirement in goal.requirements)
            found = solver.solve(replace(goal, requirements=limits), time.part(0.5))
            # A limit that only selecting nobody keeps says nothing about the slope.
            if found and found.selected:
                profits[step] = found.profit
    if len(profits) < 2:
        return 0.0
    loosest, tightest = min(profits), max(profits)
    return max(profits[loosest] - profits[tightest], 0) / (tightest - loosest)


def _tightened(requirement: Requirement, step: float) -> Requirement:
    limit = requirement.limit - step * requirement.criterion.sign
    return replace(requirement, limit=min(max(limit, 0), 1))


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
    """A point holds the weights of the standardised scores, the threshold and the ratio sought."""

    def __init__(
        self, paired: Paired, columns: Sequence[str], challenge: Challenge, goal: Goal, today: float
    ) -> None:
        population = paired.population
        packed = population.tally.packed
        levels = packed.levels.with_blank_row()
        size, total = levels.people.sum(axis=0), levels.people.sum()
        scores = _scores(levels, columns)
        scores -= size @ scores / total
        deviations = np.sqrt(size @ scores**2 / total)
        self.deviations = np.where(deviations > 0, deviations, 1)
        self._scores = scores / self.deviations * (-1 if population.scale.reverse else 1)
        self._seeks_ratio = not goal.requirements
        self._margins = Margins(population, goal.requirements or challenge.ratios)
        lines = np.vstack([levels.sums[key] for key in population.people_sums])
        line, level = np.nonzero(lines)
        self._cells = sparse.csr_array(
            (lines[line, level], (len(lines) * packed.owners[level] + line, level)),
            shape=(len(lines) * len(packed), len(size)),
        )
        self._everybody = self._cells @ np.ones((len(size), 1))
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
        self._totals, self._floors = np.array(totals), np.array(floors)

    def _figures(self, chances: Floats, ratios: Floats | float) -> Floats:
        """Return the aim and then the constraints, for each column of chances of selection."""
        return self._of_sums(self._totals @ chances, self._cells @ chances, ratios)

    def _of_sums(self, totals: Floats, chosen: Floats, ratios: Floats | float) -> Floats:
        table = np.stack([self._everybody - chosen, chosen]).reshape(2, -1, 3, chosen.shape[1])
        pooled = self._margins.pooled(table.swapaxes(0, 1))
        terms = self._margins.terms(self._margins.rates(pooled)).clip(max=10)
        totals = totals - self._floors[:, None]
        if self._seeks_ratio:
            return np.vstack([ratios + 0 * totals[0], totals, terms - ratios])
        return np.vstack([totals, terms])

    def start(self) -> Floats:
        """Take equal weights, at the threshold that does best or else comes nearest the limits."""
        weights = np.full(self._scores.shape[1], 1 / self._scores.shape[1])
        score = self._scores @ weights
        thresholds = np.quantile(score, np.linspace(0.01, 0.99, 33))
        figures = self._figures(expit((score[:, None] - thresholds) / _WIDTHS[0]), 0.0)
        ratios = figures[len(figures) - len(self._margins) :].min(axis=0, initial=10)
        broken = -figures[1:].min(axis=0, initial=0)
        best = np.lexsort([-(ratios if self._seeks_ratio else figures[0]), broken])[0]
        return np.append(weights, [thresholds[best], ratios[best] * self._seeks_ratio])

    def improved(self, point: Floats, width: float, time: Deadline) -> Floats:
        from scipy.optimize import minimize  # It is slow to import, and only a blend needs it.

        count, step = self._scores.shape[1], 1e-7

        @lru_cache(maxsize=1)
        def at(key: bytes) -> tuple[Floats, Floats]:
            """Return the figures at a point, and their slopes."""
            *weights, threshold, ratio = np.frombuffer(key)
            chance = expit((self._scores @ weights - threshold) / width)
            slope = chance * (1 - chance) * (step / width)
            moves = np.zeros((len(chance), count + 3))
            moves[:, 0], moves[:, count + 1] = chance, -slope
            moves[:, 1 : count + 1] = self._scores * slope[:, None]
            totals, chosen = self._totals @ moves, self._cells @ moves
            totals[:, 1:] += totals[:, :1]
            chosen[:, 1:] += chosen[:, :1]
            figures = self._of_sums(totals, chosen, ratio + step * np.eye(count + 3)[-1])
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
                bounds=[(0, 1)] * count + [(-reach, reach), (0, 10)],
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
    *,
    lead: float = 0,
    scoring: Scoring | None = None,
) -> PairedSums:
    """Decide each fold by a policy that was fitted on the others. It may raise Undecided.

    Today's policy earns `lead` more from these people than the policy that they are paired with.
    """
    steps, folds, people = STEPS[goal.strategy], challenge.goal.folds, paired.people
    # The folds give people of one step their average shares, so a membership is stepped later.
    is_stepped = scoring is None and not paired.population.layout.membership
    if is_stepped:
        paired = paired.stepped(paired.edges(steps))
    decided: list[tuple[bool, Decided]] = []
    for fold, (outside, inside) in enumerate(paired.folds(folds, challenge.goal.seed)):
        share, own_time = outside.people / people, time.part(1 / (folds - fold), _GAP_IN_FOLDS)
        own_goal = scaled(goal, share)
        today = outside.other_profit(challenge.money) + lead * share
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
    """Return the differences for each z of `levels`, with the profit multiplied by `growth`."""
    population, limits = paired.population, challenge.goal.requirements
    ratios, *margins = (
        margin_difference(population, Margins(population, requirements), sums, levels)
        for requirements in filter(None, (challenge.ratios, limits))
    )
    return [
        Differences(
            profit_difference=_times(profit, growth),
            impact_ratio_difference=ratios[at],
            margin_difference=margins[0][at] if margins else None,
        )
        for at, profit in enumerate(profit_difference(sums, challenge.money, levels))
    ]


def widened(held_out: Differences, fitted: Differences) -> Differences:
    """Let the intervals of the folds also hold those of the policy that was fitted on everybody.

    Each fold has its own threshold, and where the profit is flat they lie far from the one that
    is saved. Overfitting can then only widen an interval, and never move it.
    """

    def around(ours: Estimate, theirs: Estimate | None) -> Estimate:
        if theirs is None or None in (ours.value, theirs.value):
            return ours
        ends = [end for end in (ours.low, ours.high, theirs.low, theirs.high) if end is not None]
        return Estimate(value=ours.value, low=min(ends), high=max(ends))

    margin = held_out.margin_difference
    return Differences(
        profit_difference=around(held_out.profit_difference, fitted.profit_difference),
        impact_ratio_difference=around(
            held_out.impact_ratio_difference, fitted.impact_ratio_difference
        ),
        margin_difference=margin and around(margin, fitted.margin_difference),
    )


def _times(estimate: Estimate, factor: float) -> Estimate:
    value, low, high = (
        end and end * factor for end in (estimate.value, estimate.low, estimate.high)
    )
    return Estimate(value=value, low=low, high=high)
