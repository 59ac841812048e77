"""Segments and periods split a tally alike on every engine, in a file and in a sum."""

from collections import Counter

import duckdb
import numpy as np
import pandas as pd
import pytest
from sizes import set_limits

import faircut

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "y": RNG.integers(2, size=600),
        "s": RNG.integers(20, size=600) / 20,
        "g": RNG.choice(["a", "b", None], 600),
        "site": RNG.choice(["x", "y"], 600),
        "term": RNG.choice([*range(12, 42), None], 600).astype(float),
        "month": RNG.choice(["m2", "m10"], 600),
    }
)
COLUMNS = {
    "label": "y",
    "score": "s",
    "group": "g",
    "given": "site",
    "segment": "term",
    "date": "month",
}


def sizes(parts):
    return {key: part.overall.people.sum() for key, part in parts.items()}


@pytest.mark.parametrize("way", ["frame", "fetched", "summed", "saved", "added"])
def test_each_segment_and_period_holds_its_own_rows(way, monkeypatch, tmp_path):
    def count(data):
        return faircut.tally(data, **COLUMNS)

    if way == "summed":
        set_limits(monkeypatch, EXACT_ROWS=10)
    tally = count(duckdb.from_df(PEOPLE) if way in ("fetched", "summed") else PEOPLE)
    if way == "saved":
        tally.save(tmp_path / "t.tally")
        assert (tmp_path / "t.tally").read_bytes().startswith(b"faircut tally 3\n")
        tally = count(tmp_path / "t.tally")
    if way == "added":
        tally = count(PEOPLE[:500]) + count(PEOPLE[500:].assign(month=PEOPLE.month.str.upper()))
    terms = Counter((None if np.isnan(term) else f"{term:.0f}",) for term in PEOPLE.term)
    assert sizes(tally.segments()) == terms
    assert list(tally.segments()) == [*((str(term),) for term in range(12, 42)), (None,)]
    assert list(tally.periods()) == [("m2",), ("m10",)]
    assert sizes(tally.periods()) == Counter(zip(PEOPLE.month))
    assert sizes(tally.strata()) == Counter(zip(PEOPLE.site))


def test_a_segment_is_cut_only_where_bins_say():
    options = {"label": "y", "score": "s", "group": "g", "given": "term", "segment": "term"}
    assert len(faircut.tally(PEOPLE, **options).segments()) == 31
    cut = faircut.tally(PEOPLE, **options, bins={"term": [20]})
    assert list(cut.segments()) == [("under 20",), ("20 and over",), (None,)]


@pytest.mark.parametrize(
    ("segment", "message"),
    [
        ("G", "'G' is a group, so it cannot be a segment="),
        ("y", "segment= reads the outcome 'y'"),
        ("id", "too many segments in 'id'"),
        (["term", "Term"], "names a column twice"),
    ],
)
def test_what_cannot_be_a_segment_is_refused(segment, message):
    with pytest.raises(faircut.InputError, match=message):
        faircut.tally(
            PEOPLE.assign(id=range(600)), label="y", score="s", group="g", segment=segment
        )
