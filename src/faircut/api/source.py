"""The data and the columns that a call names, ready to be read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypeAlias

from faircut.api.checks import BinsOption, cell_text, parse_bins, read_options, several
from faircut.core.errors import InputError
from faircut.core.layout import Layout
from faircut.core.money import Money, parse_money
from faircut.core.spelling import fold
from faircut.core.tally import Tally
from faircut.read.source import ReadOptions, read_tally
from faircut.values.columns import split_columns

# A path, several paths, a frame, a mapping of names to columns, or a Tally.
Data: TypeAlias = Any
# A name in the data or, where there is no data, the values themselves.
Column: TypeAlias = Any
Amounts: TypeAlias = Mapping[str, float | Column] | str | Iterable[str] | None


@dataclass(frozen=True)
class Source:
    data: Data
    layout: Layout
    money: Money | None
    options: ReadOptions
    # False when faircut made up the column names for bare arrays.
    named: bool = True

    def read(self, **changes: Any) -> Tally:
        return read_tally(self.data, self.layout, replace(self.options, **changes))


def make_source(
    data: Data,
    *,
    label: Column = None,
    score: Column = None,
    decision: Column = None,
    group: Column = None,
    given: Column = None,
    count: Column = None,
    weight: Column = None,
    payoff: Amounts = None,
    cost: Amounts = None,
    positive: object = None,
    unknown: object = None,
    bins: BinsOption = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    drop_missing: bool = False,
) -> Source:
    if score is not None and decision is not None:
        raise InputError("Give either --score or --decision, not both.")
    if count is not None and weight is not None:
        raise InputError(
            "Give either --count (a row stands for that many people) or --weight (a row is one "
            "person of a survey), not both."
        )
    columns = _Arrays() if data is None else Names()
    money = parse_money(columns.amounts("payoff", payoff), columns.amounts("cost", cost))
    groups, strata = columns.many("group", group), columns.many("given", given)
    _refuse_repeats([*groups, *strata])
    layout = Layout(
        label=columns.one("label", label),
        score=columns.one("score", score),
        decision=columns.one("decision", decision),
        group=groups,
        given=strata,
        count=columns.one("count", count),
        weight=columns.one("weight", weight),
        money=money.columns if money else (),
        positive=None if positive is None else cell_text("--positive", positive),
        unknown=tuple(sorted({cell_text("--unknown", value) for value in several(unknown)})),
        bins=_bins_of([*groups, *strata], bins),
    )
    options = read_options(
        encoding=encoding, decimal=decimal, sheet=sheet, drop_missing=drop_missing
    )
    if isinstance(columns, Names):
        return Source(data, layout, money, options)
    if layout.score is None and layout.decision is None:
        raise InputError("Pass the data, or the values themselves as score= or decision=.")
    return Source(columns.found, layout, money, options, named=False)


class Names:
    """Columns given by their names in the data."""

    def one(self, role: str, column: Column) -> str | None:
        if column is None:
            return None
        if isinstance(column, bool) or not isinstance(column, str | Integral):
            raise InputError(
                f"With data, {role} is the name of a column; got a {type(column).__name__}. "
                "To pass arrays, leave the data out and give each of them by its keyword."
            )
        if not str(column).strip():
            raise InputError(f"--{role} needs the name of a column; got an empty one.")
        return str(column)

    def many(self, role: str, columns: Column) -> tuple[str, ...]:
        listed = columns if isinstance(columns, list | tuple) else [columns]
        return tuple(name for column in listed if (name := self.one(role, column)))

    def amounts(self, role: str, amounts: Amounts) -> Amounts:
        if isinstance(amounts, Mapping):
            for cell, amount in amounts.items():
                if is_array(amount):
                    self.one(f"{role} {cell}", amount)
        return amounts


class _Arrays:
    """Columns given as values. Each is named after its role."""

    def __init__(self) -> None:
        self.found: dict[str, Column] = {}

    def one(self, role: str, column: Column) -> str | None:
        if column is None:
            return None
        if not is_array(column):
            raise InputError(
                f"{role} is {repr(column)[:80]}, but there is no data to hold such a column. "
                "Pass the data first, or pass the values themselves."
            )
        self.found[role] = column
        return role

    def many(self, role: str, columns: Column) -> tuple[str, ...]:
        if columns is None:
            return ()
        parts = split_columns(columns) if is_array(columns) else [columns]
        names = [role] if len(parts) == 1 else [f"{role}_{at + 1}" for at in range(len(parts))]
        for name, part in zip(names, parts, strict=True):
            self.one(name, part)
        return tuple(names)

    def amounts(self, role: str, amounts: Amounts) -> Amounts:
        if not isinstance(amounts, Mapping):
            return amounts
        return {
            cell: self.one(f"{role}_{cell}", amount) if is_array(amount) else amount
            for cell, amount in amounts.items()
        }


def is_array(column: Column) -> bool:
    return isinstance(column, Iterable) and not isinstance(column, str | bytes)


def _refuse_repeats(columns: list[str]) -> None:
    seen = set()
    for column in columns:
        if fold(column) in seen:
            raise InputError(f"The column {column[:80]!r} is named twice in --group and --given.")
        seen.add(fold(column))


def _bins_of(columns: list[str], bins: BinsOption) -> dict[str, tuple[float, ...]]:
    names = {fold(column): column for column in columns}
    edges = parse_bins(bins)
    for column in edges:
        if fold(column) not in names:
            raise InputError(
                f"--bins names {column[:80]!r}, which is not a --group or --given column"
                + (f" ({', '.join(columns)})." if columns else ".")
            )
    return {names[fold(column)]: cuts for column, cuts in edges.items()}
