"""Audit a tally under a decision rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from faircut.core.counts.tally import Group, Tally
from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.core.rates import METRIC_TITLES
from faircut.core.requirements import Criterion, Requirement, named_criteria
from faircut.core.scopes import small_groups
from faircut.core.thresholds import Rules
from faircut.measure.blanks import blank_outcomes
from faircut.measure.bounds import Compared, criterion_range, depends_on_blanks
from faircut.measure.contrasts import contrasts, find_reference
from faircut.measure.disparities import Spread
from faircut.measure.group_counts import known_sums
from faircut.measure.membership import is_out_of_range
from faircut.measure.membership_checks import membership_summary
from faircut.measure.metrics import GroupMetrics, MetricValues
from faircut.measure.notes import audit_notes
from faircut.measure.pairs import leading_pair
from faircut.measure.profit import heavy_tail_notes
from faircut.measure.scores.criteria import score_tests
from faircut.measure.slices import Slicer, Subset, metric_names
from faircut.measure.strata.conditional import conditional
from faircut.measure.strata.counts import Strata
from faircut.measure.strata.evidence import judged_by_pairs
from faircut.measure.strata.listing import list_strata
from faircut.measure.verdicts import Judge
from faircut.options.goal import Question
from faircut.schema.audit import (
    Attribute,
    AuditFindings,
    Checked,
    Disparity,
    GroupSlice,
    LinearSlice,
)
from faircut.schema.common import GroupLabel, Rows
from faircut.schema.membership import LinearRate

FORMAT = 1


@dataclass(frozen=True)
class _Compared:
    """These are the groups of one breakdown. `judged` leaves out those that are exempt."""

    slices: list[GroupSlice]
    by_group: GroupMetrics
    judged: GroupMetrics
    criteria: dict[str, Disparity]


def audit_tally(tally: Tally, question: Question, rules: Rules) -> AuditFindings:
    refuse_unanswerable(tally, question)
    slicer, columns = Slicer(tally.pooled, question, rules), tally.layout.group
    strata = Strata.decided(tally, rules, slicer.scale) if tally.layout.given else None
    everybody, subsets = slicer.subset({}, slicer.keys), slicer.subsets(columns)
    groups = _compare(slicer, subsets, _too_small(slicer, columns))
    findings = AuditFindings(
        format=FORMAT,
        rows=Rows.of(tally.rows),
        confidence=question.confidence,
        threshold=slicer.threshold,
        score=tally.layout.score,
        decision=tally.layout.decision,
        reverse=slicer.scale.reverse,
        adverse=question.adverse,
        overall=slicer.overall(everybody),
        reference=_set_against_reference(
            slicer, groups, _reference_intersection(slicer.tally, question)
        ),
        groups=groups.slices,
        criteria=groups.criteria,
        requirements=[_check(slicer, strata, rules, one) for one in question.requirements],
        notes=[],
        calibration=slicer.calibration([everybody, *subsets]),
        blank_outcomes=blank_outcomes(slicer.tally, question),
        membership=membership_summary(tally),
    )
    named = findings.reference if question.reference else None
    findings.pair = leading_pair(groups.judged, named, question) if columns else None
    if len(columns) > 1:
        findings.attributes = [_attribute(slicer, at) for at in range(len(columns))]
    if strata:
        _add_strata(findings, strata, slicer, groups)
    separate = not (tally.has_fractions or tally.has_overlap)  # The tests of the scores need that.
    if slicer.has_scores and len(groups.judged.groups) > 1 and separate:
        judged = [
            subset for subset, it in zip(subsets, groups.slices, strict=True) if not it.exempt
        ]
        size = sum(subset.counts.effective_people for subset in judged)
        ladders = [subset.ladders for subset in judged]
        findings.score_criteria = score_tests(ladders, size, slicer.has_outcomes)
    findings.notes = audit_notes(findings, slicer, groups.judged)
    if question.money:
        known = (ladder.known() for ladder in everybody.ladders)
        findings.notes += heavy_tail_notes(known, known_sums(everybody.sums), question.money)
    return findings


def check_requirements(tally: Tally, question: Question, rules: Rules) -> list[Checked]:
    """Return only the verdicts of an audit."""
    slicer = Slicer(tally.pooled, question, rules)
    strata = Strata.decided(tally, rules, slicer.scale) if tally.layout.given else None
    return [_check(slicer, strata, rules, one) for one in question.requirements]


def refuse_unanswerable(tally: Tally, question: Question) -> None:
    layout, available = tally.layout, metric_names(tally, adverse=True)
    if question.money is not None and layout.label is None:
        raise InputError("Profit needs outcomes: name their column with --label.")
    if layout.given and not layout.group:
        raise InputError("--given compares groups within each stratum: add --group.")
    for requirement in question.requirements:
        criterion = requirement.criterion
        if criterion.compares and not layout.group:
            raise InputError(
                "{criterion} compares groups: name their column with --group.",
                criterion=criterion.name,
            )
        for metric in criterion.metrics:
            if metric in available:
                continue
            if layout.label is None:
                entry = partial(
                    Message, "{criterion} needs outcomes: name their column with --label."
                )
            elif layout.score is None:
                entry = partial(
                    Message,
                    "{criterion} needs scores, not decisions: name their column with --score.",
                )
            else:
                entry = partial(
                    Message,
                    "{criterion} needs scores from 0 to 1, as the {title} judges probabilities.",
                )
            raise InputError(entry(criterion=criterion.name, title=METRIC_TITLES[metric]))


def _name(label: GroupLabel) -> Group:
    return tuple(label.values())


def _check(
    slicer: Slicer, strata: Strata | None, rules: Rules, requirement: Requirement
) -> Checked:
    bounded = slicer.tally.has_blanks and requirement.criterion.needs_outcomes
    if strata and requirement.scope == "strata" and (bounded or not judged_by_pairs(requirement)):
        slicer = Slicer(strata.tally, slicer.question, rules)  # It needs each stratum's ladders.
    count = slicer.counts_for(requirement.criterion.metrics[0])
    return Judge(slicer.tally, slicer.question, count, strata=strata).check(requirement)


def _too_small(slicer: Slicer, columns: Sequence[str]) -> set[Group]:
    members = slicer.tally.keys_by(columns) if columns else {}
    return set(small_groups(slicer.tally, members, slicer.question.min_group_size, columns))


def _reference_intersection(tally: Tally, question: Question) -> Group | None:
    """Each column may have its reference although nobody is in all of them at once."""
    columns = tally.layout.group
    absent = len(columns) > 1 and question.reference not in tally.keys_by(columns)
    return None if absent else question.reference


def _compare(slicer: Slicer, subsets: Sequence[Subset], exempt: set[Group]) -> _Compared:
    by_group = GroupMetrics([subset.counts for subset in subsets])
    if not slicer.tally.layout.group:
        return _Compared([], by_group, by_group, {})
    slices = slicer.slices(subsets, by_group, exempt)
    judged = (
        GroupMetrics([g for g in by_group.groups if _name(g.label) not in exempt])
        if exempt
        else by_group
    )
    criteria = slicer.criteria(judged)
    _add_linear_rates(slicer, slices, by_group)
    compared = [Compared(judged.groups)]
    for name, criterion in named_criteria(slicer.question.adverse).items():
        if criterion.metrics[0] in slicer.metrics and (linear := Spread.linear(criterion, judged)):
            criteria[name].linear = linear.tested(slicer.question.confidence)
        if depends_on_blanks(criterion, compared):
            found = criterion_range(criterion, compared, slicer.question.confidence)
            criteria[name].bounds = found and (found.least, found.most)
    return _Compared(slices, by_group, judged, criteria)


def _add_linear_rates(slicer: Slicer, slices: Sequence[GroupSlice], by_group: GroupMetrics) -> None:
    rates = filter(None, map(by_group.linear, slicer.shares))
    found = {rate.name: _linear_rates(rate, slicer) for rate in rates}
    for at, group in enumerate(slices if found else ()):
        group.linear = LinearSlice(metrics={name: each[at] for name, each in found.items()})


def _linear_rates(rate: MetricValues, slicer: Slicer) -> list[LinearRate]:
    figures = rate.value, *rate.bounds(slicer.level), is_out_of_range(rate.value)
    return [
        LinearRate(value=None, low=None, high=None, reason="too little to fit")
        if math.isnan(value)
        else LinearRate(value=value, low=low, high=high, out_of_range=outside)
        for value, low, high, outside in zip(*(it.tolist() for it in figures), strict=True)
    ]


def _set_against_reference(
    slicer: Slicer, groups: _Compared, wanted: Group | None
) -> GroupLabel | None:
    reference = find_reference(groups.by_group.groups, wanted)
    if reference is None:
        return None
    rates = [groups.by_group[name] for name in slicer.shares]
    found = contrasts(rates, reference, slicer.question.confidence)
    for group, by_rate in zip(groups.slices, found, strict=True):
        group.versus_reference = by_rate
    linear = [groups.by_group.linear(name, for_ratios=True) for name in slicer.shares]
    if rates := [rate for rate in linear if rate]:
        found = contrasts(rates, reference, slicer.question.confidence)
        for group, by_rate in zip(groups.slices, found, strict=True):
            if group.linear:
                group.linear.versus_reference = by_rate
    return groups.by_group.labels[reference]


def _attribute(slicer: Slicer, position: int) -> Attribute:
    column, wanted = slicer.tally.layout.group[position], slicer.question.reference
    subsets = slicer.subsets([column])
    groups = _compare(slicer, subsets, _too_small(slicer, [column]))
    reference = _set_against_reference(slicer, groups, wanted and (wanted[position],))
    pair = leading_pair(groups.judged, reference if wanted else None, slicer.question)
    return Attribute(
        by=column, reference=reference, groups=groups.slices, criteria=groups.criteria, pair=pair
    )


def _add_strata(findings: AuditFindings, strata: Strata, slicer: Slicer, groups: _Compared) -> None:
    exempt = {_name(group.group) for group in groups.slices if group.exempt}
    findings.given = strata.description()
    counts, criteria = strata.counts(groups.judged.labels), named_criteria(findings.adverse)
    favourable = criteria["impact_ratio"].metrics[0]
    labels = groups.judged.labels

    def leading(criterion: Criterion) -> Disparity:
        """The overall gap to follow into the strata: that of a named reference, if there is one."""
        if not slicer.question.reference or findings.reference not in labels:
            return groups.criteria[criterion.name]
        base = labels.index(findings.reference)
        if findings.pair and not criterion.needs_outcomes:
            ends = findings.pair.group, findings.pair.comparator
            two = GroupMetrics([groups.judged.groups[labels.index(end)] for end in ends])
            return Spread.of(criterion, two).tested(findings.confidence)
        return Spread.of(criterion, groups.judged, base).tested(findings.confidence)

    findings.conditional = {
        name: conditional(criterion, leading(criterion), counts, findings.confidence, favourable)
        for name, criterion in criteria.items()
        if criterion.metrics[0] in slicer.metrics
    }
    within = findings.conditional["demographic_parity"].pair
    shown = [within.group, within.comparator] if within else []
    findings.strata = list_strata(strata, slicer, groups.by_group.labels, exempt, shown)
