"""The gains table, a saved cutoff, and recorded decisions beside the scores."""

import csv

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact
from sizes import bin_scores

import faircut

COLUMNS = {"score": "score", "label": "good", "group": "g"}


def book(size=3000, seed=0):
    """Staff refuse three in ten of "b" whom the cutoff selects, and one in fifty of the others."""
    random = np.random.default_rng(seed)
    score, group = random.random(size).round(4), random.choice(["a", "b"], size)
    flipped = random.random(size) < np.where((group == "b") & (score >= 0.4), 0.3, 0.02)
    return {
        "score": score,
        "g": group,
        "good": (random.random(size) < score).astype(int),
        "made": ((score >= 0.4) ^ flipped).astype(int),
    }


def written(rows, path):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([rows, *zip(*rows.values(), strict=True)])
    return path


def lower_ratio(chosen, group):
    low, high = sorted(chosen[group == name].mean() for name in "ab")
    return low / high


@pytest.mark.parametrize("binned", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("bands", [5, [0.25, 0.5, 0.9]])
def test_each_band_agrees_with_a_count_of_its_rows(bands, reverse, binned, tmp_path, monkeypatch):
    rows = book()
    if binned:
        bin_scores(monkeypatch, most_levels=500)
    options = {"threshold": 0.4, "payoff": "tp=1,fp=-2", "reverse": reverse}
    result = faircut.audit(written(rows, tmp_path / "a.csv"), **COLUMNS, **options, bands=bands)
    score, good, found = rows["score"], rows["good"] == 1, result.to_dict()["bands"]
    assert len(found) == (5 if bands == 5 else 4)
    for band in found:
        low, high = band["low"] or -1, band["high"] or 2
        chosen = score <= high if reverse else score >= low
        inside = chosen & (score > low if reverse else score < high)
        assert (band["n"], band["negative"]) == (inside.sum(), (inside & ~good).sum())
        assert band["selection_rate"] == pytest.approx(chosen.mean())
        assert band["bad_rate"] == pytest.approx(1 - good[chosen].mean())
        assert band["profit"] == (chosen & good).sum() - 2 * (chosen & ~good).sum()
        assert band["impact_ratio"] == pytest.approx(lower_ratio(chosen, rows["g"]))
        assert bands != 5 or abs(band["n"] - 600) < 60
    assert result.bands()["n"] == [band["n"] for band in found]


def test_the_gains_table_of_the_mortgages(reference, cli, tmp_path):
    done = cli(
        f"audit {reference / 'hmda.csv.gz'} --score champion --label good --threshold 0.85 "
        "--bands 0.7,0.8,0.9 --csv gains.csv"
    )
    assert "Approval Bad Scores People Bad Volume rate rate" in done.prose
    lines = csv.DictReader((tmp_path / "gains.csv").read_text().splitlines())
    counts = [(int(line["n"]), int(line["negative"])) for line in lines]
    assert counts == [(2301, 825), (6946, 1696), (9271, 1413), (29770, 691)]


def test_a_saved_cutoff_decides_as_it_was_audited_and_keeps_its_limits(cli, tmp_path):
    rows = book() | {"month": np.repeat(["2026-01", "2026-02"], 1500)}
    written(rows, tmp_path / "a.csv")
    cli("audit a.csv --score score --group g --threshold 0.4 --require impact_ratio=0.8 --save p")
    policy = faircut.Policy.load(tmp_path / "p")
    assert policy.predict(rows).tolist() == (rows["score"] >= 0.4).tolist()
    cli("monitor a.csv --policy p --date month")
    cli("monitor a.csv --policy p --date month --decision made --require impact_ratio=0.9", 1)


@pytest.mark.parametrize("source", ["--score score", "--decision made"])
def test_only_a_cutoff_that_was_chosen_is_saved(source, cli, tmp_path):
    written(book(), tmp_path / "a.csv")
    assert "--threshold" in cli(f"audit a.csv {source} --save p --html page", 2).err
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize("by_policy", [False, True])
def test_recorded_decisions_are_judged_and_the_gap_is_traced_to_the_overrides(by_policy):
    rows, cutoff = book(), {"threshold": 0.4}
    if by_policy:
        cutoff = {"policy": faircut.audit(rows, **COLUMNS, **cutoff).policy}
    result = faircut.audit(rows, **COLUMNS, **cutoff, decision="made", require="impact_ratio=0.85")
    found, made, cut = result.to_dict(), rows["made"] == 1, rows["score"] >= 0.4
    assert result.verdict() == "fail"
    assert {step["name"]: step["impact_ratio"] for step in found["steps"]} == pytest.approx(
        {"policy": lower_ratio(cut, rows["g"]), "decision": lower_ratio(made, rows["g"])}
    )
    for row, own in zip(found["overrides"], (rows["g"] == name for name in "ab"), strict=True):
        assert (row["up"], row["down"]) == ((own & made & ~cut).sum(), (own & ~made & cut).sum())
        assert row["up_rate"]["value"] == pytest.approx(made[own & ~cut].mean())
    up, down = found["override_gaps"]
    assert down["p_value"] < 1e-9 < 0.05 < up["p_value"]
    assert 'in "b" were refused all the same' in " ".join(str(result).split())


@pytest.mark.parametrize("decision", [None, "made"])
def test_the_rule_of_eligibility_is_the_first_step(decision):
    rows = book()
    rows["debt"] = np.arange(3000) % np.where(rows["g"] == "a", 9, 13)
    options = {"threshold": 0.4, "eligible": "debt < 8", "decision": decision, "bands": 4}
    found, eligible = faircut.audit(rows, **COLUMNS, **options).to_dict(), rows["debt"] < 8
    chosen = {"eligible": eligible, "policy": eligible & (rows["score"] >= 0.4)}
    chosen |= {"decision": rows["made"]} if decision else {}
    assert [step["name"] for step in found["steps"]] == list(chosen)
    assert [step["impact_ratio"] for step in found["steps"]] == pytest.approx(
        [lower_ratio(selected, rows["g"]) for selected in chosen.values()]
    )
    assert sum(band["n"] for band in found["bands"]) == eligible.sum()


def test_without_a_cutoff_the_recorded_decisions_have_no_overrides(tmp_path):
    rows = book()
    result = faircut.audit(rows, **COLUMNS, decision="made")
    assert result.to_dict()["overall"]["selected"] == rows["made"].sum()
    assert "overrides" not in result.to_dict()
    result.to_html(tmp_path / "page.html")


def test_blank_recorded_decisions_earn_no_pass(cli, tmp_path):
    rows = book()
    rows["made"] = np.where(
        (rows["g"] == "b") & (rows["score"] >= 0.4) & (rows["made"] == 0), "", rows["made"]
    )
    written(rows, tmp_path / "a.csv")
    line = "audit a.csv --score score --threshold 0.4 --decision made --group g"
    assert "some are blank" in " ".join(cli(line, 2).err.split())
    cli(f"{line} --require impact_ratio=0.75 --drop-missing", 3)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ((1, 0), {"positive": 0}),
        ((1, 0), {"negative": 1}),
        ((1, 0), {"selected": 0, "label": "good"}),
        (("declined", "approved"), {"positive": "approved", "ignore": "withdrawn"}),
    ],
)
def test_recorded_decisions_in_the_users_words(words, options):
    rows = book()
    rows["word"] = [words[made] for made in rows["made"]]
    start = 10 if "ignore" in options else 0
    rows["word"][:start] = ["withdrawn"] * start
    result = faircut.audit(rows, score="score", threshold=0.4, decision="word", **options)
    overall = result.to_dict()["overall"]
    assert (overall["n"], overall["selected"]) == (3000 - start, rows["made"][start:].sum())


