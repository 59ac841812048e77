"""Arithmetic on columns: how a formula is parsed, worked out and written again."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from faircut.core.arrays import Bools, Floats
from faircut.core.errors import InputError, unknown_name
from faircut.core.messages import Message
from faircut.core.spelling import number_text, plain_name

MOST_CHARACTERS = 10_000
# Within these two limits, the SQL of a formula fits the parser of every dialect.
MOST_OPERANDS = 500
MOST_NESTING = 7

_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_NAME = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    rf"|(?P<name>{_NAME})|(?P<quoted>`(?:[^`]|``)*`)|(?P<symbol>[-+*/()])|(?P<other>\S)"
)
_FORMULA_NEEDS_OPERATOR = (
    "one of + - * / must come here. Put backticks around a column name that holds spaces."
)


@dataclass(frozen=True)
class Column:
    name: str
    position: int  # Characters are counted from 1.


@dataclass(frozen=True)
class Negation:
    operand: "Node"


class Operation(NamedTuple):
    operator: str
    operand: "Node"
    position: int


@dataclass(frozen=True)
class Chain:
    """A sum or a product, which is worked out from left to right."""

    first: "Node"
    rest: tuple[Operation, ...]

    @property
    def is_sum(self) -> bool:
        return self.rest[0].operator in "+-"


Node: TypeAlias = float | Column | Negation | Chain


@dataclass(frozen=True)
class Formula:
    text: str
    root: Node

    @cached_property
    def columns(self) -> dict[str, int]:
        """Each column that the formula reads, and the character at which it is first named."""
        found: dict[str, int] = {}
        for column in _columns_in(self.root):
            found.setdefault(column.name, column.position)
        return found

    def value(self, numbers: Mapping[str, Floats], zeros: dict[int, Bools]) -> Floats:
        """Work the formula out in doubles.

        `zeros` receives the rows that divide by zero, under the position of each division.
        """

        def value_of(node: Node) -> Floats:
            if isinstance(node, Column):
                return numbers[node.name]
            if isinstance(node, Negation):
                return -value_of(node.operand)
            if not isinstance(node, Chain):
                return np.array(node, dtype=np.float64)
            result = value_of(node.first)
            for operator, operand, position in node.rest:
                other = value_of(operand)
                if operator == "/" and (zero := other == 0).any():
                    zeros[position], other = zero, np.where(zero, np.nan, other)
                result = _OPERATIONS[operator](result, other)
            return result

        with np.errstate(all="ignore"):
            return value_of(self.root)

    def renamed(self, names: Mapping[str, str]) -> "Formula":
        """The same formula over other columns."""
        if all(names.get(name, name) == name for name in self.columns):
            return self
        text = self.written(number_text, lambda name: quoted_name(names.get(name, name)))
        return parse_formula(text)

    def expanded(self, name: str, header: Sequence[str]) -> "Formula":
        """The same, with `name` worked out if it is no column of the header but a formula."""
        if name not in self.columns or not formula_among(name, header):
            return self
        spelt = {column: quoted_name(column) for column in self.columns} | {name: f"({name})"}
        return parse_formula(self.written(number_text, spelt.__getitem__))

    def written(
        self,
        number: Callable[[float], str],
        column: Callable[[str], str],
        divisor: Callable[[str], str] = str,
    ) -> str:
        """The same operations in the same order, with each part spelt by the given functions."""

        def operand(node: Node, of_sum: bool = False) -> str:
            needs_brackets = isinstance(node, Negation) or (
                isinstance(node, Chain) and (node.is_sum or not of_sum)
            )
            return f"({write(node)})" if needs_brackets else write(node)

        def write(node: Node) -> str:
            if isinstance(node, Column):
                return column(node.name)
            if isinstance(node, Negation):
                return "-" + operand(node.operand)
            if not isinstance(node, Chain):
                return number(node)
            parts = [operand(node.first, node.is_sum)]
            for operator, other, _ in node.rest:
                text = operand(other, node.is_sum)
                parts += [operator, divisor(text) if operator == "/" else text]
            return " ".join(parts)

        return write(self.root)


def columns_of(score: str | Formula) -> list[str]:
    return [score] if isinstance(score, str) else list(score.columns)


def quoted_name(name: str) -> str:
    """A column's name as a formula must spell it."""
    return name if re.fullmatch(_NAME, name) else "`" + name.replace("`", "``") + "`"


def has_formula_symbols(text: str) -> bool:
    """Whether a text that names no column was probably meant as a formula."""
    return re.search(r"[-+*/()`^]", text) is not None


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            "The formula {formula:quoted} is over the limit of {limit:,} characters.",
            formula=text,
            limit=MOST_CHARACTERS,
        )
    return Formula(text, _Parser(text).whole())


