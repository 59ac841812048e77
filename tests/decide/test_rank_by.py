"""Ranking by expected value: its optima, what it says, and what it refuses."""

import numpy as np
import pandas as pd
import pytest

import faircut

LENDING = {"label": "good", "score": "score", "payoff": "tp=0.75*interest,fp=-0.45*loan_amount"}
MONEY = {"label": "y", "score": "p", "payoff": "tp=gain,fp=-loss", "rank_by": "value", "folds": 0}


def synthetic(size=2000, seed=0):
    rng = np.random.default_rng(seed)
    p = rng.beta(4, 2, size)
    gain, loss = rng.integers(1, 100, size), rng.integers(1, 200, size)
    group = rng.integers(2, size=size)
    return pd.DataFrame({"p": p, "y": rng.random(size) < p, "gain": gain, "loss": loss, "g": group})


def codes(result):
    return [note["code"] for note in result.to_dict()["note_codes"]]


@pytest.fixture(scope="module")
def loans(reference):
    loans = pd.read_csv(reference / "lending_club.csv.gz")
    return loans[loans.part == "earlier"], loans[loans.part == "later"]


@pytest.mark.parametrize(
    ("options", "profit", "later"),
    [
        ({}, 9_943_458, 10.36e6),
        ({"rank_by": "value"}, 12_103_451.25, 11.41e6),
        ({"rank_by": "return", "budget": {"loan_amount": 6e7}}, 8_466_435, None),
    ],
)
def test_the_lending_club_optima_are_earned_by_the_real_decisions(loans, options, profit, later):
    best = faircut.optimize(loans[0], **LENDING, **options, folds=0)
    assert (best.profit, best.status) == (pytest.approx(profit, abs=1e-4), "optimal")
    earned = []
    for part in loans:
        chosen = faircut.apply(best.policy, part).query("decision == 1")
        earned.append(
            np.where(chosen.good, 0.75 * chosen.interest, -0.45 * chosen.loan_amount).sum()
        )
    spent = loans[0].loan_amount @ best.policy.predict(loans[0])
    assert spent <= options.get("budget", {}).get("loan_amount", np.inf)
    assert earned[0] == pytest.approx(profit, abs=1e-4)
    assert later is None or earned[1] == pytest.approx(later, rel=0.002)


@pytest.mark.parametrize(
    ("payoff", "message"),
    [
        ("tp=net,fp=net", "gains net whichever the outcome"),
        ("tp=net,fp=-loan_amount", "'net', which gives the outcome away"),
        ("tp=interest,fp=(net - interest) / 2", "'net', which gives the outcome away"),
    ],
)
def test_a_cash_result_is_refused(loans, payoff, message):
    with pytest.raises(faircut.InputError, match=message):
        faircut.optimize(loans[0], **LENDING | {"payoff": payoff}, rank_by="value")


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_optimum_is_the_best_cut_of_the_expected_gains(seed, reverse):
    people = synthetic(200, seed)
    money = {"payoff": "tp=gain,fp=-loss/2-1,tn=3", "cost": "tp=10,fn=0.1*gain"}
    gains = people.gain * 1.1 - 10, -people.loss / 2 - 4
    order = np.argsort(-(people.p * gains[0] + (1 - people.p) * gains[1]))
    running = np.cumsum(np.where(people.y, *gains)[order])
    nobody = np.where(people.y, -0.1 * people.gain, 3).sum()
    data = people.assign(p=1 - people.p) if reverse else people
    best = faircut.optimize(data, **MONEY | money, reverse=reverse)
    assert best.profit == pytest.approx(nobody + running.max())
    assert set(np.flatnonzero(best.policy.predict(data))) == set(order[: running.argmax() + 1])


def test_the_result_says_what_is_cut_and_which_columns_are_needed():
    best = faircut.optimize(synthetic(), **MONEY)
    assert (
        "p * gain + (1 - p) * (-loss). To decide, the policy needs p, gain, loss" in best.notes[0]
    )
    assert str(best).startswith("Select those whose expected value is")
    assert best.policy.to_dict()["format"] == 3
    compared = faircut.compare(
        synthetic(), **MONEY, group="g", require="tpr_gap=1", strategy="single"
    )
    assert compared.to_dict()["best_profit"] == best.profit
    assert "ranked_by_value" in codes(compared)


def test_only_a_poorly_calibrated_score_is_called_so_and_honest_money_passes():
    for seed in range(10):
        people = synthetic((30, 2000)[seed % 2], seed)
        assert "ranked_on_poor_probabilities" not in codes(faircut.optimize(people, **MONEY))
    assert "ranked_on_poor_probabilities" in codes(
        faircut.optimize(people.assign(p=people.p**2), **MONEY)
    )


