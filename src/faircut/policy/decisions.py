"""Read the scores, groups and ids that `predict` is given, and turn them into decisions."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from hashlib import md5
from itertools import accumulate, chain
from typing import Any

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints
from faircut.core.counts.layout import Key
from faircut.core.errors import InputError, unknown_name
from faircut.core.formula import Formula, columns_of, parse_formula
from faircut.core.missing import blanks_of
from faircut.core.spelling import plain_name
from faircut.core.thresholds import Rule, Scale
from faircut.policy.rulebook import DRAW_NEEDS_ID, Rulebook, check_probabilities
from faircut.values.categories import read_categories, read_ids
from faircut.values.cells import (
    RowError,
    check_aligned,
    frame_columns,
    is_frame,
    library,
    split_columns,
    table_columns,
)
from faircut.values.conditions import who_fails
from faircut.values.numbers import read_numbers, read_scores

# A draw is made from this many hex digits of a hash.
HEX_DIGITS = 8
POSSIBLE_DRAWS = 16**HEX_DIGITS


@dataclass(frozen=True)
class Inputs:
    """Columns of equal length. `groups` is in the order of the rulebook's deciding columns."""

    score: object
    groups: list[object]
    id: object
    ineligible: Bools | bool = False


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
    data = _row_as_table(data, book, score)
    if data is not None and not is_frame(data) and score is None:
        data, score = None, data  # The first argument holds the scores themselves.
    formula, numbers = _score_columns(book, data, score)
    if data is not None:
        if deciding:
            group = _group_columns(data, deciding if group is None else group)
        id = column_in(data, columns.id if id is None else id) if needs_id else None
    elif book.eligible:
        raise InputError(
            "This policy selects only those who meet {rule:quoted}. Give data with {columns:list}.",
            rule=book.eligible.text,
            columns=book.eligible_columns,
        )
    ruled = {name: column_in(data, name) for name in book.eligible_columns}
    if needs_id and id is None:
        raise InputError(DRAW_NEEDS_ID)
    if all(isinstance(cell, int | float | np.generic | None) for cell in numbers.values()):
        # The arguments describe one person.
        numbers, ruled = (
            dict(zip(cells, _one_person(list(cells.values()), ()), strict=True))
            for cells in (numbers, ruled)
        )
        id = _one_row(id)
        group = _one_person(group, deciding)
    groups = _split_groups(book, group)
    named = {**ruled, **numbers, **dict(zip(deciding, groups, strict=True))}
    check_aligned({columns.id or "id": id, **named} if needs_id else named)
    notation = book.notation()
    score = book.formula_scores(formula, numbers, notation) if formula else numbers[columns.score]
    fails = who_fails(book.eligible, ruled, notation) if book.eligible else False
    notation.refuse_ambiguity()
    return Inputs(score, groups, id if needs_id else None, fails)


def _row_as_table(data: Any, book: Rulebook, score: object) -> object:
    """Make a table of one person's row, whose cells would otherwise be taken for scores."""
    if library(data) == "pandas" and not is_frame(data) and hasattr(data, "iloc"):
        named = data.index.dtype.kind not in "iuMm"
        labels = [label for label in data.index if isinstance(label, str)] if named else []
        wanted = columns_of(book.score())
        if score is not None or set(map(plain_name, wanted)) & set(map(plain_name, labels)):
            return data.to_frame().T
        # A column of scores may have text for its index too, but then it has the score's name.
        if labels and plain_name(str(data.name)) != plain_name(book.file.columns.score):
            raise _row_or_scores(data)
        return data
    if isinstance(data, np.void) and data.dtype.names:
        return {name: data[name] for name in data.dtype.names}
    if hasattr(data, "_fields"):  # This is a named tuple, as `itertuples` and SQLAlchemy give.
        return dict(zip(data._fields, data, strict=True))
    if hasattr(data, "asDict"):  # This is a row of Spark.
        return data.asDict()
    if hasattr(data, "keys") and not is_frame(data):  # This is a row of a database.
        return dict(data)
    if isinstance(data, list) and data and isinstance(data[0], Mapping):  # These are records.
        return {name: [row.get(name) for row in data] for name in dict.fromkeys(chain(*data))}
    if isinstance(data, tuple):
        raise _row_or_scores(data)
    return data


