"""Choose the one candidate to recommend, or say why there is none."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby

from faircut.schema.challenge import (
    PROFIT_SHARE_THAT_MATTERS,
    RATIO_THAT_MATTERS,
    AgainstSimpler,
    Candidate,
    Differences,
    Outcome,
    Reason,
    Sought,
    Today,
)
from faircut.schema.common import Estimate

_KINDS = ("champion", "challenger", "blend")
# Of equally simple candidates, so many of the best are set against the leader.
_MOST_COMPARED = 3
_STILL_OPEN = ("unclear", "not_judged", "not_clearly_better", "within_chance")
_ROUNDING = 1e-9


def complexity(candidate: Candidate) -> tuple[bool, int]:
    return candidate.strategy == "per-segment", _KINDS.index(candidate.kind)


def objection(
    candidate: Candidate, today: Today, sought: Sought, tolerance: float | None
) -> Reason | None:
    """Return why a candidate is not clearly better than today's policy, or None if it is."""
    held_out = candidate.held_out
    if len(candidate.weights) == 1:
        return "one_score"
    if candidate.profit is None:
        if (best := candidate.most_profitable) is None:
            return "no_policy" if candidate.status == "infeasible" else "not_judged"
        return "too_costly" if _loses_clearly(best, today.profit, tolerance) else "within_chance"
    if candidate.impact_ratio is None:
        return "favours_nobody"
    if held_out is None:
        return "not_judged"
    if _loses_clearly(held_out, held_out.today_profit, tolerance):
        return "too_costly"
    stake, most = abs(held_out.today_profit), held_out.gain_in(sought).high
    matters = {"impact_ratio": RATIO_THAT_MATTERS, "profit": PROFIT_SHARE_THAT_MATTERS * stake}
    ruled_out = most is not None and most < matters.get(sought, 0)
    if not _gains_when_fitted(candidate, today, sought):
        # Chance may hide the gain of another score, unless it decides everybody as today.
        is_other = candidate.kind != "champion" and (candidate.swapped_in or candidate.swapped_out)
        return "within_chance" if is_other and not ruled_out else "no_gain"
    if tolerance is not None and today.profit - candidate.profit > (tolerance + _ROUNDING) * abs(
        today.profit
    ):
        return "within_chance"
    if any(requirement.verdict == "fail" for requirement in held_out.requirements):
        return "breaks_limits"
    if held_out.clear_gain(sought):
        return None
    return "gain_too_small" if ruled_out else "unclear"


def _loses_clearly(found: Differences, today: float, tolerance: float | None) -> bool:
    return tolerance is not None and (found.profit_difference.high or 0) < -tolerance * abs(today)


def _gains_when_fitted(candidate: Candidate, today: Today, sought: Sought) -> bool:
    if sought == "impact_ratio":
        return (candidate.impact_ratio or 0) > (today.impact_ratio or 0) + _ROUNDING
    gain = (candidate.profit or 0) - today.profit
    return sought == "limits" or gain > _ROUNDING * abs(today.profit)


def _may_have_missed_gain(candidate: Candidate, today: Today, sought: Sought) -> bool:
    """Say whether a search that proved no optimum may have missed a gain that matters."""
    if candidate.status != "bounded" or candidate.bound is None:
        return False
    if sought == "impact_ratio":
        most = candidate.impact_ratio_bound
        return most is None or most - (candidate.impact_ratio or 0) >= RATIO_THAT_MATTERS
    room = candidate.bound - (candidate.profit or 0)
    return room >= PROFIT_SHARE_THAT_MATTERS * abs(today.profit)


def against_simpler(name: str, found: Differences, price: float, sought: Sought) -> AgainstSimpler:
    """A candidate can seem better only because chance put it nearer the other limit.

    So it must also be ahead once the difference in margin is turned into profit at `price`.
    """
    profit, margin = found.profit_difference, found.gain_in("limits")
    pairs = [(profit, 1.0), *([(margin, price)] if margin.value is not None else [])]
    net = sum((one.value or 0) * factor for one, factor in pairs)
    below, above = (
        math.hypot(*(((getattr(one, end) or 0) - (one.value or 0)) * by for one, by in pairs))
        for end in ("low", "high")
    )
    aim = margin if sought == "impact_ratio" else profit
    return AgainstSimpler(
        profit_difference=profit,
        impact_ratio_difference=found.impact_ratio_difference,
        margin_difference=found.margin_difference,
        name=name,
        net_gain=Estimate(value=net, low=net - below, high=net + above),
        clearly_better=net > below and (aim.low or 0) > 0,
    )


def choose(
    candidates: Sequence[Candidate],
    today: Today,
    sought: Sought,
    tolerance: float | None,
    compare: Callable[[Candidate, Candidate], AgainstSimpler | None],
) -> tuple[Outcome, Candidate | None]:
    """Give each candidate its reason. `compare` sets one against a simpler one, if time allows."""

    def held_out_gain(candidate: Candidate) -> float:
        aim: Sought = "impact_ratio" if sought == "impact_ratio" else "profit"
        return (candidate.held_out and candidate.held_out.gain_in(aim).value) or 0.0

    better = []
    for candidate in candidates:
        reason = objection(candidate, today, sought, tolerance)
        is_settled = reason not in (None, "one_score", *_STILL_OPEN)
        if reason is None:
            better.append(candidate)
        elif candidate.runs_backwards or (
            is_settled and _may_have_missed_gain(candidate, today, sought)
        ):
            reason = "not_judged"
        candidate.reason = reason or "outdone"
    # Even where it is not recommended, the champion's own best policy is the one to beat.
    champion, leader = candidates[0], None
    fallback = champion if champion.profit is not None else None
    for _, tier in groupby(sorted(better, key=complexity), complexity):
        rival, ranked = leader or fallback, sorted(tier, key=held_out_gain, reverse=True)
        if rival is None or rival is ranked[0]:
            leader = ranked[0]
            continue
        for candidate in ranked[:_MOST_COMPARED]:
            candidate.against_simpler = found = compare(candidate, rival)
            if found and found.clearly_better:
                leader = candidate
                break
            candidate.reason = "not_clearly_better" if found else "not_judged"
        else:  # Those that did worse than the ones who failed have shown no lead either.
            for candidate in ranked[_MOST_COMPARED:]:
                candidate.reason = ranked[_MOST_COMPARED - 1].reason
    if leader:
        leader.reason = "recommended"
        return "found", leader
    still_open = any(candidate.reason in _STILL_OPEN for candidate in candidates)
    return "inconclusive" if still_open else "not_found", None
