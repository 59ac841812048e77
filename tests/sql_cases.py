"""Seeded synthetic tables on which exported SQL must decide every row as `predict` does."""

import random
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from string import ascii_lowercase

import numpy as np
from policies import policy_of

from faircut import InputError

MOST_NESTING, MOST_OPERANDS = 7, 500  # As in docs/limits.md.
MISSING_WORDS = ["na", "n/a", "n.a.", "<na>", "nan", "null", "\\n", ".", "._"]
MISSING_WORDS += [f".{letter}" for letter in ascii_lowercase]
SPREADSHEET_ERRORS = [
    *("#N/A", "#N/D", "#NV", "#DIV/0!", "#NAME?", "#GETTING_DATA", "#NULL!", "#NUM!", "#REF!"),
    *("#VALUE!", "#SPILL!", "#CALC!", "#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!"),
]
NAN, INF = float("nan"), float("inf")
ROWS = 240
AWKWARD = [
    "O'Brien",
    'say "hi"',
    "back\\slash\\",
    "`tick`",
    "${spark.app.name} $1 $$",
    "two\nlines",
    "50% -- off; /* x */",
    "a|b",
    "NaN",
    "NULL",
    "?",
    "tab\there",
]
WORLDWIDE = [
    "Québec",
    "Ångström",
    "Việt Hòa",
    "ΟΔΥΣΣΕΥΣ",
    "İstanbul",
    "Straße",
    "Краснодарский край",
    "서울",
    "ガラス",
    "\U00010400\U00010401",
    "kilo",
    "izmir",
]


@dataclass(eq=False)
class Case:
    """`columns` maps a name to its type and values; the score is first and any id is last."""

    policy: object
    columns: dict


@cache
def expected(case, fallback, method="predict", *, widened=False):
    """What the policy gives each row alone; None where it refuses. All engines share the answer."""
    columns = [
        [[v] if kind != "float" or v is None or widened else np.float32([v]) for v in values]
        for kind, values in case.columns.values()
    ]
    answers = []
    for cells in zip(*columns, strict=True):
        try:
            row = dict(zip(case.columns, cells, strict=True))
            answers.append(getattr(case.policy, method)(row, fallback=fallback)[0].item())
        except InputError:
            answers.append(None)
    return answers


def near(thresholds, kind):
    """Each threshold, its neighbours in the column's type, and what is no score at all."""
    if kind == "integer":
        return [int(t) + step for t in thresholds for step in (-1, 0, 1)] + [None]
    if kind == "decimal":
        steps = [0, Decimal("1e-16"), Decimal("-1e-16"), Decimal("0.1"), Decimal("-0.1")]
        return [round(Decimal(repr(t)) + step, 18) for t in thresholds for step in steps] + [None]
    if kind == "text":
        texts = [form.format(t) for t in thresholds for form in ("{!r}", " {!r} ", "{:.3e}")]
        return [*texts, "0", "+1", ".9", "", " ", "abc", "0.9x", "1_0", "nan", "inf", "1e999", None]
    cast = np.float32 if kind == "float" else np.float64
    values = [np.nextafter(cast(t), cast(to)) for t in thresholds for to in (-INF, t, INF)]
    values += [np.float32(t) for t in thresholds if abs(t) < 1e38]
    return [*map(float, values), 0.0, -0.0, 1.0, NAN, INF, -INF, None]


def respellings(name, rng):
    """Spellings of the name, and near misses that are other names."""
    forms = [name, name.upper(), name.lower(), name.swapcase()]
    forms += [unicodedata.normalize("NFD", form) for form in forms]
    forms.append("".join(unicodedata.normalize(rng.choice(["NFC", "NFD"]), c) for c in name))
    forms += [f" {name}\t", f"\u00a0{name}\u3000\n", f"\x1f{name}\x85"]
    return [*forms, name + "\u0301", name + "\u200b", name[:-1], name.replace(" ", "  ")]


