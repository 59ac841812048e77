"""Estimate the groups of a membership from the sums of its shares, and say what they cannot tell.

Both estimates give each person a factor for each group, and add up the factors in each confusion
cell. The weighted factor is the person's share. The linear one is that of the least-squares fit.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, divide
from faircut.core.counts.ladder import BLANK, PEOPLE, WEIGHT_SQUARED
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.membership import Membership, share_key
from faircut.core.messages import Message, Note
from faircut.core.rates import METRIC_TITLES, REFUSED, Cells, Rate, is_proportion
from faircut.core.requirements import Requirement
from faircut.core.scopes import compared_columns
from faircut.measure.intervals import Overlap
from faircut.schema.common import MembershipSummary, int_if_whole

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


def is_estimated(requirement: Requirement, tally: Tally) -> bool:
    """Say whether a requirement judges groups that are known only as probabilities."""
    columns = compared_columns(requirement, tally.layout)
    return tally.layout.membership_among(columns) is not None and tally.has_fractions


def check_estimable(tally: Tally, requirements: Iterable[Requirement]) -> None:
    if not tally.has_fractions:
        return
    (name,) = tally.layout.membership
    if (flat := _moments(tally, name).flat_column[0]) >= 0:
        raise InputError(
            "The probabilities of {name:quoted} are too flat to fit: those in {column:quoted} "
            "hardly vary, or follow from the other columns, so they cannot tell the groups apart. "
            "Use probabilities that differ more between people, or add such columns together.",
            name=name,
            column=tally.layout.membership[name][flat],
        )
    for requirement in requirements:
        metric = requirement.criterion.metrics[0]
        if is_estimated(requirement, tally) and not is_proportion(metric):
            raise InputError(
                "{requirement} cannot be judged on the probabilities of {name:quoted}, since the "
                "{title} has no linear estimate. Ask for a limit on a share of the people, such "
                "as impact_ratio or equalized_odds.",
                requirement=requirement.name,
                name=name,
                title=METRIC_TITLES[metric],
            )


def membership_summary(tally: Tally) -> MembershipSummary | None:
    if (made := tally.layout.made_group) is None:
        return None
    unknown = tally.packed.total_of()[:, ~_has_share(tally, made.name)].sum()
    certain: Literal["overlapping", "exact"] = "overlapping" if tally.has_overlap else "exact"
    return MembershipSummary(
        by=made.name,
        groups=list(made.columns),
        kind="probabilities" if tally.has_fractions else certain,
        unknown=int_if_whole(unknown),
    )


def membership_notes(tally: Tally) -> Iterator[Message]:
    if (made := tally.layout.made_group) is None:
        return
    if tally.has_fractions:
        yield Note(
            "groups_are_estimated",
            "Nobody's {name} is known for certain, so its groups' counts are sums of "
            "probabilities. The weighted estimate is right if decisions do not depend on the "
            "group once the probabilities are known, and otherwise usually understates a gap. The "
            "linear one is right if they do not depend on the probabilities once the group is "
            "known. The truth often lies between them, but not always.",
            name=made.name,
        )
        if share := float(_moments(tally, made.name).unlisted[0]):
            yield Note(
                "probabilities_leave_a_rest",
                "The probabilities of {name} leave {share:.1%} of the people in groups that are "
                "not listed. The linear estimate fits those as one more group, which is not "
                "compared.",
                name=made.name,
                share=share,
            )
    if tally.has_overlap:
        yield Note(
            "groups_overlap",
            "Some people are in several groups of {name}. They count in each of those, and once "
            "in the totals. The intervals and tests allow for it.",
            name=made.name,
        )
    empty = [own.column for own in made.members if not tally.packed.total_of(own.key).any()]
    if empty:
        yield Note(
            "members_without_people",
            "Nobody has a share in {groups:few}, which no figure compares.",
            groups=empty,
        )


def _moments(tally: Tally, name: str) -> Moments:
    """Return the moments of everybody who has a share, as one pool in which nobody is selected."""
    packed, known = tally.packed, _has_share(tally, name)
    sums = {key: np.zeros((1, 2, BLANK + 1)) for key in packed.levels.sums}
    for key, cells in sums.items():
        totals = packed.total_of(key)[:, known].sum(axis=1)
        cells[0, REFUSED, : len(totals)] = totals
    return Moments(Membership(name, tally.layout.membership[name]), sums, known=False)


def _has_share(tally: Tally, name: str) -> Bools:
    values, places = tally.keys_by([name])
    return values.known[places]
