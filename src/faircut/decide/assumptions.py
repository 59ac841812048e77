"""Settle blank outcomes before a search, and refuse a policy that no outcome describes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from faircut.core.arrays import Floats
from faircut.core.counts.ladder import BLANK, PEOPLE, Ladder, money_key, money_squared_key
from faircut.core.counts.tally import Tally, group_name
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.money import Money, difference
from faircut.core.rates import REFUSED, SELECTED
from faircut.core.requirements import Criterion
from faircut.core.thresholds import Rules, rule_of
from faircut.decide.trend import Bands, Trend, WithDecisions, blank_scores
from faircut.measure.blanks import (
    BlankRange,
    are_apart,
    blank_outcomes,
    blanks_are_selected,
    mostly_blank_range,
)
from faircut.measure.counts import Counts
from faircut.measure.decided import Decided
from faircut.measure.judge import Judge
from faircut.options.goal import Goal
from faircut.schema.audit import Checked
from faircut.schema.common import BlankOutcomes

# Taking a blank for a negative can only make these limits harder to keep.
_HARDER_IF_NEGATIVE = {("ppv", "min"), ("fdr", "max")}


class Unsupported(InputError):
    """The best policy selects people whom no known outcome describes."""


def assumed(tally: Tally, goal: Goal, trend: Trend | None = None) -> Tally:
    """Return the tally to search. Its outcomes stay blank only if profit is to count the known.

    A `trend` takes the place of the one that the tally's own outcomes have.
    """
    blanks = blank_outcomes(tally, goal)
    if blanks is None or not tally.has_blanks:
        return tally
    if goal.assume is None and not goal.drop_missing:
        people = blanks.known + blanks.blank
        raise InputError(
            "{blank:amount} of the {people:amount} people have no outcome in {column!r}, so what "
            "selecting them earns is not known. --assume='worst' gives each the outcome that "
            "earns less, and --assume='score' takes the score as their probability, which is "
            "right only if it is calibrated for them too. --assume='trend' carries the known "
            "outcomes' trend over to them. If the blanks are random, "
            "--drop-missing=True counts the profit of the others.",
            blank=blanks.blank,
            people=people,
            column=blanks.column,
        )
    needed = [column for column, _ in goal.budget]
    needed += goal.money.columns if goal.money and goal.assume else ()
    for column in needed:
        if tally.remainder.blank_amounts.get(column, ()) is None:
            raise InputError(
                "Some people with no outcome have no {column!r} either, so what selecting them "
                "earns or spends cannot be worked out. Fill in that column.",
                column=column,
            )
    if goal.assume is None:
        if not blanks.known:
            raise InputError(
                "Nobody has an outcome in {column!r}, and this needs outcomes.",
                column=blanks.column,
            )
        _check_guarantee(goal, lambda _: blanks.treatment == "random")
        return tally
    if goal.assume != "worst":
        _check_by_score(tally, goal)
    if goal.assume == "trend":
        _check_guarantee(goal, lambda _: False)
        return _by_trend(tally, goal, trend or Trend.of(tally, goal))
    levels = tally.packed.levels
    if goal.assume == "worst":
        if goal.adverse and blanks_are_selected(tally, goal.reverse):
            raise InputError(
                "The blank outcomes are those of people who were turned down, and with "
                "--adverse=True, --assume='worst' would take them all for good. Use "
                "--assume='trend', or make approval the selection."
            )
        positive = _worst(tally, goal.money)
    else:
        scores = blank_scores(tally)
        positive = _settled(1 - scores if goal.reverse else scores, tally, goal)
    all_negative = not positive[levels.people[BLANK] > 0].any()
    _check_guarantee(
        goal, lambda asked: all_negative and (asked.metrics[0], asked.kind) in _HARDER_IF_NEGATIVE
    )
    return replace(tally, ladders=tally.packed.keeping(levels.filled(positive)))


def treatment_of(tally: Tally, goal: Goal) -> BlankOutcomes | None:
    """Describe the blank outcomes of the data, and what the search did with them."""
    blanks = blank_outcomes(tally, goal)
    if blanks and goal.assume:
        blanks.treatment = goal.assume
    return blanks


def _check_guarantee(goal: Goal, is_supported: Callable[[Criterion], bool]) -> None:
    for requirement in goal.requirements if goal.guarantee else ():
        criterion = requirement.criterion
        if criterion.needs_outcomes and not is_supported(criterion):
            raise InputError(
                "{criterion} depends on outcomes that are blank, and not at random, so no sample "
                "can guarantee it. Leave out --guarantee.",
                criterion=requirement.name,
            )


def _check_by_score(tally: Tally, goal: Goal) -> None:
    if goal.rank_by != "score":
        raise InputError(
            "--assume={assume!r} cannot go with --rank-by={ranking!r}, which keeps each person's "
            "expected gain in place of their probability. Use --assume='worst', or leave out "
            "--rank-by.",
            assume=goal.assume,
            ranking=goal.rank_by,
        )
    if goal.assume == "score" and not tally.has_probabilities:
        raise InputError(
            "--assume='score' needs a score that is a probability, from 0 to 1. Use "
            "--assume='trend' or --assume='worst'."
        )


def _by_trend(tally: Tally, goal: Goal, trend: Trend) -> Tally:
    """Every blank is taken for somebody who was refused, unless a recorded decision says not."""
    apart, was_refused = tally, np.ones(len(tally.packed), np.bool_)
    if isinstance(tally, WithDecisions):
        apart, was_refused = tally.by_decision, tally.were_selected == goal.adverse
    packed, levels = apart.packed, apart.packed.levels
    places = trend.places_in(apart)
    # Where being selected is adverse, the positive outcome is the bad one.
    worse = math.log(goal.worse_by or 1) * (1 if goal.adverse else -1)
    shift = np.where(was_refused, worse, 0.0).repeat(packed.lengths)

    def filled_by(line: Trend) -> Ladder:
        return levels.filled(_settled(line.chances(places, shift), apart, goal))

    filled = filled_by(trend)
    # A challenge tests differences in outcomes, so it must know how far the trend may be off.
    for prefix, other in trend.others().items() if isinstance(trend, Bands) else ():
        more = filled_by(other).renamed({key: prefix + key for key in _linear_sums(tally, goal)})
        replicates = filled.replicates
        if replicates and more.replicates:
            replicates = replace(replicates, sums={**replicates.sums, **more.replicates.sums})
        filled = replace(filled, sums={**filled.sums, **more.sums}, replicates=replicates)
    together = replace(apart, ladders=packed.keeping(filled))
    return (
        together
        if apart is tally
        else replace(tally, ladders=together.narrowed(tally.layout).packed)
    )


def _linear_sums(tally: Tally, goal: Goal) -> list[str]:
    """Return the keys of the sums that a profit or a rate is made of."""
    members = tally.layout.made_group.members if tally.layout.made_group else ()
    money = goal.money.columns if goal.money else ()
    return [PEOPLE, *map(money_key, money), *(member.key for member in members)]


def _settled(chances: Floats, tally: Tally, goal: Goal) -> Floats:
    """Round each level's chance of a positive outcome. It is NaN for people with no score."""
    levels, is_unscored = tally.packed.levels, np.isnan(chances)
    if is_unscored.any():
        matters = (tally.fixed >= 0) & _reads_outcomes(goal, of_selected=True)
        matters |= (tally.fixed <= 0) & _reads_outcomes(goal, of_selected=False)
        if levels.people[BLANK, is_unscored & matters.repeat(tally.packed.lengths)].any():
            raise InputError(
                "Some people have neither an outcome nor a score, so their outcome cannot be "
                "taken from the score. Use --assume='worst'."
            )
        chances = np.where(is_unscored, 0, chances)
    # Rounding the chances to this many steps keeps every sum of whole people exactly whole.
    steps = 2.0 ** min(max(52 - math.frexp(levels.people.sum())[1], 20), 52)
    return np.asarray(np.rint(chances * steps) / steps)


