"""The finding in plain sentences, for someone who knows none of the criteria by name."""

from collections.abc import Sequence

from faircut.core.choices import Aim, Change, Comparison, Optimum
from faircut.core.findings import (
    AuditFindings,
    Checked,
    Disparity,
    GroupLabel,
    GroupSlice,
    ImpactFindings,
    ImpactRow,
)
from faircut.core.rules import Written
from faircut.core.spelling import number_text
from faircut.policy.policy import Policy, policy_goal, written_rules
from faircut.show.formats import (
    AIM_TITLES,
    achieved,
    amount,
    count,
    criterion_title,
    interval,
    level,
    listed,
    percent,
    points,
    quoted,
    rule_text,
    short_ratio,
    threshold_text,
)
from faircut.show.gate import gate_sentences

_FEW_PEOPLE = 100
_MISTAKES = {
    "fpr": "Of the people whose outcome was negative, {high} were wrongly selected in {worst}, "
    "against {low} in {best}",
    "fnr": "Of the people whose outcome was positive, {high} were missed in {worst}, "
    "against {low} in {best}",
}
_RIVALS = {"single": "threshold", "per-group": "set of thresholds", "randomized": "mix"}
_STRATEGY_WORDS = {
    "single": "one threshold for everybody",
    "per-group": "a threshold for each group",
    "randomized": "a mix of thresholds for each group",
}


def audit_headline(findings: AuditFindings, *, observed: bool = False) -> list[str]:
    """Who is treated differently, by how much, and how sure that is; then the verdicts."""
    sentences = [
        _selection(findings),
        _conditioned(findings),
        _mistakes(findings),
        _overall(findings),
        *gate_sentences(findings, observed=observed),
    ]
    return [sentence for sentence in sentences if sentence]


def _slice(findings: AuditFindings, group: GroupLabel | None) -> GroupSlice:
    return next(one for one in findings.groups if one.group == group)


def _rate(findings: AuditFindings, group: GroupLabel | None, metric: str) -> float | None:
    return _slice(findings, group).metrics[metric].value


def _named(findings: AuditFindings, group: GroupLabel | None) -> str:
    """With its size if it is small, since the extremes among many groups often are."""
    people = _slice(findings, group).n
    size = f" ({count(people)} {'person' if people == 1 else 'people'})"
    return quoted(group) + (size if people < _FEW_PEOPLE else "")


def _sureness(gap: Disparity, confidence: float) -> str:
    size = f"gap of {points(gap.value)} points"
    ends = f"{level(confidence)} interval {interval(gap, points)}"
    if gap.low:
        return f"That {size} is more than chance explains ({ends})."
    if gap.p_value is not None and gap.p_value < 1 - confidence:
        return f"The groups differ by more than chance, but that {size} is uncertain ({ends})."
    return f"That {size} could be chance ({ends})."


def _selection(findings: AuditFindings) -> str:
    gap = findings.criteria.get("demographic_parity")
    if gap is None or gap.value is None or gap.lowest is None or gap.highest is None:
        return ""
    low, high = (_rate(findings, end, "selection_rate") for end in (gap.lowest, gap.highest))
    by = " and ".join(gap.lowest)
    if not gap.value:
        return f"Every group by {by} is selected equally often: {percent(high)} of the time."
    ends = [(gap.lowest, low), (gap.highest, high)]
    (worst, worst_rate), (best, best_rate) = ends[::-1] if findings.adverse else ends
    sentence = (
        f"By {by}, the group {_named(findings, worst)} is selected"
        f"{', to its harm,' if findings.adverse else ''} {percent(worst_rate)} of the time, "
        f"against {percent(best_rate)} for {_named(findings, best)}. "
        f"{_sureness(gap, findings.confidence)}"
    )
    ratio = findings.criteria.get("impact_ratio")
    if ratio is not None and ratio.value is not None and round(ratio.value, 11) < 0.8:
        sentence += (
            f" The first group gets the good decision {short_ratio(ratio.value)} times as "
            "often as the second, which is under four fifths"
        )
        sure = ratio.high is not None and ratio.high < 0.8
        sentence += "." if sure else ", though not by more than chance could explain."
    return sentence


