"""What a report shows besides the findings: the explorer, its presets and the curves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from faircut.api.baseline import on_scale_of
from faircut.api.policies import judgeable_requirements
from faircut.core.counts.layout import Key
from faircut.core.counts.tally import Tally
from faircut.core.errors import FaircutError
from faircut.core.messages import Message, Note
from faircut.core.rates import RATES
from faircut.core.requirements import Requirement, named_criteria
from faircut.core.scopes import compared_columns, find_group
from faircut.core.thresholds import JsonThreshold, Rule, Scale
from faircut.decide.assumptions import assumed
from faircut.decide.compare import compare
from faircut.decide.fit import LEGAL_WARNING, fit
from faircut.decide.solver import Solver, check_solvable
from faircut.measure.audit import audit_tally, check_requirements
from faircut.measure.explorer import (
    Part,
    coarsened,
    decision_curves,
    explore,
    profit_curve,
    rate_curves,
    split,
    split_by_segment,
)
from faircut.options.goal import STRATEGIES, Goal, Question
from faircut.policy.file import read_rule
from faircut.policy.policy import Policy, make_policy, rulebook
from faircut.schema.audit import AuditFindings
from faircut.schema.optimize import ComparedPolicy, Comparison, Step
from faircut.schema.report_data import MOST_GROUPS, Explorer, Preset, ReportData, Role

_SECONDS_FOR_PRICES = 3
_LEVELS_SEARCHED = 60_000  # Beyond this, presets are sought among fewer thresholds.
_CUTS_SEARCHED = 2000
_GROUPS_WITH_PRICE_CURVES = 12
_OWN_LIMITS_PRICED = 4
_USUAL_LIMITS = {
    "demographic_parity": 0.05,
    "impact_ratio": 0.8,
    "equal_opportunity": 0.05,
    "equalized_odds": 0.05,
}


@dataclass(frozen=True)
class _Choice:
    """A preset whose `rules` are not filled in yet, and a function that gives each group's.

    Under the strategy per-segment the function takes a segment.
    """

    preset: Preset
    rule: Callable[[Key], Rule]

    @property
    def by_segment(self) -> bool:
        return self.preset.strategy == "per-segment"


def of_audit(
    tally: Tally, question: Goal, decided_by: Policy | JsonThreshold | None, *, priced: bool
) -> ReportData:
    """The explorer opens on the policy or the cutoff, without the options of any search."""
    goal = Goal(**{field.name: getattr(question, field.name) for field in fields(Question)})
    goal, choices = replace(goal, capacity=question.capacity), []
    if isinstance(decided_by, Policy):
        goal = _under_policy(goal, decided_by, tally)
        choices.append(_policy_choice("audited", decided_by, tally))
    elif decided_by is not None:
        choices.append(_threshold_choice("audited", decided_by, goal.reverse))
    return (_with_prices if priced else _gather)(tally, goal, choices)


def of_optimum(tally: Tally, goal: Goal, policy: Policy, *, priced: bool) -> ReportData:
    choices = [_policy_choice("recommended", policy, tally)]
    return (_with_prices if priced else _gather)(tally, goal, choices)


def of_comparison(
    tally: Tally, goal: Goal, comparison: Comparison
) -> tuple[AuditFindings, ReportData]:
    """The audit of the best single threshold with no requirement, on which the explorer opens."""
    free = [row for row in comparison.policies if row.criterion is None]
    known = [
        _threshold_choice("computed", row.threshold, goal.reverse, proven=row.status == "optimal")
        for row in free
        if row.threshold is not None
    ]
    opening = known[0] if known else _best_single(tally, goal)
    others = _compared_choices(comparison, opening.preset.threshold, goal.reverse)
    choices = [opening, *(choice for choice in others if choice.preset != opening.preset)]
    findings = audit_tally(tally, replace(goal, requirements=()), opening.rule(()))
    return findings, replace(_gather(tally, goal, choices), comparison=comparison)


def _threshold_choice(
    role: Role, threshold: JsonThreshold, reverse: bool, *, proven: bool = True
) -> _Choice:
    preset = Preset(role=role, strategy="single", threshold=threshold, rules=[], proven=proven)
    return _Choice(preset, lambda _: ((Scale(reverse).read(threshold), 1.0),))


def _policy_choice(role: Role, policy: Policy, tally: Tally) -> _Choice:
    book, layout = rulebook(policy), tally.layout
    columns = layout.segment if book.kind == "segment" else layout.group
    positions = list(map(columns.index, book.columns_in(layout)))
    preset = Preset(role=role, strategy=policy.strategy, threshold=policy.threshold, rules=[])
    return _Choice(
        preset, lambda key: book.rule_for(tuple(key[at] for at in positions), fallback=True)
    )


def _best_single(tally: Tally, goal: Goal) -> _Choice:
    found = fit(tally, replace(goal, strategy="single", requirements=(), guarantee=None, folds=0))
    proven = found.optimum.status == "optimal"
    return _threshold_choice("computed", found.policy.threshold, goal.reverse, proven=proven)


def _compared_choices(
    comparison: Comparison, single: JsonThreshold, reverse: bool
) -> list[_Choice]:
    """`single` is the best threshold with no requirement, and the fallback of a row with none."""
    scale = Scale(reverse)

    def choice(row: ComparedPolicy) -> _Choice:
        common = next(
            cut for cut in (row.threshold, row.fallback_threshold, single) if cut is not None
        )
        own: dict[Key, Rule] = {
            tuple(rule.group.values()): read_rule(rule, scale) for rule in row.groups
        }
        preset = Preset(role="computed", strategy=row.strategy, threshold=common, rules=[])
        preset = replace(preset, criterion=row.criterion, scope=row.scope, limit=row.limit)
        return _Choice(
            replace(preset, proven=row.status == "optimal"),
            lambda key: own.get(key, ((scale.read(common), 1.0),)),
        )

    return [choice(row) for row in comparison.policies if row.profit is not None]


def _under_policy(goal: Goal, policy: Policy, tally: Tally) -> Goal:
    """The goal with the limits and the id column of the audited policy."""
    fitted, asked = rulebook(policy).goal, {limit.name for limit in goal.requirements}
    judgeable = judgeable_requirements(policy, tally, goal.adverse)
    own = [limit for limit in judgeable if limit.name not in asked]
    return replace(
        goal,
        requirements=(*goal.requirements, *own),
        reference=goal.reference or _reference_of(own, tally),
        capacity=fitted.capacity,
        budget=fitted.budget,
        id=fitted.id,
    )


def _reference_of(requirements: Sequence[Requirement], tally: Tally) -> tuple[str, ...] | None:
    """The reference that the requirements name, with the largest group for any other column."""
    named: dict[str, str] = {}
    for limit in requirements:
        named |= zip(compared_columns(limit, tally.layout), limit.reference or (), strict=False)
    if not named:
        return None
    return tuple(
        named.get(column) or (find_group(tally, [column], None) or ("",))[0]
        for column in tally.layout.group
    )


def _with_prices(tally: Tally, goal: Goal, own: Sequence[_Choice]) -> ReportData:
    """The report data, with the best policies that a short search finds for the usual criteria."""
    if tally.layout.score is None or tally.layout.label is None:
        return _gather(tally, goal, own)
    if tally.has_blanks and not (goal.assume or goal.drop_missing):
        why = Message(
            "No other thresholds are suggested, because what they earn depends on the blank "
            "outcomes. The commands optimize and compare can take an assumption about them."
        )
        return _omitting(_gather(tally, goal, own), why)
    if len(_known_budgets(tally, goal)) < len(goal.budget):
        return _gather(tally, goal, own)
    comparable = 2 <= len(tally.groups) <= MOST_GROUPS
    levels = sum(map(len, tally.ladders.values()))
    coarse = levels > max(_LEVELS_SEARCHED, _CUTS_SEARCHED * len(tally.ladders))
    scale = Scale(goal.reverse, tally.float32)
    searched = assumed(tally, goal) if goal.assume else tally
    quick = replace(goal, guarantee=None, time_limit=min(goal.time_limit, _SECONDS_FOR_PRICES))
    strategies = STRATEGIES[: 3 if goal.strategy == "randomized" else 2]
    if tally.layout.segment or tally.layout.membership:
        strategies = ("single", "per-segment") if tally.layout.segment else ("single",)
    try:
        if not comparable:
            return _gather(tally, goal, [*own, _best_single(searched, quick)])
        if coarse:  # The best single threshold is quick to find, and must not be lost in a bin.
            kept = [_best_single(searched, quick), *own]
            searched = coarsened(searched, scale, _CUTS_SEARCHED, _thresholds(kept, tally))
        curves = len(tally.groups) <= _GROUPS_WITH_PRICE_CURVES
        priced = replace(quick, requirements=_priced(goal))
        comparison = compare(searched, priced, strategies, curves=curves)
    except FaircutError as error:
        why = Message("There are no presets. {reason}", reason=error.message)
        return _omitting(_gather(tally, goal, own), why)
    single = next(row.threshold for row in comparison.policies if row.threshold is not None)
    choices = [*own, *_compared_choices(comparison, single, goal.reverse)]
    return replace(_gather(tally, goal, choices), comparison=comparison, abridged=True)


def _omitting(report: ReportData, why: Message) -> ReportData:
    return replace(report, omitted=[*report.omitted, why])


def _gather(tally: Tally, goal: Goal, choices: Sequence[_Choice]) -> ReportData:
    """Build the explorer and its curves, with the choices as presets. It opens on the first."""
    report = ReportData(layout=tally.layout, goal=goal, aim=goal.aim, legal_warning=LEGAL_WARNING)
    if tally.layout.score is None:
        return report
    if tally.has_blanks and goal.assume:
        return _as_assumed(tally, goal, choices)
    ranked = tally.ranked(goal.reverse)
    parts, segments = split(ranked), split_by_segment(ranked)
    shown = [choice for choice in choices if _can_show(choice, tally, parts, segments)]
    # A policy that cannot be shown leaves its fallback for the explorer to open on.
    fallback = [
        _threshold_choice("fallback", first.preset.threshold, goal.reverse) for first in choices[:1]
    ]
    by_group = [choice for choice in shown if not choice.by_segment]
    wanted = [Scale(goal.reverse).read(choice.preset.threshold) for choice in (*fallback, *shown)]
    solver = _solver_for(tally, goal)
    if solver:
        for limited in {(), goal.requirements}:
            wanted += solver.corner_thresholds(replace(goal, requirements=limited))
    explorer = explore(
        tally,
        goal,
        parts,
        [*wanted, *_thresholds([choice for choice in shown if choice.by_segment], tally)],
        lambda part: [threshold for choice in by_group for threshold, _ in choice.rule(part.key)],
        segments,
        _known_budgets(tally, goal),
    )
    filled = [
        _filled(checked, segments if checked.by_segment else parts, explorer, goal)
        for checked in (_with_checks(choice, tally, goal, explorer) for choice in shown)
    ]
    omitted = []
    if choices and not (choices[0] in shown and filled[0]):
        omitted.append(
            "The policy itself is not among the presets, as it has finer rules than the explorer "
            "can show. The explorer opens on its fallback threshold."
        )
        filled.insert(0, _filled(fallback[0], parts, explorer, goal))
    report = replace(
        report,
        explorer=explorer,
        presets=[preset for preset in filled if preset],
        policies=_policy_files(tally, goal, segments),
        omitted=omitted,
    )
    if tally.layout.label is None:
        return report
    if solver:
        stops = [stop for stop in explorer.overall.thresholds if not isinstance(stop, str)]
        by_payoffs = not ((goal.money and goal.money.columns) or tally.binned)
        report = replace(
            report,
            ruled_out=frozenset(solver.ruled_out(goal, stops)),
            has_best=by_payoffs or explorer.has_every_score,
        )
    if any(limit.unchecked for limit in explorer.limits):
        report = replace(report, has_best=False)
    return _with_curves(report, explorer, tally, goal)


def _as_assumed(tally: Tally, goal: Goal, choices: Sequence[_Choice]) -> ReportData:
    """The explorer must earn what the search did, but the ranking is judged on real outcomes."""
    real = _gather(tally, replace(goal, assume=None), [])
    report = _gather(assumed(tally, goal), goal, choices)
    note = Note(
        "explorer_as_assumed",
        "In these counts and this profit, the blank outcomes are filled in as --assume={assume!r} "
        "says.",
        assume=goal.assume,
    )
    return replace(
        report,
        roc=real.roc,
        decision_curve=real.decision_curve,
        precision_recall=real.precision_recall,
        omitted=[note, *report.omitted],
    )


def _with_curves(report: ReportData, explorer: Explorer, tally: Tally, goal: Goal) -> ReportData:
    profit = profit_curve(explorer, goal, goal.aim)
    if tally.fixed.any():  # The curves of the scores, like their AUC, know no rules.
        scored = replace(tally.scored, rules_bind=False)
        explorer = explore(scored, replace(goal, requirements=()), split(scored), [], lambda _: [])
    # Beside a membership the parts are not the groups of the findings.
    traced = replace(explorer, parts=[]) if tally.layout.membership else explorer
    return replace(
        report,
        roc=rate_curves(traced, "fpr", "tpr"),
        precision_recall=rate_curves(traced, "tpr", "ppv"),
        decision_curve=decision_curves(traced, reverse=goal.reverse)
        if tally.has_probabilities
        else [],
        profit=profit,
    )


def _solver_for(tally: Tally, goal: Goal) -> Solver | None:
    """A search among single thresholds, unless the data or the limits allow none."""
    if len(_known_budgets(tally, goal)) < len(goal.budget):
        return None
    try:
        check_solvable(replace(goal, strategy="single"), tally.layout)
        return Solver.of(tally, goal)
    except FaircutError:
        return None


def _priced(goal: Goal) -> tuple[Requirement, ...]:
    """The user's own limits on rates, then the usual criteria for the same groups."""
    asked = list(dict.fromkeys((limit.scope, limit.criterion) for limit in goal.requirements))
    own = [
        limit
        for limit in goal.requirements
        if (limit.scope, limit.criterion) in asked[:_OWN_LIMITS_PRICED]
        if limit.scope != "adjusted" and set(limit.criterion.metrics) <= set(RATES)
    ]
    # Where a limit is asked for each column, the intersections may hold few of the people.
    each = {
        limit.column: limit for limit in own if limit.scope == "each" and limit.criterion.compares
    }
    usual = []
    for name, bound in _USUAL_LIMITS.items():
        criterion = named_criteria(goal.adverse)[name]
        if all(limit.criterion != criterion for limit in own):
            by_column = [
                replace(limit, criterion=criterion, limit=bound) for limit in each.values()
            ]
            usual += by_column or [Requirement(criterion, bound)]
    return (*own, *usual)


