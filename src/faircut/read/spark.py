"""Count a Spark DataFrame into a Tally. The executors sum, and only sums reach the driver."""

import dataclasses
import json
import math
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from msgspec.structs import replace
from pyspark.sql import functions as F

from faircut.core.arrays import Floats
from faircut.core.conditions import parse_condition
from faircut.core.counts.ladder import PEOPLE
from faircut.core.counts.layout import Filtered, Layout
from faircut.core.counts.replicates import REPLICATES
from faircut.core.counts.standing import STANDING, STANDINGS
from faircut.core.counts.sums import Sum, sums_of
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.formula import Formula, check_columns, parse_formula
from faircut.core.missing import STORED_CODES, blanks_of, ends_of
from faircut.core.thresholds import Scale
from faircut.policy.sql.cells import formula_sql, id_text
from faircut.policy.sql.conditions import ConditionSql
from faircut.policy.sql.dialect import case
from faircut.policy.sql.engines import Spark
from faircut.read import limits
from faircut.read.chosen import none_chosen, with_absent_texts
from faircut.read.coded import FEW_NUMBERS, UNSCORED, CodedRows, RawBatch
from faircut.read.columns import (
    columns_behind,
    find_columns,
    key_columns,
    number_columns,
    people_column,
    source_columns,
)
from faircut.read.counting import refined_tally, replicate_grid
from faircut.read.counts import Counts, Levels, group_entries, selected_and_others
from faircut.read.entries import most_raw_values, raw_values, too_many, too_many_combinations
from faircut.read.formats.table import HEAD_ROWS
from faircut.read.grid import Grid, Span, choice_sql, literal
from faircut.read.options import ReadOptions
from faircut.read.people import NO_ID, REPLICATE, by_replicate, hash_sql
from faircut.read.rows import (
    NEARLY_WHOLE,
    check_numbers,
    check_selected,
    first_overlap,
    formula_values,
    notation_of,
    share_key,
)
from faircut.read.survey import TOO_MANY_FOR_QUANTILES, count_in_strata, with_periods
from faircut.read.totals import refuse_named_totals
from faircut.values.categories import range_members, read_categories, stored_edges
from faircut.values.cells import BLANK, CellError, RowError
from faircut.values.conditions import truth_of, who_fails
from faircut.values.dates import MOST_DATES, TIME_OF_DAY, Periods, read_periods
from faircut.values.numbers import (
    MOST_TEXTS,
    Notation,
    plain_number_pattern,
    read_numbers,
    two_readings_pattern,
)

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


