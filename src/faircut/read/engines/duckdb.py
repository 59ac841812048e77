"""Count a table with DuckDB. It is fetched whole if it fits in memory, and otherwise summed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from faircut.core.arrays import Floats
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.words import MISSING_WORDS
from faircut.policy.sql.engines import DuckDB
from faircut.read import limits
from faircut.read.columns import Answer, key_columns, number_columns, people_column
from faircut.read.engines import dates
from faircut.read.engines.aggregation import (
    FEW_ENTRIES,
    MOST_ENTRIES,
    Aggregation,
    SqlColumns,
    key_values,
)
from faircut.read.engines.binning import Engine, count_in_bins, count_unbinned
from faircut.read.engines.memory import count_parsed
from faircut.read.formats.dataset import Dataset
from faircut.read.formulas import formula_columns
from faircut.read.grid import Grid
from faircut.read.periods import periods_of, with_periods
from faircut.read.quantiles import check_quantile_values
from faircut.read.raw_values import MOST_RAW_VALUES, raw_values, too_many_combinations
from faircut.read.workspace import quoted
from faircut.values.cells import CellError
from faircut.values.distinct import Distinct
from faircut.values.numbers import NOT_FINITE, Notation, read_numbers
from faircut.values.periods import Periods
from faircut.values.results import holds, normal_forms

_UNPARSED = "CAST('inf' AS DOUBLE)"  # This marks a text that only Python's rules can read.
_FEW_SCORES_IN_PERIODS = 20_000
# For a million rows or fewer, DuckDB finds their numbers first and then scans the whole file.
_FIRST_ROWS = 1 << 20


class NeedsCleanCopy(Exception):
    """DuckDB and Python might read some cell differently."""


@dataclass(frozen=True)
class ScanPart:
    """This holds one file's rows as v0, v1..., and can add the file and line to an error."""

    relation: Callable[[], Any]
    locate: Callable[[CellError], CellError]


