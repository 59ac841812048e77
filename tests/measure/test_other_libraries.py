import numpy as np
import pandas as pd
import pytest
from audits import audit, audit_decisions, random_rows, selections
from fairlearn import metrics as fair
from scipy import stats
from sklearn import metrics as sk
from tallies import tally_of

import faircut


def expected_metrics(label, probability, decision, weight):
    by_decision = {
        "accuracy": sk.accuracy_score,
        "balanced_accuracy": sk.balanced_accuracy_score,
        "tpr": sk.recall_score,
        "ppv": sk.precision_score,
        "f1": sk.f1_score,
        "mcc": sk.matthews_corrcoef,
    }
    by_score = {
        "auc": sk.roc_auc_score,
        "average_precision": sk.average_precision_score,
        "brier": sk.brier_score_loss,
    }
    return {
        name: metric(label, guess, sample_weight=weight)
        for guess, table in ((decision, by_decision), (probability, by_score))
        for name, metric in table.items()
    }


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("size", "digits"), [(300, 1), (300, 9), (45_000, 9)])
def test_metrics_equal_scikit_learn(size, digits, reverse):
    label, score, group = random_rows(size + digits, size, digits)
    weight = np.random.default_rng(0).lognormal(size=size)
    found = audit(tally_of(label, score, group, weight=weight), reverse=reverse)
    probability, decision = (1 - score, score <= 0.5) if reverse else (score, score >= 0.5)
    for part, rows in [(found.overall, group != ""), (found.groups[1], group == "b")]:
        expected = expected_metrics(label[rows], probability[rows], decision[rows], weight[rows])
        assert {name: part.metrics[name].value for name in expected} == pytest.approx(expected)


def test_calibration_is_that_of_ten_ranges_of_equally_many_people():
    label, score, group = random_rows(1, digits=9)
    found = audit(tally_of(label, score, group))
    ranges = np.array_split(score.argsort(), 10)
    error = sum(abs((label - score)[rows].sum()) for rows in ranges) / len(score)
    assert found.overall.metrics["calibration_error"].value == pytest.approx(error)
    for point, rows in zip(found.calibration[0].points, ranges, strict=True):
        wilson = stats.binomtest(label[rows].sum(), len(rows)).proportion_ci(method="wilson")
        expected = score[rows].mean(), label[rows].mean(), *wilson
        assert (point.score, point.rate.value, point.rate.low, point.rate.high) == pytest.approx(
            expected
        )


@pytest.mark.parametrize("seed", range(2))
def test_criteria_equal_fairlearn_and_scipy(seed):
    label, score, group = random_rows(seed)
    found, decision = audit(tally_of(label, score, group)).criteria, score >= 0.5
    for name, metric in {
        "demographic_parity": fair.demographic_parity_difference,
        "impact_ratio": fair.demographic_parity_ratio,
        "equal_opportunity": fair.equal_opportunity_difference,
        "equalized_odds": fair.equalized_odds_difference,
    }.items():
        expected = metric(label * 1, decision * 1, sensitive_features=group)
        assert found[name].value == pytest.approx(expected)
    table = stats.contingency.crosstab(decision[label], group[label]).count
    pearson = stats.chi2_contingency(table, correction=False)
    assert found["equal_opportunity"].p_value == pytest.approx(pearson.pvalue)


def test_small_counts_get_an_exact_test():
    found = audit_decisions(selections((4, 5), (1, 9))).criteria["demographic_parity"]
    assert found.p_value == pytest.approx(stats.fisher_exact([[4, 1], [1, 8]]).pvalue)
    # Of the ways to choose 3 people from three groups of 3, three put them all in one group.
    state = np.random.get_state()[1].copy()
    found = audit_decisions(selections((3, 3), (0, 3), (0, 3))).criteria["demographic_parity"]
    assert found.p_value == pytest.approx(3 / 84, abs=0.006)
    assert (np.random.get_state()[1] == state).all()


def test_curves_equal_scikit_learn():
    label, score, group = random_rows(2)
    tally, rows = tally_of(label, score, group), group == "c"
    result = faircut.audit(tally)
    roc = pd.DataFrame(result.roc())
    expected = sk.roc_curve(label[rows], score[rows], drop_intermediate=False)
    for name, column in zip(("fpr", "tpr", "threshold"), expected, strict=True):
        np.testing.assert_allclose(roc[name][roc["group"] == "c"], column)
    table = pd.DataFrame(result.precision_recall())
    precision = sk.precision_recall_curve(label, score)[0][-2::-1]
    np.testing.assert_allclose(table["precision"][table["group"] == "(overall)"], precision)


@pytest.mark.parametrize("reverse", [False, True])
def test_the_threshold_table_equals_deciding_each_row(reverse):
    label, score, _ = random_rows(3, 60)
    tally = tally_of(label, score, money={"amount": score * 9})
    table = faircut.audit(tally, reverse=reverse, payoff="tp=2*amount,fp=-7,tn=1").thresholds()
    for threshold, tp, profit in zip(table["threshold"], table["tp"], table["profit"], strict=True):
        chosen = score <= threshold if reverse else score >= threshold
        earned = np.where(chosen, np.where(label, 18 * score, -7), ~label)
        assert (tp, profit) == pytest.approx(((chosen & label).sum(), earned.sum()))


def test_the_profit_interval_is_that_of_a_mean():
    label, score, _ = random_rows(4, 20_000)
    amount = np.random.default_rng(4).lognormal(5, 0.5, len(score))
    tally = tally_of(label, score, money={"amount": amount})
    profit = audit(tally, payoff="tp=0.2*amount,fp=-amount,fn=-3").overall.profit
    earned = np.where(score >= 0.5, np.where(label, 0.2, -1) * amount, -3 * label)
    assert profit.value == pytest.approx(earned.sum())
    assert profit.high - profit.low == pytest.approx(2 * 1.96 * earned.std() * 20_000**0.5, 2e-2)
