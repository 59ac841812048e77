import pytest
from fitting import compared, fitted, scored_people
from tallies import tally_of


def test_rows_and_curves_agree_with_optimising_each_alone():
    tally = tally_of(*scored_people(0, 600))
    found = compared(tally, ["impact_ratio=0.85", "equalized_odds=0.04"], capacity=0.5)
    assert len(found.policies) == 9
    assert len(found.curves) == 6

    def alone(name, limit, strategy):
        require = name and {name: limit}
        return fitted(tally, require, strategy=strategy, capacity=0.5).profit

    for row in found.policies:
        assert row.profit == pytest.approx(alone(row.criterion, row.limit, row.strategy))
        assert row.share_of_best == pytest.approx(row.profit / alone(None, None, "randomized"))
        assert (row.threshold is None) == bool(row.groups) == (row.strategy != "single")
        assert row.criterion != "equalized_odds" or row.gaps["equalized_odds"] <= 0.04 + 1e-9
    for curve in found.curves:
        profits = [round(point.profit, 6) for point in curve.points]
        assert profits == sorted(profits, reverse=curve.criterion == "impact_ratio")
        assert max(profits) == pytest.approx(alone(None, None, curve.strategy))
        point = curve.points[len(profits) // 2]
        assert point.profit == pytest.approx(alone(curve.criterion, point.limit, curve.strategy))


def test_a_criterion_that_is_undefined_is_a_row_with_its_reason():
    tally = tally_of([0, 1, 0, 0], [0.2, 0.9, 0.3, 0.6], list("aabb"))
    rows = {row.criterion: row for row in compared(tally, strategy="per-group").policies}
    assert rows["demographic_parity"].status == "optimal"
    assert rows["equal_opportunity"].status == "infeasible"
    assert "'b' has no positive outcomes" in rows["equal_opportunity"].reason


def test_without_time_the_table_is_whole_and_the_missing_curves_are_disclosed():
    tally = tally_of(*scored_people(0, 600))
    found = compared(tally, "impact_ratio=0.85", time_limit=1e-9)
    assert all(row.profit is not None for row in found.policies)
    assert found.curves == []
    assert any("3 of the 3 curves are left out" in note for note in found.notes)
