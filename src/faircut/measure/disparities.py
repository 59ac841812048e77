"""Compute gaps, ratios, floors and ceilings, with intervals that hold for all groups at once."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from msgspec.structs import replace

from faircut.core.arrays import Floats, Ints
from faircut.core.messages import Note
from faircut.core.rates import METRIC_TITLES
from faircut.core.requirements import FRACTIONAL_SLACK, Criterion, Kind, Requirement
from faircut.measure.group_counts import GroupCounts
from faircut.measure.metrics import GroupMetrics, MetricValues
from faircut.measure.stats.intervals import (
    ConfidenceLevel,
    critical_z,
    difference_lower,
    ratio_lower,
    shares_differ,
)
from faircut.measure.stats.significance import any_stratum_test, chi_square_tail, stack
from faircut.schema.audit import Disparity
from faircut.schema.common import GroupLabel, finite_or_none

_ROUNDING = 1e-12


def disparity(
    criterion: Criterion,
    groups: Sequence[GroupCounts],
    confidence: float,
    reference: int | None = None,
) -> Disparity:
    """Return the criterion's value and interval, without the p-value.

    For groups that are probabilities, it is the worse of the two estimates.
    """
    by_group = GroupMetrics(groups)
    found = Spread.of(criterion, by_group, reference).disparity(confidence)
    linear = Spread.linear(criterion, by_group, reference)
    return worse_of(criterion, found, linear.disparity(confidence)) if linear else found


def worse_of(criterion: Criterion, weighted: Disparity, linear: Disparity) -> Disparity:
    """Return the worse estimate, with an interval that keeps a limit only if both of theirs do."""
    both, sign = (weighted, linear), criterion.sign
    worse = max(both, key=lambda one: math.inf if one.value is None else sign * one.value)
    found = replace(worse, weighted=weighted, linear=linear)
    found.estimate = "weighted" if worse is weighted else "linear"
    found.left_out = weighted.left_out + [
        it for it in linear.left_out if it not in weighted.left_out
    ]
    if worse.value is not None:
        ends = [(one.low or 0.0, math.inf if one.high is None else one.high) for one in both]
        found.low, high = worst_interval(criterion, ends)
        found.high = finite_or_none(high)
    return found


def undefined(criterion: Criterion, reason: str) -> Disparity:
    kind, metric = criterion.kind, criterion.metrics[0]
    return Disparity(
        value=None,
        low=None,
        high=None,
        reason=reason,
        p_value=None,
        kind=kind,
        metric=metric,
        lowest=None,
        highest=None,
    )


class Spread:
    """This measures how the metrics of one criterion differ between groups.

    With a `reference`, which is a position among the groups, each other group is set against that
    one. Otherwise every pair is compared.
    """

    def __init__(
        self,
        criterion: Criterion,
        metrics: Sequence[MetricValues],
        labels: Sequence[GroupLabel],
        reference: int | None = None,
    ) -> None:
        self.criterion, self.metrics, self.labels = criterion, metrics, labels
        self.compares, self.reference = criterion.compares, reference
        self._one_sided = reference is not None and criterion.one_sided
        self._defined = [metric.defined for metric in metrics]
        # The intervals hold for this many at once. A caller that makes others too may raise it.
        self.comparisons = sum(
            criterion.comparisons(len(it), reference is not None) for it in self._defined
        )

    @classmethod
    def of(
        cls, criterion: Criterion, by_group: GroupMetrics, reference: int | None = None
    ) -> "Spread":
        metrics = [by_group[name] for name in criterion.metrics]
        return cls(criterion, metrics, by_group.labels, reference)

    @classmethod
    def linear(
        cls, criterion: Criterion, by_group: GroupMetrics, reference: int | None = None
    ) -> "Spread | None":
        """Return the spread of the linear estimates, if the groups have them."""
        for_ratios = criterion.kind == "ratio"
        metrics = [by_group.linear(name, for_ratios=for_ratios) for name in criterion.metrics]
        found = [metric for metric in metrics if metric is not None]
        return cls(criterion, found, by_group.labels, reference) if found else None

    def extremes(self, metric: int = 0) -> tuple[int, int]:
        """Return the lowest and the highest group. They are two groups even when all are equal."""
        return self._ends(metric, self._defined[metric])

    def _ends(self, metric: int, groups: Ints) -> tuple[int, int]:
        values = self.metrics[metric].value[groups]
        return int(groups[values.argmin()]), int(groups[-1 - values[::-1].argmax()])

    def _pairs(self, metric: int) -> list[tuple[int, int]]:
        """Return the pairs that may be the worst, each with the group first that may be behind."""
        if self.reference is None:
            return [self.extremes(metric)]
        groups = self._defined[metric]
        lowest, highest = self._ends(metric, groups[groups != self.reference])
        return [(lowest, self.reference)] + [(self.reference, highest)] * (not self._one_sided)

    def disparity(self, confidence: float) -> Disparity:
        complete = set.intersection(*(set(groups.tolist()) for groups in self._defined))
        left_out = [label for group, label in enumerate(self.labels) if group not in complete]
        if reason := self._why_undefined():
            return replace(undefined(self.criterion, reason), left_out=left_out)
        kind = self.criterion.kind
        candidates = [
            (_combine(kind, metric.exact(first), metric.exact(second)), metric, first, second)
            for position, metric in enumerate(self.metrics)
            for first, second in self._pairs(position)
            if kind != "ratio" or metric.value[second]
        ]
        exact, metric, *pair = max(candidates, key=lambda one: self.criterion.sign * one[0])
        value, (low, high) = float(exact), self.interval(confidence)
        found = Disparity(
            value=value,
            low=min(low, value),
            high=finite_or_none(max(high, value)),
            p_value=None,
            kind=kind,
            metric=metric.name,
            lowest=None,
            highest=None,
            left_out=left_out,
        )
        found.out_of_range = metric.outside is not None and bool(metric.outside[pair].any())
        lowest, highest = sorted(pair, key=metric.exact)
        if lowest == highest or not _tied(metric, lowest, highest):
            found.lowest, found.highest = self.labels[lowest] or None, self.labels[highest] or None
        return found

    def tested(self, confidence: float) -> Disparity:
        found = self.disparity(confidence)
        if self.compares and found.value is not None:
            found.p_value = self.p_value()
            if found.kind == "gap" and found.low and len(self.metrics) == 1:
                found.surest = self.surest(found, confidence)
        return found

    def met(self, requirement: Requirement) -> bool | None:
        """Say whether the values keep a limit, to within the rounding error of floats."""
        complete = True
        for metric, groups in zip(self.metrics, self._defined, strict=True):
            if not self._comparable(groups) or self._has_negative_ratio(metric, groups):
                return None
            position = None if self.reference is None else groups.tolist().index(self.reference)
            values = [metric.exact(group) for group in groups.tolist()]
            if not requirement.kept_among(values, position, FRACTIONAL_SLACK):
                return False
            complete = complete and len(groups) == len(self.labels)
        return complete or None

    def surest(self, found: Disparity, confidence: float) -> tuple[GroupLabel, GroupLabel] | None:
        """Return the lower and the higher group that give the interval its better end.

        For a floor or a ceiling they are one group. None means that they are the extremes.
        """
        _, lower, higher = max(
            self._surest_in(metric, groups, confidence)
            for metric, groups in zip(self.metrics, self._defined, strict=True)
        )
        pair = self.labels[lower], self.labels[higher]
        ends = {"min": (found.lowest,) * 2, "max": (found.highest,) * 2}
        extremes = ends.get(found.kind, (found.lowest, found.highest))
        return None if pair == extremes or None in extremes else pair

    def _surest_in(
        self, metric: MetricValues, groups: Ints, confidence: float
    ) -> tuple[float, int, int]:
        """Return how bad the surest pair is at least, with its lower and its higher group."""
        kind, among = self.criterion.kind, metric.intervals(confidence, self.comparisons).of(groups)
        if not self.compares:
            least = -among.high if kind == "min" else among.low
            return float(least.max()), int(groups[least.argmax()]), int(groups[least.argmax()])
        bound = difference_lower if kind == "gap" else ratio_lower
        ahead = between_groups(bound(among.column(), among), -np.inf)
        if self.reference is not None:
            others = groups != self.reference
            ahead[np.ix_(others, others | self._one_sided)] = -np.inf
        higher, lower = divmod(int(ahead.argmax()), len(groups))
        return float(ahead.max()), int(groups[lower]), int(groups[higher])

    def interval(self, confidence: float, growth: float = 1.0) -> tuple[float, float]:
        """A one-sided ratio has an infinite upper end if the reference's rate may be 0."""
        intervals = [
            self._one_interval(metric, groups, confidence, growth)
            for metric, groups in zip(self.metrics, self._defined, strict=True)
        ]
        return worst_interval(self.criterion, intervals)

    def _one_interval(
        self, metric: MetricValues, groups: Ints, confidence: float, growth: float
    ) -> tuple[float, float]:
        kind, z = self.criterion.kind, critical_z(confidence, self.comparisons)
        if not self.compares:
            several = len(groups) > 1 or self.comparisons > 1
            low, high = metric.bounds(ConfidenceLevel(z, several, growth))
            pick = np.min if kind == "min" else np.max
            return float(pick(low[groups])), float(pick(high[groups]))
        intervals = metric.intervals(confidence, self.comparisons, growth)
        distinct = True
        if len(groups) == 2 and metric.binomial and metric.correlation is None:
            # For two small groups the bounds alone claim a difference a little too readily.
            shares, trials = metric.binomial
            distinct = shares_differ(shares[groups], trials[groups] * growth, z)
        bound, equal = (difference_lower, 0) if kind == "gap" else (ratio_lower, 1)
        if self.reference is None:
            among = intervals.of(groups)
            lower = between_groups(bound(among.column(), among), equal)
        else:
            others = intervals.of(groups[groups != self.reference])
            base = intervals.of(np.array([self.reference]))
            ahead, behind = bound(others, base), bound(base, others)
            if self._one_sided:
                least = float(ahead.min())
                most = 1 / float(behind.max()) if behind.any() else math.inf
                return (least, most) if distinct else (min(least, 1.0), max(most, 1.0))
            lower = np.r_[ahead, behind, equal]
        if kind == "gap":
            return float(lower.max()) if distinct else 0.0, 0.0 - float(lower.min())
        return float(lower.min()), 1 / float(lower.max()) if distinct else 1.0

    def _comparable(self, groups: Ints) -> bool:
        return len(groups) > self.compares and (self.reference is None or self.reference in groups)

    def _has_negative_ratio(self, metric: MetricValues, groups: Ints) -> bool:
        return self.criterion.kind == "ratio" and metric.value[groups].min() < 0

    def _why_undefined(self) -> str | None:
        for metric, groups in zip(self.metrics, self._defined, strict=True):
            title = METRIC_TITLES[metric.name]
            if not self._comparable(groups):
                lacking = metric.undefined_in(self.labels)
                if lacking and len(self.labels) > self.compares:
                    return str(
                        Note(
                            "groups_lacking",
                            "{groups:few} {groups:plural(has,have)} {reason}",
                            groups=lacking,
                            reason=metric.lacks,
                        )
                    )
                return "fewer than two groups to compare" if self.compares else "no group to judge"
            if self._has_negative_ratio(metric, groups):
                return f"a group's {title} is negative"
            if self.criterion.kind == "ratio" and not metric.value[groups].any():
                return f"the {title} is 0 in every group"
            if self._one_sided and not metric.value[self.reference]:
                return f"the {title} is 0 in the reference group"
        return None

    def p_value(self) -> float | None:
        tables = [metric.table for metric in self.metrics if metric.table is not None]
        if len(tables) > 1:
            return any_stratum_test(stack(tables)).p_value
        if tables:
            return self.metrics[0].p_value
        # Test the pair that is furthest apart for its margin, and correct for the number of pairs.
        z = critical_z(0.95, self.comparisons)
        deviate = 0.0
        for metric, groups in zip(self.metrics, self._defined, strict=True):
            intervals = metric.intervals(0.95, self.comparisons).of(groups)
            differences = intervals.value[:, None] - intervals.value
            margins = differences - difference_lower(intervals.column(), intervals)
            deviate = max(
                deviate, z * float((differences / np.maximum(margins, math.ulp(1))).max())
            )
        return min(self.comparisons * chi_square_tail(deviate**2, 1), 1.0)


def worst_interval(
    criterion: Criterion, intervals: Sequence[tuple[float, float]]
) -> tuple[float, float]:
    """Return the interval of the worst of several values, whose intervals hold at once."""
    lows, highs = zip(*intervals, strict=True)
    return criterion.worst(lows), criterion.worst(highs)


def _tied(metric: MetricValues, one: int, other: int) -> bool:
    """Say whether two values are equal. Fractional counts may differ by their rounding error."""
    if not math.isclose(metric.value[one], metric.value[other], rel_tol=2 * _ROUNDING):
        return False
    whole = metric.parts is not None and not (np.array(metric.parts)[:, [one, other]] % 1).any()
    apart = abs(metric.exact(one) - metric.exact(other))
    return apart == 0 if whole else bool(apart <= _ROUNDING * abs(metric.value[other]))


def between_groups(pairs: Floats, same_group: float) -> Floats:
    """Set the diagonal of the pairwise bounds, since a group is known to equal itself."""
    np.fill_diagonal(pairs, same_group)
    return pairs


def _combine(kind: Kind, lowest: Fraction, highest: Fraction) -> Fraction:
    if kind == "gap":
        return highest - lowest
    if kind == "ratio":
        return lowest / highest
    return lowest if kind == "min" else highest
