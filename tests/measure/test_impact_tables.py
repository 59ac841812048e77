import numpy as np
import pytest
from audits import read_columns, selections, sound
from tallies import binned_tally, tally_of

import faircut
from faircut import InputError


def impact(tally, **options):
    findings = sound(faircut.impact(tally, **options))
    for row in findings.tables[0].rows:
        if row.impact_ratio is not None:
            assert row.impact_ratio_low <= row.impact_ratio <= row.impact_ratio_high <= 1
    return findings


@pytest.mark.parametrize("table", ["sex", "race", "intersectional"])
def test_the_tables_of_local_law_144(reference, table):
    columns = read_columns(reference / "ll144_selection.csv")
    chosen = columns["table"] == table
    counts = zip(
        *(columns[it][chosen].astype(int) for it in ("selected", "applicants")), strict=True
    )
    rows = impact(selections(*counts)).tables[0].rows
    for row, published in zip(rows, columns["published_impact_ratio"][chosen], strict=True):
        assert f"{row.impact_ratio:.{len(published) - 2}f}" == published


def test_the_usual_four_fifths_example():
    best, other = impact(selections((48, 80), (12, 40))).tables[0].rows
    assert (other.impact_ratio, other.shortfall, other.below_four_fifths) == (0.5, 12, True)
    assert other.p_value == other.adjusted_p_value == pytest.approx(0.003409, abs=5e-7)
    assert (best.impact_ratio, best.shortfall, best.p_value) == (1, 0, None)


def test_four_fifths_itself_is_not_flagged():
    rows = impact(selections((75, 100), (60, 100), (59_999, 100_000))).tables[0].rows
    assert [row.below_four_fifths for row in rows] == [False, False, True]
    assert rows[1].impact_ratio == 0.8
    assert rows[1].adjusted_p_value == 3 * rows[1].p_value


def test_an_adverse_decision_compares_those_who_were_spared():
    rows = impact(selections((20, 100), (60, 100)), adverse=True).tables[0].rows
    assert [(it.rate, it.impact_ratio, it.shortfall) for it in rows] == [
        (0.2, 1, 0),
        (0.6, 0.5, 40),
    ]


def test_a_small_category_is_shown_but_is_not_the_highest():
    tally = selections((19, 19), (10, 20), (400, 961))
    assert impact(tally).tables[0].rows[1].impact_ratio == 0.5
    small, at_two_percent, _ = impact(tally, exclude_small=True).tables[0].rows
    assert (small.excluded, small.rate, small.impact_ratio) == (True, 1, None)
    assert (at_two_percent.excluded, at_two_percent.impact_ratio) == (False, 1)


def test_with_nobody_selected_there_is_no_ratio():
    found = impact(selections((0, 5), (0, 9)))
    assert [row.impact_ratio for row in found.tables[0].rows] == [None, None]
    assert "no category has a favourable decision" in found.notes[0]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("seed", range(30))
def test_the_median_rule_equals_deciding_each_row(seed, reverse):
    random = np.random.default_rng(seed)
    score, count = random.integers(0, 12, 9), random.integers(1, 4, 9)
    group = np.array(["a", None, *random.choice(["a", "b", None], 7)])
    median, unit = np.median(score.repeat(count)), [1, 0.1][seed % 2]
    found = impact(tally_of(None, score, group, count=count * unit), reverse=reverse)
    beyond = score < median if reverse else score > median
    assert found.median == median
    assert found.tables[0].rows[0].selected == pytest.approx(
        count[beyond & (group == "a")].sum() * unit
    )
    assert found.tables[0].unknown == pytest.approx(count[np.equal(group, None)].sum() * unit)


def test_a_binned_tally_is_exact_or_refused():
    def binned(size, starts):
        bins = np.searchsorted(starts, range(size), "right")
        return binned_tally(None, range(size), "a" * size, bins=bins)

    assert impact(binned(8, [0, 4])).median == 3.5
    assert impact(binned(7, [0, 4])).tables[0].rows[0].selected == 3
    assert impact(binned(7, [0, 3]), reverse=True).tables[0].rows[0].selected == 3
    with pytest.raises(InputError, match="inside a bin"):
        impact(binned(8, [0, 6]))
