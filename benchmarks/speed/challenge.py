"""`challenge` against one `optimize` of the same rows, and its memory on a large file."""

import os
from pathlib import Path

import numpy as np

from benchmarks.speed.harness import WORK, run, table

ROWS, CHALLENGERS = 1_000_000, 20
LARGE_ROWS, LARGE_CHALLENGERS = int(os.environ.get("FAIRCUT_BENCH_ROWS", 100_000_000)), 3
ASKED = {"label": "label", "score": "score", "group": "group", "payoff": "tp=300,fp=-700"}
LIMIT = "impact_ratio=0.5"
_ROWS_AT_ONCE = 1_000_000


def _names(challengers):
    return [f"challenger_{at}" for at in range(challengers)]


def save_parquet(path, rows, challengers):
    """Each challenger takes more of the difference between the groups out of the score."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from benchmarks.speed.synthetic import _draw, group_names

    def part(start):
        random, size = np.random.default_rng(start), min(_ROWS_AT_ONCE, rows - start)
        label, score, group = _draw(random, size, 4, 0, 1.3)
        columns = {"label": label, "score": score, "group": pa.array(group_names()).take(group)}
        for at, name in enumerate(_names(challengers), 1):
            shift = 0.1 * at / challengers * (group - 1.5) + random.normal(0, 0.1, size)
            columns[name] = score / (score + (1 - score) * np.exp(shift))
        return pa.table(columns)

    def save():
        with pq.ParquetWriter(path, part(rows).schema, use_dictionary=["label", "group"]) as file:
            for start in range(0, rows, _ROWS_AT_ONCE):
                file.write_table(part(start))

    return save


def _data(path, in_memory):
    import pyarrow.parquet as pq

    return pq.read_table(path, read_dictionary=["group"]) if in_memory else path


def optimize(path, in_memory):
    import faircut

    data = _data(path, in_memory)
    return lambda: faircut.optimize(data, require=LIMIT, **ASKED).profit


def challenge(path, in_memory, challengers, **options):
    import faircut

    data, names = _data(path, in_memory), _names(challengers)

    def call():
        found = faircut.challenge(data, challenger=names, time_limit=3600, **ASKED, **options)
        candidates = found.to_dict()["candidates"]
        judged = all(one["held_out_status"] == "done" for one in candidates if one["profit"])
        return {"profit": candidates[0]["profit"], "judged": judged, "finding": found.finding}

    return call


def against_optimize():
    WORK.mkdir(exist_ok=True)
    path = str(WORK / "synthetic-challengers.parquet")
    run("challenge:save_parquet", path=path, rows=ROWS, challengers=CHALLENGERS, repeats=1)
    rows, agreed = [], True
    for source, in_memory in (("Parquet", False), ("An Arrow table", True)):
        data = {"path": path, "in_memory": in_memory, "repeats": 3}
        once = run("challenge:optimize", **data)
        for aim, require in (("within a limit", LIMIT), ("within the tolerance", None)):
            found = run("challenge:challenge", challengers=CHALLENGERS, require=require, **data)
            agreed &= found.answer["judged"] and (
                not require or found.answer["profit"] == once.answer
            )
            figures = [f"{one.seconds:.3g}" for one in (once, found)]
            ratio = f"{found.seconds / once.seconds:.1f}"
            rows.append([f"{source}, {aim}", *figures, ratio, f"{found.megabytes:,.0f}"])
    Path(path).unlink()
    header = ["From", "Optimize, seconds", "Challenge, seconds", "Ratio", "Challenge's peak MB"]
    table(f"{CHALLENGERS} challengers on {ROWS:,} rows", header, rows)
    return by_segment() and agreed


def many_groups():
    import faircut

    random, size = np.random.default_rng(0), 20_000
    group = random.integers(50, size=size)
    odds = np.exp(1 + 1.5 * random.normal(0.01 * group))
    noisy = odds * random.lognormal(0, 0.75, size)
    data = {"group": group, "segment": random.integers(8, size=size), "score": noisy / (1 + noisy)}
    data["label"] = random.random(size) < odds / (1 + odds)

    def call():
        found = faircut.challenge(data, segment="segment", threshold=0.7, **ASKED).to_dict()
        return all(candidate["held_out_status"] == "done" for candidate in found["candidates"])

    return call


def by_segment():
    found = run("challenge:many_groups", repeats=1)
    title = "A challenge of 20,000 rows with 50 groups and 8 segments"
    table(title, ["Seconds", "Peak MB"], [[f"{found.seconds:.3g}", f"{found.megabytes:,.0f}"]])
    return found.answer


def large():
    WORK.mkdir(exist_ok=True)
    path = WORK / "synthetic-challengers.parquet"
    data = {"path": str(path), "challengers": LARGE_CHALLENGERS, "repeats": 1}
    run("challenge:save_parquet", rows=LARGE_ROWS, **data)
    found = run("challenge:challenge", in_memory=False, blend=True, **data)
    figures = [path.stat().st_size / 1e6, found.seconds, found.megabytes]
    path.unlink()
    title = f"{LARGE_CHALLENGERS} challengers and a blend on {LARGE_ROWS:,} Parquet rows"
    table(title, ["File, MB", "Seconds", "Peak MB"], [[f"{one:,.0f}" for one in figures]])
    return found.answer["judged"]
