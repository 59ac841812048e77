"""Put a goal to the search that suits it, turn its cuts into thresholds, and recount them."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np

from faircut.core.arrays import Floats, divide, map_threads
from faircut.core.counts.ladder import PEOPLE, ROWS, money_key
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.limits import TOLERANCE, Limit
from faircut.core.messages import Message
from faircut.core.money import Money
from faircut.core.rates import METRIC_TITLES, RATES
from faircut.core.requirements import Requirement, scoped_name
from faircut.core.scopes import is_plain
from faircut.decide.assumptions import assumed
from faircut.decide.cuts import Cuts, gains_of, rank_sign
from faircut.decide.per_group import best_per_group
from faircut.decide.population import (
    Cause,
    Population,
    Solution,
    Thresholds,
    floor_or_ceiling,
    looks_at_groups,
)
from faircut.decide.problem import Deadline, Mix, Problem, SearchResult, Total
from faircut.decide.sweep import allowed_corners, best_single
from faircut.measure.decided import Decided
from faircut.measure.earnings import earned
from faircut.options.goal import Goal, Strategy

# Each selection is charged this share of the average stake, so that of two equally profitable
# policies the one that selects fewer people wins.
_TIE_CHARGE = 1e-10
_SAME_F1 = 1e-12
_BEFORE_SIMPLER = 0.8  # After this share of the time, the simpler strategy is tried as well.
# This strategy's policies are among those of the one that it is listed under.
_SIMPLER: dict[Strategy, Strategy] = {"per-group": "single", "randomized": "per-group"}
_MANY_PARTS = 256  # A sweep merges more parts than this, to bound a stretch of scores closely.


class Undecided(InputError):
    """No policy was found, but none was ruled out either."""

    verdict = "inconclusive"
    cause: Cause

    @classmethod
    def because(cls, cause: Cause) -> "Undecided":
        opening = "No policy that meets the requirements was found, but none was ruled out either."
        endings = {
            "time": "Time ran out: raise --time-limit, or loosen a limit.",
            "bins": "The scores are binned: loosen a limit.",
        }
        other = (
            "The solver ran into numerical trouble, so more time would not help: loosen a limit."
        )
        error = cls(" ".join([opening, endings.get(cause, other)]))
        error.cause = cause
        return error

    @property
    def status(self) -> Literal["out_of_time", "undecided"]:
        return "out_of_time" if self.cause == "time" else "undecided"


class RecountFailed(RuntimeError):
    """This is a bug in faircut. It is no FaircutError, so nothing takes it for bad input."""


class Solver:
    """This solves any number of goals for one population and aim, and counts the cuts once."""

    def __init__(self, population: Population) -> None:
        self.population = population
        self._merged: dict[object, list[Cuts]] = {}
        self._last_priced: dict[Cuts, tuple[Money, list[Cuts]]] = {}
        self._singles: dict[object, Solution | None] = {}
        # A search by groups starts from one of these, which need not be proven the best.
        self._starts: dict[object, Solution | None] = {}

    @classmethod
    def of(cls, tally: Tally, goal: Goal) -> "Solver":
        if tally.layout.label is None or tally.layout.score is None:
            raise InputError(
                "Choosing a threshold needs scores and outcomes: give --score and --label."
            )
        return cls(Population(assumed(tally, goal), goal))

    @cached_property
    def cuts(self) -> Cuts:
        """Return the cuts of the population's parts."""
        population, goal = self.population, self.population.goal
        money = {*(goal.money.columns if goal.money else ()), *dict(goal.budget)}
        return Cuts.of(population.tally, population.people_sums, sorted(money), population.scale)

    def solve(self, goal: Goal, deadline: Deadline) -> Solution | None:
        """Return the best policy found, or None if it is proven that there is none.

        Raise Undecided if there is neither a policy nor a proof.
        """
        population = self.population
        check_solvable(goal, population.layout)
        for requirement in goal.requirements:
            population.check_defined(requirement)
        if goal.strategy == "single":
            return self._single(goal, deadline)
        if goal.strategy == "per-segment":
            return self._per_segment(goal, deadline)
        if not population.layout.group:
            raise InputError(
                "The {strategy} strategy needs groups: give --group.", strategy=goal.strategy
            )
        if not population.units(goal.strategy).names:
            return self._single(goal, deadline)
        single = self._start(goal, deadline)
        if single is None:
            return None
        try:
            found = self._reach_aim(goal, single, deadline.part(_BEFORE_SIMPLER))
        except Undecided:
            if start := self._simpler(goal, single, deadline.part(0.5)):
                return self._reach_aim(goal, start, deadline)
            raise
        if found and found.cause in ("time", "solver") and not deadline.expired():
            simpler = self._simpler(goal, single, deadline)
            if simpler and simpler.profit > found.profit:
                return replace(simpler, bound=max(found.bound, simpler.profit), cause=found.cause)
        return found

    def corner_thresholds(self, goal: Goal) -> list[float]:
        """Return the single thresholds within the limits that some fixed payoffs make the best."""
        problem = self._problem(replace(goal, strategy="single"), 1)
        everybody, scale = self._unit_cuts("single")[0], self.population.scale
        ranks = allowed_corners(problem, everybody).tolist()
        return [everybody.threshold(rank, np.arange(1), scale) for rank in ranks]

    def ruled_out(self, goal: Goal, thresholds: Sequence[float]) -> list[float]:
        """Return those of some thresholds that break a limit when they serve everybody."""
        problem, scale = self._problem(replace(goal, strategy="single"), 1), self.population.scale
        ranks = rank_sign(scale) * np.array([scale.boundary(threshold) for threshold in thresholds])
        return list(compress(thresholds, ~problem.may_hold(ranks, ranks)))

    def _per_segment(self, goal: Goal, deadline: Deadline) -> Solution | None:
        """Start from the best single threshold within the limits, which is also the fallback."""
        columns = self.population.layout.segment
        if not columns:
            raise InputError("The per-segment strategy needs segments: give --segment.")
        if not self.population.units(goal.strategy).names:
            raise InputError(
                "Nobody has a value in the --segment {columns:list}.",
                code="no_segment_known",
                columns=columns,
            )
        start = None
        with suppress(Undecided):
            start = self._single(goal, deadline.part(0.3))
        start = start or self._start(goal, deadline)
        return start and self._reach_aim(goal, start, deadline)

    def _start(self, goal: Goal, deadline: Deadline) -> Solution | None:
        """Return a single threshold without requirements. One that was cut short serves again."""
        limits = (), goal.capacity, goal.budget
        if limits not in self._starts:
            self._starts[limits] = self._single(replace(goal, requirements=()), deadline.part(0.3))
        return self._singles.get(limits, self._starts[limits])

    def _single(self, goal: Goal, deadline: Deadline) -> Solution | None:
        limits = goal.requirements, goal.capacity, goal.budget
        if limits in self._singles:
            return self._singles[limits]
        found = self._reach_aim(replace(goal, strategy="single"), None, deadline)
        if not (found and found.cause == "time"):
            self._singles[limits] = found
        return found

    def _simpler(self, goal: Goal, single: Solution, deadline: Deadline) -> Solution | None:
        """Return the simpler strategy's policy, which is one of this strategy's too."""
        simpler, units = None, self.population.units(goal.strategy)
        with suppress(Undecided):
            simpler = self.solve(replace(goal, strategy=_SIMPLER[goal.strategy]), deadline)
        if simpler is None:
            return None
        rules = {name: simpler.rule(name) for name in units.names}
        threshold = simpler.threshold if units.has_rest else single.threshold
        return replace(simpler, columns=units.columns, threshold=threshold, rules=rules)

    def _reach_aim(self, goal: Goal, start: Solution | None, deadline: Deadline) -> Solution | None:
        """Maximise the aim, with one threshold for everybody if there is no `start`."""
        if money := self.population.money:
            found = self._search(goal, money, start, deadline.part(1))
            return found and replace(found[0], bound=found[0].profit + found[1])
        # This is Dinkelbach's method: F1 is above `level` exactly when this money shows a profit.
        best: Solution | None = None
        level = start.profit if start else 0.0
        positives = float(self.population.nobody.total.cells(known=True).fn[0])
        while True:
            money = Money({"tp": 2 - 2 * level}, {"fp": level, "fn": level})
            try:
                found = self._search(goal, money, start, deadline.part(0.5))
            except Undecided as error:
                if best is None:
                    raise
                return replace(best, bound=1, cause=error.cause)
            if not found:
                return None
            solution, shortfall = found
            if best is None or solution.profit >= best.profit - _SAME_F1:
                best = solution
            surplus = max(_earned(solution.decided, money) + shortfall, 0) / positives
            if abs(best.profit - level) <= _SAME_F1:
                bound = min(1, best.profit + surplus) if shortfall else best.profit
                return replace(best, bound=bound, cause=solution.cause)
            if deadline.expired():
                return replace(best, bound=min(1, max(best.profit, level + surplus)), cause="time")
            level = best.profit

    def _search(
        self, goal: Goal, money: Money, start: Solution | None, deadline: Deadline
    ) -> tuple[Solution, float] | None:
        """Return a solution, and the most that another could earn beyond it."""
        population, scale = self.population, self.population.scale
        stake = sum(abs(factor) * self.cuts.size(key, row) for key, row, factor in gains_of(money))
        problem, baseline = self._problem(goal, stake or 1), _earned(population.nobody, money)
        charge = _TIE_CHARGE * problem.stake / population.people
        if start is None:
            everybody = [self.cuts] if self.cuts.parts <= _MANY_PARTS else self._unit_cuts("single")
            result = best_single(problem, self._priced(everybody, money, charge)[0], deadline)
        else:
            known = SearchResult()
            if population.allows(goal, start.decided):
                rules = population.units(goal.strategy).rules(start)
                mixes = [[(rank_sign(scale) * scale.boundary(rule[0][0]), 1.0)] for rule in rules]
                gain = _earned(start.decided, money) - baseline
                known = SearchResult(mixes, gain - charge * start.selected)
            result = self._search_units(goal, problem, money, charge, known, deadline)
        cause: Cause = "time" if deadline.ran_out else "bins" if self.cuts.binned else "solver"
        if result.mixes is None:
            if result.bound == -math.inf:
                return None
            raise Undecided.because(cause)
        solution = population.evaluate(self._thresholds(goal.strategy, result.mixes, start))
        error = abs(_earned(solution.decided, money) - baseline - result.value)
        earns_as_claimed = error <= 1e-8 * (problem.stake + abs(baseline))
        if not (earns_as_claimed and population.allows(goal, solution.decided)):
            raise RecountFailed(
                "The policy that the optimiser found failed its recount, so none is given. This "
                "is a fault in faircut; please report it."
            )
        shortfall = result.bound - result.value
        if shortfall > TOLERANCE * problem.stake:
            return replace(solution, cause=cause), shortfall
        return solution, 0

    def _problem(self, goal: Goal, stake: float) -> Problem:
        population, units = self.population, self.population.units(goal.strategy)
        rates = [
            rate
            for requirement in goal.requirements
            for estimates in population.rates(requirement)
            # Any ratio keeps a limit of 0, since a linear estimate under 0 counts as 0 there.
            for rate in estimates[: 1 if requirement.as_limit == Limit("ratio", 0) else None]
        ]
        totals = {
            money_key(column): Total(most, most + Limit.budget(most).tolerance / 2)
            for column, most in goal.budget
        }
        randomized = goal.strategy == "randomized"
        if goal.capacity is not None:
            most, rounding = population.places(goal), TOLERANCE / 2 * population.people
            totals[PEOPLE] = Total(most, most + rounding if randomized else most)
        mixing = randomized and bool(rates or totals)  # With no limits, no mix beats the best cuts.
        own = len(units.names)
        return Problem(
            self.cuts, units.of_part, own, mixing, rates, totals, stake, population.whole
        )

    def _search_units(
        self,
        goal: Goal,
        problem: Problem,
        money: Money,
        charge: float,
        start: SearchResult,
        deadline: Deadline,
    ) -> SearchResult:
        population, parts = self.population, self.cuts
        # With no other sums, all is linear in the true and false positives.
        by_people = list(parts.sums) == [PEOPLE] and not (
            parts.binned or population.tally.has_blanks
        )
        units = self._unit_cuts(goal.strategy, hulls=problem.mixing and by_people)
        units = self._priced(units, money, charge)
        compares_units = looks_at_groups(goal.strategy) and population.is_plain(goal.requirements)
        if (compares_units or not goal.requirements) and not (goal.budget or problem.mixing):
            return best_per_group(problem, units, start, deadline)
        from faircut.decide.coupled import best_coupled  # This imports scipy and HiGHS.

        return best_coupled(problem, units, self._person, start, deadline)

    def _unit_cuts(self, strategy: Strategy, *, hulls: bool = False) -> list[Cuts]:
        units, size = self.population.units(strategy), len(self.cuts)
        key = units.columns, looks_at_groups(strategy), hulls
        if key not in self._merged:
            if hulls:
                whole, own = self._unit_cuts(strategy), len(units.names)
                self._merged[key] = map_threads(Cuts.on_hull, whole[:own], size) + whole[own:]
            else:
                self._merged[key] = map_threads(self.cuts.merged, units.members, size)
        return self._merged[key]

    def _priced(self, units: list[Cuts], money: Money, charge: float) -> list[Cuts]:
        if units[0] not in self._last_priced or self._last_priced[units[0]][0] != money:
            priced = map_threads(
                lambda cuts: cuts.priced(money, charge), units, sum(map(len, units))
            )
            self._last_priced[units[0]] = money, priced
        return self._last_priced[units[0]][1]

    def _person(self) -> Floats:
        """Return one person's weight in each part: under survey weights, the heaviest row's."""
        packed = self.population.tally.packed
        if ROWS not in packed.levels.sums:
            return np.ones(len(packed))
        weights = np.fmax.reduce(divide(packed.levels.people, packed.levels.heads))
        return np.maximum.reduceat(weights, packed.starts)

    def _thresholds(
        self, strategy: Strategy, mixes: list[Mix], start: Solution | None
    ) -> Thresholds:
        """The threshold for everybody else stays as near to that of `start` as it can."""
        units, scale, cuts = self.population.units(strategy), self.population.scale, self.cuts
        last_rank, last_parts = mixes[-1][0][0], units.members[-1]
        if start is None:
            return Thresholds((), cuts.threshold(last_rank, last_parts, scale), {})
        rules = {
            name: tuple((cuts.threshold(rank, parts, scale), share) for rank, share in mix)
            for name, parts, mix in zip(units.names, units.members, mixes, strict=False)
        }
        threshold = start.threshold
        if units.has_rest:
            threshold = cuts.threshold_near(threshold, last_rank, last_parts, scale)
        return Thresholds(units.columns, threshold, rules)


