"""Compare two groups like with like, over all the strata that hold both, however many and small."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, stable_order
from faircut.core.rates import RATES
from faircut.core.requirements import Criterion
from faircut.measure.comparison import Comparison
from faircut.measure.counts import MetricValues
from faircut.measure.intervals import (
    ConfidenceLevel,
    differences,
    ratios,
)
from faircut.measure.spread import Blocks, Spread
from faircut.measure.stats.homogeneity import breslow_day
from faircut.measure.stats.significance import Contingency, two_group_p_value
from faircut.measure.stats.stratified import Pairs, StratifiedTable
from faircut.schema.common import int_if_whole
from faircut.schema.strata import Agreement, StratumPair

MOST_DRIVERS = 10


def strata_table(comparison: Comparison, name: str, at: int = 0) -> StratifiedTable:
    """Return a proportion in the strata of one set, with a column for each group that is judged."""
    blocks, rate = comparison.blocks, RATES[name]
    rows, (first, stop) = blocks.judged_in(at), blocks.set_of_block.searchsorted([at, at + 1])
    places = blocks.block[rows] - first, (blocks.expected[at].cumsum() - 1)[blocks.group[rows]]

    def placed(values: Floats) -> Floats:
        table = np.zeros((stop - first, np.count_nonzero(blocks.expected[at])))
        table[places] = values
        return table

    top, bottom = rate.cells
    sides = np.array([top, bottom - top])
    sample = comparison.counts.sample(known=rate.needs_outcomes, marks=sides, rows=rows)
    hits, people = placed(sample.people[0]), placed(sample.people.sum(axis=0))
    if sample.squares is None:
        return StratifiedTable(hits, people, people)
    return StratifiedTable(hits, people, placed(sample.trials()), placed(sample.kish_size))


class AdjustedRates(NamedTuple):
    """Each column sets a group, in row 0, against a comparator, in row 1."""

    groups: Ints
    rates: Floats
    trials: Floats
    # The pair's strata hold at least half of the people of one of its two groups.
    broad: Bools

    def compared(self, level: ConfidenceLevel) -> tuple[Floats, Floats]:
        """Return the differences and the ratios, each as values, lower and upper bounds."""
        metric = MetricValues.proportion("", self.rates.ravel(), self.trials.ravel())
        rows, intervals = np.arange(self.rates.size).reshape(2, -1), metric.intervals(level)
        first, second = map(intervals.take, rows)
        gaps = differences(first, second, metric.difference(*rows))
        return gaps, ratios(first, second, metric.ratio(*rows))


def adjusted_rates(
    table: StratifiedTable, pairs: Pairs, comparator: int, *, own_mix: bool
) -> AdjustedRates:
    """Give each group and the comparator one mix of the strata that hold both.

    With `own_mix` that is the group's own mix, so that the ratio is its hits over those expected
    at the comparator's rates. Otherwise it is Mantel and Haenszel's.
    """
    if own_mix:
        weights = pairs.people[0]
    elif table.common_weights is None:
        weights = pairs.mantel_haenszel_weights
    else:
        weights = table.common_weights[pairs.stratum]
    rates, trials = pairs.standardised(weights)
    met = pairs.met
    groups = np.array([met, np.full(len(met), comparator)])
    broad = (2 * pairs.total(pairs.people)[:, met] >= table.group_sizes[groups]).any(axis=0)
    return AdjustedRates(groups, rates[:, met], trials[:, met], broad)


class LikeWithLike:
    """This gives each pair of a comparison's groups one mix of strata, as `adjusted_rates` does."""

    def __init__(self, comparison: Comparison, *, own_mix: bool = False) -> None:
        self._comparison, self._own_mix = comparison, own_mix
        self._pairs: dict[str, list[tuple[Ints, AdjustedRates]]] = {}

    def _every_pair(self, metric: str) -> Iterator[tuple[Ints, AdjustedRates]]:
        """Yield the pairs of each set and comparator, with codes that say whose they are."""
        comparison, own_mix = self._comparison, self._own_mix
        blocks = comparison.blocks
        for at in range(blocks.sets):
            table, groups = (
                strata_table(comparison, metric, at),
                np.flatnonzero(blocks.expected[at]),
            )
            comparators = np.arange(len(groups))
            if blocks.is_reference is not None:
                comparators = comparators[np.isin(groups, blocks.group[blocks.is_reference])]
            for comparator in comparators.tolist():
                once = blocks.is_reference is None and not own_mix
                pairs = table.against(comparator, comparator + 1 if once else 0)
                if len(pairs.group):
                    found = adjusted_rates(table, pairs, comparator, own_mix=own_mix)
                    group, other = groups[found.groups]
                    yield (at * len(blocks.labels) + other) * len(blocks.labels) + group, found

    def spread(self, criterion: Criterion, confidence: float) -> Spread:
        """Each pair of groups is a block of two rows, with the rates of one mix of strata."""
        blocks, own_mix = self._comparison.blocks, self._own_mix
        for name in set(criterion.metrics) - self._pairs.keys():
            self._pairs[name] = list(self._every_pair(name))
        each = [self._pairs[name] for name in criterion.metrics]
        listed = [codes for batches in each for codes, _ in batches]
        pairs = np.unique(np.concatenate([np.zeros(0, np.intp), *listed]))
        rates, trials = np.full((2, len(each), len(pairs), 2), np.nan)
        narrow = np.zeros((len(each), len(pairs)), np.bool_)
        for metric, batches in enumerate(each):
            for codes, found in batches:
                at = metric, pairs.searchsorted(codes)
                rates[at], trials[at], narrow[at] = found.rates.T, found.trials.T, ~found.broad
        rest, group = np.divmod(pairs, len(blocks.labels) or 1)
        sets, comparator = np.divmod(rest, len(blocks.labels) or 1)
        has_reference = blocks.is_reference is not None
        paired = Blocks(
            labels=blocks.labels,
            group=np.column_stack([group, comparator]).ravel(),
            block=np.arange(len(pairs)).repeat(2),
            judged=~np.isnan(rates.reshape(len(each), -1)),
            set_of_block=sets,
            expected=blocks.expected,
            is_reference=np.tile([False, True], len(pairs)) if has_reference or own_mix else None,
            directed=own_mix and not has_reference,
            given=blocks.given,
        )
        metrics = [
            MetricValues.proportion(name, shares.ravel(), sizes.ravel())
            for name, shares, sizes in zip(criterion.metrics, rates, trials, strict=True)
        ]
        return Spread([criterion], metrics, paired, confidence, narrow=narrow)


