"""Each claim of the optimiser needs its proof, and each lack of one has its own words."""

import itertools
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from fitting import STRATEGIES, compared, fitted, scored_people
from small_problems import CURVED, RATES, untidy_problem
from tallies import as_found, tally_of

import faircut
from faircut import InfeasibleError
from faircut.cli import app, main
from faircut.core.counts.ladder import merge
from faircut.decide import held_out, solver
from faircut.decide import problem as search_problem
from faircut.decide.population import Population
from faircut.decide.problem import SearchResult
from faircut.decide.solver import RecountFailed, Undecided
from faircut.options.goal import Goal

LINEAR = tuple(sorted(set(RATES) - CURVED))


@pytest.fixture(scope="module")
def people():
    return tally_of(*scored_people(3, 600))


@pytest.fixture
def ticking(monkeypatch):
    """Each look at a deadline takes a second, so that time runs out at a fixed step."""
    clock, started = itertools.count(), search_problem.Deadline.__init__

    def start(self, *arguments, **options):
        started(self, *arguments, **options | {"_started": next(clock)})

    monkeypatch.setattr(search_problem.Deadline, "__init__", start)
    monkeypatch.setattr(search_problem, "time", SimpleNamespace(monotonic=lambda: next(clock)))


def codes(found):
    return [note and note.code for note in found.note_codes]


def best_of(problem, strategy):
    if strategy == "randomized":
        return problem.plain_program()
    return (problem.brute_force(strategy) or [None])[0]


def with_limit(problem, name, limit):
    if name == "capacity":
        return replace(problem, capacity=repr(limit))
    return replace(problem, require=problem.require | {name: repr(limit)})


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_unknown_people_do_not_take_the_places_that_a_requirement_needs(strategy):
    group = [None, None, "a", "a", "b", "b"]
    tally = tally_of([1, 1, 1, 0, 0, 1], [0.9, 0.9, 0.8, 0.7, 0.3, 0.4], group)
    if strategy == "single":
        with pytest.raises(InfeasibleError):
            fitted(tally, "tpr_min=1", capacity=0.5)
    else:
        found = fitted(tally, "tpr_min=1", capacity=0.5, strategy=strategy)
        assert (found.status, found.profit) == ("optimal", 6)
        assert found.policy.threshold == "nobody"


def test_the_fallback_threshold_moves_no_further_than_the_unknown_people_need():
    label, score = [1, 0, 0, 1, 0, 0, 1], [0.9, 0.55, 0.2, 0.8, 0.6, 0.1, 0.4]
    tally = tally_of(label, score, [*"aaabbb", None])
    assert fitted(tally).policy.threshold == 0.7
    assert fitted(tally, strategy="per-group").policy.threshold == 0.3


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "seeds", [range(24), pytest.param(range(24, 80), marks=pytest.mark.simulation)]
)
def test_whenever_time_runs_out_every_claim_agrees_with_brute_force(strategy, seeds, ticking):
    seen = set()
    for seed in seeds:
        problem = untidy_problem(seed, LINEAR)
        best = best_of(problem, strategy)
        for limit in (1, 30, 150) if best is not None else (1, 60, 300, 10**6):
            seen.add(check_claims(problem, strategy, best, outcome(problem, strategy, limit)))
    assert seen >= {"optimal", "bounded", "infeasible", "unsettled"}


def test_a_price_is_called_exact_only_when_it_is_proven(ticking, tmp_path):
    label, score, group = scored_people(3, 600)
    options = {"require": "equalized_odds=0.05", "strategy": "per-group", "capacity": 0.3}
    seen = set()
    for seconds in (30, 10**6):
        found = faircut.optimize(
            label=label, score=score, group=group, folds=0, time_limit=seconds, **options
        )
        found.to_html(tmp_path / "report.html")
        page, status = (tmp_path / "report.html").read_text("utf-8"), found.to_dict()["status"]
        assert ("costs about" in page) == (status != "optimal")
        assert (": the best with no requirement" in page) == (status == "optimal")
        assert (": the best found with no requirement" in page) == (status != "optimal")
        seen.add(status)
    assert seen == {"optimal", "bounded"}


