"""Policies by segment and with formulas: their file, and how they decide."""

import pickle
import re
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from policies import loaded, policy_of

import faircut

TEXT = (Path(__file__).parent / "frozen" / "format-2.json").read_text(encoding="utf-8")
LATEST = (Path(__file__).parent / "frozen" / "format-3.json").read_text(encoding="utf-8")
# The expected return is score * rate - (1 - score), which is exact in these rows.
PEOPLE = pd.DataFrame(
    [
        (0.75, 0.5, 1024, "car", 12, 1),
        (0.75, 0.25, 1024, "Car", 35, 0),
        (1, 4, 8, "Car", 36, 0),
        (0.5, 0.5, 64, "CAFÉ", 24, 1),
        (0.5, 0.25, 64, "Café", 24, 0),
        (0.5, 1, 2, "Boat", 24, 1),
        (0.5, 0.5, 2, "n/a", 24, 0),
    ],
    columns=["score", "rate", "loan amount", "product", "term", "wanted"],
)
OPTIONS_IN_THE_FILE = [
    "rank_by",
    "unknown",
    "bins",
    "payoff",
    "budget",
    "capacity",
    "versus",
    "reference",
]
BY_SEGMENT = policy_of({"car": 0.3, "home": 0.7}, segment=("product",))


@pytest.fixture
def load(saved):
    return lambda text=TEXT: faircut.Policy.load(saved(text, "policy.json"))


def test_the_frozen_policy_decides_as_ever_and_is_saved_in_the_latest_format(load, tmp_path):
    policy = load()
    assert policy.predict(PEOPLE, fallback=True).tolist() == PEOPLE.wanted.tolist()
    policy.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text(encoding="utf-8") == LATEST
    assert load(LATEST) == policy
    assert pickle.loads(pickle.dumps(policy)) == policy


def test_a_fit_under_the_frozen_policys_options_records_them_alike(load):
    rng, content = np.random.default_rng(0), load().to_dict()
    people = PEOPLE.sample(400, replace=True, random_state=0).assign(
        repaid=rng.random(400) < 0.95, region=rng.choice(["North", "South"], 400)
    )
    fitted = faircut.optimize(
        people,
        label="repaid",
        score="score",
        group="region",
        segment=["product", "term"],
        require=content["requirements"],
        folds=0,
        **{key: content[key] for key in OPTIONS_IN_THE_FILE},
    ).policy.to_dict()
    changed = {key for key, value in content.items() if fitted.get(key) != value}
    assert changed <= {"threshold", "segments", "formula"}
    as_frozen = loaded(content | {"formula": fitted["formula"]})
    assert as_frozen.predict(PEOPLE, fallback=True).tolist() == PEOPLE.wanted.tolist()


@pytest.mark.parametrize("way", ["frame", "relation", "t.csv", "t.parquet"])
def test_apply_needs_no_group_and_takes_columns_under_other_names(load, way, tmp_path):
    renamed = PEOPLE.rename(columns={"score": "p", "product": "kind"})
    options = {"score": "p", "segment": ["kind", "term"], "fallback": True}
    if "." in way:
        (renamed.to_csv if "csv" in way else renamed.to_parquet)(tmp_path / way, index=False)
        counts = faircut.apply(load(), tmp_path / way, out=tmp_path / "out.csv", **options)
        assert counts == {"rows": 7, "selected": 3, "fallback": 2}
        decided = pd.read_csv(tmp_path / "out.csv")
    elif way == "relation":
        decided = faircut.apply(load(), duckdb.from_df(renamed), **options).df()
    else:
        decided = faircut.apply(load(), renamed, **options)
    assert decided.decision.tolist() == PEOPLE.wanted.tolist()


def test_an_audit_counts_the_policys_own_decisions_and_money(load):
    people = PEOPLE.assign(repaid=[1, 1, 0, 0, 1, 1, 0], region=["North", "South"] * 3 + ["South"])
    found = faircut.audit(people, policy=load(), fallback=True).to_dict()
    assert [group["selected"] for group in found["groups"]] == [1, 2]
    assert found["overall"]["profit"]["value"] == 0.5 * 1024 - 64 + 2
    assert "brier" not in found["overall"]["metrics"]
    limits = {entry["name"]: entry["value"] for entry in found["policy_requirements"]}
    assert limits == {"impact_ratio": pytest.approx(1.5), "fdr_max": pytest.approx(1 / 3)}