class SparkColumns:
    """`frame` holds the columns under the names c0, c1..., so that no name needs quoting."""

    def __init__(self, frame: Any, names: Sequence[str], notation: Notation) -> None:
        self.frame = frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))
        self._positions = find_columns(frame.columns, names, agree=self._agree)
        self._kinds = {name: frame.dtypes[at][1] for name, at in self._positions.items()}
        self._notation, self._written = notation, names
        self._texts: list[str] = []
        self.numbers: dict[str, str] = {}  # This has the SQL of each column read as numbers.
        for name, kind in self._kinds.items():
            if "<" in kind or kind == "vector":
                raise InputError(
                    "Column {column!r} holds {kind}, not single values. From a vector of "
                    "probabilities, take the positive class: vector_to_array(column)[1].",
                    column=name,
                    kind=kind[:60],
                )

    def add_formulas(self, layout: Layout) -> None:
        """Add a column for each of the layout's formulas."""
        if not layout.formulas:
            return
        formulas = list(map(parse_formula, layout.formulas.values()))
        names = dict.fromkeys(name for formula in formulas for name in formula.columns)
        aliases = {name: f"operand_{at}" for at, name in enumerate(names)}
        operands = [f"{self.number(name)} AS {alias}" for name, alias in aliases.items()]
        values = [_formula_sql(formula, aliases) for formula in formulas]
        added = {
            name: _nearly_whole(sql) if name in (layout.count, layout.count_selected) else sql
            for name, sql in zip(layout.formulas, values, strict=True)
        }
        self._add(added, "double", operands)

    def _add(self, added: Mapping[str, str], kind: str, operands: Sequence[str] = ()) -> None:
        own = self.frame.columns
        named = [f"{sql} AS c{at}" for at, sql in enumerate(added.values(), len(own))]
        self.frame = self.frame.selectExpr("*", *operands).selectExpr(*own, *named)
        self._positions |= {name: at for at, name in enumerate(added, len(own))}
        self._kinds |= dict.fromkeys(added, kind)

    def add_conditions(self, layout: Layout) -> None:
        added = {name: f"CAST({self._truth(name)} AS INT)" for name in layout.conditions}
        self._add(added, "int")

    def add_standing(self, layout: Layout) -> None:
        place = f"2 * CAST({self.number(str(layout.score))} IS NULL AS INT)"
        if layout.eligible:
            rule, truth = parse_condition(layout.eligible), self._truth(layout.eligible)
            undecided = self.frame.where(f"{truth} IS NULL")
            who_fails(
                rule,
                self._first_row(undecided, rule.columns),
                Notation(missing=self._notation.missing),
            )
            place += f" + CAST(NOT {truth} AS INT)"
        arms = [(str(at), SQL.text(standing)) for at, standing in enumerate(STANDINGS)]
        self._add({STANDING: case(arms, of=place)}, "string")

    def _first_row(self, frame: Any, names: Collection[str]) -> dict[str, Any]:
        row = fetch(frame.select(*(f"c{self._positions[name]}" for name in names)).limit(1), 1)
        return dict(zip(names, (row or {}).values(), strict=True))

    def keep(self, where: str, with_blanks: bool) -> Filtered:
        """Keep the rows that meet a condition, and count the others."""
        truth = self._truth(where)
        rows = dict(self.frame.groupBy(F.expr(truth)).count().collect())
        if True not in rows:
            raise none_chosen(parse_condition(where), self._notation)
        for name, number in self.numbers.items():  # A code may be why a row is left out.
            ends = self.frame.selectExpr(_ends_sql(number)).first()[0]
            self._notation.watch(name, ends_of(np.array(ends, np.float64)))
        self.frame = self.frame.where(f"coalesce({truth}, {with_blanks})")
        return Filtered(where, rows.get(False, 0), rows.get(None, 0))

    def _truth(self, text: str) -> str:
        """Write a condition, once Python has refused any row in which it cannot be read."""
        condition, missing = parse_condition(text), self._notation.missing
        cells = {name: f"c{self._positions[name]}" for name in condition.columns}

        def parsed(name: str) -> str | None:
            number = self.number(name)  # Its codes are now watched.
            return None if self._is_numeric(name) else number

        sql = ConditionSql(SQL, condition, cells.__getitem__, missing, parsed)
        refused = self.frame.where(f"NOT {SQL.with_person(sql.fields, sql.readable)}")
        truth_of(condition, self._first_row(refused, cells), Notation(missing=missing))
        for name in condition.texts:
            held = fetch(self.frame.select(cells[name]).distinct(), MOST_TEXTS)
            blanks, _ = condition.blank_words(name, missing)
            for column in (held or {}).values():
                self._notation.saw(name, read_categories(column, name, unknown=blanks).names)
        return sql.expression()

    def cause_of(self, error: CellError, layout: Layout) -> RowError:
        """Fetch a row in which a formula has no value, so that Python can say why."""
        value, behind = self.raw(error.column), columns_behind(layout, error.column)
        failed = f"{value} IS NULL" if error.problem == BLANK else f"NOT {SQL.is_finite(value)}"
        selected = [f"{self.number(name)} AS n{at}" for at, name in enumerate(behind)]
        row = fetch(self.frame.where(failed).selectExpr(*selected).limit(1), 1) or {}
        alone = replace(
            layout, formulas={error.column: layout.formulas[error.column]}, score=error.column
        )
        try:
            formula_values(dict(zip(behind, row.values(), strict=True)), alone, Notation(), False)
        except RowError as cause:
            return cause
        return error

    def _agree(self, one: int, other: int) -> bool:
        texts = [SQL.as_text(f"c{at}") for at in (one, other)]
        return bool(self.frame.where(f"NOT ({' <=> '.join(texts)})").isEmpty())

    def is_float32(self, name: str | None) -> bool:
        return name is not None and self._kinds[name] == "float"

    def raw(self, name: str) -> str:
        column = f"c{self._positions[name]}"
        native = self._is_numeric(name) or self._kinds[name].startswith("timestamp")
        return column if native else SQL.as_text(column)

    def number(self, name: str, unknown: Sequence[str] = ()) -> str:
        """Return a double that is NULL where the cell is blank, NaN or one of `unknown`."""
        if name not in self._written:  # The result of a formula is no code and no blank.
            return self.raw(name)
        unknown = (*unknown, *blanks_of(self._notation.missing, "", name))
        number = f"nanvl(CAST({self.raw(name)} AS DOUBLE), NULL)"
        if not self._is_numeric(name):
            number = self._parsed(name, unknown)
        for code in self._notation.blank_codes(unknown):
            if abs(code) < 1e38:
                stored = float(np.float32(code)) if self.is_float32(name) else code
                number = f"nullif({number}, {literal(stored)})"
        self.numbers[name] = number
        return number

    def key(self, name: str, layout: Layout) -> str:
        """Return a raw value or, in a binned column, the number that represents its range."""
        if name == REPLICATE:
            return f"pmod({self._hashed(str(layout.id))}, {REPLICATES})"
        if not (edges := layout.bins.get(name)):
            return self.raw(name)
        number, members = self.number(name, layout.unknown), range_members(edges)
        cuts = stored_edges(edges, self.is_float32(name))
        member = choice_sql(number, cuts, list(map(literal, members)))
        finite = f"abs({number}) <= {literal(sys.float_info.max)}"
        return f"CASE WHEN {finite} THEN {member} ELSE {number} END"

    def count_ids(self, name: str) -> int:
        hashes = self.frame.selectExpr(f"{self._hashed(name)} AS id")
        people, blank = hashes.selectExpr("count(DISTINCT id)", "max(id IS NULL)").first()
        if blank:
            raise CellError(name, 0, "", NO_ID)
        return int(people)

    def _hashed(self, name: str) -> str:
        return hash_sql(id_text(SQL, f"c{self._positions[name]}"))

    def refuse_ambiguity(self) -> None:
        """Show the notation a `1.234` where it doubts one, and then a cell with a sure point."""
        notation, ambiguous = self._notation, two_readings_pattern(".")

        def show(name: str, pattern: str, unless: str = "^$") -> None:
            text = SQL.as_text(self.raw(name))
            chosen = f"{SQL.matches(text, pattern)} AND NOT {SQL.matches(text, unless)}"
            if row := self.frame.where(chosen).selectExpr(text).first():
                notation.parse(row[0].strip(), name)

        for name in self._texts:
            if notation.decimal is None and not notation.trusts_points(name):
                show(name, ambiguous)
        for name in self._texts:
            if notation.ambiguity and notation.wants_proof:
                show(name, "^ *[-+]?[0-9]*[.][0-9]+ *$", unless=ambiguous)
        self._notation.refuse_ambiguity()

    def name_periods(self, layout: Layout, form: str | None) -> Periods:
        """Replace each date by the name of its period."""
        (name,) = layout.period
        column = f"c{self._positions[name]}"
        days = self.frame.withColumn("day", F.expr(_day_sql(column, self._kinds[name], layout)))

        def listed(rows: int | None) -> list[str]:
            found = (days if rows is None else days.limit(rows)).select("day").dropna().distinct()
            return sorted(row.day for row in found.limit(MOST_DATES + 1).collect())

        values = listed(2 * MOST_DATES)  # A column of ids or of moments shows in its first rows.
        values = values if len(values) > MOST_DATES else listed(None)
        periods = read_periods(values, layout, form)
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
        is_plain = SQL.matches(text, plain_number_pattern(mark).removesuffix("$") + r"\\z")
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