def _with_checks(choice: _Choice, tally: Tally, goal: Goal, explorer: Explorer) -> _Choice:
    """Judge here the limits that the page cannot, or presets that break them would not show it."""
    asked = {at: limit.requirement for at, limit in enumerate(explorer.limits) if limit.unchecked}
    if not asked:
        return choice
    layout = tally.layout
    columns = layout.segment if choice.by_segment else layout.group
    checks = check_requirements(
        tally,
        replace(goal, requirements=tuple(asked.values())),
        choice.rule(())
        if choice.preset.strategy == "single"
        else lambda key: choice.rule(layout.values(key, columns)),
    )
    by_position = dict(zip(asked, checks, strict=True))
    return replace(choice, preset=replace(choice.preset, checks=by_position))


def _filled(
    choice: _Choice, parts: Sequence[Part], explorer: Explorer, goal: Goal
) -> Preset | None:
    """The preset with a rule for each part, or None if the explorer lacks one of its thresholds."""
    written = Scale(goal.reverse).written
    rules = [
        [Step(threshold=written(at), share=share) for at, share in choice.rule(part.key)]
        for part in parts
    ]
    pairs = zip(rules, explorer.segments if choice.by_segment else explorer.parts, strict=True)
    known = all(step.threshold in track.thresholds for rule, track in pairs for step in rule)
    return replace(choice.preset, rules=rules) if known else None


