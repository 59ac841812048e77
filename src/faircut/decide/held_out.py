"""Estimate how a policy does on people it was not fitted to: in folds, or on other data."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, slot_sums
from faircut.core.counts.ladder import BLANK, KNOWN, PEOPLE, SCORE, SCORE_SQUARED, Ladder
from faircut.core.counts.replicates import REPLICATES
from faircut.core.counts.tally import Tally, group_name
from faircut.core.errors import InputError
from faircut.core.limits import TOLERANCE, Limit
from faircut.core.messages import Message, Note
from faircut.core.money import Money
from faircut.core.requirements import Requirement, find_criterion
from faircut.core.scopes import compared_columns, groups_outside, large_groups
from faircut.decide.assumptions import assumed, selected_blanks, validation_blanks
from faircut.decide.population import Population, Solution, Thresholds, keeps_budget
from faircut.decide.problem import Deadline
from faircut.decide.solver import Solver, Undecided
from faircut.decide.trend import Trend, widened_by
from faircut.measure.comparison import Comparison
from faircut.measure.counts import Counts
from faircut.measure.decided import Decided
from faircut.measure.earnings import profits
from faircut.measure.intervals import critical_z
from faircut.measure.judge import Judge
from faircut.options.goal import Goal
from faircut.policy.policy import Policy, rulebook
from faircut.schema.common import Estimate, int_if_whole
from faircut.schema.optimize import BudgetUse, HeldOut, HeldOutStatus

_GAP_IN_FOLDS = 1e-5  # This is far below the noise of a fold, and much quicker than a proof.
_PROFIT_DROP_WORTH_A_NOTE = 0.05
_SHARED_LEVELS_WORTH_A_NOTE = 0.2
_MOST_DRAWS = 1e15


class HeldOutCheck(NamedTuple):
    status: HeldOutStatus
    held_out: HeldOut | None
    notes: list[Message]


def draws(levels: Ladder) -> Floats:
    """Count the random draws at each level: one for each row if weighted, else for each person."""
    return np.clip(np.rint(levels.heads), levels.heads > 0, _MOST_DRAWS)


def has_enough_for_folds(population: Population, folds: int) -> bool:
    levels = population.tally.packed.levels
    people = draws(levels)[KNOWN].sum(axis=1)
    if found := levels.replicates:
        people = np.array([len(set(found.replicate[row > 0])) for row in found.sums[PEOPLE][KNOWN]])
    return bool(people.min() >= 2 * folds)


def dealing_order(population: Population) -> Ints:
    """Return the parts of the groups of full size, then of the small ones, then of the unknown."""
    tally, groups = population.tally, population.intersections
    places = np.full(groups.rows.pool.max(initial=-1) + 2, 2 * len(groups.groups))
    is_small = ~groups.blocks.judged
    np.minimum.at(places, groups.rows.pool, groups.blocks.group + is_small * len(groups.groups))
    return np.lexsort([np.array(list(map(repr, tally.packed))), places[groups.rows.pool_of_part]])


def split_folds(
    some: Population, everybody: Population, generator: np.random.Generator
) -> Iterator[tuple[Tally, Tally]]:
    """Yield those of some people who are outside and inside each fold, whatever the rows' order."""
    if some.tally.rows.repeated:
        return _by_replicate(some.tally, everybody, some.goal.folds)
    return _by_draw(some, some.goal.folds, generator)


def _by_draw(
    population: Population, folds: int, generator: np.random.Generator
) -> Iterator[tuple[Tally, Tally]]:
    """Each person is drawn alone, since folds that were balanced by score would flatter a policy.

    People with one score and outcome share their money evenly. A bin counts as one score.
    """
    tally, packed = population.tally, population.tally.packed
    levels, total = packed.levels, draws(packed.levels)
    lone_fold = np.zeros(total.shape, np.min_scalar_type(folds))
    has_blanks = (packed.totals(total[BLANK:]).sum(axis=0) > 0).tolist()
    has_several = (np.maximum.reduceat(total.max(axis=0), packed.starts) > 1).tolist()
    bounds = [*packed.starts.tolist(), len(levels)]
    places, first_fold = [np.empty(0, np.intp)], [np.empty(0, np.int64)]
    for part in dealing_order(population).tolist():
        own = lone_fold[: BLANK + has_blanks[part], bounds[part] : bounds[part + 1]]
        own[:] = generator.integers(folds, size=own.shape, dtype=own.dtype)
        if has_several[part]:
            outcome, level = np.nonzero(total[:, bounds[part] : bounds[part + 1]] > 1)
            places.append(outcome * len(levels) + bounds[part] + level)
            first_fold.append(
                generator.binomial(total.take(places[-1]).astype(np.int64), 1 / folds)
            )
    several, drawn = np.concatenate(places), np.concatenate(first_fold)
    left = size = total.take(several).astype(np.int64)

    def holding(share: Floats) -> Tally:
        sums = {
            key: rows * share
            for key, rows in levels.sums.items()
            if key not in (SCORE, SCORE_SQUARED)
        }
        for rows in sums.values():  # This keeps whole counts whole: 49 * (1 / 49) is not 1.
            parted = rows.take(several)
            whole = np.rint(parted)
            rows.put(several, np.where(abs(parted - whole) <= 1e-12 * abs(whole), whole, parted))
        return replace(tally, ladders=packed.keeping(Ladder(levels.score, sums)))

    for fold in range(folds):
        if fold:
            left = left - drawn
            drawn = generator.binomial(left, 1 / (folds - fold))
        share = (lone_fold == fold).astype(np.float64)
        share.put(several, drawn / size)
        yield holding(1 - share), holding(share)


