"""Compare two policies on the same people: who is swapped, and what that changes."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from faircut.core.arrays import Floats, Ints, divide
from faircut.core.counts.ladder import (
    BLANK,
    KNOWN,
    PEOPLE,
    POSITIVE,
    SCORE,
    SCORE_SQUARED,
    WEIGHT_SQUARED,
    merge,
)
from faircut.core.counts.packed import PackedLadders
from faircut.core.counts.replicates import replicates_key
from faircut.core.counts.tally import Tally
from faircut.core.membership import share_key
from faircut.core.money import Money
from faircut.core.rates import RATES, REFUSED, SELECTED, Cells
from faircut.core.requirements import Requirement
from faircut.decide.held_out import dealing_order, split_folds
from faircut.decide.population import Population, Thresholds
from faircut.decide.problem import RateLimit
from faircut.measure.comparison import Comparison
from faircut.measure.counts import Counts
from faircut.measure.decided import Decided
from faircut.measure.earnings import amounts, earned
from faircut.measure.intervals import design_effect, mean_design_effect
from faircut.options.goal import Goal
from faircut.schema.challenge import Swap
from faircut.schema.common import Estimate, int_if_whole, no_estimate

# These are the people whom the other policy refuses (False) and selects (True).
SplitTally: TypeAlias = Mapping[bool, Tally]
# The axes of each sum are the part, the other policy's decision, this policy's and the outcome.
PairedSums: TypeAlias = dict[str, Floats]
_STEP = 1e-7  # A rate's slope is measured over this share of its people.


class ScoreCounts(NamedTuple):
    """These are the people by one score, apart by how another policy decides them."""

    split: SplitTally
    reverse: bool


@dataclass(frozen=True)
class Paired:
    population: Population
    sides: SplitTally

    @classmethod
    def of(cls, split: SplitTally, goal: Goal) -> "Paired":
        sides = {chosen: Population(split[chosen], goal).tally for chosen in sorted(split)}
        return cls(Population(_merged(sides), goal), sides)

    @property
    def people(self) -> float:
        return self.population.people

    def holding(self, sides: SplitTally) -> "Paired":
        """Return some of these people, or the same people with other scores."""
        sides = {chosen: tally for chosen, tally in sides.items() if tally.ladders}
        return Paired(self.population.holding(_merged(sides)), sides)

    def folds(self) -> Iterator[tuple["Paired", "Paired"]]:
        """Yield the people outside and inside each fold."""
        everybody, goal = self.population, self.population.goal
        generator = np.random.default_rng(goal.seed)
        dealt = [
            split_folds(Population(side, goal), everybody, generator)
            for side in self.sides.values()
        ]
        for fold in zip(*dealt, strict=True):
            outside, inside = (
                dict(zip(self.sides, half, strict=True)) for half in zip(*fold, strict=True)
            )
            yield self.holding(outside), self.holding(inside)

    def decided(self, given: Thresholds) -> PairedSums:
        return self.gathered(self.each_side(given))

    def each_side(self, given: Thresholds) -> list[tuple[bool, Decided]]:
        scale = self.population.scale
        return [(chosen, given.decide(side, scale)) for chosen, side in self.sides.items()]

    def gathered(self, decisions: Sequence[tuple[bool, Decided]]) -> PairedSums:
        """Add up decisions about some of these people, each with that of the other policy."""
        tally = self.population.tally
        sums = {
            key: np.zeros((len(tally.packed), 2, *table.shape[1:]))
            for key, table in decisions[0][1].sums.items()
        }
        for chosen, decided in decisions:
            for key, values in Decided.adding(tally, [decided]).sums.items():
                sums[key][:, int(chosen)] += values
        return sums

    def by_this_policy(self, sums: PairedSums) -> Decided:
        return replace(
            self.population.nobody, sums={key: table.sum(axis=1) for key, table in sums.items()}
        )

    @cached_property
    def by_other_policy(self) -> Decided:
        sums = self.decided(Thresholds((), self.population.scale.nobody, {}))
        return replace(
            self.population.nobody,
            sums={key: np.moveaxis(table.sum(axis=-2), 1, -2) for key, table in sums.items()},
        )

    def other_profit(self, money: Money) -> float:
        """Return what the other policy earns."""
        return float(earned(self.by_other_policy.total, money)[0]) + 0.0

    def edges(self, steps: int) -> Floats:
        """Return scores that cut the people into about so many steps, and split no tie or bin."""
        each = self.population.tally.packed.each
        ladders = [each[part] for part in dealing_order(self.population)]
        if any(ladder.top is not None for ladder in ladders):
            ladders = [merge(ladders)]
        if sum(map(len, ladders)) <= steps:
            return np.unique(np.concatenate([ladder.score for ladder in ladders]))
        reached = [np.cumsum(ladder.people.sum(axis=0)) for ladder in ladders]
        step = sum(people[-1] for people in reached) / steps
        found = [
            ladder.score[people.searchsorted(np.arange(step / 2, people[-1], step))]
            for ladder, people in zip(ladders, reached, strict=True)
        ]
        return np.unique(np.concatenate([*found, [ladders[0].score[0]]]))

    def stepped(self, edges: Floats) -> "Paired":
        """Replace each score by the number of its step, which makes a search quick."""
        sides = {}
        for chosen, tally in self.sides.items():
            packed = tally.packed
            steps = edges.searchsorted(packed.levels.score, "right").astype(np.float64)
            levels = replace(packed.levels.without((SCORE, SCORE_SQUARED)), score=steps, top=None)
            is_new = np.diff(steps, prepend=-1) != 0
            is_new[packed.starts] = True
            firsts = np.flatnonzero(is_new)
            stepped = PackedLadders(
                packed.key_codes, firsts.searchsorted(packed.starts), levels.joined(firsts)
            )
            sides[chosen] = replace(tally, ladders=stepped)
        return self.holding(sides)


def _merged(sides: SplitTally) -> Tally:
    tallies = list(sides.values())
    keys = dict.fromkeys(key for tally in tallies for key in tally.ladders)
    ladders = {
        key: merge([tally.ladders[key] for tally in tallies if key in tally.ladders])
        for key in keys
    }
    return replace(tallies[0], ladders=ladders)


def swap_counts(people: Floats) -> list[float]:
    """Return the people, those whom the other policy selects, and those swapped in and out.

    The axes of `people` are the other policy's decision, this policy's and the outcome.
    """
    swapped = people[REFUSED, SELECTED], people[SELECTED, REFUSED]
    return [int_if_whole(part.sum()) for part in (people, people[SELECTED], *swapped)]


def swaps_in_blanks(sums: PairedSums) -> bool:
    """Say whether most of the people who are swapped in have no outcome, as the refused do."""
    swapped_in = sums[PEOPLE][:, REFUSED, SELECTED]
    return bool(2 * swapped_in[:, BLANK].sum() > swapped_in.sum())


def swaps_by_group(
    population: Population, sums: PairedSums, columns: tuple[str, ...]
) -> Iterable[Swap]:
    """Count the swaps in each group of these columns, and then among the people in none."""
    groups = Comparison.by(population.nobody, columns)
    labels: list[dict[str, Any]] = list(groups.labels)
    tables = list(groups.rows.own(lambda key: groups.rows.pooled(sums[key])))
    if (unknown := groups.rows.pool_of_part < 0).any():
        labels.append(dict.fromkeys(columns))
        tables.append(sums[PEOPLE][unknown].sum(axis=0))
    for label, table in zip(labels, tables, strict=True):
        people, before, swapped_in, swapped_out = swap_counts(table)
        yield Swap(
            group=label,
            n=people,
            selected_today=before,
            swapped_in=swapped_in,
            swapped_out=swapped_out,
        )


class Margins:
    """A term sets one group's rate against another's, or against a limit. Under 0 it is broken.

    With a limit of 0 on a ratio, the least term is that ratio. On a gap it is minus the gap.
    """

    def __init__(self, population: Population, requirements: Sequence[Requirement]) -> None:
        parts, keys = len(population.nobody), len(population.people_sums)
        members, terms = [sparse.csr_array((0, parts * keys))], [np.empty((6, 0))]
        metrics: list[str] = []
        for requirement in requirements:
            each = zip(requirement.criterion.metrics, population.rates(requirement), strict=False)
            for metric, estimates in each:
                for limit in estimates:
                    (group, key, part, factor), rates = limit.entries(), len(limit.pool)
                    entries = factor, (group, part * keys + key)
                    members.append(sparse.csr_array(entries, (rates, parts * keys)))
                    terms.append(_terms(limit, len(metrics)))
                    metrics += [metric] * rates
        # Each row has the factors of the lines whose people make up one rate.
        self.members, self._metrics = sparse.vstack(members, "csr"), np.array(metrics)
        first, second, is_ratio, self._signs, self._other_signs, self._bounds = np.hstack(terms)
        self.first, self.second = first.astype(np.intp), second.astype(np.intp)
        self._is_ratio = is_ratio > 0
        # No term can leave these ends, though a group may do any amount better than a reference.
        is_open = any(limit.reference and limit.criterion.one_sided for limit in requirements)
        lowest = np.where(self._is_ratio, 0, np.minimum(self._signs, self._other_signs))
        highest = np.where(
            self._is_ratio, np.inf if is_open else 1, self._signs + self._other_signs
        )
        self.ends = [(end - self._bounds).min(initial=np.inf) for end in (lowest, highest.clip(0))]

    def __len__(self) -> int:
        return len(self.first)

    def pooled(self, table: Floats) -> Floats:
        """Add up the parts of each rate."""
        sums = self.members @ table.reshape(len(table), -1)
        return np.asarray(sums.reshape(-1, *table.shape[1:]))

    def rates(self, pooled: Floats) -> Floats:
        found = np.empty((len(pooled), pooled.shape[-1]))
        for metric in np.unique(self._metrics).tolist():
            rows, rate = self._metrics == metric, RATES[metric]
            cells = Cells.of(np.moveaxis(pooled[rows], -1, 1), known=rate.needs_outcomes)
            found[rows] = rate.of(cells)
        return found

    def terms(self, rates: Floats) -> Floats:
        """An undefined term is infinite, so that it is never the least."""
        first, second = rates[self.first], rates[self.second]
        with np.errstate(divide="ignore", invalid="ignore"):
            # A linear estimate under 0 counts as 0 in a ratio.
            values = first.clip(0) / (second.clip(0) + 0.0)
        if not self._is_ratio.all():
            others = self._signs[:, None] * first + self._other_signs[:, None] * second
            values = np.where(self._is_ratio[:, None], values, others)
        return np.asarray(np.where(np.isnan(values), np.inf, values) - self._bounds[:, None])

    def slopes(self, rates: Floats) -> tuple[Floats, Floats]:
        """Return how each term of one policy moves with its first and with its second rate."""
        first, second = rates[self.first], rates[self.second]
        second = np.where(second > 0, second, np.inf)
        return (
            np.where(self._is_ratio, 1 / second, self._signs),
            np.where(self._is_ratio, -np.nan_to_num(first) / second**2, self._other_signs),
        )


def _terms(limited: RateLimit, earlier_rates: int) -> Floats:
    limit, each = limited.limit, np.arange(len(limited.strata))
    first, second = limited.pairs() if limit.kind in ("gap", "ratio") else (each, each)
    signs = {"ratio": (1, 0), "gap": (1, -1), "min": (1, 0), "max": (-1, 0)}[limit.kind]
    rates = earlier_rates + first, earlier_rates + second
    bound = -limit.bound if limit.is_ceiling else limit.bound
    return np.array(np.broadcast_arrays(*rates, limit.kind == "ratio", *signs, bound))


def _margin(variance: Floats | float, one_person: Floats | float, z: Floats | float) -> Floats:
    """Few swaps may not show the rare outcome, so z squared such people join the variance."""
    return np.asarray(z * np.sqrt(variance + np.square(z * one_person)))


def profit_difference(
    sums: PairedSums, money: Money, levels: Sequence[float], growth: float = 1
) -> list[Estimate]:
    """Return `growth` times the profit less the other policy's, for each z of `levels`."""
    totals = {
        key: table.sum(axis=0) for key, table in sums.items() if table.ndim == sums[PEOPLE].ndim
    }
    square_key = WEIGHT_SQUARED if WEIGHT_SQUARED in sums else PEOPLE
    people, weights = (float(totals[key][..., KNOWN].sum()) for key in (PEOPLE, square_key))
    # Each row is one decision of the other policy, so these cells hold the swapped.
    sides, swaps = Counts(totals), ([0, 1, 2, 3], [REFUSED, REFUSED, SELECTED, SELECTED])
    gains = amounts(sides, Cells(*money.gains, *money.gains))
    size, squares = (np.array(sides.cells(key, known=True))[swaps] for key in (PEOPLE, square_key))
    mean, deviation = np.nan_to_num([gains.mean[swaps] * [1, 1, -1, -1], gains.deviation[swaps]])
    value = math.fsum(size * mean) + 0.0
    centre = value / people
    variance = (weights - squares.sum()) * centre**2 + squares @ (
        (mean - centre) ** 2 + deviation**2
    )
    # Anybody could be swapped, so a large gain is looked for among them all, as one cell.
    together = {key: np.zeros((1, 2, BLANK + 1)) for key in totals}
    for key, table in totals.items():
        together[key][0, SELECTED, POSITIVE] = table[..., KNOWN].sum()
    largest = 0.0
    for gain in money.gains:
        usual, spread, *large = (
            cells[0, 0] for cells in amounts(Counts(together), Cells(*[gain] * 4))
        )
        largest = max(largest, math.hypot(usual, spread), *map(abs, large))
    variance, one_person = max(variance, 0), largest * weights / people
    if replicates_key(PEOPLE) in sums:
        effect = _effect_on_profit(sums, money, variance / weights, people**2 / weights)
        variance, one_person = variance * effect, one_person * effect
    value *= growth
    margins = (growth * float(_margin(variance, one_person, z)) for z in levels)
    return [Estimate(value=value, low=value - margin, high=value + margin) for margin in margins]


