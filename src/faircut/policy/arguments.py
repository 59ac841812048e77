"""Reads the arguments of `predict`, in any of their forms, as the columns a policy needs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from faircut.core.errors import InputError, unknown_name
from faircut.core.formula import Formula, parse_formula
from faircut.core.spelling import plain_name
from faircut.policy.rulebook import DRAW_NEEDS_ID, Rulebook
from faircut.values.columns import (
    check_aligned,
    frame_columns,
    is_frame,
    split_columns,
    table_columns,
)
from faircut.values.formulas import formula_scores


@dataclass(frozen=True)
class Inputs:
    """Columns of equal length. `groups` is in the order of the rulebook's deciding columns."""

    score: object
    groups: list[object]
    id: object


def read_arguments(
    book: Rulebook, data: object, score: object, group: object, id: object, *, needs_id: bool
) -> Inputs:
    """`group` holds the segments if the policy decides by segment."""
    columns, deciding = book.file.columns, book.deciding_columns
    source = score if data is None else data
    if isinstance(source, os.PathLike) or hasattr(source, "explain"):
        raise InputError("predict takes data in memory. Use faircut.apply for files and queries.")
    if isinstance(source, str):
        raise InputError(
            "Got the text {text:quoted} in place of scores. Give a frame before column names, and "
            "use faircut.apply for a file.",
            text=source,
        )
    if data is not None and not is_frame(data) and score is None:
        data, score = None, data  # The first argument holds the scores themselves.
    formula, numbers = _score_columns(book, data, score)
    if data is not None:
        if deciding:
            group = _group_columns(data, deciding if group is None else group)
        id = _column(data, columns.id if id is None else id) if needs_id else None
    if needs_id and id is None:
        raise InputError(DRAW_NEEDS_ID)
    if all(isinstance(cell, int | float | np.generic) for cell in numbers.values()):
        # The arguments describe one person.
        numbers, id = {name: _one_row(cell) for name, cell in numbers.items()}, _one_row(id)
        group = _one_person(group, deciding)
    groups = _split_groups(book, group)
    named = {**numbers, **dict(zip(deciding, groups, strict=True))}
    check_aligned({columns.id or "id": id, **named} if needs_id else named)
    notation = book.notation()
    score = formula_scores(formula, numbers, notation) if formula else numbers[columns.score]
    notation.refuse_ambiguity()
    return Inputs(score, groups, id if needs_id else None)


def _score_columns(
    book: Rulebook, data: object, score: object
) -> tuple[Formula | None, dict[str, object]]:
    """The formula of the score, if there is one, and the columns that the score is read from."""
    columns = book.file.columns
    if data is not None and (score is None or isinstance(score, str)):
        header = [] if score is None else [name for name, _ in frame_columns(data) or ()]
        found = book.score_among(score, header)
        if isinstance(found, str):
            return None, {columns.score: _column(data, found)}
        return found, {name: _column(data, name) for name in found.columns}
    if columns.probability is None:
        if score is None:
            raise InputError("Give the scores, as score=... or as a column of a frame.")
        return None, {columns.score: score}
    formula = parse_formula(book.file.formula or "")
    if data is None or columns.probability not in formula.columns:
        raise book.needs_columns()
    others = {name: _column(data, name) for name in formula.columns if name != columns.probability}
    return formula, {columns.probability: score, **others}


def find_header(headers: Sequence[str], name: str) -> str:
    """Find the one header that spells `name`, ignoring case and spacing."""
    found = [header for header in headers if plain_name(header) == plain_name(name)]
    if not found:
        raise unknown_name("column", name, headers)
    if len(found) > 1:
        raise InputError(
            "More than one column is called {column!r}. Rename all but one.", column=name
        )
    return found[0]


def _column(data: object, wanted: object) -> object:
    if not isinstance(wanted, str):
        return wanted
    named = table_columns(data)
    if named is None:
        raise InputError(
            "Cannot take the column {column!r} from a {type}.",
            column=wanted,
            type=type(data).__name__,
        )
    return dict(named)[find_header([header for header, _ in named], wanted)]


def _group_columns(data: object, wanted: object) -> object:
    names = [wanted] if isinstance(wanted, str) else wanted
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return [_column(data, name) for name in names]
    return wanted


def _one_row(value: object) -> object:
    if isinstance(value, np.generic):
        return value.reshape(1)  # A list would lose the float32 type.
    return [value] if isinstance(value, str | int | float) else value


def _one_person(group: object, columns: Sequence[str]) -> list[object]:
    if isinstance(group, Mapping):
        group = [_column(group, name) for name in columns]
    values = group if isinstance(group, list | tuple) else [group]
    return [[None] if value is None else _one_row(value) for value in values]


def _split_groups(book: Rulebook, group: object) -> list[object]:
    names, kind = book.deciding_columns, book.kind
    if not names:
        return []
    if group is None or isinstance(group, str):
        raise InputError(
            "This policy's threshold depends on {columns:list}. Give each row's {kind} as "
            "{kind}=..., or give a frame with those columns.",
            kind=kind,
            columns=names,
        )
    # Named columns are matched by name, so their order cannot swap two attributes.
    headers = {plain_name(header) for header, _ in frame_columns(group) or ()}
    if isinstance(group, Mapping) or headers >= set(map(plain_name, names)):
        return [_column(group, name) for name in names]
    columns = split_columns(group)
    if len(columns) != len(names):
        raise InputError(
            "This policy needs one {kind} column for each of: {columns:list}. Got {found}.",
            kind=kind,
            columns=names,
            found=len(columns),
        )
    return columns
