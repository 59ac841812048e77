"""Many Parquet files, against the same rows in memory."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sizes import set_limits
from tables import by_group

import faircut
from faircut import InputError

COLUMNS = {"label": "y", "score": "s", "group": "g"}


def people(seed, rows=200):
    random = np.random.default_rng(seed)
    score = random.random(rows)
    outcome = (random.random(rows) < score).astype(int)
    return {"y": outcome, "s": score, "g": random.choice(["a", "b", "c"], rows)}


def joined(parts):
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def save(pairs, path):
    path.parent.mkdir(exist_ok=True)
    names, columns = zip(*pairs, strict=True)
    pq.write_table(pa.table(list(map(pa.array, columns)), names=names), path)
    return path


def after(*names):
    return lambda part: [*((name, 1 - part["s"]) for name in names), *part.items()]


STORED = {
    "alike": dict.items,
    "in another order": lambda part: reversed(part.items()),
    "in capitals": lambda part: [(name.upper(), it) for name, it in part.items()],
    "with narrower integers": lambda part: (part | {"y": part["y"].astype(np.int8)}).items(),
    "after a new column": after("extra"),
    "after a repeated name": after("extra", "extra", "s_1"),
    "twice": lambda part: [("S", part["s"]), *part.items()],
    "after file_index": after("file_index"),
}


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize("odd", [(0,), (2,), (1, 3)])
def test_each_file_gives_its_own_columns_however_it_stores_them(stored, odd, tmp_path):
    parts = [people(seed) for seed in range(4)]
    paths = [
        save(STORED[stored if at in odd else "alike"](part), tmp_path / f"{at}.parquet")
        for at, part in enumerate(parts)
    ]
    found, expected = (faircut.audit(data, **COLUMNS) for data in (paths, joined(parts)))
    assert by_group(found) == by_group(expected)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("stored", ["alike", "in capitals", "after file_index"])
@pytest.mark.parametrize("odd", [0, 2])
def test_each_file_takes_the_value_of_its_own_folder(stored, odd, tmp_path):
    parts = []
    for at, (group, rows) in enumerate({"a": 50, "b": 0, "c's": 70, "d": 90}.items()):
        part = people(at, rows)
        del part["g"]
        save(STORED[stored if at == odd else "alike"](part), tmp_path / f"g={group}" / "0.parquet")
        parts.append(part | {"g": np.full(rows, group)})
    found, expected = (faircut.audit(data, **COLUMNS) for data in (tmp_path, joined(parts)))
    assert by_group(found) == by_group(expected)


@pytest.mark.usefixtures("route")
def test_a_bad_cell_is_found_in_its_own_file(tmp_path):
    parts = [people(seed) for seed in range(3)]
    parts[2]["s"][7] = np.inf
    paths = [save(part.items(), tmp_path / f"{at}.parquet") for at, part in enumerate(parts)]
    with pytest.raises(InputError, match=r"2\.parquet.*row 7"):
        faircut.audit(paths, **COLUMNS)


@pytest.mark.usefixtures("route")
def test_a_float32_beside_other_scores_still_meets_its_threshold(tmp_path):
    kinds = {"a": np.float32, "b": np.float64, "c": str}
    parts = [{"s": np.array([0.82, 0.81], kind), "g": [name] * 2} for name, kind in kinds.items()]
    paths = [save(part.items(), tmp_path / f"{at}.parquet") for at, part in enumerate(parts)]
    found = faircut.audit(paths, score="s", group="g", threshold=0.82).to_dict()
    assert [group["selected"] for group in found["groups"]] == [1, 1, 1]


@pytest.mark.parametrize("given", [None, "month"])
def test_counting_needs_no_more_memory_for_more_files(given, tmp_path, monkeypatch):
    set_limits(monkeypatch, EXACT_ROWS=1000)
    part, files = people(0, 20_000), 100
    for at in range(files):
        name = f"part-{at:05}-0f8fad5b-d9cb-469f-a165-70867728950e.parquet"
        save(part.items(), tmp_path / f"month={'ab'[at % 2]}" / name)
    set_limits(monkeypatch, MOST_LEVELS=100_000, MOST_QUANTILE_VALUES=100_000)
    tracemalloc.start()
    found = faircut.audit(tmp_path, **COLUMNS, given=given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * files * 20_000  # Each row has 24 bytes.
    assert by_group(found) == by_group(faircut.audit(joined([part] * files), **COLUMNS))
