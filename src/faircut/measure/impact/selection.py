"""Say who counts as selected: by a decision, a tier, a threshold or the median score."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.thresholds import Scale

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Selection:
    threshold: float
    scale: Scale
    tier: str | None = None
    median: float | None = None
    note: Message | None = None


def selections(tally: Tally, threshold: float | None, *, reverse: bool) -> list[Selection]:
    """There is one for each tier but the last, and otherwise only one."""
    if tiers := tally.layout.tiers:
        return [Selection(len(tiers) - 1 - at, Scale(), tier) for at, tier in enumerate(tiers[:-1])]
    if tally.layout.score is None:
        return [Selection(1, Scale())]
    if threshold is None:
        median, beyond = _beyond_median(tally, reverse)
        side = "below" if reverse else "above"
        note = Note(
            "selected_beyond_median",
            "Selected means scoring strictly {side} {median:number}, the median of everybody, "
            "unknown categories included.",
            side=side,
            median=median,
        )
        return [Selection(beyond, Scale(reverse), median=median, note=note)]
    side = "less" if reverse else "more"
    note = Note(
        "selected_at_threshold",
        "Selected means scoring {threshold:number} or {side}.",
        threshold=threshold,
        side=side,
    )
    return [
        Selection(
            threshold,
            tally.scale(reverse),
            note=note if math.isfinite(threshold) else None,
        )
    ]


def _beyond_median(tally: Tally, reverse: bool) -> tuple[float, float]:
    """Return the median score, and a threshold on the stored scores just beyond it."""
    ladder = tally.overall
    people = ladder.people.sum(axis=0)
    # The sums run from both ends, so that two halves which mirror each other come out equal.
    up_to, onwards = people.cumsum(), people[::-1].cumsum()[::-1]
    above = np.r_[onwards[1:], 0]
    whole = tally.layout.weight is None and not (people % 1).any()
    slack = 0 if whole else _ROUNDING * up_to[-1]
    level = int(np.argmax(up_to >= above - slack))
    lowest, highest = float(ladder.score[level]), float(ladder.highest[level])
    if up_to[level] <= above[level] + slack:  # Half of the people end here.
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
