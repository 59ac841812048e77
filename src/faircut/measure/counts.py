"""Count some rows of people, such as groups, and measure each metric in all the rows at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, divide
from faircut.core.counts.ladder import BLANK, KNOWN, PEOPLE, ROWS, WEIGHT_SQUARED, money_key
from faircut.core.counts.replicates import replicates_key
from faircut.core.limits import Limit
from faircut.core.rates import (
    RATES,
    SELECTED,
    Cells,
    Rate,
    is_proportion,
    lacks_among,
    needs_outcomes,
)
from faircut.measure.calibration import ScoreMetric
from faircut.measure.intervals import (
    Bounds,
    ConfidenceLevel,
    Intervals,
    Overlap,
    Sample,
    rate_design_effect,
    squared_shares,
)
from faircut.measure.ranking import RowScores
from faircut.measure.shares import Shares, is_out_of_range

_HITS_TO_TRUST = 10  # With this many hits, a measured variance counts as much as Kish's.
_LACKS = {name: rate.lacks for name, rate in RATES.items()} | {
    "mcc": "only one kind of outcome or of decision",
    **dict.fromkeys(("auc", "gini", "ks"), "only one kind of outcome"),
    "average_precision": RATES["tpr"].lacks,
    "brier": "no people",
    "calibration_error": "no people",
    "observed_over_expected": "no expected outcomes",
    "bpsn_auc": "no negative outcomes, or nobody else with a positive one",
    "bnsp_auc": "no positive outcomes, or nobody else with a negative one",
    "calibration_slope": "too few different scores to fit",
}


@dataclass(frozen=True, eq=False)
class MetricValues:
    """This holds one metric for each row, with NaN where it is undefined."""

    name: str
    value: Floats
    bounds: Callable[[ConfidenceLevel], Bounds]
    # Tests use this proportion and its trials. It is equal in two groups when the metric is.
    binomial: tuple[Floats, Floats] | None = None
    parts: tuple[Floats, Floats] | None = None  # These are the numerator and denominator.
    overlap: Overlap | None = None  # This is given if the rows share some of their people.
    outside: Bools | None = None  # These linear estimates lie outside 0 to 1.
    binning_error: Floats | None = None
    errors: tuple[Floats, Floats] | None = None  # A linear estimate has its error and its size.
    known_only: bool = False  # Some outcomes are blank, and the metric describes the others.

    @classmethod
    def proportion(cls, name: str, share: Floats, trials: Floats, **rest: Any) -> "MetricValues":
        return cls(name, share, lambda level: level.share(share, trials), (share, trials), **rest)

    @classmethod
    def linear(cls, name: str, value: Floats, errors: Bounds, **rest: Any) -> "MetricValues":
        error, one_person, share = errors[0], divide(1, errors[1]), value.clip(0, 1)

        def bounds(level: ConfidenceLevel) -> Bounds:
            below = level.margin(error, one_person * share)
            return value - below, value + level.margin(error, one_person * (1 - share))

        return cls(name, value, bounds, errors=errors, **rest)

    @classmethod
    def joined(cls, several: Sequence["MetricValues"]) -> "MetricValues":
        """Put the rows of several proportions end to end."""
        if len(several) == 1:
            return several[0]

        def join(field: str) -> Any:
            each = [getattr(rate, field) for rate in several]
            return each[0] and tuple(map(np.concatenate, zip(*each, strict=True)))

        overlap = join("overlap")
        rest = {"parts": join("parts"), "overlap": overlap and Overlap(*overlap)}
        if several[0].binomial:
            return cls.proportion("", *join("binomial"), **rest)
        value = np.concatenate([rate.value for rate in several])
        return cls.linear("", value, join("errors"), **rest)

    @property
    def lacks(self) -> str:
        """Say why the metric is undefined, in words that follow "has" or "have"."""
        return lacks_among(_LACKS.get(self.name, f"no {self.name}"), known_only=self.known_only)

    def exact(self, row: int) -> Fraction:
        if self.parts is None:
            return Fraction(self.value[row])
        (top, over), (bottom, under) = (part[row].as_integer_ratio() for part in self.parts)
        return Fraction(top * under, over * bottom)

    def are_whole(self, rows: Ints) -> Bools:
        """Say of each row whether its counts are whole, so that they carry no rounding error."""
        if self.parts is None:
            return np.zeros(len(rows), np.bool_)
        top, bottom = (part[rows] for part in self.parts)
        is_exact = self.parts[1].sum() <= 2**53  # Larger sums are rounded, and only look whole.
        return np.asarray((top % 1 == 0) & (bottom % 1 == 0) & is_exact)

    def keep(self, limit: Limit, lowest: Ints, highest: Ints) -> Bools:
        """Say whether each pair of rows keeps a limit. Whole counts are compared exactly."""
        ends = self.value[lowest], self.value[highest]
        kept: Bools = limit.kept_between(*ends)
        close = ((abs(limit.excess(*ends)) <= limit.tolerance) & (ends[1] != 0)).nonzero()[0]
        if len(close):
            close = close[self.are_whole(lowest[close]) & self.are_whole(highest[close])]
        for at in close:
            kept[at] = limit.kept_between(self.exact(lowest[at]), self.exact(highest[at]))
        return kept

    def difference(self, first: Ints, second: Ints) -> Floats:
        """One division of whole products rounds correctly, so 80/100 less 75/100 gives 0.05."""
        if self.parts is None:
            return np.round(self.value[first] - self.value[second], 15)
        top, bottom = self.parts
        excess = top[first] * bottom[second] - top[second] * bottom[first]
        return divide(excess, bottom[first] * bottom[second])

    def ratio(self, first: Ints, second: Ints) -> Floats:
        """A ratio is infinite if only the second value is 0, and NaN if both are."""
        with np.errstate(all="ignore"):
            if self.parts is None:  # Rounding takes away the error of the earlier divisions.
                return np.round(self.value[first] / self.value[second], 14)
            top, bottom = self.parts
            return np.asarray(top[first] * bottom[second] / (top[second] * bottom[first]))

    def intervals(self, level: ConfidenceLevel) -> Intervals:
        outer = self.bounds(ConfidenceLevel(level.z, True, level.growth))
        usual = outer if level.conservative is True else self.bounds(level)
        return Intervals(self.value, *usual, *outer, self.overlap)


class Counts:
    """The axes of each sum are the row, the decision and the outcome, as in `Decided`.

    `counts["tpr"]` is a metric. One that needs outcomes describes the people who have one.
    """

    def __init__(
        self,
        sums: Mapping[str, Floats],
        everybody: "Counts | None" = None,
        shares: Shares | None = None,
        scores: RowScores | None = None,
    ) -> None:
        self.sums, self.shares, self.scores = sums, shares, scores
        self._everybody = everybody  # They show the weight of people whom a row has none of.
        self._is_survey = ROWS in sums
        self.replicates = sums.get(replicates_key(PEOPLE))  # These are kept if people repeat.
        self._cells: dict[tuple[str, bool], Cells[Floats]] = {}
        self._any_blanks = bool(sums[PEOPLE][..., BLANK].any())
        self._measured: dict[str, MetricValues] = {}

    def __len__(self) -> int:
        return len(self.sums[PEOPLE])

    def cells(self, key: str = PEOPLE, *, known: bool) -> Cells[Floats]:
        if (key, known) not in self._cells:
            self._cells[key, known] = Cells.of(self.sums[key], known=known)
        return self._cells[key, known]

    def sample(
        self, *, known: bool, marks: Floats | None = None, rows: Ints | slice = slice(None)
    ) -> Sample:
        """Return the four cells. Each line of `marks` instead adds up those that it gives a 1."""

        def of(key: str) -> Floats:
            cells = np.array(Cells.of(self.sums[key][rows], known=known))
            return cells if marks is None else np.einsum("mc,cr->mr", marks, cells)

        return Sample(*(of(key) for key in (PEOPLE, WEIGHT_SQUARED, ROWS) if key in self.sums))

    @cached_property
    def people(self) -> Floats:
        return np.asarray(self.sums[PEOPLE].sum(axis=(1, 2)))

    @cached_property
    def known_people(self) -> Floats:
        return np.asarray(self.sums[PEOPLE][..., KNOWN].sum(axis=(1, 2)))

    @property
    def heads(self) -> Floats:
        """Return the people who were seen: under survey weights, the rows of the data."""
        return np.asarray(self.sums[ROWS].sum(axis=(1, 2))) if self._is_survey else self.people

    @property
    def selected(self) -> Floats:
        return np.asarray(self.sums[PEOPLE][:, SELECTED].sum(axis=1))

    def spent(self, column: str) -> Floats:
        """Return the sum of a money column over the selected."""
        return np.asarray(self.sums[money_key(column)][:, SELECTED].sum(axis=1))

    @cached_property
    def has_blanks(self) -> Bools:
        return np.asarray(self.sums[PEOPLE][..., BLANK].any(axis=1))

    @property
    def is_weighted(self) -> bool:
        return WEIGHT_SQUARED in self.sums

    @property
    def is_uneven(self) -> bool:
        """Say whether weights or repeated people make the effective size differ from the people."""
        return self.is_weighted or self.replicates is not None

    def effective_people(self, *, known: bool = False) -> Floats:
        """Return Kish's effective size, which says how much the people's weights or rows vary."""
        size = self.effective_rows(known=known)
        if self.replicates is None:
            return size
        people = self.replicates[..., KNOWN if known else slice(None)].sum(axis=(2, 3))
        return np.fmin(size, divide(1, squared_shares(people)))

    def effective_rows(self, *, known: bool = False) -> Floats:
        """Return the same, as if each row were one person."""
        if not self.is_weighted:
            return self.known_people if known else self.people
        return self.sample(known=known).kish_size

    def design_effect(self, rate: Rate, trials: Floats) -> Floats | float:
        """Return the factor by which repeated people lessen the trials of a proportion."""
        if self.replicates is None:
            return 1.0
        cells = np.array(Cells.of(self.replicates, known=rate.needs_outcomes))
        hits, people = np.tensordot(np.sign(rate.cells), cells, 1)
        share = divide(hits.sum(axis=1), people.sum(axis=1))
        return rate_design_effect(hits, people, share * (1 - share), trials)

    def size(self, variance: Floats) -> Floats:
        """Return the effective size of a figure, given the part of its variance in each cell."""
        sample = self.sample(known=True)
        return sample.size(variance) if self._is_survey else sample.kish_size

    def _trials(self, hits: Floats, among: Floats, *, known: bool) -> Floats:
        """`hits` and `among` mark the cells of a proportion's numerator and denominator."""
        sides = np.array([hits, among - hits])
        sample = self.sample(known=known, marks=sides)
        if not self._is_survey:
            return sample.kish_size
        weights = (self._everybody or self)._weights(sides, known=known)
        return sample.trials(np.fmax(weights / weights[::-1], 1))

    def _weights(self, sides: Floats, *, known: bool) -> Floats:
        """Return the typical weight in two sets of cells, or of their outcome if they are empty."""
        people, squares = (
            np.sum(self.cells(key, known=known), axis=1, keepdims=True)
            for key in (PEOPLE, WEIGHT_SQUARED)
        )
        either_decision = np.maximum(sides, np.roll(sides, 2, axis=1))
        sides = np.where(sides @ people > 0, sides, either_decision)
        return divide(sides @ squares, sides @ people)

    def __getitem__(self, name: str) -> MetricValues:
        if name not in self._measured:
            self._measured[name] = self._measure(name)
            if self._any_blanks and needs_outcomes(name):
                self._measured[name] = replace(self._measured[name], known_only=True)
        return self._measured[name]

    def _measure(self, name: str) -> MetricValues:
        if is_proportion(name):
            return self._proportion(name)
        if name == "balanced_accuracy":
            return _balanced_accuracy(self.cells(known=True), self["tpr"], self["tnr"])
        if name in RATES:
            return self._f1(name)
        if name == "mcc":
            return self._mcc()
        if name == "gini":
            return _gini(self["auc"])
        if self.scores is None:
            raise KeyError(name)
        return _of_scores(name, self.scores.metric(name))

    def _proportion(self, name: str) -> MetricValues:
        rate = RATES[name]
        parts = rate.parts(self.cells(known=rate.needs_outcomes))
        share, trials, overlap = divide(*parts), parts[1], None
        if self.is_weighted:
            trials = self._trials(*rate.cells, known=rate.needs_outcomes)
        if self.shares and (self.is_estimated or self.shares.moments(known=False).has_pairs):
            variance, _, overlap = self.shares.errors("weighted", rate)
            if self.is_estimated:
                # That size is right only if the rate is the same at every probability.
                hits = trials * np.minimum(share, 1 - share)
                excess = np.nan_to_num(divide(variance * trials, share * (1 - share)), nan=1)
                trials = trials * (hits + _HITS_TO_TRUST) / (hits * excess + _HITS_TO_TRUST)
        trials = trials / self.design_effect(rate, trials)
        return MetricValues.proportion(name, share, trials, parts=parts, overlap=overlap)

    def _f1(self, name: str) -> MetricValues:
        """F1 is 2J / (1 + J), where J is the share of hits among the hits and the mistakes."""
        top, bottom = parts = RATES[name].parts(self.cells(known=True))
        value, trials = divide(top, bottom), bottom - top / 2
        if self.is_weighted:
            trials = self._trials(*np.sign(RATES[name].cells), known=True)
        binomial = value / (2 - value), trials / self.design_effect(RATES[name], trials)

        def bounds(level: ConfidenceLevel) -> Bounds:
            low, high = (2 * share / (1 + share) for share in level.share(*binomial))
            return np.minimum(low, value), np.maximum(high, value)

        return MetricValues(name, value, bounds, binomial, parts)

    def _mcc(self) -> MetricValues:
        shares = divide(np.array(self.cells(known=True)), self.known_people)
        trials = self.effective_rows(known=True)
        if self._is_survey:
            padded = shares + divide(0.5, trials)  # An empty cell has its part in the variance too.
            padded /= padded.sum(axis=0)
            trials = self.size(_phi_variance(padded, _phi(padded)))
        if self.replicates is not None:  # It is made of these rates, and takes their worst effect.
            effects = [self.effect_on(rate) for rate in ("tpr", "tnr", "ppv", "npv")]
            trials = trials / np.max(effects, axis=0)
        return _correlation(shares, trials)

    def effect_on(self, name: str) -> Floats:
        """Return the design effect of a proportion by its name."""
        rate = RATES[name]
        trials = self._trials(*rate.cells, known=rate.needs_outcomes)
        return np.ones(len(self)) * self.design_effect(rate, trials)

    @property
    def is_estimated(self) -> bool:
        """Say whether the rows are groups that are known only as probabilities."""
        return self.shares is not None and self.shares.moments(known=False).has_fractions

    def estimates(self, name: str, *, for_ratios: bool = False) -> list[MetricValues]:
        """Return a metric and then, for a proportion of estimated groups, its linear estimate.

        No rate is under 0, so for a ratio a negative estimate is moved up to 0 with its interval.
        """
        if not (self.shares and self.is_estimated and is_proportion(name)):
            return [self[name]]
        rate = RATES[name]
        top, bottom = rate.parts(self.shares.linear_cells(rate))
        top, bottom = np.where(bottom > 0, [top, bottom], 0)
        outside = is_out_of_range(divide(top, bottom))
        top = np.maximum(top, 0) if for_ratios else top
        variance, sizes, overlap = self.shares.errors("linear", rate)
        if self.replicates is not None:
            variance, sizes = variance * self.effect_on(name), sizes / self.effect_on(name)
        value, errors = divide(top, bottom), (variance**0.5, sizes)
        rest = {"parts": (top, bottom), "overlap": overlap, "outside": outside}
        return [self[name], MetricValues.linear(name, value, errors, **rest)]

    def with_any_blanks(self, name: str) -> tuple[MetricValues, MetricValues] | None:
        """Return a metric with each row's blanks filled in for its least, and for its most.

        Each metric only rises or only falls with the positives among the selected blanks, and so
        with those among the others. Its extremes therefore lie where each side has one outcome.
        Metrics of the scores, such as the AUC, have no such bounds.
        """
        if not (needs_outcomes(name) and (name in RATES or name == "mcc")):
            return None
        blank = self.sums[PEOPLE][..., BLANK]
        shares = [np.zeros_like(blank), np.ones_like(blank)]
        if name in ("balanced_accuracy", "mcc"):
            # These need both outcomes, so their extreme may be one person short of a side.
            one_person = np.where(blank > 1, divide(1, blank), 0)
            shares[1:1] = one_person, 1 - one_person
        fillings = np.array(
            [np.c_[refused[:, 0], selected[:, 1]] for selected, refused in product(shares, shares)]
        )
        values = self._filled(fillings)[name].value.reshape(len(fillings), -1)
        rows = np.arange(len(self))
        least, most = (
            self._filled(fillings[np.nan_to_num(side, nan=np.inf).argmin(axis=0), rows])[name]
            for side in (values, -values)
        )
        return least, most

    def _filled(self, positive: Floats) -> "Counts":
        """Take these shares of the blanks, by row and decision, to be positive."""
        shares = np.stack([1 - positive, positive, np.full_like(positive, -1)], axis=-1)
        sums = {
            key: (values + shares * values[..., BLANK, None]).reshape(-1, 2, BLANK + 1)
            for key, values in self.sums.items()
            if key in (PEOPLE, ROWS, WEIGHT_SQUARED)
        }
        if self.replicates is not None and positive.ndim == 2:
            blanks = shares[:, None] * self.replicates[..., BLANK, None]
            sums[replicates_key(PEOPLE)] = self.replicates + blanks
        return Counts(sums, self._everybody)


