"""Where DuckDB, PostgreSQL and Spark depart from the shared forms."""

from collections.abc import Mapping

from faircut.core.spelling import number_text
from faircut.policy.draw import HEX_DIGITS
from faircut.policy.sql.dialect import (
    FEW_REPLACEMENTS,
    Dialect,
    Pairs,
    is_plain,
    listed,
    needs_escapes,
)


class DuckDB(Dialect):
    text_type, double_type, decimal_type = "VARCHAR", "DOUBLE", "DECIMAL%"
    float_types = ("FLOAT", "DOUBLE")
    cast = "TRY_CAST"

    def finite_number(self, value: float) -> str:
        text = number_text(value)
        return text if "e" in text else f"{text}e0"  # without an exponent it would be a DECIMAL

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

    def text(self, value: str) -> str:
        # An E'' literal reads the same whatever standard_conforming_strings is set to.
        if needs_escapes(value) or "\\" in value:
            return "E" + _escaped(value)
        return super().text(value)

    def type_of(self, cell: str) -> str:
        # COALESCE with NULL turns a domain into the type beneath it.
        return f"pg_typeof(COALESCE({cell}, NULL))::text"

    def composed(self, text: str, accents: Pairs) -> str:
        return f"normalize({text}, NFC)" if accents else text

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} ~ '{pattern}'"

    def leading_hash(self, text: str) -> str:
        return f"('x' || substr(md5({text}), 1, {HEX_DIGITS}))::bit({4 * HEX_DIGITS})::bigint"


class Spark(Dialect):
    text_type, double_type, decimal_type = "STRING", "DOUBLE", "decimal%"
    float_types = ("float", "double")
    cast = "TRY_CAST"
    quote = "`"

    def name(self, value: str) -> str:
        # Spark substitutes ${...} anywhere in a statement, even between backticks.
        quoted = super().name(value)
        return f"IDENTIFIER({self.text(quoted)})" if "${" in value else quoted

    def text(self, value: str) -> str:
        return _escaped(value).replace("${", "\\u0024{")

    def finite_number(self, value: float) -> str:
        return f"{number_text(value)}D"

    def with_person(self, fields: Mapping[str, str], body: str) -> str:
        values = listed(f"{value} AS {field}" for field, value in fields.items())
        return f"transform(array(struct(\n{values}\n)), _person ->\n{listed([body])}\n)[0]"

    def replaced(self, text: str, pairs: Pairs) -> str:
        if len(pairs) <= FEW_REPLACEMENTS:
            return super().replaced(text, pairs)
        steps = ", ".join(f"array({self.text(old)}, {self.text(new)})" for old, new in pairs)
        return f"aggregate(array({steps}), {text}, (name, pair) -> replace(name, pair[0], pair[1]))"

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} RLIKE '{pattern}'"

    def leading_hash(self, text: str) -> str:
        return f"CAST(conv(substr(md5({text}), 1, {HEX_DIGITS}), 16, 10) AS BIGINT)"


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
