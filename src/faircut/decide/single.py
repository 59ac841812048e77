"""One threshold for everybody: a sweep of every distinct score, skipping hopeless stretches."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints
from faircut.core.rates import RATES, Rate
from faircut.decide.cuts import Cuts
from faircut.decide.problem import Answer, Problem

_STRETCHES = 1024
_BATCH_ELEMENTS = 2_000_000  # thresholds times groups held at once


def best_single(problem: Problem, limited: int) -> Answer:
    """Only the first `limited` groups take part in the requirements."""
    sweep = _Sweep(problem, replace(problem, groups=problem.groups[:limited]))
    levels = sum(len(cuts) for cuts in problem.groups)
    step = max(1, levels // _STRETCHES)
    scale = problem.groups[0].scale
    samples = [cuts.last_scores[step - 1 :: step] for cuts in problem.groups]
    edges = sweep.in_order([np.array([scale.nobody, scale.everybody]), *samples])
    sweep.try_thresholds(edges)
    promise = sweep.most_between(edges)
    waiting = np.argsort(-promise, kind="stable")
    batch, largest_batch = 4, max(1, _BATCH_ELEMENTS // (step * len(problem.groups)))
    while len(waiting := waiting[promise[waiting] > sweep.best.value]):
        sweep.open(edges, waiting[:batch])
        waiting, batch = waiting[batch:], min(4 * batch, largest_batch)
    return replace(sweep.best, bound=max(sweep.best.value, sweep.most_inside_bins))


@dataclass
class _Sweep:
    everybody: Problem
    limited: Problem
    best: Answer = field(default_factory=Answer)
    most_inside_bins: float = -math.inf

    def in_order(self, thresholds: list[Floats]) -> Floats:
        ascending = np.unique(np.concatenate(thresholds))
        return ascending if self.everybody.groups[0].scale.reverse else ascending[::-1]

    def open(self, edges: Floats, stretches: Ints) -> None:
        """Try every score between the edges of some stretches."""
        strict, lenient = edges[stretches], edges[stretches + 1]
        scores = [strict, lenient]
        for cuts in self.everybody.groups:
            starts, stops = cuts.cuts_at(strict)[0], cuts.cuts_at(lenient)[0]
            lengths = stops - starts
            offsets = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
            scores.append(cuts.last_scores[offsets + np.arange(len(offsets))])
        thresholds = self.in_order(scores)
        self.try_thresholds(thresholds)
        if self.everybody.binned:
            # A pair that starts at the end of an opened stretch spans others that stay closed.
            inside = ~np.isin(thresholds[:-1], np.setdiff1d(lenient, strict))
            inside &= self._holds_a_bin(thresholds)
            most = self.most_between(thresholds)[inside].max(initial=-math.inf)
            self.most_inside_bins = max(self.most_inside_bins, float(most))

    def try_thresholds(self, thresholds: Floats) -> None:
        groups = self.everybody.groups
        whole, touched = zip(*(cuts.cuts_at(thresholds) for cuts in groups), strict=True)
        value = np.sum([cuts.value[at] for cuts, at in zip(groups, whole, strict=True)], axis=0)
        usable = self._may_be_allowed(whole, whole) & np.equal(whole, touched).all(axis=0)
        better = np.flatnonzero(usable & (value > self.best.value))
        for position in better[np.argsort(-value[better], kind="stable")]:
            mixes = [[(int(at[position]), 1.0)] for at in whole]
            if self.limited.keeps_requirements(mixes[: len(self.limited.groups)]):
                self.best = Answer(mixes, float(value[position]))
                return

    def most_between(self, edges: Floats) -> Floats:
        """A limit on the value of any allowed threshold between each pair of neighbouring edges."""
        most = np.zeros(len(edges) - 1)
        strict, lenient = [], []
        for cuts in self.everybody.groups:
            whole, touched = cuts.cuts_at(edges)
            passed = np.maximum.reduceat(cuts.ceiling[: whole[-1] + 1], whole)[:-1]
            passed = np.where(touched[1:] > whole[:-1], passed, -math.inf)
            last = np.where(touched > whole, cuts.ceiling[whole], cuts.value[whole])
            most += np.maximum(passed, last[1:])
            strict.append(whole[:-1])
            lenient.append(touched[1:])
        return np.where(self._may_be_allowed(strict, lenient), most, -math.inf)

    def _holds_a_bin(self, edges: Floats) -> Bools:
        found = np.zeros(len(edges) - 1, dtype=np.bool_)
        for cuts in self.everybody.groups:
            whole, touched = cuts.cuts_at(edges)
            bins_before = np.r_[0, np.cumsum(cuts.before_bin)]
            found |= bins_before[touched[1:]] > bins_before[whole[:-1]]
        return found

    def _may_be_allowed(self, strict: Iterable[Ints], lenient: Iterable[Ints]) -> Bools:
        """False where no cuts between each group's strict and lenient one keep the limits."""
        spans = list(zip(self.everybody.groups, strict, lenient, strict=True))
        fewest = np.sum([cuts.tp[at] + cuts.fp[at] for cuts, at, _ in spans], axis=0)
        allowed: Bools = fewest <= self.everybody.room
        for requirement in self.limited.requirements:
            for metric in requirement.criterion.metrics:
                ranges = [
                    _range(RATES[metric], *span) for span in spans[: len(self.limited.groups)]
                ]
                highest = np.max([least for least, _ in ranges], axis=0)
                lowest = np.min([most for _, most in ranges], axis=0)
                # An undefined rate gives NaN, which keeps no limit.
                excess = requirement.criterion.excess(lowest, highest, requirement.limit)
                allowed &= excess <= self.limited.fuzz
        return allowed


def _range(rate: Rate, cuts: Cuts, strict: Ints, lenient: Ints) -> tuple[Floats, Floats]:
    if strict is lenient:
        value = rate.of(cuts.cells(strict))
        return value, value
    return cuts.rate_range(rate, strict, lenient)
