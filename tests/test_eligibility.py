"""Rules decide some people before the score does, and those people count in every rate."""

import itertools
import json
import sqlite3
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from commands import command
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression

import faircut
from faircut.sklearn import FairThresholdClassifier

RULE = 'debt <= 7 and kind != "Boat"'
COLUMNS = {"label": "good", "score": "score", "group": "race"}
PAYOFF = {"tp": 3, "fp": -2}
FATES = {"reject": 0, "select": 1, "review": None}


def people(seed, rows=60):
    """Synthetic applicants. `allowed` is the rule, worked out by hand."""
    rng = np.random.default_rng(seed)
    score = rng.integers(1, 6, rows) / 6
    frame = pd.DataFrame(
        {
            "id": range(rows),
            "race": np.resize(["a", "b", "c"], rows),
            "product": rng.choice(["car", "card"], rows),
            "debt": rng.integers(0, 10, rows),
            "kind": rng.choice(["house", "flat", "boat"], rows, p=[0.6, 0.3, 0.1]),
            "good": (rng.random(rows) < score) * 1,
            "score": np.where(rng.random(rows) < 0.12, np.nan, score),
        }
    )
    return frame.assign(allowed=(frame.debt <= 7) & (frame.kind != "boat"))


def decided(frame, threshold, unscored):
    by_score = np.where(frame.score.isna(), unscored == "select", frame.score >= threshold)
    return by_score & frame.allowed.to_numpy()


def each_cut(frame, column, unscored):
    """For each value of a column, its people's decisions at every threshold."""
    cuts = [0, *(np.arange(1, 6) + 0.5) / 6]
    units = [frame[column] == name for name in frame[column].unique()] if column else [True]
    return [[decided(frame, cut, unscored) & np.asarray(unit) for cut in cuts] for unit in units]


def limits(frame, ratio, capacity):
    """Return the matrix and the ceilings that any decisions must keep."""
    shares = [(frame.race == name) / (frame.race == name).sum() for name in "abc"]
    rows = [ratio * high - low for low, high in itertools.permutations(shares, 2)]
    return np.array([*rows, np.ones(len(frame))]), np.array([0] * len(rows) + [capacity])


def brute_force(frame, strategy, unscored, ratio, capacity):
    column = {"single": None, "per-segment": "product"}.get(strategy, "race")
    units, gain = each_cut(frame, column, unscored), np.where(frame.good, 3, -2)
    rows, most = limits(frame, ratio, capacity)
    if strategy == "randomized":
        cuts, whole = np.vstack(units).T, np.kron(np.eye(3), np.ones(len(units[0])))
        best = linprog(-gain @ cuts, rows @ cuts, most, whole, np.ones(3))
        return -best.fun if best.success else None
    choices = map(sum, itertools.product(*units))
    kept = [gain @ chosen for chosen in choices if (rows @ chosen <= most + 1e-12).all()]
    return max(kept, default=None)


@pytest.mark.parametrize("strategy", ["single", "per-group", "per-segment", "randomized"])
@pytest.mark.parametrize("seed", range(12))
def test_the_best_policy_under_rules_is_that_of_brute_force(seed, strategy):
    frame, unscored = people(seed), ("select", "reject", "select", "review")[seed % 4]
    ratio, capacity = (0.6, 0.8, 0.9)[seed % 3], (60, 25, 12, 20, 5)[seed % 5]
    options = {"eligible": RULE, "unscored": unscored, "capacity": capacity, "folds": 0}
    options |= {"segment": "product"} if strategy == "per-segment" else {}
    try:
        best = faircut.optimize(
            frame,
            **COLUMNS,
            **options,
            payoff=PAYOFF,
            strategy=strategy,
            require={"impact_ratio": ratio},
        )
    except faircut.InfeasibleError:
        assert brute_force(frame, strategy, unscored, ratio, capacity) is None
        return
    assert best.status == "optimal"
    assert best.profit == pytest.approx(
        brute_force(frame, strategy, unscored, ratio, capacity), abs=1e-5
    )
    assert not best.policy.probability(frame)[~frame.allowed].any()


