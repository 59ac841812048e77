"""optimize and compare when some outcomes are blank."""

import re
from dataclasses import replace

import numpy as np
import pytest
from blank_problems import BOOKED, blank_problem, csv_file

import faircut
from faircut import InfeasibleError, InputError

COLUMNS = {"label": "good", "score": "score", "count": "n", "group": "race"}
LENDER = {**COLUMNS, "payoff": "tp=1,fp=-5"}
ASSUMPTIONS = ["worst", "score", None]
some_or_all = pytest.mark.parametrize(
    "problems", [12, pytest.param(80, marks=pytest.mark.simulation)]
)


@pytest.fixture
def booked(tmp_path):
    return csv_file(tmp_path / "booked.csv", BOOKED)


def prose(result):
    return " ".join(str(result).split())


@some_or_all
@pytest.mark.parametrize("assume", ASSUMPTIONS)
@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
def test_optimal_infeasible_and_nearest_agree_with_brute_force(strategy, assume, problems):
    answered = 0
    for seed in range(problems):
        problem = blank_problem(seed, assume, linear=strategy == "randomized")
        expected = problem.best(strategy)
        try:
            found = faircut.optimize(**problem.arguments(strategy))
        except (InfeasibleError, InputError) as error:
            found = error
        if isinstance(found, InfeasibleError):
            assert expected is None, seed
            if "in conflict too" not in str(found):
                check_nearest(problem, strategy, found.nearest)
        elif isinstance(found, InputError):
            refusal = {"worst": "that earns less may differ", None: "have no outcome"}[assume]
            assert refusal in str(found), seed
            continue
        else:
            chance = problem.rows.chances(found.policy)
            assert problem.allowed(chance, slack=2e-9 * (strategy == "randomized")), seed
            assert (found.status, found.profit) == ("optimal", pytest.approx(expected, abs=1e-7))
            assert problem.profit(chance) == pytest.approx(found.profit, abs=1e-7), seed
        answered += 1
    assert answered >= 0.75 * problems


def check_nearest(problem, strategy, nearest):
    def best_with(name, limit):
        rows = problem.rows
        change = {"require": rows.require | {name: repr(limit)}}
        rows = replace(rows, **({"capacity": repr(limit)} if name == "capacity" else change))
        return replace(problem, rows=rows).best(strategy)

    for name, limit in nearest.items():
        if limit is not None:
            asked = float(problem.rows.require.get(name, problem.rows.capacity))
            assert best_with(name, limit) is not None
            assert best_with(name, limit + float(np.sign(asked - limit)) * 2e-6) is None


def test_without_an_assumption_there_is_no_policy_and_the_error_counts_people(booked):
    for command in (faircut.optimize, faircut.compare):
        with pytest.raises(InputError, match="800 of the 2,000 people have no outcome in 'good'"):
            command(booked, **LENDER)


def test_dropping_the_blanks_never_selects_those_whom_no_outcome_describes(booked):
    best = faircut.optimize(booked, **LENDER, drop_missing=True)
    assert best.policy.predict(score=[0.1, 0.9]).tolist() == [0, 1]
    assert best.profit == 1170 - 5 * 30
    assert "count only the others, who are not typical" in prose(best)
    with pytest.raises(InputError, match=r"the score 0\.1, where 800 of 800 people have no"):
        faircut.optimize(booked, **LENDER, drop_missing=True, require="impact_ratio=0.8")


@pytest.mark.parametrize("strategy", ["single", "per-group"])
def test_a_few_good_exceptions_do_not_carry_a_range_of_blanks(strategy):
    random = np.random.default_rng(0)
    score = random.random(3000)
    label = np.where((score > 0.5) | (random.random(3000) < 0.03), 1.0, np.nan)
    label[score > 0.99] = 0
    asked = {"label": label, "score": score, "group": random.integers(0, 2, 3000)}
    with pytest.raises(InputError) as raised:
        faircut.optimize(**asked, strategy=strategy, drop_missing=True)
    assert "have no outcome, so the data cannot say" in str(raised.value)
    assert raised.value.args[0].values["scores"].values["high"] == pytest.approx(0.5, abs=0.02)


def test_one_group_without_outcomes_is_not_hidden_by_another():
    score = np.tile(np.linspace(0.01, 0.99, 100), 5)
    group = np.repeat(list("aaaab"), 100)
    label = np.where(group == "b", np.nan, score > 0.3)
    with pytest.raises(InputError, match="in 'b', where 70 of 70 people have no outcome"):
        faircut.optimize(label=label, score=score, group=group, drop_missing=True)


def test_random_blanks_are_not_refused():
    for seed in range(30):
        random = np.random.default_rng(seed)
        score = random.random(600)
        label = np.where(random.random(600) < 0.35, np.nan, random.random(600) < score)
        found = faircut.optimize(label=label, score=score, drop_missing=True, folds=0).to_dict()
        assert found["blank_outcomes"]["treatment"] == "random"


def test_compare_gives_no_price_for_a_policy_that_selects_the_blanks(booked):
    asked = {"require": "impact_ratio=0.8", "strategy": "single"}
    free, limited = faircut.compare(booked, **LENDER, **asked, drop_missing=True).to_dict()[
        "policies"
    ]
    assert (free["profit"], free["selection_rate"], free["gaps"]["impact_ratio"]) == (
        1020,
        0.6,
        0.5,
    )
    assert (limited["profit"], limited["status"]) == (None, "too_few_data")
    assumed = faircut.compare(booked, **COLUMNS, **asked, payoff="tp=1,fp=-1", assume="score")
    assert assumed.to_dict()["policies"][1]["profit"] == pytest.approx(1140 + 80 - 720)
    assert "Their scores are taken as their probabilities" in prose(assumed)


