"""Write down the figures of each row of a comparison: counts, metrics, profit and contrasts."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from faircut.core.arrays import Floats
from faircut.core.counts.tally import Tally
from faircut.core.rates import AGAINST_BACKGROUND, AROUND_ONE, RATES, is_proportion
from faircut.measure.comparison import Comparison
from faircut.measure.counts import Counts, MetricValues
from faircut.measure.earnings import profits
from faircut.measure.intervals import ConfidenceLevel, differences, ratios
from faircut.measure.shares import is_out_of_range
from faircut.options.goal import Question
from faircut.schema.audit import Contrast, GroupSlice, LinearRate, LinearSlice, Slice
from faircut.schema.common import Deferred, Estimate, counts_of, finite_or_none, no_estimate

_MANY_ROWS = 2_000


def metric_names(tally: Tally, adverse: bool) -> list[str]:
    """Return the metrics that a tally can give."""
    names = [name for name in RATES if adverse or name != "rejection_rate"]
    if tally.layout.label is None:
        return [name for name in names if not RATES[name].needs_outcomes]
    names.append("mcc")
    if tally.layout.score is not None:
        names += ["auc", "gini", "ks", "average_precision"]
        if tally.has_overlap and not tally.layout.period:
            names += AGAINST_BACKGROUND
    if tally.has_probabilities:
        names += ["brier", "calibration_error", *AROUND_ONE]
    return names


class Estimates:
    """This holds some metrics of many rows in arrays, with a column for each metric."""

    def __init__(self, counts: Counts, names: Sequence[str], level: ConfidenceLevel) -> None:
        self._names, self._lacks = names, [counts[name].lacks for name in names]
        shares = list(filter(is_proportion, names))
        # One call bounds all the proportions, because numpy's overhead dominates for a few rows.
        lows, highs = level.share(*np.swapaxes([counts[name].binomial for name in shares], 0, 1))
        bounds = dict(zip(shares, zip(lows, highs, strict=True), strict=True))
        each = [
            (counts[name].value, *(bounds.get(name) or counts[name].bounds(level)))
            for name in names
        ]
        self._figures = np.array(each).transpose(1, 2, 0)
        self._binning_errors: dict[str, Floats] = {}
        self._with_blanks: dict[str, Floats] = {}
        for name in names:
            if (errors := counts[name].binning_error) is not None:
                self._binning_errors[name] = np.where(np.isnan(counts[name].value), 0, errors)
            if counts[name].known_only and (ends := counts.with_any_blanks(name)):
                extremes = np.where(counts.has_blanks, [end.value for end in ends], np.nan)
                self._with_blanks[name] = extremes.T

    @property
    def are_plain(self) -> bool:
        """Say whether the estimates hold only what JSON has: no tuple, infinity or NaN."""
        is_finite = np.isfinite(self._figures).all(axis=0) | np.isnan(self._figures[0])
        return bool(is_finite.all()) and not self._with_blanks

    def of(self, rows: slice = slice(None)) -> list[dict[str, Estimate]]:
        """Return the metrics of some rows by name."""
        names, figures = self._names, self._figures[:, rows].reshape(3, -1)
        estimates, is_undefined = map(Estimate, *figures.tolist()), np.isnan(self._figures[0, rows])
        found = [dict(zip(names, estimates, strict=False)) for _ in range(len(is_undefined))]
        for row, at in np.argwhere(is_undefined).tolist():
            found[row][names[at]] = Estimate(None, None, None, self._lacks[at])
        for name, errors in self._binning_errors.items():
            for metrics, error in zip(found, errors[rows].tolist(), strict=True):
                metrics[name].binning_error = error if error > 0 else None
        for name, extremes in self._with_blanks.items():
            for metrics, (least, most) in zip(found, extremes[rows].tolist(), strict=True):
                metrics[name].bounds = None if math.isnan(least) else (least, most)
        return found


class Figures:
    """This holds the figures of a comparison's rows in columns, and makes structures of them."""

    def __init__(self, comparison: Comparison, question: Question) -> None:
        counts, tally, confidence = comparison.counts, comparison.tally, question.confidence
        names, level = metric_names(tally, question.adverse), ConfidenceLevel.of(confidence)
        self._estimates = Estimates(counts, names, level)
        cells: list[list[Any]] = [[None] * len(counts)] * 5
        if tally.layout.label is not None:
            cells = list(map(counts_of, [*counts.cells(known=True), counts.known_people]))
        sizes = map(counts_of, (counts.people, counts.selected))
        self._columns: list[list[Any]] = [comparison.labels, comparison.blocks.judged.tolist()]
        self._columns += [*sizes, *cells]
        self._optional: dict[str, list[Any]] = {}
        if counts.is_uneven:
            self._optional["effective_n"] = counts.effective_people().tolist()
        if question.money:
            self._optional["profit"] = profits(counts, question.money, confidence)
        if counts.is_estimated:
            self._optional["linear"] = _linear_slices(counts, names, level)

    def slices(self, rows: slice = slice(None)) -> list[GroupSlice]:
        """`comparison.blocks.set_of_row` says which set each row is in."""
        columns = [column[rows] for column in self._columns]
        each = zip(*columns, self._estimates.of(rows), strict=True)
        found = [
            GroupSlice(
                group=label,
                exempt=not judged,
                n=people,
                selected=selected,
                tp=tp,
                fp=fp,
                fn=fn,
                tn=tn,
                outcomes_known=known,
                metrics=metrics,
            )
            for label, judged, people, selected, tp, fp, fn, tn, known, metrics in each
        ]
        for name, column in self._optional.items():
            for row, value in zip(found, column[rows], strict=True):
                setattr(row, name, value)
        return found

    def in_runs(self, ends: Sequence[int]) -> list[Sequence[GroupSlice]]:
        """Return the rows between each two ends. If they are many, they are made when needed."""
        runs = [partial(self.slices, slice(*run)) for run in pairwise(ends)]
        can_wait = ends[-1] > _MANY_ROWS and "linear" not in self._optional
        can_wait = can_wait and self._estimates.are_plain
        return [Deferred(make) if can_wait else make() for make in runs]


