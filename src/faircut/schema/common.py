"""Every result is made of these parts."""

import gc
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from faircut.core.arrays import Floats, are_whole
from faircut.core.counts.layout import Filtered, Joined, RowCounts
from faircut.core.messages import coded

GroupLabel: TypeAlias = dict[str, str]  # This maps each column to its value.
# "bounded": nothing is assumed. "random": the user says that the blanks are random.
# "not_random": the user says so, but they clearly follow the decision, so the bounds are used.
# "worst", "score" and "trend" are the values of `assume`.
Treatment: TypeAlias = Literal["bounded", "random", "not_random", "worst", "score", "trend"]
_Item = TypeVar("_Item")


class Finding(msgspec.Struct, omit_defaults=True, kw_only=True):
    """A field without a default is always in the JSON; one at its default is left out."""


class Estimate(Finding, gc=False):
    """An audit may hold a million of these. None is in a cycle, so the collector can skip them."""

    value: float | None
    low: float | None
    high: float | None
    reason: str | None = None  # This says why the value is undefined.
    # The rows behind a binned tally provably give a value no further than this from `value`.
    binning_error: float | None = None
    # Whatever the blank outcomes are, the value for everybody lies from the first to the second.
    bounds: tuple[float, float] | None = None


def no_estimate(reason: str) -> Estimate:
    return Estimate(None, None, None, reason)


def int_if_whole(count: float) -> float:
    """Return a whole count as an int, so that JSON writes it without a decimal point."""
    return int(count) if float(count).is_integer() and abs(count) <= 2**53 else float(count)


def counts_of(counts: Floats) -> list[float]:
    """Apply `int_if_whole` to many counts."""
    if are_whole(counts) and counts.max(initial=0) <= 2**53:
        return list(counts.astype(np.int64).tolist())
    return list(map(int_if_whole, counts.tolist()))


def finite_or_none(value: float) -> float | None:
    """JSON has no infinity and no NaN."""
    return float(value) if math.isfinite(value) else None


class Test(Finding, kw_only=True):
    statistic: float | None
    df: int | None
    p_value: float | None
    method: str | None = None
    reason: str | None = None


class People(Finding, kw_only=True):
    used: float
    unknown_group: float
    dropped: float | None  # This is None if a count is blank, or an old tally did not keep it.


class Rows(Finding, kw_only=True):
    read: int  # This is the used, the dropped, and those that `where` left out.
    used: int  # This includes `unknown_group`.
    unknown_group: int
    dropped: int
    dropped_by_reason: dict[str, int] = {}
    people: People | None = None  # This is given with a count column.
    where: Filtered | None = None
    join: Joined | None = None  # The JSON has this beside `rows`.
    repeated: bool = False  # By their ids, some people may have several rows.
    ids: int | None = None  # The rows that were read then hold so many people, if that is known.

    @classmethod
    def of(cls, counts: RowCounts) -> "Rows":
        dropped = sum(counts.dropped.values())
        filtered = counts.where.failed + counts.where.blank if counts.where else 0
        people = None
        if counts.people is not None:
            known = counts.people_dropped.keys() >= counts.dropped.keys()
            lost = math.fsum(counts.people_dropped.values()) if known else None
            people = People(used=counts.people[0], unknown_group=counts.people[1], dropped=lost)
        return cls(
            read=counts.used + dropped + filtered,
            used=counts.used,
            unknown_group=counts.unknown_group,
            dropped=dropped,
            dropped_by_reason=dict(counts.dropped),
            people=people,
            where=counts.where,
            join=counts.join,
            repeated=counts.repeated,
            ids=counts.ids if counts.repeated else None,
        )


class BlankOutcomes(Finding, kw_only=True):
    """This says which outcomes are not known, and what was done about them."""

    column: str
    known: float
    blank: float
    treatment: Treatment
    lost_rows: int = 0  # A format 1 tally left these rows out, for their blank outcome.


class MembershipSummary(Finding, kw_only=True):
    by: str
    groups: list[str]
    # With probabilities, the groups' counts are sums of them, and the usual figures are weighted.
    kind: Literal["exact", "overlapping", "probabilities"]
    unknown: float  # These people have no share in any group.


class Deferred(Sequence[_Item]):
    """This list is made when it is first read. Its items hold no tuple, infinity or NaN."""

    def __init__(self, make: Callable[[], list[_Item]]) -> None:
        self.make = make

    @cached_property
    def _items(self) -> list[_Item]:
        return self.make()

    def __getitem__(self, at: Any) -> Any:
        return self._items[at]

    def __iter__(self) -> Iterator[_Item]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        return self._items == other

    def __repr__(self) -> str:
        return repr(self._items)


def to_json(content: Any) -> dict[str, Any]:
    """Return plain JSON values, with the codes and values of the `notes` beside them."""
    was_collecting = gc.isenabled()
    gc.disable()  # No cycle is made here, and searching a million new dicts for one is slow.
    try:
        found = _as_json(content)
    finally:
        if was_collecting:
            gc.enable()
    if (notes := getattr(content, "notes", None)) is not None:
        found["note_codes"] = [_as_json(coded(note)) for note in notes]
    if "join" in found.get("rows", ()):
        found["join"] = found["rows"].pop("join")
    return found


def _as_json(content: Any) -> dict[str, Any]:
    """Writing the text and reading it back settles tuples and NaN. Deferred lists are spared it."""
    strata = getattr(content, "strata", ())
    if not (strata and isinstance(strata[0].groups, Deferred)):
        return dict(msgspec.json.decode(msgspec.json.encode(content, enc_hook=_plain)))
    found = _as_json(replace(content, strata=[replace(stratum, groups=[]) for stratum in strata]))
    for plain, stratum in zip(found["strata"], strata, strict=True):
        plain["groups"] = msgspec.to_builtins(stratum.groups.make())
    return found


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else str(value)
