"""Under `assume="trend"`, a blank outcome follows a logistic fit of the known ones."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import faircut

OPTIONS = {"label": "good", "score": "score", "assume": "trend", "folds": 0}
MONEY = {"payoff": {"tp": 1, "fp": -2}}


def book(size=3000, seed=0):
    random = np.random.default_rng(seed)
    points = random.normal(650, 60, size).round()
    good = random.uniform(size=size) < expit((points - 590) / 35)
    return pd.DataFrame({"score": points, "good": np.where(points >= 640, good, np.nan)})


@pytest.mark.parametrize("form", ["points", "probability", "reversed", "adverse", "weighted"])
def test_the_sensitivity_is_that_of_another_librarys_fit_and_brute_force(form):
    data = book()
    points, known = data.score.to_numpy(), data.good.notna().to_numpy()
    weight = np.arange(len(data)) % 3 + 1.0 if form == "weighted" else np.ones(len(data))
    feature = (points[:, None] - 650) / 60
    model = LogisticRegression(C=1e12, tol=1e-10)
    model.fit(feature[known], data.good[known], weight[known])
    changes, options = {
        "points": ({}, MONEY),
        "probability": ({"score": expit(feature[:, 0])}, MONEY),
        "reversed": ({"score": -points}, MONEY | {"reverse": True}),
        "weighted": ({"w": weight}, MONEY | {"weight": "w"}),
        "adverse": (
            {"score": -points, "good": 1 - data.good},
            {"adverse": True, "payoff": {"tn": 1, "fn": -2}},
        ),
    }[form]
    result = faircut.optimize(data.assign(**changes), **OPTIONS, **options, worse_by=2)
    rows, earned = result.to_dict()["sensitivity"], {}
    for row in rows:
        odds = logit(model.predict_proba(feature)[:, 1]) - np.log(row["worse_by"])
        gains = weight * (3 * np.where(known, data.good, expit(odds)) - 2)
        earned[row["worse_by"]] = np.array([gains[points >= cut].sum() for cut in set(points)])
    chosen = earned[2].argmax()
    assert result.profit == pytest.approx(earned[2].max(), rel=1e-5)
    for row, profits in zip(rows, earned.values(), strict=True):
        assert row["profit"] == pytest.approx(profits.max(), rel=1e-5)
        assert row["chosen_profit"] == pytest.approx(profits[chosen], rel=1e-5)


def test_mortgages_refused_under_a_cutoff_get_nearly_the_true_best(reference):
    whole = pd.read_csv(reference / "hmda.csv.gz").assign(score=lambda rows: rows.champion)
    data = whole.assign(good=whole.good.where(whole.score >= 0.93))
    found = faircut.optimize(data, **OPTIONS, payoff="tp=1,fp=-5").to_dict()["sensitivity"]
    assert [row["threshold"] for row in found[:2]] == pytest.approx([0.835, 0.906], abs=0.003)
    gains = (6 * whole.good - 5).groupby(whole.score).sum().sort_index(ascending=False).cumsum()
    assert gains[gains.index >= found[0]["threshold"]].iloc[-1] >= 0.995 * gains.max()


def test_the_finding_counts_the_assumed_and_the_policy_keeps_the_assumption(cli, tmp_path):
    data, path, saved = book(), tmp_path / "book.csv", tmp_path / "policy.json"
    data.to_csv(path, index=False)
    asked = f"{path} --label good --score score --payoff tp=1,fp=-1 --assume trend --worse-by 2"
    said = cli(f"optimize {asked} --save {saved} --html {tmp_path / 'page.html'}").prose
    policy = faircut.Policy.load(saved)
    assumed = int(policy.predict(score=data.score[data.good.isna()].to_numpy()).sum())
    assert assumed > 0
    assert f"The outcome is assumed for {assumed} of the selected." in said
    assert "selects none of them" not in said
    assert policy.to_dict()["worse_by"] == 2
    cli(f"audit {path} --policy {saved}")
    strict = cli(f"optimize {asked} --capacity 0.2").prose
    assert "This policy selects none of them." in strict
    assert "The outcome is assumed for" not in strict


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (book(200), {}, "needs 30 people with each outcome"),
        (book(), {"reverse": True}, "runs against it"),
        (book().assign(score=np.arange(3000)), {}, "no clear and gradual trend"),
        (book().assign(score=1.0), {}, "no clear and gradual trend"),
        (book(), {"assume": "worst", "worse_by": 2}, "goes only with"),
        (book(), {"worse_by": 0}, "from 1 to 1,000"),
    ],
)
def test_a_trend_that_the_data_do_not_bear_is_refused(data, options, message):
    with pytest.raises(faircut.InputError, match=message):
        faircut.optimize(data, **OPTIONS | MONEY | options)
