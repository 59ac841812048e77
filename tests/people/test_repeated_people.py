"""With `id`, the rows of one person are not taken as independent, in any command or source."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from commands import command
from sizes import bin_scores
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier

import faircut
from faircut.sklearn import FairThresholdClassifier

COLUMNS = {"label": "good", "score": "score", "group": "sex"}
MONEY = {"payoff": {"tp": "amount", "fp": "-2 * amount"}}


def people(size=600, seed=0):
    random = np.random.default_rng(seed)
    score = random.uniform(size=size).round(4)
    male = random.uniform(size=size)
    return pd.DataFrame(
        {
            "person": np.arange(size),
            "score": score,
            "rival": (score + random.normal(0, 0.2, size)).round(4),
            "good": random.uniform(size=size) < score,
            "sex": np.where(random.uniform(size=size) < male, "M", "F"),
            "male": male,
            "female": 1 - male,
            "amount": random.integers(1, 9, size),
            "weight": random.uniform(1, 3, size),
        }
    )


def copies(table, times=9):
    """Copies hold no news, so honest intervals stay as wide as those of the table itself."""
    return pd.concat([table.assign(copy=copy) for copy in range(times)], ignore_index=True)


def width(estimate):
    return estimate["high"] - estimate["low"]


def audit(data, **options):
    return faircut.audit(data, **COLUMNS | {"threshold": 0.5} | options).to_dict()


def widths(found):
    return [width(metric) for group in found["groups"] for metric in group["metrics"].values()]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weight": "weight"},
        {"reverse": True},
        {"group": None, "membership": {"gender": ["male", "female"]}},
    ],
)
def test_copies_of_each_row_narrow_no_interval(options):
    table = people()
    once, often = audit(table, **options), audit(copies(table), id="person", **options)
    assert widths(often) == pytest.approx(widths(once), rel=0.25)
    naive = audit(copies(table), **options)
    assert (np.array(widths(naive)) < 0.6 * np.array(widths(once))).all()


def test_copies_narrow_neither_the_profit_nor_a_gap_within_strata():
    table = people()
    once = audit(table, **MONEY)
    often = audit(copies(table), id="person", given="copy", **MONEY)
    profit = width(once["overall"]["profit"])
    assert width(often["overall"]["profit"]) == pytest.approx(9 * profit, rel=0.2)
    adjusted = often["conditional"]["demographic_parity"]["adjusted"]
    assert adjusted["high"] == pytest.approx(once["criteria"]["demographic_parity"]["high"], 0.2)


def test_rows_that_are_independent_keep_their_worth():
    table = people(6_000).assign(person=lambda rows: rows.sex + (rows.person // 20).astype(str))
    growth = np.divide(widths(audit(table, id="person")), widths(audit(table)))
    assert growth.min() >= 1
    assert np.median(growth) < 1.1
    assert growth.max() < 1.3  # Twenty equal rows of each person would give 4.5.


def test_a_count_is_so_many_rows_of_one_person():
    table = people().assign(times=9)
    counted = audit(table, id="person", count="times")
    assert widths(counted) == pytest.approx(widths(audit(copies(table), id="person")))


def test_few_people_earn_no_pass_by_having_many_rows(tmp_path):
    table = people(20)
    copies(
        pd.concat([table.assign(sex="F"), table.assign(sex="M", person=table.person + 20)]), 60
    ).to_csv(tmp_path / "rows.csv")
    asked = f"{tmp_path}/rows.csv --score score --group sex --threshold 0.5"
    for name in ("audit", "impact"):
        line = f"{name} {asked} --require impact_ratio=0.8"
        assert command(line).code == 0
        assert command(f"{line} --id person").code == 3


@pytest.mark.parametrize(
    ("run", "options"),
    [
        (faircut.audit, {"threshold": 0.5, "require": "impact_ratio=0.8"}),
        (faircut.optimize, MONEY),
        (faircut.challenge, {"challenger": "rival", "threshold": 0.5}),
    ],
)
def test_ids_that_never_repeat_change_nothing(run, options):
    plain, named = (run(people(), **COLUMNS, **options, id=id).to_dict() for id in (None, "person"))
    for found in (plain, named):
        (found.get("policy") or {"columns": {}})["columns"].pop("id", None)
    assert named == plain


def test_every_source_and_spelling_of_ids_gives_one_result(tmp_path):
    table = copies(people(), 3)
    expected = audit(table, id="person")
    assert (expected["rows"]["repeated"], expected["rows"]["ids"]) == (True, 600)
    spelt = [
        form.format(n)
        for n, form in zip(table.person, ["{}", " 00{}", "{}.0", "{}"] * 450, strict=True)
    ]
    table.assign(person=spelt).to_csv(tmp_path / "rows.csv")
    table.to_parquet(tmp_path / "rows.parquet")
    sources = [
        tmp_path / "rows.csv",
        tmp_path / "rows.parquet",
        table.sample(frac=1, random_state=0),
        table.assign(person=table.person.astype(float)),
        table.assign(person=table.person.astype("category")),
        table.to_dict("list"),
        pl.from_pandas(table),
        pa.Table.from_pandas(table),
    ]
    for source in sources:
        assert widths(audit(source, id="person")) == pytest.approx(widths(expected))
    arrays = {"label": table.good, "score": table.score, "group": table.sex, "id": table.person}
    assert widths(faircut.audit(**arrays, threshold=0.5).to_dict()) == pytest.approx(
        widths(expected)
    )


def test_saved_tallies_add_though_each_holds_a_person_once(tmp_path):
    table = copies(people(), 3).assign(amount=lambda rows: rows.amount + rows["copy"])
    for copy, rows in table.groupby("copy"):
        faircut.tally(rows, **COLUMNS, **MONEY, id="person").save(tmp_path / f"{copy}.tally")
    added = audit(sorted(tmp_path.iterdir()), **MONEY)
    assert widths(added) == pytest.approx(widths(audit(table, id="person")))
    assert added["rows"]["repeated"]
    assert "ids" not in added["rows"]
    assert widths(audit(tmp_path / "0.tally")) == pytest.approx(widths(audit(people())))


def test_a_stored_tally_adds_to_a_new_one_person_by_person():
    """If ids were ever hashed in another way, these two would count as twice the people."""
    table = copies(people(200), 2).round({"score": 1})
    new = faircut.tally(table, **COLUMNS, id="person")
    added = audit([Path(__file__).parent / "format-3.tally", new])
    assert widths(added) == pytest.approx(widths(audit(copies(table, 2), id="person")))


def test_a_tally_without_ids_cannot_answer_for_them():
    with pytest.raises(faircut.InputError, match="counted without id"):
        audit(faircut.tally(people(), **COLUMNS), id="person")


@pytest.mark.parametrize("blank", [None, " ", np.nan])
def test_a_blank_id_is_refused(blank):
    table = people().astype({"person": object})
    table.loc[7, "person"] = blank
    with pytest.raises(faircut.InputError, match="nobody can tell whose row"):
        audit(table, id="person")


def test_many_rows_give_the_widths_of_few():
    table = people(3_000)
    large = audit(
        copies(table, 80).assign(score=lambda rows: rows.score + rows.index / 1e10), id="person"
    )
    assert widths(large)[:10] == pytest.approx(widths(audit(table))[:10], rel=0.15)


def test_no_person_is_on_both_sides_of_a_fold():
    """A threshold for each of many small segments learns people by heart."""
    table = copies(people(400).assign(branch=np.arange(400) % 50))
    asked = {"label": "good", "score": "score", "segment": "branch"}
    leaked, honest = (faircut.optimize(table, **asked, id=id).to_dict() for id in (None, "person"))
    assert leaked["held_out"]["profit"] > 0.98 * leaked["profit"]
    assert honest["held_out"]["profit"] < 0.92 * honest["profit"]
    assert honest["held_out"]["n"] == len(table)


def test_folds_of_binned_scores_hold_everybody(tmp_path, monkeypatch):
    table = copies(people(2_000), 4).assign(score=lambda rows: rows.score + rows.index / 1e9)
    table.to_csv(tmp_path / "rows.csv")
    exact = faircut.optimize(table, **COLUMNS, id="person").to_dict()["held_out"]
    bin_scores(monkeypatch)
    binned = faircut.optimize(tmp_path / "rows.csv", **COLUMNS, id="person").to_dict()["held_out"]
    assert binned["n"] == len(table)
    assert binned["profit_interval"] == pytest.approx(exact["profit_interval"], rel=0.01)


def test_a_guarantee_rests_on_people():
    table, asked = copies(people(150), 60), {"require": "demographic_parity=0.1", "guarantee": 0.95}
    assert faircut.optimize(table, **COLUMNS, **asked).verdict() == "pass"
    assert faircut.optimize(table, **COLUMNS, **asked, id="person").verdict() == "inconclusive"


def test_a_policy_brings_its_id_to_an_audit():
    table = copies(people())
    policy = faircut.optimize(table, **COLUMNS, id="person").policy
    assert faircut.audit(table, policy=policy).to_dict()["rows"]["ids"] == 600
    without = faircut.audit(table.drop(columns="person"), policy=policy).to_dict()
    assert any("no column 'person'" in note for note in without["notes"])


@pytest.mark.parametrize("blend", [False, True])
def test_copies_narrow_no_difference_of_a_challenge(blend):
    table = people(1_500)
    asked = {"score": "rival", "challenger": "score", "threshold": 0.6, "blend": blend, **MONEY}
    once, often = (
        faircut.challenge(data, **COLUMNS | asked, id="person").to_dict()["candidates"][-1]
        for data in (table, copies(table))
    )
    for name, factor in (("profit_difference", 9), ("impact_ratio_difference", 1)):
        expected = factor * width(once["held_out"][name])
        assert width(often["held_out"][name]) == pytest.approx(expected, rel=0.35)


def test_a_panel_is_no_new_evidence_in_each_period():
    table = people(60)
    table["score"] -= 0.15 * (table.sex == "F")
    asked = {**COLUMNS, "threshold": 0.5, "date": "copy", "require": "impact_ratio=0.95"}
    assert faircut.monitor(copies(table, 32), **asked).alarms
    assert not faircut.monitor(copies(table, 32), **asked, id="person").alarms


@pytest.mark.filterwarnings("ignore:The fitted policy is not recommended")
def test_the_estimator_keeps_a_person_in_one_fold():
    table = copies(people(200), 5)
    X, y = table[["weight", "male"]], table.good
    model = FairThresholdClassifier(KNeighborsClassifier(3))
    right = [
        model.fit(X, y, id=id).policy_.to_dict()["fitted"]["profit"] for id in (None, table.person)
    ]
    assert right[0] == len(table)
    assert right[1] < 0.65 * len(table)
    with pytest.raises(faircut.InputError, match="both sides of a fold"):
        FairThresholdClassifier(LogisticRegression(), cv=KFold(3)).fit(X, y, id=table.person)


def test_the_output_counts_rows_and_leaves_the_users_words_alone():
    table = copies(people()).replace({"sex": {"M": "2 people", "F": "of the people"}})
    asked = {**COLUMNS, "threshold": 0.5}
    once, often = (
        " ".join(str(faircut.audit(table, **asked, id=id)).split()) for id in (None, "person")
    )
    assert "Each row is taken as one person." in once
    assert "of 5,400 people are selected" in once
    assert "The rows are of 600 people, which the intervals allow for." in often
    assert "of 5,400 rows are selected" in often
    assert "sex Rows" in often
    for name in ("2 people", "of the people"):
        assert f'"{name}"' in often
        assert f" {name} {(table.sex == name).sum():,} " in often


def test_the_detectors_have_the_errors_that_statsmodels_finds(reference):
    """Clustered by document they are 0.0307 and 0.0058, and otherwise 0.0193 and 0.0042."""
    found = command(
        f"audit {reference}/detectors.csv --where \"kind == 'Human'\" --score score "
        "--threshold 0.5 --group native --id document_id --json"
    ).json
    assert found["rows"]["ids"] == 399
    assert [(group["selected"], group["n"]) for group in found["groups"]] == [
        (394, 637),
        (60, 1831),
    ]
    errors = [width(group["metrics"]["selection_rate"]) / 3.92 for group in found["groups"]]
    assert errors == pytest.approx([0.0307, 0.0058], rel=0.1)


@pytest.mark.parametrize("given", [None, "branch"])
@pytest.mark.parametrize(("regulars", "others"), [(3, 1), (3, 20), (6, 6)])
def test_a_few_people_with_many_rows_cannot_pass_a_gate(regulars, others, given):
    # If a fifth of the regulars were refused, six would still all be approved one time in four.
    rows = [
        {"person": f"{group}{number}", "group": group, "approved": number < regulars}
        for group in "ab"
        for number in range(regulars + others)
        for _ in range(200 if number < regulars else 1)
    ]
    data = pd.DataFrame(rows).assign(branch=np.arange(len(rows)) % 2)
    options = {"decision": "approved", "group": "group", "id": "person", "given": given}
    result = faircut.audit(data, **options, require="impact_ratio=0.8")
    assert result.to_dict()["verdict"] == "inconclusive"
