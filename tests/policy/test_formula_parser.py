"""The parser and the arithmetic of formulas, against Python's own, and then on each engine."""

import ast
import math
import operator
import random
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pytest

from faircut.core.errors import InputError
from faircut.core.formula import MOST_NESTING, MOST_OPERANDS, parse_formula, quoted_name
from faircut.policy.sql.arithmetic import formula_sql
from faircut.policy.sql.expression import DIALECTS
from faircut.values.formulas import evaluate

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


def by_numpy(text, row):
    try:
        return evaluate(parse_formula(text), dict(zip("abc", np.array([row]).T, strict=True)))[0]
    except InputError as error:
        if "divides by zero" not in str(error):
            raise
        return None


def formulas(count):
    rng = random.Random(0)
    return [text for _ in range(count) if set(text := random_formula(rng)) & set("abc")]


def test_random_formulas_give_pythons_value_to_the_last_bit():
    answers = [(by_numpy(f, row), by_python(f, row)) for f in formulas(400) for row in ROWS]
    assert [pair for pair in answers if pair[0] != pair[1]] == []
    assert 20 < sum(wanted is None for _, wanted in answers) < len(answers) / 2


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "postgresql"])
def test_random_formulas_give_the_same_bits_in_sql(dialect, request):
    sql = DIALECTS[dialect]
    if dialect == "postgresql":
        connection = request.getfixturevalue("postgres")
    else:
        connection = duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")
    texts = formulas(150)
    selected = [formula_sql(sql, parse_formula(f), {name: name for name in "abc"}) for f in texts]
    with closing(connection):
        connection.execute("CREATE TEMPORARY TABLE t (i INTEGER, a FLOAT8, b FLOAT8, c FLOAT8)")
        slots = ", ".join(["%s" if dialect == "postgresql" else "?"] * 4)
        for at, row in enumerate(ROWS):
            connection.execute(f"INSERT INTO t VALUES ({slots})", (at, *row))
        got = connection.execute(f"SELECT {', '.join(selected)} FROM t ORDER BY i").fetchall()
    assert got == [tuple(by_python(text, row) for text in texts) for row in ROWS]


def test_any_text_gives_a_value_or_a_refusal_that_says_where():
    rng = random.Random(1)
    pieces = [*"abc01.e+-*/()` \n\0^%,'é{}", "1e999", "1e308", "``", "__import__", "**", "\ud800"]
    parsed = 0
    for _ in range(6000):
        text = list(random_formula(rng, 2))
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(text) + 1)
            text[at : at + rng.randrange(2)] = rng.choice(pieces)
        text = "".join(text)
        try:
            formula = parse_formula(text)
            parsed += 1
            again = parse_formula(formula.written(repr, quoted_name))
            assert again.written(repr, quoted_name) == formula.written(repr, quoted_name)
            if formula.columns:
                numbers = dict.fromkeys(formula.columns, np.array([1.5]))
                assert math.isfinite(evaluate(formula, numbers)[0])
        except InputError as error:
            message = error.args[0]
            assert "In that row" in message or (1 <= message.values["position"] <= len(text) + 1)
    assert 2000 < parsed < 5000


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
        parse_formula(text)


@pytest.mark.parametrize("name", ["a", "loan.amount", "été", "a b", "a-b", "2", "`", "x``y"])
def test_any_name_can_be_written(name):
    assert list(parse_formula(f"2 * {quoted_name(name)}").columns) == [name]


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
        evaluate(parse_formula(text), numbers)
