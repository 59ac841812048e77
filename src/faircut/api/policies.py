"""A saved policy on new data, where what it records fills in the options that are omitted."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from faircut.api.question import check_scale, for_tally, goal_for
from faircut.api.recorded import Recorded, apart_from_recorded, read_with_recorded
from faircut.api.source import Source, column_names, make_source
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally, group_name
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.requirements import Requirement
from faircut.core.scopes import covering_everybody
from faircut.core.spelling import fold, plain_name
from faircut.core.thresholds import Rules
from faircut.measure.figures import metric_names
from faircut.options.declaration import several
from faircut.options.goal import Goal
from faircut.options.settings import Settings
from faircut.policy.file import Columns
from faircut.policy.policy import Policy, rulebook
from faircut.policy.rulebook import Rulebook

_SEGMENT_WITHOUT_POLICY = (
    "Here --segment names the column of a policy's segments, and there is no policy by segments. "
    "To compare the groups within each value of a column, use --given."
)
BINS_DIFFER_FROM_POLICY = (
    "The policy has a threshold for each of its own bins of {column}, so --bins cannot change them."
)


class Reading(NamedTuple):
    """The data of an audit or a monitor, and how their people are decided."""

    source: Source
    tally: Tally
    question: Goal
    rules: Rules  # They are empty if only the recorded decisions say who is selected.
    recorded: Recorded | None  # The data also hold the decisions that were really made.
    notes: list[Message]
    own: tuple[Requirement, ...] = ()  # These requirements of a policy can be judged on the tally.


def who_decides(asked: Settings) -> tuple[Policy | None, Settings, str | None]:
    """Return the policy, the settings for the scores, and the column of decisions beside them."""
    if asked.policy is not None:
        if asked.threshold is not None:
            raise InputError("Give only one of --threshold and --policy.")
        policy, settings = under_policy(asked)
        return policy, *apart_from_recorded(settings)
    if asked.fallback:
        raise InputError("--fallback=True is about the groups of a policy: add --policy.")
    if asked.segment is not None:
        raise InputError(_SEGMENT_WITHOUT_POLICY)
    return None, *apart_from_recorded(asked)


def under_policy(settings: Settings) -> tuple[Policy, Settings]:
    """Open the policy, and let it fill in the options that are omitted, in every command.

    Its bins, references and requirements depend on which columns the data turn out to have, so
    `source_under`, `against_policy_reference` and `judgeable_requirements` add those.
    """
    policy = _as_policy(settings.policy)
    file, asked = rulebook(policy).file, settings.asked
    reverse = file.reverse or file.reverse_probability
    if settings.goal.reverse and not reverse:
        raise InputError("This policy selects high scores, so --reverse=True cannot go with it.")
    for option in ("eligible", "unscored"):
        if getattr(file, option) and getattr(asked, option) not in (None, getattr(file, option)):
            raise InputError(
                "The policy has its own {option:option}, {own!r}. Leave the option out.",
                option=option,
                own=getattr(file, option),
            )
    taken = _folded(asked.group, asked.membership, asked.given) if settings.data is not None else ()
    groups = [name for name in file.columns.group if name not in file.columns.membership]
    recorded = file.by_name() | {
        "reverse": reverse,
        "score": file.columns.probability or file.formula or file.columns.score,
        "group": [name for name in groups if fold(name) not in taken],
        "given": [name for name in file.columns.given if fold(name) not in taken],
        "membership": file.columns.membership if asked.given is None else None,
    }
    left_out = {"threshold", "bins", "versus", "reference"}
    left_out |= {"where", "drop_missing"}  # A policy decides every row, whichever it was fitted on.
    if settings.data is None:  # The options are then the values themselves, and not their names.
        left_out |= set(Columns.__struct_fields__)
    if asked.label is None and ("label" in left_out or not file.columns.label):
        left_out |= {"positive", "negative", "ignore"}
    return policy, settings.under({name: recorded[name] for name in recorded.keys() - left_out})


def _as_policy(policy: object) -> Policy:
    if isinstance(policy, Policy):
        return policy
    if isinstance(policy, str | os.PathLike):
        return Policy.load(policy)
    raise InputError(
        "policy must be a faircut.Policy, such as optimize(...).policy, or the path of a saved "
        "one; got a {kind}.",
        kind=type(policy).__name__,
    )


def pair_columns(given: Sequence[str], fitted: Sequence[str]) -> Sequence[str]:
    """Columns are paired with a policy's by name where they can be, and else by order."""
    by_name = set(map(plain_name, fitted)) <= set(map(plain_name, given))
    return fitted if by_name or not given else given


