"""Each shortcut for long columns and ladders gives what the plain way gives."""

import enum
import gc
import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.spatial import ConvexHull
from scipy.stats import ks_2samp
from shares import GROUPS, RACE, applicants
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

import faircut
from faircut.core import arrays
from faircut.core.counts import ladder
from faircut.core.counts.packed import KeyCodes, PackedLadders
from faircut.core.spelling import fold, surely_differ
from faircut.decide.cuts import convex_hull
from faircut.measure import calibration, figures, ranking
from faircut.read import counts
from faircut.values.categories import read_categories
from faircut.values.cells import CellError, Distinct, combine, distinct
from faircut.values.numbers import Notation, number_or_none

SCORES = {
    "probabilities": lambda score: score,
    "negative": lambda score: score - 2,
    "both signs": lambda score: score - 0.5,
    "worse than chance": lambda score: 1 - score,
}


def people(seed, shape, rows=900):
    """Synthetic. With an odd seed, some scores occur in two groups."""
    random = np.random.default_rng(seed)
    score, group = random.beta(2, 2, rows), np.arange(rows) % 3
    if seed % 2:
        score[1:30:3] = score[0:30:3]
    label = random.random(rows) < score ** (1 + group)
    return {"label": label, "score": SCORES[shape](score), "group": group}


def both_ways(monkeypatch, work):
    monkeypatch.setattr(ranking, "_PIECE", 128)
    monkeypatch.setattr(ranking, "_SHORT_ROW", 0)
    for name, levels in {"_BLOCK": 8, "_PIECE": 64, "_LONG_LADDER": 299}.items():
        monkeypatch.setattr(calibration, name, levels)
    monkeypatch.setattr(ladder, "LONG_LADDER", 10**9)
    plain = work()
    monkeypatch.setattr(ladder, "LONG_LADDER", 1)
    monkeypatch.setattr(arrays.pieces, "__defaults__", (64,))
    return plain, work()


@pytest.mark.parametrize("shape", SCORES)
@pytest.mark.parametrize(("seed", "reverse"), [(0, False), (1, False), (2, True), (3, True)])
def test_an_audit_of_individuals_is_that_of_counts(monkeypatch, seed, reverse, shape):
    data = people(seed, shape)
    options = {"reverse": reverse, "threshold": float(np.median(data["score"]))}
    monkeypatch.setattr(ranking, "CACHED_ELEMENTS", 500)
    monkeypatch.setattr(ranking, "MOST_GROUPS", seed % 2 * 1_000)
    batched = faircut.audit(**data, **options)
    plain, fast = both_ways(monkeypatch, lambda: faircut.audit(**data, **options))
    assert batched.to_metrics() == pytest.approx(plain.to_metrics(), rel=1e-9, abs=1e-12)
    assert all(one.outcomes is not None for one in fast._tally.ladders.values())
    assert fast.to_metrics() == pytest.approx(plain.to_metrics(), rel=1e-9, abs=1e-12)
    label, score = data["label"], data["score"] * (-1 if reverse else 1)
    found = {name: it["value"] for name, it in fast.to_dict()["overall"]["metrics"].items()}
    assert found["auc"] == pytest.approx(roc_auc_score(label, score))
    assert found["average_precision"] == pytest.approx(average_precision_score(label, score))
    assert found["ks"] == pytest.approx(ks_2samp(score[label], score[~label]).statistic)
    if "brier" in found:
        assert found["brier"] == pytest.approx(brier_score_loss(label, score + reverse))


