"""One synthetic table, in every format and container that faircut reads."""

import csv
import gzip
import json
import zipfile

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq


def loans(rows=240, seed=0):
    random = np.random.default_rng(seed)
    score = random.integers(1, 100, rows) / 100
    return {
        "id": [f"{number:05}" for number in range(rows)],
        "y": (random.random(rows) < score).astype(int).tolist(),
        "s": score.tolist(),
        "g": random.choice(["Zoë", "NA", "01", "1", None], rows).tolist(),
        "age": random.integers(18, 80, rows).tolist(),
        "amount": (random.integers(1, 4000, rows) / 4).tolist(),
    }


def awkward_loans():
    """A few loans, with a group whose name each writer of text must escape."""
    columns = loans(40)
    return columns | {"g": [{"01": '5" wide, "tall"'}.get(name, name) for name in columns["g"]]}


def rows_of(columns):
    return list(zip(*columns.values(), strict=True))


def as_csv(columns, path, **dialect):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([list(columns), *rows_of(columns)])
    return path


def as_gzip(columns, path):
    path.write_bytes(gzip.compress(as_csv(columns, path).read_bytes()))
    return path


def as_json_lines(columns, path):
    records = [dict(zip(columns, row, strict=True)) for row in rows_of(columns)]
    lines = [json.dumps({k: v for k, v in row.items() if v is not None}) for row in records]
    path.write_text("\n".join(lines) + "\n")
    return path


def as_workbook(sheets, path):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def as_parquet(columns, path):
    pq.write_table(pa.table(columns), path)
    return path


def halves(columns):
    middle = len(rows_of(columns)) // 2
    return [{k: v[part] for k, v in columns.items()} for part in (np.s_[:middle], np.s_[middle:])]


def as_partitions(columns, path):
    pq.write_to_dataset(pa.table(columns), path, partition_cols=["g"])
    return path


FILES = {
    "csv": as_csv,
    "tsv": lambda columns, path: as_csv(columns, path, delimiter="\t"),
    "gzip": as_gzip,
    "json lines": as_json_lines,
    "xlsx": lambda columns, path: as_workbook({"data": [list(columns), *rows_of(columns)]}, path),
    "parquet": as_parquet,
    "two parquet files": lambda columns, path: [
        as_parquet(half, path.with_name(f"half{at}")) for at, half in enumerate(halves(columns))
    ],
    "two csv files": lambda columns, path: [
        as_csv(dict(list(half.items())[::step]), path.with_name(f"half{step}"))
        for step, half in zip((1, -1), halves(columns), strict=True)
    ],
    "partitioned folder": as_partitions,
}
FRAMES = {
    "lists": dict,
    "numpy": lambda columns: {name: np.array(cells) for name, cells in columns.items()},
    "records": lambda columns: [dict(zip(columns, row, strict=True)) for row in rows_of(columns)],
    "pandas": pd.DataFrame,
    "pandas, nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas, arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas, categorical": lambda columns: pd.DataFrame(columns).astype("category"),
    "polars": pl.DataFrame,
    "polars, lazy": pl.LazyFrame,
    "arrow": pa.table,
    "duckdb": lambda columns: duckdb.connect().from_arrow(pa.table(columns)),
}
EVERY_SOURCE = [*FILES, *FRAMES]


def source(kind, columns, folder):
    return FILES[kind](columns, folder / "table") if kind in FILES else FRAMES[kind](columns)


def by_group(result):
    """Each group's tp, fp, fn and tn."""
    return {
        " / ".join(entry["group"].values()): tuple(entry[cell] for cell in ("tp", "fp", "fn", "tn"))
        for entry in result.to_dict()["groups"]
    }


def rewritten(path, entry, change):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, change(content.decode()) if name == entry else content)
    return path


def to_excel(frame, path, engine=None, **options):
    """pandas 2.1 puts the text of an ods cell where only a number may stand, so that is mended."""
    frame.to_excel(path, engine=engine, **options)
    if engine == "odf":
        wrong, right = '"string" office:value=', '"string" office:string-value='
        rewritten(path, "content.xml", lambda xml: xml.replace(wrong, right))
    return path
