"""What an SQL dialect must be able to write, and the forms that most of them share."""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from textwrap import indent
from typing import ClassVar

import numpy as np

from faircut.core.spelling import number_text

# These are the characters that str.strip removes.
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
# The exponent is capped because PostgreSQL raises an error on one that overflows.
PLAIN_NUMBER = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?0*[12]?[0-9]?[0-9])? *$"

Pairs = Sequence[tuple[str, str]]


def case(arms: Pairs, *, of: str = "", otherwise: str | None = None) -> str:
    """A CASE expression with one arm to a line."""
    if not arms:
        return otherwise or "NULL"
    lines = [f"WHEN {when} THEN {then}" for when, then in arms]
    lines += [] if otherwise is None else [f"ELSE {otherwise}"]
    return "\n".join([f"CASE {of}".rstrip(), indent("\n".join(lines), "  "), "END"])


def listed(items: Iterable[str]) -> str:
    return indent(",\n".join(items), "  ")


def needs_escapes(text: str) -> bool:
    """Whether the text is invisible in part, or an editor might recode its accents."""
    return not (text.isprintable() and unicodedata.is_normalized("NFC", text))


def is_plain(character: str) -> bool:
    return " " <= character <= "~"


class Dialect:
    """The methods take and return SQL text. Only an argument called `value` is a plain value."""

    text_type: ClassVar[str]
    double_type: ClassVar[str]
    float_types: ClassVar[tuple[str, str]]  # These are what `type_of` calls float32 and float64.
    decimal_type: ClassVar[str]  # This is a pattern for LIKE.
    bytewise = '"C"'  # This collation compares text byte by byte.
    # For timestamps without and with a zone: what `type_of` calls them, and the type to cast to.
    timestamp_types: ClassVar[Pairs] = ()
    cast = "CAST"
    quote = '"'
    trim = "btrim"
    has_booleans = True
    rounds_decimals_badly = False  # A decimal that is cast to a double may miss the nearest one.

    def name(self, value: str) -> str:
        return self.quote + value.replace(self.quote, self.quote * 2) + self.quote

    def text(self, value: str) -> str:
        """A literal. It never holds a line break, so the SQL around it may be indented."""
        if not needs_escapes(value):
            return "'" + value.replace("'", "''") + "'"
        runs = [(plain, "".join(run)) for plain, run in groupby(value, is_plain)]
        return " || ".join(self.text(run) if plain else self.characters(run) for plain, run in runs)

    def characters(self, value: str) -> str:
        return " || ".join(f"chr({ord(character)})" for character in value)

    def number(self, value: float) -> str:
        if math.isinf(value):
            sign = "-" if value < 0 else ""
            return f"CAST('{sign}Infinity' AS {self.double_type})"
        return self.finite_number(value)

    def finite_number(self, value: float) -> str:
        return number_text(value)

    def as_text(self, cell: str) -> str:
        """Text that is compared byte by byte, whatever the collation of its column."""
        return f"(CAST({cell} AS {self.text_type}) COLLATE {self.bytewise})"

    def as_double(self, cell: str) -> str:
        return f"{self.cast}({cell} AS {self.double_type})"

    def printed_number(self, cell: str) -> str:
        """A float or decimal as the number it prints as. Valid SQL for a column of any type."""
        return f"{self.cast}({self.as_text(cell)} AS {self.double_type})"

    def type_of(self, cell: str) -> str:
        return f"typeof({cell})"

    def is_float(self, cell: str) -> str:
        return f"{self.type_of(cell)} IN ({', '.join(map(self.text, self.float_types))})"

    def is_decimal(self, cell: str) -> str:
        return f"{self.type_of(cell)} LIKE '{self.decimal_type}'"

    def is_fractional(self, cell: str) -> str:
        return f"({self.is_float(cell)} OR {self.is_decimal(cell)})"

    def is_number(self, cell: str) -> str:
        """Whether a cell is a finite number, or text that plainly spells one."""
        finite = self.is_finite(self.as_double(cell))
        spelt = self.matches(self.as_text(cell), PLAIN_NUMBER)
        return f"CASE WHEN {self.is_float(cell)}\n  THEN {finite}\n  ELSE {spelt} END"

    def operand(self, cell: str) -> str:
        """A finite double or NULL, fit for arithmetic, in which its last binary digit matters."""
        arms = [(f"({self.is_number(cell)} OR {self.is_boolean(cell)}) IS NOT TRUE", "NULL")]
        if self.rounds_decimals_badly:
            arms.append((self.is_decimal(cell), self.printed_number(cell)))
        return case(arms, otherwise=self.as_double(cell))

    def is_boolean(self, cell: str) -> str:
        return f"lower({self.type_of(cell)}) = 'boolean'"

    def is_finite(self, double: str) -> str:
        return f"abs({double}) < {self.number(math.inf)}"

    def is_misread(self, cell: str) -> str:
        """Whether the cell has the type, such as float32, whose values `misread` corrects."""
        return f"{self.type_of(cell)} = '{self.float_types[0]}'"

    def misread(self, value: float, *, reverse: bool) -> tuple[str, str] | None:
        """The stored number that would fall on the wrong side of `value`, and what it means.

        A float32 stands for its shortest decimal, and only the nearest one can be misjudged.
        """
        if abs(value) > float(np.finfo(np.float32).max):
            return None
        nearest = np.float32(value)
        stored, meant = float(nearest), float(str(nearest))
        passes = np.less_equal if reverse else np.greater_equal
        if passes(stored, value) == passes(meant, value):
            return None
        return self.number(stored), self.number(meant)

    def with_person(self, fields: Mapping[str, str], body: str) -> str:
        """An expression in which `_person.FIELD` stands for each field's value.

        The underscore keeps it apart from the user's tables, which DuckDB would look in first.
        """
        values = listed(f"{value} AS {field}" for field, value in fields.items())
        return f"(SELECT\n{listed([body])}\nFROM (SELECT\n{values}\n) AS _person)"

    def trimmed(self, text: str) -> str:
        return f"{self.trim}({text}, {self.text(SPACES)})"

    def lowered(self, text: str, capitals: Mapping[str, str]) -> str:
        """Lower the given letters only: the engines' own lower() each follow another rule."""
        one = {old: new for old, new in capitals.items() if len(new) == 1}
        text = self.replaced(text, [pair for pair in capitals.items() if pair[0] not in one])
        if not one:
            return text
        return f"translate({text}, {self.text(''.join(one))}, {self.text(''.join(one.values()))})"

    def composed(self, text: str, accents: Pairs) -> str:
        """Compose accents as NFC does, at least the given ones."""
        return self.replaced(text, accents)

    def replaced(self, text: str, pairs: Pairs) -> str:
        for old, new in pairs:
            text = f"replace({text}, {self.text(old)}, {self.text(new)})"
        return text

    def long_whole_decimal(self, cell: str) -> Pairs:
        """A CASE arm for the digits of a whole decimal that is too long for a float."""
        text = self.as_text(cell)
        whole = f"{self.is_decimal(cell)} AND {self.matches(text, '^-?[0-9]+([.]0+)?$')}"
        return [(whole, f"split_part({text}, '.', 1)")]

    def timestamps(self, cell: str, moments: Mapping[str, datetime]) -> Pairs:
        """CASE arms that give a timestamp the name of its moment, whatever the session's zone."""
        arms = []
        for has_zone, (kind, written) in enumerate(self.timestamp_types):
            names = [
                (f"CAST({self.text(name)} AS {written})", self.text(name))
                for name, moment in moments.items()
                if (moment.tzinfo is not None) == has_zone
            ]
            value = self.as_timestamp(cell, written)
            test = f"lower({self.type_of(cell)}) IN ({kind})"
            arms.append((test, case(names, of=value, otherwise="''")))
        return arms

    def day_text(self, cell: str) -> str:
        """Text that begins with the day of a date or a timestamp, as the column shows it."""
        return self.trimmed(self.as_text(cell))

    def as_timestamp(self, cell: str, kind: str) -> str:
        return f"{self.cast}({self.as_text(cell)} AS {kind})"

    def matches(self, text: str, pattern: str) -> str:
        raise NotImplementedError

    def leading_hash(self, text: str) -> str:
        """The leading hex digits of the text's MD5, as a whole number."""
        raise NotImplementedError
