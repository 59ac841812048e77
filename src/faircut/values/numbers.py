"""Read cells as numbers, as people write them. A form that can mean two numbers is refused."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints
from faircut.core.formula import Formula
from faircut.core.messages import Message
from faircut.core.missing import MISSING_WORDS, blanks_of, ends_of
from faircut.core.spelling import fold
from faircut.values.cells import (
    CellError,
    RowError,
    cell_text,
    distinct,
    holds_numbers,
    library,
    plain_column,
    refuse_rows,
    take_rows,
)

_CURRENCY = r"(?:[$€£¥₹]|USD|EUR|GBP|CHF)"
_NUMBER_FORM = re.compile(
    rf"(?P<sign>[+-]?)\s*(?:{_CURRENCY}\s*(?P<inner>[+-]?))?(?P<digits>[0-9.,][0-9.,' ]*?)"
    rf"(?:[eE](?P<power>[+-]?[0-9]{{1,4}}))?\s*(?:(?P<percent>%)|{_CURRENCY})?(?P<after>-?)"
)
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '") | _FULL_WIDTH
_BODIES = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?P<gap>[{other}' ])"
        rf"(?:(?:[0-9]{{3}}(?P=gap))*|(?:[0-9]{{2}},)+)[0-9]{{3}})(?:[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN_CHARACTERS = re.compile(r"[0-9.eE+\- ]*")
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")
_SURE_POINT = re.compile(r"(?<![^ ])(?![-+]?[1-9][0-9]{0,2}\.[0-9]{3}(?: |$))[-+]?[0-9]*\.[0-9]+")
_LONGEST = 400
_FIRST_CELLS = 4
NOT_A_NUMBER = Message("is not a number. If it stands for a blank, name it with --missing.")
NOT_FINITE = Message("is not a finite number.")
_CELLS_SHOWN = 6
MOST_TEXTS = 1000  # A column with so many holds ids, and they are not all kept.


@dataclass
class Notation:
    """This tracks what the numbers of one table have shown: their decimal mark, and their ends.

    Unless the mark is given, `1,234` is always refused. `1.234` is a little over one, except where
    other cells have decimal commas. After the separator `;`, and in a column that is added up,
    some other cell must prove the point.
    """

    decimal: str | None = None
    semicolons: bool = False
    seen_point: bool = False
    seen_comma: bool = False
    ambiguity: CellError | None = None
    missing: tuple[str, ...] = ()  # These are the entries of the option.
    summed: tuple[str, ...] = ()  # These columns are added up, and the next ones count people.
    counts: tuple[str, ...] = ()
    # Copies in other threads start from these dictionaries, so each is replaced and never changed.
    ends: dict[str, tuple[float, ...]] = field(default_factory=dict)
    texts: dict[str, set[str]] = field(default_factory=dict)  # Conditions have met these.

    def trusts_points(self, column: str) -> bool:
        """Say whether a point can be taken as the decimal mark with no further check."""
        proven = self.seen_point or not (self.semicolons or column in self.summed)
        return self.decimal == "." or (self.decimal is None and proven and not self.seen_comma)

    @property
    def wants_proof(self) -> bool:
        """Say whether it may yet matter that some cell is sure to have a decimal point."""
        return self.decimal is None and not self.seen_point and bool(self.semicolons or self.summed)

    def refuse_ambiguity(self) -> None:
        """Once every cell is read, refuse a `1.234` that may have meant a thousand and more."""
        if self.ambiguity is not None and not self.trusts_points(self.ambiguity.column):
            raise self.ambiguity

    def _doubt(self, cell: CellError) -> None:
        """Remember the first ambiguous cell, or the first one in a column that is added up."""
        first = self.ambiguity
        if first is None or (cell.column in self.summed and first.column not in self.summed):
            self.ambiguity = cell

    def watch(self, column: str, ends: tuple[float, ...]) -> None:
        if column not in self.counts:  # There 999 is just so many people.
            self.ends = self.ends | {column: ends_of(self.ends.get(column, ()) + ends)}

    def saw(self, column: str, texts: Iterable[str]) -> None:
        if len(held := self.texts.get(column, set())) < MOST_TEXTS:
            self.texts = self.texts | {column: {*held, *islice(texts, MOST_TEXTS)}}

    def learn(self, batch: "Notation", start: int) -> None:
        """Take in what a copy has seen in the batch that begins at this row."""
        self.seen_point |= batch.seen_point
        self.seen_comma |= batch.seen_comma
        if batch.ambiguity is not None:
            self._doubt(batch.ambiguity.at(start + batch.ambiguity.row))
        for column, ends in batch.ends.items():
            self.watch(column, ends)
        for column, texts in batch.texts.items():
            self.saw(column, texts)

    def blank_codes(self, blanks: Collection[str]) -> list[float]:
        """List the numbers among the blanks. A given decimal mark settles one such as `9,999`."""
        codes = []
        for text in blanks:
            code = number_or_none(text)
            if code is None and self.decimal is not None:
                code = _interpretations(text).get(self.decimal)
            if code is not None:
                codes.append(code)
        return codes

    def parse(self, text: str, column: str = "", row: int = 0) -> float:
        meanings = _interpretations(text)
        if meanings and column in self.counts and "%" in text.translate(_TYPOGRAPHY):
            problem = Message("is a share, and not a number of people. Give how many they are.")
            raise CellError(column, row, text, problem)
        if not meanings:
            raise CellError(column, row, text, NOT_A_NUMBER)
        if self.decimal in meanings:
            return meanings[self.decimal]
        if self.decimal is not None:
            problem = Message("is not a number with --decimal={mark!r}.", mark=self.decimal)
            raise CellError(column, row, text, problem)
        if len(meanings) == 1:
            self.seen_point |= "." in meanings
            self.seen_comma |= "," in meanings
            return next(iter(meanings.values()))
        if meanings["."] != meanings[","]:
            problem = Message(
                "can mean {point:.15g} or {comma:.15g}. Say which mark is the decimal one: "
                "[[--decimal . or --decimal ,|decimal='.' or decimal=',']]",
                point=meanings["."],
                comma=meanings[","],
            )
            ambiguity = CellError(column, row, text, problem)
            if "," in text:
                raise ambiguity
            self._doubt(ambiguity)
        return meanings["."]


def _interpretations(text: str) -> dict[str, float]:
    """Return the number that a text means under each decimal mark that fits it."""
    text = text.translate(_TYPOGRAPHY)
    bracketed = text.startswith("(") and text.endswith(")")
    form = len(text) <= _LONGEST and _NUMBER_FORM.fullmatch(text[1:-1] if bracketed else text)
    if not form or not form["digits"].strip(".,' "):
        return {}
    sign = form["sign"] + (form["inner"] or "") + form["after"] + ("-" if bracketed else "")
    power = int(form["power"] or 0) - (2 if form["percent"] else 0)
    meanings = {}
    for mark, body in _BODIES.items():
        found = body.fullmatch(form["digits"])
        if found and len(sign) < 2 and not (found["gap"] and form["power"]):
            digits = form["digits"].replace(found["gap"] or " ", "").replace(",", ".")
            meanings[mark] = float(f"{sign}{digits}e{power}")
    return meanings


def number_or_none(text: str) -> float | None:
    if _PLAIN_NUMBER.fullmatch(text):
        return float(text)
    try:
        return Notation().parse(text)
    except CellError:
        return None


def read_numbers(
    column: object, name: str, notation: Notation | None = None, blanks: Collection[str] = ()
) -> tuple[Floats, bool]:
    """Return float64 values, with NaN for blanks and `blanks`, and whether they were float32."""
    own = notation or Notation()
    float32, blanks = False, (*blanks, *blanks_of(own.missing, "", name))
    words = {*MISSING_WORDS, *map(fold, blanks)}
    column, values = plain_column(column, name), None
    if holds_numbers(column):
        float32 = column.dtype == np.float32
        column = column.astype(str) if column.dtype == np.float16 else column
        values = column.astype(np.float64, copy=False)
    elif isinstance(column, list):
        values = _plain_texts(column, name, own)
    elif library(column) == "pyarrow":
        values = _from_arrow(column, name, own, words)
    if values is None:
        values = _cell_by_cell(column, np.arange(len(column)), name, own, words)
    if codes := own.blank_codes(blanks):
        stored = np.array(codes, np.float32 if float32 else np.float64)
        values = np.where(np.isin(values, stored), np.nan, values)
    if notation is None:
        own.refuse_ambiguity()
    else:
        notation.watch(name, ends_of(values))
    return values, float32


def _plain_texts(cells: Any, name: str, notation: Notation) -> Floats | None:
    """Parse plain numbers quickly with `float`, or return None if any cell is not plain."""
    try:
        joined = " ".join(cells)
        if not _PLAIN_CHARACTERS.fullmatch(joined):
            return None
        if "." in joined and not notation.trusts_points(name):
            return None
        values = np.array([float(cell) if cell else math.nan for cell in cells], dtype=np.float64)
    except (TypeError, ValueError):
        return None
    if notation.wants_proof and (sure := _SURE_POINT.search(joined)):
        notation.parse(sure[0])
    if notation.decimal is None and notation.ambiguity is None and "." in joined:
        # A decimal comma further on would make `1.234` ambiguous, so remember the first one.
        for row in np.flatnonzero(np.abs(values) >= 1).tolist():
            if cells[row].rstrip()[-4:-3] == "." and notation.ambiguity is None:
                notation.parse(cells[row].strip(), name, row)
    return values


def _from_arrow(column: Any, name: str, notation: Notation, blanks: set[str]) -> Floats | None:
    """Let Arrow parse the plain numbers of a column, and read its other cells one by one."""
    from faircut.values import arrow

    if str(column.type).startswith("decimal"):  # A direct cast may change the last digit.
        return arrow.to_floats(column.cast("string"))
    if str(column.type).startswith(("int", "uint", "bool")):
        return arrow.to_numpy(column.cast("float64", safe=False))
    if not arrow.is_text(column.type) or not len(column):
        return None
    # Arrow is slow to fail, so the first cells show whether these are numbers, and with which mark.
    texts, trial = arrow.whole(arrow.plain(column)), replace(notation)
    _cell_by_cell(texts[:_FIRST_CELLS], np.arange(_FIRST_CELLS), name, trial, blanks)
    mark = notation.decimal or ("," if trial.seen_comma else ".")
    values = arrow.to_floats(texts, mark)
    if values is None:
        texts = arrow.trimmed(texts)
        rows = np.flatnonzero(arrow.matches(texts, plain_number_pattern(mark)))
        values = np.full(len(texts), np.nan)
        values[rows] = arrow.to_floats(take_rows(texts, rows), mark)
    plain = np.isfinite(values)
    for word in blanks:  # A blank such as 9,999 must say nothing about the decimal mark.
        if mark in word and word not in MISSING_WORDS:
            plain &= ~arrow.matches(texts, f"^{re.escape(word)}$")
    if notation.decimal is None:
        plain[_rows_that_show_the_mark(texts, values, plain, mark, notation)] = False
    if len(rows := np.flatnonzero(~plain)):
        values = values.copy()
        values[rows] = _cell_by_cell(take_rows(texts, rows), rows, name, notation, blanks)
    return values


def _rows_that_show_the_mark(
    texts: Any, values: Floats, plain: Bools, mark: str, notation: Notation
) -> Ints:
    """Find the first number that reads both ways, as 1.234 does, and the first that does not."""
    from faircut.values import arrow

    rows = np.flatnonzero(plain & (np.abs(values) >= 1))
    if len(rows):
        rows = rows[arrow.byte_from_end(texts, 4)[rows] == ord(mark)]
        rows = rows[arrow.matches(take_rows(texts, rows), two_readings_pattern(mark))]
    if mark == "." and not notation.wants_proof:
        return rows[:1]
    certain = plain & arrow.contains(texts, mark)
    certain[rows] = False
    return np.append(rows[:1], np.flatnonzero(certain)[:1])


def plain_number_pattern(mark: str) -> str:
    """Arrow and Spark parse the numbers of this form, and leave the others to `Notation.parse`."""
    return rf"^ *[-+]?([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]{{1,4}})? *$"


def two_readings_pattern(mark: str) -> str:
    return rf"^ *[-+]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}} *$"


def _cell_by_cell(
    cells: object, rows: Ints, name: str, notation: Notation, blanks: set[str]
) -> Floats:
    """Parse each distinct value once. `rows` has the number of each cell's row."""
    column = distinct(cells, name).occurring()
    first_rows = rows[column.first_rows()]
    numbers = np.empty(len(column.values))
    for code in np.argsort(first_rows).tolist():
        value = column.values[code]
        if isinstance(value, float | bool | np.bool_):
            numbers[code] = value
        elif not (text := cell_text(value)) or fold(text) in blanks:
            numbers[code] = math.nan
        elif isinstance(value, str | bytes):
            numbers[code] = notation.parse(text, name, int(first_rows[code]))
        else:
            numbers[code] = Notation(".").parse(text, name, int(first_rows[code]))
    return numbers[column.codes]


