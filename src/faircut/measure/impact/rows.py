"""Fill the rows of one table: each category's rate, and how it differs from the comparator's."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from msgspec.structs import asdict

from faircut.core.arrays import Floats
from faircut.core.limits import FOUR_FIFTHS_RULE
from faircut.core.rates import favourable_rate
from faircut.core.requirements import named_criteria
from faircut.measure.adjusted import adjusted_rates, agreement, strata_table
from faircut.measure.comparison import Comparison
from faircut.measure.counts import MetricValues
from faircut.measure.intervals import ConfidenceLevel, ratio_lower
from faircut.measure.shares import is_out_of_range
from faircut.measure.stats.significance import Contingency, two_group_p_value
from faircut.options.goal import Question
from faircut.schema.common import GroupLabel, finite_or_none, int_if_whole
from faircut.schema.impact import Adjusted, ImpactRow
from faircut.schema.membership import LinearImpact


def plain_rows(groups: Comparison, question: Question) -> list[ImpactRow]:
    """Return the rows with their counts and rates, and no comparison yet."""
    counts, level = groups.counts, ConfidenceLevel.of(question.confidence)
    weighted, *linear = (
        np.transpose([rate.value, *rate.bounds(level)]).tolist()
        for rate in counts.estimates("selection_rate")
    )
    selected, sizes = counts.selected, counts.effective_people()
    rows = [
        ImpactRow(
            group=groups.labels[at],
            n=int_if_whole(counts.people[at]),
            effective_n=float(sizes[at]) if counts.is_weighted else None,
            selected=int_if_whole(selected[at]),
            rate=rate,
            impact_ratio=None,
            rate_low=low,
            rate_high=high,
            impact_ratio_low=None,
            impact_ratio_high=None,
            p_value=None,
            shortfall=None,
            below_four_fifths=None,
            excluded=not groups.blocks.judged[at],
            difference=None,
            z=None,
            shortfall_to_overall=None,
            favourable_rate=float(counts["rejection_rate"].value[at]) if question.adverse else None,
        )
        for at, (rate, low, high) in enumerate(weighted)
    ]
    for row, (rate, low, high) in zip(rows, linear[0] if linear else (), strict=False):
        row.linear = LinearImpact(
            rate=finite_or_none(rate),
            rate_low=finite_or_none(low),
            rate_high=finite_or_none(high),
            impact_ratio=None,
            impact_ratio_low=None,
            impact_ratio_high=None,
            below_four_fifths=None,
            out_of_range=bool(is_out_of_range(rate)),
        )
    return rows


def fill_ratios(
    rows: Sequence[ImpactRow | LinearImpact],
    rate: MetricValues,
    groups: Comparison,
    reference: GroupLabel | None,
    question: Question,
) -> int | None:
    """Return the comparator: the reference, or else the most favoured by this estimate."""
    compared = np.flatnonzero(groups.blocks.judged & ~np.isnan(rate.value))
    candidates = [at for at in compared.tolist() if reference in (None, groups.labels[at])]
    if not candidates:
        return None
    comparator = max(candidates, key=lambda at: (rate.exact(at), groups.counts.people[at]))
    if not rate.value[comparator] > 0:
        return comparator if rate.outside is None else None
    # The most favoured category was picked by looking at every pair.
    criterion = named_criteria(question.adverse)["impact_ratio"]
    looks = criterion.comparisons(len(compared), reference is not None)
    intervals = rate.intervals(ConfidenceLevel.of(question.confidence, looks))
    lower = ratio_lower(intervals.take(compared[:, None]), intervals.take(compared[None]))
    np.fill_diagonal(lower, 1)
    # With no reference the truly highest category may be any, so a ratio is the least over all.
    against, base = np.isin(compared, candidates), np.full(len(compared), comparator)
    with np.errstate(divide="ignore"):
        lows, highs = lower[:, against].min(axis=1), 1 / lower[against].max(axis=0)
    columns = (
        compared,
        rate.ratio(compared, base),
        lows,
        highs,
        rate.keep(FOUR_FIFTHS_RULE, compared, base),
    )
    for at, ratio, low, high, kept in zip(*(column.tolist() for column in columns), strict=True):
        rows[at].impact_ratio, rows[at].below_four_fifths = ratio, not kept
        rows[at].impact_ratio_low = min(low, ratio)
        rows[at].impact_ratio_high = finite_or_none(max(high, ratio))
    return comparator


def fill_differences(
    rows: Sequence[ImpactRow], groups: Comparison, comparator: int, looks: int, question: Question
) -> None:
    rate, people = groups.counts[favourable_rate(question.adverse)], groups.counts.people
    if not rate.value[groups.blocks.judged].any():
        return
    binomial, base = np.array(rate.binomial), rate.exact(comparator)
    for at, row in enumerate(rows):
        if row.excluded:
            continue
        own, other = Fraction(people[at]), Fraction(people[comparator])
        shortfall = (base - rate.exact(at)) * own
        row.difference, row.shortfall = float(-shortfall / own), int_if_whole(float(shortfall))
        row.shortfall_to_overall = int_if_whole(float(shortfall * other / (other + own)))
        if at == comparator:
            continue
        table = Contingency.of(*binomial[:, [at, comparator]])
        if rate.overlap is None:
            row.z, row.p_value = _z(table), two_group_p_value(table)
        else:
            one, two = (rate.overlap.take(np.array([place])) for place in (at, comparator))
            row.z = _z(table, float(one.correlation(two)[0]))
            row.p_value = math.erfc(abs(row.z or 0) / math.sqrt(2))
        row.adjusted_p_value = min(row.p_value * looks, 1.0)


def fill_adjusted(
    rows: Sequence[ImpactRow], within: Comparison, comparator: int, looks: int, question: Question
) -> None:
    """`rows` are those that are compared, and `comparator` is a position among them."""
    table = strata_table(within, favourable_rate(question.adverse))
    pairs = table.against(comparator)
    paired = adjusted_rates(table, pairs, comparator, own_mix=True)
    _, ratios = paired.compared(ConfidenceLevel.of(question.confidence, looks))
    by_group = dict(zip(paired.groups[0].tolist(), ratios.T.tolist(), strict=True))
    shortfalls, p_values = pairs.total(pairs.shortfalls), pairs.mantel_haenszel_p_values()
    for at, row in enumerate(rows):
        if at == comparator:
            continue
        found = agreement(within, pairs, at, (1 - question.confidence) / looks)
        row.adjusted = adjusted = Adjusted(
            **asdict(found), impact_ratio=None, low=None, high=None, shortfall=None, p_value=None
        )
        if at not in by_group:
            adjusted.reason = "no stratum holds both it and the comparator"
            continue
        adjusted.shortfall, adjusted.p_value = int_if_whole(shortfalls[at]), float(p_values[at])
        ratio, low, high = by_group[at]
        if math.isfinite(ratio):
            adjusted.impact_ratio, adjusted.low, adjusted.high = ratio, low, finite_or_none(high)
        else:
            adjusted.reason = "the comparator has no favourable decision in the strata they share"


def standardised_means(groups: Comparison) -> list[float] | None:
    """Return each group's mean score in standard deviations of everybody, if the scores vary."""
    tally = groups.rows.decided.tally
    packed, (lowest, highest) = tally.packed, tally.score_range
    if lowest == highest:
        return None
    levels = packed.levels
    people = levels.people.sum(axis=0)
    unit = max(abs(lowest), abs(highest))  # Dividing by it keeps the squares from overflowing.
    means, inside_bins = levels.score / unit, 0.0
    if levels.top is not None:
        first, second = (sums.sum(axis=0) / people / unit for sums in levels.score_sums())
        means = first
        inside_bins = float(people @ np.maximum(second / unit - first**2, 0))
    centred = means - people @ means / people.sum()
    deviation = math.sqrt((people @ centred**2 + inside_bins) / people.sum())
    if not deviation:
        return None

    def by_pool(key: str) -> Floats:
        return groups.rows.pooled(packed.totals(levels.sums[key].sum(axis=0) * centred))

    return list(map(float, groups.rows.own(by_pool) / groups.counts.people / deviation))


def _z(table: Contingency, correlation: float = 0) -> float | None:
    """Return the pooled two-proportion z, which is undefined if all or none are favoured."""
    (hits,), (trials,) = table
    rate = hits.sum() / trials.sum()
    variance = rate * (1 - rate) * ((1 / trials).sum() - 2 * correlation / math.sqrt(trials.prod()))
    return (
        float(hits[0] / trials[0] - hits[1] / trials[1]) / math.sqrt(variance)
        if variance > 0
        else None
    )
