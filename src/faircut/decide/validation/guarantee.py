"""Tighten limits by their sampling error, so that they hold on the population too."""

import math
from dataclasses import dataclass, replace

from faircut.core.counts.tally import Group, group_name
from faircut.core.errors import InfeasibleError
from faircut.core.messages import Message, Note
from faircut.core.rates import RATES
from faircut.core.requirements import Requirement
from faircut.core.scopes import headcount
from faircut.core.thresholds import Rule
from faircut.decide.population import Population
from faircut.decide.problem import Deadline
from faircut.decide.solution import Cause, Solution, Task, Undecided
from faircut.decide.solver import Solver
from faircut.decide.validation.band import band_confidence
from faircut.measure.disparities import disparity
from faircut.measure.group_counts import GroupCounts
from faircut.measure.membership import linear_fit
from faircut.measure.stats.intervals import critical_z

_ROUNDS = 12
_LEAST_STEP = 1e-4


@dataclass(frozen=True)
class Best:
    solution: Solution
    task: Task  # This has the limits that were fitted.
    note: Message | None = None  # This says how the guarantee holds, if one was asked for.
    # The guarantee left only a policy that ignores the scores, so nothing was fitted.
    given_up: bool = False


class NotGuaranteed(InfeasibleError):
    """Some policy keeps the limits on these data, but none was found to keep them on new data."""

    verdict = "inconclusive"


def best_policy(
    solver: Solver, task: Task, probability: float | None, deadline: Deadline
) -> Best | None:
    """Solve a task, with a guarantee if there is a `probability`. None proves it infeasible."""
    if not (probability and task.requirements):
        found = solver.solve(task, deadline)
        return Best(found, task) if found else None
    plain = solver.solve(task, deadline.part(0.3))
    return _guarantee(solver, task, plain, probability, deadline) if plain else None


def _guarantee(
    solver: Solver, task: Task, plain: Solution, probability: float, deadline: Deadline
) -> Best:
    """Tighten each limit until its whole band keeps the original one."""
    solution: Solution | None = plain
    tightened = task
    cause: Cause = "data"
    for attempt in range(_ROUNDS):
        if solution is None:
            break
        cause = "time" if solution.cause == "time" else "data"
        stricter = tuple(
            _tightened(solver, task, solution, asked, current, probability, attempt)
            for asked, current in zip(task.requirements, tightened.requirements, strict=True)
        )
        if not any(stricter):
            if solution is plain or not solution.is_lottery:
                return Best(solution, tightened, _how_it_holds(task, tightened, probability))
            note = _why_not(solver.population, task, plain, probability, cause)
            return Best(solution, tightened, note, given_up=True)
        kept = tuple(new or old for new, old in zip(stricter, tightened.requirements, strict=True))
        if kept == tightened.requirements:
            break
        if deadline.expired():
            cause = "time"
            break
        tightened = replace(task, requirements=kept)
        try:
            solution = solver.solve(tightened, deadline.part(0.4))
        except Undecided as error:
            cause = error.cause
            break
    return _fall_back(solver, task, plain, probability, cause)


def _fall_back(
    solver: Solver, task: Task, plain: Solution, probability: float, cause: Cause
) -> Best:
    """Return the better of selecting nobody and everybody, if either can be guaranteed."""
    scale = solver.population.scale
    note = _why_not(solver.population, task, plain, probability, cause)
    units = [unit for unit in solver.population.units(task.strategy) if unit is not None]
    usable = []
    for threshold in (scale.nobody, scale.everybody):
        rules: dict[Group, Rule] = dict.fromkeys(units, ((threshold, 1.0),))
        trivial = solver.evaluate(task.strategy, threshold, rules)
        if solver.allows(task, trivial) and not any(
            _tightened(solver, task, trivial, asked, asked, probability, 0)
            for asked in task.requirements
        ):
            usable.append(trivial)
    if not usable:
        if cause != "data":
            raise Undecided.because(cause)
        names = [item.name for item in task.requirements]
        raise NotGuaranteed(note, dict.fromkeys(names), unsettled=names)
    best = max(usable, key=lambda solution: solution.profit)
    best = replace(best, bound=max(plain.bound, best.profit), cause=cause)
    return Best(best, task, note, given_up=True)


def _tightened(
    solver: Solver,
    task: Task,
    solution: Solution,
    asked: Requirement,
    current: Requirement,
    probability: float,
    attempt: int,
) -> Requirement | None:
    """Return the limit to fit next, or None if the band already keeps the one asked."""
    criterion, comparisons = asked.criterion, solver.population.compared(asked)
    each = 1 - (1 - probability) / (len(task.requirements) * len(comparisons))
    sign, thresholds = criterion.sign, solver.free_thresholds(task, asked)
    excess, value = -math.inf, -math.inf
    for compared in comparisons:
        certain = all(map(solution.ignores_scores, compared.groups.values()))
        if certain and all(RATES[metric].trend for metric in criterion.metrics):
            continue
        counts = solution.counts(compared)
        confidence = band_confidence(criterion, counts, each, thresholds)
        found = disparity(criterion, counts, confidence, compared.reference)
        edge = found.high if criterion.is_ceiling else found.low
        if edge is None or found.value is None:
            return replace(current, limit=float(sign < 0))
        excess, value = max((excess, value), (sign * (edge - asked.limit), found.value))
    if excess <= 0:
        return None
    # Later rounds overshoot, because the group that is least certain may not be at an extreme.
    step = excess * (1 + attempt / 2) + _LEAST_STEP
    # A stratum with room to spare can be the least certain, and must not loosen the limit.
    limit = sign * min(sign * round(value - sign * step, 6), sign * current.limit)
    return replace(current, limit=min(max(limit, 0.0), 1.0))


