"""What a challenge concludes, what it says, and what it refuses."""

import json
import math

import duckdb
import numpy as np
import pytest

import faircut
from faircut.core.counts.ladder import PEOPLE, POSITIVE
from faircut.decide.population import Thresholds


def said(result):
    return " ".join(str(result).split())


def reasons(result):
    return {one["name"]: one["reason"] for one in result.to_dict()["candidates"]}


@pytest.fixture(scope="module")
def found(ask):
    return ask(challenger=["cash_flow", "simple"], require="impact_ratio=0.8")


def test_a_better_score_is_recommended_with_its_figures(found, loans):
    some, threshold = loans.head(3000), found.policy.threshold
    profit = (1200 * some.repaid - 1000)[some.cash_flow >= threshold].sum()
    assert (found.finding, found.recommended) == ("found", "cash_flow")
    assert said(found).startswith(f"Found: select those whose cash_flow is {threshold} or more.")
    assert f"the profit rises from 222,800 to {profit:,}" in said(found)
    assert max(map(len, format(found, "all").splitlines())) <= 80


def test_every_outlet_has_the_candidates(found, tmp_path):
    json.dumps(found.to_dict(), allow_nan=False)
    assert list(found.to_pandas()["name"]) == ["score", "cash_flow", "simple"]
    assert found.to_metrics()["today.profit"] == 222_800
    assert "| cash_flow |" in found.to_markdown().replace("\\", "")
    assert "Today's policy" in found.chart().to_json()
    found.to_html(tmp_path / "search.html")
    page = (tmp_path / "search.html").read_text(encoding="utf-8")
    for part in (
        "Profit against impact ratio",
        "<polygon",
        "Who is swapped",
        "recommended because",
    ):
        assert part in page


@pytest.mark.parametrize("options", [{"blend": True}, {"segment": "income_band"}], ids=str)
def test_the_saved_policy_runs_without_the_group(ask, loans, options, tmp_path):
    """Only a sum of the two halves, or a threshold for each band, gives the good score back."""
    data = loans.head(5000).copy()
    if "blend" in options:
        noise = np.random.default_rng(0).normal(0, 0.3, len(data))
        data["a"], data["b"] = data.cash_flow + noise, data.cash_flow - noise
    else:
        data["a"] = data.cash_flow - 0.4 * (data.income_band == "high")
    names = [name for name in "ab" if name in data]
    result = ask(data, challenger=names, require="impact_ratio=0.8", **options)
    assert result.recommended == ("blend" if "blend" in options else "a by income_band")
    result.policy.save(tmp_path / "p.json")
    policy, blind = faircut.Policy.load(tmp_path / "p.json"), data[[*names, "score", "income_band"]]
    decided = faircut.apply(policy, blind).decision
    in_sql = duckdb.from_df(blind).select(policy.to_sql("duckdb")).fetchall()
    assert [row[0] for row in in_sql] == list(decided)
    (chosen,) = (one for one in result.to_dict()["candidates"] if one["reason"] == "recommended")
    assert (1200 * data.repaid - 1000) @ decided == chosen["profit"]
    watched = faircut.monitor(data.assign(day=1), policy=policy, date="day").to_dict()
    assert watched["baseline"]["people"] == len(data)


def test_none_found_gives_its_bound(ask):
    result = ask(threshold=None, tolerance=0, challenger="simple")
    assert (result.finding, result.recommended, result.policy) == ("not_found", None, None)
    assert reasons(result) == {"score": "no_gain", "simple": "too_costly"}
    assert "covered the champion and 1 challenger" in said(result)
    assert "no such policy earns enough and has a ratio above today's" in said(result)


def test_a_score_that_falls_short_by_chance_is_not_ruled_out(ask, loans):
    some = loans.head(3000)
    # It refuses one more good loan than the champion, whatever the threshold.
    close = some.score.where(some.index != some.score.idxmax(), 0)
    result = ask(some.assign(close=close), threshold=None, tolerance=0, challenger="close")
    assert (result.finding, reasons(result)["close"]) == ("inconclusive", "unclear")


def test_lucky_folds_cannot_carry_a_saved_policy_that_is_no_better(ask, monkeypatch):
    def never_wrong(paired, *_, **__):
        sums = paired.decided(Thresholds((), math.inf, {}))
        sums[PEOPLE][..., POSITIVE] = sums[PEOPLE][..., ::-1, POSITIVE].copy()
        return sums

    monkeypatch.setattr("faircut.decide.challenge.candidates.cross_fitted", never_wrong)
    result = ask(challenger="score*score", require="impact_ratio=0.85")
    assert reasons(result) == {"score": "recommended", "score*score": "outdone"}


def test_too_few_people_and_too_little_time_are_not_none_found(ask, loans):
    few = ask(loans.head(30), threshold=None, tolerance=0)
    assert few.finding == "inconclusive"
    assert "too few outcomes are known" in said(few)
    late = ask(threshold=None, tolerance=0, time_limit=1e-6)
    assert (late.finding, late.to_dict()["candidates"][1]["status"]) == (
        "inconclusive",
        "not_tried",
    )
    assert "Time ran out" in said(late)
    assert "no such policy" not in said(late)


def test_a_ratio_that_rises_by_refusing_more_is_not_recommended(ask, loans):
    some = loans.head(3000)
    blind = some.cash_flow.groupby(some.region).rank(pct=True)
    result = ask(some.assign(blind=blind), challenger="blind", capacity=0.4, tolerance=0.3)
    assert (result.policy, reasons(result)["blind"]) == (None, "levels_down")
    assert "the group that is behind gains nobody" in said(result)