def _day_sql(column: str, kind: str, layout: Layout) -> str:
    if kind == "timestamp":  # Spark would write it in the session's time zone.
        seconds = f"INTERVAL '1' SECOND * unix_seconds({column})"
        column = f"(TIMESTAMP_NTZ '1970-01-01 00:00:00' + {seconds})"
    if kind.startswith("timestamp") and layout.every:
        return f"CAST(CAST({column} AS DATE) AS STRING)"
    text = f"CAST({column} AS STRING)"
    if kind.startswith(("float", "double", "decimal")):  # Spark writes 20260331.0 as 2.0260331E7.
        whole = f"CAST(try_cast({column} AS BIGINT) AS STRING)"
        text = f"CASE WHEN {column} = try_cast({column} AS BIGINT) THEN {whole} ELSE {text} END"
        text = f"nullif({text}, 'NaN')"
    if not layout.every:
        return text
    # Drop a time of day, or a spreadsheet's fraction of a day. Short texts skip the patterns.
    day = f"regexp_replace({text}, '{TIME_OF_DAY}', '')"
    day = f"regexp_replace({day}, '^ *([3-7][0-9]{{4}})[.,][0-9]+ *$', '$1')"
    short = f"length({text}) <= 10 AND substr({text}, 6, 1) NOT IN ('.', ',')"
    return f"CASE WHEN {short} THEN {text} ELSE {day} END"


