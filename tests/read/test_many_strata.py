"""Packed ladders, tiers and counts of the selected give one answer on every engine."""

import numpy as np
import pandas as pd
import pytest
from sizes import one_by_one, set_limits

import faircut

ROWS = 900


@pytest.fixture
def frame():
    """Synthetic applicants, with some of unknown group and some of unknown requisition."""
    random = np.random.default_rng(0)
    applied = random.integers(0, 5, ROWS)
    return pd.DataFrame(
        {
            "req": random.choice([None, *(f"R{at}" for at in range(12))], ROWS),
            "g": random.choice(["a", "b", "c", None], ROWS),
            "s": random.random(ROWS).round(2),
            "y": random.integers(0, 2, ROWS),
            "tier": random.choice(["High", "Medium", "Low"], ROWS),
            "w": random.lognormal(size=ROWS).round(3),
            "applied": applied,
            "hired": random.binomial(applied, 0.4),
        }
    )


def assert_same(found, expected, path=""):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), path
        for key in expected.keys() - {"inputs"}:
            assert_same(found[key], expected[key], f"{path}/{key}")
    elif isinstance(expected, list):
        for at, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{path}/{at}")
    elif isinstance(expected, int | float) and not isinstance(expected, bool):
        assert found == pytest.approx(expected, rel=1e-7, abs=1e-7), path
    else:
        assert found == expected, path


@pytest.mark.parametrize(
    "options",
    [
        {"payoff": "tp=w,fp=-2*w", "require": ["strata:tpr_gap=0.5", "strata:auc_min=0.1"]},
        {"weight": "w", "reverse": True, "require": "adjusted:impact_ratio=0.8"},
        {"count": "applied", "min_group_size": 440},
    ],
)
@pytest.mark.parametrize("blanks", [False, True])
def test_an_audit_of_packed_ladders_is_that_of_plain_ones(frame, monkeypatch, options, blanks):
    frame["y"] = frame.y.mask(blanks & (frame.s < 0.2))
    options = {"label": "y", "score": "s", "group": "g", "given": "req", **options}
    expected = faircut.audit(frame, **options).to_dict()
    one_by_one(monkeypatch)
    found = faircut.audit(frame, **options)
    assert_same(found.to_dict(), expected)
    assert faircut.audit(frame[::-1], **options).to_dict() == found.to_dict()


IMPACTS = [
    {"score": "s", "weight": "w"},
    {"decision": "tier", "tiers": "High,Medium,Low"},
    {"count": "applied", "count_selected": "hired", "require": "strata:impact_ratio=0.5"},
]


@pytest.mark.parametrize("options", IMPACTS)
@pytest.mark.parametrize("engine", ["packed", "fetched", "summed"])
def test_impact_is_the_same_on_every_engine(frame, tmp_path, monkeypatch, options, engine):
    options = {"group": "g", "given": "req", **options}
    expected = faircut.impact(frame, **options).to_dict()
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    one_by_one(monkeypatch)
    if engine != "packed":
        set_limits(monkeypatch, SMALL_BYTES=0)
    if engine == "summed":
        set_limits(monkeypatch, EXACT_ROWS=100)
    assert_same(faircut.impact(path, **options).to_dict(), expected)


def test_binned_scores_give_the_exact_tables(frame, tmp_path, monkeypatch):
    frame["s"] = 0.6 + np.random.default_rng(1).normal(size=ROWS) / 100
    options = {"score": "s", "threshold": 0.6, "group": "g", "given": "req"}
    expected = faircut.impact(frame, **options).to_dict()["tables"]
    frame.to_parquet(path := tmp_path / "t.parquet")
    set_limits(monkeypatch, SMALL_BYTES=0, EXACT_ROWS=100, FEW_LEVELS=0)
    assert faircut.tally(path, **options).binned
    assert_same(faircut.impact(path, **options).to_dict()["tables"], expected)


@pytest.mark.parametrize("exact_rows", [100, 10_000])
def test_duckdb_finds_the_row_with_more_selected_than_applied(
    frame, tmp_path, monkeypatch, exact_rows
):
    frame.loc[700, ["applied", "hired"]] = 1, 2
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    set_limits(monkeypatch, SMALL_BYTES=0, EXACT_ROWS=exact_rows)
    with pytest.raises(faircut.InputError, match="line 702, column 'hired': '2' is more than"):
        faircut.impact(path, group="g", count="applied", count_selected="hired")


def test_more_strata_than_a_small_integer_can_number(tmp_path, monkeypatch):
    req = np.arange(40_000).repeat(2)
    data = pd.DataFrame({"req": req, "g": np.tile([0, 1], 40_000), "d": (req % 4 == 0) * 1})
    data.to_csv(path := tmp_path / "t.csv", index=False)
    set_limits(monkeypatch, SMALL_BYTES=0)
    found = faircut.impact(path, decision="d", group="g", given="req").to_dict()
    adjusted = found["tables"][0]["rows"][1]["adjusted"]
    assert (adjusted["strata"], adjusted["impact_ratio"]) == (40_000, 1)


def test_packed_tallies_save_and_add(frame, tmp_path, monkeypatch):
    one_by_one(monkeypatch)
    options = {"score": "s", "group": "g", "given": "req"}
    faircut.tally(frame[:400], **options).save(path := tmp_path / "t.tally")
    added = faircut.impact([path, faircut.tally(frame[400:], **options)]).to_dict()
    assert_same(added, faircut.impact(frame, **options).to_dict())