def slices(comparison: Comparison, question: Question) -> list[GroupSlice]:
    return Figures(comparison, question).slices()


def without_group(found: GroupSlice) -> Slice:
    return Slice(**{name: getattr(found, name) for name in Slice.__struct_fields__})


def _linear_slices(
    counts: Counts, names: Sequence[str], level: ConfidenceLevel
) -> list[LinearSlice]:
    shares = list(filter(is_proportion, names))
    each = [_linear_rates(counts.estimates(name)[1], level) for name in shares]
    return [
        LinearSlice(metrics=dict(zip(shares, rates, strict=True)))
        for rates in zip(*each, strict=True)
    ]


def _linear_rates(rate: MetricValues, level: ConfidenceLevel) -> list[LinearRate]:
    figures = rate.value, *rate.bounds(level), is_out_of_range(rate.value)
    return [
        LinearRate(value=None, low=None, high=None, reason="too little to fit")
        if math.isnan(value)
        else LinearRate(value=value, low=low, high=high, out_of_range=outside)
        for value, low, high, outside in zip(*(column.tolist() for column in figures), strict=True)
    ]


def contrasts(
    rates: Sequence[MetricValues], reference: int, confidence: float
) -> list[dict[str, Contrast]]:
    """Set each row's rates against one row's. A rate's intervals hold for all the rows at once."""
    rows = len(rates[0].value)
    joined = MetricValues.joined(rates)  # One call for all the rates is quicker than one for each.
    places = np.arange(len(joined.value))
    bases = places - places % rows + reference
    intervals = joined.intervals(ConfidenceLevel.of(confidence, rows - 1))
    base = intervals.take(bases)
    gaps = differences(intervals, base, joined.difference(places, bases))
    figures = np.vstack([gaps, ratios(intervals, base, joined.ratio(places, bases))])
    found: list[dict[str, Contrast]] = [{} for _ in range(rows)]
    for rate, lines in zip(rates, figures.T.reshape(len(rates), -1, 6).tolist(), strict=True):
        whose = "the reference group" if math.isnan(rate.value[reference]) else "this group"
        lacking = f"{whose} has {rate.lacks}"
        for own, row in zip(found, lines, strict=True):
            own[rate.name] = _contrast(row, lacking)
    found[reference] = {}
    return found


def _contrast(row: Sequence[float], lacking: str) -> Contrast:
    gap, gap_low, gap_high, value, low, high = row
    if math.isnan(gap):
        return Contrast(difference=no_estimate(lacking), ratio=no_estimate(lacking))
    if math.isfinite(value):
        ratio = Estimate(value, low, finite_or_none(high))
    else:
        ratio = no_estimate("the reference group's rate is 0")
    return Contrast(difference=Estimate(gap, gap_low, gap_high), ratio=ratio)