@dataclass(frozen=True)
class Scan(SqlColumns):
    relation: Any  # This is the union of the parts.
    parts: Sequence[ScanPart]
    # These are the types of the relation's columns v0, v1..., in order. No float is NaN.
    kinds: Mapping[str, str]
    dataset: Dataset
    # This is true when the rows are read straight from the user's CSV.
    raw_text: bool = False
    known_rows: int = 0  # An earlier pass has shown that there are at least this many.
    # DuckDB works these columns out, and only Python can say why one of them fails in a row.
    formulas: tuple[str, ...] = ()

    def with_formulas(self, layout: Layout) -> "Scan":
        """Add a column for each of the layout's formulas."""
        if not layout.formulas:
            return self
        operands, values = formula_columns(layout, DuckDB(), self.number)
        named = [f"{sql} AS v{at}" for at, sql in enumerate(values, len(self.kinds))]

        def extended(relation: Callable[[], Any]) -> Any:
            read = relation().project(", ".join(["*", *operands]))
            return read.project(", ".join([*map(self.raw, self.kinds), *named]))

        return replace(
            self,
            relation=extended(lambda: self.relation),
            parts=[replace(it, relation=partial(extended, it.relation)) for it in self.parts],
            kinds={**self.kinds, **dict.fromkeys(layout.formulas, "DOUBLE")},
            formulas=tuple(layout.formulas),
        )

    def is_float32(self, name: str | None) -> bool:
        return name is not None and self.kinds[name] == "FLOAT"

    @property
    def notation(self) -> Notation:
        return self.dataset.notation

    def raw(self, name: str) -> str:
        return f"v{list(self.kinds).index(name)}"

    def double(self, name: str, unknown: Sequence[str]) -> str:
        if self._is_text(name):
            return _text_number_sql(self.raw(name), self.notation, unknown)
        return f"CAST({self.raw(name)} AS DOUBLE)"

    def people_by_value(self, layout: Layout, name: str) -> tuple[object, Floats]:
        weight = people_column(layout)
        people = "count(*)" if weight is None else f"sum({self.number(weight)})"
        column = self.raw(name)
        totals = self.relation.aggregate(f"{column} AS value, {people} AS people", column)
        found = totals.limit(limits.EXACT_ROWS + 1).fetchnumpy()
        check_quantile_values(name, len(found["value"]), limits.EXACT_ROWS)
        amounts = read_numbers(found["people"], name)[0]
        if np.isinf(amounts).any() and self._is_text(weight):
            raise NeedsCleanCopy
        return found["value"], amounts

    def count(self, layout: Layout) -> Tally:
        if not layout.period:
            return self._count(layout)
        scan, periods = self._with_periods(layout)
        return with_periods(scan._count(layout), periods)

    def _with_periods(self, layout: Layout) -> tuple["Scan", Periods]:
        """Return the scan in which each date is replaced by the name of its period."""
        (name,) = layout.period
        column, kind = self.raw(name), self.kinds[name]
        day = dates.duckdb_day_sql(column, kind, layout)
        sizes = dates.few_values(partial(dates.duckdb_values, self.relation, day))
        values = list(sizes)
        self._check_quotes({name: Distinct(values, np.arange(len(values)))})
        try:
            periods = periods_of(values, layout, self.dataset.options.date_format)
        except CellError as error:
            found = f"CAST(day AS VARCHAR) = {quoted(values[error.row])}"
            raise self._at_first_row(error, f"{day} AS day", found) from None
        period = dates.duckdb_period_sql(day, kind, values, periods)
        selected = ", ".join(
            f"{period if raw == column else raw} AS {raw}" for raw in map(self.raw, self.kinds)
        )

        def named(relation: Callable[[], Any]) -> Any:
            return relation().project(selected)

        return replace(
            self,
            relation=self.relation.project(selected),
            parts=[replace(part, relation=partial(named, part.relation)) for part in self.parts],
            kinds={**self.kinds, name: "VARCHAR"},
            known_rows=sum(sizes.values()),
        ), periods

    def _count(self, layout: Layout) -> Tally:
        rows = self.relation.project(self._selected(layout))
        float32, options = self.is_float32(layout.score), self.dataset.options
        engine = Engine(partial(self._ask, rows, layout), partial(self._tally, layout, float32))
        if options.focus:
            return count_in_bins(engine, options, float32)
        keys = [f"k{at}" for at in range(len(key_columns(layout)))]
        large = self.known_rows > limits.EXACT_ROWS
        # The first look finds ids early, and the second shows whether the rows fit in memory.
        for size in [2 * MOST_RAW_VALUES] + [limits.EXACT_ROWS + 1] * (not large):
            head = rows.limit(size).aggregate(
                ", ".join([*keys, "count(*) AS size"]), ", ".join(keys)
            )
            met = head.limit(MOST_ENTRIES + 1).fetchnumpy()
            values = key_values(layout, met)
        if len(met["size"]) > MOST_ENTRIES:
            raise too_many_combinations(layout)
        if not met["size"].sum():
            raise InputError("The data have no rows.")
        if not large and met["size"].sum() <= limits.EXACT_ROWS:
            if number_columns(layout):
                return self._fetch(rows, layout, values, float32)
            # With no numbers to add up, the rows have just been counted.
            return engine.tally(None, {**met, **dict(zip(keys, values.values(), strict=True))})
        # Each period has its own levels, so many scores alone show early that bins are due.
        probes = [(keys[:0], _FEW_SCORES_IN_PERIODS)] * bool(layout.period) + [(keys, FEW_ENTRIES)]
        few = layout.score is None or all(_has_few_scores(rows, *probe) for probe in probes)
        exact = count_unbinned(engine, layout) if few else None
        return exact or count_in_bins(engine, options, float32)

    def _fetch(
        self, rows: Any, layout: Layout, met: Mapping[str, Distinct], float32: bool
    ) -> Tally:
        # Fetch texts as small codes, because a Python string for each row is slow and large.
        texts = {
            name: [value for value in found.values if value is not None]
            for name, found in met.items()
            if self._is_text(name) and name not in layout.bins
        }
        selected = [
            _code_sql(f"k{at}", texts[name]) if name in texts else f"k{at}"
            for at, name in enumerate(met)
        ]
        selected += [f"coalesce(n{at}, 'nan')" for at in range(len(number_columns(layout)))]
        with self.dataset.reporting():
            named = ", ".join(f"{sql} AS f{at}" for at, sql in enumerate(selected))
            fetched = list(rows.project(named).fetchnumpy().values())
        keys = {
            name: Distinct([*texts[name], None], column)
            if name in texts
            else raw_values(layout, name, column)
            for name, column in zip(met, fetched, strict=False)
        }
        numbers = dict(zip(number_columns(layout), fetched[len(met) :], strict=True))
        self._check_quotes(keys)
        try:
            return count_parsed(keys, numbers, layout, float32, self.dataset.options.drop_missing)
        except CellError as error:
            raise self._locate(error, layout, keys) from None

    def _ask(self, rows: Any, layout: Layout, grid: Grid | None, condition: str) -> Answer | None:
        aggregation = Aggregation(layout, grid)
        group_by = aggregation.group_by()
        numbers = [f"n{at}" for at in range(len(number_columns(layout)))]
        keyed = rows.filter(condition).project(
            ", ".join([*(f"{sql} AS {name}" for name, sql in group_by.items()), *numbers])
        )
        measures = [f"{sql} AS {name}" for name, sql in aggregation.measures().items()]
        totals = keyed.aggregate(", ".join([*group_by, *measures]), ", ".join(group_by))
        with self.dataset.reporting():
            answer: Answer = totals.limit(MOST_ENTRIES + 1).fetchnumpy()
        if len(answer["size"]) <= MOST_ENTRIES:
            return answer
        key_values(layout, answer)  # This refuses ids, which no coarser grid would help.
        return None

    def _tally(self, layout: Layout, float32: bool, grid: Grid | None, answer: Answer) -> Tally:
        keys = key_values(layout, answer)
        self._check_quotes(keys)
        answer = {**answer, **{f"k{at}": column for at, column in enumerate(keys.values())}}
        try:
            return Aggregation(layout, grid).tally(
                answer, float32, self.dataset.options.drop_missing
            )
        except CellError as error:
            raise self._locate(error, layout, keys) from None

    def _is_text(self, name: str | None) -> bool:
        return name is not None and self.kinds[name] == "VARCHAR"

    def _check_quotes(self, keys: Mapping[str, Distinct]) -> None:
        if self.raw_text and any(
            isinstance(value, str) and ('"' in value or "\0" in value)
            for column in keys.values()
            for value in column.values
        ):
            raise NeedsCleanCopy

    def _selected(self, layout: Layout) -> str:
        return ", ".join(self.select(layout, map(self.number, number_columns(layout))))

    def _locate(self, error: CellError, layout: Layout, keys: Mapping[str, Distinct]) -> CellError:
        """Move the error to the first row that holds the refused value."""
        shares = Aggregation(layout, None).shares
        if shares and (condition := shares.rows_behind(error)):
            return self._at_first_row(error, self._selected(layout), condition)
        if error.column in self.formulas or (
            error.problem == NOT_FINITE and self._is_text(error.column)
        ):
            raise NeedsCleanCopy
        numbers = number_columns(layout)
        if error.column in numbers and not (error.column in keys and "#" in error.text):
            column = f"n{numbers.index(error.column)}"
            value = error.text or None
        else:
            column = f"k{list(keys).index(error.column)}"
            value = keys[error.column].values[keys[error.column].codes[error.row]]
        blank = value is None or value != value
        condition = f"{column} IS NULL" if blank else f"{column} = {quoted(str(value))}"
        if column.startswith("n") and blank:  # An ignored row needs no number.
            for name in filter(None, (layout.label, layout.decision)):
                values = Distinct(keys[name].values, np.arange(len(keys[name].values)))
                for at in np.flatnonzero(holds(values, normal_forms(layout.ignore))).tolist():
                    ignored = quoted(str(values.values[at]))
                    condition += f" AND k{list(keys).index(name)} IS DISTINCT FROM {ignored}"
        if error.problem.code == "more_selected_than_counted":
            condition += f" AND {column} > n{numbers.index(str(layout.count))}"
        return self._at_first_row(error, self._selected(layout), condition)

    def _at_first_row(self, error: CellError, selected: str, condition: str) -> CellError:
        numbering = f"row_number() OVER () AS number, {selected}"
        for part in self.parts:
            numbered = part.relation().project(numbering)
            if found := numbered.filter(condition).project("number").limit(1).fetchall():
                return part.locate(error.at(found[0][0] - 1))
        return error.at(error.row, "In some row")