def test_a_saved_cutoff_keeps_the_strata_of_its_limit():
    rows = book() | {"job": np.arange(3000) % 3}
    limit = {"given": "job", "require": "adjusted:impact_ratio=0.8"}
    policy = faircut.audit(rows, **COLUMNS, threshold=0.4, **limit).policy
    (check,) = faircut.audit(rows, policy=policy).to_dict()["policy_requirements"]
    assert (check["scope"], check["verdict"]) == ("adjusted", "pass")


def test_the_judges_overrides(reference):
    found = faircut.audit(
        reference / "psa.csv",
        score="DMF",
        threshold=1,
        decision="D > 0",
        group="White",
        where="Z == 1",
        adverse=True,
    ).to_dict()
    keys = "up", "policy_refuses", "down", "policy_selects"
    counts = [[row[key] for key in keys] for row in found["overrides"]]
    assert counts == [[28, 251, 102, 190], [42, 362, 60, 145]]
    exact = fisher_exact([[102, 88], [60, 85]]).pvalue
    assert found["override_gaps"][1]["p_value"] == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize(("later", "alarms"), [(20, []), (120, ["overrides"])])
def test_monitor_sees_overrides_grow(later, alarms, tmp_path):
    overridden = np.r_[np.arange(2000) < 20, np.arange(2000) < later]
    score = np.tile([0.2, 0.8], 2000)
    rows = {"score": score, "made": (score > 0.5) ^ overridden, "month": np.repeat([1, 2], 2000)}
    result = faircut.monitor(rows, score="score", threshold=0.5, decision="made", date="month")
    assert [alarm["kind"] for alarm in result.alarms] == alarms
    assert ("is 6.0% in 2, against 1.0% in 1" in " ".join(str(result).split())) == bool(alarms)
    result.to_html(tmp_path / "page.html")


