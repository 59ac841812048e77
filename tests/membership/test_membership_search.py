"""`optimize` and `compare` keep a limit under both estimates, and earn what brute force does."""

import itertools
import json

import numpy as np
import pytest
from shares import GROUPS, RACE, applicants, linear, weighted
from sizes import bin_scores

import faircut
from faircut import InfeasibleError, InputError

COLUMNS = {"label": "good", "score": "score", "membership": RACE}
MONEY = {"payoff": {"tp": 3, "fp": -4}}
LIMITS = {
    "impact_ratio": (0.3, 0.6, 0.8),
    "demographic_parity": (0.1, 0.3, 0.6),
    "equal_opportunity": (0.15, 0.4),
    "equalized_odds": (0.3, 0.6),
    "selection_rate_min": (0.1, 0.4),
    "accuracy_gap": (0.1, 0.3),
}


def small_problem(seed):
    rng = np.random.default_rng(seed)
    rows = applicants(seed, 90)
    rows["score"] = (rows.score * 9).round() / 9
    kind = ("probabilities", "probabilities", "with a rest", "overlapping")[seed % 4]
    if kind == "with a rest":
        rows[GROUPS] = rows[GROUPS].mul(rng.uniform(0.5, 1, len(rows)), axis=0)
    if kind == "overlapping":
        rows[GROUPS] = (rows[GROUPS] > 0.25) * 1.0
    rows.loc[rng.random(len(rows)) < 0.05, GROUPS] = np.nan
    names = rng.choice(list(LIMITS), 2, replace=False)
    options = {
        "require": {name: rng.choice(LIMITS[name]) for name in names},
        "capacity": [None, 0.6][rng.integers(2)],
        "adverse": rng.random() < 0.3,
        "folds": 0,
    }
    for choice in (
        {"segment": "product"},
        {"weight": "w"},
        {"versus": "reference", "reference": "a"},
    ):
        options |= choice if rng.random() < 0.5 else {}
    return rows, options


def every_policy(rows, by_segment):
    units = [rows["product"] == one for one in ("car", "home")] if by_segment else [True]
    cuts = itertools.product([*rows.score.unique(), np.inf], repeat=len(units))
    score, units = rows.score.to_numpy(), [np.asarray(unit) for unit in units]
    return np.array([sum(u * (score >= at) for u, at in zip(units, c, strict=True)) for c in cuts])


def misses(rows, options, chosen, method):
    """Return how far each policy passes its worst requirement under one estimate."""
    known = rows.a.notna().to_numpy()
    weight = (rows.w if "weight" in options else np.ones(len(rows)))[known]
    shares, good, chosen = rows[GROUPS].to_numpy()[known], rows.good[known], chosen[:, known]
    weight, good = np.asarray(weight), good.to_numpy()

    def rate(top, bottom=1):
        parts = shares, top * bottom * weight, bottom * weight
        return linear(*parts, weight) if method == "linear" else weighted(*parts)

    found = []
    for name, limit in options["require"].items():
        rates = {
            "impact_ratio": [rate(1 - chosen if options["adverse"] else chosen)],
            "equal_opportunity": [rate(chosen, good)],
            "equalized_odds": [rate(chosen, good), rate(chosen, 1 - good)],
            "accuracy_gap": [rate(chosen == good)],
        }.get(name, [rate(chosen)])
        for one in rates:
            low, high = one.min(axis=1), one.max(axis=1)
            against = "versus" in options
            if name == "selection_rate_min":
                found.append(limit - low)
            elif name == "impact_ratio":
                found.append(limit * (one[:, 0] if against else high) - low)
            else:
                gap = abs(one - one[:, :1]).max(axis=1) if against else high - low
                found.append(gap - limit)
    return np.max(found, axis=0)


def brute_force(rows, options, methods):
    chosen = every_policy(rows, "segment" in options)
    weight = rows.w.to_numpy() if "weight" in options else np.ones(len(rows))
    allowed = chosen @ weight <= (options["capacity"] or 1) * weight.sum() + 1e-9
    for method in methods:
        allowed &= misses(rows, options, chosen, method) <= 1e-9
    return max((chosen @ (weight * np.where(rows.good, 3, -4)))[allowed], default=None)


def test_the_optimum_is_that_of_brute_force_under_both_estimates():
    linear_binds = 0
    for seed in range(32):
        rows, options = small_problem(seed)
        methods = ["weighted"] if seed % 4 == 3 else ["weighted", "linear"]
        expected = brute_force(rows, options, methods)
        linear_binds += expected != brute_force(rows, options, ["weighted"])
        try:
            best = faircut.optimize(rows, **COLUMNS, **MONEY, **options)
        except InfeasibleError:
            assert expected is None, seed
        else:
            assert (best.status, best.profit) == ("optimal", pytest.approx(expected)), seed
    assert linear_binds > 8


