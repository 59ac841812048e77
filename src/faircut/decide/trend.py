"""Carry the way that known outcomes follow the score over to the people who have none."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from faircut.core.arrays import Bools, Floats
from faircut.core.counts.ladder import (
    BLANK,
    KNOWN,
    NEGATIVE,
    PEOPLE,
    POSITIVE,
    WEIGHT_SQUARED,
    Ladder,
)
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.spelling import bin_names
from faircut.measure.intervals import critical_z, kish_size
from faircut.measure.slope import fit_lines
from faircut.options.goal import Goal
from faircut.schema.common import Estimate

WORSE_BY = (1, 2, 4)  # A result says what it becomes if the refused are so many times worse.
BAND = "(band of the champion)"  # This key column holds a person's band, in a challenge.
_FEWEST_OF_EACH_OUTCOME = 30
_LARGEST_LOG_ODDS = 30
_MOST_LEVELS = 20_000  # More scores than this are pooled with their neighbours for the fit.
_BANDS = 100  # A band spans at most one in so many of the blanks, and of the range of chances.
_OTHER_TRENDS = ("first other trend:", "second other trend:")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WithDecisions(Tally):
    """This tally also knows whom the recorded decisions selected."""

    by_decision: Tally  # These are the same people, with the decision as one more key column.
    were_selected: Bools  # This has an entry for each ladder of `by_decision`.


@dataclass(frozen=True)
class Trend:
    """The log odds of a positive outcome are a straight line in a score's place."""

    of_probabilities: bool  # The line is then in the score's own log odds.
    centre: float
    spread: float
    line: Floats  # These are the intercept and the slope.
    errors: Floats  # Each row moves the line by one standard error, independently of the other.

    @classmethod
    def of(cls, tally: Tally, goal: Goal) -> "Trend":
        """Fit the known outcomes, and refuse a trend that they do not bear out."""
        scores, people, squares = _known_outcomes(tally)
        sizes = np.nan_to_num(kish_size(people.sum(axis=1), squares.sum(axis=1)))
        if sizes.min() < _FEWEST_OF_EACH_OUTCOME:
            raise InputError(
                "A trend needs {needed} people with each outcome, and the data have "
                "{positive:amount} positive and {negative:amount} negative. Use --assume='worst'.",
                needed=_FEWEST_OF_EACH_OUTCOME,
                positive=float(sizes[POSITIVE]),
                negative=float(sizes[NEGATIVE]),
            )
        places = _log_odds(scores) if tally.has_probabilities else scores
        centre = float(np.average(places, weights=people.sum(axis=0)))
        spread = float(np.ptp(places)) or 1
        line, covariance = _logistic_fit((places - centre) / spread, people, squares)
        if tally.rows.repeated and tally.rows.ids:  # At worst, a person's rows are all alike.
            covariance *= max(tally.rows.used / tally.rows.ids, 1)
        slope = -line[1] if goal.reverse else line[1]
        if not slope > critical_z(goal.confidence) * np.sqrt(covariance[1, 1]):
            raise InputError(
                "The known outcomes show no clear and gradual trend with the score, or one that "
                "runs against it. Check --reverse, or use --assume='worst'."
            )
        errors = np.linalg.cholesky(covariance).T.astype(np.float64)
        return cls(tally.has_probabilities, centre, spread, line, errors)

    def places(self, scores: Floats) -> Floats:
        return (
            (_log_odds(scores) if self.of_probabilities else scores) - self.centre
        ) / self.spread

    def places_in(self, tally: Tally) -> Floats:
        """Return the place of each level's blanks. It is NaN for people with no score."""
        return self.places(blank_scores(tally))

    def chances(self, places: Floats, shift: Floats | float = 0) -> Floats:
        """Return the chance of a positive outcome, after a `shift` of its log odds."""
        return _chance(self.line[0] + self.line[1] * places + shift)

    def others(self) -> dict[str, "Trend"]:
        """Return the trends that lie a standard error away, by the prefix of their sums' keys."""
        return {
            prefix: replace(self, line=self.line + error)
            for prefix, error in zip(_OTHER_TRENDS, self.errors, strict=True)
        }


