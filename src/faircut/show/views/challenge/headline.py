"""The finding of a challenge, the reason for it, and how its parts are named."""

import math
from collections.abc import Callable, Iterator, Sequence

from faircut.core.requirements import parse_requirements
from faircut.options.goal import Goal
from faircut.policy.policy import Policy, policy_goal
from faircut.schema.audit import Checked
from faircut.schema.challenge import (
    PROFIT_SHARE_THAT_MATTERS,
    RATIO_THAT_MATTERS,
    Candidate,
    ChallengeFindings,
    RatioPair,
    Sought,
    Swap,
)
from faircut.schema.common import Estimate
from faircut.show.document import Paragraph
from faircut.show.formats import (
    AIM_TITLES,
    amount,
    clipped,
    count,
    counted,
    decimal,
    disparity_text,
    figure_title,
    interval,
    level,
    limit_text,
    listed,
    people_text,
    percent,
    quoted,
    ratio_text,
    rough,
    rough_interval,
    scoped_title,
    short_ratio,
    signed,
)
from faircut.show.views.parts.policies import selected_at, selected_by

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
    return next(
        (candidate for candidate in findings.candidates if candidate.reason == "recommended"), None
    )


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
    gains = beats_today(
        gain_title(findings) + (" or on profit" if findings.sought == "limits" else "")
    )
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
    for requirement in parse_requirements(findings.limits, adverse=False):
        scopes.setdefault((requirement.criterion.name, requirement.limit), []).append(
            requirement.scope
        )
    words = []
    for (name, limit), found in scopes.items():
        columns = [scope for scope in found if scope not in (None, "joint", "strata", "overall")]
        merged = [listed(list(map(str, columns)))] if columns else []
        for scope in [*(scope for scope in found if scope not in columns), *merged]:
            words.append(f"{scoped_title(name, scope)} {limit_text(name, limit)}")
    return "; ".join(words)


def swap_name(swap: Swap, *, with_column: bool) -> str:
    values = list(swap.group.values())
    name = "(unknown)" if None in values else " / ".join(map(str, values))
    return clipped(f"{' / '.join(swap.group)}: {name}" if with_column else name)


def finding_paragraphs(
    findings: ChallengeFindings, policy: Policy | None, goal: Goal
) -> Iterator[Paragraph]:
    chosen = recommended(findings)
    if chosen and policy:
        yield Paragraph(_found(findings, chosen, policy))
        yield Paragraph(" ".join(_evidence(findings, chosen)))
        yield Paragraph(" ".join(_reason(findings, chosen)))
        if _levels_down(findings, chosen, adverse=goal.adverse):
            yield Paragraph(
                "No group gets the favourable decision more often than today: the ratio rises "
                "because some lose more than others.",
                "warning",
            )
        return
    if findings.finding == "not_found":
        yield Paragraph(f"None found: no candidate was shown to {_sought(findings)}.")
        why = _why_none(findings)
    else:
        yield Paragraph(
            "Inconclusive: this search neither shows nor rules out that a candidate can "
            f"{_sought(findings)}."
        )
        why = _why_open(findings)
    yield Paragraph(" ".join(filter(None, [searched(findings), _bound(findings, goal), *why])))


def _levels_down(findings: ChallengeFindings, chosen: Candidate, *, adverse: bool) -> bool:
    gains = [
        (swap.swapped_in - swap.swapped_out) * (-1 if adverse else 1)
        for swap in chosen.swaps
        if None not in swap.group.values()
    ]
    rises = (chosen.impact_ratio or 0) > (findings.today.impact_ratio or 0)
    return rises and max(gains, default=0) <= 0 > min(gains, default=0)


def _sought(findings: ChallengeFindings) -> str:
    aim, tolerance = aim_title(findings), findings.tolerance
    within = ""
    if tolerance is not None:
        kept = f"all but {level(tolerance)}" if tolerance else "all"
        within = f" and keep {kept} of today's {aim}"
    if findings.sought == "impact_ratio":
        return f"raise the impact ratio{within}"
    limits = f"the limits ({limits_in_words(findings)})"
    if findings.sought == "profit":
        return f"beat today's {aim} within {limits}"
    return f"keep {limits}, which today's policy breaks, with a clear gain{within}"