def outcome(problem, strategy, seconds):
    try:
        return problem.optimize(strategy, time_limit=seconds)
    except faircut.FaircutError as error:
        return error


def check_claims(problem, strategy, best, found):
    """Check what is said against the `best` profit by brute force, and return its kind."""
    if isinstance(found, faircut.InputError):
        assert "Time ran out" in str(found)
        return "out of time"
    if isinstance(found, InfeasibleError):
        assert best is None
        check_nearest(problem, strategy, found)
        return "unsettled" if found.unsettled else "infeasible"
    optimum, chance = as_found(found), problem.chances(found.policy)
    assert problem.allowed(chance, slack=2e-9)
    assert problem.profit(chance) == pytest.approx(optimum.profit, abs=1e-9)
    assert optimum.profit - 1e-7 <= best <= optimum.bound + 1e-7
    assert (optimum.status == "bounded") == ("bounded_by_time" in codes(optimum))
    free = best_of(replace(problem, require={}), strategy)
    assert optimum.unconstrained_profit - 1e-7 <= free <= optimum.unconstrained_bound + 1e-7
    return optimum.status


def check_nearest(problem, strategy, error):
    assert ("Time ran out" in str(error)) == bool(error.unsettled)
    assert not (error.unsettled and "The nearest that can be met" in str(error))
    if "in conflict too" in str(error):
        return
    for name, limit in error.nearest.items():
        if limit is not None:
            assert best_of(with_limit(problem, name, limit), strategy) is not None
        if limit is not None and name not in error.unsettled:
            asked = float(problem.require.get(name, problem.capacity))
            stricter = limit + np.sign(asked - limit).item() * 2e-6
            assert best_of(with_limit(problem, name, stricter), strategy) is None


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "seeds", [range(15), pytest.param(range(15, 150), marks=pytest.mark.simulation)]
)
def test_rescaling_weights_changes_no_policy_but_for_ties_over_the_last_places(strategy, seeds):
    def chances(problem, scale):
        scaled = replace(problem, count=problem.count * scale, weighted=True)
        try:
            return scaled.chances(scaled.optimize(strategy).policy)
        except InfeasibleError:
            return None

    def same(problem, first, second):
        if first is None or second is None:
            return first is second
        if strategy != "single" and problem.capacity and first != pytest.approx(second, abs=1e-4):
            # Rounding decides which group gets the last places, if nothing else does.
            totals = [(problem.profit(one), problem.count @ one) for one in (first, second)]
            slack = 2e-9 if strategy == "randomized" else 0
            is_tie = totals[0] == pytest.approx(totals[1], rel=slack, abs=0)
            return is_tie and problem.allowed(second, slack=slack)
        return first == pytest.approx(second, abs=1e-4)

    differing = []
    for seed in seeds:
        # Bands on precision take long to mix, and its floors have the test below.
        problem = untidy_problem(seed, LINEAR if strategy == "randomized" else tuple(RATES))
        expected = chances(problem, 1)
        for scale in (1000, 1e-3 / 3, 1.3e15 / 7):
            if not same(problem, expected, chances(problem, scale)):
                differing.append((seed, scale))
    assert differing == []


@pytest.mark.parametrize(("weight", "exact"), [(1e14, True), (1e15, False), (0.5, False)])
def test_counts_are_compared_exactly_only_if_they_add_up_exactly(weight, exact):
    tally = tally_of([1, 0] * 8, np.linspace(0, 1, 16), list("ab") * 8, weight=[weight] * 16)
    assert Population(tally, Goal()).whole is exact


@pytest.mark.parametrize("weight", [1e-3, 1, 1000])
def test_a_floor_on_precision_needs_a_whole_row_whatever_it_weighs(weight):
    tally = tally_of([1, 0, 1, 0], [0.9, 0.2, 0.8, 0.3], list("aabb"), weight=[weight] * 4)
    found = fitted(tally, "ppv_min=0.5", payoff="tp=-1,fp=-1", strategy="randomized")
    assert found.profit == pytest.approx(-2 * weight)


