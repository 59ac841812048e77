"""Known optima, met by what the saved policy really decides."""

import numpy as np
import pandas as pd
import pytest

import faircut


def saved_chances(best, tmp_path, frame, group):
    best.policy.save(tmp_path / "policy.json")
    policy = faircut.Policy.load(tmp_path / "policy.json")
    return policy.probability(score=frame["score"], group=frame[group])


@pytest.mark.parametrize(
    ("strategy", "require", "profit"),
    [
        ("per-group", None, 13305.8859),
        ("single", None, 13219.4239),
        ("randomized", "equal_opportunity=0", 12360.9506),
        ("randomized", "equalized_odds=0", 10700.9608),
        ("randomized", "demographic_parity=0", 9377.2490),
    ],
)
def test_fico(reference, tmp_path, strategy, require, profit):
    frame = pd.read_csv(reference / "fico.csv")
    best = faircut.optimize(
        reference / "fico.csv",
        label="repaid",
        score="score",
        group="race",
        count="weight",
        payoff="tp=0.18,fp=-0.82",
        require=require,
        strategy=strategy,
    )
    gain = frame["weight"] * np.where(frame["repaid"], 0.18, -0.82)
    earned = saved_chances(best, tmp_path, frame, "race") @ gain
    assert (earned, best.profit, best.bound) == pytest.approx([profit] * 3, rel=1e-8)


@pytest.mark.parametrize(
    ("by_amount", "strategy", "require", "capacity", "profit"),
    [
        (False, "single", None, None, -500),
        (False, "single", "impact_ratio=0.8", None, -634),
        (False, "per-group", "impact_ratio=0.8", None, -517),
        (False, "per-group", "equalized_odds=0.05", None, -516),
        (False, "randomized", "equalized_odds=0.05", None, -506.69414),
        (True, "single", None, None, 101243.2),
        (True, "per-group", "demographic_parity=0.05", None, 87676.6),
        (True, "per-group", "demographic_parity=0.05", 0.25, 76489.2),
    ],
)
def test_german_credit(reference, tmp_path, by_amount, strategy, require, capacity, profit):
    frame = pd.read_csv(reference / "german.csv")
    by_loan = {"payoff": "tp=0.2*credit_amount,fp=-credit_amount"}
    best = faircut.optimize(
        reference / "german.csv",
        label="good",
        score="score",
        group="age_group",
        require=require,
        strategy=strategy,
        capacity=capacity,
        **(by_loan if by_amount else {"cost": "fp=5,fn=1"}),
    )
    chance, good = saved_chances(best, tmp_path, frame, "age_group"), frame["good"]
    if by_amount:
        earned = chance @ (frame["credit_amount"] * np.where(good, 0.2, -1))
    else:
        earned = -5 * chance @ (1 - good) - (1 - chance) @ good
    assert (earned, best.profit, best.bound) == pytest.approx([profit] * 3, rel=1e-8)