def _effect_on_profit(sums: PairedSums, money: Money, spread: float, size: float) -> float:
    """Return the design effect of the difference in profit. One row has the variance `spread`."""
    ours = Counts({key: table.sum(axis=(0, 1))[None] for key, table in sums.items()})
    theirs = Counts(
        {key: np.moveaxis(table.sum(axis=(0, -2)), 0, -2)[None] for key, table in sums.items()}
    )
    gains = earned(ours, money, by_replicate=True) - earned(theirs, money, by_replicate=True)
    people = ours.sums[replicates_key(PEOPLE)][..., KNOWN].sum(axis=(2, 3))
    return float(mean_design_effect(gains, people, np.array([spread]), np.array([size]))[0])


def margin_difference(
    population: Population, margins: Margins, sums: PairedSums, levels: Sequence[float]
) -> list[Estimate]:
    """Return the least term minus the other policy's, with an interval for each z of `levels`.

    Nobody knows which term is truly the least, so each end holds whichever it is.
    """
    people = np.stack([sums[key] for key in population.people_sums], axis=1)
    squares = _squares(population, sums)
    weight = sums[_square_key(population)].sum() / people[:, 0].sum()
    people = people.reshape(-1, 2, 2, 3)
    new, old = (_Linearised(margins, people, of_other) for of_other in (False, True))
    if not (np.isfinite(new.terms).any() and np.isfinite(old.terms).any()):
        undefined = no_estimate("a policy has no such value")
        return [undefined] * len(levels)
    levels_down, replicates = np.array(levels)[:, None], None
    if population.tally.rows.repeated:
        lines = np.stack([sums[replicates_key(key)] for key in population.people_sums], axis=1)
        replicates = np.moveaxis(lines, 3, -1).reshape(people.size, -1)

    def bounds(ours: Ints, theirs: Ints) -> tuple[Floats, Floats]:
        influence = new.influence[ours] - old.influence[theirs]
        variance = np.maximum((influence @ squares).multiply(influence).sum(axis=1), 0)
        with np.errstate(invalid="ignore"):
            gaps = new.terms[ours] - old.terms[theirs]
        one_person = weight * np.maximum(new.one_person[ours], old.one_person[theirs])
        if replicates is not None:
            # A row counts as much as it could move either term.
            reach = abs(new.influence[ours]) + abs(old.influence[theirs])
            rows = reach @ replicates
            size = divide(rows.sum(axis=1) ** 2, (reach @ squares).multiply(reach).sum(axis=1))
            effect = design_effect(influence @ replicates, rows, variance, size)
            variance, one_person = variance * effect, one_person * effect
        margin = _margin(variance, one_person, levels_down)
        return gaps - margin, gaps + margin

    ours, theirs = (np.flatnonzero(np.isfinite(policy.terms)) for policy in (new, old))
    our_least, their_least = int(new.terms.argmin()), int(old.terms.argmin())
    # Our least term, less any term of theirs, is at most the difference. Likewise from above.
    below, above = bounds(
        np.r_[ours, ours, theirs, np.full_like(theirs, our_least)],
        np.r_[ours, np.full_like(ours, their_least), theirs, theirs],
    )
    lows = np.fmax.reduce(np.hsplit(below[:, : 2 * len(ours)], 2))
    highs = np.fmin.reduce(np.hsplit(above[:, 2 * len(ours) :], 2))
    value = float(new.terms[our_least] - old.terms[their_least])
    least, most = margins.ends - old.terms[their_least]
    ends = np.clip([lows.min(axis=1), highs.max(axis=1)], min(least, value), max(most, value))
    return [Estimate(value=value, low=low, high=high) for low, high in ends.T.tolist()]


