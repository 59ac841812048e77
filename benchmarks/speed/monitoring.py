"""`monitor` against one `audit` of the same rows."""

import os
from pathlib import Path

import numpy as np

from benchmarks.speed.harness import SPEED_UP, WORK, now_and_then, run, speed_up, table

ROWS = int(os.environ.get("FAIRCUT_BENCH_ROWS", 10_000_000))
ASKED = {"label": "label", "score": "score", "group": "group", "require": "impact_ratio=0.5"}
_ROWS_AT_ONCE = 2_000_000
_SECONDS = 1096 * 86_400  # three years


def save_dated_parquet(path, rows):
    """The rows are in no order of time, and nearly every timestamp is distinct."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from benchmarks.speed.synthetic import _draw, group_names

    def save():
        random, names, tables = np.random.default_rng(0), pa.array(group_names()), []
        for start in range(0, rows, _ROWS_AT_ONCE):
            size = min(_ROWS_AT_ONCE, rows - start)
            label, score, group = _draw(random, size, 4, 0, 1.3)
            when = np.datetime64("2023-01-01", "us") + random.integers(0, _SECONDS * 10**6, size)
            columns = {"label": label, "score": score, "group": names.take(group), "when": when}
            tables.append(pa.table(columns))
        pq.write_table(pa.concat_tables(tables), path)

    return save


def _data(path, in_memory):
    if not in_memory:
        return path
    import pyarrow.parquet as pq

    return pq.read_table(path, read_dictionary=["group"])


def audit(path, in_memory):
    import faircut

    data = _data(path, in_memory)

    def call():
        overall = faircut.audit(data, threshold=0.5, **ASKED).to_dict()["overall"]
        return [overall["n"], overall["tp"]]

    return call


def monitor(path, in_memory):
    import faircut

    data = _data(path, in_memory)

    def call():
        found = faircut.monitor(data, threshold=0.5, date="when", every="month", **ASKED).to_dict()
        return [sum(period[key] for period in found["periods"]) for key in ("n", "tp")]

    return call


def against_audit():
    WORK.mkdir(exist_ok=True)
    path = str(WORK / f"synthetic-dated-{ROWS}.parquet")
    run("monitoring:save_dated_parquet", path=path, rows=ROWS, repeats=1)
    rows, agreed = [], True
    for source, in_memory in (("Parquet", False), ("An Arrow table", True)):
        once, monthly = (
            run(f"monitoring:{command}", path=path, in_memory=in_memory, repeats=3)
            for command in ("audit", "monitor")
        )
        agreed &= once.answer == monthly.answer
        figures = [f"{one.seconds:.3g}" for one in (once, monthly)]
        ratio = f"{monthly.seconds / once.seconds:.2f}"
        rows.append([source, *figures, ratio, f"{monthly.megabytes:,.0f}"])
    Path(path).unlink()
    header = ["From", "Audit, seconds", "Monitor, seconds", "Ratio", "Monitor's peak MB"]
    table(f"Monitoring {ROWS:,} rows in 36 months", header, rows)
    return agreed


def _daily_rows():
    random = np.random.default_rng(0)
    score = random.random(20_000)
    return {
        "score": score,
        "label": (random.random(len(score)) < score) * 1,
        "group": random.integers(0, 50, len(score)).astype(str),
        "when": np.datetime64("2024-01-01") + random.integers(0, 730, len(score)),
    }


def daily():
    import faircut

    rows, asked = _daily_rows(), {**ASKED, "require": "impact_ratio=0.8"}

    def call():
        found = faircut.monitor(rows, threshold=0.5, date="when", every="day", **asked).to_dict()
        return [period["selected"] for period in found["periods"]]

    return call


def many_periods():
    rows, (timed, then) = _daily_rows(), now_and_then("monitoring:daily", repeats=1)
    days = (rows["when"] - rows["when"].min()).astype(int)
    agreed = timed.answer == np.bincount(days, rows["score"] >= 0.5).tolist()
    figures = [*speed_up(timed, then), f"{timed.megabytes:,.0f}", "yes" if agreed else "NO"]
    header = [*SPEED_UP, "Peak MB", "Same as a recount"]
    table("Monitoring 20,000 rows in 730 days and 50 groups", header, [figures])
    return agreed
