"""Carry the way that known outcomes follow the score over to the people who have none."""

import numpy as np

from faircut.core.arrays import Floats
from faircut.core.counts.ladder import KNOWN, NEGATIVE, PEOPLE, POSITIVE, WEIGHT_SQUARED
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.measure.intervals import critical_z, kish_size
from faircut.measure.slope import Levels, calibration_slopes
from faircut.options.goal import Goal

_FEWEST_OF_EACH_OUTCOME = 30
_LARGEST_LOG_ODDS = 30


def chances_by_trend(tally: Tally, goal: Goal, scores: Floats) -> Floats:
    """Return the chance of a positive outcome at these scores, for people who were refused."""
    from scipy.optimize import brentq
    from scipy.special import expit, logit

    ladder = tally.scored.overall
    ladder = ladder.take(np.flatnonzero(ladder.people[KNOWN].any(axis=0)))
    people = ladder.people[KNOWN].astype(np.float64)
    squares = ladder.sums.get(WEIGHT_SQUARED, ladder.sums[PEOPLE])[KNOWN]
    sizes = np.nan_to_num(kish_size(people.sum(axis=1), squares.sum(axis=1)))
    if sizes.min() < _FEWEST_OF_EACH_OUTCOME:
        raise InputError(
            "A trend needs {needed} people with each outcome, and the data have {positive:amount} "
            "positive and {negative:amount} negative. Use --assume='worst'.",
            needed=_FEWEST_OF_EACH_OUTCOME,
            positive=float(sizes[POSITIVE]),
            negative=float(sizes[NEGATIVE]),
        )
    known = (ladder.score + ladder.highest) / 2
    if tally.has_probabilities:
        known, scores = (
            logit(side).clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS) for side in (known, scores)
        )
    # The regression is on log odds, so the known scores are put on a short stretch of that scale.
    known, scores = ((side - known[0]) / (np.ptp(known) or 1) for side in (known, scores))
    levels = Levels(expit(known), people, squares, np.zeros(len(known)))
    (slope,), (error,), _ = calibration_slopes(levels, np.array([0]))
    if not (-slope if goal.reverse else slope) > critical_z(goal.confidence) * error:
        raise InputError(
            "The known outcomes show no clear and gradual trend with the score, or one that runs "
            "against it. Check --reverse, or use --assume='worst'."
        )
    reach = abs(slope) + _LARGEST_LOG_ODDS
    intercept = brentq(
        lambda level: people.sum(axis=0) @ expit(level + slope * known) - people[POSITIVE].sum(),
        -reach,
        reach,
    )
    # Where being selected is adverse, the positive outcome is the bad one.
    worse = np.log(goal.worse_by or 1) * (1 if goal.adverse else -1)
    return np.asarray(expit(intercept + slope * scores + worse))