def test_the_audit_of_a_fitted_policy_shows_no_assumed_outcome_as_known(booked):
    best = faircut.optimize(booked, **LENDER, assume="worst", require="equal_opportunity=0.05")
    found = best.to_dict()
    assert (found["audit"]["overall"]["outcomes_known"], found["audit"]["overall"]["tn"]) == (
        1200,
        0,
    )
    assert found["audit"]["requirements"][0]["verdict"] == "inconclusive"
    assert found["assumed_requirements"][0]["met"] is True
    assert "the result and the limits on outcomes rest on that" in prose(best)


@pytest.mark.parametrize("weighting", ["count", "weight"])
@pytest.mark.parametrize(
    ("assume", "blanks_earn"), [("worst", -3 * 10 - 2 * 30), ("score", 18 + 36)]
)
def test_each_blank_earns_by_its_own_amount_and_weight(assume, blanks_earn, weighting):
    data = {"y": [1, 0, None, None], "s": [0.9, 0.85, 0.8, 0.8], "amount": [200, 5, 10, 30]}
    best = faircut.optimize(
        data | {"w": [1, 1, 3, 2]},
        label="y",
        score="s",
        payoff="tp=amount,fp=-amount",
        require="selection_rate_min=1",
        assume=assume,
        **{weighting: "w"},
    )
    assert best.profit == pytest.approx(195 + blanks_earn)


def test_an_amount_that_is_blank_with_the_outcome_is_never_taken_for_zero():
    data = {"y": [1, 0, 1, None], "s": [0.9, 0.6, 0.7, 0.1], "net": [5, -9, 3, None]}
    asked = {"label": "y", "score": "s", "payoff": "tp=net,fp=net"}
    assert faircut.optimize(data, **asked, drop_missing=True).profit == 8
    for assume in ("worst", "score"):
        with pytest.raises(InputError, match="no outcome have no 'net' either"):
            faircut.optimize(data, **asked, assume=assume)


def test_a_score_that_is_no_probability_cannot_be_assumed():
    with pytest.raises(InputError, match="needs a score that is a probability"):
        faircut.optimize(label=[1, 0, None], score=[700, 600, 500], assume="score")


@pytest.mark.parametrize(
    "treatment", [{"assume": "worst"}, {"assume": "score"}, {"drop_missing": True}]
)
def test_a_guarantee_never_rests_on_outcomes_that_nobody_saw(booked, treatment):
    asked = {**LENDER, **treatment, "guarantee": 0.9}
    with pytest.raises(InputError, match="no sample can guarantee it"):
        faircut.optimize(booked, **asked, require="equal_opportunity=0.1")
    assert faircut.optimize(booked, **asked, require="impact_ratio=0.4").profit == 1020


@pytest.mark.parametrize(
    "treatment", [{"assume": "worst"}, {"assume": "score"}, {"drop_missing": True}]
)
def test_the_held_out_check_counts_everybody_in_a_selection_rate(booked, treatment):
    best = faircut.optimize(booked, **LENDER, **treatment, require="impact_ratio=0.4,ppv_min=0.9")
    held_out = best.to_dict()["held_out"]
    assert held_out["profit"] == pytest.approx(1020)
    assert [one["value"] for one in held_out["requirements"]] == pytest.approx([0.5, 0.975])
    assert not [note for note in best.notes if re.search("held.out", note, re.IGNORECASE)]


@pytest.mark.parametrize("assume", ASSUMPTIONS)
def test_thresholds_by_segment_under_a_budget_agree_with_brute_force(assume):
    answered = 0
    for seed in range(15):
        problem = blank_problem(seed, assume, linear=True)
        rows, asked = problem.rows, problem.arguments("single")
        segment, spent = np.arange(len(rows.score)) % 2, np.arange(len(rows.score)) % 5 + 1.0
        budget = 0.6 * float(rows.count @ spent) + 0.01
        asked["data"] |= {"product": segment, "spent": spent}
        del asked["strategy"]
        choices = [
            a + b for a in rows.selections(segment == 0) for b in rows.selections(segment == 1)
        ]
        kept = [
            one for one in choices if (rows.count * spent) @ one <= budget and problem.allowed(one)
        ]
        try:
            found = faircut.optimize(**asked, segment="product", budget={"spent": budget}).profit
        except InfeasibleError:
            found = None
        except InputError:
            continue
        assert found == pytest.approx(max(map(problem.profit, kept), default=None), abs=1e-7), seed
        answered += 1
    assert answered >= 11


def test_a_limit_that_the_blanks_leave_open_is_called_neither_kept_nor_missed(booked):
    best = faircut.optimize(booked, **LENDER, drop_missing=True, require="equal_opportunity=0.05")
    found = best.to_dict()
    assert [one["met"] for one in found["held_out"]["requirements"]] == [None]
    assert not [note for note in found["note_codes"] if "missed" in note["code"]]
    assert "With the blank outcomes it could be anything from 0" in prose(best)
