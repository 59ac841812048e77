"""Turns columns of scores, groups and ids into chances and decisions."""

from collections.abc import Iterable, Sequence
from hashlib import md5
from itertools import accumulate

import numpy as np

from faircut.core.arrays import Floats, Ints
from faircut.core.counts.layout import Key
from faircut.core.errors import InputError
from faircut.core.thresholds import Rule, Scale
from faircut.policy.arguments import Inputs
from faircut.policy.rulebook import Rulebook
from faircut.values.categories import read_categories, read_ids
from faircut.values.cells import RowError
from faircut.values.columns import as_array
from faircut.values.numbers import read_scores

# A draw is made from this many hex digits of a hash.
HEX_DIGITS = 8
POSSIBLE_DRAWS = 16**HEX_DIGITS


def chances_of_refusal(book: Rulebook, inputs: Inputs, *, fallback: bool) -> Floats:
    """For each row, the total share of the thresholds that do not select it."""
    notation = book.notation()
    score, float32 = read_scores(inputs.score, book.file.columns.score, notation)
    notation.refuse_ambiguity()
    scale = Scale(book.file.reverse, float32)
    if not len(score):
        return score
    codes, keys = _group_codes(book, inputs.groups)
    rules = _rules_for(book, codes, keys, fallback=fallback)
    misses = np.greater if scale.reverse else np.less
    boundaries, limits = _lookup_tables(rules, scale)
    missed = np.zeros(len(score), np.uint8)
    for boundary in boundaries:
        missed += misses(score, boundary.take(codes))
    chances: Floats = limits[missed, codes]
    return chances


def _rules_for(book: Rulebook, codes: Ints, keys: Sequence[Key], *, fallback: bool) -> list[Rule]:
    """Give each group its rule, or refuse the first row of a group that has none."""
    rules, refusals = [], {}
    for code, key in enumerate(keys):
        try:
            rules.append(book.rule_for(key, fallback=fallback))
        except InputError as error:
            refusals[code] = error.message
    if refusals:
        row = int(np.isin(codes, list(refusals)).argmax())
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
        ids = _ids_at(drawn_rows, inputs.id, book.file.columns.id or "id")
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


def _ids_at(rows: Ints, column: object, name: str) -> list[str]:
    """Read the ids of some rows. A blank id is refused in any row."""
    array = as_array(column, name)
    if array.dtype.kind in "iu":  # Integers cannot be blank, so the other rows are skipped.
        return list(map(str, array[rows].tolist()))
    ids = read_ids(array, name)
    return [ids[row] for row in rows.tolist()]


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
        unknown = book.file.unknown + (book.file.missing if edges else [])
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
