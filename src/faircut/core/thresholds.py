"""Thresholds and mixes of thresholds, and whom they select."""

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
