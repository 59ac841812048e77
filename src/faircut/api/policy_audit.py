"""The audit of a policy on new data, where what the policy records fills in the options."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import msgspec

from faircut.api.inputs.columns import Names
from faircut.api.inputs.source import Source, make_source, pair_columns
from faircut.api.provenance import origin_of
from faircut.api.question import SEGMENT_WITHOUT_POLICY, check_scale, for_tally, goal_for
from faircut.api.recorded import Recorded, read_with_recorded
from faircut.api.results import AuditResult
from faircut.applying.request import GROUP_COLUMNS_NEEDED
from faircut.core.capacity import places
from faircut.core.counts.ladder import money_key
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally, group_name
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.requirements import FRACTIONAL_SLACK, Criterion, Requirement
from faircut.core.scopes import covering_everybody
from faircut.core.spelling import fold
from faircut.core.thresholds import Rules, Scale
from faircut.measure.audit import audit_tally
from faircut.measure.group_counts import add_sums, decided_sums
from faircut.measure.slices import metric_names
from faircut.options.call import Call
from faircut.options.checks import several
from faircut.options.data import ColumnOptions
from faircut.options.goal import Goal
from faircut.policy.policy import (
    Policy,
    policy_goal,
    policy_layout,
    policy_numbers,
    policy_requirements,
    policy_rules,
    rulebook,
    thresholds_of,
)
from faircut.schema.audit import Slice

REVERSE_AGAINST_POLICY = "This policy selects high scores, so --reverse=True cannot go with it."
BINS_DIFFER_FROM_POLICY = (
    "The policy has a threshold for each of its own bins of {column}, so --bins cannot change them."
)


class PolicyReading(NamedTuple):
    """New data, counted as a policy needs them."""

    tally: Tally
    question: Goal
    rules: Rules
    own: tuple[Requirement, ...]  # These requirements of the policy can be judged on the tally.
    notes: list[Message]
    recorded: Recorded | None  # The data also hold the decisions that were really made.


def audit_policy(policy: Policy, call: Call) -> AuditResult:
    fitted = policy_goal(policy)
    source = _with_budgets(policy_source(policy, call), fitted)
    tally, question, rules, own, notes, recorded = read_for_policy(policy, source, call)
    if recorded:
        notes += recorded.what_if_notes(rules, Scale(question.reverse, tally.float32))
    asked = len(question.requirements)
    budget = tuple(one for one in fitted.budget if one[0] in tally.layout.money)
    whole = replace(question, requirements=question.requirements + own, budget=budget)
    findings = audit_tally(tally, whole, rules)
    notes += _over_capacity(findings.overall, fitted.capacity)
    notes += _over_budget(tally, whole, rules)
    findings = msgspec.structs.replace(
        findings,
        requirements=findings.requirements[:asked],
        policy_requirements=findings.requirements[asked:],
        notes=list(dict.fromkeys([*notes, *findings.notes])),
    )
    return AuditResult(tally, question, findings, policy, origin_of(call))


def _with_budgets(source: Source, fitted: Goal) -> Source:
    """Also count the columns of the policy's budgets, where the data have them."""
    added = tuple(column for column, _ in fitted.budget if column not in source.layout.money)
    if not (added and source.named):
        return source
    return replace(
        source,
        layout=msgspec.structs.replace(
            source.layout, money=tuple(sorted(source.layout.money + added))
        ),
        options=replace(source.options, optional=source.options.optional + added),
    )


def _over_capacity(overall: Slice, capacity: float | None) -> Iterator[Message]:
    if capacity is not None:
        most = places(capacity, overall.n, whole=False)
        if overall.selected > most:
            yield Note(
                "policy_over_capacity",
                "On these data {selected:amount} people are selected, against the policy's "
                "capacity of {places:amount}. A threshold does not stop when the places are "
                "filled.",
                selected=overall.selected,
                places=round(most, 2),
            )


def _over_budget(tally: Tally, question: Goal, rules: Rules) -> Iterator[Message]:
    if question.budget:
        sums = decided_sums(tally.pooled, rules, Scale(question.reverse, tally.float32))
        total = add_sums(list(sums.values()))
        for column, limit in question.budget:
            if (used := total[money_key(column)].selected) > limit * (1 + FRACTIONAL_SLACK):
                yield Note(
                    "policy_over_budget",
                    "On these data the selected take {used:amount} of {column}, against the "
                    "policy's budget of {limit:amount}. A threshold does not stop when the budget "
                    "is spent.",
                    used=used,
                    column=column,
                    limit=limit,
                )


