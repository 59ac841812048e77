"""Whom a requirement is about: its scope's columns, its reference, and the groups that count."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain

from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Group, Tally, group_name
from faircut.core.errors import InputError, unknown_name
from faircut.core.limits import Limit
from faircut.core.requirements import SCOPE_WORDS, Requirement, each_once, scoped_name
from faircut.core.spelling import fold

MOST_GROUPS = 1_000  # Every pair of them is compared.


def compared_columns(requirement: Requirement, layout: Layout) -> tuple[str, ...]:
    if requirement.column is not None:
        return (requirement.column,)
    return () if requirement.scope == "overall" else layout.group


def is_plain(requirement: Requirement, layout: Layout) -> bool:
    """Whether it sets the lowest of the intersections against the highest, over all strata."""
    if requirement.reference is not None or requirement.needs_strata:
        return False
    return compared_columns(requirement, layout) == layout.group and not layout.made_group


def large_groups(tally: Tally, min_group_size: float, columns: Sequence[str]) -> list[Group]:
    sizes, least = tally.sizes(columns, heads=True), Limit("min", min_group_size)
    return [group for group, size in sizes.items() if least.keeps(size)]


def check_group_count(tally: Tally, requirements: Sequence[Requirement], *, by_group: bool) -> None:
    """Refuse too many intersections, unless nothing compares them or gives them thresholds."""
    if tally.group_count <= MOST_GROUPS:
        return
    layout = tally.layout
    compared = [compared_columns(requirement, layout) for requirement in requirements]
    if by_group or layout.given or not compared or layout.group in compared:
        raise InputError(
            "There are too many groups in {columns:join( and )}: the limit is {limit:,}, and they "
            "make {count:,}. Give fewer columns, or judge each alone with a limit such as "
            "[[--require each:impact_ratio=0.8|require={{'each:impact_ratio': 0.8}}]], which "
            "allows no --given and no thresholds by group.",
            columns=list(map(repr, layout.group)),
            limit=MOST_GROUPS,
            count=tally.group_count,
        )


def groups_outside(groups: Iterable[Group], others: Iterable[Group]) -> tuple[Group, ...]:
    """The groups that are not among the others, in any spelling."""
    folded = {tuple(map(fold, group)) for group in others}
    return tuple(group for group in groups if tuple(map(fold, group)) not in folded)


def resolve_scopes(requirements: Iterable[Requirement], layout: Layout) -> tuple[Requirement, ...]:
    """Give `each` one requirement for each column, and refuse a scope that the columns lack."""
    return each_once(chain.from_iterable(_for_columns(asked, layout) for asked in requirements))


def covering_everybody(
    requirements: Sequence[Requirement], tally: Tally, min_group_size: float
) -> tuple[Requirement, ...]:
    """Also judge each column alone, if the intersections leave out people whom a column knows."""
    columns = tally.layout.group
    if len(columns) < 2 or all(requirement.scope for requirement in requirements):
        return tuple(requirements)
    groups, _ = tally.packed.key_codes.distinct(range(len(columns)))
    partly_known = any(None in group and any(group) for group, _ in groups)
    if partly_known or len(large_groups(tally, min_group_size, columns)) < tally.group_count:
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
        replace(asked, reference=tuple(reference[name] for name in compared_columns(asked, layout)))
        if asked.criterion.compares
        else asked
        for asked in requirements
    )


def find_group(tally: Tally, columns: Sequence[str], wanted: Group | None) -> Group | None:
    """The reference group as the data spell it. If none is wanted it is the largest, if any."""
    return choose_reference(tally.sizes(columns), wanted)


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
    columns = compared_columns(requirement, tally.layout)
    group = find_group(tally, columns, requirement.reference) or ()
    people = tally.sizes(columns, heads=True)[group]
    if Limit("min", min_group_size).broken_by(people):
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
            "{others:list} or {last}. The nearest that can be asked is {nearest:quoted}; to judge "
            "by another column, add it to --group.",
            others=SCOPE_WORDS[:-1],
            last=SCOPE_WORDS[-1],
            requirement=asked.name,
            columns=layout.group,
            nearest=nearest,
        )


def _spelt(wanted: Group, groups: Iterable[Group]) -> Group | None:
    folded = tuple(map(fold, wanted))
    return next((group for group in groups if tuple(map(fold, group)) == folded), None)
