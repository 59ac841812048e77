"""Estimate how a policy does on people it was not fitted to: in folds, or on other data."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from faircut.core.capacity import places
from faircut.core.counts.ladder import KNOWN, PEOPLE, money_key
from faircut.core.counts.layout import LadderKey
from faircut.core.counts.tally import Tally, group_name
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.money import Money
from faircut.core.requirements import FRACTIONAL_SLACK, Requirement, find_criterion
from faircut.core.scopes import compared_columns, groups_outside, large_groups
from faircut.core.thresholds import Scale
from faircut.decide.assumptions import assumed, selected_blanks, validation_blanks
from faircut.decide.problem import Deadline
from faircut.decide.solution import Solution, Task, Undecided, money_for
from faircut.decide.solver import Solver
from faircut.decide.validation.folds import split_folds, units
from faircut.measure.disparities import disparity
from faircut.measure.group_counts import (
    CellSums,
    GroupCounts,
    add_sums,
    cell_sums,
    decided_sums,
    int_if_whole,
    known_sums,
)
from faircut.measure.profit import profit_of
from faircut.measure.verdicts import Judge, counter
from faircut.options.goal import Goal
from faircut.policy.policy import Policy, policy_rules, rulebook
from faircut.schema.common import Estimate
from faircut.schema.optimize import BudgetUse, HeldOut, HeldOutStatus

_GAP_IN_FOLDS = 1e-5  # This is far below the noise of a fold, and much quicker than a proof.
_PROFIT_DROP_WORTH_A_NOTE = 0.05


class HeldOutCheck(NamedTuple):
    status: HeldOutStatus
    held_out: HeldOut | None
    notes: list[Message]


def cross_fit(
    solver: Solver, task: Task | None, goal: Goal, fitted: Solution, deadline: Deadline
) -> HeldOutCheck:
    """Return the held-out figures, if the data and the time allow them, and the notes about them.

    With no task, the policy ignores the scores, and every fold gets the same one.
    """
    population = solver.population
    if goal.folds == 0:
        return HeldOutCheck("not_tried", None, [])
    ladders = population.parts.values()
    outcomes = np.sum([units(one)[KNOWN].sum(axis=1) for one in ladders], axis=0)
    if outcomes.min() < 2 * goal.folds:
        note = Note(
            "too_few_for_folds",
            "The data are too few for a held-out check with {folds} folds: it needs {people} "
            "people of each outcome.",
            folds=goal.folds,
            people=2 * goal.folds,
        )
        return HeldOutCheck("too_few_data", None, [note])
    out_of_time = HeldOutCheck(
        "out_of_time",
        None,
        [
            Note(
                "folds_out_of_time",
                "Time ran out before the held-out check was done. --time-limit gives it longer.",
            )
        ],
    )
    if deadline.expired():
        return out_of_time
    cut_short = 0
    decided: dict[LadderKey, list[CellSums]] = defaultdict(list)
    for fold, (outside, inside) in enumerate(split_folds(population, goal.folds, goal.seed)):
        if deadline.expired():
            return out_of_time
        share_of_time = deadline.part(1 / (goal.folds - fold), _GAP_IN_FOLDS)
        solution: Solution | None = fitted
        try:
            if task:
                refitted = Solver(outside, goal.money, goal.objective)
                scaled = scaled_task(task, refitted.people / solver.people)
                solution = refitted.solve(scaled, share_of_time)
        except Undecided as error:
            if error.cause == "time":
                return out_of_time
            return HeldOutCheck(
                "undecided",
                None,
                [
                    Note(
                        "fold_undecided",
                        "There is no held-out check: with one of the {folds} folds left out, no "
                        "policy was found, but none was ruled out either.",
                        folds=goal.folds,
                    )
                ],
            )
        except InputError:
            note = Note(
                "fold_lacks_people",
                "The data are too few for a held-out check with {folds} folds: with one fold left "
                "out, a group or an outcome that the search needs has nobody in it.",
                folds=goal.folds,
            )
            return HeldOutCheck("too_few_data", None, [note])
        if solution is None:
            note = Note(
                "fold_infeasible",
                "There is no held-out check: with one of the {folds} folds left out, no policy "
                "meets the requirements. They may not be within reach on new data either.",
                folds=goal.folds,
            )
            return HeldOutCheck("infeasible", None, [note])
        cut_short += bool(task) and solution.cause == "time"
        for key, ladder in inside.parts.items():
            decided[key].append(cell_sums(ladder, solution.rule(key), population.scale))
    sums = {key: add_sums(folds) for key, folds in decided.items()}
    held_out = _held_out(population.tally, sums, goal, solver.money, goal.folds)
    # The parts may pool all who are unknown in any column, so one column cannot be judged alone.
    for checked in held_out.requirements:
        checked.broken_elsewhere = []
    warnings = list(_missed_limits(held_out, goal))
    if cut_short:  # A lower profit may then be the search's fault and not the policy's.
        warnings.append(
            Note(
                "folds_cut_short",
                "Time ran out in {count} of the {folds} folds, so the held-out figures are those "
                "of a hurried search, and may understate the profit. --time-limit gives it longer.",
                count=cut_short,
                folds=goal.folds,
            )
        )
        return HeldOutCheck("bounded", held_out, warnings)
    if _is_lower(held_out, fitted.profit):
        note = Note(
            "held_out_profit_lower",
            "The held-out result, {held_out:amount}, is well under the fitted {fitted:amount}. "
            "Expect the held-out one on new data.",
            held_out=held_out.profit,
            fitted=fitted.profit,
        )
        warnings.append(note)
    return HeldOutCheck("done", held_out, warnings)


def scaled_task(task: Task, share: float) -> Task:
    """Give a share of the people that share of the budgets, and of a number of places."""
    capacity = task.capacity
    if capacity is not None and capacity > 1:
        capacity = max(capacity * share, math.nextafter(1, 2))
    budget = tuple((column, most * share) for column, most in task.budget)
    return replace(task, capacity=capacity, budget=budget)


def validate_on(
    other: Tally, policy: Policy, goal: Goal, solver: Solver, fitted: Solution
) -> HeldOutCheck:
    """Decide other data by the fitted policy, with its fallback where it has no rule."""
    tally, scale = assumed(other, goal), Scale(goal.reverse, other.float32)
    rules = policy_rules(policy, tally.layout, fallback=True)
    sums = decided_sums(tally, rules, scale)
    total = add_sums(list(sums.values()))
    known = known_sums(total)[PEOPLE]
    money = goal.money or money_for(goal.objective, known.tp + known.fn, known.fp + known.tn)
    held_out = _held_out(tally, sums, goal, money, 0)
    notes = [*validation_notes(other, policy, goal), *_missed_limits(held_out, goal)]
    notes += absent_group_notes(
        solver.population.tally, tally, goal.requirements, goal.min_group_size
    )
    if total[PEOPLE] == fitted.total[PEOPLE]:
        notes.append(
            Note(
                "validation_repeats_fitting",
                "The validation data give exactly the counts of the fitting data. If they are the "
                "same rows, they check nothing.",
            )
        )
    # A total grows with the data, and a rate such as F1 does not.
    growth = held_out.n / solver.people if goal.money or goal.objective == "accuracy" else 1
    # Results that leave out some of the selected cannot be set against each other.
    complete = not (selected_blanks(total) or selected_blanks(fitted.total))
    if complete and _is_lower(held_out, fitted.profit * growth):
        scaled = held_out.profit / growth
        notes.append(
            Note(
                "validation_profit_lower",
                "For the same number of people the validation data give {held_out:amount}, well "
                "under the fitted {fitted:amount}.",
                held_out=scaled,
                fitted=fitted.profit,
            )
        )
    return HeldOutCheck("done", held_out, notes)


def validation_notes(other: Tally, policy: Policy, goal: Goal) -> Iterator[Message]:
    """Say where a policy meets blank outcomes, overspends or lacks a rule on other data."""
    tally = assumed(other, goal)
    rules = policy_rules(policy, tally.layout, fallback=True)
    sums = decided_sums(tally, rules, Scale(goal.reverse, other.float32))
    yield from validation_blanks(other, goal, rules)
    yield from _overspent(add_sums(list(sums.values())), goal)
    yield from _fallback_notes(tally, policy)


def absent_group_notes(
    fitted: Tally, other: Tally, requirements: Iterable[Requirement], min_group_size: float
) -> Iterator[Message]:
    """Name the groups that were compared in the fit, and that the other data cannot check."""
    absent = [
        group
        for columns in dict.fromkeys(compared_columns(one, fitted.layout) for one in requirements)
        for group in groups_outside(
            large_groups(fitted, min_group_size, columns), other.pooled.keys_by(columns)
        )
    ]
    if absent:
        yield Note(
            "validation_lacks_groups",
            "The validation data hold nobody of {groups:few}, so their gaps and ratios compare "
            "fewer groups than the fit did.",
            groups=list(map(group_name, absent)),
        )


def _held_out(
    tally: Tally, sums: dict[LadderKey, CellSums], goal: Goal, money: Money | None, folds: int
) -> HeldOut:
    total = add_sums(list(sums.values()))
    if money:
        profit = profit_of(known_sums(total), money, goal.confidence)
    else:
        everybody = [GroupCounts.of({}, total)]
        f1 = disparity(find_criterion("f1_min", False), everybody, goal.confidence)
        profit = Estimate(value=f1.value, low=f1.low, high=f1.high)
    return HeldOut(
        folds=folds,
        profit=profit.value or 0.0,
        profit_interval=profit,
        requirements=Judge(tally, goal, counter(sums)).check_all(),
        n=int_if_whole(sum(total[PEOPLE])),
        selected=int_if_whole(total[PEOPLE].selected),
        budget=budget_use(total, goal),
    )


def budget_use(total: CellSums, goal: Goal) -> list[BudgetUse]:
    return [
        BudgetUse(column=column, limit=most, used=total[money_key(column)].selected)
        for column, most in goal.budget
    ]


def _overspent(total: CellSums, goal: Goal) -> Iterator[Message]:
    for one in budget_use(total, goal):
        if one.used > one.limit * (1 + FRACTIONAL_SLACK):
            yield Note(
                "held_out_over_budget",
                "On held-out data the selected take {used:amount} of {column}, against a budget "
                "of {limit:amount}. A threshold does not stop when the budget is spent.",
                used=one.used,
                column=one.column,
                limit=one.limit,
            )
    if goal.capacity is not None:
        most = places(goal.capacity, sum(total[PEOPLE]), whole=False)
        if (selected := total[PEOPLE].selected) > most:
            yield Note(
                "held_out_over_capacity",
                "On held-out data {selected:amount} people are selected, against a capacity of "
                "{places:amount}. A threshold does not stop when the places are filled.",
                selected=selected,
                places=round(most, 2),
            )


def _fallback_notes(tally: Tally, policy: Policy) -> Iterator[Message]:
    book = rulebook(policy)
    parts = tally.split(book.deciding_columns) if book.deciding_columns else {}
    if lacking := {values: part for values, part in parts.items() if not book.has_rule(values)}:
        ladders = [ladder for part in lacking.values() for ladder in part.ladders.values()]
        people = sum(float(ladder.people.sum()) for ladder in ladders)
        names = list(map(group_name, lacking))
        yield Note(
            "validation_uses_fallback",
            "In the validation data, {people:amount} {people:plural(person has,people have)} no "
            "threshold of their own and got the fallback: {names:few}. Applying the policy to "
            "such rows needs --fallback.",
            people=people,
            names=names,
        )


def _missed_limits(held_out: HeldOut, goal: Goal) -> Iterator[Message]:
    misses = []
    for item in held_out.requirements:
        entry = (
            partial(
                Note, "held_out_undefined", "{criterion} is undefined against a limit of {limit:g}"
            )
            if item.value is None
            else partial(
                Note, "held_out_value", "{criterion} is {value:.4g} against a limit of {limit:g}"
            )
        )
        if item.met is False or (item.met is None and not item.depends_on_blanks):
            misses.append(entry(criterion=item.scoped_name, value=item.value, limit=item.limit))
    if misses:
        note = Note(
            "missed_when_held_out", "On held-out data {misses:join(, and )}.", misses=misses
        )
        yield (
            note
            if goal.guarantee
            else Note(
                "missed_without_guarantee",
                "{note} --guarantee fits limits that hold on new data.",
                note=note,
            )
        )


def _is_lower(held_out: HeldOut, expected: float) -> bool:
    drop, high = expected - held_out.profit, held_out.profit_interval.high
    beyond_noise = high is not None and expected > high + 1e-9 * abs(high)
    return beyond_noise or drop > _PROFIT_DROP_WORTH_A_NOTE * abs(expected)
