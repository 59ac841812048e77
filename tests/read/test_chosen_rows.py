"""Filters, conditions, joins and formulas of counts, against tables prepared with pandas."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from commands import command
from condition_cases import ROWS, conditions, missing_for, table
from policies import policy_of
from sizes import set_limits

import faircut
from faircut import InputError

COLUMNS = {"label": "repaid", "score": "score", "group": "sex"}
WHERE = 'product == "CARD" and day >= "2026-02-01" and age < 60'
SOURCES = ["csv", "blocks", "parquet", "jsonl", "pandas", "polars", "arrow", "records", "duckdb"]
COMMANDS = {
    "audit": {**COLUMNS, "given": "age", "threshold": 0.5},
    "impact": {"score": "score", "group": "sex"},
    "optimize": {**COLUMNS, "cost": "fp=2,fn=1"},
    "compare": {**COLUMNS, "require": "impact_ratio=0.9"},
    "challenge": {**COLUMNS, "threshold": 0.7, "challenger": "other", "cost": "fp=2,fn=1"},
    "monitor": {**COLUMNS, "threshold": 0.5, "date": "day", "every": "month"},
}


@pytest.fixture(scope="module")
def loans():
    rng, size = np.random.default_rng(0), 1500
    score = rng.random(size).round(2)
    return pd.DataFrame(
        {
            "id": np.arange(size),
            "sex": rng.choice(["f", "m"], size),
            "product": rng.choice(["card", " Card", "car", None], size),
            "day": rng.choice(["2026-01-31", "2026-02-01", "2026-03-31", "2026-04-30"], size),
            "age": rng.integers(18, 80, size),
            "score": score,
            "other": (score + rng.random(size) / 9).round(2),
            "repaid": (rng.random(size) < score) * 1,
        }
    )


def chosen(loans):
    cards = loans["product"].isin(["card", " Card"])
    return loans[cards & (loans.day != "2026-01-31") & (loans.age < 60)]


@pytest.fixture
def held_as(tmp_path, monkeypatch):
    def hold(frame, kind, name="data"):
        path = tmp_path / f"{name}.{'csv' if kind == 'blocks' else kind}"
        if kind == "blocks":
            set_limits(monkeypatch, SMALL_BYTES=0, BLOCK_CHARACTERS=900)
        if kind in ("csv", "blocks", "parquet"):
            (frame.to_parquet if kind == "parquet" else frame.to_csv)(path, index=False)
        elif kind == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            arrow = pa.Table.from_pandas(frame, preserve_index=False)
            held = {"pandas": frame, "arrow": arrow, "records": arrow.to_pylist()}
            return (held | {"polars": pl.from_arrow(arrow), "duckdb": duckdb.from_arrow(arrow)})[
                kind
            ]
        return path

    return hold


def figures(found):
    """The JSON of a result, without what says where its rows came from."""
    if not isinstance(found, dict):
        return figures(found.to_dict()) if hasattr(found, "to_dict") else found
    apart = ("rows", "join", "where", "inputs", "notes", "note_codes")
    return {key: figures(value) for key, value in found.items() if key not in apart}


@pytest.mark.parametrize("kind", SOURCES)
def test_where_and_join_give_the_audit_of_the_prepared_table(loans, held_as, kind):
    later = (
        loans[["id", "repaid"]].rename(columns={"id": "loan"})[100:].sample(frac=1, random_state=0)
    )
    later = pd.concat([later, pd.DataFrame({"loan": [9000, 9001], "repaid": 1})])
    data, other = held_as(loans.drop(columns="repaid"), kind), held_as(later, kind, "later")
    found = faircut.audit(data, **COLUMNS, where=WHERE, join=other, on="id=loan").to_dict()
    prepared = chosen(loans.assign(repaid=loans.repaid.where(loans.id >= 100)))
    assert figures(found) == figures(faircut.audit(prepared, **COLUMNS))
    assert found["join"] == {"matched": 1400, "unmatched": 100, "unused": 2}
    blank = len(chosen(loans[loans["product"].isna()].assign(product="card")))
    failed = len(loans) - len(prepared) - blank
    assert found["rows"]["where"] == {"condition": WHERE, "failed": failed, "blank": blank}
    assert (found["rows"]["read"], found["rows"]["used"]) == (len(loans), len(prepared))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_takes_them_and_says_so(loans, held_as, name):
    function, later = getattr(faircut, name), held_as(loans[["id", "score"]], "parquet", "later")
    data = held_as(loans.drop(columns="score"), "blocks")
    where = f"product is not blank and {WHERE}"
    found = function(data, **COMMANDS[name], where=where, join=later, on="id")
    assert figures(found) == figures(function(chosen(loans), **COMMANDS[name]))
    assert found.to_dict()["join"]["matched"] == len(loans)
    text, others = " ".join(str(found).split()), len(loans) - len(chosen(loans))
    assert f"only where {where}, which leaves out {others:,} rows" in text
    assert "1,500 of 1,500 rows matched" in text


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("joins", [False, True])
def test_apply_decides_and_keeps_only_the_chosen_rows(loans, held_as, tmp_path, kind, joins):
    data = held_as(loans.drop(columns=["score"] if joins else []), kind)
    options = {"join": loans[["id", "score"]], "on": "id"} if joins else {}
    if kind == "duckdb" and joins:
        with pytest.raises(InputError, match="its own join"):
            faircut.apply(policy_of(), data, **options)
        return
    out = None if kind == "records" else tmp_path / "decided.csv"
    returned = faircut.apply(policy_of(), data, where=WHERE, out=out, **options)
    decided, wanted = pd.read_csv(out) if out else pd.DataFrame(returned), chosen(loans)
    assert decided.id.tolist() == wanted.id.tolist()
    assert decided.decision.tolist() == (wanted.score >= 0.5).tolist()


def test_a_condition_picks_the_same_rows_as_a_filter_and_as_a_label():
    data = table().append_column("score", pa.array(np.arange(ROWS) / ROWS))
    for text, answers in conditions(40):
        missing = missing_for(text)
        found = faircut.audit(data, score="score", label=text, missing=missing, threshold=0)
        overall = found.to_dict()["overall"]
        assert (overall["tp"], overall["fp"]) == (answers.count(True), answers.count(False)), text
        if any(answers):
            kept = faircut.apply(policy_of(), data, where=text, missing=missing)["score"]
            assert kept.to_pylist() == [at / ROWS for at, met in enumerate(answers) if met], text


@pytest.mark.parametrize("kind", ["csv", "blocks"])
def test_a_bad_cell_counts_only_in_a_chosen_row_and_keeps_its_line(loans, held_as, kind):
    row = chosen(loans).index[-3]
    for column, cell in (("score", "oops"), ("score", ""), ("sex", "#N/A"), ("age", "old")):
        spoilt = loans.astype(object)
        spoilt.loc[~loans.index.isin(chosen(loans).index), "score"] = "withdrawn"
        spoilt.loc[row, column] = cell
        with pytest.raises(InputError, match=f"line {row + 2}, column '{column}'"):
            faircut.audit(held_as(spoilt, kind), **COLUMNS, where=WHERE)


@pytest.mark.parametrize("gate", ["audit", "impact", "monitor --date day --every month"])
def test_a_blank_condition_cannot_hide_the_refused(loans, held_as, gate):
    refused = (loans.sex == "f") & (loans.id % 2 == 0) | (loans.id % 50 == 0)
    hidden = refused & (loans.id % 50 > 0)
    data = held_as(loans.assign(ok=~refused, age=loans.age.mask(hidden)), "csv")
    gate = f"{gate} {data} --decision ok --group sex --require impact_ratio=0.8"
    assert command(gate).code == 1
    unsure = command(f"{gate} --where 'age >= 18'")
    assert unsure.code == 3
    assert "is not blank" in " ".join((unsure.out + unsure.err).split())
    assert command(f"{gate} --where 'age >= 18 and age is not blank'").code == 0


@pytest.mark.parametrize(
    ("decision", "code"),
    [
        ('action != "denied"', 1),
        ('action == "denied"', 2),  # The selected are the refused, which --adverse must confirm.
        ('action != "dneied"', 2),
        ('action != "declined"', 3),
        ("days_delinquent < 90", 1),
        ("days_delinquent >= 90", 2),
    ],
)
def test_a_condition_is_read_for_its_sense_and_a_slip_in_it_passes_nothing(held_as, decision, code):
    refused = np.arange(400) % 4 == 0
    columns = {"sex": ["f", "m"] * 200, "action": np.where(refused, "Denied", "Approved")}
    data = held_as(pd.DataFrame(columns).assign(days_delinquent=120 * refused), "csv")
    gate = ["--group", "sex", "--require", "impact_ratio=0.8"]
    assert command("audit", data, "--decision", decision, *gate).code == code


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("role", ["where", "eligible", "label"])
def test_a_misspelt_text_is_refused_in_every_role_and_source(loans, held_as, kind, role):
    data = held_as(loans.assign(sex=loans.sex.map({"f": "Female", "m": "Male"})), kind)
    with pytest.raises(InputError, match=r"'sex' holds 'femlae', .* Did you mean 'Female'"):
        faircut.audit(data, score="score", **{role: 'sex in ("male", "femlae")'})


@pytest.mark.parametrize(
    ("typed", "held", "is_slip"),
    [
        ("Suoth", "South", True),
        ("piad", "Paid", True),
        ("aproved", "Approved", True),
        ("charged off", "Charged-Off", True),
        ("E", "E (over 95)", True),
        ("cafe", "Café", True),
        ("North", "South", False),
        ("secured", "unsecured", False),
        ("grade A", "Grade B", False),
        ("type ii", "type iii", False),
        ("late 30 days", "late 60 days", False),
    ],
)
def test_a_text_that_no_cell_holds_is_a_slip_or_is_named_in_the_finding(typed, held, is_slip):
    rows = {"kind": [held, "other"] * 4, "d": [0, 1, 1, 0] * 2}
    asked = {"decision": "d", "where": f'kind != "{typed}"'}
    if is_slip:
        with pytest.raises(InputError, match=f"Did you mean '{held[:2]}"):
            faircut.audit(rows, **asked)
        asked["missing"] = "kind="
    assert f"holds '{typed.lower()}', which" in " ".join(str(faircut.audit(rows, **asked)).split())
    assert "No cell" not in str(faircut.audit(rows, decision="d", where=f'kind != "{held}"'))


def test_a_text_is_absent_from_a_sum_of_tallies_only_if_it_is_from_each():
    def tally(kinds):
        return faircut.tally({"kind": kinds, "d": [0, 1]}, decision="d", where='kind != "boat"')

    without, holding = tally(["car", "car"]), tally(["boat", "car"])
    assert "No cell" in str(faircut.audit(without + tally(["flat", "car"])))
    assert "No cell" not in str(faircut.audit(without + holding))


@pytest.mark.parametrize("word", ["NA", "n/a", "NULL", "."])
def test_a_word_for_a_blank_is_not_taken_for_a_bad_outcome(word):
    rows = {"status": ["paid", "paid", "lost", word], "d": [1, 0, 1, 1]}

    def bad(label, **options):
        return faircut.audit(rows, label=label, decision="d", **options).overall.fp

    with pytest.raises(InputError, match=f"'{word}' may stand for a blank"):
        bad('status == "paid"')
    assert bad('status == "paid"', missing={"status": word}) == 1
    assert bad('status == "paid"', missing="status=") == 2
    assert bad(f'status != "lost" and status != "{word}"') == 2


@pytest.mark.parametrize("gate", ["audit", "impact", "monitor --date day --every month"])
@pytest.mark.parametrize(
    ("unknown_of_refused", "unknown_of_selected", "code"), [(9, 0, 3), (6, 6, 0), (7, 5, 0)]
)
def test_groups_that_are_on_record_mostly_for_the_selected_pass_nothing(
    held_as, gate, unknown_of_refused, unknown_of_selected, code
):
    rows = [
        {
            "id": f"{sex}{hired}{at}",
            "sex": sex,
            "hired": hired,
            "tenth": at % 10,
            "day": "2026-01-31",
        }
        for sex in "fm"
        for hired in (0, 1)
        for at in range(3000)
    ]
    people = pd.DataFrame(rows)
    known = people[people.tenth >= np.where(people.hired, unknown_of_selected, unknown_of_refused)]
    files = held_as(people.drop(columns="sex"), "csv"), held_as(known[["id", "sex"]], "csv", "hr")
    ran = command(
        f"{gate} {files[0]} --join {files[1]} --on id --decision hired --group sex "
        "--require impact_ratio=0.8"
    )
    assert ran.code == code
    said = "unknown for 0.0% of the selected and 90.0% of the others" in " ".join(ran.out.split())
    assert said == (code == 3)


def test_a_code_in_a_condition_is_refused_until_it_is_named(loans):
    coded = loans.assign(age=loans.age.where(loans.id > 9, -999))
    for options in ({"where": "age < 30"}, {"where": "age > 30"}, {"label": "age < 30"}):
        with pytest.raises(InputError, match="'age' holds -999"):
            faircut.audit(coded, score="score", **options)
    found = faircut.audit(coded, **COLUMNS, where="age < 99", missing={"age": -999})
    assert found.to_dict()["rows"]["where"]["blank"] == 10


def test_a_tally_keeps_its_condition_and_its_matches(loans, tmp_path):
    path, later = tmp_path / "cards.tally", loans[["id", "repaid"]]
    columns = COLUMNS | {"label": "repaid == 0"}
    faircut.tally(loans.drop(columns="repaid"), **columns, where=WHERE, join=later, on="id").save(
        path
    )
    found = faircut.audit([path, faircut.tally(loans, **columns, where=WHERE)]).to_dict()
    assert (found["rows"]["read"], found["rows"]["used"]) == (3000, 2 * len(chosen(loans)))
    assert found["join"]["matched"] == 1500
    with pytest.raises(InputError, match="counted with where="):
        faircut.audit(path, where="age < 30")
    with pytest.raises(InputError, match="cannot be added: where"):
        faircut.audit([path, faircut.tally(loans, **columns)])
    with pytest.raises(InputError, match="A tally holds no rows"):
        faircut.audit(path, join=later, on="id")


def test_a_policy_records_how_it_was_fitted_and_decides_every_row(loans):
    options = COLUMNS | {"label": "repaid > 0", "assume": "worst", "where": WHERE}
    policy = faircut.optimize(loans, **options, cost="fp=1,fn=1").policy
    assert policy.to_dict().items() >= {"assume": "worst", "where": WHERE}.items()
    overall = faircut.audit(loans, policy=policy).to_dict()["overall"]
    assert (overall["n"], overall["tp"] + overall["fn"]) == (len(loans), loans.repaid.sum())
    assert len(faircut.apply(policy, loans)) == len(loans)


@pytest.mark.parametrize(
    ("own", "theirs", "matched"),
    [
        (["007", "7", "a"], [7, 8], 1),
        ([7, 8, None], [" 7", "08", None, None], 1),
        ([7.0, 8.5, 9.0], ["7", "8.5"], 2),
        (["a", "A", ""], ["a", "", ""], 1),
        (["-5", "0", "+5"], [-5, 5, 0], 2),
        (["0x10", "00", "9"], [16, 0, 9], 1),
        ([2**53 + 1, 5, 5], [str(2**53), "5"], 2),
    ],
)
def test_keys_match_as_text(own, theirs, matched):
    other = {"k": theirs, "g": ["x"] * len(theirs)}
    found = faircut.audit({"k": own, "d": [1, 0, 1]}, decision="d", group="g", join=other, on="k")
    assert found.to_dict()["join"]["matched"] == matched == found.to_dict()["groups"][0]["n"]


def test_several_keys_match_together():
    data = {"a": [1, 1, 2], "b": ["x", "y", "x"], "d": [1, 1, 1]}
    other = {"a": [2, 1, 1], "b": ["x", "x", "z"], "y": [0, 1, 1]}
    found = faircut.audit(data, decision="d", label="y", join=other, on=["a", "b"]).to_dict()
    assert (found["overall"]["tp"], found["overall"]["fp"], found["join"]["unused"]) == (1, 1, 1)


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        ("id,y\n1,1\n2,0\n2,1\n", "--on id", "several rows for one key, such as '2'"),
        ("id,y\n001,1\n002,0\n", "--on id", "The data have '1', '2', '3' and that table has '001'"),
        ("id,y\n1,1\n2,0\n", "--on ident", "no column 'ident'. Did you mean 'id'"),
        ("id,y\n1,1\n2,0\n", "", "--join and --on go together"),
        ("id,y\n", "--on id", "has a header but no rows"),
        ("id,y,d\n1,1,0\n2,0,0\n", "--on id", "both have a column 'd', and their values differ"),
        ("id,y\n3,1\n2,maybe\n1,0\n", "--on id", "later.csv, line 3, column 'y'"),
        (
            "id,y\n1,1\n2,0\n",
            "--on id --where 'yaer > 1'",
            "character 1: There is no column 'yaer'",
        ),
        ("id,y\n1,1\n2,0\n", "--on id --where 'id > 5'", "No row meets --where 'id > 5'"),
        ("id,y\n1,1\n2,0\n", "--on id --where 'id = 5'", "at character 4"),
        ("id,y\n1,1\n2,0\n", "--on id --html later.csv", "Will not write over the input"),
    ],
)
def test_refusals(tmp_path, monkeypatch, other, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text("id,d\n1,1\n2,0\n3,1\n")
    (tmp_path / "later.csv").write_text(other)
    done = command(f"audit data.csv --decision d --label y --join later.csv {options}")
    assert done.code == 2
    assert message in done.err


def test_the_other_table_has_a_limit(loans, monkeypatch):
    set_limits(monkeypatch, MOST_JOINED_ROWS=1000)
    with pytest.raises(InputError, match="more than 1,000 rows, which is the limit"):
        faircut.audit(loans, **COLUMNS, join=loans, on="id")


def test_errors_about_columns_say_what_to_do(loans, held_as):
    one, two = (
        held_as(loans[["id", "score"]], "csv"),
        held_as(loans[["id", "repaid"]], "csv", "two"),
    )
    assert "--join" in command("audit", one, two, "--score", "score", "--label", "repaid").err
    assert "The data have: id, score." in command("audit", one).err


def test_tables_of_cells_and_of_rates_take_one_command(tmp_path):
    cells, rates = tmp_path / "cells.csv", tmp_path / "rates.csv"
    cells.write_text("g,cell,n\nf,TP,30\nf,FP,20\nf,FN,10\nf,TN,40\nm,TP,30\nm,FP,10\nm,TN,50\n")
    options = {"label": 'cell in ("TP", "FN")', "decision": 'cell in ("TP", "FP")', "count": "n"}
    audit = faircut.audit(cells, **options, group="g")
    groups = audit.to_dict()["groups"]
    assert 'selected means cell in ("TP", "FP").' in " ".join(str(audit).split())
    assert [group["metrics"]["fpr"]["value"] for group in groups] == pytest.approx([1 / 3, 1 / 6])
    rates.write_text("g,applied,rate\nA,100,7%\nB,500,0.50\n")
    found = faircut.impact(rates, group="g", count="applied", count_selected="applied * rate")
    rows = found.to_dict()["tables"][0]["rows"]
    assert [(row["selected"], row["impact_ratio"]) for row in rows] == [(7, 0.14), (250, 1)]


@pytest.mark.parametrize("respell", [str.upper, str.title])
def test_keys_that_differ_only_in_case_cannot_hide_people_from_a_gate(respell):
    keys = [f"loan{number}" for number in range(40)]
    data = pd.DataFrame({"id": keys, "approved": [1] * 30 + [0] * 10})
    groups = pd.DataFrame({"id": [*keys[:30], *map(respell, keys[30:])], "g": ["a", "b"] * 20})
    with pytest.raises(faircut.InputError, match=r"'loan30'.* another letter case"):
        faircut.audit(data, join=groups, on="id", decision="approved", group="g")


@pytest.mark.parametrize(("blanks", "verdict"), [(500, "inconclusive"), (5, "pass")])
def test_equal_losses_to_a_blank_condition_cannot_hide_a_breach(blanks, verdict):
    kept = pd.DataFrame({"g": ["a", "b"] * 500, "d": [1] * 800 + [0] * 200, "income": 20})
    lost = pd.DataFrame({"g": ["a", "b"] * blanks, "d": [1, 0] * blanks, "income": np.nan})
    options = {"decision": "d", "group": "g", "where": "income > 10"}
    found = faircut.audit(pd.concat([kept, lost]), **options, require="impact_ratio=0.8")
    assert found.to_dict()["verdict"] == verdict


def test_a_chosen_row_with_no_date_is_dropped_once_beside_a_blank_condition():
    rows = {"g": "a", "d": [1, 0, 1, 1], "when": ["2026-01", "2026-01", None, "2026-01"]}
    rows = pd.DataFrame(rows | {"income": [20, 20, 20, None]})
    options = {"decision": "d", "group": "g", "date": "when", "drop_missing": True}
    dropped = faircut.tally(rows, **options, where="income > 10").remainder.dropped_in_periods
    assert {period: people for _, period, people in dropped} == {None: 1, "2026-01": 1}
