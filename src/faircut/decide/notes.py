"""Choose the notes that go with an optimised policy."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from faircut.core.counts.ladder import PEOPLE
from faircut.core.counts.tally import group_name
from faircut.core.errors import InfeasibleError, InputError
from faircut.core.messages import Message, Note
from faircut.core.rates import Cells
from faircut.core.requirements import FRACTIONAL_SLACK
from faircut.core.scopes import compared_columns
from faircut.decide.population import Population
from faircut.decide.problem import Deadline
from faircut.decide.solution import Solution, Task
from faircut.decide.solver import Solver
from faircut.decide.validation.folds import units
from faircut.decide.validation.guarantee import best_policy
from faircut.measure.disparities import disparity
from faircut.options.goal import STRATEGIES, Goal, Strategy
from faircut.schema.optimize import Change

LEGAL_WARNING = Note(
    "group_thresholds_may_be_unlawful",
    "Thresholds that depend on the group can be unlawful. US law bars those by race, color, "
    "religion, sex or national origin in employment tests (42 USC 2000e-2(l)) and in credit (12 "
    "CFR 1002.6(b)(9)).",
)
_SECONDS_FOR_ALTERNATIVES = 20
_SHARED_LEVELS_WORTH_A_NOTE = 0.2


def levels_down(changes: list[Change], adverse: bool) -> bool:
    """Say whether the requirements take favourable decisions from some group and give none more."""
    sign = -1 if adverse else 1
    moves = [sign * (one.selected - one.selected_before) / one.n for one in changes]
    return max(moves, default=0) <= FRACTIONAL_SLACK < -min(moves, default=0)


def levelling_note(adverse: bool) -> Message:
    limits = ["fpr_max", "selection_rate_max"] if adverse else ["tpr_min", "selection_rate_min"]
    return Note(
        "levels_down",
        "This policy only levels down: no group gets more favourable decisions than with no "
        "requirement, and some get fewer. A limit such as {limits:join( or )} protects every "
        "group instead.",
        limits=limits,
    )


def small_group_notes(
    population: Population, goal: Goal, strategies: Iterable[Strategy], rule: Message
) -> Iterator[Message]:
    """Name the groups that are too small to be compared, or to have a threshold of their own."""
    size, small = goal.min_group_size, list(map(group_name, population.small))
    if population.is_plain(goal.requirements) and "per-segment" not in strategies:
        if small:
            yield Note(
                "small_groups_exempt",
                "Groups of fewer than {size:g} people are free of the requirements and get "
                "{rule}: {groups:join(; )}.",
                size=size,
                rule=rule,
                groups=small,
            )
        return
    comparisons = [one for item in goal.requirements for one in population.compared(item)[:1]]
    if left_out := [group_name(group) for one in comparisons for group in one.too_small]:
        yield Note(
            "small_groups_not_compared",
            "Groups of fewer than {size:g} people are left out of the comparisons: {groups:join(; "
            ")}.",
            size=size,
            groups=list(dict.fromkeys(left_out)),
        )
    if small and any(map(looks_at_groups, strategies)):
        yield Note(
            "small_groups_share_threshold",
            "Groups of fewer than {size:g} people have no threshold of their own, and get {rule}: "
            "{groups:few}.",
            size=size,
            rule=rule,
            groups=small,
        )


def looks_at_groups(strategy: Strategy) -> bool:
    return strategy in ("per-group", "randomized")


def exempt_people_notes(
    population: Population, solution: Solution, goal: Goal
) -> Iterator[Message]:
    threshold = population.scale.written(solution.threshold)
    if isinstance(threshold, str):
        rule = Note(
            "single_threshold_selecting", "the single threshold (select {whom})", whom=threshold
        )
    else:
        rule = Note(
            "single_threshold_at", "the single threshold ({threshold:number})", threshold=threshold
        )
    yield from small_group_notes(population, goal, [goal.strategy], rule)
    if None in population.groups and looks_at_groups(goal.strategy):
        yield Note(
            "unknown_group_needs_fallback",
            "People of unknown group were counted at {rule}. Applying the policy to such rows "
            "needs --fallback.",
            rule=rule,
        )
    if goal.strategy == "per-segment" and (blank := population.units(goal.strategy).get(None)):
        yield Note(
            "blank_segment_needs_fallback",
            "The {people:amount} {people:plural(person,people)} with a blank segment "
            "{people:plural(was,were)} counted at the fallback threshold. Applying the policy to "
            "such rows needs --fallback.",
            people=solution.count(blank).people,
        )


def shared_level_notes(population: Population, goal: Goal) -> Iterator[Message]:
    """The folds cannot tell apart the shares of people who have one score and outcome."""
    layout = population.layout
    compared = [name for one in goal.requirements for name in compared_columns(one, layout)]
    if made := layout.membership_among(compared):
        draws = np.concatenate([units(ladder).ravel() for ladder in population.parts.values()])
        if (share := float(draws[draws > 1].sum() / draws.sum())) > _SHARED_LEVELS_WORTH_A_NOTE:
            yield Note(
                "held_out_shares_averaged",
                "Of the people, {share:.0%} have the same score and outcome as somebody else, and "
                "the folds give such people their average shares in {name}. So the held-out "
                "figures for {name} may flatter the policy. --validate checks it on other data.",
                share=share,
                name=made.name,
            )


def tie_notes(solver: Solver, solution: Solution, goal: Goal) -> Iterator[Message]:
    """Disclose it when the people next in line share a score and do not all fit."""
    if goal.capacity is None or goal.strategy == "randomized":
        return
    scale = solver.population.scale
    waiting = []
    for part, ladder in solver.population.parts.items():
        levels = scale.selected_levels(ladder, solution.rule(part)[0][0])
        level = levels.stop if scale.reverse else levels.start - 1
        if 0 <= level < len(ladder) and ladder.score[level] == ladder.highest[level]:
            heads = ladder.heads[:, level].sum()
            waiting.append((float(ladder.score[level]), heads, ladder.people[:, level].sum()))
    if not waiting:
        return
    score = (min if scale.reverse else max)(one[0] for one in waiting)
    heads, people = (sum(one[at] for one in waiting if one[0] == score) for at in (1, 2))
    places = solver.max_selected(Task(goal.strategy, (), goal.capacity)) - solution.selected
    if heads > 1 and people > places:
        yield Note(
            "tie_at_capacity",
            "The next {people:amount} people in line are tied at the score {score:.7g}, and the "
            "capacity has no room for them all. A threshold never splits a tie.",
            people=heads,
            score=score,
        )


def bound_notes(solution: Solution, binned: bool) -> Iterator[Message]:
    if solution.optimal:
        return
    gap, share = solution.bound - solution.profit, ""
    if solution.bound:
        share = Note(
            "share_of_bound", " ({share:.2%} of the bound)", share=gap / abs(solution.bound)
        )
        if gap / abs(solution.bound) < 0.00005:
            share = Note("tiny_share_of_bound", " (under 0.01% of the bound)")
    if solution.cause == "time":
        yield Note(
            "bounded_by_time",
            "The search stopped before it had proved this policy the best; --time-limit gives it "
            "longer. The requirements are met, and no policy can beat this one by more than "
            "{gap:amount}{share}.",
            gap=gap,
            share=share,
        )
    if binned:
        yield Note(
            "bounded_by_bins",
            "The scores were binned, so thresholds inside a bin were not tried. The counts are "
            "exact, and no policy can beat this one by more than {gap:amount}{share}.",
            gap=gap,
            share=share,
        )
    elif solution.cause != "time":
        yield Note(
            "bounded_by_solver",
            "The solver ran into numerical trouble before it had proved this policy the best, so "
            "more time would not help. The requirements are met, and no policy can beat this one "
            "by more than {gap:amount}{share}.",
            gap=gap,
            share=share,
        )


def trivial_notes(
    solver: Solver,
    task: Task,
    solution: Solution,
    unlimited: Solution,
    guarantee: float | None,
    deadline: Deadline,
) -> Iterator[Message]:
    """Say so when the best policy ignores the scores, and what the alternatives would earn."""
    if not (whom := _nobody_or_everybody(solver, task, solution)):
        return
    if _whom([solution.total[PEOPLE]]) != whom:
        whom = Note("in_compared_groups", "{whom} in the groups that are compared", whom=whom)
    if unlimited.optimal and unlimited.profit <= solution.profit:
        causes = ["money", "scores"] + ["capacity"] * (task.capacity is not None)
        causes += ["budget"] * bool(task.budget)
        yield Note(
            "trivial_without_requirements",
            "The best policy selects {whom}. With these {causes:few}, no threshold does better "
            "even with no requirement.",
            whom=whom,
            causes=causes,
        )
        yield from _mistakes_that_pay(solver)
        return
    alternatives: list[Message] = []
    if task.requirements:
        deadline = replace(deadline, seconds=min(deadline.seconds, _SECONDS_FOR_ALTERNATIVES))
        alternatives += _alternatives(solver, task, solution, unlimited, guarantee, deadline)
        if unlimited.optimal:
            alternatives.append(
                Note(
                    "no_requirement_gives",
                    "With no requirement the best is {profit:amount}.",
                    profit=unlimited.profit,
                )
            )
        else:
            alternatives.append(
                Note(
                    "no_requirement_found",
                    "With no requirement the best that was found is {profit:amount}.",
                    profit=unlimited.profit,
                )
            )
    if solution.optimal:
        yield Note(
            "trivial_under_requirements",
            "The best policy selects {whom}. {alternatives:sentences}",
            whom=whom,
            alternatives=alternatives,
        )
    elif alternatives:
        yield Note(
            "trivial_with_alternatives",
            "The best policy that was found selects {whom}. {alternatives:sentences}",
            whom=whom,
            alternatives=alternatives,
        )
    else:
        yield Note("trivial_found", "The best policy that was found selects {whom}.", whom=whom)


def _mistakes_that_pay(solver: Solver) -> Iterator[Message]:
    """A loss that was written without its minus sign makes the scores useless."""
    if solver.money is None:
        return
    earned = [solver.money.earned(ladder) for ladder in solver.population.parts.values()]
    total = Cells(*(sum(float(one.sum()) for one in cell) for cell in zip(*earned, strict=True)))
    for cell, wrong, right in (("fp", total.fp, total.tn), ("fn", total.fn, total.tp)):
        if wrong > max(right, 0):
            yield Note(
                "mistake_earns_money",
                "As the money is written, the wrong decision {cell} earns more than the right one "
                "would. A loss takes a minus sign in --payoff, and none in --cost.",
                cell=cell,
            )


def _alternatives(
    solver: Solver,
    task: Task,
    solution: Solution,
    unlimited: Solution,
    guarantee: float | None,
    deadline: Deadline,
) -> Iterator[Message]:
    """Fit looser limits and the other strategies just as the user would, guarantee included."""
    others = {}
    if (looser := _halfway(solver, task, unlimited)) != task:
        limits = list(map(str, looser.requirements))
        others[looser] = partial(
            Note,
            "looser_limits_give",
            "Loosening to {limits:join( and )} would give {profit:amount}.",
            limits=limits,
        )
    richer = (
        STRATEGIES[STRATEGIES.index(task.strategy) + 1 :] if task.strategy in STRATEGIES else ()
    )
    for strategy in richer:
        if solver.population.layout.group:
            note = partial(
                Note,
                "other_strategy_gives",
                "The {strategy} strategy would give {profit:amount}.",
                strategy=strategy,
            )
            others[replace(task, strategy=strategy)] = note
    for other, note in others.items():
        if deadline.expired():
            return
        time = deadline.part(0.5, gap=0 if guarantee else 1e-6)
        with suppress(InputError, InfeasibleError):
            found = best_policy(solver, other, guarantee, time)
            # A search that was cut short does not show what a full one would give.
            if found and found.solution.profit > solution.profit and not time.ran_out:
                yield note(profit=found.solution.profit)


def _nobody_or_everybody(solver: Solver, task: Task, solution: Solution) -> str | None:
    population = solver.population
    groups = [population.groups[group] for group in population.limited]
    if not population.is_plain(task.requirements):
        comparisons = [one for item in task.requirements for one in population.compared(item)]
        groups = [parts for one in comparisons for parts in one.groups.values()]
    return _whom([solution.count(parts).cells for parts in groups or [list(population.parts)]])


def _whom(groups: list[Cells[float]]) -> str | None:
    if not any(cells.tp or cells.fp for cells in groups):
        return "nobody"
    return None if any(cells.fn or cells.tn for cells in groups) else "everybody"


def _halfway(solver: Solver, task: Task, unlimited: Solution) -> Task:
    """Move each limit halfway to the value that the policy with no requirement has."""
    looser = []
    for requirement in task.requirements:
        criterion = requirement.criterion
        misses = [0.0]
        for compared in solver.population.compared(requirement):
            value = disparity(criterion, unlimited.counts(compared), 0.95, compared.reference).value
            if value is not None:
                misses.append((value - requirement.limit) * criterion.sign)
        step = max(misses) / 2 * criterion.sign
        limit = round(requirement.limit + step, 2) if step else requirement.limit
        looser.append(replace(requirement, limit=limit))
    return replace(task, requirements=tuple(looser))