@pytest.mark.parametrize("kind", ["no ties", "probabilities", "overlapping", "blanks"])
def test_products_of_shares_that_are_not_stored_are_those_that_are(monkeypatch, tmp_path, kind):
    rows = applicants(0, 400).assign(score=np.random.default_rng(0).random(400))
    if kind != "no ties":
        rows.loc[:70, "score"] = rows.score.round(1)
    if kind == "overlapping":
        rows[GROUPS] = (rows[GROUPS] > 0.3) * 1
    elif kind == "blanks":
        rows["good"] = rows.good.where(rows.amount > 1)
    options = {"label": "good", "score": "score", "membership": RACE, "group": "sex"}

    def found():
        faircut.tally(rows, **options).save(tmp_path / "saved.tally")
        best = faircut.optimize(rows.dropna(), **options, require="race:impact_ratio=0.5", folds=2)
        audits = faircut.audit(rows, **options), faircut.audit(tmp_path / "saved.tally")
        return [result.to_metrics() for result in (best, *audits)]

    stored = found()
    monkeypatch.setattr(counts, "_LEVELS_WORTH_FACTORS", 0)
    monkeypatch.setattr(ladder, "LONG_LADDER", 1)
    assert isinstance(faircut.tally(rows, **options).packed.levels.sums, ladder.WithProducts)
    assert found() == [pytest.approx(own, rel=1e-7, abs=1e-10) for own in stored]


@pytest.mark.parametrize("extra", ["nothing", "weights", "money", "blanks"])
def test_the_groups_of_many_strata_are_those_that_would_be_made_at_once(monkeypatch, extra):
    data = people(0, "probabilities", rows=300) | {"given": [f"s{at % 40}" for at in range(300)]}
    data |= {
        "weights": {"weight": 1 + data["score"]},
        "money": {"payoff": "tp=1,fp=-2"},
        "blanks": {"label": np.where(np.arange(300) % 7, data["label"], np.nan)},
    }.get(extra, {})
    at_once = faircut.audit(**data)
    monkeypatch.setattr(figures, "_MANY_ROWS", 0)
    later = pickle.loads(pickle.dumps(faircut.audit(**data)))
    assert repr(later.to_dict()) == repr(json.loads(json.dumps(at_once.to_dict())))
    assert gc.isenabled()
    assert later.strata == at_once.strata
    groups, expected = later.strata[3].groups, at_once.strata[3].groups
    assert (len(groups), groups[-1], repr(groups)) == (3, expected[-1], repr(expected))


@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_policy_for_individuals_is_that_for_counts(monkeypatch, strategy, reverse):
    data = people(1, "worse than chance" if reverse else "probabilities")
    options = {"require": "demographic_parity=0.1", "capacity": 0.3, "folds": 0, "reverse": reverse}
    plain, fast = both_ways(
        monkeypatch, lambda: faircut.optimize(**data, **options, strategy=strategy).policy.to_dict()
    )
    assert fast == plain


@pytest.mark.parametrize("level", [(2, 0), (1, 1), (0.5, 0.5), (0, 0.5), (1, 1e-9), (1e-9, 1)])
def test_one_level_of_another_size_keeps_a_ladder_on_the_plain_path(level):
    counts = np.eye(2)[np.arange(ladder.LONG_LADDER) % 2].T
    score = np.arange(counts.shape[1], dtype=float)
    assert ladder.Ladder(score, {ladder.PEOPLE: counts}).outcomes is not None
    counts[:, -1] = level
    assert ladder.Ladder(score, {ladder.PEOPLE: counts}).outcomes is None


@pytest.mark.parametrize("seed", range(12))
def test_the_hull_of_a_long_path_has_the_area_that_qhull_finds(seed):
    random, size = np.random.default_rng(seed), 90_000 + seed
    chance = [np.linspace(1, 0, size), 0.5, np.sin(np.linspace(0, 9, size)) ** 2][seed % 3]
    weight = random.lognormal(0, 2, size) * (random.random(size) < 0.9) if seed % 2 else 1.0
    positive = random.random(size) < chance
    path = np.cumsum([np.r_[0, weight * positive], np.r_[0, weight * ~positive]], axis=1)
    corners = path[:, convex_hull(*path)]
    assert ConvexHull(corners.T).volume == pytest.approx(ConvexHull(path.T).volume, rel=1e-12)