def test_compare_calls_infeasible_only_what_it_has_proven(people):
    asked = ["auc_gap=0.1", "tpr_min=0.99", "ppv_gap=0.0001"]
    found = compared(people, asked, capacity=0.2, time_limit=1e-9)
    rows = {(r.criterion, r.strategy): r for r in found.policies}
    assert {rows["auc_gap", strategy].status for strategy in STRATEGIES} == {"not_tried"}
    assert rows["tpr_min", "single"].status == "infeasible"
    assert rows["tpr_min", "randomized"].status == "out_of_time"
    assert "Time ran out" in rows["tpr_min", "randomized"].reason


def test_a_price_curve_says_where_time_ran_out(people, monkeypatch):
    solve = solver.Solver.solve

    def slow_when_strict(self, task, deadline):
        if any(item.limit == 0 for item in task.requirements):
            raise Undecided.because("time")
        return solve(self, task, deadline)

    monkeypatch.setattr(solver.Solver, "solve", slow_when_strict)
    (curve,) = compared(people, "demographic_parity=0.1", strategy="single").curves
    assert [point.status for point in curve.points[:2]] == ["out_of_time", "optimal"]


def test_the_table_of_prices_shows_each_status():
    label, score, group = scored_people(3, 600)
    options = {"require": ["auc_gap=0.1", "ppv_min=0.85"], "guarantee": 0.95, "strategy": "single"}
    found = faircut.compare(label=label, score=score, group=group, **options)
    assert [row["status"] for row in found.to_dict()["policies"][1:]] == [
        "not_tried",
        "too_few_data",
    ]
    assert "infeasible" not in str(found)
    assert "not tried" in str(found)


def test_a_held_out_check_without_time_does_not_blame_the_data(people):
    found = fitted(people, folds=5, time_limit=1e-9)
    assert (found.held_out, found.held_out_status) == (None, "out_of_time")
    assert "Time ran out before the held-out check" in found.notes[-1]
    assert fitted(people, folds=5).held_out_status == "done"


def test_folds_that_were_hurried_are_no_forecast(people, monkeypatch):
    class Hurried(solver.Solver):
        def solve(self, task, deadline):
            return super().solve(task, deadline.part(0))

    monkeypatch.setattr(held_out, "Solver", Hurried)
    found = fitted(people, "equalized_odds=0.01", strategy="per-group", folds=3)
    assert found.held_out_status == "bounded"
    assert "Time ran out in 3 of the 3 folds" in found.notes[-1]
    assert "held_out_profit_lower" not in codes(found)


def test_a_guarantee_without_time_does_not_blame_the_data(people):
    found = fitted(people, "demographic_parity=0.3", guarantee=0.95, time_limit=1e-9)
    assert codes(found)[0] == "guarantee_out_of_time"


@pytest.mark.parametrize("require", ["tpr_min=0.5", "ppv_gap=0.0001"])
def test_a_model_error_of_the_solver_is_no_proof(people, monkeypatch, require):
    monkeypatch.setattr("highspy.Highs.run", lambda _: None)
    monkeypatch.setattr("faircut.decide.coupled._MOST_FAILURES", 2)
    found = fitted(people, require, strategy="randomized")
    assert found.status == "bounded"
    assert "bounded_by_solver" in codes(found)


@pytest.mark.parametrize("command", ["optimize", "compare", "audit"])
def test_a_failed_recount_is_a_bug_in_every_command(command, tmp_path, monkeypatch, capsys):
    data = tmp_path / "scores.csv"
    data.write_text("y,s,g\n1,0.9,a\n0,0.2,a\n1,0.7,b\n0,0.4,b\n")
    line = [command, str(data), "--label", "y", "--score", "s", "--group", "g"]
    monkeypatch.setattr(sys, "argv", ["faircut", *line, "--html", str(tmp_path / "report.html")])
    monkeypatch.setattr(app.signal, "signal", lambda *_: None)
    monkeypatch.setattr(Population, "allows", lambda *_: False)
    with pytest.raises(SystemExit, match="70"):
        main()
    assert "failed its recount" in capsys.readouterr().err
    assert not (tmp_path / "report.html").exists()
    assert not issubclass(RecountFailed, faircut.FaircutError)