def policy(unscored, threshold, formula=None):
    content = {
        "format": 3,
        "strategy": "single",
        "columns": {"score": "score", "group": ["race"]},
        "formula": formula,
        "eligible": RULE,
        "unscored": unscored,
        "reverse": False,
        "adverse": False,
        "unknown": [],
        "bins": {},
        "threshold": threshold,
        "groups": [],
        "seed": 0,
    }
    Path("policy.json").write_text(json.dumps(content))
    return faircut.Policy.load("policy.json")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cells(column):
    return [None if pd.isna(cell) else int(cell) for cell in column]


@pytest.mark.parametrize("formula", [None, "score + 0*debt"])
@pytest.mark.parametrize("threshold", [0.4, "everybody", "nobody"])
@pytest.mark.parametrize("unscored", FATES)
def test_every_engine_keeps_the_rules(unscored, threshold, formula):
    frame, fitted = people(1), policy(unscored, threshold, formula)
    cut = {"everybody": 0, "nobody": 2}.get(threshold, threshold)
    expected = [
        0 if not row.allowed else FATES[unscored] if np.isnan(row.score) else int(row.score >= cut)
        for row in frame.itertuples()
    ]
    assert fitted.predict(frame).tolist() == [cell or 0 for cell in expected]
    assert [fitted.predict(row)[0] for row in frame.to_dict("records")] == [
        cell or 0 for cell in expected
    ]
    for table in (frame, pl.from_pandas(frame), pa.table(frame), frame.to_dict("list")):
        column = faircut.apply(fitted, table)["decision"]
        assert cells(column.to_pylist() if isinstance(table, pa.Table) else column) == expected
    assert cells(faircut.apply(fitted, duckdb.from_df(frame)).df().decision) == expected
    frame.to_csv("people.csv", index=False)
    for out, read in (("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)):
        counts = faircut.apply(fitted, "people.csv", out=out)
        assert cells(read(out).decision) == expected
        assert (counts["selected"], counts.get("review", 0)) == tuple(
            map(expected.count, (1, None))
        )
    lite = sqlite3.connect(":memory:")
    frame.to_sql("frame", lite)
    for dialect, run in (("sqlite", lite.execute), ("duckdb", duckdb.sql)):
        rows = run(f"SELECT {fitted.to_sql(dialect)} FROM frame ORDER BY id").fetchall()
        assert [decision for (decision,) in rows] == expected
    lite.close()


def test_what_no_rule_decides_is_refused_in_python_and_null_in_sql():
    fitted = policy(None, "everybody")
    rows = "VALUES (NULL::DOUBLE, 9, 'flat'), (NULL, 1, 'flat'), (0.5, NULL, 'flat')"
    query = f"SELECT {fitted.to_sql('duckdb')} FROM ({rows}) AS t(score, debt, kind)"
    assert duckdb.sql(query).fetchall() == [(0,), (None,), (None,)]
    assert fitted.predict({"score": None, "debt": 9, "kind": "flat"}).tolist() == [0]
    with pytest.raises(faircut.InputError, match=r"'score'.*blank"):
        fitted.predict({"score": None, "debt": 1, "kind": "flat"})
    with pytest.raises(faircut.InputError, match=r"'debt'.*blank"):
        fitted.predict({"score": 0.5, "debt": None, "kind": "flat"})
    with pytest.raises(faircut.InputError, match="Give data with debt, kind"):
        fitted.predict(score=[0.9])


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ('RACE == "a"', "reads the group column 'RACE'"),
        ("good > 0", "reads the outcome 'good'"),
        ("debt < 5", "line 6"),
        ("debt < 5", "'debt': the cell is blank"),
        ("dept < 5", "debt"),
        ("id < 0", "Nobody is left"),
    ],
)
def test_a_rule_that_cannot_be_used_is_refused(rule, words):
    frame = people(0)
    frame.assign(debt=frame.debt.mask(frame.id == 4)).to_csv("people.csv", index=False)
    options = "--label good --score score --group race --unscored reject --drop-missing"
    finished = command("audit", "people.csv", *options.split(), "--eligible", rule)
    assert finished.code == 2
    assert words in " ".join(finished.err.split())