def _conditioned(findings: AuditFindings) -> str:
    conditional = findings.conditional.get("demographic_parity")
    if conditional is None or conditional.adjusted.value is None or not findings.strata:
        return ""
    adjusted, given = conditional.adjusted, " and ".join(findings.strata[0].stratum)
    change = {
        "reversed": "that gap turns around",
        "removed": "that gap fades away",
        None: "the picture is this",
    }[conditional.simpson]
    return (
        f"Among people of the same {given}, {change}: given the same mix of {given}, "
        f"{quoted(adjusted.highest)} is selected {points(adjusted.value)} points more often than "
        f"{quoted(adjusted.lowest)} ({level(findings.confidence)} interval "
        f"{interval(adjusted, points)})."
    )


def _mistakes(findings: AuditFindings) -> str:
    gaps = [
        (gap, metric)
        for name, metric in (("equal_opportunity", "fnr"), ("predictive_equality", "fpr"))
        if (gap := findings.criteria.get(name)) and gap.value and gap.lowest and gap.highest
    ]
    if not gaps:
        return ""
    # The surest gap first; between equals, the mistake that harms the person.
    harmful = "fpr" if findings.adverse else "fnr"
    gap, metric = max(gaps, key=lambda one: (bool(one[0].low), one[1] == harmful))
    worst, best = (gap.highest, gap.lowest) if metric == "fpr" else (gap.lowest, gap.highest)
    sentence = _MISTAKES[metric].format(
        high=percent(_rate(findings, worst, metric)),
        low=percent(_rate(findings, best, metric)),
        worst=_named(findings, worst),
        best=_named(findings, best),
    )
    return f"{sentence}. {_sureness(gap, findings.confidence)}"


def _overall(findings: AuditFindings) -> str:
    overall = findings.overall
    sentence = (
        f"In all, {count(overall.selected)} of {count(overall.n)} people are selected "
        f"({percent(overall.metrics['selection_rate'].value)})"
    )
    if accuracy := overall.metrics.get("accuracy"):
        sentence += f", and {percent(accuracy.value)} of the decisions are right"
    if overall.profit is not None:
        sentence += f", for a profit of {amount(overall.profit.value)}"
    return sentence + "."


def selected_at(threshold: Written, reverse: bool) -> str:
    if isinstance(threshold, str):
        return threshold
    return f"those who score {threshold_text(threshold)} or {'less' if reverse else 'more'}"


def selected_by(policy: Policy) -> str:
    """Whom a policy selects, to follow the word "select"."""
    reverse, rules = policy_goal(policy).reverse, written_rules(policy)
    side = "or less" if reverse else "or more"
    if not rules:
        return selected_at(policy.threshold, reverse)
    if any(rule.mix for rule in rules):
        return f"by {_STRATEGY_WORDS['randomized']}"
    if len(rules) > 3 or any(isinstance(rule.threshold, str) for rule in rules):
        return f"by {_STRATEGY_WORDS['per-group']}"
    cuts = [f"{rule_text(rule)} {side} in {quoted(rule.group)}" for rule in rules]
    return f"those who score {listed(cuts)}"


def _worth(value: float, aim: Aim) -> str:
    if aim == "accuracy":
        return f"{count(value)} right decisions"
    return f"{'an' if aim == 'f1' else 'a'} {AIM_TITLES[aim]} of {achieved(value, aim)}"


def _price(price: float, best: float, aim: Aim) -> str:
    unit = "" if aim == "money" else f" {'' if aim == 'accuracy' else 'of '}{AIM_TITLES[aim]}"
    share = f" ({percent(price / best)})" if best > 0 else ""
    return f"{achieved(price, aim)}{unit}{share}"


def _costs_nothing(profit: float, best: float) -> bool:
    return best - profit <= 1e-9 * abs(best)


def optimum_headline(optimum: Optimum, policy: Policy, audit: AuditFindings) -> list[str]:
    """The recommended rule, what it earns, what the requirements cost, and who gains."""
    aim, overall = optimum.aim, audit.overall
    rivals = _RIVALS[optimum.strategy]
    proof = (
        f"No other {rivals} does better"
        if optimum.status == "optimal"
        else f"It is the best found, and no {rivals} can get above {achieved(optimum.bound, aim)}"
    )
    goal = policy_goal(policy)
    within = " within the limits" if audit.requirements or goal.capacity is not None else ""
    if optimum.tightened_limits:
        within += ", as tightened for the guarantee"
    sentences = [
        f"Select {selected_by(policy)}. That is {count(overall.selected)} of {count(overall.n)} "
        f"people ({percent(overall.metrics['selection_rate'].value)}), for "
        f"{_worth(optimum.profit, aim)}. {proof} on this data{within}."
    ]
    if audit.requirements:
        kept = listed([_limit(one) for one in audit.requirements])
        if goal.guarantee is not None:
            kept += f" on new data, with probability {level(goal.guarantee)},"
        best = optimum.unconstrained_profit
        sentences.append(
            f"Keeping {kept} costs nothing."
            if _costs_nothing(optimum.profit, best)
            else f"Keeping {kept} costs {_price(best - optimum.profit, best, aim)}: the best with "
            f"no requirement is {achieved(best, aim)}."
        )
        sentences.append(_winners(optimum.changes, adverse=audit.adverse))
    else:
        sentences.append(_selection(audit))
    return [sentence for sentence in sentences if sentence]


