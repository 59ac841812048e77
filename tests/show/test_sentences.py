"""A sentence appears only under the condition that makes it true."""

import html
import re

import numpy as np
import pytest

import faircut


def prose(result, form=""):
    return " ".join(format(result, form).split())


def counts(**groups):
    """Decisions from (selected, people) for each group."""
    count = [part for some, people in groups.values() for part in (some, people - some)]
    return {"decision": [1, 0] * len(groups), "group": np.repeat(list(groups), 2), "count": count}


def test_equal_rates_are_claimed_only_for_the_groups_that_were_compared():
    data = counts(A=(50, 100), B=(100, 200), C=(0, 20))
    audit = faircut.audit(**data, min_group_size=30, require="impact_ratio=0.7")
    text = prose(audit)
    assert 'The groups "A" and "B" have the same selection rate in these data' in text
    assert 'The group "C" is too small to be compared. In it, 0 of 20 are selected' in text
    assert "It covers 2 groups, with 300 of the 320 people (93.8%)." in text
    assert 'With the small groups it is 0.000, for "C" against "B", which breaks the limit' in text
    assert not re.search("every group|equally often|highest for", prose(audit, "all"), re.I)
    [found] = audit.to_dict()["requirements"]
    assert (found["lowest"], found["highest"]) == (None, None)
    assert (found["n_compared"], found["n"], found["too_small"]) == (300, 320, [{"group": "C"}])


