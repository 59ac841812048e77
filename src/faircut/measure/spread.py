"""Find a criterion's worst value among the rows that are compared, and one interval for them all.

Rows are set against each other only inside a block, such as a stratum. A set is the blocks that
get one answer together, such as a period. Everything is worked out for all the sets at once.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, compress
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from faircut.core.arrays import Bools, Floats, Ints, runs, slot_sums
from faircut.core.counts.tally import group_in_message
from faircut.core.limits import Limit
from faircut.core.messages import Message
from faircut.core.rates import METRIC_TITLES
from faircut.core.requirements import Criterion
from faircut.measure.counts import MetricValues
from faircut.measure.intervals import (
    ConfidenceLevel,
    Intervals,
    critical_z,
    difference_lower,
    ratio_lower,
    shares_differ,
)
from faircut.measure.significance import Contingency, any_stratum_p_values, chi_square_tail
from faircut.schema.audit import Disparity
from faircut.schema.common import GroupLabel, finite_or_none

_ROUNDING = 1e-12  # Rates of fractional counts are tied if they differ by less than this share.
_FAR_TAIL = 0.999
_PAIRS_IN_BATCH = 1 << 13  # The bounds of so many fit in the processor's cache.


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

    def totals(self, by_row: Floats) -> Floats:
        """Add up the rows of each set."""
        return slot_sums(by_row, self.set_of_row, self.sets)

    def judged_in(self, at: int) -> Ints:
        """Return the rows of one set that are judged."""
        start, stop = self.set_of_row.searchsorted([at, at + 1])
        return np.asarray(start + self.judged[start:stop].nonzero()[0])


def rows_held(block: Ints, blocks: int, rows: Bools, is_reference: Bools | None) -> Ints:
    """Count some rows in each block, or give 0 where the block's reference is not among them."""
    held = np.bincount(block[rows], minlength=blocks)
    if is_reference is not None:
        held *= np.bincount(block[rows & is_reference], minlength=blocks)
    return held


class _Pairs(NamedTuple):
    """Each column is two rows. Those of `blocks[i]` begin at `starts[i]`."""

    rows: Ints
    blocks: Ints
    starts: Ints


