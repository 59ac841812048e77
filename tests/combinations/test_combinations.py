"""Every command, under seeded combinations of options, agrees with a recount of the rows.

A failure prints the draw. Run it alone by its name, as in `-k "audit-17"`.
"""

import json
from dataclasses import replace
from functools import partial
from itertools import chain, combinations
from pathlib import Path

import duckdb
import polars as pl
import pytest
from combinations.asking import ask, data_of, flags, frame_of, write
from combinations.draw import LATER, OPTIONS, STAGES, WITHOUT_OUTCOMES, draw
from combinations.recount import CELLS, RATES, Recount, by_policy, drawn_decision, keeps, rate
from commands import command

import faircut

QUICK = {"audit": 40, "impact": 25, "monitor": 20, "optimize": 40, "compare": 8, "challenge": 10}
LONG_RUNS = 6  # Each repeats as many draws as the quick run.


def near(value):
    return None if value is None else pytest.approx(value, rel=1e-7, abs=1e-7)


def name_of(group, columns):
    return tuple(group[column].lower() for column in columns)


def check_slice(found, recount, chance, group=None):
    drawn = recount.drawn
    counts = recount.counts(chance, group, money=True)
    for name in ("n", "selected", *(CELLS if drawn.has("label") else ())):
        assert found[name] == near(counts[name]), name
    assert "selection_rate" in found["metrics"]
    for name, estimate in found["metrics"].items():
        if name in RATES:
            assert estimate["value"] == near(rate(name, counts)), name
            if estimate["value"] is not None:
                assert estimate["low"] <= estimate["value"] <= estimate["high"], name
    if "auc" in found["metrics"]:
        members = group or [(person, person.size) for person in recount.people]
        assert found["metrics"]["auc"]["value"] == near(recount.auc(members))
    if drawn.has("payoff") and (group is None or not drawn.has("membership")):
        any_outcome = any(counts[cell] for cell in CELLS)
        assert found["profit"]["value"] == near(counts["money"] if any_outcome else None)


def check_groups(found, recount, chance, columns):
    groups = recount.groups(columns)
    assert sorted(name_of(entry["group"], columns) for entry in found) == sorted(groups)
    for entry in found:
        check_slice(entry, recount, chance, groups[name_of(entry["group"], columns)])


def check_requirements(found, recount, chance):
    """Every limit is judged on everybody whom it covers, and passes only if it truly holds."""
    asked, everybody = {}, Recount(recount.drawn)
    for scoped, limit in recount.options.get("require", {}).items():
        scope, _, name = scoped.rpartition(":")
        asked |= {(name, *by): (scope, limit) for by in everybody.columns_judged(scope)}
    judged = {(entry["name"].rpartition(":")[2], *entry["by"]): entry for entry in found}
    assert sorted(judged) == sorted(asked)
    with_every_outcome = Recount(recount.drawn, recount.people, "hidden")
    for (name, *columns), (scope, limit) in asked.items():
        entry, strata = judged[name, *columns], scope == "strata"
        value, complete = recount.figure(name, chance, columns, strata=strata)
        assert (entry["value"], entry["limit"]) == (near(value), limit), name
        if recount.drawn.has("blank_outcomes") and name not in WITHOUT_OUTCOMES:
            value, complete = with_every_outcome.figure(name, chance, columns, strata=strata)
        elif complete and value is not None:
            assert entry["met"] == keeps(name, value, limit), name
        if entry["verdict"] == "pass" or (entry["met"] and value is not None):
            assert complete, name
            assert keeps(name, value, limit), name
        if entry["verdict"] == "fail":
            assert not keeps(name, value, limit), name


def check_gate(code, found, recount, chance):
    check_requirements(found.get("requirements", []), recount, chance)
    check_exit_code(code, found, recount.drawn)


def check_exit_code(code, found, drawn):
    requirements = found.get("requirements", [])
    verdicts = {entry["verdict"] for entry in requirements}
    if drawn.has("observed"):
        observed = {True: "pass", False: "fail", None: "inconclusive"}
        verdicts = {observed[entry["met"]] for entry in requirements}
    assert code in (None, 1 if "fail" in verdicts else 3 if "inconclusive" in verdicts else 0)


