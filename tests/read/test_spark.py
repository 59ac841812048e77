"""Everything that needs Spark, on one real cluster of two executors on loopback."""

import datetime
import importlib.util
import json
import os
import shutil
import sys
from decimal import Decimal
from pathlib import Path

import condition_cases
import duckdb
import numpy as np
import pytest
import shares
from mixed_problems import LENDER, applicants
from policies import policy_of
from sizes import set_limits
from sql_cases import ALL, assert_same, case_named, expected
from tables import awkward_loans

import faircut

pytestmark = pytest.mark.xdist_group("spark")


@pytest.fixture(scope="session")
def spark(unavailable, tmp_path_factory):
    if importlib.util.find_spec("pyspark") is None:
        unavailable("PySpark is not installed; install faircut[spark]")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        unavailable("Spark needs Java, which is not installed")
    import pyspark
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.local.dir": str(folder),
        # Short jobs never repay the optimising compiler.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_HOME", os.path.dirname(pyspark.__file__))
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        builder = SparkSession.builder.master("local-cluster[2,1,1024]")
        session = builder.config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def frame_of(spark, tmp_path):
    """Columns as a frame that executors read from two Parquet files."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def write(columns):
        table, folder = pa.table(columns), tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        pq.write_table(table[: len(table) // 2], folder / "0.parquet")
        pq.write_table(table[len(table) // 2 :], folder / "1.parquet")
        return spark.read.parquet(str(folder))

    return write


def case_frame(frame_of, case):
    import pyarrow as pa

    types = {
        "integer": "int64",
        "text": "string",
        "boolean": "bool",
        "decimal": pa.decimal128(38, 18),
    }
    columns = {
        name: pa.array(values, types.get(kind, kind))
        for name, (kind, values) in case.columns.items()
    }
    return frame_of({"position": range(len(next(iter(columns.values())))), **columns})


@pytest.mark.parametrize("name", ALL)
def test_exported_sql_decides_as_predict_does(spark, frame_of, name):
    case = case_named(name)
    case_frame(frame_of, case).createOrReplaceTempView("person")
    strict, lenient = (case.policy.to_sql("spark", fallback=flag) for flag in (False, True))
    rows = sorted(spark.sql(f"SELECT position, {strict}, {lenient} FROM person").collect())
    assert_same(case, [row[1] for row in rows], expected(case, False))
    assert_same(case, [row[2] for row in rows], expected(case, True))


def loans(rows=3000, seed=0):
    """Synthetic, with ties, spellings and blank groups."""
    rng = np.random.default_rng(seed)
    score = rng.random(rows)
    return {
        "id": np.arange(rows),
        "Score ": score.round(2).astype(np.float32),
        "distinct": score**6,
        "outcome": np.where(rng.random(rows) < score, "paid", "Default"),
        "flag": score > 0.4,
        "re.gion`": rng.choice(np.array(["North", "north ", "Süd", "SÜD", "?", "", None]), rows),
        "band": rng.choice(np.float32([0.1, 7, np.nan]), rows),
        "age": rng.choice([-1, *range(18, 70)], rows),
        "people": rng.integers(0, 4, rows),
        "amount": [None if row % 50 == 0 else Decimal(row % 9) / 4 for row in range(rows)],
        "typed": rng.choice(["0.5", " 1e-1", "82%", "", "3"], rows),
        "comma": rng.choice(["0,5", "1,234", "1.000,5"], rows),
    }


SCORED = {"label": "outcome", "positive": "paid", "score": "score", "group": "re.gion`"}
MONEY = {"payoff": {"tp": "amount", "fp": -1}, "drop_missing": True}


def contents(tally):
    ladders = {
        key: [ladder.score.tolist(), {name: sums.tolist() for name, sums in ladder.sums.items()}]
        for key, ladder in tally.ladders.items()
    }
    return (
        ladders,
        tally.layout,
        tally.rows,
        tally.spellings,
        tally.float32,
        tally.notes,
        tally.remainder,
    )


def every_container(frame_of, columns):
    import pyarrow as pa

    return frame_of(columns), duckdb.connect().from_arrow(pa.table(columns)), columns


@pytest.mark.parametrize(
    "options",
    [
        SCORED | MONEY | {"count": "people", "unknown": "?"},
        SCORED | {"group": ["band", "age"], "bins": {"age": [25, 40]}, "unknown": -1},
        SCORED | {"weight": "people", "given": "age", "score": "typed", "drop_missing": True},
        {"score": "comma", "decimal": ",", "group": "flag"},
        {"decision": "flag", "group": "band"},
        SCORED | {"segment": ["flag", "age"], "bins": {"age": [40]}, "given": "band"},
        SCORED | MONEY | {"score": "score / 3 - typed * age / 7", "cost": "fp=amount * people"},
    ],
)
def test_spark_duckdb_and_numpy_give_the_same_counts(frame_of, options):
    sources = every_container(frame_of, loans())
    from_spark, from_duckdb, from_numpy = (contents(faircut.tally(s, **options)) for s in sources)
    assert from_spark == from_numpy
    assert from_duckdb == from_numpy


def test_spark_sums_the_shares_of_a_membership(frame_of):
    rows = shares.applicants(0)
    rows.loc[:9, shares.GROUPS] = None
    options = {"label": "good", "score": "score", "membership": shares.RACE, "weight": "w"}
    found, expected = (
        shares.numbers(faircut.audit(data, **options).to_dict()) for data in (frame_of(rows), rows)
    )
    assert found == pytest.approx(expected)
    rows.loc[40, shares.GROUPS] = 0.6
    with pytest.raises(faircut.InputError, match="cannot add up to more than 1"):
        faircut.audit(frame_of(rows), **options)


def test_spark_counts_tiers_and_the_selected_in_many_strata(frame_of):
    random = np.random.default_rng(0)
    applied = random.integers(1, 5, 6000)
    columns = {
        "req_id": random.integers(0, 1500, 6000),
        "g": random.choice(["a", "b"], 6000),
        "tier": random.choice(["High", "Medium", "Low"], 6000),
        "applied": applied,
        "hired": random.binomial(applied, 0.3),
    }
    frame, shared = frame_of(columns), {"group": "g", "given": "req_id", "count": "applied"}
    for options in ({"decision": "tier", "tiers": "High,Medium,Low"}, {"count_selected": "hired"}):
        results = (faircut.impact(data, **shared, **options) for data in (frame, columns))
        from_spark, from_numpy = (result.to_dict()["tables"] for result in results)
        assert from_spark == from_numpy
    with pytest.raises(faircut.InputError, match="is more than that row's 'hired'"):
        faircut.impact(frame, group="g", count="hired", count_selected="applied")


def test_spark_keeps_the_people_whose_outcome_is_blank(frame_of):
    columns = loans()
    columns["outcome"] = [None if row % 3 else str(y) for row, y in enumerate(columns["outcome"])]
    sources = every_container(frame_of, columns)
    tallies = [faircut.tally(source, **SCORED, **MONEY, count="people") for source in sources]
    assert tallies[0].has_blanks
    assert contents(tallies[0]) == contents(tallies[1]) == contents(tallies[2])


@pytest.mark.parametrize("strategy", ["single", "randomized"])
def test_spark_duckdb_and_numpy_give_the_same_policy_and_decisions(spark, frame_of, strategy):
    columns = loans()
    goal = {"strategy": strategy, "require": {"equalized_odds": 0.02}, "id": "id", "folds": 0}
    frame, *others = every_container(frame_of, columns)
    policy = faircut.optimize(frame, **SCORED, **MONEY, **goal).policy
    assert [faircut.optimize(s, **SCORED, **MONEY, **goal).policy for s in others] == [policy] * 2
    decided = faircut.apply(policy, frame, fallback=True)
    assert decided.columns[: len(columns) + 1] == [*columns, "decision"]
    rows = sorted(decided.collect())
    assert [row.decision for row in rows] == policy.predict(columns, fallback=True).tolist()
    if strategy == "randomized":
        chances = policy.probability(columns, fallback=True)
        assert [row.probability for row in rows] == chances.tolist()
        assert ((chances > 0) & (chances < 1)).any()
    assert "Python" not in decided._jdf.queryExecution().executedPlan().toString()
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3  # and the driver


def test_many_scores_are_binned_and_what_is_reported_stays_exact(frame_of, monkeypatch):
    set_limits(monkeypatch, FEW_LEVELS=1000)
    columns = loans(20_000)
    frame, options = frame_of(columns), SCORED | {"score": "distinct"}
    threshold = float(columns["distinct"][5])

    def cells(audit):
        return [[group[cell] for cell in ("tp", "fp", "fn", "tn")] for group in audit["groups"]]

    def rounded(tables):
        return json.loads(json.dumps(tables), parse_float=lambda text: round(float(text), 9))

    binned, exact = (
        faircut.audit(data, **options, threshold=threshold).to_dict() for data in (frame, columns)
    )
    assert cells(binned) == cells(exact)
    assert any("counted in bins" in note for note in binned["notes"])

    binned, exact = (
        faircut.impact(data, score="distinct", group="flag").to_dict() for data in (frame, columns)
    )
    assert rounded(binned["tables"]) == rounded(exact["tables"])

    options |= {"strategy": "per-group", "require": {"demographic_parity": 0.01}, "folds": 0}
    binned, exact = (faircut.optimize(data, **options) for data in (frame, columns))
    assert exact.profit * 0.999 <= binned.profit <= exact.profit <= binned.bound
    decisions = binned.policy.predict(columns, fallback=True)
    assert (decisions == (columns["outcome"] == "paid")).sum() == binned.profit


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"score": "double('inf')"}, "column 'score': 'inf' is not a finite"),
        ({"score": "double('nan')"}, "column 'score': the cell is blank"),
        ({"score": "if(id = 3, '1_0', '0.5')"}, "'1_0' is not a number"),
        ({"score": "if(id = 3, '1.234', '0,5')"}, "'1.234' can mean"),
        ({"score": "concat(id, '%')"}, "over 1,000 numbers that are not plain"),
        ({"score": "array(0.1, 0.9)"}, "vector_to_array"),
        ({"y": "if(id = 3, 2, id % 2)"}, "'2' is a third value"),
        ({"g": "id"}, "too many groups"),
        ({"SCORE": "1"}, "Two columns match"),
    ],
)
def test_bad_data_are_refused_with_the_column_and_value(spark, cells, message):
    cells = {"score": "0.5", "y": "id % 2", "g": "id % 3"} | cells
    frame = spark.range(30_000).selectExpr(*(f"{sql} AS {name}" for name, sql in cells.items()))
    with pytest.raises(faircut.InputError, match=message):
        faircut.tally(frame, label="y", score="score", group="g")


def test_a_frame_without_rows_or_without_an_end_is_refused(spark):
    with pytest.raises(faircut.InputError, match="no rows"):
        faircut.tally(spark.range(0), score="id")
    with pytest.raises(faircut.InputError, match="stream"):
        faircut.tally(spark.readStream.format("rate").load(), score="value")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("0.7 AS score, 'c' AS group", "no rule for group 'c'"),
        ("0.7 AS score, NULL AS group", "blank or unknown 'group'"),
        ("float('nan') AS score, 'a' AS group", "Spark DataFrame, column 'score'"),
        ("'70%' AS score, 'a' AS group", "score=70%.*Cast"),
        ("0.7 AS score, 'a' AS group, 1 AS Decision", "already"),
    ],
)
def test_apply_refuses_what_it_cannot_decide(spark, cells, message):
    with pytest.raises(faircut.InputError, match=message):
        faircut.apply(policy_of({"a": 0.5}), spark.sql(f"SELECT {cells}"))


def test_apply_refuses_percentages_in_place_of_probabilities(spark):
    with pytest.raises(faircut.InputError, match="fitted on probabilities"):
        faircut.apply(policy_of(format=3, probabilities=True), spark.sql("SELECT 64.0 AS score"))


def test_a_bad_row_that_turns_up_later_fails_the_job(spark, tmp_path):
    path = tmp_path / "people.csv"
    path.write_text("0.7,a\n")
    decided = faircut.apply(
        policy_of({"a": 0.5}), spark.read.csv(str(path), "score double, group string")
    )
    path.write_text("0.7,c\n")
    with pytest.raises(Exception, match="faircut cannot decide a row"):
        decided.collect()


def test_the_manuals_example_runs_without_pandas_or_pyarrow(
    spark, tmp_path, monkeypatch, loans_bytes
):
    path = tmp_path / "loans.csv"
    path.write_bytes(loans_bytes)
    page = (Path(__file__).parents[2] / "docs" / "large-data.md").read_text(encoding="utf-8")
    code = page.split("```python")[1].split("```")[0].replace('"loans.csv"', repr(str(path)))
    for library in ("pandas", "pyarrow"):
        monkeypatch.setitem(sys.modules, library, None)
    names = {}
    exec(code, names)
    selected = names["decided"].where("decision = 1").count()
    assert 0 < selected == names["best"].policy.to_dict()["fitted"]["selected"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [(0, "divides by zero at character 3.*'a' is 4, 'b' is 0"), (None, "'b': the cell is blank")],
)
def test_a_row_in_which_a_formula_fails_is_described(frame_of, cell, message):
    frame = frame_of({"a": [1, 4], "b": [2, cell]})
    with pytest.raises(faircut.InputError, match=f"Spark DataFrame.*{message}"):
        faircut.tally(frame, score="a / b")
    with pytest.raises(faircut.InputError, match=f"Spark DataFrame.*{message}"):
        faircut.apply(policy_of(formula="a / b"), frame)


def test_the_collation_of_a_column_changes_no_group(frame_of):
    names = frame_of({"name": ["Peru", "Perú"]})
    frame = names.selectExpr("0.5D AS score", "name COLLATE UNICODE_CI_AI AS `group`")
    decided = faircut.apply(policy_of({"Peru": 0.2, "Perú": 0.8}), frame)
    # PySpark 4.0.0 collects no rows at all from a frame that has a collated column.
    plain = decided.selectExpr("CAST(CAST(`group` AS BINARY) AS STRING)", "decision")
    assert dict(plain.collect()) == {"Peru": 1, "Perú": 0}
    assert len(faircut.tally(frame, score="score", group="group").groups) == 2


@pytest.mark.parametrize(
    "when",
    [
        "instant",
        "CAST(text AS TIMESTAMP_NTZ)",
        "CAST(substr(text, 1, 10) AS DATE)",
        "concat(replace(text, ' ', 'T'), '-08:00')",
        "CAST(replace(substr(text, 1, 10), '-') AS DOUBLE)",
        "unix_seconds(instant) / 86400D + 25569",
    ],
)
def test_dates_give_the_same_periods_in_any_time_zone(spark, when):
    texts = (
        "VALUES ('2026-01-31 23:30:00'), ('2026-02-01 00:30:00'), ('2026-02-09 12:00:00'), (NULL)"
    )
    rows = spark.sql(f"SELECT text, CAST(text || 'Z' AS TIMESTAMP) AS instant FROM {texts} t(text)")
    frame, zone = rows.selectExpr(f"{when} AS t", "1 AS d"), "spark.sql.session.timeZone"
    spark.conf.set(zone, "Asia/Tokyo")
    try:
        found = faircut.monitor(frame, decision="d", date="t", every="month", drop_missing=True)
    finally:
        spark.conf.unset(zone)
    periods = [(one["period"], one["n"], one["last_day"]) for one in found.to_dict()["periods"]]
    assert periods == [("2026-01", 1, "2026-01-31"), ("2026-02", 2, "2026-02-09")]


def test_a_bad_date_in_spark_is_named(frame_of):
    frame = frame_of({"t": ["2026-01-05", "2026-02-30"], "d": [1, 0]})
    with pytest.raises(faircut.InputError, match=r"Spark DataFrame.*'2026-02-30' is not a date"):
        faircut.monitor(frame, decision="d", date="t", every="month")


def test_a_policy_by_segments_and_expected_value_is_fitted_and_applied_as_in_memory(frame_of):
    columns = loans(600)
    goal = {"payoff": "tp=people + 1,fp=-age / 20", "rank_by": "value", "folds": 0}
    goal |= {"segment": "flag", "require": "impact_ratio=0.5"}
    frame = frame_of(columns)
    policy = faircut.optimize(frame, **SCORED, **goal).policy
    assert policy == faircut.optimize(columns, **SCORED, **goal).policy
    decided = [row.decision for row in sorted(faircut.apply(policy, frame).collect())]
    assert decided == policy.predict(columns).tolist()
    assert 0 < sum(decided) < 600


def test_numpy_duckdb_and_spark_give_one_policy_by_segment(spark, saved, monkeypatch):
    rows = applicants(0, 3000).round({"score": 3})
    options = LENDER | {"segment": "product", "budget": {"amount": 40_000}, "capacity": 1700}
    path = saved(rows.to_csv(index=False))
    expected = faircut.optimize(rows, **options).policy.to_dict()
    frame = spark.read.csv(str(path), header=True, inferSchema=True).repartition(3)
    assert faircut.optimize(frame, **options).policy.to_dict() == expected
    set_limits(monkeypatch, SMALL_BYTES=-1)
    assert faircut.optimize(path, **options).policy.to_dict() == expected
    assert len({rule["threshold"] for rule in expected["segments"]}) == 3


@pytest.mark.parametrize("kind", ["csv", "json", "parquet", "orc"])
def test_a_folder_that_spark_wrote_gives_the_same_audit(kind, spark, frame_of, tmp_path):
    table, options = awkward_loans(), {"label": "y", "score": "s", "group": "g"}
    writer = frame_of(table).write.format(kind).option("header", True).mode("append")
    writer.save(str(tmp_path / "out"))
    empty = frame_of(table).limit(0).write.format(kind).option("header", True).mode("append")
    empty.save(str(tmp_path / "out"))
    expected = faircut.audit(table, **options).to_dict()
    assert faircut.audit(tmp_path / "out", **options).to_dict() == expected


def test_own_words_blanks_and_twin_columns(frame_of):
    table = {
        "y": ["paid", "current", "late", "lost", "sold", "NA", "paid", "paid"],
        "s": ["0.9", "0.8", "0.7", "0.1", "NULL", "0.3", "-999", "Exempt"],
        "g": list("aaabbbab"),
    }
    options = {"label": "y", "score": "s", "group": "g", "drop_missing": True, "ignore": "sold"}
    options |= {
        "positive": ["paid", "current"],
        "negative": ["late", "lost"],
        "missing": ["Exempt", -999],
    }
    found = faircut.audit(frame_of(table).select("*", "g"), **options).to_dict()
    assert found == faircut.audit(table, **options).to_dict()
    assert found["rows"]["dropped_by_reason"] == {"blank s": 2, "ignored sold": 1}


def test_an_instant_is_one_group_in_every_zone(spark, frame_of):
    # New York's clocks show half past one at both of these moments.
    moments = [datetime.datetime(2026, 11, 1, hour, 30, tzinfo=datetime.UTC) for hour in (5, 6)]
    frame, zone = frame_of({"s": [0.5, 0.5], "g": moments}), "spark.sql.session.timeZone"
    spark.conf.set(zone, "America/New_York")
    try:
        names = [name for (name,) in faircut.tally(frame, score="s", group="g").groups]
        policy = policy_of(dict(zip(names, (0.1, 0.9), strict=True)), score="s", group=["g"])
        decided = faircut.apply(policy, frame).orderBy("g").collect()
    finally:
        spark.conf.unset(zone)
    assert names == ["2026-11-01 05:30:00+00:00", "2026-11-01 06:30:00+00:00"]
    assert [row.decision for row in decided] == [1, 0]


def test_totals_among_counts_are_refused(frame_of):
    asked = {"count": "n", "count_selected": "hired", "group": "g"}
    hires = {"req": ["Total", "a", "a"], "g": list("ffm"), "n": [9, 9, 8], "hired": [2, 2, 3]}
    with pytest.raises(faircut.InputError, match="called 'Total'"):
        faircut.impact(frame_of(hires), **asked)
    rolled = frame_of(hires).rollup("g").sum().toDF("g", "n", "hired")
    with pytest.raises(faircut.InputError, match="mirror the sum of the others"):
        faircut.impact(rolled, **asked)


def test_a_challenge_finds_what_it_does_in_memory(frame_of, loans_bytes):
    rows = [line.split(",") for line in loans_bytes.decode().splitlines()[:1500]]
    table = {name: list(cells) for name, *cells in zip(*rows, strict=True)}
    table |= {name: list(map(float, table[name])) for name in ("score", "cash_flow")}
    options = {"label": "repaid", "score": "score", "challenger": "cash_flow", "group": "region"}
    options |= {"threshold": 0.83, "payoff": "tp=200,fp=-1000", "time_limit": 3600}
    found = faircut.challenge(frame_of(table), **options).to_dict()
    assert found == faircut.challenge(table, **options).to_dict()


def test_a_challenge_under_a_trend_and_rules_is_that_of_the_same_rows_in_memory(frame_of):
    random, at = np.random.default_rng(0), np.arange(1500)
    score = random.random(1500).round(2)
    good = [
        int(draw < own) if own >= 0.3 else None
        for draw, own in zip(random.random(1500), score, strict=True)
    ]
    table = {"score": score, "rival": (score + at % 2 / 10).round(2), "g": at % 2, "good": good}
    table |= {"debt": at % 9, "made": (score >= 0.3) * 1}
    options = {"label": "good", "score": "score", "challenger": "rival", "group": "g"}
    options |= {"threshold": 0.3, "payoff": "tp=1,fp=-1", "eligible": "debt < 8", "folds": 2}
    options |= {"assume": "trend", "worse_by": 2, "decision": "made", "time_limit": 3600}
    found, expected = (faircut.challenge(rows, **options) for rows in (frame_of(table), table))
    assert found.finding == expected.finding
    for row, other in zip(found.sensitivity, expected.sensitivity, strict=True):
        assert row.chosen_profit == pytest.approx(other.chosen_profit)


def test_a_code_is_refused_in_a_score_an_operand_and_a_binned_group(frame_of):
    frame = frame_of({"s": [1.0, 2, 3, 9999], "age": [20, 30, -999, 40], "g": list("abab")})
    for column, options in (
        ("s", {"score": "s"}),
        ("s", {"score": "2 * s"}),
        ("age", {"score": "s", "missing": "s=", "group": "age", "bins": {"age": [25]}}),
    ):
        with pytest.raises(
            faircut.InputError, match=f"'{column}' holds -?9+, which looks like a code"
        ):
            faircut.tally(frame, **options)
    found = faircut.audit(frame, score="s", threshold=2, missing={"s": 9999}, drop_missing=True)
    assert found.to_dict()["overall"]["n"] == 3


def test_counts_in_text_are_neither_shares_nor_of_two_readings(frame_of):
    def people(*counts):
        frame = frame_of({"d": [1, 0], "n": list(counts)})
        return faircut.audit(frame, decision="d", count="n").to_dict()["overall"]["n"]

    assert people("2.400", "0.5") == pytest.approx(2.9)
    for count, said in (("2.400", "can mean 2.4 or 2400"), ("50%", "is a share")):
        with pytest.raises(faircut.InputError, match=said):
            people(count, "600")


def test_the_group_none_and_shared_numbers_are_as_in_memory(frame_of):
    rows = {"a": [1, 0, 0, None] * 30, "b": [0, 1, 0, None] * 30, "d": [1, 0, 0] * 40}
    rows |= {"ad": sorted(list(range(30)) * 4), "g": list("xy") * 60}
    for options in ({"membership": {"m": ["a", "b"]}}, {"group": "g", "given": "ad"}):
        found = faircut.impact(frame_of(rows), decision="d", **options).to_dict()
        assert found["tables"] == faircut.impact(rows, decision="d", **options).to_dict()["tables"]


def test_a_condition_gives_the_rows_that_a_person_would(frame_of):
    cells = condition_cases.table()
    columns = {name: cells[name] for name in cells.column_names}
    frame = frame_of({**columns, "score": np.arange(len(cells), dtype=float)})
    for at, (text, answers) in enumerate(condition_cases.conditions(12)):
        missing = condition_cases.missing_for(text)
        kept = faircut.apply(policy_of(), frame, where=text, missing=missing).select("score")
        rows = sorted(int(row.score) for row in kept.collect())
        assert rows == [row for row, met in enumerate(answers) if met], text
        if at < 3:
            options = {"score": "score", "label": text, "missing": missing, "threshold": 0}
            overall = faircut.audit(frame, **options).to_dict()["overall"]
            assert (overall["tp"], overall["fp"]) == (len(rows), answers.count(False)), text


def test_a_slip_in_a_text_and_a_word_for_a_blank_are_refused(frame_of):
    frame = frame_of({"status": ["paid", "lost", "NA"], "d": [1, 0, 1]})
    with pytest.raises(faircut.InputError, match="'NA' may stand for a blank"):
        faircut.audit(frame, label='status == "paid"', decision="d")
    with pytest.raises(faircut.InputError, match="Did you mean 'paid'"):
        faircut.audit(frame, label='status == "piad"', decision="d", missing="status=NA")


def test_where_and_a_formula_of_counts_agree_with_the_same_rows_in_memory(frame_of):
    columns = loans(600)
    options = {"score": "score", "label": 'outcome == "PAID"', "group": "re.gion`"}
    options |= {"where": "typed < 0.9 and age >= 25", "count": "people * 0.07 * 100"}
    frame = frame_of(columns)
    found, wanted = (faircut.audit(data, **options).to_dict() for data in (frame, columns))
    assert found["rows"] == wanted["rows"]
    assert found["overall"]["tp"] == wanted["overall"]["tp"]
    with pytest.raises(faircut.InputError, match=r"Spark DataFrame, column 'outcome'.* not a date"):
        faircut.audit(frame, score="score", where='outcome < "2026-01-01"')
    with pytest.raises(faircut.InputError, match="its own join"):
        faircut.audit(frame, score="score", join=columns, on="id")


@pytest.mark.parametrize("form", ["{}", " 00customer-é-{:012}.0"])
def test_spark_puts_each_person_in_the_replicate_that_a_frame_does(spark, form):
    random = np.random.default_rng(0)
    person = random.integers(300, size=2_000)
    score = (random.uniform(size=300)[person] + random.normal(0, 0.1, 2_000)).round(2)
    table = {
        "person": person.tolist() if form == "{}" else list(map(form.format, person)),
        "score": score.tolist(),
        "sex": np.where(person % 2, "F", "M").tolist(),
    }
    frame = spark.createDataFrame(list(zip(*table.values(), strict=True)), list(table))
    columns = {"score": "score", "group": "sex", "id": "person"}
    ours, theirs = (faircut.audit(data, **columns, threshold=0.5) for data in (frame, table))
    assert ours.to_dict()["rows"]["ids"] == len(set(person))
    assert ours.to_dict() == theirs.to_dict()
    with pytest.raises(faircut.InputError, match="nobody can tell whose row"):
        faircut.tally(frame.selectExpr("score", "sex", "nullif(score, 0.5) AS person"), **columns)


@pytest.mark.parametrize("options", [{}, {"weight": "w", "id": "id", "where": "id > 9"}])
def test_a_scan_is_that_of_the_same_rows_in_memory(frame_of, options):
    draw = np.random.default_rng(0)
    kind, age = draw.choice(["x", "y", None], 3000), draw.integers(20, 70, 3000)
    wrong = draw.random(3000) < np.where((kind == "x") & (age >= 60), 0.6, 0.1)
    score = [None if at % 50 == 0 else 0.9 - 0.8 * is_wrong for at, is_wrong in enumerate(wrong)]
    rows = {"kind": list(kind), "age": age, "y": [1] * 3000, "s": score}
    rows |= {"w": draw.integers(1, 4, 3000), "id": np.arange(3000) // 2}
    asked = {"label": "y", "score": "s", "threshold": 0.5, "group": ["kind", "age"], **options}
    found = faircut.scan(frame_of(rows), **asked, drop_missing=True)
    assert found.finding == "found"
    assert found.to_dict() == faircut.scan(rows, **asked, drop_missing=True).to_dict()


@pytest.mark.parametrize(("unscored", "fate"), [("select", 1), ("review", None)])
def test_rules_decide_before_the_score(spark, unscored, fate):
    rows = [(0.9, 1, 1), (0.9, 9, 1), (None, 1, 0), (None, 9, 1), (0.2, 1, 0)]
    frame = spark.createDataFrame(rows, "score double, debt int, good int")
    options = {"label": "good", "score": "score", "eligible": "debt < 5", "unscored": unscored}
    best = faircut.optimize(frame, **options, folds=0)
    overall = best.audit.to_dict()["overall"]
    assert (overall["n"], overall["selected"]) == (5, 1 + bool(fate))
    decided = faircut.apply(best.policy, frame).collect()
    assert [row.decision for row in decided] == [1, 0, fate, 0, 0]
    with pytest.raises(faircut.InputError, match="'debt': the cell is blank"):
        faircut.tally(frame.replace(9, None), **options)
