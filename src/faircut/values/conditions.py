"""Work out a condition for each row, in the three values that SQL has too."""

import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import Bools, Floats
from faircut.core.conditions import Condition, DateTest, NumberTest, Test, TextTest, is_iso_date
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.missing import MISSING_WORDS, blanks_of, keeps_codes
from faircut.core.spelling import fold, is_slip_for
from faircut.values.categories import read_categories
from faircut.values.cells import CellError, Distinct, cell_text, distinct
from faircut.values.dates import distinct_days
from faircut.values.numbers import (
    MOST_TEXTS,
    Notation,
    number_or_none,
    read_numbers,
    refuse_infinite,
)

Truth: TypeAlias = NDArray[np.int8]
# In this order, `and` is the least of its parts and `or` the most.
FALSE, UNKNOWN, TRUE = 0, 1, 2
NOT_AN_ISO_DATE = Message("is not a date written as 2026-03-31, which a condition needs.")
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def truth_of(condition: Condition, columns: Mapping[str, Any], notation: Notation) -> Truth:
    """A blank cell, a division by zero and an overflow each make a comparison UNKNOWN."""

    @cache
    def numbers(name: str) -> tuple[Floats, bool]:
        values, float32 = read_numbers(columns[name], name, notation)
        refuse_infinite(values, name)
        return values, float32

    def value(test: Test) -> Truth:
        if isinstance(test, NumberTest):
            return _compare_numbers(test, numbers)
        name = test.column
        if isinstance(test, TextTest):
            return _match(test, condition, columns[name], notation)
        if isinstance(test, DateTest):
            return _compare_days(test, distinct_days(columns[name], name), notation)
        return _are_blank(columns[name], name, notation)

    def join(word: str, parts: list[Truth]) -> Truth:
        if word == "not":
            return TRUE - parts[0]
        return reduce(np.minimum if word == "and" else np.maximum, parts)

    return condition.worked_out(value, join)


def who_fails(rule: Condition, columns: Mapping[str, Any], notation: Notation) -> Bools:
    """Say who fails a rule of eligibility. A row that the rule leaves open is refused."""
    truth = truth_of(rule, columns, notation)
    if (is_open := truth == UNKNOWN).any():
        row = int(is_open.argmax())
        blank = (name for name in rule.columns if _are_blank(columns[name], name, notation)[row])
        problem = Message(
            "is blank, so the rule {rule:quoted} neither holds nor fails. Fill it in, or let the "
            "rule say what a blank means, with: is blank",
            rule=rule.text,
        )
        if (column := next(blank, None)) is None:
            problem = Message("has no value, as it divides by zero or is too large.")
        raise CellError(column or rule.text, row, "", problem)
    return np.asarray(truth == FALSE)


def as_outcomes(truth: Truth) -> Distinct:
    """The column of 0, blank and 1 that a condition stands for."""
    return Distinct([0, None, 1], truth)


def absent_texts(condition: Condition, notation: Notation) -> Iterator[Note]:
    """Once every cell is read, tell of each text that none held. A likely slip is refused."""
    for column, texts in condition.texts.items():
        held = {fold(text): text for text in sorted(notation.texts.get(column, ()))}
        if not 0 < len(notation.texts.get(column, ())) < MOST_TEXTS:
            continue
        others = [text for folded, text in held.items() if folded not in texts]
        for text in dict.fromkeys(text for text in texts if text not in held):
            absent = Note(
                "text_absent",
                "No cell of column {column!r} holds {text:quoted}, which a condition names.",
                column=column,
                text=text,
            )
            meant = next((other for other in others if is_slip_for(text, other)), None)
            if meant and not keeps_codes(notation.missing, column):
                raise InputError(
                    "{absent} Did you mean {meant:quoted}? If the two really differ, take the "
                    "column as it is with [[--missing {column}=|missing='{column}=']].",
                    absent=absent,
                    meant=meant,
                    column=column,
                )
            yield absent


def _match(test: TextTest, condition: Condition, column: Any, notation: Notation) -> Truth:
    name = test.column
    blanks, unclear = condition.blank_words(name, notation.missing)
    found = read_categories(column, name, unknown=blanks)
    notation.saw(name, found.names)
    folded = list(map(fold, found.names))
    if words := set(unclear).intersection(folded):
        row = int(np.array([*(text in words for text in folded), False])[found.codes].argmax())
        problem = Message(
            "may stand for a blank. Make it one with [[--missing {column}={text}|missing="
            "'{column}={text}']], or keep it as text with [[--missing {column}=|missing="
            "'{column}=']].",
            column=name,
            text=found.names[found.codes[row]],
        )
        raise CellError(name, row, found.names[found.codes[row]], problem)
    table = [TRUE if text in test.names else FALSE for text in folded]
    return np.array([*table, UNKNOWN], np.int8)[found.codes]


def _compare_numbers(test: NumberTest, read: Callable[[str], tuple[Floats, bool]]) -> Truth:
    numbers = {name: read(name)[0] for name in (*test.left.columns, *test.right.columns)}
    if test.cut and read(test.cut[0])[1] and abs(test.cut[1]) < 1e38:
        name, nearest = test.cut[0], np.float32(test.cut[1])
        numbers[name] = np.where(numbers[name] == nearest, float(str(nearest)), numbers[name])
    left, right = test.left.value(numbers, {}), test.right.value(numbers, {})
    truth = _OPERATORS[test.operator](left, right) * np.int8(TRUE)
    known = np.isfinite(left) & np.isfinite(right)
    return np.asarray(truth if known.all() else np.where(known, truth, np.int8(UNKNOWN)))


def _compare_days(test: DateTest, days: Distinct, notation: Notation) -> Truth:
    name, table = test.column, np.full(len(days.values), UNKNOWN, np.int8)
    is_blank = _blank_test(name, notation)
    for code, day in enumerate(map(cell_text, days.values)):
        if is_blank(day):
            continue
        if not is_iso_date(day):
            raise days.error(name, [code], NOT_AN_ISO_DATE)
        table[code] = TRUE if _OPERATORS[test.operator](day, test.day) else FALSE
    return table[days.codes]


def _are_blank(column: Any, name: str, notation: Notation) -> Truth:
    with suppress(CellError):  # Numbers are too many to look at one by one.
        return np.isnan(read_numbers(column, name, replace(notation))[0]) * np.int8(TRUE)
    found, is_blank = distinct(column, name), _blank_test(name, notation)
    table = [TRUE if is_blank(cell_text(value)) else FALSE for value in found.values]
    return np.array(table, np.int8)[found.codes]


def _blank_test(name: str, notation: Notation) -> Callable[[str], bool]:
    blanks = blanks_of(notation.missing, "", name)
    words, codes = {"", *MISSING_WORDS, *map(fold, blanks)}, notation.blank_codes(blanks)
    return lambda text: fold(text) in words or bool(codes and number_or_none(text) in codes)
