"""Count a Spark DataFrame into a Tally. The executors sum, and only sums reach the driver."""

import json
import math
from collections.abc import Sequence
from datetime import UTC
from typing import Any

import numpy as np
from pyspark.sql import functions as F

from faircut.core.arrays import Floats
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.formula import parse_formula
from faircut.policy.sql.engines import Spark
from faircut.read.columns import (
    Answer,
    columns_behind,
    find_columns,
    key_columns,
    number_columns,
    people_column,
    source_columns,
)
from faircut.read.engines import dates
from faircut.read.engines.aggregation import FEW_ENTRIES, MOST_ENTRIES, Aggregation, SqlColumns
from faircut.read.engines.binning import Engine, count_in_bins, count_unbinned
from faircut.read.formats.table import HEAD_ROWS
from faircut.read.formulas import formula_columns, formula_numbers
from faircut.read.grid import Grid
from faircut.read.options import ReadOptions
from faircut.read.periods import periods_of, with_periods
from faircut.read.quantiles import TOO_MANY_FOR_QUANTILES, with_quantile_bins
from faircut.read.raw_values import check_numbers, most_raw_values, too_many
from faircut.read.summed_rows import may_hold_totals, refuse_named_totals
from faircut.values.cells import BLANK, CellError
from faircut.values.numbers import Notation, read_numbers
from faircut.values.periods import MOST_DATES, Periods

