"""Say which candidates qualify, and choose among those that do."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby

from msgspec.structs import asdict
from scipy.special import ndtri

from faircut.decide.challenge.fitting import Challenge
from faircut.schema.challenge import (
    GAIN_THAT_MATTERS,
    STILL_OPEN,
    AgainstSimpler,
    Candidate,
    Differences,
    Reason,
    Today,
)
from faircut.schema.common import Estimate

_KINDS = ("champion", "challenger", "blend")
_ROUNDING = 1e-9
_LUCK = 0.1  # One score passes the champion by 1.3 standard errors so often by chance.


def complexity(candidate: Candidate) -> tuple[bool, int]:
    return candidate.strategy == "per-segment", _KINDS.index(candidate.kind)


def objection(candidate: Candidate, today: Today, challenge: Challenge) -> Reason | None:
    """Return why a candidate does not serve its purpose, or None if it clearly does."""
    if len(candidate.weights) == 1:
        return "outdone"  # That score is a candidate already.
    reason = _objection(candidate, today, challenge)
    is_settled = reason and reason not in STILL_OPEN
    if (reason and candidate.runs_backwards) or (is_settled and _has_room(candidate, today)):
        return "not_judged"
    return reason


def _objection(candidate: Candidate, today: Today, challenge: Challenge) -> Reason | None:
    held_out, for_profit = candidate.held_out, candidate.fitted_for == "profit"
    mends = for_profit and today.meets_requirements is False
    tolerance = challenge.tolerance if challenge.caps_loss or not mends else math.inf

    def loses_clearly(found: Differences, profit: float) -> bool:
        return (found.profit_difference.high or 0) < -tolerance * abs(profit)

    if candidate.most_profitable:
        return "too_costly" if loses_clearly(candidate.most_profitable, today.profit) else "unclear"
    if candidate.status == "infeasible" or (candidate.values and candidate.impact_ratio is None):
        return "breaks_limits"
    if held_out is None or candidate.profit is None:
        return "not_judged"
    # One decision for all keeps any parity, so it is no alternative unless it costs little.
    cuts = {rule.threshold for rule in candidate.segments} or {candidate.threshold}
    loss = today.profit - candidate.profit
    if cuts in ({"everybody"}, {"nobody"}) and loss > challenge.tolerance * abs(today.profit):
        return "breaks_limits"
    if loses_clearly(held_out, held_out.today_profit):
        return "too_costly"
    most, before = held_out.disparity_reduction.high, challenge.parity(today.disparity)
    is_ruled_out = most is not None and most < (0 if for_profit else GAIN_THAT_MATTERS)
    reduction = challenge.parity(candidate.disparity) - before
    if reduction < -_ROUNDING or not (for_profit or (reduction > _ROUNDING and before < 1)):
        # Chance may hide the gain of another score, unless it decides everybody as today.
        is_other = candidate.kind != "champion" and (candidate.swapped_in or candidate.swapped_out)
        return "unclear" if is_other and not is_ruled_out else "no_gain"
    if _levels_down(candidate, today, adverse=challenge.goal.adverse):
        return "levels_down"
    if loss > (tolerance + _ROUNDING) * abs(today.profit):
        return "unclear"
    kept = {limit.name for limit in challenge.kept}
    failed = {check.scoped_name for check in held_out.requirements if check.verdict == "fail"}
    if failed if for_profit else failed & kept:
        return "breaks_limits"
    if for_profit and is_ruled_out:
        return "no_gain"
    together = held_out.simultaneous
    gains = [together.gain_in(candidate.fitted_for), together.margin_difference if mends else None]
    # Moving today's threshold to keep a limit is no lucky pick among scores, so it needs no test.
    if any(gain and (gain.low or 0) > 0 for gain in gains) or (
        mends and complexity(candidate) == (False, 0)
    ):
        return None
    return "no_gain" if is_ruled_out else "unclear"


def rests_on_outcomes(candidate: Candidate, challenge: Challenge) -> bool:
    """Say whether a candidate was ruled out for a reason that other outcomes could overturn."""
    # A candidate that has a policy may keep the limits by selecting nobody, as that earns the most.
    if candidate.reason == "breaks_limits" and candidate.status == "infeasible":
        limits = (*challenge.goal.requirements, *challenge.measures)
        return any(limit.criterion.needs_outcomes for limit in limits)
    return candidate.reason in ("too_costly", "no_gain", "breaks_limits")


def _levels_down(candidate: Candidate, today: Today, *, adverse: bool) -> bool:
    """Say whether the group that is behind today gets the favourable decision no more often."""
    return any(
        (swap.swapped_in - swap.swapped_out) * (-1 if adverse else 1) <= 0
        for swap in candidate.swaps
        if today.pair and swap.group == today.pair.group
    )


def _has_room(candidate: Candidate, today: Today) -> bool:
    """Say whether a search that proved no optimum may have missed a gain that matters."""
    if candidate.status != "bounded" or candidate.bound is None:
        return False
    if candidate.fitted_for == "disparity":
        best = candidate.disparity_bound
        return best is None or abs(best - (candidate.disparity or 0)) >= GAIN_THAT_MATTERS
    return candidate.bound - (candidate.profit or 0) >= GAIN_THAT_MATTERS * abs(today.profit)


def against_simpler(
    candidate: Candidate, rival: Candidate, found: Differences, price: float, z: float
) -> AgainstSimpler:
    """`found` has the differences between the two policies, give or take z standard errors.

    Chance can put a score nearer a limit, and disparity can be bought with profit. So such a lead
    must last once the difference in disparity is turned into profit at `price`.
    """
    profit, reduction = found.profit_difference, found.disparity_reduction
    below = [(part.value or 0) - (part.low or 0) for part in (profit, reduction)]
    error = math.hypot(below[0], below[1] * price)

    def worth(changes: Differences) -> float:
        ratio, money = changes.disparity_reduction.value, changes.profit_difference.value
        return (money or 0) + (ratio or 0) * price

    purpose = candidate.fitted_for
    net, lead = worth(found), found.gain_in(purpose).value or 0
    if (ours := candidate.held_out) and (theirs := rival.held_out):
        net = min(net, worth(ours) - worth(theirs))
        lead = min(lead, (ours.gain_in(purpose).value or 0) - (theirs.gain_in(purpose).value or 0))
    is_priced = price > 0 and (z > 1 or purpose == "disparity")
    return AgainstSimpler(
        **asdict(found),
        name=rival.name,
        net_gain=Estimate(value=net, low=net - error, high=net + error),
        clearly_better=lead > below[purpose == "disparity"] and (net > error or not is_priced),
    )


def choose(
    qualifiers: Sequence[Candidate],
    candidates: Sequence[Candidate],
    leads: Callable[[Candidate, Candidate, float], bool],
) -> Candidate | None:
    """Take the best on held-out people, unless a simpler one is within a standard error of it.

    `leads` says whether one candidate is ahead of another by so many standard errors.
    """

    def gain(candidate: Candidate) -> float:
        return (candidate.held_out and candidate.held_out.gain_in(candidate.fitted_for).value) or 0

    left = list(qualifiers)
    for champion in candidates:
        alike = [other for other in candidates if other.strategy == champion.strategy]
        best = max((other for other in alike if other in left), key=gain, default=champion)
        may_serve = champion in qualifiers or champion.reason in (
            "unclear",
            "no_gain",
            "not_judged",
        )
        if champion.kind != "champion" or champion is best or champion.profit is None:
            continue
        # The best of many scores leads by luck, so it must lead the champion by that much more.
        if may_serve and not leads(best, champion, float(ndtri(1 - _LUCK / (len(alike) - 1)))):
            left = [other for other in left if other is champion or other not in alike]
    if not left:
        return None
    best = max(left, key=gain)
    for tier, equals in groupby(sorted(left, key=complexity), complexity):
        rival = max(equals, key=gain)
        is_beaten = rival.kind == "champion" and rival.strategy == best.strategy
        if tier < complexity(best) and not (is_beaten or leads(best, rival, 1)):
            return rival
    return best
