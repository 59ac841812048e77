"""List the columns that a layout needs, and find them in a header."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from faircut.core.conditions import condition_among, has_condition_symbols, parse_condition
from faircut.core.counts.layout import Layout
from faircut.core.counts.standing import STANDING
from faircut.core.errors import InputError, unknown_name
from faircut.core.formula import formula_among, has_formula_symbols, parse_formula
from faircut.core.messages import Message
from faircut.core.money import Money
from faircut.core.spelling import fold, plain_name
from faircut.values.cells import cell_text, combine, distinct

_MOST_SHOWN = 40


def _present(names: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(name for name in names if name is not None))


def key_columns(layout: Layout) -> list[str]:
    """List the columns whose cells are categories."""
    categories = [name for name in layout.categories if name not in layout.membership]
    return _present([*categories, layout.label, layout.decision])


def number_columns(layout: Layout) -> list[str]:
    people = layout.count, layout.weight, layout.count_selected
    return _present([layout.score, *people, *layout.money, *layout.share_columns])


def all_columns(layout: Layout) -> list[str]:
    results = layout.label, layout.decision
    keys = [name for name in key_columns(layout) if name != STANDING]
    ruled = columns_behind(layout, STANDING)
    return _present([*results, *number_columns(layout), *keys, *ruled, layout.id])


def source_columns(layout: Layout) -> list[str]:
    """List the columns to read: in place of a formula, those that it names."""
    return _present(
        column for name in all_columns(layout) for column in columns_behind(layout, name)
    )


def stored_columns(layout: Layout) -> list[str]:
    """List the columns of a layout that are not formulas."""
    return [name for name in all_columns(layout) if name not in layout.formulas]


def columns_behind(layout: Layout, name: str) -> list[str]:
    if name in layout.membership:
        return list(layout.membership[name])
    if name == STANDING:
        return list(parse_condition(layout.eligible).columns) if layout.eligible else []
    if name in layout.conditions:
        return list(parse_condition(name).columns)
    return list(parse_formula(layout.formulas[name]).columns) if name in layout.formulas else [name]


def columns_spelt(name: str) -> list[str]:
    """List the columns that a name reads, should it turn out to be a condition or a formula."""
    with suppress(InputError):
        if has_condition_symbols(name):
            return list(parse_condition(name).columns)
    with suppress(InputError):
        if has_formula_symbols(name):
            return list(parse_formula(name).columns)
    return []


def outcome_columns(layout: Layout) -> list[str]:
    """List the label and, should it be a condition, the columns that it reads."""
    return [layout.label, *columns_spelt(layout.label)] if layout.label else []


def people_column(layout: Layout) -> str | None:
    return layout.count if layout.weight is None else layout.weight


def count_matches(header: Iterable[str], names: Iterable[str]) -> int:
    present = set(map(plain_name, header))
    return sum(plain_name(name) in present for name in names)


def find_columns(
    header: Sequence[str],
    names: Iterable[str],
    table: str = "",
    agree: Callable[[int, int], bool] | None = None,
) -> dict[str, int]:
    """Return the position of each name. An error begins with `table`, if that is given.

    Columns of one name are one column if `agree` finds the same values in both positions.
    """
    plain = list(map(plain_name, header))
    positions = {}
    for name in names:
        found = [at for at, candidate in enumerate(plain) if candidate == plain_name(name)]
        found = found[:1] + [at for at in found[1:] if not (agree and agree(found[0], at))]
        if len(found) != 1:
            problem = _no_single_match(header, name, found)
            raise InputError(
                Message("{table}: {problem}", table=table, problem=problem) if table else problem
            )
        positions[name] = found[0]
    return positions


def same_cells(one: object, other: object) -> bool:
    """Say whether two columns hold the same values, however each spells them."""
    first, second = distinct(one, ""), distinct(other, "")
    rows, pairs = combine([first, second], len(first))
    present = np.unique(rows)
    texts = [[fold(cell_text(cell)) for cell in pair[present]] for pair in pairs]
    return texts[0] == texts[1]


def _no_single_match(header: Sequence[str], name: str, found: Sequence[int]) -> Message:
    if found:
        one, two = found[:2]
        return Message(
            "Two columns match {column!r}: {first!r} (column {first_at}) and {second!r} (column "
            "{second_at}). They count as one only if their values agree. Rename one of them.",
            column=name,
            first=header[one],
            first_at=one + 1,
            second=header[two],
            second_at=two + 1,
        )
    listed = [candidate.strip()[:60] for candidate in header[:2000] if candidate.strip()]
    return unknown_name("column", name, listed).message


def shown_columns(header: Sequence[str]) -> list[str]:
    names = [name.strip()[:60] for name in header if name.strip()]
    more = [f"and {len(names) - _MOST_SHOWN:,} more"] if len(names) > _MOST_SHOWN else []
    return names[:_MOST_SHOWN] + more


def without_absent(layout: Layout, optional: Collection[str], header: Sequence[str]) -> Layout:
    """Remove from the layout the optional columns that the header lacks."""

    def has(columns: Sequence[str]) -> bool:
        return count_matches(header, columns) == len(columns) > 0

    absent = {
        name
        for name in optional
        if not (has(columns_behind(layout, name)) or has(columns_spelt(name)))
    }
    if not absent:
        return layout
    return replace(
        layout,
        label=None if layout.label in absent else layout.label,
        positive=None if layout.label in absent else layout.positive,
        negative=() if layout.label in absent else layout.negative,
        ignore=() if layout.label in absent else layout.ignore,
        id=None if layout.id in absent else layout.id,
        count=None if layout.count in absent else layout.count,
        weight=None if layout.weight in absent else layout.weight,
        money=tuple(name for name in layout.money if name not in absent),
        group=tuple(name for name in layout.group if name not in absent),
        given=tuple(name for name in layout.given if name not in absent),
        formulas={name: text for name, text in layout.formulas.items() if name not in absent},
        membership={name: of for name, of in layout.membership.items() if name not in absent},
        bins={name: edges for name, edges in layout.bins.items() if name not in absent},
    )


def with_money(layout: Layout, money: Money | None, header: Sequence[str]) -> Layout:
    """Name the layout's money as it is summed from a table with this header."""
    if money is None or not (settled := money.among(header)).whole:
        return layout
    others = set(layout.money) - set(money.columns)
    return replace(layout, money=tuple(sorted({*others, *settled.columns})))