def agreement(comparison: Comparison, pairs: Pairs, group: int, level: float) -> Agreement:
    """Say whether the strata agree about two groups, and find those that drive the result.

    A stratum's difference is clear if its p-value, times the strata, is under `level`.
    """
    own = pairs.tables_of(group)
    rates, trials, people = pairs.rates[:, own], pairs.trials[:, own], pairs.people[:, own]
    shortfalls = pairs.shortfalls[own]
    excess, variance = (values[own] for values in pairs.excess_and_variance)
    deviates = excess / np.sqrt(np.where(variance > 0, variance, 1))
    looks = max(int(np.count_nonzero(variance)), 1)
    # The surest stratum on each side is a candidate even if it is small.
    surest = [int(pick(deviates)) for pick in (np.argmin, np.argmax) if len(deviates)]
    largest = _largest_first(abs(shortfalls))[:MOST_DRIVERS].tolist()
    drivers = []
    for at in dict.fromkeys(largest + surest):
        p_value = two_group_p_value(Contingency.of(rates[:, at], trials[:, at]))
        drivers.append(
            StratumPair(
                stratum=comparison.stratum(pairs.stratum[own][at]),
                n=int_if_whole(people[0, at]),
                rate=float(rates[0, at]),
                comparator_n=int_if_whole(people[1, at]),
                comparator_rate=float(rates[1, at]),
                shortfall=int_if_whole(shortfalls[at]),
                p_value=p_value,
                clear=bool(p_value * looks < level),
            )
        )
    homogeneity = breslow_day(rates * trials, trials)
    return Agreement(
        strata=len(shortfalls),
        n=int_if_whole(people[0].sum()),
        comparator_n=int_if_whole(people[1].sum()),
        homogeneity_p_value=homogeneity.p_value,
        homogeneity_strata=homogeneity.strata,
        drivers=[pair for at, pair in enumerate(drivers) if at < MOST_DRIVERS or pair.clear],
    )


def _largest_first(sizes: Floats) -> Ints:
    """Sizes that differ only by rounding keep their order. The bits of sizes sort as sizes do."""
    return stable_order(np.iinfo(np.int32).max - sizes.astype(np.float32).view(np.int32))
