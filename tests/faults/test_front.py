"""What is assumed, what a policy passes on, and what it refuses to decide."""

import sqlite3
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import cross_val_score

import faircut
from faircut import InputError
from faircut.sklearn import FairThresholdClassifier

COLUMNS = "--label y --score s --group g"


def scored(size=2000, seed=0):
    draw = np.random.default_rng(seed)
    score = draw.random(size).round(3)
    return pd.DataFrame(
        {
            "age": draw.integers(18, 80, size),
            "g": draw.choice(["A", "B"], size),
            "s": score,
            "y": (draw.random(size) < score).astype(int),
            "amount": draw.integers(1, 9, size),
            "day": draw.choice(["2026-01-15", "2026-02-15"], size),
        }
    )


@pytest.fixture
def people(cli):
    (table := scored()).to_csv("t.csv", index=False)
    return table


@pytest.fixture(scope="module")
def policy():
    return faircut.optimize(scored(), label="y", score="s", group="g", folds=0).policy


@pytest.mark.parametrize(
    "words", ["--positive 0", "--negative 1", "--positive 0 --negative 1", "--positive false"]
)
def test_words_for_the_label_never_turn_the_decision_around(cli, words):
    rows = ["A,1,0,180", "A,1,1,20", "A,0,0,1800", "B,1,0,100", "B,0,1,200", "B,0,0,1700"]
    Path("t.csv").write_text("\n".join(["g,approved,default,n", *rows]))
    gate = "audit t.csv --decision approved --group g --count n --require impact_ratio=0.8"
    assert "--selected" in cli(f"{gate} --label default {words}", 2).err
    found = cli(f"{gate} --label default {words} --selected 1 --json", 1).json
    assert found["requirements"][0]["value"] == pytest.approx(0.5)
    assert found["overall"]["tp"] == 280


def test_a_decision_without_a_label_follows_positive():
    found = faircut.audit(decision=[0, 0, 0, 1], positive=0).to_dict()
    assert found["overall"]["selected"] == 3


@pytest.mark.parametrize("scores", ["s / 3", "0.5 + s / 3", "s / 1.995"])
@pytest.mark.parametrize("command", ["audit", "monitor --date day --every month"])
def test_an_assumed_threshold_must_part_the_people(cli, people, command, scores):
    line = f"{command} t.csv --label y --score '{scores}' --group g --require equalized_odds=0.9"
    refusal = cli(line, 2).err
    share = (people.eval(scores) >= 0.5).mean()
    assert f"0.5 was assumed, and that selects {share:.2%}" in refusal
    assert "--threshold" in refusal
    assert cli(f"{line} --threshold 0.5", None).code != 2


def test_a_median_that_nobody_is_above_is_refused(cli):
    Path("t.csv").write_text("g,s,n\nA,5,900\nA,1,100\nB,5,400\nB,1,600\n")
    line = "impact t.csv --score s --count n --group g --require demographic_parity=0.05"
    assert "--threshold" in cli(line, 2).err
    found = cli(f"{line} --threshold 5 --json", 1).json
    assert found["requirements"][0]["value"] == pytest.approx(0.5)


def test_a_challenge_does_not_assume_that_today_selects_everybody(cli, people):
    assert "--threshold" in cli(f"challenge t.csv {COLUMNS} --payoff tp=1000,fp=1", 2).err


@pytest.mark.parametrize("money", ["--payoff tp=1,fp=-4", "--cost fp=4*amount,fn=amount"])
def test_a_tally_that_was_counted_for_money_is_not_optimized_for_accuracy(cli, people, money):
    cli(f"tally t.csv {COLUMNS} {money} --out part.tally")
    cli("tally part.tally t.csv --out sum.tally")
    for command in ("optimize", "compare"):
        for data in ("part.tally", "sum.tally"):
            refusal = cli(f"{command} {data}", 2).err
            assert "--payoff" in refusal
            assert "--objective" in refusal
    for aim, direct in ((money, money), ("--objective accuracy", "")):
        expected = cli(f"optimize t.csv {COLUMNS} {direct} --json").json["profit"]
        assert cli(f"optimize part.tally {aim} --json").json["profit"] == expected


