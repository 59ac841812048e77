"""Programs written against the release keep working: today's code repeats its recorded results.

Keys, columns and files may be added, and floats may differ by a billionth. Text that is written
for people is not compared, and nor are the notes or the wording of reasons in the JSON.
"""

import json
import lzma
import math
from fnmatch import fnmatchcase
from functools import cache

import pytest
from released.cases import CASES
from released.corrected import CORRECTED
from released.data import write_inputs
from released.record import RECORD, outcome, promised

pytestmark = pytest.mark.xdist_group("released")


def differences(old, new, path=()):
    """Each place where `new` lost or changed something of `old`, as (path, old, new)."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new.get(key, "<missing>"), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for position, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, (*path, str(position)))
    elif not same(old, new):
        yield "/".join(path), old, new


def same(old, new):
    # A sum of weights is written as an integer if it happens to round to one.
    if {type(old), type(new)} in ({float}, {int, float}):
        # The absolute tolerance is for the rounding noise of a difference that is really zero.
        both_nan = math.isnan(old) and math.isnan(new)
        return both_nan or math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-15)
    return old == new and isinstance(old, bool) == isinstance(new, bool)


@pytest.fixture(scope="module")
def record():
    return json.loads(lzma.decompress(RECORD.read_bytes()))


@pytest.fixture(scope="module")
def changes(record, tmp_path_factory):
    inputs, scratch = tmp_path_factory.mktemp("inputs"), tmp_path_factory.mktemp("cases")
    write_inputs(inputs)
    return cache(
        lambda name: list(differences(record[name], outcome(name, inputs, scratch / name)))
    )


@pytest.mark.parametrize("name", CASES)
def test_a_case_gives_what_the_release_gave(changes, name):
    excused = [paths for cases, paths, _ in CORRECTED if fnmatchcase(CASES[name].name, cases)]
    unexplained = [
        f"{path}\n  was {old!r:.900}\n  now {new!r:.900}"
        for path, old, new in changes(name)
        if not any(fnmatchcase(path, pattern) for pattern in excused)
    ]
    if unexplained:
        summary = f"{len(unexplained)} differences. List only corrections in corrected.py."
        pytest.fail("\n".join([summary, *unexplained[:12]]), pytrace=False)


def test_every_correction_matches_a_difference(changes):
    for cases, paths, reason in CORRECTED:
        names = (name for name, case in CASES.items() if fnmatchcase(case.name, cases))
        changed = (path for name in names for path, _, _ in changes(name))
        assert any(fnmatchcase(path, paths) for path in changed), reason


def test_the_record_holds_every_case_and_every_kind_of_exit(record):
    assert list(record) == list(CASES)
    assert {case["exit"] for case in record.values() if "exit" in case} == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("old", "new", "paths"),
    [
        ({"a": [1.0, {"b": 2}]}, {"a": [1 + 1e-12, {"b": 2, "c": 3}], "d": 4}, []),
        ({"a": [1.0, 1e-12]}, {"a": [1 + 1e-8, 2e-12]}, ["a/0", "a/1"]),
        ({"a": None, "b": None, "c": True}, {"b": 0, "c": 1}, ["a", "b", "c"]),
        ({"notes": ["x"], "reason": "It is 0."}, {"notes": [], "reason": "It is none."}, []),
        (
            [{"reason": "unclear"}, {"reason": "It is 0."}],
            [{"reason": "x"}, {}],
            ["0/reason", "1/reason"],
        ),
    ],
)
def test_only_additions_rounding_and_wording_are_let_through(old, new, paths):
    assert [path for path, _, _ in differences(promised(old), promised(new))] == paths
