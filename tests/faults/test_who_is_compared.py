"""A verdict covers the people that it was asked about, and names the comparison that was asked."""

import pytest

import faircut

LIMIT = "--count n --group g --group sex --require"


@pytest.fixture
def half_unknown(saved):
    """Those whose sex is known are treated alike, and most of B's others are refused."""
    rows = [
        f"{g},{sex},{d},{0.4 + d / 5},{d},500,2026-01-15"
        for g in "AB"
        for sex in "FM"
        for d in (0, 1)
    ]
    rows += ["B,,1,0.6,1,300,2026-01-15", "B,,0,0.4,0,2700,2026-01-15"]
    saved("\n".join(["g,sex,approved,s,y,n,day", *rows]))


@pytest.mark.usefixtures("half_unknown")
@pytest.mark.parametrize("command", ["audit", "impact", "monitor --date day --every month"])
def test_people_outside_the_intersections_are_judged_by_each_column(cli, command):
    asked = f"{command} t.csv --decision approved {LIMIT}"
    found = cli(f"{asked} impact_ratio=0.8 --json", code=1).json
    checks = found.get("requirements") or found["periods"][-1]["requirements"]
    values = {tuple(check["by"]): check["value"] for check in checks}
    assert values == pytest.approx({("g", "sex"): 1, ("g",): 0.52, ("sex",): 1})
    assert "0.52" in cli(f"{asked} impact_ratio=0.8", code=1).prose
    cli(f"{asked} joint:impact_ratio=0.8", code=0)


@pytest.mark.usefixtures("half_unknown")
@pytest.mark.parametrize("strategy", ["single", "per-group"])
def test_a_fitted_policy_keeps_the_limit_for_people_outside_the_intersections(cli, strategy):
    fit = f"t.csv --label y --score s --payoff tp=2,fp=-0.1 --folds 0 --strategy {strategy} {LIMIT}"
    for limit, kept in [("impact_ratio", True), ("joint:impact_ratio", False)]:
        audit = cli(f"optimize {fit} {limit}=0.8 --json", code=None).json["audit"]
        assert (audit["attributes"][0]["criteria"]["impact_ratio"]["value"] >= 0.8) == kept
    priced = cli(f"compare {fit} impact_ratio=0.8 --json").json["policies"]
    fitted = cli(f"optimize {fit} impact_ratio=0.8 --json", code=None).json
    assert [row["profit"] for row in priced[1:]] == [pytest.approx(fitted["profit"])]


def test_people_in_small_intersections_are_judged_by_each_column():
    rows = [(g, "city", d, 3000) for g in "AB" for d in (0, 1)]
    rows += [("B", f"village {at}", 0, 60) for at in range(100)]
    table = dict(zip(["g", "place", "d", "n"], map(list, zip(*rows, strict=True)), strict=True))
    asked = {"decision": "d", "count": "n", "group": ["g", "place"], "require": "impact_ratio=0.8"}
    for result in (
        faircut.audit(table, **asked, min_group_size=100),
        faircut.impact(table, **asked, exclude_small=True),
    ):
        assert (result.verdict(), result.to_dict()["failed"]) == ("fail", ["g:impact_ratio"])


def test_complete_intersections_get_one_verdict():
    groups = {"g": list("AABB"), "sex": list("FMFM")}
    found = faircut.audit(decision=[1] * 4, group=groups, require="impact_ratio=0.8").to_dict()
    assert [check["by"] for check in found["requirements"]] == [["g", "sex"]]
    assert (found["verdict"], found["unsettled"]) == ("inconclusive", ["impact_ratio"])


@pytest.mark.parametrize(("reference", "worse", "gap"), [("W", "B", 0.05), ("A", "B", 0)])
def test_the_finding_within_strata_is_against_the_named_reference(
    cli, saved, reference, worse, gap
):
    passed = {"W": 6000, "B": 1000, "A": 3000}
    others = {"W": (320, 3680), "B": (90, 2910), "A": (18, 582)}
    rows = [f"{race},yes,1,{n}" for race, n in passed.items()]
    rows += [f"{race},no,{1 - at},{n}" for race, two in others.items() for at, n in enumerate(two)]
    saved("\n".join(["race,system,final,n", *rows]))
    command = "audit t.csv --decision final --count n --group race --given system --reference "
    found = cli(f"{command} {reference} --json").json
    for pair in (found["pair"], found["conditional"]["demographic_parity"]["pair"]):
        assert (pair["group"], pair["comparator"]) == ({"race": worse}, {"race": reference})
    assert found["strata"][0]["pair_gap"]["value"] == pytest.approx(gap)
    text = cli(command + reference).out
    assert f'for "{reference}";' in " ".join(text.split("\n\n")[0].split())
    (row,) = [line for line in text.splitlines() if "3.0% of 3,000" in line]
    assert f"{100 * gap:.1f} points" in row


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("g,denied,n", "--decision denied"),
        ("g,isRejected,n", "--decision isRejected"),
        ("g,fraud_score,n", "--score fraud_score --threshold 0.5"),
    ],
)
@pytest.mark.parametrize("command", ["audit", "impact"])
def test_a_ratio_of_refusals_does_not_pass_for_one_of_approvals(
    cli, saved, command, header, options
):
    saved(f"{header}\nA,1,8000\nA,0,2000\nB,1,9000\nB,0,1000\n")
    asked = f"{command} t.csv {options} --count n --group g --require"
    assert "add --adverse" in cli(f"{asked} impact_ratio=0.8", code=2).err
    (check,) = cli(f"{asked} impact_ratio=0.8 --adverse --json", code=1).json["requirements"]
    assert check["value"] == 0.5
    cli(f"{asked} selection_rate_ratio=0.8", code=0)


@pytest.mark.parametrize("label", ["fraud", "toxic"])
def test_the_hint_that_being_selected_harms_comes_right_after_the_first_sentence(label):
    table = {label: [1, 0, 1, 0], "s": [0.9, 0.1, 0.2, 0.3], "g": list("aabb")}
    second = str(faircut.audit(table, label=label, score="s", group="g")).split("\n\n")[1]
    assert "adverse=True" in second


@pytest.mark.parametrize(
    ("approved", "verdict"), [(78, "pass"), (62, "inconclusive"), (30, "fail")]
)
def test_a_period_that_an_audit_would_fail_gets_no_all_clear(approved, verdict):
    rows = [
        (month, group, decision, selected if decision else people - selected)
        for month in range(1, 13)
        for group, selected, people in [
            ("A", 400, 800),
            ("B", approved if month == 12 else 100, 200),
        ]
        for decision in (0, 1)
    ]
    table = dict(zip(["month", "g", "d", "n"], map(list, zip(*rows, strict=True)), strict=True))
    asked = {"decision": "d", "group": "g", "count": "n", "require": "impact_ratio=0.8"}
    assert faircut.monitor(table, **asked, date="month").verdict() == verdict