def _by_replicate(tally: Tally, everybody: Population, folds: int) -> Iterator[tuple[Tally, Tally]]:
    """A fold is a set of whole replicates, so that nobody has rows on both sides."""
    packed, found = tally.packed, tally.packed.levels.replicates
    whole = everybody.tally.packed.levels.replicates
    assert found
    assert whole
    order = np.random.default_rng(everybody.goal.seed).permutation(np.unique(whole.replicate))
    fold_of = np.zeros(REPLICATES, np.intp)
    fold_of[order] = np.arange(len(order)) % folds

    def holding(entries: Bools) -> Tally:
        own, levels = found.among(entries), packed.levels
        sums = {
            key: slot_sums(own.sums[key][: len(rows)].T, own.level, len(levels)).T.copy()
            for key, rows in levels.sums.items()
            if key in own.sums
        }
        return replace(tally, ladders=packed.keeping(Ladder(levels.score, sums, None, own)))

    for fold in range(folds):
        inside = fold_of[found.replicate] == fold
        yield holding(~inside), holding(inside)


def scaled(goal: Goal, share: float) -> Goal:
    """Give a share of the people that share of the budgets, and of a number of places."""
    capacity = goal.capacity
    if capacity is not None and capacity > 1:
        capacity = max(capacity * share, math.nextafter(1, 2))
    budget = tuple((column, most * share) for column, most in goal.budget)
    return replace(goal, capacity=capacity, budget=budget)


def cross_fit(
    population: Population, refitted: Goal | None, fitted: Solution, deadline: Deadline
) -> HeldOutCheck:
    """Return the held-out figures, if the data and the time allow them, and the notes about them.

    With no goal to be `refitted`, the policy ignores the scores, and every fold gets the same one.
    """
    goal, folds = population.goal, population.goal.folds
    if not folds:
        return HeldOutCheck("not_tried", None, [])
    if not has_enough_for_folds(population, folds):
        note = Note(
            "too_few_for_folds",
            "The data are too few for a held-out check with {folds} folds: it needs {people} "
            "people of each outcome.",
            folds=folds,
            people=2 * folds,
        )
        return HeldOutCheck("too_few_data", None, [note])
    if population.tally.fixed.any() and not population.layout.membership:
        population = Population(population.tally.lumped, goal)  # Fewer levels are dealt sooner.
    dealt = split_folds(population, population, np.random.default_rng(goal.seed))
    cut_short, decided = 0, []
    for fold in range(folds):
        if deadline.expired():
            return _unchecked("out_of_time", folds)
        outside, inside = next(dealt)
        found: Solution | None = fitted
        if refitted:
            others = population.holding(outside)
            own_goal = scaled(refitted, others.people / population.people)
            time = deadline.part(1 / (folds - fold), _GAP_IN_FOLDS)
            try:
                found = Solver(others).solve(own_goal, time)
            except Undecided as error:
                return _unchecked(error.status, folds)
            except InputError:
                return _unchecked("too_few_data", folds)
        if found is None:
            return _unchecked("infeasible", folds)
        cut_short += bool(refitted) and found.cause == "time"
        decided.append(found.decide(inside, population.scale))
    held_out = _held_out(Decided.adding(population.tally, decided), goal, population.money, folds)
    # The parts may pool all who are unknown in any column, so one column cannot be judged alone.
    for checked in held_out.requirements:
        checked.broken_elsewhere = []
    notes = [*shared_level_notes(population), *_missed_limits(held_out, goal)]
    if cut_short:  # A lower profit may then be the search's fault and not the policy's.
        note = Note(
            "folds_cut_short",
            "Time ran out in {count} of the {folds} folds, so the held-out figures are those of a "
            "hurried search, and may understate the profit. --time-limit gives it longer.",
            count=cut_short,
            folds=folds,
        )
        return HeldOutCheck("bounded", held_out, [*notes, note])
    if _is_lower(held_out, fitted.profit):
        note = Note(
            "held_out_profit_lower",
            "The held-out result, {held_out:amount}, is well under the fitted {fitted:amount}. "
            "Expect the held-out one on new data.",
            held_out=held_out.profit,
            fitted=fitted.profit,
        )
        notes.append(note)
    return HeldOutCheck("done", held_out, notes)


