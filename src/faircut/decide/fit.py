"""Fit a Policy to a Tally and a goal, then check it on held-out data."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeAlias

import numpy as np

from faircut.core.counts.tally import Tally, group_name
from faircut.core.errors import InfeasibleError, InputError
from faircut.core.limits import TOLERANCE
from faircut.core.messages import Message, Note
from faircut.core.outcome import Outcome
from faircut.core.scopes import compared_columns
from faircut.decide.assumptions import (
    assumed_requirements,
    check_supported,
    selected_blanks,
    treatment_of,
)
from faircut.decide.guarantee import best_policy
from faircut.decide.held_out import add_error_of_trend, budget_use, cross_fit, validate_on
from faircut.decide.infeasible import broken_by_rules, explain_infeasible
from faircut.decide.population import Population, Solution, looks_at_groups, tightened_by
from faircut.decide.problem import Deadline, Progress
from faircut.decide.solver import Solver, Undecided
from faircut.decide.trend import WORSE_BY
from faircut.decide.verdict import outcome_of, trivial_notes
from faircut.measure.comparison import Comparison
from faircut.measure.decided import Decided
from faircut.measure.judge import Judge
from faircut.measure.leakage import segment_notes, segment_overlaps
from faircut.measure.notes import direction_notes, option_warnings
from faircut.options.goal import Goal, Strategy
from faircut.policy.file import Fitted
from faircut.policy.policy import Policy, make_policy, rulebook
from faircut.schema.common import int_if_whole
from faircut.schema.optimize import Change, Optimum, Segment, Sensitivity

FORMAT = 1
LEGAL_WARNING = Note(
    "group_thresholds_may_be_unlawful",
    "Thresholds that depend on the group can be unlawful. US law bars those by race, color, "
    "religion, sex or national origin in employment tests (42 USC 2000e-2(l)) and in credit (12 "
    "CFR 1002.6(b)(9)).",
)
_NEEDS_ID = Note(
    "fitted_policy_needs_id",
    "This policy draws by a person's id. Name that column with --id, here or when applying it.",
)
# This counts the data again, in finer bins within some spans of scores.
Refine: TypeAlias = Callable[[tuple[tuple[float, float], ...]], Tally]
# The search may take this share of the time limit. The rest is for the figures that go with it.
_SEARCH_TIME, _SEARCH_TIME_WITH_FOLDS = 0.9, 0.7
# Recounting a policy and its figures cannot be cut short, and takes about this many times as long
# as setting up the solver. That time is kept back.
_CLOSING_TIME = 8
_GOOD_ENOUGH = 5e-5  # A profit within this share of its bound needs no second reading.
_BINS_EACH_SIDE = 48
_NEAR_MISS = 0.003


@dataclass(frozen=True)
class Fit:
    policy: Policy
    optimum: Optimum
    tally: Tally  # The policy's thresholds are exact on this tally.
    outcome: Outcome


def fit(
    tally: Tally,
    goal: Goal,
    *,
    progress: Progress = None,
    refine: Refine | None = None,
    validation: Callable[[Policy], Tally] | None = None,
) -> Fit:
    """`validation` counts other data, exactly at a policy's thresholds, to check it on."""
    deadline = Deadline(goal.time_limit, progress=progress)
    if refine and tally.binned:
        tally = _refined(tally, goal, refine, deadline.part(0.3))
    left = deadline.left
    solver = Solver.of(tally, goal)
    population, people = solver.population, solver.population.people
    wrong_way = list(direction_notes(tally, goal.reverse, goal.confidence))
    deadline.seconds -= max(min(_CLOSING_TIME * (left - deadline.left), left / 2), 0)
    search_time = deadline.part(_SEARCH_TIME_WITH_FOLDS if goal.folds else _SEARCH_TIME)
    if (best := best_policy(solver, goal, search_time)) is None:
        error = explain_infeasible(solver, goal, deadline)
        causes = [*broken_by_rules(population), *wrong_way]
        message = Message("{parts:sentences}", parts=[error.message, *causes])
        raise InfeasibleError(message, error.nearest, error.unsettled)
    solution = best.solution
    checks = Judge(solution.decided, goal, quick=True).check_all()
    values = {check.scoped_name: check.value for check in checks}
    fitted = Fitted(
        people, solution.selected, solution.profit, solution.bound, solution.status, values
    )
    listed = population.listed_rules(goal.strategy, solution)
    policy = make_policy(tally.layout, goal, solution.threshold, listed, fitted)
    rules = rulebook(policy).rules_in(tally.layout, fallback=True)
    check_supported(tally, goal, rules)
    unlimited = _without_requirements(solver, solution, deadline.part(0.5))
    changes = list(_changes(population, solution, unlimited))
    levels_down = _levels_down(changes, goal.adverse)

    notes = [*option_warnings(tally, goal), *wrong_way]
    notes += segment_notes(tally) if goal.strategy == "per-segment" else ()
    notes += [LEGAL_WARNING] if looks_at_groups(goal.strategy) else ()
    notes += [best.note] if best.note else ()
    notes += trivial_notes(solver, solution, unlimited, deadline.part(0.5))
    notes += () if best.given_up else _bound_notes(solution, tally.binned)
    notes += [_levelling_note(goal.adverse)] if levels_down and len(changes) > 1 else ()
    notes += [*_exempt_people_notes(population, solution), *_tie_notes(population, solution)]
    if_refused_are_worse = sensitivity(tally, best.goal, solution, deadline)
    if progress and goal.folds:
        progress("Checking the policy on held-out folds")
    later = validation(policy) if validation else None
    if later:
        checked = validate_on(later, policy, population, solution)
    else:
        checked = cross_fit(population, None if best.given_up else best.goal, solution, deadline)
    if checked.held_out and goal.assume == "trend":
        add_error_of_trend(checked.held_out, later or tally, goal, solution)
    notes += checked.notes
    if rulebook(policy).draws and goal.id is None:
        notes.append(_NEEDS_ID)

    outcome, reason = outcome_of(population, best, unlimited, checks, checked, bool(wrong_way))
    tightened = [new for new in best.goal.requirements if new not in goal.requirements]
    optimum = Optimum(
        format=FORMAT,
        status=solution.status,
        strategy=goal.strategy,
        aim=goal.aim,
        profit=solution.profit,
        bound=solution.bound,
        unconstrained_profit=unlimited.profit,
        unconstrained_bound=unlimited.bound,
        profit_at_half=_profit_at_half(population) if tally.has_probabilities else None,
        left_to_chance=_left_to_chance(population, solution),
        changes=changes,
        unconstrained_selected=int_if_whole(unlimited.selected),
        budget=budget_use(solution.decided.total, goal),
        segments=list(_segments(population, solution)) if goal.strategy == "per-segment" else [],
        segment_overlap=list(segment_overlaps(population.tally, goal.min_group_size)),
        levels_down=levels_down,
        held_out=checked.held_out,
        held_out_status=checked.status,
        notes=notes,
        reason=reason,
        tightened_limits={requirement.name: requirement.limit for requirement in tightened},
        blank_outcomes=treatment_of(tally, goal),
        assumed_requirements=assumed_requirements(tally, goal, rules),
        sensitivity=if_refused_are_worse,
    )
    return Fit(policy, optimum, tally, outcome)


