"""Define what the searches are given, what they return, and when they stop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, are_whole, runs
from faircut.core.counts.ladder import BLANK, NEGATIVE, PEOPLE, POSITIVE
from faircut.core.limits import TOLERANCE, Limit, exact
from faircut.core.rates import Cells, Rate
from faircut.decide.cuts import Cuts

Progress: TypeAlias = Callable[[str], None] | None
Mix: TypeAlias = list[tuple[float, float]]  # These are (rank, share) pairs, strictest first.
# Where counts are whole, floats only steer a search, and a closer call is settled in fractions.
ROUNDING = 1e-13


def cells_of(rate: Rate, selected: Floats, everybody: Floats) -> Cells[Any]:
    """Return the cells that a rate reads. Both arrays have a row for each outcome."""

    def negatives(people: Floats) -> Any:
        counts_blanks = len(people) > BLANK and not rate.needs_outcomes
        return people[NEGATIVE] + people[BLANK] if counts_blanks else people[NEGATIVE]

    tp, fp = selected[POSITIVE], negatives(selected)
    return Cells(tp, fp, everybody[POSITIVE] - tp, negatives(everybody) - fp)


def rate_range(rate: Rate, least: Floats, most: Floats, everybody: Floats) -> tuple[Floats, Floats]:
    """Return how low and high a rate can be, given the least and most selected of each outcome."""
    ends = [cells_of(rate, least, everybody)]
    if most is least:
        value = rate.of(ends[0])
        return value, value
    ends.append(cells_of(rate, most, everybody))
    corners = [rate.of(Cells(tp, fp, fn, tn)) for tp, _, fn, _ in ends for _, fp, _, tn in ends]
    return np.fmin.reduce(corners), np.fmax.reduce(corners)


@dataclass(frozen=True)
class RateLimit:
    """This limits one rate of some groups, which may overlap, within each of some strata."""

    rate: Rate
    limit: Limit
    # A group is some sums of a pool of parts, with a factor on each of the `keys`.
    keys: list[str]
    pool_of_part: Ints  # This is -1 for a part that is in no pool.
    pool: Ints
    factors: Floats
    starts: Ints  # Each stratum's groups begin at one of these rows.
    references: Ints | None  # In each stratum, the others are set only against this row.
    one_sided: bool  # A group may do any amount better than the reference.

    @cached_property
    def strata(self) -> Ints:
        """Return each group's stratum."""
        sizes = np.diff(self.starts, append=len(self.pool))
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def has_negative_factors(self) -> bool:
        """A linear estimate has them, so its rates may lie outside 0 to 1."""
        return bool(self.factors.min() < 0)

    def pairs(self) -> tuple[Ints, Ints]:
        """Return each pair of groups that is compared, with the one first that may be lower."""
        groups = np.arange(len(self.strata))
        sizes = np.bincount(self.strata)[self.strata]
        if self.references is None:
            low, high = np.repeat(groups, sizes), runs(self.starts[self.strata], sizes)
        else:
            low, high = groups, self.references[self.strata]
            if not self.one_sided:
                low, high = np.r_[low, high], np.r_[high, low]
        return low[low != high], high[low != high]

    @cached_property
    def members(self) -> tuple[Ints, Ints]:
        """Return the parts of each group, end to end, and where each group begins among them."""
        order = np.argsort(self.pool_of_part, kind="stable")
        firsts, stops = (self.pool_of_part[order].searchsorted(self.pool + end) for end in (0, 1))
        return order[runs(firsts, stops - firsts)], np.r_[0, np.cumsum(stops - firsts)[:-1]]

    def entries(self) -> tuple[Ints, Ints, Ints, Floats]:
        """Return the group, the key, the part and the factor of each sum that is in a group."""
        parts, starts = self.members
        groups = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(parts)))
        member, key = np.nonzero(self.factors[groups])
        return groups[member], key, parts[member], self.factors[groups[member], key]

    def selected(self, parts: Cuts, cuts: Ints, shares: Floats | None = None) -> Floats:
        """Add up some cuts of every part, by key, outcome, group and cut. `shares` mix them."""
        members, starts = self.members
        sums = np.array([parts.sums[key].take(cuts[members], axis=1) for key in self.keys])
        if shares is not None:
            sums = (sums * shares[members]).sum(axis=-1, keepdims=True)
        return sums if len(starts) == len(members) else np.add.reduceat(sums, starts, axis=2)

    def people(self, fewest: Floats, most: Floats) -> Floats:
        """Return the least that each group's selected can be between two results of `selected`."""
        if self.keys == [PEOPLE]:  # Only the groups of a membership have other factors than 1.
            return np.asarray(fewest[0])
        factors = self.factors.T[:, None, :, None]
        sums = np.where(factors < 0, most, fewest) if self.has_negative_factors else fewest
        return np.asarray((factors * sums).sum(axis=0))

    def excess(self, least: Floats, most: Floats) -> Floats:
        """Return each stratum's least possible excess, given the range of each group's rate."""
        if len(self.starts) == 1:  # This is several times as quick as reduceat.
            lowest, highest = most.min(axis=0, keepdims=True), least.max(axis=0, keepdims=True)
        else:
            lowest = np.minimum.reduceat(most, self.starts)
            highest = np.maximum.reduceat(least, self.starts)
        if self.references is None:
            return np.asarray(self.limit.excess(lowest, highest))
        below: Floats = self.limit.excess(lowest, least[self.references])
        if self.one_sided:
            return below
        return np.asarray(np.maximum(below, self.limit.excess(most[self.references], highest)))

    def exact_breach(self, cells: Cells[Floats], excess: Floats) -> Ints | None:
        """Return two groups whose whole counts break the limit by less than floats can tell."""
        top, bottom = self.rate.parts(cells)
        least_miss = 1 / float(bottom.max()) ** 2 / exact(self.limit.bound).denominator
        if least_miss > excess.max() + ROUNDING:
            return None
        for stratum in np.flatnonzero(excess > -ROUNDING).tolist():
            rates = {}
            for group in np.flatnonzero(self.strata == stratum).tolist():
                top, bottom = self.rate.parts(Cells(*(Fraction(cell[group]) for cell in cells)))
                rates[group] = top / bottom
            low, high = (pick(rates, key=rates.__getitem__) for pick in (min, max))
            pairs = [(low, high)]
            if self.references is not None:
                reference = int(self.references[stratum])
                pairs = [(low, reference), (reference, high)][: 1 if self.one_sided else 2]
            for pair in pairs:
                is_whole = are_whole(np.array(cells)[:, pair])  # A mix may leave fractions.
                if is_whole and not self.limit.kept_between(*(rates[group] for group in pair)):
                    return np.array(pair)
        return None


