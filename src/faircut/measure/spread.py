"""Find a criterion's worst value among the rows that are compared, and one interval for them all.

Rows are set against each other only inside a block, such as a stratum. A set is the blocks that
get one answer together, such as a period. Everything is worked out for all the sets at once.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from faircut.core.arrays import CACHED_ELEMENTS, Bools, Floats, Ints, runs
from faircut.core.counts.tally import group_in_message
from faircut.core.limits import Limit
from faircut.core.messages import Message
from faircut.core.rates import METRIC_TITLES
from faircut.core.requirements import Criterion
from faircut.measure.counts import MetricValues
from faircut.measure.intervals import (
    Bounds,
    ConfidenceLevel,
    Intervals,
    critical_z,
    difference_lower,
    ratio_lower,
    shares_differ,
)
from faircut.measure.stats.significance import Contingency, any_stratum_test, chi_square_tail
from faircut.schema.audit import Disparity
from faircut.schema.common import GroupLabel, finite_or_none

_ROUNDING = 1e-12  # Rates of fractional counts are tied if they differ by less than this share.


@dataclass(frozen=True, eq=False)
class Blocks:
    """This says which rows are compared. Rows are in order of block, and blocks in order of set."""

    labels: Sequence[GroupLabel]  # There is one for each group.
    group: Ints  # These three are given for each row.
    block: Ints
    judged: Bools  # This may have a first axis, for each metric.
    set_of_block: Ints
    # By set and group, these groups should be judged. One that is not is left out.
    expected: Bools
    # Without reference rows every pair is compared, and otherwise each row against its block's.
    is_reference: Bools | None = None
    directed: bool = False  # A row counts only where it is behind its reference.
    given: Sequence[str] = ()  # The blocks were made from the strata of these columns.

    @property
    def sets(self) -> int:
        return len(self.expected)

    @cached_property
    def set_of_row(self) -> Ints:
        return self.set_of_block[self.block]

    def judged_in(self, at: int) -> Ints:
        """Return the rows of one set that are judged."""
        start, stop = self.set_of_row.searchsorted([at, at + 1])
        return np.asarray(start + np.flatnonzero(self.judged[start:stop]))


class _Pairs(NamedTuple):
    """These pairs of rows may be the worst of their blocks. For a floor or ceiling one counts."""

    metric: Ints
    behind: Ints
    ahead: Ints
    value: Floats


class _Metric:
    """These are the rows in which one metric of a criterion is compared."""

    def __init__(self, criterion: Criterion, values: MetricValues, blocks: Blocks, judged: Bools):
        self.values, self.blocks, self._criterion = values, blocks, criterion
        self.defined = judged & ~np.isnan(values.value)
        self.sizes = self._compared(self.defined)
        self.held = self._compared(judged)  # This also counts the rows of undefined value.
        self.undefined = judged & ~self.defined
        # A negative value, such as a correlation may have, leaves a ratio without meaning.
        self.negative = np.zeros(len(self.sizes), np.bool_)
        if criterion.kind == "ratio":
            self.negative[blocks.block[self.defined & (values.value < 0)]] = True
        self.rows = np.flatnonzero(self.defined & ((self.sizes > 0) & ~self.negative)[blocks.block])

    def _compared(self, rows: Bools) -> Ints:
        """Count these rows in each block, or give 0 where they have nothing to be compared with."""
        blocks, size = self.blocks, len(self.blocks.set_of_block)
        sizes = np.bincount(blocks.block[rows], minlength=size)
        if blocks.is_reference is not None:
            sizes *= np.bincount(blocks.block[rows & blocks.is_reference], minlength=size)
        return sizes * (sizes > self._criterion.compares)

    def pairs(self, rows: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Yield each pair of some rows once, in batches. A reference row comes second."""
        block, is_reference = self.blocks.block[rows], self.blocks.is_reference
        if is_reference is not None:
            is_reference = is_reference[rows]
            places = block[is_reference].searchsorted(block[~is_reference])
            yield rows[~is_reference], rows[is_reference][places]
            return
        following = np.arange(1, len(rows) + 1)
        later = block.searchsorted(block, "right") - following
        batches = [slice(None)]
        if later.sum() > CACHED_ELEMENTS:
            ends = np.flatnonzero(np.diff(later.cumsum() // (CACHED_ELEMENTS // 4))) + 1
            batches = list(map(slice, [0, *ends], [*ends, None]))
        for batch in batches:
            yield rows[batch].repeat(later[batch]), rows[runs(following[batch], later[batch])]

    def candidates(self, *, directed: bool) -> tuple[Ints, Ints, Floats]:
        """Return the pairs that may be the worst of their blocks, with their values."""
        rows, is_reference, kind = self.rows, self.blocks.is_reference, self._criterion.kind
        others = rows if is_reference is None else rows[~is_reference[rows]]
        # Even when all are equal, the lowest and the highest are two rows.
        order = others[np.lexsort([self.values.value[others], self.blocks.block[others]])]
        block = self.blocks.block[order]
        is_new = np.ones(len(order) + 1, np.bool_)
        is_new[1:-1] = block[1:] != block[:-1]
        behind, ahead = order[is_new[:-1]], order[is_new[1:]]
        if is_reference is not None and directed:
            ahead = rows[is_reference[rows]]
        elif is_reference is not None:
            reference = rows[is_reference[rows]]
            behind, ahead = np.append(behind, reference), np.append(reference, ahead)
        if kind == "gap":
            return behind, ahead, self.values.difference(ahead, behind)
        if kind == "ratio":
            return behind, ahead, self.values.ratio(behind, ahead)
        return behind, ahead, self.values.value[behind if kind == "min" else ahead]


class Spread:
    """This measures how the metrics of one criterion differ among the rows of each set."""

    def __init__(
        self,
        criterion: Criterion,
        metrics: Sequence[MetricValues],
        blocks: Blocks,
        confidence: float,
        *,
        comparisons: Ints | None = None,
        narrow: Bools | None = None,
    ) -> None:
        """A set's intervals hold for its own comparisons at once, or for so many `comparisons`.

        A block that is `narrow` for a metric speaks for few of its groups' people. It gives the
        set its value only if it shows a clear difference.
        """
        self.criterion, self.blocks, self._confidence = criterion, blocks, confidence
        judged = blocks.judged if blocks.judged.ndim > 1 else [blocks.judged] * len(metrics)
        self._metrics = [
            _Metric(criterion, values, blocks, rows)
            for values, rows in zip(metrics, judged, strict=True)
        ]
        self._narrow = narrow
        self._one_sided = (
            blocks.is_reference is not None and criterion.one_sided and not blocks.directed
        )
        self._directed = self._one_sided or blocks.directed
        self._lower, self._equal = (
            (ratio_lower, 1) if criterion.kind == "ratio" else (difference_lower, 0)
        )
        self.comparisons = (
            self._count(lambda metric: metric.sizes) if comparisons is None else comparisons
        )

    def _count(self, sizes: Callable[[_Metric], Ints]) -> Ints:
        against_one = self.blocks.is_reference is not None
        each = sum(self.criterion.comparisons(sizes(m), against_one) for m in self._metrics)
        # A pair that is taken both ways round is in two blocks.
        return np.asarray(self._by_set(each).astype(np.intp) // (1 + self.blocks.directed))

    def _by_set(self, by_block: Floats | Ints | Bools | int) -> Floats:
        totals = np.bincount(self.blocks.set_of_block, by_block, self.blocks.sets)
        return totals.astype(np.float64, copy=False)

    def _level(self, confidence: float, growth: Floats | None = None) -> ConfidenceLevel:
        if self.blocks.sets == 1:
            level = ConfidenceLevel.of(confidence, int(self.comparisons[0]))
            return level if growth is None else level._replace(growth=float(growth[0]))
        z = np.array([critical_z(confidence, count) for count in self.comparisons.tolist()])
        sets = self.blocks.set_of_row
        several = (self.comparisons > 1)[sets]
        return ConfidenceLevel(z[sets], several, 1.0 if growth is None else growth[sets])

    @cached_property
    def _intervals(self) -> list[Intervals]:
        level = self._level(self._confidence)
        return [metric.values.intervals(level) for metric in self._metrics]

    @cached_property
    def _ends(self) -> Floats:
        """Return the ends of each block's interval, by end, metric and block."""
        level = self._level(self._confidence)
        ends = [
            self._block_ends(metric, metric.rows, intervals, level)
            for metric, intervals in zip(self._metrics, self._intervals, strict=True)
        ]
        return np.stack(ends, axis=1)

    def _block_ends(
        self, metric: _Metric, rows: Ints, intervals: Intervals, level: ConfidenceLevel
    ) -> Floats:
        least, most = self._lower_bounds(metric, rows, intervals, intervals, self._lower)
        binomial = metric.values.binomial
        if self.criterion.compares and binomial and not (intervals.overlap or self.blocks.given):
            # For two small groups the bounds alone claim a difference a little too readily.
            two = rows[metric.sizes[self.blocks.block[rows]] == 2].reshape(-1, 2).T
            if two.size:
                z = level.z[two[0]] if isinstance(level.z, np.ndarray) else level.z
                differ = shares_differ(binomial[0][two], (binomial[1] * level.growth)[two], z)
                alike = self.blocks.block[two[0, ~differ]]
                least[alike] = np.minimum(least[alike], self._equal)
                most[alike] = np.minimum(most[alike], self._equal)
        return self._as_interval(least, most)

    def _lower_bounds(
        self,
        metric: _Metric,
        rows: Ints,
        first: Intervals,
        second: Intervals,
        lower: Callable[[Intervals, Intervals], Floats],
    ) -> Bounds:
        """Return the least and the most `lower` bound of each block's ordered pairs.

        A floor or ceiling has no pairs, and gets its interval at once. An empty block gets NaN.
        """
        least, most = np.full((2, len(self.blocks.set_of_block)), np.nan)
        if not self.criterion.compares:
            worst = np.fmax if self.criterion.is_ceiling else np.fmin
            worst.at(least, self.blocks.block[rows], first.low[rows])
            worst.at(most, self.blocks.block[rows], second.high[rows])
            return least, most
        for one, other in metric.pairs(rows):
            sides = first.take(one), second.take(other)
            forth = lower(*sides)
            sides = sides if first is second else (second.take(one), first.take(other))
            back = lower(*sides[::-1])
            if not self._directed:
                forth, back = np.minimum(forth, back), np.maximum(forth, back)
            block = self.blocks.block[one]
            starts = np.flatnonzero(block != np.append(-1, block[:-1]))
            block = block[starts]
            least[block] = np.fmin(least[block], np.minimum.reduceat(forth, starts))
            most[block] = np.fmax(most[block], np.maximum.reduceat(back, starts))
        return least, most

    def _as_interval(self, least: Floats, most: Floats) -> Floats:
        """A one-sided ratio has an infinite upper end if the reference's rate may be 0."""
        if not self.criterion.compares:
            return np.array([least, most])
        if not self._one_sided:
            most = np.maximum(most, self._equal)
        if self.criterion.kind == "gap":
            return np.array([most, 0.0 - least])
        with np.errstate(divide="ignore"):
            return np.array([least, 1 / most])

    def _worst_ends(self, ends: Floats) -> Floats:
        """Return the interval of each set's worst value, from those of its metrics and blocks."""
        worst = np.fmax if self.criterion.is_ceiling else np.fmin
        found = np.full((2, self.blocks.sets), np.nan)
        for end, by_block in zip(found, worst.reduce(ends, axis=1), strict=True):
            worst.at(end, self.blocks.set_of_block, by_block)
        return found

    @cached_property
    def _has_negative(self) -> Bools:
        return self._by_set(sum(metric.negative for metric in self._metrics)) > 0

    def interval(self, growth: Floats | None = None) -> Floats:
        """Return each set's lower and upper end, with `growth` times its people at the same rates.

        A set whose growth is NaN is passed over.
        """
        if growth is None:
            ends = self._ends
        else:
            level, wanted = self._level(self._confidence, growth), ~np.isnan(growth)
            each = []
            for metric in self._metrics:
                rows = metric.rows[wanted[self.blocks.set_of_row[metric.rows]]]
                each.append(self._block_ends(metric, rows, metric.values.intervals(level), level))
            ends = np.stack(each, axis=1)
        found = self._worst_ends(ends)
        found[0, self._has_negative] = 0  # A ratio without meaning may be any.
        return found

    def range_up_to(self, most: Sequence[MetricValues]) -> Floats:
        """Bound the criterion, if each row may have any value from its own up to `most`.

        The rows are the least and the most that it could be, and the same with sampling error.
        """
        self.comparisons = self._count(lambda metric: metric.held)
        level, ends = self._level(self._confidence), []
        exact = _plain_ratio if self.criterion.kind == "ratio" else _plain_difference
        for metric, values in zip(self._metrics, most, strict=True):
            sides = metric.values.intervals(level), values.intervals(level)
            first, second = (side._replace(low=side.value, high=side.value) for side in sides)
            observed = self._lower_bounds(metric, metric.rows, first, second, exact)
            sampled = self._lower_bounds(metric, metric.rows, *sides, self._lower)
            ends.append([self._as_interval(*observed), self._as_interval(*sampled)])
        return np.vstack(list(map(self._worst_ends, np.transpose(ends, (1, 2, 0, 3))))) + 0.0

    @cached_property
    def _candidates(self) -> _Pairs:
        each = [metric.candidates(directed=self._directed) for metric in self._metrics]
        metric = np.repeat(np.arange(len(each)), [len(rows) for rows, _, _ in each])
        behind, ahead, value = map(np.concatenate, zip(*each, strict=True))
        if self.blocks.directed:  # The other way round counts too, so none is better than equal.
            value = np.fmax(value, 0) if self.criterion.is_ceiling else np.minimum(value, 1)
        return _Pairs(metric, behind, ahead, value)

    @cached_property
    def _counting(self) -> Bools:
        """Say which of the candidates may give their set its value."""
        pairs = self._candidates
        counting = np.isfinite(pairs.value)
        if self._narrow is not None:
            places = pairs.metric, self.blocks.block[pairs.behind]
            low, high = self._ends[:, *places]
            clear = low > 0 if self.criterion.is_ceiling else high < 1
            sets, broad = self.blocks.set_of_row[pairs.behind], ~self._narrow[places] | clear
            has_broad = np.bincount(sets[broad & counting], minlength=self.blocks.sets) > 0
            counting &= broad | ~has_broad[sets]
        return counting

    @cached_property
    def _worst(self) -> Ints:
        """Return each set's worst candidate, or -1 where the criterion is undefined."""
        pairs, blocks, found = self._candidates, self.blocks, np.flatnonzero(self._counting)
        sets = blocks.set_of_row[pairs.behind[found]]
        order = np.argsort(-self.criterion.sign * pairs.value[found], kind="stable")[::-1]
        worst = np.full(blocks.sets, -1)
        worst[sets[order]] = found[order]  # The last to be written stays.
        if not blocks.given:  # Without strata, each of the metrics is needed.
            measured = np.zeros((len(self._metrics), blocks.sets), np.bool_)
            measured[pairs.metric[found], sets] = True
            worst[~measured.all(axis=0)] = -1
        return worst

    @cached_property
    def left_out(self) -> Bools:
        """Say, by set and group, who could not be judged in full."""
        blocks = self.blocks
        left_out = np.zeros_like(blocks.expected)
        for metric in self._metrics:
            undefined = metric.undefined
            if blocks.given:
                undefined = undefined & (metric.held > 0)[blocks.block]
                compared = metric.defined & (metric.held > 0)[blocks.block]
                missing = blocks.expected.copy()
                missing[blocks.set_of_row[compared], blocks.group[compared]] = False
                left_out |= missing
            left_out[blocks.set_of_row[undefined], blocks.group[undefined]] = True
        return left_out

    def coverage(self) -> tuple[Bools, Bools]:
        """Say which rows are judged by some value, and which blocks have something to compare."""
        first = self._metrics[0]
        if self.blocks.given and self.criterion.compares_proportions:
            return first.defined & (first.sizes > 0)[self.blocks.block], first.sizes > 0
        rows = np.any([metric.defined for metric in self._metrics], axis=0)
        return rows & (first.held > 0)[
            self.blocks.block
        ] if self.blocks.given else rows, first.held > 0

    def met(self, limit: Limit) -> list[bool | None]:
        """Say whether each set's values keep a limit. It is None if an undefined one may not."""
        pairs, sets = self._candidates, self.blocks.set_of_row[self._candidates.behind]
        broken = np.zeros(len(sets), np.bool_)
        for at, metric in enumerate(self._metrics):
            own = pairs.metric == at
            broken[own] = ~metric.values.keep(limit, pairs.behind[own], pairs.ahead[own])
        incomplete = self.left_out.any(axis=1) | self._has_negative
        for metric in self._metrics:
            incomplete |= self._by_set(metric.sizes) == 0
        if self._narrow is not None:  # A limit that only a narrow pair breaks is left open.
            incomplete[sets[broken]] = True
            broken &= self._counting
        failed = np.bincount(sets[broken], minlength=self.blocks.sets) > 0
        return [
            False if fails else None if is_open else True
            for fails, is_open in zip(failed.tolist(), incomplete.tolist(), strict=True)
        ]

    @property
    def worst_blocks(self) -> list[int | None]:
        blocks = self.blocks.block[self._candidates.behind]
        return [None if at < 0 else int(blocks[at]) for at in self._worst.tolist()]

    def disparities(
        self, *, tested: bool = False, limit: Limit | None = None, shuffle: bool = True
    ) -> list[Disparity]:
        """Return each set's worst value. Only a `tested` one has a p-value.

        The extremes may be small groups while larger ones prove a gap, or that a `limit` fails.
        Those are then named too.
        """
        found = []
        for at, (worst, low, high) in enumerate(
            zip(self._worst, *self.interval().tolist(), strict=True)
        ):
            if worst < 0:
                disparity = undefined(self.criterion, self._why_undefined(at))
            else:
                disparity = self._disparity(worst, low, high)
                if tested and self.criterion.compares and not self.blocks.given:
                    disparity.p_value = self.p_value(at, shuffle=shuffle)
                described = self.blocks.given or (tested and len(self._metrics) == 1)
                fails = limit and limit.verdict(disparity.low, disparity.high) == "fail"
                if fails or (described and disparity.kind == "gap" and disparity.low):
                    disparity.surest = self._surest_besides(at, disparity)
            if self.left_out[at].any():
                disparity.left_out = list(compress(self.blocks.labels, self.left_out[at]))
            found.append(disparity)
        return found

    def _disparity(self, worst: int, low: float, high: float) -> Disparity:
        metric, behind, ahead, value = (column[worst].item() for column in self._candidates)
        values = self._metrics[metric].values
        found = Disparity(
            value=value,
            low=min(low, value),
            high=finite_or_none(max(high, value)),
            p_value=None,
            kind=self.criterion.kind,
            metric=values.name,
            lowest=None,
            highest=None,
            out_of_range=values.outside is not None and bool(values.outside[[behind, ahead]].any()),
        )
        if behind == ahead or not _tied(values, behind, ahead):
            lowest, highest = sorted([behind, ahead], key=values.value.__getitem__)
            found.lowest, found.highest = self._label(lowest) or None, self._label(highest) or None
        return found

    def _label(self, row: int) -> GroupLabel:
        return self.blocks.labels[int(self.blocks.group[row])]

    def _rows_in(self, metric: _Metric, at: int) -> Ints:
        start, stop = metric.rows.searchsorted(self.blocks.set_of_row.searchsorted([at, at + 1]))
        return metric.rows[start:stop]

    def _surest_besides(self, at: int, found: Disparity) -> tuple[GroupLabel, GroupLabel] | None:
        """Return the surest pair, unless it is the one that gives the value."""
        ends = {"min": (found.lowest,) * 2, "max": (found.highest,) * 2}
        extremes = ends.get(found.kind, (found.lowest, found.highest))
        if None in extremes or (self.criterion.compares and self.comparisons[at] == 1):
            return None
        _, lower, higher = self.surest(at)
        pair = self._label(lower), self._label(higher)
        return None if pair == extremes else pair

    def surest(self, at: int) -> tuple[float, int, int]:
        """Return how bad a set's surest pair is at least, with its lower and its higher row.

        For a floor or a ceiling they are one row.
        """
        found = []
        for metric, intervals in zip(self._metrics, self._intervals, strict=True):
            rows = self._rows_in(metric, at)
            if not self.criterion.compares:
                least = (intervals.low if self.criterion.is_ceiling else -intervals.high)[rows]
                found.append((least.max(), -rows[least.argmax()], -rows[least.argmax()]))
                continue
            for lower, higher in metric.pairs(rows):
                if not self._directed:
                    lower, higher = np.append(lower, higher), np.append(higher, lower)
                if len(lower):
                    least = self._lower(intervals.take(higher), intervals.take(lower))
                    ties = np.flatnonzero(least == least.max())
                    first = ties[np.lexsort([lower[ties], higher[ties]])[0]]
                    found.append((least[first], -higher[first], -lower[first]))
        badness, higher_row, lower_row = max(found)
        return float(badness), -int(lower_row), -int(higher_row)

    def _why_undefined(self, at: int) -> str:
        blocks, compares = self.blocks, self.criterion.compares
        if blocks.given and self.criterion.compares_proportions:
            if self.comparisons[at]:
                words = "the rate is 0 in every stratum of {given:join( and )} that can be compared"
            else:
                words = "no stratum of {given:join( and )} holds two groups to compare"
            return str(Message(words, given=blocks.given))
        rows = blocks.judged_in(at)
        for metric in self._metrics:
            values, title = metric.values, METRIC_TITLES[metric.values.name]
            if not metric.sizes[blocks.block[rows]].any():
                lacking = [
                    group_in_message(self._label(row)) for row in rows[metric.undefined[rows]]
                ]
                if lacking and len(rows) > compares:
                    words = "{groups:few} {groups:plural(has,have)} {reason}"
                    return str(
                        Message(words, groups=list(dict.fromkeys(lacking)), reason=values.lacks)
                    )
                return "fewer than two groups to compare" if compares else "no group to judge"
            if metric.negative[blocks.block[rows]].any():
                return f"a group's {title} is negative"
        title = METRIC_TITLES[self.criterion.metrics[0]]
        if np.nansum(self._metrics[0].values.value[rows]):
            return f"the {title} is 0 in the reference group"
        return f"the {title} is 0 in every group"

    @cached_property
    def _tables(self) -> Contingency | None:
        """Return the counts to test, by metric and row, if the rows hold separate people."""
        each = [metric.values for metric in self._metrics]
        if any(values.binomial is None or values.overlap for values in each):
            return None
        return Contingency.of(*np.swapaxes(np.array([values.binomial for values in each]), 0, 1))

    def p_value(self, at: int = 0, *, shuffle: bool = True) -> float | None:
        """Test that every group of a set without strata has the same value."""
        if self._tables is not None:
            rows = self.blocks.judged_in(at)
            table = Contingency(self._tables.hits[:, rows], self._tables.trials[:, rows])
            return any_stratum_test(table, shuffle=shuffle).p_value
        # Test the pair that is furthest apart for its margin, and correct for the number of pairs.
        comparisons, deviate = int(self.comparisons[at]), 0.0
        for metric, intervals in zip(self._metrics, self._usual_intervals, strict=True):
            rows = self._rows_in(metric, at)
            first, second = intervals.take(rows[:, None]), intervals.take(rows[None])
            gaps = first.value - second.value
            margins = np.maximum(gaps - difference_lower(first, second), math.ulp(1))
            deviate = max(deviate, critical_z(0.95, comparisons) * float((gaps / margins).max()))
        return min(comparisons * chi_square_tail(deviate**2, 1), 1.0)

    @cached_property
    def _usual_intervals(self) -> list[Intervals]:
        return [metric.values.intervals(self._level(0.95)) for metric in self._metrics]


def _plain_difference(first: Intervals, second: Intervals) -> Floats:
    return first.value - second.value


def _plain_ratio(first: Intervals, second: Intervals) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(first.value / second.value, nan=1, posinf=math.inf)


def _tied(values: MetricValues, one: int, other: int) -> bool:
    """Say whether two values are equal. Fractional counts may differ by their rounding error."""
    if not math.isclose(values.value[one], values.value[other], rel_tol=_ROUNDING):
        return False
    whole = values.are_whole(np.array([one, other])).all()
    return not whole or values.exact(one) == values.exact(other)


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


def worse_of(criterion: Criterion, estimates: Sequence[Disparity]) -> Disparity:
    """Return the worse estimate, with an interval that keeps a limit only if both of theirs do."""
    if len(estimates) == 1:
        return estimates[0]
    (weighted, linear), sign = estimates, criterion.sign
    worse = max(
        estimates, key=lambda found: math.inf if found.value is None else sign * found.value
    )
    found = replace(worse, weighted=weighted, linear=linear)
    found.estimate = "weighted" if worse is weighted else "linear"
    more = [group for group in linear.left_out if group not in weighted.left_out]
    found.left_out = weighted.left_out + more
    if worse.value is not None:
        found.low = criterion.worst(each.low or 0.0 for each in estimates)
        highs = (math.inf if each.high is None else each.high for each in estimates)
        found.high = finite_or_none(criterion.worst(highs))
    return found
