"""Under `assume="trend"`, a blank outcome follows a logistic fit of the known ones."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sizes import bin_scores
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
    assert f"This policy selects {assumed} whose outcome is assumed." in said
    assert "selects none of them" not in said
    assert policy.to_dict()["worse_by"] == 2
    cli(f"audit {path} --policy {saved}")
    strict = cli(f"optimize {asked} --capacity 0.2").prose
    assert "This policy selects none of them." in strict
    assert "whose outcome is assumed" not in strict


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


def applicants(size=6000, seed=0, cutoff=640):
    """Today's points miss something that the rival score knows, and that the south has more of."""
    random = np.random.default_rng(seed)
    south, unseen = random.uniform(size=size) < 0.4, random.normal(size=size)
    points = 10 * ((random.normal(660, 60, size) - 25 * south) / 10).round()
    good = random.uniform(size=size) < expit((points - 590) / 35 + unseen / 2)
    approved = (points >= cutoff) & (random.uniform(size=size) < 0.95)
    booked = approved & (random.uniform(size=size) < 0.9)
    return pd.DataFrame(
        {
            "score": points,
            "rival": points + 17 * unseen + 15 * south,
            "region": np.where(south, "south", "north"),
            "amount": random.integers(1, 9, size),
            "status": np.where(approved, "approved", "refused"),
            "good": np.where(booked, good, np.nan),
        }
    )


def gains(data, worse_by, *, recorded=False, loss=2):
    """What selecting each person earns, by scikit-learn's fit of the known outcomes."""
    known, feature = data.good.notna(), (data[["score"]] - 650) / 60
    model = LogisticRegression(C=1e12, tol=1e-10).fit(feature[known], data.good[known])
    refused = (data.status == "refused") | (not recorded)
    chance = expit(model.decision_function(feature) - np.log(worse_by) * refused)
    return data.amount * ((1 + loss) * data.good.fillna(chance) - loss)


BY_AMOUNT = {"payoff": "tp=amount,fp=-2*amount", "group": "region"}
RECORDED = {"decision": "status", "selected": "approved"}
CHALLENGE = OPTIONS | BY_AMOUNT | {"threshold": 640, "folds": 2}


@pytest.mark.parametrize(
    "recorded", [{}, RECORDED, {"decision": 'status == "approved"'}], ids=["no", "word", "rule"]
)
def test_only_the_refused_are_worse_and_compare_says_what_optimize_does(recorded):
    data = applicants()
    asked = OPTIONS | BY_AMOUNT | recorded | {"worse_by": 4}
    found = faircut.optimize(data, **asked).to_dict()
    chosen = data.score >= found["policy"]["threshold"]
    assert [row["worse_by"] for row in found["sensitivity"]] == [1, 2, 4]
    for row in found["sensitivity"]:
        earned = gains(data, row["worse_by"], recorded=bool(recorded))
        best = earned.groupby(data.score).sum()[::-1].cumsum().max()
        assert (row["profit"], row["chosen_profit"]) == pytest.approx((best, earned[chosen].sum()))
        assert row["selected_blanks"] == data.good[chosen].isna().sum()
    assert found["profit"] == pytest.approx(best)
    compared = faircut.compare(data, **asked, require="impact_ratio=0.8", strategy="single")
    assert compared.to_dict()["sensitivity"] == found["sensitivity"]
    assert f"selects {row['selected_blanks']:,} whose" in " ".join(str(compared).split())


@pytest.mark.parametrize("recorded", [{}, RECORDED])
def test_every_candidate_is_judged_on_the_champions_trend(recorded):
    data = applicants()
    asked = CHALLENGE | recorded | {"challenger": "rival", "blend": True, "tolerance": 0.1}
    result = faircut.challenge(data, **asked, worse_by=2)
    found, today = result.to_dict(), data.score >= 640
    earned = {times: gains(data, times, recorded=bool(recorded)) for times in (1, 2, 4)}
    assert found["today"]["profit"] == pytest.approx(earned[2][today].sum(), rel=1e-4)
    selected = {
        row["name"]: data.eval(row["formula"]) >= row["threshold"] for row in found["candidates"]
    }
    for row in found["candidates"]:
        assert row["profit"] == pytest.approx(earned[2][selected[row["name"]]].sum(), rel=1e-4)
    chosen = selected[found["recommended"]]
    assert [row["worse_by"] for row in found["sensitivity"]] == [1, 2, 4]
    for row in found["sensitivity"]:
        both = [earned[row["worse_by"]][whom].sum() for whom in (chosen, today)]
        assert [row["chosen_profit"], row["today_profit"]] == pytest.approx(both, rel=1e-4)
    said = " ".join(str(result).split())
    assert (
        f"That policy selects {data.good[chosen].isna().sum():,} whose outcome is assumed" in said
    )
    assert result.policy.to_dict()["worse_by"] == 2