def _nearly_whole(value: str) -> str:
    is_near = f"abs({value} - rint({value})) <= {literal(NEARLY_WHOLE)} * rint({value})"
    return case([(is_near, f"rint({value})")], otherwise=value)


def _formula_sql(formula: Formula, operands: Mapping[str, str]) -> str:
    """The value is NULL where an operand is blank, and infinite where Python refuses the row."""
    own, value = [operands[name] for name in formula.columns], formula_sql(SQL, formula, operands)
    arms = [
        (" OR ".join(f"NOT {SQL.is_finite(operand)}" for operand in own), SQL.number(np.inf)),
        (" OR ".join(f"{operand} IS NULL" for operand in own), "NULL"),
        (SQL.is_finite(value), value),
    ]
    return case(arms, otherwise=SQL.number(np.inf))


def read_spark(frame: Any, layout: Layout, options: ReadOptions) -> Tally:
    frame = spark_frame(frame)
    if frame.isStreaming:
        raise InputError("A stream has no end to count to. Tally each batch, and add the tallies.")
    notation = notation_of(layout, options.decimal)
    names = source_columns(layout)
    if layout.where:
        check_columns(where := parse_condition(layout.where), frame.columns)
        names += where.columns
    columns = SparkColumns(frame, names, notation)
    if options.may_hold_totals(layout) and frame.dtypes[0][1] == "string":
        refuse_named_totals(row.c0 for row in columns.frame.select("c0").take(HEAD_ROWS))
    try:
        filtered = columns.keep(layout.where, options.with_blanks) if layout.where else None
        columns.add_formulas(layout)
        columns.add_conditions(layout)
        if layout.fixed:
            columns.add_standing(layout)
        periods = columns.name_periods(layout, options.date_format) if layout.period else None
        numbers = {name: columns.number(name) for name in number_columns(layout)}
        people_by = partial(_people_by, columns, numbers.get(people_column(layout) or "", "1"))
        if options.coded:
            layout = _code(options.coded, columns, layout, people_by, notation)
        count = partial(_count, columns, numbers, notation, options)
        tally = count_in_strata(layout, count, people_by, notation, options)
    except CellError as error:
        cause = columns.cause_of(error, layout) if error.column in layout.formulas else error
        raise cause.at(0, PLACE) from None  # Spark's rows have no numbers.
    tally = dataclasses.replace(tally, rows=dataclasses.replace(tally.rows, where=filtered))
    tally = with_absent_texts(tally, notation)
    return with_periods(tally, periods) if periods else tally


def _count(
    columns: SparkColumns,
    numbers: Mapping[str, str],
    notation: Notation,
    options: ReadOptions,
    layout: Layout,
) -> Tally:
    def rows_of(keyed: Layout) -> Any:
        frame = columns.frame
        if options.sample < 1:
            frame = frame.where(
                f"pmod({numbers[str(layout.score)]}, 1e0) < {literal(options.sample)}"
            )
        return frame.selectExpr(
            *(f"{columns.key(name, keyed)} AS k{at}" for at, name in enumerate(key_columns(keyed))),
            *(f"{sql} AS n{at}" for at, sql in enumerate(numbers.values())),
            *(f"{sql} AS x{at}" for at, sql in enumerate(columns.numbers.values())),
        )

    rows = rows_of(layout)
    columns.refuse_ambiguity()

    def count(grid: Grid | None, spans: Sequence[Span] = (), apart: bool = False) -> Counts | None:
        keyed = by_replicate(layout) if apart else layout
        tests = [
            f"coalesce(n0, 0e0) BETWEEN {literal(low)} AND {literal(high)}" for low, high in spans
        ]
        group_by, measures = (
            [F.expr(sql).alias(name) for name, sql in named.items()]
            for named in _query(keyed, grid)
        )
        chosen = rows_of(keyed) if apart else rows
        sums = chosen.where(" OR ".join(tests) or "TRUE").groupBy(*group_by).agg(*measures)
        answer = fetch(sums, limits.MOST_LEVELS)
        if answer is None or not answer["size"]:
            return None
        return _counts(answer, keyed, grid, columns.is_float32(layout.score))

    def finest(first: Grid, *, few: bool, apart: bool = False) -> Counts:
        counts, grid = count(None, (), apart) if few or layout.score is None else None, None
        if counts is None and layout.score is None:
            raise too_many_combinations(layout)
        while counts is None:
            grid = grid.coarser() if grid else first
            counts = count(grid, (), apart)
        return counts

    def first_count() -> Counts:
        entries = _survey(rows, layout, list(columns.numbers), notation)
        grid = Grid.exact_at(options.exact_at, options.fineness)
        counts = finest(grid, few=entries <= limits.FEW_LEVELS)
        if layout.id:
            people = columns.count_ids(layout.id)
            few = min(counts.entries.rows.sum(), entries * REPLICATES) <= limits.QUICK_ROWS
            replicated = finest(replicate_grid(grid, options), few=few, apart=True)
            counts = dataclasses.replace(counts, replicated=(replicated, people))
        return dataclasses.replace(counts, ends=notation.ends)

    return refined_tally(first_count, count, options)


