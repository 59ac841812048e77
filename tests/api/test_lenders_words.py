"""What a lender asks for means the same in every way of posing it, and is reported truly."""

import numpy as np
import pytest
from mixed_problems import applicants

import faircut

ROWS = applicants(0, 3000).assign(bad=lambda it: 1 - it.good, risk=lambda it: 1 - it.score)
APPROVING = {"label": "good", "score": "score"}
REFUSING = {"label": "bad", "score": "risk", "adverse": True}
MONEY = {"tp": 1, "fp": -2}


def prose(result):
    return " ".join(str(result).split())


def notes(result):
    return " ".join(result.to_dict()["notes"])


@pytest.mark.parametrize("posed", [APPROVING, REFUSING])
@pytest.mark.parametrize("name", ["bad_rate", "approval_rate", "acceptance_rate"])
def test_names_that_speak_of_the_approved_judge_the_approved(posed, name):
    approved = ROWS.score >= 0.2
    expected = ROWS.bad[approved].mean() if name == "bad_rate" else approved.mean()
    threshold = 0.8 if posed is REFUSING else 0.2
    audit = faircut.audit(ROWS, **posed, threshold=threshold, require={f"overall:{name}_max": 0.2})
    assert audit.to_dict()["requirements"][0]["value"] == pytest.approx(expected)
    assert audit.verdict() == "fail"


@pytest.mark.parametrize("limit", ["overall:bad_rate_max=0.1", "overall:approval_rate_min=0.9"])
def test_both_ways_of_posing_a_cutoff_approve_the_same_people(limit):
    common = {"require": limit, "folds": 0}
    approving = faircut.optimize(ROWS, **APPROVING, payoff=MONEY, **common)
    refusing = faircut.optimize(ROWS, **REFUSING, payoff={"tn": 1, "fn": -2}, **common)
    assert refusing.profit == approving.profit < approving.unconstrained_profit
    again = faircut.audit(ROWS, policy=refusing.policy).to_dict()["policy_requirements"]
    assert [one["met"] for one in again] == [True]


@pytest.mark.parametrize("command", [faircut.optimize, faircut.compare])
def test_a_budget_on_the_refused_says_so(command):
    options = {"group": "race", "require": "impact_ratio=0.5", "budget": {"amount": 30_000}}
    options |= {"folds": 0, "strategy": "single"}
    assert "does not limit what the approved get" in prose(command(ROWS, **REFUSING, **options))
    said = notes(command(ROWS, **APPROVING, **options))
    assert "what the approved get" not in said
    assert "No money is counted" not in said


def test_compare_warns_when_being_selected_looks_like_the_harm():
    options = {"group": "race", "require": "demographic_parity=0.5", "strategy": "single"}
    priced = faircut.compare(ROWS, label="bad", score="risk", **options)
    assert "the names or the money suggest a bad one" in prose(priced)


@pytest.mark.parametrize("reverse", [False, True])
def test_the_direction_of_the_probability_is_judged_and_not_that_of_the_expected_value(reverse):
    noise = np.random.default_rng(1).uniform(0.5, 1.5, len(ROWS))
    rows = ROWS.assign(interest=noise * 20 / ROWS.score**2)  # The riskier loans earn more.
    options = APPROVING | {"payoff": {"tp": "interest", "fp": -10}, "rank_by": "value"}
    best = faircut.optimize(rows, **options, reverse=reverse, folds=0)
    priced = {"group": "race", "require": "tpr_min=0.5", "strategy": "single"}
    results = [best, faircut.compare(rows, **options, reverse=reverse, **priced)]
    if not reverse:
        assert best.audit.to_dict()["overall"]["metrics"]["auc"]["value"] < 0.4
        results.append(faircut.audit(rows, policy=best.policy))
    for result in results:
        assert ("the wrong way round" in prose(result)) == reverse


@pytest.mark.parametrize("limit", [0.1, 0.95])
def test_compare_gives_a_requirement_the_cost_that_optimize_does(limit):
    options = APPROVING | {"group": "race", "payoff": MONEY, "require": {"impact_ratio": limit}}
    priced = faircut.compare(ROWS, **options, strategy=["single", "per-group"])
    single = faircut.optimize(ROWS, **options, folds=0)
    assert single.unconstrained_profit < priced.to_dict()["best_profit"]
    price = single.unconstrained_profit - single.profit
    assert bool(price) == (limit > 0.5)
    cost = f"{price:,.0f} " if price else "nothing"
    assert f"for everybody, impact ratio at {limit} costs {cost}" in prose(priced)
    assert f"no requirement is a profit of {single.unconstrained_profit:,.0f}." in prose(priced)


@pytest.mark.parametrize("payoff", [MONEY, {"tp": "amount", "fp": "-2*amount"}, None])
def test_the_audit_of_a_policy_says_when_its_budget_or_capacity_is_exceeded(payoff):
    limits = {"budget": {"amount": 20_000}, "capacity": 1000}
    policy = faircut.optimize(ROWS, **APPROVING, payoff=payoff, folds=0, **limits).policy
    assert not notes(faircut.audit(ROWS, policy=policy))
    later = applicants(1, 6000)
    selected = later[later.score >= policy.threshold]
    for rows in (later, later.drop(columns="good")):
        said = prose(faircut.audit(rows, policy=policy))
        assert f"take {selected.amount.sum():,} of amount, against the policy's budget" in said
        assert f"{len(selected):,} people are selected, against the policy's capacity" in said
    without = notes(faircut.audit(later.drop(columns="amount"), policy=policy))
    assert "no column 'amount'" in without
    assert "budget" not in without


