"""The options of an audit or an optimisation, checked together and against the tally."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from faircut.api.source import Names, Source, by_role
from faircut.core.capacity import Top, top_of
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError, unknown_name
from faircut.core.messages import Message, Note
from faircut.core.money import Money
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
from faircut.measure.membership_checks import check_estimable
from faircut.measure.notes import refuse_unclear_harm
from faircut.options.declaration import cell_value, is_array, several
from faircut.options.goal import DEFAULT_THRESHOLD, Comparisons, Goal
from faircut.options.settings import Settings
from faircut.read.columns import stored_columns

_FEWEST_SELECTED = 0.01
THRESHOLD_ASSUMED = Note(
    "default_threshold",
    "No --threshold was given, so the verdicts are for {threshold}.",
    threshold=DEFAULT_THRESHOLD,
)
SEGMENT_WITHOUT_POLICY = (
    "Here --segment names the column of a policy's segments, and there is no policy by segments. "
    "To compare the groups within each value of a column, use --given."
)
CAPACITY_AND_THRESHOLD = (
    "--capacity takes the place of --threshold and --policy: give only one of them."
)


def goal_for(settings: Settings, money: Money | None) -> Goal:
    """The call's goal, with its money and requirements."""
    requirements = parse_requirements(settings.comparisons.require, settings.goal.adverse)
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
    budget = tuple((settings.columns.budget or {}).items())
    named = None if is_array(settings.columns.id) else Names().one("id", settings.columns.id)
    return replace(settings.goal, requirements=requirements, money=money, budget=budget, id=named)


def check_decisions(settings: Settings) -> None:
    """Refuse options that need a policy if there is none, and its rivals if there is one."""
    if settings.decisions.policy is not None:
        if settings.decisions.threshold is not None:
            raise InputError("Give only one of --threshold and --policy.")
    elif settings.decisions.fallback:
        raise InputError("--fallback=True is about the groups of a policy: add --policy.")
    elif settings.columns.segment is not None:
        raise InputError(SEGMENT_WITHOUT_POLICY)


def check_scopes(goal: Goal, source: Source) -> None:
    """Refuse a scope that names no column before the data are read, if the columns are known."""
    if source.layout.group:  # A saved tally may bring its own groups and strata.
        by_column = [
            requirement for requirement in goal.requirements if not requirement.needs_strata
        ]
        resolve_scopes(by_column, source.layout)


def for_tally(goal: Goal, tally: Tally, comparisons: Comparisons) -> Goal:
    """The goal with its scopes and references resolved, once the tally's groups are known."""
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
    if comparisons.reference is None and (goal.versus == "all" or not columns):
        return goal
    # Limits on single columns need no reference for the others, nor that the references intersect.
    compared = [requirement for requirement in requirements if requirement.criterion.compares]
    alone = {limit.column for limit in compared}
    needed = tuple(name for name in columns if name in alone or None in alone or not alone)
    named = _reference_values(comparisons.reference, tally, needed)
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


def check_assumed(assumed: str, share: float) -> None:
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
        from faircut.policy.rulebook import LEAST_PROBABILITY, MOST_PROBABILITY, not_a_probability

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


def read_top(source: Source, settings: Settings, capacity: float) -> tuple[Tally, Top]:
    if settings.decisions.threshold is not None:
        raise InputError(CAPACITY_AND_THRESHOLD)
    tally = source.read(
        exact_at=source.options.exact_at, exact_top=(capacity, settings.goal.reverse)
    )
    if tally.layout.score is None:
        raise InputError("--capacity selects by score, and these are decisions: use --score.")
    ladder = tally.ranked(settings.goal.reverse).overall
    top = top_of(ladder, capacity, tally.scale(settings.goal.reverse))
    if top.open_bin is not None:
        low, high = ladder.score[top.open_bin], ladder.highest[top.open_bin]
        raise InputError(
            "The last place of --capacity falls inside a bin of the scores, from {low:number} to "
            "{high:number}, so the counts would not be exact. Use the data itself in place of a "
            "tally, or give --threshold.",
            low=low,
            high=high,
        )
    return tally, top


def tie_notes(top: Top) -> list[Message]:
    if not top.tied:
        return []
    return [
        Note(
            "places_left_by_tie",
            "The capacity of {places:amount} is not filled: {selected:amount} are selected, and "
            "the next {tied:amount} are tied at the score {score:.7g}. A tie is never split.",
            places=round(top.places, 6),
            selected=top.selected,
            tied=top.tied,
            score=top.tied_score,
        )
    ]
