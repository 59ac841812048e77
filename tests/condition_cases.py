"""Random conditions on awkward cells, each with its answers as a person would work them out."""

import datetime
import operator
import random
import re

import numpy as np
import pyarrow as pa

ROWS = 60
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
DAYS = [datetime.date(2025, 12, 31), datetime.date(2026, 1, 1), datetime.date(2026, 2, 28)]
# Each column has its type, and pairs of a cell and what it means. None means a blank.
COLUMNS = {
    "a": ("double", [(0.1, 0.1), (0.7, 0.7), (-3.0, -3), (0.0, 0), (None, None), (np.nan, None)]),
    "n": ("int64", [(0, 0), (7, 7), (-3, -3), (None, None), (-999, None)]),
    "f": ("float", [(0.1, 0.1), (0.7, 0.7), (7.0, 7), (None, None)]),
    "w": ("string", [("7", 7), (" 0.70 ", 0.7), ("NA", None), ("", None), ("-999", None)]),
    "t": (
        "string",
        [
            *[(cell, "café") for cell in ("Café", " CAFÉ\t", "cafe\u0301")],
            *[("cafe", "cafe"), ("it's", "it's"), ("007", "007"), ("7", "7"), ("7.0", "7")],
            *[(" ", None), (None, None), ("Exempt", None)],
        ],
    ),
    "d": ("date32", [*((day, day) for day in DAYS), (None, None)]),
    "m": ("timestamp[us]", [(datetime.datetime(*day.timetuple()[:3], 23), day) for day in DAYS]),
    "s": ("string", [*((f"{day}T10:30:00", day) for day in DAYS), ("NA", None), (None, None)]),
}
MISSING = ("-999", "t=exempt")
TEXTS = {'"CAFÉ"': "café", "'it''s'": "it's", '"007"': "007", "' 7 '": "7", '"none"': "none"}
_PICKS = {name: random.Random(name).choices(pairs, k=ROWS) for name, (_, pairs) in COLUMNS.items()}
MEANT = [{name: picks[row][1] for name, picks in _PICKS.items()} for row in range(ROWS)]
CELLS = {name: [cell for cell, _ in picks] for name, picks in _PICKS.items()}


def table():
    return pa.table({name: pa.array(CELLS[name], kind) for name, (kind, _) in COLUMNS.items()})


def missing_for(text):
    """An entry may name only a column that is in use."""
    return MISSING if re.search(r"\bt\b", text) else MISSING[:1]


def _each(function, *names):
    return [
        None if None in (cells := [row[name] for name in names]) else function(*cells)
        for row in MEANT
    ]


def _test(rng):
    sign, compare = rng.choice(list(COMPARISONS.items()))
    name, number = rng.choice("anfw"), rng.choice([0, 0.1, 0.7, 7, -3])
    dated, day = rng.choice("dms"), rng.choice(DAYS)
    one, two = rng.sample(list(TEXTS), 2)
    blank = rng.choice(list(COLUMNS))
    return rng.choice(
        [
            (f"{name} {sign} {number}", _each(lambda x: compare(x, number), name)),
            (f"{number}{sign}`{name}`", _each(lambda x: compare(number, x), name)),
            (f"0 < {name} <= 0.7", _each(lambda x: 0 < x <= 0.7, name)),
            (f"{name} not in (7, -3)", _each(lambda x: x not in (7, -3), name)),
            (
                f"(w + 1) / n {sign} a",
                _each(lambda w, n, a: compare((w + 1) / n, a) if n else None, *"wna"),
            ),
            (f"t != {one}", _each(lambda t: t != TEXTS[one], "t")),
            (f"t IN ({one}, {two})", _each(lambda t: t in (TEXTS[one], TEXTS[two]), "t")),
            (f'{name} == "7"', _each(lambda x: x == 7, name)) if name in "af" else None,
            (f'{dated} {sign} "{day}"', _each(lambda x: compare(x, day), dated)),
            (f"{blank} is blank", [row[blank] is None for row in MEANT]),
            (f"{blank} is not blank", [row[blank] is not None for row in MEANT]),
        ]
    ) or _test(rng)


def _joined(deciding, parts):
    rows = zip(*(answers for _, answers in parts), strict=True)
    answers = [
        deciding if deciding in row else None if None in row else not deciding for row in rows
    ]
    return (" or " if deciding else " and ").join(text for text, _ in parts), answers


def condition(rng, depth=1):
    def single():
        text, answers = _test(rng)
        if depth and rng.random() < 0.3:
            text, answers = condition(rng, depth - 1)
            text = f"({text})"
        if rng.random() < 0.2:
            return f"not {text}", [None if answer is None else not answer for answer in answers]
        return text, answers

    def both():
        return _joined(False, [single() for _ in range(rng.choice([1, 1, 2]))])

    return _joined(True, [both() for _ in range(rng.choice([1, 1, 2]))])


def conditions(count):
    rng = random.Random(0)
    return [condition(rng) for _ in range(count)]
