"""Each option is checked once, and means the same in every spelling."""

import random
import re

import numpy as np
import pytest

import faircut

TABLE = {
    "y": [1, 0, 1, 1, 0, 1, 0, 0],
    "s": [0.9, 0.6, 0.7, 0.4, 0.2, 0.8, 0.3, 0.55],
    "d": [1, 1, 1, 0, 0, 1, 0, 0],
    "g": list("aaaabbbb"),
    "h": list("xyxyxyxy"),
    "age": [20, 25, 39, 40, 61, 62, 70, 24],
    "n": [1, 2, 3, 4, 5, 6, 7, 8],
}
COLUMNS = {"label": "y", "score": "s", "group": "g"}


def audit(**options):
    return faircut.audit(TABLE, **{**COLUMNS, **options})


def optimize(**options):
    return faircut.optimize(TABLE, **{**COLUMNS, **options})


def audit_file(**options):
    return faircut.audit("loans.csv", score="s", **options)


@pytest.mark.parametrize(
    ("call", "options", "cause"),
    [
        (audit, {"decision": TABLE["d"]}, "either --score or --decision"),
        (audit, {"count": "n", "weight": "n"}, "either --count"),
        (audit, {"score": "age"}, "--threshold"),
        (audit, {"score": None, "decision": "d", "threshold": 0.5}, "--threshold"),
        (audit, {"score": None, "decision": "d", "reverse": True}, "--reverse"),
        (audit, {"threshold": float("nan")}, "--threshold"),
        (audit, {"threshold": "1,234"}, "--threshold"),
        (audit, {"threshold": True}, "--threshold"),
        (audit, {"threshold": [0.4, 0.5]}, "--threshold"),
        (audit, {"threshold": 0.5, "policy": "p.json"}, "only one"),
        (audit, {"policy": {"threshold": 0.5}}, "faircut.Policy"),
        (audit, {"fallback": True}, "--policy"),
        (audit, {"confidence": 95}, "--confidence"),
        (audit, {"confidence": 0.05}, "--confidence"),
        (audit, {"min_group_size": -1}, "--min-group-size"),
        (audit, {"reverse": "no"}, "True or False"),
        (audit, {"group": ["g", "G"]}, "twice"),
        (audit, {"given": "g"}, "twice"),
        (audit_file, {"group": np.array(TABLE["g"])}, "name of a column"),
        (audit_file, {"label": TABLE["y"]}, "name of a column"),
        (audit_file, {"payoff": {"tp": TABLE["n"]}}, "name of a column"),
        (audit, {"group": ""}, "--group"),
        (audit, {"label": None, "payoff": "tp=1"}, "--label"),
        (audit, {"label": None, "require": "equal_opportunity=0.1"}, "--label"),
        (audit, {"group": None, "require": "impact_ratio=0.8"}, "--group"),
        (audit, {"group": None, "reference": "a"}, "--group"),
        (audit, {"reference": "c"}, "'c'"),
        (audit, {"group": ["g", "h"], "reference": "a"}, "one --reference for each"),
        (audit, {"bins": "age=25"}, "not a --group"),
        (audit, {"group": "age", "bins": "25,40"}, "COLUMN=EDGES"),
        (audit, {"group": "age", "bins": "age=40,25"}, "rising"),
        (audit, {"group": "age", "bins": "age=25,000"}, "thousands"),
        (audit, {"group": "age", "bins": {"age": 3}}, "list of edges"),
        (audit, {"group": "age", "bins": ["age=25", "age=40"]}, "twice"),
        (audit, {"decimal": "comma"}, "--decimal"),
        (optimize, {"objective": "f1", "cost": "fp=1"}, "--objective"),
        (optimize, {"objective": "acuracy"}, "'accuracy'"),
        (optimize, {"strategy": "per-grup"}, "'per-group'"),
        (optimize, {"label": None, "cost": "fp=1"}, "--label"),
        (optimize, {"group": None, "require": "impact_ratio=0.8"}, "group"),
        (optimize, {"group": None, "strategy": "per-group"}, "--group"),
        (optimize, {"capacity": 2.5}, "--capacity"),
        (optimize, {"capacity": "200%"}, "--capacity"),
        (optimize, {"folds": 1}, "--folds"),
        (optimize, {"folds": 2.5}, "--folds"),
        (optimize, {"guarantee": 0.95}, "--require"),
        (optimize, {"guarantee": 1, "require": "tpr_gap=0.1"}, "--guarantee"),
        (optimize, {"time_limit": 0}, "--time-limit"),
        (optimize, {"seed": -1}, "--seed"),
        (optimize, {"id": ""}, "name of a column"),
    ],
)
def test_a_bad_option_is_refused_by_name(call, options, cause):
    with pytest.raises(faircut.InputError) as raised:
        call(**options)
    assert re.search(cause, raised.value.args[0])  # as the command line words it
    assert not re.search("--[a-z]", str(raised.value))


