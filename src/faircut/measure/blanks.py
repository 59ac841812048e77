"""Find out how many outcomes are blank, and whether they are blank at random."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from faircut.core.counts.ladder import BLANK, KNOWN, WEIGHT_SQUARED, Ladder
from faircut.core.counts.tally import Tally
from faircut.measure.intervals import kish_size
from faircut.options.goal import Question
from faircut.schema.common import BlankOutcomes, Treatment, int_if_whole

# Blanks are not at random if their scores differ from the others' with a p-value under the first
# figure, and a Kolmogorov-Smirnov distance of at least the second.
_CHANCE, _LEAST_DISTANCE = 0.001, 0.05
# Each of these shares of blanks is tested against a half, with this error rate for all together.
_SHARES_TRIED, _FALSE_ALARMS = (0.52, 0.6, 0.75, 0.95), 0.05


def blank_outcomes(tally: Tally, question: Question) -> BlankOutcomes | None:
    """Describe the blank outcomes, or return None if every outcome is known."""
    if tally.layout.label is None or not (tally.has_blanks or tally.lost_rows):
        return None
    people = tally.packed.levels.people
    treatment: Treatment = "bounded"
    if question.drop_missing:
        treatment = "not_random" if blanks_follow_decision(tally) else "random"
    return BlankOutcomes(
        column=tally.layout.label,
        known=int_if_whole(people[KNOWN].sum()),
        blank=int_if_whole(people[BLANK:].sum()),
        treatment=treatment,
        lost_rows=tally.lost_rows,
    )


def blanks_follow_decision(tally: Tally) -> bool:
    """Say whether blank and known outcomes clearly lie at different scores or decisions.

    This is the Kolmogorov-Smirnov test, for everybody and in each group. It looks at every
    threshold, because the one that left outcomes blank need not be the one that is audited.
    """
    if not tally.has_blanks:
        return False
    orders = dict.fromkeys([tally, tally.ranked(False)])  # Blanks may follow the rules too.
    wholes = [ladder for order in orders for ladder in (order.overall, *order.groups.values())]
    ladders = [ladder for ladder in wholes if ladder.has_blanks]
    needed = math.log(2 * len(ladders) / _CHANCE)
    return any(are_apart(order.overall) for order in orders) or any(
        _evidence(ladder) > needed for ladder in ladders
    )


def blanks_are_selected(tally: Tally, reverse: bool) -> bool:
    """Say whether outcomes are mostly blank at the scores selected first, and not at the others."""
    people = tally.ranked(reverse).overall.with_blank_row().people[:, :: 1 if reverse else -1]
    known, blank = people[KNOWN].sum(axis=0).cumsum(), people[BLANK].cumsum()
    middle = blank.searchsorted(blank[-1] / 2)
    is_first = known[middle] < min(blank[middle], known[-1] / 2)
    return bool(is_first) and blanks_follow_decision(tally)


def are_apart(ladder: Ladder) -> bool:
    """Say whether some threshold parts all the known outcomes from all the blank ones."""
    known = np.flatnonzero(ladder.people[KNOWN].any(axis=0))
    blank = np.flatnonzero(ladder.people[BLANK:].any(axis=0))
    return bool(len(known) and len(blank) and (known[-1] < blank[0] or blank[-1] < known[0]))


def _evidence(ladder: Ladder) -> float:
    """Return about minus the log of the p-value, or 0 for a distance too small to matter."""
    sides = np.array([ladder.people[KNOWN].sum(axis=0), ladder.people[BLANK]])
    totals = sides.sum(axis=1)
    if not totals.all():
        return 0
    known, blank = sides.cumsum(axis=1) / totals[:, None]
    distance = float(np.abs(known - blank).max())
    squares = ladder.sums.get(WEIGHT_SQUARED)
    if squares is not None:
        squares = np.array([squares[KNOWN].sum(), squares[BLANK].sum()])
    sizes = kish_size(totals, squares)
    return 2 * distance**2 / float((1 / sizes).sum()) if distance >= _LEAST_DISTANCE else 0


class BlankRange(NamedTuple):
    """These are the people with the scores from `low` to `high`."""

    low: float
    high: float
    blank: float
    people: float

    @classmethod
    def of(cls, ladder: Ladder) -> "BlankRange":
        people = ladder.people
        ends = float(ladder.score[0]), float(ladder.highest[-1])
        return cls(*ends, float(people[BLANK:].sum()), float(people.sum()))


def mostly_blank_range(ladders: Iterable[Ladder]) -> tuple[int, BlankRange] | None:
    """Find a range of scores with more blanks than known outcomes, and the ladder that has it.

    Random blanks also come in short runs, so the excess must be more than chance would give.
    """
    searched = list(enumerate(ladders))
    starts = sum(len(ladder) for _, ladder in searched)
    needed = math.log(max(starts, 1) * len(_SHARES_TRIED) / _FALSE_ALARMS)
    for position, ladder in searched:
        if not ladder.has_blanks:
            continue
        seen = ladder.heads
        blank, known = seen[BLANK], seen[KNOWN].sum(axis=0)
        for share in _SHARES_TRIED[::-1]:
            gains = blank * math.log(2 * share) + known * math.log(2 * (1 - share))
            reached = np.r_[0, gains.cumsum()]
            rise = reached - np.minimum.accumulate(reached)
            if rise[stop := int(rise.argmax())] > needed:
                start = int(reached[:stop].argmin())
                return position, BlankRange.of(ladder.take(slice(start, stop)))
    return None
