"""Seeded synthetic people, saved once so that every tool reads the very same numbers."""

import numpy as np

from benchmarks.speed.harness import WORK

_ROWS_AT_ONCE = 5_000_000


def _draw(rng, rows, groups, centre, spread):
    """Calibrated, distinct scores. The groups differ in base rate and in how well they rank."""
    group = rng.integers(0, groups, rows)
    means, spreads = centre + np.linspace(-0.5, 0.7, groups), spread * np.linspace(1, 1.2, groups)
    score = 1 / (1 + np.exp(-rng.normal(means[group], spreads[group])))
    return (rng.random(rows) < score).astype(np.int64), score, group


def _people_path(rows, groups):
    return WORK / f"synthetic-{rows}-{groups}.npz"


def people(rows, groups=4):
    """Label, score and group code."""
    with np.load(_people_path(rows, groups)) as saved:
        return saved["label"], saved["score"], saved["group"]


def group_names(groups=4):
    return [f"group {letter}" for letter in "ABCD"[:groups]]


def save_people(rows, groups=4):
    def save():
        WORK.mkdir(exist_ok=True)
        label, score, group = _draw(np.random.default_rng(0), rows, groups, 0, 1.3)
        np.savez(_people_path(rows, groups), label=label, score=score, group=group)

    return save


def save_skewed_parquet(path, rows):
    """Most scores lie near 1e-4, and a few near 1."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def save():
        rng, names = np.random.default_rng(0), pa.array(group_names())
        schema = pa.schema({"label": pa.int8(), "score": pa.float64(), "group": pa.string()})
        with pq.ParquetWriter(path, schema) as file:
            for start in range(0, rows, _ROWS_AT_ONCE):
                label, score, group = _draw(rng, min(_ROWS_AT_ONCE, rows - start), 4, -9.2, 3)
                file.write_table(pa.table([label, score, names.take(group)], schema=schema))

    return save