@pytest.mark.parametrize(
    "outliers", [[], [-3.0], [1e6], [1e300], [-1.7e308, 1.7e308], [0.5, 0.5], [0.0, -0.0]]
)
@pytest.mark.parametrize("scale", [1, -1, 1e-12, 1e-320])
def test_marks_sorted_by_short_keys_are_in_the_order_of_their_scores(outliers, scale):
    random = np.random.default_rng(0)
    score = random.permutation(np.r_[np.unique(random.random(3_000) * scale), outliers])
    marks = random.random(len(score)) < 0.5
    found = ranking._marks_by_score(score, marks)
    if len(np.unique(score)) < len(score):
        assert found is None
    elif 1e-200 < float(score.max()) - float(score.min()) < np.inf or found is not None:
        assert found.tolist() == marks[score.argsort()].tolist()


@pytest.mark.parametrize("values", [1, 3, 256, 257, 5_000])
@pytest.mark.parametrize("rows", [1, 4_096, 8_193])
@pytest.mark.parametrize("container", [list, lambda cells: np.array(cells, object)])
def test_separate_strings_keep_their_rows(values, rows, container):
    codes = np.random.default_rng(0).integers(values, size=rows)
    cells = [f"group {code}" for code in codes[:-1]] + ["last"]
    found = distinct(container(cells), "group")
    assert cells_of(found) == cells
    assert sorted(found.values) == sorted(set(cells))


def test_columns_that_are_combined_in_pieces_keep_their_rows():
    size = 4 * arrays.CACHED_ELEMENTS + 3
    codes = np.random.default_rng(0).integers(7, size=(3, size))
    combined, members = combine([Distinct(range(7), row) for row in codes], size)
    assert np.array_equal([member.codes[combined] for member in members], codes)


def cells_of(found):
    return [found.values[code] for code in found.codes.tolist()]


@pytest.mark.parametrize("seed", range(6))
def test_objects_keep_their_values_and_types_whether_shared_or_rare(seed):
    random = np.random.default_rng(seed)
    common = ["a", "b", None, 1, True, 1.0, *(f"c{at}" for at in range(40 * seed))]
    cells = np.array(common, object)[random.integers(len(common), size=40_000)]
    for row in random.integers(len(cells), size=10 * (seed % 3)):
        cells[row] = random.choice(np.array(["".join(["c", "1"]), f"rare {row}", 0.0], object))
    cells = cells[:: 1 - 2 * (seed % 2)]
    found = distinct(cells, "group")
    assert list(map(repr, cells_of(found))) == list(map(repr, cells))
    assert len(found.values) == len(set(map(repr, cells)))


@pytest.mark.parametrize("row", [0, 19_999])
def test_a_nested_cell_among_shared_objects_is_refused_with_its_row(row):
    cells = np.full(20_000, "a", object)
    cells[row] = ["a", "b"]
    with pytest.raises(CellError, match=f"Row {row:,}|Row {row}"):
        distinct(cells, "group")


@pytest.mark.parametrize(
    "column",
    [
        pa.array,
        lambda cells: pa.chunked_array([cells[:7], [], cells[7:]], pa.large_string()),
        lambda cells: pa.array(cells).dictionary_encode(),
        lambda cells: pd.Series(cells, dtype="string[pyarrow]"),
        lambda cells: pd.Series(cells, dtype="string[python]"),
        lambda cells: pd.Series(cells, dtype="str"),
    ],
)
def test_strings_that_are_coded_in_several_threads_keep_their_rows(monkeypatch, column):
    monkeypatch.setattr(arrays, "_ELEMENTS_WORTH_THREADS", 10)
    monkeypatch.setattr(arrays.os, "cpu_count", lambda: 3)
    cells = [*np.random.default_rng(0).choice(["a", "é", "a\0b", "", None], 5_000), "last"]
    found = cells_of(distinct(column(cells), "group"))
    assert [None if pd.isna(cell) else cell for cell in found] == cells


