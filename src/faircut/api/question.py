"""The options of an audit or an optimisation, checked together and against the tally."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from faircut.api.source import Source, by_role, column_name
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError, unknown_name
from faircut.core.messages import Note
from faircut.core.requirements import parse_requirements
from faircut.core.scopes import (
    against_reference,
    check_group_count,
    check_reference,
    covering_everybody,
    find_group,
    resolve_scopes,
)
from faircut.core.spelling import fold
from faircut.core.thresholds import top_of
from faircut.measure.notes import refuse_unclear_harm
from faircut.measure.shares import check_estimable
from faircut.options.declaration import cell_value, is_array, several
from faircut.options.goal import DEFAULT_THRESHOLD, Goal
from faircut.options.settings import Settings
from faircut.policy.rulebook import LEAST_PROBABILITY, MOST_PROBABILITY, not_a_probability
from faircut.read.columns import stored_columns

_FEWEST_SELECTED = 0.01
THRESHOLD_ASSUMED = Note(
    "default_threshold",
    "No --threshold was given, so the verdicts are for {threshold}.",
    threshold=DEFAULT_THRESHOLD,
)
CAPACITY_AND_THRESHOLD = (
    "--capacity takes the place of --threshold and --policy: give only one of them."
)


def goal_for(settings: Settings, source: Source) -> Goal:
    """The call's goal, with its money and requirements, checked before any data are read."""
    money, requirements = source.money, parse_requirements(settings.require, settings.goal.adverse)
    if settings.observed and not requirements:
        raise InputError("--observed says how to judge the requirements: add --require.")
    if settings.was_given("objective") and money is not None:
        raise InputError(
            "--objective takes the place of --payoff and --cost: give one or the other."
        )
    if settings.was_given("validate") and settings.was_given("folds") and settings.goal.folds:
        raise InputError("--validate takes the place of --folds: give only one of them.")
    if settings.goal.guarantee is not None and not requirements:
        raise InputError("--guarantee needs a requirement to guarantee: add --require.")
    # A challenge always follows the impact ratio, and `compare` prices the named criteria.
    compared = settings.command == "challenge" or (
        settings.command == "compare" and not requirements
    )
    compared |= any(limit.criterion.compares for limit in requirements)
    if settings.was_given("versus") and settings.goal.versus == "reference" and not compared:
        raise InputError(
            "--versus='reference' says how a gap or a ratio is judged: add --require, as in "
            "[[each:impact_ratio=0.8|{{'each:impact_ratio': 0.8}}]]."
        )
    if source.layout.group:  # A saved tally may bring its own groups and strata.
        resolve_scopes([limit for limit in requirements if not limit.needs_strata], source.layout)
    budget = tuple((settings.budget or {}).items())
    named = None if is_array(settings.id) else column_name("id", settings.id)
    return replace(settings.goal, requirements=requirements, money=money, budget=budget, id=named)


def for_tally(goal: Goal, tally: Tally, asked: object) -> Goal:
    """The goal with its scopes and the reference that is `asked` resolved for a tally's groups."""
    if goal.money is not None:
        goal = replace(goal, money=goal.money.among(stored_columns(tally.layout)))
    if goal.reverse and tally.layout.score is None:
        raise InputError(
            "--reverse=True turns scores around, and these are decisions. Use --positive to say "
            "which value counts as 1, or --adverse=True if a positive decision harms the person."
        )
    requirements, columns = resolve_scopes(goal.requirements, tally.layout), tally.layout.group
    requirements = covering_everybody(requirements, tally, goal.min_group_size)
    goal = replace(goal, requirements=requirements)
    check_group_count(tally, requirements, by_group=goal.strategy in ("per-group", "randomized"))
    check_estimable(tally, requirements)
    refuse_unclear_harm(tally, goal)
    if asked is None and (goal.versus == "all" or not columns):
        return goal
    # Limits on single columns need no reference for the others, nor that the references intersect.
    compared = [requirement for requirement in requirements if requirement.criterion.compares]
    alone = {limit.column for limit in compared}
    needed = tuple(name for name in columns if name in alone or None in alone or not alone)
    named = _reference_values(asked, tally, needed)
    found = [find_group(tally, [name], named.get(name)) for name in columns]
    if not all(found):
        raise InputError(
            "There is no reference group: everybody's {column:quoted} is unknown.",
            column=columns[found.index(None)],
        )
    reference = tuple(value for group in found for value in group or ())
    if named and (None in alone or not alone):
        find_group(tally, columns, reference)
    if goal.versus == "reference":
        by_column = dict(zip(columns, reference, strict=True))
        requirements = against_reference(requirements, tally.layout, by_column)
    for requirement in requirements:
        check_reference(tally, requirement, goal.min_group_size)
    return replace(goal, requirements=requirements, reference=reference)


