"""One result, several outlets."""

import html
import pickle
import re
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import command
from sklearn.metrics import precision_recall_curve, roc_curve

import faircut

COLUMNS = {"label": "y", "score": "s", "group": "g"}


@pytest.fixture(scope="module")
def frame():
    draw = np.random.default_rng(1)
    score = draw.random(400).round(2)
    return pd.DataFrame({"y": draw.random(400) < score, "s": score, "g": draw.choice([*"ab"], 400)})


@pytest.fixture(scope="module", params=["audit", "optimize", "compare", "impact"])
def result(request, frame):
    options = {
        "compare": {**COLUMNS, "require": "impact_ratio=0.95"},
        "impact": {"score": "s", "group": "g"},
    }
    return getattr(faircut, request.param)(frame, **options.get(request.param, COLUMNS))


def test_pandas_and_polars_hold_the_same_table(result):
    ours, theirs = result.to_pandas(), result.to_polars()
    assert list(ours.columns) == theirs.columns
    assert len(ours) > 1
    for name in ours.columns:
        assert [None if pd.isna(cell) else cell for cell in ours[name]] == theirs[name].to_list()


def test_every_outlet_works_and_prints_nothing(result, capsys):
    assert "<table" in result._repr_html_()
    assert "$schema" in result.chart().to_dict()
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    assert "compliant" not in str(result)
    assert capsys.readouterr() == ("", "")


def test_the_long_table_holds_the_audits_figures(frame):
    table = faircut.audit(frame, **COLUMNS).to_pandas().set_index(["group", "metric"])["value"]
    assert table["a", "selection_rate"] == (frame.s[frame.g == "a"] >= 0.5).mean()
    assert table["(overall)", "tp"] == (frame.y & (frame.s >= 0.5)).sum()


def test_the_curves_are_scikit_learns(frame):
    audit, a = faircut.audit(frame, **COLUMNS), frame[frame.g == "a"]
    roc = pd.DataFrame(audit.roc()).query("group == 'a'")
    fpr, tpr, _ = roc_curve(a.y, a.s, drop_intermediate=False)
    np.testing.assert_allclose(roc[["fpr", "tpr"]].T, [fpr, tpr])
    curve = pl.DataFrame(audit.precision_recall()).filter(pl.col("group") == "a")
    precision, _, _ = precision_recall_curve(a.y, a.s)
    np.testing.assert_allclose(curve["precision"], precision[-2::-1])


def test_json_does_not_depend_on_the_container_or_the_files_name(frame, tmp_path):
    frame.to_csv(tmp_path / "one.csv", index=False)
    frame.to_parquet(tmp_path / "other.parquet")
    sources = [frame, pl.from_pandas(frame), tmp_path / "one.csv", str(tmp_path / "other.parquet")]
    first, *others = (faircut.optimize(source, **COLUMNS).to_dict() for source in sources)
    assert others == [first] * 3


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("threshold", [0.3, 0.82, 2])
def test_impact_at_a_threshold_is_that_of_its_decisions(frame, threshold, reverse):
    shared = {"group": frame.g, "weight": 1 + frame.index.to_numpy() % 3}
    decision = frame.s <= threshold if reverse else frame.s >= threshold
    score = frame.s.astype("float32")
    by_score = faircut.impact(score=score, threshold=threshold, reverse=reverse, **shared)
    expected = faircut.impact(decision=decision, **shared)
    tables = by_score.to_dict()["tables"]
    assert all(abs(row.pop("smd")) < 1 for row in tables[0]["rows"])  # Only scores have it.
    assert tables == expected.to_dict()["tables"]


def test_the_audit_of_an_optimum_waits_until_asked_for(frame, monkeypatch):
    monkeypatch.setattr(faircut.OptimizeResult, "audit", property(pytest.fail))
    best = faircut.optimize(frame, **COLUMNS)
    assert best.profit == best.bound == best.unconstrained_profit
    assert best.profit == (best.policy.predict(frame) == frame.y).sum()


def test_assert_requirements_explains_itself():
    def audit(a, b, people):
        counts = [a, people - a, b, people - b]
        return faircut.audit(
            decision=[1, 0, 1, 0], group=list("aabb"), count=counts, require={"impact_ratio": 0.8}
        )

    audit(7500, 7400, 10_000).assert_requirements()
    with pytest.raises(AssertionError, match=r'Fail: the impact ratio .* 0\.400 .*"b" against "a"'):
        audit(75, 30, 100).assert_requirements()
    with pytest.raises(AssertionError, match=r"Inconclusive: .* more people"):
        audit(75, 63, 100).assert_requirements()
    audit(75, 60, 100).assert_requirements(observed=True)


def test_a_report_names_no_folder_and_its_command_remakes_it(frame, tmp_path, monkeypatch):
    folder = tmp_path / "private-folder"
    folder.mkdir()
    frame.to_csv(folder / "my data.csv", index=False)
    options = {"payoff": {"tp": 2, "fp": -1.5}, "require": {"tpr_min": 0.1}, "adverse": True}
    audit = faircut.audit(folder / "my data.csv", **COLUMNS, **options, threshold=0)
    with pytest.raises(faircut.InputError, match="input"):
        audit.to_html(folder / "my data.csv")
    audit.to_html(tmp_path / "a.html")
    page = html.unescape((tmp_path / "a.html").read_text(encoding="utf-8"))
    assert "private-folder" not in page
    text = re.sub(r"</?(span|wbr)[^>]*>", "", page)
    line = re.search(r"faircut audit 'my data[^<]*", text)[0]
    monkeypatch.chdir(folder)
    again = command(*shlex.split(line.replace("\\\n", ""))[1:])
    assert again.code == 3  # The threshold selects everybody.
    assert again.out
    assert str(audit).replace("format(result, 'all')", "--all").startswith(again.out.rstrip())
