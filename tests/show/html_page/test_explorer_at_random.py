"""The explorer, driven at random over random data and limits, against `audit` and `apply`."""

import contextlib
import itertools
import json

import numpy as np
import pytest
from mixed_problems import mixed_problem
from pages import assert_agrees, download, observed_verdict, read_explorer

import faircut

pytestmark = pytest.mark.usefixtures("without_price_curves")

STRATEGIES = ("single", "per-segment", "per-group", "randomized")
QUICK_SEEDS = 2
SEEDS = [
    *range(QUICK_SEEDS),
    *(pytest.param(seed, marks=pytest.mark.simulation) for seed in range(QUICK_SEEDS, 24)),
]


def act(page, random):
    """Press a preset or tick a mode, and then perhaps move some thresholds by keyboard."""
    controls = page.locator("[data-preset]" if random.random() < 0.6 else "[data-switch]")
    controls.nth(random.integers(controls.count())).click()
    for _ in range(random.integers(4)):
        handles = page.locator(".handle:visible")
        key = random.choice(["ArrowLeft", "ArrowRight", "PageUp", "PageDown"])
        handles.nth(random.integers(handles.count())).press(key)


def fitted(seed):
    """The first problem from this seed on that has a policy, and its result."""
    for attempt in itertools.count(seed, 100):
        problem = mixed_problem(attempt, STRATEGIES[seed % 4])
        problem.rows["id"] = range(len(problem.rows))
        if not problem.is_linear and problem.strategy != "single":
            continue
        with contextlib.suppress(faircut.InfeasibleError):
            result = faircut.optimize(problem.rows, **problem.options(), time_limit=1)
            break
    return problem, result


def assert_same_verdicts(shown, audit):
    checks = audit.to_dict()["policy_requirements"]
    assert checks
    for limit, check in zip(shown["limits"], checks, strict=False):
        assert limit["verdict"] == observed_verdict(check), (limit, check)
        assert limit["value"] == pytest.approx(check["value"], abs=1e-12), (limit, check)
    return shown["limits"][len(checks) :]


@pytest.mark.parametrize("seed", SEEDS)
def test_figures_verdicts_and_downloads_agree_with_audit_and_apply(open_report, tmp_path, seed):
    problem, result = fitted(seed)
    page, random, rows = open_report(result), np.random.default_rng(seed), problem.rows
    given = {name: value for name, value in problem.options().items() if name == "given"}
    assert page.get_attribute("#verdict", "data-verdict") != "broken"
    for _ in range(3):
        act(page, random)
        shown, path = read_explorer(page), download(page, tmp_path / "policy.json")
        audit = faircut.audit(rows, policy=path, fallback=True, **given)
        assert_agrees(shown, audit)
        others = assert_same_verdicts(shown, audit)

        draws = {"id": "id"} if json.loads(path.read_text())["strategy"] == "randomized" else {}
        decided = faircut.apply(path, rows, fallback=True, **draws)
        chance = decided["probability" if draws else "decision"].to_numpy(float)
        assert shown["profit"]["value"] == pytest.approx(problem.profit(chance))
        used = {
            "Capacity": (problem.capacity, chance @ rows.n),
            "Budget": (problem.budget, chance @ (rows.n * rows.amount)),
        }
        used = {name: value for name, (limit, value) in used.items() if limit is not None}
        misses = problem.misses(chance) > 1e-7
        for limit, (name, value), missed in zip(others, used.items(), misses[1:], strict=False):
            assert name in limit["line"]
            assert limit["value"] == pytest.approx(value)
            assert limit["verdict"] == ("met" if not missed else "broken")
        assert len(others) == len(used)
        is_met = not misses.any() and all(limit["value"] is not None for limit in shown["limits"])
        assert is_met == (page.get_attribute("#verdict", "data-verdict") == "met")


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_verdicts_agree_with_audit_under_blank_outcomes_and_weights(open_report, tmp_path, seed):
    problem, random = mixed_problem(seed, "single"), np.random.default_rng(seed)
    rows = problem.rows.assign(
        good=problem.rows.good.where(random.random(len(problem.rows)) > 0.08),
        n=problem.rows.n * (random.uniform(0.5, 2, len(problem.rows)) if seed % 2 else 1),
    )
    options = problem.options() | {"require": problem.require | {"tpr_max": 0.7}}
    for name in ("budget", "capacity", "folds", "strategy"):
        del options[name]
    options["drop_missing"] = bool(random.random() < 0.3)
    page = open_report(faircut.audit(rows, **options, threshold=-0.5))
    for _ in range(3):
        act(page, random)
        policy = download(page, tmp_path / "policy.json")
        audit = faircut.audit(rows, **options, policy=policy, fallback=True)
        shown = read_explorer(page)
        assert_agrees(shown, audit)
        for limit, check in zip(shown["limits"], audit.to_dict()["requirements"], strict=True):
            if limit["verdict"] != "unchecked" or check["metric"] != "balanced_accuracy":
                assert limit["verdict"] == observed_verdict(check), (limit, check)
