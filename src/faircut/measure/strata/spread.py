"""Find a criterion's worst value over the pairs that strata give, with one interval for all."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from faircut.core.arrays import Bools, Floats
from faircut.core.messages import Message
from faircut.core.requirements import Criterion
from faircut.measure.disparities import undefined
from faircut.measure.stats.stratified import StratifiedTable
from faircut.measure.strata.comparisons import (
    Figures,
    PairedRates,
    adjusted_rates,
    differences,
    every_pair,
    rates_by_stratum,
    ratios,
)
from faircut.measure.strata.counts import StrataCounts
from faircut.schema.audit import Disparity


class Extreme(NamedTuple):
    """This is one pair of groups. A larger `badness` is a larger gap or a smaller ratio."""

    badness: float
    metric: str
    lower: int
    higher: int
    stratum: int | None


class Extremes(NamedTuple):
    worst: Extreme | None  # This is among the pairs that are broad or clearly different.
    worst_of_all: Extreme | None
    surest: Extreme | None  # Its badness is the least that the interval allows.
    most: float  # This is the most badness that the interval allows.


@dataclass(frozen=True)
class PairSpread:
    """This measures a gap or a ratio as `Spread` does, but over given pairs of rates."""

    criterion: Criterion
    counts: StrataCounts
    pairs: Callable[[str], Iterable[PairedRates]]  # It gives the pairs of a metric.
    comparisons: int
    left_out: Bools  # These groups cannot be judged in full.
    directed: bool  # A pair counts only against its first group.
    one_sided: bool  # Only the reference's lead counts, so a ratio may be over 1.

    @classmethod
    def adjusted(
        cls,
        criterion: Criterion,
        counts: StrataCounts,
        reference: int | None = None,
        *,
        own_mix: bool = False,
    ) -> "PairSpread":
        """Compare each pair of groups over all the strata that hold both."""
        both_ways = own_mix and reference is None
        found, left_out = {}, np.zeros(len(counts.groups), np.bool_)
        for metric in criterion.metrics:
            table = counts.table(metric)
            found[metric] = [
                adjusted_rates(table, pairs, comparator, own_mix=own_mix)
                for pairs, comparator in every_pair(table, reference, both_ways=both_ways)
            ]
            left_out |= ~comparable_cells(table.people > 0, reference).any(axis=0)
        pairs = sum(len(batch.broad) for batches in found.values() for batch in batches)
        one_sided = reference is not None and criterion.one_sided
        comparisons, directed = pairs // (1 + both_ways), both_ways or one_sided
        return cls(criterion, counts, found.__getitem__, comparisons, left_out, directed, one_sided)

    @classmethod
    def in_each_stratum(
        cls, criterion: Criterion, counts: StrataCounts, reference: int | None = None
    ) -> "PairSpread":
        """Compare each pair of groups inside each stratum that holds both."""
        tables: dict[str, StratifiedTable] = {it: counts.table(it) for it in criterion.metrics}

        def batches(metric: str) -> Iterator[PairedRates]:
            return (rates_by_stratum(*batch) for batch in every_pair(tables[metric], reference))

        comparable = comparable_cells(counts.people > 0, reference)
        comparisons, left_out = 0, np.asarray(~comparable.any(axis=0))
        for table in tables.values():
            held = comparable_cells(table.people > 0, reference).sum(axis=1)
            each = held * (held - 1) // 2 if reference is None else np.maximum(held - 1, 0)
            comparisons += int(each.sum())
            left_out |= (comparable & (table.people == 0)).any(axis=0)
        one_sided = reference is not None and criterion.one_sided
        return cls(criterion, counts, batches, comparisons, left_out, one_sided, one_sided)

    def extremes(self, confidence: float, growth: float = 1) -> Extremes:
        worst, worst_of_all, surest, most = [], [], [], -np.inf
        for metric in self.criterion.metrics:
            for batch in self.pairs(metric):
                sides = batch.sides(confidence, self.comparisons, growth)
                for lower in (0,) if self.directed else (0, 1):
                    if self.criterion.kind == "ratio":
                        value, low, high = ratios(sides[lower], sides[1 - lower])
                        found = Figures(-value, -high, -low)
                    else:
                        found = differences(sides[1 - lower], sides[lower])
                    shown = np.where(batch.broad | (found.low > self._equal), found.value, np.nan)
                    worst += _largest(shown, metric, batch, lower)
                    worst_of_all += _largest(found.value, metric, batch, lower)
                    surest += _largest(found.low, metric, batch, lower)
                    most = max(most, float(found.high.max()))
        return Extremes(_worst(worst or worst_of_all), _worst(worst_of_all), _worst(surest), most)

    def value_of(self, extreme: Extreme) -> float:
        return self._badness(
            extreme.badness if self.one_sided else max(extreme.badness, self._equal)
        )

    def interval_of(self, found: Extremes) -> tuple[float, float | None]:
        """A ratio against a reference may have no upper end."""
        least = found.surest.badness if found.surest else -np.inf
        if self.criterion.kind == "gap":
            return max(least, 0.0), found.most
        high = -least if self.one_sided else min(-least, 1.0)
        return 0.0 - found.most, high if np.isfinite(high) else None

    def disparity(self, found: Extremes) -> Disparity:
        left_out = list(compress(self.counts.groups, self.left_out))
        if found.worst is None:
            reason = (
                partial(
                    Message,
                    "the rate is 0 in every stratum of {given:join( and )} that can be compared",
                )
                if self.comparisons
                else partial(
                    Message, "no stratum of {given:join( and )} holds two groups to compare"
                )
            )
            empty = undefined(self.criterion, reason(given=self.counts.given))
            empty.left_out = left_out
            return empty
        low, high = self.interval_of(found)
        groups, worst, surest = self.counts.groups, found.worst, found.surest
        value = self.value_of(worst)
        tied = self._badness(value) == self._equal
        disparity = Disparity(
            value=value,
            low=min(low, value),
            high=high if high is None else max(high, value),
            p_value=None,
            kind=self.criterion.kind,
            metric=worst.metric,
            lowest=None if tied else groups[worst.lower],
            highest=None if tied else groups[worst.higher],
            left_out=left_out,
        )
        if self.criterion.kind == "gap" and low and surest and surest[1:4] != worst[1:4]:
            disparity.surest = groups[surest.lower], groups[surest.higher]
        return disparity

    @property
    def _equal(self) -> float:
        """Return the badness of two equal rates."""
        return -1.0 if self.criterion.kind == "ratio" else 0.0

    def _badness(self, value: float) -> float:
        """Turn a value into its badness, or back."""
        return 0.0 - value if self.criterion.kind == "ratio" else value + 0.0


def comparable_cells(present: Bools, reference: int | None) -> Bools:
    """Keep the cells that have something to be compared with in their stratum."""
    shared = present.sum(axis=1) > 1
    if reference is not None:
        shared &= present[:, reference]
    return np.asarray(present & shared[:, None])


def _largest(badness: Floats, metric: str, batch: PairedRates, lower: int) -> list[Extreme]:
    finite = np.isfinite(badness)
    if not finite.any():
        return []
    at = int(np.where(finite, badness, -np.inf).argmax())
    stratum = None if batch.strata is None else int(batch.strata[at])
    groups = int(batch.groups[lower, at]), int(batch.groups[1 - lower, at])
    return [Extreme(float(badness[at]), metric, *groups, stratum)]


def _worst(extremes: Iterable[Extreme]) -> Extreme | None:
    return max(extremes, key=lambda extreme: extreme.badness, default=None)
