"""How the parts of a challenge are named."""

from collections.abc import Callable

from faircut.core.requirements import parse_requirements
from faircut.schema.challenge import (
    PROFIT_SHARE_THAT_MATTERS,
    RATIO_THAT_MATTERS,
    Candidate,
    ChallengeFindings,
    Sought,
    Swap,
)
from faircut.schema.common import Estimate
from faircut.show.formats import (
    AIM_TITLES,
    amount,
    clipped,
    decimal,
    level,
    limit_text,
    listed,
    rough,
    rough_interval,
    scoped_title,
    signed,
)

_STATUS_WORDS = {
    "not_tried": "not tried",
    "out_of_time": "out of time",
    "undecided": "undecided",
    "too_few_data": "too few data",
    "unsupported": "outcomes unknown",
}
_REASON_WORDS = {
    "recommended": "recommended",
    "outdone": "also qualifies",
    "not_clearly_better": "no clear lead",
    "unclear": "unclear",
    "within_chance": "not ruled out",
    "no_policy": "infeasible",
    "one_score": "one score alone",
    "no_gain": "no gain",
    "gain_too_small": "gain too small",
    "too_costly": "earns too little",
    "breaks_limits": "fails held out",
    "favours_nobody": "favours nobody",
}
money = rough(amount)


def money_change(value: float | None) -> str:
    return money(value) if value is None else signed(money(value))


def ratio_change(value: float | None) -> str:
    return decimal(value) if value is None else signed(decimal(value))


def change_in_words(
    findings: ChallengeFindings, estimate: Estimate, write: Callable[[float | None], str]
) -> str:
    ends = rough_interval(estimate, write)
    return f"{write(estimate.value)} ({level(findings.confidence)} interval {ends})"


def aim_title(findings: ChallengeFindings) -> str:
    return "profit" if findings.aim == "money" else "number of right decisions"


def gain_title(findings: ChallengeFindings, sought: Sought | None = None) -> str:
    titles = {"impact_ratio": "the impact ratio", "limits": "the tightest limit"}
    return titles.get(sought or findings.sought, AIM_TITLES[findings.aim])


def beats_today(title: str) -> str:
    return f"it clearly does better than today's policy on {title}"


def merit(findings: ChallengeFindings, candidate: Candidate) -> tuple[bool, float]:
    return candidate.merit(by_profit=bool(findings.limits))


def named(name: str | None) -> str:
    return f'"{clipped(name or "", 60)}"'


def recommended(findings: ChallengeFindings) -> Candidate | None:
    return next((one for one in findings.candidates if one.reason == "recommended"), None)


def result_word(candidate: Candidate) -> str:
    """Say in two or three words what became of a candidate."""
    if candidate.reason in _REASON_WORDS:
        return _REASON_WORDS[candidate.reason]
    status = candidate.status if candidate.profit is None else candidate.held_out_status
    return _STATUS_WORDS.get(status, "not judged")


def gain_that_matters(findings: ChallengeFindings) -> str:
    if findings.sought == "impact_ratio":
        return f"{RATIO_THAT_MATTERS:g} in the impact ratio"
    if findings.sought == "profit":
        return f"{level(PROFIT_SHARE_THAT_MATTERS)} of today's {AIM_TITLES[findings.aim]}"
    return "any size in the tightest limit"


def meanings(findings: ChallengeFindings) -> dict[str, str]:
    """Explain the results that are not plain by themselves."""
    gains = beats_today(gain_title(findings) + " or on profit" * (findings.sought == "limits"))
    return {
        "also qualifies": f"{gains}, but another was preferred",
        "no clear lead": f"{gains}, but it is not clearly better than a simpler candidate",
        "not ruled out": "it falls short on these data, by so little that it could be chance",
        "unclear": "the held-out people neither show a gain nor rule one out",
        "no gain": "it is no better than today's policy even on the fitting data",
        "gain too small": f"the held-out people rule out a gain of {gain_that_matters(findings)}",
        "earns too little": "it clearly loses more than the tolerance",
        "fails held out": "it clearly breaks a requirement on the held-out people",
        "infeasible": "no threshold keeps the limits",
        "outcomes unknown": "its best policy selects people whom no known outcome describes",
    }


def limits_in_words(findings: ChallengeFindings) -> str:
    """Limits that differ only in their column are named once."""
    scopes: dict[tuple[str, float], list[str | None]] = {}
    for one in parse_requirements(findings.limits, adverse=False):
        scopes.setdefault((one.criterion.name, one.limit), []).append(one.scope)
    words = []
    for (name, limit), found in scopes.items():
        columns = [scope for scope in found if scope not in (None, "joint", "strata", "overall")]
        merged = [listed(list(map(str, columns)))] * bool(columns)
        for scope in [*(scope for scope in found if scope not in columns), *merged]:
            words.append(f"{scoped_title(name, scope)} {limit_text(name, limit)}")
    return "; ".join(words)


def swap_name(swap: Swap, *, with_column: bool) -> str:
    values = list(swap.group.values())
    name = "(unknown)" if None in values else " / ".join(map(str, values))
    return clipped(f"{' / '.join(swap.group)}: {name}" if with_column else name)
