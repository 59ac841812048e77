"""Turn a task into a SearchProblem, run the search for its strategy, and check the result."""

import math
import weakref
from contextlib import suppress
from dataclasses import replace

from faircut.core.arrays import map_threads
from faircut.core.counts.ladder import merge
from faircut.core.counts.layout import LadderKey
from faircut.core.counts.tally import Group, Tally
from faircut.core.errors import InputError
from faircut.core.money import Money
from faircut.core.rates import RATES
from faircut.core.requirements import Requirement
from faircut.core.thresholds import Rule
from faircut.decide.assumptions import assumed
from faircut.decide.coupling import Coupling
from faircut.decide.population import Population
from faircut.decide.refusals import check_defined, check_solvable
from faircut.decide.solution import Cause, Recounter, Solution, Task, Undecided
from faircut.decide.solvers.cuts import Cuts, money_at_stake, threshold_near, threshold_of
from faircut.decide.solvers.per_group.search import best_per_group
from faircut.decide.solvers.problem import PROOF_TOLERANCE, Deadline, SearchProblem, SearchResult
from faircut.decide.solvers.randomized.search import best_randomized
from faircut.decide.solvers.single import best_single
from faircut.options.goal import Goal, Objective, Strategy

# Each selection is charged this share of the average stake, so that of two equally profitable
# policies the one that selects fewer people wins.
_TIE_CHARGE = 1e-10
_SAME_F1 = 1e-12
_BEFORE_SIMPLER = 0.8  # After this share of the time, the simpler strategy is tried as well.
# This strategy's policies are among those of the one that it is listed under.
_SIMPLER: dict[Strategy, Strategy] = {"per-group": "single", "randomized": "per-group"}
_Pieces = tuple[tuple[LadderKey, ...], ...]  # The parts of each piece are merged into one ladder.


class Solver(Recounter):
    """This solves any number of tasks for one population and aim, and counts the cuts once."""

    def __init__(self, population: Population, money: Money | None, objective: Objective) -> None:
        super().__init__(population, money, objective)
        # A cycle of references would hold all the cuts until the next collection of garbage.
        self._coupling = Coupling(weakref.proxy(self))
        self._cuts: dict[_Pieces, list[Cuts]] = {}
        self._last_priced: dict[_Pieces, tuple[Money, SearchProblem]] = {}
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
        if found and found.cause == "time" and task.requirements and not deadline.expired():
            simpler = self._simpler(task, single, deadline)
            if simpler and simpler.profit > found.profit:
                return replace(simpler, bound=max(found.bound, simpler.profit), cause="time")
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

    def _is_coupled(self, task: Task) -> bool:
        """Say whether a task asks more than to compare the groups that have the thresholds."""
        if task.budget or task.strategy == "per-segment":
            return True
        on_parts = task.strategy == "single" and self.population.split  # This spares a merge.
        return on_parts or not self.population.is_plain(task.requirements)

    def _problem(self, task: Task, money: Money) -> SearchProblem:
        """A coupled task gets the cuts of each part. Another gets each group's, then the rest's."""
        parts, scale = self.population.parts, self.population.scale
        units, coupled = self.population.units("per-group"), self._is_coupled(task)
        pieces = tuple(map(tuple, ([part] for part in parts) if coupled else units.values()))
        levels = sum(map(len, parts.values()))
        if pieces not in self._cuts:
            self._cuts[pieces] = map_threads(
                lambda piece: Cuts.of(merge([parts[part] for part in piece]), scale), pieces, levels
            )
        if pieces not in self._last_priced or self._last_priced[pieces][0] != money:
            stake = money_at_stake(self._cuts[pieces], money) or 1.0
            charge = _TIE_CHARGE * stake / self.people
            groups = map_threads(
                lambda cuts: cuts.priced(money, charge), self._cuts[pieces], levels
            )
            problem = SearchProblem(groups, (), math.inf, stake, self.whole, not money.columns)
            self._last_priced[pieces] = money, problem
        return replace(
            self._last_priced[pieces][1],
            requirements=task.requirements,
            max_selected=self.max_selected(task),
            exempt=None in units and not coupled,
        )

    def _search(
        self, task: Task, money: Money, start: Solution | None, deadline: Deadline
    ) -> tuple[Solution, float] | None:
        """Return a solution, and the most that another could earn beyond it."""
        problem, coupled = self._problem(task, money), self._is_coupled(task)
        if coupled:
            result = self._coupling.best(task, problem, start, deadline)
        elif start is None:
            result = best_single(problem, deadline)
        else:
            result = self._search_groups(task, problem, start, deadline)
        cause: Cause = "time" if deadline.ran_out else "bins" if problem.binned else "solver"
        if result.mixes is None:
            if result.bound == -math.inf:
                return None
            raise Undecided.because(cause)
        if start is None:
            threshold = threshold_of(problem.groups, [mix[0][0] for mix in result.mixes])
            rules: dict[Group, Rule] = {}
        elif coupled:
            found = self._coupling.thresholds(task.strategy, problem, result.mixes, start.threshold)
            threshold, rules = found
        else:
            chosen = zip(self.population.limited, problem.groups, result.mixes, strict=False)
            rules = {group: cuts.rule(mix) for group, cuts, mix in chosen}
            threshold = start.threshold
            if problem.exempt:
                cut = result.mixes[-1][0][0]
                threshold = threshold_near(threshold, problem.groups[-1], cut, problem.groups)
        solution = self.evaluate(task.strategy, threshold, rules)
        self.verify(task, solution, money, result.value, problem.stake)
        if (shortfall := result.bound - result.value) > PROOF_TOLERANCE * problem.stake:
            return replace(solution, cause=cause), shortfall
        return solution, 0

    def _search_groups(
        self, task: Task, problem: SearchProblem, start: Solution, deadline: Deadline
    ) -> SearchResult:
        known = SearchResult()
        if self.allows(task, start):
            pairs = zip(self.population.units(task.strategy).values(), problem.groups, strict=True)
            mixes = [[(cuts.cut_at(start.rule(parts[0])[0][0]), 1.0)] for parts, cuts in pairs]
            known = SearchResult(mixes, problem.value_of(mixes))
        # With no limits at all, no mix beats each group's best cut.
        mixing = task.strategy == "randomized" and (task.requirements or task.capacity is not None)
        return (best_randomized if mixing else best_per_group)(problem, known, deadline)


def solver_for(tally: Tally, goal: Goal) -> Solver:
    if tally.layout.label is None or tally.layout.score is None:
        raise InputError(
            "Choosing a threshold needs scores and outcomes: give --score and --label."
        )
    population = Population.of(assumed(tally, goal), goal)
    return Solver(population, goal.money, goal.objective)
