"""Write down the figures of each row of a comparison: counts, metrics, profit and contrasts."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import asdict

from faircut.core.counts.tally import Tally
from faircut.core.rates import AGAINST_BACKGROUND, AROUND_ONE, RATES, is_proportion
from faircut.measure.comparison import Comparison
from faircut.measure.counts import Counts, MetricValues
from faircut.measure.earnings import profits
from faircut.measure.intervals import Bounds, ConfidenceLevel, differences, ratios
from faircut.measure.shares import is_out_of_range
from faircut.options.goal import Question
from faircut.schema.audit import Contrast, GroupSlice, LinearSlice, Slice
from faircut.schema.common import Estimate, counts_of, finite_or_none, no_estimate
from faircut.schema.membership import LinearRate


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


def slices(comparison: Comparison, question: Question) -> list[GroupSlice]:
    """Return the figures of each row. `comparison.blocks.set_of_row` says which set it is in."""
    counts, tally = comparison.counts, comparison.rows.decided.tally
    names, level = metric_names(tally, question.adverse), ConfidenceLevel.of(question.confidence)
    shares = list(filter(is_proportion, names))
    # All proportions are bounded in one call, because numpy's overhead dominates for a few rows.
    lows, highs = level.share(*np.array([counts[name].binomial for name in shares]).swapaxes(0, 1))
    bounds = dict(zip(shares, zip(lows, highs, strict=True), strict=True))
    metrics = [
        estimates_of(counts, name, bounds.get(name) or counts[name].bounds(level)) for name in names
    ]
    found = [
        GroupSlice(
            group=label,
            exempt=not judged,
            n=people,
            selected=selected,
            tp=None,
            fp=None,
            fn=None,
            tn=None,
            metrics=dict(zip(names, estimates, strict=True)),
        )
        for label, judged, people, selected, estimates in zip(
            comparison.labels,
            comparison.blocks.judged.tolist(),
            counts_of(counts.people),
            counts_of(counts.selected),
            zip(*metrics, strict=True),
            strict=True,
        )
    ]
    if tally.layout.label is not None:
        cells = counts_of(np.concatenate([*counts.cells(known=True), counts.known_people]))
        for at, row in enumerate(found):
            row.tp, row.fp, row.fn, row.tn, row.outcomes_known = cells[at :: len(found)]
    if counts.is_weighted or counts.replicates is not None:
        for row, size in zip(found, counts.effective_people().tolist(), strict=True):
            row.effective_n = size
    if question.money:
        for row, profit in zip(
            found, profits(counts, question.money, question.confidence), strict=True
        ):
            row.profit = profit
    if counts.is_estimated:
        linear = [_linear_rates(counts.estimates(name)[1], level) for name in shares]
        for row, *rates in zip(found, *linear, strict=True):
            row.linear = LinearSlice(metrics=dict(zip(shares, rates, strict=True)))
    return found


def without_group(found: GroupSlice) -> Slice:
    fields = asdict(found)
    return Slice(**{name: fields[name] for name in Slice.__struct_fields__})


def estimates_of(counts: Counts, name: str, bounds: Bounds) -> list[Estimate]:
    metric, lacks = counts[name], counts[name].lacks
    estimates = [
        no_estimate(lacks) if math.isnan(value) else Estimate(value=value, low=low, high=high)
        for value, low, high in zip(
            *(ends.tolist() for ends in (metric.value, *bounds)), strict=True
        )
    ]
    if metric.binning_error is not None:
        for estimate, error in zip(estimates, metric.binning_error.tolist(), strict=True):
            estimate.binning_error = error if error > 0 and estimate.value is not None else None
    if metric.known_only and (ends := counts.with_any_blanks(name)):
        least, most = (end.value for end in ends)
        for row in np.flatnonzero(counts.has_blanks & ~np.isnan(least)).tolist():
            estimates[row].bounds = float(least[row]), float(most[row])
    return estimates


def _linear_rates(rate: MetricValues, level: ConfidenceLevel) -> list[LinearRate]:
    figures = rate.value, *rate.bounds(level), is_out_of_range(rate.value)
    return [
        LinearRate(value=None, low=None, high=None, reason="too little to fit")
        if math.isnan(value)
        else LinearRate(value=value, low=low, high=high, out_of_range=outside)
        for value, low, high, outside in zip(*(column.tolist() for column in figures), strict=True)
    ]


def add_contrasts(
    found: Sequence[GroupSlice], counts: Counts, reference: int, confidence: float
) -> None:
    """Set each row's rates against one row's. A rate's intervals hold for all the rows at once."""
    level = ConfidenceLevel.of(confidence, len(found) - 1)
    each = [
        counts.estimates(name, for_ratios=True) for name in found[0].metrics if is_proportion(name)
    ]
    holders: list[Sequence[GroupSlice | LinearSlice]] = [
        found,
        [row.linear for row in found if row.linear],
    ]
    for rates, rows in zip(zip(*each, strict=True), filter(None, holders), strict=False):
        # One call for all the rates is quicker than one for each.
        joined = MetricValues.joined(rates)
        places = np.arange(len(joined.value))
        bases, intervals = places - places % len(found) + reference, joined.intervals(level)
        base = intervals.take(bases)
        gaps = differences(intervals, base, joined.difference(places, bases))
        figures = np.vstack([gaps, ratios(intervals, base, joined.ratio(places, bases))])
        for rate, columns in zip(rates, figures.T.reshape(len(rates), -1, 6).tolist(), strict=True):
            whose = "the reference group" if math.isnan(rate.value[reference]) else "this group"
            for at, (row, column) in enumerate(zip(rows, columns, strict=True)):
                if at != reference:
                    row.versus_reference[rate.name] = _contrast(column, f"{whose} has {rate.lacks}")


def _contrast(row: Sequence[float], lacking: str) -> Contrast:
    gap, gap_low, gap_high, value, low, high = row
    if math.isnan(gap):
        return Contrast(difference=no_estimate(lacking), ratio=no_estimate(lacking))
    if math.isfinite(value):
        ratio = Estimate(value=value, low=low, high=finite_or_none(high))
    else:
        ratio = no_estimate("the reference group's rate is 0")
    return Contrast(difference=Estimate(value=gap, low=gap_low, high=gap_high), ratio=ratio)
