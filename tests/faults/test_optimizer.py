"""`optimize` recommends and saves a policy only when it has earned that."""

import numpy as np
import pandas as pd
import pytest
from commands import command
from sklearn.linear_model import LogisticRegression

import faircut
from faircut.sklearn import FairThresholdClassifier

FIT = "optimize t.csv --label y --score s --group g --save p.json"
LIMIT = "--require impact_ratio=0.8"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def people(means, rows=3000, seed=0):
    """Synthetic people with calibrated scores, whose log odds lie around their group's mean."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, len(means), rows)
    score = 1 / (1 + np.exp(-rng.normal(np.array(means)[group], 1)))
    names = np.array(list("ABC"))[group]
    return pd.DataFrame({"y": (rng.random(rows) < score) * 1, "s": score.round(3), "g": names})


def optimized(rows, options):
    rows.to_csv("t.csv", index=False)
    return command(f"{FIT} {options}")


def prose(text):
    return " ".join(text.split())


def test_a_policy_that_keeps_its_limit_by_the_scores_is_saved(folder):
    done = optimized(people([0.5, 0]), f"{LIMIT} --json")
    assert (done.code, done.json["verdict"], done.json["unsettled"]) == (0, "pass", [])
    assert "reason" not in done.json
    assert (folder / "p.json").exists()


@pytest.mark.parametrize(
    ("means", "options", "whom"),
    [
        ([-0.5, -2.5], LIMIT, "nobody"),
        ([2.5, 0.5], "--require demographic_parity=0", "everybody"),
        ([0.5, 0], "--payoff tp=1,fp=5", "everybody"),
        ([0.5, 0], "--capacity 0", "nobody"),
    ],
)
def test_a_policy_that_treats_everybody_alike_is_inconclusive_and_not_saved(
    means, options, whom, folder
):
    done = optimized(people(means), options)
    assert done.code == 3
    assert prose(done.out).startswith(
        f"Inconclusive: no policy is recommended. The best that was found is to select {whom}"
    )
    assert "p.json was not written" in done.err
    assert not (folder / "p.json").exists()
    found = command(f"{FIT} {options} --json").json
    assert (found["verdict"], found["policy"]["threshold"]) == ("inconclusive", whom)


def test_a_ratio_that_is_kept_by_a_handful_of_people_is_inconclusive():
    rows = people([-0.5, -2.5])
    lucky = pd.DataFrame({"y": 1, "s": 0.9999, "g": ["A", "B"]})
    best = faircut.optimize(
        pd.concat([rows, lucky]), label="y", score="s", group="g", require="impact_ratio=0.8"
    )
    assert (best.policy.predict(lucky).sum(), best.policy.predict(rows).sum()) == (2, 0)
    assert (best.verdict(), best.to_dict()["unsettled"]) == ("inconclusive", ["impact_ratio"])
    assert "only by selecting almost nobody" in best.reason


def test_selecting_only_people_of_unknown_group_keeps_no_limit():
    unknown = pd.DataFrame({"y": 1, "s": [0.9999] * 100, "g": None})
    done = optimized(pd.concat([people([-0.5, -2.5]), unknown]), LIMIT)
    assert done.code == 3
    assert "only by selecting nobody in the groups that it compares" in prose(done.out)


def test_scores_that_run_against_the_money_are_inconclusive():
    rows = people([0.5, 0]).eval("s = 1 - s")
    done = optimized(rows, "--require selection_rate_min=0.2 --capacity 0.5")
    assert (done.code, "wrong way round" in prose(done.out)) == (3, True)
    assert optimized(rows, "--payoff tp=-1,fp=1").code == 0


def test_a_search_that_finds_neither_a_policy_nor_a_proof_is_inconclusive(folder):
    options = "--require tpr_min=0.99 --capacity 0.2 --strategy randomized --time-limit 1e-9"
    done = optimized(people([0.5, 0]), options)
    assert (done.code, "none was ruled out" in done.err) == (3, True)
    assert not (folder / "p.json").exists()


def test_only_a_proof_that_no_policy_exists_is_a_failure():
    rows = people([0.5, 0], rows=300)
    assert optimized(rows, "--require tpr_min=0.99 --capacity 0.2").code == 1
    done = optimized(rows, "--require ppv_min=0.8 --guarantee 0.99")
    assert (done.code, "too few to guarantee" in done.err) == (3, True)
    done = optimized(rows, "--require equal_opportunity=0.02 --guarantee 0.99")
    assert (done.code, "could be guaranteed" in prose(done.out)) == (3, True)


@pytest.mark.parametrize(
    ("later", "code", "words"),
    [
        (people([0.5, 0.4, 0.3], seed=1), 0, "Select those who score"),
        (people([0.5, 0.4, -2], seed=1), 1, "impact_ratio is clearly broken"),
        (people([0.5, 0.4], seed=1), 3, "lack some of the groups"),
        (people([0.5, 0.4, 0.3]), 3, "seem to be the fitting data"),
    ],
)
def test_validation_data_must_judge_the_limit_and_not_refute_it(later, code, words, folder):
    later.to_csv("later.csv", index=False)
    done = optimized(people([0.5, 0.4, 0.3]), f"{LIMIT} --validate later.csv")
    assert (done.code, (folder / "p.json").exists()) == (code, code == 0)
    assert words in prose(done.out)


def test_the_estimator_warns_when_its_policy_selects_nobody():
    rows = people([-0.5, -2.5])
    model = FairThresholdClassifier(LogisticRegression(), require={"impact_ratio": 0.8})
    with pytest.warns(UserWarning, match="not recommended.*select nobody"):
        model.fit(rows[["s"]], rows.y, sensitive_features=rows.g)
    assert not model.predict(rows[["s"]]).any()


@pytest.mark.parametrize("seed", range(12))
def test_mixes_never_earn_less_than_thresholds_under_weights_a_budget_and_a_floor(seed):
    rng = np.random.default_rng(seed)
    score = rng.random(150).round(2)
    rows = pd.DataFrame(
        {
            "y": (rng.random(150) < score) * 1,
            "s": score,
            "g": rng.choice(list("ABC"), 150),
            "w": rng.lognormal(0, 1, 150),
            "amount": rng.integers(1, 100, 150),
        }
    )
    floor, budget = [0.8, 0.9, 0.95][seed % 3], [1000, 1500, 4000, 9000][seed % 4]
    options = {"label": "y", "score": "s", "group": "g", "weight": "w", "payoff": "tp=1,fp=-2"}
    options |= {"require": {"ppv_min": floor}, "budget": {"amount": budget}, "folds": 0}
    try:
        plain = faircut.optimize(rows, strategy="per-group", **options).profit
    except faircut.InfeasibleError:
        plain = -np.inf
    mixed = faircut.optimize(rows, strategy="randomized", **options)
    assert (mixed.status, mixed.profit >= plain - 1e-9) == ("optimal", True)
    selected = rows.w * mixed.policy.probability(rows)
    assert selected @ rows.amount <= budget * (1 + 1e-9)
    precision = (selected * rows.y).groupby(rows.g).sum() / selected.groupby(rows.g).sum()
    assert precision.min() >= floor - 1e-9


def test_validation_data_in_which_nobody_is_selected_settle_nothing(folder):
    people([-9, -9], seed=1).to_csv("later.csv", index=False)
    done = optimized(people([0.5, 0.4]), "--require demographic_parity=0.1 --validate later.csv")
    assert (done.code, (folder / "p.json").exists()) == (3, False)
    assert "The validation data settle nothing. Nobody is selected" in prose(done.out)


def test_a_group_whose_scores_were_dropped_leaves_the_limit_unjudged():
    rows = people([0.5, 0.4, -2])
    done = optimized(rows.assign(s=rows.s.where(rows.g != "C")), f"{LIMIT} --drop-missing")
    assert (done.code, 'hold 100.0% of "C"' in prose(done.out)) == (3, True)
