"""A policy's rules in SQL."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, count

from faircut.core.errors import InputError, unknown_name
from faircut.core.formula import Formula, columns_of
from faircut.core.missing import CODES, blanks_of
from faircut.core.spelling import fold
from faircut.core.thresholds import Rule
from faircut.policy.decisions import POSSIBLE_DRAWS, share_limits
from faircut.policy.rulebook import DRAW_NEEDS_ID, LEAST_PROBABILITY, MOST_PROBABILITY, Rulebook
from faircut.policy.sql.cells import (
    binned,
    comparable_number,
    folded_name,
    formula_sql,
    id_text,
    is_blank,
    is_missing,
    is_no_error,
    numeric_codes,
    without_codes,
)
from faircut.policy.sql.conditions import ConditionSql
from faircut.policy.sql.dialect import Dialect, case, listed
from faircut.policy.sql.engines import DuckDB, PostgreSQL, Spark, SQLite

DIALECTS = {"duckdb": DuckDB(), "postgresql": PostgreSQL(), "sqlite": SQLite(), "spark": Spark()}
_ALIASES = {"postgres": "postgresql", "sqlite3": "sqlite", "pyspark": "spark"}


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
        names: Mapping[str, str] | None = None,
    ) -> None:
        """`names` has the table's own spelling of the columns that the policy's rule reads."""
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
        self._fixed = self._fixed_decisions(score, names or {})

    def decision(self, id: str | None, review: str = "NULL") -> str:
        threshold = self._by_group(self._threshold)
        if not (self._keys or self._guards or self._book.draws or self._fixed):
            test = listed([f"{self._fields['score']} {self._sign} {threshold}"])
            plain = f"CAST(\n{test}\nAS INTEGER)"
            if self._probability:
                plain = case([(self._is_probability(self._fields["score"]), plain)])
            return self._with_column_names(plain)
        body = f"CAST({self._value} {self._sign} {threshold} AS INTEGER)"
        if self._book.draws:
            return self._finish(body, {"draw": self._draw(id)}, review, "_person.draw IS NOT NULL")
        return self._finish(body, {}, review)

    def probability(self) -> str:
        return self._finish(self._by_group(self._chance), {}, "0", f"{self._value} IS NOT NULL")

    def _is_probability(self, value: str) -> str:
        least, most = map(self._sql.number, (LEAST_PROBABILITY, MOST_PROBABILITY))
        return f"{value} BETWEEN {least} AND {most}"

    def _finish(self, body: str, fields: dict[str, str], review: str, *guards: str) -> str:
        if self._probability:
            guards += (self._is_probability(self._probability),)
        if wanted := " AND ".join([*self._guards, *guards]):
            body = case([(wanted, body)])
        results = {"refuse": "NULL", "reject": "0", "select": "1", "review": review}
        body = case([(test, results[fate]) for test, fate in self._fixed], otherwise=body)
        return self._with_column_names(self._sql.with_person(self._fields | fields, body))

    def _fixed_decisions(
        self, score: str | Formula, names: Mapping[str, str]
    ) -> list[tuple[str, str]]:
        """Add the fields that the rules read, and give each test with what it decides."""
        book, sql, arms = self._book, self._sql, []
        if book.eligible:
            cells = {name: self._cell(names.get(name, name)) for name in book.eligible_columns}
            rule = ConditionSql(sql, book.eligible, cells.__getitem__, book.file.missing)
            self._fields |= rule.fields
            arms.append((f"({rule.readable}) IS NOT TRUE OR ({rule.value}) IS NULL", "refuse"))
            arms.append((f"NOT ({rule.value})", "reject"))
        if book.file.unscored:
            fitted = [book.file.columns.score] if isinstance(score, str) else []
            blanks, unreadable = [], []
            for at, name in enumerate(columns_of(score), 1):
                missing = blanks_of(book.file.missing, "", name, *fitted)
                self._fields[f"blank_{at}"] = is_blank(sql, self._cell(name), missing)
                number = "score" if fitted else f"number_{at}"
                blanks.append(f"_person.blank_{at}")
                unreadable.append(f"(_person.{number} IS NULL AND NOT {blanks[-1]})")
            arms += [(" OR ".join(unreadable), "refuse"), (" OR ".join(blanks), book.file.unscored)]
        return arms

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
        if codes := self._book.codes_of(column, CODES):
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
