"""Divide the people into parts, say who shares a threshold and who is compared, and recount.

The recount goes through `measure`, as an audit does, and shares nothing with the searches.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import msgspec
import numpy as np

from faircut.core.arrays import Floats, Ints, are_whole
from faircut.core.counts.ladder import PEOPLE
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Group, Tally, group_name
from faircut.core.errors import InputError
from faircut.core.limits import TOLERANCE, Limit
from faircut.core.money import RIGHT_DECISIONS, Money
from faircut.core.rates import METRIC_TITLES, RATES
from faircut.core.requirements import Requirement
from faircut.core.scopes import is_plain
from faircut.core.thresholds import Rule, Rules, Scale, places
from faircut.decide.problem import RateLimit
from faircut.measure.comparison import Comparison, Rows
from faircut.measure.counts import Counts
from faircut.measure.decided import Decided
from faircut.measure.earnings import earned
from faircut.options.goal import Goal, Strategy

# This is what kept a search from its proof: the time limit, binned scores, a numerical failure
# of the solver, or data too few for a guarantee.
Cause: TypeAlias = Literal["time", "bins", "solver", "data"]


@dataclass(frozen=True)
class Thresholds:
    """Some values of the `columns` have rules of their own. Everybody else gets `threshold`."""

    columns: tuple[str, ...]
    threshold: float
    rules: Mapping[Group, Rule]

    def rule(self, values: object) -> Rule:
        return self.rules.get(values) or ((self.threshold, 1.0),)  # type: ignore[call-overload]

    def on(self, layout: Layout) -> Rules:
        return lambda key: self.rule(layout.values(key, self.columns))

    def by_part(self, tally: Tally) -> Floats:
        """Return the thresholds and their shares, by the step of a mix and the tally's part."""
        columns = list(map(tally.layout.categories.index, self.columns))
        keys, units = tally.packed.key_codes.distinct(columns)
        rules = [self.rule(group + rest) for group, rest in keys]
        longest = max(map(len, rules))
        padded = [[*rule, *[(rule[-1][0], 0.0)] * (longest - len(rule))] for rule in rules]
        return np.array(padded)[units].T

    def decide(self, tally: Tally, scale: Scale) -> Decided:
        thresholds, shares = self.by_part(tally)
        return Decided.at(tally, thresholds, shares, scale)


@dataclass(frozen=True)
class Solution(Thresholds):
    decided: Decided
    profit: float
    bound: float
    cause: Cause | None = None  # This is set if the profit is short of the bound.

    @property
    def optimal(self) -> bool:
        return self.bound <= self.profit

    @property
    def status(self) -> Literal["optimal", "bounded"]:
        return "optimal" if self.optimal else "bounded"

    @property
    def selected(self) -> float:
        return float(self.decided.total.selected[0])


@dataclass(frozen=True, eq=False)
class Units:
    """A unit is the parts that share a rule. The parts of no named unit make up the last one."""

    columns: tuple[str, ...]
    names: list[Group]
    of_part: Ints

    @cached_property
    def members(self) -> list[Ints]:
        ends = np.cumsum(np.bincount(self.of_part))[:-1]
        return np.split(np.argsort(self.of_part, kind="stable"), ends)

    @property
    def has_rest(self) -> bool:
        return len(self.members) > len(self.names)

    def rules(self, given: Thresholds) -> list[Rule]:
        return [given.rule(name) for name in [*self.names, None][: len(self.members)]]


