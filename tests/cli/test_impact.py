"""`impact` as an auditor uses it: published figures, tiers, counts, gates and provenance."""

import csv
import hashlib
import io
import re
import shlex
from html import unescape
from pathlib import Path

import pytest

import faircut

COUNTS = "impact t.csv --count applied --count-selected hired"
RICCI = "race,applied,hired\nnon-white,50,15\nwhite,68,41\n"
SOLAS = """band,race,applied,hired
low,Black,151,33
low,White,1279,333
middle,Black,117,56
middle,White,1195,632
high,Black,72,52
high,White,1149,889
"""
# These and the other unnamed tables are synthetic.
SEX_AND_RACE = """sex,race,applied,hired
F,A,500,250
M,A,500,250
F,B,500,150
M,B,500,150
F,C,15,0
,,600,10
"""
TIERS = """req,sex,tier,n
1,F,High,30
1,F,medium,110
1,F,Low,60
1,M,High,45
1,M,Medium,60
1,M,Low,45
2,F,High,10
2,F,Medium,50
2,F,Low,40
2,M,High,50
2,M,Medium,100
2,M,Low,100
"""
BY_TIER = "impact t.csv --decision tier --count n --group sex --tiers"


def rows(ran, table=0):
    return ran.json["tables"][table]["rows"]


def page(path="p.html"):
    body = re.sub(r"<(style|svg).*?</\1>", "", Path(path).read_text(), flags=re.DOTALL)
    return " ".join(unescape(re.sub("<[^>]+>", " ", body)).split())


def test_ricci_in_every_outlet(cli, saved):
    saved(RICCI)
    row = rows(cli(f"{COUNTS} --group race --json --csv o.csv --html p.html"))[0]
    line = next(csv.DictReader(io.StringIO(Path("o.csv").read_text())))
    result = faircut.impact(group=["n", "w"], count=[50, 68], count_selected=[15, 41])
    published = {"z": -3.25648, "shortfall": 15.147, "shortfall_to_overall": 8.7288}
    for key, value in (published | {"difference": 15 / 50 - 41 / 68}).items():
        found = [row[key], float(line[key]), result.to_pandas()[key][0], result.to_polars()[key][0]]
        assert found == pytest.approx([value] * 4, rel=1e-5)
    for text in (cli(f"{COUNTS} --group race").prose, page()):
        assert re.search(r"non-white -30\.3 -3\.26 0\.001 9\b", text)
        assert re.search(r"(Total|\(total\)) 118 56 47\.5%", text)


def test_the_income_bands_of_solas_ai(cli, saved):
    saved(SOLAS)
    black = rows(cli(f"{COUNTS} --group race --given band --reference White --json --csv o.csv"))[0]
    adjusted = black["adjusted"]
    found = [
        black["impact_ratio"],
        *map(adjusted.get, ("impact_ratio", "p_value", "homogeneity_p_value")),
    ]
    assert found == pytest.approx([0.810, 0.899, 0.071, 0.976], abs=5e-4)
    expected = 151 * 333 / 1279 + 117 * 632 / 1195 + 72 * 889 / 1149
    assert adjusted["shortfall"] == pytest.approx(expected - 141)
    assert [one["stratum"]["band"] for one in adjusted["drivers"]] == ["low", "middle", "high"]
    line = next(csv.DictReader(io.StringIO(Path("o.csv").read_text())))
    assert float(line["adjusted_cmh_p_value"]) == adjusted["p_value"]
    said = cli(f"{COUNTS} --group race --given band").prose
    assert 'Among people of the same band, people in "Black" are selected 0.90 times' in said
    assert "disagree" not in said


def test_the_standardised_mean_difference_of_hmda(cli, reference):
    options = "--score champion --threshold 0.85 --group race --reference NHWhite --json"
    found = rows(cli(f"impact {reference / 'hmda.csv.gz'} {options}"))
    black = next(row for row in found if row["group"]["race"] == "Black")
    assert black["impact_ratio"] == pytest.approx(0.641412, abs=5e-7)
    assert black["smd"] == pytest.approx(-0.6518, abs=5e-5)