@pytest.mark.parametrize("seed", range(80))
def test_each_claim_of_an_audit_holds_exactly_when_it_is_made(seed):
    random = np.random.default_rng(seed)
    sizes = random.choice([4, 8, 40, 400], random.integers(1, 5))
    chosen = sizes * random.choice([0, 1, 2, 2, 2, 4], len(sizes)) // 4
    groups = dict(zip("abcd", zip(chosen.tolist(), sizes.tolist(), strict=True), strict=False))
    unknown, least, adverse = int(random.choice([0, 30])), int(random.choice([0, 6])), seed % 3 == 0
    data = counts(**groups, **{"": (unknown // 3, unknown)} if unknown else {})
    audit = faircut.audit(**data, min_group_size=least, adverse=adverse, require="air=0.8")
    text, found = prose(audit), audit.to_dict()
    [checked] = found["requirements"]

    rate = {name: some / people for name, (some, people) in groups.items()}
    good = {name: 1 - share if adverse else share for name, share in rate.items()}
    judged = [name for name in groups if groups[name][1] >= least]
    tied = len(judged) > 1 and len({rate[name] for name in judged}) == 1

    def broken(names):
        shares = [good[name] for name in names]
        return len(shares) > 1 and min(shares) < 0.8 * max(shares)

    assert ("the same selection rate" in text) == tied
    assert ("othing was compared" in text) == (len(judged) < 2)
    assert ("too small" in text) == (len(judged) < len(groups))
    assert ("is unknown" in text) == bool(unknown)
    assert ("breaks the limit" in text) == (broken(groups) and not broken(judged))
    assert ("Pass:" in text) <= (len(judged) > 1 and not broken(judged))
    assert ("Fail:" in text) <= broken(judged)
    compared, everybody = sum(groups[name][1] for name in judged), sizes.sum() + unknown
    whom = f"all {everybody:,}" if compared == everybody else f"{compared:,} of the {everybody:,}"
    assert f"with {whom} people" in text
    assert (checked["n_compared"], checked["groups_compared"]) == (compared, len(judged))
    if tied or len(judged) < 2:
        assert not re.search("chance|four fifths|between", text.partition("In all")[0])
        return
    first = re.search(r'The group "(\w)".*? (\S+)% of the time, against (\S+)% for "(\w)"', text)
    worse, better = first[1], first[4]
    assert {worse, better} <= set(judged)
    assert (float(first[2]), float(first[3])) == (100 * rate[worse], 100 * rate[better])
    assert good[worse] < good[better]
    assert found["pair"]["impact_ratio"]["value"] == pytest.approx(good[worse] / good[better])
    said_already = found["pair"]["impact_ratio"]["value"] == checked["value"]
    assert ("under four fifths" in text) == (broken([worse, better]) and not said_already)
    assert ("more than chance explains" in text) == (found["pair"]["gap"]["low"] > 0)
    widest = max(good[name] for name in judged) - min(good[name] for name in judged)
    assert ("The widest gap" in text) == (widest > good[better] - good[worse])


def mostly_blank():
    """Synthetic: sex is known for a tenth of the people, and only among those are races alike."""
    rows = [(race, "f", score, 1, 50) for race in "xz" for score in (0.9, 0.1)]
    rows += [("x", None, 0.9, 1, 800), ("x", None, 0.1, 0, 100), ("z", None, 0.9, 1, 200)]
    rows += [("z", None, 0.1, 0, 700)]
    return dict(
        zip(("race", "sex", "s", "y", "n"), map(list, zip(*rows, strict=True)), strict=True)
    )


@pytest.mark.parametrize("call", [faircut.audit, faircut.optimize])
def test_a_limit_kept_among_few_says_so_and_says_where_it_is_broken(call):
    columns = {"label": "y", "score": "s", "group": ["race", "sex"], "count": "n"}
    result = call(mostly_blank(), **columns, require="joint:impact_ratio=0.8")
    text = prose(result)
    assert "2 groups by race and sex, with 200 of the 2,000 people (10.0%)" in text
    assert 'By race alone it is 0.294, for "z" against "x", which breaks the limit.' in text
    assert "require each:impact_ratio" in text
    [checked] = result.to_dict().get("audit", result.to_dict())["requirements"]
    assert [(one["by"], one["n_compared"]) for one in checked["broken_elsewhere"]] == [
        (["race"], 2000)
    ]


def test_the_change_in_selections_counts_people_of_unknown_group():
    best = faircut.optimize(
        label=[1, 0, 0],
        score=[0.9, 0.5, 0.6],
        group=["a", "b", None],
        count=[10, 3, 40],
        payoff="tp=100,fp=-1",
        require="selection_rate_min=1",
    )
    assert 'selects 43 more in all: 3 more in "b" and 40 more of unknown group.' in prose(best)


def test_a_definition_cannot_be_read_as_a_finding():
    best = faircut.optimize(
        label=[1, 1, 1, 0], score=[0.9, 0.9, 0.9, 0.1], group=list("aabb"), require="air=0.5"
    )
    assert "nearly as often" not in prose(best)
    assert "Impact ratio asks that the least favoured group gets" in prose(best, "all")


@pytest.mark.parametrize(
    ("label", "doubted"),
    [(name, True) for name in ("notice_of_default", "NoticeOfDefault", "fraud_case_no", "isBad")]
    + [(name, False) for name in ("no_default", "nondefault", "NeverDefaulted", "fraud_free")],
)
def test_only_a_real_negation_hides_a_harmful_outcome(label, doubted):
    audit = faircut.audit({label: [1, 0], "g": ["a", "b"]}, label=label, decision=label, group="g")
    assert ("add adverse=True" in prose(audit).partition("rows used")[0]) == doubted


@pytest.mark.parametrize("call", [faircut.audit, faircut.optimize, faircut.compare])
def test_scores_that_run_the_wrong_way_are_in_the_finding(call):
    data = {"label": [1, 0] * 20, "score": [0.2, 0.8] * 20, "group": list("aabb") * 10}
    text = prose(call(**data, cost="fp=5,fn=1", require="demographic_parity=0.1"))
    assert (
        text.count("use reverse=True") == text.partition("rows used")[0].count("reverse=True") == 1
    )


def page_words(result, path):
    result.to_html(path)
    page = re.sub(r"<(style|script)\b.*?</\1>", " ", path.read_text("utf-8"), flags=re.S)
    finding, _, rest = page.partition('<section id="criteria"')
    return [" ".join(html.unescape(re.sub("<[^>]*>", " ", it)).split()) for it in (finding, rest)]


@pytest.mark.parametrize("group", [["race"], ["race", "sex"]])
def test_the_headline_and_first_chart_are_about_one_named_pair(group, tmp_path):
    rows = [("big", "m", 600, 1000), ("other", "m", 300, 1000), ("big", "f", 600, 1000)]
    rows += [("other", "f", 300, 1000), ("tiny", "f", 2, 2)]
    table = {"race": [], "sex": [], "d": [1, 0] * len(rows), "n": []}
    for race, sex, some, people in rows:
        table["race"] += [race] * 2
        table["sex"] += [sex] * 2
        table["n"] += [some, people - some]
    audit = faircut.audit(table, decision="d", group=group, count="n")
    finding, rest = page_words(audit, tmp_path / "page.html")
    assert 'By race, the group "other" is selected 30.0% of the time, against 60.0%' in finding
    assert re.search(
        'gap of 30.0 points .* "other" is selected 0.50 times as often as "big"', finding
    )
    chart = finding.partition("How often each is selected, by race")[2]
    assert re.search("other .* 30.0% big .* 60.0%", chart)
    assert "tiny" not in chart
    assert re.search(r'Against the reference group, "big" .*? other 0\.500 ', rest)
    assert re.search(r"other 2,000 30.0% 0\.500 ", prose(audit))


def test_the_short_text_is_about_a_screen_and_the_full_one_has_every_note(loans_bytes, tmp_path):
    (path := tmp_path / "loans.csv").write_bytes(loans_bytes)
    asked = {"label": "repaid", "score": "score", "group": "region", "payoff": "tp=200,fp=-1000"}
    asked |= {"require": "impact_ratio=0.8"}
    audit = faircut.audit(path, **asked, threshold=0.83)
    for result in (
        audit,
        faircut.optimize(path, **asked),
        faircut.compare(path, **asked, strategy="single"),
    ):
        short, full = str(result), format(result, "all")
        assert len(short.splitlines()) <= 36
        assert len(re.findall(r"^-+  -", short, re.M)) == 1
        assert len(full) > len(short)
    assert "Base rates differ" in prose(audit, "all")
    assert "Base rates differ" not in prose(audit)


def test_compare_says_how_few_people_a_limit_covers():
    columns = {"label": "y", "score": "s", "group": ["race", "sex"], "count": "n"}
    prices = faircut.compare(mostly_blank(), **columns, require="joint:air=0.8", strategy="single")
    assert "by race and sex cover 2 groups, with 200 of the 2,000 people (10.0%)" in prose(prices)
    assert prices.to_dict()["coverage"] == [
        {"by": ["race", "sex"], "n": 2000, "n_compared": 200, "groups_compared": 2}
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"require": "air=0.8"}, 'for "low" against "high"'),
        ({"require": "air=0.8", "versus": "reference"}, 'for "low" against "high"'),
        ({"require": "demographic_parity=0.1"}, 'for "low" against "high"'),
        ({"require": "selection_rate_min=0.4"}, 'for "low"'),
    ],
)
def test_a_failure_names_the_groups_that_prove_it(options, words):
    sure = {"high": (1200, 2000), "low": (300, 1000)}
    with_tiny = faircut.audit(**counts(**sure, tiny=(1, 4)), **options)
    assert f"It is most surely broken {words}." in prose(with_tiny)
    assert "most surely" not in prose(faircut.audit(**counts(**sure), **options))