def traced(trail: list[tuple[Ints, Ints]], last: int) -> list[int]:
    """Return the cuts of a choice that grew step by step.

    For each choice of a step, the `trail` has the choice that it grew from, and the cut it added.
    """
    cuts = []
    for earlier, added in reversed(trail):
        cuts.append(int(added[last]))
        last = int(earlier[last])
    return cuts[::-1]


class Total(NamedTuple):
    most: float
    room: float  # This is the most that passes the recount, allowing for rounding.


@dataclass(frozen=True)
class Problem:
    """Choose a cut, or a mix of cuts, for each unit so that the values add up to the most.

    A part holds people who share their unit and all their groups. The units with a rule of their
    own come first, and may be followed by one that holds everybody else.
    """

    parts: Cuts
    unit_of: Ints
    own: int  # So many units have a rule of their own.
    mixing: bool  # Those units may mix their cuts.
    rates: list[RateLimit]
    totals: dict[str, Total]  # These limit some sums over all the selected.
    stake: float  # The decisions can move the profit this far.
    whole: bool  # Every count is a whole number.

    @property
    def slack(self) -> float:
        """Return how far a rate in floating point may pass a limit that it still keeps."""
        return ROUNDING if self.whole and not self.mixing else TOLERANCE / 2

    @property
    def places(self) -> float:
        return self.totals[PEOPLE].room if PEOPLE in self.totals else math.inf

    @cached_property
    def everybody(self) -> list[Floats]:
        """Return the people of each limit's groups, by outcome."""
        whole = self.parts.everybody
        each = [limit.selected(whole, whole.first[:-1, None]) for limit in self.rates]
        return [
            limit.people(sums, sums)[..., 0] for limit, sums in zip(self.rates, each, strict=True)
        ]

    def may_hold(self, strict: Floats, lenient: Floats) -> Bools:
        """Return False where no one threshold between two ranks keeps the limits."""
        parts, allowed = self.parts, np.ones(len(strict), dtype=np.bool_)
        if not (len(strict) and (self.rates or self.totals)):
            return allowed
        fewest = parts.at(strict)
        most = fewest if lenient is strict else parts.at(lenient, touched=True)
        for key, (_, room) in self.totals.items():
            least = sum(
                sign * parts.sums[name].take(fewest if sign > 0 else most, axis=1).sum(axis=(0, 1))
                for name, sign in parts.growing(key).items()
            )
            allowed &= least <= room + ROUNDING * parts.size(key)
        for limit, everybody in zip(self.rates, self.everybody, strict=True):
            sums = limit.selected(parts, fewest)
            more = sums if most is fewest else limit.selected(parts, most)
            low = limit.people(sums, more)
            high = low if most is fewest else limit.people(more, sums)
            excess = limit.excess(*rate_range(limit.rate, low, high, everybody[..., None]))
            # An undefined rate gives NaN, which keeps no limit.
            allowed &= excess.max(axis=0) <= self.slack
        return allowed

    def keeps(self, mixes: list[Mix]) -> bool:
        return self.breach(mixes) is None

    def breach(self, mixes: list[Mix]) -> list[int] | None:
        """Return None if a mix for each unit keeps every limit, and else some units at fault."""
        if not (self.rates or self.totals):
            return None
        ranks, shares = np.zeros((2, len(mixes), max(map(len, mixes))))
        for unit, mix in enumerate(mixes):
            ranks[unit, : len(mix)], shares[unit, : len(mix)] = zip(*mix, strict=True)
        cuts, shares = self.parts.at(ranks[self.unit_of]), shares[self.unit_of]
        for key, (_, room) in self.totals.items():
            if (self.parts.sums[key].take(cuts, axis=1) * shares).sum() > room:
                return list(range(len(mixes)))
        for limit, everybody in zip(self.rates, self.everybody, strict=True):
            sums = limit.selected(self.parts, cuts, shares)
            cells = cells_of(limit.rate, limit.people(sums, sums)[..., 0], everybody)
            rates = limit.rate.of(cells)
            excess, groups = limit.excess(rates, rates), None
            if not excess.max() <= self.slack:
                groups = np.array([rates.argmin(), rates.argmax()])
            elif self.whole:
                groups = limit.exact_breach(cells, excess)
            if groups is not None:
                return list(self.unit_of[np.isin(limit.pool_of_part, limit.pool[groups])])
        return None