@pytest.mark.parametrize(
    ("formula", "warning"),
    [("-cash_flow", "the other way round"), ("score + paid", "recorded afterwards")],
)
def test_a_challenger_that_seems_the_wrong_column_is_named(ask, loans, found, formula, warning):
    result = ask(loans.head(3000).assign(paid=loans.repaid), challenger=formula)
    assert warning in said(result).split("Candidates")[0]
    assert warning not in said(found)


@pytest.mark.parametrize("blank_in", ["fitting", "validation"])
def test_the_refused_are_not_swapped_in_for_free(ask, loans, blank_in):
    hidden = loans.assign(repaid=loans.repaid.where(loans.score >= 0.83))
    data = {"data": hidden} if blank_in == "fitting" else {"validate": hidden.tail(5000)}
    result = ask(**data, drop_missing=True)
    assert (result.finding, set(reasons(result).values())) == ("inconclusive", {"not_judged"})


def test_a_saved_policy_stands_for_today(ask, loans):
    some = loans.head(3000)
    options = {"label": "repaid", "score": "score", "payoff": "tp=200,fp=-1000", "folds": 0}
    options |= {"group": ["region", "sex"], "require": "each:impact_ratio=0.75"}
    best = faircut.optimize(some, **options, segment="income_band")
    found = faircut.challenge(some, policy=best.policy, challenger="cash_flow").to_dict()
    assert found["today"]["profit"] == best.profit
    assert [one["by"] for one in found["compared"]] == [["region"], ["sex"]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"group": "age", "challenger": "AGE"}, "reads the group column"),
        ({"group": "age", "challenger": "score + 0.001*`age`"}, "reads the group column"),
        ({"group": "age", "score": "score - age", "bins": "age=40"}, "reads the group column"),
        ({"group": "age", "payoff": "tp=age,fp=-99", "rank_by": "value"}, "group"),
        ({"segment": "region"}, "group"),
        ({"challenger": "score*repaid"}, "reads the outcome"),
        ({"challenger": ["simple", "Simple"]}, "named twice"),
        ({"challenger": "cashflow"}, "Did you mean 'cash_flow'"),
        ({"data": "absent.csv", "challenger": list(range(201))}, "at most 200 challengers"),
        ({"data": "absent.csv"}, "absent.csv"),
        ({"threshold": 2}, "no impact ratio to raise"),
        ({"require": "auc_gap=0.1"}, "auc_gap"),
        ({"folds": 0}, "held-out people"),
        ({"group": None}, "needs group="),
        ({"challenger": None, "blend": True}, "at least one"),
        ({"tolerance": 5}, "under 1"),
    ],
)
def test_refusals(ask, options, cause):
    with pytest.raises(faircut.InputError, match=cause):
        ask(**options)


def test_data_that_can_check_nothing_are_refused(ask, loans):
    some = loans.head(3000)
    with pytest.raises(faircut.InputError, match="same people"):
        ask(validate=some[::-1])
    with pytest.raises(faircut.InputError, match="saved tally"):
        ask(faircut.tally(some, label="repaid", score="score", group="region"))
    with pytest.raises(faircut.InputError, match="not blank in the same rows"):
        ask(some.assign(cash_flow=some.cash_flow.where(some.age > 20)), drop_missing=True)


def test_the_command_saves_only_what_it_recommends(loans, tmp_path, cli):
    loans.head(3000).to_csv("loans.csv", index=False)
    line = "challenge loans.csv --label repaid --score score --group region --save p.json --json"
    line += " --payoff tp=200,fp=-1000 --challenger"
    assert "p.json was not written" in cli(f"{line} simple --tolerance 0").err
    assert not (tmp_path / "p.json").exists()
    policy = cli(f"{line} cash_flow").json["policy"]
    assert json.loads((tmp_path / "p.json").read_text()) == policy


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"versus": "reference", "reference": "South"},
        {"given": "sex", "require": "strata:impact_ratio=0.75"},
    ],
)
def test_the_groups_behind_each_ratio_are_named_with_their_sizes(options, ask, loans):
    result = ask(**options)
    findings = result.to_dict()
    policies = [(one["name"], one) for one in findings["candidates"] if "threshold" in one]
    assert policies
    for score, one in [("score", findings["today"]), *policies]:
        pair, rows = one["pair"], loans.head(3000)
        if "given" in options:
            rows = rows[rows.sex == pair["stratum"]["sex"]]
        first, second = (
            rows[score][rows.region == pair[side]["region"]] >= one["threshold"]
            for side in ("group", "comparator")
        )
        assert first.mean() / second.mean() == pytest.approx(one["impact_ratio"])
        assert (len(first), len(second)) == (pair["n"], pair["comparator_n"])
    today = findings["today"]["pair"]
    assert (
        f'"{today["group"]["region"]}" ({today["n"]:,} people) against '
        f'"{today["comparator"]["region"]}" ({today["comparator_n"]:,} people)'
    ) in said(result)


@pytest.mark.parametrize("option", ["missing", "unknown"])
def test_todays_policy_keeps_its_blanks_and_bins_beside_given_options(option):
    rng = np.random.default_rng(0)
    score = rng.random(600).round(2)
    people = {"s": score, "y": rng.random(600) < score, "age": rng.choice([20, 50, -9], 600)}
    asked = {"label": "y", "score": "s", "group": "age", "bins": {"age": [45]}, option: -9}
    today = faircut.optimize(people, **asked, folds=0).policy
    ratios = {
        faircut.challenge(people, policy=today, folds=2, **more).to_dict()["today"]["impact_ratio"]
        for more in ({}, {option: "Exempt"}, {"group": "AGE"})
    }
    assert len(ratios) == 1
