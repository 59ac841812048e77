"""The view of `audit`, in plain sentences. Each is chosen by a condition that makes it true."""

from collections.abc import Callable, Iterator

from faircut.core.counts.layout import Layout
from faircut.core.limits import FOUR_FIFTHS_RULE
from faircut.core.messages import Message
from faircut.policy.policy import Policy
from faircut.schema.audit import Attribute, AuditFindings, Disparity, GroupSlice, Pair
from faircut.schema.common import Estimate, GroupLabel
from faircut.schema.optimize import Aim
from faircut.schema.report_data import Provenance, ReportData
from faircut.show.charts.groups import metric_plot
from faircut.show.charts.plots import palette_of
from faircut.show.document import (
    Block,
    Chart,
    Deferred,
    Detail,
    Document,
    Grid,
    Paragraph,
    paragraphs,
)
from faircut.show.formats import (
    capital,
    count,
    interval,
    joined,
    level,
    listed,
    outcome_names,
    people_text,
    percent,
    points,
    quoted,
    short_ratio,
    shown_aim,
    worth,
)
from faircut.show.views.explorer import explorer_section
from faircut.show.views.parts import method, scores
from faircut.show.views.parts.caveats import (
    BACKGROUND,
    blank_sentences,
    said_of_strata,
    selected_without_outcome,
    warnings_among,
)
from faircut.show.views.parts.criteria import calibration_sentence, criteria_section
from faircut.show.views.parts.groups import (
    breakdowns,
    comparator_of,
    sized_name,
    slice_of,
)
from faircut.show.views.parts.membership import WEIGHTED, linear_sentences, weighted_mark
from faircut.show.views.parts.models import model_sentences, models_blocks
from faircut.show.views.parts.policies import meaning_of_recorded, meaning_of_selected
from faircut.show.views.parts.steps import gains_section, step_sentences, steps_section
from faircut.show.views.parts.strata import (
    like_with_like,
    strata_picture,
    strata_section,
)
from faircut.show.views.parts.verdicts import (
    gate_table,
    opening,
    verdicts_at_a_glance,
    verdicts_table,
)

_MISTAKES = {
    "fpr": "Of the people with {negative}, {high} were wrongly selected in {worst}, "
    "against {low} in {best}",
    "fnr": "Of the people with {positive}, {high} were missed in {worst}, against {low} in {best}",
}

_TRY_SCAN = Message(
    "To search the combinations of these columns for the subgroup that does worst, run "
    "[[faircut scan|faircut.scan]]."
)


def audit_view(
    findings: AuditFindings,
    policy: Policy | None,
    layout: Layout,
    provenance: Provenance,
    report_data: Callable[[], ReportData],
    aim: Aim,
    *,
    observed: bool = False,
) -> Document:
    def score_sections() -> Iterator[Block]:
        report = report_data()
        yield explorer_section(report, findings)
        profit = Grid(scores.profit_chart(report), "pair")
        yield scores.price_section([profit, *scores.prices(report)], shown_aim(report.goal))
        yield scores.ranking_section(report, findings)

    confidence = findings.confidence
    meaning = meaning_of_selected(layout, findings.threshold, findings.reverse, policy)
    if findings.decision and findings.score:
        meaning = meaning_of_recorded(findings.decision, layout, provenance)
    return Document(
        kind="Audit report",
        data_name=provenance.data_name,
        about=method.about_data(findings.rows, layout, adverse=False),
        confidence=confidence,
        headline=_headline(findings, layout, aim, meaning, observed),
        picture=verdicts_at_a_glance(findings, observed=observed) or list(_pair_chart(findings)),
        summary=[
            gate_table(findings, observed=observed),
            Deferred(lambda: strata_picture(findings)),
            *models_blocks(findings),
            verdicts_table(
                "What the policy was fitted to keep, on these data",
                findings.policy_requirements,
                confidence,
                observed=observed,
                legend=Message("These limits are only shown. Pass --require to enforce them."),
            ),
        ],
        sections=[
            steps_section(findings),
            gains_section(findings, aim),
            criteria_section(findings, brief=not findings.strata, observed=observed),
            Deferred(score_sections),
            strata_section(findings),
            method.method_section(provenance, findings.rows, confidence, layout),
        ],
        notes=[*findings.notes, *([_TRY_SCAN] if len(layout.group) > 2 else [])],
        background=BACKGROUND | said_of_strata(findings.notes),
    )