def _code(
    coded: CodedRows,
    columns: SparkColumns,
    asked: Layout,
    people_by: Callable[[str], tuple[object, Floats]],
    notation: Notation,
) -> Layout:
    """The executors sum the rows that agree in every column, and the driver codes those sums."""
    sizes = [f"count(DISTINCT {columns.raw(name)})" for name in asked.group]
    found = zip(asked.group, columns.frame.selectExpr(*sizes).first(), strict=True)
    many = [name for name, size in found if size > FEW_NUMBERS]
    layout = coded.cut(asked, many, people_by, notation)
    numbers, state = {name: columns.number(name) for name in number_columns(layout)}, "0"
    if layout.score:
        bound = Scale(coded.reverse, columns.is_float32(layout.score)).boundary(coded.threshold)
        state = f"INT({numbers[layout.score]} {'<=' if coded.reverse else '>='} {literal(bound)})"
    blank = " OR ".join(f"{number} IS NULL" for number in numbers.values()) or "FALSE"
    names = key_columns(layout)
    keys = [columns.key(name, layout) for name in names]
    keys.append(case([(blank, str(UNSCORED))], otherwise=state))
    keys.append(f"coalesce({columns.key(REPLICATE, layout) if layout.id else 0}, 0)")
    addends = [
        f"coalesce(sum({_addend_sql(declared, numbers, people_column(layout))}), 0e0) AS s{at}"
        for at, declared in enumerate(sums_of(layout, binned=False))
    ]
    grouped = columns.frame.groupBy(*(F.expr(sql).alias(f"k{at}") for at, sql in enumerate(keys)))
    answer = grouped.agg(*map(F.expr, addends))

    def batch(rows: Sequence[Any]) -> RawBatch:
        pairs = zip(zip(*rows, strict=True), answer.dtypes, strict=True)
        cells = [_as_column(column, kind) for column, (_, kind) in pairs]
        raw = {name: raw_values(layout, name, cells[at]) for at, name in enumerate(names)}
        state, replicate = np.array(cells[len(names) : len(keys)], np.uint8)
        return raw, state, replicate, cells[len(keys) :], 0

    rows = answer.toLocalIterator()
    return coded.fill(map(batch, iter(lambda: list(islice(rows, limits.QUICK_ROWS)), [])))


def _query(layout: Layout, grid: Grid | None) -> tuple[dict[str, str], dict[str, str]]:
    """Return what to group by and what to measure, from the keys k0, k1... and numbers n0, n1..."""
    numbers = {name: f"n{at}" for at, name in enumerate(number_columns(layout))}
    filled = {name: f"coalesce({number}, 0e0)" for name, number in numbers.items()}
    group_by = {f"k{at}": f"k{at}" for at in range(len(key_columns(layout)))}
    measures = {"size": "count(*)"}
    for name, number in numbers.items():
        group_by[f"blank_{number}"] = f"{number} IS NULL"
        measures |= {f"low_{number}": f"min({number})", f"high_{number}": f"max({number})"}
        if name == layout.score:
            group_by["bin"] = grid.sql(filled[name]) if grid else number
    for at, declared in enumerate(sums_of(layout, binned=True)):
        measures[f"s{at}"] = f"sum({_addend_sql(declared, filled, people_column(layout))})"
    if layout.count_selected and layout.count:
        selected, count = numbers[layout.count_selected], numbers[layout.count]
        measures["selected"], measures["others"] = f"sum({selected})", f"sum({count} - {selected})"
        measures["excessive"] = f"max(CASE WHEN {selected} > {count} THEN {selected} END)"
    if shares := [filled[name] for name in layout.share_columns]:
        fraction = " OR ".join(f"({share} > 0 AND {share} < 1)" for share in shares)
        group_by["has_shares"] = f"{' + '.join(shares)} > 0"
        measures["total"] = f"max({' + '.join(shares)})"
        measures["fraction"] = f"max({fraction})"
    return group_by, measures


