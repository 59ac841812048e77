"""Which columns a Tally was counted from, and how their cells were understood."""

import msgspec


class Layout(msgspec.Struct, frozen=True, kw_only=True):
    """Two tallies add only when their layouts agree."""

    label: str | None = None
    score: str | None = None
    decision: str | None = None
    group: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    count: str | None = None
    weight: str | None = None
    money: tuple[str, ...] = ()
    positive: str | None = None
    unknown: tuple[str, ...] = ()
    bins: dict[str, tuple[float, ...]] = {}
