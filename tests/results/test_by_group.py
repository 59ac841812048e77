"""Tables of groups by metrics, gaps and ratios, against fairlearn, statsmodels and scikit-learn."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from fairlearn.metrics import MetricFrame, false_positive_rate
from scipy.special import expit, logit
from sklearn.metrics import accuracy_score, cohen_kappa_score, fbeta_score, matthews_corrcoef

import faircut

FUNCTIONS = {
    "f2": partial(fbeta_score, beta=2),
    "mcc": matthews_corrcoef,
    "kappa": cohen_kappa_score,
}


def people(size, seed=0, odds_of_b=1):
    random = np.random.default_rng(seed)
    group, risk = random.choice(["a", "b"], size), expit(random.normal(-0.5, 1.3, size))
    score = expit(logit(risk) + np.log(odds_of_b) * (group == "b"))
    outcome, weight = (random.random(size) < risk) * 1, random.lognormal(0, 0.5, size)
    return pd.DataFrame({"y": outcome, "p": score, "g": group, "w": weight})


def audit_of(data, **options):
    return faircut.audit(data, label="y", score="p", group="g", **{"threshold": 0.5} | options)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "label", "score", "threshold"),
    [
        ("compas.csv", "two_year_recid", "decile_score", 5),
        ("adult.csv", "income_over_50k", "score", 0.5),
    ],
)
def test_they_equal_metric_frame(reference, name, label, score, threshold, weighted):
    data = pd.read_csv(reference / name)
    data["w"] = np.random.default_rng(0).uniform(0.2, 3, len(data)) if weighted else 1.0
    functions = FUNCTIONS | {"fpr": false_positive_rate}
    theirs = MetricFrame(
        metrics=functions,
        y_true=data[label],
        y_pred=(data[score] >= threshold) * 1,
        sensitive_features=data["race"],
        sample_params={metric: {"sample_weight": data["w"]} for metric in functions},
    )
    options = {"threshold": threshold, "weight": "w" if weighted else None}
    audit = faircut.audit(data, label=label, score=score, group=["race", "sex"], **options)
    metrics = FUNCTIONS | {"fpr": "fpr"}
    pd.testing.assert_frame_equal(audit.by_group("race", metrics).sort_index(), theirs.by_group)
    for column, metric in metrics.items():
        assert audit.gap(metric, "race").value == pytest.approx(theirs.difference()[column])
        assert audit.ratio(metric, "race").value == pytest.approx(theirs.ratio()[column])
        assert audit.gap(metric, "race").lowest == {"race": theirs.by_group[column].idxmin()}


def test_attributes_and_tables_hold_what_the_json_holds():
    audit = audit_of(people(300), require={"fpr_gap": 0.01})
    json, table = audit.to_dict(), audit.by_group(intervals=True)
    assert audit.overall.tp == json["overall"]["tp"]
    assert audit.overall.for_.low == json["overall"]["metrics"]["for"]["low"]
    assert audit.unsettled == json["unsettled"] == ["fpr_gap"]
    assert audit.gap("false_positive_rate").high == audit.requirements[0].high
    for group in audit.groups:
        for name, estimate in group.metrics.items():
            assert getattr(group, name.replace("for", "for_")) is estimate
            assert table.loc[group.group["g"], f"{name}_low"] == pytest.approx(estimate.low)
    assert audit.by_group([], "n")["n"].tolist() == [300]
    assert audit.by_group("g", "tpr", backend="polars").columns == ["g", "tpr"]
    assert audit.by_group("g", [accuracy_score], backend="arrow").num_rows == 2


def test_a_policy_by_group_is_measured_as_it_decides():
    data = people(400, odds_of_b=3)
    best = faircut.optimize(data, label="y", score="p", group="g", strategy="per-group", folds=0)
    decided = pd.Series(best.policy.predict(score=data.p, group=data.g)).groupby(data.g).sum()
    assert best.audit.by_group(metrics="selected")["selected"].to_dict() == decided.to_dict()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda y, decided: 1, "sample_weight"),
        (lambda y, decided, sample_weight: 1 / 0, "ZeroDivisionError"),
        (lambda y, decided, sample_weight: [1, 2], "one number"),
        (lambda y, decided, **_: accuracy_score(y, decided), "does not weigh"),
    ],
)
def test_a_function_that_cannot_serve_is_named(function, words):
    with pytest.raises(faircut.InputError, match=f"'mine'.*{words}"):
        audit_of(people(100)).by_group(metrics={"mine": function})


def test_a_choice_of_figures_for_a_tracker():
    audit = audit_of(people(100))
    names = {"overall.tpr", "groups.a.tpr", "groups.b.tpr", "pair.impact_ratio.low"}
    assert audit.to_metrics(["recall", "pair.*_ratio.low"]).keys() == names
    with pytest.raises(faircut.InputError, match="Did you mean 'accuracy'"):
        audit.to_metrics("acuracy")


def test_the_published_figures_of_a_clinical_model(reference):
    audit = faircut.audit(reference / "dca.csv", label="cancer", score="cancerpredmarker")
    benefit = audit.thresholds([0.1, 0.2])["net_benefit"]
    assert benefit == pytest.approx([0.087407, 0.067333], abs=1e-6)
    assert audit.overall.observed_over_expected.value == pytest.approx(1, abs=5e-5)
    assert audit.overall.calibration_slope.value == pytest.approx(1, abs=5e-5)
    assert "Net benefit" in audit.chart("decision_curve").to_json()


@pytest.mark.parametrize(("size", "tolerance"), [(500, 1e-7), (120_000, 2e-4)])
@pytest.mark.parametrize("reverse", [False, True])
def test_calibration_equals_statsmodels(size, tolerance, reverse):
    data = people(size, odds_of_b=0.4)
    audit = audit_of(data.assign(p=1 - data.p) if reverse else data, reverse=reverse, weight="w")
    for group, (_, own) in zip(audit.groups, data.groupby("g"), strict=True):
        odds, family = sm.add_constant(logit(own.p)), sm.families.Binomial()
        slope = sm.GLM(own.y, odds, family, var_weights=own.w).fit().params["p"]
        assert group.calibration_slope.value == pytest.approx(slope, abs=tolerance)
        assert group.observed_over_expected.value == pytest.approx(own.w @ own.y / (own.w @ own.p))


def test_the_finding_speaks_of_calibration_only_where_it_differs():
    assert "mean different things by g" in str(audit_of(people(3000, odds_of_b=0.4)))
    alike = audit_of(people(3000))
    assert "mean different things" not in str(alike)
    assert "Observed over expected" in format(alike, "all")


def test_scores_that_part_the_outcomes_have_no_slope():
    audit = faircut.audit(label=[0, 0, 1, 1], score=[0.1, 0.2, 0.7, 0.9])
    assert audit.overall.calibration_slope.value is None


def f2(y, decided, sample_weight):
    return 5 * (sample_weight @ (y * decided)) / (sample_weight @ (4 * y + decided))


def kappa(y, decided, sample_weight):
    right, base, rate = np.average([y == decided, y, decided], axis=1, weights=sample_weight)
    chance = base * rate + (1 - base) * (1 - rate)
    return (right - chance) / (1 - chance)


@pytest.mark.simulation
@pytest.mark.parametrize(("size", "weight"), [(120, None), (600, "w")])
def test_the_intervals_cover(size, weight):
    metrics = [f2, kappa, "observed_over_expected", "calibration_slope"]

    def figures(data, weight):
        audit = faircut.audit(data, label="y", score="p", group="g", weight=weight, threshold=0.4)
        spreads = [
            measure(metric) for metric in metrics[:2] for measure in (audit.gap, audit.ratio)
        ]
        row = audit.by_group(metrics=metrics, intervals=True).loc["b"].to_numpy().reshape(-1, 3)
        return np.array([*row, *((found.value, found.low, found.high) for found in spreads)], float)

    truth = figures(people(1_000_000, odds_of_b=0.5), None)[:, 0]
    found = np.array([figures(people(size, seed, 0.5), weight) for seed in range(1, 301)])
    covered = ~((found[..., 1] > truth) | (found[..., 2] < truth))
    assert covered.mean(axis=0).min() >= 0.93, covered.mean(axis=0)
