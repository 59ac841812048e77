"""Who is compared: a requirement's scope and reference, as sets of a tally's ladders.

The audit and the solvers both ask `compared_groups`, so they cannot disagree about it.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TypeAlias

from faircut.core.counts.ladder import PEOPLE, ROWS
from faircut.core.counts.layout import LadderKey, Layout
from faircut.core.counts.tally import Group, Tally, group_name
from faircut.core.errors import InputError, unknown_name
from faircut.core.requirements import SCOPE_WORDS, Requirement, each_once, scoped_name
from faircut.core.spelling import fold

KeysByGroup: TypeAlias = Mapping[Group, list[LadderKey]]


@dataclass(frozen=True)
class ComparedGroups:
    """The groups that one limit judges together, in the whole tally or in one stratum."""

    columns: tuple[str, ...]  # With none, everybody is the one group ().
    groups: KeysByGroup  # In display order. People who are unknown in a column are in none.
    reference: int | None  # A position in `groups`. It is None too if the tally lacks that group.
    too_small: tuple[Group, ...]  # These are under the minimum size, and not in `groups`.
    stratum: Group = ()

    @property
    def labels(self) -> list[dict[str, str]]:
        return [dict(zip(self.columns, group, strict=True)) for group in self.groups]


def compared_groups(
    tally: Tally,
    requirement: Requirement,
    min_group_size: float = 0,
    excluded: Container[Group] = (),
) -> list[ComparedGroups]:
    """Whom a resolved requirement judges: one set of groups, or one for each stratum.

    A group's size is that in the whole tally. Groups that are `excluded` count as too small
    whatever their size. Strata with nothing to compare are left out.
    """
    columns = compared_columns(requirement, tally.layout)
    members = tally.keys_by(columns)
    small = set(small_groups(tally, members, min_group_size, columns) if columns else ())
    too_small = tuple(group for group in members if group in small or group in excluded)
    members = {group: keys for group, keys in members.items() if group not in too_small}
    reference = requirement.reference and _spelt(requirement.reference, members)

    def among(groups: KeysByGroup, stratum: Group = ()) -> ComparedGroups:
        position = list(groups).index(reference) if reference and reference in groups else None
        return ComparedGroups(columns, groups, position, too_small, stratum)

    if not requirement.needs_strata:
        return [among(members)]
    within = (among(groups, stratum) for stratum, groups in _by_stratum(tally, members))
    return [
        one
        for one in within
        if len(one.groups) > requirement.criterion.compares
        if requirement.reference is None or one.reference is not None
    ]


def compared_columns(requirement: Requirement, layout: Layout) -> tuple[str, ...]:
    if requirement.column is not None:
        return (requirement.column,)
    return () if requirement.scope == "overall" else layout.group


def is_plain(requirement: Requirement, layout: Layout) -> bool:
    """Whether it sets the lowest of the intersections against the highest, over all strata."""
    if requirement.reference is not None or requirement.needs_strata:
        return False
    return compared_columns(requirement, layout) == layout.group and not layout.made_group


def small_groups(
    tally: Tally, members: KeysByGroup, min_group_size: float, columns: Sequence[str] = ()
) -> tuple[Group, ...]:
    """`columns` are needed if a membership is among those that make the groups."""
    if not min_group_size:
        return ()
    if (fitted := tally.sized_by) is not None:
        return groups_outside(members, large_groups(fitted, min_group_size, columns))
    return tuple(
        g for g, keys in members.items() if headcount(tally, columns, g, keys) < min_group_size
    )


def large_groups(tally: Tally, min_group_size: float, columns: Sequence[str]) -> list[Group]:
    members = tally.pooled.keys_by(columns)
    small = set(small_groups(tally.pooled, members, min_group_size, columns))
    return [group for group in members if group not in small]


def groups_outside(groups: Iterable[Group], others: Iterable[Group]) -> tuple[Group, ...]:
    """The groups that are not among the others, in any spelling."""
    folded = {tuple(map(fold, group)) for group in others}
    return tuple(group for group in groups if tuple(map(fold, group)) not in folded)


def resolve_scopes(requirements: Iterable[Requirement], layout: Layout) -> tuple[Requirement, ...]:
    """Give `each` one requirement for each column, and refuse a scope that the columns lack."""
    return each_once(one for asked in requirements for one in _for_columns(asked, layout))


def covering_everybody(
    requirements: Sequence[Requirement], tally: Tally, min_group_size: float
) -> tuple[Requirement, ...]:
    """Also judge each column alone, if the intersections leave out people whom a column knows."""
    columns = tally.layout.group
    if len(columns) < 2 or all(requirement.scope for requirement in requirements):
        return tuple(requirements)
    tally = tally.pooled
    partly_known = any(None in group and any(group) for group, _ in tally.ladders)
    if partly_known or small_groups(tally, tally.keys_by(columns), min_group_size, columns):
        return with_columns_alone(requirements, columns)
    return tuple(requirements)


def with_columns_alone(
    requirements: Sequence[Requirement], columns: Sequence[str]
) -> tuple[Requirement, ...]:
    """Follow each limit that has no scope by one for each column that has no such limit yet."""
    asked = {requirement.name for requirement in requirements}
    found = []
    for requirement in requirements:
        found.append(requirement)
        if requirement.scope is None:
            alone = by_column(requirement, columns)
            found += [implied for implied in alone if implied.name not in asked]
    return tuple(found)


def by_column(requirement: Requirement, columns: Sequence[str]) -> Iterator[Requirement]:
    """A limit on the intersections of some columns, for each of those columns alone."""
    for position, column in enumerate(columns):
        reference = requirement.reference and (requirement.reference[position],)
        yield replace(requirement, scope=column, column=column, reference=reference, implied=True)


def against_reference(
    requirements: Iterable[Requirement], layout: Layout, reference: Mapping[str, str]
) -> tuple[Requirement, ...]:
    """Set each gap and ratio against the reference, which has a value for each of its columns."""
    return tuple(
        replace(one, reference=tuple(reference[name] for name in compared_columns(one, layout)))
        if one.criterion.compares
        else one
        for one in requirements
    )


def find_group(tally: Tally, columns: Sequence[str], wanted: Group | None) -> Group | None:
    """The reference group as the data spell it. If none is wanted it is the largest, if any."""
    tally = tally.pooled
    sizes = {
        group: math.fsum(tally.sums_of(columns, group, key)[PEOPLE].sum() for key in keys)
        for group, keys in tally.keys_by(columns).items()
    }
    return choose_reference(sizes, wanted)


def choose_reference(sizes: Mapping[Group, float], wanted: Group | None) -> Group | None:
    if wanted is None:
        # Equal groups stay equal when their weights are scaled and rounded.
        large = max(sizes.values(), default=0) * (1 - 1e-12)
        return next((group for group, size in sizes.items() if size >= large), None)
    if found := _spelt(wanted, sizes):
        return found
    raise unknown_name("reference group", group_name(wanted), map(group_name, sizes))


def check_reference(tally: Tally, requirement: Requirement, min_group_size: float) -> None:
    """Refuse a requirement whose reference group is absent, or too small to be judged."""
    if requirement.reference is None:
        return
    tally, columns = tally.pooled, compared_columns(requirement, tally.layout)
    group = find_group(tally, columns, requirement.reference) or ()
    if (people := headcount(tally, columns, group, tally.keys_by(columns)[group])) < min_group_size:
        raise InputError(
            "The reference group of {requirement}, {group:quoted}, has {people:amount} people, "
            "fewer than --min-group-size ({size:number}). Lower that, or choose another "
            "--reference.",
            requirement=requirement.name,
            group=group_name(group),
            people=people,
            size=min_group_size,
        )


def _for_columns(asked: Requirement, layout: Layout) -> Iterator[Requirement]:
    scope, criterion = asked.scope, asked.criterion.name
    columns = {fold(column): column for column in layout.group}
    if scope not in (None, "overall") and not columns:
        raise InputError(
            "{requirement} judges groups: name their column with --group.", requirement=asked.name
        )
    for word in SCOPE_WORDS:
        if word in columns and scope in (word, "each"):
            column = columns[word]
            raise InputError(
                "The group column {column:quoted} has the name of a scope, so {requirement} could "
                "mean two things. Rename the column.",
                column=column,
                requirement=asked.name,
            )
    if asked.needs_strata and not layout.given:
        raise InputError(
            "{requirement} compares the groups within strata: name their column with --given, or "
            "ask for {criterion} with no scope.",
            requirement=asked.name,
            criterion=criterion,
        )
    if scope == "each" and asked.column is None:
        yield from (replace(asked, column=column) for column in layout.group)
    elif scope is None or scope in SCOPE_WORDS:
        yield asked
    elif named := columns.get(fold(scope)):
        yield replace(asked, scope=named, column=named)
    else:
        words = [*layout.group, *SCOPE_WORDS]
        nearest = scoped_name([*get_close_matches(scope[:200], words, n=1), "each"][0], criterion)
        raise InputError(
            "The scope of {requirement:quoted} is not a --group column ({columns:list}), nor "
            "each, joint, overall, strata or adjusted. The nearest that can be asked is "
            "{nearest:quoted}; to judge by another column, add it to --group.",
            requirement=asked.name,
            columns=layout.group,
            nearest=nearest,
        )


def _by_stratum(tally: Tally, members: KeysByGroup) -> Iterator[tuple[Group, KeysByGroup]]:
    strata = tally.strata()
    stratum_of = {key: name for name, stratum in strata.items() for key in stratum.ladders}
    found: dict[Group, dict[Group, list[LadderKey]]] = {name: defaultdict(list) for name in strata}
    for group, keys in members.items():
        for key in keys:
            if key in stratum_of:
                found[stratum_of[key]][group].append(key)
    return ((name, dict(groups)) for name, groups in found.items())


def _spelt(wanted: Group, groups: Iterable[Group]) -> Group | None:
    folded = tuple(map(fold, wanted))
    return next((group for group in groups if tuple(map(fold, group)) == folded), None)


def headcount(
    tally: Tally, columns: Sequence[str], group: Group, keys: Iterable[LadderKey]
) -> float:
    each = (tally.sums_of(columns, group, key) for key in keys)
    return math.fsum(sums.get(ROWS, sums[PEOPLE]).sum() for sums in each)