PLACE = "In the Spark DataFrame"
SQL = Spark()
_MOST_UNPARSED = 1_000  # Python parses up to this many different texts of one column.
_NUMERIC = ("boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "decimal")


def spark_frame(data: Any) -> Any:
    """Return the Spark DataFrame, unwrapping it from the pandas API on Spark if needed."""
    frame = data.to_spark() if hasattr(type(data), "to_spark") else data
    if not hasattr(type(frame), "selectExpr"):
        raise InputError("From Spark, pass a DataFrame; got a {kind}.", kind=type(data).__name__)
    return frame


def fetch(frame: Any, limit: int) -> dict[str, Any] | None:
    """Bring a frame's columns to the driver, or return None if it has more than `limit` rows."""
    rows = frame.limit(limit + 1).collect()
    if len(rows) > limit:
        return None
    columns = zip(*rows, strict=True) if rows else [()] * len(frame.dtypes)
    pairs = zip(frame.dtypes, columns, strict=True)
    return {name: _as_column(cells, kind) for (name, kind), cells in pairs}


def _as_column(cells: Sequence[Any], kind: str) -> Any:
    if kind == "timestamp":  # Spark gives an instant as the driver's local time, with no zone.
        return [cell and cell.astimezone(UTC) for cell in cells]
    floats = {"float": np.float32, "double": np.float64}
    return np.array(cells, floats[kind]) if kind in floats else list(cells)


class SparkColumns(SqlColumns):
    """`frame` holds the columns under the names c0, c1..., so that no name needs quoting."""

    def __init__(self, frame: Any, names: Sequence[str], notation: Notation) -> None:
        self.frame = frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))
        self._positions = find_columns(frame.columns, names, agree=self._agree)
        self._kinds = {name: frame.dtypes[at][1] for name, at in self._positions.items()}
        self._notation = notation
        self._texts: list[str] = []
        for name, kind in self._kinds.items():
            if "<" in kind or kind == "vector":
                raise InputError(
                    "Column {column!r} holds {kind}, not single values. From a vector of "
                    "probabilities, take the positive class: vector_to_array(column)[1].",
                    column=name,
                    kind=kind[:60],
                )

    def add_formulas(self, layout: Layout) -> None:
        if not layout.formulas:
            return
        operands, values = formula_columns(layout, SQL, self.number)
        own = self.frame.columns
        named = [f"{sql} AS c{at}" for at, sql in enumerate(values, len(own))]
        self.frame = self.frame.selectExpr("*", *operands).selectExpr(*own, *named)
        self._positions |= {name: at for at, name in enumerate(layout.formulas, len(own))}
        self._kinds |= dict.fromkeys(layout.formulas, "double")

    def cause_of(self, error: CellError, layout: Layout) -> CellError:
        """Fetch a row in which a formula has no value, so that Python can say why."""
        value, behind = self.raw(error.column), columns_behind(layout, error.column)
        failed = f"{value} IS NULL" if error.problem == BLANK else f"NOT {SQL.is_finite(value)}"
        selected = [f"{self.number(name)} AS n{at}" for at, name in enumerate(behind)]
        row = fetch(self.frame.where(failed).selectExpr(*selected).limit(1), 1) or {}
        formula = parse_formula(layout.formulas[error.column])
        try:
            formula_numbers(
                formula, dict(zip(behind, row.values(), strict=True)), Notation(), False
            )
        except CellError as cause:
            return cause
        return error

    @property
    def notation(self) -> Notation:
        return self._notation

    def _agree(self, one: int, other: int) -> bool:
        texts = [SQL.as_text(f"c{at}") for at in (one, other)]
        return bool(self.frame.where(f"NOT ({' <=> '.join(texts)})").isEmpty())

    def is_float32(self, name: str | None) -> bool:
        return name is not None and self._kinds[name] == "float"

    def raw(self, name: str) -> str:
        column = f"c{self._positions[name]}"
        native = self._is_numeric(name) or self._kinds[name].startswith("timestamp")
        return column if native else SQL.as_text(column)

    def double(self, name: str, unknown: Sequence[str]) -> str:
        if self._is_numeric(name):
            return f"nanvl(CAST({self.raw(name)} AS DOUBLE), NULL)"
        return self._parsed(name, unknown)

    def refuse_ambiguity(self) -> None:
        """Refuse `1.234` if other cells turned out to have decimal commas."""
        if self._notation.decimal is None and not self._notation.trusts_points:
            for name in self._texts:
                text = SQL.as_text(self.raw(name))
                ambiguous = SQL.matches(text, "^ *[-+]?[1-9][0-9]{0,2}[.][0-9]{3} *$")
                if row := self.frame.where(ambiguous).selectExpr(text).first():
                    self._notation.parse(row[0].strip(), name)
        self._notation.refuse_ambiguity()

    def name_periods(self, layout: Layout, form: str | None) -> Periods:
        """Replace each date by the name of its period."""
        (name,) = layout.period
        column = f"c{self._positions[name]}"
        days = self.frame.withColumn(
            "day", F.expr(dates.spark_day_sql(column, self._kinds[name], layout))
        )

        def listed(rows: int | None) -> list[str]:
            found = (days if rows is None else days.limit(rows)).select("day").dropna().distinct()
            return sorted(row.day for row in found.limit(MOST_DATES + 1).collect())

        values = dates.few_values(listed)
        periods = periods_of(values, layout, form)
        pairs = json.dumps(dict(zip(values, periods.names, strict=True)))
        # A join, because Spark searches a map from its start for every row.
        table = self.frame.sparkSession.range(1).select(
            F.explode(F.from_json(F.lit(pairs), "map<string,string>")).alias("day", column)
        )
        self.frame = days.drop(column).join(F.broadcast(table), "day", "left")
        self._kinds[name] = "string"
        return periods

    def _is_numeric(self, name: str) -> bool:
        return self._kinds[name].partition("(")[0] in _NUMERIC

    def _parsed(self, name: str, unknown: Sequence[str]) -> str:
        """Spark reads the plain numbers. The other texts are read here, once each."""
        self._texts.append(name)
        text, mark = SQL.as_text(self.raw(name)), self._notation.decimal or "."
        digits = f"([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]{{1,4}})?"
        is_plain = SQL.matches(text, rf"^ *[-+]?{digits} *\\z")
        others = self.frame.where(f"NOT {is_plain}").selectExpr(f"{text} AS text").distinct()
        odd = sorted(row.text for row in others.limit(_MOST_UNPARSED + 1).collect())
        values = read_numbers(odd, name, self._notation, unknown)[0].tolist()
        if len(odd) > _MOST_UNPARSED:
            raise InputError(
                "Column {column!r} is text with over {limit:,} numbers that are not plain. Cast "
                "it to a numeric type, or for decimal commas pass --decimal=','.",
                column=name,
                limit=_MOST_UNPARSED,
            )
        known = [
            f"{SQL.text(cell)}, {SQL.number(value)}"
            for cell, value in zip(odd, values, strict=True)
            if not math.isnan(value)
        ]
        looked_up = f"try_element_at(map({', '.join(known)}), {text})" if known else "NULL"
        plain = SQL.as_double(f"replace({text}, ',', '.')")
        return f"CASE WHEN {is_plain} THEN {plain} ELSE {looked_up} END"


