"""From a population and limits to thresholds, recounted before they are believed."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from faircut.core.arrays import map_threads
from faircut.core.errors import FaircutError, InputError
from faircut.core.goal import Goal, Objective, Strategy
from faircut.core.money import Money
from faircut.core.rates import RATES, Cells, add_cells
from faircut.core.requirements import FRACTIONAL_SLACK, Requirement, exact
from faircut.core.rules import Rule
from faircut.core.tally import Group, Tally
from faircut.decide.cuts import Cuts, money_at_stake, threshold_of
from faircut.decide.per_group import best_per_group
from faircut.decide.population import Population, check_usable
from faircut.decide.problem import PROOF_TOLERANCE, Answer, Budget, Problem
from faircut.decide.randomized import best_randomized
from faircut.decide.single import best_single

# Each selection is charged this share of the average stake, so that of two equally profitable
# policies the one that selects fewer people wins.
_TIE_CHARGE = 1e-10


@dataclass(frozen=True)
class Task:
    strategy: Strategy
    requirements: tuple[Requirement, ...] = ()
    capacity: float | None = None


@dataclass(frozen=True)
class Solution:
    threshold: float
    rules: dict[Group, Rule]  # of the limited groups; empty under the single strategy
    cells: dict[Group | None, Cells[float]]
    profit: float
    bound: float

    @property
    def optimal(self) -> bool:
        return self.bound <= self.profit

    @property
    def status(self) -> Literal["optimal", "bounded"]:
        return "optimal" if self.optimal else "bounded"

    @property
    def selected(self) -> float:
        return sum(cells.tp + cells.fp for cells in self.cells.values())

    @property
    def is_lottery(self) -> bool:
        """Whether the decisions ignore the score, so that selection rates are known for certain."""
        rules = self.rules.values() or [self.rule(None)]
        return all(math.isinf(threshold) for rule in rules for threshold, _ in rule)

    def rule(self, group: Group | None) -> Rule:
        own = None if group is None else self.rules.get(group)
        return own or ((self.threshold, 1.0),)


class Undecided(InputError):
    """No policy was found, but none was ruled out either."""


class Solver:
    """Answers any number of tasks for one population and aim, counting the cuts only once."""

    def __init__(self, population: Population, money: Money | None, objective: Objective) -> None:
        self.population = population
        ladders = list(population.everybody.values())
        self._levels = sum(map(len, ladders))
        self._cuts = map_threads(lambda one: Cuts.of(one, population.scale), ladders, self._levels)
        self.totals = add_cells(cuts.cells(-1) for cuts in self._cuts)
        self.people = float(sum(self.totals))
        self.money = money or self._money_for(objective)
        self._last_priced: tuple[Money, Problem] | None = None

    def _money_for(self, objective: Objective) -> Money | None:
        """F1 is a ratio, so it has none."""
        positives, negatives = float(self.totals.tp), float(self.totals.fp)
        if objective == "accuracy":
            return Money({"tp": 1.0, "tn": 1.0}, {})
        if not positives or (objective == "balanced_accuracy" and not negatives):
            raise InputError(f"The objective {objective} is undefined: all outcomes are the same.")
        if objective == "balanced_accuracy":
            return Money({"tp": 0.5 / positives, "tn": 0.5 / negatives}, {})
        return None

    @cached_property
    def _whole(self) -> bool:
        counts = (cuts.ladder.people for cuts in self._cuts)
        return all(np.array_equal(people, np.rint(people)) for people in counts)

    def solve(self, task: Task, budget: Budget) -> Solution | None:
        """The best policy found, or None if it is proven that there is none."""
        limited = zip(self.population.limited, self._cuts, strict=False)
        totals = {group: cuts.cells(-1) for group, cuts in limited}
        check_usable(task.requirements, totals, bool(self.population.columns))
        if task.strategy == "single":
            return self._reach_aim(task, None, budget)
        if not self.population.columns:
            raise InputError(f"The {task.strategy} strategy needs groups: give --group.")
        try:
            single = self._reach_aim(replace(task, strategy="single"), None, budget)
        except Undecided:
            single = None
        single = single or self._reach_aim(Task("single", (), task.capacity), None, budget)
        return self._reach_aim(task, single, budget) if totals else single

    def evaluate(self, threshold: float, rules: dict[Group, Rule]) -> Solution:
        """Count what thresholds decide, on the ladders alone."""
        scale, ladders = self.population.scale, self.population.everybody
        draft = Solution(threshold, rules, {}, 0, 0)
        cells = {group: scale.cells(one, draft.rule(group)) for group, one in ladders.items()}
        draft = replace(draft, cells=cells)
        if self.money:
            profit = self._earned(draft, self.money)
        else:
            profit = float(RATES["f1"].of(add_cells(cells.values())))
        return replace(draft, profit=profit + 0.0, bound=profit + 0.0)

    def allows(self, task: Task, solution: Solution) -> bool:
        limited = [solution.cells[group] for group in self.population.limited]
        fits = solution.selected <= self._room(task) + FRACTIONAL_SLACK * self.people
        return fits and all(requirement.met(limited) for requirement in task.requirements)

    def _earned(self, solution: Solution, money: Money) -> float:
        if money.columns:
            ladders, scale = self.population.everybody.items(), self.population.scale
            return math.fsum(
                money.profit(one, solution.rule(group), scale) for group, one in ladders
            )
        total = add_cells(solution.cells.values())
        return math.fsum(t.get(None, 0) * n for t, n in zip(money.terms, total, strict=True))

    def _room(self, task: Task) -> float:
        if task.capacity is None:
            return math.inf
        if task.strategy == "randomized":
            return task.capacity * self.people
        if self._whole:
            return math.floor(exact(task.capacity) * int(self.people))
        return (task.capacity + FRACTIONAL_SLACK / 2) * self.people

    def _reach_aim(self, task: Task, single: Solution | None, budget: Budget) -> Solution | None:
        if self.money:
            found = self._search(task, self.money, single, budget)
            return found and replace(found[0], bound=found[0].profit + found[1])
        # Dinkelbach's method: F1 is above `level` just when this money shows a profit.
        best, level = None, single.profit if single else 0.0
        while True:
            money = Money({"tp": 2 - 2 * level}, {"fp": level, "fn": level})
            if not (found := self._search(task, money, single, budget.part(0.5))):
                return None
            solution, shortfall = found
            if best is None or solution.profit >= best.profit - 1e-12:
                best = solution
            if best.profit <= level + 1e-12 and (
                best is not solution or best.profit >= level - 1e-12
            ):
                surplus = max(self._earned(solution, money) + shortfall, 0) if shortfall else 0
                return replace(best, bound=min(1, best.profit + surplus / float(self.totals.tp)))
            level = best.profit

    def _problem(self, money: Money) -> Problem:
        if self._last_priced is None or self._last_priced[0] != money:
            stake = money_at_stake(self._cuts, money) or 1.0
            charge = _TIE_CHARGE * stake / self.people
            groups = map_threads(lambda cuts: cuts.priced(money, charge), self._cuts, self._levels)
            problem = Problem(groups, (), math.inf, stake, self._whole, not money.columns)
            self._last_priced = money, problem
        return self._last_priced[1]

    def _search(
        self, task: Task, money: Money, single: Solution | None, budget: Budget
    ) -> tuple[Solution, float] | None:
        """A solution, and by how much of this money a better one could still beat it."""
        problem = replace(
            self._problem(money), requirements=task.requirements, room=self._room(task)
        )
        limited, free_value = len(self.population.limited), 0.0
        if single is None:
            answer = best_single(problem, limited)
        else:
            answer, free_value = self._search_groups(task, problem, single, budget)
        if answer.mixes is None:
            if answer.bound == -math.inf:
                return None
            raise Undecided(
                "No policy that meets the requirements was found, but none was ruled out either. "
                + (
                    "The scores are binned; loosen"
                    if problem.binned
                    else "Raise --time-limit, or loosen"
                )
                + " a limit."
            )
        if single is None:
            threshold = threshold_of(problem.groups, [mix[0][0] for mix in answer.mixes])
            solution = self.evaluate(threshold, {})
        else:
            chosen = zip(self.population.limited, problem.groups, answer.mixes, strict=False)
            rules = {group: cuts.rule(mix) for group, cuts, mix in chosen}
            solution = self.evaluate(single.threshold, rules)
        self._verify(task, money, solution, answer.value + free_value, problem.stake)
        shortfall = answer.bound - answer.value
        return solution, shortfall if shortfall > PROOF_TOLERANCE * problem.stake else 0

    def _search_groups(
        self, task: Task, problem: Problem, single: Solution, budget: Budget
    ) -> tuple[Answer, float]:
        """The answer for the limited groups, and the value of the rest at the single threshold."""
        at_single = []
        for cuts in problem.groups:
            levels = cuts.scale.selected_levels(cuts.ladder, single.threshold)
            at_single.append(levels.stop - levels.start)
        limited = len(self.population.limited)
        free = list(zip(problem.groups, at_single, strict=True))[limited:]
        room = problem.room - sum(float(cuts.tp[cut] + cuts.fp[cut]) for cuts, cut in free)
        problem = replace(problem, groups=problem.groups[:limited], room=room)
        start = Answer()
        if self.allows(task, single):
            mixes = [[(cut, 1.0)] for cut in at_single[:limited]]
            start = Answer(mixes, problem.value_of(mixes))
        # With no limits at all, no mix beats each group's best cut.
        mixing = task.strategy == "randomized" and (task.requirements or task.capacity is not None)
        answer = (best_randomized if mixing else best_per_group)(problem, start, budget)
        return answer, sum(float(cuts.value[cut]) for cuts, cut in free)

    def _verify(
        self, task: Task, money: Money, found: Solution, value: float, stake: float
    ) -> None:
        """Never trust a search: the saved thresholds must keep the limits and earn the value."""
        if money.columns:
            nobody = Solution(self.population.scale.nobody, {}, {}, 0, 0)
        else:
            rejected = Cells(0.0, 0.0, self.totals.tp, self.totals.fp)
            nobody = Solution(self.population.scale.nobody, {}, {None: rejected}, 0, 0)
        baseline = self._earned(nobody, money)
        error = abs(self._earned(found, money) - baseline - value)
        if not self.allows(task, found) or not error <= 1e-8 * (stake + abs(baseline)):
            raise FaircutError(
                "The policy that the optimiser found failed its recount, so none is given. "
                "This is a fault in faircut; please report it."
            )


def solver_for(tally: Tally, goal: Goal) -> Solver:
    if tally.layout.label is None or tally.layout.score is None:
        raise InputError(
            "Choosing a threshold needs scores and outcomes: give --score and --label."
        )
    population = Population.of(tally, goal.reverse, goal.min_group_size)
    return Solver(population, goal.money, goal.objective)
