"""The parser and the arithmetic of formulas, against Python's own, and then on each engine."""

import ast
import math
import operator
import random
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from policies import policy_of
from sql_cases import MOST_NESTING, MOST_OPERANDS
from trials import trials

import faircut
from faircut import InputError

ROWS = [(0.1, 3.0, -7.25), (1 / 3, 0.0, 1e-3), (2.0, 2.0, 12345.678), (-0.0, 7.0, 0.3)]
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def random_formula(rng, depth=3):
    def operand():
        sign = rng.choice(["", "", "", "-", "+", "--"])
        if depth and rng.random() < 0.3:
            return f"{sign}({random_formula(rng, depth - 1)})"
        return sign + rng.choice(["a", "b", "c", "1", "2", "0.1", ".7", "3e-2", repr(rng.random())])

    steps = [
        rng.choice(["", " "]) + rng.choice("+-*/") + operand() for _ in range(rng.randrange(4))
    ]
    return operand() + "".join(steps)


def by_python(text, row):
    """Python's grammar and floats. None stands for a division by zero."""

    def value(node):
        match node:
            case ast.BinOp(left, op, right):
                return OPERATORS[type(op)](value(left), value(right))
            case ast.UnaryOp(op, operand):
                return OPERATORS[type(op)](value(operand))
            case ast.Name(name):
                return row["abc".index(name)]
        return float(node.value)

    try:
        return value(ast.parse(text.strip(), mode="eval").body)
    except ZeroDivisionError:
        return None


def pinned(text):
    """Give a policy, rows and their decisions, which change if a value is off in its last bit.

    Each row comes twice. One threshold is its value, and the other is the next number above that.
    """
    rules, rows, decisions = {}, [], []
    for row in ROWS:
        value = by_python(text, row)
        for threshold, decision in [(value or 0, 1), (math.nextafter(value or 0, math.inf), 0)]:
            rules[str(len(rows))] = threshold
            rows.append((len(rows), *row))
            decisions.append(None if value is None else decision)
    return policy_of(rules, formula=text, segment=["i"]), rows, decisions


def predicted(policy, row):
    try:
        return policy.predict(dict(zip("iabc", row, strict=True)))[0]
    except InputError as error:
        if "divides by zero" not in str(error):
            raise
        return None


def formulas(count):
    rng = random.Random(0)
    return [text for _ in range(count) if set(text := random_formula(rng)) & set("abc")]


def test_random_formulas_give_pythons_value_to_the_last_bit():
    answers = []
    for text in formulas(400):
        policy, rows, decisions = pinned(text)
        assert [predicted(policy, row) for row in rows] == decisions, text
        answers += decisions
    assert 40 < answers.count(None) < len(answers) / 2


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "postgresql"])
def test_random_formulas_give_the_same_bits_in_sql(dialect, connection):
    policies, tables, wanted = zip(*map(pinned, formulas(150)), strict=True)
    with closing(connection):
        connection.execute("CREATE TEMPORARY TABLE t (i INTEGER, a FLOAT8, b FLOAT8, c FLOAT8)")
        slots = ", ".join(["%s" if dialect == "postgresql" else "?"] * 4)
        for row in tables[0]:
            connection.execute(f"INSERT INTO t VALUES ({slots})", row)
        for policy, decisions in zip(policies, wanted, strict=True):
            query = f"SELECT {policy.to_sql(dialect)} FROM t ORDER BY i"
            assert [decision for (decision,) in connection.execute(query).fetchall()] == decisions


def check_sql_against_predict(policy):
    """The SQL is written from the parsed formula, so it shows that parsing lost nothing."""
    sql = policy.to_sql("sqlite")
    names = sorted(set(re.findall(r"typeof\((`(?:[^`]|``)+`)\)", sql)))
    decisions = policy.predict({name[1:-1].replace("``", "`"): [1.5] for name in names})
    row = ", ".join(f"1.5 AS {name}" for name in names)
    with closing(sqlite3.connect(":memory:")) as connection:
        assert connection.execute(f"SELECT {sql} FROM (SELECT {row})").fetchone() == (decisions[0],)


@trials(600, 6000)
def test_any_text_gives_a_value_or_a_refusal_that_says_where(trials):
    rng = random.Random(1)
    pieces = [*"abc01.e+-*/()` \n\0^%,'é{}", "1e999", "1e308", "``", "__import__", "**", "\ud800"]
    parsed, refusals = 0, []
    for _ in range(trials):
        text = list(random_formula(rng, 2))
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(text) + 1)
            text[at : at + rng.randrange(2)] = rng.choice(pieces)
        text = "".join(text)
        try:
            policy = policy_of(formula=text)
            parsed += 1
            check_sql_against_predict(policy)
        except InputError as error:
            refusals.append((text, str(error)))
    for text, message in refusals:
        if place := re.search(r"at character (\d+)", message):
            assert 1 <= int(place[1]) <= len(text) + 1
        else:
            assert re.search("In that row|names no column|not valid Unicode|NUL", message)
    assert trials / 4 < parsed < trials * 5 / 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "character 1: a number, a column"),
        ("a +", "character 4: a number, a column"),
        ("a ** 2", "character 4: a number, a column"),
        ("a ^ 2", r"character 3: '\^' has no meaning"),
        ("0,5 * a", "character 2: ',' has no meaning"),
        ("2 * loan amount", "character 10: one of .* backticks"),
        ("log(a)", "character 4: one of"),
        ("2 * (a + b", "character 5: this bracket is never closed"),
        ("a + b)", "character 6: this bracket closes nothing"),
        ("a + `b", "character 5: this backtick is never closed"),
        ("a + ` `", "character 5: there is no name"),
        ("1e999 * a", "character 1: this number is too large"),
        ("(" * 5000 + "a", f"character {MOST_NESTING + 1}: .* more than {MOST_NESTING} deep"),
        ("+".join("a" * (MOST_OPERANDS + 1)), f"more than {MOST_OPERANDS} numbers and columns"),
        ("-" * 10_001, "limit of 10,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_refused_with_its_place(text, message):
    with pytest.raises(InputError, match=message):
        policy_of(formula=text)


@pytest.mark.parametrize("name", ["a", "loan.amount", "été", "a b", "a-b", "2", "`", "x``y"])
def test_any_name_can_be_written(name):
    policy = policy_of(formula=f"2 * `{name.replace('`', '``')}`")
    assert policy.predict({name: [0.2, 0.25]}).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "b", "message"),
    [
        ("1 / (a / b)", 0, r"Row 2: .* divides by zero at character 8\. .*'a' is 4, 'b' is 0\.$"),
        ("a * b", 1e308, "Row 2: the formula 'a . b' gives a result that is not a finite"),
        ("a / b", math.inf, "Row 2, column 'b': 'inf' is not a finite number"),
    ],
)
def test_the_first_row_without_a_value_is_named_and_a_blank_one_is_not(text, b, message):
    numbers = {"a": np.array([math.nan, 1, 4, 5]), "b": np.array([0, 1, b, b], dtype=float)}
    with pytest.raises(InputError, match=message):
        faircut.tally(numbers, score=text, drop_missing=True)
