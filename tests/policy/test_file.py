import copy
import json
import pickle
import random
import re
from pathlib import Path

import numpy as np
import pytest

import faircut
from faircut import InputError, Policy

FROZEN = Path(__file__).parent / "frozen"
FITTED = {"threshold", "groups", "fitted"}
STRATEGIES = ["single", "per-group", "randomized"]


def frozen(strategy):
    return Policy.load(FROZEN / f"{strategy}.json")


def frozen_text(strategy):
    return (FROZEN / f"{strategy}.json").read_text(encoding="utf-8")


@pytest.fixture
def load(tmp_path):
    def from_text(text):
        path = tmp_path / "policy.json"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return Policy.load(path)

    return from_text


def test_the_frozen_single_policy_decides_as_ever():
    assert frozen("single").predict(score=[0.81, 0.82, 0.83]).tolist() == [0, 1, 1]


def test_the_frozen_per_group_policy_decides_as_ever():
    rows = [
        (0.3, "québec", 39, 1),
        (0.31, "Québec", 39, 0),
        (99, "Québec", 40, 1),
        (-99, "South", 18, 0),
        (0.82, "South", 40, 1),
        (0.83, "South", 70, 0),
        (0.5, "N/A", 70, 1),
        (0.51, "South", None, 0),
    ]
    score, region, age, decision = map(list, zip(*rows, strict=True))
    got = frozen("per-group").predict(score=score, group=[region, age], fallback=True)
    assert got.tolist() == decision


@pytest.mark.parametrize(
    ("score", "region", "decisions"),
    [(0.5, "Québec", "110110110111"), (0.7, "South", "000110110111"), (0, "South", "000000000100")],
)
def test_the_frozen_randomized_policy_decides_as_ever(score, region, decisions):
    # By md5sum, "7:" and these ids begin 6d 60 16 8f 82 0d b5 a1 3b fe b5 8d.
    ids = [*range(1, 11), "007", "Zoë"]
    got = frozen("randomized").predict(score=[score] * 12, group=[region] * 12, id=ids)
    assert "".join(map(str, got)) == decisions


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_policy_survives_saving_and_pickling(strategy, tmp_path):
    policy = frozen(strategy)
    policy.save(tmp_path / "again.json")
    upgraded = frozen_text(strategy).replace('"format": 1', '"format": 3', 1)
    assert (tmp_path / "again.json").read_text(encoding="utf-8") == upgraded
    assert policy.to_dict() == json.loads(upgraded)
    assert {pickle.loads(pickle.dumps(policy)), copy.deepcopy(policy)} == {policy}
    assert [other for other in STRATEGIES if frozen(other) == policy] == [strategy]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_fit_under_a_policys_own_options_records_them_alike(strategy):
    rng, content = np.random.default_rng(0), frozen(strategy).to_dict()
    options = {key: content[key] for key in content.keys() - FITTED - {"columns", "requirements"}}
    people = {
        "score": (score := rng.random(4000).round(2)),
        "repaid": rng.random(4000) < (1 - score if content["reverse"] else score),
        "region": rng.choice(["Québec", "South"], 4000),
        "age": rng.integers(18, 70, 4000),
        "amount": rng.integers(1, 9, 4000),
        "id": np.arange(4000),
    }
    people |= {"outcome": np.where(people["repaid"], "paid", "lost"), "people": people["amount"]}
    del options["format"]
    require = content.get("requirements", {"demographic_parity": 0.5})
    fitted = faircut.optimize(
        people, **content["columns"], **options, require=require, folds=0
    ).policy.to_dict()
    assert {key for key, value in content.items() if fitted.get(key) != value} <= FITTED


def test_a_policy_pickled_by_the_first_release_opens_whole():
    policy = pickle.loads((FROZEN / "randomized.pickle").read_bytes())
    assert policy.to_dict() == json.loads(frozen_text("randomized")) | {"format": 3}
    assert policy == frozen("randomized")


def test_a_fitted_mix_is_tidy_and_its_numbers_are_plain():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 3, 300)
    score = rng.beta(2 + group, 3).round(1)
    people = {"label": rng.random(300) < score, "score": score, "group": group}
    best = faircut.optimize(**people, require="equalized_odds=0", strategy="randomized", folds=0)
    rules = json.loads(json.dumps(best.policy.to_dict(), allow_nan=False))["groups"]
    mixes = [rule["mix"] for rule in rules if "threshold" not in rule]
    assert mixes
    for mix in mixes:
        ends = {"nobody": np.inf, "everybody": -np.inf}
        thresholds = [ends.get(step["threshold"], step["threshold"]) for step in mix]
        assert thresholds == sorted(set(thresholds), reverse=True)
        assert len(mix) > 1
        assert min(step["share"] for step in mix) > 0
    nobody = faircut.optimize(**people, payoff="fp=-1", require="impact_ratio=0.8", folds=0)
    assert nobody.policy.to_dict()["fitted"]["requirements"] == {"impact_ratio": None}
    assert all(rule.keys() == {"group", "threshold"} for rule in rules if "mix" not in rule)


def test_an_editor_may_add_a_bom_and_crlf_reorder_keys_and_drop_the_figures(load):
    content = json.loads(frozen_text("single"))
    text = json.dumps(content, sort_keys=True, indent=4).replace("\n", "\r\n")
    assert load("\ufeff" + text) == frozen("single")
    del content["fitted"]
    assert load(json.dumps(content)).threshold == 0.82