def _earned(decided: Decided, money: Money) -> float:
    return float(earned(decided.total, money)[0])


def usable_strategies(strategies: Iterable[Strategy], layout: Layout) -> list[Strategy]:
    """A policy never reads a membership, so its groups cannot have thresholds of their own."""
    return [name for name in strategies if not (layout.membership and looks_at_groups(name))]


def check_scopes_solved(requirements: Sequence[Requirement]) -> None:
    for requirement in requirements:
        if requirement.scope == "adjusted":
            raise InputError(
                "The optimiser cannot keep {requirement}, an average over the strata. Ask for "
                "{nearest}, which keeps the limit inside every stratum, or check the fitted "
                "policy with [[audit --policy|audit(policy=...)]].",
                requirement=requirement.name,
                nearest=scoped_name("strata", requirement.criterion.name),
            )


def check_solvable(goal: Goal, layout: Layout) -> None:
    """This needs only the names of the columns, so it can run before the data are read."""
    check_scopes_solved(goal.requirements)
    if not usable_strategies([goal.strategy], layout):
        raise InputError(
            "The strategy {strategy} gives each group its own threshold, and a policy never reads "
            "the columns of --membership. Use one threshold, or --segment for one in each value "
            "of another column.",
            strategy=goal.strategy,
        )
    for requirement in goal.requirements:
        metric = requirement.criterion.metrics[0]
        if metric not in RATES:
            raise InputError(
                "The optimiser limits rates, and the {title} is not one. Check {criterion} with "
                "[[audit --require|audit(require=...)]].",
                criterion=requirement.name,
                title=METRIC_TITLES[metric],
            )
        is_curved = requirement.criterion.compares and not RATES[metric].fixed_denominator
        if is_curved and (cause := _coupled_by(goal, layout)):
            raise InputError(
                "No solver keeps {requirement} {cause}, because the people whom the {title} "
                "describes change with the thresholds. Ask for {nearest}, or for one threshold "
                "for everybody, which takes any limit.",
                requirement=requirement.name,
                title=METRIC_TITLES[metric],
                cause=cause,
                nearest=scoped_name(
                    requirement.column or requirement.scope, floor_or_ceiling(metric)
                ),
            )


def _coupled_by(goal: Goal, layout: Layout) -> Message | None:
    """Say what ties several thresholds together, other than comparing the groups that have them."""
    scoped = [requirement for requirement in goal.requirements if not is_plain(requirement, layout)]
    if goal.strategy == "per-segment":
        return Message("with a threshold for each segment")
    if goal.strategy == "single" or not (goal.budget or scoped):
        return None
    if goal.budget:
        cause = Message("with a --budget")
    elif any(requirement.reference is not None for requirement in scoped):
        cause = Message("with --versus='reference'")
    elif all(requirement.implied for requirement in scoped):
        cause = Message(
            "in each column alone (only joint:{criterion} does without the people whom the "
            "intersections leave out)",
            criterion=scoped[0].criterion.name,
        )
    else:
        cause = Message("with the scope of {requirement}", requirement=scoped[0].name)
    return Message("under the {strategy} strategy {cause}", strategy=goal.strategy, cause=cause)
