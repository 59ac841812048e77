"""Turn one cell into text, whichever container held it, and report a bad cell."""

import datetime
from collections.abc import Mapping
from decimal import Decimal

import numpy as np

from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.core.spelling import SPREADSHEET_ERRORS, number_text

BLANK = Message("is blank or NaN. Fill it in, or leave such rows out with --drop-missing=True.")
UNSAVED_FORMULA = "#FORMULA WITH NO SAVED VALUE"
_PANDAS_BLANKS = ("NAType", "NaTType")


class RowError(InputError):
    """A row cannot be used. `row` counts from 0, and a file reader adds the line with `at`."""

    def __init__(self, row: int, problem: Message, place: str = "") -> None:
        self.row, self.problem = row, problem
        super().__init__(self._message(place or f"Row {row}"))

    def _message(self, place: str) -> Message:
        return Message("{place}: {problem}", place=place, problem=self.problem)

    def at(self, row: int, place: str = "") -> "RowError":
        return RowError(row, self.problem, place)

    def __reduce__(self) -> tuple[type[InputError], tuple[Message]]:
        # Process pools send errors back to their parent.
        return InputError, (self.message,)


class CellError(RowError):
    """The fault lies in one cell."""

    def __init__(self, column: str, row: int, text: str, problem: Message, place: str = "") -> None:
        self.column, self.text = column, text
        super().__init__(row, problem, place)

    def _message(self, place: str) -> Message:
        return Message(
            "{place}, column {column!r}: {cell} {problem}",
            place=place,
            column=self.column,
            cell=repr(shorten(self.text)) if self.text else "the cell",
            problem=self.problem,
        )

    def at(self, row: int, place: str = "") -> "CellError":
        return CellError(self.column, row, self.text, self.problem, place)


def shorten(text: str) -> str:
    return text if len(text) <= 60 else text[:57] + "..."


def cell_text(value: object) -> str:
    """Return a cell as trimmed text, which is empty for a blank. 7, 7.0 and "7" agree."""
    if isinstance(value, str):
        text = str(value).strip()
        # JSON can hold half of a character, which no output could write.
        return text if text.isascii() else text.encode(errors="backslashreplace").decode()
    if value is None or value is np.ma.masked or type(value).__name__ in _PANDAS_BLANKS:
        return ""
    if isinstance(value, float | np.floating):
        if value != value:
            return ""
        number = float(str(value))  # A float32 stands for its shortest decimal.
        return str(int(number)) if number.is_integer() and abs(number) < 2**63 else repr(number)
    if isinstance(value, Decimal):
        if value.is_finite() and value == value.to_integral_value():
            return str(int(value))
        return "" if value.is_nan() else number_text(float(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    if isinstance(value, datetime.datetime):
        if value.utcoffset() is not None:  # An instant has one name in every zone and format.
            value = value.astimezone(datetime.UTC)
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value).strip()


def is_nested(value: object) -> bool:
    return isinstance(value, list | tuple | set | Mapping | np.ndarray)


def is_spreadsheet_error(text: str) -> bool:
    return text.startswith("#") and (text in SPREADSHEET_ERRORS or text == UNSAVED_FORMULA)