def _how_it_holds(asked: Task, tightened: Task, probability: float) -> Message:
    changed = [str(item) for item in tightened.requirements if item not in asked.requirements]
    if not changed:
        return Note(
            "guaranteed_as_given",
            "The requirements need no tightening to hold on new data from the same population "
            "with probability {probability:g}.",
            probability=probability,
        )
    return Note(
        "guaranteed_by_tightening",
        "For the requirements to hold on new data from the same population with probability "
        "{probability:g}, the policy was fitted to {limits:join( and )}. The bound is for those "
        "tighter limits.",
        probability=probability,
        limits=changed,
    )


def _why_not(
    population: Population, task: Task, plain: Solution, probability: float, cause: Cause
) -> Message:
    if cause == "data":
        return _shortage(population, task, plain, probability)
    if cause == "time":
        return Note(
            "guarantee_out_of_time",
            "Time ran out before a policy that uses the scores could be guaranteed with "
            "probability {probability:g}. --time-limit gives it longer.",
            probability=probability,
        )
    return Note(
        "guarantee_undecided",
        "No policy that uses the scores was found that can be guaranteed with probability "
        "{probability:g}, but none was ruled out either. A looser limit may help.",
        probability=probability,
    )


def _shortage(population: Population, task: Task, plain: Solution, probability: float) -> Message:
    """Name the group that most needs more people, to bring its error down to half of a limit."""
    needs = []
    for requirement in task.requirements:
        comparisons = population.compared(requirement)
        if requirement.limit == (0 if requirement.criterion.is_ceiling else 1):
            return Note(
                "guarantee_impossible",
                "No amount of data can guarantee {requirement}: it allows no error.",
                requirement=str(requirement),
            )
        for compared in comparisons:
            looks = len(task.requirements) * len(comparisons)
            factors = _growth_needed(requirement, plain.counts(compared), probability, looks)
            for factor, (group, parts) in zip(factors, compared.groups.items(), strict=True):
                people = headcount(population.tally, compared.columns, group, parts)
                needs.append((factor, group + compared.stratum, people, requirement))
    factor, group, people, requirement = max(needs, key=lambda need: need[0])
    if factor <= 1:
        limits = list(map(str, task.requirements))
        return Note(
            "no_room_to_guarantee",
            "No policy that uses the scores was found to keep {limits:join( and )} by more than "
            "its sampling error, as a guarantee with probability {probability:g} needs. A looser "
            "limit may help. More data help only if the population keeps the limit.",
            limits=limits,
            probability=probability,
        )
    short = len({need[1] for need in needs if need[0] > 1}) - 1
    return Note(
        "too_few_to_guarantee",
        "The data are too few to guarantee {requirement} with probability {probability:g} for a "
        "policy that uses the scores. {who} has {people:,.0f} people and needs about {more:,.0f} "
        "more.{others}",
        requirement=str(requirement),
        probability=probability,
        who=Note("named_group", "Group {group!r}", group=group_name(group))
        if group
        else Note("whole_sample", "The sample"),
        people=people,
        more=max(float(f"{people * (factor - 1):.2g}"), 1),
        others=Note(
            "other_groups_short",
            " {count} other {count:plural(group is,groups are)} short too.",
            count=short,
        )
        if short > 0
        else "",
    )


def _growth_needed(
    requirement: Requirement, counts: list[GroupCounts], probability: float, looks: int
) -> list[float]:
    """Return how many times its people each group needs."""
    criterion = requirement.criterion
    confidence = band_confidence(criterion, counts, probability, 1)
    z = critical_z(confidence, looks * max(1, math.comb(len(counts), 2)))
    shared = linear_fit(criterion.metrics[0], counts)
    counts, factors = [one.for_metric(criterion.metrics[0]) for one in counts], [0.0] * len(counts)
    for rate in map(RATES.__getitem__, criterion.metrics):
        values = [float(rate.of(one.cells)) for one in counts]
        room = requirement.limit if criterion.is_ceiling else 1 - requirement.limit
        if criterion.kind == "ratio":
            room *= max(values) or 1
        fitted = shared.errors("linear", rate)[1].tolist() if shared else []
        for at, (one, value) in enumerate(zip(counts, values, strict=True)):
            size = rate.parts(one.cells)[1] if rate.proportion else sum(one.cells)
            if one.squares:
                size *= sum(one.cells) / sum(one.squares)
            if fitted:  # The linear estimate is the less certain.
                size = min(size, fitted[at])
            share = (value * size + 1) / (size + 2)
            enough = 2 * share * (1 - share) * (2 * z / room) ** 2
            factors[at] = max(factors[at], enough / size)
    return factors