def test_a_challenger_that_praises_the_refused_gains_nothing_and_is_not_ruled_out():
    data = applicants()
    flattering = data.score + 400 * (data.status == "refused")
    asked = CHALLENGE | {"threshold": 600, "tolerance": 0, "worse_by": 2}
    result = faircut.challenge(data.assign(rival=flattering), **asked, challenger="rival")
    assert result.finding == "inconclusive"
    assert result.candidates[1].reason == "not_judged"
    assert "no credit for what it knows" in " ".join(str(result).split())
    assert "no credit" not in " ".join(str(faircut.challenge(data, **asked)).split())


@pytest.mark.parametrize("assumed", [{"assume": "worst"}, {"assume": "trend", "worse_by": 50}])
def test_assumed_outcomes_do_not_rule_out_what_the_true_ones_allow(assumed):
    whole = applicants(cutoff=0).dropna()
    asked = CHALLENGE | {"threshold": 650} | assumed
    known = faircut.challenge(whole, **asked)
    assert known.finding == "found"
    assert "cannot rule" not in " ".join(str(known).split())
    result = faircut.challenge(whole.assign(good=whole.good.where(whole.score >= 650)), **asked)
    assert (result.finding, result.candidates[0].reason) == ("inconclusive", "not_judged")
    assert "cannot rule a candidate out" in " ".join(str(result).split())


def test_assumed_outcomes_do_not_show_that_only_selecting_nobody_keeps_a_limit():
    whole = applicants(cutoff=0).dropna()
    asked = CHALLENGE | {"threshold": 680, "assume": "worst", "require": "impact_ratio=0.9"}
    assert faircut.challenge(whole, **asked, tolerance=0.01).finding == "found"
    blanked = whole.assign(good=whole.good.where(whole.score >= 680))
    result = faircut.challenge(blanked, **asked, tolerance=0.01)
    assert result.finding == "inconclusive"
    assert "no candidate can" not in " ".join(str(result).split())
    assert "On these data" not in " ".join(str(result).split())


def test_a_challenge_is_validated_on_the_later_datas_own_trend():
    data, later = applicants(), applicants(seed=1)
    found = faircut.challenge(data, **CHALLENGE | {"folds": 0}, validate=later).candidates[0]
    swapped = (later.score >= found.threshold) & (later.score < 640)
    change = found.held_out.profit_difference
    assert change.value == pytest.approx(gains(later, 1)[swapped].sum(), rel=1e-3)


@pytest.mark.parametrize("command", ["challenge", "optimize"])
def test_many_assumed_outcomes_do_not_make_a_weak_trend_certain(command):
    """The refused are counted a thousand times over, and tell no more about their outcomes."""
    data = applicants(1500)
    data["people"] = np.where(data.score < 640, 1000, 1)
    asked = OPTIONS | {"count": "people", "payoff": "tp=1,fp=-2", "group": "region", "folds": 2}
    if command == "challenge":
        found = faircut.challenge(data, **asked, threshold=640).candidates[0]
        threshold, interval = found.threshold, found.held_out.profit_difference
    else:
        found = faircut.optimize(data, **asked)
        threshold, interval = found.policy.threshold, found.held_out.profit_interval
    swapped = data[(data.score >= threshold) & (data.score < 640)]
    known, random = data.dropna(), np.random.default_rng(0)

    def change(sample):
        model = LogisticRegression(C=1e12).fit((sample[["score"]] - 650) / 60, sample.good)
        return 1000 * (3 * model.predict_proba((swapped[["score"]] - 650) / 60)[:, 1] - 2).sum()

    changes = [change(known.sample(frac=1, replace=True, random_state=random)) for _ in range(60)]
    assert interval.high - interval.low == pytest.approx(2 * 1.96 * np.std(changes), rel=0.25)


@pytest.mark.parametrize("recorded", [{}, RECORDED])
def test_binned_scores_and_a_saved_policy_give_the_same_trend(recorded, tmp_path, monkeypatch):
    data = applicants()
    data["score"] += np.random.default_rng(0).uniform(0, 10, len(data))
    data.to_parquet(path := tmp_path / "applicants.parquet")
    asked = OPTIONS | BY_AMOUNT | recorded | {"worse_by": 2}
    today = faircut.optimize(data, **asked, capacity=0.5).policy
    earned = gains(data, 2, recorded=bool(recorded))
    bin_scores(monkeypatch)
    best = faircut.optimize(path, **asked)
    assert best.profit == pytest.approx(earned[data.score >= best.policy.threshold].sum(), rel=1e-3)
    found = faircut.challenge(
        path,
        tolerance=0.3,
        policy=today,
        challenger="rival",
        assume="trend",
        worse_by=2,
        folds=2,
        **recorded,
    )
    for row in (found.today, *found.candidates):
        score = data[getattr(row, "formula", "score")]
        assert row.profit == pytest.approx(earned[score >= row.threshold].sum(), rel=1e-3)


