"""The bins of scores, for numpy and in Spark's SQL.

Between -1 and 1 bins are even in the log odds, and beyond that in the logarithm, so they suit
probabilities piled at either end as well as points from 300 to 850. The grid does not depend
on the data, and a finer one splits the bins of a coarser one, so tallies add bin by bin. Stored
tallies have these bins, and would add to other ones only by running all of them together.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from faircut.core.arrays import Floats, Ints, pieces
from faircut.core.errors import InputError
from faircut.core.thresholds import Scale

Span: TypeAlias = tuple[float, float]  # A range of scores includes both of its ends.
_PER_LOG_ODDS, _PER_LOG = 128, 2048
_LEAST_LOG_ODDS, _MOST_LOG_ODDS = -746, 37  # No double between 0 and 1 lies beyond these.
_ZOOM = 128
_TINY = 5e-324
_FEW_CUTS = 16


class Split(NamedTuple):
    """A range that is cut at each multiple of a width, which is a power of two."""

    low: float
    high: float
    width: float

    @classmethod
    def into(cls, low: float, high: float, parts: int) -> "Split":
        power = math.floor(math.log2(high - low) - math.log2(parts))
        return cls(low, high, max(2.0**power, _TINY))

    @property
    def origin(self) -> float:
        return math.floor(self.low / self.width) * self.width


@dataclass(frozen=True)
class Grid:
    """A bin's number is a sum of steps that rise with the score, so any step begins a new bin."""

    cuts: tuple[float, ...] = ()  # A bin begins at each of these scores.
    fineness: float = 1.0  # This is a power of two. The bins are so many times finer.
    splits: tuple[Split, ...] = ()

    @classmethod
    def exact_at(cls, thresholds: Sequence[float], fineness: float) -> "Grid":
        """Keep counts exact at each threshold, in either direction and for either precision."""
        cuts = set()
        for threshold in filter(math.isfinite, (0.5, *thresholds)):
            for float32 in (False, True):
                cuts.add(Scale(False, float32).boundary(threshold))
                cuts.add(math.nextafter(Scale(True, float32).boundary(threshold), math.inf))
        return cls(tuple(sorted(filter(math.isfinite, cuts))), fineness)

    def coarser(self) -> "Grid":
        if self.fineness < 2**-17:
            raise InputError("There are too many groups and thresholds to count so many rows.")
        return replace(self, fineness=self.fineness / 8)

    def zoomed(self) -> "Grid":
        splits = [split._replace(width=max(split.width / _ZOOM, _TINY)) for split in self.splits]
        return replace(self, fineness=self.fineness * _ZOOM, splits=tuple(splits))

    @property
    def _scales(self) -> tuple[float, int, float, int]:
        """Return the bins to a unit and the number of the bin at 0, below 1 and from there on."""
        inner = _PER_LOG_ODDS * self.fineness
        middle = 1 + math.ceil(-_LEAST_LOG_ODDS * inner)
        return (
            inner,
            middle,
            _PER_LOG * self.fineness,
            1 + middle + math.ceil(_MOST_LOG_ODDS * inner),
        )

    def bins(self, score: Floats) -> Ints:
        found = np.empty(len(score), np.int64)
        with np.errstate(divide="ignore", invalid="ignore"):
            for piece in pieces(len(score)):
                found[piece] = self._bins(score[piece])
        return found

    def _bins(self, score: Floats) -> Floats:
        inner, middle, outer, edge = self._scales
        lowest = score.min()
        size = np.abs(score) if lowest < 0 else score
        bins = 1 - size
        np.log(np.divide(size, bins, out=bins), out=bins)
        bins *= inner
        np.floor(bins, out=bins)
        bins += middle
        if size.max() >= 1:
            bins = np.where(size < 1, bins, np.floor(np.log(size) * outer) + edge)
        if lowest <= 0:
            bins = np.copysign(bins.clip(0), score)
        if len(self.cuts) > _FEW_CUTS:
            bins += np.searchsorted(self.cuts, score, side="right")
        else:
            bins += sum((score >= cut).view(np.uint8) for cut in self.cuts)
        for split in self.splits:
            bins += np.floor((score.clip(split.low, split.high) - split.origin) / split.width)
        return bins

    def sql(self, score: str) -> str:
        """Write `bins` in SQL."""
        inner, middle, outer, edge = self._scales
        size = f"abs({score})"
        steps = [
            f"signum({score}) * CASE WHEN {score} = 0 THEN 0 "
            f"WHEN {size} < 1 THEN floor(ln({size} / (1 - {size})) * {literal(inner)}) + {middle} "
            f"ELSE floor(ln({size}) * {literal(outer)}) + {edge} END",
            choice_sql(score, self.cuts, list(map(str, range(len(self.cuts) + 1)))),
        ]
        for split in self.splits:
            inside = f"least(greatest({score}, {literal(split.low)}), {literal(split.high)})"
            steps.append(f"floor(({inside} - {literal(split.origin)}) / {literal(split.width)})")
        return " + ".join(steps)


def literal(value: float) -> str:
    """Write a double in SQL. Without an exponent, Spark would read it as a decimal."""
    text = repr(float(value))
    return f"({text})" if "e" in text else f"({text}e0)"


def choice_sql(value: str, cuts: Sequence[float], choices: Sequence[str]) -> str:
    """Write a binary search in SQL that picks the choice for the range that holds the value."""
    if not cuts:
        return choices[0]
    middle = len(cuts) // 2
    above = choice_sql(value, cuts[middle + 1 :], choices[middle + 1 :])
    below = choice_sql(value, cuts[:middle], choices[: middle + 1])
    return f"CASE WHEN {value} >= {literal(cuts[middle])} THEN {above} ELSE {below} END"
