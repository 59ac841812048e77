"""The interval of profit, on synthetic loans with lognormal amounts."""

import numpy as np
import pytest

import faircut

LOANS, BAD = 2000, 0.02


@pytest.mark.simulation
@pytest.mark.parametrize("margin", [0.05, 0.2])
@pytest.mark.parametrize("sigma", [0.5, 1.5, 2])
def test_the_interval_covers_skewed_amounts_and_is_not_needlessly_wide(sigma, margin):
    rng, samples = np.random.default_rng(0), 1000
    truth = LOANS * np.exp(sigma**2 / 2) * (margin * (1 - BAD) - BAD)
    size = samples * LOANS
    data = {"good": rng.random(size) > BAD, "amount": rng.lognormal(0, sigma, size)}
    # Each sample is a group.
    data |= {"sample": np.arange(size) // LOANS, "lent": np.ones(size, bool)}
    payoff = f"tp={margin}*amount,fp=-amount"
    found = faircut.audit(data, label="good", decision="lent", group="sample", payoff=payoff)
    profits = [group["profit"] for group in found.to_dict()["groups"]]
    low, value, high = (np.array([p[end] for p in profits]) for end in ("low", "value", "high"))
    assert np.mean((low <= truth) & (truth <= high)) >= 0.93
    assert np.median(high - low) < 1.5 * np.ptp(np.quantile(value, [0.025, 0.975]))


@pytest.mark.parametrize("command", [faircut.audit, faircut.optimize])
@pytest.mark.parametrize(
    ("kind", "heavy"), [("sigma 1", False), ("sigma 2.5", True), ("mixed signs", False)]
)
def test_a_tail_that_is_too_heavy_is_named(command, kind, heavy):
    rng = np.random.default_rng(0)
    amounts = {
        "sigma 1": rng.lognormal(0, 1, LOANS),
        "sigma 2.5": rng.lognormal(0, 2.5, LOANS),
        "mixed signs": rng.normal(0, 1, LOANS),
    }
    data = {"y": rng.random(LOANS) > BAD, "s": rng.uniform(0.48, 1, LOANS), "amount": amounts[kind]}
    found = command(data, label="y", score="s", payoff="tp=0.2*amount,fp=-amount")
    assert ("A few very large amounts dominate amount" in " ".join(str(found).split())) == heavy
