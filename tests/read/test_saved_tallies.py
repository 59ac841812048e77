"""Tallies as files: they stand in for the data, add up, and refuse what does not fit."""

import random
import zlib
from pathlib import Path

import pytest
from tables import as_csv, by_group, halves, loans
from trials import trials

import faircut
from faircut import InputError

FROZEN = Path(__file__).parent / "frozen"
COLUMNS = {"label": "y", "score": "s", "group": ["g", "age"], "bins": "age=40"}
MONEY = {"payoff": "tp=0.5*amount,fp=-amount"}


@pytest.fixture
def kept(tmp_path):
    def save(data, name="t.tally", **options):
        faircut.tally(data, **{**COLUMNS, **MONEY, **options}).save(tmp_path / name)
        return tmp_path / name

    return save


def test_the_frozen_exact_tally_opens_whole():
    """Counted from these rows, with a survey weight w:

    y    s     sex     age  region  w    amount
    paid 0.9   F       30   north   2    100
    lost 0.9   f       30   north   0.5  40
    paid 0.25  M       50   south   1    10
    lost 0.7   M       50   south   1    30
    paid 0.8   refused 50   south   3    20
    paid       M       50   south   1    10
    """
    path = FROZEN / "format-1-exact.tally"
    result = faircut.audit(path, payoff="tp=amount,fp=-amount")
    found = result.to_dict()
    assert by_group(result) == {"F / under 40": (2, 0.5, 0, 0), "M / 40 and over": (0, 1, 1, 0)}
    assert found["overall"]["profit"]["value"] == 200 - 20 - 30 + 60
    assert [found["rows"][key] for key in ("used", "unknown_group", "dropped")] == [5, 1, 1]
    assert any("'f' as 'F'" in note for note in found["notes"])
    tally = faircut.tally(path)
    assert list(tally.strata()) == [("north",), ("south",)]
    assert tally.overall.sums["weight_squared"].sum() == 4 + 0.25 + 1 + 1 + 9


def test_the_frozen_binned_tally_opens_whole():
    """Counted from the float32 scores 0.6, 0.6001 and 0.6002, each with y=1, and 0.2 with y=0."""
    tally = faircut.tally(FROZEN / "format-1-binned.tally")
    assert (tally.binned, tally.float32) == (True, True)
    assert tally.overall.highest.tolist() == pytest.approx([0.2, 0.6001, 0.6002])
    overall = faircut.audit(tally).to_dict()["overall"]
    assert (overall["tp"], overall["tn"], overall["n"]) == (3, 1, 4)
    brier = (0.4**2 + 0.3999**2 + 0.3998**2 + 0.2**2) / 4
    assert overall["metrics"]["brier"]["value"] == pytest.approx(brier)


@pytest.mark.parametrize("weighting", [{}, {"count": "age"}, {"weight": "amount"}])
def test_saved_halves_answer_as_the_whole_table(weighting, kept):
    paths = [kept(half, f"{at}.tally", **weighting) for at, half in enumerate(halves(loans()))]
    for call in (faircut.audit, faircut.optimize):
        whole = call(loans(), **COLUMNS, **MONEY, **weighting).to_dict()
        assert call(paths, **MONEY).to_dict() == whole


def test_a_tally_and_a_table_add(kept, tmp_path):
    first, second = halves(loans())
    mixed = [kept(first), as_csv(second, tmp_path / "t.csv")]
    assert by_group(faircut.audit(mixed)) == by_group(faircut.audit(loans(), **COLUMNS))


def test_a_tally_answers_for_fewer_groups(kept):
    narrowed = faircut.audit(kept(loans()), group="g").to_dict()
    assert narrowed["note_codes"].pop(0)["code"] == "tally_money_unused"
    del narrowed["notes"][0]
    assert narrowed == faircut.audit(loans(), label="y", score="s", group="g").to_dict()


def test_the_same_rows_give_the_same_bytes(kept):
    backwards = {name: cells[::-1] for name, cells in loans().items()}
    assert kept(loans(), "a").read_bytes() == kept(backwards, "b").read_bytes()


@pytest.mark.parametrize(
    "other",
    [{"bins": "age=50"}, {"score": "amount"}, {"positive": 0}, {"count": "age"}, {"payoff": None}],
)
def test_tallies_that_do_not_match_are_refused(other, kept):
    with pytest.raises(InputError, match="cannot be added"):
        faircut.audit([kept(loans(), "a"), kept(loans(), "b", **other)])


@pytest.mark.parametrize("asked", [{"group": "id"}, {"label": "z"}, {"payoff": "tp=age"}])
def test_a_tally_cannot_answer_for_other_columns(asked, kept):
    with pytest.raises(InputError, match="count the data again"):
        faircut.audit(kept(loans()), **asked)


def test_a_newer_format_is_refused_by_name(saved):
    with pytest.raises(InputError, match=r"format 4.*Upgrade"):
        faircut.audit(saved(b"faircut tally 4\nanything"))


def test_any_damage_to_the_bytes_is_noticed(kept, saved):
    content = kept(loans()).read_bytes()
    chance = random.Random(0)
    for at in chance.sample(range(16, len(content)), 100):
        flipped = content[:at] + bytes([content[at] ^ 0xFF]) + content[at + 1 :]
        for damaged in (flipped, content[:at], content + content[at:]):
            with pytest.raises(InputError, match=r"damaged tally|limits of a tally"):
                faircut.audit(saved(damaged))


@trials(40, 300)
def test_an_edit_under_a_valid_checksum_gives_a_result_or_our_own_error(trials, kept, saved):
    first_line, packed = kept(loans(20)).read_bytes().split(b"\n", 1)
    content = zlib.decompress(packed)
    chance, refused = random.Random(0), 0
    for _ in range(trials):
        edited = bytearray(content)
        edited[chance.randrange(len(content))] = chance.choice(b'019"[{,\x00\x7f\xbf\xff')
        try:
            faircut.audit(saved(first_line + b"\n" + zlib.compress(edited)), **MONEY).to_dict()
        except InputError:
            refused += 1
    assert trials / 6 < refused < trials


def test_an_old_blank_that_holds_an_equals_sign_stays_one_for_every_column():
    old = Path(__file__).parent / "frozen" / "format-2-equals-sign.tally"
    new = faircut.tally({"y": [1, 0], "s": [0.7, 0.2]}, label="y", score="s", missing="=a=b")
    assert faircut.audit([old, new]).overall.n == 6
