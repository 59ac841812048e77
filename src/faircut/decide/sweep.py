"""Find one threshold for everybody by sweeping the scores, skipping stretches that cannot win."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from faircut.core.arrays import Floats, Ints, pieces, runs
from faircut.core.counts.ladder import NEGATIVE, PEOPLE, POSITIVE
from faircut.decide.cuts import Cuts, convex_hull
from faircut.decide.problem import Deadline, Problem, SearchResult

_FIRST_STRETCHES = 1024
_PIECES = 16  # A promising stretch of scores is split into about this many.
_BATCH_ELEMENTS = 500_000  # This caps the thresholds times the parts held at once.
_TRIED_FIRST = 64  # One of so many of the most valuable thresholds often keeps the limits.
# The clock is read only after this many thresholds times parts, so small sweeps always finish.
_WORK_BEFORE_STOPPING = 100_000


def best_single(problem: Problem, cuts: Cuts, deadline: Deadline) -> SearchResult:
    """`cuts` are priced, and hold everybody in any number of parts."""
    sweep = _Sweep(problem, cuts, deadline)
    stretches = min(_FIRST_STRETCHES, max(_BATCH_ELEMENTS // problem.parts.parts, _PIECES))
    sweep.open(np.array([-math.inf]), np.array([math.inf]), max(1, len(cuts) // stretches))
    return replace(sweep.best, bound=max(sweep.best.value, sweep.most_untried))


def allowed_corners(problem: Problem, everybody: Cuts) -> Floats:
    """Return the ranks at the corners of the hull of the single thresholds that keep the limits."""
    ranks, batch = everybody.reach, max(1, _BATCH_ELEMENTS // problem.parts.parts)

    def may_hold(strict: Floats, lenient: Floats) -> Ints:
        found = [
            problem.may_hold(strict[some], lenient[some]) for some in pieces(len(strict), batch)
        ]
        return np.flatnonzero(np.concatenate([np.zeros(0, np.bool_), *found]))

    firsts = np.arange(0, len(ranks), _FIRST_STRETCHES)
    lasts = np.minimum(firsts + _FIRST_STRETCHES, len(ranks)) - 1
    opened = may_hold(ranks[firsts], ranks[lasts])
    cuts = runs(firsts[opened], lasts[opened] + 1 - firsts[opened])
    cuts = cuts[may_hold(ranks[cuts], ranks[cuts])]
    people = everybody.sums[PEOPLE][:, cuts]
    corners = ranks[cuts[convex_hull(people[POSITIVE], people[NEGATIVE])]].tolist()
    return np.array([rank for rank in corners if problem.keeps([[(rank, 1.0)]])])


@dataclass
class _Sweep:
    problem: Problem
    cuts: Cuts
    deadline: Deadline
    best: SearchResult = field(default_factory=SearchResult)
    # This bounds the thresholds inside bins, and those for which there was no time.
    most_untried: float = -math.inf
    work: int = 0

    def open(self, strict: Floats, lenient: Floats, step: int) -> None:
        """Try every `step`-th cut in some stretches, then open the pieces that could do better."""
        cuts, parts = self.cuts, self.problem.parts.parts
        starts, stops = (cuts.at(end).ravel() // step + 1 for end in (strict, lenient))
        edges = np.unique(np.r_[strict, lenient, cuts.reach[runs(starts, stops - starts) * step]])
        whole = cuts.at(edges)
        touched = cuts.at(edges, touched=True) if cuts.binned else whole
        self._try(edges, whole, touched)
        self.work += len(edges) * parts
        if step == 1 and not cuts.binned:
            return
        promise = self._most_between(whole, touched)
        # A pair that starts at the end of one of these stretches spans others that stay closed.
        promise[np.isin(edges[:-1], np.setdiff1d(lenient, strict))] = -math.inf
        waiting = np.flatnonzero(promise > self.best.value)
        waiting = waiting[self.problem.may_hold(edges[waiting], edges[waiting + 1])]
        if step == 1:
            bins_before = np.r_[0, np.cumsum(cuts.before_bin)]
            in_bin = bins_before[touched[:, waiting + 1]] > bins_before[whole[:, waiting]]
            self.most_untried = promise[waiting[in_bin.any(axis=0)]].max(initial=self.most_untried)
            return
        waiting = waiting[np.argsort(-promise[waiting], kind="stable")]
        batch = max(1, _BATCH_ELEMENTS // (2 * _PIECES * parts))
        while len(waiting := waiting[promise[waiting] > self.best.value]):
            if self.work > _WORK_BEFORE_STOPPING and self.deadline.expired():
                self.most_untried = max(self.most_untried, float(promise[waiting[0]]))
                return
            opened, waiting = waiting[:batch], waiting[batch:]
            self.open(edges[opened], edges[opened + 1], -(-step // _PIECES))

    def _try(self, ranks: Floats, whole: Ints, touched: Ints) -> None:
        value = self.cuts.value[whole].sum(axis=0)
        better = np.flatnonzero((value > self.best.value) & (whole == touched).all(axis=0))
        is_first = np.ones(len(better), np.bool_)
        if len(better) > _TRIED_FIRST:
            is_first = value[better] >= np.partition(value[better], -_TRIED_FIRST)[-_TRIED_FIRST]
        for some in (better[is_first], better[~is_first]):
            tried = ranks[some]
            allowed = some[self.problem.may_hold(tried, tried)]
            for position in allowed[np.argsort(-value[allowed], kind="stable")]:
                mixes = [[(float(ranks[position]), 1.0)]]
                if self.problem.keeps(mixes):
                    self.best = SearchResult(mixes, float(value[position]))
                    return

    def _most_between(self, whole: Ints, touched: Ints) -> Floats:
        """Bound the value of any threshold between each pair of neighbouring edges."""
        cuts = self.cuts
        passed = np.maximum.reduceat(cuts.ceiling, whole.ravel()).reshape(whole.shape)[:, :-1]
        passed = np.where(touched[:, 1:] > whole[:, :-1], passed, -math.inf)
        last = np.where(touched > whole, cuts.ceiling[whole], cuts.value[whole])
        return np.asarray(np.maximum(passed, last[:, 1:]).sum(axis=0))
