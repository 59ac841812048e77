"""Every way of reading gives the same figures, and shares that cannot be right are refused."""

from pathlib import Path

import numpy as np
import pytest
from shares import GROUPS, RACE, applicants, challengers, numbers
from sizes import read_in_batches, sum_batches

import faircut
from faircut import InputError

FROZEN = Path(__file__).parents[1] / "read" / "frozen" / "format-2-membership.tally"
COLUMNS = {"label": "good", "score": "score", "group": "sex", "membership": RACE}
DECIDED = {"decision": "approved", "membership": RACE}
# The frozen sample was counted from these rows, with the weight w.
ROWS = {
    "approved": [1, 1, 0, 0, 1],
    "a": [1, 0.5, 0.25, 0, None],
    "b": [0, 0.5, 0.75, 1, None],
    "w": [2, 1, 1, 2, 3],
}


@pytest.fixture(scope="module")
def rows():
    rows = applicants(2)
    rows.loc[:9, GROUPS] = np.nan
    return rows


@pytest.fixture(params=["by Python", "in batches", "summed"])
def file_of(request, monkeypatch, saved):
    if request.param != "by Python":
        read_in_batches(monkeypatch)
    if request.param == "summed":
        sum_batches(monkeypatch)
    return lambda rows: saved(rows.to_csv(index=False))


@pytest.mark.parametrize("people", [{}, {"weight": "w"}, {"count": "amount"}], ids=str)
def test_a_file_gives_the_figures_of_a_frame(rows, people, file_of):
    options = {**DECIDED, "label": "good", "group": "sex", **people}
    expected = faircut.audit(rows, **options).to_dict()
    assert expected["membership"]["unknown"] >= 10
    found = faircut.audit(file_of(rows), **options).to_dict()
    assert numbers(found) == pytest.approx(numbers(expected))


def test_a_challenge_reads_a_file_as_it_does_a_frame(file_of):
    rows = challengers(0, 400).round(4)
    options = {"label": "good", "score": "score", "threshold": 0.5, "challenger": "fairer"}
    options |= {"membership": RACE, "weight": "w", "validate": challengers(1, 400)}
    expected = numbers(faircut.challenge(rows, **options).to_dict())
    assert numbers(faircut.challenge(file_of(rows), **options).to_dict()) == pytest.approx(expected)


def test_saved_tallies_add_and_can_be_narrowed(rows, tmp_path):
    paths = [tmp_path / "first.tally", tmp_path / "second.tally"]
    for path, part in zip(paths, (rows[:200], rows[200:]), strict=True):
        faircut.tally(part, **COLUMNS, weight="w").save(path)
    for asked, counted in [
        ({}, COLUMNS),
        ({"membership": RACE}, {**COLUMNS, "group": None}),
        ({"group": "sex"}, {**COLUMNS, "membership": None}),
    ]:
        expected = faircut.audit(rows, **counted, weight="w")
        found = faircut.audit(paths, **asked)
        assert numbers(found.to_dict()) == pytest.approx(numbers(expected.to_dict()))


def test_the_frozen_sample_opens():
    found = faircut.impact(FROZEN).to_dict()["tables"][0]
    assert [(it["n"], it["selected"]) for it in found["rows"]] == [(2.75, 2.5), (3.25, 0.5)]
    assert found["unknown"] == 3
    fresh = faircut.impact(ROWS, decision="approved", membership="race=a,b", weight="w")
    assert found == fresh.to_dict()["tables"][0]


def test_arrays_and_a_frame_of_shares_are_taken(rows):
    expected = faircut.impact(rows, **DECIDED).to_dict()["tables"]
    found = faircut.impact(decision=rows.approved, membership={"race": rows[GROUPS]})
    assert found.to_dict()["tables"] == expected


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ((-0.1, 0.6, 0.5), "negative"),
        ((60, 30, 10), "divide percentages by 100"),
        ((0.6, 0.6, 0.1), "cannot add up to more than 1"),
        ((0.6, np.nan, 0.4), "blank in some of these columns"),
    ],
)
def test_impossible_shares_are_refused_with_their_line(rows, file_of, cells, words):
    rows = rows.copy()
    rows.loc[40, GROUPS] = cells
    with pytest.raises(InputError, match=words) as error:
        faircut.impact(file_of(rows), **DECIDED)
    assert "line 42" in str(error.value).lower()


@pytest.mark.parametrize("noise", [0, 0.001])
def test_probabilities_that_hardly_vary_are_refused(rows, noise):
    wobble = noise * np.sin(np.arange(len(rows)))
    flat = rows.assign(a=0.6 + wobble, b=0.3 - wobble, c=0.1)
    with pytest.raises(InputError, match="too flat to fit"):
        faircut.impact(flat, **DECIDED)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"given": "product"}, "cannot be combined with given"),
        ({"membership": {**RACE, "other": GROUPS}}, "one group column"),
        ({"membership": "race=a"}, "2 to 100 different columns"),
        ({"membership": "race=a,x"}, "no column"),
        ({"membership": "a,b,c"}, "NAME=COLUMNS"),
        ({"group": "a"}, "also read for another option"),
    ],
)
def test_options_that_cannot_work_are_refused_by_name(rows, options, words):
    with pytest.raises(InputError, match=f"(?i){words}"):
        faircut.impact(rows, **{**DECIDED, **options})