def test_notes_under_a_guarantee_promise_what_the_guarantee_gives():
    tally = tally_of(*scored_people(3, 1500))
    options = {"payoff": "tp=1,fp=-4", "guarantee": 0.95}
    checked = 0
    for asked in ("equal_opportunity=0.01", "equal_opportunity=0.1", "impact_ratio=0.6"):
        for note in filter(None, fitted(tally, asked, **options).note_codes):
            for other in note["values"].get("alternatives", [])[:-1]:
                require, strategy = (
                    other["values"].get("limits", asked),
                    other["values"].get("strategy", "single"),
                )
                again = fitted(tally, require, strategy=strategy, **options)
                assert other["values"]["profit"] == again.profit
                checked += 1
    assert checked >= 3


def test_the_nearest_limit_is_not_promised_under_a_guarantee(people):
    with pytest.raises(InfeasibleError, match="That is without the guarantee"):
        fitted(people, "tpr_min=0.99", capacity=0.2, guarantee=0.95)


def test_a_policy_of_nobody_is_not_called_the_best_if_everybody_earns_more(people):
    found = fitted(people, "selection_rate_max=0", payoff="tp=1,fp=1")
    assert "selects nobody" in found.notes[0]
    assert "With no requirement the best is 600." in found.notes[0]


@pytest.mark.parametrize("reverse", [False, True])
def test_scores_that_run_the_wrong_way_are_named(reverse):
    label, score, group = scored_people(0, 600)
    tally = tally_of(label, score if reverse else 1 - score, group)
    advice, options = f"{'leave out' if reverse else 'use'} --reverse", {"reverse": reverse}
    assert advice in fitted(tally, **options).notes[0]
    assert advice in compared(tally, "impact_ratio=0.5", strategy="single", **options).notes[0]
    with pytest.raises(InfeasibleError, match="reverse=True"):
        fitted(tally, "ppv_min=0.9", **options)
    assert "--reverse" not in " ".join(fitted(tally, reverse=not reverse).notes)


def test_the_audit_of_a_fitted_policy_says_that_it_is_in_sample():
    label, score, group = scored_people(0, 600)
    columns = {"label": label, "score": score, "group": group}
    found = faircut.optimize(**columns, require="impact_ratio=0.7", strategy="per-group", folds=0)
    assert found.to_dict()["audit"]["in_sample"] is True
    assert "do not hold for new data" in found.to_dict()["audit"]["notes"][0]
    assert "in-sample" in format(found, "all")
    assert "in-sample" in str(found.audit)
    assert "in_sample" not in faircut.audit(**columns).to_dict()


@pytest.mark.parametrize(("require", "overstated"), [("tpr_min=0.9", 0), (None, 1)])
def test_a_wrong_search_result_is_never_returned(people, monkeypatch, require, overstated):
    def wrong(problem, units, start, deadline):
        mixes = [[(cuts.reach[5], 1.0)] for cuts in units]
        value = sum(cuts.value[5] for cuts in units) + overstated
        return SearchResult(mixes, value, value)

    monkeypatch.setattr(solver, "best_per_group", wrong)
    with pytest.raises(RecountFailed, match="failed its recount"):
        fitted(people, require, strategy="per-group")


@pytest.mark.parametrize("kind", ["count", "weight"])
def test_folds_are_alike_in_size_and_each_completes_the_rest(kind):
    label, score, group = scored_people(0, 3000)
    size = np.random.default_rng(0).choice([0.3, 1, 2.5, 49], 3000)
    tally = tally_of(label, score.round(2), group, money={"amount": score}, **{kind: size})
    population = Population(tally, Goal(folds=4))
    folds = list(held_out.split_folds(population, population, np.random.default_rng(0)))
    for name, whole in population.tally.ladders.items():
        sums = [merge([inside.ladders[name] for _, inside in folds])]
        sums += [merge([outside.ladders[name], inside.ladders[name]]) for outside, inside in folds]
        for key, values in whole.sums.items():
            assert all(np.allclose(ladder.sums[key], values) for ladder in sums)
        shares = [inside.ladders[name].people.sum() / whole.people.sum() for _, inside in folds]
        assert shares == pytest.approx([0.25] * 4, abs=0.1)