def test_a_limit_that_the_rules_put_out_of_reach_is_said_to_be_with_the_nearest():
    frame = pd.DataFrame(
        {"race": ["a", "b"] * 100, "score": [0.9] * 200, "good": 1, "debt": [1, 1, 1, 9] * 50}
    )
    options = {"eligible": "debt < 5", "require": {"impact_ratio": 0.8}, "folds": 0}
    best = faircut.optimize(frame, **COLUMNS, **options)
    assert best.verdict() == "inconclusive"
    assert "The rules alone break impact_ratio=0.8: it is 0.5 " in " ".join(best.notes)
    assert "can be met otherwise is impact_ratio=0.5." in " ".join(best.notes)
    options["require"] = {"selection_rate_min": 0.7}
    with pytest.raises(faircut.InfeasibleError, match="The rules alone break") as raised:
        faircut.optimize(frame, **COLUMNS, **options)
    assert raised.value.nearest == {"selection_rate_min": 0.5}


def test_a_threshold_that_selects_all_the_eligible_earns_no_pass():
    frame = people(3, 9000).dropna()
    options = {"eligible": RULE, "require": {"impact_ratio": 0.8}}
    assert faircut.audit(frame, **COLUMNS, **options, threshold=0.4).verdict() == "pass"
    assert faircut.audit(frame, **COLUMNS, **options, threshold=0).verdict() == "inconclusive"


def test_recorded_decisions_may_go_against_the_rules_and_wait_for_review():
    frame = people(2, 300)
    made = faircut.apply(policy("review", 0.4), frame)
    made.loc[made.index[~made.allowed][:7], "decision"] = 1
    found = faircut.audit(made, policy="policy.json", decision="decision").to_dict()
    assert found["overall"]["n"] == 300
    assert found["overall"]["selected"] == decided(frame, 0.4, "review").sum() + 7
    assert sum(group["up"] for group in found["overrides"]) == 7


@pytest.mark.parametrize("reverse", [False, True])
def test_the_table_of_thresholds_keeps_the_rules(reverse):
    frame, sign = people(4), -1 if reverse else 1
    options = {"eligible": RULE, "unscored": "select", "reverse": reverse, "threshold": 0.4 * sign}
    audit = faircut.audit(frame.assign(score=sign * frame.score), **COLUMNS, **options)
    table = pd.DataFrame(audit.thresholds()).query("group == '(overall)'")
    expected = [decided(frame, sign * cut, "select").sum() for cut in table.threshold]
    assert (len(table), table.selected.tolist()) == (6, expected)
    assert table.tpr.iloc[-1] == pytest.approx(frame.allowed[frame.good == 1].mean())
    audit.to_html("page.html")


def test_a_group_with_no_scores_counts_in_the_rates_and_has_no_auc():
    frame = people(5)
    frame.loc[frame.race == "c", "score"] = np.nan
    audit = faircut.audit(frame, **COLUMNS, unscored="reject", threshold=0.4)
    metrics = audit.to_dict()["groups"][2]["metrics"]
    assert (metrics["selection_rate"]["value"], metrics["auc"]["value"]) == (0, None)
    audit.to_html("page.html")


def test_the_estimator_selects_nobody_who_fails_the_rule():
    frame = people(6, 400).dropna()
    features = frame[["score", "debt"]]
    model = FairThresholdClassifier(LogisticRegression(), eligible="debt <= 7")
    selected = model.fit(features, frame.good).predict(features)
    assert selected[frame.debt <= 7].any()
    assert not selected[frame.debt > 7].any()


def test_the_first_sentence_names_the_rules_and_a_blank_score_names_its_option():
    frame = people(3, 900)
    best = faircut.optimize(frame, **COLUMNS, eligible=RULE, unscored="select", folds=0)
    assert "or more, or with no score, provided that " in " ".join(str(best).split())
    with pytest.raises(faircut.InputError, match="unscored"):
        faircut.audit(frame, **COLUMNS)


@pytest.mark.parametrize("unscored", ["reject", "select"])
def test_a_challenger_may_lack_other_peoples_scores_than_the_champion(unscored):
    frame = people(7, 600)
    rival = frame.score.fillna(0.5).mask(frame.id % 9 == 0)
    options = {"eligible": RULE, "unscored": unscored, "threshold": 0.4, "payoff": PAYOFF}
    options |= {"tolerance": 0.5}
    found = faircut.challenge(frame.assign(rival=rival), **COLUMNS, **options, challenger="rival")
    today, content = decided(frame, 0.4, unscored), found.to_dict()
    assert content["today"]["selected"] == today.sum()
    (candidate,) = (each for each in content["candidates"] if each["kind"] == "challenger")
    cut = {"everybody": 0, "nobody": 2}.get(candidate["threshold"], candidate["threshold"])
    chosen = decided(frame.assign(score=rival), cut, unscored)
    assert (candidate["selected"], candidate["swapped_in"]) == (
        chosen.sum(),
        (chosen > today).sum(),
    )


