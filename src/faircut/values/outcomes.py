"""Decide which values of a label or decision column count as 1."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import Floats
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.spelling import fold, natural_order, number_text
from faircut.values.cells import CellError, cell_text, is_spreadsheet_error, shorten
from faircut.values.distinct import Distinct
from faircut.values.numbers import number_or_none

_PAIRS = (("1", "0"), ("1", "-1"), ("true", "false"), ("yes", "no"))
_IS_POSITIVE = {word: position == 0 for pair in _PAIRS for position, word in enumerate(pair)}
USUAL_WORDS = set(_IS_POSITIVE)
POSITIVE_NEEDED = (
    "Column {column!r} holds {held}. Say which value counts as 1 with --positive. If that value "
    "is bad for a person, add --adverse=True."
)


def normal_form(text: str) -> str:
    """Return the form in which `1`, `1.0` and `1,0` agree, and so do `Yes` and `YES`."""
    number = number_or_none(text)
    return fold(text) if number is None else number_text(number)


@dataclass(frozen=True)
class Outcomes:
    """This is a label or decision column. `rows` says how many rows each entry stands for."""

    name: str
    column: Distinct
    rows: Floats

    def __post_init__(self) -> None:
        for code, value in enumerate(self.column.values):
            if is_spreadsheet_error(text := cell_text(value)):
                row = self.column.first_row(code)
                raise CellError(
                    self.name,
                    row,
                    text,
                    Message("is a spreadsheet error. Correct it."),
                )

    @cached_property
    def _words(self) -> list[str]:
        return [normal_form(cell_text(value)) for value in self.column.values]

    @cached_property
    def words(self) -> set[str]:
        return set(self._words) - {""}

    @property
    def is_pair(self) -> bool:
        return self.words <= USUAL_WORDS and not {"0", "-1"} <= self.words

    def where(self, positive: Iterable[str]) -> NDArray[np.int8]:
        """Give each entry 1 if its word is one of `positive`, -1 if it is blank, and else 0."""
        ones = set(positive)
        table = [int(word in ones) if word else -1 for word in self._words]
        return np.array(table, dtype=np.int8)[self.column.codes]

    def texts(self) -> list[str]:
        spelt = dict(sorted(zip(self._words, map(cell_text, self.column.values), strict=True)))
        return sorted((text for text in spelt.values() if text), key=natural_order)

    def listed(self) -> str:
        texts = self.texts()
        more = f" and {len(texts) - 8:,} more" if len(texts) > 8 else ""
        return ", ".join(repr(shorten(text)) for text in texts[:8]) + more

    def unexpected_value(self, expected: Iterable[str], problem: Message) -> CellError:
        """Make the error for the first row that holds none of the expected words."""
        allowed = {"", *expected}
        codes = [code for code, word in enumerate(self._words) if word not in allowed]
        row = self.column.first_row(*codes)
        text = cell_text(self.column.values[self.column.codes[row]])
        return CellError(self.name, row, text, problem)

    def commonest_two(self) -> list[str]:
        totals: Counter[str] = Counter()
        for word, rows in zip(self._words, np.bincount(self.column.codes, self.rows), strict=True):
            totals[word] += rows
        return sorted(self.words, key=lambda word: (-totals[word], word))[:2]


def _synonyms(word: str) -> list[str]:
    return [other for other, truth in _IS_POSITIVE.items() if truth == _IS_POSITIVE[word]]


def read_labels(label: Outcomes, positive: str | None, notes: list[Message]) -> NDArray[np.int8]:
    """Return 1, 0, or -1 for a blank. Words other than the usual pairs are never guessed."""
    wanted = "1" if positive is None else normal_form(positive.strip())
    if label.is_pair and wanted in _IS_POSITIVE:
        return label.where(_synonyms(wanted))
    if len(label.words) > 2:
        raise label.unexpected_value(
            label.commonest_two(),
            Message(
                "is a third value. The column holds {held}. Name the values that count as 1 with "
                "--positive, those that count as 0 with --negative, those that stand for no known "
                "outcome, as for the refused, with --missing, and those whose rows belong in no "
                "rate with --ignore.",
                held=label.listed(),
            ),
        )
    if positive is None:
        raise InputError(POSITIVE_NEEDED, column=label.name, held=label.listed())
    if label.words and wanted not in label.words:
        if len(label.words) == 2 or label.is_pair:
            raise InputError(
                "--positive={positive!r} was given, but column {column!r} holds {held}.",
                positive=shorten(positive),
                column=label.name,
                held=label.listed(),
            )
        only = shorten(label.texts()[0])
        notes.append(
            Note(
                "positive_never_occurs",
                "No row of {column!r} holds the positive value {positive!r}: all are {only!r}.",
                column=label.name,
                positive=positive,
                only=only,
            )
        )
    return label.where([wanted])


def read_decisions(
    decision: Outcomes, label: Outcomes | None, positive: str | None, notes: list[Message]
) -> NDArray[np.int8]:
    """Return 1, 0, or -1 for a blank, from the label's words or from any of the usual pairs."""
    wanted = "1" if positive is None else normal_form(positive.strip())
    own = {wanted, *(label.words if label else ())}
    if own <= USUAL_WORDS:
        own.update(word for pair in _PAIRS if own & set(pair) - {"1"} for word in pair)
    if decision.is_pair and (_IS_POSITIVE.get(wanted) or (label and not decision.words <= own)):
        if _IS_POSITIVE.get(wanted) is False:
            notes.append(
                Note(
                    "decision_in_other_words",
                    "{column!r} does not use the label's words, so its 1, true or yes is read as "
                    "deciding for {positive!r}.",
                    column=decision.name,
                    positive=positive,
                )
            )
        return decision.where(_synonyms("1"))
    numbers = [number_or_none(word) for word in decision.words - own - USUAL_WORDS]
    fractional = any(number is not None and not number.is_integer() for number in numbers)
    if None not in numbers and (fractional or len(numbers) > 2):
        raise decision.unexpected_value(
            own | USUAL_WORDS,
            Message("is not a decision. These look like scores, so use --score."),
        )
    if label is None:
        return read_labels(decision, positive, notes)
    if not decision.words <= own and (len(own | decision.words) > 2 or positive is None):
        raise decision.unexpected_value(
            decision.commonest_two() if decision.words <= USUAL_WORDS else own | USUAL_WORDS,
            Message(
                "is not a decision. Use the label's words ({labels}), or 0/1, -1/1, true/false or "
                "yes/no. The column holds {held}: name the values of the selected with --selected.",
                labels=label.listed(),
                held=decision.listed(),
            ),
        )
    if wanted in _IS_POSITIVE and decision.is_pair:
        return decision.where(_synonyms(wanted))
    return read_labels(decision, positive, [])
