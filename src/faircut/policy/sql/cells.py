"""The rules for reading a cell as a number, a group or an id, in SQL."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import datetime

from faircut.core.spelling import SPREADSHEET_ERRORS, bin_names, fold, is_whole_code
from faircut.core.words import MISSING_WORDS
from faircut.policy.sql.dialect import Dialect, case
from faircut.policy.sql.letters import folding_tables
from faircut.values.cells import cell_text
from faircut.values.numbers import number_or_none

_WHOLE_FLOATS = 1e15  # Below this, every engine prints a whole float with all its digits.


def number(
    sql: Dialect, cell: str, *, at_least: Iterable[float] = (), at_most: Iterable[float] = ()
) -> str:
    """A finite double or NULL, fit to be compared with the given numbers."""
    plain = sql.as_double(cell)
    cuts = {(cut, False) for cut in at_least} | {(cut, True) for cut in at_most}
    meant = dict(filter(None, (sql.misread(cut, reverse=side) for cut, side in sorted(cuts))))
    arms = [(f"({sql.is_number(cell)}) IS NOT TRUE", "NULL")]
    if meant:
        arms.append((sql.is_misread(cell), case([*meant.items()], of=plain, otherwise=plain)))
    return case(arms, otherwise=plain)


def name(sql: Dialect, cell: str, names: Collection[str]) -> str:
    """Text that equals one of the folded names exactly when the cell is a spelling of it."""
    capitals, accents = folding_tables(names)
    text = sql.composed(sql.lowered(sql.trimmed(sql.as_text(cell)), capitals), accents)
    arms: list[tuple[str, str]] = []
    if numbers := _numbers(names):
        codes = [(sql.text(f"{code}.0"), sql.text(code)) for code in filter(is_whole_code, numbers)]
        text = case(codes, of=text, otherwise=text)
        # The decimal 7.00 belongs to the group 7, but the text "7.00" does not.
        spelt = {
            sql.number(value): sql.text(known)
            for known, value in numbers.items()
            if known == cell_text(value)
        }
        if any(abs(value) >= _WHOLE_FLOATS for value in numbers.values()):
            arms += sql.long_whole_decimal(cell)
        arms.append((sql.is_fractional(cell), case([*spelt.items()], of=sql.printed_number(cell))))
    if moments := _moments(names):
        arms += sql.timestamps(cell, moments)
    if not sql.has_booleans and {"true", "false"} & set(names) and not {"0", "1"} & set(names):
        words = case([("1", "'true'"), ("0", "'false'")], of=cell)
        arms.append((f"typeof({cell}) = 'integer'", words))
    return case(arms, otherwise=text)


def binned(
    sql: Dialect, cell: str, field: str, edges: Sequence[float], unknown: Collection[str]
) -> tuple[str, str]:
    """The cell's number, and the bin of the `field` that holds it. An unknown code has no bin."""
    codes = numeric_codes(unknown)
    tests = [f"< {sql.number(edge)}" for edge in edges] + ["IS NOT NULL"]
    arms = [(f"= {sql.number(code)}", "NULL") for code in codes]
    arms += zip(tests, map(sql.text, bin_names(edges)), strict=True)
    bin_name = case([(f"{field} {test}", result) for test, result in arms])
    return number(sql, cell, at_least=[*edges, *codes], at_most=codes), bin_name


def numeric_codes(values: Iterable[str]) -> list[float]:
    """The numbers among the values that stand for a blank."""
    return sorted({code for code in map(number_or_none, values) if code is not None})


def without_codes(sql: Dialect, number: str, codes: Iterable[float]) -> str:
    for code in codes:
        number = f"nullif({number}, {sql.number(code)})"
    return number


def is_missing(sql: Dialect, cell: str, unknown: Collection[str]) -> str:
    """Whether a cell of a number column is blank, NaN, or a word for missing or unknown."""
    words = sorted({"", *map(fold, unknown)})
    is_nan = f"{sql.is_fractional(cell)} AND lower({sql.as_text(cell)}) IN ('nan', '-nan')"
    is_word = f"{name(sql, cell, words)} IN ({', '.join(map(sql.text, words))})"
    lowered = sql.lowered(sql.trimmed(sql.as_text(cell)), folding_tables(MISSING_WORDS)[0])
    is_usual_word = f"{lowered} IN ({', '.join(map(sql.text, MISSING_WORDS))})"
    return f"{cell} IS NULL\n  OR {is_nan}\n  OR {is_word}\n  OR {is_usual_word}"


def is_no_error(sql: Dialect, cell: str, unknown: Collection[str] = ()) -> str:
    """Whether a cell is free of a spreadsheet's error, other than one that counts as unknown."""
    allowed = set(map(fold, unknown))
    errors = ", ".join(sql.text(text) for text in SPREADSHEET_ERRORS if fold(text) not in allowed)
    text = f"coalesce({sql.trimmed(sql.as_text(cell))}, '')"
    return f"{text}\n  NOT IN ({errors})" if errors else "TRUE"


def id_text(sql: Dialect, cell: str) -> str:
    """An id as the text that is hashed; NULL when it is blank or has a fraction."""
    value = sql.printed_number(cell)
    is_whole = f"abs({value}) < {sql.number(_WHOLE_FLOATS)} AND {value} = floor({value})"
    whole = [(is_whole, sql.as_text(f"CAST({value} AS BIGINT)")), *sql.long_whole_decimal(cell)]
    text = f"nullif({sql.trimmed(sql.as_text(cell))}, '')"
    return case([(sql.is_fractional(cell), case(whole)), (is_no_error(sql, cell), text)])


def _moments(names: Iterable[str]) -> dict[str, datetime]:
    """The names that a timestamp may have. An engine would print it in its own way and zone."""
    found = {}
    for known in sorted(names):
        if re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}($| )", known):
            with suppress(ValueError):
                found[known] = datetime.fromisoformat(known)
    return found


def _numbers(names: Iterable[str]) -> dict[str, float]:
    """The names that an engine might print for a number."""
    found = {}
    for known in sorted(names):
        with suppress(ValueError):
            found[known] = float(known)
    return found
