import os

import pytest
from mixed_problems import LENDER, applicants, mixed_problem

import faircut
from faircut.decide import coupled, fit

PROBLEMS = int(os.environ.get("FAIRCUT_SMALL_PROBLEMS", 400)) // 16


@pytest.fixture
def no_search_for_the_nearest(monkeypatch):
    monkeypatch.setattr(fit, "explain_infeasible", lambda *_: faircut.InfeasibleError("none"))


def solved(problem):
    """The profit and the number selected, recounted from the rows, or None if infeasible."""
    try:
        best = faircut.optimize(problem.rows, **problem.options())
    except faircut.InfeasibleError:
        return None
    chance = best.policy.probability(problem.rows, fallback=True)
    assert problem.misses(chance).max() <= (1e-4 if problem.strategy == "randomized" else 0)
    assert problem.profit(chance) == pytest.approx(best.profit, abs=1e-9)
    assert (best.status, best.bound) == ("optimal", best.profit)
    assert best.unconstrained_profit >= best.profit
    return best.profit, chance @ problem.rows.n


def solvable(strategy, first=0):
    for seed in range(first, first + PROBLEMS):
        problem = mixed_problem(seed, strategy)
        if strategy == "single" or problem.is_linear:
            yield seed, problem


@pytest.mark.parametrize("strategy", ["single", "per-segment", "per-group"])
def test_mixed_problems_equal_brute_force_and_select_the_fewest_people(
    strategy, no_search_for_the_nearest
):
    answers = []
    for seed, problem in solvable(strategy):
        answers.append(expected := problem.brute_force())
        assert solved(problem) == (expected and pytest.approx(expected, abs=1e-7)), seed
    assert None in answers
    assert sum(bool(answer and answer[1]) for answer in answers) > PROBLEMS / 5


@pytest.mark.parametrize("strategy", ["per-segment", "per-group"])
def test_branching_alone_reaches_the_same_optimum(strategy, monkeypatch, no_search_for_the_nearest):
    monkeypatch.setattr(coupled, "_WORK_IN_A_REGION", 0)
    monkeypatch.setattr(coupled, "_FEWEST_PAIRS", 1)
    for seed, problem in solvable(strategy, first=1000):
        found, expected = solved(problem), problem.brute_force()
        assert (found and found[0]) == (expected and pytest.approx(expected[0], abs=1e-7)), seed


def test_mixes_equal_a_plain_linear_program(no_search_for_the_nearest):
    for seed, problem in solvable("randomized"):
        found, expected = solved(problem), problem.plain_program()
        assert (found and found[0]) == (expected and pytest.approx(expected, abs=1e-6)), seed


def test_survey_weights_of_any_scale_give_the_optimum_of_the_counts(no_search_for_the_nearest):
    for seed, problem in solvable("per-segment", first=2000):
        problem.min_group_size, problem.budget, problem.capacity = 0, None, 0.6
        scale = 1000 if seed % 2 else 0.001
        rows = problem.rows.assign(n=problem.rows.n * scale)
        try:
            options = problem.options() | {"count": None, "weight": "n"}
            found = faircut.optimize(rows, **options).profit / scale
        except faircut.InfeasibleError:
            found = None
        expected = problem.brute_force()
        assert found == (expected and pytest.approx(expected[0], abs=1e-7)), seed


def test_the_optimum_does_not_rest_on_the_linear_solver(monkeypatch):
    rows = applicants(0, 3000)[:300]
    best = faircut.optimize(rows, **LENDER, segment="product")
    monkeypatch.setattr("highspy.Highs.run", lambda _: None)
    found = faircut.optimize(rows, **LENDER, segment="product")
    assert (found.profit, found.status) == (best.profit, "optimal")
