"""Conditions give the same rows in Python and in SQL. Spark's turn is in test_spark.py."""

import math
import random
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from condition_cases import CELLS, COLUMNS, MISSING, ROWS, condition, conditions, table
from policies import policy_of
from sql_cases import MOST_NESTING
from trials import trials

import faircut
from faircut import InputError

EVERYBODY = policy_of(threshold=-math.inf, score="i", format=3, missing=MISSING)
LISTS = CELLS | {"i": list(range(ROWS))}
ARROW = table().append_column("i", [LISTS["i"]])
TYPES = {"double": "FLOAT8", "int64": "BIGINT", "float": "REAL", "string": "TEXT", "date32": "DATE"}


def in_python(text, columns, opposite="not ({})"):
    """A row for which the condition is blank meets neither it nor its opposite."""
    meets, fails = chosen(text, columns), chosen(opposite.format(text), columns)
    assert not meets & fails
    return [True if at in meets else False if at in fails else None for at in range(ROWS)]


def chosen(text, columns):
    try:
        return set(map(int, np.asarray(faircut.apply(EVERYBODY, columns, where=text)["i"])))
    except InputError as error:
        if "No row meets" in str(error):
            return set()
        raise


def in_sql(text, connection, dialect):
    policy = policy_of(threshold=-math.inf, score="i", format=3, missing=MISSING, eligible=text)
    rows = connection.execute(f"SELECT {policy.to_sql(dialect)} FROM p ORDER BY i").fetchall()
    return [row[0] for row in rows]


def load(connection, slot):
    kinds = [f"{name} {TYPES.get(kind, 'TIMESTAMP')}" for name, (kind, _) in COLUMNS.items()]
    connection.execute(f"CREATE TEMPORARY TABLE p (i INTEGER, {', '.join(kinds)})")
    for at, row in enumerate(zip(*CELLS.values(), strict=True)):
        cells = [at, *(str(cell) if hasattr(cell, "year") else cell for cell in row)]
        connection.execute(f"INSERT INTO p VALUES ({', '.join([slot] * len(cells))})", cells)
    return closing(connection)


@pytest.mark.parametrize("kind", ["arrow", "pandas", "lists"])
def test_python_answers_as_a_person_would(kind):
    columns = {"arrow": ARROW, "pandas": ARROW.to_pandas(), "lists": LISTS}[kind]
    for text, answers in conditions(300):
        assert in_python(text, columns) == answers, text


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "postgresql"])
def test_sql_answers_as_a_person_would(dialect, connection):
    deepest = (
        "not (a > 0 and " * (MOST_NESTING - 1) + "t in ('café', 'x')" + ")" * (MOST_NESTING - 1)
    )
    with load(connection, "%s" if dialect == "postgresql" else "?"):
        for text, answers in [*conditions(100), (deepest, in_python(deepest, ARROW, "not {}"))]:
            assert in_sql(text, connection, dialect) == answers, text


@pytest.mark.parametrize(
    ("text", "message"),
    [("t > 1 or n > 0", "is not a number"), ('t > "2026-01-01" or n > 0', "is not a date")],
)
def test_sql_gives_null_for_a_cell_that_python_refuses(text, message):
    with pytest.raises(InputError, match=f"column 't': .* {message}"):
        in_python(text, ARROW)
    with load(connection := sqlite3.connect(":memory:"), "?"):
        answers = zip(CELLS["t"], in_sql(text, connection, "sqlite"), strict=True)
        assert {answer for cell, answer in answers if cell == "cafe"} == {None}


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
def test_a_word_for_a_blank_in_a_column_of_text_is_settled_alike_in_sql(dialect, connection):
    with pytest.raises(InputError, match="'NA' may stand for a blank"):
        in_python('w != "7"', ARROW)
    with load(connection, "?"):
        for text, answer in [
            ('w != "7" or 0 * a < 1 or a is blank', None),
            ('w == "7" or w == "na"', True),
            ('w != "7" or w is not blank', None),
        ]:
            found = in_sql(text, connection, dialect)
            assert {a for cell, a in zip(CELLS["w"], found, strict=True) if cell == "NA"} == {
                answer
            }
        assert found == in_python(text, ARROW)


@trials(500, 5000)
def test_any_text_gives_rows_or_a_refusal_that_says_where(trials):
    rng, answered, refusals = random.Random(1), 0, []
    pieces = [*"an01.e+-/()`'\" \n\0,=<>!é{}", " and ", " or ", "not ", " in ", " is ", "1e999"]
    with load(connection := sqlite3.connect(":memory:"), "?"):
        for _ in range(trials):
            text = list(condition(rng)[0])
            for _ in range(rng.randrange(3)):
                at = rng.randrange(len(text) + 1)
                text[at : at + rng.randrange(3)] = rng.choice(pieces)
            text = "".join(text)
            try:
                assert in_python(text, LISTS) == in_sql(text, connection, "sqlite"), text
                answered += 1
            except InputError as error:
                refusals.append((text, str(error)))
    for text, message in refusals:
        if place := re.search(r"at character (\d+)", message):
            assert 1 <= int(place[1]) <= len(text) + 1
        else:
            assert re.search(r"^Row \d+, column|^No cell of column|names no column", message)
    assert trials / 4 < answered < trials * 3 / 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age", "character 4: one of < <="),
        ("age = 3", "character 5: '=' has no meaning. A condition holds .* =="),
        ("a > 1 & b > 2", "character 7: '&' has no meaning"),
        ("a > 1 and", "character 10: a number, a column"),
        ("a == New York", "character 10: a comparison.* quotation marks around text"),
        ('a == "New', "character 6: .* between two quotation marks"),
        ('a < "03/04/2026"', 'character 5: text has no order.*"2026-03-31"'),
        ('a < "2026-02-30"', "character 5: text has no order"),
        ('a == ""', "character 6: .* is blank"),
        ('a + 1 == "x"', "character 1: only one column"),
        ("a is null", "character 6: the word blank"),
        ("a in 1, 2", "character 6: a list in brackets"),
        ("(a > 1", "character 1: this bracket is never closed"),
        ("1 < 2", "names no column"),
        ("(" * 900 + "a > 1", f"character {MOST_NESTING + 1}: .* deep"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_refused_with_its_place(text, message):
    with pytest.raises(InputError, match=message):
        chosen(text, LISTS)
