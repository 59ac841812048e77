"""Values that other libraries misread in silence, and the right result for each."""

import re

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tables import EVERY_SOURCE, by_group, source

import faircut
from faircut import InfeasibleError, InputError

AABB = list("aabb")


def audited(**arrays):
    return faircut.audit(**arrays).to_dict()


def test_a_group_without_positives_has_no_tpr_and_keeps_the_rest():
    found = audited(label=[0, 1, 0, 0], decision=[0, 1, 0, 0], group=AABB)
    b = found["groups"][1]["metrics"]
    undefined = [b["tpr"], *map(found["criteria"].get, ["equal_opportunity", "equalized_odds"])]
    assert all(entry["value"] is None and "positive" in entry["reason"] for entry in undefined)
    assert (b["fpr"]["value"], found["criteria"]["demographic_parity"]["value"]) == (0, 0.5)


@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
def test_only_a_rule_that_needs_positives_is_refused_without_them(strategy):
    data = {"label": [0, 1, 0, 0], "score": [0.2, 0.9, 0.6, 0.1], "group": AABB}
    best = faircut.optimize(**data, require={"demographic_parity": 0}, strategy=strategy)
    assert best.profit == pytest.approx(3)
    with pytest.raises(faircut.FaircutError, match=r"\bb\b"):
        faircut.optimize(**data, require={"equal_opportunity": 0.1}, strategy=strategy)


@pytest.mark.parametrize(("value", "cell", "undefined"), [(1, "tp", "fpr"), (0, "tn", "tpr")])
def test_one_class_alone_fills_its_own_cell(value, cell, undefined):
    overall = audited(label=[value] * 3, decision=[value] * 3)["overall"]
    assert (overall[cell], overall["n"]) == (3, 3)
    assert overall["metrics"][undefined]["value"] is None


@pytest.mark.parametrize(
    ("decision", "gap"),
    [
        ([1, 0, 0, 0], 0.5),
        (["yes", "yes", "no", "no"], 1),
        (["TRUE", "true ", "False", "FALSE"], 1),
        ([1, 1, -1, -1], 1),
        ([True, False, False, False], 0.5),
    ],
)
def test_decisions_in_any_usual_pair(decision, gap):
    criteria = audited(decision=decision, group=AABB)["criteria"]
    assert (criteria["demographic_parity"]["value"], criteria["impact_ratio"]["value"]) == (gap, 0)


def test_one_row_gives_a_wide_interval():
    rate = audited(decision=[1, 0, 1], group=list("aab"))["groups"][1]["metrics"]["selection_rate"]
    assert (round(rate["low"], 2), rate["high"]) == (0.21, 1)


def test_equal_groups_have_a_gap_whose_interval_starts_at_zero():
    found = audited(decision=[0, 1] * 15, group=np.repeat(list("abc"), 10))
    gap = found["criteria"]["demographic_parity"]
    assert (gap["value"], gap["low"]) == (0, 0)


@pytest.mark.parametrize("words", [("default", "paid"), (1, 2), ("Y", "N"), (0, -1)])
def test_other_words_need_positive(words):
    label = [words[0]] * 3 + [words[1]]
    with pytest.raises(InputError, match="positive=") as refusal:
        audited(label=label, decision=label)
    assert all(repr(str(word)) in str(refusal.value) for word in words)
    for word, positives in zip(words, (3, 1), strict=True):
        assert audited(label=label, decision=label, positive=word)["overall"]["tp"] == positives


@pytest.mark.parametrize("positive", [None, "paid"])
def test_three_label_values_are_listed(positive):
    with pytest.raises(InputError, match="'default', 'late', 'paid'"):
        audited(label=["paid", "late", "default"], decision=[1, 0, 0], positive=positive)


@pytest.mark.parametrize("decision", [[0.9, 0.8, 0.1, 0.2], [0.9, 0.9, 0.1, 0.1], [7, 5, 3, 2]])
@pytest.mark.parametrize("label", [None, [1, 0, 1, 0]])
def test_scores_are_no_decisions(decision, label):
    with pytest.raises(InputError, match="score="):
        audited(label=label, decision=decision, group=AABB)


def test_a_score_that_points_the_wrong_way_gets_a_note():
    data = {"label": [1] * 30 + [0] * 30, "score": np.linspace(0, 1, 60)}
    assert any("--reverse" in note and "--positive" in note for note in audited(**data)["notes"])
    assert not any("--positive" in note for note in audited(**data, reverse=True)["notes"])


