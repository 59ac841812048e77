"""Scores that an engine counts in bins, against the same rows counted exactly."""

from pathlib import Path

import duckdb
import numpy as np
import pytest
from sizes import bin_scores
from tables import as_csv, as_parquet, by_group

import faircut
from faircut import InputError

COLUMNS = {"label": "y", "score": "s", "group": "g"}
ROWS = 60_000
SHAPES = {
    "skewed": lambda z: 1 / (1 + np.exp(7 - 2.5 * z)),
    "float32": lambda z: (1 / (1 + np.exp(-z))).astype(np.float32),
    "points": lambda z: 600 + 50 * z,
    "both signs": lambda z: z,
    "crowded": lambda z: 1000 + z * 1e-4,
}


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    bin_scores(monkeypatch)


def people(shape):
    random = np.random.default_rng(0)
    group = random.integers(0, 3, ROWS)
    hidden = random.normal(0.3 * group, 1)
    outcome = (hidden + random.normal(0, 1, ROWS) > 1).astype(int)
    return {"y": outcome, "s": SHAPES[shape](hidden), "g": group}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("reverse", [False, True])
def test_counts_at_the_threshold_are_exact_and_auc_is_bounded(shape, reverse, tmp_path):
    columns = people(shape)
    asked = {**COLUMNS, "threshold": float(str(columns["s"][0])), "reverse": reverse}
    binned = faircut.audit(as_parquet(columns, tmp_path / "t"), **asked)
    exact = faircut.audit(columns, **asked)
    assert by_group(binned) == by_group(exact)
    auc, true = (result.to_dict()["overall"]["metrics"]["auc"] for result in (binned, exact))
    assert abs(auc["value"] - true["value"]) <= auc["binning_error"] < 2e-3
    assert any("bins" in note for note in binned.to_dict()["notes"])
    assert not any("bins" in note for note in exact.to_dict()["notes"])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
def test_the_true_optimum_lies_between_the_profit_and_its_bound(shape, strategy, tmp_path):
    columns = people(shape)
    asked = {**COLUMNS, "strategy": strategy, "require": "equal_opportunity=0.1", "folds": 0}
    binned = faircut.optimize(as_parquet(columns, tmp_path / "t"), **asked)
    best = faircut.optimize(columns, **asked).profit
    assert binned.profit - 1e-6 <= best <= binned.bound + 1e-6 <= binned.profit * 1.001
    chance = binned.policy.probability(columns)
    assert np.where(columns["y"], chance, 1 - chance).sum() == pytest.approx(binned.profit)


@pytest.mark.parametrize("write", [as_csv, as_parquet])
def test_the_median_is_exact(write, tmp_path):
    columns = people("skewed")
    binned = faircut.impact(write(columns, tmp_path / "t"), score="s", group="g")
    above = columns["s"] > np.median(columns["s"])
    selected = [row["selected"] for row in binned.to_dict()["tables"][0]["rows"]]
    assert selected == np.bincount(columns["g"], above).tolist()


def test_a_saved_tally_refuses_a_threshold_inside_a_bin(tmp_path):
    columns = people("points")
    path = as_parquet(columns, tmp_path / "t")
    counted = faircut.tally(path, **COLUMNS, threshold=611.11)
    exact = faircut.audit(columns, **COLUMNS, threshold=611.11)
    assert by_group(faircut.audit(counted, threshold=611.11)) == by_group(exact)
    with pytest.raises(InputError, match="bin"):
        faircut.audit(counted, threshold=622.22)


def test_few_distinct_scores_are_never_binned(tmp_path):
    columns = people("points")
    columns["s"] = columns["s"].round(-1)
    assert not faircut.tally(as_parquet(columns, tmp_path / "t"), **COLUMNS).binned


@pytest.mark.parametrize(
    ("write", "spelt"), [(as_parquet, float), (as_csv, str), (as_csv, "{:%}".format)]
)
def test_a_second_reading_keeps_blanks_spellings_and_money(write, spelt, tmp_path):
    columns = people("both signs")
    columns["g"] = np.array(["a", "B", "b", None])[np.arange(ROWS) % 4].tolist()
    columns["s"] = [None, *columns["s"][1:-500].tolist(), *map(spelt, columns["s"][-500:])]
    columns["amount"] = np.arange(ROWS) % 9
    asked = {**COLUMNS, "payoff": "tp=amount,fp=-4", "drop_missing": True, "folds": 0}
    binned = faircut.optimize(write(columns, tmp_path / "t"), **asked)
    exact = faircut.audit(columns, policy=binned.policy, drop_missing=True).to_dict()
    audit = binned.audit.to_dict()
    assert (audit["rows"], binned.profit) == (exact["rows"], exact["overall"]["profit"]["value"])
    assert [group["tp"] for group in audit["groups"]] == [group["tp"] for group in exact["groups"]]
    assert binned.bound - binned.profit < 2e-4 * binned.bound


def test_data_that_change_between_readings_are_refused():
    query = f"SELECT s, random() < s AS y FROM (SELECT random() AS s FROM range({ROWS}))"
    with pytest.raises(InputError, match="changed between two readings"):
        faircut.optimize(duckdb.connect().sql(query), label="y", score="s", folds=0)


def test_a_stored_binned_tally_adds_to_a_new_one_bin_by_bin(tmp_path):
    """Bins with other edges would overlap in a chain, and run together into a few wide ones."""
    stored = faircut.tally(Path(__file__).with_name("frozen") / "format-1-standard-bins.tally")
    random = np.random.default_rng(1)
    centres = random.choice([0.5, 3, -0.5, -3], ROWS)
    columns = {"s": centres + random.normal(size=ROWS) / 20, "y": random.random(ROWS) < 0.5}
    new = faircut.tally(as_parquet(columns, tmp_path / "t"), label="y", score="s")
    errors = [
        faircut.audit(counted, threshold=0.5).to_dict()["overall"]["metrics"]["auc"][
            "binning_error"
        ]
        for counted in (stored, new, stored + new)
    ]
    assert errors[2] < 1.2 * max(errors[:2]) < 0.002