def check_threshold(tally: Tally, threshold: float | None) -> None:
    if tally.layout.score is None:
        if threshold is not None:
            raise InputError("--threshold cuts scores, and these are decisions: use --score.")
    elif threshold is None and not tally.has_probabilities:
        low, high = tally.score_range
        raise InputError(
            "The scores run from {low:number} to {high:number}, so 0.5 is no natural cutoff. Give "
            "--threshold: a score at or above it is a positive decision.",
            low=low,
            high=high,
        )


def check_assumed(share: float, assumed: str = f"{DEFAULT_THRESHOLD} was assumed") -> None:
    """Groups are treated alike by a threshold that selects nobody, so it would pass any limit."""
    if not _FEWEST_SELECTED <= share <= 1 - _FEWEST_SELECTED:
        raise InputError(
            "No threshold was given, so {assumed}, and that selects {share:.2%} of the people. "
            "Give the cutoff that is really used with --threshold.",
            assumed=assumed,
            share=share,
        )


def check_scale(probabilities: bool, tally: Tally, thresholds: Sequence[float] = ()) -> None:
    """Refuse scores that are on another scale than those that the thresholds were chosen for."""
    if tally.has_probabilities and min(thresholds, default=0) > 1:
        raise InputError(
            "The policy cuts the score at {threshold:number}, and these scores all lie from 0 to "
            "1. Give them on the policy's scale, as --score='100 * score' does for percentages.",
            threshold=min(thresholds),
        )
    if probabilities:
        for score in tally.score_range[::-1]:
            if not LEAST_PROBABILITY <= score <= MOST_PROBABILITY:
                raise InputError(not_a_probability(score))


def _column_and_group(text: str, tally: Tally) -> tuple[str, str]:
    """Split `COLUMN=VALUE`. A role stands for its column, unless the text is a group's name."""
    column, _, value = text.partition("=")
    groups = {fold(name) for names in tally.spellings.values() for name in names}
    return column if fold(text) in groups else by_role(column, "group", tally.layout.group), value


def _reference_values(
    reference: object, tally: Tally, needed: tuple[str, ...]
) -> dict[str, tuple[str]]:
    """The reference group that was named for each column."""
    if reference is None:
        return {}
    if not (columns := tally.layout.group):
        raise InputError("--reference names one of the groups: add --group.")
    names = {fold(column): column for column in columns}
    if isinstance(reference, Mapping):
        pairs = [
            (by_role(str(column), "group", columns), value) for column, value in reference.items()
        ]
    else:
        values = several(reference)
        pairs = [_column_and_group(str(value), tally) for value in values]
        if not all(fold(column) in names and value for column, value in pairs):
            pairs = list(zip(columns, values, strict=True)) if len(values) == len(columns) else []
    for column, _ in pairs:
        if fold(column) not in names:
            raise unknown_name("group column", column, columns)
    named = {names[fold(column)]: (cell_value("reference", value),) for column, value in pairs}
    if len(named) < len(pairs) or not named.keys() >= set(needed):
        raise InputError(
            "Give one --reference for each group column, in their order: {columns:list}.",
            columns=columns,
        )
    return named


def threshold_of(settings: Settings) -> float:
    return DEFAULT_THRESHOLD if settings.threshold is None else settings.threshold


def read_for_cutoff(source: Source, settings: Settings, **needs: Any) -> tuple[Tally, float]:
    """Count the data for one threshold: the one given or assumed, or that fills the capacity."""
    if settings.goal.capacity is not None:
        if settings.threshold is not None:
            raise InputError(CAPACITY_AND_THRESHOLD)
        return _read_top(source, settings.goal.capacity, settings.goal.reverse)
    threshold = threshold_of(settings)
    tally = source.read(exact_at=(threshold,), only_there=settings.bands is None, **needs)
    check_threshold(tally, settings.threshold)
    return tally, threshold


def _read_top(source: Source, capacity: float, reverse: bool) -> tuple[Tally, float]:
    tally = source.read(exact_top=(capacity, reverse))
    if tally.layout.score is None:
        raise InputError("--capacity selects by score, and these are decisions: use --score.")
    ladder = tally.ranked(reverse).overall
    top = top_of(ladder, capacity, tally.scale(reverse))
    if top.open_bin is not None:
        low, high = ladder.score[top.open_bin], ladder.highest[top.open_bin]
        raise InputError(
            "The last place of --capacity falls inside a bin of the scores, from {low:number} to "
            "{high:number}, so the counts would not be exact. Use the data itself in place of a "
            "tally, or give --threshold.",
            low=low,
            high=high,
        )
    if top.tied:
        tie = Note(
            "places_left_by_tie",
            "The capacity of {places:amount} is not filled: {selected:amount} are selected, and "
            "the next {tied:amount} are tied at the score {score:.7g}. A tie is never split.",
            places=round(top.places, 6),
            selected=top.selected,
            tied=top.tied,
            score=top.tied_score,
        )
        tally = replace(tally, notes=(tie, *tally.notes))
    return tally, top.threshold