class Population:
    """A part holds people who share their threshold and all their groups under the goal."""

    def __init__(self, tally: Tally, goal: Goal) -> None:
        self.tally, self.goal = _in_parts(tally, goal), goal
        self.layout, self.scale = self.tally.layout, tally.scale(goal.reverse)
        self._comparisons: dict[Requirement, Comparison] = {}
        self._rates: dict[Requirement, list[list[RateLimit]]] = {}
        self._units: dict[Strategy, Units] = {}

    def holding(self, tally: Tally) -> "Population":
        """Return some of these people. A group stays large enough if it is so among them all."""
        some = Population(replace(tally, sized_by=self.tally.sized_by or self.tally), self.goal)
        # With the same parts, the same groups are compared. Only estimated ones follow the people.
        if len(some.tally.packed) == len(self.tally.packed) and not self.layout.membership:
            some._units, some._rates = self._units, self._rates
        return some

    @cached_property
    def nobody(self) -> Decided:
        return Decided.nobody(self.tally, reverse=self.scale.reverse)

    @cached_property
    def people(self) -> float:
        return float(self.tally.packed.levels.people_in(slice(None)).sum())

    @cached_property
    def whole(self) -> bool:
        """Say whether every count is a whole number, and small enough to be added exactly."""
        levels = self.tally.packed.levels
        is_whole = levels.outcomes is not None or are_whole(levels.people)
        return is_whole and self.people <= 2**53 and not self.tally.has_fractions

    @cached_property
    def money(self) -> Money | None:
        """Return the money whose total is the aim. F1 is a ratio, so it has none."""
        if self.goal.money or self.goal.objective == "accuracy":
            return self.goal.money or RIGHT_DECISIONS
        _, _, (positives,), (negatives,) = self.nobody.total.cells(known=True)
        if not positives or (self.goal.objective == "balanced_accuracy" and not negatives):
            raise InputError(
                "The objective {objective} is undefined: all outcomes are the same.",
                objective=self.goal.objective,
            )
        if self.goal.objective == "balanced_accuracy":
            return Money({"tp": 0.5 / float(positives), "tn": 0.5 / float(negatives)}, {})
        return None

    @property
    def people_sums(self) -> list[str]:
        """Return the keys of the sums that any compared group is made of."""
        made = self.layout.made_group
        return [PEOPLE, *(member.key for member in (made.members if made else ()))]

    @cached_property
    def intersections(self) -> Comparison:
        return Comparison.by(self.nobody, self.layout.group).without_small(self.goal.min_group_size)

    def units(self, strategy: Strategy) -> Units:
        if strategy not in self._units:
            columns = {"single": (), "per-segment": self.layout.segment}.get(
                strategy, self.layout.group
            )
            values = self.nobody.by(columns)
            is_named = np.full(len(values), bool(columns))
            if looks_at_groups(strategy):
                is_named &= self.intersections.blocks.expected[0]
            names = [
                tuple(map(str, key)) for key, kept in zip(values, is_named, strict=True) if kept
            ]
            numbers = np.append(np.where(is_named, is_named.cumsum() - 1, len(names)), len(names))
            self._units[strategy] = Units(columns, names, numbers[values.of_part])
        return self._units[strategy]

    def listed_rules(self, strategy: Strategy, solution: Solution) -> Mapping[Group, Rule]:
        """Return the rules that a policy lists. A small group is listed with the one threshold."""
        names = (
            self.intersections.groups if looks_at_groups(strategy) else self.units(strategy).names
        )
        return {name: solution.rule(name) for name in names}

    def is_plain(self, requirements: Iterable[Requirement]) -> bool:
        return all(is_plain(requirement, self.layout) for requirement in requirements)

    def compared(self, requirement: Requirement, decided: Decided | None = None) -> Comparison:
        """Return whom a requirement judges, counted as they are decided or else as refused."""
        whom = replace(requirement, limit=0)
        if whom not in self._comparisons:
            self._comparisons[whom] = Comparison.of(self.nobody, whom, self.goal.min_group_size)
        found = self._comparisons[whom]
        return found if decided is None else found.recounted(decided)

    def rows(self, requirement: Requirement) -> Ints:
        """Return the rows of a comparison that are judged, and have others to be set against."""
        blocks = self.compared(requirement).blocks
        sizes = np.bincount(blocks.block, blocks.judged)
        if blocks.is_reference is not None:
            sizes *= np.bincount(blocks.block, blocks.judged & blocks.is_reference)
        return np.flatnonzero(
            blocks.judged & (sizes > requirement.criterion.compares)[blocks.block]
        )

    def rates(self, requirement: Requirement) -> list[list[RateLimit]]:
        """Return what a requirement limits, by metric and estimate. Probabilities have two."""
        whom, criterion = replace(requirement, limit=0), requirement.criterion
        if whom not in self._rates:
            comparison, rows = self.compared(whom), self.rows(whom)
            blocks, pools = comparison.blocks, comparison.rows
            starts = np.flatnonzero(np.diff(blocks.block[rows], prepend=-1))
            references = None
            if blocks.is_reference is not None:
                references = np.flatnonzero(blocks.is_reference[rows])
            groups = pools.keys, pools.pool_of_part, pools.pool[rows]
            strata = starts, references, criterion.one_sided
            self._rates[whom] = [
                [
                    RateLimit(RATES[metric], whom.as_limit, *groups, factors[rows], *strata)
                    for factors in _factors(pools, metric)
                ]
                for metric in criterion.metrics
                if len(rows)
            ]
        limit = requirement.as_limit
        return [[replace(rate, limit=limit) for rate in metric] for metric in self._rates[whom]]

    def check_defined(self, requirement: Requirement) -> None:
        """Refuse a requirement that has too few groups, or a group without the people it needs."""
        comparison, rows = self.compared(requirement), self.rows(requirement)
        name = requirement.name
        if not len(rows):
            raise _nobody_to_compare(requirement, comparison)
        counts = comparison.counts
        for metric in requirement.criterion.metrics:
            rate, (values, *linear) = RATES[metric], counts.estimates(metric)
            if rate.fixed_denominator and len(lacking := rows[np.isnan(values.value[rows])]):
                groups = [repr(row_name(comparison, row) or "the data") for row in lacking[:10]]
                raise InputError(
                    "{criterion} needs the {title} of every group, but {groups:list} "
                    "{groups:plural(has,have)} {reason}. Free small groups with --min-group-size, "
                    "or choose a requirement on the selection rate.",
                    code="limited_rate_undefined",
                    criterion=name,
                    title=rate.title,
                    groups=groups if len(lacking) <= 10 else [*groups, "..."],
                    reason=values.lacks,
                )
            if counts.is_estimated and not rate.fixed_denominator:
                raise InputError(
                    "{requirement} cannot be kept on groups that are probabilities, since the "
                    "linear estimate of the {title} divides by a fit that moves with the "
                    "threshold. Ask for equalized_odds, or for overall:{nearest}.",
                    requirement=name,
                    title=METRIC_TITLES[metric],
                    nearest=floor_or_ceiling(metric),
                )
            if linear and len(lacking := rows[np.isnan(linear[0].value[rows])]):
                raise InputError(
                    "{requirement} cannot be kept under the linear estimate, which has too little "
                    "to go on for {groups:few}. Leave small groups out with --min-group-size, or "
                    "judge each column alone with the scope each.",
                    requirement=name,
                    groups=[row_name(comparison, row) for row in lacking],
                )

    def evaluate(self, given: Thresholds) -> Solution:
        decided = given.decide(self.tally, self.scale)
        total = decided.total
        profit = float((earned(total, self.money) if self.money else total["f1"].value)[0]) + 0.0
        return Solution(given.columns, given.threshold, given.rules, decided, profit, profit)

    def at_threshold(self, threshold: float) -> Solution:
        return self.evaluate(Thresholds((), threshold, {}))

    def places(self, goal: Goal) -> float:
        """Return the most people that a goal may select."""
        if goal.capacity is None:
            return math.inf
        if goal.strategy == "randomized":
            return Limit.capacity(goal.capacity, self.people).bound
        return places(goal.capacity, self.people, whole=self.whole)

    def allows(self, goal: Goal, decided: Decided) -> bool:
        """Say whether some decisions keep every limit of a goal, with each limited rate defined."""
        rounding = 0 if self.whole and goal.strategy != "randomized" else TOLERANCE * self.people
        if decided.total.selected[0] > self.places(goal) + rounding:
            return False
        if not all(keeps_budget(decided.total, *budget) for budget in goal.budget):
            return False
        for requirement in goal.requirements:
            comparison, rows = self.compared(requirement, decided), self.rows(requirement)
            values = [comparison.counts[name].value[rows] for name in requirement.criterion.metrics]
            if np.isnan(values).any() or comparison.met(requirement) is False:
                return False
        return True

    def worst_value(self, requirements: Sequence[Requirement], decided: Decided) -> float | None:
        """Return the worst value of some limits on one criterion, or None if it has none."""
        criterion = requirements[0].criterion
        found = (self.compared(limit, decided).disparity(criterion, 0.95) for limit in requirements)
        values = [disparity.value for disparity in found if disparity.value is not None]
        return criterion.worst(values) if values else None

    def coverage(self, requirement: Requirement) -> tuple[float, int]:
        """Count the people and the groups that a requirement compares."""
        comparison, rows = self.compared(requirement), self.rows(requirement)
        is_compared = np.isin(np.arange(len(comparison.counts)), rows)
        groups = len(np.unique(comparison.blocks.group[rows]))
        return float(comparison.people_in(is_compared)[0]), groups