def _folded(*columns: object) -> set[str]:
    return {fold(str(name)) for names in columns for name in several(names)}


def source_under(policy: Policy, settings: Settings) -> Source:
    source = make_source(settings, rulebook(policy).numbers)
    # The segments of a challenge are its candidates', and need not stand for the policy's.
    bins = _bins(rulebook(policy), source, pairs_segments=settings.command != "challenge")
    return source.with_layout(bins=bins)


def read_for_policy(
    policy: Policy, source: Source, settings: Settings, decision: str | None
) -> Reading:
    book = rulebook(policy)
    question = replace(goal_for(settings, source), reverse=book.file.reverse, seed=book.file.seed)
    tally, recorded = read_with_recorded(source, book.thresholds, decision)
    check_scale(book.cuts_probabilities, tally, book.thresholds)
    has_amounts = set(map(fold, book.layout.money)) <= _columns(tally.layout)
    if source.money is None and has_amounts and tally.layout.label is not None:
        question = replace(question, money=book.file.money)
    question = against_policy_reference(policy, question, tally, settings)
    rules = book.rules_in(tally.layout, fallback=settings.fallback)
    notes: list[Message] = list(_notes_on_rows(book, source, tally.layout))
    notes += _notes_on_groups(book, source, tally)
    if settings.fallback:
        notes += _notes_on_fallback(book, tally)
    judgeable = judgeable_requirements(policy, tally, question.adverse)
    own = covering_everybody(judgeable, tally, question.min_group_size)
    return Reading(source, tally, question, rules, recorded, notes, own)


def policy_source(policy: Policy, settings: Settings) -> Source:
    """The data as the policy decides them. They may lack the columns that only it names."""
    book, asked = rulebook(policy), settings.asked
    fitted = book.layout
    if asked.segment is not None and not fitted.segment:
        raise InputError(_SEGMENT_WITHOUT_POLICY)
    if settings.data is None and fitted.probability is not None:
        raise book.needs_columns()
    # The policy's own money is added below, as far as the data have its columns.
    settings = replace(settings, payoff=asked.payoff, cost=asked.cost, budget=asked.budget)
    if settings.data is None:
        return source_under(policy, settings)
    groups = several(settings.group)
    taken = _folded(groups, settings.membership, settings.given)
    added = [name for name in book.group_columns if fold(name) not in taken]
    segment = pair_columns(column_names("segment", settings.segment), fitted.segment)
    source = source_under(policy, replace(settings, group=groups + added, segment=segment))

    # The thresholds may cut a formula, which may start from the score that is given.
    given = source.layout.score if settings.was_given("score") else None
    if not isinstance(score := book.score(given), str):
        source = source.with_layout(
            score=fitted.score,
            formulas={fitted.score: score.text},
            probability=given or fitted.probability,
            rank_by=fitted.rank_by,
        )
    amounts, formulas = list(book.file.budget), source.layout.formulas
    if source.money is None:
        amounts = [*dict.fromkeys([*fitted.money, *amounts])]
        formulas = formulas | {
            name: text for name, text in fitted.formulas.items() if name in fitted.money
        }
    optional = [
        str(name)
        for role in ("given", "label", "count", "weight", "id", "group", "membership")
        if not settings.was_given(role)
        for name in several(getattr(settings, role))
    ]
    optional += added + [name for name in amounts if name not in source.layout.money]
    money = tuple(sorted({*source.layout.money, *amounts}))
    return source.with_layout(money=money, formulas=formulas).with_options(optional=tuple(optional))


def _bins(book: Rulebook, source: Source, *, pairs_segments: bool) -> dict[str, tuple[float, ...]]:
    fitted, layout = book.layout, source.layout
    if source.named or set(map(fold, fitted.group)) <= set(map(fold, layout.group)):
        names = {fold(name): name for name in (*layout.group, *layout.given, *layout.segment)}
    elif len(layout.group) == len(fitted.group):
        names = dict(zip(map(fold, fitted.group), layout.group, strict=True))
    else:
        names = {}
    if pairs_segments:
        names |= dict(zip(map(fold, fitted.segment), layout.segment, strict=False))
    bins = dict(layout.bins)
    for column, edges in fitted.bins.items():
        if name := names.get(fold(column)):
            differs = bins.setdefault(name, edges) != edges
            if differs and column in book.deciding_columns:
                raise InputError(BINS_DIFFER_FROM_POLICY, column=column)
    return bins