@pytest.mark.parametrize(
    "kind", ["numpy", "pandas, categorical", "polars", "arrow", "duckdb", "parquet"]
)
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("at", [0.5, 0.82, 0.1])
def test_a_float32_score_at_the_threshold_is_selected(kind, reverse, at, tmp_path, route):
    score = np.float32(at)
    beside = np.nextafter(score, np.float32(2 if reverse else -1))
    data = source(kind, {"s": np.array([score, beside]), "y": np.array([1, 0])}, tmp_path)
    overall = audited(data=data, label="y", score="s", threshold=at, reverse=reverse)["overall"]
    assert (overall["tp"], overall["fp"]) == (1, 0)


def test_a_capacity_never_splits_a_tie():
    results = [
        faircut.optimize(
            label=np.roll([1, 1, 1, 0], shift),
            score=[0.5] * 4,
            group=np.roll(AABB, shift),
            capacity=0.5,
        ).to_dict()
        for shift in range(4)
    ]
    assert all(result == results[0] for result in results)
    assert results[0]["policy"]["threshold"] == "nobody"
    assert any(re.search(r"\btie|same score", note) for note in results[0]["notes"])


@pytest.mark.parametrize("kind", EVERY_SOURCE)
@pytest.mark.parametrize("values", [(7, 12), ("7", "12"), (7.0, 12.0), (True, False)], ids=repr)
def test_groups_of_any_type_with_blanks(kind, values, tmp_path):
    group = [values[0], None, values[1], values[0]]
    data = source(kind, {"y": [1, 1, 0, 0], "d": [1, 0, 1, 0], "g": group}, tmp_path)
    result = faircut.audit(data, label="y", decision="d", group="g")
    first, second = ("true", "false") if isinstance(values[0], bool) else ("7", "12")
    groups = {name.lower().removesuffix(".0"): cells for name, cells in by_group(result).items()}
    assert groups == {first: (1, 0, 0, 1), second: (0, 1, 0, 0)}
    assert result.to_dict()["rows"]["unknown_group"] == 1


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, pd.NaT, "", "  "], ids=repr)
def test_every_kind_of_blank_is_unknown(blank):
    found = audited(decision=[1, 0, 1], group=["a", blank, "b"])
    assert (found["rows"]["unknown_group"], len(found["groups"])) == (1, 2)
    assert found["overall"]["n"] == 3


@pytest.mark.parametrize("index", [[1, 0, 2], [3, 4, 5]])
@pytest.mark.parametrize("role", ["decision", "group", "weight"])
def test_series_with_other_indexes_are_not_paired(index, role):
    columns = {name: pd.Series([1, 0, 1]) for name in ("label", "decision", "group", "weight")}
    with pytest.raises(InputError, match="indexes"):
        audited(**{**columns, role: pd.Series([1, 0, 1], index=index)})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": [0.1, 0.2]}, "'label' has 3 rows and 'score' has 2"),
        ({"label": [], "score": []}, "no rows"),
        ({"score": [0.1, np.nan, np.nan]}, "Row 1, column 'score'"),
        ({"score": [0.1, 0.2, np.inf]}, "Row 2, column 'score'"),
        ({"score": [0.1, -np.inf, 0.2], "drop_missing": True}, "Row 1, column 'score'"),
        ({"score": [0.1, "high", 0.2], "drop_missing": True}, "Row 1, column 'score': 'high'"),
        ({"score": None, "decision": [1, 0, None]}, "Row 2, column 'decision'"),
        ({"weight": [1, -2, -3]}, "Row 1, column 'weight': '-2' is negative"),
        ({"count": [1, 1, np.inf]}, "Row 2, column 'count'"),
        ({"count": [0, 0, 0]}, "0 in every row"),
        ({"score": np.ones((3, 2))}, "predict_proba"),
    ],
)
def test_bad_arrays_name_the_column_and_row(change, message):
    with pytest.raises(InputError, match=message):
        audited(**{"label": [1, 0, 1], "score": [0.1, 0.2, 0.3], **change})


@pytest.mark.parametrize("kind", EVERY_SOURCE)
def test_every_row_is_accounted_for(kind, tmp_path, route):
    columns = {
        "y": [1, None, 0, 1, None, 0],
        "s": [0.9, 0.1, None, 0.3, None, 0.6],
        "g": ["a", "a", "b", None, "b", "refused"],
    }
    data = source(kind, columns, tmp_path)
    options = {"label": "y", "score": "s", "group": "g", "unknown": "Refused"}
    assert audited(data=data, **options, drop_missing=True)["rows"] == {
        "read": 6,
        "used": 4,
        "unknown_group": 2,
        "dropped": 2,
        "dropped_by_reason": {"blank s": 2},
    }
    with pytest.raises(InputError, match="drop_missing=True"):
        audited(data=data, **options)


