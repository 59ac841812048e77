"""Seeded damage to tables: a result or faircut's own error, and the same by every route."""

import json
import random

import pytest
from policies import policy_of
from sizes import set_limits
from tables import FILES, loans
from trials import trials

import faircut
from faircut import FaircutError

OPTIONS = {"label": "y", "score": "s", "group": ["g", "age"], "bins": "age=40", "weight": "amount"}
PIECES = [
    *'",;\t\n\r #%-.0189eE\0\\{}[]:\u00a0\ufeff\u0661',
    *["\r\n", '""', "nan", "inf", "1e999", "#N/A", "null", "true", "1,234", "1.234", "=1+1"],
]
CELLS = [
    *PIECES,
    None,
    "",
    True,
    -1,
    2,
    0.5,
    1e300,
    -0.0,
    float("nan"),
    2**70,
    [1],
    {"a": 1},
    b"\xff",
]


def outcome(data, **more):
    try:
        return json.dumps(faircut.audit(data, **OPTIONS, **more).to_dict(), allow_nan=False)
    except FaircutError:
        return None


def damaged(content, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content))
        piece = chance.choice([b"", b"\xff", *(text.encode() for text in PIECES)])
        content = content[:at] + piece + content[at + chance.choice([0, 0, 1, 4]) :]
    return content


@pytest.mark.parametrize("kind", ["csv", "json lines"])
@trials(40, 400)
def test_a_damaged_file_is_read_alike_at_every_size(kind, trials, tmp_path, saved, monkeypatch):
    content = FILES[kind](loans(8), tmp_path / "clean").read_bytes()
    chance, results = random.Random(0), 0
    for _ in range(trials):
        path = saved(damaged(content, chance))
        by_python = outcome(path)
        with monkeypatch.context() as patch:
            set_limits(patch, SMALL_BYTES=-1)
            assert outcome(path) == by_python, path.read_bytes()
            set_limits(patch, BLOCK_CHARACTERS=50)
            assert outcome(path) == by_python, path.read_bytes()
        results += by_python is not None
    assert (0.05 if kind == "csv" else 0) < results / trials < 0.95


@pytest.mark.parametrize("kind", ["csv", "gzip", "json lines", "xlsx", "parquet"])
@trials(20, 100)
def test_a_damaged_file_is_read_or_refused(kind, trials, tmp_path, saved):
    content = FILES[kind](loans(8), tmp_path / "clean").read_bytes()
    policy = policy_of({"NA": [(0.8, 0.5), (0.2, 0.5)]}, score="s", group=["g"], id="id")
    chance, refused = random.Random(1), 0
    for _ in range(trials):
        path = saved(damaged(content, chance))
        outcome(path, drop_missing=True)
        try:
            faircut.apply(policy, path, out=tmp_path / "out.csv", fallback=True)
        except FaircutError:
            refused += 1
    assert refused > trials / 10


@trials(80, 400)
def test_odd_cells_in_memory_are_read_or_refused(trials):
    chance, results = random.Random(2), 0
    for _ in range(trials):
        columns = loans(8)
        for _ in range(chance.randint(1, 2)):
            columns[chance.choice(list(columns))][chance.randrange(8)] = chance.choice(CELLS)
        results += outcome(columns, drop_missing=chance.random() < 0.5) is not None
    assert 0.1 < results / trials < 0.9


@pytest.mark.parametrize("role", ["count", "weight"])
def test_weights_of_any_size_give_finite_figures(role):
    chance = random.Random(3)
    for _ in range(60):
        columns = loans(8, chance.randrange(100))
        columns["w"] = chance.choices([1e-50, 1e-20, 1e-3, 0, 1, 1e15], k=8)
        asked = {"label": "y", "score": "s", "group": "g", role: "w", "payoff": "tp=amount"}
        json.dumps(faircut.audit(columns, threshold=0.5, **asked).to_dict(), allow_nan=False)
    with pytest.raises(FaircutError, match="under the limit"):
        faircut.audit(decision=[1], **{role: [1e-60]})
