"""Work out what each criterion costs under each strategy."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from faircut.core.counts.tally import Tally
from faircut.core.errors import FaircutError, InfeasibleError, InputError
from faircut.core.messages import Message, Note
from faircut.core.requirements import Requirement, named_criteria, scoped_name
from faircut.core.scopes import against_reference, by_column, compared_columns, covering_everybody
from faircut.decide.assumptions import Unsupported, check_supported, treatment_of
from faircut.decide.fit import FORMAT, LEGAL_WARNING, sensitivity, small_group_notes
from faircut.decide.guarantee import NotGuaranteed, best_policy
from faircut.decide.population import Population, Solution, looks_at_groups
from faircut.decide.problem import Deadline, Progress
from faircut.decide.solver import Solver, Undecided, check_scopes_solved
from faircut.measure.leakage import segment_notes, segment_overlaps
from faircut.measure.notes import direction_notes, option_warnings
from faircut.measure.shares import membership_notes
from faircut.options.goal import ALL_STRATEGIES, Goal, Strategy
from faircut.policy.policy import make_policy, rulebook
from faircut.schema.common import Rows, int_if_whole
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
_MOST_OF_THE_TIME_FOR_ONE = 4  # One goal may take this many times its even share of the time.
# Among few scores, a search by segments soon shows whether a stricter limit can be proven.
_FEW_SCORES, _SHARE_AMONG_FEW = 50_000, 0.3
# Below a limit that was too strict to prove in time, a curve gets this share of its usual time.
_SHARE_WHEN_HOPELESS = 0.1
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
    prices = _Prices(tally, goal, progress)
    population = prices.solver.population
    asked: dict[str, tuple[Requirement, ...]] = defaultdict(tuple)
    for requirement in goal.requirements:  # The columns of `each` are priced together, as asked.
        asked[requirement.asked_as] += (requirement,)
    goals = [
        replace(goal, strategy=strategy, requirements=limits)
        for limits in [(), *asked.values()]
        for strategy in strategies
    ]
    prices.plan(0.5 if curves else 1, len(goals))
    results = list(map(prices.of, goals))
    table = [_row(tally, population, *pair) for pair in zip(goals, results, strict=True)]
    best = max(row.profit for row in table if row.profit is not None)
    for row in table:
        if row.profit is not None:
            row.price = best - row.profit
            row.share_of_best = row.profit / best if best > 0 else None
    # The finding opens with the simplest strategy's best policy, so that one is followed.
    simplest = min(goals[: len(strategies)], key=lambda free: ALL_STRATEGIES.index(free.strategy))
    opening = results[goals.index(simplest)]
    assert isinstance(opening, Solution)
    if_refused_are_worse = sensitivity(tally, simplest, opening, prices.whole_time)
    limited = goals[len(strategies) :] if curves else []
    prices.plan(1, len(limited) * max(map(len, _CURVE_LIMITS.values())))
    # The simpler strategies go first, because they are quick and the time may run out.
    in_turn = sorted(range(len(limited)), key=lambda place: place % len(strategies))
    traced = {place: prices.curve(limited[place]) for place in in_turn}
    drawn = [curve for _, curve in sorted(traced.items()) if curve]
    messages: list[Message] = [LEGAL_WARNING] if any(map(looks_at_groups, strategies)) else []
    messages += option_warnings(tally, goal)
    messages += segment_notes(tally) if goal.strategy == "per-segment" else ()
    messages += direction_notes(tally, goal.reverse, goal.confidence)
    messages += _unproven_notes(results, tally.binned)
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
    fallback = Note("single_threshold", "the single threshold")
    messages += small_group_notes(population, strategies, fallback)
    return Comparison(
        format=FORMAT,
        rows=Rows.of(tally.rows),
        aim=goal.aim,
        best_profit=best,
        policies=table,
        curves=[
            curve for curve in drawn if any(point.profit is not None for point in curve.points)
        ],
        coverage=_coverage(population),
        segment_overlap=list(segment_overlaps(population.tally, goal.min_group_size)),
        notes=[*tally.notes, *membership_notes(tally), *messages],
        blank_outcomes=treatment_of(tally, goal),
        sensitivity=if_refused_are_worse,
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


def _coverage(population: Population) -> list[Coverage]:
    found = []
    for requirement in population.goal.requirements:
        people, groups = population.coverage(requirement)
        coverage = Coverage(
            by=list(compared_columns(requirement, population.layout)),
            n=int_if_whole(population.people),
            n_compared=int_if_whole(people),
            groups_compared=groups,
        )
        if coverage not in found:
            found.append(coverage)
    return found


def _unproven_notes(results: list[Solution | FaircutError], binned: bool) -> Iterator[Message]:
    causes = {found.cause for found in results if isinstance(found, Solution) and not found.optimal}
    words = "Some policies are not proven the best, as {}. Each carries its bound."
    if "time" in causes:
        yield Note("some_bounded_by_time", words.format("the time limit ended their search"))
    if binned and causes - {"data"}:
        yield Note("some_bounded_by_bins", words.format("the scores were binned"))
    if "solver" in causes:
        yield Note("some_bounded_by_solver", words.format("the solver ran into numerical trouble"))
    if "data" in causes:
        yield Note(
            "some_ignore_the_scores",
            "Some policies select nobody or everybody, as no other was found that these data can "
            "guarantee. Their bounds are those without the guarantee.",
        )


def _status(found: Solution | FaircutError) -> Status:
    if isinstance(found, Solution | Undecided):
        return found.status
    if isinstance(found, NotGuaranteed | Unsupported):
        return "too_few_data"
    # No threshold can define a rate that a group has no people for, so none meets its limit.
    undefined = found.message.code == "limited_rate_undefined"
    return "infeasible" if undefined or isinstance(found, InfeasibleError) else "not_tried"


class _Prices:
    """This solves each goal once, and shares the time among the goals still to come."""

    def __init__(self, tally: Tally, goal: Goal, progress: Progress) -> None:
        self._tally, self.whole_time, self._progress = tally, Deadline(goal.time_limit), progress
        self.solver = Solver.of(tally, goal)
        self._known: dict[object, Solution | FaircutError] = {}

    def plan(self, share: float, goals: int) -> None:
        self._deadline, self._to_come = self.whole_time.part(share), goals

    def of(self, goal: Goal, effort: float = 1) -> Solution | FaircutError:
        key = goal.strategy, goal.requirements
        if key not in self._known:
            if self._progress:
                self._progress(
                    f"Pricing {', '.join([goal.strategy, *map(str, goal.requirements)])}"
                )
            share = effort * min(0.5, _MOST_OF_THE_TIME_FOR_ONE / max(self._to_come, 1))
            try:
                self._known[key] = self._solve(goal, self._deadline.part(share))
            except (InputError, InfeasibleError) as error:
                if not goal.requirements:
                    raise
                self._known[key] = error
        self._to_come -= 1
        return self._known[key]

    def _solve(self, goal: Goal, deadline: Deadline) -> Solution:
        groups = self.solver.population.intersections.blocks.judged.sum()
        if goal.requirements and groups > _FEW_GROUPS and self.whole_time.expired():
            raise Undecided.because("time")
        if not (best := best_policy(self.solver, goal, deadline)):
            raise InfeasibleError(Message("No policy of this strategy meets the limit."))
        check_supported(self._tally, goal, best.solution.on(self._tally.layout))
        return best.solution

    def curve(self, goal: Goal) -> PriceCurve | None:
        """Price looser limits until one costs nothing, then stricter ones. None means no time."""
        asked, sign = goal.requirements[0], goal.requirements[0].criterion.sign
        unlimited = self.of(replace(goal, requirements=()))
        assert isinstance(unlimited, Solution)
        limits = sorted({*map(float, _CURVE_LIMITS[asked.criterion.kind]), asked.limit})[::sign]
        middle = limits.index(asked.limit)
        results: dict[float, Solution | FaircutError] = {}

        def price(limit: float, effort: float) -> Solution | FaircutError:
            moved = tuple(replace(requirement, limit=limit) for requirement in goal.requirements)
            results[limit] = self.of(replace(goal, requirements=moved), effort)
            return results[limit]

        for limit in limits[middle:]:
            if self._deadline.left <= 0:
                return None
            found = price(limit, 1)
            if isinstance(found, Solution) and found.profit >= unlimited.profit:
                break
        is_quick = goal.strategy == "per-segment" and len(self.solver.cuts) <= _FEW_SCORES
        effort = usual = _SHARE_AMONG_FEW if is_quick else 1
        for limit in reversed(limits[:middle]):
            if self._deadline.left <= 0:
                return None
            found = price(limit, effort)
            if isinstance(found, Solution | Undecided) and found.cause == "time":
                effort = usual * _SHARE_WHEN_HOPELESS
        points, best = [], -math.inf
        for limit in filter(results.__contains__, limits):
            found, profit = results[limit], None
            if isinstance(found, Solution):
                # A policy that keeps a stricter limit keeps this one too.
                profit = best = found.profit if found.optimal else max(best, found.profit)
            points.append(PricePoint(limit=limit, profit=profit, status=_status(found)))
        return PriceCurve(
            criterion=asked.criterion.name,
            scope=asked.scope,
            strategy=goal.strategy,
            points=points[::sign],
        )


def _row(
    tally: Tally, population: Population, goal: Goal, found: Solution | FaircutError
) -> ComparedPolicy:
    requirement = goal.requirements[0] if goal.requirements else None
    row = ComparedPolicy(
        criterion=requirement.criterion.name if requirement else None,
        scope=requirement.scope if requirement else None,
        versus="reference" if requirement and requirement.reference else None,
        limit=requirement.limit if requirement else None,
        strategy=goal.strategy,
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
    row.profit, row.bound = found.profit, found.bound
    row.selection_rate = found.selected / population.people
    if goal.strategy == "single":
        row.threshold = population.scale.written(found.threshold)
    elif goal.strategy == "per-segment" or population.units(goal.strategy).has_rest:
        row.fallback_threshold = population.scale.written(found.threshold)
    rules = population.listed_rules(goal.strategy, found)
    row.groups = rulebook(make_policy(tally.layout, goal, found.threshold, rules)).written_rules
    intersections = population.intersections.recounted(found.decided)
    for name, criterion in named_criteria(goal.adverse).items():
        row.gaps[name] = intersections.disparity(criterion, goal.confidence).value
        if len(columns := tally.layout.group) > 1:
            alone = list(by_column(Requirement(criterion, 0), columns))
            row.gaps_by_column[name] = population.worst_value(alone, found.decided)
    if requirement:
        row.value = population.worst_value(goal.requirements, found.decided)
        row.gaps.setdefault(scoped_name(requirement.scope, requirement.criterion.name), row.value)
    return row