def test_a_floor_beyond_the_capacity_gives_the_best_value():
    with pytest.raises(InfeasibleError) as refusal:
        faircut.optimize(
            label=[1] * 5 + [0] * 5,
            score=np.linspace(1, 0, 10),
            require="tpr_min=0.99",
            capacity=0.1,
        )
    assert refusal.value.nearest["tpr_min"] == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("options", "meant"),
    [
        ({"score": "scor"}, "score"),
        ({"require": "equal_oportunity=0.1"}, "equal_opportunity"),
        ({"payoff": "tpp=1"}, "tp"),
        ({"payoff": "tp=amont"}, "amount"),
    ],
)
def test_a_misspelling_gets_the_nearest_name(options, meant):
    data = {"y": [1, 0], "score": [0.9, 0.1], "amount": [1, 2]}
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        faircut.optimize(data, **{"label": "y", "score": "score", **options})


@pytest.mark.parametrize("kind", ["csv", "parquet", "pandas"])
def test_bins_put_an_edge_in_the_range_above(kind, tmp_path, route):
    data = source(kind, {"d": [1] * 6, "age": [24.5, 25, 39, 62, None, -1]}, tmp_path)
    found = audited(data=data, decision="d", group="age", bins="age=25,40,62", unknown=-1)
    sizes = [(entry["group"]["age"], entry["n"]) for entry in found["groups"]]
    assert sizes == [("under 25", 1), ("25 to under 40", 2), ("62 and over", 1)]
    assert found["rows"]["unknown_group"] == 2


@pytest.mark.parametrize("kind", ["csv", "parquet", "polars", "duckdb"])
def test_a_numeric_stratum_is_cut_into_fifths(kind, tmp_path):
    columns = {"d": [1, 0, 0, 1] * 25, "g": AABB * 25, "income": list(range(100))}
    options = {"decision": "d", "group": "g", "given": "income"}
    found = audited(data=source(kind, columns, tmp_path), **options)
    assert any("5 quantile bins, at 20, 40, 60, 80" in note for note in found["notes"])
    by_hand = audited(data=columns, **options, bins="income=20,40,60,80")
    assert found["conditional"] == by_hand["conditional"]


@pytest.mark.parametrize("rows", [70_000, 70_001])
@pytest.mark.parametrize("groups", [3, 60, 70])
def test_long_columns_are_counted_as_a_plain_count_does(rows, groups):
    y, d, g = np.random.default_rng(0).integers(0, [2, 2, groups], (rows, 3)).T
    cells = np.bincount(4 * g + 2 * (1 - d) + (1 - y)).reshape(-1, 4).tolist()
    found = by_group(faircut.audit(label=y, decision=d, group=g))
    assert list(found.values()) == list(map(tuple, cells))


@pytest.mark.parametrize(
    "hold",
    [
        lambda values: values.astype(">f4"),
        lambda values: pd.Series(values, dtype="Float32"),
        lambda values: pd.Series(pd.arrays.SparseArray(values)),
        lambda values: pa.array(values).dictionary_encode(),
        lambda values: pd.Series(
            pd.arrays.ArrowExtensionArray(pa.array(values).dictionary_encode())
        ),
        list,
    ],
)
def test_a_float32_is_one_however_it_is_held(hold):
    score = hold(np.float32([0.82, 0.81]))
    assert audited(score=score, threshold=0.82)["overall"]["selected"] == 1


@pytest.mark.parametrize("column", ["y", "s", "g", "age", "w"])
@pytest.mark.parametrize("through_relation", [False, True])
def test_a_nan_that_parquets_statistics_omit_is_a_blank(column, through_relation, tmp_path, route):
    columns = {name: [1.0] * 4 for name in ("y", "s", "g", "age", "w")}
    columns[column][2] = np.nan
    path = source("parquet", columns, tmp_path)
    data = duckdb.connect().read_parquet(str(path)) if through_relation else path
    options = {"label": "y", "score": "s", "group": ["g", "age"], "bins": "age=1", "count": "w"}
    options["threshold"] = 0.5
    expected = audited(data=columns, **options, drop_missing=True)
    assert audited(data=data, **options, drop_missing=True) == expected
    if expected["rows"]["dropped"]:
        with pytest.raises(InputError, match=f"count from 0., row 2, column '{column}'"):
            audited(data=data, **options)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_the_least_group_size_counts_a_surveys_rows(scale):
    data = {"label": [1, 0] * 21, "score": [0.9, 0.1] * 21, "group": [*AABB * 10, "c", "c"]}
    data |= {"weight": [scale] * 42, "min_group_size": 10}
    assert [group.get("exempt", False) for group in audited(**data)["groups"]] == [0, 0, 1]
    assert any(
        note.endswith(": c.") for note in faircut.optimize(**data, require="tpr_gap=0").notes
    )