def _pair_chart(findings: AuditFindings) -> Iterator[Block]:
    """The page's first chart shows the two groups that its first sentence names."""
    for lead in breakdowns(findings)[:1]:
        if (pair := lead.pair) and not findings.given:  # Strata have a picture of their own.
            two = [slice_of(lead, pair.group), slice_of(lead, pair.comparator)]
            plot = metric_plot("selection_rate", two, palette_of(findings), findings.overall)
            yield Chart(plot, f"How often each is selected, by {lead.by}{weighted_mark(lead)}.")


def _headline(
    findings: AuditFindings, layout: Layout, aim: Aim, meaning: str, observed: bool
) -> list[Paragraph]:
    """Who is treated differently, by how much, and how sure that is."""
    found, overall = breakdowns(findings), _overall(findings, aim)
    finding = selection_sentences(findings, found[0]) if found else overall
    blanks = blank_sentences(findings.blank_outcomes)
    # Verdicts say what was asked about the other columns and about mistakes.
    detail = Detail.FULL if findings.requirements else Detail.SHORT
    return [
        *opening(findings, finding, meaning, map(comparator_of, found), observed=observed),
        *paragraphs(
            *step_sentences(findings), linear_sentences(findings), *like_with_like(findings)
        ),
        *paragraphs(joined(*map(_in_brief, found[1:])), detail=detail),
        *paragraphs(*blanks),
        *(_mistakes(findings, found[0], layout, detail) if found else []),
        *paragraphs(calibration_sentence(findings), joined(*model_sentences(findings))),
        *paragraphs(*(overall if found else [])),
    ]


def selection_sentences(findings: AuditFindings, breakdown: Attribute) -> list[str]:
    """The finding about one breakdown, and then how sure it is and whom it leaves out."""
    gap, pair = breakdown.criteria["demographic_parity"], breakdown.pair
    if pair is None:
        finding, doubts = _no_difference(breakdown), [_not_ruled_out(gap, findings.confidence)]
    else:
        finding = _difference(breakdown, pair)
        # A warning comes between the two paragraphs.
        name = "the selection gap" if warnings_among(findings.notes) else "that gap"
        doubts = [
            _sureness(name, pair.gap, gap, findings.confidence),
            "" if _is_said(pair.impact_ratio.value, findings) else _ratio(pair, findings.adverse),
            _widest_gap(breakdown, pair, gap),
        ]
    doubts += [_small_groups(breakdown), _unknown_people(findings, breakdown)]
    return [finding, joined(*doubts)]


def _rate(group: GroupSlice, metric: str = "selection_rate") -> float:
    return group.metrics[metric].value or 0


def _by(breakdown: Attribute, words: str) -> str:
    """A column that is called "group" goes without saying."""
    by = breakdown.by + weighted_mark(breakdown)
    return capital(words) if by == "group" else f"By {by}, {words}"


def _difference(breakdown: Attribute, pair: Pair) -> str:
    worse, better = slice_of(breakdown, pair.group), slice_of(breakdown, pair.comparator)
    return _by(
        breakdown,
        f"the group {sized_name(worse)} is selected "
        f"{percent(_rate(worse))} of the time, against {percent(_rate(better))} for "
        f"{sized_name(better)}.",
    )


def _no_difference(breakdown: Attribute) -> str:
    judged = [group for group in breakdown.groups if not group.exempt]
    if len(judged) < 2:
        which = "is large enough" if len(judged) < len(breakdown.groups) else "is known"
        how_many = f"only the group {quoted(judged[0].group)}" if judged else "no group"
        return _by(breakdown, f"nothing was compared: {how_many} {which}.")
    names = listed([quoted(group.group) for group in judged])
    return _by(
        breakdown,
        f"the groups {names} have the same selection rate in these data, "
        f"{percent(_rate(judged[0]))}.",
    )


def _not_ruled_out(gap: Disparity, confidence: float) -> str:
    if gap.high is None:
        return ""
    return (
        f"With {level(confidence)} confidence, that rules out only a gap of over "
        f"{points(gap.high)} points."
    )


