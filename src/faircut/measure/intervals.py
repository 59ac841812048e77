"""The model of variance, and intervals for proportions, means, differences and ratios.

Every estimate has an effective size: how many unweighted people would give it the same variance.
The intervals and tests need nothing else, and `Sample` works it out. Where people have several
rows, it is then divided by their `design_effect`.
"""

from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple, TypeAlias

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, divide
from faircut.core.counts.replicates import REPLICATES

Bounds: TypeAlias = tuple[Floats, Floats]

# A cell's own weights count for half once it has this many rows, times the squared coefficient of
# variation of the weights inside cells.
_ROWS_TO_TRUST = 4
_REPLICATES_TO_TRUST = 1  # With errors in so many, a measured design effect counts for half.
LIGHTEST = 1e-6  # No cell is taken to be lighter than this share of the usual weight.


def kish_size(people: Floats | float, squares: Floats | float | None) -> Floats:
    """Return the effective size for a figure that has nothing to do with the weights."""
    people = np.asarray(people)
    if squares is None:
        return people
    return np.asarray(people * (people / np.where(np.greater(squares, 0), squares, np.inf)))


def squared_shares(people: Floats) -> Floats:
    """Return the sum of each person's squared share of the rows, from the rows of each replicate.

    People fall into replicates at random, so those differ in size just as much as people do.
    """
    shares = divide(people, people.sum(axis=-1, keepdims=True))
    return np.asarray(((shares**2).sum(axis=-1) * REPLICATES - 1) / (REPLICATES - 1))


def design_effect(
    errors: Floats, people: Floats, variance: Floats, size: Floats, reach: Floats | float = 0
) -> Floats:
    """Return how many times its variance an estimate has because people have several rows.

    The last axis of `errors`, which add up to 0, and of `people` is the replicate. Independent
    rows would give this `variance` and effective `size`. The jackknife measures the effect, and
    Student's t allows for its own error. At the most all the rows of a person are alike, and the
    fewer replicates show any error, the nearer to that it is taken to be. It is never less than
    what one more person would add, whose rows all lay as far as `reach` from the estimate.
    """
    typical_share = squared_shares(people)
    most = np.fmax(size * typical_share, 1)
    with np.errstate(all="ignore"):
        shares = people / people.sum(axis=-1, keepdims=True)
        squares, crowding = (errors / (1 - shares)) ** 2, (shares**2).sum(axis=-1)
        measured = squares.sum(axis=-1) * (1 - crowding) / variance
        freedom = crowding**2 / (shares**4).sum(axis=-1) - 1  # This is Satterthwaite's.
        z_squared = critical_z(0.95) ** 2
        measured *= freedom * np.expm1(z_squared / np.maximum(freedom - 0.5, 0)) / z_squared
        measured = np.maximum(measured, (reach * typical_share) ** 2 / variance)
        showing = np.nan_to_num(squares.sum(axis=-1) ** 2 / (squares**2).sum(axis=-1))
        trust = showing / (showing + _REPLICATES_TO_TRUST)
    return np.asarray(np.fmin(np.maximum(measured, 1), most) ** trust * most ** (1 - trust))


def mean_design_effect(
    totals: Floats, people: Floats, spread: Floats, size: Floats, reach: Floats | float = 0
) -> Floats:
    """Return that of a mean, from each replicate's totals. One row has the variance `spread`."""
    everybody = people.sum(axis=-1, keepdims=True)
    mean = divide(totals.sum(axis=-1, keepdims=True), everybody)
    errors = divide(totals - mean * people, everybody)
    return design_effect(errors, people, divide(spread, size), size, reach)


def rate_design_effect(hits: Floats, people: Floats, spread: Floats, size: Floats) -> Floats:
    """Return that of a proportion, whose rarer outcome lies furthest from it."""
    reach = 0.5 + np.sqrt(np.maximum(0.25 - spread, 0))
    return mean_design_effect(hits, people, spread, size, reach)


