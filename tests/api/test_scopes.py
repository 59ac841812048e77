"""A requirement's scope and reference say whom it compares."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import faircut

COLUMNS = {"label": "y", "decision": "d", "group": ["a", "b"], "count": "n"}
RATES = {  # Each gives whether a row is in the numerator, and whether in the denominator.
    "impact_ratio": lambda y, d: (d, True),
    "demographic_parity": lambda y, d: (d, True),
    "tpr_ratio": lambda y, d: (d and y, y),
    "equal_opportunity": lambda y, d: (d and y, y),
    "fdr_max": lambda y, d: (d and not y, d),
    "tpr_min": lambda y, d: (d and y, y),
}


def synthetic(seed):
    """Every group and stratum has all four cells, and some people are unknown in a column."""
    random = np.random.default_rng(seed)
    rows = list(itertools.product(["p", "q", "r", None], ["u", "v", None], "st", (0, 1), (0, 1)))
    table = dict(zip(("a", "b", "c", "y", "d"), map(list, zip(*rows, strict=True)), strict=True))
    return table | {"n": random.integers(1, random.choice([3, 40]), len(rows)).tolist()}


def by_hand(table, name, columns, reference, in_strata):
    """The worst value and the people compared, from the rows."""
    sums = {}
    for row in (
        dict(zip(table, values, strict=True)) for values in zip(*table.values(), strict=True)
    ):
        if None not in (group := tuple(row[column] for column in columns)):
            parts = sums.setdefault(row["c"] * in_strata, {}).setdefault(group, np.zeros(3, int))
            parts += row["n"] * np.array([*RATES[name](row["y"], row["d"]), 1])
    values = []
    for groups in sums.values():
        rates = {
            group: Fraction(int(top), int(bottom)) for group, (top, bottom, _) in groups.items()
        }
        pairs = list(itertools.permutations(rates, 2))
        if reference:
            base = tuple(reference[column] for column in columns)
            pairs = [p for p in pairs if base in (p[1:] if name == "impact_ratio" else p)]
        if name.endswith(("_min", "_max")):
            values += rates.values()
        elif name.endswith("ratio"):
            values += [rates[one] / rates[other] for one, other in pairs]
        else:
            values += [rates[one] - rates[other] for one, other in pairs]
    people = sum(parts[2] for groups in sums.values() for parts in groups.values())
    return (min if name.endswith(("ratio", "_min")) else max)(values), people


@pytest.mark.parametrize("seed", range(48))
def test_every_scope_agrees_with_a_count_of_the_rows(seed):
    table, name = synthetic(seed), list(RATES)[seed % 6]
    compares = not name.endswith(("_min", "_max"))
    scope = [None, "each", "b", "strata"][seed // 6 % 4]
    scope = "overall" if scope == "b" and not compares and seed < 24 else scope
    reference = {"a": "q", "b": "u"} if compares and seed >= 24 else None
    options = {"reference": reference, "versus": "reference"} if reference else {}
    sets = {"each": [["a"], ["b"]], "b": [["b"]], "overall": [[]]}.get(scope, [["a", "b"]])
    if scope is None:
        sets += [["a"], ["b"]]
    expected = [by_hand(table, name, one, reference, scope == "strata") for one in sets]
    # The limit lies exactly on the first value, where only an exact test is right.
    limit = min(expected[0][0], 1)
    require = {name if scope is None else f"{scope}:{name}": limit}
    audit = faircut.audit(table, **COLUMNS, given="c", require=require, **options)
    found = audit.to_dict()["requirements"]
    assert [one["by"] for one in found] == sets
    assert found[0]["scope"] == scope
    for one, (value, people) in zip(found, expected, strict=True):
        floor = name.endswith(("ratio", "_min"))
        assert one["value"] == pytest.approx(float(value))
        assert one["low"] <= one["value"] <= one["high"]
        assert one["met"] == (value >= limit if floor else value <= limit)
        assert one["n"] == sum(table["n"])
        if name in ("impact_ratio", "demographic_parity") or scope != "strata":
            assert one["n_compared"] == people


def selected(**groups):
    """Decisions from (selected, people) for each group."""
    count = [part for some, people in groups.values() for part in (some, people - some)]
    return {"decision": [1, 0] * len(groups), "group": np.repeat(list(groups), 2), "count": count}


def test_the_impact_ratio_is_one_sided_against_a_reference_and_other_limits_are_not():
    data = selected(control=(5000, 10_000), ahead=(9000, 10_000), behind=(4500, 10_000))
    against = {"versus": "reference", "reference": "control"}

    def verdict(require, **options):
        return faircut.audit(**data, require=require, **options).verdict()

    assert verdict("air=0.8") == "fail"
    assert verdict("air=0.8", **against) == "pass"
    assert verdict("selection_rate_ratio=0.8", **against) == "fail"
    assert verdict("demographic_parity=0.1", **against) == "fail"
    assert verdict("demographic_parity=0.43", **against) == "pass"
    assert verdict("air=0.8", **against, adverse=True) == "fail"


@pytest.mark.parametrize(("chosen", "value"), [(0, None), (1, 5)])
def test_a_reference_with_few_selected_gives_no_pass_and_no_infinity(chosen, value):
    data = selected(control=(chosen, 10), other=(5, 10))
    audit = faircut.audit(**data, require="air=0.9", versus="reference", reference="control")
    [found] = audit.to_dict()["requirements"]
    assert (found["value"], found["met"]) == (value, True)
    assert found["verdict"] != "fail"
    assert "inf" not in format(audit, "all")


@pytest.mark.parametrize("call", [faircut.audit, faircut.optimize, faircut.compare])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"require": "regoin:air=0.8"}, "nearest that can be asked is 'region:impact_ratio'"),
        ({"require": "overall:air=0.8"}, "Ask for each:impact_ratio"),
        ({"require": "strata:air=0.8"}, "given="),
        ({"require": "adjusted:tpr_min=0.8"}, "Ask for strata:tpr_min"),
        ({"require": "each:air=0.8,region:air=0.9"}, "region:impact_ratio is required twice"),
        ({"require": "each:air=0.8", "group": None}, "group="),
        ({"reference": "Nrth"}, "Did you mean 'North'"),
        ({"require": "tpr_min=0.5", "versus": "reference"}, "add require="),
        (
            {
                "require": "air=0.8",
                "versus": "reference",
                "reference": "South",
                "min_group_size": 3,
            },
            "'South', has 2 people",
        ),
    ],
)
def test_what_cannot_be_asked_is_refused_by_name(call, options, cause):
    table = {"y": [1, 0] * 3, "s": [0.9, 0.1] * 3, "region": ["North"] * 4 + ["South"] * 2}
    with pytest.raises(faircut.InputError, match=cause):
        call(table, **{"label": "y", "score": "s", "group": "region"} | options)


def test_a_scope_is_refused_before_the_data_are_read(tmp_path):
    with pytest.raises(faircut.InputError, match="nearest that can be asked"):
        faircut.audit(tmp_path / "absent.csv", score="s", group="race", require="sex:air=0.8")


def test_references_need_not_intersect_when_each_column_is_judged_alone():
    table = {"d": [1, 0, 1, 0], "a": list("ppqq"), "b": list("uuvv")}
    asked = {"decision": "d", "group": ["a", "b"], "versus": "reference"}
    found = faircut.audit(table, **asked, reference=["p", "v"], require="each:air=0.8").to_dict()
    assert [one["reference"] for one in found["requirements"]] == [{"a": "p"}, {"b": "v"}]
    assert faircut.audit(table, **asked, reference="b=v", require="b:air=0.8").verdict()
    with pytest.raises(faircut.InputError, match="no reference group 'p / v'"):
        faircut.audit(table, **asked, reference=["p", "v"], require="air=0.8")


def scored(size=1500):
    """Synthetic scores that are lower for one group of each column."""
    random = np.random.default_rng(0)
    a, b = random.choice(list("pqr"), size), random.choice(list("uv"), size)
    score = (random.random(size) ** (1 + (a == "q") + 0.3 * (b == "v"))).round(2)
    return {"y": random.random(size) < score, "s": score, "a": a, "b": b}


def test_the_audit_of_a_policy_judges_its_scopes_against_its_references():
    asked = {"require": "each:air=0.7", "versus": "reference", "reference": ["r", "u"]}
    best = faircut.optimize(scored(), label="y", score="s", group=["a", "b"], folds=0, **asked)
    again = faircut.audit(scored(), policy=best.policy).to_dict()["policy_requirements"]
    fitted = best.audit.to_dict()["requirements"]
    assert [one["value"] for one in again] == [one["value"] for one in fitted]
    assert [(one["reference"], one["met"]) for one in again] == [
        ({"a": "r"}, True),
        ({"b": "u"}, True),
    ]


def test_the_estimator_takes_the_same_requirements():
    import pandas as pd
    from sklearn.linear_model import LogisticRegression

    from faircut.sklearn import FairThresholdClassifier

    rows = pd.DataFrame(scored())
    features, groups = rows[["s"]], rows[["a", "b"]]
    model = LogisticRegression().fit(features, rows["y"])
    asked = {"require": {"each:air": 0.7}, "versus": "reference", "reference": {"a": "r", "b": "u"}}
    asked |= {"min_group_size": 50, "objective": "f1"}
    fair = FairThresholdClassifier(model, cv="prefit", **asked)
    decided = fair.fit(features, rows["y"], sensitive_features=groups).predict(features)
    rows["s"] = model.predict_proba(features)[:, 1]
    best = faircut.optimize(rows, label="y", score="s", group=["a", "b"], folds=0, **asked)
    assert fair.policy_.threshold == best.policy.threshold
    assert decided[rows["a"] == "q"].mean() >= 0.7 * decided[rows["a"] == "r"].mean()


def test_hmda_against_its_control_groups(reference):
    audit = faircut.audit(
        reference / "hmda.csv.gz",
        score="champion",
        threshold=0.85,
        group=["race", "sex", "age"],
        min_group_size=500,
        require="each:air=0.8",
        versus="reference",
        reference=["NHWhite", "M", "<62"],
    )
    race, *others = audit.to_dict()["requirements"]
    assert (round(race["value"], 6), race["lowest"]) == (0.641412, {"race": "Black"})
    assert [one["verdict"] for one in (race, *others)] == ["fail", "pass", "pass"]


def test_a_gate_on_a_policy_takes_its_references_unless_told_otherwise():
    asked = {"require": "each:air=0.7", "versus": "reference", "reference": ["r", "u"]}
    best = faircut.optimize(scored(), label="y", score="s", group=["a", "b"], folds=0, **asked)

    def references(**options):
        audit = faircut.audit(scored(), policy=best.policy, require="each:air=0.7", **options)
        return [one.get("reference") for one in audit.to_dict()["requirements"]]

    assert references() == [{"a": "r"}, {"b": "u"}]
    assert references(reference=["p", "v"]) == [{"a": "p"}, {"b": "v"}]
    assert references(versus="all") == [None, None]


def test_a_group_whose_rate_is_undefined_is_not_counted_as_compared():
    data = {"label": [1, 1, 0, 0], "decision": [1, 0, 1, 0], "group": list("abcc")}
    [found] = faircut.audit(**data, require="tpr_gap=0.1").to_dict()["requirements"]
    assert (found["groups_compared"], found["n_compared"], found["n"]) == (2, 2, 4)
