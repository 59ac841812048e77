"""The statistical routines themselves, against scipy and statsmodels."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable as TheirTable

from faircut.measure.significance import (
    Contingency,
    breslow_day,
    chi_square_tail,
    fisher_p_value,
    pooled_test,
)
from faircut.measure.strata import StratifiedTable

# statsmodels divides by zero in figures that are not used here.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")


def pairs_of(hits, people, comparator=-1):
    hits, people = np.asarray(hits, float), np.asarray(people, float)
    return StratifiedTable(hits, people, people).against(comparator % people.shape[1])


def theirs(hits, people):
    return TheirTable([np.c_[a, n - a] for a, n in zip(hits, people, strict=True)])


@pytest.mark.parametrize("seed", range(20))
def test_the_tests_and_the_pooled_ratio_agree_with_statsmodels(seed):
    random = np.random.default_rng(seed)
    people = random.integers(20, 300, (random.integers(2, 30), 3))
    people[2:][random.random(people[2:].shape) < 0.2] = 0
    hits = random.binomial(people, random.uniform(0.2, 0.8, people.shape))
    pairs = pairs_of(hits, people)
    rates, _ = pairs.standardised(pairs.mantel_haenszel_weights)
    for group in (0, 1):
        shared = (people[:, group] > 0) & (people[:, 2] > 0)
        table = theirs(hits[shared][:, [group, 2]], people[shared][:, [group, 2]])
        cmh = table.test_null_odds(correction=False).pvalue
        assert pairs.mantel_haenszel_p_values()[group] == pytest.approx(cmh, abs=1e-12)
        assert rates[0, group] / rates[1, group] == pytest.approx(table.riskratio_pooled)
        own = pairs.tables_of(group)
        found = breslow_day(pairs.hits[:, own], pairs.trials[:, own])
        assert found.strata == shared.sum()
        assert found.p_value == pytest.approx(table.test_equal_odds().pvalue, abs=1e-9)


def test_the_test_agrees_with_statsmodels_in_tiny_strata():
    random = np.random.default_rng(0)
    people = random.integers(1, 4, (2000, 2))
    hits = random.binomial(people, 0.3)
    expected = theirs(hits, people).test_null_odds(correction=False).pvalue
    assert pairs_of(hits, people).mantel_haenszel_p_values()[0] == pytest.approx(expected)


def test_homogeneity_is_not_tested_where_the_test_would_always_reject():
    random = np.random.default_rng(0)
    people = random.integers(1, 3, (3000, 2))
    hits = random.binomial(people, 0.4)
    varies = (hits.sum(axis=1) > 0) & ((people - hits).sum(axis=1) > 0)
    assert theirs(hits[varies], people[varies]).test_equal_odds().pvalue < 1e-6
    assert breslow_day(hits.T.astype(float), people.T.astype(float)) == (None, 0)


def test_a_group_that_shares_no_stratum_has_no_figure():
    pairs = pairs_of([[1, 0, 1], [0, 2, 0]], [[2, 0, 3], [0, 5, 0]])
    assert np.isnan(pairs.mantel_haenszel_p_values()).tolist() == [False, True, True]
    assert np.isnan(pairs.standardised(pairs.people[0])[0][0]).tolist() == [False, True, True]


def test_strata_with_no_variation_do_not_make_a_rate_certain():
    pairs = pairs_of([[3, 3], [3, 3]], [[3, 3], [3, 3]])
    assert pairs.standardised(pairs.people[0])[1][:, 0] == pytest.approx([6, 6])


def test_the_chi_square_tail():
    for df in (1, 2, 3, 4, 19, 999, 50_000):
        for statistic in df * np.array([0, 1e-6, 0.5, 1, 1.1, 3, 40]):
            expected = stats.chi2.sf(statistic, df)
            assert chi_square_tail(statistic, df) == pytest.approx(expected, rel=1e-7, abs=1e-300)


def test_fishers_test():
    random = np.random.default_rng(0)
    for most in [5, 30, 3_000, 10**6] * 15:
        trials = random.integers(1, most, 2)
        hits = random.binomial(trials, random.random() ** 2)
        expected = stats.fisher_exact([hits, trials - hits]).pvalue
        assert fisher_p_value(Contingency(hits[None] * 1.0, trials[None] * 1.0)) == pytest.approx(
            expected
        )


def test_one_stratum_of_many_groups_pools_to_pearson():
    hits, trials = np.array([30.0, 55, 20, 41]), np.array([100.0, 120, 90, 80])
    pearson = stats.chi2_contingency([hits, trials - hits]).statistic
    pooled = pooled_test([Contingency(hits[None], trials[None])])
    assert (pooled.statistic, pooled.df) == (pytest.approx(pearson * 389 / 390), 3)
