"""Compare two policies on the same people: who is swapped, and what that changes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from faircut.core.arrays import Floats, Ints
from faircut.core.counts.ladder import PEOPLE, SCORE, SCORE_SQUARED, WEIGHT_SQUARED, Ladder, merge
from faircut.core.counts.layout import Key, LadderKey
from faircut.core.counts.tally import Tally
from faircut.core.membership import share_key
from faircut.core.money import Money
from faircut.core.rates import RATES, Cells
from faircut.core.requirements import Requirement
from faircut.decide.assumptions import selected_blanks
from faircut.decide.population import Population, can_be_judged
from faircut.decide.solution import Solution
from faircut.measure.group_counts import CellSums, add_sums, cell_sums, int_if_whole, known_sums
from faircut.measure.profit import large_amounts, per_person
from faircut.options.goal import Goal
from faircut.schema.challenge import Swap
from faircut.schema.common import Estimate, no_estimate

# This is a part of the population, and whether the other policy selects these people.
Side: TypeAlias = tuple[LadderKey, bool]
PairedSums: TypeAlias = dict[Side, CellSums]
# These are the people whom the other policy refuses (False) and selects (True).
SplitTally: TypeAlias = Mapping[bool, Tally]
_TP, _FP, _FN, _TN = range(4)
_STEP = 1e-7  # A rate's slope is measured over this share of its people.


@dataclass(frozen=True)
class Paired:
    population: Population
    sides: dict[Side, Ladder]

    @classmethod
    def of(cls, split: SplitTally, goal: Goal) -> "Paired":
        halves = {chosen: Population.of(split[chosen], goal) for chosen in sorted(split)}
        sides = {
            (key, chosen): ladder
            for chosen, half in halves.items()
            for key, ladder in half.parts.items()
        }
        whole = replace(next(iter(halves.values())).tally, ladders=_merged(sides))
        return cls(Population.of(whole, goal), sides)

    def holding(self, sides: dict[Side, Ladder]) -> "Paired":
        """Return some of these people, or the same people with other scores."""
        parts = _merged(sides)
        ordered = {key: parts[key] for key in self.population.parts if key in parts}
        return Paired(replace(self.population, parts=ordered), sides)

    def decided(self, solution: Solution) -> PairedSums:
        solution, scale = replace(solution, layout=self.population.layout), self.population.scale
        return {
            side: cell_sums(ladder, solution.rule(side[0]), scale)
            for side, ladder in self.sides.items()
        }

    def other_profit(self, money: Money) -> float:
        """Return what the other policy earns."""
        scale = self.population.scale
        return sum(
            money.profit(ladder, ((scale.everybody if chosen else scale.nobody, 1.0),), scale)
            for (_, chosen), ladder in self.sides.items()
        )

    def edges(self, steps: int) -> Floats:
        """Return scores that cut the people into about so many steps, and split no tie or bin."""
        ladders = list(self.population.parts.values())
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
        for side, ladder in self.sides.items():
            starts = np.unique(np.r_[0, ladder.score.searchsorted(edges)])
            starts = starts[starts < len(ladder)]
            sums = {key: it for key, it in ladder.sums.items() if key not in (SCORE, SCORE_SQUARED)}
            joined = Ladder(ladder.score, sums).joined(starts)
            steps = edges.searchsorted(joined.score, "right").astype(np.float64)
            sides[side] = replace(joined, score=steps)
        return self.holding(sides)


def _merged(sides: Mapping[Side, Ladder]) -> dict[LadderKey, Ladder]:
    return {key: merge(ladders) for key, ladders in _by_part(sides).items()}


def _by_part(sides: Mapping[Side, object]) -> dict[LadderKey, list]:  # type: ignore[type-arg]
    found = defaultdict(list)
    for (key, _), value in sides.items():
        found[key].append(value)
    return found


def sums_by_part(sums: PairedSums) -> dict[LadderKey, CellSums]:
    return {key: add_sums(both) for key, both in _by_part(sums).items()}


def swap_counts(
    sums: PairedSums, parts: Iterable[LadderKey], key: str = PEOPLE
) -> tuple[float, float, float, float]:
    """Return the people, those whom the other policy selects, and those swapped in and out."""
    people = before = swapped_in = swapped_out = 0.0
    for part in parts:
        if refused := sums.get((part, False)):
            people += sum(refused[key])
            swapped_in += refused[key].selected
        if chosen := sums.get((part, True)):
            people += sum(chosen[key])
            before += sum(chosen[key])
            swapped_out += chosen[key].fn + chosen[key].tn
    return people, before, swapped_in, swapped_out


def swaps_in_blanks(sums: PairedSums) -> bool:
    """Say whether most of the people who are swapped in have no outcome, as the refused do."""
    refused = [one for (_, chosen), one in sums.items() if not chosen]
    return 2 * sum(map(selected_blanks, refused)) > sum(one[PEOPLE].selected for one in refused)


def swaps_by_group(
    population: Population, sums: PairedSums, columns: tuple[str, ...]
) -> Iterable[Swap]:
    """Count the swaps in each group of these columns, and then among the people in none."""
    groups: dict[Key, list[LadderKey]] = dict(population.tally.keys_by(columns).items())
    placed = {key for keys in groups.values() for key in keys}
    if unknown := [key for key in population.parts if key not in placed]:
        groups[(None,) * len(columns)] = unknown
    for group, parts in groups.items():
        member = None if None in group else population.tally.member(columns, tuple(map(str, group)))
        counts = swap_counts(sums, parts, member.key if member else PEOPLE)
        people, before, swapped_in, swapped_out = map(int_if_whole, counts)
        yield Swap(
            group=dict(zip(columns, group, strict=True)),
            n=people,
            selected_today=before,
            swapped_in=swapped_in,
            swapped_out=swapped_out,
        )


class Margins:
    """A term sets one group's rate against another's, or against a limit. Under 0 it is broken.

    With a limit of 0 on the impact ratio, the least of the terms is that ratio.
    """

    def __init__(self, population: Population, requirements: Sequence[Requirement]) -> None:
        lines = product(population.parts, population.people_sums)
        place = {line: at for at, line in enumerate(lines)}
        members: list[tuple[int, int, float]] = []
        metrics: list[str] = []
        terms = [np.empty((6, 0))]
        for requirement in requirements:
            for compared in population.compared(requirement):
                for metric in requirement.criterion.metrics * can_be_judged(requirement, compared):
                    for estimate in population.estimates(metric, compared):
                        rates = len(metrics) + np.arange(len(compared.groups))
                        groups = zip(
                            rates.tolist(), compared.groups.values(), estimate, strict=True
                        )
                        members += [
                            (rate, place[part, key], factor)
                            for rate, parts, factors in groups
                            for part, (key, factor) in product(parts, factors.items())
                        ]
                        metrics += [metric] * len(rates)
                        terms.append(_terms(requirement, rates, compared.reference))
        rows, columns, weights = np.array(members).reshape(-1, 3).T
        shape = len(metrics), len(place)
        # Each row has the factors of the lines whose people make up one rate.
        places = rows.astype(np.intp), columns.astype(np.intp)
        self.members = sparse.csr_array((weights, places), shape=shape)
        self._metrics = np.array(metrics)
        first, second, is_ratio, self._signs, self._other_signs, self._bounds = np.hstack(terms)
        self.first, self.second = first.astype(np.intp), second.astype(np.intp)
        self._is_ratio = is_ratio > 0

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
            (tn, fn, refused), (fp, tp, chosen) = pooled[rows].transpose(1, 2, 0, 3)
            if not rate.needs_outcomes:  # The blank outcomes count too.
                fp, tn = fp + chosen, tn + refused
            found[rows] = rate.of(Cells(tp, fp, fn, tn))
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


def _terms(requirement: Requirement, rates: Ints, reference: int | None) -> Floats:
    criterion, first, second = requirement.criterion, rates, rates
    if criterion.compares:
        wanted = ~np.eye(len(rates), dtype=bool)
        if reference is not None:
            against = np.arange(len(rates)) == reference
            wanted &= against | (against[:, None] & (not criterion.one_sided))
        first, second = (rates[at] for at in np.nonzero(wanted))
    signs = {"ratio": (1, 0), "gap": (1, -1), "min": (1, 0), "max": (-1, 0)}[criterion.kind]
    bound = -requirement.limit if criterion.is_ceiling else requirement.limit
    return np.array(np.broadcast_arrays(first, second, criterion.kind == "ratio", *signs, bound))


def _margin(variance: Floats | float, one_person: Floats | float, z: Floats | float) -> Floats:
    """Few swaps may not show the rare outcome, so z squared such people join the variance."""
    return np.asarray(z * np.sqrt(variance + np.square(z * one_person)))


def profit_difference(sums: PairedSums, money: Money, levels: Sequence[float]) -> list[Estimate]:
    """Return the profit minus the other policy's, with an interval for each z of `levels`."""
    everybody = known_sums(add_sums(list(sums.values())))
    people = sum(everybody[PEOPLE])
    weights = sum(everybody.get(WEIGHT_SQUARED, everybody[PEOPLE]))
    swapped = []  # Each trial has people, their squared weights, and a gain's mean and deviation.
    for chosen, sign, cells in ((False, 1, (_TP, _FP)), (True, -1, (_FN, _TN))):
        if side := [one for (_, before), one in sums.items() if before == chosen]:
            total = known_sums(add_sums(side))
            for cell, gain in zip(cells, money.gains, strict=True):
                if size := total[PEOPLE][cell]:
                    mean, deviation = per_person(total, gain, [cell])
                    squares = total.get(WEIGHT_SQUARED, total[PEOPLE])[cell]
                    swapped.append((size, squares, sign * mean, deviation))
    value = math.fsum(size * mean for size, _, mean, _ in swapped) + 0.0
    centre = value / people
    variance = (weights - sum(squares for _, squares, _, _ in swapped)) * centre**2
    variance += sum(squares * ((mean - centre) ** 2 + sd**2) for _, squares, mean, sd in swapped)
    largest = max(
        abs(amount)
        for gain in money.gains
        for amount in (
            math.hypot(*per_person(everybody, gain, range(4))),
            *large_amounts(everybody, gain, range(4), people / weights),
        )
    )
    margins = (float(_margin(max(variance, 0), largest * weights / people, z)) for z in levels)
    return [Estimate(value=value, low=value - margin, high=value + margin) for margin in margins]