def fitted_reference(policy: Policy, columns: Sequence[str]) -> dict[str, str]:
    """The references that a policy was fitted against, if it has one for each of these columns."""
    fitted = {fold(name): value for name, value in rulebook(policy).file.reference.items()}
    names = list(map(fold, columns))
    return {name: fitted[name] for name in names} if fitted.keys() >= set(names) else {}


def against_policy_reference(
    policy: Policy, question: Goal, tally: Tally, settings: Settings
) -> Goal:
    """Resolve the question. A policy that was fitted against references is judged against them."""
    if reference := fitted_reference(policy, tally.layout.group):
        compares = any(limit.criterion.compares for limit in question.requirements)
        if compares and not settings.was_given("versus"):
            question = replace(question, versus="reference")
        if settings.reference is None and question.versus == "reference":
            return for_tally(question, tally, reference)
        if settings.reference is None and not settings.was_given("versus"):
            # No verdict rests on the reference, so data that lack it can still be audited.
            with suppress(InputError):
                return for_tally(question, tally, reference)
    return for_tally(question, tally, settings.reference)


def judgeable_requirements(policy: Policy, tally: Tally, adverse: bool) -> list[Requirement]:
    """The policy's own requirements, as far as a tally has their groups and their metrics."""
    metrics = set(metric_names(tally, adverse=True))
    return [
        limit
        for limit in rulebook(policy).requirements_in(tally.layout, adverse)
        if (tally.layout.group or not limit.criterion.compares)
        and set(limit.criterion.metrics) <= metrics
    ]


def _columns(layout: Layout) -> set[str]:
    names = layout.label, layout.count, layout.weight, layout.id, *layout.categories, *layout.money
    return {fold(name) for name in names if name is not None}


def _notes_on_rows(book: Rulebook, source: Source, layout: Layout) -> Iterator[Note]:
    """Say where these rows were not read as the fitting data were."""
    for name in source.options.optional:
        if fold(name) not in _columns(layout) and name not in book.group_columns:
            yield Note(
                "policy_column_absent",
                "The data has no column {column!r}, which the policy was fitted with; the audit "
                "goes without it.",
                column=name,
            )
    if book.file.where and book.file.where != layout.where:
        yield Note(
            "policy_fitted_where",
            "The policy was fitted with --where={where:quoted}, and these rows were not chosen so. "
            "To keep to such rows, give that option again.",
            where=book.file.where,
        )


def _notes_on_fallback(book: Rulebook, tally: Tally) -> Iterator[Note]:
    deciding = book.columns_in(tally.layout)
    keys = {tally.layout.values(key, deciding) for key in tally.ladders}
    if unseen := sorted(group_name(key) for key in keys if not book.has_rule(key)):
        more = f" and {len(unseen) - 8:,} more" if len(unseen) > 8 else ""
        yield Note(
            "fallback_groups",
            "With no rule, these got the single threshold: {groups}.",
            groups="; ".join(unseen[:8]) + more,
        )


def _notes_on_groups(book: Rulebook, source: Source, tally: Tally) -> Iterator[Note]:
    """Say where the policy's group columns are not simply the tally's, or refuse the tally's."""
    deciding, columns, optional = book.group_columns, tally.layout.group, source.options.optional
    if set(map(fold, deciding)) <= set(map(fold, columns)):
        added = [name for name in deciding if name in optional]
        if added and not set(source.layout.group) <= set(optional):
            yield Note(
                "policy_groups_added",
                "The policy decides by {added:list}, so the groups of this audit are the "
                "intersections of {columns:list}.",
                added=added,
                columns=columns,
            )
        return
    if set(columns) & set(optional):
        raise book.needs_deciding_columns()
    if tally.groups and not any(map(book.has_rule, tally.groups)):
        raise InputError(
            "The policy decides by {columns:list}, and knows none of the groups in {given:list}.",
            columns=deciding,
            given=columns,
        )
    if source.named:
        yield Note(
            "policy_groups_renamed",
            "{given:list} is taken for the policy's {columns:list}.",
            given=columns,
            columns=deciding,
        )