def test_the_strata_that_drive_a_shortfall_are_named(cli, saved):
    cells = [f"{at},F,100,{10 if at == 7 else 45}\n{at},M,100,50" for at in range(12)]
    saved("\n".join(["req,sex,applied,hired", *cells]))
    said = cli(f"{COUNTS} --group sex --given req").prose
    assert "The shortfall is 95, against 95 pooled." in said
    assert 'The largest shortfalls are in "7" (40), ' in said
    assert 'In req "7", 10.0% of "F" are selected against 50.0% of "M"' in said


def test_ratios_and_the_gate_are_against_the_reference(cli, saved):
    saved("g,applied,hired\na,1000,900\nb,1000,500\nc,1000,480\n")
    line = f"{COUNTS} --group g --require impact_ratio=0.8"
    found = cli(f"{line} --reference B --json")
    figures = [
        (row["impact_ratio"], row["shortfall"], row["below_four_fifths"]) for row in rows(found)
    ]
    assert figures == [(1.8, -400, False), (1, 0, False), (0.96, 20, False)]
    assert found.json["requirements"][0]["low"] == pytest.approx(rows(found)[2]["impact_ratio_low"])
    cli(line, 1)
    cli(f"{line} --reference b --versus all", 1)
    assert "'b'" in cli(f"{line} --reference bb", 2).err


def test_the_gate_has_the_exit_codes_and_methods_of_audit(cli, saved):
    path = saved(RICCI)
    for limit, code in (("0.2", 0), ("0.5", 3), ("0.5 --observed", 1), ("0.9", 1)):
        cli(f"{COUNTS} --group race --require impact_ratio={limit}", code)
    assert "needs outcomes" in cli(f"{COUNTS} --group race --require tpr_min=0.5", 2).err
    columns = {"group": "race", "count": "applied", "count_selected": "hired"}
    result = faircut.impact(path, **columns, require={"impact_ratio": 0.5})
    assert (result.verdict(), result.verdict(observed=True)) == ("inconclusive", "fail")
    with pytest.raises(AssertionError, match="Inconclusive: the impact ratio must be at least"):
        result.assert_requirements()


def test_an_adjusted_limit_judges_the_ratio_that_is_shown(cli, saved):
    saved(SOLAS)
    line = f"{COUNTS} --group race --given band --require adjusted:impact_ratio=0.85 --json"
    found = cli(line, 3)
    shown, (checked,) = rows(found)[0]["adjusted"], found.json["requirements"]
    assert (checked["value"], checked["low"]) == (shown["impact_ratio"], shown["low"])


@pytest.mark.parametrize(
    ("columns", "said"), [("ab", "both other tables"), ("abc", "all 3 other tables")]
)
def test_the_headline_says_so_when_every_table_is_flagged(columns, said):
    data = {"hired": [1, 0, 1, 0], "n": [80, 20, 20, 80]} | dict.fromkeys(columns, tuple("xxyy"))
    found = faircut.impact(data, decision="hired", count="n", group=list(columns))
    assert f"The screen also flags {said}." in " ".join(str(found).split())


def test_the_headline_speaks_for_the_worst_table(cli, saved):
    saved(SEX_AND_RACE.replace("F,C,15,0\n", ""))
    said = cli(f"{COUNTS} --group sex --group race --html p.html")
    assert said.prose.startswith('By race, people in "B" are selected 0.60 times as often')
    assert "The screen also flags 1 of the other 2 tables." in said.prose
    assert "equally often" not in page()
    assert len(said.out.splitlines()) <= 32
    assert "By sex and race" not in said.out
    assert "By sex and race" in cli(f"{COUNTS} --group sex --group race --all").out


def test_a_tie_is_not_claimed_for_a_category_that_was_left_out(cli, saved):
    saved("g,applied,hired\nA,1000,500\nB,2000,1000\nC,20,0\n")
    said = cli(f"{COUNTS} --group g --exclude-small")
    assert "people of the 2 categories compared are selected equally often" in said.prose
    assert '"C" is left out of the ratios; in it, 0 of 20 are selected.' in said.prose
    assert "6 RCNY 5-301 asks for the auditor's reason" in " ".join(said.err.split())
    assert "RCNY" not in cli(f"{COUNTS} --group g").err
    gate = f"{COUNTS} --group g --require impact_ratio=0.8"
    cli(gate, 1)
    assert cli(f"{gate} --exclude-small --json").json["requirements"][0]["too_small"] == [
        {"g": "C"}
    ]