class Sample(NamedTuple):
    """These are the sums of some cells, along the first axis. Only weights give the last two."""

    people: Floats
    squares: Floats | None = None
    rows: Floats | None = None

    @property
    def kish_size(self) -> Floats:
        squares = None if self.squares is None else self.squares.sum(axis=0)
        return kish_size(self.people.sum(axis=0), squares)

    def size(self, variance: Floats, heavier: Floats | float = 1) -> Floats:
        """Return the effective size of a figure, which has `variance` from each cell.

        That is the variance if nobody were weighted, on any scale. Each cell's weights then say
        how much more it adds. An empty cell is taken to be so many times `heavier` than the rest.
        """
        people, squares, rows = self
        if squares is None:
            return self.kish_size
        pooled = divide(squares.sum(axis=0), people.sum(axis=0))
        weights = np.where(people > 0, divide(squares, people), pooled * heavier)
        if rows is not None:
            # Where weights also vary inside cells, a cell of few rows may have missed heavy ones.
            between = np.nansum(people * divide(people, rows), axis=0)
            doubt = _ROWS_TO_TRUST * np.maximum(divide(squares.sum(axis=0), between) - 1, 0)
            weights = np.fmax(weights, divide(rows * weights + doubt * pooled, rows + doubt))
        weights = np.maximum(weights, LIGHTEST * pooled)
        weight = divide((variance * weights).sum(axis=0), variance.sum(axis=0))
        return np.where(np.isnan(weight), self.kish_size, people.sum(axis=0) / weight)

    def trials(self, heavier: Floats | float = 1) -> Floats:
        """Return the effective size of a proportion, whose two cells are its hits and misses."""
        return self.size(self.people[::-1], heavier)


@lru_cache(maxsize=256)
def critical_z(confidence: float, comparisons: int = 1) -> float:
    """Return the z at which so many two-sided intervals hold at once (Bonferroni)."""
    return max(-NormalDist().inv_cdf((1 - confidence) / (2 * max(comparisons, 1))), 1e-12)


class ConfidenceLevel(NamedTuple):
    """This sets how wide intervals are. Each field is for all the estimates, or one for each."""

    z: Floats | float
    # Conservative bounds allow for the skew of small counts, where Wilson's are too narrow.
    conservative: Bools | bool = False
    # Intervals are computed as if there were this many times the people, at the same rates.
    growth: Floats | float = 1.0

    @classmethod
    def of(cls, confidence: float, comparisons: int = 1) -> "ConfidenceLevel":
        """More than one comparison needs the conservative bounds."""
        return cls(critical_z(confidence, comparisons), comparisons > 1)

    def share(self, share: Floats, trials: Floats) -> Bounds:
        """Return Wilson's interval, widened to a near-exact one if conservative. NaN gives NaN."""
        sides = np.array([share, 1 - share])
        trials = trials * self.growth
        lower = _wilson_lower(sides, trials, self.z)
        if self.conservative is not False:
            exact = np.minimum(lower, _beta_lower(sides, trials, self.z))
            lower = np.where(self.conservative, exact, lower)
        return np.minimum(lower[0], share), np.maximum(1 - lower[1], share)

    def margin(self, error: Floats | float, pull: Floats | float) -> Floats:
        """Return how far a true mean may lie to one side of a mean with this standard error.

        As in Wilson's interval the variance is that at the bound, so outcomes too rare to have
        been seen still count. `pull` is how far one more extreme person would move the mean.
        """
        square = self.z**2 / self.growth
        half = square * pull / 2
        return np.asarray(half + np.hypot(half, square**0.5 * error))


def _wilson_lower(share: Floats, trials: Floats, z: Floats | float) -> Floats:
    twice = 2 * share * trials
    return twice * share / (twice + z * z + z * np.sqrt(z * z + 2 * twice * (1 - share)))


def _beta_lower(share: Floats, trials: Floats, z: Floats | float) -> Floats:
    """Approximate a bound between Jeffreys' and Clopper-Pearson's, by Paulson's formula."""
    hits, misses = share * trials + 0.25, (1 - share) * trials + 0.75
    hit_variance, miss_variance = 1 / (9 * hits), 1 / (9 * misses)
    hit_mean, miss_mean = 1 - hit_variance, 1 - miss_variance
    room = np.maximum(hit_mean**2 - z * z * hit_variance, 0)
    spread = np.sqrt(room * miss_variance + miss_mean**2 * hit_variance)
    scaled = hits * (room / (hit_mean * miss_mean + z * spread)) ** 3
    return scaled / (scaled + misses)


