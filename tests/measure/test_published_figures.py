import numpy as np
import pytest
from audits import audit, audit_decisions, read_columns, selections
from tallies import tally_of


def values(part):
    return {name: estimate.value for name, estimate in part.metrics.items()}


def cells(part):
    return part.tn, part.fp, part.fn, part.tp


def test_ten_decisions():
    label, decision = [1] * 7 + [0] * 3, [1] * 5 + [0, 0] + [1, 0, 0]
    overall = audit_decisions(tally_of(label, decision=decision)).overall
    assert repr(cells(overall)) == "(2, 1, 2, 5)"
    expected = {"accuracy": 7 / 10, "tpr": 5 / 7, "fnr": 2 / 7, "fpr": 1 / 3, "tnr": 2 / 3}
    expected |= {"ppv": 5 / 6, "npv": 2 / 4, "f1": 10 / 13, "f1_negative": 4 / 7}
    assert expected.items() <= values(overall).items()
    assert not {"auc", "brier", "rejection_rate"} & set(overall.metrics)


def test_ten_scores():
    tally = tally_of([1] * 7 + [0] * 3, [0.8, 0.8, 0.65, 0.6, 0.49, 0.4, 0.39, 0.52, 0.47, 0.05])
    assert cells(audit(tally).overall) == (2, 1, 3, 4)
    assert values(audit(tally).overall)["auc"] == 16 / 21
    assert audit(tally, 0.39, payoff="tp=1,fp=-1").overall.profit.value == 5
    assert audit(tally, 0.6, payoff="tp=300,fp=-700").overall.profit.value == 1200


def test_compas(reference):
    rows = read_columns(reference / "compas.csv")
    tally = tally_of(rows["two_year_recid"] == "1", rows["decile_score"], rows["race"])
    found = audit(tally, 5, adverse=True)
    groups = {group.group["group"]: group for group in found.groups}
    assert cells(found.overall) == (2681, 1282, 1216, 2035)
    assert cells(groups["African-American"]) == (990, 805, 532, 1369)
    assert cells(groups["Caucasian"]) == (1139, 349, 461, 505)
    assert found.reference == {"group": "African-American"}
    against = groups["Caucasian"].versus_reference["fpr"]
    assert against.difference.value == pytest.approx(0.2345 - 0.4485, abs=1e-4)
    assert found.criteria["impact_ratio"].metric == "rejection_rate"
    assert any("cannot all hold" in note for note in found.notes)


def test_wilson(reference):
    for x, n, low, high in np.loadtxt(reference / "wilson.csv", delimiter=",", skiprows=1):
        rate = audit_decisions(selections((x, n))).overall.metrics["selection_rate"]
        assert (rate.low, rate.high) == pytest.approx((low, high), abs=5e-5)


def test_newcombe(reference):
    for *counts, low, high in np.loadtxt(reference / "newcombe.csv", delimiter=",", skiprows=1):
        found = audit_decisions(selections(counts[:2], counts[2:]), reference=("b",))
        signed = found.groups[0].versus_reference["selection_rate"].difference
        assert (signed.low, signed.high) == pytest.approx((low, high), abs=5e-5)
        gap = found.criteria["demographic_parity"]
        assert (gap.low, gap.high) == pytest.approx((max(low, 0), max(high, -low)), abs=5e-5)


def test_delong_on_asah(reference):
    rows = read_columns(reference / "asah.csv")
    auc = audit(tally_of(rows["poor"] == "1", rows["s100b"])).overall.metrics["auc"]
    assert auc.value == pytest.approx(0.7313686, abs=1e-7)
    assert ((auc.high - auc.value) / 1.959964) ** 2 == pytest.approx(0.00266868, abs=1e-8)
    assert (auc.low, auc.high) == pytest.approx((0.6301, 0.8326), abs=5e-5)


def test_berkeley(reference):
    from scipy.stats import chi2

    rows = read_columns(reference / "berkeley.csv")
    tally = tally_of(
        None,
        decision=rows["admitted"],
        group=rows["gender"],
        given=rows["dept"],
        count=rows["count"],
    )
    found = audit_decisions(tally)
    assert chi2.isf(found.criteria["demographic_parity"].p_value, 1) == pytest.approx(92.205, 1e-5)
    given = found.conditional["demographic_parity"]
    assert (given.pooled.statistic, given.pooled.p_value) == pytest.approx((1.5246, 0.2169), 2e-4)
    assert (given.any_stratum.statistic, given.any_stratum.df) == (pytest.approx(19.938, 1e-4), 6)
    assert given.any_stratum.p_value == pytest.approx(0.0028, abs=5e-5)
    assert given.odds_ratio.value == pytest.approx(0.9047, abs=5e-5)
    assert (given.adjusted.highest, given.adjusted.low) == ({"group": "Female"}, 0)
    assert given.simpson == "removed"
    assert any("Simpson" in note for note in found.notes)
    assert found.strata[0].criteria["demographic_parity"].highest == {"group": "Female"}


def test_the_kidney_stone_study_reverses():
    # Charig et al. (1986): cures by treatment, for small and for large stones.
    count = [81, 6, 192, 71, 234, 36, 55, 25]
    tally = tally_of(None, decision=[1, 0] * 4, group="aaaabbbb", given="ssllssll", count=count)
    given = audit_decisions(tally).conditional["demographic_parity"]
    assert given.simpson == "reversed"
    weights = np.array([87 * 270 / 357, 263 * 80 / 343])
    differences = [81 / 87 - 234 / 270, 192 / 263 - 55 / 80]
    assert given.adjusted.value == pytest.approx(np.average(differences, weights=weights))