def check_rows(found, recount):
    used, read = len(recount.people), len(recount.drawn.people)
    others = found["dropped"] + found.get("where", {}).get("failed", 0)
    assert (found["read"], found["used"], others) == (read, used, read - used)


def check_audit(drawn, code, found):
    recount = Recount(drawn)
    chance, columns = recount.as_asked(), drawn.columns
    check_rows(found["rows"], recount)
    check_slice(found["overall"], recount, chance)
    check_groups(found["groups"], recount, chance, columns)
    for name, criterion in found["criteria"].items():
        value, _ = recount.figure(name, chance, columns, required=False)
        assert criterion["value"] == near(value), name
    if len(columns) > 1:
        for column, attribute in zip(columns, found["attributes"], strict=True):
            check_groups(attribute["groups"], recount, chance, [column])
    if drawn.has("given"):
        for site, stratum in zip("uv", found["strata"], strict=True):
            check_groups(stratum["groups"], recount.where(site=site), chance, columns)
    if drawn.has("recorded") and drawn.has("decision"):
        check_overrides(found, recount)
    if drawn.has("bands"):
        cutoffs = [0.25, 0.5, 2] if recount.reverse else [-1, 0.25, 0.5]
        for cutoff, band in zip(cutoffs, found["bands"], strict=True):
            assert band["selected"] == near(recount.counts(recount.at(cutoff))["selected"])
    check_gate(code, found, recount, chance)


def check_overrides(found, recount):
    by_score = recount.by_score()
    for column in recount.drawn.columns:
        groups = recount.groups([column])
        for row in (row for row in found["overrides"] if column in row["group"]):
            group = groups[name_of(row["group"], [column])]
            up = sum(weight for p, weight in group if p.decided and by_score(p) == 0)
            down = sum(weight for p, weight in group if not p.decided and by_score(p) == 1)
            assert (row["up"], row["down"]) == near((up, down))


def check_impact(drawn, code, found):
    recount = Recount(drawn)
    check_rows(found["rows"], recount)
    steps = {(None, None): (recount, recount.as_asked())}
    if drawn.has("stages"):
        steps = {
            (start, end): (
                Recount(drawn, list(filter(reached(start), recount.people))),
                reached(end),
            )
            for start, end in combinations(STAGES, 2)
        }
    for step, (among, chance) in steps.items():
        tables, requirements = (
            [
                entry
                for entry in found.get(key, [])
                if (entry.get("from"), entry.get("stage")) == step
            ]
            for key in ("tables", "requirements")
        )
        check_tables(tables, among, chance)
        check_requirements(requirements, among, chance)
    check_exit_code(code, found, drawn)


def reached(stage):
    return lambda person: STAGES.index(person.cells["decided"]) >= STAGES.index(stage)


def check_tables(tables, recount, chance):
    drawn = recount.drawn
    expected = {tuple(drawn.columns), *((column,) for column in drawn.columns)}
    assert {tuple(table["by"]) for table in tables} == expected
    for table in tables:
        columns = table["by"]
        groups = recount.groups(columns)
        counts = {name: recount.counts(chance, group) for name, group in groups.items()}
        favourable = "rejection_rate" if recount.adverse else "selection_rate"
        rates = {name: rate(favourable, counts[name]) for name in groups}
        standard = max(rates.values())
        if drawn.has("reference"):
            standard = rates[name_of(drawn.options["reference"], columns)]
        assert sorted(name_of(row["group"], columns) for row in table["rows"]) == sorted(groups)
        for row in table["rows"]:
            name = name_of(row["group"], columns)
            assert (row["n"], row["selected"]) == near(
                (counts[name]["n"], counts[name]["selected"])
            )
            if not standard:
                assert row["impact_ratio"] is None
                continue
            assert row["impact_ratio"] == near(rates[name] / standard)
            assert row["below_four_fifths"] != keeps("impact_ratio", rates[name] / standard, 0.8)
            assert row["shortfall"] == near((standard - rates[name]) * counts[name]["n"])