def read_for_policy(
    policy: Policy, source: Source, call: Call, decision: str | None = None
) -> PolicyReading:
    goal, book, fallback = policy_goal(policy), rulebook(policy), call.decisions.fallback
    question = _question(goal, source, call)
    exact_at = tuple(sorted({*thresholds_of(policy), *source.options.exact_at}))
    tally, recorded = read_with_recorded(source, exact_at, decision)
    check_scale(book.cuts_probabilities, tally, thresholds_of(policy))
    notes: list[Message] = [
        Note(
            "policy_column_absent",
            "The data has no column {column!r}, which the policy was fitted with; the audit goes "
            "without it.",
            column=name,
        )
        for name in source.options.optional
        if fold(name) not in _columns(tally.layout) and name not in book.group_columns
    ]
    has_amounts = goal.money and set(map(fold, goal.money.columns)) <= _columns(tally.layout)
    if source.money is None and has_amounts and tally.layout.label is not None:
        question = replace(question, money=goal.money)
    question = _against_policy_reference(policy, question, tally, call)
    deciding = _deciding_columns(policy, source, tally, notes)
    rules = policy_rules(policy, tally.layout, fallback=fallback, columns=deciding)

    keys = {tally.layout.values(key, deciding) for key in tally.ladders}
    if fallback and (unseen := sorted(group_name(key) for key in keys if not book.has_rule(key))):
        more = f" and {len(unseen) - 8:,} more" if len(unseen) > 8 else ""
        notes.append(
            Note(
                "fallback_groups",
                "With no rule, these got the single threshold: {groups}.",
                groups="; ".join(unseen[:8]) + more,
            )
        )

    own = policy_requirements(policy, tally.layout, question.adverse)
    own = tuple(wanted for wanted in own if _measurable(wanted.criterion, tally))
    own = covering_everybody(own, tally, question.min_group_size)
    return PolicyReading(tally, question, rules, own, notes, recorded)


def policy_source(policy: Policy, call: Call) -> Source:
    fitted, columns = policy_layout(policy), call.columns
    optional: list[str] = []
    if columns.segment is not None and not fitted.segment:
        raise InputError(SEGMENT_WITHOUT_POLICY)
    if call.data is None and fitted.probability is not None:
        raise rulebook(policy).needs_columns()
    if call.data is not None:
        columns, optional = _with_policy_columns(
            columns, policy, reads_shares=columns.given is None
        )
    if columns.positive is None and columns.label is not None:
        columns = replace(
            columns, positive=fitted.positive, negative=columns.negative or fitted.negative
        )
    if columns.label is not None:
        columns = replace(columns, ignore=columns.ignore or fitted.ignore)
    columns = replace(columns, missing=tuple(sorted({*columns.missing, *fitted.missing})))
    columns = replace(columns, unknown=tuple(sorted({*columns.unknown, *fitted.unknown})))
    source = make_source(call.data, columns, call.files, policy_numbers(policy))
    layout = msgspec.structs.replace(source.layout, bins=_bins(policy, source))
    if source.named:
        layout = _with_policy_formula(layout, policy, call.columns.score is not None)
    if source.named and source.money is None:
        formulas = {name: text for name, text in fitted.formulas.items() if name in fitted.money}
        layout = msgspec.structs.replace(
            layout, money=fitted.money, formulas=layout.formulas | formulas
        )
        optional += fitted.money
    return replace(source, layout=layout, options=replace(source.options, optional=tuple(optional)))


def _with_policy_formula(layout: Layout, policy: Policy, score_given: bool) -> Layout:
    """Count what the policy's thresholds cut, which may be a formula that starts from the score."""
    fitted = policy_layout(policy)
    score = rulebook(policy).score(layout.score if score_given else None)
    if isinstance(score, str):
        return layout
    formulas = {str(fitted.score): score.text}
    return msgspec.structs.replace(
        layout,
        score=fitted.score,
        formulas=formulas,
        probability=layout.score if score_given else fitted.probability,
        rank_by=fitted.rank_by,
    )


def _with_policy_columns(
    given: ColumnOptions, policy: Policy, *, reads_shares: bool
) -> tuple[ColumnOptions, list[str]]:
    """The options filled in from the policy, and those added columns that the data may lack."""
    fitted, groups = policy_layout(policy), several(given.group)
    membership = given.membership or {}
    taken = {fold(str(name)) for name in [*groups, *membership, *several(given.given)]}
    wanted = rulebook(policy).group_columns if groups or membership else fitted.group
    added = [name for name in wanted if fold(name) not in taken]
    if fitted.membership.keys() & added and reads_shares:
        membership = fitted.membership
    else:
        added = [name for name in added if name not in fitted.membership]
    groups = [*groups, *(name for name in added if name not in membership)]
    score = fitted.score if given.score is None else given.score
    segment = pair_columns(Names().many("segment", given.segment), fitted.segment)
    columns = replace(given, score=score, group=groups, membership=membership, segment=segment)
    optional: list[str | None] = []
    if given.given is None:
        strata = [name for name in fitted.given if fold(name) not in taken]
        columns = replace(columns, given=strata)
        optional += strata
    if given.label is None:
        columns = replace(columns, label=fitted.label)
        optional.append(fitted.label)
    if given.count is None and given.weight is None:
        columns = replace(columns, count=fitted.count, weight=fitted.weight)
        optional += [fitted.count, fitted.weight]
    return columns, [*filter(None, optional), *added]


