"""The ways to give a column: by its name, as values, or as values beside a frame."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral

from faircut.core.counts.layout import role_names
from faircut.core.errors import InputError
from faircut.core.spelling import plain_name
from faircut.options.checks import is_array
from faircut.options.data import Amounts
from faircut.read.columns import count_matches, same_cells
from faircut.read.formats.frames import Frame, WithColumns, is_records
from faircut.values.columns import (
    check_aligned,
    frame_columns,
    is_frame,
    split_columns,
    table_columns,
)

_CATEGORIES = ("group", "given", "segment", "membership")


class Names:
    """Columns given by their names in the data."""

    def one(self, role: str, column: object) -> str | None:
        if column is None:
            return None
        if isinstance(column, bool) or not isinstance(column, str | Integral):
            raise InputError(
                "Here {role} is the name of a column; got a {kind}. Values may stand only beside "
                "a frame in memory, or with no data at all.",
                role=role,
                kind=type(column).__name__,
            )
        if not str(column).strip():
            raise InputError(
                "{option:option} needs the name of a column; got an empty one.", option=role
            )
        return str(column)

    def many(self, role: str, columns: object) -> tuple[str, ...]:
        listed = columns if isinstance(columns, list | tuple) else [columns]
        return tuple(name for column in listed if (name := self.one(role, column)))

    def amounts(self, role: str, amounts: Amounts) -> Amounts:
        if isinstance(amounts, Mapping):
            for cell, amount in amounts.items():
                if is_array(amount):
                    self.one(f"{role} {cell}", amount)
        return amounts


class Arrays:
    """Columns given as values. A category keeps its own name, and the rest take their role's."""

    def __init__(self) -> None:
        self.found: dict[str, object] = {}

    def one(self, role: str, column: object) -> str | None:
        return None if column is None else self._add(role, column, role, None)

    def many(self, role: str, columns: object) -> tuple[str, ...]:
        if columns is None:
            return ()
        named = _named_parts(columns)
        return tuple(
            self._add(role, part, plain, own)
            for plain, (own, part) in zip(role_names(role, len(named)), named, strict=True)
        )

    def _add(self, role: str, column: object, plain: str, own: str | None) -> str:
        if not is_array(column):
            raise InputError(
                "{role} is {got}, but there is no data to hold such a column. Pass the data "
                "first, or pass the values themselves.",
                role=role,
                got=repr(column)[:80],
            )
        name = own if own and not count_matches(self._taken(role, own, column), [own]) else plain
        while count_matches(self._taken(role, name, column), [name]):
            name += "_values"
        self.found[name] = column
        return name

    def _taken(self, role: str, name: str, column: object) -> list[str]:
        """The names that this column may not have."""
        return [*self.found, *(["label", "score", "decision"] if role in _CATEGORIES else [])]

    def amounts(self, role: str, amounts: Amounts) -> Amounts:
        if not isinstance(amounts, Mapping):
            return amounts
        return {
            cell: self.one(f"{role}_{cell}", amount) if is_array(amount) else amount
            for cell, amount in amounts.items()
        }


class BesideFrame(Arrays):
    """Columns of a table in memory by name, and others as values with one for each of its rows.

    `named` has the call's names and formulas. Values must not hide a column that those mention.
    """

    def __init__(self, table: object, named: Sequence[str]) -> None:
        super().__init__()
        self._table, self._named = table, named

    @property
    def data(self) -> object:
        return WithColumns(self._table, self.found) if self.found else self._table

    def one(self, role: str, column: object) -> str | None:
        if not is_array(column):
            return Names().one(role, column)
        return self._add(role, column, role, _own_name(column))

    def many(self, role: str, columns: object) -> tuple[str, ...]:
        if not are_values(columns, self._table):
            return Names().many(role, columns)
        if isinstance(columns, list | tuple) and any(map(is_array, columns)):
            return tuple(name for column in columns if (name := self.one(role, column)))
        return super().many(role, columns)

    def _taken(self, role: str, name: str, column: object) -> list[str]:
        """A policy reads its score by name, so new scores never take the name of other ones."""
        frame = Frame(self._table)
        if not count_matches(frame.header, [name]):
            return list(self.found)
        if role in _CATEGORIES:
            return [*self.found, *([name] if self._is_mentioned(name) else [])]
        own = frame.columns([name])[name]
        check_aligned({name: own, f"{name} values": column})
        return [*self.found, *([] if same_cells(own, column) else [name])]

    def _is_mentioned(self, name: str) -> bool:
        whole = re.compile(rf"(?<!\w){re.escape(plain_name(name))}(?!\w)")
        return any(whole.search(plain_name(text.replace("``", "`"))) for text in self._named)


def is_in_memory(data: object) -> bool:
    return is_records(data) or is_frame(data)


def are_values(given: object, data: object) -> bool:
    """Tell values from names. A list holds values if it is as long as the table and names none."""
    if data is None or not isinstance(given, list | tuple):
        return data is None or is_array(given)
    if not all(isinstance(item, str | Integral) for item in given):
        return any(item is not None for item in given)
    if not is_in_memory(data) or not (header := Frame(data).header):
        return False
    rows = len(data) if is_records(data) else check_aligned(dict((table_columns(data) or [])[:1]))  # type: ignore[arg-type]
    return len(given) == rows and count_matches(header, map(str, given)) < len(given)


def by_role(name: str, role: str, columns: Sequence[str]) -> str:
    """Let `group`, or `group_1`, `group_2`..., stand for the columns of that role."""
    aliases = role_names(role, len(columns))
    found = dict(zip(aliases, columns, strict=True)).get(plain_name(name), name)
    return name if count_matches(columns, [name]) else found


def _named_parts(columns: object) -> list[tuple[str | None, object]]:
    if (named := frame_columns(columns)) is not None:
        return [(None if name.isdigit() else name.strip(), column) for name, column in named]
    if hasattr(columns, "levels"):  # This is a pandas MultiIndex.
        columns = [columns.get_level_values(at) for at in range(len(columns.levels))]  # type: ignore[attr-defined]
    parts = split_columns(columns) if is_array(columns) else [columns]
    return [(_own_name(part), part) for part in parts]


def _own_name(column: object) -> str | None:
    name = getattr(column, "name", None)
    return name.strip() if isinstance(name, str) else None
