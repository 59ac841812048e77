"""Thresholds and mixes of thresholds, whom they select, and the one that fills a capacity."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from faircut.core.arrays import Floats, Ints
from faircut.core.counts.ladder import Ladder
from faircut.core.counts.layout import LadderKey
from faircut.core.counts.packed import PackedLadders
from faircut.core.errors import InputError
from faircut.core.limits import Limit

# (threshold, share) pairs, strictest first, with shares that add to 1. A plain threshold is one
# pair. An infinite threshold selects nobody or everybody.
Rule: TypeAlias = tuple[tuple[float, float], ...]
# One rule for everybody, or a function that gives the rule of each ladder.
Rules: TypeAlias = Rule | Callable[[LadderKey], Rule]
# How a threshold is written in JSON, which has no infinity: a number, "nobody" or "everybody".
JsonThreshold: TypeAlias = float | str


def rule_of(rules: Rules, key: LadderKey) -> Rule:
    return rules(key) if callable(rules) else rules


@dataclass(frozen=True)
class Scale:
    """How scores are compared with a threshold."""

    reverse: bool = False
    float32: bool = False

    @property
    def nobody(self) -> float:
        return -math.inf if self.reverse else math.inf

    @property
    def everybody(self) -> float:
        return -self.nobody

    def written(self, threshold: float) -> JsonThreshold:
        return {self.nobody: "nobody", self.everybody: "everybody"}.get(threshold, threshold)

    def common(self, rules: Rules) -> JsonThreshold | None:
        """The threshold as it is written, if one serves everybody."""
        return None if callable(rules) or len(rules) > 1 else self.written(rules[0][0])

    def read(self, written: JsonThreshold) -> float:
        words: dict[JsonThreshold, float] = {"nobody": self.nobody, "everybody": self.everybody}
        return words.get(written) or float(written)

    def boundary(self, threshold: float) -> float:
        """The value to compare stored scores with, so a float32 acts as its shortest decimal."""
        if not self.float32 or abs(threshold) > float(np.finfo(np.float32).max):
            return threshold
        nearest = np.float32(threshold)
        decimal = float(str(nearest))
        if decimal > threshold if self.reverse else decimal < threshold:
            nearest = np.nextafter(nearest, np.float32(self.nobody))
        return float(nearest)

    def levels_below(self, packed: PackedLadders, thresholds: Floats) -> Ints:
        """Count each ladder's levels on the low side of its threshold, or of one for them all."""
        bounds = thresholds
        if self.float32:
            distinct, places = np.unique(thresholds, return_inverse=True)
            bounds = np.array(list(map(self.boundary, distinct.tolist())))[places]
        if len(bounds) < len(packed):
            thresholds, bounds = thresholds.repeat(len(packed)), bounds.repeat(len(packed))
        levels = packed.levels
        below = packed.count_below(levels.score, bounds, inclusive=self.reverse)
        if levels.top is not None:
            whole = packed.count_below(levels.top, bounds, inclusive=self.reverse)
            for at in np.flatnonzero(below != whole)[:1].tolist():
                self.selected_levels(packed.each[at], float(thresholds[at]))  # This refuses it.
        return below

    def selected_levels(self, ladder: Ladder, threshold: float) -> slice:
        """The levels that a threshold selects. It may not fall inside a bin."""
        boundary = self.boundary(threshold)
        side: Literal["left", "right"] = "right" if self.reverse else "left"
        by_lowest = by_highest = int(ladder.score.searchsorted(boundary, side))
        if ladder.top is not None:
            by_highest = int(ladder.top.searchsorted(boundary, side))
        if by_lowest != by_highest:
            low, high = ladder.score[by_highest], ladder.highest[by_highest]
            raise InputError(
                "The threshold {threshold:number} falls inside a bin of this tally, which holds "
                "the scores from {low:number} to {high:number}, so its counts would not be exact. "
                "Use the data itself, or count it again with this --threshold.",
                threshold=threshold,
                low=low,
                high=high,
            )
        return slice(0, by_lowest) if self.reverse else slice(by_lowest, len(ladder))

    def threshold_between(self, accepted: float, rejected: float) -> float:
        """A shortest decimal that selects the first score and not the second."""
        sign = -1.0 if self.reverse else 1.0
        high, low = sign * accepted, sign * rejected
        if self.float32:
            # The threshold must suit both the stored value and its decimal, so that a float64 copy
            # of the scores gets the same decisions.
            high = min(high, float(str(np.float32(high))))
            low = max(low, float(str(np.float32(low))))
        return sign * _shortest_decimal(low, high) + 0.0


def _shortest_decimal(low: float, high: float) -> float:
    """Of the decimals in (low, high] with the fewest places, the one nearest the middle."""
    middle = low / 2 + high / 2
    first_place = max(0, -math.floor(math.log10(max(abs(low), abs(high)))) - 1)
    for places in [0, *range(first_place, first_place + 19)]:
        for candidate in (round(middle, places), round(high, places)):
            if low < candidate <= high:
                return candidate
    return high


def places(capacity: float, people: float, *, whole: bool) -> float:
    """The most people who keep a capacity. Of `whole` people that is a whole number."""
    limit = Limit.capacity(capacity, people)
    return math.floor(limit.bound) if whole else limit.bound + limit.tolerance / 2


@dataclass(frozen=True)
class Top:
    """The most people that one threshold can select within a capacity."""

    threshold: float
    places: float
    selected: float
    # The people next in line, if they share a score and only some of them would fit.
    tied: float = 0
    tied_score: float = math.nan
    # The level of a bin that holds the last place. The threshold then stops short of it.
    open_bin: int | None = None


def top_of(ladder: Ladder, capacity: float, scale: Scale) -> Top:
    """The ladder is that of `Tally.ranked`, so people whom the rules select take places too."""
    order = slice(None, None, 1 if scale.reverse else -1)
    people = ladder.people.sum(axis=0)[order]
    reached = people.cumsum()
    whole = not (people % 1).any()
    room = places(capacity, float(reached[-1]), whole=whole)
    lowest, highest = ladder.score[order], ladder.highest[order]
    fewest, most = int(lowest[0] == scale.nobody), len(ladder) - int(lowest[-1] == scale.everybody)
    if fewest and not Limit("max", room).keeps(float(reached[0])):
        raise InputError(
            "--unscored='select' alone selects {people:amount} people, and --capacity has room "
            "for {room:amount}.",
            people=float(reached[0]),
            room=room,
        )
    taken = min(max(int(np.searchsorted(reached, room, side="right")), fewest), most)
    selected = float(reached[taken - 1]) if taken else 0.0
    if taken == most:
        return Top(scale.everybody, room, selected)
    best, worst = (lowest, highest) if scale.reverse else (highest, lowest)
    threshold = scale.nobody
    if taken > fewest:
        threshold = scale.threshold_between(float(worst[taken - 1]), float(best[taken]))
    if Limit("min", room).keeps(selected):
        return Top(threshold, room, selected)
    if lowest[taken] < highest[taken]:
        return Top(threshold, room, selected, open_bin=range(len(ladder))[order][taken])
    heads = ladder.heads.sum(axis=0)[order][taken]
    tied = float(people[taken]) if heads > 1 else 0
    return Top(threshold, room, selected, tied, float(best[taken]))