@pytest.fixture
def challenged(cli):
    """The challenger ranks better, and earns most where it breaks the limit on the bad rate."""
    table = scored(3000).assign(better=lambda table: table.s)
    table["s"] = (table.s + np.random.default_rng(1).normal(0, 0.12, 3000)).clip(0, 1).round(3)
    table.assign(kind=table.age % 2, band=table.age // 40).to_csv("t.csv", index=False)
    return table


def test_a_challenge_keeps_the_limits_of_todays_policy(cli, challenged):
    fit = f"optimize t.csv {COLUMNS} --payoff tp=1,fp=-1 --require overall:bad_rate_max=0.12"
    cli(f"{fit} --save p.json")
    for more in ("", "--require impact_ratio=0.5"):
        found = cli(f"challenge t.csv --policy p.json --challenger better {more} --json").json
        assert found["recommended"] == "better"
        selected = challenged[challenged.better >= found["policy"]["threshold"]]
        assert 0.11 < 1 - selected.y.mean() <= 0.12
    looser = "--require overall:bad_rate_max=0.2"
    found = cli(f"challenge t.csv --policy p.json --challenger better {looser} --json").json
    assert found["policy"]["requirements"] == {"overall:fdr_max": 0.2}


@pytest.mark.parametrize(
    "options",
    [
        "--require impact_ratio=0.9 --versus reference --reference B --guarantee 0.8 --seed 3",
        "--require strata:tpr_gap=0.2 --given band --min-group-size 20 --id age",
        "--segment kind --capacity 0.3 --budget amount=3000",
    ],
)
def test_a_policy_passes_on_all_its_settings(cli, challenged, options):
    options = f"{COLUMNS} --payoff tp=1,fp=-1 {options}"
    cli(f"optimize t.csv {options} --save p.json")
    line = "challenge t.csv --policy p.json --challenger better --json"
    assert cli(line).json == cli(f"{line} {options}").json


def test_a_challenge_does_not_swap_the_objective_of_todays_policy(cli, challenged):
    cli(f"optimize t.csv {COLUMNS} --objective f1 --save p.json")
    assert "--payoff" in cli("challenge t.csv --policy p.json", 2).err
    cli("challenge t.csv --policy p.json --payoff tp=1,fp=-1")


def database_row(table):
    with sqlite3.connect(":memory:") as connection:
        table.to_sql("t", connection)
        connection.row_factory = sqlite3.Row
        return connection.execute("SELECT * FROM t").fetchone()


ROWS = {
    "a row of pandas": lambda table: table.iloc[0],
    "a row of numbers": lambda table: table[["age", "s"]].iloc[0],
    "a named tuple": lambda table: next(table.itertuples()),
    "a record": lambda table: table.to_records()[0],
    "a row of a database": database_row,
}


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize(("score", "decision"), [(0.1, 0), (0.9, 1)])
def test_one_row_gets_one_decision_from_its_score(policy, row, score, decision):
    person = pd.DataFrame({"age": [40], "g": ["A"], "s": [score]})
    assert policy.predict(ROWS[row](person)).tolist() == [decision]
    swapped = ROWS[row](person.assign(age=score, s=1 - score))
    assert policy.probability(swapped, score="age").tolist() == [decision]


def test_a_row_decides_by_its_group_and_id():
    options = {"strategy": "randomized", "require": "demographic_parity=0", "id": "age"}
    table = scored(200).assign(s=lambda table: table.s.round(1))
    policy = faircut.optimize(table, label="y", score="s", group="g", folds=0, **options).policy
    assert [policy.predict(row)[0] for _, row in table.iterrows()] == policy.predict(table).tolist()


def test_what_may_be_a_row_or_a_column_is_refused(policy):
    for unclear in (pd.Series({"share": 0.9, "risk": 0.1}), (0.9, 0.1)):
        with pytest.raises(InputError, match="one person's row"):
            policy.predict(unclear)
        assert policy.predict(score=unclear).tolist() == [1, 0]
    for column in (pd.Series([0.9, 0.1]), pd.Series({"Ann": 0.9, "Bo": 0.1}, name="s")):
        assert policy.predict(column).tolist() == [1, 0]


@pytest.mark.parametrize("fit", ["", "--strategy per-group", "--rank-by value"])
def test_a_policy_that_was_fitted_on_probabilities_refuses_percentages(cli, people, fit):
    cli(f"optimize t.csv {COLUMNS} --payoff tp=amount,fp=-amount {fit} --save p.json")
    (percent := people.assign(s=100 * people.s)).to_csv("percent.csv", index=False)
    refusal = cli("apply p.json percent.csv --out out.csv", 2).err
    assert "fitted on probabilities" in refusal
    assert not Path("out.csv").exists()
    policy = faircut.Policy.load("p.json")
    for decide in (
        lambda: policy.predict(percent),
        lambda: policy.probability(percent.rename(columns={"s": "p"}), score="p"),
        lambda: faircut.apply(policy, percent),
        lambda: faircut.apply(policy, duckdb.from_df(percent)),
    ):
        with pytest.raises(InputError, match="fitted on probabilities"):
            decide()
    in_sql = duckdb.from_df(percent).project(policy.to_sql("duckdb")).fetchall()
    assert [row[0] is None for row in in_sql] == (percent.s > 1).tolist()
    cli("apply p.json percent.csv --score 's / 100' --out out.csv")
    assert (
        pd.read_csv("out.csv").decision.tolist()
        == policy.predict(people, score=percent.s / 100).tolist()
    )


@pytest.mark.parametrize(
    "line",
    [
        "audit percent.csv --policy p.json --require impact_ratio=0.8",
        "monitor percent.csv --policy p.json --date day",
        "challenge percent.csv --policy p.json",
        "challenge t.csv --policy p.json --validate percent.csv",
        f"optimize t.csv {COLUMNS} --validate percent.csv",
    ],
)
def test_no_command_judges_percentages_as_probabilities(cli, people, policy, line):
    policy.save("p.json")
    people.assign(s=100 * people.s).to_csv("percent.csv", index=False)
    assert "fitted on probabilities" in cli(line, 2).err


def test_probabilities_are_not_judged_by_a_policy_for_points(cli, people):
    cli("optimize t.csv --label y --score '100 * s' --group g --save p.json")
    line = "audit t.csv --policy p.json --score s --require demographic_parity=0.05"
    assert "lie from 0 to 1" in cli(line, 2).err


def test_other_scores_and_rounding_are_decided(policy):
    points = faircut.optimize(label=[0, 1], score=[300, 700], folds=0).policy
    assert points.predict(score=[-5, 900]).tolist() == [0, 1]
    assert policy.predict(score=np.float32([-1e-8, 1.0000001])).tolist() == [0, 1]


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
def test_the_estimator_ranks_as_its_model_does(model):
    table = scored(400)
    X, y = table[["s", "age"]], table["y"]
    ours, theirs = (
        cross_val_score(estimator, X, y, scoring="roc_auc", cv=2, error_score="raise")
        for estimator in (FairThresholdClassifier(model, cost={"fp": 4, "fn": 1}, cv=2), model)
    )
    assert ours.tolist() == theirs.tolist()


def test_the_estimators_probabilities_are_its_models():
    table = scored(400)
    X, y = table[["s", "age"]], table["y"]
    fitted = FairThresholdClassifier(LogisticRegression(), cv=2).fit(X, y)
    assert (fitted.predict_proba(X) == LogisticRegression().fit(X, y).predict_proba(X)).all()


@pytest.mark.parametrize("earlier", [None, "earlier"])
@pytest.mark.parametrize("failing", ["write_text", "replace"])
@pytest.mark.parametrize(
    "line", [f"optimize t.csv {COLUMNS} --save other", f"audit t.csv {COLUMNS} --thresholds other"]
)
def test_a_commands_files_are_all_written_or_none(cli, people, monkeypatch, line, failing, earlier):
    names = ["other", "page.html"]
    for name in names if earlier else ():
        Path(name).write_text(earlier)
    real = getattr(Path, failing)

    def refuse_the_page(path, other, **options):
        if "page.html" in str(other) or "<html" in str(other):
            raise PermissionError(13, "Permission denied")
        return real(path, other, **options)

    monkeypatch.setattr(Path, failing, refuse_the_page)
    ran = cli(f"{line} --html page.html", 2)
    assert (ran.out, ran.err) == ("", "Error: Cannot write page.html: Permission denied.\n")
    left = {path.name: path.read_text() for path in Path().iterdir() if path.name != "t.csv"}
    assert left == (dict.fromkeys(names, earlier) if earlier else {})
