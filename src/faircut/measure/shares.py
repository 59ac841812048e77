"""Estimate the groups of a membership from the sums of its shares.

Both estimates give each person a factor for each group, and add up the factors in each confusion
cell. The weighted factor is the person's share. The linear one is that of the least-squares fit.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, divide
from faircut.core.counts.ladder import PEOPLE, WEIGHT_SQUARED
from faircut.core.membership import Membership, share_key
from faircut.core.rates import Cells, Rate
from faircut.measure.intervals import Overlap

Method: TypeAlias = Literal["weighted", "linear"]

_ROUNDING = 1e-9
# Rounded probabilities miss a sum of 1 by less than this, as a root mean square.
_LEAST_REST = 0.015
# The fit is refused if a group's variance is inflated by more than the first figure, and its
# estimate is worth fewer people than the second. An inflation over the third is always refused.
_MOST_INFLATION, _FEWEST_PEOPLE, _SINGULAR = 100, 30, 1e8


class Moments:
    """These are the products of (1, shares) with itself, summed over each confusion cell.

    The first axis is the pool, which holds the people who agree in all the other key columns.
    """

    def __init__(self, membership: Membership, sums: Mapping[str, Floats], *, known: bool) -> None:
        terms = [(), *((column,) for column in membership.columns)]
        unpaired = np.zeros_like(sums[PEOPLE])

        def summed(power: int) -> Floats:
            keys = [[share_key(membership.name, *a, *b, power=power) for b in terms] for a in terms]
            table = np.array([[sums.get(key, unpaired) for key in row] for row in keys])
            return np.array(Cells.of(table, known=known)).transpose(3, 0, 1, 2)

        self._products = summed(1)
        # Variances need the squares of survey weights. A count stands for separate people.
        self._squares = summed(2) if WEIGHT_SQUARED in sums else self._products
        self._total: Floats = self._products.sum(axis=1)
        self._rest = np.r_[1, -np.ones(len(membership.columns))]  # This is 1 minus the shares.
        squared = self._total.diagonal(axis1=1, axis2=2)
        self.has_fractions = bool((squared < self._total[:, 0] * (1 - _ROUNDING)).any())
        self.has_pairs = bool(np.triu(self._total[:, 1:, 1:], 1).any())

    @property
    def unlisted(self) -> Floats:
        """Return the share of the people that is left to other groups, unless it is rounding."""
        people = self._total[:, 0, 0]
        share = divide(self._total[:, 0] @ self._rest, people)
        square = divide(self._rest @ self._total @ self._rest, people)
        return np.where((square > _LEAST_REST**2) & (share > _LEAST_REST**2), share, 0)

    @cached_property
    def _fit(self) -> tuple[Floats, Ints]:
        """Return the linear factors, which are 0 if a column is too flat, and that column or -1."""
        sizes, identity = self._total[:, 0, 1:], np.eye(len(self._rest))
        used = np.column_stack([sizes > 0, self.unlisted > 0])
        design = np.vstack([identity[1:], self._rest]) * used[..., None]
        gram = design @ self._total @ design.swapaxes(1, 2) + identity * ~used[..., None]
        scale = np.sqrt(gram.diagonal(axis1=1, axis2=2))
        scales = scale[:, None] * scale[..., None]
        values, vectors = np.linalg.eigh(gram / scales)
        inverse = (vectors / np.maximum(values, 1e-15)[:, None]) @ vectors.swapaxes(1, 2)
        fitted = (inverse / scales @ design)[:, :-1]
        inflation = inverse.diagonal(axis1=1, axis2=2)[:, :-1]
        variance = np.einsum("pja,pab,pjb->pj", fitted, self._squares.sum(axis=1), fitted)
        few = (inflation > _MOST_INFLATION) & (variance > 1 / _FEWEST_PEOPLE)
        flat = (few | (inflation > _SINGULAR)).any(axis=1)
        factors = np.where(flat[:, None, None], 0, fitted * sizes[..., None])
        return factors, np.where(flat, inflation.argmax(axis=1), -1)

    @property
    def flat_column(self) -> Ints:
        return self._fit[1]

    def factors(self, method: Method) -> Floats:
        """Return, for each pool and group, a person's factor as a sum of 1 and the shares.

        The last group is the whole pool.
        """
        factors = np.tile(np.roll(np.eye(len(self._rest)), -1, axis=0), (len(self._total), 1, 1))
        if method == "linear":
            factors[:, :-1] = self._fit[0]
        return factors

    def cells(self, method: Method) -> Floats:
        return np.asarray(self.factors(method) @ self._products[:, :, 0].swapaxes(1, 2))

    def information(self, method: Method, rate: Rate) -> Floats:
        """Return Kish's effective size of each group's denominator."""
        factors, (_, bottom) = self.factors(method), rate.cells
        squares = np.einsum("pja,c,pcab,pjb->pj", factors, bottom, self._squares, factors)
        return np.asarray((self.cells(method) @ bottom) ** 2 / np.where(squares > 0, squares, 1))

    def covariance(self, method: Method, rate: Rate) -> Floats:
        """Return the sandwich covariance of the groups' estimates of a proportion.

        The linear fit's own residuals would need products of four shares. Taking from each
        person's influence only what is linear in the shares leaves at least as much variance under
        the fit's assumption, and exactly as much where the groups are certain.
        """
        (top, bottom), cells = rate.cells, self.cells(method)
        size = np.where(cells @ bottom > 0, cells @ bottom, np.inf)[..., None]
        residuals = (top - (cells @ top)[..., None] / size * bottom) / size
        influence = residuals[..., None] * self.factors(method)[:, :, None]
        weighted = np.einsum("pjca,pcab->pjcb", influence, self._squares)
        covariance = np.einsum("pjcb,pkcb->pjk", weighted, influence)
        if method == "linear":
            along = weighted.sum(axis=2)
            inverse = np.linalg.pinv(self._squares.sum(axis=1), 1e-10, hermitian=True)
            covariance -= along @ inverse @ along.swapaxes(1, 2)
        return np.asarray(covariance)


class Shares:
    """Each row is one member's share of the people of a pool, whose sums are given."""

    def __init__(
        self, membership: Membership, sums: Mapping[str, Floats], pool: Ints, member: Ints
    ) -> None:
        self.membership, self.sums, self.pool, self.member = membership, sums, pool, member
        self._moments: dict[bool, Moments] = {}

    def moments(self, *, known: bool) -> Moments:
        """Return the moments of everybody, or of the people whose outcome is `known`."""
        if known not in self._moments:
            self._moments[known] = Moments(self.membership, self.sums, known=known)
        return self._moments[known]

    def linear_cells(self, rate: Rate) -> Cells[Floats]:
        """A cell may be negative."""
        cells = self.moments(known=rate.needs_outcomes).cells("linear")
        return Cells(*cells[self.pool, self.member].T)

    def errors(self, method: Method, rate: Rate) -> tuple[Floats, Floats, Overlap]:
        """Return each row's variance and effective size, and how the rows are correlated."""
        moments, rows = self.moments(known=rate.needs_outcomes), (self.pool, self.member)
        covariance = moments.covariance(method, rate)
        variance = np.maximum(covariance.diagonal(axis1=1, axis2=2), 0)
        deviation = np.where(variance > 0, np.sqrt(variance), np.inf)
        correlations = np.clip(covariance / deviation[:, None] / deviation[..., None], -1, 1)
        sizes = moments.information(method, rate)
        return variance[rows], sizes[rows], Overlap(*rows, correlations[rows])


def is_out_of_range(rates: Floats | float) -> Bools:
    return np.asarray((rates < -_ROUNDING) | (rates > 1 + _ROUNDING))
