"""The explorer's counts at every threshold it holds, against comparing each row."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_curve
from tallies import tally_of

from faircut.core.money import parse_money
from faircut.core.thresholds import Scale
from faircut.measure.explorer import coarsened, explore, profit_curve, rate_curves, split
from faircut.options.goal import Question
from faircut.values.round_numbers import round_steps

SCORES = {
    "distinct": lambda random, size: random.random(size),
    "hundredths": lambda random, size: random.random(size).round(2),
    "whole": lambda random, size: random.integers(1, 11, size).astype(float),
    "skewed": lambda random, size: random.random(size) ** 60,
    "signed": lambda random, size: random.normal(0, 300, size),
    "constant": lambda random, size: np.full(size, 0.5),
}
MONEY = parse_money({"tp": "0.2*amount", "fp": "-amount", "fn": -3, "tn": "amount"}, None)


def explorer_of(tally, question, wanted=()):
    return explore(tally, question, split(tally), wanted, lambda _: ())


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("form", ["exact", "float32", "binned"])
def test_counts_money_and_bars_equal_those_of_the_rows(kind, reverse, form):
    random, size = np.random.default_rng(len(kind)), 900
    stored = score = SCORES[kind](random, size)
    if form == "float32":
        stored = score.astype(np.float32)
        score = stored.astype(str).astype(float)
    label, count = random.random(size) < 0.4, random.uniform(0.1, 2, size)
    group, amount = random.choice(["a", "b", None], size), random.uniform(1, 50, size)
    tally = tally_of(label, stored, group, count=count, money={"amount": amount})
    tally = replace(tally, float32=form == "float32")
    if form == "binned":
        tally = coarsened(tally, Scale(not reverse), 15)
    question = Question(reverse=reverse, money=MONEY)
    explorer = explorer_of(tally, question, [0.123456])

    def selected(threshold):
        if isinstance(threshold, str):
            return np.full(size, threshold == "everybody")
        return score <= threshold if reverse else score >= threshold

    members = [np.full(size, True), group == "a", group == "b", np.equal(group, None)]
    for track, member in zip([explorer.overall, *explorer.parts], members, strict=True):
        assert (track.thresholds[0], track.thresholds[-1]) == ("nobody", "everybody")
        assert form == "binned" or 0.123456 in track.thresholds
        assert len(track.thresholds) < 420
        chosen = np.array([selected(threshold) for threshold in track.thresholds])
        people = count * member
        assert track.positives == pytest.approx(chosen @ (people * label))
        assert track.negatives == pytest.approx(chosen @ (people * ~label))
        factor = np.where(chosen, np.where(label, 0.2, -1), np.where(label, 0, 1))
        assert track.earned == pytest.approx(factor @ (people * amount))
        assert sum(track.positive_bars) == pytest.approx(people @ label)
        if form != "binned":
            bar = np.searchsorted(explorer.edges[1:-1], score, "left" if reverse else "right")
            bars = np.bincount(bar, people * ~label, len(explorer.edges) - 1)
            assert track.negative_bars == pytest.approx(bars)
    for threshold, profit in profit_curve(explorer, question, "money").points[::25]:
        gain = np.where(label, [0.2 * amount, -3 + 0 * amount], [-amount, amount])
        assert profit == pytest.approx(count @ np.where(selected(threshold), *gain))


@pytest.mark.parametrize("kind", SCORES)
def test_few_scores_give_every_point_of_the_roc_curve(kind):
    random = np.random.default_rng(1)
    label, score = random.random(60) < 0.5, SCORES[kind](random, 60)
    (curve,) = rate_curves(explorer_of(tally_of(label, score), Question()), "fpr", "tpr")
    expected = roc_curve(label, score, drop_intermediate=False)[:2]
    assert np.array(curve.points) == pytest.approx(np.column_stack(expected))


def test_crowded_scores_still_get_thresholds_and_bars_between_them():
    score = np.random.default_rng(0).random(50_000) ** 60
    explorer = explorer_of(tally_of(score > 0.1, score), Question())
    people = np.add(explorer.overall.positives, explorer.overall.negatives)
    assert np.diff(people).max() < 0.02 * len(score)
    assert max(explorer.overall.negative_bars) < 0.05 * len(score)


@pytest.mark.parametrize(
    ("low", "high", "steps"),
    [
        (0.03, 0.97, [0, 0.2, 0.4, 0.6, 0.8, 1]),
        (0.1, 0.3, [0.1, 0.15, 0.2, 0.25, 0.3]),
        (-630, 80, [-800, -600, -400, -200, 0, 200]),
        (0, 0, [-1, -0.5, 0, 0.5, 1]),
    ],
)
def test_round_steps_cover_the_range_with_short_decimals(low, high, steps):
    assert round_steps(low, high, 5) == steps
