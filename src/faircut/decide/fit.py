"""Fit a Policy to a Tally and a goal, then check it on held-out data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from faircut.core.counts.tally import Group, Tally
from faircut.core.errors import InfeasibleError, InputError
from faircut.core.messages import Message, Note
from faircut.core.outcome import Outcome
from faircut.core.requirements import Requirement
from faircut.core.scopes import ComparedGroups, compared_columns
from faircut.core.thresholds import Rule
from faircut.decide import notes
from faircut.decide.assumptions import assumed_requirements, check_supported, treatment_of
from faircut.decide.infeasible import explain_infeasible
from faircut.decide.population import Population, can_be_judged
from faircut.decide.problem import Deadline, Progress
from faircut.decide.refinement import Refine, refined_tally
from faircut.decide.solution import Solution, Task
from faircut.decide.solver import Solver, solver_for
from faircut.decide.validation.guarantee import Best, best_policy
from faircut.decide.validation.held_out import budget_use, cross_fit, validate_on
from faircut.decide.verdict import judge
from faircut.measure.disparities import disparity
from faircut.measure.group_counts import int_if_whole
from faircut.measure.notes import option_warnings
from faircut.measure.scores.direction import direction_notes
from faircut.measure.segments import segment_notes, segment_overlaps
from faircut.options.goal import Goal
from faircut.policy.file import Fitted
from faircut.policy.policy import Policy, make_policy, policy_rules, rulebook
from faircut.schema.audit import Disparity
from faircut.schema.optimize import Change, Optimum, Segment

FORMAT = 1
# The search may take this share of the time limit. The rest is for the figures that go with it.
_SEARCH_TIME, _SEARCH_TIME_WITH_FOLDS = 0.9, 0.7
# Recounting a policy and its figures cannot be cut short, and takes about this many times as long
# as setting up the solver. That time is kept back.
_CLOSING_TIME = 8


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
    task = Task.of(goal)
    if refine and tally.binned:
        tally = refined_tally(tally, goal, task, refine, deadline.part(0.3))
    left = deadline.left
    solver = solver_for(tally, goal)
    wrong_way = list(direction_notes(tally, goal.reverse, goal.confidence))
    deadline.seconds -= max(min(_CLOSING_TIME * (left - deadline.left), left / 2), 0)
    search_time = deadline.part(_SEARCH_TIME_WITH_FOLDS if goal.folds else _SEARCH_TIME)
    best = best_policy(solver, task, goal.guarantee, search_time)
    if best is None:
        error = explain_infeasible(solver, task, deadline, bool(goal.guarantee))
        raise _with_warning(error, wrong_way[0]) if wrong_way else error
    solution, fitted_task = best.solution, best.task
    policy = _policy(tally, goal, solver, solution)
    rules = policy_rules(policy, tally.layout, fallback=True)
    check_supported(tally, goal, rules)
    unlimited = _without_requirements(solver, task, solution, deadline.part(0.5))
    changes = _changes(solver, goal, solution, unlimited)
    messages = [*option_warnings(tally, goal), *wrong_way]
    messages += segment_notes(tally) if goal.strategy == "per-segment" else ()
    messages += _policy_notes(solver, goal, best, unlimited, changes, deadline)
    if progress and goal.folds:
        progress("Checking the policy on held-out folds")
    if validation:
        checked = validate_on(validation(policy), policy, goal, solver, solution)
    else:
        refitted = None if best.given_up else fitted_task
        checked = cross_fit(solver, refitted, goal, solution, deadline)
        messages += notes.shared_level_notes(solver.population, goal) if checked.held_out else ()
    optimum = Optimum(
        format=FORMAT,
        status=solution.status,
        strategy=goal.strategy,
        aim=goal.aim,
        profit=solution.profit,
        bound=solution.bound,
        unconstrained_profit=unlimited.profit,
        unconstrained_bound=unlimited.bound,
        profit_at_half=_profit_at_half(solver, tally),
        left_to_chance=_left_to_chance(solver, solution),
        changes=changes,
        unconstrained_selected=int_if_whole(unlimited.selected),
        budget=budget_use(solution.total, goal),
        segments=_segments(solver, solution),
        segment_overlap=list(segment_overlaps(solver.population.tally, goal.min_group_size)),
        levels_down=notes.levels_down(changes, goal.adverse),
        held_out=checked.held_out,
        held_out_status=checked.status,
        notes=messages + checked.notes,
        tightened_limits={
            item.name: item.limit
            for item in fitted_task.requirements
            if item not in task.requirements
        },
        blank_outcomes=treatment_of(tally, goal),
        assumed_requirements=assumed_requirements(tally, goal, rules),
    )
    if rulebook(policy).draws and goal.id is None:
        optimum.notes.append(
            Note(
                "fitted_policy_needs_id",
                "This policy draws by a person's id. Name that column with --id, here or when "
                "applying it.",
            )
        )
    outcome, optimum.reason = judge(solver, goal, best, unlimited, checked, bool(wrong_way))
    return Fit(policy, optimum, tally, outcome)


def _with_warning(error: InfeasibleError, warning: Message) -> InfeasibleError:
    message = Message("{error} {warning}", error=error.message, warning=warning)
    return InfeasibleError(message, error.nearest, error.unsettled)


def _policy_notes(
    solver: Solver,
    goal: Goal,
    best: Best,
    unlimited: Solution,
    changes: list[Change],
    deadline: Deadline,
) -> Iterator[Message]:
    population, solution = solver.population, best.solution
    if notes.looks_at_groups(goal.strategy):
        yield notes.LEGAL_WARNING
    if best.note:
        yield best.note
    yield from notes.trivial_notes(
        solver, Task.of(goal), solution, unlimited, goal.guarantee, deadline.part(0.5)
    )
    if not best.given_up:
        yield from notes.bound_notes(solution, population.tally.binned)
    if len(changes) > 1 and notes.levels_down(changes, goal.adverse):
        yield notes.levelling_note(goal.adverse)
    yield from notes.exempt_people_notes(population, solution, goal)
    yield from notes.tie_notes(solver, solution, goal)


def unit_rules(population: Population, solution: Solution) -> dict[Group, Rule]:
    """Return the rules that a policy lists. A small group is listed with the single threshold."""
    if not notes.looks_at_groups(solution.strategy):
        return solution.rules
    members = population.tally.keys_by(population.layout.group)
    return {group: solution.rule(parts[0]) for group, parts in members.items()}


def worst_value(
    population: Population, requirements: Sequence[Requirement], solution: Solution
) -> float | None:
    """Return the worst value of some limits on one criterion, or None if it has none."""
    worst = worst_comparison(population, requirements, solution)
    return worst[0].value if worst else None


def worst_comparison(
    population: Population, requirements: Sequence[Requirement], solution: Solution
) -> tuple[Disparity, ComparedGroups] | None:
    """Return the worst figure of some limits on one criterion, and whom it compares."""
    criterion = requirements[0].criterion
    figures = [
        (disparity(criterion, solution.counts(compared), 0.95, compared.reference), compared)
        for requirement in requirements
        for compared in population.compared(requirement)
        if can_be_judged(requirement, compared)
    ]
    defined = [one for one in figures if one[0].value is not None]
    return max(defined, key=lambda one: criterion.sign * (one[0].value or 0), default=None)


def _policy(tally: Tally, goal: Goal, solver: Solver, best: Solution) -> Policy:
    values = {one.name: worst_value(solver.population, [one], best) for one in goal.requirements}
    fitted = Fitted(solver.people, best.selected, best.profit, best.bound, best.status, values)
    rules = unit_rules(solver.population, replace(best, strategy=goal.strategy))
    return make_policy(tally.layout, goal, best.threshold, rules, fitted)


def _without_requirements(
    solver: Solver, task: Task, solution: Solution, deadline: Deadline
) -> Solution:
    unlimited = task.requirements and solver.solve(replace(task, requirements=()), deadline)
    if not unlimited:
        return solution
    if unlimited.profit >= solution.profit:
        return unlimited
    # Only rounding, or a search that was cut short, leaves it behind the policy with requirements.
    bound = solution.profit if unlimited.optimal else max(unlimited.bound, solution.profit)
    return replace(solution, bound=bound, cause=unlimited.cause)


def _changes(solver: Solver, goal: Goal, solution: Solution, unlimited: Solution) -> list[Change]:
    """Follow the groups that the requirements compare, or else the intersections."""
    population, changes = solver.population, []
    compared = [compared_columns(one, population.layout) for one in goal.requirements]
    for columns in dict.fromkeys(filter(None, compared)) or [population.layout.group]:
        intersections = columns == population.layout.group
        members = population.groups if intersections else population.tally.keys_by(columns)
        for group, parts in members.items():
            if group:
                label = dict(zip(columns, group, strict=True))
                before, after = (one.count(parts, label).cells for one in (unlimited, solution))
                change = Change(
                    group=label,
                    n=int_if_whole(sum(after)),
                    selected_before=int_if_whole(before.selected),
                    selected=int_if_whole(after.selected),
                )
                changes.append(change)
    return changes


def _segments(solver: Solver, solution: Solution) -> list[Segment]:
    if solution.strategy != "per-segment":
        return []
    population, segments = solver.population, []
    for values, parts in population.units(solution.strategy).items():
        counts = solution.count(parts)
        segment = Segment(
            segment=dict(zip(population.layout.segment, values, strict=True)) if values else None,
            threshold=population.scale.written(solution.rule(parts[0])[0][0]),
            n=int_if_whole(counts.people),
            selected=int_if_whole(counts.cells.selected),
        )
        segments.append(segment)
    return segments


def _profit_at_half(solver: Solver, tally: Tally) -> float | None:
    try:
        return solver.evaluate("single", 0.5, {}).profit if tally.has_probabilities else None
    except InputError:  # The threshold 0.5 lies inside a bin.
        return None


def _left_to_chance(solver: Solver, solution: Solution) -> float:
    scale, people = solver.population.scale, 0.0
    for part, ladder in solver.population.parts.items():
        if len(rule := solution.rule(part)) > 1:
            strict, lenient = (scale.cells(ladder, ((rule[at][0], 1.0),)) for at in (0, -1))
            people += lenient.selected - strict.selected
    return people / solver.people