def test_the_base_of_the_two_percent(cli, saved):
    saved("g,applied,hired\nA,980,500\nB,20,5\n,1,0\n")
    line = f"{COUNTS} --group g --json --exclude-small"
    assert rows(cli(line))[1]["excluded"]
    assert not rows(cli(f"{line} --small-base known"))[1]["excluded"]
    assert "add --exclude-small" in cli(f"{COUNTS} --group g --small-base known", 2).err


def test_an_adverse_decision_shows_the_rates_that_are_divided(cli, saved):
    saved(SOLAS)
    harmed = cli(f"{COUNTS} --group race --given band --adverse --json --html p.html")
    assert re.search(r"Black 340 141 41\.5% .{0,20} 58\.5% 1\.000 ", page())
    cells = [line.split(",") for line in SOLAS.split()[1:]]
    saved(
        "band,race,applied,hired\n"
        + "".join(f"{b},{r},{n},{int(n) - int(k)}\n" for b, r, n, k in cells)
    )
    spared = rows(cli(f"{COUNTS} --group race --given band --json"))[1]
    for key in ("impact_ratio", "difference", "z", "shortfall", "shortfall_to_overall", "adjusted"):
        assert rows(harmed)[1][key] == spared[key]


def test_each_tier_is_the_table_of_those_at_or_above_it(cli, saved):
    saved(TIERS)
    line = f"{BY_TIER} High,Medium,Low --given req"
    tables = cli(f"{line} --json").json["tables"]
    assert [table.pop("tier") for table in tables] == ["High", "Medium"]
    assert cli(line).prose.startswith('By sex, people in "F" are rated "High" 0.56 times as often')
    checks = cli(f"{line} --require impact_ratio=0.8 --json", 1).json["requirements"]
    assert [(one["tier"], one["verdict"]) for one in checks] == [
        ("High", "fail"),
        ("Medium", "pass"),
    ]
    for table, top in zip(tables, ("High", "High|[Mm]edium"), strict=True):
        saved(re.sub("Low|[Mm]edium", "0", re.sub(top, "1", TIERS)))
        plain = cli("impact t.csv --decision tier --count n --group sex --given req --json")
        assert [table] == plain.json["tables"]


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        (TIERS, f"{BY_TIER} High,Medium", "line 4, column 'tier': 'Low' is not one of the --tiers"),
        (TIERS, f"{BY_TIER} High", "2 to 20 different values"),
        (TIERS, f"{BY_TIER} High,high,Low", "2 to 20 different values"),
        (TIERS, f"{BY_TIER} High,Low --positive High", "--tiers orders the values"),
        (RICCI + "x,5,6\n", f"{COUNTS} --group race", "line 4, column 'hired': '6' is more than"),
        (RICCI + "x,5,-1\n", f"{COUNTS} --group race", "'-1' is negative"),
        (RICCI + "x,5,\n", f"{COUNTS} --group race", "line 4, column 'hired': the cell is blank"),
        (RICCI, "impact t.csv --count-selected hired --group race", "needs --count"),
        (RICCI, f"{COUNTS} --group race --decision hired", "leave out --decision"),
        (RICCI, f"{COUNTS} --group race --about tool", "KEY=VALUE"),
        (RICCI, f"{COUNTS} --group race --about a=1 --about a=2", "each key once"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, saved, content, line, message):
    saved(content)
    assert message in " ".join(cli(line, 2).err.split())


def test_provenance_is_on_the_page_and_in_the_json(cli, saved):
    digest = hashlib.sha256(saved(RICCI, "2025/t.csv").read_bytes()).hexdigest()
    about = "--about 'tool=<b>Screen</b> a=b' --about auditor=Lee"
    found = cli(f"{COUNTS.replace('t.csv', '2025')} --group race {about} --json --html p.html").json
    assert found["about"] == {"tool": "<b>Screen</b> a=b", "auditor": "Lee"}
    assert found["inputs"] == [{"name": "2025/t.csv", "sha256": digest}]
    assert "<b>Screen" not in Path("p.html").read_text()
    assert "tool <b>Screen</b> a=b auditor Lee" in page()
    assert f"SHA-256 of 2025/t.csv {digest}" in page()