class Spread:
    """This measures how some criteria of one kind differ among the rows of each set.

    The rows and blocks are repeated for each metric. There is an answer for each criterion and
    set, in that order.
    """

    def __init__(
        self,
        criteria: Sequence[Criterion],
        metrics: Sequence[MetricValues],
        blocks: Blocks,
        confidence: float,
        *,
        comparisons: Ints | None = None,
        narrow: Bools | None = None,
    ) -> None:
        """An answer's intervals hold for its own comparisons at once, or for so many `comparisons`.

        A block that is `narrow` for a metric speaks for few of its groups' people. It gives the
        set its value only if it shows a clear difference.
        """
        self.criteria, self.criterion, self.blocks = criteria, criteria[0], blocks
        self._metrics, self._values = metrics, MetricValues.joined(metrics)
        self._confidence, self._narrow = confidence, narrow
        self._firsts = [0, *accumulate(len(criterion.metrics) for criterion in criteria)]
        self._shape = len(metrics), len(blocks.block)
        self._block = blocks.block
        if len(metrics) > 1:
            offsets = len(blocks.set_of_block) * np.arange(len(metrics))
            self._block = (blocks.block + offsets[:, None]).ravel()
        self._is_reference, self._one_sided = None, False
        if blocks.is_reference is not None:
            self._is_reference = self._repeated(blocks.is_reference)
            self._one_sided = self.criterion.one_sided and not blocks.directed
        self._directed = self._one_sided or blocks.directed
        self._is_ratio = self.criterion.kind == "ratio"
        self._lower = ratio_lower if self._is_ratio else difference_lower
        self._judged = self._repeated(blocks.judged)
        self._defined = self._judged & ~np.isnan(self._values.value)
        self._sizes = self._compared(self._defined)
        self._is_compared = self._defined & (self._sizes > 0)[self._block]
        # A negative value, such as a correlation may have, leaves a ratio without meaning.
        self._is_negative = None
        negative = self._is_compared & (self._values.value < 0)
        if self._is_ratio and negative.any():
            self._is_negative = np.bincount(self._block[negative], minlength=len(self._sizes)) > 0
            self._is_compared &= ~self._is_negative[self._block]
        self._rows = self._is_compared.nonzero()[0]
        self.comparisons = self._count(self._sizes) if comparisons is None else comparisons

    def _repeated(self, by_row: NDArray[Any]) -> NDArray[Any]:
        return by_row.ravel() if by_row.ndim > 1 else np.concatenate([by_row] * len(self._metrics))

    @cached_property
    def _answer(self) -> Ints:
        """Return the answer that each row counts towards."""
        owners = [at for at, criterion in enumerate(self.criteria) for _ in criterion.metrics]
        return np.ravel(self.blocks.set_of_row + self.blocks.sets * np.array(owners)[:, None])

    def _by_set(self, by_block: NDArray[Any], join: np.ufunc, empty: float) -> NDArray[Any]:
        """Join the blocks of each metric and set."""
        by_block = by_block.reshape(len(self._metrics), -1)
        if not self.blocks.given:
            return by_block
        found = np.full((len(by_block), self.blocks.sets), empty, by_block.dtype)
        for joined, values in zip(found, by_block, strict=True):
            join.at(joined, self.blocks.set_of_block, values)
        return found

    def _by_answer(self, by_block: NDArray[Any], join: np.ufunc, empty: float = 0) -> NDArray[Any]:
        found = self._by_set(by_block, join, empty)
        return (join.reduceat(found, self._firsts[:-1]) if len(found) > 1 else found).ravel()

    def _compared(self, rows: Bools) -> Ints:
        """Count these rows in each block, or give 0 where they have nothing to be compared with."""
        size = len(self._metrics) * len(self.blocks.set_of_block)
        sizes = rows_held(self._block, size, rows, self._is_reference)
        return sizes * (sizes > self.criterion.compares)

    def _count(self, sizes: Ints) -> Ints:
        each = self.criterion.comparisons(sizes, self._is_reference is not None)
        # A pair that is taken both ways round is in two blocks.
        return np.asarray(self._by_answer(each, np.add) // (1 + self.blocks.directed))

    def _level(self, confidence: float, growth: Floats | None = None) -> ConfidenceLevel:
        # Far in its tail, Wilson's interval for one rate alone is too narrow.
        fewest = 1 if confidence > _FAR_TAIL and not self.criterion.compares else 2
        if len(self.comparisons) == 1:
            count = int(self.comparisons[0])
            times = 1.0 if growth is None else float(growth[0])
            return ConfidenceLevel(critical_z(confidence, count), count >= fewest, times)
        z = np.array([critical_z(confidence, count) for count in self.comparisons.tolist()])
        many = self.comparisons >= fewest
        conservative = bool(many.all()) or many[self._answer]
        grown = 1.0 if growth is None else growth[self._answer]
        return ConfidenceLevel(z[self._answer], conservative, grown)

    def _pairs(self, rows: Ints) -> Iterator[_Pairs]:
        """Yield each pair of some rows once, in batches. A reference row comes second."""
        block = self._block[rows]
        if self._is_reference is not None:
            is_reference = self._is_reference[rows]
            others = block[~is_reference]
            references = rows[is_reference][block[is_reference].searchsorted(others)]
            starts = _changes(others)[:-1].nonzero()[0]
            yield _Pairs(np.array([rows[~is_reference], references]), others[starts], starts)
            return
        following = np.arange(1, len(rows) + 1)
        later = block.searchsorted(block, "right") - following
        batches = [slice(None)]
        if later.sum() > _PAIRS_IN_BATCH:
            ends = np.flatnonzero(np.diff(later.cumsum() // _PAIRS_IN_BATCH)) + 1
            batches = list(map(slice, [0, *ends], [*ends, None]))
        for batch in batches:
            counts = later[batch]
            pairs = np.array([rows[batch].repeat(counts), rows[runs(following[batch], counts)]])
            firsts = _changes(block[batch])[:-1] & (counts > 0)
            yield _Pairs(pairs, block[batch][firsts], (counts.cumsum() - counts)[firsts])

    @cached_property
    def _few_pairs(self) -> list[_Pairs] | None:
        return list(self._pairs(self._rows)) if self.comparisons.sum() <= _PAIRS_IN_BATCH else None

    def _block_ends(
        self,
        first: Intervals,
        second: Intervals,
        lower: Callable[[Intervals, Intervals], Floats],
        wanted: Bools | None = None,
    ) -> Floats:
        """Return the least and the most `lower` bound of each block's ordered pairs.

        A floor or ceiling has no pairs, and gets its interval at once. An empty block gets NaN.
        """
        least, most = ends = np.full((2, len(self._sizes)), np.nan)
        rows = self._rows
        if not self.criterion.compares:
            worst = np.fmax if self.criterion.is_ceiling else np.fmin
            worst.at(least, self._block[rows], first.low[rows])
            worst.at(most, self._block[rows], second.high[rows])
            return ends
        if wanted is not None and not self._few_pairs:
            rows = rows[wanted[self._answer[rows]]]
        for pairs, blocks, starts in self._few_pairs or self._pairs(rows):
            sides = first.take(pairs)
            forth, back = lower(sides, (sides if first is second else second.take(pairs)).swapped())
            if not self._directed:
                forth, back = np.minimum(forth, back), np.maximum(forth, back)
            least[blocks] = np.fmin(least[blocks], np.minimum.reduceat(forth, starts))
            most[blocks] = np.fmax(most[blocks], np.maximum.reduceat(back, starts))
        return ends

    def _as_interval(self, ends: Floats) -> Floats:
        """A one-sided ratio has an infinite upper end if the reference's rate may be 0."""
        least, most = ends
        if not self.criterion.compares:
            return ends
        if not self._is_ratio:
            return np.array([np.maximum(most, 0), 0.0 - least])
        if not self._one_sided:
            return np.array([least, 1 / np.maximum(most, 1)])
        with np.errstate(divide="ignore"):
            return np.array([least, 1 / most])

    @cached_property
    def _lone_pairs(self) -> Ints:
        """Return the pairs of separate people that are alone in their blocks, as columns."""
        values = self._values
        if self.blocks.given or values.overlap or not (values.binomial and self.criterion.compares):
            return np.zeros((2, 0), np.intp)
        return np.asarray(self._rows[self._sizes[self._block[self._rows]] == 2].reshape(-1, 2).T)

    def _ends_at(
        self, level: ConfidenceLevel, intervals: Intervals, wanted: Bools | None = None
    ) -> Floats:
        """Return the lower and the upper end of each block's interval."""
        ends, two = self._block_ends(intervals, intervals, self._lower, wanted), self._lone_pairs
        if two.size and self._values.binomial:
            # For two small groups the bounds alone claim a difference a little too readily.
            shares, trials = self._values.binomial
            z = level.z[two[0]] if isinstance(level.z, np.ndarray) else level.z
            differ = shares_differ(shares[two], (trials * level.growth)[two], z)
            alike = self._block[two[0, ~differ]]
            ends[:, alike] = np.minimum(ends[:, alike], 1 if self._is_ratio else 0)
        return self._as_interval(ends)

    @cached_property
    def _intervals(self) -> tuple[ConfidenceLevel, Intervals]:
        level = self._level(self._confidence)
        return level, self._values.intervals(level)

    @cached_property
    def _ends(self) -> Floats:
        return self._ends_at(*self._intervals)

    def _worst_ends(self, ends: Floats) -> Floats:
        """Return the interval of each answer's worst value, from those of its blocks."""
        if len(self._metrics) == 1 and not self.blocks.given:
            return ends
        worst = np.fmax if self.criterion.is_ceiling else np.fmin
        return np.array([self._by_answer(end, worst, np.nan) for end in ends])

    def interval(self, growth: Floats | None = None) -> Floats:
        """Return each answer's two ends, with `growth` times its people at the same rates.

        An answer whose growth is NaN may be passed over.
        """
        if growth is None:
            ends = self._ends
        else:
            level = self._level(self._confidence, growth)
            ends = self._ends_at(level, self._values.intervals(level), growth > 0)
        found = self._worst_ends(ends)
        if self._is_negative is not None:  # A ratio without meaning may be any.
            found[0, self._by_answer(self._is_negative, np.logical_or)] = 0
        return found

    def range_up_to(self, most: Sequence[MetricValues]) -> Floats:
        """Bound each answer, if each row may have any value from its own up to `most`.

        The lines are the least and the most that it could be, and the same with sampling error.
        """
        self.comparisons = self._count(self._compared(self._judged))
        level = self._level(self._confidence)
        sides = self._values.intervals(level), MetricValues.joined(most).intervals(level)
        first, second = (side._replace(low=side.value, high=side.value) for side in sides)
        plain = _plain_ratio if self._is_ratio else _plain_difference
        ends = self._block_ends(first, second, plain), self._block_ends(*sides, self._lower)
        return np.vstack([self._worst_ends(self._as_interval(two)) for two in ends]) + 0.0

    @cached_property
    def _candidates(self) -> tuple[Ints, Ints]:
        """Return the rows behind and ahead of the pairs that may be the worst of their blocks.

        For a floor or a ceiling only one of the two counts.
        """
        rows, is_reference = self._rows, self._is_reference
        others = rows if is_reference is None else rows[~is_reference[rows]]
        block = self._block[others]
        # Even when all are equal, the lowest and the highest are two rows.
        order, is_new = others[np.lexsort([self._values.value[others], block])], _changes(block)
        lowest, highest = order[is_new[:-1]], order[is_new[1:]]
        if is_reference is None:
            return lowest, highest
        reference = rows[is_reference[rows]]
        if self._directed:
            return lowest, reference
        return np.c_[lowest, reference].ravel(), np.c_[reference, highest].ravel()

    @cached_property
    def _figures(self) -> Floats:
        """Return the value of each candidate."""
        (behind, ahead), values = self._candidates, self._values
        if not self.criterion.compares:
            return values.value[ahead if self.criterion.is_ceiling else behind]
        found = values.ratio(behind, ahead) if self._is_ratio else values.difference(ahead, behind)
        if self.blocks.directed:  # The other way round counts too, so none is better than equal.
            return np.minimum(found, 1) if self._is_ratio else np.maximum(found, 0)
        return found

    @cached_property
    def _counting(self) -> Bools:
        """Say which of the candidates may give their answer its value."""
        counting = np.isfinite(self._figures)
        if self._narrow is not None:
            block, answer = self._block[self._candidates[0]], self._answer[self._candidates[0]]
            clear = self._ends[1, block] < 1 if self._is_ratio else self._ends[0, block] > 0
            broad = ~self._narrow.ravel()[block] | clear
            has_broad = np.bincount(answer[broad & counting], minlength=len(self.comparisons)) > 0
            counting &= broad | ~has_broad[answer]
        return counting

    @cached_property
    def _worst(self) -> Ints:
        """Return each answer's worst candidate, or -1 where the criterion is undefined."""
        found = self._counting.nonzero()[0]
        found = found[(-self.criterion.sign * self._figures[found]).argsort(kind="stable")[::-1]]
        rows, worst = self._candidates[0][found], np.full(len(self.comparisons), -1)
        worst[self._answer[rows]] = found  # The last to be written stays.
        if len(self._metrics) > len(self.criteria) and not self.blocks.given:
            # Without strata, each metric of a criterion is needed.
            measured = np.bincount(self._block[rows], minlength=len(self._sizes)) > 0
            worst[~self._by_answer(measured, np.logical_and)] = -1
        return worst

    @cached_property
    def _is_held(self) -> Bools:
        """Say of each block whether it has rows to compare, be their values defined or not."""
        return self._compared(self._judged) > 0

    @cached_property
    def left_out(self) -> dict[int, list[GroupLabel]]:
        """Return, by answer, the groups that could not be judged in full."""
        blocks, undefined = self.blocks, self._judged & ~self._defined
        if not (blocks.given or undefined.any()):
            return {}
        left_out = np.zeros((len(self._metrics), *blocks.expected.shape), np.bool_)
        if blocks.given:  # A group must be compared in some stratum.
            left_out[:], is_held = blocks.expected, self._is_held[self._block]
            metric, row = (self._defined & is_held).reshape(self._shape).nonzero()
            left_out[metric, blocks.set_of_row[row], blocks.group[row]] = False
            undefined &= is_held
        metric, row = undefined.reshape(self._shape).nonzero()
        left_out[metric, blocks.set_of_row[row], blocks.group[row]] = True
        left_out = np.concatenate(list(np.logical_or.reduceat(left_out, self._firsts[:-1])))
        answers = np.flatnonzero(left_out.any(axis=1)).tolist()
        return {at: list(compress(blocks.labels, left_out[at].tolist())) for at in answers}

    def coverage(self) -> tuple[Bools, Bools]:
        """Say which rows are judged by some value, and which blocks have something to compare."""
        defined, blocks = self._defined.reshape(self._shape), self.blocks
        if blocks.given and self.criterion.compares_proportions:
            strata = self._sizes[: len(blocks.set_of_block)] > 0
            return defined[0] & strata[blocks.block], strata
        strata = self._is_held[: len(blocks.set_of_block)]
        rows: Bools = np.logical_or.reduce(defined)
        return rows & strata[blocks.block] if blocks.given else rows, strata

    def met(self, limit: Limit) -> list[bool | None]:
        """Say whether each answer's values keep a limit. It is None if an undefined one may not."""
        broken = ~self._values.keep(limit, *self._candidates)
        answer, compared = self._answer[self._candidates[0]], self._by_set(self._sizes, np.add, 0)
        incomplete = np.logical_or.reduceat(compared == 0, self._firsts[:-1]).ravel()
        incomplete[list(self.left_out)] = True
        if self._is_negative is not None:
            incomplete |= self._by_answer(self._is_negative, np.logical_or)
        if self._narrow is not None:  # A limit that only a narrow pair breaks is left open.
            incomplete[answer[broken]] = True
            broken &= self._counting
        failed = set(answer[broken].tolist())
        return [
            False if at in failed else None if is_open else True
            for at, is_open in enumerate(incomplete.tolist())
        ]

    @property
    def worst_blocks(self) -> list[int | None]:
        blocks = self._repeated(self.blocks.block)[self._candidates[0]]
        return [None if at < 0 else int(blocks[at]) for at in self._worst.tolist()]

    def disparities(
        self, *, tested: bool = False, limit: Limit | None = None, shuffle: bool = True
    ) -> list[Disparity]:
        """Return each answer's worst value. Only a `tested` one has a p-value.

        The extremes may be small groups while larger ones prove a gap, or that a `limit` fails.
        Those are then named too.
        """
        found, given = [], self.blocks.given
        tested = tested and self.criterion.compares and not given
        p_values = self.p_values(shuffle=shuffle) if tested else [None] * len(self.comparisons)
        each = zip(self._worst.tolist(), *self.interval().tolist(), p_values, strict=True)
        for at, (worst, low, high, p_value) in enumerate(each):
            criterion = self.criteria[at // self.blocks.sets]
            if worst < 0:
                disparity = undefined(criterion, self._why_undefined(at))
            else:
                disparity = self._disparity(worst, low, high, p_value)
                described = given or (tested and len(criterion.metrics) == 1)
                fails = limit and limit.verdict(disparity.low, disparity.high) == "fail"
                if fails or (described and disparity.kind == "gap" and disparity.low):
                    disparity.surest = self._surest_besides(at, disparity)
            disparity.left_out = self.left_out.get(at, [])
            found.append(disparity)
        return found

    def _disparity(self, worst: int, low: float, high: float, p_value: float | None) -> Disparity:
        metric, behind = divmod(self._candidates[0].item(worst), self._shape[1])
        ahead, value = self._candidates[1].item(worst) % self._shape[1], self._figures.item(worst)
        values = self._metrics[metric]
        found = Disparity(
            value=value,
            low=min(low, value),
            high=finite_or_none(max(high, value)),
            p_value=p_value,
            kind=self.criterion.kind,
            metric=values.name,
            lowest=None,
            highest=None,
            out_of_range=values.outside is not None and bool(values.outside[[behind, ahead]].any()),
        )
        if behind == ahead or not _tied(values, behind, ahead):
            lowest, highest = sorted([behind, ahead], key=values.value.item)
            found.lowest, found.highest = self._label(lowest) or None, self._label(highest) or None
        return found

    def _label(self, row: int) -> GroupLabel:
        return self.blocks.labels[int(self.blocks.group.item(row % self._shape[1]))]

    def _rows_by_metric(self, at: int, among: Bools) -> dict[int, Ints]:
        """Return those of some rows that count towards an answer."""
        criterion, of_set = divmod(at, self.blocks.sets)
        ends = self.blocks.set_of_row.searchsorted([of_set, of_set + 1])
        found = {}
        for metric in range(*self._firsts[criterion : criterion + 2]):
            start, stop = ends + metric * self._shape[1]
            found[metric] = start + among[start:stop].nonzero()[0]
        return found

    def _surest_besides(self, at: int, found: Disparity) -> tuple[GroupLabel, GroupLabel] | None:
        """Return the surest pair, unless it is the one that gives the value."""
        ends = {"min": (found.lowest,) * 2, "max": (found.highest,) * 2}
        extremes = ends.get(found.kind, (found.lowest, found.highest))
        if None in extremes or self.comparisons[at] == 1:
            return None
        _, lower, higher = self.surest(at)
        pair = self._label(lower), self._label(higher)
        return None if pair == extremes else pair

    def surest(self, at: int) -> tuple[float, int, int]:
        """Return how bad an answer's surest pair is at least, with its lower and its higher row.

        For a floor or a ceiling they are one row. Of equally sure pairs the first is taken.
        """
        rows = np.concatenate(list(self._rows_by_metric(at, self._is_compared).values()))
        _, intervals = self._intervals
        if not self.criterion.compares:
            least = (intervals.low if self.criterion.is_ceiling else -intervals.high)[rows]
            return float(least.max()), int(rows[least.argmax()]), int(rows[least.argmax()])
        found = []
        for pairs, _, _ in self._pairs(rows):
            sides, ways = intervals.take(pairs), 1 if self._directed else 2
            least = self._lower(sides.swapped(), sides)[:ways]
            badness = least.max(initial=-np.inf)
            lower, higher = (
                ends[:ways][least == badness].tolist() for ends in (pairs, pairs[::-1])
            )
            found += [(-float(badness), *pair) for pair in zip(higher, lower, strict=True)]
        negated, higher_row, lower_row = min(found)
        return -negated, lower_row, higher_row

    def _why_undefined(self, at: int) -> str:
        given, compares = self.blocks.given, self.criterion.compares
        if given and self.criterion.compares_proportions:
            if self.comparisons[at]:
                words = "the rate is 0 in every stratum of {given:join( and )} that can be compared"
            else:
                words = "no stratum of {given:join( and )} holds two groups to compare"
            return str(Message(words, given=given))
        for metric, rows in self._rows_by_metric(at, self._judged).items():
            values = self._metrics[metric]
            title = METRIC_TITLES.get(values.name, values.name)
            if not self._sizes[self._block[rows]].any():
                lacking = map(self._label, rows[~self._defined[rows]].tolist())
                names = list(dict.fromkeys(map(group_in_message, lacking)))
                if names and len(rows) > compares:
                    words = "{groups:few} {groups:plural(has,have)} {reason}"
                    return str(Message(words, groups=names, reason=values.lacks))
                return "fewer than two groups to compare" if compares else "no group to judge"
            if self._is_negative is not None and self._is_negative[self._block[rows]].any():
                return f"a group's {title} is negative"
        whose = "the reference group" if np.nansum(self._values.value[rows]) else "every group"
        return f"the {title} is 0 in {whose}"

    def p_values(self, *, shuffle: bool = True) -> list[float | None]:
        """Test, for each answer without strata, that every group has the same value."""
        values, blocks = self._values, self.blocks
        if values.binomial is None or values.overlap:
            return self._furthest_pair_p_values()
        rows = (self._defined & (self._worst >= 0)[self._answer]).nonzero()[0]
        metric, row = np.divmod(rows, self._shape[1])
        lines = np.concatenate([np.arange(len(criterion.metrics)) for criterion in self.criteria])
        tables = np.zeros((2, len(self.comparisons), lines.max() + 1, len(blocks.labels)))
        places = self._answer[rows], lines[metric], blocks.group[row]
        tables[:, *places] = values.binomial[0][rows], values.binomial[1][rows]
        return any_stratum_p_values(Contingency.of(*tables), shuffle=shuffle)

    def _furthest_pair_p_values(self) -> list[float | None]:
        """Test the pair that is furthest apart for its margin, and correct for the pairs."""
        intervals, found = self._values.intervals(self._level(0.95)), []
        for at, comparisons in enumerate(self.comparisons.tolist()):
            deviate = 0.0
            for rows in self._rows_by_metric(at, self._is_compared).values():
                first, second = intervals.take(rows[:, None]), intervals.take(rows[None])
                gaps = first.value - second.value
                margins = np.maximum(gaps - difference_lower(first, second), math.ulp(1))
                deviate = max(deviate, float((gaps / margins).max(initial=0)))
            tail = chi_square_tail((critical_z(0.95, comparisons) * deviate) ** 2, 1)
            found.append(min(comparisons * tail, 1.0) if comparisons else None)
        return found


def _changes(codes: Ints) -> Bools:
    """Say where a code differs from the one before. Both ends count as changes."""
    changes = np.ones(len(codes) + 1, np.bool_)
    changes[1:-1] = codes[1:] != codes[:-1]
    return changes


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


def worse_of(criterion: Criterion, estimates: Sequence[list[Disparity]]) -> list[Disparity]:
    """Return the worse estimate, with an interval that keeps a limit only if both of theirs do."""
    return (
        estimates[0] if len(estimates) == 1 else list(map(partial(_worse, criterion), *estimates))
    )


def _worse(criterion: Criterion, weighted: Disparity, linear: Disparity) -> Disparity:
    both, sign = (weighted, linear), criterion.sign
    worse = max(both, key=lambda found: math.inf if found.value is None else sign * found.value)
    found = replace(worse, weighted=weighted, linear=linear)
    found.estimate = "weighted" if worse is weighted else "linear"
    more = [group for group in linear.left_out if group not in weighted.left_out]
    found.left_out = weighted.left_out + more
    if worse.value is not None:
        found.low = criterion.worst(own.low or 0.0 for own in both)
        highs = (math.inf if own.high is None else own.high for own in both)
        found.high = finite_or_none(criterion.worst(highs))
    return found
