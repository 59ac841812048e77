"""The SQL in which DuckDB, PostgreSQL, Spark and SQLite differ from the shared forms."""

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction

from faircut.core.errors import InputError
from faircut.core.spelling import number_text
from faircut.policy.decisions import HEX_DIGITS
from faircut.policy.sql.dialect import (
    PLAIN_NUMBER,
    Dialect,
    Pairs,
    case,
    is_plain,
    listed,
    needs_escapes,
)

_FEW_REPLACEMENTS = 6  # More are made in a loop, because deeply nested calls overflow parsers.
_LARGEST_SHIFT = 62  # 2**62 is the largest power of two among SQLite's integers.


class DuckDB(Dialect):
    text_type, double_type, decimal_type = "VARCHAR", "DOUBLE", "DECIMAL%"
    float_types = ("FLOAT", "DOUBLE")
    timestamp_types = (
        ("'timestamp', 'timestamp_s', 'timestamp_ms', 'timestamp_ns'", "TIMESTAMP"),
        ("'timestamp with time zone', 'timestamptz_ns'", "TIMESTAMPTZ"),
    )
    cast = "TRY_CAST"
    rounds_decimals_badly = True

    def finite_number(self, value: float) -> str:
        text = number_text(value)
        return text if "e" in text else f"{text}e0"  # Without an exponent it would be a DECIMAL.

    def is_finite(self, double: str) -> str:
        # A comparison would be answered from Parquet's statistics, which leave out NaN.
        return f"isfinite({double})"

    def with_person(self, fields: Mapping[str, str], body: str) -> str:
        # A subquery would become a join, which reorders the rows.
        values = listed(f"{field} := {value}" for field, value in fields.items())
        return (
            f"list_transform([struct_pack(\n{values}\n)], lambda _person:\n{listed([body])}\n)[1]"
        )

    def trimmed(self, text: str) -> str:
        space = r"[\t-\r\x1c-\x1f\x85\pZ]+"
        return f"regexp_replace({text}, '^{space}|{space}$', '', 'g')"

    def composed(self, text: str, accents: Pairs) -> str:
        return f"nfc_normalize({text})" if accents else text

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, '{pattern}')"

    def leading_hash(self, text: str) -> str:
        return f"CAST('0x' || substr(md5({text}), 1, {HEX_DIGITS}) AS BIGINT)"


class PostgreSQL(Dialect):
    text_type, double_type, decimal_type = "text", "float8", "numeric"
    float_types = ("real", "double precision")
    timestamp_types = (
        ("'timestamp without time zone'", "timestamp"),
        ("'timestamp with time zone'", "timestamptz"),
    )

    def text(self, value: str) -> str:
        # An E'' literal reads the same whatever standard_conforming_strings is set to.
        if needs_escapes(value) or "\\" in value:
            return "E" + _escaped(value)
        return super().text(value)

    def type_of(self, cell: str) -> str:
        # COALESCE with NULL turns a domain into the type beneath it.
        return f"pg_typeof(COALESCE({cell}, NULL))::text"

    def operand(self, cell: str) -> str:
        # A cast from a boolean to a float is refused even in an arm that is never taken, and a
        # float's text may lack digits. The type of a record's field is checked only when read.
        text, record = self.as_text(cell), f"unnest(ARRAY[ROW(COALESCE({cell}, NULL))])"
        arms = [(f"{text} IN ('NaN', 'Infinity', '-Infinity')", "NULL")]
        for kind in self.float_types:
            value = f"(SELECT value::float8 FROM {record} AS _cell(value {kind}))"
            arms.append((f"{self.type_of(cell)} = '{kind}'", value))
        arms.append((self.is_boolean(cell), f"{text}::boolean::integer"))
        return case([*arms, (self.matches(text, PLAIN_NUMBER), self.printed_number(cell))])

    def composed(self, text: str, accents: Pairs) -> str:
        return f"normalize({text}, NFC)" if accents else text

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} ~ '{pattern}'"

    def leading_hash(self, text: str) -> str:
        return f"('x' || substr(md5({text}), 1, {HEX_DIGITS}))::bit({4 * HEX_DIGITS})::bigint"