def _balanced_accuracy(cells: Cells[Floats], tpr: MetricValues, tnr: MetricValues) -> MetricValues:
    parts = RATES["balanced_accuracy"].parts(cells)
    value = divide(*parts)

    def bounds(level: ConfidenceLevel) -> Bounds:
        # The two rates are independent, so their margins add in squares.
        below, above = (
            np.hypot(first - tpr.value, second - tnr.value) / 2
            for first, second in zip(tpr.bounds(level), tnr.bounds(level), strict=True)
        )
        return np.maximum(value - below, 0), np.minimum(value + above, 1)

    return MetricValues("balanced_accuracy", value, bounds, parts=parts)


def _correlation(shares: Floats, trials: Floats) -> MetricValues:
    value = _phi(shares)

    def bounds(level: ConfidenceLevel) -> Bounds:
        # This is the delta method on Fisher's scale, with a few people added to each cell.
        counts = shares * (trials * level.growth) + level.z**2 / 8
        size = counts.sum(axis=0)
        padded = counts / size
        centre = np.minimum(np.maximum(_phi(padded), -1 + 1e-15), 1 - 1e-15)
        variance = _phi_variance(padded, centre).sum(axis=0)
        margin = level.z * np.sqrt(variance / size) / (1 - centre**2)
        low, high = (np.tanh(np.arctanh(centre) + side * margin) for side in (-1, 1))
        return np.minimum(low, value), np.maximum(high, value)

    return MetricValues("mcc", value, bounds)