@pytest.mark.parametrize("command", [faircut.audit, faircut.impact])
def test_a_capacity_that_the_unscored_overfill_is_refused(command):
    data = {"score": [None] * 3 + [0.2, 0.4, 0.6], "group": ["a", "b"] * 3}
    with pytest.raises(faircut.InputError, match=r"alone selects 3 people.* room for 2"):
        command(data, score="score", group="group", unscored="select", capacity=2)


def test_the_mortgages_under_a_rule(reference):
    asked = {"label": "good", "score": "champion", "group": ["race", "sex", "age"]}
    asked |= {"reference": ["NHWhite", "M", "<62"], "versus": "reference", "min_group_size": 500}
    asked |= {"data": pd.read_csv(reference / "hmda.csv.gz"), "payoff": "tp=1,fp=-5"}
    rule = 'ltv_band != "E"'

    def ratio(**options):
        found = faircut.audit(**asked, **options, threshold=0.7856, require="race:impact_ratio=0.8")
        return found.requirements[0].value

    assert ratio(eligible=rule) == pytest.approx(0.619695, abs=1e-6)
    assert ratio() == pytest.approx(0.8003, abs=5e-5)
    kept, strict = (
        faircut.optimize(**asked, eligible=rule, require={"each:impact_ratio": limit}, folds=0)
        for limit in (0.7, 0.8)
    )
    assert (kept.profit, kept.audit.overall.selected) == (22_200, 36_390)
    assert (strict.audit.overall.selected, strict.verdict()) == (0, "inconclusive")


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("unscored", ["reject", "select"])
@pytest.mark.parametrize(
    "search", [{}, {"segment": "product"}, {"strategy": "per-group"}, {"strategy": "randomized"}]
)
def test_held_out_people_are_decided_by_the_rules_too(search, unscored, reverse):
    """The score is never wrong, so every fold finds the policy that the whole does."""
    frame = people(8, 900)
    frame["score"] = frame.score.where(frame.score.isna(), abs(frame.good - reverse))
    options = {"eligible": RULE, "unscored": unscored, "reverse": reverse, "payoff": PAYOFF}
    best = faircut.optimize(frame, **COLUMNS, **options, **search)
    selected = (frame.debt <= 7) & (frame.kind != "boat")
    selected &= np.where(frame.score.isna(), unscored == "select", frame.good == 1)
    assert best.profit == pytest.approx((5 * frame.good - 2)[selected].sum())
    assert best.held_out.profit == pytest.approx(best.profit)


@pytest.mark.parametrize("adverse", [False, True])
def test_a_rule_under_adverse_is_said_to_give_the_good_decision(adverse):
    options = {"eligible": RULE, "unscored": "reject", "adverse": adverse, "threshold": 0.5}
    said = " ".join(str(faircut.audit(people(3, 900), **COLUMNS, **options)).split())
    assert ("get the good decision. For a rule that turns people down" in said) == adverse


def test_a_challenge_names_the_rule_that_its_policy_keeps():
    frame = people(9, 3000).dropna()
    frame["rival"] = frame.score
    frame["score"] -= 0.35 * (frame.race == "a")
    options = {"eligible": RULE, "threshold": 0.4, "payoff": PAYOFF, "challenger": "rival"}
    found = faircut.challenge(frame, **COLUMNS, **options)
    assert found.finding == "found"
    assert f"or more, provided that {RULE}. Against" in " ".join(str(found).split())


@pytest.mark.parametrize("unscored", FATES)
def test_the_finding_says_what_people_with_no_score_get_only_if_there_are_any(unscored):
    fate = {"reject": "no threshold selects", "select": "every threshold selects"}
    words = f"count in every rate, and {fate.get(unscored, 'go to review')}"
    for frame, is_said in [(people(3, 300), True), (people(3, 300).dropna(), False)]:
        found = faircut.audit(frame, **COLUMNS, unscored=unscored, threshold=0.5)
        assert (words in " ".join(str(found).split())) == is_said