def _unchecked(status: HeldOutStatus, folds: int) -> HeldOutCheck:
    if status == "out_of_time":
        words = "Time ran out before the held-out check was done. --time-limit gives it longer."
        return HeldOutCheck(status, None, [Note("folds_out_of_time", words)])
    code, finding = {
        "undecided": ("fold_undecided", "no policy was found, but none was ruled out either."),
        "too_few_data": (
            "fold_lacks_people",
            "a group or an outcome that the search needs has nobody in it.",
        ),
        "infeasible": (
            "fold_infeasible",
            "no policy meets the requirements. They may not be within reach on new data either.",
        ),
    }[status]
    opening = "There is no held-out check: with one of the {folds} folds left out, "
    return HeldOutCheck(status, None, [Note(code, opening + finding, folds=folds)])


def shared_level_notes(population: Population) -> Iterator[Message]:
    """The folds cannot tell apart the shares of people who have one score and outcome."""
    layout, requirements = population.layout, population.goal.requirements
    compared = [name for limit in requirements for name in compared_columns(limit, layout)]
    made = layout.membership_among(compared)
    if made and not population.tally.rows.repeated:
        people = draws(population.tally.packed.levels)
        share = float(people[people > 1].sum() / people.sum())
        if share > _SHARED_LEVELS_WORTH_A_NOTE:
            yield Note(
                "held_out_shares_averaged",
                "Of the people, {share:.0%} have the same score and outcome as somebody else, and "
                "the folds give such people their average shares in {name}. So the held-out "
                "figures for {name} may flatter the policy. --validate checks it on other data.",
                share=share,
                name=made.name,
            )


def validate_on(
    other: Tally, policy: Policy, population: Population, fitted: Solution
) -> HeldOutCheck:
    """Decide other data by the fitted policy, with its fallback where it has no rule."""
    goal = population.goal
    decided = _decided_by(policy, assumed(other, goal), goal)
    total, before = decided.total, fitted.decided.total
    held_out = _held_out(decided, goal, Population(decided.tally, goal).money, 0)
    notes = [*validation_notes(other, policy, goal), *_missed_limits(held_out, goal)]
    notes += absent_group_notes(population.tally, other, goal.requirements, goal.min_group_size)
    if np.allclose(total.sums[PEOPLE], before.sums[PEOPLE], rtol=1e-12, atol=0):
        note = Note(
            "validation_repeats_fitting",
            "The validation data give exactly the counts of the fitting data. If they are the "
            "same rows, they check nothing.",
        )
        notes.append(note)
    # A total grows with the data, and a rate such as F1 does not.
    growth = held_out.n / population.people if goal.aim in ("money", "accuracy") else 1
    # Results that leave out some of the selected cannot be set against each other.
    complete = not (selected_blanks(total) or selected_blanks(before))
    if complete and _is_lower(held_out, fitted.profit * growth):
        note = Note(
            "validation_profit_lower",
            "For the same number of people the validation data give {held_out:amount}, well under "
            "the fitted {fitted:amount}.",
            held_out=held_out.profit / growth,
            fitted=fitted.profit,
        )
        notes.append(note)
    return HeldOutCheck("done", held_out, notes)


def _decided_by(policy: Policy, tally: Tally, goal: Goal) -> Decided:
    rules = rulebook(policy).rules_in(tally.layout, fallback=True)
    return Decided.of(tally, rules, tally.scale(goal.reverse))


