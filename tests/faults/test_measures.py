"""Calibration of rare outcomes, weights that follow the outcome, and the direction of a ratio."""

import numpy as np
import pandas as pd
import pytest
from commands import command

import faircut


def rare_outcomes(size=40_000):
    """The scores hardly vary, while the true risk runs from 0 to twice their mean."""
    draw = np.random.default_rng(0)
    place = draw.random(size)
    return pd.DataFrame(
        {"y": (draw.random(size) < 0.088 * place) * 1, "risk": 0.037 + 0.014 * place}
    )


def error_in_tenths(rows):
    misses = (rows.y - rows.risk).to_numpy()[rows.risk.to_numpy().argsort()]
    return sum(abs(tenth.sum()) for tenth in np.array_split(misses, 10)) / len(rows)


def test_scores_of_a_rare_outcome_do_not_share_one_range(tmp_path):
    rows = rare_outcomes()
    rows.to_csv(tmp_path / "rare.csv", index=False)
    asked = (
        f"audit {tmp_path / 'rare.csv'} --label y --score risk --threshold 0.044 "
        "--require calibration_error_max=0.01"
    )
    found = command(f"{asked} --json")
    assert found.code == 1
    assert found.json["requirements"][0]["value"] == pytest.approx(error_in_tenths(rows))
    assert error_in_tenths(rows) == pytest.approx(0.018, abs=0.002)
    assert "Fail: the highest calibration error" in command(asked).out


@pytest.mark.parametrize("strata", [1, 40])
def test_a_small_group_has_ranges_of_its_own(strata):
    few, draw = rare_outcomes(4_000).assign(g="few"), np.random.default_rng(1)
    risk = draw.uniform(0.2, 1, 60_000)
    many = pd.DataFrame({"y": (draw.random(len(risk)) < risk) * 1, "risk": risk, "g": "many"})
    rows = pd.concat([few, many]).assign(k=lambda rows: "k" + (rows.index % strata).astype(str))
    found = faircut.audit(
        rows, label="y", score="risk", threshold=0.5, group="g", given="k"
    ).to_dict()
    first = rows[(rows.g == "few") & (rows.k == "k0")]
    for group, own in [(found["groups"][0], few), (found["strata"][0]["groups"][0], first)]:
        assert group["metrics"]["calibration_error"]["value"] == pytest.approx(error_in_tenths(own))


def test_thirteen_heavy_defaults_are_not_a_hundred_and_thirty(tmp_path):
    (tmp_path / "w.csv").write_text("y,approved,w\n" + "0,1,10\n" * 13 + "1,1,1\n" * 1987)
    asked = (
        f"audit {tmp_path / 'w.csv'} --label y --decision approved --weight w "
        "--require overall:bad_rate_max=0.08"
    )
    found = command(f"{asked} --json")
    (checked,) = found.json["requirements"]
    assert (found.code, checked["verdict"]) == (3, "inconclusive")
    # Thirteen events have a Poisson interval of 7.6 to 22.2, and each weighs 10.
    assert (checked["low"], checked["high"]) == pytest.approx((0.037, 0.1), abs=0.003)
    assert command(asked).out.startswith("Inconclusive")


def test_a_default_that_was_not_seen_weighs_as_the_others_do():
    data = {"y": [1] * 500 + [0] * 20, "d": [1] * 500 + [0] * 20, "w": [1] * 500 + [10] * 20}
    asked = {"label": "y", "decision": "d", "require": "overall:bad_rate_max=0.02"}
    assert faircut.audit(data, **asked).verdict() == "pass"
    assert faircut.audit(data, **asked, weight="w").verdict() == "inconclusive"


