"""Check each row's shares in the groups of a membership, in memory and in SQL."""

from collections.abc import Mapping
from itertools import chain

import msgspec
import numpy as np

from faircut.core.arrays import Bools, Floats
from faircut.core.counts.layout import Layout
from faircut.core.errors import InputError
from faircut.core.membership import ANY_GROUP, Membership
from faircut.core.messages import Message
from faircut.read.columns import count_matches, number_columns, source_columns
from faircut.values.cells import CellError
from faircut.values.distinct import Distinct

MOST_TOTAL = 1.05  # Rounded probabilities may add up to this.


def check_roles(layout: Layout) -> None:
    """A policy could read a column that has another role, and must never read a group's."""
    if (membership := layout.made_group) is None:
        return
    group = tuple(name for name in layout.group if name != membership.name)
    others = source_columns(msgspec.structs.replace(layout, group=group, membership={}))
    for column in chain([membership.name], membership.columns):
        if count_matches(others, [column]):
            raise InputError(
                "{column:quoted} is named by --membership, and is also read for another option. "
                "Give the membership a name and columns of its own, so that no decision can "
                "depend on them.",
                column=column,
            )


def shares_in_memory(
    membership: Membership, numbers: Mapping[str, Floats]
) -> tuple[Distinct, dict[str, Floats]]:
    """Return each row's value in the group column, and its shares with 0 for a blank."""
    shares = [numbers[column] for column in membership.columns]
    filled = [np.nan_to_num(values) for values in shares]
    total = np.sum(filled, axis=0)
    blanks = np.sum([np.isnan(values) for values in shares], axis=0)
    fractions = any(((values > 0) & (values < 1)).any() for values in filled)
    known = checked_key(membership, total, total, (blanks > 0) & (blanks < len(shares)), fractions)
    return known, dict(zip(membership.columns, filled, strict=True))


def checked_key(
    membership: Membership, least: Floats, most: Floats, partly_blank: Bools, fractions: bool
) -> Distinct:
    """Take the least and most that the shares of each row, or set of rows, add up to."""
    columns = " + ".join(membership.columns)
    if partly_blank.any():
        raise CellError(
            columns,
            int(partly_blank.argmax()),
            "",
            Message(
                "is blank in some of these columns but not in all. Write 0 for a group that the "
                "person is not in, or leave all of them blank if the group is unknown.",
                code="shares_partly_blank",
            ),
        )
    if fractions and (excessive := most > MOST_TOTAL).any():
        row = int(excessive.argmax())
        raise CellError(
            columns,
            row,
            f"{most[row]:.6g}",
            Message(
                "is their sum, and one person's probabilities cannot add up to more than 1. "
                "Groups may overlap only if every cell is 0 or 1.",
                code="shares_past_one",
            ),
        )
    return Distinct([None, ANY_GROUP], (least > 0).astype(np.uint8))


class ShareSql:
    """This gives the same checks as SQL over the columns n0, n1... of an Aggregation."""

    def __init__(self, layout: Layout, membership: Membership) -> None:
        self.membership, numbers = membership, number_columns(layout)
        self._shares = [f"n{numbers.index(column)}" for column in membership.columns]
        self._total = " + ".join(f"coalesce({share}, 0e0)" for share in self._shares)
        blank = [f"{share} IS NULL" for share in self._shares]
        self._partly_blank = f"({' OR '.join(blank)}) AND NOT ({' AND '.join(blank)})"

    def group_by(self) -> dict[str, str]:
        return {"has_shares": f"{self._total} > 0"}

    def measures(self) -> dict[str, str]:
        fraction = " OR ".join(f"({share} > 0 AND {share} < 1)" for share in self._shares)
        return {
            "least_total": f"min({self._total})",
            "most_total": f"max({self._total})",
            "partly_blank": f"max(CASE WHEN {self._partly_blank} THEN 1e0 ELSE 0e0 END)",
            "fraction": f"max(CASE WHEN {fraction} THEN 1e0 ELSE 0e0 END)",
        }

    def key(self, measured: Mapping[str, Floats]) -> Distinct:
        """Return the group column's value for each row of an engine's answer."""
        least, most, partly_blank, fraction = (measured[name] for name in self.measures())
        return checked_key(self.membership, least, most, partly_blank > 0, bool(fraction.any()))

    def rows_behind(self, error: CellError) -> str | None:
        """Return the condition that finds a refused row, if the error is about a row's shares."""
        if error.problem.code == "shares_partly_blank":
            return self._partly_blank
        if error.problem.code == "shares_past_one":
            total = float(error.text)
            return f"{self._total} > {MOST_TOTAL} AND abs({self._total} - {total}) < 1e-5"
        return None