def _refined(tally: Tally, goal: Goal, refine: Refine, deadline: Deadline) -> Tally:
    """Return a binned tally if its bound is close, and else one finer near the best thresholds."""
    solver = Solver.of(tally, goal)
    # The bound may rest on thresholds far away, where a limit is only just missed.
    loosened = tightened_by(goal.requirements, -_NEAR_MISS)
    try:
        found = solver.solve(goal, deadline.part(0.5, gap=1e-6))
        if not found or found.bound - found.profit <= _GOOD_ENOUGH * abs(found.bound):
            return tally
        rivals = [
            solver.solve(replace(goal, requirements=limits), deadline.part(0.3, gap=1e-6))
            for limits in ((), loosened)
        ]
    except Undecided:
        return tally
    parts = solver.population.tally
    spans: list[tuple[float, float]] = []
    for solution in filter(None, [found, *rivals]):
        for ladder, thresholds in zip(parts.packed.each, solution.by_part(parts)[0].T, strict=True):
            levels = ladder.score.searchsorted(thresholds)
            lows = ladder.score.take(levels - _BINS_EACH_SIDE, mode="clip")
            highs = ladder.highest.take(levels + _BINS_EACH_SIDE, mode="clip")
            spans += zip(lows.tolist(), highs.tolist(), strict=True)
    joined = [min(spans)]
    for low, high in sorted(spans):
        if low <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(high, joined[-1][1])
        else:
            joined.append((low, high))
    return refine(tuple(joined))


