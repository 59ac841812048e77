"""What optimize and compare do and say under scopes, segments, budgets and validation data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from mixed_problems import LENDER, applicants
from scipy.stats.contingency import association
from sizes import bin_scores

import faircut

ROWS = applicants(0, 3000)
BY_PRODUCT = LENDER | {"segment": "product"}


def prose(result):
    return " ".join(str(result).split())


def page(result, folder):
    result.to_html(folder / "page.html")
    return (folder / "page.html").read_text(encoding="utf-8")


def ratio(rows, decision, column="race", group="y", control="x"):
    return decision[rows[column] == group].mean() / decision[rows[column] == control].mean()


def profit(rows, decision):
    return decision @ np.where(rows.good, 1, -2)


def binned(tally, bins):
    ladders = {
        key: one.as_binned().joined(np.flatnonzero(np.r_[1, np.diff(np.floor(one.score * bins))]))
        for key, one in tally.ladders.items()
    }
    return replace(tally, ladders=ladders)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (
            {"require": "adjusted:impact_ratio=0.8", "given": "product"},
            "cannot keep adjusted:impact_ratio.*Ask for strata:impact_ratio",
        ),
        (
            {"require": "each:predictive_parity=0.1", "segment": "product"},
            "each:predictive_parity with a threshold for each segment.*Ask for each:ppv_min",
        ),
        (
            {"require": "fdr_gap=0.1", "strategy": "randomized", "budget": "amount=9"},
            "fdr_gap under the randomized strategy with a budget=.*Ask for fdr_max",
        ),
        ({"segment": "product", "strategy": "per-group"}, "which the per-group strategy does not"),
        ({"validate": ROWS, "folds": 3}, "validate= takes the place of folds="),
        ({"budget": "amount=-1"}, "an amount of 0 or more"),
        ({"budget": "amount=50%"}, "a column and an amount"),
    ],
)
def test_what_no_solver_handles_is_refused_before_the_data_are_read(options, words, tmp_path):
    with pytest.raises(faircut.InputError, match=words):
        faircut.optimize(tmp_path / "absent.csv", **LENDER | options)


def test_a_gap_in_precision_is_refused_when_a_scope_couples_the_groups():
    options = LENDER | {"require": "race:predictive_parity=0.1", "versus": "all"}
    with pytest.raises(faircut.InputError, match=r"scope of race:predictive_parity.*race:ppv_min"):
        faircut.optimize(ROWS, strategy="per-group", **options)
    priced = faircut.compare(ROWS, strategy=["single", "per-group"], **options).to_dict()
    assert [row["status"] for row in priced["policies"][2:]] == ["optimal", "not_tried"]


@pytest.mark.parametrize("limit", [{"budget": {"amount": 300}}, {"capacity": 10}])
def test_the_nearest_budget_or_capacity_can_be_met_and_a_smaller_one_cannot(limit):
    rows, (option,) = ROWS[:80], limit
    options = BY_PRODUCT | {"require": {"sex:tpr_min": 0.7}, "versus": "all"}
    with pytest.raises(
        faircut.InfeasibleError, match="for each segment meets sex:tpr_min"
    ) as error:
        faircut.optimize(rows, **options, **limit)
    nearest = error.value.nearest["capacity" if option == "capacity" else "budget amount"]

    def within(most):
        return {option: most if option == "capacity" else {"amount": most}}

    decision = faircut.optimize(rows, **options, **within(nearest)).policy.predict(rows)
    assert decision @ (rows.amount if option == "budget" else np.ones(80)) == nearest
    with pytest.raises(faircut.InfeasibleError):
        faircut.optimize(rows, **options, **within(nearest - 1))


@pytest.mark.parametrize("seed", range(8))
def test_on_binned_scores_the_profit_is_real_and_the_bound_holds(seed):
    rows = applicants(seed, 600)
    rows["amount"] -= 8 * (seed % 3)
    strategy = ["single", "per-segment", "per-group", "randomized"][seed % 4]
    budget = rows.amount.sum() * (0.85 if strategy == "single" else 0.6)
    options = LENDER | {"strategy": strategy, "budget": {"amount": budget}}
    options["require"] = {"each:impact_ratio": 0.75, "overall:fdr_max": 0.35}
    if seed > 3:
        rows["score"], options["reverse"] = 1 - rows.score, True
    columns = {name: options[name] for name in ("label", "score", "group", "budget")}
    tally = faircut.tally(rows, segment="product", **columns)
    found = faircut.optimize(binned(tally, 20 + 15 * seed), **options)
    chance = found.policy.probability(rows, fallback=True)
    assert profit(rows, chance) == pytest.approx(found.profit)
    assert ratio(rows, chance) >= 0.75 - 1e-9
    assert found.profit - 1e-6 <= faircut.optimize(tally, **options).profit <= found.bound + 1e-6


def test_large_data_are_read_again_near_each_segments_threshold(saved, monkeypatch):
    rows = applicants(1, 20_000)
    exact = faircut.optimize(rows, **BY_PRODUCT)
    bin_scores(monkeypatch)
    path = saved(rows.to_csv(index=False))
    found = faircut.optimize(path, **BY_PRODUCT | {"validate": path})
    assert "counted in bins" in " ".join(found.to_dict()["audit"]["notes"])
    assert profit(rows, found.policy.predict(rows)) == found.profit
    assert found.to_dict()["held_out"]["profit"] == found.profit
    assert exact.profit * 0.999 <= found.profit <= exact.profit <= found.bound


def test_without_time_the_policy_is_bounded_and_never_called_optimal():
    best = faircut.optimize(ROWS, **BY_PRODUCT)
    found = faircut.optimize(ROWS, **BY_PRODUCT, time_limit=1e-9)
    assert found.status == "bounded"
    assert found.profit < best.profit <= found.bound
    assert ratio(ROWS, found.policy.predict(ROWS)) >= 0.8
    assert "The search stopped before it had proved" in " ".join(found.notes)


def test_the_output_names_the_segments_and_how_closely_they_follow_the_groups(tmp_path):
    rows = ROWS.assign(product=ROWS["product"].where(ROWS.index >= 20))
    best = faircut.optimize(rows, **BY_PRODUCT | {"capacity": 1500, "budget": "amount=36000"})
    found, decision = best.to_dict(), best.policy.predict(rows, fallback=True)
    selected = pd.Series(decision).groupby(rows["product"], dropna=False).sum()
    assert [one["selected"] for one in found["segments"]] == selected.tolist()
    for overlap in found["segment_overlap"]:
        table = pd.crosstab(rows[overlap["by"]], rows["product"])
        assert overlap["cramers_v"] == pytest.approx(association(table))
    share = (rows.dropna(subset="product").query("race == 'y'")["product"] == "r").mean()
    for words in (
        "The segments follow race moderately",
        f'{share:.1%} of "y" are in "r", against 0.0% of the others',
        "Select by product: those who score",
        "can then act as one for each group",
        "at 0.8 or more for each of race and sex, against the reference, costs",
        "a capacity of 1,500 people and a budget of 36,000 in amount",
        f"uses {decision @ rows.amount:,}",
        "The 20 people with a blank segment were counted at the fallback",
    ):
        assert words in prose(best)
    assert "unlawful" not in " ".join(best.notes)
    html = page(best, tmp_path)
    for words in ("The segments follow race moderately", "sex: f", "against the reference group"):
        assert words in html


def test_the_changes_count_each_column_and_add_up_to_everybody():
    best, free = (
        faircut.optimize(ROWS, **LENDER),
        faircut.optimize(ROWS, **LENDER | {"require": None, "versus": "all"}),
    )
    more = best.policy.predict(ROWS).astype(int) - free.policy.predict(ROWS)
    for change in best.to_dict()["changes"]:
        ((column, group),) = change["group"].items()
        assert change["selected"] - change["selected_before"] == more[ROWS[column] == group].sum()
    assert f"selects {more.sum():,} more in all" in prose(best)


def test_folds_get_their_share_of_a_budget_and_of_a_number_of_places():
    for limit in ({"budget": {"amount": 20_000}}, {"capacity": 800}):
        found = faircut.optimize(ROWS, **BY_PRODUCT | {"folds": 2} | limit).to_dict()
        selected = sum(one["selected"] for one in found["segments"])
        assert found["held_out"]["selected"] == pytest.approx(selected, rel=0.15)
        assert [one["by"] for one in found["held_out"]["requirements"]] == [["race"], ["sex"]]


def test_validation_data_are_decided_by_the_fitted_policy():
    later = applicants(5, 6000).replace({"product": {"p": "P ", "r": "new"}})
    best = faircut.optimize(ROWS, **BY_PRODUCT | {"validate": later, "capacity": 2000})
    decision, held_out = best.policy.predict(later, fallback=True), best.to_dict()["held_out"]
    assert (held_out["folds"], held_out["n"]) == (0, 6000)
    assert held_out["profit"] == profit(later, decision)
    assert held_out["requirements"][0]["value"] == pytest.approx(ratio(later, decision))
    unseen = (later["product"] == "new").sum()
    assert f"{unseen} people have no threshold of their own and got the fallback: new" in prose(
        best
    )
    assert "On the 6,000 people of the validation data" in prose(best)
    assert f"{decision.sum():,} people are selected, against a capacity of 2,000" in prose(best)
    assert "check nothing" in prose(faircut.optimize(ROWS, **LENDER | {"validate": ROWS}))
    with pytest.raises(faircut.InputError, match=r"data of validate= cannot be used.*'product'"):
        faircut.optimize(ROWS, **BY_PRODUCT | {"validate": later.drop(columns="product")})


def test_blank_outcomes_count_in_selection_rates_and_budgets_but_not_in_the_bad_rate():
    rows = ROWS.assign(good=ROWS.good.where(ROWS.index % 4 > 0))
    require = {"each:impact_ratio": 0.75, "overall:fdr_max": 0.2}
    options = {"require": require, "budget": {"amount": 30_000}, "drop_missing": True}
    best = faircut.optimize(rows, **BY_PRODUCT | options)
    decision, known = best.policy.predict(rows), rows.good.notna().to_numpy()
    assert best.profit == profit(rows[known], decision[known]) > 0
    assert ratio(rows, decision) >= 0.75
    assert 28_000 < decision @ rows.amount <= 30_000
    assert rows.good[decision == 1].mean() >= 0.8


def test_compare_prices_each_as_one_requirement_under_every_strategy(tmp_path):
    rows = ROWS[:500].round({"score": 2})
    priced = faircut.compare(rows, **BY_PRODUCT)
    limited = [row for row in priced.to_dict()["policies"] if row["criterion"]]
    assert [row["strategy"] for row in limited] == [
        "single",
        "per-segment",
        "per-group",
        "randomized",
    ]
    for row in limited:
        options = BY_PRODUCT if row["strategy"] == "per-segment" else LENDER
        alone = faircut.optimize(rows, strategy=row["strategy"], **options)
        assert (row["scope"], row["profit"]) == ("each", pytest.approx(alone.profit))
        assert row["value"] >= 0.8 - 1e-9
    assert "With one threshold for each segment, impact ratio by each column at 0.8" in prose(
        priced
    )
    assert 'against the reference: "x" and "m"' in prose(priced)
    assert "Impact ratio by each column" in page(priced, tmp_path)


def test_a_guarantee_gives_each_column_the_margin_that_it_needs():
    found = faircut.optimize(ROWS, guarantee=0.9, **BY_PRODUCT).to_dict()
    assert found["tightened_limits"]["race:impact_ratio"] > 0.85
    assert all(one["low"] > 0.8 for one in found["audit"]["requirements"])


@pytest.mark.simulation
def test_a_guarantee_by_segment_holds_on_the_population_and_the_plain_optimum_does_not():
    population, held = applicants(99, 50_000).round({"score": 2}), {None: 0, 0.9: 0}
    for seed in range(30):
        rows = population.sample(4000, replace=True, random_state=seed)
        for guarantee in held:
            policy = faircut.optimize(rows, guarantee=guarantee, **BY_PRODUCT).policy
            rates = pd.Series(policy.predict(population)).groupby(population.race).mean()
            held[guarantee] += rates.y >= 0.8 * rates.x
    assert held[0.9] >= 27
    assert held[None] <= 21
