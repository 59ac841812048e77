"""Define a solver's task and solution, and recount a solution independently of the search."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from faircut.core.arrays import are_whole
from faircut.core.capacity import places
from faircut.core.counts.ladder import PEOPLE, money_key
from faircut.core.counts.layout import LadderKey, Layout
from faircut.core.counts.tally import Group
from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.core.money import RIGHT_DECISIONS, Money
from faircut.core.rates import RATES
from faircut.core.requirements import FRACTIONAL_SLACK, Requirement
from faircut.core.scopes import ComparedGroups
from faircut.core.thresholds import Rule
from faircut.decide.population import Population
from faircut.measure.group_counts import (
    CellSums,
    GroupCounts,
    add_sums,
    cell_sums,
    known_sums,
)
from faircut.measure.membership import keeps_limit
from faircut.options.goal import Goal, Objective, Strategy
from faircut.schema.common import GroupLabel

# This is what kept a search from its proof: the time limit, binned scores, a numerical failure
# of the solver, or data too few for a guarantee.
Cause: TypeAlias = Literal["time", "bins", "solver", "data"]
# A sum of amounts that are not whole may pass its budget by this share of all the amounts.
_BUDGET_ROUNDING = 1e-13


@dataclass(frozen=True)
class Task:
    strategy: Strategy
    requirements: tuple[Requirement, ...] = ()
    capacity: float | None = None
    budget: tuple[tuple[str, float], ...] = ()

    @classmethod
    def of(cls, goal: Goal) -> "Task":
        return cls(goal.strategy, goal.requirements, goal.capacity, goal.budget)


@dataclass(frozen=True)
class Solution:
    strategy: Strategy
    layout: Layout  # The keys of the parts follow this.
    threshold: float  # Everybody who has no rule gets this threshold.
    rules: dict[Group, Rule]  # These are for segments or limited groups, and never for "single".
    sums: dict[LadderKey, CellSums]  # This is how each part's people are decided.
    profit: float
    bound: float
    cause: Cause | None = None  # This is set if the profit is short of the bound.

    @property
    def optimal(self) -> bool:
        return self.bound <= self.profit

    @property
    def status(self) -> Literal["optimal", "bounded"]:
        return "optimal" if self.optimal else "bounded"

    @cached_property
    def total(self) -> CellSums:
        return add_sums(list(self.sums.values()))

    @property
    def selected(self) -> float:
        return self.total[PEOPLE].selected

    @property
    def is_lottery(self) -> bool:
        """Say whether the decisions ignore the score and the segment."""
        rules = list(self.rules.values()) or [((self.threshold, 1.0),)]
        if self.strategy == "per-segment":
            return self.ignores_scores(self.sums)
        return all(math.isinf(threshold) for rule in rules for threshold, _ in rule)

    def ignores_scores(self, parts: Iterable[LadderKey]) -> bool:
        """Say whether all these people have one chance, so that their selection rate is certain."""
        rules = set(map(self.rule, parts))
        return len(rules) == 1 and all(math.isinf(threshold) for threshold, _ in rules.pop())

    def rule(self, part: LadderKey) -> Rule:
        columns = self.layout.segment if self.strategy == "per-segment" else self.layout.group
        own = self.rules.get(self.layout.values(part, columns))  # type: ignore[arg-type]
        return own or ((self.threshold, 1.0),)

    def count(self, parts: Iterable[LadderKey], label: GroupLabel | None = None) -> GroupCounts:
        return GroupCounts.of(label or {}, add_sums([self.sums[part] for part in parts]))

    def counts(self, compared: ComparedGroups) -> list[GroupCounts]:
        return list(map(self.count, compared.groups.values(), compared.labels))


class Undecided(InputError):
    """No policy was found, but none was ruled out either."""

    verdict = "inconclusive"
    cause: Cause

    @classmethod
    def because(cls, cause: Cause) -> "Undecided":
        if cause == "time":
            error = cls(
                Message(
                    "Time ran out. No policy that meets the requirements was found, but none was "
                    "ruled out either. Raise --time-limit, or loosen a limit."
                )
            )
        elif cause == "bins":
            error = cls(
                Message(
                    "No policy that meets the requirements was found, but none was ruled out "
                    "either. The scores are binned: loosen a limit."
                )
            )
        else:
            error = cls(
                Message(
                    "No policy that meets the requirements was found, but none was ruled out "
                    "either. The solver ran into numerical trouble, so more time would not help: "
                    "loosen a limit a little."
                )
            )
        error.cause = cause
        return error

    @property
    def status(self) -> Literal["out_of_time", "undecided"]:
        return "out_of_time" if self.cause == "time" else "undecided"


class RecountFailed(RuntimeError):
    """This is a bug in faircut. It is no FaircutError, so nothing takes it for bad input."""


class Recounter:
    def __init__(self, population: Population, money: Money | None, objective: Objective) -> None:
        self.population = population
        self.nobody = self._decided("single", population.scale.nobody, {})
        totals = known_sums(self.nobody.total)[PEOPLE]
        self.positives, self.people = totals.fn, sum(self.nobody.total[PEOPLE])
        self.money = money or money_for(objective, totals.fn, totals.tn)

    @cached_property
    def whole(self) -> bool:
        """Say whether every count is a whole number, and small enough to be added exactly."""
        parts = self.population.parts.values()
        return all(ladder.outcomes is not None for ladder in parts) or self._is_whole(PEOPLE)

    def _is_whole(self, key: str) -> bool:
        sums = np.concatenate([one.sums[key].ravel() for one in self.population.parts.values()])
        return are_whole(sums) and float(np.abs(sums).sum()) <= 2**53

    def evaluate(self, strategy: Strategy, threshold: float, rules: dict[Group, Rule]) -> Solution:
        decided = self._decided(strategy, threshold, rules)
        if self.money:
            profit = self.earned(decided, self.money)
        else:
            profit = float(RATES["f1"].of(known_sums(decided.total)[PEOPLE]))
        return replace(decided, profit=profit + 0.0, bound=profit + 0.0)

    def _decided(self, strategy: Strategy, threshold: float, rules: dict[Group, Rule]) -> Solution:
        scale, parts = self.population.scale, self.population.parts
        draft = Solution(strategy, self.population.layout, threshold, rules, {}, 0, 0)
        sums = {key: cell_sums(ladder, draft.rule(key), scale) for key, ladder in parts.items()}
        return replace(draft, sums=sums)

    def earned(self, solution: Solution, money: Money) -> float:
        return money.total(known_sums(solution.total))

    def amount_at_stake(self, column: str) -> float:
        """Return a sum of a column that no selection can pass."""
        parts = self.population.parts.values()
        return math.fsum(np.abs(ladder.sums[money_key(column)]).sum() for ladder in parts)

    def max_spent(self, task: Task, leeway: float = 0) -> dict[str, float]:
        """Return the most of each budget's column that a task may select.

        Whole amounts are compared exactly, and others get `leeway` as a share of all the amounts.
        """
        return {
            column: most
            if task.strategy != "randomized" and self._is_whole(money_key(column))
            else most + (_BUDGET_ROUNDING + leeway) * self.amount_at_stake(column)
            for column, most in task.budget
        }

    def max_selected(self, task: Task) -> float:
        """Return the most people that a task may select."""
        if task.capacity is None:
            return math.inf
        if task.strategy == "randomized":
            return task.capacity if task.capacity > 1 else task.capacity * self.people
        return places(task.capacity, self.people, whole=self.whole)

    def allows(self, task: Task, solution: Solution) -> bool:
        exactly = self.whole and task.strategy != "randomized"
        slack = 0 if exactly else FRACTIONAL_SLACK * self.people
        if solution.selected > self.max_selected(task) + slack:
            return False
        for column, most in self.max_spent(task, FRACTIONAL_SLACK).items():
            if solution.total[money_key(column)].selected > most:
                return False
        return all(
            keeps_limit(requirement, solution.counts(compared), compared.reference)
            for requirement in task.requirements
            for compared in self.population.compared(requirement)
        )

    def verify(self, task: Task, found: Solution, money: Money, value: float, stake: float) -> None:
        """Check that the thresholds keep the limits and earn what the search claimed."""
        baseline = self.earned(self.nobody, money)
        error = abs(self.earned(found, money) - baseline - value)
        if not self.allows(task, found) or not error <= 1e-8 * (stake + abs(baseline)):
            raise RecountFailed(
                Message(
                    "The policy that the optimiser found failed its recount, so none is given. "
                    "This is a fault in faircut; please report it."
                )
            )


def money_for(objective: Objective, positives: float, negatives: float) -> Money | None:
    """Return the money whose total is the objective. F1 is a ratio, so it has none."""
    if objective == "accuracy":
        return RIGHT_DECISIONS
    if not positives or (objective == "balanced_accuracy" and not negatives):
        raise InputError(
            "The objective {objective} is undefined: all outcomes are the same.",
            objective=objective,
        )
    if objective == "balanced_accuracy":
        return Money({"tp": 0.5 / positives, "tn": 0.5 / negatives}, {})
    return None