@pytest.mark.parametrize("decide", [faircut.Policy.predict, faircut.apply, faircut.audit])
@pytest.mark.parametrize(
    ("product", "message"),
    [("boat", "no rule for product 'boat'.*car, home.*fallback"), (None, "blank .* 'product'")],
)
def test_an_unseen_or_blank_segment_is_refused_by_name(decide, product, message):
    data = {"score": [0.5, 0.5], "product": ["car", product]}
    with pytest.raises(faircut.InputError, match=message):
        decide(data, policy=BY_SEGMENT) if decide is faircut.audit else decide(BY_SEGMENT, data)


def test_segments_may_be_arrays_and_are_never_taken_from_the_groups():
    given = {"score": [0.5, 0.5], "segment": ["home", "car"]}
    assert BY_SEGMENT.probability(**given).tolist() == [0, 1]
    assert faircut.audit(**given, policy=BY_SEGMENT).to_dict()["overall"]["selected"] == 1
    with pytest.raises(faircut.InputError, match="segment as segment="):
        BY_SEGMENT.predict(score=[0.5], group=["car"])
    with pytest.raises(faircut.InputError, match="no policy by segments"):
        faircut.audit(**given, group=["a", "b"])


def test_a_probability_is_never_compared_with_a_threshold_on_expected_value(load):
    for bare in (load().predict, lambda **given: faircut.audit(policy=load(), **given)):
        with pytest.raises(faircut.InputError, match="from score, rate, loan amount"):
            bare(score=PEOPLE.score, segment=[PEOPLE["product"], PEOPLE.term])
    got = load().predict(PEOPLE.drop(columns="score"), score=np.array(PEOPLE.score), fallback=True)
    assert got.tolist() == PEOPLE.wanted.tolist()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"per-segment"', '"single"', 'must name a "segment" when'),
        ('"groups": []', '"groups": [{"group": {"region": "a"}, "threshold": 1}]', "own rules"),
        ('"Café"', '" CAR"', "the segment ' CAR / under 36' has two rules"),
        ('"product",', '"region",', "column twice"),
        ("(1 - score)", "(1 - score", "Cannot read the formula .* never closed"),
        ('"rank_by": "return",', "", 'goes with a "formula"'),
        ('"region": "North"', '"zone": "North"', "a group for each group column"),
        ('"threshold": 0.125', '"mix": []', "unknown field `mix`"),
    ],
)
def test_a_hand_edit_that_contradicts_the_rest_is_refused(load, old, new, message):
    assert old in TEXT
    with pytest.raises(faircut.InputError, match=message):
        load(TEXT.replace(old, new, 1))


def test_the_audit_of_a_policy_by_segments_states_its_rule_in_text_and_on_the_page(tmp_path):
    people = {"score": [0.5, 0.5], "product": ["car", "home"], "group": ["a", "b"]}
    audited = faircut.audit(people, policy=BY_SEGMENT)
    audited.to_html(tmp_path / "page.html")
    for shown in (str(audited), (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert re.search(r"0\.3\s+or\s+more\s+in\s+\S*car", shown)


def test_a_limit_within_strata_is_checked_again_within_the_same_strata():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.integers(0, 50, (400, 2)), columns=["s", "age"])
    people = people.assign(y=people.s > rng.integers(0, 50, 400), g=rng.choice(["a", "b"], 400))
    options = {"group": "g", "given": "age", "bins": {"age": [20]}, "folds": 0}
    best = faircut.optimize(people, label="y", score="s", require="strata:air=0.5", **options)
    [checked] = faircut.audit(people, policy=best.policy).to_dict()["policy_requirements"]
    assert checked["value"] == best.audit.to_dict()["requirements"][0]["value"]
    without = faircut.audit(people.drop(columns="age"), policy=best.policy).to_dict()
    assert not without.get("policy_requirements")
    assert "no column 'age'" in without["notes"][0]


def test_an_old_blank_that_holds_an_equals_sign_stays_one_for_every_column():
    assert policy_of(format=2, missing=["a=b", "-1"]).to_dict()["missing"] == ["=a=b", "-1"]
