"""The rules for reading a cell as a number, a group or an id, and for arithmetic, in SQL."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from itertools import permutations

from faircut.core.errors import InputError
from faircut.core.formula import Formula
from faircut.core.missing import MISSING_WORDS
from faircut.core.spelling import SPREADSHEET_ERRORS, bin_names, fold, is_whole_code, lower_letters
from faircut.policy.sql.dialect import Dialect, case
from faircut.values.cells import cell_text
from faircut.values.numbers import number_or_none

_WHOLE_FLOATS = 1e15  # Below this, every engine prints a whole float with all its digits.
_MOST_ACCENTS = 4  # The limit is for one letter, whose accents are tried in every order.
_LAST_LETTER = 0x2FFFF  # No later character has a case or a decomposition.
_decomposed = partial(unicodedata.normalize, "NFD")


def comparable_number(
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


def formula_sql(sql: Dialect, formula: Formula, doubles: Mapping[str, str]) -> str:
    """The operations of `Formula.value` in the same order. `doubles` has the SQL of each column.

    It is NULL after a division by zero.
    """
    return formula.written(
        # Without the cast, an engine would divide whole numbers or decimals by its own rules.
        number=lambda value: f"CAST({sql.number(value)} AS {sql.double_type})",
        column=doubles.__getitem__,
        divisor=lambda operand: f"nullif({operand}, 0)",
    )


def folded_name(sql: Dialect, cell: str, names: Collection[str]) -> str:
    """Text that equals one of the folded names exactly when the cell is a spelling of it."""
    capitals, accents = _folding_tables(names)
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
    return comparable_number(sql, cell, at_least=[*edges, *codes], at_most=codes), bin_name


def numeric_codes(values: Iterable[str]) -> list[float]:
    """The numbers among the values that stand for a blank."""
    return sorted({code for code in map(number_or_none, values) if code is not None})


def without_codes(sql: Dialect, number: str, codes: Iterable[float]) -> str:
    for code in codes:
        number = f"nullif({number}, {sql.number(code)})"
    return number


def is_missing(
    sql: Dialect, cell: str, unknown: Collection[str], *, usual_words: bool = True
) -> str:
    """Whether a cell is blank, NaN, or a word for missing or unknown."""
    words = sorted({"", *map(fold, unknown)})
    is_nan = f"{sql.is_fractional(cell)} AND lower({sql.as_text(cell)}) IN ('nan', '-nan')"
    is_word = f"{folded_name(sql, cell, words)} IN ({', '.join(map(sql.text, words))})"
    lowered = sql.lowered(sql.trimmed(sql.as_text(cell)), _folding_tables(MISSING_WORDS)[0])
    is_usual_word = f"{lowered} IN ({', '.join(map(sql.text, MISSING_WORDS))})"
    tests = [f"{cell} IS NULL", is_nan, is_word]
    return "\n  OR ".join([*tests, is_usual_word] if usual_words else tests)


def is_blank(sql: Dialect, cell: str, blanks: Collection[str]) -> str:
    """Whether a cell is missing, or holds a number that stands for a blank. It is never NULL."""
    tests = [is_missing(sql, cell, blanks)]
    if codes := numeric_codes(blanks):
        number = sql.operand(sql.as_text(cell))  # Spark casts no date to a number.
        tests.append(f"{number} IN ({', '.join(map(sql.number, codes))})")
    return f"({' OR '.join(tests)}) IS TRUE"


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


def _folding_tables(names: Iterable[str]) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """Map capitals to small letters, and then list each accent coding with its NFC form.

    The names are folded already. Applied in this order, the replacements turn every spelling of a
    name into that name. They never change how a text folds, so no other text becomes a name.
    """
    clusters = {cluster for name in names for cluster in _clusters(name)}
    # The longest go first, or a letter with one accent would match part of a letter with two.
    ordered = sorted(clusters, key=lambda cluster: (-len(_decomposed(cluster)), cluster))
    accents = [(coding, cluster) for cluster in ordered for coding in sorted(_codings(cluster))]
    used = {letter for coding, _ in accents for letter in coding}
    capitals = {capital: small for capital, small in _capitals().items() if used.issuperset(small)}
    return capitals, [(coding, cluster) for coding, cluster in accents if coding != cluster]


def _clusters(name: str) -> list[str]:
    """Each letter with the accents that follow it."""
    clusters: list[str] = []
    for character in name:
        if clusters and unicodedata.combining(character):
            clusters[-1] += character
        else:
            clusters.append(character)
    return clusters


def _codings(cluster: str) -> set[str]:
    """Every lower-case text that Unicode holds to be the same as this one."""
    parts = _decomposed(cluster)
    if len(parts) > 1 + _MOST_ACCENTS:
        raise InputError(
            "SQL cannot match a name with over {limit} accents on one letter.", limit=_MOST_ACCENTS
        )
    orders = {"".join(order) for order in permutations(parts)}
    return {text for order in orders if _decomposed(order) == parts for text in _joinings(order)}


def _joinings(parts: str) -> Iterator[str]:
    """The texts in which any runs of `parts` are replaced by one character that means the same."""
    if not parts:
        yield ""
    for size in range(1, len(parts) + 1):
        heads = _composites().get(parts[:size], []) + ([parts[0]] if size == 1 else [])
        yield from (head + tail for head in heads for tail in _joinings(parts[size:]))


@cache
def _composites() -> dict[str, list[str]]:
    found = defaultdict(list)
    for letter in map(chr, range(_LAST_LETTER + 1)):
        if not unicodedata.is_normalized("NFD", letter) and letter not in _capitals():
            found[_decomposed(letter)].append(letter)
    return dict(found)


@cache
def _capitals() -> dict[str, str]:
    letters = map(chr, range(_LAST_LETTER + 1))
    return {letter: small for letter in letters if (small := lower_letters(letter)) != letter}