def _limit(checked: Checked) -> str:
    title = criterion_title(checked.name)
    if checked.kind == "gap" and not title.endswith(" gap"):
        title += " gap"
    side = "less" if checked.kind in ("gap", "max") else "more"
    ends = checked.limit == (0 if side == "less" else 1)
    return f"the {title} at {number_text(checked.limit)}{'' if ends else f' or {side}'}"


def gain_of(change: Change, *, adverse: bool) -> float:
    """How many more of a group get the decision that is good for them."""
    more = round(change.selected - change.selected_before, 6)
    return -more if adverse else more


def _winners(changes: Sequence[Change], *, adverse: bool) -> str:
    gains = [(gain_of(change, adverse=adverse), change) for change in changes]
    gains.sort(key=lambda pair: -abs(pair[0]))
    parts = []
    for word, sign in (("more", 1), ("fewer", -1)):
        moved = [f"{count(abs(g))} {word} in {quoted(c.group)}" for g, c in gains if sign * g > 0]
        if len(moved) > 3:
            total = sum(abs(gain) for gain, _ in gains if sign * gain > 0)
            moved = [f"{count(total)} {word} across {len(moved)} groups"]
        parts += moved
    effect = "spares" if adverse else "selects"
    return f"Against that best, this policy {effect} {listed(parts, 6)}." if parts else ""


def comparison_headline(comparison: Comparison) -> list[str]:
    """The most that can be had, and the range of prices under each strategy."""
    aim, best = comparison.aim, comparison.best_profit
    sentences = [f"With no requirement, the most that can be had is {_worth(best, aim)}."]
    for strategy, words in _STRATEGY_WORDS.items():
        priced = sorted(
            (row.price, f"{criterion_title(row.criterion)} at {number_text(row.limit)}")
            for row in comparison.policies
            if row.strategy == strategy and row.criterion
            if row.price is not None and row.limit is not None
        )
        costs = [
            f"{'nothing' if _costs_nothing(best - price, best) else _price(price, best, aim)} "
            f"for {name}"
            for price, name in priced
        ]
        if costs:
            span = costs[0] if len(costs) == 1 else f"between {costs[0]} and {costs[-1]}"
            sentences.append(f"With {words}, the shortfall from that is {span}.")
    return sentences


def impact_headline(findings: ImpactFindings) -> list[str]:
    """The least favoured category of each table, against the four-fifths screen."""
    if findings.median is None:
        good = "are not selected" if findings.adverse else "are selected"
    else:
        good = "score on the good side of the median"
    sentences = []
    for table in findings.tables:
        by = " and ".join(table.by)
        rated = [row for row in table.rows if row.impact_ratio is not None]
        if len(rated) < 2:
            sentences.append(f"By {by}, there are no two categories to compare.")
            continue
        rated.sort(key=lambda row: row.impact_ratio or 0)
        worst, best = rated[0], rated[-1]
        if worst.impact_ratio == best.impact_ratio:
            sentences.append(f"By {by}, people of every category {good} equally often.")
            continue
        flagged = sum(bool(row.below_four_fifths) for row in rated)
        screen = (
            f"{flagged} of {len(rated)} categories {'is' if flagged == 1 else 'are'}"
            if flagged
            else "No category is"
        )
        sentences.append(
            f"By {by}, people in {quoted(worst.group)} {good} "
            f"{short_ratio(worst.impact_ratio)} times as often as those in "
            f"{quoted(best.group)}{_ratio_interval(worst, findings.confidence)}. "
            f"{screen} under the four-fifths screen."
        )
    return sentences


def _ratio_interval(row: ImpactRow, confidence: float) -> str:
    if row.impact_ratio_low is None or row.impact_ratio_high is None:
        return ""
    low, high = (short_ratio(end) for end in (row.impact_ratio_low, row.impact_ratio_high))
    return f" ({level(confidence)} interval {low} to {high})"