def test_an_amount_that_only_follows_a_strong_score_is_no_leak():
    people = synthetic()
    people["p"] = np.clip(people.y * 0.6 + people.p * 0.45, 0, 1)
    assert faircut.optimize(people.assign(gain=100 * people.p), **MONEY).profit > 0


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        (
            {"p": lambda it: it.p * 100},
            {},
            "needs a score that is a probability, and 'p' runs from",
        ),
        ({"loss": lambda it: it.loss * ~it.y}, {}, "'loss', which gives the outcome away.*100%"),
        ({}, {"payoff": "tp=y,fp=-loss"}, "rank_by='value' reads the outcome 'y'"),
        ({}, {"payoff": "tp=gain*g,fp=-loss", "group": "g"}, "reads the group column 'g'"),
        ({}, {"payoff": None}, "works from money"),
        ({}, {"rank_by": "return"}, "needs budget= for exactly one column"),
        ({}, {"rank_by": "return", "budget": {"g": 5}}, r"Row \d+: .* divides by zero"),
    ],
)
def test_what_cannot_be_ranked_is_refused(changes, options, message):
    with pytest.raises(faircut.InputError, match=message):
        faircut.optimize(synthetic().assign(**changes), **MONEY | options)


def test_a_tally_has_no_rows_to_rank():
    tally = faircut.tally(synthetic(), label="y", score="p", payoff=MONEY["payoff"])
    with pytest.raises(faircut.InputError, match="cannot use a tally"):
        faircut.optimize(tally, **MONEY)


def test_a_score_that_reads_the_group_is_pointed_out():
    options = {"label": "y", "group": "g", "folds": 0}
    assert "score_formula_reads_group" in codes(
        faircut.optimize(synthetic(), score="p+G/9", **options)
    )
    assert "score_formula_reads_group" in codes(faircut.optimize(synthetic(), score="g", **options))
    assert "score_formula_reads_group" not in codes(
        faircut.optimize(synthetic(), score="p/9", **options)
    )


def test_every_result_of_a_ranked_policy_has_its_report(tmp_path):
    people = synthetic(300)
    best = faircut.optimize(people, **MONEY, group="g")
    compared = faircut.compare(people, **MONEY, group="g", require="tpr_gap=1", strategy="single")
    for result in (best, best.audit, faircut.audit(people, policy=best.policy), compared):
        result.to_html(tmp_path / "page.html")
        assert "expected value" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_later_data_are_ranked_by_the_same_formula(loans):
    best = faircut.optimize(loans[0], **LENDING, rank_by="value", validate=loans[1])
    audited = faircut.audit(loans[1], policy=best.policy).to_dict()["overall"]["profit"]["value"]
    assert best.to_dict()["held_out"]["profit"] == audited == pytest.approx(11.41e6, rel=0.002)


def test_the_short_text_holds_the_warning_about_calibration():
    people = synthetic()
    best = faircut.optimize(people.assign(p=people.p**2), **MONEY, group="g")
    assert "'p' is poorly calibrated" in " ".join(str(best).split())


@pytest.mark.parametrize("reverse", [False, True])
def test_a_saved_ranking_is_challenged_as_if_its_options_were_repeated(reverse, tmp_path):
    people = synthetic(400).assign(p=lambda it: 1 - it.p if reverse else it.p, rate=0.5)
    options = MONEY | {"payoff": "tp=rate*gain,fp=-loss", "group": "g", "reverse": reverse}
    faircut.optimize(people, **options).policy.save(path := tmp_path / "policy.json")
    alone = faircut.challenge(people, policy=path, folds=2).to_dict()
    repeated = faircut.challenge(people, policy=path, **options | {"folds": 2}).to_dict()
    assert alone["candidates"] == repeated["candidates"]
    audits = [faircut.audit(people, policy=path, reverse=given) for given in (False, reverse)]
    assert audits[0].to_dict()["overall"] == audits[1].to_dict()["overall"]


def test_a_recommended_ranking_remembers_that_its_probability_is_reversed():
    people = synthetic(600).assign(good=lambda it: 1 - it.p, p=np.arange(600) % 7 / 7)
    options = MONEY | {"group": "g", "reverse": True, "require": {"impact_ratio": 0.1}}
    today = faircut.optimize(people, **options).policy
    strong = people.assign(good=np.where(people.y, 0.6, 1) * people.good)
    found = faircut.challenge(strong, policy=today, challenger="good", require=options["require"])
    assert found.policy.to_dict()["reverse_probability"]


def test_rankings_that_decide_other_people_are_refused_by_their_scores_names():
    people = synthetic(400).assign(q=lambda it: it.p.mask(it.index == 3))
    options = MONEY | {"score": "q", "group": "g", "drop_missing": True}
    today = faircut.optimize(people, **options).policy
    with pytest.raises(faircut.InputError, match="'p' and 'q' are not blank in the same rows"):
        faircut.challenge(people, policy=today, challenger="p", drop_missing=True, folds=2)
