"""The finding of a challenge, the reason for it, and how its parts are named."""

from collections.abc import Callable, Iterator

from faircut.core.requirements import find_criterion, parse_requirements
from faircut.options.goal import Goal
from faircut.policy.policy import Policy
from faircut.schema.challenge import (
    STILL_OPEN,
    Candidate,
    ChallengeFindings,
    Differences,
    Pair,
    Swap,
)
from faircut.schema.common import Estimate
from faircut.show.document import Paragraph
from faircut.show.formats import (
    AIM_TITLES,
    achieved,
    amount,
    as_shown,
    clipped,
    count,
    counted,
    criterion_value,
    decimal,
    disparity_text,
    figure_title,
    interval,
    level,
    limit_text,
    listed,
    negated,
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
# Each reason has its word in the table, and what that means.
REASONS = {
    "recommended": ("recommended", ""),
    "outdone": ("also qualifies", "another did better, or about as well and is simpler"),
    "unclear": ("unclear", "a gain is neither shown nor ruled out"),
    "not_judged": ("not judged", "it had no full and fair trial"),
    "levels_down": ("levels down", "the group that is behind gains nobody"),
    "no_gain": ("no gain", "it lessens the disparity by too little to matter, if at all"),
    "too_costly": ("earns too little", "it clearly loses more than the tolerance"),
    "breaks_limits": ("misses a limit", "it breaks one, or keeps it only by one decision for all"),
}
money = rough(amount)


def money_change(value: float | None) -> str:
    return money(value) if value is None else signed(money(value))


class Measure:
    """This writes the disparity and the earnings in the measures that the user named."""

    def __init__(self, findings: ChallengeFindings) -> None:
        self.name, self.title = findings.measure, figure_title(findings.measure)
        self.word = find_criterion(self.name, adverse=False).kind
        self.sign = 1 if self.word == "ratio" else -1  # More of this is less disparity.
        limits = findings.limits.items()
        self.limits = sorted({limit for name, limit in limits if name.split(":")[-1] == self.name})
        self._aim = findings.aim

    def text(self, value: float | None) -> str:
        return criterion_value(self.name, value, *self.limits[-1:])

    def change(self, found: Differences) -> Estimate:
        return found.disparity_reduction if self.sign > 0 else negated(found.disparity_reduction)

    def change_text(self, value: float | None) -> str:
        if value is None:
            return decimal(value)
        return signed(decimal(value) if self.word == "ratio" else f"{100 * value:.1f}")

    def earnings(self, profit: float) -> str:
        return money(as_shown(profit, self._aim))

    def earnings_change(self, found: Differences) -> Estimate:
        return negated(found.profit_difference) if self._aim == "cost" else found.profit_difference


def change_in_words(
    findings: ChallengeFindings, estimate: Estimate, write: Callable[[float | None], str]
) -> str:
    ends = rough_interval(estimate, write)
    return f"{write(estimate.value)} ({level(findings.confidence)} interval {ends})"


def aim_title(findings: ChallengeFindings) -> str:
    return "number of right decisions" if findings.aim == "accuracy" else AIM_TITLES[findings.aim]


def named(name: str | None) -> str:
    return f'"{clipped(name or "", 60)}"'


def chosen_in(findings: ChallengeFindings) -> Candidate | None:
    """Return the recommended candidate, or else the closest."""
    name = findings.recommended or findings.closest
    return next((candidate for candidate in findings.candidates if candidate.name == name), None)


def result_word(findings: ChallengeFindings, candidate: Candidate) -> str:
    """Say in two or three words what became of a candidate."""
    if candidate.name == findings.closest or len(candidate.weights) == 1:
        return "closest" if candidate.name == findings.closest else "one score alone"
    word = REASONS[candidate.reason][0]
    status = candidate.status if candidate.profit is None else candidate.held_out_status
    return _STATUS_WORDS.get(status, word) if candidate.reason == "not_judged" else word


def limits_in_words(findings: ChallengeFindings) -> str:
    """Limits that differ only in their column are named once."""
    scopes: dict[tuple[str, float], list[str | None]] = {}
    for requirement in parse_requirements(findings.limits, adverse=False):
        name = requirement.criterion.written or requirement.criterion.name
        scopes.setdefault((name, requirement.limit), []).append(requirement.scope)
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
    if chosen := chosen_in(findings):
        rule = _rule(chosen, policy, goal)
        opening = f"Found: {rule}. Against today's policy"
        if findings.closest:
            opening = (
                f"Partial: no candidate was shown to {_sought(findings)}. The closest is to "
                f"{rule}. Against today's policy"
            )
        yield Paragraph(f"{opening} {_effects(findings, chosen)}")
        if findings.closest:
            yield Paragraph(f"{_price_of_limits(findings)} Nothing is recommended or saved.")
        yield Paragraph(" ".join([*_reason(findings, chosen), *_evidence(findings, chosen)]))
        return
    opening = "Inconclusive: this search neither shows nor rules out that a candidate can"
    if findings.finding == "not_found":
        opening = "None found: no candidate was shown to"
    ending = ""
    purposes = {row.fitted_for for row in findings.candidates if row.reason in STILL_OPEN}
    if findings.sought == "limits" and purposes == {"disparity"} and not _assumes(findings, goal):
        opening = "Inconclusive: no candidate can"
        ending = " It is neither shown nor ruled out that one can come nearer to them."
    if pair := findings.today.pair:
        measure = Measure(findings)
        today = measure.text(findings.today.disparity)
        ending += f" Today's {measure.word} is {today}, for {_pair(pair)}."
    yield Paragraph(f"{opening} {_sought(findings)}.{ending}")
    why = [searched(findings), *_bound(findings, goal), *_why_not(findings)]
    yield Paragraph(" ".join(why))


def _sought(findings: ChallengeFindings) -> str:
    measure, limits = Measure(findings), f"the limits ({limits_in_words(findings)})"
    kept = f"all but {level(findings.tolerance)}" if findings.tolerance else "all"
    within = f"{kept} of today's {aim_title(findings)}"
    if findings.aim == "cost":
        within = f"the cost within {level(findings.tolerance or 0)} of today's"
    if findings.sought == "limits":
        return f"meet {limits} and keep {within}"
    verb = "raise" if measure.word == "ratio" else "narrow"
    return f"{verb} the {measure.title} and keep {within}" + (
        f", within {limits}" if findings.limits else ""
    )


def _moves(title: str, before: float | None, after: float | None, texts: tuple[str, str]) -> str:
    if before is None or after is None:
        return f"the {title} is {texts[1]}"
    if texts[0] == texts[1]:
        return f"the {title} stays at {texts[1]}"
    return f"the {title} {'rises' if after > before else 'falls'} from {texts[0]} to {texts[1]}"


def _rule(chosen: Candidate, policy: Policy | None, goal: Goal) -> str:
    if chosen.strategy == "single" and goal.rank_by == "score" and chosen.threshold is not None:
        score = "blended score" if chosen.kind == "blend" else clipped(chosen.name, 60)
        who = f"whose {score} is"
        whom = (
            selected_by(policy, who) if policy else selected_at(chosen.threshold, goal.reverse, who)
        )
        return f"select {whom}"
    return f"use {named(chosen.name)}" + (f". Select {selected_by(policy)}" if policy else "")


def _effects(findings: ChallengeFindings, chosen: Candidate) -> str:
    today, measure = findings.today, Measure(findings)
    figures = measure.text(today.disparity), measure.text(chosen.disparity)
    title = measure.title
    if today.pair and chosen.pair and today.pair.group == chosen.pair.group:
        title += f" for {quoted(today.pair.group)}"
    disparity = _moves(title, today.disparity, chosen.disparity, figures)
    return f"{disparity}, and {_profit_moves(findings, chosen.profit or 0)}."


def _profit_moves(findings: ChallengeFindings, profit: float) -> str:
    before, after = as_shown(findings.today.profit, findings.aim), as_shown(profit, findings.aim)
    moves = _moves(aim_title(findings), before, after, (money(before), money(after)))
    differs = before > 0 and money(before) != money(after)
    return f"{moves}, by {percent(abs(after / before - 1))}" if differs else moves


def _evidence(findings: ChallengeFindings, chosen: Candidate) -> Iterator[str]:
    if chosen.kind == "blend":
        yield f"The blend is {chosen.formula}."
    assert chosen.held_out
    # It was chosen on these rows, so only the intervals for all the candidates are true of it.
    changes, checks = chosen.held_out.simultaneous, chosen.held_out.requirements
    where = "On rows not used to fit," if findings.folds else "On the validation data,"
    if changes.disparity_reduction.value is not None:
        where += f" {_disparity_change(findings, changes)}, and"
    profit = change_in_words(findings, Measure(findings).earnings_change(changes), money_change)
    yield f"{where} the {aim_title(findings)} changes by {profit}."
    if (tried := len(findings.candidates)) > 1:
        yield f"That allows for the choice among {tried} candidates."
    loss, tolerance = -(changes.profit_difference.low or 0), findings.tolerance
    if tolerance is not None and loss > tolerance * abs(chosen.held_out.today_profit):
        beyond = f" of more than the {level(tolerance)} allowed" if tolerance else ""
        yield f"A loss{beyond} is not ruled out."
    missed = [
        f"the {figure_title(checked.shown_name)} is {disparity_text(checked)}"
        for checked in checks
        if checked.met is False
    ]
    if findings.recommended and missed:
        limit = "its limit" if len(missed) == 1 else "their limits"
        yield f"On those rows {listed(missed)}, missing {limit} by what could be chance."
    elif findings.recommended and any(checked.verdict != "pass" for checked in checks):
        yield "Those rows do not prove that the limits will hold on new data."


def _disparity_change(findings: ChallengeFindings, changes: Differences) -> str:
    measure = Measure(findings)
    change = change_in_words(findings, measure.change(changes), measure.change_text)
    return f"the {'ratio' if measure.word == 'ratio' else 'gap in points'} changes by {change}"


def _reason(findings: ChallengeFindings, chosen: Candidate) -> Iterator[str]:
    limits, aim = f"the limits ({limits_in_words(findings)})", aim_title(findings)
    if findings.closest:
        yield f"{named(chosen.name)} clearly lessens the disparity."
    elif findings.sought == "limits":
        yield f"It is recommended because it keeps {limits}, which today's policy breaks."
    else:
        gain = "lessens the disparity"
        if chosen.fitted_for == "profit":
            gain = f"{'lowers' if aim == 'cost' else 'raises'} the {aim} with no more disparity"
        within = f", and keeps {limits}" if findings.limits else ""
        yield f"It is recommended because it clearly {gain}{within}."
    for candidate in findings.candidates:
        simpler = candidate.against_simpler
        if simpler and simpler.name == chosen.name and not simpler.clearly_better:
            yield f"{named(candidate.name)} is less simple, and its lead could be chance."


def _price_of_limits(findings: ChallengeFindings) -> str:
    profits = {}
    for candidate in findings.candidates:
        is_priced = candidate.fitted_for == "profit" and candidate.reason != "levels_down"
        profit = candidate.profit if is_priced else candidate.profit_within_limits
        if profit is not None and candidate.impact_ratio:
            profits[candidate.name] = profit
    if not profits:
        return "No way to keep the limits was found, short of levelling down."
    name = max(profits, key=profits.__getitem__)
    earned = _profit_moves(findings, profits[name])
    return f"The cheapest way to keep the limits is with {named(name)}, where {earned}."


def searched(findings: ChallengeFindings) -> str:
    tried = [candidate for candidate in findings.candidates if candidate.status != "not_tried"]
    single = [candidate for candidate in tried if candidate.strategy == "single"]
    challengers = sum(candidate.kind == "challenger" for candidate in single)
    scores = ["the champion", *([counted(challengers, "challenger")] if challengers else [])]
    if any(candidate.kind == "blend" for candidate in single):
        scores.append("a blend of the scores")
    by_segment = len(tried) - len(single)
    some = "" if by_segment == len(single) else f", for {by_segment} of them,"
    also = f" and{some} with one for each segment" if by_segment else ""
    return f"The search covered {listed(scores)}, with one threshold{also}."


def _assumes(findings: ChallengeFindings, goal: Goal) -> bool:
    return bool(goal.assume and findings.blank_outcomes)


def _bound(findings: ChallengeFindings, goal: Goal) -> Iterator[str]:
    """A bound is given only if every candidate has one."""
    feasible = [candidate for candidate in findings.candidates if candidate.status != "infeasible"]
    measure, today = Measure(findings), findings.today
    has_blend = any(candidate.kind == "blend" for candidate in findings.candidates)
    data = "With the outcomes as assumed" if _assumes(findings, goal) else "On these data"
    subject = f"{data}{' and with those weights' if has_blend else ''}, no such policy"
    subject += " with the guarantee" if goal.guarantee else ""
    mends = findings.sought == "limits"
    bounds = [candidate.bound if mends else candidate.disparity_bound for candidate in feasible]
    purposes = {candidate.fitted_for for candidate in feasible}
    keeps = "keeps the limits with no more disparity"
    if not feasible:
        yield f"{subject} {keeps if mends else 'earns enough'}."
    elif None in bounds or any(candidate.status == "unsupported" for candidate in feasible):
        return
    elif not mends:
        figures = [figure or 0 for figure in (*bounds, today.disparity)]
        best, now = max(figures) if measure.sign > 0 else min(figures), today.disparity
        beyond = "a ratio above" if measure.word == "ratio" else "a gap under"
        ends = "today's" if best == now else measure.text(best)
        yield f"{subject} earns enough and has {beyond} {ends}."
    elif purposes == {"profit"}:
        most = achieved(max(bound or 0 for bound in bounds), findings.aim)
        beyond, gets = (
            ("costs under", "costs") if findings.aim == "cost" else ("gets above", "gets")
        )
        now_text = achieved(today.profit, findings.aim)
        yield f"{subject} {keeps} and {beyond} {most}; today's {gets} {now_text}."


def _why_not(findings: ChallengeFindings) -> Iterator[str]:
    gains = {
        candidate.name: candidate.held_out.simultaneous
        for candidate in findings.candidates
        if candidate.reason == "unclear" and candidate.held_out and candidate.disparity is not None
    }
    if gains and findings.today.disparity is not None:
        name = max(gains, key=lambda name: gains[name].disparity_reduction.value or 0)
        change = _disparity_change(findings, gains[name])
        yield f"Of those that may gain, {named(name)} did best on held-out people: {change}."
    causes = {
        "levels down": "the group that is behind gains nobody",
        "earns too little": "the loss is clearly past the tolerance",
        "too few data": "too few outcomes are known to judge on held-out people",
        "outcomes unknown": "the best policy selects people of unknown outcome",
    }
    words = [result_word(findings, candidate) for candidate in findings.candidates]
    for word, cause in causes.items():
        if word in words:
            yield f"For {counted(words.count(word), 'candidate')}, {cause}."
    if findings.finding == "not_found":
        yield "Scores that were not tried may do better."


def compared_sentence(findings: ChallengeFindings) -> str:
    """Say whom the disparity compares, and how many of the people that is."""
    parts = []
    for scope in findings.compared:
        against = f" against {named(scope.reference)}" if scope.reference else ""
        strata = " in each stratum" if scope.name.startswith("strata:") else ""
        people = "all the people"
        if scope.n_compared < findings.today.n * (1 - 1e-9):
            people = f"{percent(scope.n_compared / findings.today.n)} of the people"
        by = clipped(" and ".join(scope.by), 60)
        parts.append(f"{count(scope.groups_compared)} groups by {by}{strata}{against} ({people})")
    lowest = "is the worst of several, which compare" if len(parts) > 1 else "compares"
    text = f"The {Measure(findings).title} {lowest} {listed(parts, 6)}."
    return text + _pairs(findings) + _both_estimates(findings)


def _pairs(findings: ChallengeFindings) -> str:
    """Name the groups behind the disparity, with their sizes, since it may rest on a few people."""
    today, chosen = findings.today.pair, chosen_in(findings)
    if chosen is None:  # The finding has named today's.
        return ""
    then = chosen.pair
    if today and today == then:
        return f" Under both policies it sets {_pair(today)}."
    pairs = {"Today": today, "Under that candidate": then}
    return "".join(f" {when} it sets {_pair(pair)}." for when, pair in pairs.items() if pair)


def _pair(pair: Pair) -> str:
    sides = (pair.group, pair.n), (pair.comparator, pair.comparator_n)
    text = " against ".join(f"{quoted(group)} ({people_text(n)})" for group, n in sides)
    return text + (f", within {quoted(pair.stratum)}" if pair.stratum else "")


def _both_estimates(findings: ChallengeFindings) -> str:
    if not findings.today.estimates:
        return ""
    shown = {"Today's is": findings.today.estimates}
    if chosen := chosen_in(findings):
        shown[f"That of {named(chosen.name)} is"] = chosen.estimates
    text = " Where the groups are probabilities, the impact ratio is the lower of two estimates."
    for whose, estimates in shown.items():
        figures = [
            f"{ratio_text(estimate.value)} ({interval(estimate, short_ratio)}) by the {name}"
            for name, estimate in estimates.items()
            if estimate.value is not None
        ]
        text += f" {whose} {listed(figures)} estimate." if figures else ""
    return text