def test_a_stream_and_a_frame_say_that_they_have_no_checksum(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(RICCI.encode())))
    (stream,) = cli(f"{COUNTS.replace('t.csv', '-')} --group race --json").json["inputs"]
    assert (stream["name"], stream["sha256"]) == ("standard input", None)
    faircut.impact(decision=[1, 0], group=["a", "b"]).to_html("p.html")
    assert "No SHA-256 for arrays: it is not a file." in page()


def test_the_command_on_the_page_gives_the_same_tables(cli, saved):
    saved(TIERS.replace("High", '"Yes, strongly"'))
    options = {"decision": "tier", "count": "n", "group": "sex", "about": {"tool": "A, B"}}
    result = faircut.impact("t.csv", **options, tiers=["Yes, strongly", "Medium", "Low"])
    result.to_html("p.html")
    command = re.search("faircut (impact .*?) --html", page())[1]
    assert cli(shlex.join([*shlex.split(command), "--json"])).json == result.to_dict()


@pytest.mark.parametrize("more", ["", "--given req"])
def test_the_short_text_points_to_the_full_one_once(more, cli, saved):
    saved(TIERS)
    said = cli(f"{BY_TIER} High,Medium,Low {more}")
    assert said.out.count("--all") == 1
    assert ("Pooled, 1 of 2 categories is under" in said.prose) == bool(more)


def test_a_value_that_is_no_tier_may_be_ignored(cli, saved):
    saved(TIERS + "2,M,Withdrew,5\n")
    assert "give --ignore any value" in cli(f"{BY_TIER} High,Medium,Low", 2).err


@pytest.mark.parametrize("name", ["Not disclosed", "Decline to self-identify", "declined"])
def test_a_category_of_non_answers_is_named_wherever_it_ranks(name, cli, saved):
    saved(f"g,applied,hired\nA,100,50\nB,100,30\n{name},100,45\n")
    assert "If it means that the group is not known" in cli(f"{COUNTS} --group g").prose


@pytest.mark.parametrize(
    ("third", "more", "in_doubt"),
    [("C,6,2", "", True), ("C,6,2", "--reference A", False), ("C,600,200", "", False)],
)
def test_an_interval_says_when_another_category_may_lead(third, more, in_doubt, cli, saved):
    saved(f"g,applied,hired\nA,1000,500\nB,1000,200\n{third}\n")
    assert ("whichever category is truly" in cli(f"{COUNTS} --group g {more}").prose) == in_doubt


def test_small_categories_are_each_under_two_percent_and_fit_one_table(cli, saved):
    names = ["Native Hawaiian or Other Pacific Islander", "American Indian or Alaska Native"]
    saved(f"g,applied,hired\nA,2000,900\nB,2000,600\n{names[0]},70,9\n{names[1]},70,9\n")
    said = cli(f"{COUNTS} --group g --exclude-small --all")
    assert "each hold under 2% of the people" in " ".join(said.err.split())
    assert said.out.count("(total)") == 1


@pytest.mark.parametrize(
    ("column", "said"), [("rate", "is a share"), ("share", "look like rates"), ("hired", "")]
)
def test_a_rate_given_as_the_number_selected_is_refused(column, said, cli, saved):
    saved("g,applied,hired,rate,share\nA,200,40,20%,0.2\nB,300,120,40%,0.4\n")
    line = f"impact t.csv --group g --count applied --count-selected {column}"
    assert said in " ".join(cli(line, 2 if said else 0).err.split())


def test_a_sheet_of_counts_is_pointed_to_its_options(cli, saved):
    saved(RICCI)
    assert "--count and --count-selected" in cli("impact t.csv --group race", 2).err


def test_a_category_whose_rows_were_dropped_is_not_called_empty(cli, saved):
    saved(RICCI + "other,8,<5\n")
    said = cli(f"{COUNTS} --group race --missing '<5' --drop-missing")
    assert 'Nobody who is counted is in "other".' in said.prose
