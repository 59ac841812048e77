"""A policy's rules in SQL, with the rules for reading a cell as a number, a group or an id."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from itertools import chain, count, permutations

from faircut.core.errors import InputError, unknown_name
from faircut.core.formula import Formula
from faircut.core.missing import CODES, blanks_of
from faircut.core.spelling import SPREADSHEET_ERRORS, bin_names, fold, is_whole_code, lower_letters
from faircut.core.thresholds import Rule
from faircut.core.words import MISSING_WORDS
from faircut.policy.decisions import POSSIBLE_DRAWS, share_limits
from faircut.policy.rulebook import DRAW_NEEDS_ID, LEAST_PROBABILITY, MOST_PROBABILITY, Rulebook
from faircut.policy.sql.arithmetic import formula_sql
from faircut.policy.sql.dialect import Dialect, case, listed
from faircut.policy.sql.engines import DuckDB, PostgreSQL, Spark, SQLite
from faircut.values.cells import cell_text
from faircut.values.numbers import number_or_none

DIALECTS = {"duckdb": DuckDB(), "postgresql": PostgreSQL(), "sqlite": SQLite(), "spark": Spark()}
_ALIASES = {"postgres": "postgresql", "sqlite3": "sqlite", "pyspark": "spark"}
_WHOLE_FLOATS = 1e15  # Below this, every engine prints a whole float with all its digits.
_MOST_ACCENTS = 4  # The limit is for one letter, whose accents are tried in every order.
_LAST_LETTER = 0x2FFFF  # No later character has a case or a decomposition.
_decomposed = partial(unicodedata.normalize, "NFD")


def find_dialect(name: str) -> Dialect:
    word = fold(str(name))
    if (sql := DIALECTS.get(_ALIASES.get(word, word))) is None:
        raise unknown_name("SQL dialect", name, DIALECTS)
    return sql


class Expression:
    """Reads a row's cells into the fields of a `_person`, and states the rules in their terms."""

    def __init__(
        self,
        book: Rulebook,
        sql: Dialect,
        score: str | Formula,
        groups: Sequence[str],
        *,
        fallback: bool,
    ) -> None:
        self._book, self._sql, self._fallback = book, sql, fallback
        self._columns: list[str] = []
        self._fields: dict[str, str] = {}
        self._guards: list[str] = []
        self._value = self._score(score) if isinstance(score, str) else self._formula(score)
        self._probability = self._value if book.cuts_probabilities else None
        if isinstance(score, Formula) and (column := book.probability_in(score)):
            self._probability = f"_person.number_{list(score.columns).index(column) + 1}"
        self._keys = [self._group(at, column) for at, column in enumerate(groups)]
        self._sign = "<=" if book.file.reverse else ">="

    def decision(self, id: str | None) -> str:
        threshold = self._by_group(self._threshold)
        if not (self._keys or self._guards or self._book.draws):
            test = listed([f"{self._fields['score']} {self._sign} {threshold}"])
            plain = f"CAST(\n{test}\nAS INTEGER)"
            if self._probability:
                plain = case([(self._is_probability(self._fields["score"]), plain)])
            return self._with_column_names(plain)
        body = f"CAST({self._value} {self._sign} {threshold} AS INTEGER)"
        if self._book.draws:
            return self._finish(body, {"draw": self._draw(id)}, "_person.draw IS NOT NULL")
        return self._finish(body, {})

    def probability(self) -> str:
        return self._finish(self._by_group(self._chance), {}, f"{self._value} IS NOT NULL")

    def _is_probability(self, value: str) -> str:
        least, most = map(self._sql.number, (LEAST_PROBABILITY, MOST_PROBABILITY))
        return f"{value} BETWEEN {least} AND {most}"

    def _finish(self, body: str, fields: dict[str, str], *guards: str) -> str:
        if self._probability:
            guards += (self._is_probability(self._probability),)
        if wanted := " AND ".join([*self._guards, *guards]):
            body = case([(wanted, body)])
        return self._with_column_names(self._sql.with_person(self._fields | fields, body))

    def _cell(self, column: str) -> str:
        """Give a placeholder for a column, because indenting the SQL could alter its name."""
        self._columns.append(column)
        return f"\0{len(self._columns) - 1}\0"

    def _with_column_names(self, text: str) -> str:
        if "\0" in "".join(
            chain(
                self._columns, self._book.file.unknown, self._book.file.missing, *self._book.rules
            )
        ):
            raise InputError("SQL cannot hold a name with a NUL character in it.")
        return re.sub("\0([0-9]+)\0", lambda at: self._sql.name(self._columns[int(at[1])]), text)

    def _score(self, column: str) -> str:
        """Add the field of a score that is one column, and give the SQL for its value."""
        cuts = [threshold for rule in self._book.rules.values() for threshold, _ in rule]
        if self._fallback:
            cuts.append(self._book.threshold)
        at_most, at_least = (cuts, []) if self._book.file.reverse else ([], cuts)
        cell = self._cell(column)
        fitted = self._book.file.columns.score
        codes = numeric_codes(blanks_of(self._book.file.missing, "", column, fitted))
        number = comparable_number(
            self._sql, cell, at_least=at_least + codes, at_most=at_most + codes
        )
        self._fields["score"] = without_codes(self._sql, number, codes)
        if not self._book.cuts_probabilities:
            self._guard_codes("score", fitted)
        return "_person.score"

    def _guard_codes(self, field: str, column: str) -> None:
        if codes := [code for code in self._book.codes_of(column) if code in CODES]:
            numbers = ", ".join(map(self._sql.number, codes))
            self._guards.append(f"(_person.{field} IN ({numbers})) IS NOT TRUE")

    def _formula(self, formula: Formula) -> str:
        """Add a field for each column of a formula, and give the SQL for its value."""
        fields = {name: f"number_{at}" for at, name in enumerate(formula.columns, 1)}
        for name, field in fields.items():
            operand = self._sql.operand(self._cell(name))
            codes = numeric_codes(blanks_of(self._book.file.missing, "", name))
            self._fields[field] = without_codes(self._sql, operand, codes)
        for name in self._book.own_operands(formula):
            self._guard_codes(fields[name], name)
        doubles = {name: f"_person.{field}" for name, field in fields.items()}
        value = f"({formula_sql(self._sql, formula, doubles)})"
        self._guards.append(self._sql.is_finite(value))
        return value

    def _group(self, at: int, column: str) -> str:
        """Add the fields of one group column, and give the SQL for the group's folded name."""
        sql, unknown, field = self._sql, self._book.file.unknown, f"{self._book.kind}_{at + 1}"
        key, cell, fitted = f"_person.{field}", self._cell(column), self._book.deciding_columns[at]
        unknown = [*unknown, *blanks_of(self._book.file.missing, column, fitted)]
        if edges := self._book.file.bins.get(fitted):
            unknown += blanks_of(self._book.file.missing, "")
            self._guard_codes(field, fitted)
            flag, test = f"{field}_missing", is_missing(sql, cell, unknown)
            guard = f"({key} IS NOT NULL OR _person.{flag})"
            self._fields[field], key = binned(sql, cell, key, edges, unknown)
        else:
            self._fields[field] = folded_name(sql, cell, {group[at] for group in self._book.rules})
            flag, test = f"{field}_readable", is_no_error(sql, cell, unknown)
            guard = f"_person.{flag}"
        if self._fallback:  # Without a fallback, an unreadable cell finds no rule anyway.
            self._fields[flag] = test
            self._guards.append(guard)
        return key

    def _draw(self, id: str | None) -> str:
        text = id_text(self._sql, self._cell(id)) if id else "NULL"
        bare = f"regexp_replace(regexp_replace({text}, '[.]0$', ''), '^0+', '')"
        hashed = self._sql.leading_hash(f"'{self._book.file.seed}:' || {bare}")
        if not id:  # This check comes last, so that a dialect without a hash says so first.
            raise InputError(DRAW_NEEDS_ID)
        return f"{hashed} / {self._sql.as_double(str(POSSIBLE_DRAWS))}"

    def _by_group(self, value_of: Callable[[Rule], str]) -> str:
        rules, text = self._book.rules, self._sql.text
        if not self._keys:
            return value_of(rules[()])
        # A separator that is in no name lets joined names be split in one way only.
        used = set("".join(chain(*rules)))
        mark = next(mark for mark in chain("|/;#~", map(chr, count(0xE000))) if mark not in used)
        return case(
            [(text(mark.join(group)), value_of(rule)) for group, rule in rules.items()],
            of=f" || {text(mark)} || ".join(self._keys),
            otherwise=value_of(((self._book.threshold, 1.0),)) if self._fallback else None,
        )

    def _threshold(self, rule: Rule) -> str:
        *stricter, last = (self._sql.number(threshold) for threshold, _ in rule)
        tests = (f"_person.draw < {self._sql.number(limit)}" for limit in share_limits(rule))
        return case(list(zip(tests, stricter, strict=False)), otherwise=last)

    def _chance(self, rule: Rule) -> str:
        number = self._sql.number
        arms = [
            (f"{self._value} {self._sign} {number(threshold)}", number(1 - missed))
            for (threshold, _), missed in zip(rule, [0.0, *share_limits(rule)], strict=False)
        ]
        return case(arms, otherwise=number(0))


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


def is_missing(sql: Dialect, cell: str, unknown: Collection[str]) -> str:
    """Whether a cell of a number column is blank, NaN, or a word for missing or unknown."""
    words = sorted({"", *map(fold, unknown)})
    is_nan = f"{sql.is_fractional(cell)} AND lower({sql.as_text(cell)}) IN ('nan', '-nan')"
    is_word = f"{folded_name(sql, cell, words)} IN ({', '.join(map(sql.text, words))})"
    lowered = sql.lowered(sql.trimmed(sql.as_text(cell)), _folding_tables(MISSING_WORDS)[0])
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
