"""Estimate the total profit, with an interval for as many new people."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from faircut.core.arrays import Floats, divide
from faircut.core.counts.ladder import KNOWN, PEOPLE, Ladder, money_key, money_squared_key
from faircut.core.counts.replicates import REPLICATES, replicates_key
from faircut.core.messages import Message, Note
from faircut.core.money import Money, Terms
from faircut.core.rates import Cells
from faircut.measure.counts import Counts
from faircut.measure.intervals import ConfidenceLevel, mean_design_effect
from faircut.schema.common import Estimate, no_estimate

# The weight of a tail is an amount's mean square over its squared mean: 1 if all amounts are
# equal, and exp(sigma**2) if they are lognormal. Its logarithm is raised by this over the root of
# the number of people, as a small sample has usually not met the largest amounts.
_UNSEEN_TAIL = 6
_HEAVIEST_TAIL = 100  # Past this, the mean is more likely near 0 because the signs are mixed.
# A total that may be more skewed than this, from a tail at least this heavy, gets a warning.
_MOST_SKEW, _HEAVY_TAIL = 8, 5
_BOUNDLESS_TAIL = 1e12  # This gets the warning at any size, and its powers do not overflow.


class Amounts(NamedTuple):
    """This says what a person is paid. The axes are the confusion cell and the row."""

    mean: Floats
    deviation: Floats  # Columns are taken to move together.
    # These are the amounts of a large person, as the tails of the columns go.
    lowest: Floats
    highest: Floats


def amounts(counts: Counts, paid: Cells[Terms]) -> Amounts:
    """An empty cell may fill on new data, with people like those decided the same way.

    Large is the size of the amount that a typical unit of money belongs to. The tail is taken to
    be at least as heavy as in all the cells together, where more people show it.
    """
    cells = np.array(counts.cells(known=True))

    def alike(sums: Floats) -> Floats:
        return np.where(cells > 0, sums, sums[[1, 0, 3, 2]])

    people = alike(cells)
    fixed = np.array([[terms.get(None, 0.0)] for terms in paid]) + np.where(people > 0, 0, np.nan)
    mean, deviation, lowest, highest = fixed, np.zeros_like(fixed), fixed, fixed
    for column in sorted({name for terms in paid for name in terms if name is not None}):
        factor = np.array([[terms.get(column, 0.0)] for terms in paid])
        totals, squares = (
            np.array(counts.cells(key(column), known=True))
            for key in (money_key, money_squared_key)
        )
        first, second = divide(alike(totals), people), divide(alike(squares), people)
        with np.errstate(all="ignore"):
            tails = np.where(first != 0, np.clip(second / first / first, 1, _HEAVIEST_TAIL), 1)
        showing = cells * (totals != 0)
        shared = divide(np.nansum(showing * tails, axis=0), showing.sum(axis=0))
        rows = people * divide(counts.effective_people(known=True), counts.known_people)
        unseen = tails ** (1 + _UNSEEN_TAIL / np.sqrt(np.maximum(rows, 1)))
        usual = factor * first
        large = usual * np.minimum(np.fmax(shared, unseen), _HEAVIEST_TAIL)
        mean = mean + usual
        deviation = deviation + abs(factor) * np.sqrt(np.maximum(second - first * first, 0))
        lowest, highest = lowest + np.minimum(usual, large), highest + np.maximum(usual, large)
    return Amounts(mean, deviation, lowest, highest)


def earned(counts: Counts, money: Money, *, by_replicate: bool = False) -> Floats:
    """Return what each row's people of known outcome earn."""
    total = np.zeros((len(counts), REPLICATES) if by_replicate else len(counts))
    for cell, terms in enumerate(money.terms):
        for column, factor in terms.items():
            key = PEOPLE if column is None else money_key(column)
            cells = counts.cells(replicates_key(key) if by_replicate else key, known=True)
            total += factor * cells[cell]
    return total


def profits(counts: Counts, money: Money, confidence: float) -> list[Estimate]:
    """The interval is that of the mean profit of a person, times the number of people."""
    people = counts.known_people
    if counts.shares and money.columns:
        reason = "amounts are not summed for the groups of a membership"
        return [no_estimate(reason if known else "no known outcomes") for known in people]
    total, paid = earned(counts, money), amounts(counts, money.terms)
    mean, shares = divide(total, people), divide(np.array(counts.cells(known=True)), people)
    variance = np.nan_to_num(shares * ((paid.mean - mean) ** 2 + paid.deviation**2))
    size = np.maximum(counts.size(variance), 1e-9)
    if counts.replicates is not None:
        known = counts.replicates[..., KNOWN].sum(axis=(2, 3))
        totals = earned(counts, money, by_replicate=True)
        size = size / mean_design_effect(totals, known, variance.sum(axis=0), size)
    reachable = np.vstack(
        [mean, paid.mean - paid.deviation, paid.mean + paid.deviation, paid.lowest, paid.highest]
    )
    extremes = np.array([np.fmin.reduce(reachable), np.fmax.reduce(reachable)])
    error, pull = np.sqrt(variance.sum(axis=0) / size), abs(extremes - mean) / size
    below, above = people * ConfidenceLevel.of(confidence).margin(error, pull)
    each = np.transpose([people, total, total - below, total + above]).tolist()
    return [Estimate(*ends) if known else no_estimate("no known outcomes") for known, *ends in each]


def heavy_tail_notes(levels: Ladder, everybody: Counts, money: Money) -> Iterator[Message]:
    """Name the columns whose tails are too heavy for the interval of the profit."""
    rows_each = float(everybody.effective_people(known=True)[0] / (everybody.known_people[0] or 1))
    heavy = []
    for column in money.columns:
        people, totals = (everybody.cells(key, known=True) for key in (PEOPLE, money_key(column)))
        paid = [
            float(n[0])
            for n, total, terms in zip(people, totals, money.terms, strict=True)
            if total[0] and terms.get(column)
        ]
        weight = _tail_weight(levels, column, rows_each)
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


def _tail_weight(levels: Ladder, column: str, rows_each: float) -> float:
    """Return the weight of a column's tail, whatever its signs, and leaving out its zeros."""
    squares = levels.sums[money_squared_key(column)][KNOWN]
    people = float(levels.people[KNOWN][squares > 0].sum())
    size = float(np.abs(levels.sums[money_key(column)][KNOWN]).sum())
    if not size:
        return 1.0
    seen = min(float(squares.sum()) / size * (people / size), _BOUNDLESS_TAIL)
    return float(seen ** (1 + _UNSEEN_TAIL / 2 / math.sqrt(max(people * rows_each, 1))))
