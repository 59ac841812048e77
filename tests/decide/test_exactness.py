import os
from functools import cache

import numpy as np
import pytest
from small_problems import CURVED, RATES, small_problem, untidy_problem

from faircut import InfeasibleError

PROBLEMS = int(os.environ.get("FAIRCUT_SMALL_PROBLEMS", 400))
# `make test` tries the first problems, and `make simulate` tries them all.
some_or_all = pytest.mark.parametrize(
    ("make", "problems"),
    [
        (small_problem, 80),
        (untidy_problem, 48),
        pytest.param(small_problem, PROBLEMS, marks=pytest.mark.simulation),
        pytest.param(untidy_problem, PROBLEMS // 2, marks=pytest.mark.simulation),
    ],
)


@cache
def solved(make, seed, strategy, rates=tuple(RATES)):
    """The profit and the number selected, recounted from the rows, or None if infeasible."""
    problem = make(seed, rates)
    try:
        found = problem.optimize(strategy)
    except InfeasibleError:
        return None
    chance = problem.chances(found.policy)
    assert problem.allowed(chance, slack=2e-9 if strategy == "randomized" else 0)
    assert problem.profit(chance) == pytest.approx(found.profit, abs=1e-9)
    assert (found.status, found.bound) == ("optimal", found.profit)
    assert found.unconstrained_profit >= found.profit
    return found.profit, problem.count @ chance


def curved_bands(problem):
    return [
        rate for rate, kind, _ in problem.limits() if rate in CURVED and kind in ("gap", "ratio")
    ]


@some_or_all
@pytest.mark.parametrize("strategy", ["single", "per-group"])
def test_thresholds_equal_brute_force_and_select_the_fewest_people(strategy, make, problems):
    feasible = 0
    for seed in range(problems):
        problem = make(seed)
        expected = problem.brute_force(strategy)
        assert solved(make, seed, strategy) == (expected and pytest.approx(expected, abs=1e-8)), (
            seed
        )
        feasible += expected is not None
    assert 0.5 * problems < feasible < problems


@some_or_all
def test_mixes_equal_a_plain_linear_program_and_strategies_are_ordered(make, problems):
    for seed in range(problems):
        problem = make(seed)
        if curved_bands(problem):
            continue
        found, expected = solved(make, seed, "randomized"), problem.plain_program()
        assert (found and found[0]) == (expected and pytest.approx(expected, abs=1e-7)), seed
        profits = [(solved(make, seed, s) or [-np.inf])[0] for s in ("single", "per-group")]
        assert profits[0] - 1e-9 <= profits[1] <= (found or [-np.inf])[0] + 1e-9, seed


@some_or_all
def test_mixes_under_a_precision_band_beat_the_program_at_every_position(make, problems):
    tried, rates = 0, ("ppv", "npv", "f1", "tpr")
    for seed in range(problems // 4):
        problem = make(seed, rates)
        if not curved_bands(problem):
            continue
        found = (solved(make, seed, "randomized", rates) or [-np.inf])[0]
        rivals = [(problem.brute_force("per-group") or [None])[0]]
        if len(curved_bands(problem)) == 1 and problem.objective != "f1":
            rivals += map(problem.plain_program, np.linspace(0, 1, 25))
        assert all(rival is None or rival <= found + 1e-6 for rival in rivals), seed
        tried += 1
    assert tried > problems // 20


@pytest.mark.parametrize(
    "make", [small_problem, pytest.param(untidy_problem, marks=pytest.mark.simulation)]
)
@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
def test_the_nearest_limit_can_be_met_and_a_stricter_one_cannot(strategy, make):
    checked = 0
    for seed in range(120):
        problem = make(seed, sorted(set(RATES) - CURVED))
        best = problem.plain_program if strategy == "randomized" else None
        best = best or (lambda problem=problem: problem.brute_force(strategy))
        if best() is not None:
            continue
        with pytest.raises(InfeasibleError) as raised:
            problem.optimize(strategy)
        name, limit = next(iter(raised.value.nearest.items()))
        if "in conflict too" in str(raised.value) or limit is None:
            continue
        asked = float(problem.require[name])
        assert f"{name}={limit:g}" in str(raised.value)
        problem.require[name] = repr(limit)
        assert best() is not None, seed
        problem.require[name] = repr(limit + np.sign(asked - limit).item() * 2e-6)
        assert best() is None, seed
        checked += 1
    assert checked >= 3