@dataclass(frozen=True)
class Bands(Trend):
    """The champion's trend in narrow ranges of its score, whose blanks take it at their mean.

    A tally of any other score can keep its people apart by band. So every candidate of a challenge
    is judged on the same assumed outcomes, and none by its own predictions.
    """

    formula: str  # This gives the champion's score.
    edges: tuple[float, ...]
    means: Floats

    @classmethod
    def of_champion(cls, champion: Tally, formula: str, goal: Goal) -> "Bands":
        trend, ladder = Trend.of(champion, goal), champion.scored.overall.with_blank_row()
        ladder = ladder.take(np.flatnonzero(ladder.people[BLANK]))
        people, places = ladder.people[BLANK], trend.places(_mean_of_blanks(ladder))
        steps = np.floor(_BANDS * np.array([people.cumsum() / people.sum(), trend.chances(places)]))
        firsts = 1 + np.flatnonzero(np.diff(steps).any(axis=0))
        edges = (ladder.highest[firsts - 1] + ladder.score[firsts]) / 2
        if not len(edges):  # Without an edge, each score would be a band of its own.
            return cls(
                **vars(trend),
                formula=formula,
                edges=(0.0,),
                means=np.full(2, places.mean() if len(places) else 0),
            )
        totals, sizes = np.add.reduceat([people * places, people], np.r_[0, firsts], axis=1)
        edges = np.where(edges > ladder.highest[firsts - 1], edges, ladder.score[firsts])
        return cls(
            **vars(trend), formula=formula, edges=tuple(edges.tolist()), means=totals / sizes
        )

    def places_in(self, tally: Tally) -> Floats:
        keys, column = tally.packed.key_codes, tally.layout.categories.index(BAND)
        by_name = dict(zip(bin_names(self.edges), self.means.tolist(), strict=True))
        places = np.array([by_name.get(str(name), np.nan) for name in keys.names[column]])
        return np.repeat(places[keys.codes[column]], tally.packed.lengths)


def widened_by(estimate: Estimate, others: Iterable[float], z: float) -> Estimate:
    """Add the trend's error to an interval, given its value under each of `Trend.others`."""
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return estimate
    value = estimate.value
    error = z * math.hypot(*(other - value for other in others))
    below, above = (math.hypot(end - value, error) for end in (estimate.low, estimate.high))
    return Estimate(value=value, low=value - below, high=value + above)


def under_other_trends(sums: Mapping[str, Floats]) -> Iterator[dict[str, Floats]]:
    """Yield some sums as they would be under each of `Trend.others`, if they carry those."""
    for prefix in _OTHER_TRENDS:
        if prefix + PEOPLE in sums:
            yield {key: sums.get(prefix + key, values) for key, values in sums.items()}


def blank_scores(tally: Tally) -> Floats:
    """Return the mean score of each level's people with a blank outcome, or NaN if it has none."""
    has_score = tally.has_score.repeat(tally.packed.lengths)
    return np.where(has_score, _mean_of_blanks(tally.packed.levels), np.nan)


def _mean_of_blanks(levels: Ladder) -> Floats:
    if levels.top is None:
        return levels.score
    people = np.where(levels.people[BLANK] > 0, levels.people[BLANK], 1)
    return np.asarray((levels.score_sums()[0][BLANK] / people).clip(levels.score, levels.top))


def _known_outcomes(tally: Tally) -> tuple[Floats, Floats, Floats]:
    """Return some scores, with the people of each outcome there and their squared weights."""
    levels = tally.packed.levels
    is_scored = tally.has_score.repeat(tally.packed.lengths)
    known = np.flatnonzero(levels.people[KNOWN].any(axis=0) & is_scored)
    scores = (levels.score[known] + levels.highest[known]) / 2
    people = levels.people[KNOWN].take(known, axis=1).astype(np.float64)
    squares = levels.sums.get(WEIGHT_SQUARED, levels.people)[KNOWN].take(known, axis=1)
    if len(known) <= _MOST_LEVELS:
        return scores, people, squares
    edges = np.unique(scores[:: len(known) // _MOST_LEVELS])
    pools = edges.searchsorted(scores) + edges.searchsorted(scores, "right")
    size = people.sum(axis=0)
    rows = size, size * scores, *people, *squares
    sums: Floats = np.array([np.bincount(pools, row) for row in rows], np.float64)
    sums = sums[:, sums[0] > 0]
    return (sums[1] / sums[0]).clip(scores.min(), scores.max()), sums[2:4], sums[4:]


def _logistic_fit(places: Floats, people: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """Return the line and its covariance, which is NaN if the fit has no maximum."""
    terms, size = np.array([np.ones(len(places)), places]), people.sum(axis=0)
    lines = np.array([[np.log(people[POSITIVE].sum() / people[NEGATIVE].sum())], [0]])
    levels = np.array([places, size, people[POSITIVE]])
    (is_settled,) = fit_lines(lines, np.array([True]), levels, np.array([len(places)]))
    line = lines[:, 0]
    chance = _chance(line @ terms)
    information = terms * (size * chance * (1 - chance)) @ terms.T
    if not (is_settled and np.linalg.det(information / size.sum()) > 1e-24):
        return line, np.full((2, 2), np.nan)
    inverse = np.linalg.inv(information)
    misses = squares[NEGATIVE] * chance**2 + squares[POSITIVE] * (1 - chance) ** 2
    sandwich = inverse @ (terms * misses @ terms.T) @ inverse
    # With few people the sandwich is often too small, so the model's own is a floor.
    own = inverse * squares.sum() / size.sum()
    return line, sandwich if sandwich[1, 1] > own[1, 1] else own


def _log_odds(chances: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        odds = np.log(chances / (1 - chances))
    return np.asarray(odds.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))


def _chance(log_odds: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-log_odds)))
