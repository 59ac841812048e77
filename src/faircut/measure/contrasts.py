"""Compare each group's rates with those of a reference group."""

import math
from collections.abc import Sequence

import numpy as np

from faircut.core.arrays import Floats
from faircut.core.counts.tally import Group
from faircut.core.errors import InputError
from faircut.core.scopes import choose_reference
from faircut.measure.group_counts import GroupCounts
from faircut.measure.metrics import MetricValues, proportion_metric
from faircut.measure.stats.intervals import Intervals, difference_lower, ratio_lower
from faircut.schema.audit import Contrast
from faircut.schema.common import Estimate, finite_or_none, no_estimate


def find_reference(groups: Sequence[GroupCounts], wanted: Group | None) -> int | None:
    """Return the position of the group that was named, or else of the largest."""
    if wanted is not None and not groups:
        raise InputError("--reference names a group, but there are none: add --group.")
    sizes = {tuple(group.label.values()): group.people for group in groups}
    found = choose_reference(sizes, wanted)
    return None if found is None else list(sizes).index(found)


def contrasts(
    rates: Sequence[MetricValues], reference: int, confidence: float
) -> list[dict[str, Contrast]]:
    """Return each group's contrasts by rate. A rate's intervals hold for all groups at once."""
    groups = len(rates[0].value)
    if all(rate.correlation is None for rate in rates):  # One call for all rates is quicker.
        shares, trials = np.array([rate.binomial for rate in rates]).transpose(1, 0, 2)
        intervals = proportion_metric("", shares, trials).intervals(confidence, groups - 1)
        lower = _lower(intervals, Intervals(*(it[:, reference, None] for it in intervals)))
    else:
        each = [rate.intervals(confidence, groups - 1) for rate in rates]
        lower = np.stack([_lower(one, one.of(np.array([reference]))) for one in each], axis=1)
    tops, bottoms = np.array([rate.parts for rate in rates]).transpose(1, 0, 2)
    with np.errstate(all="ignore"):
        # One division of whole products rounds correctly: 60/100 against 75/100 gives 0.8.
        mine, theirs = tops * bottoms[:, reference, None], bottoms * tops[:, reference, None]
        differences = (mine - theirs) / (bottoms * bottoms[:, reference, None])
        columns = [
            differences,
            np.minimum(lower[0], differences),
            np.maximum(0.0 - lower[1], differences),
            mine / theirs,
            np.minimum(lower[2], mine / theirs),
            np.maximum(1 / lower[3], mine / theirs),
        ]
    found: list[dict[str, Contrast]] = [{} for _ in range(groups)]
    for rate, rows in zip(rates, np.stack(columns, axis=-1).tolist(), strict=True):
        whose = "the reference group" if math.isnan(rate.value[reference]) else "this group"
        for group, row in enumerate(rows):
            if group != reference:
                found[group][rate.name] = _contrast(row, f"{whose} has {rate.lacks}")
    return found


def _lower(groups: Intervals, base: Intervals) -> Floats:
    """Return the lower bounds of the difference, each way round, and then of the ratio."""
    orders = (groups, base), (base, groups)
    with np.errstate(all="ignore"):
        return np.array(
            [bound(*two) for bound in (difference_lower, ratio_lower) for two in orders]
        )


def _contrast(row: Sequence[float], lacking: str) -> Contrast:
    gap, gap_low, gap_high, value, low, high = row
    if math.isnan(gap):
        return Contrast(difference=no_estimate(lacking), ratio=no_estimate(lacking))
    if math.isfinite(value):
        ratio = Estimate(value=value, low=low, high=finite_or_none(high))
    else:
        ratio = no_estimate("the reference group's rate is 0")
    return Contrast(difference=Estimate(value=gap, low=gap_low, high=gap_high), ratio=ratio)