def _moves(title: str, before: float | None, after: float | None, texts: tuple[str, str]) -> str:
    if before is None or after is None:
        return f"the {title} is {texts[1]}"
    if texts[0] == texts[1]:
        return f"the {title} stays at {texts[1]}"
    return f"the {title} {'rises' if after > before else 'falls'} from {texts[0]} to {texts[1]}"


def _found(findings: ChallengeFindings, chosen: Candidate, policy: Policy) -> str:
    today, profit, goal = findings.today, chosen.profit or 0.0, policy_goal(policy)
    if chosen.strategy == "single" and goal.rank_by == "score":
        score = "blended score" if chosen.kind == "blend" else clipped(chosen.name, 60)
        rule = f"select {selected_at(policy.threshold, goal.reverse, f'whose {score} is')}"
    else:
        rule = f"{named(chosen.name)}. Select {selected_by(policy)}"
    ratios = ratio_text(today.impact_ratio), ratio_text(chosen.impact_ratio)
    ratio = _moves("impact ratio", today.impact_ratio, chosen.impact_ratio, ratios)
    earned = _moves(aim_title(findings), today.profit, profit, (money(today.profit), money(profit)))
    if today.profit > 0 and money(today.profit) != money(profit):
        earned += f", by {percent(abs(profit / today.profit - 1))}"
    return f"Found: {rule}. Against today's policy {ratio}, and {earned}."


def _evidence(findings: ChallengeFindings, chosen: Candidate) -> Iterator[str]:
    if chosen.kind == "blend":
        yield f"The blend is {chosen.formula}."
    if findings.limits:
        today = "keeps too" if findings.today.meets_requirements else "breaks"
        yield (
            f"On these data it keeps the limits ({limits_in_words(findings)}), which today's "
            f"policy {today}."
        )
    if held_out := chosen.held_out:
        # It was chosen on these rows, so only the intervals for all the candidates are true of it.
        changes = held_out.simultaneous
        where = "On rows not used to fit," if findings.folds else "On the validation data,"
        profit = change_in_words(findings, changes.profit_difference, money_change)
        profit = f"the {aim_title(findings)} changes by {profit}"
        if changes.impact_ratio_difference.value is None:
            yield f"{where} {profit}."
        else:
            ratio = change_in_words(findings, changes.impact_ratio_difference, ratio_change)
            yield f"{where} the ratio changes by {ratio}, and {profit}."
        if (tried := len(findings.candidates)) > 1:
            yield f"That allows for the choice among {tried} candidates."
        loss, tolerance = -(changes.profit_difference.low or 0), findings.tolerance
        if tolerance is not None and loss > tolerance * abs(held_out.today_profit):
            beyond = f" of more than the {level(tolerance)} allowed" if tolerance else ""
            yield f"A loss{beyond} is not ruled out."
        yield from _held_out_limits(held_out.requirements)


def _held_out_limits(requirements: Sequence[Checked]) -> Iterator[str]:
    missed = [
        f"the {figure_title(checked.scoped_name)} is {disparity_text(checked)}"
        for checked in requirements
        if checked.met is False
    ]
    if missed:
        limit = "its limit" if len(missed) == 1 else "their limits"
        yield f"On those rows {listed(missed)}, missing {limit} by what could be chance."
    elif any(requirement.verdict != "pass" for requirement in requirements):
        yield "Those rows do not prove that the limits will hold on new data."