@pytest.mark.parametrize(
    "column",
    [
        pa.array,
        lambda cells: pa.array(["cut", None, "off", *cells], pa.large_string())[3:],
        lambda cells: pa.chunked_array([cells[:7], [], cells[7:]], pa.string()),
        lambda cells: pd.Series(cells, dtype="str"),
    ],
)
@pytest.mark.parametrize("seed", range(4))
def test_short_strings_keep_their_rows_whether_common_or_rare(column, seed):
    common = ["a", "a\0", "é", "", "twelve bytes", "twelve byteS", *[None] * (seed % 2)]
    cells = np.random.default_rng(seed).choice(np.array(common, object), 20_000).tolist()
    rare = [None, "rare", "twelve bytes and more", "twelve bytes and less"] * bool(seed)
    for at, cell in enumerate(rare):
        cells[5_000 * at + 1] = cell
    found = distinct(column(cells), "group")
    assert [None if pd.isna(cell) else cell for cell in cells_of(found)] == cells
    assert len(found.values) == len(set(cells))


@pytest.mark.parametrize("largest", [0, 5, 2**40, 2**62])
def test_the_order_of_codes_is_that_of_a_stable_sort(largest):
    random = np.random.default_rng(0)
    codes = random.choice(random.integers(0, largest + 1, 50), 1_000)
    assert (arrays.stable_order(codes) == np.argsort(codes, kind="stable")).all()


def test_names_that_surely_differ_never_fold_alike():
    random = np.random.default_rng(0)
    letters = ["a", "A", "7", "-", ".0", " ", "\n", "é", "e\N{COMBINING ACUTE ACCENT}", ""]
    trials = [{"".join(name) for name in random.choice(letters, (3, 2))} for _ in range(3_000)]
    sure = [names for names in trials if surely_differ(names)]
    assert len(sure) > 100
    assert all(len(set(map(fold, names))) == len(names) for names in sure)


def test_a_blank_cell_does_not_change_how_the_other_groups_are_read():
    member = enum.Enum("Region", {"north": "n"}, type=str).north
    cells, random = ["a", " a", "b\t", "#1", "$", "é", "", member], np.random.default_rng(0)
    for _ in range(200):
        column = [cells[at] for at in random.integers(len(cells), size=3)]
        fast, plain = (
            read_categories(np.array(it, object), "group") for it in (column, [*column, None])
        )
        assert (fast.names, fast.codes.tolist()) == (plain.names, plain.codes[:-1].tolist())


@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
def test_a_dropped_fit_frees_its_ladders_without_a_collection_of_garbage(strategy):
    def ladders():
        return sum(type(one) is ladder.Ladder for one in gc.get_objects())

    data = people(0, "probabilities")
    gc.disable()
    try:
        before = ladders()
        faircut.optimize(**data, require="equal_opportunity=0.2", strategy=strategy, folds=2)
        assert ladders() == before
    finally:
        gc.enable()


@pytest.mark.parametrize("scores", [[0, 1], [0.25, -3, 7], [0, 5, 900_000]])
def test_levels_are_packed_as_each_key_s_would_be_merged(scores):
    random = np.random.default_rng(0)
    owners, score = random.choice([0, 2, 3], 40), random.choice(scores, 40).astype(float)
    levels = ladder.Ladder(score, {ladder.PEOPLE: random.integers(1, 9, (2, 40)) / 4})
    keys = KeyCodes.of([((name,), ()) for name in "abcde"])
    packed = PackedLadders.from_levels(keys, owners, levels)
    assert list(packed) == [((name,), ()) for name in "acd"]
    for owner, found in zip([0, 2, 3], packed.values(), strict=True):
        plain = ladder.merge(
            [levels.take(slice(at, at + 1)) for at in np.where(owners == owner)[0]]
        )
        assert found.score.tolist() == plain.score.tolist()
        assert found.people.tolist() == plain.people.tolist()


def test_a_plain_number_means_what_the_full_rules_say():
    random = np.random.default_rng(0)
    for parts in random.choice(["", "", "-", ".", ",", "0", "00", "7", "123"], (2_000, 4)):
        try:
            expected = Notation().parse(text := "".join(parts))
        except CellError:
            expected = None
        assert repr(number_or_none(text)) == repr(expected)