def validation_notes(other: Tally, policy: Policy, goal: Goal) -> Iterator[Message]:
    """Say where a policy meets blank outcomes, overspends or lacks a rule on other data."""
    decided, book = _decided_by(policy, other, goal), rulebook(policy)
    total = decided.total
    yield from validation_blanks(decided, goal)
    for use in budget_use(total, goal):
        if not keeps_budget(total, use.column, use.limit):
            yield Note(
                "held_out_over_budget",
                "On held-out data the selected take {used:amount} of {column}, against a budget "
                "of {limit:amount}. A threshold does not stop when the budget is spent.",
                used=use.used,
                column=use.column,
                limit=use.limit,
            )
    if goal.capacity is not None:
        capacity = Limit.capacity(goal.capacity, float(total.people[0]))
        if capacity.broken_by(selected := float(total.selected[0])):
            yield Note(
                "held_out_over_capacity",
                "On held-out data {selected:amount} people are selected, against a capacity of "
                "{places:amount}. A threshold does not stop when the places are filled.",
                selected=selected,
                places=round(capacity.bound, 2),
            )
    parts = other.split(book.deciding_columns) if book.deciding_columns else {}
    if lacking := {values: part for values, part in parts.items() if not book.has_rule(values)}:
        yield Note(
            "validation_uses_fallback",
            "In the validation data, {people:amount} {people:plural(person has,people have)} no "
            "threshold of their own and got the fallback: {names:few}. Applying the policy to "
            "such rows needs --fallback.",
            people=sum(float(part.packed.levels.people.sum()) for part in lacking.values()),
            names=list(map(group_name, lacking)),
        )


def absent_group_notes(
    fitted: Tally, other: Tally, requirements: Iterable[Requirement], min_group_size: float
) -> Iterator[Message]:
    """Name the groups that were compared in the fit, and that the other data cannot check."""
    absent = [
        group
        for columns in dict.fromkeys(
            compared_columns(limit, fitted.layout) for limit in requirements
        )
        for group in groups_outside(
            large_groups(fitted, min_group_size, columns), other.sizes(columns)
        )
    ]
    if absent:
        yield Note(
            "validation_lacks_groups",
            "The validation data hold nobody of {groups:few}, so their gaps and ratios compare "
            "fewer groups than the fit did.",
            groups=list(map(group_name, absent)),
        )


def _held_out(decided: Decided, goal: Goal, money: Money | None, folds: int) -> HeldOut:
    total = decided.total
    if money:
        (profit,) = profits(total, money, goal.confidence)
    else:
        f1 = Comparison.by(decided, ()).disparity(find_criterion("f1_min", False), goal.confidence)
        profit = Estimate(value=f1.value, low=f1.low, high=f1.high)
    return HeldOut(
        folds=folds,
        profit=profit.value or 0.0,
        profit_interval=profit,
        requirements=Judge(decided, goal).check_all(),
        n=int_if_whole(total.people[0]),
        selected=int_if_whole(total.selected[0]),
        budget=budget_use(total, goal),
    )


def add_error_of_trend(held_out: HeldOut, tally: Tally, goal: Goal, policy: Thresholds) -> None:
    """Widen the interval of the profit. All the held-out people share the trend, and its error."""
    if not tally.has_blanks:
        return
    trend = Trend.of(tally, goal)
    usual, *others = (
        Population(assumed(tally, goal, line), goal).evaluate(policy).profit
        for line in (trend, *trend.others().values())
    )
    moved = [held_out.profit + other - usual for other in others]
    held_out.profit_interval = widened_by(
        held_out.profit_interval, moved, critical_z(goal.confidence)
    )


def budget_use(everybody: Counts, goal: Goal) -> list[BudgetUse]:
    return [
        BudgetUse(column=column, limit=most, used=float(everybody.spent(column)[0]))
        for column, most in goal.budget
    ]


def _missed_limits(held_out: HeldOut, goal: Goal) -> Iterator[Message]:
    misses = []
    for check in held_out.requirements:
        if check.met is False or (check.met is None and not check.depends_on_blanks):
            code = "held_out_value"
            words = "{criterion} is {value:.4g} against a limit of {limit:g}"
            if check.value is None:
                code, words = "held_out_undefined", words.replace("{value:.4g}", "undefined")
            misses.append(
                Note(code, words, criterion=check.scoped_name, value=check.value, limit=check.limit)
            )
    if misses:
        note = Note(
            "missed_when_held_out", "On held-out data {misses:join(, and )}.", misses=misses
        )
        if not goal.guarantee:
            words = "{note} --guarantee fits limits that hold on new data."
            note = Note("missed_without_guarantee", words, note=note)
        yield note


def _is_lower(held_out: HeldOut, expected: float) -> bool:
    drop, high = expected - held_out.profit, held_out.profit_interval.high
    beyond_noise = high is not None and expected > high + TOLERANCE * abs(high)
    return beyond_noise or drop > _PROFIT_DROP_WORTH_A_NOTE * abs(expected)