@pytest.mark.parametrize(
    ("strategy", "old", "new", "message"),
    [
        ("single", '"format": 1', '"format": 4, "novel": 1', "format 4.*Upgrade"),
        ("single", '"format": 1', '"format": true', "must be a whole number"),
        ("single", '"format": 1,', "", "not a policy file"),
        ("single", '"reverse"', '"revers"', "Did you mean 'reverse'"),
        ("single", '"reverse": false,', "", "missing required field `reverse`"),
        ("single", '"reverse": false', '"reverse": "false"', "expected `bool`.*`reverse`"),
        ("single", '"seed": 0', '"seed": 0, "threshold": 0.1', "'threshold' twice"),
        ("single", "0.82", "NaN", "NaN"),
        ("single", "0.82", "1e999", "infinite"),
        ("single", "0.82", "9" * 400, "out of range"),
        ("single", "0.82", '"0.82"', "without quotes"),
        ("single", "0.82", "0,82", "not valid JSON.*line"),
        ("single", "0.82", "true", "got `bool`"),
        ("single", '"single"', '"per-group"', '"groups" is empty'),
        ("single", '"single"', '"Single"', "strategy"),
        ("single", '"region"', r'"\ud800"', "not valid Unicode"),
        ("single", '"region"', '"region", "region"', "column twice"),
        ("single", '"impact_ratio": 0.8', '"impact_ration": 0.8', "'impact_ratio'"),
        ("single", '"tp"', '"tq"', "payoff cell"),
        ("per-group", '"per-group"', '"single"', "their own rules"),
        ("per-group", '"South"', '" QUÉBEC"', "two rules"),
        ("per-group", '"South"', '"N/A"', "counts as unknown"),
        ("per-group", '"threshold": 0.3', '"treshold": 0.3', "unknown field `treshold`"),
        ("per-group", '"threshold": 0.3', '"threshold": null', "either"),
        ("per-group", '"region": "South"', '"zone": "South"', "each of the columns"),
        ("per-group", "40.0", "45.0", "not one of the bins"),
        ("per-group", "40.0", "40, 25", "rising"),
        ("per-group", '"age": [', '"aged": [', "not a group column"),
        ("randomized", '"randomized"', '"per-group"', 'has a "mix"'),
        ("randomized", "0.75", "0.74", "add to 1"),
        ("randomized", "0.82", "0.2", "strictest first"),
        ("randomized", '"reverse": false', '"reverse": true', "strictest first"),
        ("randomized", '"mix"', '"threshold": 1, "mix"', "either"),
        ("randomized", '"share": 0.25', '"share": 0.25, "note": 1', "unknown field"),
        ("randomized", '"seed": 7', '"seed": 7.5', "expected `int`"),
    ],
)
def test_a_hand_edit_that_could_change_decisions_is_refused(load, strategy, old, new, message):
    assert old in frozen_text(strategy)
    with pytest.raises(InputError, match=f"policy.json: .*{message}"):
        load(frozen_text(strategy).replace(old, new, 1))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "not valid JSON"),
        (lambda: b"[1]", "not a policy file"),
        (lambda: b'{"format": 1, "policy": {}}', "with policy.save"),
        (lambda: pickle.dumps({"format": 1}), "not UTF-8"),
        (lambda: frozen_text("single").encode("utf-16"), "not UTF-8"),
        (lambda: b"[" * 1_000_000, "nested"),
        (lambda: b"[" * 50 + b"]" * 50, "nested"),
        (lambda: b"1" * 1_000_000, "not valid JSON"),
        (lambda: b" " * (8 * 2**20 + 1), "limit of 8 MB"),
    ],
)
def test_what_is_no_policy_file_is_refused(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content())


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path / "absent.json", tmp_path):
        with pytest.raises(InputError, match=re.escape(str(path))):
            Policy.load(path)


def test_a_wrapped_error_names_flags_on_the_command_line_and_not_in_python(load):
    with pytest.raises(InputError, match=r"itself with policy\.save\.$") as caught:
        load('{"format": 1, "policy": {}}')
    message = caught.value.args[0]
    assert message.endswith("itself with --save.")
    assert message.startswith("Cannot use the policy")
    assert "it is the report of optimize" in message


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def mutated(text, rng):
    if rng.random() < 0.3:
        at = rng.randrange(len(text))
        return (
            text[:at] + rng.choice(["", '"', "-", "9", "{", "\\"]) + text[at + rng.randint(0, 3) :]
        )
    content = json.loads(text)
    node, key = rng.choice(list(places(content)))
    other, its_key = rng.choice(list(places(content)))
    odd = [None, True, 0, -1, 2**70, 1e308, 5e-324, "", "\0", "nobody", [], {}, [[]], {"": 1}]
    if rng.random() < 0.2:
        del node[key]
    else:
        node[key] = copy.deepcopy(rng.choice([*odd, *[other[its_key]] * 6]))
    return json.dumps(content)


@pytest.mark.parametrize("strategy", [*STRATEGIES, "format-2", "format-3"])
def test_a_mutated_file_gives_a_working_policy_or_an_input_error(load, strategy):
    rng, text, loaded = random.Random(strategy), frozen_text(strategy), 0
    people = {
        "score": np.float32([0.1, 0.7]),
        "region": ["South", "x"],
        "age": [9, 50],
        "id": [1, 2],
        "product": ["Car", "x"],
        **{name: [1, 40] for name in ("term", "rate", "loan amount")},
    }
    for _ in range(600):
        try:
            policy = load(mutated(text, rng))
            loaded += 1
            assert load(json.dumps(policy.to_dict())) == policy
            assert policy.strategy in repr(policy)
            assert set(policy.predict(people, fallback=True)) <= {0, 1}
            assert policy.to_sql(rng.choice(["duckdb", "postgresql", "sqlite", "spark"]))
        except InputError:
            continue
    assert 20 < loaded < 400
