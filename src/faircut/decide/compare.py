"""Work out what each criterion costs under each strategy."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from faircut.core.counts.tally import Tally
from faircut.core.errors import FaircutError, InfeasibleError, InputError
from faircut.core.messages import Message, Note
from faircut.core.requirements import Requirement, named_criteria, scoped_name
from faircut.core.scopes import against_reference, compared_columns, covering_everybody
from faircut.decide import notes
from faircut.decide.assumptions import Unsupported, check_supported, treatment_of
from faircut.decide.fit import FORMAT, unit_rules, worst_value
from faircut.decide.problem import Deadline, Progress
from faircut.decide.refusals import check_scopes_solved
from faircut.decide.solution import Recounter, Solution, Task, Undecided
from faircut.decide.solver import solver_for
from faircut.decide.validation.guarantee import NotGuaranteed, best_policy
from faircut.measure.group_counts import int_if_whole
from faircut.measure.membership import people_among
from faircut.measure.membership_checks import membership_notes
from faircut.measure.notes import option_warnings
from faircut.measure.scores.direction import direction_notes
from faircut.measure.segments import segment_notes, segment_overlaps
from faircut.options.goal import Goal, Strategy
from faircut.policy.policy import make_policy, written_rules
from faircut.schema.common import Rows
from faircut.schema.optimize import (
    ComparedPolicy,
    Comparison,
    Coverage,
    PriceCurve,
    PricePoint,
    Status,
)

_USUAL_LIMITS = {"gap": 0.05, "ratio": 0.8}
_CURVE_LIMITS = {
    "gap": (0, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1),
    "ratio": (1, 0.98, 0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0),
    "min": (1, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0),
    "max": (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1),
}
_MOST_OF_THE_TIME_FOR_ONE = 4  # One task may take this many times its even share of the time.
# With up to this many groups a row takes no time to speak of, and is tried even after the limit.
_FEW_GROUPS = 50


def compare(
    tally: Tally,
    goal: Goal,
    strategies: Sequence[Strategy],
    *,
    progress: Progress = None,
    curves: bool = True,
) -> Comparison:
    """Price the table first and then the curves, all within `goal.time_limit`."""
    if not tally.layout.group:
        raise InputError("compare sets groups against each other: give --group.")
    requirements = goal.requirements or usual_requirements(tally, goal)
    goal = replace(
        goal,
        requirements=covering_everybody(requirements, tally, goal.min_group_size),
        strategy="per-segment" if "per-segment" in strategies else "single",
    )
    check_scopes_solved(goal.requirements)
    whole_time = Deadline(goal.time_limit)
    prices = _Prices(tally, goal, whole_time, progress)
    unlimited = [Task(strategy, (), goal.capacity, goal.budget) for strategy in strategies]
    asked: dict[str, tuple[Requirement, ...]] = defaultdict(tuple)
    for item in goal.requirements:  # The columns of `each` are priced together, as they were asked.
        asked[item.asked_as] += (item,)
    limited = [replace(task, requirements=one) for one in asked.values() for task in unlimited]
    prices.plan(whole_time.part(0.5 if curves else 1), len(unlimited) + len(limited))
    table = {task: _row(tally, prices, task, prices.of(task)) for task in unlimited + limited}
    best = max(row.profit for row in table.values() if row.profit is not None)
    for row in table.values():
        if row.profit is not None:
            row.price = best - row.profit
            row.share_of_best = row.profit / best if best > 0 else None
    prices.plan(whole_time, len(limited) * max(map(len, _CURVE_LIMITS.values())))
    # The simpler strategies go first, because they are quick and the time may run out.
    in_turn = sorted(limited, key=lambda task: strategies.index(task.strategy)) if curves else []
    traced = {task: prices.curve(task) for task in in_turn}
    drawn = [curve for task in limited if (curve := traced.get(task))]
    messages: list[Message] = []
    if any(map(notes.looks_at_groups, strategies)):
        messages.append(notes.LEGAL_WARNING)
    messages += option_warnings(tally, goal)
    messages += segment_notes(tally) if goal.strategy == "per-segment" else ()
    messages += direction_notes(tally, goal.reverse, goal.confidence)
    messages += _unproven_notes([prices.of(task) for task in table], tally.binned)
    if missing := len(traced) - len(drawn):
        messages.append(
            Note(
                "curves_left_out",
                "{missing} of the {curves} curves are left out, for want of time. --time-limit "
                "gives them longer.",
                missing=missing,
                curves=len(traced),
            )
        )
    messages += notes.small_group_notes(
        prices.solver.population,
        goal,
        strategies,
        Note("single_threshold", "the single threshold"),
    )
    return Comparison(
        format=FORMAT,
        rows=Rows.of(tally.rows),
        aim=goal.aim,
        best_profit=best,
        policies=list(table.values()),
        curves=[curve for curve in drawn if any(p.profit is not None for p in curve.points)],
        coverage=_coverage(prices.solver, [one for task in table for one in task.requirements]),
        segment_overlap=list(segment_overlaps(prices.solver.population.tally, goal.min_group_size)),
        notes=[*tally.notes, *membership_notes(tally), *messages],
        blank_outcomes=treatment_of(tally, goal),
    )


def usual_requirements(tally: Tally, goal: Goal) -> tuple[Requirement, ...]:
    """Return the named criteria at their usual limits, against the reference if that is asked."""
    usual = tuple(
        Requirement(criterion, _USUAL_LIMITS[criterion.kind])
        for criterion in named_criteria(goal.adverse).values()
    )
    if goal.versus == "all" or goal.reference is None:
        return usual
    reference = dict(zip(tally.layout.group, goal.reference, strict=True))
    return against_reference(usual, tally.layout, reference)


def _coverage(solver: Recounter, requirements: Sequence[Requirement]) -> list[Coverage]:
    population, found = solver.population, []
    for requirement in dict.fromkeys(requirements):
        compared = population.compared(requirement)
        people = math.fsum(people_among(solver.nobody.counts(one)) for one in compared)
        coverage = Coverage(
            by=list(compared_columns(requirement, population.layout)),
            n=int_if_whole(solver.people),
            n_compared=int_if_whole(people),
            groups_compared=len({group for one in compared for group in one.groups}),
        )
        found += [coverage] * (coverage not in found)
    return found


def _unproven_notes(results: list[Solution | FaircutError], binned: bool) -> list[Message]:
    causes = {one.cause for one in results if isinstance(one, Solution) and not one.optimal}
    found = {
        Note(
            "some_bounded_by_time",
            "Some policies are not proven the best, as the time limit ended their search. Each "
            "carries its bound.",
        ): "time" in causes,
        Note(
            "some_bounded_by_bins",
            "Some policies are not proven the best, as the scores were binned. Each carries its "
            "bound.",
        ): binned and bool(causes - {"data"}),
        Note(
            "some_bounded_by_solver",
            "Some policies are not proven the best, as the solver ran into numerical trouble. Each "
            "carries its bound.",
        ): "solver" in causes,
        Note(
            "some_ignore_the_scores",
            "Some policies select nobody or everybody, as no other was found that these data can "
            "guarantee. Their bounds are those without the guarantee.",
        ): "data" in causes,
    }
    return [note for note, applies in found.items() if applies]


def _status(found: Solution | FaircutError) -> Status:
    if isinstance(found, Solution | Undecided):
        return found.status
    if isinstance(found, NotGuaranteed | Unsupported):
        return "too_few_data"
    # No threshold can define a rate that a group has no people for, so none meets its limit.
    undefined = found.message.code == "limited_rate_undefined"
    return "infeasible" if undefined or isinstance(found, InfeasibleError) else "not_tried"


class _Prices:
    """This solves each task once, and shares the time among the tasks still to come."""

    def __init__(self, tally: Tally, goal: Goal, whole_time: Deadline, progress: Progress) -> None:
        self._tally, self._whole_time = tally, whole_time
        self.solver, self.goal, self._progress = solver_for(tally, goal), goal, progress
        self._known: dict[Task, Solution | FaircutError] = {}

    def plan(self, deadline: Deadline, tasks: int) -> None:
        self._deadline, self._to_come = deadline, tasks

    def of(self, task: Task) -> Solution | FaircutError:
        if task not in self._known:
            if self._progress:
                priced = ", ".join([task.strategy, *map(str, task.requirements)])
                self._progress(f"Pricing {priced}")
            share = min(0.5, _MOST_OF_THE_TIME_FOR_ONE / max(self._to_come, 1))
            try:
                self._known[task] = self._solve(task, self._deadline.part(share))
            except (InputError, InfeasibleError) as error:
                if not task.requirements:
                    raise
                self._known[task] = error
        self._to_come -= 1
        return self._known[task]

    def _solve(self, task: Task, deadline: Deadline) -> Solution:
        slow = task.requirements and len(self.solver.population.limited) > _FEW_GROUPS
        if slow and self._whole_time.expired():
            raise Undecided.because("time")
        if not (best := best_policy(self.solver, task, self.goal.guarantee, deadline)):
            raise InfeasibleError(Message("No policy of this strategy meets the limit."))
        rules = replace(best.solution, layout=self._tally.layout).rule
        check_supported(self._tally, self.goal, rules)
        return best.solution

    def curve(self, task: Task) -> PriceCurve | None:
        """Price ever looser limits until one costs nothing. Return None if time runs out."""
        asked = task.requirements[0]
        criterion = asked.criterion
        unlimited = self.of(replace(task, requirements=()))
        limits = sorted(
            {*_CURVE_LIMITS[criterion.kind], asked.limit}, reverse=not criterion.is_ceiling
        )
        points: list[PricePoint] = []
        stricter: Solution | None = None
        for limit in map(float, limits):
            if self._deadline.left <= 0:
                return None
            moved = tuple(replace(item, limit=limit) for item in task.requirements)
            found = self.of(replace(task, requirements=moved))
            if not isinstance(found, Solution):
                points.append(PricePoint(limit=limit, profit=None, status=_status(found)))
                continue
            if stricter and not found.optimal and stricter.profit > found.profit:
                # The stricter policy keeps this looser limit too.
                found = replace(stricter, bound=found.bound, cause=found.cause)
            stricter = found
            points.append(PricePoint(limit=limit, profit=found.profit, status=found.status))
            past_asked = (limit >= asked.limit) == criterion.is_ceiling or limit == asked.limit
            if past_asked and isinstance(unlimited, Solution) and found.profit >= unlimited.profit:
                break
        points.sort(key=lambda point: point.limit)
        return PriceCurve(
            criterion=criterion.name, scope=asked.scope, strategy=task.strategy, points=points
        )


def _row(
    tally: Tally, prices: _Prices, task: Task, found: Solution | FaircutError
) -> ComparedPolicy:
    requirement = task.requirements[0] if task.requirements else None
    row = ComparedPolicy(
        criterion=requirement.criterion.name if requirement else None,
        scope=requirement.scope if requirement else None,
        versus="reference" if requirement and requirement.reference else None,
        limit=requirement.limit if requirement else None,
        strategy=task.strategy,
        status=_status(found),
        profit=None,
        bound=None,
        share_of_best=None,
        price=None,
        threshold=None,
        groups=[],
        selection_rate=None,
        gaps={},
    )
    if not isinstance(found, Solution):
        row.reason = found.message
        return row
    solver, goal = prices.solver, replace(prices.goal, strategy=task.strategy)
    row.profit, row.bound = found.profit, found.bound
    row.selection_rate = found.selected / solver.people
    if task.strategy == "single":
        row.threshold = solver.population.scale.written(found.threshold)
    elif task.strategy == "per-segment" or None in solver.population.units(task.strategy):
        row.fallback_threshold = solver.population.scale.written(found.threshold)
    rules = unit_rules(solver.population, replace(found, strategy=task.strategy))
    row.groups = written_rules(make_policy(tally.layout, goal, found.threshold, rules))
    population = solver.population
    named = [Requirement(criterion, 0) for criterion in named_criteria(goal.adverse).values()]
    row.gaps = {one.name: worst_value(population, [one], found) for one in named}
    if requirement:
        row.value = worst_value(population, task.requirements, found)
        row.gaps.setdefault(scoped_name(requirement.scope, requirement.criterion.name), row.value)
    return row