def with_formulas(layout: Layout, money: Money | None, header: Sequence[str]) -> Layout:
    """Take a name for a formula or a condition when the header has no column of that name."""
    layout = with_money(layout, money, header)
    if layout.score and layout.probability:
        ranking = parse_formula(layout.formulas[layout.score]).expanded(layout.probability, header)
        layout = replace(layout, formulas=layout.formulas | {layout.score: ranking.text})
    names = [layout.score, *layout.money, layout.count, layout.count_selected, layout.weight]
    names = [name for name in names if name not in layout.formulas]
    found = {name: name for name in _present(names) if formula_among(name, header)}
    # The decisions that are recorded beside a score are read as strata that are kept whole.
    whole = [name for name in layout.given if layout.bins.get(name) == ()]
    results = _present([layout.label, layout.decision, *whole])
    conditions = tuple(name for name in results if condition_among(name, header))
    return replace(layout, formulas=layout.formulas | found, conditions=conditions)


def refuse_group_or_outcome(layout: Layout, name: str, reader: Message) -> None:
    """Refuse a column, a formula or a rule that decides people by what no policy may read."""
    for column in columns_behind(layout, name):
        if count_matches((*layout.group, *layout.share_columns), [column]):
            raise InputError(
                "{reader} reads the group column {column:quoted}. No decision may look at a "
                "person's group.",
                reader=reader,
                column=column,
            )
        if count_matches(outcome_columns(layout), [column]):
            raise InputError(
                "{reader} reads the outcome {column:quoted}, which is not known when a person is "
                "decided.",
                reader=reader,
                column=column,
            )


def check_roles(layout: Layout) -> None:
    """A policy could read a column that has another role, and must never read a group's."""
    refuse_group_or_outcome(layout, STANDING, Message("--eligible"))
    if layout.fixed and layout.score is None:
        raise InputError(
            "--eligible and --unscored say who is decided before the score is cut: add --score."
        )
    if (membership := layout.made_group) is None:
        return
    group = tuple(name for name in layout.group if name != membership.name)
    others = source_columns(replace(layout, group=group, membership={}))
    for column in (membership.name, *membership.columns):
        if count_matches(others, [column]):
            raise InputError(
                "{column:quoted} is named by --membership, and is also read for another option. "
                "Give the membership a name and columns of its own, so that no decision can "
                "depend on them.",
                column=column,
            )
