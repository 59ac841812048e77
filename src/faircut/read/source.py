"""Count any data that faircut accepts into a Tally. `read_tally` is the way in."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from faircut.core.arrays import are_whole
from faircut.core.conditions import parse_condition
from faircut.core.counts.layout import Layout, Remainder
from faircut.core.counts.standing import OPEN
from faircut.core.counts.tally import Tally
from faircut.core.counts.tally_file import read_stored_tally
from faircut.core.errors import InputError, unknown_name
from faircut.core.messages import Note
from faircut.core.missing import blanks_of, refuse_codes
from faircut.read.chosen import JOIN_IN_ENGINE, ChosenRows, with_absent_texts
from faircut.read.columns import (
    all_columns,
    check_roles,
    columns_behind,
    count_matches,
    number_columns,
    shown_columns,
    source_columns,
    with_formulas,
    without_absent,
)
from faircut.read.counting import count_dataset
from faircut.read.formats.files import given_paths, list_files, path_of, sources_of, unchanged
from faircut.read.formats.frames import WithColumns
from faircut.read.options import FirstReading, ReadOptions
from faircut.read.rows import notation_of
from faircut.read.saved_tallies import check_recounts, select_from_tally
from faircut.read.survey import as_counted, with_quantile_notes
from faircut.read.totals import refuse_group_of_totals, refuse_named_totals, refuse_unnamed_totals
from faircut.values.cells import library
from faircut.values.numbers import number_or_none

__all__ = ["ReadOptions", "can_reread", "describe", "given_paths", "input_paths", "read_tally"]


def input_paths(data: object) -> list[Path]:
    """List the files and folders that an output must not replace."""
    return [path_of(path) for path in given_paths(data) if os.fspath(path) != "-"]


def describe(data: object) -> str:
    """Name the data briefly for reports, without folders."""
    sources = sources_of(data)
    if isinstance(data, WithColumns):
        return describe(data.table)
    if sources is None:
        kinds = {"pandas": "pandas", "polars": "Polars", "pyarrow": "Arrow", "pyspark": "Spark"}
        if library(data) == "duckdb":
            return "a DuckDB relation"
        return f"{kinds[library(data)]} data" if library(data) in kinds else "arrays"
    names = [
        "a tally" if isinstance(item, Tally) else Path(item).absolute().name for item in sources
    ]
    names = ["standard input" if name == "-" else name for name in names]
    return ", ".join(names) if len(names) < 4 else f"{names[0]} and {len(names) - 1:,} more"


def can_reread(data: object) -> bool:
    """Say whether the data can be read again, to count binned scores more finely."""
    sources = sources_of(data)
    if sources is None:
        return True
    paths = input_paths(data)
    if len(paths) < len(sources) or not all(path.is_file() or path.is_dir() for path in paths):
        return False
    with ExitStack() as scratch:
        return not any(file.is_tally for file in list_files(paths, scratch))


def read_tally(data: Any, layout: Layout, options: ReadOptions) -> Tally:
    """Count the data. A saved tally or quantile bins may add to the layout of the result."""
    tally = _read(data, layout, options)
    used, ends = source_columns(tally.layout), tally.remainder.ends
    used += options.coded.layout.bins if options.coded else ()
    used += parse_condition(tally.layout.where).columns if tally.layout.where else ()
    ends = {name: ends[name] for name in ends if count_matches(used, [name])}
    refuse_codes(ends, tally.layout.missing)
    if not (tally.standing(OPEN).any() or options.to_keep):
        raise InputError(
            "Nobody is left for the score to decide: everybody fails --eligible or has no score."
        )
    if tally.layout.count_selected:
        _refuse_rates(tally)
    return tally if tally.rows.repeated or options.to_keep else tally.without_replicates()


def _refuse_rates(tally: Tally) -> None:
    packed, layout = tally.packed, tally.layout
    if count_matches(columns_behind(layout, str(layout.count_selected)), [str(layout.count)]):
        return  # It is worked out from the count, and a rate may well have been rounded.
    people = packed.levels.people.sum(axis=0)
    applied, selected = packed.totals(people), packed.totals(people * packed.levels.score)
    if are_whole(applied.round(6)) and not are_whole(selected.round(6)):
        raise InputError(
            "Column {column!r} holds fractions of people, which look like rates. Give "
            "--count-selected how many were selected. If that is a fraction, give the selected and "
            "the others a row each, with --decision and --count.",
            column=tally.layout.count_selected,
        )


def _read(data: Any, layout: Layout, options: ReadOptions) -> Tally:
    sources = sources_of(data)
    options = replace(options, first=options.readings.setdefault(id(data), FirstReading()))
    if sources == []:
        raise InputError("The list of data is empty.")
    paths = [*given_paths(data), *given_paths(options.join)]
    with ExitStack() as scratch, unchanged(paths, options.stamps):
        if sources is None:
            return _counted(data, layout, options, scratch).counting_people()
        files = list_files(given_paths(data), scratch)
        tallies = [item for item in sources if isinstance(item, Tally)]
        tallies += [
            Tally(*read_stored_tally(file.path, file.name)) for file in files if file.is_tally
        ]
        if tallies and options.coded:
            raise InputError("A scan needs the rows, and a tally cannot stand in for them.")
        recounts = check_recounts(tallies)
        tallies = [select_from_tally(tally, layout, options) for tally in tallies]
        if tables := [file for file in files if not file.is_tally]:
            layout = as_counted(tallies[0].layout) if tallies else layout
            tallies.append(_counted(tables, layout, options, scratch))
        elif options.join is not None:
            raise InputError("A tally holds no rows to match. Give --join when you count the data.")
    total = _total(tallies)
    return replace(total, notes=(*total.notes, *recounts)).with_true_notes().counting_people()


def _counted(data: Any, layout: Layout, options: ReadOptions, scratch: ExitStack) -> Tally:
    tally = _count_rows(data, layout, options, scratch)
    if options.may_hold_totals(tally.layout):
        refuse_unnamed_totals(tally)
        refuse_group_of_totals(tally)
    if tally.rows.where and tally.rows.where.blank and (tally.layout.group or layout.period):
        tally = _with_blanks_dropped(tally, data, options, scratch)
    return with_quantile_notes(tally, layout)


def _with_blanks_dropped(
    tally: Tally, data: Any, options: ReadOptions, scratch: ExitStack
) -> Tally:
    """People for whom `where` is blank may belong, so a verdict must know whom they would join.

    Read as a decision, the condition drops just them, and so counts them by group and period.
    """
    held, where = tally.layout, str(tally.layout.where)
    kept = ("group", "membership", "period", "every", "count", "weight", "unknown", "missing")
    bins = {name: edges for name, edges in held.bins.items() if name in held.group}
    layout = Layout(
        decision=where, where=where, bins=bins, **{name: getattr(held, name) for name in kept}
    )
    again = replace(options, with_blanks=True, drop_missing=True, money=None, focus=())
    dropped = _count_rows(data, layout, again, scratch).remainder.dropped_in_periods
    note = Note(
        "where_is_blank",
        "Where a blank cell leaves --where open, the person counts as dropped, which can make a "
        "verdict inconclusive. If such people do not belong, add: and COLUMN is not blank.",
    )
    remainder = tally.remainder + Remainder(dropped_in_periods=dropped)
    return replace(tally, remainder=remainder, notes=(*tally.notes, note))


def _total(tallies: list[Tally]) -> Tally:
    """Add by halves, so that a year of daily tallies is not copied 365 times."""
    middle = len(tallies) // 2
    return _total(tallies[:middle]) + _total(tallies[middle:]) if middle else tallies[0]


def _fit_to_header(layout: Layout, options: ReadOptions, header: Sequence[str]) -> Layout:
    """Check the header for the expected columns, drop absent optional ones, and find formulas."""
    if [layout.score, layout.decision, layout.count_selected].count(None) != 2:
        raise InputError(
            "Name one column with --score or --decision. The data have: {columns:list}.",
            columns=shown_columns(header),
        )
    if layout.every and not layout.period:
        raise InputError("--every needs a column of dates. Name it with --date.")
    if missing := [name for name in options.expected if not count_matches(header, [name])]:
        raise unknown_name("column", missing[0], dict.fromkeys(header))
    layout = with_formulas(without_absent(layout, options.optional, header), options.money, header)
    check_roles(layout)
    _refuse_zero_for_all(layout)
    return layout


def _refuse_zero_for_all(layout: Layout) -> None:
    """A 0 may be the code of one column, but nearly any other column has real ones."""
    if 0 not in map(number_or_none, blanks_of(layout.missing, "")):
        return
    numbers = [name for name in (*number_columns(layout), *layout.bins) if name != layout.count]
    columns = {column for name in numbers for column in columns_behind(layout, name)}
    if len(columns) > 1:
        raise InputError(
            "--missing would make every 0 blank in {columns:few}. Name each column in which 0 "
            "stands for a blank, as in [[--missing COLUMN=0|missing='COLUMN=0']].",
            columns=sorted(map(repr, columns)),
        )


def _count_rows(data: Any, layout: Layout, options: ReadOptions, scratch: ExitStack) -> Tally:
    """Count a table in Python, or a list of files."""
    if library(data) == "pyspark":
        from faircut.read.spark import read_spark

        if options.join is not None:
            raise InputError(JOIN_IN_ENGINE, engine="Spark")
        return read_spark(data, _fit_to_header(layout, options, data.columns), options)
    needed, numbers = [], [*layout.bins]
    for counted in (layout, *options.ahead):
        numbers += number_columns(counted)
        for name in (*all_columns(counted), *options.expected):
            needed += [] if name in options.optional else columns_behind(counted, name)
    summed = tuple(name for name in number_columns(layout) if name != layout.score)
    options = replace(options, numbers=tuple(numbers), summed=summed)
    dataset = ChosenRows(data, needed, layout.where, options, scratch)
    layout = _fit_to_header(layout, options, dataset.header)
    for part in dataset.parts if options.may_hold_totals(layout) else ():
        refuse_named_totals(part.table.first_cells())
    dataset.prepare(notation_of(layout, options.decimal))
    if options.coded:
        layout = options.coded.read(dataset, layout)
    ahead = [_fit_to_header(other, options, dataset.header) for other in options.ahead]
    tally = count_dataset(dataset, layout, ahead)
    return with_absent_texts(replace(tally, rows=tally.rows + dataset.left_out()), dataset.notation)
