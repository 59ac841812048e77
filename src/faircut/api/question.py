"""The options of an audit or an optimisation, checked together and against the tally."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from faircut.api.inputs.columns import by_role
from faircut.api.inputs.source import Source
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError, unknown_name
from faircut.core.money import Money
from faircut.core.requirements import parse_requirements
from faircut.core.scopes import (
    against_reference,
    check_reference,
    covering_everybody,
    find_group,
    resolve_scopes,
)
from faircut.core.spelling import fold
from faircut.measure.membership_checks import check_estimable
from faircut.options.call import Call
from faircut.options.checks import cell_value, several
from faircut.options.goal import Comparisons, Goal
from faircut.read.columns import stored_columns

_FEWEST_SELECTED = 0.01
SEGMENT_WITHOUT_POLICY = (
    "Here --segment names the column of a policy's segments, and there is no policy by segments. "
    "To compare the groups within each value of a column, use --given."
)


def goal_for(call: Call, money: Money | None) -> Goal:
    """The call's goal, with its money and requirements."""
    requirements = parse_requirements(call.comparisons.require, call.goal.adverse)
    if call.was_given("objective") and money is not None:
        raise InputError(
            "--objective takes the place of --payoff and --cost: give one or the other."
        )
    if call.goal.guarantee is not None and not requirements:
        raise InputError("--guarantee needs a requirement to guarantee: add --require.")
    compared = call.command == "compare" and not requirements  # It prices the named criteria.
    compared |= any(one.criterion.compares for one in requirements)
    if call.was_given("versus") and call.goal.versus == "reference" and not compared:
        raise InputError(
            "--versus='reference' says how a gap or a ratio is judged: add --require, as in "
            "[[each:impact_ratio=0.8|{{'each:impact_ratio': 0.8}}]]."
        )
    budget = tuple((call.columns.budget or {}).items())
    return replace(call.goal, requirements=requirements, money=money, budget=budget)


def check_decisions(call: Call) -> None:
    """Refuse options that need a policy if there is none, and its rivals if there is one."""
    if call.decisions.policy is not None:
        if call.decisions.threshold is not None or call.columns.decision is not None:
            raise InputError("Give only one of --threshold, --decision and --policy.")
    elif call.decisions.fallback:
        raise InputError("--fallback=True is about the groups of a policy: add --policy.")
    elif call.columns.segment is not None:
        raise InputError(SEGMENT_WITHOUT_POLICY)


def check_scopes(goal: Goal, source: Source) -> None:
    """Refuse a scope that names no column before the data are read, if the columns are known."""
    if source.layout.group:  # A saved tally may bring its own groups and strata.
        by_column = [one for one in goal.requirements if not one.needs_strata]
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
    check_estimable(tally, requirements)
    if comparisons.reference is None and (goal.versus == "all" or not columns):
        return goal
    # Limits on single columns need no reference for the others, nor that the references intersect.
    compared = [one for one in requirements if one.criterion.compares]
    alone = {one.column for one in compared}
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
