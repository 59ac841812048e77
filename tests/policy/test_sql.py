"""Exported SQL on real engines. Spark's turn is in tests/read/test_spark.py."""

import random
import sqlite3
import unicodedata
from contextlib import closing

import duckdb
import pytest
from policies import policy_of
from sql_cases import ALL, DETERMINISTIC, Case, assert_same, case_named, expected

import faircut
from faircut import InputError

TYPES = {
    "double": "DOUBLE PRECISION",
    "float": "REAL",
    "decimal": "DECIMAL(38, 18)",
    "integer": "BIGINT",
    "boolean": "BOOLEAN",
    "text": "TEXT",
}


def create(case):
    names = ['"' + name.replace('"', '""') + '"' for name in case.columns]
    kinds = [TYPES[kind] for kind, _ in case.columns.values()]
    columns = ", ".join(f"{name} {kind}" for name, kind in zip(names, kinds, strict=True))
    return f"CREATE TEMPORARY TABLE people (position INTEGER, {columns})"


def rows_of(case):
    columns = [values for _, values in case.columns.values()]
    return list(zip(range(len(columns[0])), *columns, strict=True))


def check(connection, dialect, case, **stored):
    for fallback in (False, True):
        sql = case.policy.to_sql(dialect, fallback=fallback)
        got = connection.execute(f"SELECT {sql} FROM people ORDER BY position").fetchall()
        assert_same(case, [answer for (answer,) in got], expected(case, fallback, **stored))


@pytest.mark.parametrize("name", ALL)
def test_duckdb_decides_as_predict_does(name):
    case = case_named(name)
    # As text, because DuckDB's client would turn NaN into NULL.
    columns = [[v if v is None else str(v) for v in c] for c in zip(*rows_of(case), strict=True)]
    with duckdb.connect() as connection:
        connection.execute(create(case))
        unnested = ", ".join(["unnest(?)"] * len(columns))
        connection.execute(f"INSERT INTO people SELECT {unnested}", columns)
        check(connection, "duckdb", case)


def load_postgres(connection, case):
    connection.execute(create(case))
    with connection.cursor().copy("COPY people FROM STDIN") as copy:
        for row in rows_of(case):
            copy.write_row(row)


@pytest.mark.parametrize("name", ALL)
def test_postgresql_decides_as_predict_does(postgres, name):
    load_postgres(postgres, case_named(name))
    check(postgres, "postgresql", case_named(name))


@pytest.mark.parametrize(
    "name", ["float scores", "double scores", "awkward names", "float bins", "float formula"]
)
def test_postgresql_settings_change_no_decision(postgres, name):
    load_postgres(postgres, case_named(name))
    postgres.execute("SET extra_float_digits = 0; SET standard_conforming_strings = off")
    check(postgres, "postgres", case_named(name))


@pytest.mark.parametrize("name", [name for name in DETERMINISTIC if "decimal" not in name])
def test_sqlite_decides_as_predict_does(name):
    case = case_named(name)
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(create(case))
        slots = ", ".join("?" * (len(case.columns) + 1))
        connection.executemany(f"INSERT INTO people VALUES ({slots})", rows_of(case))
        check(connection, "sqlite", case, widened=True)  # SQLite has no float32


def test_sqlite_keeps_ties_at_thresholds_that_its_parser_rounds_badly():
    rng = random.Random(1)
    thresholds = [round(rng.random(), rng.randint(6, 17)) for _ in range(20_000)]
    with closing(sqlite3.connect(":memory:")) as connection:
        parse = "SELECT CAST(? AS REAL)"
        off = [t for t in thresholds if connection.execute(parse, [repr(t)]).fetchone()[0] != t]
        for threshold in [*off, *thresholds[:20]]:
            for reverse in (False, True):
                sql = policy_of(None, threshold, reverse=reverse).to_sql("sqlite")
                for score in (threshold, repr(threshold)):
                    query = f"SELECT {sql} FROM (SELECT ? AS score)"
                    assert connection.execute(query, [score]).fetchone() == (1,)


def test_sqlite_reports_a_missing_column_and_does_not_take_it_for_text():
    with closing(sqlite3.connect(":memory:")) as connection:
        sql = policy_of({"a": 0.5}).to_sql("sqlite", fallback=True)
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            connection.execute(f"SELECT {sql} FROM (SELECT 0.7 AS score)")


def test_duckdb_keeps_the_order_of_rows_and_is_not_misled_by_a_table_called_person():
    sql = policy_of({"0": 0.5, "1": 2.0}, score="x").to_sql("duckdb")
    people = 'SELECT range, 1.0 AS x, range % 2 AS "group", 9 AS score FROM range(5000)'
    got = duckdb.connect().execute(f"SELECT range, {sql} FROM ({people}) person").fetchall()
    assert got == [(row, 1 - row % 2) for row in range(5000)]


def one_spelling(text):
    return unicodedata.normalize("NFC", text.lower().replace("\u03c2", "\u03c3"))


def test_sql_with_no_unicode_of_its_own_knows_every_spelling_of_a_name():
    rng = random.Random(2)
    letters = "aAeEiIkKsSİıßẞÅåéÉêẹệỆǅǆ한하가が"  # noqa: RUF001
    letters += "\u03c3\u03c2\u03a3ΐᾳᾼ\u212a\u212b\u0301\u0341\u0302\u0323\u0307\u0344\u11ab"
    for _ in range(300):
        name = "".join(rng.choices(letters, k=3))
        if len(unicodedata.normalize("NFD", name)) > 6:
            continue
        parts = list(unicodedata.normalize("NFD", name))
        texts = [name, name.upper(), *("".join(rng.sample(parts, len(parts))) for _ in parts)]
        texts += [unicodedata.normalize(form, text) for text in texts for form in ("NFC", "NFD")]
        sql = policy_of({name: 0.5}).to_sql("sqlite")
        with closing(sqlite3.connect(":memory:")) as connection:
            for text in texts:
                query = f'SELECT {sql} FROM (SELECT 1 AS score, ? AS "group")'
                (decision,) = connection.execute(query, [text]).fetchone()
                assert (decision == 1) == (one_spelling(text) == one_spelling(name))