def test_the_audit_of_a_policy_sets_groups_against_its_reference_where_the_data_have_it():
    options = {"group": "product", "reference": "r", "versus": "reference", "folds": 0}
    policy = faircut.optimize(ROWS, **APPROVING, require="impact_ratio=0.5", **options).policy
    assert ROWS["product"].value_counts().idxmin() == "r"
    assert faircut.audit(ROWS, policy=policy).to_dict()["reference"] == {"product": "r"}
    assert faircut.audit(ROWS, policy=policy, reference="p").to_dict()["reference"] == {
        "product": "p"
    }
    assert faircut.audit(ROWS[ROWS["product"] != "r"], policy=policy).to_dict()["reference"]


@pytest.mark.parametrize("metric", ["bad_rate", "approval_rate", "tpr", "precision"])
@pytest.mark.parametrize("form", ["{}", "{}_cap", "{}_limit", "{}<", "{}>", "overall:{}"])
def test_no_suggestion_guesses_whether_a_limit_is_a_floor_or_a_ceiling(metric, form):
    with pytest.raises(faircut.InputError, match=f"{metric}_max for a ceiling, {metric}_min for"):
        faircut.audit(ROWS, **APPROVING, require={form.format(metric): 0.1})


@pytest.mark.parametrize("side", ["min", "max"])
@pytest.mark.parametrize("form", ["{}_bad_rate", "badrate_{}", "bad_rate_{}imum"])
def test_a_suggestion_keeps_the_side_that_was_written(form, side):
    with pytest.raises(faircut.InputError, match=f"Did you mean 'bad_rate_{side}'"):
        faircut.audit(ROWS, **APPROVING, require={form.format(side): 0.1})


@pytest.mark.parametrize("amount", ["60,000", "60,000,000", "60 000", "60M", "1.5 bn", "$60k"])
def test_an_amount_written_for_people_is_refused_with_the_cause(amount):
    with pytest.raises(faircut.InputError, match="with no thousands separator or unit"):
        faircut.optimize(ROWS, **APPROVING, budget=f"amount={amount}")


@pytest.mark.parametrize(
    "blanks", [{"drop_missing": True}, {"assume": "worst"}, {"assume": "score"}]
)
def test_a_check_on_later_loans_says_how_many_have_no_outcome(blanks):
    options = APPROVING | {"payoff": MONEY, "require": "overall:bad_rate_max=0.3", **blanks}
    later = applicants(1, 3000)
    fitted = faircut.optimize(ROWS, **options, validate=later)
    assert "no outcome" not in prose(fitted)
    selected, refused = later.score >= fitted.policy.threshold, later.score < 0.9
    checked = faircut.optimize(
        ROWS, **options, validate=later.assign(good=later.good.mask(refused))
    )
    finding = prose(checked).partition("rows used")[0]
    assert f"{refused.sum():,} of the 3,000 people have no outcome" in finding
    assert f"the policy selects {(selected & refused).sum():,} of them" in finding
    left_out = "drop_missing" in blanks
    assert ("With the blank outcomes it could be anything" in finding) == left_out
    assert ("rest on assume=" in finding) != left_out
    assert not (left_out and "well under the fitted" in prose(checked))


@pytest.mark.parametrize("group", [["race", "coin"], ["coin", "race"]])
def test_who_gains_is_told_by_the_column_whose_limit_binds(group):
    coin = np.random.default_rng(0).random(len(ROWS)) < 0.1
    rows = ROWS.assign(coin=np.where(coin, "heads", "tails"))
    options = {"group": group, "payoff": MONEY, "require": "each:impact_ratio=0.9", "folds": 0}
    said = prose(faircut.optimize(rows, **APPROVING, **options, strategy="single"))
    assert "tails" not in said.partition("Against that best")[2].partition(". ")[0]
    assert "Against that best" in said


@pytest.mark.parametrize(
    ("posed", "money", "cell"),
    [
        (APPROVING, {"payoff": "tp=0.2*amount,fp=amount"}, "fp"),
        (APPROVING, {"payoff": "tp=1", "cost": "fp=-5"}, "fp"),
        (REFUSING, {"payoff": "tn=1,fn=5"}, "fn"),
        (APPROVING, {"payoff": "tp=1000,fp=-0.001"}, None),
        (APPROVING, {"payoff": "tp=-1,fp=-5"}, None),
    ],
)
def test_a_loss_with_the_wrong_sign_is_named_as_the_cause(posed, money, cell):
    said = prose(faircut.optimize(ROWS, **posed, **money, folds=0))
    assert ("A loss takes a minus sign" in said) == bool(cell)
    assert not cell or f"the wrong decision {cell} earns more" in said