def shortest_decimals(values: Floats, float32: bool) -> Floats:
    """Rewrite float32 values as the shortest decimals that they stand for."""
    if not float32:
        return values
    unique, codes = np.unique(values.astype(np.float32), return_inverse=True)
    return unique.astype(str).astype(np.float64)[codes]


def read_scores(column: object, name: str, notation: Notation | None = None) -> tuple[Floats, bool]:
    """Return finite float64 scores, and whether they were float32."""
    values, float32 = read_numbers(column, name, notation)
    if not np.isfinite(values).all():
        refuse_infinite(values, name)
        blank = Message(
            "is blank or NaN, and no decision is guessed. Fill it in, or remove the row."
        )
        refuse_rows(name, values, np.isnan(values), blank)
    return values, float32


def refuse_infinite(values: Floats, name: str) -> None:
    refuse_rows(name, values, np.isinf(values), NOT_FINITE)


def evaluate(formula: Formula, numbers: Mapping[str, Floats]) -> Floats:
    """Return each row's value, which is NaN where one of its cells is NaN.

    The formula names at least one column. An infinite cell, a division by zero and a result that
    is not finite are refused.
    """
    blank = np.zeros(len(numbers[next(iter(formula.columns))]), dtype=bool)
    for name in formula.columns:
        refuse_infinite(numbers[name], name)
        blank |= np.isnan(numbers[name])
    zeros: dict[int, Bools] = {}
    values = formula.value(numbers, zeros)
    failed = ~np.isfinite(values) & ~blank
    if not failed.any():
        return values
    row = int(failed.argmax())
    fault = Message("gives a result that is not a finite number")
    if places := [at for at, zero in zeros.items() if np.broadcast_to(zero, blank.shape)[row]]:
        fault = Message("divides by zero at character {position}", position=places[0])
    cells = [
        Message("{column!r} is {value:number}", column=name, value=numbers[name][row])
        for name in formula.columns
    ]
    problem = Message(
        "the formula {formula:quoted} {fault}. In that row, {cells:list}.",
        formula=formula.text,
        fault=fault,
        cells=[*cells[:_CELLS_SHOWN], "..."] if len(cells) > _CELLS_SHOWN else cells,
    )
    raise RowError(row, problem)


def formula_scores(
    formula: Formula, columns: Mapping[str, object], notation: Notation | None = None
) -> Floats:
    """A finite value for every row, so a blank cell is refused."""
    numbers = {name: read_scores(columns[name], name, notation)[0] for name in formula.columns}
    return evaluate(formula, numbers)
