"""Tally formats, tallies that lost their blank outcomes, and what stays true in a sum."""

from pathlib import Path

import pytest
from blank_problems import BOOKED, csv_file

import faircut
from faircut import InputError

FROZEN = Path(__file__).parents[1] / "read" / "frozen"
# The first release counted this from BOOKED with --drop-missing.
WITHOUT_BLANKS = FROZEN / "format-1-without-blanks.tally"
COLUMNS = {"label": "good", "score": "score", "count": "n", "group": "race"}
# The frozen samples of formats 2 and 3 were counted from these rows, with these options.
ROWS = {
    "y": ["paid", "lost", None, None, "paid", "paid", "paid"],
    "s": [0.9, 0.9, 0.6, 0.2, 0.8, 0.7, None],
    "g": ["F", "f", "F", "M", "M", "X", None],
    "product": ["car", "car", "car", "home", "home", "home", "car"],
    "n": [5, 1, 2, 4, 3, 0, 70],
    "amount": [100, 40, 10, 30, 20, 1, 1],
}
OPTIONS = {"label": "y", "score": "s", "group": "g", "segment": "product", "count": "n"}
OPTIONS |= {"positive": "paid", "payoff": "tp=amount", "drop_missing": True}


def codes(result):
    return [note["code"] for note in result.to_dict()["note_codes"]]


@pytest.mark.parametrize("version", [2, 3])
def test_a_frozen_sample_opens_whole(version):
    path = FROZEN / f"format-{version}.tally"
    assert path.read_bytes().startswith(b"faircut tally %d\n" % version)
    with pytest.raises(InputError, match="counted for money"):
        faircut.optimize(path)
    result = faircut.audit(path, payoff="tp=amount,fp=-amount")
    found = result.to_dict()
    counts = [
        [one[key] for key in ("n", "selected", "outcomes_known", "tp")] for one in found["groups"]
    ]
    assert counts == [[8, 8, 6, 5], [7, 3, 3, 3]]
    assert found["overall"]["profit"]["value"] == 500 - 40 + 60
    assert found["rows"]["people"] == {"used": 15, "unknown_group": 0, "dropped": 70}
    assert "spellings_merged" in codes(result)
    (table,) = faircut.impact(path, threshold=0.5).to_dict()["tables"]
    assert (table["unknown"], table["empty"]) == (70, [{"g": "X"}])
    tally = faircut.tally(path)
    assert list(tally.segments()) == [("car",), ("home",)]
    assert tally.remainder.blank_amounts == {"amount": (10, 30)}
    assert (
        faircut.audit(faircut.tally(ROWS, **OPTIONS), payoff="tp=amount,fp=-amount").to_dict()
        == found
    )


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"s": [0.9, 0.4, None], "n": [1, 1, 0]},
        {"y": ["paid", "lost", None]},
        {"g": ["a", "a", "b"], "n": [1, 1, 0]},
    ],
)
def test_a_tally_is_saved_whole_in_the_latest_format(change, tmp_path):
    data = {
        "y": ["paid", "lost", "paid"],
        "s": [0.9, 0.4, 0.3],
        "g": ["a", None, "a"],
        "n": [1, 2, 3],
    }
    asked = {"label": "y", "score": "s", "group": "g", "count": "n", "positive": "paid"}
    tally = faircut.tally(data | change, **asked, drop_missing=True)
    tally.save(tmp_path / "t")
    assert (tmp_path / "t").read_bytes().startswith(b"faircut tally 3\n")
    assert faircut.audit(tmp_path / "t").to_dict() == faircut.audit(tally).to_dict()


def test_format_2_keeps_a_note_as_its_code_and_values(tmp_path):
    faircut.tally(label=["good", None], score=[0.9, 0.1], positive="bad").save(tmp_path / "t")
    note = faircut.audit(tmp_path / "t").to_dict()["note_codes"][0]
    assert (note["code"], note["values"]["positive"]) == ("positive_never_occurs", "bad")


def test_a_tally_of_format_1_adds_to_a_new_one(tmp_path):
    lines = BOOKED.strip().splitlines()
    part = csv_file(tmp_path / "part.csv", "\n".join(lines[at] for at in [0, 3, 6]))
    # The frozen sample holds the other rows.
    paths = [FROZEN / "format-1-booked.tally", tmp_path / "new.tally"]
    assert paths[0].read_bytes().startswith(b"faircut tally 1\n")
    faircut.tally(part, **COLUMNS).save(paths[1])
    whole = faircut.audit(csv_file(tmp_path / "booked.csv", BOOKED), **COLUMNS).to_dict()
    assert faircut.audit(paths).to_dict() == faircut.audit(paths[::-1]).to_dict() == whole


