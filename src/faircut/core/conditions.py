"""Conditions on columns: what the parser of formulas adds for them, and what they consist of."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias, TypeVar

from faircut.core.errors import InputError
from faircut.core.formula import (
    TOKEN,
    Formula,
    Negation,
    Parsed,
    Parser,
    Token,
    parsed_among,
    unquoted,
)
from faircut.core.missing import MISSING_WORDS, blanks_of, keeps_codes
from faircut.core.spelling import fold

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_Value = TypeVar("_Value")


class NumberTest(NamedTuple):
    left: Formula
    operator: str
    right: Formula

    @property
    def cut(self) -> tuple[str, float] | None:
        """The column and the number, if they are all. A float32 is then its shortest decimal."""
        match self.left.root, self.right.root:
            case str(name), float(number):
                return name, number
            case str(name), Negation(float(number)):
                return name, -number
        return None


class DateTest(NamedTuple):
    column: str
    operator: str
    day: str  # ISO dates compare as their texts do.


class TextTest(NamedTuple):
    column: str
    names: tuple[str, ...]  # These are folded.


class BlankTest(NamedTuple):
    column: str


class Junction(NamedTuple):
    word: str  # This is "and", "or", or "not" with one part.
    parts: tuple["Test | Junction", ...]


Test: TypeAlias = NumberTest | DateTest | TextTest | BlankTest


@dataclass(frozen=True)
class Condition(Parsed):
    root: Test | Junction

    def worked_out(
        self, test: Callable[[Test], _Value], join: Callable[[str, list[_Value]], _Value]
    ) -> _Value:
        """Give each test a value, and join those by the words between them."""

        def value(node: Test | Junction) -> _Value:
            if isinstance(node, Junction):
                return join(node.word, list(map(value, node.parts)))
            return test(node)

        return value(self.root)

    @cached_property
    def tests(self) -> list[Test]:
        found: list[Test] = []
        self.worked_out(found.append, lambda *_: None)
        return found

    @cached_property
    def texts(self) -> dict[str, list[str]]:
        """Each column that is matched with text, and those texts."""
        found: dict[str, list[str]] = {}
        for test in self.tests:
            if isinstance(test, TextTest):
                found.setdefault(test.column, []).extend(test.names)
        return found

    def blank_words(self, column: str, missing: Sequence[str]) -> tuple[list[str], list[str]]:
        """List the texts that are blank in a column of text, and those that are unclear.

        R writes NA for a blank, but it is also North America. The option settles which, and so
        does a condition that names the word or asks whether the column is blank.
        """
        listed = list(map(fold, blanks_of(missing, column)))
        usual = [word for word in MISSING_WORDS if word not in (*listed, *self.texts[column])]
        if any(isinstance(test, BlankTest) and test.column == column for test in self.tests):
            return listed + usual, []
        return listed, [] if keeps_codes(missing, column) else usual


@lru_cache(maxsize=256)
def parse_condition(text: str) -> Condition:
    parser = _ConditionParser(text)
    root = parser.whole(parser.either)
    if not parser.columns():
        raise InputError("The condition {text:quoted} names no column.", text=text)
    return Condition(text, parser.columns(), root)


def has_condition_symbols(text: str) -> bool:
    """Whether a text that names no column was probably meant as a condition."""
    return re.search(r"(?i)[<>=]|\bin\s*\(|\bis\s+(not\s+)?blank\b", text) is not None


def condition_among(name: str, header: Sequence[str]) -> Condition | None:
    """The condition that a name spells, or None if it is meant as the name of a column."""
    return parsed_among(name, header, has_condition_symbols, parse_condition)


def is_iso_date(text: str) -> bool:
    with suppress(ValueError):
        return date.fromisoformat(text).isoformat() == text
    return False


def _joined(word: str, parts: Sequence[Test | Junction]) -> Test | Junction:
    return Junction(word, tuple(parts)) if len(parts) > 1 else parts[0]


def _negated(test: Test | Junction, negate: bool) -> Test | Junction:
    return Junction("not", (test,)) if negate else test


class _ConditionParser(Parser):
    """A word such as `and` counts only where no column could stand, except for `not`."""

    kind = "condition"
    pattern = r"""(?P<text>"(?:[^"]|"")*"|'(?:[^']|'')*')|""" + TOKEN.replace(
        "(?P<symbol>", "(?P<symbol>[<>=!]=|[<>,]|"
    )
    needs_operator = (
        "a comparison, or one of and, or, must come here. Put quotation marks around text, and "
        "backticks around a column name that holds spaces."
    )
    holds = (
        "A condition holds < <= > >= == !=, in (...), is blank, and, or, not, formulas, and text "
        "between two quotation marks."
    )

    def either(self, depth: int) -> Test | Junction:
        return _joined("or", self._listed("or", lambda: self._both(depth)))

    def _both(self, depth: int) -> Test | Junction:
        return _joined("and", self._listed("and", lambda: self._single(depth)))

    def _listed(self, between: str, read: Callable[[], _Value]) -> list[_Value]:
        parts = [read()]
        while self._skip(between):
            parts.append(read())
        return parts

    def _skip(self, word: str) -> bool:
        if found := self._tokens[-1].text.lower() == word:
            self._tokens.pop()
        return found

    def _single(self, depth: int) -> Test | Junction:
        negate = False
        while self._skip("not"):
            negate = not negate
        if self._opens_condition():
            return _negated(self._bracketed(self.either, depth), negate)
        return _negated(self._test(depth), negate)

    def _opens_condition(self) -> bool:
        """A bracket may also open a formula, in which nothing is compared."""
        depth = 0
        for token in reversed(self._tokens):
            depth += (token.text == "(") - (token.text == ")")
            if depth <= 0 or token.text.lower() in (*_MIRRORED, "in", "is"):
                break
        return depth > 0

    def _test(self, depth: int) -> Test | Junction:
        start, left = self._tokens[-1], self._side(depth)
        if self._skip("is"):
            negate = self._skip("not")
            if not self._skip("blank"):
                raise self._error(self._take(), "the word blank must come here.")
            return _negated(BlankTest(self._column(left, start)), negate)
        negate = self._skip("not")
        if self._skip("in"):
            return _negated(self._among(left, start, depth), negate)
        tests = []
        while self._tokens[-1].text in _MIRRORED and not negate:  # This reads 25 <= age < 65 too.
            operator, right = self._take(), self._side(depth)
            tests.append(self._compared(left, operator.text, right, start))
            left = right
        if not tests:
            problem = "one of < <= > >= == !=, in (...) or is blank must come here."
            raise self._error(self._take(), problem)
        return _joined("and", tests)

    def _among(self, left: Formula | Token, start: Token, depth: int) -> Test | Junction:
        if self._tokens[-1].text != "(":
            raise self._error(self._take(), "a list in brackets must come here.")
        items = self._bracketed(lambda inner: self._listed(",", lambda: self._side(inner)), depth)
        tests = [self._compared(left, "==", item, start) for item in items]
        texts = [test for test in tests if isinstance(test, TextTest)]
        if len(texts) == len(tests) and isinstance(left, Formula):
            return TextTest(texts[0].column, tuple(test.names[0] for test in texts))
        return _joined("or", tests)

    def _side(self, depth: int) -> Formula | Token:
        return self._take() if self._tokens[-1].kind == "text" else self.formula(depth)

    def _compared(
        self, left: Formula | Token, operator: str, right: Formula | Token, start: Token
    ) -> Test | Junction:
        if isinstance(left, Token) or not left.columns:
            left, operator, right = right, _MIRRORED[operator], left
        if isinstance(left, Formula) and isinstance(right, Formula):
            return NumberTest(left, operator, right)
        column = self._column(left, start)
        assert isinstance(right, Token)
        if is_iso_date(text := fold(unquoted(right.text))):
            return DateTest(column, operator, text)
        if operator not in ("==", "!="):
            problem = 'text has no order. Write a number with no quotes, or a date as "2026-03-31".'
            raise self._error(right, problem)
        if not text or "\0" in text:
            raise self._error(right, "no cell holds this text. For an empty one, write: is blank")
        return _negated(TextTest(column, (text,)), operator == "!=")

    def _column(self, side: Formula | Token, start: Token) -> str:
        if isinstance(side, Formula) and isinstance(side.root, str):
            return side.root
        raise self._error(start, "only one column by itself can match a text or be blank.")
