"""The finding of a challenge, and the reason for it."""

import math
from collections.abc import Iterator, Sequence

from faircut.options.goal import Goal
from faircut.policy.policy import Policy, policy_goal
from faircut.schema.audit import Checked
from faircut.schema.challenge import Candidate, ChallengeFindings, RatioPair
from faircut.show.document import Paragraph
from faircut.show.formats import (
    amount,
    clipped,
    count,
    disparity_text,
    interval,
    level,
    listed,
    people_text,
    percent,
    quoted,
    ratio_text,
    scoped_title,
    short_ratio,
)
from faircut.show.views.challenge.words import (
    aim_title,
    beats_today,
    change_in_words,
    gain_that_matters,
    gain_title,
    limits_in_words,
    merit,
    money,
    money_change,
    named,
    ratio_change,
    recommended,
)
from faircut.show.views.parts.policies import selected_at, selected_by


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
        (one.swapped_in - one.swapped_out) * (-1 if adverse else 1)
        for one in chosen.swaps
        if None not in one.group.values()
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
            beyond = f" of more than the {level(tolerance)} allowed" * bool(tolerance)
            yield f"A loss{beyond} is not ruled out."
        yield from _held_out_limits(held_out.requirements)


def _held_out_limits(requirements: Sequence[Checked]) -> Iterator[str]:
    missed = [
        f"the {scoped_title(one.name, one.by[0] if one.scope == 'each' else one.scope)} is "
        f"{disparity_text(one)}"
        for one in requirements
        if one.met is False
    ]
    if missed:
        limit = "its limit" if len(missed) == 1 else "their limits"
        yield f"On those rows {listed(missed)}, missing {limit} by what could be chance."
    elif any(one.verdict != "pass" for one in requirements):
        yield "Those rows do not prove that the limits will hold on new data."


def _reason(findings: ChallengeFindings, chosen: Candidate) -> Iterator[str]:
    clear = chosen.held_out.clear_gain(findings.sought) if chosen.held_out else None
    yield f"It is recommended because {beats_today(gain_title(findings, clear))}."
    if simpler := chosen.against_simpler:
        yield f"It is also clearly better than the simpler {named(simpler.name)} at its best."
    others = [one for one in findings.candidates if one.reason == "not_clearly_better"]
    ahead = [one for one in others if merit(findings, one) > merit(findings, chosen)]
    if best := max(ahead, key=lambda one: merit(findings, one), default=None):
        figure = f"has a ratio of {ratio_text(best.impact_ratio)}"
        if findings.limits:
            figure = f"reaches {money(best.profit)}"
        yield (
            f"{named(best.name)} {figure} on these data, but on held-out people it is not "
            "clearly better than a simpler candidate."
        )


def searched(findings: ChallengeFindings) -> str:
    tried = [one for one in findings.candidates if one.status != "not_tried"]
    single = [one for one in tried if one.strategy == "single"]
    challengers = sum(one.kind == "challenger" for one in single)
    scores = ["the champion"]
    scores += [f"{challengers} challenger{'s' * (challengers > 1)}"] * bool(challengers)
    scores += ["a blend of the scores"] * any(one.kind == "blend" for one in single)
    by_segment = len(tried) - len(single)
    also = ""
    if by_segment:
        some = "" if by_segment == len(single) else f", for {by_segment} of them,"
        also = f" and{some} with one for each segment"
    return f"The search covered {listed(scores)}, with one threshold{also}."


def _why_none(findings: ChallengeFindings) -> Iterator[str]:
    reasons = [one.reason for one in findings.candidates]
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
    return f"{many} candidate{'s' * (many > 1)}"


def _bound(findings: ChallengeFindings, goal: Goal) -> str:
    """A bound is given only if every candidate has one."""
    feasible = [one for one in findings.candidates if one.status != "infeasible"]
    today, weights = findings.today, any(one.kind == "blend" for one in findings.candidates)
    subject = f"On these data{' and with those weights' * weights}, no such policy"
    keeps = f"keeps the limits{', as tightened for the guarantee,' * bool(goal.guarantee)}"
    if not feasible:
        return f"{subject} {keeps.rstrip(',') if findings.limits else 'earns enough'}."
    bounds = [one.bound if findings.limits else one.impact_ratio_bound for one in feasible]
    if None in bounds or any(one.status == "unsupported" for one in feasible):
        return ""
    most = max(one or 0.0 for one in bounds)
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
        one.name: one.held_out.simultaneous.gain_in(findings.sought)
        for one in findings.candidates
        if one.reason == "unclear" and one.held_out
    }
    if gains := {name: it for name, it in unclear.items() if it.value is not None}:
        name = max(gains, key=lambda name: gains[name].value or 0)
        write = money_change if findings.sought == "profit" else ratio_change
        changed = "the margin of " * (findings.sought == "limits") + gain_title(findings)
        choice = ", allowing for the choice among the candidates" * (len(findings.candidates) > 1)
        yield (
            f"Of those that may gain, {named(name)} did best on held-out people: "
            f"{changed} changes by {change_in_words(findings, gains[name], write)}{choice}."
        )
    for one in findings.candidates:
        if one.reason == "not_clearly_better" and one.against_simpler:
            yield (
                f"{named(one.name)} gains on today's policy, but is not clearly better than the "
                f"simpler {named(one.against_simpler.name)} at its best."
            )
            break
    if close := [named(one.name) for one in findings.candidates if one.reason == "within_chance"]:
        verb = "falls" if len(close) == 1 else "fall"
        yield f"{listed(close)} {verb} short here, but by so little that it could be chance."
    unjudged = [one for one in findings.candidates if one.reason == "not_judged"]
    if few := sum(one.held_out_status == "too_few_data" for one in unjudged):
        yield f"Too few outcomes are known to judge {_candidates(few)} on held-out people."
    if blank := sum(one.status == "unsupported" for one in unjudged):
        yield f"For {_candidates(blank)}, the best policy selects people of unknown outcome."
    if others := len(unjudged) - few - blank:
        yield f"For {_candidates(others)}, the search settled nothing."


def compared_sentence(findings: ChallengeFindings) -> str:
    """Say whom the impact ratio compares, and how many of the people that is."""
    parts = []
    for one in findings.compared:
        against = f" against {named(one.reference)}" if one.reference else ""
        strata = " in each stratum" * one.name.startswith("strata:")
        people = "all the people"
        if one.n_compared < findings.today.n * (1 - 1e-9):
            people = f"{percent(one.n_compared / findings.today.n)} of the people"
        by = clipped(" and ".join(one.by), 60)
        parts.append(f"{count(one.groups_compared)} groups by {by}{strata}{against} ({people})")
    lowest = "is the lowest of several, which compare" if len(parts) > 1 else "compares"
    scope = f"The impact ratio {lowest} {listed(parts, 6)}."
    return scope + _pairs(findings) + _both_estimates(findings)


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
    text = " against ".join(f"{clipped(quoted(it), 60)} ({people_text(n)})" for it, n in sides)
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
            f"{ratio_text(one.value)} ({interval(one, short_ratio)}) by the {name}"
            for name, one in estimates.items()
            if one.value is not None
        ]
        text += f" {whose} {listed(figures)} estimate." * bool(figures)
    return text