@dataclass
class SearchResult:
    """This is the best choice found, with a proven bound on the value of any other.

    With no choice, a bound of minus infinity proves that there is none.
    """

    mixes: list[Mix] | None = None
    value: float = -math.inf
    bound: float = -math.inf


@dataclass
class Deadline:
    """A search stops when the time is up, or once it is within `gap` of its bound."""

    seconds: float
    gap: float = 0  # This is a share of the money at stake.
    progress: Progress = None
    whole: "Deadline | None" = None  # This deadline is a part of that one.
    target: float | None = None  # It is enough to learn whether this value can be reached.
    ran_out: bool = False  # Some work under this deadline, or a part of it, was cut short.
    _started: float = field(default_factory=time.monotonic)
    _reported: float = 0

    @property
    def left(self) -> float:
        return self.seconds - (time.monotonic() - self._started)

    def expired(self) -> bool:
        """Say whether the time is up. Ask only if work is left, as a yes is noted in `ran_out`."""
        if self.left > 0:
            return False
        deadline: Deadline | None = self
        while deadline:
            deadline.ran_out, deadline = True, deadline.whole
        return True

    def part(self, share: float, gap: float = 0) -> "Deadline":
        seconds = max(self.left, 0) * share
        return Deadline(seconds, max(gap, self.gap), self.progress, self, self.target)

    def should_stop(self, best: SearchResult, bound: float, stake: float) -> bool:
        elapsed = self.seconds - self.left
        if self.progress and elapsed > self._reported + 0.5:
            self._reported = elapsed
            found = "no policy yet"
            if best.mixes is not None:
                found = f"at most {bound - best.value:,.6g} from the best possible"
            self.progress(f"Searching, {elapsed:.0f} of {self.seconds:.0f} s: {found}")
        is_answered = self.target is not None and not best.value < self.target <= bound
        is_close = bound - best.value <= self.gap * stake
        return (best.mixes is not None and (is_answered or is_close)) or self.expired()
