"""Compare the proportions of two groups inside strata, however many and small the strata are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints
from faircut.measure.stats.significance import Contingency, chi_square_tail

# Strata get the credit for removing variance only once the data outweigh this many people.
_PRIOR_PEOPLE = 2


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

    def contingency(self) -> Contingency:
        with np.errstate(invalid="ignore"):
            return Contingency.of(self.hits / self.people, self.trials)

    def against(self, comparator: int, first: int = 0) -> "Pairs":
        """Pair the comparator with each group from `first` on, in every stratum that holds both."""
        rows = np.flatnonzero(self.people[:, comparator])
        shared = self.people.T[first:, rows] > 0
        if comparator >= first:
            shared[comparator - first] = False
        group, row = shared.nonzero()
        group, stratum, width = group + first, rows[row], self.people.shape[1]
        places = np.array([group, np.full(len(group), comparator)]) + stratum * width
        hits, people = self.hits.take(places), self.people.take(places)
        trials = people if self.trials is self.people else self.trials.take(places)
        sizes = trials if self.sizes is None else self.sizes.take(places)
        return Pairs(width, group, stratum, hits, people, trials, sizes)


@dataclass(frozen=True)
class Pairs:
    """These are two-by-two tables, in order of group. Row 0 is the group and row 1 the comparator.

    Methods give one figure for each group, and NaN for a group that has no table.
    """

    groups: int
    group: Ints
    stratum: Ints
    hits: Floats
    people: Floats
    trials: Floats
    sizes: Floats

    @cached_property
    def rates(self) -> Floats:
        return self.hits / self.people

    @cached_property
    def has_tables(self) -> Bools:
        return np.diff(self.group.searchsorted(np.arange(self.groups + 1))) > 0

    @cached_property
    def met(self) -> Ints:
        """Return the groups that have a table."""
        return np.flatnonzero(self.has_tables)

    def tables_of(self, group: int) -> slice:
        return slice(*self.group.searchsorted([group, group + 1]).tolist())

    def total(self, values: Floats) -> Floats:
        """Add up each group's tables."""
        totals = np.zeros((*values.shape[:-1], self.groups))
        starts = self.group.searchsorted(self.met)
        totals[..., self.met] = np.add.reduceat(values, starts, axis=-1, dtype=np.float64)
        return totals

    @cached_property
    def shortfalls(self) -> Floats:
        """Return the further hits that the group would have at the comparator's rate."""
        differ = abs(self.rates[0] - self.rates[1]) > 1e-14  # Less is the rounding of weights.
        return np.where(differ, self.people[0] * self.hits[1] / self.people[1] - self.hits[0], 0)

    @property
    def mantel_haenszel_weights(self) -> Floats:
        return np.asarray(self.sizes.prod(axis=0) / self.sizes.sum(axis=0))

    def standardised(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return both sides' rates under one mix of strata, and the trials that each is worth.

        A cell of n people shows only n - 1 people's worth of variance, and one person shows none.
        The missing share is taken from how often the two sides of the table disagree. That is
        unbiased when their rates are equal, even if each stratum has a fixed number of hits.
        """
        rates, trials = self.rates, self.trials
        with np.errstate(all="ignore"):
            mix = weights / self.total(weights)[self.group]
            shares = np.minimum(self.total(mix * rates), 1)
            shares[:, ~self.has_tables] = np.nan
            spread = shares * (1 - shares)
            scale = np.nan_to_num(spread / _disagreement(shares)).take(self.group, axis=1)
            within = rates * (1 - rates) + scale * _disagreement(rates) / trials
            variance = self.total(mix**2 * within / trials)
            unstratified = 1 / self.total(mix**2 / trials)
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
        return np.where(self.has_tables, p_values, np.nan)


def _disagreement(rates: Floats) -> Floats:
    """Return the chance that a person of one side and a person of the other differ."""
    return np.asarray((rates[0] * (1 - rates[1]) + rates[1] * (1 - rates[0])) / 2)