def _reason(findings: ChallengeFindings, chosen: Candidate) -> Iterator[str]:
    clear = chosen.held_out.clear_gain(findings.sought) if chosen.held_out else None
    yield f"It is recommended because {beats_today(gain_title(findings, clear))}."
    if simpler := chosen.against_simpler:
        yield f"It is also clearly better than the simpler {named(simpler.name)} at its best."
    others = [
        candidate for candidate in findings.candidates if candidate.reason == "not_clearly_better"
    ]
    ahead = [other for other in others if merit(findings, other) > merit(findings, chosen)]
    if best := max(ahead, key=lambda candidate: merit(findings, candidate), default=None):
        figure = f"has a ratio of {ratio_text(best.impact_ratio)}"
        if findings.limits:
            figure = f"reaches {money(best.profit)}"
        yield (
            f"{named(best.name)} {figure} on these data, but on held-out people it is not "
            "clearly better than a simpler candidate."
        )


def searched(findings: ChallengeFindings) -> str:
    tried = [candidate for candidate in findings.candidates if candidate.status != "not_tried"]
    single = [candidate for candidate in tried if candidate.strategy == "single"]
    challengers = sum(candidate.kind == "challenger" for candidate in single)
    scores = ["the champion"]
    scores += [counted(challengers, "challenger")] if challengers else []
    scores += (
        ["a blend of the scores"] if any(candidate.kind == "blend" for candidate in single) else []
    )
    by_segment = len(tried) - len(single)
    also = ""
    if by_segment:
        some = "" if by_segment == len(single) else f", for {by_segment} of them,"
        also = f" and{some} with one for each segment"
    return f"The search covered {listed(scores)}, with one threshold{also}."


def _why_none(findings: ChallengeFindings) -> Iterator[str]:
    reasons = [candidate.reason for candidate in findings.candidates]
    phrases = {
        "gain_too_small": f"rule out a gain of {gain_that_matters(findings)}",
        "breaks_limits": "show a broken limit",
    }
    for reason, phrase in phrases.items():
        if many := reasons.count(reason):  # type: ignore[arg-type]
            yield f"For {_candidates(many)}, the held-out people {phrase}."
    if many := reasons.count("too_costly"):
        yield f"For {_candidates(many)}, the loss is clearly past the tolerance."
    if many := reasons.count("favours_nobody"):
        yield f"For {_candidates(many)}, the best policy gives nobody the favourable decision."
    yield "Scores that were not tried may do better."


def _candidates(many: int) -> str:
    return counted(many, "candidate")


def _bound(findings: ChallengeFindings, goal: Goal) -> str:
    """A bound is given only if every candidate has one."""
    feasible = [candidate for candidate in findings.candidates if candidate.status != "infeasible"]
    today, weights = (
        findings.today,
        any(candidate.kind == "blend" for candidate in findings.candidates),
    )
    subject = f"On these data{' and with those weights' if weights else ''}, no such policy"
    keeps = "keeps the limits" + (", as tightened for the guarantee," if goal.guarantee else "")
    if not feasible:
        return f"{subject} {keeps.rstrip(',') if findings.limits else 'earns enough'}."
    bounds = [
        candidate.bound if findings.limits else candidate.impact_ratio_bound
        for candidate in feasible
    ]
    if None in bounds or any(candidate.status == "unsupported" for candidate in feasible):
        return ""
    most = max(bound or 0.0 for bound in bounds)
    if findings.limits:
        claim = f"{keeps} and gets above {amount(most)}; today's gets {amount(today.profit)}"
    elif most <= (today.impact_ratio or 0):
        claim = f"earns enough and has a ratio above today's, {ratio_text(today.impact_ratio)}"
    else:
        most = math.ceil(round(1000 * most, 8)) / 1000
        claim = f"earns enough and has a ratio above {ratio_text(most)}"
        claim += f"; today's is {ratio_text(today.impact_ratio)}"
    return f"{subject} {claim}."