def _thresholds(choices: Sequence[_Choice], tally: Tally) -> list[float]:
    """Every threshold that the choices give to a group or a segment."""
    found = []
    for choice in choices:
        columns = tally.layout.segment if choice.by_segment else tally.layout.group
        keys = {tally.layout.values(key, columns) for key in tally.pooled.ladders}
        found += [threshold for key in keys for threshold, _ in choice.rule(key)]
    return found


def _known_budgets(tally: Tally, goal: Goal) -> list[str]:
    """The budgets' columns of which everybody's amount is known."""
    return [
        column
        for column, _ in goal.budget
        if column in tally.layout.money
        if tally.remainder.blank_amounts.get(column, ()) is not None
    ]


def _policy_files(tally: Tally, goal: Goal, segments: Sequence[Part]) -> dict[str, dict[str, Any]]:
    """Files with every option, whose thresholds the page fills in. Nothing in them was fitted."""
    requirements = tuple(limit for limit in goal.requirements if limit.scope != "adjusted")
    plain = replace(goal, strategy="single", requirements=requirements, guarantee=None)
    policies = {"single": make_policy(tally.layout, plain, 0, {})}
    rules = {
        tuple(map(str, part.key)): ((0.0, 1.0),) for part in segments if part.kind == "segment"
    }
    if rules:
        by_segment = replace(plain, strategy="per-segment")
        policies["per-segment"] = make_policy(tally.layout, by_segment, 0, rules)
    return {strategy: on_scale_of(policy, tally).to_dict() for strategy, policy in policies.items()}


def _can_show(
    choice: _Choice, tally: Tally, parts: Sequence[Part], segments: Sequence[Part]
) -> bool:
    """People who share a part must share a rule."""
    if choice.preset.strategy == "single":
        return True
    if choice.by_segment:
        return bool(segments)
    if len(tally.groups) > MOST_GROUPS:
        return False
    unknown = [group for group, _ in tally.ladders if None in group]
    return all(choice.rule(group) == choice.rule(parts[-1].key) for group in unknown)
