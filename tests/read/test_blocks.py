"""What Arrow splits and parses in blocks must be what a small file gives."""

import json
import random
import re
from collections import Counter

import pyarrow as pa
import pytest
from awkward_text import POLICIES, awkward_file
from pyarrow import csv as arrow_csv
from sizes import set_limits

import faircut
from faircut import InputError

TRIALS = [range(30), pytest.param(range(30, 230), marks=pytest.mark.simulation)]


@pytest.fixture
def split_rows(monkeypatch):
    """Use small blocks, and list how many rows Arrow split in each."""
    sizes, read_csv = [], arrow_csv.read_csv

    def counted(*arguments):
        table = read_csv(*arguments)
        sizes.append(len(table))
        return table

    set_limits(monkeypatch, SMALL_BYTES=-1, SUMMED_BYTES=0, BLOCK_CHARACTERS=700)
    monkeypatch.setattr(arrow_csv, "read_csv", counted)
    return sizes


def applied(policy, path, out, **options):
    out.unlink(missing_ok=True)
    try:
        return faircut.apply(policy, path, out=out, **options), out.read_bytes()
    except InputError as error:
        assert not out.exists()
        return None, str(error)


@pytest.mark.parametrize("seeds", TRIALS)
@pytest.mark.parametrize("kind", POLICIES)
def test_apply_writes_the_same_bytes_or_gives_the_same_refusal(
    kind, seeds, tmp_path, monkeypatch, split_rows
):
    path, seen = tmp_path / "in", Counter()
    for seed in seeds:
        out = tmp_path / ["out.txt", "out.txt", "out.tsv"][seed % 3]
        options = awkward_file(f"{kind} {seed}", path) | {"fallback": True}
        split_rows.clear()
        quick = applied(POLICIES[kind], path, out, **options)
        with monkeypatch.context() as patch:
            set_limits(patch, SMALL_BYTES=10**6)
            assert quick == applied(POLICIES[kind], path, out, **options), seed
        seen["refused" if not quick[0] else sum(split_rows) >= quick[0]["rows"]] += 1
    assert seen[True] > len(seeds) / 3
    assert seen[False]
    assert seen["refused"]


@pytest.mark.parametrize("seeds", TRIALS)
def test_blocks_are_counted_into_the_same_tally(seeds, tmp_path, monkeypatch, split_rows):
    """Every third file counts as long, and fractions of money would then round otherwise."""
    path, read = tmp_path / "in", 0

    def saved(**options):
        try:
            faircut.tally(path, label="y", group="g", **options).save(tmp_path / "tally")
        except InputError:
            return None
        return (tmp_path / "tally").read_bytes()

    for seed in seeds:
        options = awkward_file(seed, path) | {"score": ["s", "s * x"][seed % 2]}
        money = {"payoff": "tp=x" if seed % 3 else "tp=y"}
        options |= [{}, money, {"given": "x"}, {"drop_missing": True}][seed // 2 % 4]
        with monkeypatch.context() as patch:
            set_limits(patch, SMALL_BYTES=10**6)
            plain = saved(**options)
        read += plain is not None
        with monkeypatch.context() as patch:
            set_limits(patch, EXACT_ROWS=1000 if seed % 3 or "given" in options else 15)
            assert saved(**options) == plain, seed
    assert read > len(seeds) / 2
    assert sum(split_rows) > 20 * len(seeds)


def test_a_long_file_is_binned_and_refined_alike_in_blocks_of_any_size(tmp_path, monkeypatch):
    chance, path = random.Random(0), tmp_path / "in.csv"
    # Sums of these are exact, in whichever order the threads add them.
    scores = [chance.getrandbits(18) / 2**18 for _ in range(3000)]
    rows = [
        f"{chance.choice(['a', 'b', 'B ', ''])},{it},{int(chance.random() < it)}" for it in scores
    ]
    path.write_text("\n".join(["g,s,y", *rows]))
    set_limits(monkeypatch, SMALL_BYTES=-1, EXACT_ROWS=1000, BLOCK_CHARACTERS=9000, FEW_LEVELS=100)

    def best():
        return faircut.optimize(path, label="y", score="s", group="g", folds=0).to_dict()

    assert faircut.tally(path, label="y", score="s", group="g").binned
    from_blocks = best()
    set_limits(monkeypatch, BLOCK_CHARACTERS=10**6)
    assert from_blocks == best()


@pytest.mark.parametrize(
    ("last", "refusal"),
    [
        ("9,a,0.5x", "line 502.*0.5x"),
        ("9,a,", "line 502"),
        ("9,a,0.5,1", "line 502.*4 cells"),
        ("Grand total,a,0.5", "line 502.*total"),
        ('9,"a,0.5', "line 502"),
    ],
)
def test_a_bad_last_row_is_refused_with_its_line(last, refusal, tmp_path, split_rows):
    path = tmp_path / "in.csv"
    path.write_text("id,g,s\n" + "".join(f"{at},a,0.{at}\n" for at in range(500)) + last)
    counts, message = applied(POLICIES["per-group"], path, tmp_path / "out.csv")
    assert counts is None
    assert re.search(refusal, message)
    assert sum(split_rows) > 400
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "word",
    [
        "total",
        "subtotal",
        "North total",
        "total général",
        "totals",
        "totale",
        "totaal",
        "gesamt",
        "gesamtergebnis",
        "summe",
    ],
)
def test_no_word_for_a_total_is_passed_over(word, saved, split_rows):
    for text in (word, word.upper(), f"{word}:", f"{word} ", f",{word}"):
        path = saved(f"a,b,s\n1,2,3\n{text}{',' * (2 - text.count(','))}3\n1,2,3\n")
        with pytest.raises(InputError, match=r"line 3.*row of totals"):
            faircut.tally(path, score="s")