@pytest.fixture(scope="module")
def rows():
    return applicants(1, 2000)


@pytest.fixture(scope="module")
def best(rows):
    return faircut.optimize(rows, **COLUMNS, **MONEY, require="impact_ratio=0.7")


def test_people_count_once_and_each_group_by_its_probabilities(rows, best):
    chosen, found = best.policy.predict(rows[["score"]]), best.to_dict()
    assert best.profit == chosen @ np.where(rows.good, 3, -4) < best.unconstrained_profit
    assert [one["selected"] for one in found["changes"]] == pytest.approx(chosen @ rows[GROUPS])
    (checked,) = found["audit"]["requirements"]
    assert checked["n_compared"] == len(rows)
    assert 0.7 <= checked["value"] == checked["linear"]["value"] < checked["weighted"]["value"]
    assert found["held_out"]["requirements"][0]["linear"]["value"] == pytest.approx(0.7, abs=0.05)
    assert "Both must keep the limit" in " ".join(str(best).split())


def test_a_binned_search_brackets_the_exact_optimum(rows, tmp_path, monkeypatch):
    rows.to_parquet(path := tmp_path / "rows.parquet")
    bin_scores(monkeypatch, above=10, most_levels=300)
    options = {**COLUMNS, **MONEY, "require": "impact_ratio=0.7", "folds": 0}

    for segment in ({}, {"segment": "product"}):
        exact = faircut.optimize(rows, **options, **segment).profit
        binned = faircut.tally(path, **COLUMNS, **segment)
        found = faircut.optimize(binned, **options, **segment)
        assert found.profit <= exact <= found.bound
        assert found.profit < found.bound


def test_a_saved_policy_remembers_the_columns_and_never_needs_them(rows, best, tmp_path):
    best.policy.save(path := tmp_path / "policy.json")
    assert best.policy.to_dict()["format"] == 3
    again = faircut.audit(rows, policy=path).to_dict()
    fitted = best.to_dict()["audit"]["requirements"][0]
    assert again["policy_requirements"][0]["linear"] == fitted["linear"]
    bare = faircut.audit(rows[["score", "good"]], policy=path).to_dict()
    assert (bare["groups"], bare["overall"]["selected"]) == ([], again["overall"]["selected"])
    watched = faircut.monitor(rows.assign(month=rows.index // 1000), policy=path, date="month")
    assert watched.to_dict()["periods"][0]["requirements"][0]["linear"]["value"] > 0
    assert "not_watched" not in watched.to_dict()


def test_a_policy_file_cannot_give_thresholds_to_a_membership(best, saved):

    path = saved(json.dumps({**best.policy.to_dict(), "strategy": "per-group"}), "policy.json")
    with pytest.raises(InputError, match="single or per-segment"):
        faircut.Policy.load(path)


def test_compare_prices_one_threshold_as_optimize_does(rows, best):
    found = faircut.compare(rows, **COLUMNS, **MONEY, require="impact_ratio=0.7").to_dict()
    assert [(one["strategy"], one["profit"]) for one in found["policies"]] == [
        ("single", best.unconstrained_profit),
        ("single", best.profit),
    ]
    assert found["coverage"][0]["n_compared"] == len(rows)
    assert {"groups_are_estimated", "strategies_left_out"} <= {
        one["code"] for one in found["note_codes"]
    }


def test_a_segment_is_set_against_each_groups_own_probabilities(rows):
    rows = rows.assign(product=np.where(rows.b > 0.5, "car", "home"))
    found = faircut.optimize(rows, **COLUMNS, segment="product", folds=0).to_dict()
    (overlap,) = found["segment_overlap"]
    assert overlap["group"] == {"race": "b"}
    assert overlap["share"] == pytest.approx(rows.b[rows.b > 0.5].sum() / rows.b.sum())


def test_folds_that_must_average_the_shares_say_so(rows, best):
    options = {**COLUMNS, **MONEY, "require": "impact_ratio=0.7"}
    tied = faircut.optimize(rows.assign(score=rows.score.round(1)), **options)
    assert ["average shares" in " ".join(one.notes) for one in (best, tied)] == [False, True]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"strategy": "per-group"}, "never reads the columns"),
        ({"strategy": "randomized"}, "never reads the columns"),
        ({"require": "ppv_min=0.6"}, "overall:ppv_min"),
        ({"require": "predictive_parity=0.1"}, "moves with the threshold"),
        ({"require": "f1_gap=0.1"}, "no linear estimate"),
        ({"score": "score + a"}, "also read for another option"),
    ],
)
def test_what_cannot_be_kept_is_refused_by_name(rows, options, words):
    with pytest.raises(InputError, match=words):
        faircut.optimize(rows, **{**COLUMNS, **options})
