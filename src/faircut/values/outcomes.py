"""Labels and decisions: which of a column's values count as 1."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import Floats
from faircut.core.errors import InputError
from faircut.core.spelling import fold, natural_order, number_text
from faircut.values.cells import CellError, cell_text, is_spreadsheet_error, shorten
from faircut.values.distinct import Distinct
from faircut.values.numbers import number_or_none

_PAIRS = (("1", "0"), ("1", "-1"), ("true", "false"), ("yes", "no"))
_TRUTH = {word: position == 0 for pair in _PAIRS for position, word in enumerate(pair)}


def _word(text: str) -> str:
    """The form in which `1`, `1.0` and `1,0` agree, and so do `Yes` and `YES`."""
    number = number_or_none(text)
    return fold(text) if number is None else number_text(number)


@dataclass(frozen=True)
class Outcomes:
    """A label or decision column. `rows` says how many rows each of its entries stands for."""

    name: str
    column: Distinct
    rows: Floats

    def __post_init__(self) -> None:
        for code, value in enumerate(self.column.values):
            if is_spreadsheet_error(text := cell_text(value)):
                row = self.column.first_row(code)
                raise CellError(self.name, row, text, "is a spreadsheet error. Correct it.")

    @cached_property
    def _words(self) -> list[str]:
        return [_word(cell_text(value)) for value in self.column.values]

    @cached_property
    def words(self) -> set[str]:
        return set(self._words) - {""}

    @property
    def is_pair(self) -> bool:
        return self.words <= set(_TRUTH) and not {"0", "-1"} <= self.words

    def where(self, positive: Iterable[str]) -> NDArray[np.int8]:
        """For each entry 1 if its word is one of `positive`, -1 if blank, and otherwise 0."""
        ones = set(positive)
        table = [int(word in ones) if word else -1 for word in self._words]
        return np.array(table, dtype=np.int8)[self.column.codes]

    def listed(self) -> str:
        spelt = dict(sorted(zip(self._words, map(cell_text, self.column.values), strict=True)))
        texts = sorted((text for text in spelt.values() if text), key=natural_order)
        more = f" and {len(texts) - 8:,} more" if len(texts) > 8 else ""
        return ", ".join(repr(shorten(text)) for text in texts[:8]) + more

    def stray(self, expected: Iterable[str], problem: str) -> CellError:
        """The error for the first row that holds none of the expected words."""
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


def _alike(word: str) -> list[str]:
    return [other for other, truth in _TRUTH.items() if truth == _TRUTH[word]]


def read_labels(label: Outcomes, positive: str | None, notes: list[str]) -> NDArray[np.int8]:
    """1, 0, or -1 for a blank. Words other than the usual pairs are never guessed."""
    wanted = "1" if positive is None else _word(positive.strip())
    if label.is_pair and wanted in _TRUTH:
        return label.where(_alike(wanted))
    if len(label.words) > 2:
        raise label.stray(
            label.commonest_two(),
            f"is a third value, and there may be only two. The column holds {label.listed()}. "
            "Recode such rows, or blank the cell and leave them out with --drop-missing.",
        )
    if positive is None:
        raise InputError(
            f"Column {label.name!r} holds {label.listed()}. Say which value counts as 1 with "
            "--positive. If that value is bad for a person, add --adverse."
        )
    if label.words and wanted not in label.words:
        if len(label.words) == 2 or label.is_pair:
            raise InputError(
                f"--positive is {shorten(positive)!r}, but column {label.name!r} holds "
                f"{label.listed()}."
            )
        notes.append(
            f"No row of {label.name!r} holds the positive value {positive!r}: all are "
            f"{label.listed()}."
        )
    return label.where([wanted])


def read_decisions(
    decision: Outcomes, label: Outcomes | None, positive: str | None, notes: list[str]
) -> NDArray[np.int8]:
    """1, 0, or -1 for a blank, from the label's words or from any of the usual pairs."""
    wanted = "1" if positive is None else _word(positive.strip())
    own = {wanted, *(label.words if label else ())}
    if own <= set(_TRUTH):
        own.update(word for pair in _PAIRS if own & set(pair) - {"1"} for word in pair)
    if decision.is_pair and (_TRUTH.get(wanted) or (label and not decision.words <= own)):
        if _TRUTH.get(wanted) is False:
            notes.append(
                f"{decision.name!r} does not use the label's words, so its 1, true or yes is read "
                f"as deciding for {positive!r}."
            )
        return decision.where(_alike("1"))
    numbers = [number_or_none(word) for word in decision.words - own - set(_TRUTH)]
    fractional = any(number is not None and not number.is_integer() for number in numbers)
    if None not in numbers and (fractional or len(numbers) > 2):
        raise decision.stray(
            own | set(_TRUTH), "is not a decision. These look like scores, so use --score."
        )
    if label is None:
        return read_labels(decision, positive, notes)
    if not decision.words <= own and (len(own | decision.words) > 2 or positive is None):
        raise decision.stray(
            decision.commonest_two() if decision.words <= set(_TRUTH) else own | set(_TRUTH),
            f"is not a decision. Use the label's words ({label.listed()}), or 0/1, -1/1, "
            f"true/false or yes/no. The column holds {decision.listed()}.",
        )
    if wanted in _TRUTH and decision.is_pair:
        notes.append(
            f"In {decision.name!r} too, {positive} is read as positive, that is as selected. If 1 "
            "marks the selected, as in what apply writes, recode it or audit with --policy."
        )
        return decision.where(_alike(wanted))
    return read_labels(decision, positive, [])