def looks_at_groups(strategy: Strategy) -> bool:
    return strategy in ("per-group", "randomized")


def tightened_by(requirements: Iterable[Requirement], step: float) -> tuple[Requirement, ...]:
    return tuple(
        replace(asked, limit=min(max(asked.limit - step * asked.criterion.sign, 0), 1))
        for asked in requirements
    )


def keeps_budget(everybody: Counts, column: str, most: float) -> bool:
    return bool(Limit.budget(most).keeps(everybody.spent(column)[0]))


def floor_or_ceiling(metric: str) -> str:
    """Name the limit to suggest in place of a gap. A rate of mistakes needs a ceiling."""
    return f"{metric}_{'max' if metric in ('fdr', 'for') else 'min'}"


def row_name(comparison: Comparison, row: int) -> str:
    stratum = comparison.stratum(int(comparison.blocks.block[row]))
    return group_name((*comparison.groups[comparison.blocks.group[row]], *stratum.values()))


def _factors(rows: Rows, metric: str) -> list[Floats]:
    """Return, for each estimate of a metric, each row's factor on each of its pool's sums."""
    if not (shares := rows.counts.shares):
        return [np.ones((len(rows.pool), 1))]
    moments = shares.moments(known=RATES[metric].needs_outcomes)
    estimates = [moments.factors("weighted")]
    if moments.has_fractions:
        estimates.append(moments.factors("linear"))
    return [factors[rows.pool, rows.member] for factors in estimates]


