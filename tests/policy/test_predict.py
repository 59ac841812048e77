import hashlib
import operator
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from policies import policy_of

from faircut import InputError

INF = float("inf")
PER_GROUP = policy_of({"a": 0.6, "Été": 0.3}, threshold=0.5, unknown=["?"])
MIXED = policy_of({"a": [(0.8, 0.3), (0.2, 0.7)], "b": 0.5}, id="id", seed=3)
CROSSED = policy_of(
    {("x", "x"): 0.1, ("x", "y"): 0.3, ("y", "x"): 0.7, ("y", "y"): 0.9}, group=("race", "sex")
)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(5))
def test_decisions_equal_a_plain_loop_over_the_definition(seed, dtype, reverse):
    rng = np.random.default_rng(seed)
    cuts = [-INF, INF, *(np.arange(1, 20) / 20).tolist()]
    rules = {}
    for name in "abcd":
        chosen = sorted(rng.choice(cuts, rng.integers(1, 5), replace=False), reverse=not reverse)
        rules[name] = list(zip(chosen, rng.dirichlet(np.ones(len(chosen))), strict=True))
    policy = policy_of(rules, seed=seed, reverse=reverse)
    score = (rng.integers(0, 21, 300) / 20).astype(dtype)
    group = rng.choice(list("abcde"), 300)
    passes = operator.le if reverse else operator.ge
    chances, decisions = [], []
    for person, (value, name) in enumerate(zip(score, group, strict=True)):
        rule = rules.get(name, [(0.5, 1)])
        chances.append(sum(share for cut, share in rule if passes(float(str(value)), cut)))
        draw = int(hashlib.md5(f"{seed}:{person}".encode()).hexdigest()[:8], 16) / 2**32
        step = np.searchsorted(np.cumsum([share for _, share in rule]), draw, "right")
        decisions.append(int(passes(float(str(value)), rule[step][0])))
    given = {"score": score, "group": group, "fallback": True}
    assert policy.probability(**given) == pytest.approx(chances, abs=1e-12)
    assert policy.predict(**given, id=np.arange(300)).tolist() == decisions


def test_a_person_gets_one_decision_in_any_batch_and_the_shares_are_as_promised():
    def decide(ids):
        return MIXED.predict(score=np.full(len(ids), 0.5), group=["a"] * len(ids), id=ids)

    ids = np.arange(20_000)
    everybody = decide(ids)
    assert everybody.mean() == pytest.approx(0.7, abs=0.01)
    assert decide(ids[::-7]).tolist() == everybody[::-7].tolist()
    for form in (int, float, str, " {} ".format):
        assert [decide([form(person)])[0] for person in range(30)] == everybody[:30].tolist()


def test_certain_rows_have_a_chance_of_exactly_zero_or_one():
    policy = policy_of({"a": [(1 - step / 11, 0.1) for step in range(1, 11)]})
    assert policy.probability(score=[0, 1], group=["a", "a"]).tolist() == [0, 1]


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_gives_its_columns_by_the_policys_names_or_by_others(table):
    columns = {"sex": ["y", "x"], "Score ": [0.5, 0.5], "race": ["x", "y"], "new": [0.2, 0.8]}
    assert CROSSED.predict(table(columns)).tolist() == [1, 0]
    assert CROSSED.predict(table(columns), score="new").tolist() == [0, 1]
    assert CROSSED.predict(table(columns), group=["sex", "race"]).tolist() == [0, 1]
    swapped = table({"sex": columns["sex"], "race": columns["race"]})
    assert CROSSED.predict(score=[0.5, 0.5], group=swapped).tolist() == [1, 0]


def test_scores_may_come_first_or_one_at_a_time_or_not_at_all():
    single = policy_of(None, 0.82)
    assert single.predict(np.float32([0.82, 0.81])).tolist() == [1, 0]
    assert single.predict(score=np.float32(0.82)).tolist() == [1]
    assert CROSSED.predict(0.5, group=("x", "y")).tolist() == [1]
    assert CROSSED.predict({"score": 0.5, "race": "y", "sex": "x"}).tolist() == [0]
    assert MIXED.predict(score=[], group=[], id=[]).tolist() == []


def test_group_spellings_are_matched_and_fallback_covers_the_rest():
    group = [" A", "E\u0301TE\u0301", "?", None, "", "c"]
    got = PER_GROUP.probability(score=[0.55, 0.4, 0.5, 0.49, 0.5, 0.49], group=group, fallback=True)
    assert got.tolist() == [0, 1, 1, 0, 1, 0]
    assert PER_GROUP.probability(score=[0.29, 0.3], group=["ÉTÉ"] * 2).tolist() == [0, 1]
    assert policy_of().probability(score=[0.49, 0.5], group=[None] * 2).tolist() == [0, 1]


def test_a_letter_folds_alike_wherever_it_stands():
    spellings = ["ΟΔΟΣ", "οδος", "".join(letter.lower() for letter in "ΟΔΟΣ")]
    for name in spellings:
        assert policy_of({name: 0.1}).predict(score=[0.2] * 3, group=spellings).all()


@pytest.mark.parametrize(
    ("policy", "given", "message"),
    [
        (PER_GROUP, {"score": [1, 1], "group": ["a", "c"]}, "group 'c'.*a, Été.*Use fallback=True"),
        (PER_GROUP, {"score": [1], "group": [None]}, "blank or unknown 'group'.*Use fallback=True"),
        (PER_GROUP, {"score": [1], "group": ["?"]}, "blank or unknown"),
        (PER_GROUP, {"score": [1]}, "depends on group"),
        (PER_GROUP, {"group": ["a"]}, "Give the scores"),
        (PER_GROUP, {"score": [1, np.nan], "group": ["a", "a"]}, "Row 1.*'score'"),
        (PER_GROUP, {"score": [INF], "group": ["a"], "fallback": True}, "finite"),
        (PER_GROUP, {"score": [1, 1], "group": ["a"]}, "differ in length"),
        (PER_GROUP, {"score": pd.Series([1]), "group": pd.Series(["a"], [5])}, "indexes"),
        (PER_GROUP, {"data": {"scor": [1], "group": ["a"]}}, "Did you mean 'scor'"),
        (PER_GROUP, {"data": {"Score": [1], "SCORE": [0], "group": ["a"]}}, "More than one"),
        (PER_GROUP, {"data": "loans.csv"}, "faircut.apply"),
        (PER_GROUP, {"data": pl.LazyFrame({"score": [1]})}, "faircut.apply"),
        (CROSSED, {"score": [1], "group": ["x"]}, "each of: race, sex"),
        (MIXED, {"score": [1], "group": ["b"]}, "randomized.*with id="),
        (MIXED, {"score": [1, 1], "group": ["b", "b"], "id": [1, None]}, "Row 1.*blank"),
        (MIXED, {"score": [1], "group": ["b"], "id": pa.array([""])}, "Row 0.*blank"),
        (MIXED, {"score": [1], "group": ["b"], "id": pa.array([None], "string")}, "Row 0.*blank"),
    ],
)
def test_what_cannot_be_decided_is_refused_with_the_cause(policy, given, message):
    with pytest.raises(InputError, match=message):
        policy.predict(**given)


def test_predict_needs_neither_pyarrow_nor_scipy(tmp_path):
    MIXED.save(tmp_path / "policy.json")
    people = {"score": ["0.9", "0.1", "0.5"], "group": ["a", "a", "b"], "id": ["x", "y", "z"]}
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["pyarrow", "scipy", "duckdb", "pandas"]))
import faircut
assert faircut.Policy.load("policy.json").predict({people}).tolist() == [1, 0, 1]
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