def _addend_sql(declared: Sum, numbers: Mapping[str, str], people: str | None) -> str:
    weight = numbers[people] if people else "1e0"
    weights = [weight] * declared.power or [f"CASE WHEN {weight} > 0 THEN 1e0 ELSE 0e0 END"]
    return " * ".join([*weights, *(numbers[name] for name in declared.columns)])


def _counts(answer: Mapping[str, Any], layout: Layout, grid: Grid | None, float32: bool) -> Counts:
    """Check the answer as rows are checked. Each of its rows is one level."""

    def floats(name: str) -> Floats:
        return read_numbers(answer[name], name)[0]

    ends, blanks = {}, {}
    for at, name in enumerate(number_columns(layout)):
        low, high = floats(f"low_n{at}"), floats(f"high_n{at}")
        check_numbers(layout, name, low)
        if (blank := check_numbers(layout, name, high)) is not None:
            blanks[name] = blank
        ends[name] = np.nan_to_num([low, high])
    names, rows, overlap = key_columns(layout), floats("size"), None
    keys = {name: raw_values(layout, name, answer[f"k{at}"]) for at, name in enumerate(names)}
    if made := layout.made_group:
        unknown = [blanks.pop(name, rows < 0) for name in made.columns]
        keys[made.name] = share_key(made, floats("total"), unknown)
        overlap = first_overlap(layout, floats("total"))
    sums = {key: floats(f"s{at}") for at, (key, *_) in enumerate(sums_of(layout, binned=True))}
    amounts = {name: ends[name] for name in layout.money}
    entries, entry = group_entries(len(rows), keys, blanks, amounts, rows, sums[PEOPLE])
    low, high = ends[layout.score] if layout.score else np.zeros((2, len(rows)))
    levels = Levels(entry, low, high, sums)
    if layout.count_selected:
        check_selected(layout, floats("excessive"), floats("excessive") > 0)
        levels = selected_and_others(entry, *np.nan_to_num([floats("selected"), floats("others")]))
    return Counts(layout, entries, levels, grid, float32, overlap, any(answer.get("fraction", ())))


def _survey(rows: Any, layout: Layout, watched: Sequence[str], notation: Notation) -> int:
    """Estimate the rows of an unbinned answer, and refuse bad columns before any shuffle.

    The notation learns the ends of the `watched` columns, which are x0, x1...
    """
    keys = {name: f"k{at}" for at, name in enumerate(key_columns(layout))}
    numbers = {name: f"n{at}" for at, name in enumerate(number_columns(layout))}
    entry = [*keys.values(), *(["n0"] if layout.score else [])]
    found = rows.selectExpr(
        "count(*) AS size",
        f"approx_count_distinct(xxhash64({', '.join(entry)})) AS entries",
        *(f"approx_count_distinct({key}) AS {key}" for key in keys.values()),
        *(f"array(min({number}), max({number})) AS {number}" for number in numbers.values()),
        *(f"{_ends_sql(f'x{at}')} AS x{at}" for at in range(len(watched))),
    ).first()
    if not found["size"]:
        raise InputError("The data have no rows.")
    for name, key in keys.items():
        if found[key] > most_raw_values(layout, name):
            raise too_many(layout, [name])
    for name, number in numbers.items():
        check_numbers(layout, name, read_numbers(found[number], name)[0])
    for at, name in enumerate(watched):
        notation.watch(name, ends_of(np.array(found[f"x{at}"], np.float64)))
    return int(min(found["size"], found["entries"]))


def _ends_sql(number: str) -> str:
    is_code = f"{number} IN ({', '.join(map(literal, STORED_CODES))})"
    rest = f"CASE WHEN abs({number}) < 99 OR NOT {is_code} THEN {number} END"
    return f"array(min({number}), max({number}), min({rest}), max({rest}))"


def _people_by(columns: SparkColumns, weight: str, name: str) -> tuple[object, Floats]:
    values = columns.frame.groupBy(F.expr(columns.raw(name)).alias("value"))
    found = fetch(values.agg(F.expr(f"sum({weight})").alias("people")), limits.FEW_LEVELS)
    if found is None:
        raise InputError(TOO_MANY_FOR_QUANTILES, column=name, limit=limits.FEW_LEVELS)
    return found["value"], read_numbers(found["people"], name)[0]
