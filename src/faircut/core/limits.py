"""The Limit: the one answer to whether a rate, a capacity or a budget holds."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal, TypeAlias

from faircut.core.outcome import Verdict

Kind: TypeAlias = Literal["gap", "ratio", "min", "max"]

# Floats carry rounding error, so they may pass a limit by this share of it, or of 1 if that is
# more. However large a total is, it may not pass by a cent. A Fraction is compared exactly.
TOLERANCE = 1e-9
_HALF_A_CENT = 0.005


@lru_cache(maxsize=256)
def exact(limit: float) -> Fraction:
    """The number that was meant: 0.8 is 4/5, and the float nearest 1/3 is 1/3."""
    simple = Fraction(limit).limit_denominator(10**6)
    return simple if float(simple) == limit else Fraction(repr(limit))


@dataclass(frozen=True)
class Limit:
    """An inclusive bound on a gap, a ratio, a lowest value or a highest value.

    The values may be floats, Fractions or arrays of floats. NaN keeps no limit and breaks none.
    """

    kind: Kind
    bound: float

    @classmethod
    def budget(cls, most: float) -> "Limit":
        return cls("max", most)

    @classmethod
    def capacity(cls, capacity: float, people: float) -> "Limit":
        """A limit on the people selected. A capacity above 1 is their number, else their share."""
        return cls("max", capacity if capacity > 1 else float(exact(capacity) * Fraction(people)))

    @property
    def is_ceiling(self) -> bool:
        return self.kind in ("gap", "max")

    @property
    def tolerance(self) -> float:
        # Among trillions, the order of a sum changes it by more than half a cent.
        rounding = 16 * math.ulp(self.bound)
        return min(TOLERANCE * max(abs(self.bound), 1), max(_HALF_A_CENT, rounding))

    def excess(self, lowest: Any, highest: Any) -> Any:
        """How far the lowest and highest of some values go past the bound. It is linear in both."""
        bound = exact(self.bound) if isinstance(lowest, Fraction) else self.bound
        if self.kind == "gap":
            return highest - lowest - bound
        if self.kind == "ratio":
            return bound * highest - lowest
        return bound - lowest if self.kind == "min" else highest - bound

    def kept_between(self, lowest: Any, highest: Any) -> Any:
        """Whether the lowest and highest of some values keep the limit. Zeros keep any ratio."""
        excess = self.excess(lowest, highest)
        return excess <= (0 if isinstance(excess, Fraction) else self.tolerance)

    def keeps(self, figure: Any) -> Any:
        """Whether a gap, a ratio, a rate or a total keeps the limit."""
        if self.kind == "gap":
            return self.kept_between(-figure, 0)
        return self.kept_between(figure, 1 if self.kind == "ratio" else figure)

    def broken_by(self, figure: float | None) -> bool:
        return figure is not None and not math.isnan(figure) and not self.keeps(figure)

    def verdict(self, low: float | None, high: float | None, *, complete: bool = True) -> Verdict:
        """Pass if all of an interval keeps the limit, and fail if none of it does.

        An end of None is unbounded. Unless everybody was judged, it is not `complete` and cannot
        pass.
        """
        ends = -math.inf if low is None else low, math.inf if high is None else high
        best, worst = ends if self.is_ceiling else ends[::-1]
        if self.broken_by(best):
            return "fail"
        return "pass" if complete and self.keeps(worst) else "inconclusive"


FOUR_FIFTHS_RULE = Limit("ratio", 0.8)
