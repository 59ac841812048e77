"""Held-out figures are about what they say, and a column that cheats is named."""

import numpy as np
import pytest

import faircut

USUAL = {"label": "repaid", "score": "score", "group": "region", "payoff": "tp=200,fp=-1000"}
LEAK, SHIFT = "give the outcome away", "is a shift by"


def finding(result):
    return " ".join(str(result).split()).split(" rows used.")[0]


def chosen(result):
    return next(one for one in result.to_dict()["candidates"] if one["reason"] == "recommended")


def ratio(data, selected):
    rates = selected.groupby(data.region).mean()
    return rates.min() / rates.max()


@pytest.fixture(scope="module")
def some(loans):
    return loans.head(3000)


@pytest.mark.parametrize(
    "search",
    [
        lambda data, **more: faircut.optimize(data, **USUAL, **more, folds=0),
        lambda data, **more: faircut.compare(data, **USUAL, **more),
        lambda data, **more: faircut.challenge(data, **USUAL, **more, threshold=0.83),
    ],
    ids=["optimize", "compare", "challenge"],
)
def test_every_search_warns_of_segments_that_give_the_outcome_away(some, search):
    data = some.head(600).assign(net=1200 * some.repaid - 1000)
    limit = {"require": "impact_ratio=0.5"}
    assert LEAK in finding(search(data, segment="net", bins="net=0", **limit))
    assert LEAK not in finding(search(data, segment="income_band", **limit))


@pytest.mark.parametrize(
    ("segment", "leaks"),
    [
        (lambda it: np.where((it.repaid == 0) & (it.index % 2 == 0), "late", None), True),
        (lambda it: np.where(it.repaid == 0, "m", np.where(it.index % 2, "a", "z")), True),
        (lambda it: np.where((it.repaid == 0) != (it.index % 20 == 0), "loss", "gain"), True),
        (
            lambda it: "p" + (2 * (it.index % 3) + (it.repaid ^ (it.index % 20 == 0))).astype(str),
            True,
        ),
        (lambda it: [f"street {at // 4}" for at in it.index], False),
        (lambda it: (it.score * 10).astype(int).astype(str), False),
    ],
    ids=[
        "filled in afterwards",
        "in the middle",
        "with errors",
        "in several pieces",
        "tiny and pure by chance",
        "bands of the score",
    ],
)
def test_which_segments_give_the_outcome_away(some, segment, leaks):
    data = some.head(800).assign(part=segment)
    assert (LEAK in finding(faircut.optimize(data, **USUAL, segment="part", folds=0))) == leaks


@pytest.mark.parametrize("how", ["challenger", "reversed", "blend"])
def test_a_bonus_for_a_group_is_not_recommended_in_silence(ask, loans, how):
    data = loans.assign(south=1.0 * (loans.region == "South"))
    options = {"challenger": "south", "blend": True}
    if how != "blend":
        data["new"], options = data.score + 0.07 * data.south, {"challenger": "new"}
    if how == "reversed":
        data = data.assign(score=-data.score, new=-data.new)
        options |= {"reverse": True, "threshold": -0.83}
    result = ask(data, require="impact_ratio=0.9", **options)
    assert result.recommended in ("new", "blend")
    assert f"{SHIFT} region" in finding(result)


@pytest.mark.parametrize("groups", [3, 300])
def test_a_better_model_is_no_shift_by_group(ask, some, groups):
    data = some.assign(street=[f"s{at % groups}" for at in some.index])
    result = ask(data, group=["region", "street"], require="region:impact_ratio=0.8")
    assert result.recommended == "cash_flow"
    assert SHIFT not in finding(result)


@pytest.mark.parametrize("small_in", ["fitting", "validation"])
def test_validation_data_compare_the_groups_of_the_fit(ask, loans, some, small_in):
    def few_in_the_south(data):
        return data.drop(data.index[data.region == "South"][150:])

    first, later = some, loans.tail(3000)
    if small_in == "fitting":
        first = few_in_the_south(first)
        compared = later[later.region != "South"]
    else:
        compared = later = few_in_the_south(later)
    options = {"validate": later, "min_group_size": 200, "require": "impact_ratio=0.7"}
    best = faircut.optimize(first, **USUAL, **options)
    expected = ratio(compared, compared.score >= best.policy.threshold)
    assert best.to_dict()["held_out"]["requirements"][0]["value"] == pytest.approx(expected)
    champion = ask(first, **options).to_dict()["candidates"][0]
    held_out = champion["held_out"]
    expected = ratio(compared, compared.score >= champion["threshold"])
    assert held_out["requirements"][0]["value"] == pytest.approx(expected)
    change = expected - ratio(compared, compared.score >= 0.83)
    assert held_out["impact_ratio_difference"]["value"] == pytest.approx(change)


def test_a_group_that_the_validation_data_lack_is_named(ask, loans, some):
    later = loans.tail(3000)
    for data, lacks in ((later[later.region != "South"], True), (later, False)):
        options = {"validate": data.assign(region=data.region.str.upper())}
        options["require"] = "impact_ratio=0.7"
        for result in (ask(**options), faircut.optimize(some, **USUAL, **options)):
            assert ("hold nobody of" in finding(result)) == lacks


def test_the_winner_is_quoted_with_the_intervals_that_allow_for_the_choice(ask):
    result = ask(challenger=["cash_flow", "no_region", "simple"])
    together = chosen(result)["held_out"]["simultaneous"]["impact_ratio_difference"]
    ends = " to ".join(f"{together[end]:+.3f}" for end in ("low", "high"))
    assert f"interval {ends})" in finding(result)
    assert "the choice among 4 candidates" in finding(result)


def test_a_limit_that_the_held_out_people_miss_is_given_with_its_value(ask, some):
    """A few selected people fewer in the lowest group take a tight policy under its limit."""
    options = {"challenger": None, "require": "impact_ratio=0.85"}
    selected = some.score >= ask(**options).policy.threshold
    later = some.drop(some.index[selected & (some.region == "South")][:20])
    result = ask(validate=later, **options)
    value = ratio(later, later.score >= result.policy.threshold)
    assert f"the impact ratio is {value:.3f}, missing its limit" in finding(result)


def test_no_candidate_is_chosen_without_a_lead_over_the_simpler_one(ask):
    copies = [f"score*{factor}" for factor in (2, 4, 8, 16, 32)]
    candidates = ask(challenger=copies, require="impact_ratio=0.85").to_dict()["candidates"]
    assert [one["reason"] for one in candidates] == ["recommended", *["outdone"] * 5]


def test_a_capacity_that_the_validation_data_overrun_is_named(ask, loans):
    for rows, overruns in ((6000, True), (2500, False)):
        result = ask(validate=loans.tail(rows), capacity=2000, require="impact_ratio=0.8")
        assert result.finding == "found"
        assert ("against a capacity of 2,000" in finding(result)) == overruns