def _sureness(name: str, gap: Estimate, among_all: Disparity, confidence: float) -> str:
    size = f"{name} of {points(gap.value)} points"
    ends = f"{level(confidence)} interval {interval(gap, points)}"
    if gap.low:
        return f"{capital(size)} is more than chance explains ({ends})."
    if among_all.p_value is not None and among_all.p_value < 1 - confidence:
        return f"The groups differ by more than chance, but {size} is uncertain ({ends})."
    return f"{capital(size)} could be chance ({ends})."


def _is_said(ratio: float | None, findings: AuditFindings) -> bool:
    """Say whether a verdict gives the ratio, or the steps do and it needs no flag."""
    said = [check.value for check in findings.requirements if check.name == "impact_ratio"]
    if not FOUR_FIFTHS_RULE.broken_by(ratio):
        said += [step.impact_ratio for step in findings.steps]
    return ratio in said


def _ratio(pair: Pair, adverse: bool) -> str:
    ratio, screen = pair.impact_ratio, ""
    if ratio.value is None:
        return ""
    if FOUR_FIFTHS_RULE.broken_by(ratio.value):
        sure = FOUR_FIFTHS_RULE.broken_by(ratio.high)
        screen = f", which is under four fifths{'' if sure else ', though that could be chance'}"
    return (
        f"{quoted(pair.group)} is {'spared' if adverse else 'selected'} {short_ratio(ratio.value)} "
        f"times as often as {quoted(pair.comparator)}{screen}."
    )


def _widest_gap(breakdown: Attribute, pair: Pair, widest: Disparity) -> str:
    """The pair of the finding is the surest, or has the reference in it. Another may be wider."""
    if round((widest.value or 0) - (pair.gap.value or 0), 11) <= 0:
        return ""
    ends = (sized_name(slice_of(breakdown, end)) for end in (widest.highest, widest.lowest))
    size, between = f"{points(widest.value)} points", f"between {' and '.join(ends)}"
    sentence = f"The widest gap is {size}, {between}."
    if pair.group in (widest.surest or ()) and pair.comparator in (widest.surest or ()):
        sentence = f"The widest gap, {size} {between}, is less sure."
    lowest = breakdown.criteria["impact_ratio"]
    if FOUR_FIFTHS_RULE.broken_by(lowest.value) and not FOUR_FIFTHS_RULE.broken_by(
        pair.impact_ratio.value
    ):
        sentence += f" Its impact ratio is {short_ratio(lowest.value)}."
    return sentence


def _small_groups(breakdown: Attribute) -> str:
    """Name the small group that lies furthest outside the rates of those that were compared."""
    small = [group for group in breakdown.groups if group.exempt]
    if not small:
        return ""
    rates = [_rate(group) for group in breakdown.groups if not group.exempt]
    if len(small) > 1:
        sentence = (
            f"{count(len(small))} groups with {people_text(sum(group.n for group in small))} are "
            "too small to be compared."
        )
    else:
        sentence = f"The group {quoted(small[0].group)} is too small to be compared."

    def beyond(group: GroupSlice) -> float:
        return max(min(rates) - _rate(group), _rate(group) - max(rates)) if rates else 0

    if beyond(furthest := max(small, key=beyond)) <= 0:
        return sentence
    where = "it" if len(small) == 1 else quoted(furthest.group)
    return (
        f"{sentence} In {where}, {count(furthest.selected)} of {count(furthest.n)} "
        f"{'is' if furthest.selected == 1 else 'are'} selected ({percent(_rate(furthest))})."
    )


def _unknown_people(findings: AuditFindings, breakdown: Attribute) -> str:
    overall = findings.overall
    shares, columns = findings.membership, breakdown.groups[0].group if breakdown.groups else {}
    if shares and shares.kind != "exact" and shares.by in columns:
        unknown = shares.unknown  # These groups do not add up to the people who are in them.
        return f"The {shares.by} of {people_text(unknown)} is unknown." if unknown else ""
    unknown = overall.n - sum(group.n for group in breakdown.groups)
    if unknown <= 1e-9 * overall.n:
        return ""
    selected = overall.selected - sum(group.selected for group in breakdown.groups)
    return (
        f"The group of {people_text(unknown)} ({percent(unknown / overall.n)} of all) is unknown, "
        f"and {percent(max(round(selected / unknown, 9), 0))} of those are selected."
    )