def _without_requirements(solver: Solver, solution: Solution, deadline: Deadline) -> Solution:
    goal = solver.population.goal
    unlimited = (
        solver.solve(replace(goal, requirements=()), deadline) if goal.requirements else None
    )
    if unlimited is None:
        return solution
    if unlimited.profit >= solution.profit:
        return unlimited
    # Only rounding, or a search that was cut short, leaves it behind the policy with requirements.
    bound = solution.profit if unlimited.optimal else max(unlimited.bound, solution.profit)
    return replace(solution, bound=bound, cause=unlimited.cause)


def sensitivity(
    tally: Tally, goal: Goal, chosen: Solution, deadline: Deadline
) -> list[Sensitivity]:
    """Say what a policy earns, and which would be the best, if the refused are worse."""
    if goal.assume != "trend" or not tally.has_blanks:
        return []
    blanks = selected_blanks(
        chosen.decide(tally, tally.scale(goal.reverse)).total, spared=goal.adverse
    )
    return [
        if_worse(
            times, Solver.of(tally, replace(goal, worse_by=times)), goal, chosen, blanks, deadline
        )
        for times in WORSE_BY
    ]


def if_worse(
    worse_by: int, solver: Solver, goal: Goal, chosen: Solution, blanks: float, deadline: Deadline
) -> Sensitivity:
    """The solver's people have the outcomes of one assumption. `chosen` selects some `blanks`."""
    population, best = solver.population, None
    with suppress(Undecided):
        best = solver.solve(goal, deadline.part(0.2))
    single = best if goal.strategy == "single" else None
    return Sensitivity(
        worse_by=worse_by,
        threshold=population.scale.written(single.threshold) if single else None,
        profit=best.profit if best else None,
        chosen_profit=population.evaluate(chosen).profit,
        selected_blanks=int_if_whole(blanks),
    )


def _changes(population: Population, solution: Solution, unlimited: Solution) -> Iterator[Change]:
    """Follow the groups that the requirements compare, or else the intersections."""
    layout = population.layout
    compared = [compared_columns(limit, layout) for limit in population.goal.requirements]
    for columns in dict.fromkeys(filter(None, compared)) or filter(None, [layout.group]):
        groups = population.intersections
        if columns != layout.group:
            groups = Comparison.by(population.nobody, columns)
        before, after = (groups.recounted(found.decided).counts for found in (unlimited, solution))
        rows = list(zip(groups.labels, after.people, before.selected, after.selected, strict=True))
        for row in np.argsort(~groups.blocks.judged, kind="stable"):
            label, people, selected_before, selected = rows[row]
            yield Change(
                group=label,
                n=int_if_whole(people),
                selected_before=int_if_whole(selected_before),
                selected=int_if_whole(selected),
            )


def _segments(population: Population, solution: Solution) -> Iterator[Segment]:
    units = population.units("per-segment")
    for name, parts in zip([*units.names, None], units.members, strict=False):
        counts = solution.decided.take(parts).total
        yield Segment(
            segment=dict(zip(units.columns, name, strict=True)) if name else None,
            threshold=population.scale.written(solution.rule(name)[0][0]),
            n=int_if_whole(counts.people[0]),
            selected=int_if_whole(counts.selected[0]),
        )


def _profit_at_half(population: Population) -> float | None:
    try:
        return population.at_threshold(0.5).profit
    except InputError:  # The threshold 0.5 lies inside a bin.
        return None


def _left_to_chance(population: Population, solution: Solution) -> float:
    tally = population.tally
    thresholds, _ = solution.by_part(tally)
    if len(thresholds) == 1:
        return 0.0
    strict, lenient = (
        Decided.at(tally, end[None], np.ones((1, len(end))), population.scale).total.selected[0]
        for end in thresholds[[0, -1]]
    )
    return float(lenient - strict) / population.people


def _levels_down(changes: list[Change], adverse: bool) -> bool:
    """Say whether the requirements take favourable decisions from some group and give none more."""
    sign = -1 if adverse else 1
    moves = [sign * (change.selected - change.selected_before) / change.n for change in changes]
    return max(moves, default=0) <= TOLERANCE < -min(moves, default=0)


def _levelling_note(adverse: bool) -> Message:
    return Note(
        "levels_down",
        "This policy only levels down: no group gets more favourable decisions than with no "
        "requirement, and some get fewer. A limit such as {limits:join( or )} protects every "
        "group instead.",
        limits=["fpr_max", "selection_rate_max"] if adverse else ["tpr_min", "selection_rate_min"],
    )