def check_monitor(drawn, code, found):
    recount = Recount(drawn)
    chance = recount.as_asked()
    check_rows(found["rows"], recount)
    months = sorted({person.values["month"] for person in recount.people})
    assert [period["period"] for period in found["periods"]] == months
    for period in found["periods"]:
        month = recount.where(month=period["period"])
        check_slice(period, month, chance)
        check_groups(period["groups"], month, chance, drawn.columns)
        check_requirements(period["requirements"], month, chance)
        if drawn.has("budget"):
            assert period["spent"]["amount"] == near(month.counts(chance)["spent"])
            overspent = any(alarm["kind"] == "budget" for alarm in period["alarms"])
            assert overspent != month.fits(chance) or not period["complete"]
        for alarm in period["alarms"]:
            if alarm["kind"] == "requirement" and not drawn.has("blank_outcomes"):
                check_alarm(alarm, recount, chance)
    latest = found["periods"][-1]
    if code is not None:
        assert (code == 1) == bool(latest["alarms"])
    if code == 0 and not drawn.has("blank_outcomes"):
        assert all(entry["value"] is not None for entry in latest["requirements"])


def check_alarm(alarm, recount, chance):
    people = [person for person in recount.people if person.values["month"] in alarm["periods"]]
    entry = alarm["requirement"]
    name, strata = entry["name"].rpartition(":")[2], entry["scope"] == "strata"
    value, _ = Recount(recount.drawn, people).figure(name, chance, entry["by"], strata=strata)
    assert alarm["value"] == near(value)
    assert not keeps(name, value, alarm["limit"])


def fitting(drawn, people=None):
    return Recount(drawn, people, drawn.options.get("assume", "known"))


def check_sensitivity(drawn, found, **chances):
    """Each keyword names a policy's profit, and the first is the chosen policy's."""
    rows = found.get("sensitivity", [])
    assert [row["worse_by"] for row in rows] == ([1, 2, 4] if drawn.has("trend") else [])
    for row in rows:
        recount = fitting(replace(drawn, options=drawn.options | {"worse_by": row["worse_by"]}))
        for name, chance in chances.items():
            assert row[name] == near(recount.profit(chance))
        blanks = [(person, person.size) for person in recount.people if person.good is None]
        counts = recount.counts(chances["chosen_profit"], blanks)
        approved = counts["refused" if recount.adverse else "selected"]
        assert row["selected_blanks"] == pytest.approx(approved, abs=1e-5)


def check_guaranteed(code, found, recount, require):
    """A guarantee may cost anything, but its policy keeps the limits that it was fitted to."""
    if found is None:
        assert code in (None, 3) or recount.best_single(require) is None
        return
    chance = by_policy(found["policy"])
    assert found["profit"] == near(recount.profit(chance))
    assert recount.allowed(chance, require)
    assert recount.allowed(chance, found.get("tightened_limits", {}))
    if code == 0:
        assert is_recommended(found, recount, require, chance)


def check_best(found, recount, require, chance):
    """A fitted policy earns what it says, keeps its limits, and is no worse than one threshold."""
    assert found["profit"] == near(recount.profit(chance))
    assert recount.allowed(chance, require)
    assert found["status"] == "optimal"
    assert found["bound"] == pytest.approx(found["profit"], rel=1e-6, abs=1e-6)
    single = recount.best_single(require)
    if found["strategy"] == "single":
        assert found["profit"] == near(single)
    elif single is not None:
        assert found["profit"] >= single - 1e-6