def test_people_with_neither_score_nor_outcome_stop_a_trend_only_if_they_count():
    data = applicants()
    lacking = data.assign(score=data.score.where(data.score > 520))
    asked = OPTIONS | BY_AMOUNT | {"unscored": "reject"}
    assert faircut.optimize(lacking, **asked).profit == pytest.approx(
        faircut.optimize(data, **asked).profit
    )
    for counting in ({"unscored": "select"}, {"cost": "fn=1"}, {"require": "tpr_min=0.1"}):
        with pytest.raises(faircut.InputError, match="neither an outcome nor a score"):
            faircut.optimize(lacking, **asked | counting)


def test_recorded_decisions_are_refused_where_they_would_change_nothing():
    with pytest.raises(faircut.InputError, match="goes only with"):
        faircut.optimize(applicants(), **OPTIONS | RECORDED | {"assume": "worst"})


def test_mortgages_are_challenged_with_the_outcomes_of_the_refused_assumed(reference):
    whole = pd.read_csv(reference / "hmda.csv.gz").assign(score=lambda rows: rows.champion)
    data = whole.assign(good=whole.good.where(whole.score >= 0.93))
    asked = OPTIONS | {"payoff": "tp=1,fp=-5", "group": "sex"}
    best = faircut.optimize(data, **asked).sensitivity
    found = faircut.challenge(data, **asked | {"folds": 2}, threshold=0.93).sensitivity
    assert [row.threshold for row in found[:2]] == pytest.approx([0.835, 0.906], abs=0.004)
    assert [row.profit for row in found] == pytest.approx([row.profit for row in best], rel=1e-4)


@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize("unscored", [False, True])
@pytest.mark.parametrize("command", ["optimize", "compare", "challenge"])
def test_selecting_the_refused_under_adverse_mirrors_selecting_the_approved(
    command, recorded, unscored
):
    data = applicants()
    if unscored:
        data = data.assign(
            score=data.score.where(data.score > 520), rival=data.rival.where(data.score > 520)
        )
    mirror = data.assign(score=-data.score, rival=-data.rival, good=1 - data.good)
    own, theirs = (
        BY_AMOUNT.copy(),
        BY_AMOUNT | {"payoff": "tn=amount,fn=-2*amount", "adverse": True},
    )
    if recorded:
        own, theirs = own | RECORDED, theirs | RECORDED | {"selected": "refused"}
    if unscored:
        own["unscored"], theirs["unscored"] = "reject", "select"
    asked = OPTIONS | {"worse_by": 4}
    if command == "challenge":
        asked |= {"challenger": "rival", "folds": 2}
        own["threshold"], theirs["threshold"] = 639.999, -639.999
    elif command == "compare":
        asked |= {"strategy": "single", "require": "impact_ratio=0.8"}
    one, other = (
        getattr(faircut, command)(rows, **asked, **options)
        for rows, options in [(data, own), (mirror, theirs)]
    )
    for expected, row in zip(one.sensitivity, other.sensitivity, strict=True):
        assert row.chosen_profit == pytest.approx(expected.chosen_profit, rel=1e-3)
        assert row.selected_blanks == pytest.approx(expected.selected_blanks, abs=5)
    assert "spares" in str(other)
    assert "spares" not in str(one)


@pytest.mark.parametrize("reverse", [False, True])
def test_the_worst_case_never_takes_those_who_were_turned_down_for_good(reverse):
    data = applicants()
    mirror = data.assign(score=data.score if reverse else -data.score, good=1 - data.good)
    asked = OPTIONS | {"adverse": True, "reverse": reverse, "payoff": "tn=1,fn=-2"}
    with pytest.raises(faircut.InputError, match="would take them all for good"):
        faircut.optimize(mirror, **asked | {"assume": "worst"})
    assert faircut.optimize(mirror, **asked).status == "optimal"
    # Where only those who were flagged have outcomes, the worst case flags nobody else.
    flags = faircut.optimize(data, **OPTIONS | MONEY | {"assume": "worst"}, adverse=True)
    assert flags.policy.predict(score=[630, 640]).tolist() == [0, 1]
