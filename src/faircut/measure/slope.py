"""The calibration slope: the logistic regression of the outcome on the score's log odds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from faircut.core.arrays import Floats, Ints
from faircut.core.counts.ladder import PEOPLE, WEIGHT_SQUARED, Ladder

EXACT_LEVELS = 50_000
# More levels are pooled in these steps of the log odds, which moves a slope by about 0.0001.
_EDGES = np.r_[0, 5e-324, 1 / (1 + np.exp(np.linspace(36, -36, 14_401))), 1]
_MOST_STEPS = 40
_MOST_MOVED = 0.1
_CLOSE = 1e-9  # Newton's next step would be about the square of this.


class Levels(NamedTuple):
    """The people and their squared weights have a line for each outcome."""

    row: Ints
    score: Floats
    people: Floats
    squares: Floats
    reach: Floats  # The log odds of the people in a bin lie up to this far from those of its score.

    @classmethod
    def of(cls, ladder: Ladder, row: Ints | int, *, pooled: bool = False) -> "Levels":
        score, reach = ladder.score, np.zeros(1)
        if ladder.top is not None:
            score, pooled = (ladder.score + ladder.top) / 2, False
            with np.errstate(all="ignore"):
                reach = abs(_log_odds(np.array([ladder.score, ladder.top])) - _log_odds(score)).max(
                    0
                )
        keys = PEOPLE, WEIGHT_SQUARED if WEIGHT_SQUARED in ladder.sums else PEOPLE
        if pooled:
            starts = np.r_[0, score.searchsorted(_EDGES), len(score)]
            starts = starts[np.diff(starts, prepend=-1) > 0]
            score = score[(starts[:-1] + starts[1:] - 1) // 2]
            sums = [ladder.sums_from(starts[:-1], key) for key in keys]
        else:
            sums = [ladder.sums[key] for key in keys]
        return cls(
            np.broadcast_to(row, len(score)),
            score,
            sums[0],
            sums[1],
            np.broadcast_to(reach, len(score)),
        )


def _log_odds(score: Floats) -> Floats:
    return np.log(score / (1 - score))


def _adding(row: Ints, rows: int) -> Callable[[Floats], Floats]:
    """Make the function that adds up each row's levels, which lie together."""
    starts = np.flatnonzero(np.append(True, row[1:] != row[:-1])[: len(row)])
    met = row[starts]
    return lambda values: np.bincount(met, np.add.reduceat(values, starts), rows).astype(float)


def calibration_slopes(levels: Levels, rows: int) -> tuple[Floats, Floats, Floats]:
    """Return each row's slope, its sandwich error, and twice what bins move it at first order.

    It is NaN where the fit has no maximum, or bins could move it far. A score of exactly 0 or 1 has
    no log odds, and is left out.
    """
    inside = (levels.score > 0) & (levels.score < 1)
    row, score, squares = levels.row[inside], levels.score[inside], levels.squares[:, inside]
    negative, positive = levels.people[:, inside].astype(np.float64)
    odds, people = _log_odds(score), negative + positive
    total = _adding(row, rows)

    def newton(row: Ints, odds: Floats, people: Floats, positive: Floats) -> tuple[Floats, ...]:
        total = _adding(row, rows)
        chance = 1 / (1 + np.exp(-intercept[row] - slope[row] * odds))
        weight, residual = people * chance * (1 - chance), positive - people * chance
        size = total(weight)
        centre = total(weight * odds) / size
        distance = odds - centre[row]
        information = total(weight * distance**2)
        step = total(residual * distance) / information
        return step, total(residual) / size - centre * step, chance, weight, distance, information

    with np.errstate(all="ignore"):
        odds -= (total(people * odds) / total(people))[row]
        intercept, slope = np.log(total(positive) / total(negative)), np.zeros(rows)
        unsettled: list[Any] = [row, odds, people, positive]
        for _ in range(_MOST_STEPS):
            step, shift = newton(*unsettled)[:2]
            # A row stops by itself, so that its figures do not depend on the other rows.
            if not (moving := abs(step) + abs(shift) > _CLOSE).any():
                break
            intercept[moving] += shift[moving]
            slope[moving] += step[moving]
            if not (kept := moving[unsettled[0]]).all():
                unsettled = [values[kept] for values in unsettled]
        step, shift, chance, weight, distance, information = newton(row, odds, people, positive)
        spread = total((squares[0] * chance**2 + squares[1] * (1 - chance) ** 2) * distance**2)
        # In a small group the sandwich is often too small, so the model's own variance is a floor.
        floor = information * total(squares.sum(axis=0)) / total(people)
        error = np.sqrt(np.maximum(spread, floor)) / information
        is_fitted = (abs(step) <= _CLOSE) & (information > 1e-12 * total(people))
        pull = positive * (1 - chance) + negative * chance + abs(slope[row] * weight * distance)
        moved = 2 * total(pull * levels.reach[inside]) / information
    return np.where(is_fitted & (moved < _MOST_MOVED), slope + step, np.nan), error, moved