def _square_key(population: Population, *columns: str) -> str:
    """Name a sum that variances need. A count stands for separate people, and is not squared."""
    layout = population.layout
    return share_key("".join(layout.membership), *columns, power=2 if layout.weight else 1)


def _squares(population: Population, sums: PairedSums) -> Any:
    """Return the products of the table's cells. Only a part's own lines share people."""
    terms = [(), *((column,) for column in population.layout.share_columns)]
    unpaired = np.zeros_like(sums[PEOPLE])  # A wide membership keeps no products of pairs.
    tables = [
        [sums.get(_square_key(population, *term, *other), unpaired).ravel() for other in terms]
        for term in terms
    ]
    products = np.array(tables)
    first, second, place = np.nonzero(products)
    start = place // 12 * 12 * len(terms) + place % 12
    size = products[0].size
    entries = products[first, second, place], (start + 12 * first, start + 12 * second)
    return sparse.csr_array(entries, shape=(size, size))


class _Linearised:
    """These are one policy's terms, and how one more person in each cell would move them."""

    def __init__(self, margins: Margins, people: Floats, of_other: bool) -> None:
        pooled = margins.pooled(people.sum(axis=2 if of_other else 1))[..., None]
        rates = margins.rates(pooled)
        step = _STEP * np.maximum(pooled.sum(axis=(1, 2), keepdims=True), 1e-300)
        moved = margins.rates(pooled + step * np.eye(6).reshape(2, 3, 6))
        slopes = np.nan_to_num((moved - rates) / step[:, 0, 0]).reshape(-1, 2, 3)
        by_cell = np.stack([slopes, slopes], axis=2 if of_other else 1).reshape(-1, 12)
        members = margins.members.tocoo()
        rate, part = members.row, members.col
        cells = (12 * part[:, None] + np.arange(12)).ravel()
        of_rates = sparse.csr_array(
            ((by_cell[rate] * members.data[:, None]).ravel(), (rate.repeat(12), cells)),
            shape=(len(rates), people.size),
        )
        first, second = margins.slopes(rates[:, 0])
        self.terms = margins.terms(rates)[:, 0]
        self.influence = sparse.csr_array(
            of_rates[margins.first].multiply(first[:, None])
            + of_rates[margins.second].multiply(second[:, None])
        )
        swap = np.abs(slopes[:, 1] - slopes[:, 0]).max(axis=1, initial=0)
        self.one_person = np.maximum(
            np.abs(first) * swap[margins.first], np.abs(second) * swap[margins.second]
        )
