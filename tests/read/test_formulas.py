"""A formula gives what a column worked out beforehand gives, on every way of reading."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from policies import policy_of
from sizes import set_limits

import faircut

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "y": RNG.integers(2, size=300),
        "g": RNG.choice(["f", "m"], 300),
        "a": RNG.random(300).round(3),
        "b": RNG.integers(1, 9, 300),
        "loan amount": RNG.integers(1, 50, 300) * 100,
    }
)
SCORE = "0.7*a + b/3 - 1/2"
WAYS = ["frame", "small", "blocks", "currency", "summed", "parquet", "relation"]


@pytest.fixture
def as_data(tmp_path, monkeypatch):
    def make(frame, way):
        if way in ("frame", "relation"):
            return frame if way == "frame" else duckdb.from_df(frame)
        if way == "parquet":
            frame.to_parquet(tmp_path / "t.parquet")
            return tmp_path / "t.parquet"
        set_limits(
            monkeypatch,
            SMALL_BYTES=10**6 if way == "small" else 0,
            EXACT_ROWS=10 if way == "summed" else 10**6,
            BLOCK_CHARACTERS=600,
        )
        if way == "currency":
            frame = frame.assign(**{"loan amount": "$" + frame["loan amount"].astype(str)})
        frame.to_csv(tmp_path / "t.csv", index=False)
        return tmp_path / "t.csv"

    return make


def profit(data, payoff):
    found = faircut.audit(data, label="y", score="y", threshold=0.5, payoff=payoff).to_dict()
    return found["overall"]["profit"]["value"]


@pytest.mark.parametrize("way", WAYS)
def test_formulas_count_as_their_values_do(as_data, way):
    amount, a, b = PEOPLE["loan amount"], PEOPLE.a, PEOPLE.b
    ready = PEOPLE.assign(s=0.7 * a + b / 3 - 1 / 2, gain=2 * amount - b, loss=-amount + b * 4)
    wanted = faircut.tally(ready, label="y", score="s", group="g", payoff="tp=gain,fp=loss")
    payoff = {"tp": "2*`loan amount` - b", "fp": "-`loan amount` + b*4"}
    got = faircut.tally(as_data(PEOPLE, way), label="y", score=SCORE, group="g", payoff=payoff)
    assert got.overall.score.tolist() == wanted.overall.score.tolist()
    for text, name in zip(payoff.values(), ("gain", "loss"), strict=True):
        assert (got.overall.sums[f"money:{text}"] == wanted.overall.sums[f"money:{name}"]).all()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("cell", "score", "message"),
    [
        (0, "1 / (1 / b)", "the formula '1 / .1 / b.' divides by zero at character 8.*'b' is 0"),
        (1e200, "a + b * b", "the formula .* not a finite number"),
        (np.nan, "a + b", "column 'b': the cell is blank"),
        (np.inf, "a / b", "column 'b': 'inf' is not a"),
    ],
)
def test_a_row_without_a_value_is_refused_with_its_place(as_data, way, cell, score, message):
    people = PEOPLE.assign(b=np.where(PEOPLE.index == 40, cell, PEOPLE.b))
    with pytest.raises(faircut.InputError, match=f"([Rr]ow 40|line 42)[:,] {message}"):
        faircut.tally(as_data(people, way), score=score)


@pytest.mark.parametrize("way", WAYS)
def test_a_blank_operand_is_dropped_on_request(as_data, way):
    people = PEOPLE.assign(a=PEOPLE.a.where(PEOPLE.index != 7), b=PEOPLE.b * (PEOPLE.index != 7))
    assert faircut.tally(as_data(people, way), score="a/b", drop_missing=True).rows.used == 299


@pytest.mark.parametrize(
    ("amount", "wanted"),
    [
        ("a-b", 100),
        ("0.5*a-b", 50),
        ("-a-b", -100),
        ("`a`-b", 4),
        ("2*a - b", 11),
        ("-a + b", -4),
        ("a + b*2", 13),
        ("3*b", 9),
        ("4*x", 1000),
        ("`c,d` / 4", 5),
        ("300 * 0.5", 150),
        ("1/4", 0.25),
    ],
)
def test_a_column_wins_over_a_formula_and_a_formula_keeps_its_own_order(amount, wanted):
    data = {"y": [1], "a": [7], "b": [3], "a-b": [100], "4*x": [1000], "c,d": [20]}
    assert profit(data, f"tp={amount},fp=-1") == wanted
    assert (
        profit(faircut.tally(data, label="y", score="y", payoff={"tp": amount}), {"tp": amount})
        == wanted
    )


def test_a_tally_never_takes_part_of_a_formula_for_a_column(tmp_path):
    faircut.tally(PEOPLE, label="y", score="y", payoff="tp=a+b").save(tmp_path / "t.tally")
    wanted = (PEOPLE.y * (PEOPLE.a + PEOPLE.b)).sum()
    assert profit(tmp_path / "t.tally", "tp=a+b") == pytest.approx(wanted)
    with pytest.raises(faircut.InputError, match=r"lacks .*'2\*a\+b'"):
        profit(tmp_path / "t.tally", "tp=2*a+b")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "a + loan_amount"}, "character 5: There is no column .* mean 'loan amount'"),
        ({"score": "a", "payoff": "tp=(a + b"}, "character 1: this bracket is never closed"),
        ({"score": "risk-scor"}, "^There is no column 'risk-scor'. Did you mean 'risk-score'"),
        ({"score": "a", "payoff": "tp=0.2*bb"}, "^There is no column 'bb'"),
        ({"score": "a", "payoff": "tp=1/0"}, "'1/0' must be a finite number"),
    ],
)
def test_a_mistake_names_the_column_and_the_place(options, message):
    with pytest.raises(faircut.InputError, match=message):
        faircut.audit(PEOPLE.assign(**{"risk-score": 1}), label="y", **options)


def test_the_header_is_found_below_a_title_that_is_as_wide(saved):
    path = saved("Loans,of,2024\na,b,note\n1,2,x\n3,4,y\n")
    assert faircut.tally(path, score="a + b").overall.score.tolist() == [3, 7]


@pytest.mark.parametrize("way", ["frame", "small", "parquet", "relation"])
def test_a_fitted_formula_is_applied_and_audited_without_being_named_again(as_data, way, tmp_path):
    best = faircut.optimize(PEOPLE, label="y", score=SCORE, payoff="tp=b+1,fp=-b", folds=0)
    wanted = 0.7 * PEOPLE.a + PEOPLE.b / 3 - 1 / 2 >= best.policy.threshold
    assert 0 < wanted.sum() < 300
    decoy = as_data(PEOPLE.assign(**{SCORE: -9}), way)
    plain = policy_of(None, best.policy.threshold)
    for policy, score in ((best.policy, None), (plain, SCORE.replace(" ", ""))):
        faircut.apply(policy, decoy, score=score, out=tmp_path / "out.csv")
        assert pd.read_csv(tmp_path / "out.csv").decision.tolist() == wanted.tolist()
        assert policy.predict(PEOPLE, score=score).tolist() == wanted.tolist()
    audited = faircut.audit(decoy, policy=best.policy).to_dict()["overall"]
    assert (audited["selected"], audited["profit"]["value"]) == (wanted.sum(), best.profit)


@pytest.mark.parametrize("way", WAYS)
def test_an_amount_may_be_blank_only_where_the_outcome_is(as_data, way):
    people = PEOPLE.assign(b=PEOPLE.b.where(PEOPLE.index != 7))
    options = {"label": "y", "score": "a", "payoff": "tp=b/2+1"}
    pending = people.assign(y=PEOPLE.y.where(PEOPLE.index != 7))
    assert faircut.tally(as_data(pending, way), **options).rows.used == 300
    with pytest.raises(faircut.InputError, match=r"([Rr]ow 7|line 9), column 'b/2\+1'.* blank"):
        faircut.tally(as_data(people, way), **options)
