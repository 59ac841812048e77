"""Audit a tally under a decision rule."""

from collections.abc import Sequence
from itertools import compress, pairwise

import numpy as np
from msgspec.structs import replace

from faircut.core.arrays import slot_sums
from faircut.core.counts.tally import Group, Tally
from faircut.core.errors import InputError
from faircut.core.limits import Limit
from faircut.core.rates import AGAINST_BACKGROUND, AROUND_ONE, METRIC_TITLES, favourable_rate
from faircut.core.requirements import Criterion, named_criteria
from faircut.core.scopes import MOST_GROUPS, choose_reference
from faircut.core.thresholds import Rules
from faircut.measure.blanks import blank_outcomes
from faircut.measure.calibration import score_tests
from faircut.measure.comparison import Comparison
from faircut.measure.decided import FEW_KEYS, Decided
from faircut.measure.doubts import uneven_drop_notes
from faircut.measure.earnings import heavy_tail_notes
from faircut.measure.figures import add_contrasts, metric_names, slices, without_group
from faircut.measure.intervals import ConfidenceLevel
from faircut.measure.judge import Judge
from faircut.measure.membership_checks import membership_summary
from faircut.measure.notes import audit_notes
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
    Pair,
    Stratum,
)
from faircut.schema.common import Estimate, GroupLabel, Rows, int_if_whole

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
        findings.attributes = [
            _breakdown(
                judge.comparison([column]),
                question,
                question.reference and (question.reference[at],),
            )
            for at, column in enumerate(layout.group)
        ]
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
    ladders = list(filter(None, compress(scores, judged))) if scores and separate else []
    if scores and len(ladders) > 1:
        unscored = not tally.has_score.all()
        scored = groups.recounted(judge.decided.counting(tally.has_score)) if unscored else groups
        size = float(np.nansum(scored.counts.effective_rows()[judged]))
        findings.score_criteria = score_tests(
            ladders, size, tally.layout.label is not None, float(scores.design_effect[judged].max())
        )


def _breakdown(groups: Comparison, question: Question, wanted: Group | None) -> Attribute:
    """Audit the groups of some columns, against the one that is wanted or else the largest."""
    rows, (criteria,) = slices(groups, question), _criteria(groups, question)
    for name, criterion in named_criteria(question.adverse).items():
        if criterion.needs_outcomes and groups.has_blanks[0]:
            least, most, _, _ = groups.range_with_blanks(criterion, question.confidence)[
                :, 0
            ].tolist()
            criteria[name].bounds = None if np.isnan(least) else (least, most)
    sizes = {tuple(row.group.values()): row.n for row in rows}
    reference = None
    if (chosen := choose_reference(sizes, wanted)) is not None:
        reference = rows[list(sizes).index(chosen)].group
        add_contrasts(rows, groups.counts, list(sizes).index(chosen), question.confidence)
    pair = leading_pair(groups, criteria, reference if question.reference else None, question)
    if pair and not question.reference and pair.comparator != reference:
        favourable = favourable_rate(question.adverse)
        copies = [
            replace(
                row, metrics={favourable: row.metrics[favourable]}, versus_reference={}, linear=None
            )
            for row in rows
        ]
        add_contrasts(
            copies, groups.counts, groups.labels.index(pair.comparator), question.confidence
        )
        for row, copy in zip(rows, copies, strict=True):
            row.impact_ratio = (
                copy.versus_reference[favourable].ratio if copy.versus_reference else None
            )
    by = " / ".join(groups.columns)
    found = Attribute(by=by, reference=reference, groups=rows, criteria=criteria, pair=pair)
    for name in AROUND_ONE:
        if rows and name in rows[0].metrics:
            confidence = 1 - (1 - question.confidence) / len(AROUND_ONE)
            spread = groups.spreads(Criterion(name, "gap", (name,)), confidence)[0]
            (found.calibration_gaps[name],) = spread.disparities(limit=Limit("gap", 0))
    return found