def test_a_ratio_against_the_reference_says_which_way_round_it_is(tmp_path):
    rows = "F,0,1,400\nF,1,1,600\nF,0,0,600\nM,0,1,200\nM,1,1,800\nM,0,0,800\n"
    (tmp_path / "d.csv").write_text(f"g,y,d,n\n{rows}")
    asked = (
        f"audit {tmp_path / 'd.csv'} --label y --decision d --count n --group g --reference M "
        "--versus reference --require fpr_ratio=0.8"
    )
    found = command(asked)
    assert found.code == 1
    assert 'for "M" against "F" (2.000 the other way round)' in " ".join(found.out.split())
    women = command(f"{asked} --json").json["groups"][0]
    assert women["versus_reference"]["fpr"]["ratio"]["value"] == 2


@pytest.mark.parametrize("scope", ["strata", "adjusted"])
def test_a_group_that_is_ahead_of_the_reference_is_called_the_higher(scope):
    data = {"g": list("aabb"), "d": [1, 0, 1, 0], "n": [80, 20, 40, 60], "k": list("xxxx")}
    asked = {"reference": "b", "versus": "reference", "require": f"{scope}:impact_ratio=0.8"}
    found = faircut.audit(data, decision="d", count="n", group="g", given="k", **asked).to_dict()
    (checked,) = found["requirements"]
    assert (checked["value"], checked["lowest"], checked["highest"]) == (2, {"g": "b"}, {"g": "a"})


def test_a_group_in_no_stratum_keeps_a_floor_on_the_strata_from_passing():
    data = {"g": list("aab"), "d": [1, 0, 0], "n": [800, 200, 1000], "k": ["x", "x", None]}
    asked = {"given": "k", "require": "strata:selection_rate_min=0.5"}
    assert (
        faircut.audit(data, decision="d", count="n", group="g", **asked).verdict() == "inconclusive"
    )


def many_columns(columns):
    draw = np.random.default_rng(0)
    rows = pd.DataFrame({name: draw.choice(list("wxyz"), 20_000) for name in columns})
    rows["s"] = (draw.random(len(rows)) * np.where(rows[columns[-1]] == "z", 0.7, 1)).round(2)
    return rows.assign(y=(draw.random(len(rows)) < rows.s) * 1, day=rows.index % 2)


@pytest.mark.parametrize("columns", [list("abcde"), list("abcdefg")])
def test_columns_are_judged_alone_however_many_intersections_they_make(columns):
    rows, asked = many_columns(columns), {"group": columns, "require": "each:impact_ratio=0.8"}
    rates = (rows.s >= 0.5).groupby(rows[columns[-1]]).mean()
    for run in (faircut.audit, faircut.impact):
        found = run(rows, score="s", threshold=0.5, **asked)
        checks = found.to_dict()["requirements"]
        assert [checked["verdict"] for checked in checks] == ["pass"] * (len(columns) - 1) + [
            "fail"
        ]
        assert checks[-1]["value"] == pytest.approx(rates.min() / rates.max())
        assert any("too many to compare" in note for note in found.to_dict()["notes"])
        assert str(found).startswith("Fail")
    fitted = faircut.optimize(rows, label="y", score="s", folds=0, **asked)
    rates = pd.Series(fitted.policy.predict(rows)).groupby(rows[columns[-1]]).mean()
    assert 0.8 <= rates.min() / rates.max() < 0.83


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"require": "impact_ratio=0.8"},
        {"require": "each:impact_ratio=0.8", "strategy": "per-group"},
    ],
)
def test_too_many_intersections_are_refused_where_they_would_be_compared(options):
    with pytest.raises(faircut.InputError, match=r"they make 1,024\. .*each:impact_ratio"):
        faircut.optimize(
            many_columns("abcde"), label="y", score="s", group=list("abcde"), **options
        )


def test_estimated_groups_are_audited_when_the_largest_is_not_the_most_favoured():
    draw = np.random.default_rng(0)
    rows = pd.DataFrame(draw.dirichlet([0.8, 0.4, 0.4], 3000), columns=list("abc"))
    rows["d"] = draw.random(len(rows)) < 0.3 + 0.5 * rows.c
    found = faircut.audit(rows, decision="d", membership={"m": list("abc")}).to_dict()
    assert (found["reference"], found["pair"]["comparator"]) == ({"m": "a"}, {"m": "c"})
