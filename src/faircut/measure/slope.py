"""The calibration slope: the logistic regression of the outcome on the score's log odds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints
from faircut.core.counts.ladder import PEOPLE, WEIGHT_SQUARED, Ladder

_EXACT_LEVELS = 50_000
# More levels are pooled in these steps of the log odds, which moves a slope by about 0.0001.
_EDGES = np.r_[0, 5e-324, 1 / (1 + np.exp(np.linspace(36, -36, 14_401))), 1]
_MOST_STEPS = 40
_MOST_MOVED = 0.1
_CLOSE = 1e-5  # Newton's next step would be about the square of this.


class Levels(NamedTuple):
    """The people and their squared weights have a line for each outcome."""

    score: Floats
    people: Floats
    squares: Floats
    reach: Floats  # The log odds of the people in a bin lie up to this far from those of its score.

    @classmethod
    def of(cls, ladder: Ladder) -> "Levels":
        score, reach = ladder.score, np.zeros(len(ladder))
        if ladder.top is not None:
            score = (ladder.score + ladder.top) / 2
            with np.errstate(all="ignore"):
                ends = _log_odds(np.array([ladder.score, ladder.top]))
                reach = abs(ends - _log_odds(score)).max(axis=0)
        return cls(score, ladder.people, ladder.sums.get(WEIGHT_SQUARED, ladder.people), reach)

    @classmethod
    def of_row(cls, ladders: Sequence[Ladder]) -> "Levels":
        if sum(map(len, ladders)) > _EXACT_LEVELS and ladders[0].top is None:
            ladders = [ladder.remembered(_pooled) for ladder in ladders]
        return cls.joined(map(cls.of, ladders))

    @classmethod
    def joined(cls, several: Iterable["Levels"]) -> "Levels":
        return cls._make(np.concatenate(part, axis=-1) for part in zip(*several, strict=True))


def _pooled(ladder: Ladder) -> Ladder:
    ends = np.r_[0, ladder.score.searchsorted(_EDGES), len(ladder)]
    ends = ends[np.diff(ends, prepend=-1) > 0]
    keys = ladder.sums.keys() & {PEOPLE, WEIGHT_SQUARED}
    sums = {key: ladder.sums_from(ends[:-1], key) for key in keys}
    return Ladder(ladder.score[(ends[:-1] + ends[1:] - 1) // 2], sums)


def _log_odds(score: Floats) -> Floats:
    return np.log(score / (1 - score))


@np.errstate(all="ignore")
def calibration_slopes(levels: Levels, starts: Ints) -> Floats:
    """Return each row's slope, its sandwich error, and twice what bins move it at first order.

    The levels of the rows begin at `starts`. A slope is NaN where the fit has no maximum, or bins
    could move it far. A score of exactly 0 or 1 has no log odds, and is left out.
    """
    lengths = np.append(starts[1:], len(levels.score)) - starts
    score, sides, squares, reach = levels
    if not (inside := (score > 0) & (score < 1)).all():
        score, reach = np.where(inside, score, 0.5), np.where(inside, reach, 0)
        sides, squares = sides * inside, squares * inside

    def total(values: Floats) -> Floats:
        return np.add.reduceat(values, starts, axis=-1)

    (negative, positive), outcomes, odds = sides, total(sides), _log_odds(score)
    people, everybody = negative + positive, outcomes[0] + outcomes[1]
    odds -= (total(people * odds) / everybody).repeat(lengths)
    # Where some cut parts the outcomes, a steeper line always fits better.
    present = odds * (sides / sides)
    overlap = np.fmin.reduceat(present, starts, 1) < np.fmax.reduceat(present, starts, 1)[::-1]
    line = np.array([np.log(outcomes[1] / outcomes[0]), np.zeros(len(starts))])
    is_fitted = fit_lines(
        line, overlap[0] & overlap[1], np.array([odds, people, positive]), lengths
    )

    chance = _chances(line, odds, lengths)
    weight = people * chance * (1 - chance)
    distance = odds - (total(weight * odds) / total(weight)).repeat(lengths)
    information = total(weight * distance**2)
    slope = line[1] + total((positive - people * chance) * distance) / information
    spread = total((squares[0] * chance**2 + squares[1] * (1 - chance) ** 2) * distance**2)
    # In a small group the sandwich is often too small, so the model's own variance is a floor.
    floor = information * total(squares[0] + squares[1]) / everybody
    error = np.sqrt(np.maximum(spread, floor)) / information
    moved = np.zeros(len(starts))
    if reach.any():
        tilt = abs(slope.repeat(lengths) * weight * distance)
        pull = positive * (1 - chance) + negative * chance + tilt
        moved = 2 * total(pull * reach) / information
    is_fitted &= (information > 1e-12 * everybody) & (moved < _MOST_MOVED)
    return np.array([np.where(is_fitted, slope, np.nan), error, moved])


def _chances(line: Floats, odds: Floats, lengths: Ints) -> Floats:
    intercept, slope = (-line).repeat(lengths, axis=1)
    return np.asarray(1 / (1 + np.exp(intercept + slope * odds)))


@np.errstate(all="ignore")
def fit_lines(line: Floats, moving: Bools, levels: Floats, lengths: Ints) -> Bools:
    """Move the intercept and slope of some rows by Newton's method, and say which of them settle.

    The `levels` have a line each for the place, the people and the positive. A row stops by
    itself, so that its figures do not depend on the other rows.
    """
    rows, is_settled = np.arange(len(lengths)), np.zeros(len(lengths), np.bool_)
    for _ in range(_MOST_STEPS):
        if not moving.all():
            levels = levels.compress(moving.repeat(lengths), axis=1)
            rows, lengths = rows[moving], lengths[moving]
        if not len(rows):
            break
        odds, people, positive = levels
        chance = _chances(line[:, rows], odds, lengths)
        expected = people * chance
        weight, residual = expected * (1 - chance), positive - expected
        leverage, starts = weight * odds, lengths.cumsum() - lengths
        terms = weight, leverage, leverage * odds, residual, residual * odds
        size, first, second, excess, lean = (np.add.reduceat(term, starts) for term in terms)
        centre = first / size
        step = (lean - centre * excess) / (second - centre * first)
        shift = excess / size - centre * step
        line[:, rows] += shift, step
        moved = abs(step) + abs(shift)
        is_settled[rows], moving = moved <= _CLOSE, moved > _CLOSE
    return is_settled
