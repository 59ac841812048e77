"""The median score of everybody, and the threshold that selects those strictly beyond it."""

import math
from fractions import Fraction

import numpy as np

from faircut.core.errors import InputError
from faircut.core.tally import Tally

_ROUNDING = 1e-12


def beyond_median(tally: Tally, reverse: bool) -> tuple[float, float]:
    """The threshold is for the stored scores as they are, float32 or not."""
    ladder = tally.overall
    people = ladder.people.sum(axis=0)
    # Summed from both ends, so that two halves which mirror each other come out equal.
    up_to, onwards = people.cumsum(), people[::-1].cumsum()[::-1]
    above = np.r_[onwards[1:], 0]
    whole = tally.layout.weight is None and not (people % 1).any()
    slack = 0 if whole else _ROUNDING * up_to[-1]
    level = int(np.argmax(up_to >= above - slack))
    lowest, highest = float(ladder.score[level]), float(ladder.highest[level])
    if up_to[level] <= above[level] + slack:  # half the people end here
        lower, upper = highest, float(ladder.score[level + 1])
    elif lowest == highest or (whole and not reverse and up_to[level] == above[level] + 1):
        lower = upper = highest
    elif whole and reverse and onwards[level] == up_to[level] - people[level] + 1:
        lower = upper = lowest
    else:
        raise InputError(
            "The median score falls inside a bin of this tally, so the people beyond it cannot be "
            "counted exactly. Give impact the data itself."
        )
    threshold = math.nextafter(upper, -math.inf) if reverse else math.nextafter(lower, math.inf)
    written = (str(np.float32(score)) if tally.float32 else repr(score) for score in (lower, upper))
    return float(sum(map(Fraction, written)) / 2), threshold
