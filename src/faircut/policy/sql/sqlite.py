"""SQLite, which types cells and not columns, and lacks translate, regular expressions and MD5."""

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction

from faircut.core.errors import InputError
from faircut.core.spelling import number_text
from faircut.policy.sql.dialect import FEW_REPLACEMENTS, Dialect, Pairs

_LARGEST_SHIFT = 62  # 2**62 is the largest power of two among SQLite's integers


class SQLite(Dialect):
    text_type, double_type = "TEXT", "REAL"
    quote = "`"  # a misspelt name in double quotes would silently become a string
    trim = "trim"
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

    def is_float(self, cell: str) -> str:
        return f"typeof({cell}) = 'real'"

    def is_fractional(self, cell: str) -> str:
        return self.is_float(cell)

    def is_number(self, cell: str) -> str:
        # The comparison converts text that is wholly a number, and leaves other text unequal.
        return f"CAST({cell} AS NUMERIC) = {cell} AND abs({self.as_double(cell)}) < 9e999"

    def long_whole_decimal(self, cell: str) -> Pairs:
        return []

    def is_misread(self, cell: str) -> str:
        return f"typeof({cell}) = 'text'"

    def misread(self, value: float, *, reverse: bool) -> tuple[str, str] | None:
        """Text that spells `value` ties with it, even where SQLite parses it a bit off."""
        if math.isinf(value) or _parses_exactly(value):
            return None
        return self.as_double(self.text(number_text(value))), self.number(value)

    def lowered(self, text: str, capitals: Mapping[str, str]) -> str:
        beyond_ascii = [(old, new) for old, new in capitals.items() if not old.isascii()]
        return f"lower({self.replaced(text, beyond_ascii)})"

    def replaced(self, text: str, pairs: Pairs) -> str:
        if len(pairs) <= FEW_REPLACEMENTS:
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
            "SQLite has no hash function, so it cannot make the draw of a randomized policy. "
            "Use faircut apply or another dialect, or fit with --strategy per-group."
        )


def _parses_exactly(value: float) -> bool:
    """Whether a parser that rounds twice, as SQLite's does, still arrives at this very float."""
    decimal = Decimal(number_text(value))
    _, digits, exponent = decimal.as_tuple()
    error = abs(Fraction(decimal) - Fraction(value)) / Fraction(math.ulp(value))
    return len(digits) <= 15 and abs(int(exponent)) <= 22 and error < 0.49
