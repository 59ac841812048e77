"""Arithmetic on columns: how a formula is parsed, worked out and written again."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple, TypeAlias, TypeVar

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
TOKEN = (
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    rf"|(?P<name>{_NAME})|(?P<quoted>`(?:[^`]|``)*`)|(?P<symbol>[-+*/()])|(?P<other>\S)"
)
_Read = TypeVar("_Read")
_Parsed = TypeVar("_Parsed", bound="Parsed")


class Negation(NamedTuple):
    operand: "Node"


class Operation(NamedTuple):
    operator: str
    operand: "Node"
    position: int  # Characters are counted from 1.


class Chain(NamedTuple):
    """A sum or a product, which is worked out from left to right."""

    first: "Node"
    rest: tuple[Operation, ...]

    @property
    def is_sum(self) -> bool:
        return self.rest[0].operator in "+-"


Node: TypeAlias = float | str | Negation | Chain  # A text is the name of a column.


@dataclass(frozen=True)
class Parsed:
    """A formula or a condition."""

    text: str
    # Each column that is read, and the character at which it is first named.
    columns: dict[str, int] = field(compare=False)


@dataclass(frozen=True)
class Formula(Parsed):
    root: Node

    def value(self, numbers: Mapping[str, Floats], zeros: dict[int, Bools]) -> Floats:
        """Work the formula out in doubles.

        `zeros` receives the rows that divide by zero, under the position of each division.
        """

        def value_of(node: Node) -> Floats:
            if isinstance(node, str):
                return numbers[node]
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
            if isinstance(node, str):
                return column(node)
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


def unquoted(text: str) -> str:
    """What stands between two quotation marks or backticks. Inside, such a mark is doubled."""
    return text[1:-1].replace(2 * text[0], text[0])


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    parser = Parser(text)
    return parser.whole(parser.formula)


def formula_among(name: str, header: Sequence[str]) -> Formula | None:
    """The formula that a name spells, or None if it is meant as the name of a column."""
    return parsed_among(name, header, has_formula_symbols, parse_formula)


def parsed_among(
    name: str,
    header: Sequence[str],
    looks_so: Callable[[str], bool],
    parse: Callable[[str], _Parsed],
) -> _Parsed | None:
    """Parse a name that looks like a formula or a condition, unless it is meant as a column."""
    present = set(map(plain_name, header))
    if plain_name(name) in present or not looks_so(name):
        return None
    try:
        parsed = parse(name)
        check_columns(parsed, header)
    except InputError as error:
        if get_close_matches(plain_name(name)[:200], list(filter(looks_so, present)), cutoff=0.8):
            return None  # It is a misspelling of a column such as `risk-score`.
        raise InputError(
            "{problem} (No column has that whole text as its name.)", problem=error.message
        ) from None
    return parsed if parsed.columns else None


def check_columns(parsed: Parsed, header: Sequence[str]) -> None:
    present = set(map(plain_name, header))
    for column, position in parsed.columns.items():
        if plain_name(column) not in present:
            problem = unknown_name("column", column, header).message
            if not isinstance(parsed, Formula):
                problem = Message("{problem} Text goes between quotation marks.", problem=problem)
            raise _error(type(parsed).__name__.lower(), parsed.text, position, problem)


def _error(kind: str, text: str, position: int, problem: Message) -> InputError:
    return InputError(
        "Cannot read the {kind} {formula:quoted} at character {position}: {problem}",
        kind=kind,
        formula=text,
        position=position,
        problem=problem,
    )


class Token(NamedTuple):
    kind: str
    text: str
    position: int


class Parser:
    """A recursive descent, in which only a bracket goes a level deeper."""

    kind, pattern = "formula", TOKEN
    needs_operator = (
        "one of + - * / must come here. Put backticks around a column name that holds spaces."
    )
    holds = "A formula holds numbers, columns, + - * / and brackets."

    def __init__(self, text: str) -> None:
        if len(text) > MOST_CHARACTERS:
            raise InputError(
                "The {kind} {formula:quoted} is over the limit of {limit:,} characters.",
                kind=self.kind,
                formula=text,
                limit=MOST_CHARACTERS,
            )
        self._text, self._operands = text, 0
        self._named: list[tuple[str, int]] = []  # These are the columns so far, and where.
        matches = re.finditer(self.pattern, text)
        found = [Token(str(match.lastgroup), match[0], match.start() + 1) for match in matches]
        self._tokens = [Token("end", "", len(text) + 1), *reversed(found)]

    def formula(self, depth: int = 0) -> Formula:
        start = len(self._named)
        root = self._sum(depth)
        return Formula(self._text, self.columns(start), root)

    def columns(self, start: int = 0) -> dict[str, int]:
        found: dict[str, int] = {}
        for name, position in self._named[start:]:
            found.setdefault(name, position)
        return found

    def whole(self, read: Callable[[int], _Read]) -> _Read:
        root, last = read(0), self._take()
        if last.text == ")":
            raise self._error(last, "this bracket closes nothing.")
        if last.kind != "end":
            raise self._error(last, self.needs_operator)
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
        if self._tokens[-1].text == "(":
            return self._bracketed(self._sum, depth)
        token = self._take()
        if token.kind not in ("number", "name", "quoted"):
            raise self._error(token, "a number, a column or an opening bracket must come here.")
        if token.kind == "number":
            if math.isinf(value := float(token.text)):
                raise self._error(token, "this number is too large.")
            return value
        name = token.text if token.kind == "name" else unquoted(token.text)
        if not name.strip():
            raise self._error(token, "there is no name between the backticks.")
        self._named.append((name, token.position))
        return name

    def _bracketed(self, read: Callable[[int], _Read], depth: int) -> _Read:
        opening = self._take()
        if depth >= MOST_NESTING:
            problem = "brackets are nested more than {limit} deep, which is the limit."
            raise self._error(opening, problem, limit=MOST_NESTING)
        inside, closing = read(depth + 1), self._take()
        if closing.kind == "end":
            raise self._error(opening, "this bracket is never closed.")
        if closing.text != ")":
            raise self._error(closing, self.needs_operator)
        return inside

    def _take(self) -> Token:
        token = self._tokens.pop()
        if token.text == "`":
            raise self._error(token, "this backtick is never closed.")
        if token.kind == "other":
            problem = (
                "{character!r} has no meaning. {holds} Put backticks around a column name that "
                "holds other characters."
            )
            raise self._error(token, problem, character=token.text, holds=self.holds)
        self._operands += token.kind not in ("symbol", "end")
        if self._operands > MOST_OPERANDS:
            problem = "it has more than {limit} numbers and columns, which is the limit."
            raise self._error(token, problem, limit=MOST_OPERANDS)
        return token

    def _error(self, token: Token, problem: str, **values: object) -> InputError:
        return _error(self.kind, self._text, token.position, Message(problem, "", **values))
