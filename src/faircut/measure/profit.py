"""Estimate the total profit, with an interval for as many new people."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from faircut.core.counts.ladder import PEOPLE, Ladder, money_key, money_squared_key
from faircut.core.messages import Message, Note
from faircut.core.money import Money, Terms
from faircut.measure.group_counts import CellSums, GroupCounts
from faircut.measure.stats.intervals import ConfidenceLevel, critical_z
from faircut.schema.common import Estimate

# The weight of a tail is an amount's mean square over its squared mean: 1 if all amounts are
# equal, and exp(sigma**2) if they are lognormal. Its logarithm is raised by this over the root of
# the number of people, as a small sample has usually not met the largest amounts.
_UNSEEN_TAIL = 6
_HEAVIEST_TAIL = 100  # Past this, the mean is more likely near 0 because the signs are mixed.
# A total that may be more skewed than this, from a tail at least this heavy, gets a warning.
_MOST_SKEW, _HEAVY_TAIL = 8, 5
_BOUNDLESS_TAIL = 1e12  # This gets the warning at any size, and its powers do not overflow.


def profit_of(sums: CellSums, money: Money, confidence: float) -> Estimate:
    """The interval is that of the mean profit of a person, times the number of people."""
    cells = sums[PEOPLE]
    people, size = sum(cells), GroupCounts.of({}, sums).effective_people
    total = money.total(sums)
    mean = total / people
    variance, reachable = 0.0, [mean]
    for cell, terms in enumerate(money.terms):
        side = (0, 1) if cell < 2 else (2, 3)  # The first two cells are the selected.
        if any(cells[other] for other in side):
            # An empty cell may fill on new data, with people like those decided the same way.
            like = (cell,) if cells[cell] else side
            centre, deviation = per_person(sums, terms, like)
            variance += cells[cell] / people * ((centre - mean) ** 2 + deviation**2)
            reachable += [centre - deviation, centre + deviation]
            reachable += large_amounts(sums, terms, like, size / people)
    level = ConfidenceLevel(critical_z(confidence))
    size = max(size, 1e-9)
    below, above = (
        people * float(level.margin(math.sqrt(variance / size), abs(extreme - mean) / size))
        for extreme in (min(reachable), max(reachable))
    )
    return Estimate(value=total + 0.0, low=total - below, high=total + above)


def large_amounts(
    sums: CellSums, terms: Terms, cells: Sequence[int], rows_each: float
) -> list[float]:
    """Return the lowest and highest amount of a person who is large, as the columns' tails go.

    Large is the size of the amount that a typical unit of money belongs to. The tail is taken to
    be at least as heavy as in all the cells together, where more people show it.
    """
    people = sum(sums[PEOPLE][cell] for cell in cells)
    low = high = terms.get(None, 0.0)
    for column, factor in terms.items():
        if column is not None:
            totals, squares = sums[money_key(column)], sums[money_squared_key(column)]
            weights = [
                (count, min(max(square / total * (count / total), 1), _HEAVIEST_TAIL))
                for count, total, square in zip(sums[PEOPLE], totals, squares, strict=True)
                if total
            ]
            total, square = (sum(values[cell] for cell in cells) for values in (totals, squares))
            if not total:
                continue
            shared = sum(n * weight for n, weight in weights) / sum(n for n, _ in weights)
            own = min(max(square / total * (people / total), 1), _HEAVIEST_TAIL)
            unseen = own ** (1 + _UNSEEN_TAIL / math.sqrt(max(people * rows_each, 1)))
            usual = factor * total / people
            large = usual * min(max(shared, unseen), _HEAVIEST_TAIL)
            low, high = low + min(usual, large), high + max(usual, large)
    return [low, high]


def heavy_tail_notes(ladders: Iterable[Ladder], sums: CellSums, money: Money) -> Iterator[Message]:
    """Name the columns whose tails are too heavy for the interval of the profit in `sums`."""
    ladders, cells = list(ladders), sums[PEOPLE]
    rows_each = GroupCounts.of({}, sums).effective_people / (sum(cells) or 1)
    heavy = []
    for column in money.columns:
        totals = sums[money_key(column)]
        paid = [
            n
            for n, total, terms in zip(cells, totals, money.terms, strict=True)
            if total and terms.get(column)
        ]
        weight = _tail_weight(ladders, column, rows_each)
        # The skew of a lognormal amount is about its weight to the power 1.5.
        if paid and weight > _HEAVY_TAIL and weight**3 > _MOST_SKEW**2 * min(paid) * rows_each:
            heavy.append(column)
    if heavy:
        yield Note(
            "heavy_tailed_money",
            "A few very large amounts dominate {columns:few}. The tail is too heavy for so few "
            "people, so the interval of profit may be too narrow: one amount larger than any seen "
            "here could take the result outside it.",
            columns=heavy,
        )


def _tail_weight(ladders: Sequence[Ladder], column: str, rows_each: float) -> float:
    """Return the weight of a column's tail, whatever its signs, and leaving out its zeros."""
    people = size = squares = 0.0
    for ladder in ladders:
        level_squares = ladder.sums[money_squared_key(column)]
        people += float(ladder.people[level_squares > 0].sum())
        size += float(np.abs(ladder.sums[money_key(column)]).sum())
        squares += float(level_squares.sum())
    if not size:
        return 1.0
    seen = min(squares / size * (people / size), _BOUNDLESS_TAIL)
    return float(seen ** (1 + _UNSEEN_TAIL / 2 / math.sqrt(max(people * rows_each, 1))))


def per_person(sums: CellSums, terms: Terms, cells: Sequence[int]) -> tuple[float, float]:
    """Return an amount's mean and standard deviation. Columns are taken to move together."""
    people = sum(sums[PEOPLE][cell] for cell in cells)
    centre, deviation = terms.get(None, 0.0), 0.0
    for column, factor in terms.items():
        if column is not None:
            first, second = (
                sum(sums[key][cell] for cell in cells) / people
                for key in (money_key(column), money_squared_key(column))
            )
            centre += factor * first
            deviation += abs(factor) * math.sqrt(max(second - first * first, 0))
    return centre, deviation
