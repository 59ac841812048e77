"""What an audit says about strata is true, and each case has its own words. Data are synthetic."""

from pathlib import Path

import numpy as np
import pytest

import faircut

AUDIT = "audit t.csv --decision y --count n --group g"


def write(*cells, given="s"):
    """Each cell is a stratum, a group, those selected and the people."""
    lines = [f"{s},{g},{y},{n}" for s, g, hit, of in cells for y, n in ((1, hit), (0, of - hit))]
    Path("t.csv").write_text("\n".join([f"{given},g,y,n", *lines]))


def parity(ran):
    return ran.json["conditional"]["demographic_parity"]


def confounded(size):
    """The groups are treated alike in each stratum, and one is mostly in the harder."""
    cells = [
        ("hard", "F", 4, 40),
        ("hard", "M", 1, 10),
        ("easy", "F", 6, 10),
        ("easy", "M", 24, 40),
    ]
    return [(s, g, hit * size, of * size) for s, g, hit, of in cells]


def test_a_gap_fades_away_only_when_the_interval_rules_out_one_that_matters(cli):
    write(*confounded(100))
    assert "So the gap fades away: it is at most 2." in cli(f"{AUDIT} --given s").prose
    assert parity(cli(f"{AUDIT} --given s --json"))["simpson"] == "removed"
    write(*confounded(1))
    said = cli(f"{AUDIT} --given s --all")
    assert "The data are too few to tell whether there is a gap that matters." in said.prose
    assert "fades" not in said.out + said.err
    assert "simpson" not in parity(cli(f"{AUDIT} --given s --json"))


def test_the_short_text_has_only_the_paradoxes_that_the_finding_lacks(cli):
    write(*confounded(100))
    assert "(Simpson's" not in " ".join(cli(f"{AUDIT} --given s").err.split())
    header, *lines = Path("t.csv").read_text().splitlines()
    Path("t.csv").write_text("\n".join([f"{header},good", *(f"{line},1" for line in lines)]))
    notes = " ".join(cli(f"{AUDIT} --given s --label good").err.split())
    assert "Overall the true positive rate is higher" in notes


def test_a_small_gap_between_small_rates_does_not_fade_away(cli):
    hard, easy = [(2, 400), (1, 100)], [(3, 100), (20, 400)]
    write(
        *(
            (s, g, *it)
            for s, its in enumerate([hard, easy])
            for g, it in zip("FM", its, strict=True)
        )
    )
    found = parity(cli(f"{AUDIT} --given s --json"))
    assert found["adjusted"]["high"] < 0.05
    assert not found["pair"]["too_small_to_matter"]
    assert "fades" not in cli(f"{AUDIT} --given s").out


def test_strata_that_hold_few_of_the_people_explain_nothing(cli):
    write(
        ("a", "F", 1000, 10_000),
        ("b", "M", 6000, 10_000),
        ("c", "F", 900, 3000),
        ("c", "M", 900, 3000),
    )
    said = cli(f"{AUDIT} --given s").prose
    assert (
        "It rests on the 1 of 3 strata that holds both, with 6,000 of their 26,000 people" in said
    )
    assert "fades" not in said


def incomes(first_two):
    cells = [(first_two, zone, 1, 1) for zone in ("east", "west")]
    return cells + [(30 + at, ["east", "west"][at % 2], 1 - at % 2, 1) for at in range(2, 60)]


def test_a_word_among_numbers_does_not_make_a_gap_fade_away(cli):
    write(*incomes("refused"))
    said = cli(f"{AUDIT} --given s")
    assert "too few to tell" in said.prose
    assert "fades" not in said.out + said.err
    assert "--unknown 'refused'" in " ".join(said.err.split())
    advised = parity(cli(f"{AUDIT} --given s --unknown refused --json"))
    write(*incomes(""))
    assert advised == parity(cli(f"{AUDIT} --given s --json"))
    assert advised["adjusted"]["value"] == 1


def test_na_among_numbers_is_a_blank(cli):
    write(*incomes("NA"))
    said = cli(f"{AUDIT} --given s").prose
    assert '(cut into 5), "east" is selected 100.0 points more often than "west"' in said
    assert "It rests on 58 of their 60 people." in said


def requisitions(first):
    """Every other requisition is hard, and is applied to mostly by women."""
    rates = [[("F", 18, 60), ("M", 12, 40)], [("F", 15, 30), ("M", 35, 70)]]
    return [(first + at, *cell) for at in range(40) for cell in rates[at % 2]]


@pytest.mark.parametrize(
    ("column", "first", "more"),
    [("req_id", 1, ""), ("JobCode", 1, ""), ("x", 1001, ""), ("x", 1, "--bins x=each")],
)
def test_a_column_of_ids_stays_whole(cli, column, first, more):
    write(*requisitions(first), given=column)
    found = cli(f"{AUDIT} --given {column} {more} --json")
    assert found.json["given"] == {"by": [column], "strata": 40, "unknown": 0}
    assert parity(found)["adjusted"]["value"] == 0


def unshared(cells):
    """No value holds both groups, so only ranges of values can be compared."""
    return [(value + (group == "M") / 2, group, *counts) for value, group, *counts in cells]


@pytest.mark.parametrize("command", ["audit", "impact"])
@pytest.mark.parametrize("column", ["age", "amount_paid", "valid"])
def test_a_column_that_was_cut_is_said_so_in_the_sentence(cli, command, column):
    write(*unshared(requisitions(20)), given=column)
    said = cli(f"{AUDIT.replace('audit', command)} --given {column}").prose
    assert f"Among people of the same range of {column} (cut into 5)" in said


