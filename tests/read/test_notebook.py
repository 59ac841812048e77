"""Python as it is written in a notebook."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import as_parquet, by_group

import faircut
from faircut import InputError

FRAME = pd.DataFrame(
    {"y": [1, 0, 1, 0], "p": [0.9, 0.8, 0.2, 0.1], "sex": list("ffmm"), "age": [20, 30, 50, 60]},
    index=[9, 8, 7, 6],
)
RIGHT = {"f": (1, 1, 0, 0), "m": (0, 0, 1, 1)}


def names(result):
    return list(result.to_dict()["groups"][0]["group"])


@pytest.mark.parametrize(
    "table", [FRAME, pl.from_pandas(FRAME), pa.table(FRAME), FRAME.to_dict("records")], ids=type
)
@pytest.mark.parametrize(
    "form", [np.array, list, lambda column: column], ids=["array", "list", "Series"]
)
def test_values_beside_a_frame(table, form):
    columns = {"label": "y", "score": "p", "group": "sex"}
    for role, name in columns.items():
        assert by_group(faircut.audit(table, **columns | {role: form(FRAME[name])})) == RIGHT


def test_values_beside_a_frame_must_pair_with_its_rows(tmp_path):
    with pytest.raises(InputError, match="indexes"):
        faircut.audit(FRAME, score=FRAME["p"].sort_index().rename("q"))
    with pytest.raises(InputError, match="differ in length"):
        faircut.audit(FRAME, score=np.ones(3))
    for data in (as_parquet(FRAME, tmp_path / "t"), pl.from_pandas(FRAME).lazy()):
        with pytest.raises(InputError, match="score"):
            faircut.audit(data, score=np.ones(4))


def test_values_hide_no_column_that_is_named_and_reach_no_report():
    ranges = pd.cut(FRAME["age"], [0, 40, 99])
    found = faircut.audit(FRAME, score="age", threshold=50, group=["sex", ranges])
    assert [group["selected"] for group in found.to_dict()["groups"]] == [0, 2]
    policy = faircut.optimize(FRAME, label="y", score=1 - FRAME["p"], folds=0).policy
    with pytest.raises(InputError, match="score"):
        faircut.apply(policy, FRAME)
    assert "0.123456" not in str(
        faircut.audit(FRAME, score=np.full(4, 0.123456), threshold=0.5)._origin
    )


@pytest.mark.parametrize("name", ["amount", "Loan amount", "amount (EUR)"])
@pytest.mark.parametrize("payoff", ["tp={},fp=-3", "tp=2*`{}`,fp=-3"])
def test_groups_as_values_hide_no_column_that_money_or_a_policy_reads(name, payoff):
    frame = FRAME.assign(**{name: [5, 6, 70, 80]})
    large = frame[name] > 10
    options = {"label": "y", "payoff": payoff.format(name), "folds": 0}

    def figures(group):
        best = faircut.optimize(frame, score="p", group=group, **options)
        by_formula = faircut.optimize(frame, score=f"p * `{name}`", label="y", folds=0)
        audits = [
            faircut.audit(frame, policy=it.policy, group=["sex", group])
            for it in (best, by_formula)
        ]
        return best.profit, [audit.to_dict()["overall"] for audit in audits]

    assert figures(large) == figures(large.rename("large"))


def test_a_level_of_the_index_is_a_column():
    indexed = FRAME.set_index(["sex", "age"])
    options = {"label": "y", "score": "p", "group": "sex"}
    assert by_group(faircut.audit(indexed, **options)) == RIGHT
    policy = faircut.optimize(indexed, strategy="per-group", folds=0, **options).policy
    assert policy.predict(indexed).tolist() == [1, 0, 1, 0]
    pd.testing.assert_frame_equal(
        faircut.apply(policy, indexed), indexed.assign(decision=[1, 0, 1, 0])
    )


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        (FRAME["sex"], ["sex"]),
        (pl.Series("sex", list("ffmm")), ["sex"]),
        ({"sex": list("ffmm"), "town": list("xxyy")}, ["sex", "town"]),
        (FRAME[["sex", "age"]], ["sex", "age"]),
        ([FRAME["sex"], list("xxyy")], ["sex", "group_2"]),
        (FRAME.set_index(["sex", "age"]).index, ["sex", "age"]),
        (FRAME["sex"].rename("score"), ["group"]),
    ],
)
def test_groups_keep_their_names(group, expected):
    assert names(faircut.audit(score=FRAME["p"], group=group)) == expected


@pytest.mark.parametrize(
    ("named", "options"),
    [
        ({"group": FRAME["sex"]}, {}),
        ({"group": {"sex": FRAME["sex"], "age": FRAME["age"]}}, {}),
        ({"group": FRAME["age"]}, {"bins": {"group": [40]}}),
        ({"group": FRAME["age"], "given": FRAME["sex"]}, {}),
    ],
)
def test_a_tally_of_named_values_does_not_add_to_one_without_names(named, options, tmp_path):
    def counted(columns):
        return faircut.tally(label=FRAME["y"], score=FRAME["p"], **columns, **options)

    unnamed = {
        role: [one.to_numpy() for one in given.values()]
        if type(given) is dict
        else given.to_numpy()
        for role, given in named.items()
    }
    old, new = counted(unnamed), counted(named)
    old.save(tmp_path / "old.tally")
    new.save(tmp_path / "new.tally")
    with pytest.raises(InputError, match="cannot be added: group is"):
        new + old
    with pytest.raises(InputError, match="cannot be added: group is"):
        faircut.audit([tmp_path / "old.tally", tmp_path / "new.tally"])
    assert faircut.audit([tmp_path / "old.tally", old]).to_dict()["rows"]["used"] == 2 * len(FRAME)


@pytest.mark.parametrize("other", [FRAME["age"].to_numpy(), FRAME["sex"].rename("town")])
def test_tallies_of_other_values_or_other_names_do_not_add(other):
    one, two = (faircut.tally(score=FRAME["p"], group=group) for group in (FRAME["sex"], other))
    with pytest.raises(InputError, match="cannot be added: group is"):
        one + two


@pytest.mark.parametrize("young", [True, False])
@pytest.mark.parametrize("form", [lambda name: {"group": name}, "group={}".format])
def test_a_named_series_still_answers_to_its_role(form, young):
    name = "under 40" if young else "40 and over"
    options = {"bins": {"group": [40]}, "reference": form(name)}
    result = faircut.audit(score=FRAME["p"], group=FRAME["age"], **options)
    assert result.to_dict()["reference"] == {"age": name}


@pytest.mark.parametrize("reference", ["group=b", "arm=group=b"])
def test_a_group_whose_name_starts_with_its_role_can_be_the_reference(reference):
    frame = FRAME.assign(arm=["group=a", "group=a", "group=b", "group=b"])
    result = faircut.audit(frame, score="p", group="arm", reference=reference)
    assert result.to_dict()["reference"] == {"arm": "group=b"}


def test_a_kernel_without_ipywidgets_reads_with_duckdb_and_prints_nothing(tmp_path):
    from jupyter_client.manager import KernelManager

    path = as_parquet(FRAME, tmp_path / "t.parquet")
    (tmp_path / "t.csv").write_text("p,note\n" + f"0.9,{'x' * 1000}\n" * 5000)
    code = f"""
import sys
sys.modules["ipywidgets"] = None
import faircut
assert sys.executable == {sys.executable!r}
assert faircut.tally({str(tmp_path / "t.csv")!r}, score="p").rows.used == 5000
faircut.audit({str(path)!r}, label="y", score="p", group="sex")
"""
    manager, shown = KernelManager(transport="ipc", ip=str(tmp_path / "k")), []
    manager.start_kernel()
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(120)
        reply = client.execute_interactive(code, timeout=120, output_hook=shown.append)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply["content"]
    outputs = [it for it in shown if it["msg_type"] not in ("status", "execute_input")]
    assert [it["msg_type"] for it in outputs] == ["execute_result"]
    assert "4 rows used" in outputs[0]["content"]["data"]["text/plain"]


@pytest.mark.parametrize("data", [None, {"g": ["a", "b"] * 50}])
def test_an_array_of_numbers_is_never_walked_cell_by_cell(data):
    class Unwalkable(np.ndarray):
        def __iter__(self):
            raise AssertionError("Python would take minutes over a long array")

    scores = np.linspace(0, 1, 100).view(Unwalkable)
    assert faircut.audit(data, score=scores, threshold=0.5).overall.selected == 50
