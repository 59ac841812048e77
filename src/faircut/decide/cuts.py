"""List every place where a ranking of people can be cut, and what each cut selects and earns.

The searches work in ranks. A rank is a score with the sign that makes the best come first, so a
cut at some rank selects everybody up to it, whichever way the scores run.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, map_threads, pieces, runs
from faircut.core.counts.ladder import (
    NEGATIVE,
    PEOPLE,
    POSITIVE,
    Ladder,
    money_key,
    money_squared_key,
)
from faircut.core.counts.tally import Tally
from faircut.core.money import Money
from faircut.core.thresholds import Scale

# A sum of amounts that can be negative is also held as the difference of two that only grow.
_RISES, _FALLS = "rises of ", "falls of "
_FEW_PARTS = 32
_STRIDE, _LONG_PATH = 16, 5_000


@dataclass(frozen=True, eq=False)
class Cuts:
    """The cuts of some parts lie end to end. A part's first selects nobody, and its last everybody.

    Each further cut adds one level: a score, or a bin of scores. A part whose decision is fixed
    has only one cut, and in a merged part every cut holds those whom the rules select.
    """

    first: Ints  # This is where each part begins, and where the last one ends.
    opens: Floats  # This is the best rank of the level that each cut adds.
    reach: Floats  # This is its worst rank. The two are one array unless there are bins.
    sums: dict[str, Floats]  # Each is summed over the selected, by outcome and cut.
    refused: dict[str, Floats]  # No cut selects these people, by outcome and part.
    # This is what each cut earns over selecting nobody, less the charge that settles ties.
    value: Floats = field(default_factory=lambda: np.empty(0))
    # This is the most that the cut, or any threshold inside the next bin, could earn.
    ceiling: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, tally: Tally, keys: Iterable[str], money: Iterable[str], scale: Scale) -> "Cuts":
        """Make a part of each ladder, with the sums of those `keys` and columns of `money`."""
        packed, is_open = tally.packed, tally.fixed == 0
        levels, starts, lengths = packed.levels, packed.starts, packed.lengths * is_open
        steps = {key: levels.sums[key] for key in keys}
        for column in money:
            steps |= _steps_of_money(levels, column)
        first = np.r_[0, np.cumsum(lengths + 1)]
        sign, order = rank_sign(scale), slice(None, None, rank_sign(scale))
        best, worst = (levels.score, levels.highest)[order]
        reach = np.full(first[-1], -math.inf)
        opens = reach if levels.top is None else reach.copy()
        sums = {key: np.zeros((len(rows), first[-1])) for key, rows in steps.items()}

        def fill(places: tuple[Any, Any]) -> None:
            source, target = places
            reach[target] = sign * worst[source][..., order]
            if opens is not reach:
                opens[target] = sign * best[source][..., order]
            for key, rows in steps.items():
                if not isinstance(target, slice):
                    sums[key][:, target] = rows[:, source][..., order].cumsum(axis=-1)
                elif key == PEOPLE and levels.outcomes is not None:
                    # Each level is one person, and whole numbers accumulate faster than floats.
                    negatives, positives = sums[key][:, target]
                    positives[:] = levels.outcomes[source][order].cumsum()
                    np.subtract(np.arange(1.0, len(positives) + 1), positives, out=negatives)
                else:
                    rows[:, source][..., order].cumsum(axis=-1, out=sums[key][:, target])

        alike = _alike_runs(starts[is_open], first[:-1][is_open] + 1, lengths[is_open])
        map_threads(fill, list(alike), len(levels))
        refused = {}
        for key, rows in {} if is_open.all() else steps.items():
            totals = packed.totals(rows)
            sums[key][:, first[:-1]] = totals * (tally.fixed > 0)
            refused[key] = totals * (tally.fixed < 0)
        return cls(first, opens, reach, sums, refused)

    def __len__(self) -> int:
        return len(self.reach)

    @property
    def parts(self) -> int:
        return len(self.first) - 1

    @property
    def binned(self) -> bool:
        return self.opens is not self.reach

    @cached_property
    def selected(self) -> Floats:
        return np.asarray(self.sums[PEOPLE].sum(axis=0))

    @cached_property
    def everybody(self) -> "Cuts":
        """Return one cut for each part that holds all its people, even those never selected."""
        last = self.take(self.first[1:] - 1, np.arange(self.parts + 1))
        sums = {key: rows + self.refused.get(key, 0) for key, rows in last.sums.items()}
        return replace(last, sums=sums, refused={})

    @cached_property
    def before_bin(self) -> Bools:
        """Say for each cut whether the next level holds more than one score."""
        return np.append(self.opens[1:] != self.reach[1:], False)

    def growing(self, key: str) -> dict[str, float]:
        """Return a sum as factors on sums that no further cut can lower."""
        return {_RISES + key: 1, _FALLS + key: -1} if _RISES + key in self.sums else {key: 1}

    def size(self, key: str, outcomes: int | slice = slice(None)) -> float:
        """Return a figure that no sum over the selected can pass, either way."""
        lasts = self.first[1:] - 1
        return sum(float(self.sums[name][outcomes, lasts].sum()) for name in self.growing(key))

    def at(self, ranks: Any, parts: Ints | None = None, *, touched: bool = False) -> Ints:
        """Return the cut that each rank makes in its part, or by default in every part.

        A rank inside a bin stops short of it, unless the bins that are `touched` are wanted.
        """
        ends = self.opens if touched else self.reach
        parts = np.arange(self.parts)[:, None] if parts is None else parts
        if parts.ndim == 2 and len(parts) <= _FEW_PARTS:
            starts, stops = (self.first[parts[:, 0] + end].tolist() for end in (0, 1))
            by_part = np.broadcast_to(ranks, (len(parts), np.shape(ranks)[-1]))
            return np.array(
                [
                    start + ends[start + 1 : stop].searchsorted(own, "right")
                    for start, stop, own in zip(starts, stops, by_part, strict=True)
                ]
            )
        cuts, last = self.first[parts], self.first[parts + 1] - 1
        # One bisection serves all the parts, where a loop over them would be slow.
        for power in reversed(range(int((last - cuts).max(initial=1)).bit_length())):
            ahead = np.minimum(cuts + (1 << power), last)
            cuts = np.where(ends[ahead] <= ranks, ahead, cuts)
        return cuts

    def take(self, cuts: Ints | slice, first: Ints) -> "Cuts":
        reach = self.reach[cuts]
        sums = {key: rows[:, cuts] for key, rows in self.sums.items()}
        return Cuts(first, self.opens[cuts] if self.binned else reach, reach, sums, self.refused)

    def merged(self, parts: Ints) -> "Cuts":
        """Return some parts as one. Levels that no threshold can tell apart become one level."""
        refused = {key: rows[:, parts].sum(axis=1)[:, None] for key, rows in self.refused.items()}
        if len(parts) == 1:
            start, stop = self.first[parts[0] : parts[0] + 2]
            return replace(
                self.take(slice(start, stop), np.array([0, stop - start])), refused=refused
            )
        cuts = runs(self.first[parts] + 1, np.diff(self.first)[parts] - 1)
        cuts = cuts[np.argsort(self.opens[cuts], kind="stable")]
        opens, reach = self.opens[cuts], np.maximum.accumulate(self.reach[cuts])
        is_new = np.r_[True, opens[1:] > reach[:-1]][: len(cuts)]
        lasts = np.flatnonzero(np.roll(is_new, -1))
        sums = {}
        for key, rows in self.sums.items():
            running = (rows.take(cuts, axis=1) - rows.take(cuts - 1, axis=1)).cumsum(axis=1)
            sums[key] = np.c_[np.zeros(len(rows)), running.take(lasts, axis=1)]
            sums[key] += rows[:, self.first[parts]].sum(axis=1)[:, None]
        reach = np.r_[-math.inf, reach[lasts]]
        opens = np.r_[-math.inf, opens[is_new]] if self.binned else reach
        return Cuts(np.array([0, len(reach)]), opens, reach, sums, refused)

    def on_hull(self) -> "Cuts":
        """Keep only the cuts of one part whose mixes select any counts that other mixes can."""
        corners = convex_hull(self.sums[PEOPLE][POSITIVE], self.sums[PEOPLE][NEGATIVE])
        return self.take(corners, np.array([0, len(corners)]))

    def priced(self, money: Money, charge: float) -> "Cuts":
        """Return these cuts with their values. Each selected person costs `charge` extra."""
        gains, value = gains_of(money), np.empty(len(self))
        for piece in pieces(len(self)):
            own = np.multiply(-charge, self.sums[PEOPLE][:, piece].sum(axis=0), out=value[piece])
            for key, outcome, factor in gains:
                own += factor * self.sums[key][outcome, piece]
        if not self.binned:
            return replace(self, value=value, ceiling=value)
        # A threshold inside a bin does best if it takes only the people who bring a gain.
        gain = np.zeros(len(self))
        for key, outcome, factor in gains:
            for name, sign in self.growing(key).items():
                gain[:-1] += max(sign * factor, 0) * np.diff(self.sums[name][outcome])
        return replace(self, value=value, ceiling=value + gain * self.before_bin)

    def threshold(self, rank: float, parts: Ints, scale: Scale) -> float:
        """Return a shortest decimal that cuts some parts as a rank does."""
        cuts = self.at(rank, parts)
        rejected = self.opens[cuts[cuts + 1 < self.first[parts + 1]] + 1].min(initial=math.inf)
        return _between(self.reach[cuts].max(), rejected, scale)

    def threshold_near(self, usual: float, rank: float, parts: Ints, scale: Scale) -> float:
        """Return a threshold that cuts some parts as a rank does, and others much as `usual` does.

        The threshold of exempt people also serves for groups that the policy has never seen.
        """
        cuts, usual_rank = self.at(rank, parts), rank_sign(scale) * scale.boundary(usual)
        made = self.at(usual_rank, parts)
        if np.array_equal(made, cuts):
            return usual
        ranks = np.r_[self.opens, self.reach]
        if (made < cuts).any():
            accepted = self.reach[cuts].max()
            return _between(accepted, ranks[ranks > accepted].min(initial=math.inf), scale)
        rejected = self.opens[cuts[cuts < made] + 1].min()
        return _between(ranks[ranks < rejected].max(), rejected, scale)


def rank_sign(scale: Scale) -> int:
    return 1 if scale.reverse else -1


def gains_of(money: Money) -> list[tuple[str, int, float]]:
    """Return what selecting people gains, as factors on some sums of one outcome each."""
    return [
        (PEOPLE if column is None else money_key(column), outcome, factor)
        for outcome, terms in zip((POSITIVE, NEGATIVE), money.gains, strict=True)
        for column, factor in terms.items()
        if factor
    ]


def _between(accepted: float, rejected: float, scale: Scale) -> float:
    if math.isinf(accepted) or math.isinf(rejected):
        return scale.nobody if math.isinf(accepted) else scale.everybody
    sign = rank_sign(scale)
    return scale.threshold_between(sign * float(accepted), sign * float(rejected))


def _steps_of_money(levels: Ladder, column: str) -> dict[str, Floats]:
    key = money_key(column)
    total = levels.sums[key]
    if levels.top is None and total.min(initial=0) >= 0:
        return {key: total}
    swing = np.abs(total)
    if levels.top is not None:
        # Cauchy-Schwarz bounds the sum of the absolute amounts in a bin.
        swing = np.maximum(swing, np.sqrt(levels.people * levels.sums[money_squared_key(column)]))
    return {key: total, _RISES + key: (swing + total) / 2, _FALLS + key: (swing - total) / 2}


def _alike_runs(sources: Ints, targets: Ints, lengths: Ints) -> Iterator[tuple[Any, Any]]:
    """Yield the places of runs in two arrays. Runs of one length come together, as a matrix.

    One sum over all the runs would be simpler, but a heavy part would then drown a light one in
    rounding error.
    """
    order = np.argsort(lengths, kind="stable")
    for alike in filter(len, np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1)):
        length, source, target = lengths[alike[0]], sources[alike], targets[alike]
        if len(alike) > length:
            yield source[:, None] + np.arange(length), target[:, None] + np.arange(length)
        else:
            for start, end in zip(source.tolist(), target.tolist(), strict=True):
                yield slice(start, start + length), slice(end, end + length)


def convex_hull(tp: Floats, fp: Floats) -> Ints:
    """Return the convex hull of a rising path. Its lower side is needed for poor scores."""
    if len(tp) < _LONG_PATH:
        return np.union1d(*_sides(tp, fp))
    near = _near_the_hull(tp, fp)
    return near.take(np.union1d(*_sides(tp[near], fp[near])))


def _near_the_hull(tp: Floats, fp: Floats) -> Ints:
    """Leave out the stretches of a path that lie well inside the hull of a sample of its points."""
    ends = np.r_[0 : len(tp) - 1 : _STRIDE, len(tp) - 1]
    end_tp, end_fp = tp[ends], fp[ends]
    sample = convex_hull(end_tp, end_fp)
    upper, lower = (sample[side] for side in _sides(end_tp[sample], end_fp[sample]))

    def height(side: Ints, people: Floats) -> Floats:
        return np.asarray(np.interp(people, end_tp[side] + end_fp[side], end_tp[side]))

    # A stretch reaches highest if its positives come first, and lowest if they come last.
    margin = 1e-9 * (tp[-1] + fp[-1])
    high = end_tp[1:] + margin >= height(upper, end_tp[1:] + end_fp[:-1])
    low = end_tp[:-1] - margin <= height(lower, end_tp[:-1] + end_fp[1:])
    inside = (ends[:-1][high | low, None] + np.arange(_STRIDE)).ravel()
    return np.append(inside[inside < len(tp) - 1], len(tp) - 1)


def _sides(tp: Floats, fp: Floats) -> list[Ints]:
    """Return the corners of the hull's upper side, and those of its lower side."""
    from scipy.optimize import isotonic_regression

    if len(tp) <= 2:
        return [np.arange(len(tp))] * 2
    more_tp = np.diff(tp)
    more_people = np.diff(fp) + more_tp
    if not more_people.all():
        moves = np.flatnonzero(np.r_[True, more_people > 0])
        return [moves[side] for side in _sides(tp[moves], fp[moves])]
    purity = np.divide(more_tp, more_people, out=more_tp)
    sides = []
    for increasing, turns in ((False, np.greater), (True, np.less)):
        corners = np.flatnonzero(np.r_[True, turns(purity[:-1], purity[1:]), True])
        corner_tp = np.diff(tp[corners])
        people = corner_tp + np.diff(fp[corners])
        fit = isotonic_regression(corner_tp / people, weights=people, increasing=increasing)
        sides.append(corners[fit.blocks])
    return sides