def test_a_gap_inside_ranges_comes_with_the_way_to_keep_values_apart(cli):
    cells = [
        (at, *c)
        for at in range(40)
        for c in [[("F", 9, 90), ("M", 1, 10)], [("F", 6, 10), ("M", 54, 90)]][at % 2]
    ]
    write(*cells, given="x")
    assert parity(cli(f"{AUDIT} --given x --json"))["adjusted"]["value"] == 0
    write(*unshared(cells), given="x")
    assert "--bins x=each keeps each value apart" in cli(f"{AUDIT} --given x").prose
    assert cli(f"{AUDIT} --given x --bins x=each --json").json["given"]["strata"] == 80
    result = faircut.audit("t.csv", decision="y", count="n", group="g", given="x")
    assert "bins={'x': 'each'}" in " ".join(str(result).split())


def test_a_saved_tally_still_says_that_its_column_was_cut(cli):
    write(*unshared(requisitions(20)), given="age")
    cli("tally t.csv --decision y --count n --group g --given age --out t.tally")
    for command in ("audit", "impact"):
        assert "the same range of age (cut into 5)" in cli(f"{command} t.tally").prose


def test_rows_are_added_to_a_tally_in_its_own_strata(cli):
    write(*requisitions(1), given="x")
    cli("tally t.csv --decision y --count n --group g --given x --bins x=each --out t.tally")
    for more in ("", "--given x --bins x=each"):
        assert cli(f"audit t.tally t.csv {more} --json").json["given"]["strata"] == 40


SITES = [
    ("NY", "F", 300, 1000),
    ("NY", "M", 600, 1000),
    ("LA", "F", 600, 1000),
    ("LA", "M", 300, 1000),
]


@pytest.mark.parametrize("command", ["audit", "impact"])
def test_opposite_gaps_do_not_pass_as_equal_treatment(cli, command):
    write(*SITES)
    line = f"{AUDIT.replace('audit', command)} --given s --require"
    said = cli(f"{line} impact_ratio=0.8").prose
    assert "The strata disagree, and their gaps run in opposite directions." in said
    assert all(f'In s "{site}"' in said for site in ("NY", "LA"))
    assert "a gap of 30.0 points" in said
    assert "require strata:impact_ratio" in said
    (checked,) = cli(f"{line} strata:impact_ratio=0.8 --json", 1).json["requirements"]
    assert (checked["value"], checked["strata_compared"]) == (0.5, 2)
    assert cli(f"{line} adjusted:impact_ratio=0.8 --json").json["requirements"][0]["value"] == 1


def test_berkeley_names_the_department_and_who_applied_where(cli, reference):
    columns = "--decision admitted --group gender --count count --given dept"
    said = cli(f"audit {reference / 'berkeley.csv'} {columns}").prose
    assert '"Female" is selected 1.8 points more often than "Male" on average' in said
    assert 'In dept "A", 62.1% of "Male" are selected against 82.4% of "Female"' in said
    assert "a gap of 20.3 points" in said
    assert '92.8% of "Female" and 48.5% of "Male" are in dept "C", "D", "E" and "F"' in said
    assert "fades away" not in said
    assert "explained only if dept is a legitimate ground" in said
    assert not cli(f"audit {reference / 'berkeley.csv'} {columns}").err
    assert "(Simpson's" in cli(f"audit {reference / 'berkeley.csv'} {columns} --all").err


@pytest.mark.parametrize("seed", range(4))
def test_rare_groups_are_compared_in_every_stratum_that_they_share(seed):
    random = np.random.default_rng(seed)
    stratum = np.arange(600).repeat(15)
    group = random.choice(7, len(stratum), p=[0.45, 0.25, 0.15, 0.07, 0.04, 0.025, 0.015])
    decision = random.random(len(stratum)) < random.uniform(0.1, 0.5, 600)[stratum]
    columns = {"y": decision, "g": group, "req_id": stratum}
    result = faircut.audit(columns, decision="y", group="g", given="req_id")
    adjusted = result.to_dict()["conditional"]["impact_ratio"]["adjusted"]
    assert adjusted["value"] > 0.5
    assert adjusted["high"] == 1
    pair = [group == int(adjusted[end]["g"]) for end in ("lowest", "highest")]
    people, hits = (np.array([np.bincount(stratum, it * w) for it in pair]) for w in (1, decision))
    shared = people.all(axis=0)
    lower, higher = (hits * people[::-1])[:, shared] @ (1 / people[:, shared].sum(axis=0))
    assert adjusted["value"] == pytest.approx(lower / higher)


def test_a_group_that_shares_no_stratum_cannot_pass(cli):
    write(("a", "F", 500, 1000), ("a", "M", 500, 1000), ("b", "X", 5, 1000))
    for scope in ("adjusted", "strata"):
        ran = cli(f"{AUDIT} --given s --require {scope}:impact_ratio=0.8 --observed --json", 3)
        assert ran.json["requirements"][0]["left_out"] == [{"g": "X"}]
    assert 'No stratum has anybody to compare with "X".' in cli(f"{AUDIT} --given s").prose


def test_a_limit_within_strata_is_inclusive_and_exact(cli):
    write(("a", "F", 60, 100), ("a", "M", 75, 100), ("b", "F", 1, 3), ("b", "M", 1, 3))
    for limit, code in (
        ("impact_ratio=0.8", 0),
        ("impact_ratio=0.8000001", 1),
        ("demographic_parity=0.15", 0),
    ):
        cli(f"{AUDIT} --given s --require strata:{limit} --observed", code)
