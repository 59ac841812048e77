import numpy as np
import pytest
from audits import assert_close, audit, random_rows
from tallies import binned_tally, tally_of

ASKED = {"payoff": "tp=3,fp=-7", "require": "equalized_odds=0.3,auc_gap=0.2,tpr_min=0.5"}


def table(seed, size):
    return (*random_rows(seed, size), np.random.default_rng([seed, 1]).integers(0, 3, size))


def tally(label, score, group, given, **options):
    return tally_of(label, score, group, given=given, **options)


@pytest.mark.parametrize("size", [25, 600])
def test_row_order_changes_nothing(size):
    columns, weight = table(0, size), np.random.default_rng(2).lognormal(size=size)
    order = np.random.default_rng(3).permutation(size)
    shuffled = tally(*(column[order] for column in columns), weight=weight[order])
    assert audit(shuffled, **ASKED) == audit(tally(*columns, weight=weight), **ASKED)


@pytest.mark.parametrize("size", [25, 600])
def test_a_count_of_two_equals_a_repeated_row(size):
    columns, count = table(1, size), np.random.default_rng(2).integers(0, 4, size)
    repeated = tally(*(column.repeat(count) for column in columns))
    assert_close(audit(repeated, **ASKED), audit(tally(*columns, count=count), **ASKED), ["rows"])


def test_the_sum_of_two_tallies_audits_as_both_tables():
    first, second = table(2, 200), table(3, 90)
    both = tally(*map(np.concatenate, zip(first, second, strict=True)))
    assert audit(tally(*first) + tally(*second), **ASKED) == audit(both, **ASKED)


@pytest.mark.parametrize("factor", [1e-7, 3.7, 1e9])
@pytest.mark.parametrize("size", [25, 600])
def test_scaling_survey_weights_changes_no_interval_or_test(size, factor):
    columns, totals = (
        table(4, size),
        [
            "n",
            "n_compared",
            "outcomes_known",
            "comparator_n",
            "shortfall",
            "unknown",
            "selected",
            "tp",
            "fp",
            "fn",
            "tn",
            "effective_n",
        ],
    )
    asked, weight = {"require": ASKED["require"]}, np.random.default_rng(2).lognormal(size=size)
    scaled = audit(tally(*columns, weight=weight * factor), **asked)
    assert_close(scaled, audit(tally(*columns, weight=weight), **asked), totals)
    equal = audit(tally(*columns, weight=np.full(size, factor)), **asked)
    assert_close(equal, audit(tally(*columns), **asked), totals)


def test_a_weighted_rate_uses_the_squared_weights_of_its_own_hits_and_misses():
    # The positives' weights 1, 1, 4 give the rate 1/3 the variance (2 * 4/9 + 16/9) / 36, which
    # is that of 3 people, whatever the negatives weigh.
    weighted = tally_of([1, 1, 1, 0, 0], [1, 1, 0, 1, 0], weight=[1, 1, 4, 90, 1])
    counted = tally_of([1, 1], [1, 0], count=[1, 2])
    assert_close(*(audit(it).overall.metrics["tpr"] for it in (weighted, counted)))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_binning_errors_hold_for_any_order_inside_bins(seed, reverse):
    label, score, _ = random_rows(seed, 80, 6)
    bins = (score * [3, 8, 14][seed % 3]).astype(int)
    for inside in (label, ~label, 0.5):  # positives last, first, and as they come
        moved = (bins + (inside + score) / 2.01) / 14
        exact = tally_of(label, moved)
        binned = binned_tally(label, moved, bins=bins)
        truth, found = (audit(it, 2 / 14, reverse=reverse) for it in (exact, binned))
        for name, estimate in found.overall.metrics.items():
            if name == "calibration_slope" and estimate.value is None:
                continue  # Bins as coarse as these could hide any slope.
            error = abs(estimate.value - truth.overall.metrics[name].value)
            assert error <= (estimate.get("binning_error", 0)) + 1e-12
            assert estimate.low <= truth.overall.metrics[name].value + 1e-12
        assert any("counted in bins" in note for note in found.notes)


def test_bins_of_one_score_have_no_error():
    label, score, group = random_rows(0)
    binned, exact = binned_tally(label, score, group, bins=score), tally_of(label, score, group)
    assert_close(audit(binned), audit(exact), ["notes", "note_codes"])


@pytest.mark.parametrize("seed", range(150))
def test_awkward_little_tables_give_sound_findings(seed):
    random = np.random.default_rng(seed)
    size = int(random.integers(1, 14))
    scores = [[0, 1], [0.5], [0, 1e-300, 0.3, 1], [-1e308, 0, 7, 1e308]][seed % 4]
    amounts = random.choice([[1, 2], [1e-9, 0.3], [1, 1e15], [1e-30, 1e15]][seed // 4 % 4], size)
    found = audit(
        tally_of(
            random.random(size) < random.choice([0, 0.5, 0.5, 1]),
            random.choice(scores, size),
            random.choice(["a", "b", "c", None], size),
            given=random.choice(["x", "y", None], size),
            **[{}, {"count": amounts}, {"weight": amounts}][seed % 3],
        ),
        payoff="tp=1,fp=-2",
        require="impact_ratio=0.8,equalized_odds=0.1,mcc_ratio=0.5,auc_min=0.6,f1_gap=0.2",
        reverse=seed % 5 == 0,
        adverse=seed % 7 == 0,
        min_group_size=2 * (seed % 11 == 0),
    )
    for checked in found.requirements:
        assert checked.verdict != "pass" or checked.met
        assert checked.verdict != "fail" or checked.met is False
