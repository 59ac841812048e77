"""Synthetic scored people, and a short way to fit a policy to a tally."""

import numpy as np
from tallies import as_found

import faircut

STRATEGIES = ["single", "per-group", "randomized"]


def scored_people(seed, rows, groups=3):
    """Label, calibrated score and group; later groups score higher."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, groups, rows)
    score = 1 / (1 + np.exp(-rng.normal(np.linspace(-0.3, 0.8, groups)[group], 1.4)))
    return (rng.random(rows) < score).astype(int), score, np.array(list("abcdefgh"))[group]


def fitted(data, require=None, payoff="tp=3,fp=-4", folds=0, **options):
    """Give the JSON of `optimize`, with the Policy itself in place of its content."""
    result = faircut.optimize(data, require=require, payoff=payoff, folds=folds, **options)
    found = as_found(result)
    found["policy"] = result.policy
    return found


def compared(data, require=None, payoff="tp=3,fp=-4", **options):
    return as_found(faircut.compare(data, require=require, payoff=payoff, **options))