def check_optimize(drawn, code, found):
    recount, require = fitting(drawn), drawn.options.get("require", {})
    if drawn.has("guarantee"):
        check_guaranteed(code, found, recount, require)
        return
    if found is None:
        assert code in (None, 1)
        assert recount.best_single(require) is None
        return
    policy = found["policy"]
    chance = by_policy(policy)
    check_best(found, recount, require, chance)
    check_sensitivity(drawn, found, chosen_profit=chance)
    expected = 0 if is_recommended(found, recount, require, chance) else 3
    if drawn.has("validate"):
        later = fitting(drawn, drawn.people[LATER])
        assert found["held_out"]["profit"] == near(later.profit(chance))
        assert found["held_out"]["selected"] == near(later.counts(chance)["selected"])
        if any(entry["verdict"] == "fail" for entry in found["held_out"]["requirements"]):
            assert not later.allowed(chance, require)
            expected = 1
    assert code in (None, expected)
    check_slice(found["audit"]["overall"], Recount(drawn), chance)
    check_groups(found["audit"]["groups"], Recount(drawn), chance, drawn.columns)
    if drawn.has("budget"):
        assert found["budget"][0]["used"] == near(recount.counts(chance)["spent"])
    large = recount.large_groups(drawn.columns)  # The small groups must share one threshold.
    rules = [rule for rule in policy["groups"] if name_of(rule["group"], drawn.columns) in large]
    for rule in [*rules, *policy.get("segments", [])]:
        check_no_better_neighbour(found, rule, recount, require)
    check_decisions(policy, recount.people, drawn.source)


def is_recommended(found, recount, require, chance):
    """A policy must use the scores, also in the compared groups, and lose no rows unevenly."""
    judged = [None]
    for scoped in require:
        scope, _, name = scoped.rpartition(":")
        if not name.endswith(("_min", "_max")):
            compared = map(recount.large_groups, recount.columns_judged(scope))
            judged += [list(chain(*groups.values())) for groups in compared]
    if recount.drawn.has("blank_rows") and "dropped for a blank cell" in found.get("reason", ""):
        return False
    judged[0] = [(person, person.size) for person in recount.people]
    left_to_score = ([pair for pair in people if pair[0].fixed is None] for people in judged)
    counts = [recount.counts(chance, people) for people in left_to_score]
    if "selecting almost" in found.get("reason", ""):
        assert min(min(each["selected"], each["refused"]) / each["n"] for each in counts) <= 0.05
        return False
    return all(each["selected"] and each["refused"] for each in counts)


def check_no_better_neighbour(found, rule, recount, require):
    """No other threshold for one group or segment alone earns more within the limits."""
    fitted, whom = by_policy(found["policy"]), rule.get("group") or rule["segment"]
    for other in map(recount.at, recount.thresholds()):

        def chance(person, other=other):
            return other(person) if whom.items() <= person.values.items() else fitted(person)

        if recount.profit(chance) > found["profit"] + 1e-6:
            assert not recount.allowed(chance, require)


def check_decisions(policy, people, source):
    """apply, predict and the exported SQL all decide as the policy file says."""
    expected = [drawn_decision(policy, person) for person in people]
    Path("fitted.json").write_text(json.dumps(policy))
    frame = frame_of(people)
    assert faircut.Policy.load("fitted.json").predict(frame, fallback=True).tolist() == expected

    if policy.get("unscored") == "review":
        waiting = (person.score is None and is_eligible(policy, person) for person in people)
        expected = [None if waits else made for waits, made in zip(waiting, expected, strict=True)]
    data = write(frame, source)
    applied = command("apply", "fitted.json", *data, "--fallback", "--out=decided.parquet")
    assert applied.code == 0, applied.err
    assert pl.read_parquet("decided.parquet")["decision"].cast(int).to_list() == expected

    sql = command("export fitted.json --sql duckdb --fallback").out
    with duckdb.connect() as database:
        database.register("people", frame.to_arrow())
        decided = database.sql(f"SELECT {sql} FROM people").fetchall()
    assert [decision for (decision,) in decided] == expected


def is_eligible(policy, person):
    return "eligible" not in policy or (
        person.cells["debt"] < 9 and person.cells["stage"] == "open"
    )


