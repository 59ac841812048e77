"""The sums that a Tally holds at each score, declared once.

numpy's counting, Spark's SQL and the tally file are all made from `sums_of`.
"""

from typing import NamedTuple

from faircut.core.counts.ladder import (
    PEOPLE,
    ROWS,
    SCORE,
    SCORE_SQUARED,
    WEIGHT_SQUARED,
    money_key,
    money_squared_key,
)
from faircut.core.counts.layout import Layout


class Sum(NamedTuple):
    """Each row adds the product of these columns, times its count or weight to this power."""

    key: str
    columns: tuple[str, ...] = ()
    power: int = 1  # At 0, a row counts once if its weight is above 0.


def sums_of(layout: Layout, *, binned: bool) -> list[Sum]:
    """List a layout's sums, in the order in which the tally file stores them."""
    sums = [Sum(PEOPLE)]
    if layout.weight is not None:
        sums += [Sum(ROWS, power=0), Sum(WEIGHT_SQUARED, power=2)]
    for name in layout.money:
        sums += [Sum(money_key(name), (name,)), Sum(money_squared_key(name), (name, name))]
    sums += [Sum(share.key, share.columns, share.power) for share in layout.share_sums]
    if binned and layout.score is not None:
        sums += [Sum(SCORE, (layout.score,)), Sum(SCORE_SQUARED, (layout.score, layout.score))]
    return sums
