"""Tighten limits by their sampling error, so that they hold on the population too.

The error is that of a band, which holds at every threshold that a search could choose. An interval
at one threshold fails with some small chance. Neighbouring thresholds decide nearly the same
people, so the chance that it fails anywhere is far less than the sum over all of them. In units of
its standard error, a rate's error along the thresholds is locally an Ornstein-Uhlenbeck process,
in a time that is the log odds of the rate, or for precision the log of the number selected. Such a
process passes z about z**2 / 2 times as often in a unit of time as it stands above z (Pickands,
1969). The risk is spread over that time by a density fixed beforehand.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, divide
from faircut.core.errors import InfeasibleError
from faircut.core.messages import Message, Note
from faircut.core.rates import RATES, Rate
from faircut.core.requirements import Criterion, Requirement
from faircut.decide.population import Cause, Population, Solution, Units, row_name
from faircut.decide.problem import Deadline
from faircut.decide.solver import Solver, Undecided
from faircut.measure.comparison import Comparison
from faircut.measure.counts import Counts
from faircut.measure.intervals import critical_z
from faircut.options.goal import Goal

_ROUNDS = 12
_LEAST_STEP = 1e-4
_LEAST_RISK = 2.0**-52  # A confidence any closer to 1 would round to 1.


@dataclass(frozen=True)
class Best:
    solution: Solution
    goal: Goal  # This has the limits that were fitted.
    note: Message | None = None  # This says how the guarantee holds, if one was asked for.
    # The guarantee left only a policy that ignores the scores, so nothing was fitted.
    given_up: bool = False


class NotGuaranteed(InfeasibleError):
    """Some policy keeps the limits on these data, but none was found to keep them on new data."""

    verdict = "inconclusive"


def best_policy(
    solver: Solver, goal: Goal, deadline: Deadline, preferred: Solution | None = None
) -> Best | None:
    """Solve a goal, with its guarantee if it has one. None proves it infeasible.

    A `preferred` policy is taken if it has the guarantee, whatever it earns.
    """
    if not (goal.guarantee and goal.requirements):
        found = solver.solve(goal, deadline)
        return Best(found, goal) if found else None
    plain = preferred or solver.solve(goal, deadline.part(0.3))
    return _Guarantee(solver, goal, goal.guarantee, plain).best(deadline) if plain else None


@dataclass(frozen=True)
class _Guarantee:
    solver: Solver
    goal: Goal
    probability: float
    plain: Solution  # This is the best policy without the guarantee.

    @property
    def population(self) -> Population:
        return self.solver.population

    def best(self, deadline: Deadline) -> Best:
        """Tighten each limit until its whole band keeps the original one."""
        solution: Solution | None = self.plain
        tightened = self.goal
        cause: Cause = "data"
        for attempt in range(_ROUNDS):
            if solution is None:
                break
            cause = "time" if solution.cause == "time" else "data"
            pairs = zip(self.goal.requirements, tightened.requirements, strict=True)
            stricter = [self._tightened(solution, *pair, attempt) for pair in pairs]
            if not any(stricter):
                if solution is self.plain or not self._is_lottery(solution):
                    return Best(solution, tightened, self._how_it_holds(tightened))
                return Best(solution, tightened, self._why_not(cause), given_up=True)
            kept = tuple(
                new or old for new, old in zip(stricter, tightened.requirements, strict=True)
            )
            if kept == tightened.requirements:
                break
            if deadline.expired():
                cause = "time"
                break
            tightened = replace(self.goal, requirements=kept)
            try:
                solution = self.solver.solve(tightened, deadline.part(0.4))
            except Undecided as error:
                cause = error.cause
                break
        return self._fall_back(cause)

    def _is_lottery(self, solution: Solution) -> bool:
        """Say whether the decisions ignore the score and the segment."""
        rules = list(solution.rules.values()) or [solution.rule(None)]
        if self.goal.strategy == "per-segment":
            rules = self.population.units("per-segment").rules(solution)
            if len(set(rules)) > 1:
                return False
        return all(math.isinf(threshold) for rule in rules for threshold, _ in rule)

    def _fall_back(self, cause: Cause) -> Best:
        """Return the better of selecting nobody and everybody, if either can be guaranteed."""
        population, goal, note = self.population, self.goal, self._why_not(cause)
        usable = [
            trivial
            for trivial in map(
                population.at_threshold, (population.scale.nobody, population.scale.everybody)
            )
            if population.allows(goal, trivial.decided)
            and not any(self._tightened(trivial, asked, asked, 0) for asked in goal.requirements)
        ]
        if not usable:
            if cause != "data":
                raise Undecided.because(cause)
            names = [requirement.name for requirement in goal.requirements]
            raise NotGuaranteed(note, dict.fromkeys(names), unsettled=names)
        best = max(usable, key=lambda solution: solution.profit)
        best = replace(best, bound=max(self.plain.bound, best.profit), cause=cause)
        return Best(best, goal, note, given_up=True)

    def _tightened(
        self, solution: Solution, asked: Requirement, current: Requirement, attempt: int
    ) -> Requirement | None:
        """Return the limit to fit next, or None if the band already keeps the one asked."""
        population, criterion, sign = self.population, asked.criterion, asked.criterion.sign
        comparison, rows = population.compared(asked, solution.decided), population.rows(asked)
        units, blocks = population.units(self.goal.strategy), comparison.blocks
        looks = len(self.goal.requirements) * len(np.unique(blocks.block[rows]))
        thresholds = _free_thresholds(criterion, comparison, rows, units)
        if all(RATES[metric].trend for metric in criterion.metrics):
            is_open = np.bincount(
                blocks.block[rows], _uses_scores(comparison, units, solution)[rows]
            )
            rows = rows[is_open[blocks.block[rows]] > 0]
        if not len(rows):
            return None
        each = 1 - (1 - self.probability) / looks
        confidence = _band_confidence(criterion, comparison, rows, each, thresholds)
        # Each stratum is a set of its own here, so that the least certain one is known.
        apart = Comparison.by(solution.decided, comparison.columns, apart=blocks.given)
        apart = apart.only(blocks.expected[0]).against(asked.reference)
        by_stratum, excess, value = apart.disparities(criterion, confidence), -math.inf, -math.inf
        for stratum in np.unique(comparison.stratum_of_block[blocks.block[rows]]).tolist():
            found = by_stratum[stratum]
            edge = found.high if criterion.is_ceiling else found.low
            if edge is None or found.value is None:
                return replace(current, limit=float(sign < 0))
            if not asked.as_limit.keeps(edge):
                excess, value = max((excess, value), (sign * (edge - asked.limit), found.value))
        if excess == -math.inf:
            return None
        # Later rounds overshoot, because the group that is least certain may not be at an extreme.
        step = excess * (1 + attempt / 2) + _LEAST_STEP
        # A stratum with room to spare can be the least certain, and must not loosen the limit.
        limit = sign * min(sign * round(value - sign * step, 6), sign * current.limit)
        return replace(current, limit=min(max(limit, 0.0), 1.0))

    def _how_it_holds(self, tightened: Goal) -> Message:
        changed = [str(new) for new in tightened.requirements if new not in self.goal.requirements]
        if not changed:
            return Note(
                "guaranteed_as_given",
                "The requirements need no tightening to hold on new data from the same population "
                "with probability {probability:g}.",
                probability=self.probability,
            )
        return Note(
            "guaranteed_by_tightening",
            "For the requirements to hold on new data from the same population with probability "
            "{probability:g}, the policy was fitted to {limits:join( and )}. The bound is for "
            "those tighter limits.",
            probability=self.probability,
            limits=changed,
        )

    def _why_not(self, cause: Cause) -> Message:
        if cause == "time":
            return Note(
                "guarantee_out_of_time",
                "Time ran out before a policy that uses the scores could be guaranteed with "
                "probability {probability:g}. --time-limit gives it longer.",
                probability=self.probability,
            )
        if cause != "data":
            return Note(
                "guarantee_undecided",
                "No policy that uses the scores was found that can be guaranteed with probability "
                "{probability:g}, but none was ruled out either. A looser limit may help.",
                probability=self.probability,
            )
        for requirement in self.goal.requirements:
            if requirement.limit == (0 if requirement.criterion.is_ceiling else 1):
                return Note(
                    "guarantee_impossible",
                    "No amount of data can guarantee {requirement}: it allows no error.",
                    requirement=str(requirement),
                )
        return self._shortage()

    def _shortage(self) -> Message:
        """Name the group that most needs more people, to bring its error to half of a limit."""
        needs = []
        for requirement in self.goal.requirements:
            comparison = self.population.compared(requirement, self.plain.decided)
            rows, heads = self.population.rows(requirement), comparison.counts.heads
            factors = self._growth_needed(requirement, comparison, rows)
            needs += [
                (factor, row_name(comparison, row), float(heads[row]), requirement)
                for factor, row in zip(factors.tolist(), rows.tolist(), strict=True)
                if factor > 1
            ]
        if not needs:
            return Note(
                "no_room_to_guarantee",
                "No policy that uses the scores was found to keep {limits:join( and )} by more "
                "than its sampling error, as a guarantee with probability {probability:g} needs. "
                "A looser limit may help. More data help only if the population keeps the limit.",
                limits=list(map(str, self.goal.requirements)),
                probability=self.probability,
            )
        factor, group, people, requirement = max(needs, key=lambda need: need[0])
        who, others = Note("whole_sample", "The sample"), ""
        if group:
            who = Note("named_group", "Group {group!r}", group=group)
        if short := len({need[1] for need in needs}) - 1:
            words = " {count} other {count:plural(group is,groups are)} short too."
            others = Note("other_groups_short", words, count=short)
        return Note(
            "too_few_to_guarantee",
            "The data are too few to guarantee {requirement} with probability {probability:g} for "
            "a policy that uses the scores. {who} has {people:,.0f} people and needs about "
            "{more:,.0f} more.{others}",
            requirement=str(requirement),
            probability=self.probability,
            who=who,
            people=people,
            more=max(float(f"{people * (factor - 1):.2g}"), 1),
            others=others,
        )

    def _growth_needed(self, asked: Requirement, comparison: Comparison, rows: Ints) -> Floats:
        """Return how many times its people each of some rows needs."""
        criterion, counts = asked.criterion, comparison.counts
        _, stratum, sizes = np.unique(
            comparison.blocks.block[rows], return_inverse=True, return_counts=True
        )
        looks = len(self.goal.requirements) * len(sizes) * max(1, math.comb(sizes.max(), 2))
        z = critical_z(_band_confidence(criterion, comparison, rows, self.probability, 1), looks)
        factors = np.zeros(len(rows))
        for metric in criterion.metrics:
            values, rate = counts[metric], RATES[metric]
            size = values.binomial[1] if values.binomial else counts.effective_people(known=True)
            if counts.shares and counts.is_estimated:  # The linear estimate is the less certain.
                size = np.minimum(size, counts.shares.errors("linear", rate)[1])
            room = asked.limit if criterion.is_ceiling else 1 - asked.limit
            highest = np.zeros(len(sizes))
            if criterion.kind == "ratio":
                np.maximum.at(highest, stratum, values.value[rows])
            share = _off_the_ends(values.value[rows], size[rows])
            enough = (
                2
                * share
                * (1 - share)
                * (2 * z / room / np.where(highest, highest, 1)[stratum]) ** 2
            )
            factors = np.fmax(factors, divide(enough, size[rows]))
        return factors


def _reached(comparison: Comparison, marks: Ints) -> Ints:
    """Return the distinct pairs of a pool and the mark of one of its parts."""
    pools = comparison.rows.pool_of_part
    return np.unique([pools[pools >= 0], marks[pools >= 0]], axis=1)


def _uses_scores(comparison: Comparison, units: Units, solution: Solution) -> Bools:
    """Say of each row whether its people lack one common chance, which makes its rate certain."""
    rules = units.rules(solution)
    numbers = {rule: unit for unit, rule in enumerate(rules)}
    pools, unit = _reached(comparison, np.array([numbers[rule] for rule in rules])[units.of_part])
    is_finite = np.array([np.isfinite(rule)[:, 0].any() for rule in rules])
    return np.asarray(np.bincount(pools, 1 + is_finite[unit]) > 1)[comparison.rows.pool]


def _free_thresholds(criterion: Criterion, comparison: Comparison, rows: Ints, units: Units) -> int:
    """Return how many thresholds the search can move separately within one stratum.

    Two groups' rates that only rise or only fall count as one. A policy that breaks their limit
    can be moved onto it, and the policies on the limit lie along a line.
    """
    pools, unit = _reached(comparison, units.of_part)
    block = np.full(pools.max() + 1, -1)
    block[comparison.rows.pool[rows]] = comparison.blocks.block[rows]
    pools, unit = pools[block[pools] >= 0], unit[block[pools] >= 0]
    widest = int(np.bincount(pools).max())
    everywhere = int(np.bincount(np.unique([block[pools], unit], axis=1)[0]).max())
    on_a_line = widest == 1 and all(RATES[metric].trend for metric in criterion.metrics)
    return min(2 * widest if criterion.compares and not on_a_line else widest, everywhere)


def _band_confidence(
    criterion: Criterion, comparison: Comparison, rows: Ints, probability: float, thresholds: int
) -> float:
    """Return the confidence to ask of a stratum's interval, for the policy that was counted.

    With that `probability` the intervals then hold for all policies at once, mixes included.
    The search moves so many `thresholds` separately within one stratum.
    """
    span = max(_span(RATES[metric], comparison.counts)[rows].max() for metric in criterion.metrics)
    pairs = criterion.comparisons(int(np.bincount(comparison.blocks.block[rows]).max()))
    risk = 1 - probability
    for _ in range(5):  # The number of looks and z depend on each other, and soon settle.
        z = critical_z(1 - risk, len(criterion.metrics) * pairs)
        log_looks = thresholds * math.log1p(z * z * span / (2 * thresholds))
        risk = max((1 - probability) * math.exp(-log_looks), _LEAST_RISK)
    return 1 - risk


def _span(rate: Rate, counts: Counts) -> Floats:
    """Return one over the density of the risk, at the place where each group was cut.

    The risk is spread evenly over the arcsine of the root of a rate, or for precision over the
    root of the share selected. So the usual cuts pay least, and extreme ones are still covered.
    """
    cells = counts.cells(known=rate.needs_outcomes)
    (top, bottom), people = rate.parts(cells), counts.effective_people(known=rate.needs_outcomes)
    if rate.proportion and not rate.fixed_denominator:
        return np.asarray(2 / np.sqrt(_off_the_ends(divide(bottom, np.sum(cells, axis=0)), people)))
    share = _off_the_ends(divide(top, bottom), people)
    return np.asarray(math.pi / np.sqrt(share * (1 - share)))


def _off_the_ends(share: Floats, people: Floats) -> Floats:
    return np.asarray(
        np.minimum((np.nan_to_num(share) * people + 1) / (people + 2), 1 - _LEAST_RISK)
    )