def _reads_outcomes(goal: Goal, *, of_selected: bool) -> bool:
    """Say whether the outcomes of the people with one decision count in the aim or a limit."""
    if goal.money is None or any(limit.criterion.needs_outcomes for limit in goal.requirements):
        return True
    terms = goal.money.terms
    positive, negative = (terms.tp, terms.fp) if of_selected else (terms.fn, terms.tn)
    return any(difference(positive, negative).values())


def _worst(tally: Tally, money: Money | None) -> Floats:
    """Give each blank the outcome that gains less when selected. Without money it is negative."""
    # This is what selecting a positive gains over selecting a negative.
    lead = difference(*(money or Money({"tp": 1.0}, {})).gains)
    fixed = lead.pop(None, 0)
    factors = {str(column): factor for column, factor in lead.items() if factor}
    ends = [
        sorted(factor * end for end in tally.remainder.blank_amounts[column] or ())
        for column, factor in factors.items()
    ]
    least, most = (fixed + sum(end[side] for end in ends) for side in (0, 1))
    levels = tally.packed.levels
    if least >= 0 or most <= 0:
        return np.full(len(levels), float(least < 0))
    mean, deviation = np.full(len(levels), float(fixed)), np.zeros(len(levels))
    for column, factor in factors.items():
        first = _mean(levels.sums[money_key(column)], levels)
        second = _mean(levels.sums[money_squared_key(column)], levels)
        mean += factor * first
        deviation += abs(factor) * np.sqrt(np.maximum(second * (1 - 1e-12) - first**2, 0))
    if deviation.any():
        raise InputError(
            "With these amounts, the outcome that earns less may differ among people with the "
            "same score, and a tally holds only their sums. Fill in the blank outcomes "
            "yourself, or use --assume='score' if the score is a calibrated probability."
        )
    return (mean < 0).astype(np.float64)


