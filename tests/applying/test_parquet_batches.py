"""Parquet, read in batches, must be decided as the same rows are in memory."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from awkward_text import GROUPS, POLICIES

import faircut
from faircut import InputError


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("faircut.read.formats.arrow.rows_per_group", lambda _: 12)


def awkward_table(chance):
    rows = range(chance.choice([1, 24, 72, 73, 101]))
    names = ["a", "b", *chance.sample([*GROUPS, None, "", "it's", "a\0"], chance.choice([2, 8]))]
    scores = [chance.choice([0.2, 0.3, 0.8, chance.random()]) for _ in rows]
    groups = pa.array(chance.choices(names, k=len(rows)), pa.string())
    ids = pa.array([chance.choice([0, -7, chance.getrandbits(60)]) for _ in rows])
    return pa.table(
        {
            "id": ids.cast(chance.choice(["int64", "string"])),
            "g": chance.choice([groups, groups.dictionary_encode()]),
            "s": pa.array(scores).cast(chance.choice(["float32", "float64", "string"])),
            "x": [chance.randrange(50) for _ in rows],
        }
    )


@pytest.mark.parametrize("kind", POLICIES)
def test_parquet_is_decided_as_a_table_in_memory(kind, tmp_path):
    chance, out = random.Random(kind), tmp_path / "out.parquet"
    for trial in range(3):
        table, paths = awkward_table(chance), []
        cut = chance.choice([0, chance.randrange(len(table))])
        for at, part in enumerate([table[:cut], table[cut:]] if trial == 2 else [table]):
            paths.append(tmp_path / f"{at}.parquet")
            pq.write_table(part, paths[-1], row_group_size=chance.choice([10, 1000]))
        expected = faircut.apply(POLICIES[kind], table, fallback=True)
        counts = faircut.apply(POLICIES[kind], paths, out=out, fallback=True)
        assert pq.read_table(out).to_pylist() == expected.to_pylist()
        assert counts["rows"] == len(table)
        assert counts["selected"] == sum(expected["decision"].to_pylist())


@pytest.mark.parametrize("sizes", [(5, 0, 30, 7), (3, 80, 2, 2), (72, 1, 50, 40)])
def test_the_files_of_a_folder_keep_their_order_and_their_folders_values(sizes, tmp_path):
    chance, rows = random.Random(0), []
    for at, (size, group) in enumerate(zip(sizes, ["a", "é", "b", "a"], strict=True)):
        scores = [chance.random() for _ in range(size)]
        table = pa.table({"s": pa.array(scores, "double"), "x": pa.array([at] * size, "int64")})
        (folder := tmp_path / "in" / f"day={at}" / f"g={group}").mkdir(parents=True)
        pq.write_table(table.select([1, 0] if at == 3 else [0, 1]), folder / "part.parquet")
        cutoff = {"a": 0.3, "é": 0.7, "b": 0.5}[group]
        rows += [(score, at, str(at), group, int(score >= cutoff)) for score in scores]
    out = tmp_path / "out.parquet"
    faircut.apply(POLICIES["per-group"], tmp_path / "in", out=out, fallback=True)
    assert [tuple(row.values()) for row in pq.read_table(out).to_pylist()] == rows


@pytest.mark.parametrize(
    ("column", "cell"),
    [("s", None), ("s", float("nan")), ("g", None), ("g", "unseen"), ("g", "#N/A"), ("id", None)],
)
def test_a_bad_last_row_is_refused_and_leaves_no_output(column, cell, tmp_path):
    columns = {"id": list(range(100)), "g": ["a"] * 100, "s": [0.5] * 100}
    columns[column][-1] = cell
    pq.write_table(pa.table(columns), path := tmp_path / "in.parquet", row_group_size=10)
    without_rule = column == "g" and cell != "#N/A"
    with pytest.raises(InputError, match="fallback" if without_rule else f"row 99.*'{column}'"):
        faircut.apply(POLICIES["randomized"], path, out=tmp_path / "out.parquet")
    assert list(tmp_path.iterdir()) == [path]
