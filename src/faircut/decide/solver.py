"""Turn a task into a SearchProblem, run the search for its strategy, and check the result."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from faircut.core.arrays import Floats, Ints, map_threads
from faircut.core.counts.ladder import PEOPLE, ROWS, Ladder, money_key
from faircut.core.counts.tally import Group, Tally
from faircut.core.errors import InputError
from faircut.core.limits import TOLERANCE, Limit
from faircut.core.money import Money
from faircut.core.rates import RATES
from faircut.core.requirements import Requirement
from faircut.decide.assumptions import assumed
from faircut.decide.cuts import Cuts, rank_sign
from faircut.decide.per_group import best_per_group
from faircut.decide.population import Population
from faircut.decide.problem import Deadline, Problem, RateLimit, SearchResult, Total
from faircut.decide.refusals import check_defined, check_solvable
from faircut.decide.solution import Cause, Recounter, Solution, Task, Undecided
from faircut.decide.sweep import best_single
from faircut.measure.membership import asks_nothing
from faircut.options.goal import Goal, Objective, Strategy

# Each selection is charged this share of the average stake, so that of two equally profitable
# policies the one that selects fewer people wins.
_TIE_CHARGE = 1e-10
_SAME_F1 = 1e-12
_BEFORE_SIMPLER = 0.8  # After this share of the time, the simpler strategy is tried as well.
# This strategy's policies are among those of the one that it is listed under.
_SIMPLER: dict[Strategy, Strategy] = {"per-group": "single", "randomized": "per-group"}
_MANY_PARTS = 256  # More parts than this are merged, to bound a stretch of thresholds closely.


class Solver(Recounter):
    """This solves any number of tasks for one population and aim, and counts the cuts once."""

    def __init__(self, population: Population, money: Money | None, objective: Objective) -> None:
        super().__init__(population, money, objective)
        self._merged: dict[tuple[Strategy, bool], list[Cuts]] = {}
        self._singles: dict[Task, Solution | None] = {}
        # A search by groups starts from one of these, which need not be proven the best.
        self._starts: dict[Task, Solution | None] = {}

    def solve(self, task: Task, deadline: Deadline) -> Solution | None:
        """Return the best policy found, or None if it is proven that there is none.

        Raise Undecided if there is neither a policy nor a proof.
        """
        population = self.population
        check_solvable(task, population.layout)
        for requirement in task.requirements:
            check_defined(requirement, population.compared(requirement), self.nobody.count)
        if task.strategy == "single":
            return self._single(task, deadline)
        if task.strategy == "per-segment":
            return self._per_segment(task, deadline)
        if not population.layout.group:
            raise InputError(
                "The {strategy} strategy needs groups: give --group.", strategy=task.strategy
            )
        if not population.limited:
            return self._single(replace(task, strategy="single"), deadline)
        if (single := self._start(task, deadline)) is None:
            return None
        try:
            found = self._reach_aim(task, single, deadline.part(_BEFORE_SIMPLER))
        except Undecided:
            if start := self._simpler(task, single, deadline.part(0.5)):
                return self._reach_aim(task, start, deadline)
            raise
        if found and found.cause in ("time", "solver") and not deadline.expired():
            simpler = self._simpler(task, single, deadline)
            if simpler and simpler.profit > found.profit:
                return replace(simpler, bound=max(found.bound, simpler.profit), cause=found.cause)
        return found

    def free_thresholds(self, task: Task, requirement: Requirement) -> int:
        """Return how many thresholds the search can move separately within one comparison.

        Two groups' rates that only rise or only fall count as one. A policy that breaks their
        limit can be moved onto it, and the policies on the limit lie along a line.
        """
        criterion, units = requirement.criterion, self.population.units(task.strategy)
        unit_of = {part: unit for unit, parts in units.items() for part in parts}
        most = 1
        for compared in self.population.compared(requirement):
            reached = [{unit_of[part] for part in parts} for parts in compared.groups.values()]
            widest, everywhere = max(map(len, reached)), len(set().union(*reached))
            on_a_line = widest == 1 and all(RATES[metric].trend for metric in criterion.metrics)
            in_a_pair = 2 * widest if criterion.compares and not on_a_line else widest
            most = max(most, min(in_a_pair, everywhere))
        return most

    def _per_segment(self, task: Task, deadline: Deadline) -> Solution | None:
        """Start from the best single threshold within the limits, which is also the fallback."""
        if not (columns := self.population.layout.segment):
            raise InputError("The per-segment strategy needs segments: give --segment.")
        if list(self.population.units(task.strategy)) == [None]:
            raise InputError(
                "Nobody has a value in the --segment {columns:list}.",
                code="no_segment_known",
                columns=columns,
            )
        start, single = None, replace(task, strategy="single")
        with suppress(Undecided):
            start = self._single(single, deadline.part(0.3))
        start = start or self._start(task, deadline)
        return start and self._reach_aim(task, start, deadline)

    def _start(self, task: Task, deadline: Deadline) -> Solution | None:
        """Return a single threshold without requirements. One that was cut short serves again."""
        free = replace(task, strategy="single", requirements=())
        if free not in self._starts:
            self._starts[free] = self._single(free, deadline.part(0.3))
        return self._singles.get(free, self._starts[free])

    def _single(self, task: Task, deadline: Deadline) -> Solution | None:
        if task in self._singles:
            return self._singles[task]
        found = self._reach_aim(task, None, deadline)
        if not (found and found.cause == "time"):
            self._singles[task] = found
        return found

    def _simpler(self, task: Task, single: Solution, deadline: Deadline) -> Solution | None:
        """Return the simpler strategy's policy, which is one of this strategy's too."""
        simpler = None
        with suppress(Undecided):
            simpler = self.solve(replace(task, strategy=_SIMPLER[task.strategy]), deadline)
        if simpler is None:
            return None
        units = self.population.units(task.strategy)
        rules = {unit: simpler.rule(parts[0]) for unit, parts in units.items() if unit is not None}
        threshold = simpler.threshold if None in units else single.threshold
        return replace(simpler, strategy=task.strategy, threshold=threshold, rules=rules)

    def _reach_aim(self, task: Task, start: Solution | None, deadline: Deadline) -> Solution | None:
        """Maximise the aim, with one threshold for everybody if there is no `start`."""
        if self.money:
            found = self._search(task, self.money, start, deadline.part(1))
            return found and replace(found[0], bound=found[0].profit + found[1])
        # This is Dinkelbach's method: F1 is above `level` exactly when this money shows a profit.
        best: Solution | None = None
        level = start.profit if start else 0.0
        while True:
            money = Money({"tp": 2 - 2 * level}, {"fp": level, "fn": level})
            try:
                found = self._search(task, money, start, deadline.part(0.5))
            except Undecided as error:
                if best is None:
                    raise
                return replace(best, bound=1, cause=error.cause)
            if not found:
                return None
            solution, shortfall = found
            if best is None or solution.profit >= best.profit - _SAME_F1:
                best = solution
            if abs(best.profit - level) <= _SAME_F1:
                surplus = max(self.earned(solution, money) + shortfall, 0) if shortfall else 0
                bound = min(1, best.profit + surplus / self.positives)
                return replace(best, bound=bound, cause=solution.cause)
            if deadline.expired():
                surplus = max(self.earned(solution, money) + shortfall, 0)
                bound = min(1, max(best.profit, level + surplus / self.positives))
                return replace(best, bound=bound, cause="time")
            level = best.profit

    def _search(
        self, task: Task, money: Money, start: Solution | None, deadline: Deadline
    ) -> tuple[Solution, float] | None:
        """Return a solution, and the most that another could earn beyond it."""
        scale, units = self.population.scale, self._units(task.strategy)
        problem = self._problem(task, money)
        charge = _TIE_CHARGE * problem.stake / self.people
        if start is None:
            few = self.cuts.parts <= _MANY_PARTS
            cuts = self.cuts if few else self._unit_cuts("single", hull=False)[0]
            result = best_single(problem, cuts.priced(money, charge), deadline)
        else:
            known = SearchResult()
            if self.allows(task, start):
                keys = list(self.population.parts)
                rules = [start.rule(keys[parts[0]]) for parts in units.values()]
                mixes = [[(rank_sign(scale) * scale.boundary(rule[0][0]), 1.0)] for rule in rules]
                gain = self.earned(start, money) - self.earned(self.nobody, money)
                known = SearchResult(mixes, gain - charge * start.selected)
            result = self._search_units(task, problem, money, charge, known, deadline)
        cause: Cause = "time" if deadline.ran_out else "bins" if self.cuts.binned else "solver"
        if result.mixes is None:
            if result.bound == -math.inf:
                return None
            raise Undecided.because(cause)
        threshold, own = start.threshold if start else 0.0, {}
        for (unit, parts), mix in zip(units.items(), result.mixes, strict=True):
            if unit is not None:
                own[unit] = tuple(
                    (self.cuts.threshold(rank, parts, scale), share) for rank, share in mix
                )
            elif start:
                threshold = self.cuts.threshold_near(threshold, mix[0][0], parts, scale)
            else:
                threshold = self.cuts.threshold(mix[0][0], parts, scale)
        solution = self.evaluate(task.strategy, threshold, own)
        self.verify(task, solution, money, result.value, problem.stake)
        if (shortfall := result.bound - result.value) > TOLERANCE * problem.stake:
            return replace(solution, cause=cause), shortfall
        return solution, 0

    def _search_units(
        self,
        task: Task,
        problem: Problem,
        money: Money,
        charge: float,
        start: SearchResult,
        deadline: Deadline,
    ) -> SearchResult:
        plain = not task.budget and self.population.is_plain(task.requirements)
        # With fixed money and no other sums, all is linear in the true and false positives.
        hull = problem.mixing and list(self.cuts.sums) == [PEOPLE]
        hull = hull and not (self.cuts.binned or self.population.tally.has_blanks)
        units = self._unit_cuts(task.strategy, hull=hull)
        units = map_threads(lambda cuts: cuts.priced(money, charge), units, sum(map(len, units)))
        on_groups = task.strategy != "per-segment" or not task.requirements
        if plain and on_groups and not problem.mixing:
            return best_per_group(problem, units, start, deadline)
        from faircut.decide.coupled import best_coupled

        return best_coupled(problem, units, self._person, start, deadline)

    @cached_property
    def _levels(self) -> Ladder:
        ladders = list(self.population.parts.values())
        if any(ladder.has_blanks for ladder in ladders):
            ladders = [ladder.with_blank_row() for ladder in ladders]
        top = None
        if any(ladder.top is not None for ladder in ladders):
            ladders = [ladder.as_binned() for ladder in ladders]
            top = np.concatenate([ladder.highest for ladder in ladders])
        sums = {
            key: np.concatenate([ladder.sums[key] for ladder in ladders], axis=1)
            for key in ladders[0].sums
        }
        return Ladder(np.concatenate([ladder.score for ladder in ladders]), sums, top)

    @cached_property
    def _starts_of_parts(self) -> Ints:
        return np.cumsum([0, *map(len, self.population.parts.values())])[:-1]

    @cached_property
    def cuts(self) -> Cuts:
        population, levels = self.population, self._levels
        money = [name for name in population.layout.money if money_key(name) in levels.sums]
        return Cuts.of(
            levels, self._starts_of_parts, population.people_sums, money, population.scale
        )

    def _person(self) -> Floats:
        """Return one person's weight in each part: under survey weights, the heaviest row's."""
        levels = self._levels
        if ROWS not in levels.sums:
            return np.ones(self.cuts.parts)
        weights = (levels.people / np.maximum(levels.heads, 1e-300)).max(axis=0)
        return np.maximum.reduceat(weights, self._starts_of_parts)

    def _units(self, strategy: Strategy) -> dict[Group | None, Ints]:
        numbers = {key: part for part, key in enumerate(self.population.parts)}
        units = self.population.units(strategy).items()
        return {unit: np.array([numbers[key] for key in keys]) for unit, keys in units}

    def _unit_cuts(self, strategy: Strategy, *, hull: bool) -> list[Cuts]:
        strategy = "per-group" if strategy == "randomized" else strategy
        if (strategy, hull) not in self._merged:
            units, size = self._units(strategy), len(self.cuts)
            if hull:
                from faircut.decide.coupled import on_hull

                whole, own = self._unit_cuts(strategy, hull=False), len(units) - (None in units)
                self._merged[strategy, hull] = map_threads(on_hull, whole[:own], size) + whole[own:]
            else:
                self._merged[strategy, hull] = map_threads(
                    self.cuts.merged, list(units.values()), size
                )
        return self._merged[strategy, hull]

    def _problem(self, task: Task, money: Money) -> Problem:
        units, parts = self._units(task.strategy), self.cuts
        unit_of = np.empty(parts.parts, np.intp)
        for unit, members in enumerate(units.values()):
            unit_of[members] = unit
        totals = {
            money_key(column): Total(most, most + Limit.budget(most).tolerance / 2)
            for column, most in task.budget
        }
        rates = [limit for requirement in task.requirements for limit in self._rates(requirement)]
        # With no limits at all, no mix beats each group's best cut.
        mixing = task.strategy == "randomized" and bool(
            rates or totals or task.capacity is not None
        )
        if task.capacity is not None:
            most = self.max_selected(task)
            totals[PEOPLE] = Total(most, most + TOLERANCE / 2 * self.people if mixing else most)
        stake, last = 0.0, parts.first[1:] - 1
        for outcome, factors in zip((1, 0), money.gains, strict=True):
            for column, factor in factors.items():
                for key in parts.growing(PEOPLE if column is None else money_key(column)):
                    stake += abs(factor) * float(parts.sums[key][outcome, last].sum())
        whole = self.whole and not self.population.tally.has_fractions
        own = len(units) - (None in units)
        return Problem(parts, unit_of, own, mixing, rates, totals, stake or 1.0, whole)

    def _rates(self, requirement: Requirement) -> Iterator[RateLimit]:
        from scipy import sparse

        population, criterion = self.population, requirement.criterion
        numbers = {key: part for part, key in enumerate(population.parts)}
        keys, comparisons = population.people_sums, population.compared(requirement)
        starts = np.cumsum([0, *(len(one.groups) for one in comparisons)])
        references = None
        if requirement.reference is not None:
            references = starts[:-1] + [one.reference or 0 for one in comparisons]
        for metric in criterion.metrics:
            each = [population.estimates(metric, one) for one in comparisons]
            for at in range(1 if asks_nothing(requirement) else max(map(len, each))):
                entries = [
                    (row, keys.index(key) * len(numbers) + numbers[part], factor)
                    for start, one, own in zip(starts, comparisons, each, strict=False)
                    for row, (parts, terms) in enumerate(
                        zip(one.groups.values(), own[min(at, len(own) - 1)], strict=True), start
                    )
                    for part in parts
                    for key, factor in terms.items()
                ]
                rows, columns, factors = map(np.array, zip(*entries, strict=True))
                members = sparse.csr_array(
                    (factors, (rows, columns)), (starts[-1], len(keys) * len(numbers))
                )
                limit = Limit(criterion.kind, requirement.limit)
                yield RateLimit(
                    RATES[metric],
                    limit,
                    keys,
                    members,
                    starts[:-1],
                    references,
                    criterion.one_sided,
                )


def solver_for(tally: Tally, goal: Goal) -> Solver:
    if tally.layout.label is None or tally.layout.score is None:
        raise InputError(
            "Choosing a threshold needs scores and outcomes: give --score and --label."
        )
    population = Population.of(assumed(tally, goal), goal)
    return Solver(population, goal.money, goal.objective)