def _phi(shares: Floats) -> Floats:
    """Return the correlation of a two-by-two table of shares."""
    tp, fp, fn, tn = shares
    spreads = np.sqrt((tp + fp) * (fn + tn)) * np.sqrt((tp + fn) * (fp + tn))
    return np.minimum(np.maximum(divide(tp * tn - fp * fn, spreads), -1), 1)


def _phi_variance(shares: Floats, phi: Floats) -> Floats:
    """Return what each cell adds to the variance of the correlation. No cell may be empty."""
    tp, fp, fn, tn = shares
    selected, positive = np.sqrt((fn + tn) / (tp + fp)), np.sqrt((fp + tn) / (tp + fn))
    refused, negative = -1 / selected, -1 / positive
    decision = np.array([selected, selected, refused, refused])  # These are standard scores.
    outcome = np.array([positive, negative, positive, negative])
    return np.asarray(shares * (decision * outcome - phi / 2 * (decision**2 + outcome**2)) ** 2)


def _gini(auc: MetricValues) -> MetricValues:
    def bounds(level: ConfidenceLevel) -> Bounds:
        low, high = auc.bounds(level)
        return 2 * low - 1, 2 * high - 1

    binning_error = None if auc.binning_error is None else 2 * auc.binning_error
    return MetricValues("gini", 2 * auc.value - 1, bounds, binning_error=binning_error)


def _of_scores(name: str, metric: ScoreMetric) -> MetricValues:
    value, error, one_person, trials, bias, binning_error, least, most = metric

    def bounds(level: ConfidenceLevel) -> Bounds:
        room = np.minimum(np.maximum([value - least, most - value], 0), 1)
        below, above = level.margin(error, one_person * room)
        low, high = value - below - bias / level.growth**0.5, value + above
        if trials is not None:
            share_low, share_high = level.share(value, trials)
            low, high = np.fmin(low, share_low), np.fmax(high, share_high)
        if binning_error is not None:
            low, high = low - binning_error, high + binning_error
        return np.maximum(low, least), np.minimum(high, most)

    return MetricValues(name, value, bounds, binning_error=binning_error)
