"""Explain which limits conflict when no policy meets them, and find the nearest that can be met."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from faircut.core.errors import InfeasibleError
from faircut.core.messages import Message
from faircut.core.spelling import number_text
from faircut.decide.problem import Deadline
from faircut.decide.solution import Cause, Task, Undecided
from faircut.decide.solver import Solver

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


def explain_infeasible(
    solver: Solver, task: Task, deadline: Deadline, guaranteeing: bool = False
) -> InfeasibleError:
    """Word the error for a task that is proven infeasible."""
    search = _LimitSearch(solver, deadline)
    conflict = search.smallest_conflict(task)
    nearest = {name: search.nearest(task, name) for name in _limits(conflict)}
    more_conflicts = False
    if conflict != task and all(one == (None, None) for one in nearest.values()):
        nearest = {name: search.nearest(conflict, name) for name in nearest}
        more_conflicts = any(one.limit is not None for one in nearest.values())

    asked = [f"{name}={number_text(limit)}" for name, limit in _limits(conflict).items()]
    error = Message(
        "No {policy} meets {limits:join( and )}{limits:plural(, together)}. {advice}",
        policy=_POLICIES[task.strategy],
        limits=asked,
        advice=_advice(nearest, guaranteeing),
    )
    return InfeasibleError(
        Message("{error} The other requirements are in conflict too.", error=error)
        if more_conflicts
        else error,
        {name: one.limit for name, one in nearest.items()},
        [name for name, one in nearest.items() if one.unsettled_by],
    )


@dataclass
class _LimitSearch:
    """This solves a task again and again, with one limit dropped or moved."""

    solver: Solver
    deadline: Deadline
    untested: Cause | None = None  # This is set if the task could not be settled without a limit.

    def smallest_conflict(self, task: Task) -> Task:
        """Drop each limit without which the task is still infeasible."""
        conflict = task
        for name in _limits(task) if len(_limits(task)) > 1 else ():
            answer = self._possible(smaller := _with_limit(conflict, name, None))
            if answer is False:
                conflict = smaller
            elif answer is not True:
                self.untested = answer
        return conflict

    def nearest(self, task: Task, name: str) -> _Nearest:
        """Loosen one limit by bisection, until the task can be met."""
        steps, missed, met = self._range(task, name)
        answer = self._possible(_with_limit(task, name, met / steps))
        if answer is not True:
            # The conflict may hold a smaller one, so nothing is known of why this limit fails.
            return _Nearest(None, answer or self.untested)
        cause = None
        while abs(met - missed) > 1:
            middle = (met + missed) // 2
            answer = self._possible(_with_limit(task, name, middle / steps))
            if answer is True:
                met = middle
            else:  # A proof at this limit covers all the stricter ones, settled or not.
                missed, cause = middle, answer or None
        return _Nearest(met / steps, cause)

    def _range(self, task: Task, name: str) -> tuple[int, int, int]:
        """Return the steps in one unit, and in those steps the limit asked and the loosest one."""
        limit, solver = _limits(task)[name], self.solver
        if any(one.name == name and not one.criterion.is_ceiling for one in task.requirements):
            return _STEPS, math.ceil(limit * _STEPS), 0
        steps, loosest = _STEPS, 1.0
        if name in map(_budget_name, task.budget):
            steps, loosest = _STEPS_OF_MONEY, solver.amount_at_stake(name.removeprefix(_BUDGET))
        elif limit > 1:  # This capacity is a number of people.
            steps = 1 if solver.whole and task.strategy != "randomized" else _STEPS
            loosest = solver.people
        return steps, math.floor(limit * steps), math.ceil(loosest * steps)

    def _possible(self, task: Task) -> bool | Cause:
        """Return the proven answer, or the cause of there being none."""
        if self.deadline.expired():
            return "time"
        try:
            return self.solver.solve(task, self.deadline.part(0.3, gap=math.inf)) is not None
        except Undecided as error:
            return error.cause


def _advice(nearest: dict[str, _Nearest], guaranteeing: bool) -> Message:
    met = [
        f"{name}={number_text(one.limit)}" for name, one in nearest.items() if one.limit is not None
    ]
    causes = {one.unsettled_by for one in nearest.values()} - {None}
    if causes:
        why = Message("The search could not settle which limit is the nearest.")
        if "time" in causes:
            why = Message(
                "Time ran out before the nearest limit was found; --time-limit gives it longer."
            )
        advice = (
            Message("{limits:join( or, instead, )} can be met. {why}", limits=met, why=why)
            if met
            else why
        )
    elif met:
        advice = Message(
            "The nearest that can be met is {limits:join( or, instead, )}.", limits=met
        )
    else:
        advice = Message("No other limit would help, because some group's rate stays undefined.")
    return (
        Message("{advice} That is without the guarantee, which needs more room.", advice=advice)
        if met and guaranteeing
        else advice
    )


def _budget_name(budget: tuple[str, float]) -> str:
    return _BUDGET + budget[0]


def _limits(task: Task) -> dict[str, float]:
    limits = {item.name: item.limit for item in task.requirements}
    limits |= {_budget_name(budget): budget[1] for budget in task.budget}
    return limits if task.capacity is None else {**limits, _CAPACITY: task.capacity}


def _with_limit(task: Task, name: str, limit: float | None) -> Task:
    """Return the task with one limit changed, or dropped if `limit` is None."""
    if name == _CAPACITY:
        return replace(task, capacity=limit)
    if name in map(_budget_name, task.budget):
        kept = tuple(budget for budget in task.budget if _budget_name(budget) != name)
        new = () if limit is None else ((name.removeprefix(_BUDGET), limit),)
        return replace(task, budget=kept + new)
    changed = next(item for item in task.requirements if item.name == name)
    others = tuple(item for item in task.requirements if item is not changed)
    added = () if limit is None else (replace(changed, limit=limit),)
    return replace(task, requirements=others + added)