def _has_few_scores(rows: Any, keys: Sequence[str], most: int) -> bool:
    """Try the first rows, then all. The estimate only grows, so row order cannot matter."""
    estimate = f"approx_count_distinct(hash({', '.join([*keys, 'n0'])}))"
    return all(
        part.aggregate(estimate).fetchall()[0][0] <= most
        for part in (rows.limit(_FIRST_ROWS), rows)
    )


def _code_sql(column: str, texts: Sequence[str]) -> str:
    """Return SQL for the position of a text in the list. NULL comes one past its end."""
    if not texts or any("\0" in text for text in texts):
        listed = ", ".join(quoted(text).replace("\0", "' || chr(0) || '") for text in texts)
        return f"coalesce(list_position([{listed}], {column}) - 1, {len(texts)})"
    listed, kind = ", ".join(map(quoted, texts)), "SMALLINT" if len(texts) < 2**15 else "INTEGER"
    return f"coalesce(CAST(enum_code(CAST({column} AS ENUM({listed}))) AS {kind}), {len(texts)})"


def _text_number_sql(column: str, notation: Notation, unknown: Sequence[str]) -> str:
    """Parse plain numbers in SQL, with the decimal mark that was given or seen so far."""
    comma = notation.decimal == "," or (notation.decimal is None and notation.seen_comma)
    mark = "," if comma else r"\."
    body = rf"([0-9]+{mark}?[0-9]*|{mark}[0-9]+)" if comma or notation.trusts_points else "[0-9]+"
    plain = f"regexp_full_match({column}, ' *[+-]?{body}([eE][+-]?[0-9]{{1,4}})? *')"
    if comma and notation.decimal is None:
        plain += f" AND NOT regexp_full_match({column}, ' *[+-]?[1-9][0-9]{{0,2}},[0-9]{{3}} *')"
    text = f"replace({column}, ',', '.')" if comma else column
    blanks = ", ".join(quoted(word.strip().lower()) for word in ("", *unknown, *MISSING_WORDS))
    return (
        f"CASE WHEN {plain} THEN coalesce(TRY_CAST({text} AS DOUBLE), {_UNPARSED}) "
        f"WHEN lower(trim({column})) NOT IN ({blanks}) THEN {_UNPARSED} END"
    )