def small_group_notes(
    population: Population, strategies: Iterable[Strategy], rule: Message
) -> Iterator[Message]:
    """Name the groups that are too small to be compared, or to have a threshold of their own."""

    def too_small(comparison: Comparison) -> list[str]:
        return list(map(group_name, compress(comparison.groups, comparison.too_small[0])))

    goal, small = population.goal, too_small(population.intersections)
    if population.is_plain(goal.requirements) and "per-segment" not in strategies:
        if small:
            yield Note(
                "small_groups_exempt",
                "Groups of fewer than {size:g} people are free of the requirements and get "
                "{rule}: {groups:join(; )}.",
                size=goal.min_group_size,
                rule=rule,
                groups=small,
            )
        return
    left_out = [
        name for limit in goal.requirements for name in too_small(population.compared(limit))
    ]
    if left_out:
        yield Note(
            "small_groups_not_compared",
            "Groups of fewer than {size:g} people are left out of the comparisons: "
            "{groups:join(; )}.",
            size=goal.min_group_size,
            groups=list(dict.fromkeys(left_out)),
        )
    if small and any(map(looks_at_groups, strategies)):
        yield Note(
            "small_groups_share_threshold",
            "Groups of fewer than {size:g} people have no threshold of their own, and get {rule}: "
            "{groups:few}.",
            size=goal.min_group_size,
            rule=rule,
            groups=small,
        )


def _exempt_people_notes(population: Population, solution: Solution) -> Iterator[Message]:
    strategy, written = population.goal.strategy, population.scale.written(solution.threshold)
    if isinstance(written, str):
        words = "the single threshold (select {whom})"
        rule = Note("single_threshold_selecting", words, whom=written)
    else:
        words = "the single threshold ({threshold:number})"
        rule = Note("single_threshold_at", words, threshold=written)
    yield from small_group_notes(population, [strategy], rule)
    is_unknown = population.nobody.by(population.units(strategy).columns).of_part < 0
    if is_unknown.any() and looks_at_groups(strategy):
        yield Note(
            "unknown_group_needs_fallback",
            "People of unknown group were counted at {rule}. Applying the policy to such rows "
            "needs --fallback.",
            rule=rule,
        )
    elif is_unknown.any():
        yield Note(
            "blank_segment_needs_fallback",
            "The {people:amount} {people:plural(person,people)} with a blank segment "
            "{people:plural(was,were)} counted at the fallback threshold. Applying the policy to "
            "such rows needs --fallback.",
            people=float(population.nobody.people[is_unknown].sum()),
        )


def _tie_notes(population: Population, solution: Solution) -> Iterator[Message]:
    """Disclose it when the people next in line share a score and do not all fit."""
    goal, scale, packed = population.goal, population.scale, population.tally.packed
    if goal.capacity is None or goal.strategy == "randomized":
        return
    below = scale.levels_below(packed, solution.by_part(population.tally)[0, 0])
    next_level = below if scale.reverse else below - 1
    is_left = (next_level >= 0) & (next_level < packed.lengths) & (population.tally.fixed == 0)
    waiting = packed.levels.take((packed.starts + next_level)[is_left])
    waiting = waiting.take(waiting.score == waiting.highest)
    if not len(waiting):
        return
    score = float(waiting.score.min() if scale.reverse else waiting.score.max())
    tied = waiting.take(waiting.score == score)
    if tied.headcount > 1 and tied.people.sum() > population.places(goal) - solution.selected:
        yield Note(
            "tie_at_capacity",
            "The next {people:amount} people in line are tied at the score {score:.7g}, and the "
            "capacity has no room for them all. A threshold never splits a tie.",
            people=tied.headcount,
            score=score,
        )


def _bound_notes(solution: Solution, binned: bool) -> Iterator[Message]:
    if solution.optimal:
        return
    gap, share = solution.bound - solution.profit, ""
    if solution.bound and gap / abs(solution.bound) < 0.00005:
        share = Note("tiny_share_of_bound", " (under 0.01% of the bound)")
    elif solution.bound:
        share = Note(
            "share_of_bound", " ({share:.2%} of the bound)", share=gap / abs(solution.bound)
        )
    openings = {}
    if solution.cause == "time":
        openings["bounded_by_time"] = (
            "The search stopped before it had proved this policy the best; --time-limit gives it "
            "longer. The requirements are met"
        )
    if binned:
        openings["bounded_by_bins"] = (
            "The scores were binned, so thresholds inside a bin were not tried. The counts are "
            "exact"
        )
    if not openings:
        openings["bounded_by_solver"] = (
            "The solver ran into numerical trouble before it had proved this policy the best, so "
            "more time would not help. The requirements are met"
        )
    ending = ", and no policy can beat this one by more than {gap:amount}{share}."
    for code, opening in openings.items():
        yield Note(code, opening + ending, gap=gap, share=share)
