"""Explain which limits conflict when no policy meets them, and find the nearest that can be met."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from faircut.core.counts.ladder import money_key
from faircut.core.errors import InfeasibleError
from faircut.core.messages import Message, Note
from faircut.core.spelling import number_text
from faircut.decide.population import Cause, Population, Solution
from faircut.decide.problem import Deadline
from faircut.decide.solver import Solver, Undecided
from faircut.options.goal import Goal

_CAPACITY, _BUDGET = "capacity", "budget "
_STEPS_OF_MONEY = 100
_STEPS = 10**6  # The nearest limit is found to six decimals, on the side that can be met.
_POLICIES = {
    "single": "single threshold",
    "per-group": "choice of one threshold for each group",
    "randomized": "randomized policy",
    "per-segment": "choice of one threshold for each segment",
}


class _Nearest(NamedTuple):
    limit: float | None  # This can be met. None means that no such limit was found.
    unsettled_by: Cause | None  # Without a cause, it is proven that nothing nearer can be met.


def explain_infeasible(solver: Solver, goal: Goal, deadline: Deadline) -> InfeasibleError:
    """Word the error for a goal that is proven infeasible."""
    search = _LimitSearch(solver, deadline)
    conflict = search.smallest_conflict(goal)
    nearest = {name: search.nearest(goal, name) for name in _limits(conflict)}
    more_conflicts = False
    if conflict is not goal and all(found == (None, None) for found in nearest.values()):
        nearest = {name: search.nearest(conflict, name) for name in nearest}
        more_conflicts = any(found.limit is not None for found in nearest.values())

    asked = _written(goal, _limits(conflict))
    error = Message(
        "No {policy} meets {limits:join( and )}{limits:plural(, together)}. {advice}",
        policy=_POLICIES[goal.strategy],
        limits=asked,
        advice=_advice(goal, nearest),
    )
    return InfeasibleError(
        Message("{error} The other requirements are in conflict too.", error=error)
        if more_conflicts
        else error,
        {name: found.limit for name, found in nearest.items()},
        [name for name, found in nearest.items() if found.unsettled_by],
    )


def broken_by_rules(population: Population) -> Iterator[Message]:
    """Name the limits that the rules break by themselves, when the score refuses nobody."""
    if not population.tally.fixed.any():
        return
    scale, goal = population.scale, population.goal
    lenient = population.at_threshold(scale.nobody if goal.adverse else scale.everybody).decided
    for _, asked in groupby(goal.requirements, lambda requirement: requirement.name):
        own = list(asked)
        value, limit = population.worst_value(own, lenient), own[0].as_limit
        falls_short = own[0].criterion.compares or limit.is_ceiling == goal.adverse
        if value is not None and falls_short and limit.broken_by(value):
            yield Note(
                "broken_by_rules",
                "The rules alone break {name}={limit:number}: it is {value:.4g} even if the score "
                "turns nobody down.",
                name=own[0].shown_name,
                limit=limit.bound,
                value=value,
            )


def nearest_of_use(
    solver: Solver, is_of_use: Callable[[Solution], bool], deadline: Deadline
) -> Iterator[Message]:
    """Find the nearest limits that are met without giving almost everybody one decision."""
    goal, search = solver.population.goal, _LimitSearch(solver, deadline, is_of_use=is_of_use)
    found = {asked.name: search.nearest(goal, asked.name).limit for asked in goal.requirements}
    met = _written(goal, found)
    words = "The nearest found that can be met otherwise is {limits:join( or )}."
    if met:
        yield Note("nearest_of_use", words, limits=met)


@dataclass
class _LimitSearch:
    """This solves a goal again and again, with one limit dropped or moved."""

    solver: Solver
    deadline: Deadline
    untested: Cause | None = None  # This is set if the goal could not be settled without a limit.
    is_of_use: Callable[[Solution], bool] | None = None  # The best policy must also pass this.

    def smallest_conflict(self, goal: Goal) -> Goal:
        """Drop each limit without which the goal is still infeasible."""
        conflict = goal
        for name in _limits(goal) if len(_limits(goal)) > 1 else ():
            answer = self._possible(smaller := _with_limit(conflict, name, None))
            if answer is False:
                conflict = smaller
            elif answer is not True:
                self.untested = answer
        return conflict

    def nearest(self, goal: Goal, name: str) -> _Nearest:
        """Loosen one limit by bisection, until the goal can be met."""
        steps, missed, met = self._range(goal, name)
        answer = self._possible(_with_limit(goal, name, met / steps))
        if answer is not True:
            # The conflict may hold a smaller one, so nothing is known of why this limit fails.
            return _Nearest(None, answer or self.untested)
        cause = None
        while abs(met - missed) > 1:
            middle = (met + missed) // 2
            answer = self._possible(_with_limit(goal, name, middle / steps))
            if answer is True:
                met = middle
            else:  # A proof at this limit covers all the stricter ones, settled or not.
                missed, cause = middle, answer or None
        return _Nearest(met / steps, cause)

    def _range(self, goal: Goal, name: str) -> tuple[int, int, int]:
        """Return the steps in one unit, and in those steps the limit asked and the loosest one."""
        limit, solver = _limits(goal)[name], self.solver
        if any(
            asked.name == name and not asked.criterion.is_ceiling for asked in goal.requirements
        ):
            return _STEPS, math.ceil(limit * _STEPS), 0
        steps, loosest = _STEPS, 1.0
        if name in map(_budget_name, goal.budget):
            steps, loosest = (
                _STEPS_OF_MONEY,
                solver.cuts.size(money_key(name.removeprefix(_BUDGET))),
            )
        elif limit > 1:  # This capacity is a number of people.
            steps = 1 if solver.population.whole and goal.strategy != "randomized" else _STEPS
            loosest = solver.population.people
        return steps, math.floor(limit * steps), math.ceil(loosest * steps)

    def _possible(self, goal: Goal) -> bool | Cause:
        """Return the proven answer, or the cause of there being none."""
        if self.deadline.expired():
            return "time"
        try:
            if self.is_of_use:
                best = self.solver.solve(goal, self.deadline.part(0.3, gap=1e-3))
                return best is not None and self.is_of_use(best)
            return self.solver.solve(goal, self.deadline.part(0.3, gap=math.inf)) is not None
        except Undecided as error:
            return error.cause


def _written(goal: Goal, limits: Mapping[str, float | None]) -> list[str]:
    """Write the limits that have a value as the user would."""
    names = {asked.name: asked.shown_name for asked in goal.requirements}
    return [
        f"{names.get(name, name)}={number_text(limit)}"
        for name, limit in limits.items()
        if limit is not None
    ]


def _advice(goal: Goal, nearest: dict[str, _Nearest]) -> Message:
    met = _written(goal, {name: found.limit for name, found in nearest.items()})
    causes = {found.unsettled_by for found in nearest.values()} - {None}
    words = "No other limit would help, because some group's rate stays undefined."
    if "time" in causes:
        words = "Time ran out before the nearest limit was found; --time-limit gives it longer."
    elif causes:
        words = "The search could not settle which limit is the nearest."
    if met and causes:
        words = "{limits:join( or, instead, )} can be met. " + words
    elif met:
        words = "The nearest that can be met is {limits:join( or, instead, )}."
    if met and goal.guarantee:
        words += " That is without the guarantee, which needs more room."
    return Message(words, limits=met)


def _budget_name(budget: tuple[str, float]) -> str:
    return _BUDGET + budget[0]


def _limits(goal: Goal) -> dict[str, float]:
    limits = {asked.name: asked.limit for asked in goal.requirements}
    limits |= {_budget_name(budget): budget[1] for budget in goal.budget}
    return limits if goal.capacity is None else {**limits, _CAPACITY: goal.capacity}


def _with_limit(goal: Goal, name: str, limit: float | None) -> Goal:
    """Return the goal with one limit changed, or dropped if `limit` is None."""
    if name == _CAPACITY:
        return replace(goal, capacity=limit)
    if name in map(_budget_name, goal.budget):
        kept = tuple(budget for budget in goal.budget if _budget_name(budget) != name)
        new = () if limit is None else ((name.removeprefix(_BUDGET), limit),)
        return replace(goal, budget=kept + new)
    changed = next(asked for asked in goal.requirements if asked.name == name)
    others = tuple(asked for asked in goal.requirements if asked is not changed)
    added = () if limit is None else (replace(changed, limit=limit),)
    return replace(goal, requirements=others + added)