def test_the_rules_can_be_read_off_the_sql():
    policy = policy_of({"North": 0.82, "South": [(0.7, 0.25), (0.6, 0.75)]}, id="id")
    lines = [line.strip() for line in policy.to_sql("PostgreSQL").splitlines()]
    assert lines[3:8] == [
        "WHEN 'north' THEN 0.82",
        "WHEN 'south' THEN CASE",
        "WHEN _person.draw < 0.25 THEN 0.7",
        "ELSE 0.6",
        "END",
    ]


def test_an_id_column_can_be_named_at_export():
    policy = policy_of({"a": [(0.9, 0.5), (0.1, 0.5)]})
    with pytest.raises(InputError, match="with id=") as caught:
        policy.to_sql("duckdb")
    assert "--id COLUMN" in caught.value.args[0]
    people = "SELECT 0.5 AS score, 'a' AS \"group\", range AS who FROM range(50)"
    got = duckdb.connect().execute(f"SELECT {policy.to_sql('duckdb', id='who')} FROM ({people})")
    wanted = policy.predict(score=[0.5] * 50, group=["a"] * 50, id=list(range(50)))
    assert [answer for (answer,) in got.fetchall()] == wanted.tolist()


@pytest.mark.parametrize(
    ("rules", "dialect", "message"),
    [
        ({"a": [(0.9, 0.5), (0.1, 0.5)]}, "sqlite", "SQLite has no hash function"),
        ({"a": 0.5}, "postgress", "Did you mean 'postgresql'"),
        ({"a\0b": 0.5}, "duckdb", "NUL"),
        ({"x" + "\u0301" * 9: 0.5}, "spark", "over 4 accents"),
    ],
)
def test_what_cannot_be_exported_is_refused(rules, dialect, message):
    with pytest.raises(InputError, match=message):
        policy_of(rules).to_sql(dialect)


COLLATED = ["Peru", "Perú", "PERU", "PERÚ", "Péru", "Pe-ru", "#N/A", "#n/a", "Inconnú"]


@pytest.mark.parametrize(
    ("dialect", "setup", "kind"),
    [
        ("duckdb", "SELECT 1", "TEXT COLLATE NOACCENT"),
        ("duckdb", "SELECT 1", "TEXT COLLATE NOCASE"),
        ("duckdb", "SET default_collation = 'NOCASE.NOACCENT'", "TEXT"),
        ("sqlite", "SELECT 1", "TEXT COLLATE NOCASE"),
        (
            "postgresql",
            "CREATE COLLATION pg_temp.loose "
            "(provider = icu, locale = 'und-u-ka-shifted-ks-level1', deterministic = false)",
            "TEXT COLLATE pg_temp.loose",
        ),
    ],
)
def test_the_collation_of_a_column_changes_no_decision(dialect, setup, kind, request):
    if dialect == "postgresql":
        connection = request.getfixturevalue("postgres")
    else:
        connection = duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")
    policy = policy_of({"Peru": 0.2, "Perú": 0.8}, 0.4, unknown=["inconnu"])
    rows = [(score, name) for name in COLLATED for score in ("0.3", "0.5")]
    scores, groups = zip(*rows, strict=True)
    case = Case(policy, {"score": ("text", scores), "group": ("text", groups)})
    with closing(connection):
        connection.execute(setup)
        connection.execute(create(case).replace("TEXT", kind))
        connection.execute(f"INSERT INTO people VALUES {str(rows_of(case))[1:-1]}")
        check(connection, dialect, case)


def test_a_collated_relation_is_counted_and_decided_by_the_same_rule():
    with duckdb.connect() as connection:
        connection.execute("CREATE TABLE t (score DOUBLE, g TEXT COLLATE NOACCENT)")
        connection.execute("INSERT INTO t VALUES (0.5, 'Peru'), (0.5, 'Perú')")
        policy = policy_of({"Peru": 0.2, "Perú": 0.8}, group=["g"])
        decided = faircut.apply(policy, connection.table("t")).fetchall()
        assert [row[-1] for row in decided] == [1, 0]
        assert len(faircut.tally(connection.table("t"), score="score", group="g").groups) == 2


@pytest.mark.parametrize(("unscored", "fate"), [("select", 1), ("reject", 0), ("review", None)])
def test_postgresql_keeps_a_policys_rules(postgres, unscored, fate):
    people = {"score": [0.9, 0.2], "good": [1, 0], "debt": [1, 1]}
    options = {"label": "good", "score": "score", "eligible": "debt < 5", "unscored": unscored}
    sql = faircut.optimize(people, **options, folds=0).policy.to_sql("postgresql")
    rows = "VALUES (0.9, 1), (0.9, 9), (NULL, 1), (NULL, 9), (0.2, 1), (0.9, NULL)"
    decided = postgres.execute(f"SELECT {sql} FROM ({rows}) AS people(score, debt)").fetchall()
    assert [decision for (decision,) in decided] == [1, 0, fate, 0, 0, None]