def _criteria(
    groups: Comparison, question: Question, *, shuffle: bool = True
) -> list[dict[str, Disparity]]:
    """Measure and test each named criterion in each set."""
    if not groups.blocks.sets:
        return []
    named, sets = named_criteria(question.adverse), groups.blocks.sets
    has_outcomes = groups.rows.decided.tally.layout.label is not None
    measured = [
        criterion for criterion in named.values() if has_outcomes or not criterion.needs_outcomes
    ]
    found: dict[str, list[Disparity]] = {}
    for kind in ("gap", "ratio"):
        criteria = [criterion for criterion in measured if criterion.kind == kind]
        spreads = groups.spreads_of(criteria, question.confidence)
        weighted, *linear = (spread.disparities(tested=True, shuffle=shuffle) for spread in spreads)
        for disparity, other in zip(weighted, linear[0] if linear else (), strict=False):
            disparity.linear = other
        for at, criterion in enumerate(criteria):
            found[criterion.name] = weighted[at * sets : (at + 1) * sets]
    return [
        {
            name: found[name][at]
            if name in found
            else undefined(criterion, "the data have no outcomes")
            for name, criterion in named.items()
        }
        for at in range(sets)
    ]


def leading_pair(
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
    judged = list(compress(groups.labels, groups.blocks.judged))
    looks = np.array([parity.comparisons(len(judged), reference in judged)])
    widest = criteria[parity.name]
    if reference and reference in judged:
        favoured = groups.counts[impact.metrics[0]].value
        is_behind = groups.blocks.judged & (favoured < favoured[groups.labels.index(reference)])
        behind = list(compress(groups.labels, is_behind))
        candidates = groups.among(reference, *behind) if behind else groups
        candidates = candidates.against(tuple(reference.values()))
        (widest,) = candidates.spreads(parity, confidence, looks)[0].disparities(tested=True)
    if widest.lowest is None or widest.highest is None:
        return None
    ends = widest.surest or (widest.lowest, widest.highest)
    worse, better = ends[::-1] if question.adverse else ends
    gap, ratio = criteria[parity.name], criteria[impact.name]
    if len(judged) > 2:  # The intervals allow for all the pairs that this one was picked from.
        two = groups.among(*ends)
        (gap,), (ratio,) = (
            two.spreads(criterion, confidence, looks)[0].disparities()
            for criterion in (parity, impact)
        )
    return Pair(group=worse, comparator=better, gap=_estimate(gap), impact_ratio=_estimate(ratio))


def _estimate(found: Disparity) -> Estimate:
    return Estimate(value=found.value, low=found.low, high=found.high, reason=found.reason)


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
    is_named = question.reference and reference in list(
        compress(groups.labels, groups.blocks.judged)
    )

    def leading(criterion: Criterion) -> Disparity:
        """The overall gap to follow into the strata: that of a named reference, if there is one."""
        if not (is_named and reference):
            return findings.criteria[criterion.name]
        compared = groups.against(tuple(reference.values()))
        if findings.pair and not criterion.needs_outcomes:
            compared = groups.among(findings.pair.group, findings.pair.comparator)
        return compared.spreads(criterion, question.confidence)[0].disparities(tested=True)[0]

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
        sizes = slot_sums(decided.people, strata.of_part, len(strata))
        largest = np.argsort(-sizes.astype(np.float32), kind="stable")[:LARGEST_LISTED]
        decided = decided.take(np.flatnonzero(np.isin(strata.of_part, largest)))
    groups = Comparison.by(decided, layout.group, apart=layout.given).without_small(0, exempt)
    strata, rows = groups.sets, slices(groups, question)
    sizes = slot_sums(decided.people, strata.of_part, len(strata))
    shuffle = len(rows) <= _MOST_CELLS_SHUFFLED
    criteria = _criteria(groups, question, shuffle=shuffle)
    ends = groups.blocks.set_of_row.searchsorted(np.arange(len(strata) + 1)).tolist()
    listed = [
        Stratum(
            stratum=strata.label(at),
            n=int_if_whole(sizes[at]),
            groups=rows[start:stop],
            criteria=criteria[at],
        )
        for at, (start, stop) in enumerate(pairwise(ends))
    ]
    if pair:
        parity = named_criteria(question.adverse)["demographic_parity"]
        spread = groups.among(*pair).spreads(parity, question.confidence)[0]
        for stratum, gap in zip(
            listed, spread.disparities(tested=True, shuffle=shuffle), strict=True
        ):
            stratum.pair_gap = gap
    return listed