def formula_among(name: str, header: Sequence[str]) -> Formula | None:
    """The formula that a name spells, or None if it is meant as the name of a column."""
    present = set(map(plain_name, header))
    if plain_name(name) in present or not has_formula_symbols(name):
        return None
    try:
        formula = parse_formula(name)
        for column, position in formula.columns.items():
            if plain_name(column) not in present:
                raise _error(name, position, unknown_name("column", column, header).message)
    except InputError as error:
        alike = filter(has_formula_symbols, present)
        if get_close_matches(plain_name(name)[:200], list(alike), cutoff=0.8):
            return None  # It is a misspelling of a column such as `risk-score`.
        raise InputError(
            "{problem} (No column has that whole text as its name.)", problem=error.message
        ) from None
    return formula if formula.columns else None


def _error(text: str, position: int, problem: Message) -> InputError:
    return InputError(
        "Cannot read the formula {formula:quoted} at character {position}: {problem}",
        formula=text,
        position=position,
        problem=problem,
    )


def _columns_in(node: Node) -> Iterator[Column]:
    if isinstance(node, Column):
        yield node
    elif isinstance(node, Negation):
        yield from _columns_in(node.operand)
    elif isinstance(node, Chain):
        for operand in (node.first, *(operation.operand for operation in node.rest)):
            yield from _columns_in(operand)


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


class _Parser:
    """A recursive descent, in which only a bracket goes a level deeper."""

    def __init__(self, text: str) -> None:
        self._text, self._operands = text, 0
        matches = _TOKEN.finditer(text)
        found = [_Token(str(match.lastgroup), match[0], match.start() + 1) for match in matches]
        self._tokens = [_Token("end", "", len(text) + 1), *reversed(found)]

    def whole(self) -> Node:
        root, last = self._sum(0), self._take()
        if last.text == ")":
            raise self._error(
                last,
                Message("this bracket closes nothing."),
            )
        if last.kind != "end":
            raise self._error(
                last,
                Message(_FORMULA_NEEDS_OPERATOR),
            )
        return root

    def _sum(self, depth: int) -> Node:
        return self._chain(("+", "-"), lambda: self._product(depth))

    def _product(self, depth: int) -> Node:
        return self._chain(("*", "/"), lambda: self._signed(depth))

    def _chain(self, operators: tuple[str, str], operand: Callable[[], Node]) -> Node:
        first, rest = operand(), []
        while self._tokens[-1].text in operators:
            operator = self._take()
            rest.append(Operation(operator.text, operand(), operator.position))
        return Chain(first, tuple(rest)) if rest else first

    def _signed(self, depth: int) -> Node:
        negative = False
        while self._tokens[-1].text in ("+", "-"):
            negative ^= self._take().text == "-"
        operand = self._operand(depth)
        return Negation(operand) if negative else operand

    def _operand(self, depth: int) -> Node:
        token = self._take()
        if token.text == "(":
            return self._bracketed(token, depth + 1)
        if token.kind in ("symbol", "end"):
            raise self._error(
                token,
                Message("a number, a column or an opening bracket must come here."),
            )
        self._operands += 1
        if self._operands > MOST_OPERANDS:
            raise self._error(
                token,
                Message(
                    "it has more than {limit} numbers and columns, which is the limit.",
                    limit=MOST_OPERANDS,
                ),
            )
        if token.kind == "number":
            if math.isinf(value := float(token.text)):
                raise self._error(
                    token,
                    Message("this number is too large."),
                )
            return value
        name = token.text if token.kind == "name" else token.text[1:-1].replace("``", "`")
        if not name.strip():
            raise self._error(
                token,
                Message("there is no name between the backticks."),
            )
        return Column(name, token.position)

    def _bracketed(self, opening: _Token, depth: int) -> Node:
        if depth > MOST_NESTING:
            raise self._error(
                opening,
                Message(
                    "brackets are nested more than {limit} deep, which is the limit.",
                    limit=MOST_NESTING,
                ),
            )
        inside, closing = self._sum(depth), self._take()
        if closing.kind == "end":
            raise self._error(
                opening,
                Message("this bracket is never closed."),
            )
        if closing.text != ")":
            raise self._error(
                closing,
                Message(_FORMULA_NEEDS_OPERATOR),
            )
        return inside

    def _take(self) -> _Token:
        token = self._tokens.pop()
        if token.text == "`":
            raise self._error(
                token,
                Message("this backtick is never closed."),
            )
        if token.kind == "other":
            raise self._error(
                token,
                Message(
                    "{character!r} has no meaning. A formula holds numbers, columns, + - * / and "
                    "brackets. Put backticks around a column name that holds other characters.",
                    character=token.text,
                ),
            )
        return token

    def _error(self, token: _Token, problem: Message) -> InputError:
        return _error(self._text, token.position, problem)
