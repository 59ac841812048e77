"""The public mortgages, whose optima and swaps were worked out without faircut."""

import pandas as pd
import pytest

import faircut

pytestmark = pytest.mark.xdist_group("mortgage challenge")
CHALLENGERS = ["no_dti", "no_ltv", "no_income", "no_value", "shallow", "logit"]
LENDER = {
    "label": "good",
    "score": "champion",
    "threshold": 0.85,
    "group": ["race", "sex", "age"],
    "min_group_size": 500,
    "reference": ["NHWhite", "M", "<62"],
    "versus": "reference",
    "require": {"each:impact_ratio": 0.8},
    "folds": 2,
    "time_limit": 600,
}


@pytest.fixture(scope="module")
def mortgages(reference):
    return pd.read_csv(reference / "hmda.csv.gz")


def by_name(result):
    return {one["name"]: one for one in result.to_dict()["candidates"]}


def test_the_best_challenger_and_the_blend(mortgages):
    options = {"challenger": CHALLENGERS, "blend": True, "payoff": "tp=1,fp=-10"}
    found = by_name(faircut.challenge(mortgages, **LENDER, **options))
    assert found["champion"]["profit"] == 13_686
    assert max(found[name]["profit"] for name in CHALLENGERS) == found["no_dti"]["profit"] == 13_821
    blend = found["blend"]
    assert blend["profit"] >= 14_300
    assert min(blend["weights"].values()) > 0
    chosen = mortgages.eval(blend["formula"], engine="python") >= blend["threshold"]
    assert (11 * mortgages.good - 10)[chosen].sum() == blend["profit"]
    rates = chosen.groupby(mortgages.race).mean()
    assert rates["Black"] / rates["NHWhite"] == pytest.approx(blend["impact_ratio"])
    assert blend["impact_ratio"] >= 0.8


def test_the_swaps_at_todays_threshold(mortgages):
    result = faircut.challenge(mortgages, **LENDER, challenger="no_dti", payoff="tp=1,fp=-5")
    assert result.to_dict()["today"]["impact_ratio"] == pytest.approx(0.641412, abs=1e-6)
    found = by_name(result)
    assert (found["champion"]["profit"], found["no_dti"]["profit"]) == (25_826, 24_643)
    same = found["no_dti"]["same_threshold"]
    assert (same["swapped_in"], same["swapped_out"]) == (912, 3_007)
    change = same["profit_difference"]
    assert change["value"] == -1_015
    assert change["high"] - change["value"] == pytest.approx(253, abs=1.5)


@pytest.mark.simulation
def test_a_threshold_for_each_band_is_recommended(mortgages):
    result = faircut.challenge(mortgages, **LENDER, segment="ltv_band", payoff="tp=1,fp=-10")
    assert by_name(result)["champion by ltv_band"]["profit"] == 16_086
    assert result.recommended == "champion by ltv_band"


@pytest.mark.simulation
def test_more_candidates_do_not_hide_the_thresholds_by_band(mortgages):
    options = {"challenger": CHALLENGERS, "blend": True, "segment": "ltv_band"}
    result = faircut.challenge(mortgages, **LENDER, **options, payoff="tp=1,fp=-10")
    assert result.recommended.endswith(" by ltv_band")


@pytest.mark.parametrize(
    ("options", "finding"),
    [({"require": None, "versus": None}, "found"), ({"tolerance": 0.01}, "partial")],
)
def test_the_least_disparity_within_one_percent(mortgages, options, finding):
    result = faircut.challenge(mortgages, **LENDER | options, payoff="tp=1,fp=-5")
    champion = by_name(result)["champion"]
    assert (result.finding, champion["threshold"], champion["profit"]) == (finding, 0.7969, 26_310)
    assert champion["impact_ratio"] == pytest.approx(0.776019, abs=1e-6)
    assert champion.get("profit_within_limits") == (25_826 if finding == "partial" else None)
