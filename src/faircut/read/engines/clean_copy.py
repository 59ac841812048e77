"""Let Python read the cells that DuckDB might misread, and write DuckDB a clean copy."""

import csv
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from faircut.core.arrays import Floats
from faircut.core.counts.layout import Layout
from faircut.core.errors import InputError
from faircut.read import limits
from faircut.read.columns import all_columns, number_columns, people_column, source_columns
from faircut.read.engines.duckdb import Scan, ScanPart
from faircut.read.formats.dataset import Dataset
from faircut.read.formats.delimited import csv_sql
from faircut.read.formats.parquet import plain_sql
from faircut.read.formulas import with_formula_values
from faircut.read.quantiles import check_quantile_values
from faircut.read.raw_values import check_numbers, most_raw_values, too_many
from faircut.values.cells import CellError, cell_text
from faircut.values.distinct import distinct
from faircut.values.numbers import Notation, read_numbers, shortest_decimals
from faircut.values.periods import distinct_days


def people_by_value(dataset: Dataset, layout: Layout, name: str) -> tuple[object, Floats]:
    weight, notation = people_column(layout), dataset.notation
    totals: Counter[object] = Counter()
    for start, columns in dataset.batches([name] if weight is None else [name, weight]):
        try:
            found = distinct(columns[name], name)
            people = read_numbers(columns[weight], weight, replace(notation))[0] if weight else None
        except CellError as error:
            raise dataset.locate(error, start) from None
        amounts = np.bincount(found.codes, None if people is None else np.nan_to_num(people))
        for value, amount in zip(found.values, amounts.tolist(), strict=False):
            totals[value] += amount
        check_quantile_values(name, len(totals), limits.EXACT_ROWS)
    return list(totals), np.array(list(totals.values()), dtype=np.float64)


def scan_clean_copy(dataset: Dataset, layout: Layout) -> Scan:
    names, notation, workspace = all_columns(layout), dataset.notation, dataset.workspace
    numeric = {*number_columns(layout), *layout.bins}
    met: dict[str, set[str]] = {name: set() for name in names if name not in numeric}
    path = workspace.new_path()
    try:
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            # The first column keeps a row of blanks from looking like an empty line.
            writer = csv.writer(file)
            writer.writerow(range(len(names) + 1))
            for start, columns in dataset.batches(source_columns(layout)):
                ambiguity = notation.ambiguity
                try:
                    columns = with_formula_values(
                        columns, layout, notation, dataset.options.drop_missing
                    )
                    clean = [
                        _numbers(columns[name], name, layout, notation)
                        if name in numeric
                        else _texts(columns[name], name, layout, met[name])
                        for name in names
                    ]
                except CellError as error:
                    raise dataset.locate(error, start) from None
                if notation.ambiguity is not None and ambiguity is None:
                    notation.ambiguity = notation.ambiguity.at(start + notation.ambiguity.row)
                writer.writerows(zip([0] * len(clean[0]), *clean, strict=True))
        notation.refuse_ambiguity()
    except OSError as error:
        raise InputError(
            "Cannot write a temporary file: {reason}.", reason=error.strerror
        ) from None
    except CellError as error:
        raise dataset.locate(error) if error is notation.ambiguity else error from None
    kinds = {name: "DOUBLE" if name in numeric else "VARCHAR" for name in names}
    selected = ", ".join(
        f"{plain_sql(f'CAST(c{at + 1} AS {kinds[name]})', kinds[name])[0]} AS v{at}"
        for at, name in enumerate(names)
    )
    relation = workspace.connection.sql(f"SELECT {selected} FROM {csv_sql(path, len(names) + 1)}")
    return Scan(relation, [ScanPart(lambda: relation, dataset.locate)], kinds, dataset)


def _numbers(cells: Any, name: str, layout: Layout, notation: Notation) -> list[float]:
    unknown = () if name in number_columns(layout) else layout.unknown
    values, float32 = read_numbers(cells, name, notation, unknown)
    check_numbers(layout, name, values)
    return list(shortest_decimals(values, float32).tolist())


def _texts(cells: Any, name: str, layout: Layout, met: set[str]) -> list[str]:
    days = layout.every is not None and name in layout.period
    found = distinct_days(cells, name) if days else distinct(cells, name).occurring()
    texts = list(map(cell_text, found.values))
    met.update(() if days else texts)
    if len(met) > most_raw_values(layout, name):
        raise too_many(layout, [name])
    return list(map(texts.__getitem__, found.codes.tolist()))