def check_compare(drawn, code, found):
    recount = fitting(drawn)
    assert code in (None, 0)
    assert {row["strategy"] for row in found["policies"]} == set(drawn.options["strategy"])
    check_sensitivity(drawn, found, chosen_profit=recount.at(found["policies"][0]["threshold"]))
    for row in found["policies"]:
        require = {}
        if row["criterion"]:
            require = {f"{row.get('scope', '')}:{row['criterion']}": row["limit"]}
        if row["status"] == "not_tried":
            assert row["criterion"] == "predictive_parity"
        elif row["status"] == "infeasible":
            assert recount.best_single(require) is None
        else:
            threshold = row.get("fallback_threshold", row.get("threshold"))
            rules = {"groups": row.get("groups") or [], "threshold": threshold}
            check_best(row, recount, require, by_policy(rules | {"reverse": recount.reverse}))
            assert row["price"] == near(found["best_profit"] - row["profit"])


def weighted_score(weights, person):
    if person.fixed is not None:
        return None
    return sum(
        by * (person.rival if name == "rival" else person.score) for name, by in weights.items()
    )


def check_challenge(drawn, code, found):
    recount, require = fitting(drawn), drawn.options.get("require", {})
    today = recount.by_score()
    assert found["today"]["profit"] == near(recount.profit(today))
    assert found["today"]["selected"] == near(recount.counts(today)["selected"])
    scores = 3 if drawn.has("blend") else 2
    assert len(found["candidates"]) == (2 * scores if drawn.has("segment") else scores)
    scopes = [name.rpartition(":")[0] for name in require if name.endswith("impact_ratio")]
    followed = [(scope, columns) for scope in scopes for columns in recount.columns_judged(scope)]
    followed = followed or [
        (entry["name"].rpartition(":")[0], entry["by"]) for entry in found["compared"]
    ]
    for candidate in found["candidates"]:
        if candidate["status"] not in ("optimal", "bounded"):
            continue
        weights = candidate.get("weights") or {candidate["formula"]: 1}
        rules = {"threshold": candidate.get("threshold"), "segments": candidate.get("segments", [])}
        rules["reverse"] = recount.reverse
        chance = by_policy(rules, partial(weighted_score, weights))
        if candidate["name"] == (
            found["recommended"] or found["closest"] or drawn.options["score"]
        ):
            check_sensitivity(drawn, found, chosen_profit=chance, today_profit=today)
        assert candidate["profit"] == near(recount.profit(chance))
        assert candidate["selected"] == near(recount.counts(chance)["selected"])
        # One that was fitted for the least disparity comes as near to a limit as it can.
        if candidate["fitted_for"] == "profit" or candidate["name"] == found["recommended"]:
            assert recount.allowed(chance, require)
        swapped_in = sum(p.size for p in recount.people if chance(p) and not today(p))
        assert candidate["swapped_in"] == near(swapped_in)
        ratios = [
            recount.figure("impact_ratio", chance, columns, strata=scope == "strata")[0]
            for scope, columns in followed
        ]
        if None not in ratios:
            assert candidate["impact_ratio"] == near(min(ratios))
    assert (found["policy"] is not None) == (found["finding"] == "found")


CHECKS = {
    "audit": check_audit,
    "impact": check_impact,
    "monitor": check_monitor,
    "optimize": check_optimize,
    "compare": check_compare,
    "challenge": check_challenge,
}


def check(name, seed):
    drawn = draw(name, seed)
    print(f"{name}-{seed}", drawn.source, drawn.drawn, *flags(drawn.options), drawn.policy)
    if name in ("audit", "impact") and not Recount(drawn).fits(lambda person: person.fixed == 1):
        with pytest.raises(faircut.InputError, match="alone selects"):
            getattr(faircut, name)(data_of(drawn), **drawn.options)
        return
    CHECKS[name](drawn, *ask(drawn))


def draws():
    for name, count in QUICK.items():
        for seed in range(count * (1 + LONG_RUNS)):
            marks = [pytest.mark.simulation] if seed >= count else []
            yield pytest.param(name, seed, marks=marks)


@pytest.mark.parametrize(("name", "seed"), list(draws()))
def test_a_combination_of_options_agrees_with_a_recount(name, seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check(name, seed)


def test_the_quick_run_draws_every_option():
    quick = (draw(name, seed) for name, count in QUICK.items() for seed in range(count))
    assert {name for drawn in quick for name in drawn.drawn} == {
        change.__name__ for change, *_ in OPTIONS
    }