class Overlap(NamedTuple):
    """Estimates of one pool rest on the same people. Each has its correlation with each member."""

    pool: Ints
    member: Ints
    correlations: Floats

    def take(self, rows: Ints | slice) -> "Overlap":
        return Overlap(self.pool[rows], self.member[rows], self.correlations[rows])

    def correlation(self, other: "Overlap") -> Floats:
        found = np.take_along_axis(self.correlations, other.member[..., None], -1)[..., 0]
        return np.where(self.pool == other.pool, found, 0)


class Intervals(NamedTuple):
    """These are estimates with their usual bounds and their outer, conservative ones."""

    value: Floats
    low: Floats
    high: Floats
    outer_low: Floats
    outer_high: Floats
    overlap: Overlap | None = None

    def take(self, rows: Ints | slice) -> "Intervals":
        """The rows may have two axes, so that broadcasting makes every ordered pair."""
        value, low, high = self.value[rows], self.outer_low[rows], self.outer_high[rows]
        usual = (low, high) if self.low is self.outer_low else (self.low[rows], self.high[rows])
        return Intervals(value, *usual, low, high, self.overlap and self.overlap.take(rows))

    def swapped(self) -> "Intervals":
        """Turn round pairs of estimates, which lie along the first axis."""
        return self.take(slice(None, None, -1))


def difference_lower(first: Intervals, second: Intervals) -> Floats:
    """Return Newcombe's lower bound of first - second.

    Where one estimate is much the less certain, the difference has its lopsided tail, and its
    conservative bound takes over.
    """
    if first.overlap and second.overlap:
        below, above = first.value - first.outer_low, second.outer_high - second.value
        square = below**2 + above**2 - 2 * first.overlap.correlation(second.overlap) * below * above
        return np.asarray(first.value - second.value - np.sqrt(np.maximum(square, 0)))
    below, above = first.value - first.low, second.high - second.value
    margin = np.sqrt(below**2 + above**2)
    if first.low is not first.outer_low or second.high is not second.outer_high:
        np.maximum(margin, first.value - first.outer_low - above / 4, out=margin)
        np.maximum(margin, second.outer_high - second.value - below / 4, out=margin)
    return np.asarray(first.value - second.value - margin)


def ratio_lower(first: Intervals, second: Intervals) -> Floats:
    """Return the MOVER lower bound of first / second, which is 0 where first may be 0."""
    low, high = np.maximum(first.outer_low, 0), second.outer_high
    top = low * (2 * first.value - low)
    product = first.value * second.value
    if first.overlap and second.overlap:
        correlation = first.overlap.correlation(second.overlap)
        product -= correlation * (first.value - low) * (high - second.value)
    root = np.sqrt(np.maximum(product**2 - top * (high * (2 * second.value - high)), 0))
    bottom = product + root
    return np.asarray(np.divide(top, bottom, out=np.zeros_like(bottom), where=bottom > 0))


def differences(first: Intervals, second: Intervals, value: Floats) -> Floats:
    """Return the differences, whose `value` the caller has, with their lower and upper bounds."""
    low, high = difference_lower(first, second), 0.0 - difference_lower(second, first)
    return np.array([value, np.minimum(low, value), np.maximum(high, value)])


def ratios(first: Intervals, second: Intervals, value: Floats) -> Floats:
    """Return the ratios, whose `value` the caller has, with their lower and upper bounds."""
    with np.errstate(all="ignore"):
        low, high = ratio_lower(first, second), 1 / ratio_lower(second, first)
    return np.array([value, np.fmin(low, value), np.fmax(high, value)])


def shares_differ(shares: Floats, trials: Floats, z: Floats | float) -> Bools:
    """Say whether the N - 1 chi-square test tells apart the two proportions of the first axis."""
    (first, second), (size, other) = shares, trials
    people = size + other
    rate = (first * size + second * other) / people
    excess = (first - second) ** 2 * (size / people) * (other / people) * (people - 1)
    return np.asarray(excess > z * z * rate * (1 - rate))