def read_spark(frame: Any, layout: Layout, options: ReadOptions) -> Tally:
    frame = spark_frame(frame)
    if frame.isStreaming:
        raise InputError("A stream has no end to count to. Tally each batch, and add the tallies.")
    notation = Notation(options.decimal, missing=layout.missing)
    columns = SparkColumns(frame, source_columns(layout), notation)
    if may_hold_totals(layout, options) and frame.dtypes[0][1] == "string":
        refuse_named_totals(row.c0 for row in columns.frame.select("c0").take(HEAD_ROWS))
    try:
        columns.add_formulas(layout)
        periods = columns.name_periods(layout, options.date_format) if layout.period else None
        tally = _count(columns, layout, notation, options)
    except CellError as error:
        cause = columns.cause_of(error, layout) if error.column in layout.formulas else error
        raise cause.at(0, PLACE) from None  # Spark's rows have no numbers.
    return with_periods(tally, periods) if periods else tally


def _count(columns: SparkColumns, asked: Layout, notation: Notation, options: ReadOptions) -> Tally:
    numbers = {name: columns.number(name) for name in number_columns(asked)}
    weight = numbers.get(people_column(asked) or "", "1")
    layout = with_quantile_bins(asked, lambda name: _people_by(columns, name, weight), notation)
    rows = columns.frame.selectExpr(*columns.select(layout, numbers.values()))
    columns.refuse_ambiguity()
    float32 = columns.is_float32(layout.score)

    def ask(grid: Grid | None, condition: str) -> Answer | None:
        aggregation = Aggregation(layout, grid)
        group_by, measures = (
            [F.expr(sql).alias(name) for name, sql in named.items()]
            for named in (aggregation.group_by(), aggregation.measures())
        )
        return fetch(rows.where(condition).groupBy(*group_by).agg(*measures), MOST_ENTRIES)

    def tally(grid: Grid | None, answer: Answer) -> Tally:
        return Aggregation(layout, grid).tally(answer, float32, options.drop_missing)

    engine = Engine(ask, tally)
    few = not options.focus and (
        _estimate_entries(rows, layout) <= FEW_ENTRIES or layout.score is None
    )
    exact = count_unbinned(engine, layout) if few else None
    return exact or count_in_bins(engine, options, float32)


def _estimate_entries(rows: Any, layout: Layout) -> int:
    """Estimate the rows of an unbinned answer, and refuse bad columns before any shuffle."""
    keys = {name: f"k{at}" for at, name in enumerate(key_columns(layout))}
    numbers = {name: f"n{at}" for at, name in enumerate(number_columns(layout))}
    entry = [*keys.values(), *(["n0"] if layout.score else [])]
    found = rows.selectExpr(
        "count(*) AS size",
        f"approx_count_distinct(xxhash64({', '.join(entry)})) AS entries",
        *(f"approx_count_distinct({key}) AS {key}" for key in keys.values()),
        *(f"array(min({number}), max({number})) AS {number}" for number in numbers.values()),
    ).first()
    if not found["size"]:
        raise InputError("The data have no rows.")
    for name, key in keys.items():
        if found[key] > most_raw_values(layout, name):
            raise too_many(layout, [name])
    for name, number in numbers.items():
        check_numbers(layout, name, read_numbers(found[number], name)[0])
    return int(min(found["size"], found["entries"]))


def _people_by(columns: SparkColumns, name: str, weight: str) -> tuple[object, Floats]:
    values = columns.frame.groupBy(F.expr(columns.raw(name)).alias("value"))
    found = fetch(values.agg(F.expr(f"sum({weight})").alias("people")), FEW_ENTRIES)
    if found is None:
        raise InputError(TOO_MANY_FOR_QUANTILES, column=name, limit=FEW_ENTRIES)
    return found["value"], read_numbers(found["people"], name)[0]