def margin_difference(
    population: Population, margins: Margins, sums: PairedSums, levels: Sequence[float]
) -> list[Estimate]:
    """Return the least term minus the other policy's, with an interval for each z of `levels`.

    Nobody knows which term is truly the least, so each end holds whichever it is.
    """
    people = np.stack([_table(population, sums, key) for key in population.people_sums], axis=1)
    squares = _squares(population, sums)
    weight = _table(population, sums, _square_key(population)).sum() / people[:, 0].sum()
    people = people.reshape(-1, 2, 2, 3)
    new, old = (_Linearised(margins, people, of_other) for of_other in (False, True))
    if not (np.isfinite(new.terms).any() and np.isfinite(old.terms).any()):
        undefined = no_estimate("a policy has no such value")
        return [undefined] * len(levels)
    levels_down = np.array(levels)[:, None]

    def bounds(ours: Ints, theirs: Ints) -> tuple[Floats, Floats]:
        influence = new.influence[ours] - old.influence[theirs]
        variance = np.maximum((influence @ squares).multiply(influence).sum(axis=1), 0)
        with np.errstate(invalid="ignore"):
            gaps = new.terms[ours] - old.terms[theirs]
        one_person = weight * np.maximum(new.one_person[ours], old.one_person[theirs])
        margin = _margin(variance, one_person, levels_down)
        return gaps - margin, gaps + margin

    ours, theirs = (np.flatnonzero(np.isfinite(one.terms)) for one in (new, old))
    our_least, their_least = int(new.terms.argmin()), int(old.terms.argmin())
    # Our least term, less any term of theirs, is at most the difference. Likewise from above.
    below, above = bounds(
        np.r_[ours, ours, theirs, np.full_like(theirs, our_least)],
        np.r_[ours, np.full_like(ours, their_least), theirs, theirs],
    )
    lows = np.fmax.reduce(np.hsplit(below[:, : 2 * len(ours)], 2))
    highs = np.fmin.reduce(np.hsplit(above[:, 2 * len(ours) :], 2))
    value = float(new.terms[our_least] - old.terms[their_least])
    return [
        Estimate(value=value, low=float(low), high=float(high))
        for low, high in zip(lows.min(axis=1), highs.max(axis=1), strict=True)
    ]