def _nobody_to_compare(requirement: Requirement, comparison: Comparison) -> InputError:
    if requirement.needs_strata:
        return InputError(
            "{requirement} has nothing to limit: no stratum of --given holds the groups to "
            "compare.",
            code="no_stratum_to_limit",
            requirement=requirement.name,
        )
    if not comparison.columns:
        return InputError(
            "{criterion} has too few groups to compare: no --group was given.",
            criterion=requirement.name,
        )
    return InputError(
        "{criterion} has too few groups to compare: {count} of the groups are known and at least "
        "--min-group-size large.",
        code="too_few_groups_to_limit",
        criterion=requirement.name,
        count=int(comparison.blocks.judged.sum()),
    )


def _in_parts(tally: Tally, goal: Goal) -> Tally:
    """Add up the ladders that the goal does not tell apart."""
    layout, requirements = tally.layout, goal.requirements
    given = layout.given if any(limit.needs_strata for limit in requirements) else ()
    segment = layout.segment if goal.strategy == "per-segment" else ()
    kept = msgspec.structs.replace(layout, given=given, segment=segment, period=())
    tally = tally if kept == layout else tally.narrowed(kept)
    keys, columns = tally.packed.key_codes, len(layout.group)
    if columns < 2 or any(limit.column is not None for limit in requirements):
        return tally
    # Somebody who is unknown in one column is then in no group, whatever the others hold.
    codes = keys.codes.copy()
    unknown = np.array([[len(names) - 1] for names in keys.names[:columns]])
    codes[:columns, (codes[:columns] == unknown).any(axis=0)] = unknown
    pooled = replace(keys, codes=codes).distinct(range(len(codes)))
    return replace(tally, ladders=tally.packed.pooled(*pooled))