def test_names_without_data_are_refused():
    with pytest.raises(faircut.InputError, match="no data"):
        faircut.audit(label="y", score="s")
    with pytest.raises(faircut.InputError, match="Pass the data"):
        faircut.audit()


@pytest.mark.parametrize(
    ("call", "fixed", "name", "spellings"),
    [
        (audit, {}, "threshold", [0.7, "0.7", "0,7", "70%", "7e-1", np.float32(0.7)]),
        (audit, {"group": "age"}, "bins", [{"age": [25, 40]}, "age=25,40", ["AGE = 25; 40"]]),
        (audit, {}, "positive", [0, "0", 0.0, np.int64(0)]),
        (audit, {}, "unknown", ["a", ["a"], ("a", "a")]),
        (
            audit,
            {"group": ["g", "h"]},
            "reference",
            [["b", "y"], {"h": "y", "g": "b"}, ["h=y", "g=B"]],
        ),
        (optimize, {}, "strategy", ["per-group", "per_group", "Per Group"]),
        (optimize, {}, "strategy", ["randomized", "randomised"]),
        (optimize, {}, "objective", ["balanced_accuracy", "balanced-accuracy"]),
    ],
)
def test_spellings_agree(call, fixed, name, spellings):
    first, *others = (call(**fixed, **{name: one}).to_dict() for one in spellings)
    assert first != call(**fixed).to_dict()
    assert others == [first] * len(others)


def test_arrays_give_what_named_columns_give():
    y, s, g, h, n = (TABLE[name] for name in "ysghn")
    named = {"group_1": g, "group_2": h, "score": s, **TABLE}
    by_name = faircut.audit(
        named, label="y", score="score", group=["group_1", "group_2"], payoff={"tp": "n", "fp": -2}
    )
    for groups in ([g, h], np.array([g, h]).T):
        by_value = faircut.audit(label=y, score=s, group=groups, payoff={"tp": n, "fp": -2})
        assert by_value.to_dict() == by_name.to_dict()
    assert by_name.to_dict()["overall"]["profit"]["value"] == 1 + 3 + 6 - 2 * 2


def test_mutated_option_texts_give_a_result_or_our_own_error():
    draw = random.Random(0)
    texts = {
        "require": "impact_ratio=0.8,tpr_min=50%",
        "payoff": "tp=0.2*n,fp=-7",
        "bins": "age=25,40",
        "threshold": "0.5",
        "confidence": "0.95",
        "reference": "age=under 25",
    }
    results = 0
    for _ in range(300):
        name = draw.choice(list(texts))
        letters = list(texts[name])
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(letters) + 1)
            letters[at : at + draw.randint(0, 1)] = draw.choice(["", *"=,;*-.%e 09\x00é", "1e999"])
        try:
            results += bool(str(audit(group="age", **{**texts, name: "".join(letters)})))
        except faircut.InputError:
            continue
    assert results > 10
