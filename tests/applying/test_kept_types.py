"""`apply` gives back the index, the types and the width that it was given."""

import datetime
import os

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from policies import policy_of

import faircut
from faircut import InputError

SINGLE = policy_of(score="s", group=())
FRAME = pd.DataFrame(
    {
        "s": np.float32([0.9, 0.1]),
        "wait": pd.to_timedelta([1, 2], unit="D"),
        "month": pd.period_range("2026-01", periods=2, freq="M"),
        "band": pd.interval_range(0, 2),
        "grade": pd.Categorical(["b", "a"], ["b", "a", "c"], ordered=True),
        "at": pd.date_range("2026-01-01", periods=2, tz="Asia/Tokyo"),
        "n": pd.array([1, None], "Int16"),
    },
    index=pd.Index(["x", "y"], name="person"),
)


def test_a_frame_comes_back_with_its_index_and_types():
    pd.testing.assert_frame_equal(faircut.apply(SINGLE, FRAME), FRAME.assign(decision=[1, 0]))


@pytest.mark.parametrize("given", ["frame", "parquet", "feather"])
def test_parquet_keeps_what_pandas_stored(given, tmp_path):
    FRAME.to_parquet(tmp_path / "parquet")
    FRAME.to_feather(tmp_path / "feather")
    faircut.apply(
        SINGLE, FRAME if given == "frame" else tmp_path / given, out=tmp_path / "o.parquet"
    )
    written = pd.read_parquet(tmp_path / "o.parquet")
    assert written.pop("decision").tolist() == [1, 0]
    pd.testing.assert_frame_equal(written, pd.read_parquet(tmp_path / "parquet"))


def test_a_list_of_columns_in_the_metadata_cannot_hide_the_decision(tmp_path):
    table = pa.table({"s": [0.9]}, metadata={"org.apache.spark.sql.parquet.row.metadata": "{}"})
    pq.write_table(table, tmp_path / "t")
    faircut.apply(SINGLE, tmp_path / "t", out=tmp_path / "o.parquet")
    assert not pq.read_schema(tmp_path / "o.parquet").metadata


@pytest.mark.parametrize("column", ["wait", "month", "band", "polars"])
def test_a_type_that_only_arrow_describes_is_kept(column, tmp_path):
    if column == "polars":
        pl.DataFrame({"s": [0.5], "x": [datetime.timedelta(1)]}).write_parquet(tmp_path / "t")
    else:
        FRAME[["s", column]].to_parquet(tmp_path / "t")
    faircut.apply(SINGLE, tmp_path / "t", out=tmp_path / "o.parquet")
    written = pq.read_table(tmp_path / "o.parquet").drop_columns("decision")
    assert written.equals(pq.read_table(tmp_path / "t"))


@pytest.mark.parametrize(
    ("index", "header"),
    [
        (pd.Index([7, 8], name="person"), "person,s,decision"),
        (pd.Index(["x", "y"]), ",s,decision"),
        (pd.MultiIndex.from_tuples([(1, 2), (1, 3)], names=["a", "b"]), "a,b,s,decision"),
        (pd.Index([4, 9]), "s,decision"),
    ],
)
def test_csv_keeps_an_index_that_is_more_than_row_numbers(index, header, tmp_path):
    faircut.apply(SINGLE, pd.DataFrame({"s": [0.9, 0.1]}, index), out=tmp_path / "o.csv")
    assert (tmp_path / "o.csv").read_text().splitlines()[0] == header


def test_a_record_batch_stays_one(tmp_path):
    decided = faircut.apply(SINGLE, pa.record_batch({"s": [0.9, 0.1]}), out=tmp_path / "o.parquet")
    assert decided.equals(pa.record_batch({"s": [0.9, 0.1], "decision": [1, 0]}))
    assert pq.read_table(tmp_path / "o.parquet").to_pydict() == decided.to_pydict()


def test_a_type_that_csv_cannot_hold_is_a_clear_error(tmp_path):
    with pytest.raises(InputError, match=r"Cannot write .*o\.csv"):
        faircut.apply(SINGLE, pl.DataFrame({"s": [0.9], "x": [[1]]}), out=tmp_path / "o.csv")
    assert os.listdir(tmp_path) == []


def test_a_wide_table_is_written_in_short_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr("faircut.read.limits.GROUP_CELLS", 120 * 2048)
    values = np.random.default_rng(0).random(7000)
    table = pa.table({"s": values} | {f"x{at}": values + at for at in range(119)})
    pq.write_table(table, tmp_path / "t")
    faircut.apply(SINGLE, tmp_path / "t", out=tmp_path / "o.parquet")
    written = pq.ParquetFile(tmp_path / "o.parquet")
    assert written.num_row_groups == 4
    assert written.read().drop_columns("decision").equals(table)
    assert (written.read()["decision"].to_numpy() == (values >= 0.5)).all()