def _bins(policy: Policy, source: Source) -> dict[str, tuple[float, ...]]:
    fitted, layout = policy_layout(policy), source.layout
    if source.named or set(map(fold, fitted.group)) <= set(map(fold, layout.group)):
        names = {fold(name): name for name in (*layout.group, *layout.given)}
    elif len(layout.group) == len(fitted.group):
        names = dict(zip(map(fold, fitted.group), layout.group, strict=True))
    else:
        names = {}
    names |= dict(zip(map(fold, fitted.segment), layout.segment, strict=False))
    bins = dict(layout.bins)
    for column, edges in fitted.bins.items():
        if name := names.get(fold(column)):
            differs = bins.setdefault(name, edges) != edges
            if differs and column in rulebook(policy).deciding_columns:
                raise InputError(BINS_DIFFER_FROM_POLICY, column=column)
    return bins


def _question(fitted: Goal, source: Source, call: Call) -> Goal:
    if call.goal.reverse and not (fitted.reverse or fitted.reverse_probability):
        raise InputError(REVERSE_AGAINST_POLICY)
    goal = replace(
        call.goal,
        reverse=fitted.reverse,
        adverse=call.goal.adverse or fitted.adverse,
        min_group_size=(call.goal if call.was_given("min_group_size") else fitted).min_group_size,
        seed=fitted.seed,
    )
    return goal_for(replace(call, goal=goal), source.money)


def fitted_reference(policy: Policy, columns: Sequence[str]) -> dict[str, str]:
    """The references that a policy was fitted against, if it has one for each of these columns."""
    fitted = {fold(name): value for name, value in rulebook(policy).file.reference.items()}
    wanted = list(map(fold, columns))
    return {name: fitted[name] for name in wanted} if fitted.keys() >= set(wanted) else {}


def _against_policy_reference(policy: Policy, question: Goal, tally: Tally, call: Call) -> Goal:
    """Resolve the question. A policy that was fitted against references is judged against them."""
    comparisons = call.comparisons
    compares = any(one.criterion.compares for one in question.requirements)
    if reference := fitted_reference(policy, tally.layout.group):
        if compares and not call.was_given("versus"):
            question = replace(question, versus="reference")
        own = replace(comparisons, reference=reference)
        if comparisons.reference is None and question.versus == "reference":
            comparisons = own
        elif comparisons.reference is None and not call.was_given("versus"):
            # No verdict rests on the reference, so data that lack it can still be audited.
            with suppress(InputError):
                return for_tally(question, tally, own)
    return for_tally(question, tally, comparisons)


def _measurable(criterion: Criterion, tally: Tally) -> bool:
    comparable = bool(tally.layout.group) or criterion.kind in ("min", "max")
    return comparable and set(criterion.metrics) <= set(metric_names(tally, adverse=True))


def _columns(layout: Layout) -> set[str]:
    names = [layout.label, layout.count, layout.weight, *layout.categories, *layout.money]
    return {fold(name) for name in names if name is not None}


def _deciding_columns(
    policy: Policy, source: Source, tally: Tally, notes: list[Message]
) -> list[str]:
    """Find the policy's group or segment columns among the tally's: by name, or else by order."""
    book, columns = rulebook(policy), tally.layout.group
    deciding, found = book.deciding_columns, [fold(name) for name in columns]
    if book.kind == "segment":
        if len(tally.layout.segment) != len(deciding):
            raise InputError(GROUP_COLUMNS_NEEDED, option="segment", columns=deciding)
        return list(tally.layout.segment)
    if not deciding:
        return []
    if set(map(fold, deciding)) <= set(found):
        added = [name for name in deciding if name in source.options.optional]
        if added and not set(source.layout.group) <= set(source.options.optional):
            notes.append(
                Note(
                    "policy_groups_added",
                    "The policy decides by {added:list}, so the groups of this audit are the "
                    "intersections of {columns:list}.",
                    added=added,
                    columns=columns,
                )
            )
        return [columns[found.index(fold(name))] for name in deciding]
    if len(columns) != len(deciding) or set(columns) & set(source.options.optional):
        raise InputError(GROUP_COLUMNS_NEEDED, option="group", columns=deciding)
    if tally.groups and not any(tuple(map(fold, group)) in book.rules for group in tally.groups):
        raise InputError(
            "The policy decides by {columns:list}, and knows none of the groups in {given:list}.",
            columns=deciding,
            given=columns,
        )
    if source.named:
        notes.append(
            Note(
                "policy_groups_renamed",
                "{given:list} is taken for the policy's {columns:list}.",
                given=columns,
                columns=deciding,
            )
        )
    return list(columns)