def _in_brief(breakdown: Attribute) -> str:
    if (pair := breakdown.pair) is None:
        return _no_difference(breakdown)
    sure = "is more than chance explains" if pair.gap.low else "could be chance"
    # A pair with the reference in it may be chance, while two other groups surely differ.
    among_all = breakdown.criteria["demographic_parity"]
    wider = _widest_gap(breakdown, pair, among_all) if among_all.low and not pair.gap.low else ""
    return joined(f"{_difference(breakdown, pair).removesuffix('.')}, which {sure}.", wider)


def _mistakes(
    findings: AuditFindings, breakdown: Attribute, layout: Layout, detail: Detail
) -> Iterator[Paragraph]:
    gaps = [
        (gap, metric)
        for name, metric in (("equal_opportunity", "fnr"), ("predictive_equality", "fpr"))
        if (gap := breakdown.criteria[name]).lowest and gap.highest
    ]
    if not gaps:
        return
    # Prefer a gap that is more than chance, and then the mistake that harms the person.
    harmful = "fpr" if findings.adverse else "fnr"
    gap, metric = max(gaps, key=lambda entry: (bool(entry[0].low), entry[1] == harmful))
    ends: tuple[GroupLabel | None, ...] = gap.surest or (gap.lowest, gap.highest)
    worst, best = (slice_of(breakdown, end) for end in (ends[::-1] if metric == "fpr" else ends))
    least = gap.low
    if comparator_of(breakdown) == breakdown.reference and breakdown.reference not in ends:
        # Keep to the finding's comparator, if some group surely does worse than it.
        judged = [
            group for group in breakdown.groups if group.versus_reference and not group.exempt
        ]
        surest = max(judged, key=lambda group: _least_excess(group, metric))
        if (excess := _least_excess(surest, metric)) > 0:
            worst, best, least = surest, slice_of(breakdown, breakdown.reference), excess
    positive, negative = outcome_names(layout)
    sentence = _MISTAKES[metric].format(
        positive=positive,
        negative=negative,
        high=percent(_rate(worst, metric)),
        low=percent(_rate(best, metric)),
        worst=sized_name(worst),
        best=sized_name(best),
    )
    if worst.linear:
        sentence += f", {WEIGHTED}"
    if findings.blank_outcomes:
        sentence += ", counting only known outcomes"
    if least:
        sure = f"at least {points(least)} points, with {level(findings.confidence)} confidence"
        yield Paragraph(f"{sentence}. That gap is {sure}.", detail=detail)
    else:
        doubt = _sureness("that gap", gap, gap, findings.confidence)
        yield Paragraph(f"{sentence}. {doubt}", detail=Detail.FULL)


def _least_excess(group: GroupSlice, mistake: str) -> float:
    """By how much a mistake is surely more common in a group than in the reference."""
    if mistake == "fpr":
        return group.versus_reference["fpr"].difference.low or 0
    return -(group.versus_reference["tpr"].difference.high or 0)


def _only_selected_known(findings: AuditFindings) -> bool:
    """Accuracy would then count no wrong refusal."""
    return bool(findings.blank_outcomes) and not (findings.overall.fn or findings.overall.tn)


def _overall(findings: AuditFindings, aim: Aim) -> list[str]:
    overall = findings.overall
    selected = (
        f"In all, {count(overall.selected)} of {count(overall.n)} people are selected "
        f"({percent(overall.selection_rate.value)})"
    )
    if not overall.outcomes_known:
        return [f"{selected}."]
    right = f"{percent(overall.accuracy.value)} of the decisions are right"
    if _only_selected_known(findings):
        right = f"{percent(overall.ppv.value)} of the selected turn out right"
    if overall.profit is not None and overall.profit.value is not None:
        right += f", for {worth(overall.profit.value, aim)}"
    if overall.outcomes_known == overall.n:
        return [f"{selected}, and {right}."]
    return [
        f"{selected}.",
        joined(
            f"Where the outcome is known, {right}.",
            selected_without_outcome(overall, findings.adverse),
        ),
    ]