def _mean(sums: Floats, ladder: Ladder) -> Floats:
    """Return the mean over each level's people with a blank outcome, or 0 where there are none."""
    people = ladder.people[BLANK]
    return np.asarray(sums[BLANK] / np.where(people > 0, people, 1))


def assumed_requirements(tally: Tally, goal: Goal, rules: Rules) -> list[Checked]:
    """Judge a policy with the blank outcomes as assumed, which is how it was fitted."""
    if not (tally.has_blanks and goal.assume and goal.requirements):
        return []
    decided = Decided.of(assumed(tally, goal), rules, tally.scale(goal.reverse))
    return Judge(decided, goal).check_all()


def selected_blanks(counts: Counts, *, spared: bool = False) -> float:
    """Count the selected who have no outcome or, where selection harms, the `spared`."""
    return round(float(counts.sums[PEOPLE][:, REFUSED if spared else SELECTED, BLANK].sum()), 6)


def validation_blanks(decided: Decided, goal: Goal) -> Iterator[Message]:
    """Say how many of the people whom a policy is checked on have no outcome."""
    if not (decided.tally.has_blanks and (blanks := blank_outcomes(decided.tally, goal))):
        return
    yield Note(
        "validation_has_blanks",
        "In the validation data, {blank:amount} of the {people:amount} people "
        "{blank:plural(has,have)} no outcome in {column!r}, and the policy selects "
        "{selected:amount} of them. The held-out result and limits on outcomes {treatment}.",
        blank=blanks.blank,
        people=blanks.known + blanks.blank,
        column=blanks.column,
        selected=selected_blanks(decided.total),
        treatment=Note("blanks_assumed", "rest on --assume={assume!r}", assume=goal.assume)
        if goal.assume
        else Note("blanks_left_out", "count only the others"),
    )


def check_supported(tally: Tally, goal: Goal, rules: Rules) -> None:
    """Refuse a policy if the known outcomes cannot speak for the people whom it selects."""
    if reason := _why_unsupported(tally, goal, rules):
        raise Unsupported(reason)


def _why_unsupported(tally: Tally, goal: Goal, rules: Rules) -> Message | None:
    scale, lost = tally.scale(goal.reverse), tally.lost_rows
    if not (tally.has_blanks or lost):
        return None
    lenient = {key: rule_of(rules, key)[-1][0] for key in tally.ladders}
    if lost and scale.everybody in lenient.values():
        return Message(
            "The best policy would select everybody, but an earlier faircut left {rows:,} "
            "{rows:plural(row,rows)} with a blank {column!r} out of this tally, and no outcome "
            "describes such people. Count the data again.",
            rows=lost,
            column=tally.layout.label,
        )
    if goal.assume or not tally.has_blanks:
        return None
    parts = {
        key: part
        for key, ladder in compress(tally.ladders.items(), tally.fixed == 0)
        if len(part := ladder.take(scale.selected_levels(ladder, lenient[key])))
    }
    if not parts:
        return None
    chosen = replace(tally, ladders=parts)
    named = {(): chosen.overall, **chosen.groups}
    if tally.layout.segment:
        named |= chosen.by(tally.layout.segment)
    position, found = mostly_blank_range(named.values()) or (0, _plainly_blank(tally, chosen))
    if found is None:
        return None
    name = list(named)[position]
    return Message(
        "The best policy would select {scores}{where}, where {blank:amount} of {people:amount} "
        "people have no outcome, so the data cannot say what it earns. --assume='worst' gives "
        "each the outcome that earns less, and --assume='score' takes the score as their "
        "probability, which is right only if it is calibrated for them too. --assume='trend' "
        "carries the known outcomes' trend over to them.",
        scores=Message("the score {score:number}", score=found.low)
        if found.low == found.high
        else Message(
            "the scores from {low:number} to {high:number}", low=found.low, high=found.high
        ),
        blank=found.blank,
        people=found.people,
        where=Message(" in {group!r}", group=group_name(name)) if name else "",
    )


def _plainly_blank(tally: Tally, chosen: Tally) -> BlankRange | None:
    """Find selected blanks that lie apart from all known outcomes, or that outnumber them.

    Neither case needs a statistical test, so this also serves for very few people.
    """
    ladder = chosen.overall
    blank = ladder.people[BLANK:].any(axis=0)
    if blank.any() and are_apart(tally.overall):
        return BlankRange.of(ladder.take(np.flatnonzero(blank)))
    whole = BlankRange.of(ladder)
    return whole if 2 * whole.blank > whole.people else None
