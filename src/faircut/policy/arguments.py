"""The arguments of `predict`, in any of their forms, as the columns that a policy needs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from faircut.core.errors import InputError, unknown_name
from faircut.core.spelling import plain_name
from faircut.policy.rulebook import Rulebook
from faircut.values.columns import check_aligned, frame_columns, split_columns

NEEDS_ID = (
    "This policy is randomized, and each person's draw is made from their id so that it never "
    "changes. Give the ids: --id COLUMN, or id=... in Python."
)


@dataclass(frozen=True)
class Given:
    """Columns of equal length; `groups` follows the rulebook's group columns."""

    score: object
    groups: list[object]
    id: object


def gather(
    book: Rulebook, data: object, score: object, group: object, id: object, *, needs_id: bool
) -> Given:
    columns = book.document.columns
    _check_in_memory(score if data is None else data)
    if data is not None and frame_columns(data) is None and score is None:
        data, score = None, data  # the scores themselves, given by position
    if data is not None:
        score = _column(data, columns.score if score is None else score)
        if book.group_columns:
            group = _group_columns(data, columns.group if group is None else group)
        id = _column(data, columns.id if id is None else id) if needs_id else None
    if score is None:
        raise InputError("Give the scores, as score=... or as a column of a frame.")
    if needs_id and id is None:
        raise InputError(NEEDS_ID)
    if isinstance(score, int | float | np.generic):  # one person
        score, id = _one_row(score), _one_row(id)
        group = _one_person(group, book.group_columns)
    given = Given(score, _split_groups(book, group), id if needs_id else None)
    named = {columns.score: score, **dict(zip(book.group_columns, given.groups, strict=True))}
    check_aligned({columns.id or "id": id, **named} if needs_id else named)
    return given


def find_header(headers: Sequence[str], name: str) -> str:
    """The one header that is `name` in some spelling."""
    found = [header for header in headers if plain_name(header) == plain_name(name)]
    if not found:
        raise unknown_name("column", name, headers)
    if len(found) > 1:
        raise InputError(f"More than one column is called {name!r}. Rename all but one.")
    return found[0]


def _check_in_memory(data: object) -> None:
    if isinstance(data, os.PathLike) or hasattr(data, "explain"):
        raise InputError("predict takes data in memory. Use faircut.apply for files and queries.")
    if isinstance(data, str):
        raise InputError(
            f"Got the text {data[:80]!r} in place of scores. Give a frame before column names, "
            "and use faircut.apply for a file."
        )


def _column(data: object, wanted: object) -> object:
    if not isinstance(wanted, str):
        return wanted
    named = frame_columns(data)
    if named is None:
        raise InputError(f"Cannot take the column {wanted!r} from a {type(data).__name__}.")
    return dict(named)[find_header([header for header, _ in named], wanted)]


def _group_columns(data: object, wanted: object) -> object:
    names = [wanted] if isinstance(wanted, str) else wanted
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return [_column(data, name) for name in names]
    return wanted


def _one_row(value: object) -> object:
    if isinstance(value, np.generic):
        return value.reshape(1)  # keeps a float32 what it is
    return [value] if isinstance(value, str | int | float) else value


def _one_person(group: object, columns: Sequence[str]) -> list[object]:
    if isinstance(group, Mapping):
        group = [_column(group, name) for name in columns]
    values = group if isinstance(group, list | tuple) else [group]
    return [[None] if value is None else _one_row(value) for value in values]


def _split_groups(book: Rulebook, group: object) -> list[object]:
    names = book.group_columns
    if not names:
        return []
    if group is None or isinstance(group, str):
        raise InputError(
            f"This policy's threshold depends on {', '.join(names)}. Give each row's group as "
            "group=..., or give a frame with those columns."
        )
    # Named columns are matched by name, so their order cannot swap two attributes.
    headers = {plain_name(header) for header, _ in frame_columns(group) or ()}
    if isinstance(group, Mapping) or headers >= set(map(plain_name, names)):
        return [_column(group, name) for name in names]
    columns = split_columns(group)
    if len(columns) != len(names):
        raise InputError(
            f"This policy needs one group column for each of: {', '.join(names)}. "
            f"Got {len(columns)}."
        )
    return columns