@pytest.mark.parametrize("words", [(1, 0), ("Approved", "Declined")])
def test_an_audit_of_a_policy_tells_of_recorded_decisions_in_any_words(words):
    rows = book()
    policy = faircut.audit(rows, **COLUMNS, threshold=0.4).policy
    assert "what the policy would decide" not in str(faircut.audit(rows, policy=policy))
    rows["decision"] = np.where(rows["made"], *words)
    finding = " ".join(str(faircut.audit(rows, policy=policy)).split()).partition("3,000 rows")[0]
    assert "These figures are for what the policy would decide" in finding


@pytest.mark.parametrize(("threshold", "breaks"), [(0.4, False), (0.8, True)])
def test_a_pass_of_the_recorded_decisions_saves_no_cutoff_that_fails(
    threshold, breaks, cli, tmp_path
):
    rows = book()
    rows["made"] = (rows["score"] >= 0.4) * 1
    rows["score"] = np.where(rows["g"] == "b", np.minimum(rows["score"], 0.7), rows["score"])
    written(rows, tmp_path / "a.csv")
    (tmp_path / "review.toml").write_text('decision = "made"')
    line = f"audit a.csv --config review.toml --score score --group g --threshold {threshold}"
    line += " --require impact_ratio=0.8"
    assert ("cutoff by itself breaks impact_ratio, at 0.000" in cli(line).prose) == breaks
    cli(f"{line} --save p", 2 if breaks else 0)
    assert (tmp_path / "p").exists() != breaks
    cli(f"{line} --decision '' --save p", int(breaks))


@pytest.mark.parametrize("by_policy", [False, True])
@pytest.mark.parametrize(
    ("failing", "unscored", "alarms"),
    [(300, 40, []), (1000, 40, ["ineligible"]), (0, 40, ["ineligible"]), (300, 140, ["unscored"])],
)
def test_monitor_sees_a_rule_decide_more_or_fewer(failing, unscored, alarms, by_policy, tmp_path):
    def month(number, failing, unscored):
        at = np.arange(2000)
        score = np.where(at >= 2000 - unscored, np.nan, at % 10 / 10)
        return pd.DataFrame({"score": score, "debt": (at < failing) * 1, "month": number})

    rows = pd.concat([month(1, 300, 40), month(2, failing, unscored)])
    asked = {"score": "score", "threshold": 0.5, "eligible": "debt < 1", "unscored": "reject"}
    if by_policy:
        asked, rows = {"policy": faircut.audit(rows[:2000], **asked).policy}, rows[2000:]
    result = faircut.monitor(rows, **asked, date="month")
    assert [alarm["name"] for alarm in result.alarms] == alarms
    said = "who are ineligible is 50.0% in 2, against 15.0%" in " ".join(str(result).split())
    assert said == (failing == 1000)
    result.to_html(tmp_path / "page.html")