@pytest.mark.parametrize("drop_missing", [False, True])
@pytest.mark.parametrize("require", ["impact_ratio=0.8", "equal_opportunity=0.1"])
def test_a_tally_that_lost_its_blank_outcomes_passes_nothing(require, drop_missing, tmp_path):
    more = faircut.tally({"good": [1], "score": [0.9], "race": ["W"], "n": [1]}, **COLUMNS)
    faircut.tally([WITHOUT_BLANKS, more]).save(tmp_path / "sum.tally")
    for data in (WITHOUT_BLANKS, tmp_path / "sum.tally"):
        result = faircut.audit(data, threshold=0.5, require=require, drop_missing=drop_missing)
        assert (result.verdict(), result.verdict(observed=True)) == ("inconclusive",) * 2
        assert "lacks the people whose good was blank" in " ".join(str(result).split())
        assert codes(result).count("blank_outcomes_lost") == 1


def test_other_commands_say_that_a_tally_lost_people():
    result = faircut.impact(WITHOUT_BLANKS, threshold=0.5, require="impact_ratio=0.8")
    assert result.to_dict()["requirements"][0]["verdict"] == "inconclusive"
    assert "left 2 rows with a blank 'good' out of this tally" in " ".join(str(result).split())
    with pytest.raises(InputError, match=r"would select everybody.*Count the data again"):
        faircut.optimize(WITHOUT_BLANKS, payoff="tp=1,fp=-5", drop_missing=True)


def words(*outcomes, role="label"):
    scores = {"score": "s"} if role == "label" else {}
    data = {"y": outcomes, "s": [at % 2 for at in range(len(outcomes))]}
    return faircut.tally(data, **{role: "y"}, **scores, positive="bad")


@pytest.mark.parametrize("role", ["label", "decision"])
def test_a_sum_does_not_say_that_the_positive_value_never_occurs_once_it_does(role):
    only_good = words("good", "good", role=role)
    assert "positive_never_occurs" in codes(faircut.audit(only_good + only_good))
    assert "positive_never_occurs" not in codes(faircut.audit(only_good + words("bad", role=role)))


def test_a_note_that_the_first_release_saved_as_text_goes_too():
    old = FROZEN / "format-1-no-positive.tally"  # Its outcomes are good and good.
    assert "holds the positive value" in faircut.audit(old).to_dict()["notes"][0]
    assert "holds the positive value" not in str(faircut.audit([old, words("bad")]).to_dict())


def test_a_note_about_a_column_goes_with_the_column():
    data = {
        "d": [0, 1] * 50,
        "g": [0, 0, 1, 1] * 25,
        "income": [at / 7 for at in range(100)],
        "site": [1] * 100,
    }
    tally = faircut.tally(data, decision="d", group="g", given=["income", "site"])
    assert "cut_into_quantiles" in codes(faircut.audit(tally))
    assert "cut_into_quantiles" not in codes(faircut.audit(tally, given="site"))


@pytest.mark.parametrize("role", ["label", "decision"])
def test_a_third_value_is_refused_in_a_sum_as_in_one_file(role, tmp_path):
    with pytest.raises(InputError, match="third value"):
        words("good", "bad", "pending", "bad", role=role)
    words("good", "bad", role=role).save(tmp_path / "good.tally")
    with pytest.raises(InputError, match="besides 'bad', column 'y' holds good and pending"):
        faircut.audit([tmp_path / "good.tally", words("pending", "bad", role=role)])
    assert (
        faircut.audit([tmp_path / "good.tally", words("GOOD", role=role)]).to_dict()["overall"]["n"]
        == 3
    )


def test_dropped_people_and_empty_categories_add_up():
    def part(groups, decisions, counts):
        data = {"race": groups, "hired": decisions, "people": counts}
        return faircut.tally(
            data, decision="hired", group="race", count="people", drop_missing=True
        )

    first = part([*"AABBCC", None], [1, 0] * 3 + [None], [60, 40, 30, 70, 0, 0, 5000])
    result = faircut.impact(first)
    (table,) = result.to_dict()["tables"]
    assert (table["unknown"], table["empty"]) == (5000, [{"race": "C"}])
    assert "200 people in 6 rows; 5,000 people dropped" in " ".join(format(result, "all").split())
    (table,) = faircut.impact(first + part(["C", None], [1, None], [4, 6])).to_dict()["tables"]
    assert (table["unknown"], table.get("empty"), len(table["rows"])) == (5006, None, 3)
