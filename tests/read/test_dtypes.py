"""Each pandas, Polars and Arrow type in each role gives the right counts or a clear error."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from policies import policy_of

import faircut
from faircut import InputError

# Every column holds a high value, a low one, the high one again, and a blank if it can.
BITS, TEXTS = [1, 0, 1, None], ["1", "0", "1", None]


def two(high, low):
    return [high, low, high, None]


DAYS = two(datetime.date(2026, 5, 2), datetime.date(2026, 5, 1))
MOMENTS = two(datetime.datetime(2026, 5, 1, 9), datetime.datetime(2026, 5, 1, 8))
SPANS = two(datetime.timedelta(2), datetime.timedelta(1))
TIMES = two(datetime.time(9), datetime.time(8))
DECIMALS = two(Decimal("1.00"), Decimal("0.00"))
WHOLE = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def encoded(chunk):
    return pa.array(chunk).dictionary_encode(null_encoding="encode")


ARROW_NUMBERS = {
    **{
        kind: pa.array(BITS).cast(kind) for kind in (*WHOLE, "bool", "float16", "float32", "double")
    },
    **{kind: pa.array(TEXTS).cast(kind) for kind in ("string", "large_string", "string_view")},
    **{kind: pa.array(TEXTS).cast(kind) for kind in ("binary", "large_binary", "binary_view")},
    **{
        f"decimal{bits}": pa.array(DECIMALS, getattr(pa, f"decimal{bits}")(5, 2))
        for bits in (32, 64, 128, 256)
    },
    "dictionary": pa.array(BITS).dictionary_encode(),
    "dictionaries": pa.chunked_array([encoded(TEXTS[:2]), encoded(TEXTS[2:])]),
    "dictionary of views": pa.array(TEXTS, pa.string_view()).dictionary_encode(),
}
ARROW_NAMES = {
    "date32": pa.array(DAYS),
    "date64": pa.array(DAYS, pa.date64()),
    "timestamp": pa.array(MOMENTS, pa.timestamp("ns")),
    "instant": pa.array(MOMENTS, pa.timestamp("s", "Asia/Tokyo")),
    "time": pa.array(TIMES),
    "duration": pa.array(SPANS),
    "uuid": pa.array(two(b"b" * 16, b"a" * 16), pa.uuid()),
}
ARROW_NEITHER = {
    "list": pa.array(two([1], [0])),
    "struct": pa.array(two({"a": 1}, {"a": 0})),
    "map": pa.array(two([("a", 1)], [("a", 0)]), pa.map_(pa.string(), pa.int8())),
}


def in_pandas(arrays):
    return {
        f"{kind}[pyarrow]": pd.Series(pd.arrays.ArrowExtensionArray(it))
        for kind, it in arrays.items()
    }


NULLABLE = [kind.title().replace("Uint", "UInt") for kind in WHOLE]
NUMBERS = {
    **ARROW_NUMBERS,
    "runs": pa.RunEndEncodedArray.from_arrays([1, 2, 3, 4], pa.array(BITS)),
    **in_pandas(ARROW_NUMBERS),
    **{f"pandas {kind}": pd.Series(BITS[:3], dtype=kind) for kind in (*WHOLE, "bool")},
    **{
        f"pandas {kind}": pd.Series(BITS, dtype=kind)
        for kind in (
            *NULLABLE,
            "boolean",
            "Float32",
            "Float64",
            "float16",
            "float32",
            "float64",
            "object",
            "category",
            "Sparse[float]",
        )
    },
    "pandas Sparse[int]": pd.Series(BITS[:3], dtype="Sparse[int]"),
    **{
        f"pandas {kind}": pd.Series(TEXTS, dtype=kind)
        for kind in ("str", "string[python]", "string[pyarrow]")
    },
    **{
        f"polars {kind}": pl.Series(BITS).cast(getattr(pl, kind))
        for kind in (
            *NULLABLE,
            "Int128",
            "UInt128",
            "Boolean",
            "Float16",
            "Float32",
            "Float64",
            "String",
        )
    },
    "polars Int128 with no blank": pl.Series(BITS[:3], dtype=pl.Int128),
    "polars UInt128 with no blank": pl.Series(BITS[:3], dtype=pl.UInt128),
    "polars Decimal": pl.Series(DECIMALS),
    "polars Binary": pl.Series(TEXTS).cast(pl.Binary),
    "polars Categorical": pl.Series(TEXTS, dtype=pl.Categorical),
    "polars Enum": pl.Series(TEXTS, dtype=pl.Enum(["1", "x", "0"])),
    "polars Object": pl.Series(BITS, dtype=pl.Object),
}
AGES = pd.Series([50, 20, 50, np.nan])
NAMES = {
    **ARROW_NAMES,
    **in_pandas(ARROW_NAMES),
    "pandas cut": pd.cut(AGES, [0, 30, 99]),
    "pandas qcut": pd.qcut(AGES, [0, 0.3, 1]),
    "pandas interval": pd.cut(AGES, [0.0, 30, 99]).astype("interval"),
    "pandas datetime": pd.Series(MOMENTS),
    "pandas instant": pd.Series(MOMENTS).dt.tz_localize("Asia/Tokyo"),
    "pandas timedelta": pd.Series(SPANS),
    "pandas period": pd.Series(MOMENTS).dt.to_period("h"),
    "pandas category of dates": pd.Series(MOMENTS).astype("category"),
    "pandas complex": pd.Series([2j, 1j, 2j]),
    **{f"polars {it[0]!r}": pl.Series(it) for it in (DAYS, MOMENTS, SPANS, TIMES)},
}
NEITHER = {
    **ARROW_NEITHER,
    **in_pandas(ARROW_NEITHER),
    "polars List": pl.Series(two([1], [0])),
    "polars Array": pl.Series(two([1], [0]), dtype=pl.Array(pl.Int8, 1)),
    "polars Struct": pl.Series(two({"a": 1}, {"a": 0})),
}
EVERY = NUMBERS | NAMES | NEITHER


def frame_of(column):
    others = {"s": [0.9] * len(column), "y": [1] * len(column)}
    if isinstance(column, pl.Series):
        return pl.DataFrame({"x": column, **others})
    return (pd.DataFrame if isinstance(column, pd.Series) else pa.table)({"x": column, **others})


def sizes(parts):
    return sorted(ladder.people.sum() for ladder in parts.values())


def tally(frame, **roles):
    return faircut.tally(frame, drop_missing=True, **roles)


def above_half(frame, role):
    ladder = tally(frame, **{role: "x"}).overall
    return ladder.people[:, ladder.score > 0.5].sum(), ladder.people.sum()


def profit(frame):
    options = {"label": "y", "score": "s", "payoff": "tp=x", "drop_missing": True}
    return faircut.audit(frame, threshold=0.5, **options).to_dict()["overall"]["profit"]["value"]


def applied(frame):
    known = frame[:3]
    decided = faircut.apply(policy_of(score="x", group=()), known)
    assert type(decided) is type(known)
    return np.asarray(decided["decision"]).tolist()


NUMBER_ROLES = [
    (lambda frame: above_half(frame, "score"), (2, 3)),
    (lambda frame: above_half(frame, "decision"), (2, 3)),
    (lambda frame: tally(frame, label="x", score="s").overall.people[:2, 0].tolist(), [1, 2]),
    (lambda frame: tally(frame, score="s", count="x").overall.people.sum(), 2),
    (lambda frame: tally(frame, score="s", weight="x").overall.people.sum(), 2),
    (lambda frame: sizes(tally(frame, score="s", group="x", bins="x=0.5").groups), [1, 2]),
    (profit, 2),
    (applied, [1, 0, 1]),
]


@pytest.mark.parametrize("kind", EVERY)
def test_as_a_number_or_a_result(kind):
    frame = frame_of(EVERY[kind])
    for role, expected in NUMBER_ROLES:
        if kind in NUMBERS:
            assert role(frame) == expected
        else:
            with pytest.raises(InputError, match="'x'"):
                role(frame)


@pytest.mark.parametrize("kind", EVERY)
def test_as_a_category_or_an_id(kind):
    frame = frame_of(EVERY[kind])
    if kind in NEITHER:
        for role in ("group", "given", "segment"):
            with pytest.raises(InputError, match="not a single value"):
                tally(frame, score="s", **{role: "x"})
        return
    for role in ("group", "given", "segment"):
        found = tally(frame, score="s", **{role: "x"}).by(["x"])
        assert sizes(found) == [1, 2]
    rules = {name: 0.5 if ladder.people.sum() == 2 else 1 for (name,), ladder in found.items()}
    decided = faircut.apply(policy_of(rules, score="s", group=["x"]), frame[:3])
    assert np.asarray(decided["decision"]).tolist() == [1, 0, 1]
    mixed = policy_of({"1": [(1, 0.5), (0, 0.5)]}, score="s", group=["y"], id="x")
    drawn = np.asarray(faircut.apply(mixed, frame[:3])["decision"])
    assert drawn[0] == drawn[2]


@pytest.mark.parametrize("kind", ["string_view", "binary_view", "runs"])
def test_rows_are_chosen_from_types_that_arrow_cannot_filter(kind):
    frame = pa.table({"x": EVERY[kind], "s": [0.9, 0.9, 0.1, 0.1]})
    assert sizes(tally(frame, score="s", group="x", where="s > 0.5").groups) == [1, 1]


@pytest.mark.parametrize("kind", [object, pl.String, pl.Categorical], ids=str)
def test_a_long_column_of_texts_is_counted_as_a_short_one_is(kind):
    """Most rows share their Python strings, and the last ones spell the same texts anew."""
    cells = ["north", "south", None] * 40_000 + ["".join(["nor", "th"]), "SOUTH ", "east"]
    column = np.array(cells, object) if kind is object else pl.Series(cells, dtype=kind)
    groups = faircut.tally(score=np.zeros(len(cells)), group=column).groups
    people = {name: ladder.people.sum() for (name,), ladder in groups.items()}
    assert people == {"east": 1, "north": 40_001, "south": 40_001}


@pytest.mark.parametrize("cell", [("a", "b"), ["a", "b"]])
def test_a_late_cell_of_several_values_is_refused_with_its_row(cell):
    cells = np.full(120_000, "a", object)
    cells[-1] = cell
    with pytest.raises(InputError, match=r"Row 119999.*not a single value"):
        faircut.tally(score=np.zeros(len(cells)), group=cells)


NUMPY = {
    "swapped bytes": np.array(BITS[:3], ">i4"),
    "texts of any length": np.array(TEXTS[:3], "T" if hasattr(np.dtypes, "StringDType") else "U"),
    "masked numbers": np.ma.array([1.0, 0, 1], mask=False),
    "masked moments": np.ma.array(np.array(MOMENTS[:3], "datetime64[ns]"), mask=False),
    "sparse": pd.Series(BITS[:3], dtype="Sparse[int]"),
    "categorical": pd.Categorical(np.float32([0.82, 0.25, 0.82])),
}


@pytest.mark.parametrize("kind", NUMPY)
def test_a_bare_array_is_a_group_and_an_id_among_chosen_rows(kind):
    rows = {"x": NUMPY[kind], "s": [0.9, 0.9, 0.1]}
    assert sizes(tally(rows, score="s", group="x").groups) == [1, 2]
    assert tally(rows, score="s", id="x", where="s > 0.5").rows.ids == 2


def test_masked_moments_are_named_as_moments():
    moments = np.ma.array(np.array(MOMENTS[:3], "datetime64[ns]"), mask=[False, True, False])
    assert list(faircut.tally(score=[1, 0, 1], group=moments).groups) == [("2026-05-01 09:00:00",)]


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical], ids=str)
def test_varied_texts_in_polars_are_numbers_dates_and_ids(kind):
    scores = (np.arange(3000) / 4000).tolist()
    moments = np.datetime64("2026-01-31T00:00") + np.arange(3000)
    rows = {"s": list(map(str, scores)), "when": moments.astype(str), "who": np.arange(3000)}
    frame = pl.DataFrame(rows).cast(pl.String).cast(kind)
    found = faircut.tally(frame, score="s", date="when", every="month", id="who")
    assert (found.overall.score.tolist(), found.rows.ids) == (scores, 3000)
    assert sizes(found.by(["when"])) == [1440, 1560]
