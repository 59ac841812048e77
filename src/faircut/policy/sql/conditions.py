"""A condition in SQL, which is true, false and NULL for the rows for which `truth_of` is."""

from collections.abc import Callable, Sequence

from faircut.core.conditions import Condition, DateTest, NumberTest, Test, TextTest
from faircut.core.missing import blanks_of
from faircut.policy.sql.cells import (
    comparable_number,
    folded_name,
    formula_sql,
    is_blank,
    is_missing,
    is_no_error,
    numeric_codes,
    without_codes,
)
from faircut.policy.sql.dialect import Dialect, case


class ConditionSql:
    """`value` is the condition, in terms of the `fields` of a `_person`.

    Each of the `guards` is false in a row that Python refuses. `cell` gives the SQL of a column,
    and `parsed` that of its numbers, if the caller has read more forms of them than SQL does.
    """

    def __init__(
        self,
        sql: Dialect,
        condition: Condition,
        cell: Callable[[str], str],
        missing: Sequence[str] = (),
        parsed: Callable[[str], str | None] = lambda _: None,
    ) -> None:
        self._sql, self._cell, self._missing = sql, cell, missing
        self._condition, self._parsed = condition, parsed
        self._names: dict[str, str] = {}
        self.fields: dict[str, str] = {}
        self.guards: list[str] = []
        self.value = condition.worked_out(self._test, _joined)

    def expression(self, refused: str = "NULL") -> str:
        """The condition by itself, which is `refused` in a row that Python refuses."""
        body = case([(self.readable, self.value)], otherwise=refused)
        return self._sql.with_person(self.fields, body)

    @property
    def readable(self) -> str:
        return " AND ".join(self.guards) or "TRUE"

    def _field(self, value: str) -> str:
        name = self._names.setdefault(value, f"cell_{len(self._names) + 1}")
        self.fields[name] = value
        return f"_person.{name}"

    def _guard(self, test: str) -> None:
        if test not in self.guards:
            self.guards.append(test)

    def _test(self, test: Test) -> str:
        if isinstance(test, NumberTest):
            return self._compare_numbers(test)
        sql, name = self._sql, test.column
        if isinstance(test, TextTest):
            return self._match(name, test.names)
        if isinstance(test, DateTest):
            text, blank = sql.day_text(self._cell(name)), self._is_blank(name)
            day = self._field(case([(f"{text} LIKE '____-__-__%'", f"substr({text}, 1, 10)")]))
            self._guard(f"({day} IS NOT NULL OR {blank})")
            compared = f"{day} {_operator(test.operator)} {sql.text(test.day)}"
            return f"CASE WHEN NOT {blank} THEN {compared} END"
        return self._is_blank(name)

    def _compare_numbers(self, test: NumberTest) -> str:
        sql, cuts = self._sql, [test.cut[1]] if test.cut else []
        doubles = {
            name: self._number(name, cuts) for name in test.left.columns | test.right.columns
        }
        sides = [formula_sql(sql, side, doubles) for side in (test.left, test.right)]
        compared = f" {_operator(test.operator)} ".join(sides)
        if test.cut:
            return compared
        return f"CASE WHEN {' AND '.join(map(sql.is_finite, sides))} THEN {compared} END"

    def _number(self, name: str, cuts: list[float]) -> str:
        if number := self._parsed(name):
            return self._field(number)
        sql, cell = self._sql, self._cell(name)
        codes = numeric_codes(blanks_of(self._missing, "", name))
        number, cuts = sql.operand(cell), cuts + codes
        if any(sql.misread(cut, reverse=side) for cut in cuts for side in (False, True)):
            meant = comparable_number(sql, cell, at_least=cuts, at_most=cuts)
            number = case([(sql.is_misread(cell), meant)], otherwise=number)
        field = self._field(without_codes(sql, number, codes))
        self._guard(f"({field} IS NOT NULL OR {self._is_blank(name)})")
        return field

    def _match(self, name: str, names: Sequence[str]) -> str:
        sql, cell = self._sql, self._cell(name)
        blanks, unclear = self._condition.blank_words(name, self._missing)
        self._guard(self._field(is_no_error(sql, cell, blanks)))
        text = self._field(f"coalesce({folded_name(sql, cell, [*names, *unclear])}, '')")
        blank = self._field(f"({is_missing(sql, cell, blanks, usual_words=False)}) IS TRUE")
        if unclear:
            self._guard(f"({blank} OR {text} NOT IN ({', '.join(map(sql.text, unclear))}))")
        return f"CASE WHEN NOT {blank} THEN {text} IN ({', '.join(map(sql.text, names))}) END"

    def _is_blank(self, name: str) -> str:
        blanks = blanks_of(self._missing, "", name)
        return self._field(is_blank(self._sql, self._cell(name), blanks))


def _operator(operator: str) -> str:
    return {"==": "=", "!=": "<>"}.get(operator, operator)


def _joined(word: str, parts: list[str]) -> str:
    return f"(NOT {parts[0]})" if word == "not" else f"({f' {word.upper()} '.join(parts)})"