def _why_open(findings: ChallengeFindings) -> Iterator[str]:
    unclear = {
        candidate.name: candidate.held_out.simultaneous.gain_in(findings.sought)
        for candidate in findings.candidates
        if candidate.reason == "unclear" and candidate.held_out
    }
    if gains := {name: gain for name, gain in unclear.items() if gain.value is not None}:
        name = max(gains, key=lambda name: gains[name].value or 0)
        write = money_change if findings.sought == "profit" else ratio_change
        changed = ("the margin of " if findings.sought == "limits" else "") + gain_title(findings)
        choice = (
            ", allowing for the choice among the candidates" if len(findings.candidates) > 1 else ""
        )
        yield (
            f"Of those that may gain, {named(name)} did best on held-out people: "
            f"{changed} changes by {change_in_words(findings, gains[name], write)}{choice}."
        )
    for candidate in findings.candidates:
        if candidate.reason == "not_clearly_better" and candidate.against_simpler:
            yield (
                f"{named(candidate.name)} gains on today's policy, but is not clearly better than "
                f"the simpler {named(candidate.against_simpler.name)} at its best."
            )
            break
    if close := [
        named(candidate.name)
        for candidate in findings.candidates
        if candidate.reason == "within_chance"
    ]:
        verb = "falls" if len(close) == 1 else "fall"
        yield f"{listed(close)} {verb} short here, but by so little that it could be chance."
    unjudged = [
        candidate
        for candidate in findings.candidates
        if candidate.reason == "not_judged" and not candidate.runs_backwards  # A warning tells.
    ]
    if few := sum(candidate.held_out_status == "too_few_data" for candidate in unjudged):
        yield f"Too few outcomes are known to judge {_candidates(few)} on held-out people."
    if blank := sum(candidate.status == "unsupported" for candidate in unjudged):
        yield f"For {_candidates(blank)}, the best policy selects people of unknown outcome."
    if others := len(unjudged) - few - blank:
        yield f"For {_candidates(others)}, the search settled nothing."


def compared_sentence(findings: ChallengeFindings) -> str:
    """Say whom the impact ratio compares, and how many of the people that is."""
    parts = []
    for scope in findings.compared:
        against = f" against {named(scope.reference)}" if scope.reference else ""
        strata = " in each stratum" if scope.name.startswith("strata:") else ""
        people = "all the people"
        if scope.n_compared < findings.today.n * (1 - 1e-9):
            people = f"{percent(scope.n_compared / findings.today.n)} of the people"
        by = clipped(" and ".join(scope.by), 60)
        parts.append(f"{count(scope.groups_compared)} groups by {by}{strata}{against} ({people})")
    lowest = "is the lowest of several, which compare" if len(parts) > 1 else "compares"
    text = f"The impact ratio {lowest} {listed(parts, 6)}."
    return text + _pairs(findings) + _both_estimates(findings)


def _pairs(findings: ChallengeFindings) -> str:
    """Name the groups behind the ratio, with their sizes, since it may rest on a few people."""
    today, chosen = findings.today.pair, recommended(findings)
    then = chosen.pair if chosen else None
    if today and today == then:
        return f" Under both policies it sets {_pair(today)}."
    pairs = {"Today": today, "Under the recommended policy": then}
    return "".join(f" {when} it sets {_pair(pair)}." for when, pair in pairs.items() if pair)


def _pair(pair: RatioPair) -> str:
    sides = (pair.group, pair.n), (pair.comparator, pair.comparator_n)
    text = " against ".join(
        f"{clipped(quoted(group), 60)} ({people_text(n)})" for group, n in sides
    )
    return text + (f", within {clipped(quoted(pair.stratum), 60)}" if pair.stratum else "")


def _both_estimates(findings: ChallengeFindings) -> str:
    if not findings.today.estimates:
        return ""
    shown = {"Today's is": findings.today.estimates}
    if chosen := recommended(findings):
        shown[f"That of {named(chosen.name)} is"] = chosen.estimates
    text = " Where the groups are probabilities, it is the lower of two estimates."
    for whose, estimates in shown.items():
        figures = [
            f"{ratio_text(estimate.value)} ({interval(estimate, short_ratio)}) by the {name}"
            for name, estimate in estimates.items()
            if estimate.value is not None
        ]
        text += f" {whose} {listed(figures)} estimate." if figures else ""
    return text