def table(rng, rows=ROWS, **pools):
    return {
        name: (kind, rng.sample(pool * -(-rows // len(pool)), rows))
        for name, (kind, pool) in pools.items()
    }


def scores_case(kind, reverse):
    rng = random.Random(f"{kind}{reverse}")
    cuts = [0.82, 0.7, 0.1 + 0.2, 0.8199999928474426, 0.819999995, 1e-7, -2.5, 640.0]
    cuts += [rng.random() for _ in range(6)] + [round(rng.random(), 6) for _ in range(4)]
    if kind in ("double", "text"):
        cuts += [1.2345e-250, 1e23, 3.5e40]
    rules = {f"g{at}": cut for at, cut in enumerate([*cuts, INF, -INF])}
    rows = [
        (score, name)
        for name, cut in rules.items()
        for score in near([cut if abs(cut) < INF else 0.5], kind)
    ]
    scores, groups = map(list, zip(*rows, strict=True))
    policy = policy_of(rules, reverse=reverse)
    return Case(policy, {"score": (kind, scores), "group": ("text", groups)})


def single_case(threshold, kind, reverse):
    policy = policy_of(None, threshold, score="person", reverse=reverse)
    return Case(policy, {"person": (kind, near([0.82, 0.7], kind))})


def names_case(names, extra=(), score="score", group="group"):
    rng = random.Random(names[0])
    policy = policy_of(
        {name: (at % 3 + 1) / 4 for at, name in enumerate(names)},
        0.9,
        score=score,
        group=(group,),
        unknown=("Refusé", "#REF!"),
    )
    spellings = [form for name in names for form in respellings(name, rng)]
    spellings += [*extra, "", "  ", None, "REFUSÉ", "other", "#n/a", *SPREADSHEET_ERRORS]
    scores = [0.3, 0.6, 0.8, 0.95] * len(spellings)
    groups = [spelling for spelling in spellings for _ in range(4)]
    return Case(policy, {score: ("double", scores), group: ("text", groups)})


def typed_group_case(kind, values):
    names = ["7", "-3", "0", "2.5", "0.1", "1e-05", "10000000", "07", "8.0", "nan"]
    names = ["True", "false"] if kind == "boolean" else [*names, "9007199254740993"]
    policy = policy_of({name: (at + 1) / 12 for at, name in enumerate(names)}, 0.99)
    scores = [at / 12 for at in range(13)]
    groups = [value for value in [*values, None] for _ in scores]
    return Case(policy, {"score": ("double", scores * (len(values) + 1)), "group": (kind, groups)})


def bins_case(kind):
    edges = (0.7, 25.0, 40.1)
    ranges = ["under 0.7", "0.7 to under 25", "25 to under 40.1", "40.1 and over"]
    rules = {(sex, name): 0.2 * at + 0.1 for at, name in enumerate(ranges) for sex in ("f", "m|")}
    del rules["f", ranges[0]]
    unknown = ("-1", "99.9", "n/a")
    policy = policy_of(rules, 0.95, group=("sex", "age"), bins={"age": edges}, unknown=unknown)
    ages = near([*edges, -1.0, 99.9], kind) + (
        ["#N/A", *map(str.upper, MISSING_WORDS)] * (kind == "text")
    )
    pools = {
        "score": ("double", [0.2, 0.4, 0.6, 0.8, 0.99]),
        "sex": ("text", ["F", "m|", "M|", "f", "m", None]),
        "age": (kind, ages),
    }
    return Case(policy, table(random.Random(kind), 500, **pools))


def randomized_case(kind, ids, *, reverse=False, grouped=True):
    mixes = {
        "a": [(0.8, 0.3), (0.2, 0.7)],
        "b": [(INF, 0.25), (0.7, 1 / 3), (-INF, 5 / 12)],
        "c": 0.5,
    }
    rules, group = (mixes, ("group",)) if grouped else ({(): mixes["b"]}, ())
    policy = policy_of(rules, group=group, id="the id", seed=-41, reverse=reverse)
    pools = {
        "score": ("float", [*map(float, np.float32([0.1, 0.2, 0.5, 0.6, 0.7, 0.8])), None]),
        "group": ("text", ["a", "A", "b", "b", "c", "d"]),
        "the id": (kind, [*ids, None, None]),
    }
    return Case(policy, table(random.Random(kind), **pools))


def formula_case(kind):
    """Each segment's threshold is the exact value of one row, so a last digit would show."""
    rng = random.Random(kind)
    numbers = {"integer": [*range(-2, 12)], "text": ["0.5", " 7 ", "-1.25", "1e2", "3", "x"]}.get(
        kind, [*(round(rng.uniform(-9, 9), 4) for _ in range(12)), 7.0, 0.0]
    )
    if kind == "float":
        numbers = [*map(float, np.float32(numbers))]
    if kind == "decimal":
        numbers = [Decimal(repr(rng.uniform(1, 9))) for _ in numbers] + [Decimal(7)]
    pool = [*numbers, None, *[NAN, INF] * (kind == "double")]
    columns = table(rng, 120, a=(kind, pool), **{"b c": (kind, pool)})
    rules = {}
    for at, (a, b) in enumerate(zip(columns["a"][1], columns["b c"][1], strict=True)):
        with suppress(TypeError, ValueError, ZeroDivisionError):
            value = (0.1 * float(a) + float(b) / 3) / -(float(a) - 7) - 1 / 2
            if abs(value) < INF:
                rules[f"s{at}"] = float(np.nextafter(value, INF)) if at % 2 else value
    columns["product"] = "text", [f"S{at}" for at in range(120)]
    text = "(0.1 * a + `b c` / 3) / -(a - 7) - 1 / 2"
    return Case(policy_of(rules, 0.0, formula=text, segment=("product",)), columns)


def largest_formula_case(nested):
    """The SQL of a formula at the limits must still fit each engine's parser."""
    text = " + ".join(["0.004 * a"] * (MOST_OPERANDS // 2))
    if nested:
        text = "a - 1 / -(" * MOST_NESTING + "a + 9" + ")" * MOST_NESTING
    return Case(policy_of(None, 2.5, formula=text), {"a": ("integer", [1, 2, 3, 4, None])})


def boolean_formula_case():
    pools = {"a": ("double", [0.1, 0.4, 0.6, None]), "value": ("boolean", [True, False, None])}
    policy = policy_of(None, 0.5, formula="a + 0.25 * value")
    return Case(policy, table(random.Random(0), 60, **pools))


def binned_segments_case():
    rules = {"under 80": 0.3, "80 to under 95": 0.6}
    policy = policy_of(rules, 0.9, segment=("ltv",), bins={"ltv": (80.0, 95.0)})
    pools = {"score": ("double", [0.2, 0.3, 0.6, 0.9]), "ltv": ("integer", [79, 80, 94, 95, None])}
    return Case(policy, table(random.Random(0), 60, **pools))


def many_groups_case():
    rules = {f"zone {at}": (at % 97) / 97 for at in range(1000)}
    pools = {"score": ("double", [at / 10 for at in range(10)]), "group": ("text", [*rules, "x"])}
    return Case(policy_of(rules), table(random.Random(0), **pools))


_KINDS = ("double", "float", "decimal", "integer", "text")
_WHOLE = [*range(-3, 40), 10**7, 123456789012, 10**15 - 1]
_FRACTIONS = [7.0, -3.0, 0.0, -0.0, 2.5, 0.1, 1e-5, 1e7, 8.0, 7.5, NAN]
_ODD_CODINGS = ["\u212bngström", "\u212aILO", "Viê\u0323t Hòa", "Vie\u0302\u0323t Ho\u0340a"]


def probabilities_case(kind, rules=None, **keys):
    scores = [*near([-1e-6, 0.0, 0.5, 1.0, 1.000001], kind), -1.0, 64.0]
    pools = {"score": (kind, scores), "group": ("text", ["a", "b"]), "amount": ("integer", [1, 9])}
    policy = policy_of(rules, format=3, probabilities=True, **keys)
    return Case(policy, table(random.Random(kind), **pools))


_BUILDERS = {
    "float probabilities": lambda: probabilities_case("float"),
    "probabilities by group": lambda: probabilities_case("double", {"a": 0.5, "b": 0.1}),
    "probabilities of a value": lambda: probabilities_case(
        "double",
        formula="amount * score",
        rank_by="value",
        columns={"score": "value", "group": [], "probability": "score"},
    ),
    **{f"{k} scores": lambda k=k: scores_case(k, False) for k in _KINDS},
    **{f"{k} scores reversed": lambda k=k: scores_case(k, True) for k in _KINDS[:2]},
    "single": lambda: single_case(0.82, "float", False),
    "single reversed": lambda: single_case(0.7, "double", True),
    "everybody": lambda: single_case(-INF, "double", False),
    "awkward names": lambda: names_case(AWKWARD, score="s\"c`o're\\", group="${x} a.b\n g;--"),
    "worldwide names": lambda: names_case(WORLDWIDE, [*_ODD_CODINGS, "İZMİR", "οδυσσευς"]),
    "one accent": lambda: names_case(["Été"], score="name", group="step"),
    "integer groups": lambda: typed_group_case("integer", [7, -3, 0, 8, 2**53, 2**53 + 1]),
    "double groups": lambda: typed_group_case("double", _FRACTIONS),
    "float groups": lambda: typed_group_case("float", [*map(float, np.float32(_FRACTIONS))]),
    "decimal groups": lambda: typed_group_case(
        "decimal", [*map(Decimal, ["7", "0", "2.5", "0.00001", "8", 2**53, 2**53 + 1])]
    ),
    "numbers as text": lambda: typed_group_case("text", ["7", "7.0", "07", "8", "8.0", "NAN"]),
    "boolean groups": lambda: typed_group_case("boolean", [True, False]),
    **{f"{k} bins": lambda k=k: bins_case(k) for k in _KINDS},
    **{f"{k} formula": lambda k=k: formula_case(k) for k in _KINDS},
    "boolean formula": boolean_formula_case,
    "longest formula": lambda: largest_formula_case(False),
    "deepest formula": lambda: largest_formula_case(True),
    "binned segments": binned_segments_case,
    "many groups": many_groups_case,
}
_RANDOMIZED = {
    "integer ids": lambda: randomized_case("integer", [*_WHOLE, 2**63 - 1]),
    "double ids": lambda: randomized_case("double", [*map(float, _WHOLE), NAN], reverse=True),
    "decimal ids": lambda: randomized_case("decimal", [*map(Decimal, [*_WHOLE, 10**19 + 1])]),
    "text ids": lambda: randomized_case(
        "text",
        [
            *AWKWARD,
            *WORLDWIDE,
            "007",
            "7.0",
            "0",
            "000",
            "0.0",
            "00.0.0",
            "0A0",
            " 7\u00a0",
            "Ab",
            "aB",
            "",
            " ",
            "#N/A",
        ],
    ),
    "one mix for all": lambda: randomized_case("integer", _WHOLE, grouped=False),
}
DETERMINISTIC = list(_BUILDERS)
ALL = [*_BUILDERS, *_RANDOMIZED]


@cache
def case_named(name):
    return (_BUILDERS | _RANDOMIZED)[name]()


def assert_same(case, got, wanted):
    rows = zip(*(values for _, values in case.columns.values()), strict=True)
    answers = zip(rows, got, wanted, strict=True)
    assert [answer for answer in answers if answer[1] != answer[2]][:5] == []
    assert len(set(wanted)) > 1
