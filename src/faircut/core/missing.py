"""What is no value: the usual words, the entries of `--missing`, and codes such as -999.

An entry is `VALUE` for every column, `COLUMN=VALUE` for one, or `COLUMN=`, which says that the
column has no codes. `=VALUE` lets a value for every column hold an equals sign.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from string import ascii_lowercase

import numpy as np

from faircut.core.arrays import Floats
from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.core.spelling import plain_name

# The names of a row of totals, as a pattern that Python and DuckDB read alike.
TOTALS_WORDS = (
    r"(?i)^\s*((.*[ -]|sub)?total|total g[eé]n[eé]ral|tota(ls|le|al)|gesamt(ergebnis)?|summe)"
    r"[:\s]*$"
)

# R, SAS, Stata, SQL and spreadsheets write these for a missing value. They are folded.
MISSING_WORDS = (
    *("na", "n/a", "n.a.", "<na>", "nan", "null", "\\n", ".", "._"),
    *(f".{letter}" for letter in ascii_lowercase),
)
# A group may really be called one of these, as North America is NA, so they only get a warning.
UNKNOWN_NAMES = (
    *MISSING_WORDS,
    *("none", "unknown", "unk", "missing", "?", "-", "--", "(blank)", "not available"),
    *("not applicable", "not provided", "not specified", "unspecified", "undisclosed"),
    *("declined", "refused", "prefer not to say", "prefer not to answer", "not disclosed"),
    *("not stated", "not reported", "no answer", "no response", "opt out", "decline to state"),
    *("decline to answer", "declined to answer", "decline to self-identify"),
    *("decline to self identify", "i do not wish to answer", "i don't wish to answer"),
)

_NINES = ["9" * digits for digits in range(3, 16)]
_NINES += ["9" * digits + fraction for digits in range(2, 8) for fraction in (".9", ".99")]
_NO_CREDIT_SCORE = 9001.0, 9002.0, 9003.0  # A bureau sends these for people whom it cannot score.
CODES = sorted([*(float(sign + nines) for nines in _NINES for sign in "-+"), *_NO_CREDIT_SCORE])
# A float32 holds the shorter codes only roughly.
STORED_CODES = sorted({*CODES, *(float(np.float32(code)) for code in CODES if abs(code) < 1e5)})
_ENTRY = re.compile(r"(?s)([^=]*\w[^=]*|)=(.*)")


def split_entry(entry: str) -> tuple[str, str]:
    """Return the column and the value. The column is empty in an entry for every column."""
    found = _ENTRY.fullmatch(entry)
    return (found[1].strip(), found[2].strip()) if found else ("", entry)


def blanks_of(entries: Iterable[str], *columns: str) -> tuple[str, ...]:
    """List the values that the entries name for these columns. The name "" means every column."""
    names = set(map(plain_name, columns))
    pairs = map(split_entry, entries)
    return tuple(value for column, value in pairs if value and plain_name(column) in names)


def keeps_codes(entries: Iterable[str], column: str) -> bool:
    pairs = map(split_entry, entries)
    return any(not value and plain_name(named) == plain_name(column) for named, value in pairs)


def ends_of(values: Floats | Sequence[float]) -> tuple[float, ...]:
    """Return the least and most of some numbers, and the least and most that are not codes.

    Those tell whether a code lies far from the rest, and the ends of ends are those of the whole.
    """
    values, ends = np.asarray(values, np.float64), set()
    while len(values):
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        if not np.isfinite([low, high]).all():  # All are blank, or the column will be refused.
            break
        ends |= {low + 0.0, high + 0.0}
        if low not in STORED_CODES and high not in STORED_CODES:
            break
        values = values[~np.isin(values, STORED_CODES)]
    return tuple(sorted(ends))


def far_codes(values: Iterable[float], low: float, high: float) -> list[float]:
    """List the codes among some values that lie further from a range than it is wide."""
    return [
        value
        for value in values
        if not 2 * low - high <= value <= 2 * high - low and value in STORED_CODES
    ]


def code_problem(column: str, code: float, low: float, high: float) -> Message:
    """Say what is wrong with a code, in words that follow its name."""
    meant = min(CODES, key=lambda exact: abs(exact - code))
    return Message(
        "looks like a code for a missing value, since the other numbers run from {low:.7g} to "
        "{high:.7g}. Make it blank with [[--missing {column}={value:number}|missing="
        "'{column}={value:number}']], or keep it with [[--missing {column}=|missing='{column}=']].",
        column=column,
        value=meant,
        low=low,
        high=high,
    )


def refuse_codes(ends: Mapping[str, Sequence[float]], entries: Sequence[str]) -> None:
    """Refuse a column in which a code lies far from the other numbers."""
    for column, values in ends.items():
        rest = [value for value in values if value not in STORED_CODES]
        if rest and not keeps_codes(entries, column):
            for code in far_codes(values, min(rest), max(rest)):
                raise InputError(
                    "Column {column!r} holds {value:.15g}, which {problem}",
                    column=column,
                    value=code,
                    problem=code_problem(column, code, min(rest), max(rest)),
                )