def scores(column, **options):
    return faircut.tally({"s": column}, score="s", **options).overall.score.tolist()


def test_numbers_are_rounded_as_float_rounds_them():
    chance = random.Random(0)
    texts = [repr(chance.uniform(-1, 1) * 10 ** chance.randint(-300, 300)) for _ in range(3000)]
    texts += [f"{chance.random():.{chance.randint(1, 55)}f}" for _ in range(3000)]
    texts += [str(2 ** chance.randint(53, 90) + chance.randrange(9999)) for _ in range(1000)]
    texts += ["0.500000000000000055511151231257827021181583404541015625", "4.9e-324", "1e-999"]
    assert scores(pa.array(texts)) == sorted(set(map(float, texts)))


def test_decimal_marks_are_settled_as_cell_by_cell(saved, monkeypatch):
    forms = ["1.234", "-12.345", "1,234", "0.123", "0,123", "1.5", "1,5", "1.5e1", "7", "1234.567"]
    forms += ["", "NA", "1.234,5", "1,234.5", "1.234 ", "1.234e1", "2,345"]
    chance = random.Random(0)

    def read(path, decimal, small):
        set_limits(monkeypatch, SMALL_BYTES=small)
        try:
            counted = faircut.tally(
                path, score="s", decimal=decimal, drop_missing=True, totals="keep"
            )
        except InputError as error:
            return str(error)
        return counted.overall.score.tolist()

    for _ in range(250):
        texts, separator = chance.choices(chance.sample(forms, 3), k=5), chance.choice(";|")
        path = saved("".join(f"x{separator}{text}\n" for text in ["s", *texts]))
        decimal = chance.choice([None, None, ".", ","])
        assert read(path, decimal, -1) == read(path, decimal, 10**6), (texts, separator, decimal)


@pytest.mark.parametrize("decimal", [None, ","])
@pytest.mark.parametrize(
    ("blank", "others"),
    [
        ("9,999", ["0,5", "0,25"]),
        ("9,999", ["0,5", "1,234"]),
        ("9.999", ["1.234", "7"]),
        ("-9,9", ["7", "0,5"]),
    ],
)
def test_a_blank_with_a_decimal_mark_is_blank_in_a_large_file_too(
    blank, others, decimal, tmp_path, monkeypatch
):
    path = tmp_path / "in.csv"
    cells = [blank, *others] * 4
    path.write_text("g;s;y\n" + "".join(f"a;{it};{at % 2}\n" for at, it in enumerate(cells)))
    options = {"missing": [blank], "decimal": decimal, "drop_missing": True}

    def saved():
        try:
            faircut.tally(path, label="y", score="s", group="g", **options).save(tmp_path / "tally")
        except InputError as error:
            return str(error)
        return (tmp_path / "tally").read_bytes()

    plain = saved()
    set_limits(monkeypatch, SMALL_BYTES=-1)
    assert saved() == plain


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ('{"g": "b", "s": "82%"}', None),
        ('{"s": 0.82, "g": 12345678901234567890}', None),
        ('{"s": 0.82, "G": "b"}', "line 301: the key 'G' is spelt differently"),
        ('{"g": "Total", "s": 0.82}', "line 301.*row of totals"),
        ('{"g": "b", "s": 0.8} {"g": "b", "s": 0.8}', "line 301.*not a JSON object"),
        ('{"g": "b", "s": Infinity}', "line 301.*not a finite"),
        ("null", "line 301.*not a JSON object"),
    ],
)
def test_a_late_line_of_json_may_differ_from_the_first_ones(last, said, saved, split_rows):
    path = saved('{"g": "a", "s": 0.25}\n' * 300 + last)
    if said:
        with pytest.raises(InputError, match=said):
            faircut.tally(path, score="s", group="g")
    else:
        groups = faircut.audit(path, score="s", group="g", threshold=0.82).to_dict()["groups"]
        assert {group["group"]["g"]: group["selected"] for group in groups} == {
            "a": 0,
            str(json.loads(last)["g"]): 1,
        }