def _row_or_scores(data: object) -> InputError:
    return InputError(
        "This {kind} may be one person's row, or the scores of several people. Give a row with "
        "the names of its cells and say which is the score, as in score='risk', or give the "
        "scores themselves as score=...",
        kind=type(data).__name__,
    )


def _score_columns(
    book: Rulebook, data: object, score: object
) -> tuple[Formula | None, dict[str, object]]:
    """The formula of the score, if there is one, and the columns that the score is read from."""
    columns = book.file.columns
    if data is not None and (score is None or isinstance(score, str)):
        header = [] if score is None else [name for name, _ in frame_columns(data) or ()]
        found = book.score_among(score, header)
        if isinstance(found, str):
            return None, {columns.score: column_in(data, found)}
        return found, {name: column_in(data, name) for name in found.columns}
    if columns.probability is None:
        if score is None:
            raise InputError("Give the scores, as score=... or as a column of a frame.")
        return None, {columns.score: score}
    formula = parse_formula(book.file.formula or "")
    if data is None or columns.probability not in formula.columns:
        raise book.needs_columns()
    others = {
        name: column_in(data, name) for name in formula.columns if name != columns.probability
    }
    return formula, {columns.probability: score, **others}


def column_in(data: object, wanted: object) -> object:
    """Find the one column that a name spells, in any case and spacing. Values stay as they are."""
    if not isinstance(wanted, str):
        return wanted
    named = table_columns(data)
    if named is None:
        raise InputError(
            "Cannot take the column {column!r} from a {type}.",
            column=wanted,
            type=type(data).__name__,
        )
    found = [column for header, column in named if plain_name(header) == plain_name(wanted)]
    if not found:
        raise unknown_name("column", wanted, [header for header, _ in named])
    if len(found) > 1:
        raise InputError(
            "More than one column is called {column!r}. Rename all but one.", column=wanted
        )
    return found[0]


def _group_columns(data: object, wanted: object) -> object:
    names = [wanted] if isinstance(wanted, str) else wanted
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return [column_in(data, name) for name in names]
    return wanted


def _one_row(value: object) -> object:
    if isinstance(value, np.generic):
        return value.reshape(1)  # A list would lose the float32 type.
    return [value] if isinstance(value, str | int | float | date | Decimal) else value


def _one_person(group: object, columns: Sequence[str]) -> list[object]:
    if isinstance(group, Mapping):
        group = [column_in(group, name) for name in columns]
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
        return [column_in(group, name) for name in names]
    columns = split_columns(group)
    if len(columns) != len(names):
        raise InputError(
            "This policy needs one {kind} column for each of: {columns:list}. Got {found}.",
            kind=kind,
            columns=names,
            found=len(columns),
        )
    return columns


def chances_of_refusal(book: Rulebook, inputs: Inputs, *, fallback: bool) -> Floats:
    """For each row, the total share of the thresholds that do not select it."""
    notation = book.notation()
    score, float32 = book.read_scores(inputs.score, book.file.columns.score, notation)
    is_fixed: Bools | bool = False
    if book.has_fixed_decisions:
        is_fixed = np.isnan(score) | inputs.ineligible
        if not book.file.unscored:  # Only those who fail the rule need no score.
            read_scores(np.where(inputs.ineligible, 0, score), book.file.columns.score)
    notation.refuse_ambiguity()
    if book.cuts_probabilities:
        check_probabilities(score)
    else:
        book.refuse_codes(book.file.columns.score, score)
    scale = Scale(book.file.reverse, float32)
    if not len(score):
        return score
    codes, keys = _group_codes(book, inputs.groups)
    rules = _rules_for(book, np.where(is_fixed, -1, codes), keys, fallback=fallback)
    misses = np.greater if scale.reverse else np.less
    boundaries, limits = _lookup_tables(rules, scale)
    missed = np.zeros(len(score), np.uint8)
    for boundary in boundaries:
        missed += misses(score, boundary.take(codes))
    chances: Floats = limits[missed, codes]
    if book.has_fixed_decisions:
        return np.where(is_fixed, inputs.ineligible | (book.file.unscored != "select"), chances)
    return chances