class Spark(Dialect):
    text_type, double_type, decimal_type = "STRING", "DOUBLE", "decimal%"
    float_types = ("float", "double")
    timestamp_types = (("'timestamp_ntz'", "TIMESTAMP_NTZ"), ("'timestamp'", "TIMESTAMP_LTZ"))
    cast = "TRY_CAST"
    quote = "`"

    def as_timestamp(self, cell: str, kind: str) -> str:
        # Spark's text for an instant has no zone, so an hour that the clocks repeat would be lost.
        return f"TRY_CAST({cell} AS {kind})"

    def day_text(self, cell: str) -> str:
        # An instant has its day in UTC, as it has when it is put into periods.
        moment = f"to_utc_timestamp({self.as_timestamp(cell, 'TIMESTAMP_LTZ')}, current_timezone())"
        instant = (f"{self.type_of(cell)} = 'timestamp'", self.as_text(moment))
        return case([instant], otherwise=super().day_text(cell))

    def name(self, value: str) -> str:
        # Spark substitutes ${...} anywhere in a statement, even between backticks.
        quoted = super().name(value)
        return f"IDENTIFIER({self.text(quoted)})" if "${" in value else quoted

    def text(self, value: str) -> str:
        return _escaped(value).replace("${", "\\u0024{")

    def finite_number(self, value: float) -> str:
        return f"{number_text(value)}D"

    def as_text(self, cell: str) -> str:
        # Bytes have no collation, and Spark 3 has no COLLATE.
        return f"CAST(CAST(CAST({cell} AS STRING) AS BINARY) AS STRING)"

    def with_person(self, fields: Mapping[str, str], body: str) -> str:
        values = listed(f"{value} AS {field}" for field, value in fields.items())
        return f"transform(array(struct(\n{values}\n)), _person ->\n{listed([body])}\n)[0]"

    def replaced(self, text: str, pairs: Pairs) -> str:
        if len(pairs) <= _FEW_REPLACEMENTS:
            return super().replaced(text, pairs)
        steps = ", ".join(f"array({self.text(old)}, {self.text(new)})" for old, new in pairs)
        return f"aggregate(array({steps}), {text}, (name, pair) -> replace(name, pair[0], pair[1]))"

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} RLIKE '{pattern}'"

    def leading_hash(self, text: str) -> str:
        return f"CAST(conv(substr(md5({text}), 1, {HEX_DIGITS}), 16, 10) AS BIGINT)"


class SQLite(Dialect):
    """SQLite types cells and not columns, and lacks translate, regular expressions and MD5."""

    text_type, double_type = "TEXT", "REAL"
    quote = "`"  # A misspelt name in double quotes would silently become a string.
    trim = "trim"
    bytewise = "BINARY"
    has_booleans = False

    def characters(self, value: str) -> str:
        return f"char({', '.join(str(ord(character)) for character in value)})"

    def number(self, value: float) -> str:
        if math.isinf(value):
            return "-9e999" if value < 0 else "9e999"
        if _parses_exactly(value):
            return number_text(value)
        fraction, exponent = math.frexp(value)
        shifts, rest = divmod(abs(exponent - 53), _LARGEST_SHIFT)
        factors = [f"CAST({int(fraction * 2**53)} AS REAL)", 2**rest, *[2**_LARGEST_SHIFT] * shifts]
        product = (" / " if exponent < 53 else " * ").join(map(str, factors))
        return f"({product} /* {number_text(value)} */)"

    def printed_number(self, cell: str) -> str:
        return self.as_double(cell)

    def is_fractional(self, cell: str) -> str:
        return f"typeof({cell}) = 'real'"

    def is_number(self, cell: str) -> str:
        # The comparison converts text that is wholly a number, and leaves other text unequal.
        return f"CAST({cell} AS NUMERIC) = {cell} AND abs({self.as_double(cell)}) < 9e999"

    def long_whole_decimal(self, cell: str) -> Pairs:
        return []

    def is_misread(self, cell: str) -> str:
        return f"typeof({cell}) = 'text'"

    def misread(self, value: float, *, reverse: bool) -> tuple[str, str] | None:
        """Make text that spells `value` equal to it, even where SQLite rounds that text wrongly."""
        if math.isinf(value) or _parses_exactly(value):
            return None
        return self.as_double(self.text(number_text(value))), self.number(value)

    def lowered(self, text: str, capitals: Mapping[str, str]) -> str:
        beyond_ascii = [(old, new) for old, new in capitals.items() if not old.isascii()]
        return f"lower({self.replaced(text, beyond_ascii)})"

    def replaced(self, text: str, pairs: Pairs) -> str:
        if len(pairs) <= _FEW_REPLACEMENTS:
            return super().replaced(text, pairs)
        # The parser's stack holds only a few dozen nested calls, so loop instead.
        olds, news = (
            " ".join(f"WHEN {at} THEN {self.text(pair[side])}" for at, pair in enumerate(pairs))
            for side in (0, 1)
        )
        return (
            f"(WITH RECURSIVE spelling(step, name) AS (SELECT 0, {text} UNION ALL "
            f"SELECT step + 1, replace(name, CASE step {olds} END, CASE step {news} END) "
            f"FROM spelling WHERE step < {len(pairs)}) "
            f"SELECT name FROM spelling WHERE step = {len(pairs)})"
        )

    def leading_hash(self, text: str) -> str:
        raise InputError(
            "SQLite has no hash function, so it cannot make the draw of a randomized policy. Use "
            "[[faircut apply|faircut.apply]] or another dialect, or fit with [[--strategy "
            "per-group|strategy='per-group']]."
        )


def _parses_exactly(value: float) -> bool:
    """Whether a parser that rounds twice, as SQLite's does, still arrives at this very float."""
    decimal = Decimal(number_text(value))
    _, digits, exponent = decimal.as_tuple()
    error = abs(Fraction(decimal) - Fraction(value)) / Fraction(math.ulp(value))
    return len(digits) <= 15 and abs(int(exponent)) <= 22 and error < 0.49


def _escaped(value: str) -> str:
    """A literal in which a backslash starts an escape."""
    spell_out = needs_escapes(value)

    def escape(character: str) -> str:
        if character in "\\'":
            return "\\" + character
        if is_plain(character) or not spell_out:
            return character
        code = ord(character)
        return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"

    return "'" + "".join(map(escape, value)) + "'"
