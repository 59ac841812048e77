"""Audit a tally under a decision rule."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from faircut.core.counts.tally import Group, Tally
from faircut.core.errors import InputError
from faircut.core.limits import Limit
from faircut.core.rates import (
    AGAINST_BACKGROUND,
    AROUND_ONE,
    METRIC_TITLES,
    favourable_rate,
    is_proportion,
)
from faircut.core.requirements import Criterion, named_criteria
from faircut.core.scopes import MOST_GROUPS, choose_reference
from faircut.core.thresholds import Rules
from faircut.measure.blanks import blank_outcomes
from faircut.measure.calibration import score_tests
from faircut.measure.comparison import Comparison
from faircut.measure.decided import FEW_KEYS, Decided
from faircut.measure.doubts import uneven_drop_notes
from faircut.measure.earnings import heavy_tail_notes
from faircut.measure.figures import Figures, contrasts, metric_names, slices, without_group
from faircut.measure.intervals import ConfidenceLevel
from faircut.measure.judge import Judge
from faircut.measure.notes import audit_notes
from faircut.measure.shares import membership_summary
from faircut.measure.spread import undefined
from faircut.measure.steps import decision_steps
from faircut.measure.strata import WithinStrata, stratification
from faircut.options.goal import Question
from faircut.schema.audit import (
    Attribute,
    AuditFindings,
    Calibration,
    Checked,
    Disparity,
    GroupSlice,
    Pair,
    Stratum,
)
from faircut.schema.common import GroupLabel, Rows, counts_of

FORMAT = 1
LARGEST_LISTED = 100  # This many strata are listed where there are too many to list them all.
_MOST_CELLS_SHUFFLED = 2_000  # Permutation tests in more cells would take minutes.


def audit_tally(tally: Tally, question: Question, rules: Rules) -> AuditFindings:
    refuse_unanswerable(tally, question)
    layout, scale = tally.layout, tally.scale(question.reverse)
    judge = Judge(Decided.of(tally, rules, scale), question)
    everybody, groups = judge.comparison(()), judge.comparison(layout.group)
    findings = AuditFindings(
        format=FORMAT,
        rows=Rows.of(tally.rows),
        confidence=question.confidence,
        threshold=None if layout.score is None else scale.common(rules),
        score=layout.score,
        decision=layout.decision,
        reverse=scale.reverse,
        adverse=question.adverse,
        overall=without_group(slices(everybody, question)[0]),
        reference=None,
        groups=[],
        criteria={},
        requirements=judge.check_all(),
        notes=[],
        calibration=_calibration(everybody, question),
        blank_outcomes=blank_outcomes(tally, question),
        membership=membership_summary(tally),
    )
    if len(layout.group) > 1:
        for at, column in enumerate(layout.group):
            wanted = question.reference and (question.reference[at],)
            findings.attributes.append(_breakdown(judge.comparison([column]), question, wanted))
    if tally.group_count > MOST_GROUPS:
        groups = groups.among()
    elif layout.group:
        _add_groups(findings, judge, groups)
    elif question.reference is not None:
        raise InputError("--reference names a group, but there are none: add --group.")
    if layout.given:
        _add_strata(findings, judge, groups)
    if layout.eligible:
        name = "policy" if layout.score and tally.rules_bind else "decision"
        findings.steps = decision_steps({name: judge.decided}, question)
    findings.notes = audit_notes(findings, question, groups)
    findings.notes += uneven_drop_notes(groups, question.min_group_size)
    if question.money:
        findings.notes += heavy_tail_notes(tally.packed.levels, everybody.counts, question.money)
    return findings


def check_requirements(tally: Tally, question: Question, rules: Rules) -> list[Checked]:
    """Return only the verdicts of an audit."""
    return Judge(Decided.of(tally, rules, tally.scale(question.reverse)), question).check_all()


def refuse_unanswerable(tally: Tally, question: Question) -> None:
    layout = tally.layout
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
            refuse_unmeasurable(tally, metric, criterion.name)


def refuse_unmeasurable(tally: Tally, metric: str, asked_as: str) -> None:
    if metric in metric_names(tally, adverse=True):
        return
    if tally.layout.label is None:
        words = "{criterion} needs outcomes: name their column with --label."
    elif tally.layout.score is None:
        words = "{criterion} needs scores, not decisions: name their column with --score."
    elif metric in AGAINST_BACKGROUND:
        words = "{criterion} needs a --membership whose groups overlap, and no --date."
    else:
        words = "{criterion} needs scores from 0 to 1, as the {title} judges probabilities."
    raise InputError(words, criterion=asked_as, title=METRIC_TITLES[metric])


def _add_groups(findings: AuditFindings, judge: Judge, groups: Comparison) -> None:
    question, tally, columns = judge.question, judge.decided.tally, groups.columns
    wanted = question.reference
    # Each column may have its reference although nobody is in all of them at once.
    if wanted and len(columns) > 1 and not groups.sizes[0, groups.is_group(wanted)].any():
        wanted = None
    found = _breakdown(groups, question, wanted)
    findings.reference, findings.groups = found.reference, found.groups
    findings.criteria, findings.pair = found.criteria, found.pair
    findings.calibration_gaps = found.calibration_gaps
    findings.calibration += _calibration(groups, question)
    judged, scores = groups.blocks.judged, groups.counts.scores
    separate = not (tally.has_fractions or tally.has_overlap)  # The tests of the scores need that.
    rows = np.flatnonzero(judged & separate).tolist()
    ladders = list(filter(None, map(scores.ladders_of, rows))) if scores else []
    if scores and len(ladders) > 1:
        unscored = not tally.has_score.all()
        scored = groups.recounted(judge.decided.counting(tally.has_score)) if unscored else groups
        size = float(np.nansum(scored.counts.effective_rows()[judged]))
        effect = float(scores.design_effect[judged].max())
        findings.score_criteria = score_tests(ladders, size, tally.layout.label is not None, effect)


def _breakdown(groups: Comparison, question: Question, wanted: Group | None) -> Attribute:
    """Audit the groups of some columns, against the one that is wanted or else the largest."""
    rows, (criteria,) = slices(groups, question), _criteria(groups, question)
    for name, criterion in named_criteria(question.adverse).items():
        if criterion.needs_outcomes and groups.has_blanks[0]:
            ends = groups.range_with_blanks(criterion, question.confidence)
            least, most = ends[:2, 0].tolist()
            criteria[name].bounds = None if np.isnan(least) else (least, most)
    sizes, reference = {tuple(row.group.values()): row.n for row in rows}, None
    if (chosen := choose_reference(sizes, wanted)) is not None:
        at = list(sizes).index(chosen)
        reference = rows[at].group
        _add_contrasts(rows, groups, at, question.confidence)
    pair = _leading_pair(groups, criteria, reference if question.reference else None, question)
    if pair and not question.reference and pair.comparator != reference:
        rate = groups.counts[favourable_rate(question.adverse)]
        against = contrasts([rate], groups.labels.index(pair.comparator), question.confidence)
        for row, own in zip(rows, against, strict=True):
            row.impact_ratio = own[rate.name].ratio if own else None
    by = " / ".join(groups.columns)
    found = Attribute(by=by, reference=reference, groups=rows, criteria=criteria, pair=pair)
    for name in AROUND_ONE:
        if rows and name in rows[0].metrics:
            confidence = 1 - (1 - question.confidence) / len(AROUND_ONE)
            spread = groups.spread(Criterion(name, "gap", (name,)), confidence)
            (found.calibration_gaps[name],) = spread.disparities(limit=Limit("gap", 0))
    return found


def _add_contrasts(
    rows: list[GroupSlice], groups: Comparison, reference: int, confidence: float
) -> None:
    names = filter(is_proportion, rows[0].metrics)
    each = [groups.counts.estimates(name, for_ratios=True) for name in names]
    estimates = [contrasts(rates, reference, confidence) for rates in zip(*each, strict=True)]
    for row, weighted, *linear in zip(rows, *estimates, strict=True):
        row.versus_reference = weighted
        if row.linear:
            (row.linear.versus_reference,) = linear


def _criteria(
    groups: Comparison, question: Question, *, shuffle: bool = True
) -> list[dict[str, Disparity]]:
    """Measure and test each named criterion in each set."""
    named, sets = named_criteria(question.adverse), groups.blocks.sets
    if not sets:
        return []
    found: dict[str, list[Disparity]] = {}
    for name, criterion in named.items():
        if criterion.needs_outcomes and groups.tally.layout.label is None:
            found[name] = [undefined(criterion, "the data have no outcomes") for _ in range(sets)]
    for kind in ("gap", "ratio"):
        criteria = [named[name] for name in named if name not in found and named[name].kind == kind]
        spreads = groups.spreads_of(criteria, question.confidence)
        weighted, *linear = (spread.disparities(tested=True, shuffle=shuffle) for spread in spreads)
        for disparity, other in zip(weighted, linear[0] if linear else (), strict=False):
            disparity.linear = other
        for at, criterion in enumerate(criteria):
            found[criterion.name] = weighted[at * sets : (at + 1) * sets]
    return [{name: found[name][at] for name in named} for at in range(sets)]


def _leading_pair(
    groups: Comparison,
    criteria: dict[str, Disparity],
    reference: GroupLabel | None,
    question: Question,
) -> Pair | None:
    """Return the pair whose selection rates differ most surely, or else most. A tie has none.

    With a reference that is one of the two, and the other is worse off if any group is.
    """
    named, confidence = named_criteria(question.adverse), question.confidence
    parity, impact = named["demographic_parity"], named["impact_ratio"]
    judged = groups.judged_labels
    looks = np.array([parity.comparisons(len(judged), reference in judged)])
    widest = criteria[parity.name]
    if reference and reference in judged:
        favoured = groups.counts[impact.metrics[0]].value
        is_behind = groups.blocks.judged & (favoured < favoured[groups.labels.index(reference)])
        behind = list(compress(groups.labels, is_behind))
        candidates = groups.among(reference, *behind) if behind else groups
        candidates = candidates.against(tuple(reference.values()))
        (widest,) = candidates.spread(parity, confidence, looks).disparities(tested=True)
    if widest.lowest is None or widest.highest is None:
        return None
    ends = widest.surest or (widest.lowest, widest.highest)
    worse, better = ends[::-1] if question.adverse else ends
    gap, ratio = criteria[parity.name], criteria[impact.name]
    if len(judged) > 2:  # The intervals allow for all the pairs that this one was picked from.
        two = groups.among(*ends)
        (gap,) = two.spread(parity, confidence, looks).disparities()
        (ratio,) = two.spread(impact, confidence, looks).disparities()
    return Pair(
        group=worse, comparator=better, gap=gap.as_estimate(), impact_ratio=ratio.as_estimate()
    )


def _calibration(comparison: Comparison, question: Question) -> list[Calibration]:
    scores = comparison.counts.scores
    if scores is None or scores.tally.layout.label is None:
        return []
    level = ConfidenceLevel.of(question.confidence)
    curves = scores.calibrator.curves(scores.calibration, scores.design_effect, level)
    return [
        Calibration(group=label or None, points=points)
        for label, points in zip(comparison.labels, curves, strict=True)
    ]


def _add_strata(findings: AuditFindings, judge: Judge, groups: Comparison) -> None:
    question, layout = judge.question, judge.decided.tally.layout
    criteria, reference = named_criteria(question.adverse), findings.reference

    def leading(criterion: Criterion) -> Disparity:
        """The overall gap to follow into the strata: that of a named reference, if there is one."""
        if not (question.reference and reference and reference in groups.judged_labels):
            return findings.criteria[criterion.name]
        compared = groups.against(tuple(reference.values()))
        if findings.pair and not criterion.needs_outcomes:
            compared = groups.among(findings.pair.group, findings.pair.comparator)
        return compared.spread(criterion, question.confidence).disparities(tested=True)[0]

    stratified = judge.comparison(layout.group, layout.given)
    within = WithinStrata(stratified, question.confidence, favourable_rate(question.adverse))
    findings.given = stratification(judge.decided)
    findings.conditional = {
        name: within.conditional(criterion, leading(criterion))
        for name, criterion in criteria.items()
        if layout.label is not None or not criterion.needs_outcomes
    }
    pair = findings.conditional["demographic_parity"].pair
    shown = [pair.group, pair.comparator] if pair and len(findings.groups) > 2 else []
    exempt = {tuple(group.group.values()) for group in findings.groups if group.exempt}
    findings.strata = _list_strata(judge.decided, question, exempt, shown)


def _list_strata(
    decided: Decided, question: Question, exempt: set[Group], pair: Sequence[GroupLabel]
) -> list[Stratum]:
    """Give each stratum's own figures, and the selection gap of a `pair` of groups."""
    layout = decided.tally.layout
    strata = decided.by(layout.given)
    if len(strata) > FEW_KEYS:
        sizes = strata.totals(decided.people)
        largest = np.argsort(-sizes.astype(np.float32), kind="stable")[:LARGEST_LISTED]
        decided = decided.take(np.flatnonzero(np.isin(strata.of_part, largest)))
    groups = Comparison.by(decided, layout.group, apart=layout.given).without_small(0, exempt)
    strata, shuffle = groups.sets, len(groups.labels) <= _MOST_CELLS_SHUFFLED
    people = counts_of(strata.totals(decided.people))
    ends = groups.blocks.set_of_row.searchsorted(np.arange(len(strata) + 1)).tolist()
    rows = Figures(groups, question).in_runs(ends)
    listed = [
        Stratum(stratum=strata.label(at), n=people[at], groups=rows[at], criteria=criteria)
        for at, criteria in enumerate(_criteria(groups, question, shuffle=shuffle))
    ]
    if pair:
        parity = named_criteria(question.adverse)["demographic_parity"]
        spread = groups.among(*pair).spread(parity, question.confidence)
        gaps = spread.disparities(tested=True, shuffle=shuffle)
        for stratum, gap in zip(listed, gaps, strict=True):
            stratum.pair_gap = gap
    return listed