def _rules_for(book: Rulebook, codes: Ints, keys: Sequence[Key], *, fallback: bool) -> list[Rule]:
    """Give each group its rule, or refuse the first row that has none. Code -1 needs none."""
    rules, refusals = [], {}
    for code, key in enumerate(keys):
        try:
            rules.append(book.rule_for(key, fallback=fallback))
        except InputError as error:
            refusals[code] = error.message
            rules.append(book.rule_for(key, fallback=True))
    if refusals and (lacking := np.isin(codes, list(refusals))).any():
        row = int(lacking.argmax())
        raise RowError(row, refusals[int(codes[row])])
    return rules


def count_without_rule(book: Rulebook, inputs: Inputs) -> int:
    """How many rows are of a blank or unseen group or segment."""
    codes, keys = _group_codes(book, inputs.groups)
    return int(np.array([not book.has_rule(key) for key in keys], dtype=bool)[codes].sum())


def decisions(book: Rulebook, inputs: Inputs, refusal: Floats) -> Ints:
    selected = refusal == 0
    if book.draws:
        drawn_rows = np.flatnonzero((refusal > 0) & (refusal < 1))
        ids = read_ids(inputs.id, book.file.columns.id or "id", drawn_rows)
        selected[drawn_rows] = _draws(book.file.seed, ids) >= refusal[drawn_rows]
    return np.asarray(selected, np.int64)


def _draws(seed: int, ids: Iterable[str]) -> Floats:
    """Give each id a number in [0, 1), from the leading hex digits of the MD5 of `seed:id`.

    An id loses its leading zeros and a final `.0`, as it may in any spreadsheet or data frame.
    Saved policies and exported SQL rely on these numbers, so they must never change.
    """
    digests = [
        md5(
            f"{seed}:{text.removesuffix('.0').lstrip('0')}".encode(), usedforsecurity=False
        ).digest()
        for text in ids
    ]
    leading = np.frombuffer(b"".join(digests), ">u4")[::4]
    return np.asarray(leading / POSSIBLE_DRAWS, np.float64)


def share_limits(rule: Rule) -> list[float]:
    """A person gets the first threshold whose limit is above their draw."""
    return [*(min(total, 1.0) for total in accumulate(share for _, share in rule[:-1])), 1.0]


def _lookup_tables(rules: Sequence[Rule], scale: Scale) -> tuple[Floats, Floats]:
    """Tabulate each rule's thresholds, and its chance of refusal for each number of them missed."""
    steps = max(map(len, rules))
    boundaries = np.full((steps, len(rules)), scale.everybody)
    limits = np.zeros((steps + 1, len(rules)))
    for code, rule in enumerate(rules):
        boundaries[: len(rule), code] = [scale.boundary(threshold) for threshold, _ in rule]
        limits[1 : len(rule) + 1, code] = share_limits(rule)
    return boundaries, limits


def _group_codes(book: Rulebook, columns: Sequence[object]) -> tuple[Ints, list[Key]]:
    """Give each row a code, and each code its group. Without columns, all rows share one code."""
    codes: Ints = np.zeros(1, np.intp)
    keys: list[Key] = [()]
    for name, column in zip(book.deciding_columns, columns, strict=True):
        edges = book.file.bins.get(name)
        unknown = [*book.file.unknown, *blanks_of(book.file.missing, name)]
        if edges:
            unknown += blanks_of(book.file.missing, "")
            book.refuse_codes(name, read_numbers(column, name, blanks=unknown)[0])
        found = read_categories(column, name, unknown=unknown, edges=edges and tuple(edges))
        names = [None, *found.names]
        used, codes = _renumbered(codes * len(names) + 1 + found.codes, len(keys) * len(names))
        keys = [(*keys[code // len(names)], names[code % len(names)]) for code in used.tolist()]
    return codes, keys


def _renumbered(codes: Ints, size: int) -> tuple[Ints, Ints]:
    """The codes that occur, and each row's position among them."""
    if size > len(codes):
        return np.unique(codes, return_inverse=True)
    occurs = np.bincount(codes, minlength=size) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1).take(codes)