def test_apply_counts_those_who_fail_the_rule_and_refuses_a_bureaus_code(cli, tmp_path):
    rows = {"points": [600, 700, 800, 650], "band": ["A", "A", "E", "A"]}
    written(rows, tmp_path / "a.csv")
    cli("audit a.csv --score points --threshold 680 --eligible 'band != \"E\"' --save p")
    assert "fail the rule of eligibility: 1." in cli("apply p a.csv --out d.csv").err
    written(rows | {"points": [600, 700, 800, 9002]}, tmp_path / "b.csv")
    for line in ("apply p b.csv --out e.csv", "audit b.csv --score points --threshold 680"):
        assert "--missing points=9002" in " ".join(cli(line, 2).err.split())


def test_a_row_for_every_stage_gives_the_figures_of_the_furthest_stages():
    stages, random = ["applied", "seen", "hired"], np.random.default_rng(0)
    people = pd.DataFrame({"id": range(900), "g": random.choice(["a", "b", None], 900)})
    people["rank"] = random.choice(3, 900, p=[0.5, 0.3, 0.2])
    history = pd.concat(people[people["rank"] >= at].assign(stage=stages[at]) for at in range(3))
    counts = history.groupby(["g", "stage"], dropna=False).size().reset_index(name="n")
    asked = {"decision": "stage", "stages": stages, "group": "g", "require": "impact_ratio=0.8"}
    furthest = people.assign(stage=np.array(stages)[people["rank"]])
    expected = faircut.impact(furthest, **asked).to_dict()
    for data, more in [(history, {}), (counts, {"count": "n"})]:
        result = faircut.impact(data, **asked, **more, cumulative=True)
        assert all(result.to_dict()[key] == expected[key] for key in ("tables", "requirements"))
        assert "900 people in" in str(result)
        assert "add cumulative=True" not in " ".join(str(result).split())
        assert "add cumulative=True" in " ".join(str(faircut.impact(data, **asked, **more)).split())
    with pytest.raises(faircut.InputError, match="a row for every stage"):
        faircut.impact(history, **asked, id="id")
    found = faircut.impact(history, **asked, id="id", cumulative=True).to_dict()["requirements"]
    for one, other in zip(found, expected["requirements"], strict=True):
        assert one["value"] == other["value"]
        assert one["low"] == pytest.approx(other["low"], abs=0.04)
    gone = pd.concat([history, people[:50].assign(stage="withdrew")])
    with pytest.raises(faircut.InputError, match="would still count"):
        faircut.impact(gone, **asked, cumulative=True, ignore="withdrew")
    with pytest.raises(faircut.InputError, match="no more people of any group"):
        faircut.impact(furthest[furthest["rank"] > 0], **asked, cumulative=True)


def test_an_audit_with_no_cutoff_has_no_policy_to_inspect():
    assert not hasattr(faircut.audit(book(), decision="made"), "policy")


def test_predict_takes_records_as_apply_does():
    policy = faircut.audit(book(), **COLUMNS, threshold=0.4, eligible="made < 1").policy
    records = [{"score": 0.9, "made": 0}, {"made": 1, "score": 0.9}, {"score": 0.1, "made": 0}]
    assert policy.predict(records).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("adverse", "said"), [(False, "1 of the selected"), (True, "2 of those who are not")]
)
def test_a_profit_names_the_people_with_the_good_decision_whom_it_leaves_out(adverse, said):
    rows = {"y": [1, 0, None, 1, 0, None, None], "d": [1, 1, 1, 0, 0, 0, 0]}
    found = faircut.audit(rows, label="y", decision="d", payoff="tp=1,tn=1", adverse=adverse)
    assert f"leaves out what {said}" in " ".join(str(found).split())
