"""What each confusion cell earns or costs."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TypeAlias

from faircut.core.arrays import Floats
from faircut.core.counts.ladder import KNOWN, PEOPLE, Ladder, money_key
from faircut.core.errors import InputError, unknown_name
from faircut.core.formula import has_formula_symbols, parse_formula
from faircut.core.rates import Cells
from faircut.core.spelling import plain_name

MoneyOption: TypeAlias = Mapping[str, float | str] | str | Iterable[str] | None
# An amount as a factor on each column. The key None holds its fixed part.
Terms: TypeAlias = dict[str | None, float]
LARGEST_AMOUNT = 1e100  # Its square, times any count, is still a finite float.
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_PAIR = re.compile(r"(?:^|[,;])((?:`[^`]*`|[^,;])*)")  # A name in backticks may hold a comma.
_MONEY_FORM = (
    "{option:option} is written [[CELL=AMOUNT, as in tp=300,fp=-700|as a dict, as in {{'tp': 300, "
    "'fp': -700}}]], with a decimal point and no thousands separator; cannot read {given:quoted}."
)


@dataclass(frozen=True)
class Money:
    """Each amount is a number, or text: `column`, `-column`, `0.2*column` or a formula."""

    payoff: Mapping[str, float | str]
    cost: Mapping[str, float | str]
    # These amounts are not split into a factor and a column. `among` finds them.
    whole: frozenset[str] = frozenset()

    def among(self, header: Iterable[str]) -> "Money":
        """The same money for a table with these columns, whose names win over formulas."""
        present, whole = set(map(plain_name, header)), set()
        for amount in [*self.payoff.values(), *self.cost.values()]:
            column = _split(amount)[1]
            if isinstance(amount, str) and column and plain_name(column) not in present:
                is_formula = has_formula_symbols(column) or re.fullmatch(_NUMBER, column)
                if is_formula or plain_name(amount) in present:
                    whole.add(amount)
        return replace(self, whole=frozenset(whole))

    @cached_property
    def terms(self) -> Cells[Terms]:
        """The payoff less the cost of each cell."""
        cells: dict[str, Terms] = {cell: {} for cell in Cells._fields}
        for sign, amounts in ((1, self.payoff), (-1, self.cost)):
            for cell, amount in amounts.items():
                factor, column = _whole(str(amount)) if amount in self.whole else _split(amount)
                cells[cell][column] = cells[cell].get(column, 0) + sign * factor
        return Cells(**cells)

    @property
    def gains(self) -> tuple[Terms, Terms]:
        """What selecting a positive and a negative gains over refusing them."""
        tp, fp, fn, tn = self.terms
        return difference(tp, fn), difference(fp, tn)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(sorted({name for cell in self.terms for name in cell if name is not None}))

    def earned(self, ladder: Ladder) -> Cells[Floats]:
        """What the people of each level earn if they land in each cell."""
        return Cells(
            *(
                sum(
                    (factor * _sums(ladder, column)[outcome] for column, factor in terms.items()),
                    start=0.0 * ladder.people[outcome],
                )
                for terms, outcome in zip(self.terms, (1, 0, 1, 0), strict=True)
            )
        )


def difference(one: Terms, other: Terms) -> Terms:
    return {key: one.get(key, 0) - other.get(key, 0) for key in one | other}


def _sums(ladder: Ladder, column: str | None) -> Floats:
    # Only a known outcome earns or costs anything.
    return ladder.sums[PEOPLE if column is None else money_key(column)][KNOWN]


def _split(amount: float | str) -> tuple[float, str | None]:
    if not isinstance(amount, str):
        return amount, None
    if form := re.fullmatch(rf"({_NUMBER})\s*\*\s*(.+)", amount):
        return float(form[1]), form[2]
    if form := re.fullmatch(rf"(-?)\s*(.+?)\s*\*\s*({_NUMBER})", amount):
        return float(form[3]) * (-1 if form[1] else 1), form[2]
    return (-1.0, amount[1:].strip()) if amount.startswith("-") else (1.0, amount)


def _whole(amount: str) -> tuple[float, str | None]:
    """A formula that names no column is a fixed amount."""
    try:
        formula = parse_formula(amount)
    except InputError:  # The reader finds a column of that name, or says what is wrong.
        return 1.0, amount
    if formula.columns:
        return 1.0, amount
    if not abs(value := float(formula.value({}, {}))) <= LARGEST_AMOUNT:
        raise InputError(
            "The amount {formula:quoted} must be a finite number below {limit:g}.",
            formula=amount,
            limit=LARGEST_AMOUNT,
        )
    return value, None


RIGHT_DECISIONS = Money({"tp": 1.0, "tn": 1.0}, {})  # This is the aim where no money is given.


def parse_money(payoff: MoneyOption, cost: MoneyOption) -> Money | None:
    """Money from `{"tp": 300}` or `"tp=300,fp=-700"`; None when neither is given."""
    money = Money(_parse_cells("payoff", payoff), _parse_cells("cost", cost))
    return money if money.payoff or money.cost else None


def _parse_cells(option: str, given: MoneyOption) -> dict[str, float | str]:
    pairs: list[tuple[object, object]] = []
    if isinstance(given, Mapping):
        pairs += given.items()
    elif isinstance(given, Iterable):
        for text in [given] if isinstance(given, str) else given:
            for part in _PAIR.findall(str(text).strip().rstrip(",;")):
                name, equals, value = part.partition("=")
                if not equals:
                    raise InputError(_MONEY_FORM, option=option, given=part)
                pairs.append((name, value))
    elif given is not None:
        raise InputError(_MONEY_FORM, option=option, given=given)
    amounts: dict[str, float | str] = {}
    for given_cell, amount in pairs:
        cell = str(given_cell).strip().lower()
        if cell not in Cells._fields:
            raise unknown_name(f"{option} cell", given_cell, Cells._fields)
        if cell in amounts:
            raise InputError("{option:option} gives {cell} twice.", option=option, cell=cell)
        amounts[cell] = _parse_amount(option, cell, amount)
    return {cell: amounts[cell] for cell in Cells._fields if cell in amounts}


def _parse_amount(option: str, cell: str, given: object) -> float | str:
    text = str(given).strip()
    amount: float | str = text
    if re.fullmatch(_NUMBER, text):
        amount = float(text)
    elif isinstance(given, Real):
        amount = float(given)
    elif not isinstance(given, str) or not text.strip("-"):
        raise InputError(
            "In {option:option}, {cell} must be a number or a column; got {given:quoted}.",
            option=option,
            cell=cell,
            given=text,
        )
    if not abs(_split(amount)[0]) <= LARGEST_AMOUNT:
        raise InputError(
            "In {option:option}, {cell} must be a finite number below {largest:g}.",
            option=option,
            cell=cell,
            largest=LARGEST_AMOUNT,
        )
    return amount