def _square_key(population: Population, *columns: str) -> str:
    """Name a sum that variances need. A count stands for separate people, and is not squared."""
    layout = population.layout
    return share_key("".join(layout.membership), *columns, power=2 if layout.weight else 1)


def _squares(population: Population, sums: PairedSums) -> Any:
    """Return the products of the table's cells. Only a part's own lines share people."""
    terms = [(), *((column,) for column in population.layout.share_columns)]
    tables = [
        [
            _table(population, sums, _square_key(population, *term, *other)).ravel()
            for other in terms
        ]
        for term in terms
    ]
    products = np.array(tables)
    first, second, place = np.nonzero(products)
    start = place // 12 * 12 * len(terms) + place % 12
    size = products[0].size
    trials = products[first, second, place], (start + 12 * first, start + 12 * second)
    return sparse.csr_array(trials, shape=(size, size))


def _table(population: Population, sums: PairedSums, key: str) -> Floats:
    """Return sums by part, the other policy's decision, this policy's decision and outcome."""
    table = np.zeros((len(population.parts), 2, 2, 3))
    for at, part in enumerate(population.parts):
        for chosen in (False, True):
            if one := sums.get((part, chosen)):
                every, known = one[key], known_sums(one)[key]
                table[at, int(chosen)] = [
                    [known.tn, known.fn, every.tn - known.tn],
                    [known.fp, known.tp, every.fp - known.fp],
                ]
    return table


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
