"""`scan` against a bare count of every combination and against DivExplorer, and its memory."""

from itertools import combinations
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.speed.harness import WORK, race, run

COLUMNS = [f"c{at}" for at in range(10)]
PLANTED = ["c0=0", "c1=0", "c2=0"]


def _people(rows, seed=0):
    """Each column has four values. The model errs for 25% of one subgroup, and 5% of the rest."""
    import pandas as pd

    draw = np.random.default_rng(seed)
    codes, label = draw.integers(0, 4, (10, rows), np.int8), draw.integers(0, 2, rows, np.int8)
    wrong = draw.random(rows) < np.where((codes[:3] == 0).all(axis=0), 0.25, 0.05)
    return pd.DataFrame(dict(zip(COLUMNS, codes, strict=True))).assign(y=label, d=label ^ wrong)


def ours(rows=0, path=None):
    import faircut

    data = path or _people(rows)

    def scan():
        worst = faircut.scan(data, label="y", decision="d", group=COLUMNS).subgroups[0]
        return [f"{column}={value}" for column, value in worst.group.items()]

    return scan


def bare(rows):
    people = _people(rows)
    codes, wrong = people[COLUMNS].to_numpy().T.copy(), (people["y"] != people["d"]).to_numpy()

    def count():
        for size in (1, 2, 3):
            for chosen in combinations(codes, size):
                slots = wrong.astype(np.uint8)
                for column in chosen:
                    slots = slots * 4 + column.view(np.uint8)
                np.bincount(slots)

    return count


def divexplorer(rows):
    """It has no limit on depth. A support of 1% keeps it to three columns of these data."""
    from divexplorer import DivergenceExplorer

    people = _people(rows)
    data = people[COLUMNS].assign(wrong=(people["y"] != people["d"]).astype(int))

    def search():
        found = DivergenceExplorer(data).get_pattern_divergence(
            min_support=0.01, boolean_outcomes=["wrong"], attributes=COLUMNS
        )
        return sorted(found.loc[found["wrong_div"].idxmax(), "itemset"])

    return search


def save(folder, millions):
    def write():
        for part in range(millions):
            _people(10**6, part).to_parquet(f"{folder}/{part}.parquet")

    return write


def _same(one, other):
    return one == other == PLANTED


def against_bincount():
    runs = {"faircut": run("scan:ours", rows=10**6), "Bare bincount": run("scan:bare", rows=10**6)}
    return race("Scan of 1M rows of ten columns", runs, _same)


def against_divexplorer():
    runs = {
        "faircut": run("scan:ours", rows=300_000),
        "DivExplorer": run("scan:divexplorer", "divexplorer", rows=300_000, repeats=1),
    }
    return race("Scan of 300,000 rows of ten columns", runs, _same)


def large(millions=100):
    WORK.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=WORK) as folder:
        run("scan:save", folder=folder, millions=millions, repeats=1)
        runs = {"faircut": run("scan:ours", path=folder, repeats=1)}
    return race(f"Scan of {millions}M Parquet rows of ten columns", runs, _same)
