"""Read the data again in finer bins around the best thresholds of a binned tally."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from faircut.core.counts.ladder import Ladder
from faircut.core.counts.tally import Tally
from faircut.core.requirements import Requirement
from faircut.decide.problem import Deadline
from faircut.decide.solution import Task, Undecided
from faircut.decide.solver import solver_for
from faircut.options.goal import Goal

Refine: TypeAlias = Callable[[tuple[tuple[float, float], ...]], Tally]
_GOOD_ENOUGH = 5e-5  # A profit within this share of its bound needs no second reading.
_BINS_EACH_SIDE = 48
_NEAR_MISS = 0.003


def refined_tally(
    tally: Tally, goal: Goal, task: Task, refine: Refine, deadline: Deadline
) -> Tally:
    """Return the tally itself if its bound is already close, and otherwise a finer one."""
    solver = solver_for(tally, goal)
    try:
        found = solver.solve(task, deadline.part(0.5, gap=1e-6))
        if not found or found.bound - found.profit <= _GOOD_ENOUGH * abs(found.bound):
            return tally
        # The bound may rest on thresholds far away, where a limit is only just missed.
        rivals = [
            solver.solve(replace(task, requirements=limits), deadline.part(0.3, gap=1e-6))
            for limits in ((), tuple(map(_loosened, task.requirements)))
        ]
    except Undecided:
        return tally
    spans = sorted(
        _around(ladder, threshold)
        for solution in filter(None, [found, *rivals])
        for part, ladder in solver.population.parts.items()
        for threshold, _ in solution.rule(part)
    )
    joined = [spans[0]]
    for low, high in spans[1:]:
        if low <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(high, joined[-1][1])
        else:
            joined.append((low, high))
    return refine(tuple(joined))


def _loosened(requirement: Requirement) -> Requirement:
    step = _NEAR_MISS * requirement.criterion.sign
    return replace(requirement, limit=min(max(requirement.limit + step, 0), 1))


def _around(ladder: Ladder, threshold: float) -> tuple[float, float]:
    level = int(np.searchsorted(ladder.score, threshold))
    first, last = max(level - _BINS_EACH_SIDE, 0), min(level + _BINS_EACH_SIDE, len(ladder) - 1)
    return float(ladder.score[first]), float(ladder.highest[last])
