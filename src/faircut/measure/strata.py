"""Compare groups like with like, in the strata that hold them, however many and small they are."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import asdict

from faircut.core.arrays import Bools, Floats, Ints, divide, run_sums, slot_sums, stable_order
from faircut.core.limits import Limit
from faircut.core.rates import RATES, Cells
from faircut.core.requirements import Criterion
from faircut.measure.comparison import Comparison
from faircut.measure.counts import MetricValues
from faircut.measure.decided import Decided
from faircut.measure.intervals import (
    ConfidenceLevel,
    critical_z,
    differences,
    rate_design_effect,
    ratios,
)
from faircut.measure.significance import (
    Contingency,
    any_stratum_test,
    breslow_day,
    chi_square_tail,
    pooled_test,
    rejects,
    stack,
    two_group_p_value,
)
from faircut.measure.spread import Blocks, Spread, undefined
from faircut.schema.audit import Conditional, Disparity
from faircut.schema.common import Estimate, Test, int_if_whole, no_estimate
from faircut.schema.strata import (
    GAP_THAT_MATTERS,
    RATIO_THAT_MATTERS,
    Agreement,
    Mix,
    PairWithin,
    Stratification,
    StratumPair,
)

# Strata get the credit for removing variance only once the data outweigh this many people.
_PRIOR_PEOPLE = 2
MOST_DRIVERS = 10
_MOST_STRATA_IN_MIX = 30
_MIX_THAT_MATTERS = 0.1


@dataclass(frozen=True)
class StratifiedTable:
    """This holds a proportion, with a row for each stratum and a column for each group."""

    hits: Floats
    people: Floats
    trials: Floats  # These are the people or, under survey weights, their effective number.
    # Under survey weights the strata are mixed by Kish's sizes, which do not follow the rates.
    sizes: Floats | None = None

    @cached_property
    def group_sizes(self) -> Floats:
        return np.asarray(self.people.sum(axis=0))

    @cached_property
    def common_weights(self) -> Floats | None:
        """Return one weight for each stratum, if every stratum holds every group.

        It is the stratum's pairs of people from different groups, over its size. For two groups
        that is Mantel and Haenszel's weight.
        """
        if not self.people.all():
            return None
        total = self._sizes.sum(axis=1, keepdims=True)
        return np.asarray((self._sizes * (total - self._sizes) / total).sum(axis=1))

    @property
    def _sizes(self) -> Floats:
        return self.trials if self.sizes is None else self.sizes

    def of_groups(self, columns: Sequence[int]) -> "StratifiedTable":
        counts = self.hits, self.people, self.trials, self._sizes
        return StratifiedTable(*(values[:, list(columns)] for values in counts))

    @cached_property
    def contingency(self) -> Contingency:
        with np.errstate(invalid="ignore"):
            return Contingency.of(self.hits / self.people, self.trials)

    @cached_property
    def _cells(self) -> tuple[Ints, ...]:
        """Return the group and the stratum of each cell that has people, in order of group."""
        return self.people.T.nonzero()

    def against(self, comparator: int, first: int = 0) -> "Pairs":
        """Pair the comparator with each group from `first` on, in every stratum that holds both."""
        (group, stratum), width = self._cells, self.people.shape[1]
        start = group.searchsorted(first)
        group, stratum = group[start:], stratum[start:]
        shared = (self.people[:, comparator] > 0)[stratum] & (group != comparator)
        group, stratum = group[shared], stratum[shared]
        places = np.array([group, np.full(len(group), comparator)]) + stratum * width
        hits, people = self.hits.take(places), self.people.take(places)
        trials = people if self.trials is self.people else self.trials.take(places)
        sizes = trials if self.sizes is None else self.sizes.take(places)
        return Pairs(
            np.diff(group.searchsorted(np.arange(width + 1))), stratum, hits, people, trials, sizes
        )


@dataclass(frozen=True)
class Pairs:
    """These are two-by-two tables, in order of group. Row 0 is the group and row 1 the comparator.

    Methods give one figure for each group, and NaN for a group that has no table.
    """

    counts: Ints  # Each group has so many tables.
    stratum: Ints
    hits: Floats
    people: Floats
    trials: Floats
    sizes: Floats

    @cached_property
    def rates(self) -> Floats:
        return self.hits / self.people

    def tables_of(self, group: int) -> slice:
        start = self.counts[:group].sum()
        return slice(start, start + self.counts[group])

    def total(self, values: Floats) -> Floats:
        """Add up each group's tables."""
        return run_sums(values, self.counts.cumsum() - self.counts)

    @cached_property
    def shortfalls(self) -> Floats:
        """Return the further hits that the group would have at the comparator's rate."""
        differ = abs(self.rates[0] - self.rates[1]) > 1e-14  # Less is the rounding of weights.
        return np.where(differ, self.people[0] * self.hits[1] / self.people[1] - self.hits[0], 0)

    @property
    def mantel_haenszel_weights(self) -> Floats:
        return np.asarray(self.sizes[0] * self.sizes[1] / (self.sizes[0] + self.sizes[1]))

    def standardised(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return both sides' rates under one mix of strata, and the trials that each is worth.

        A cell of n people shows only n - 1 people's worth of variance, and one person shows none.
        The missing share is taken from how often the two sides of the table disagree. That is
        unbiased when their rates are equal, even if each stratum has a fixed number of hits.
        """
        rates, trials = self.rates, self.trials
        with np.errstate(all="ignore"):
            whole = self.total(weights)
            shares = np.minimum(self.total(weights * rates) / whole, 1)
            spread, influence = shares * (1 - shares), weights**2 / trials
            scale = np.nan_to_num(spread / _disagreement(shares))
            shown = self.total(influence * rates * (1 - rates))
            missing = scale * self.total(influence * _disagreement(rates) / trials)
            variance, unstratified = (shown + missing) / whole**2, whole**2 / self.total(influence)
            seen, possible = variance * unstratified**2, spread * unstratified
            return shares, unstratified * (possible + _PRIOR_PEOPLE) / (seen + _PRIOR_PEOPLE)

    @cached_property
    def excess_and_variance(self) -> tuple[Floats, Floats]:
        """Return each table's hits beyond those of equal rates, and the variance of that."""
        size = self.trials.sum(axis=0)
        rate = (self.rates * self.trials).sum(axis=0) / size
        excess = self.trials.prod(axis=0) / size * (self.rates[0] - self.rates[1])
        others = np.where(size > 1 + 1e-9, size - 1, np.inf)
        variance = self.trials.prod(axis=0) * rate * (1 - rate) / others
        return excess * (variance > 0), np.maximum(variance, 0)

    def mantel_haenszel_p_values(self) -> Floats:
        """Run the Cochran-Mantel-Haenszel test, with no continuity correction."""
        excess, variance = map(self.total, self.excess_and_variance)
        statistics = excess**2 / np.where(variance > 0, variance, 1)
        p_values = np.array([chi_square_tail(statistic, 1) for statistic in statistics.tolist()])
        return np.where(self.counts > 0, p_values, np.nan)


def _disagreement(rates: Floats) -> Floats:
    """Return the chance that a person of one side and a person of the other differ."""
    return np.asarray((rates[0] * (1 - rates[1]) + rates[1] * (1 - rates[0])) / 2)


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
    if sample.squares is None and comparison.counts.replicates is None:
        return StratifiedTable(hits, people, people)
    table = StratifiedTable(hits, people, placed(sample.trials()), placed(sample.kish_size))
    if comparison.counts.replicates is None:
        return table
    cells = np.array(Cells.of(comparison.counts.replicates[rows], known=rate.needs_outcomes))
    effects = _across_strata(table, places, *np.tensordot(rate.cells, cells, 1))
    return replace(table, trials=table.trials / effects)


def _across_strata(
    table: StratifiedTable, places: tuple[Ints, Ints], hits: Floats, people: Floats
) -> Floats:
    """Return each group's design effect. One person's rows may lie in several strata.

    `hits` and `people` are by cell and replicate. A hit counts by how far it is from its stratum.
    """
    (stratum, group), groups = places, table.people.shape[1]
    usual = np.nan_to_num(divide(table.hits.sum(axis=1), table.people.sum(axis=1)))[stratum, None]
    squares = hits * (1 - usual) ** 2 + (people - hits) * usual**2
    totals, squares, people = (
        slot_sums(values, group, groups) for values in (hits - usual * people, squares, people)
    )
    first, second = (divide(sums.sum(axis=1), table.group_sizes) for sums in (totals, squares))
    return rate_design_effect(totals, people, second - first**2, table.trials.sum(axis=0))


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
    met = np.flatnonzero(pairs.counts)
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
            table = strata_table(comparison, metric, at)
            groups = np.flatnonzero(blocks.expected[at])
            comparators = np.arange(len(groups))
            if blocks.is_reference is not None:
                comparators = comparators[np.isin(groups, blocks.group[blocks.is_reference])]
            for comparator in comparators.tolist():
                once = blocks.is_reference is None and not own_mix
                pairs = table.against(comparator, comparator + 1 if once else 0)
                if len(pairs.stratum):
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


def stratification(decided: Decided) -> Stratification:
    given, bins = decided.tally.layout.given, decided.tally.layout.bins
    strata = decided.by(given)
    return Stratification(
        by=list(given),
        strata=len(strata),
        unknown=int_if_whole(decided.people[strata.of_part < 0].sum()),
        ranges={column: len(bins[column]) + 1 for column in given if column in bins},
    )


class WithinStrata:
    """This follows the gaps of an audit into the strata of a comparison."""

    def __init__(self, comparison: Comparison, confidence: float, favourable: str) -> None:
        """`favourable` is the rate of the good decision."""
        self._comparison, self._confidence, self._favourable = comparison, confidence, favourable
        self._groups = list(compress(comparison.blocks.labels, comparison.blocks.expected[0]))
        self._adjusted = LikeWithLike(comparison)
        self._table = cache(partial(strata_table, comparison))
        self._tests: dict[tuple[str, ...], list[Test]] = {}

    def conditional(self, criterion: Criterion, overall: Disparity) -> Conditional:
        tables = [self._table(name).contingency for name in criterion.metrics]
        if criterion.metrics not in self._tests:  # A gap and a ratio of one rate share their tests.
            tests = pooled_test(tables), any_stratum_test(stack(tables))
            self._tests[criterion.metrics] = [Test(**test._asdict()) for test in tests]
        pooled, any_stratum = self._tests[criterion.metrics]
        if overall.reason:
            adjusted = undefined(criterion, overall.reason)
        else:
            (adjusted,) = self._adjusted.spread(criterion, self._confidence).disparities()
        found = Conditional(pooled=pooled, any_stratum=any_stratum, adjusted=adjusted)
        if adjusted.value is not None:
            adjusted.p_value = found.pooled.p_value
        if not (ends := self._ends(overall)):
            return found
        if len(self._groups) == 2 and len(tables) == 1:
            table = Contingency(*(values[:, ends[::-1]] for values in tables[0]))
            found.odds_ratio = _odds_ratio(table, critical_z(self._confidence))
            found.odds_ratio_groups = [self._groups[at] for at in ends[::-1]]
        judged_by = self._favourable if overall.metric == "selection_rate" else overall.metric
        found.pair = self._pair(overall.metric, judged_by, ends)
        found.simpson = self._simpson(overall, found.pair, ends)
        if criterion.name == "demographic_parity":
            found.mix, found.hidden = self._mix(ends), self._hidden(criterion, found)
        return found

    def _ends(self, overall: Disparity) -> list[int]:
        """Return the lower and the higher group of the gap that the overall finding is about."""
        lowest, highest = overall.surest or (overall.lowest, overall.highest)
        if lowest is None or highest is None:
            return [0, 1] if overall.value is not None and len(self._groups) == 2 else []
        return [self._groups.index(lowest), self._groups.index(highest)]

    def _pair(self, metric: str, judged_by: str, ends: Sequence[int]) -> PairWithin | None:
        """Compare two groups like with like. The ratio of `judged_by` helps to say what matters."""
        table, judged = (self._table(name).of_groups(ends) for name in (metric, judged_by))
        pairs = table.against(1)
        if not len(pairs.stratum):
            return None
        # The pair was picked from all pairs, so its interval allows for them.
        looks = math.comb(len(self._groups), 2)
        level = ConfidenceLevel.of(self._confidence, looks)
        gaps, _ = adjusted_rates(table, pairs, 1, own_mix=False).compared(level)
        _, ratios = adjusted_rates(judged, judged.against(1), 1, own_mix=False).compared(level)
        (value, low, high), (_, least, most) = gaps[:, 0].tolist(), ratios[:, 0].tolist()
        small = Limit("gap", GAP_THAT_MATTERS).keeps(max(-low, high))
        small = small and Limit("ratio", RATIO_THAT_MATTERS).keeps(min(least, 1 / most))
        return PairWithin(
            **asdict(agreement(self._comparison, pairs, 0, (1 - self._confidence) / looks)),
            group=self._groups[ends[0]],
            comparator=self._groups[ends[1]],
            difference=Estimate(value, low, high),
            too_small_to_matter=small,
        )

    def _simpson(
        self, overall: Disparity, pair: PairWithin | None, ends: Sequence[int]
    ) -> Literal["reversed", "removed"] | None:
        """Say whether the strata turn the pair's overall gap around, or take it away."""
        if pair is None or pair.difference.value is None or overall.lowest is None:
            return None
        table = self._table(overall.metric).of_groups(ends)
        if (2 * np.array([pair.n, pair.comparator_n]) < table.group_sizes).all():
            return None  # The strata that hold both groups do not speak for either of them.
        lower, higher = table.against(1).rates
        was_real = rejects(overall.p_value, self._confidence)
        always_reversed = len(lower) > 1 and (lower > higher).all()
        if always_reversed or (was_real and (pair.difference.low or 0) > 0):
            return "reversed"
        # A test that finds nothing is not enough, since strata can hide a gap in noise.
        before = np.diff(table.hits.sum(axis=0) / table.group_sizes)[0]
        gone = pair.too_small_to_matter and (pair.difference.high or 0) >= 0
        return "removed" if was_real and gone and -pair.difference.value < before / 2 else None

    def _hidden(self, criterion: Criterion, found: Conditional) -> PairWithin | None:
        """Return a pair whose gap in some stratum is surely wider than any adjusted gap."""
        if found.adjusted.value is None or not rejects(found.any_stratum.p_value, self._confidence):
            return None
        gap, *rows = self._comparison.spread(criterion, self._confidence).surest(0)
        if gap <= found.adjusted.value:
            return None
        ends = [self._groups.index(self._comparison.labels[row]) for row in rows]
        return self._pair(criterion.metrics[0], criterion.metrics[0], ends)

    def _mix(self, ends: Sequence[int]) -> Mix | None:
        """Split the strata by how often they select, where that parts the two groups most."""
        table = self._table("selection_rate")
        held = np.flatnonzero(table.people.any(axis=1))
        if not 1 < len(held) <= _MOST_STRATA_IN_MIX or not table.group_sizes[list(ends)].all():
            return None
        rates = table.hits[held].sum(axis=1) / table.people[held].sum(axis=1)
        order = np.argsort(rates, kind="stable")
        two = table.of_groups(ends)
        shares = two.people[held[order]].cumsum(axis=0)[:-1] / two.group_sizes
        apart = abs(shares[:, 0] - shares[:, 1]) * (np.diff(rates[order]) > 1e-9)
        last = int(apart.argmax())
        if apart[last] < _MIX_THAT_MATTERS:
            return None
        return Mix(
            strata=[self._comparison.stratum(row) for row in np.sort(held[order[: last + 1]])],
            highest_rate=float(rates[order[last]]),
            groups=[self._groups[at] for at in ends],
            shares=shares[last].tolist(),
        )


def _odds_ratio(table: Contingency, z: float) -> Estimate:
    """Return the Mantel-Haenszel odds ratio, with the Robins-Breslow-Greenland interval."""
    rows = table.trials.all(axis=1)
    (a, c), (b, d) = table.hits[rows].T, (table.trials - table.hits)[rows].T
    people = a + b + c + d
    agree, disagree, diagonal = a * d / people, b * c / people, (a + d) / people
    top, bottom = float(agree.sum()), float(disagree.sum())
    if not top or not bottom:
        return no_estimate("the odds ratio is 0 or infinite, or undefined, in every stratum")
    terms = (diagonal / top + (1 - diagonal) / bottom) * (agree / top + disagree / bottom)
    factor = math.exp(min(z * math.sqrt(terms.sum() / 2), 300))
    return Estimate(top / bottom, top / bottom / factor, top / bottom * factor)
