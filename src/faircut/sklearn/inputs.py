"""scikit-learn's arguments, whose rows are people, as faircut's named columns."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing, indexable

from faircut.core import formula
from faircut.core.arrays import Ints
from faircut.core.counts.layout import role_names
from faircut.core.errors import InputError
from faircut.core.formula import formula_among
from faircut.core.money import Money
from faircut.policy.decisions import find_header
from faircut.values.cells import cell_text
from faircut.values.columns import check_aligned, frame_columns, library, split_columns


def row_count(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(np.asarray(X, dtype=object))


def check_rows(X: Any, columns: Mapping[str, object]) -> None:
    """Refuse columns of another length than X, or with another pandas index."""
    given = {name: column for name, column in columns.items() if column is not None}
    check_aligned({"X": X if library(X) == "pandas" else range(row_count(X)), **given})


def columns_of(X: Any, names: Iterable[str]) -> dict[str, Any]:
    named = frame_columns(X)
    found = {}
    for name in names:
        if named is None:
            raise InputError(
                "{column!r} is taken to be a column of X, but X is not a DataFrame. If a Pipeline "
                "transforms X first, put that Pipeline inside FairThresholdClassifier.",
                column=name,
            )
        found[name] = dict(named)[find_header([header for header, _ in named], name)]
    return found


def money_columns(X: Any, money: Money | None) -> dict[str, Any]:
    """The columns of X that the amounts name, also inside formulas."""
    header = [name for name, _ in frame_columns(X) or ()]
    names = money.among(header).columns if money else ()
    found = [formula_among(name, header) or name for name in names]
    return columns_of(X, [column for amount in found for column in formula.columns_of(amount)])


def group_names(X: Any, features: Any) -> list[str]:
    """The columns of X that `features` names; none when it holds the groups themselves."""
    if isinstance(features, str):
        return [features]
    if isinstance(features, list | tuple) and len(features) != row_count(X):
        headers = [header for header, _ in frame_columns(X) or ()]
        if all(isinstance(name, str) and name in headers for name in features):
            return list(features)
    return []


def group_columns(X: Any, features: Any) -> dict[str, Any]:
    """Each group column under its own name, or else as `group` or `group_1`, `group_2`..."""
    if features is None:
        return {}
    if names := group_names(X, features):
        return columns_of(X, names)
    if isinstance(features, list | tuple) and features and np.ndim(features[0]):
        features = np.array(features, dtype=object)  # a list of rows
    columns = split_columns(features)
    names = [name for name, _ in frame_columns(features) or ()]
    if isinstance(name := getattr(features, "name", None), str):
        names = [name]
    if len(set(filter(str.strip, names))) != len(columns):
        names = list(role_names("group", len(columns)))
    return dict(zip(names, columns, strict=True))


def take(data: Any, rows: Ints) -> Any:
    return _safe_indexing(indexable(data)[0], rows)


def take_each(params: Mapping[str, Any], rows: Ints, size: int) -> dict[str, Any]:
    """Fit parameters for some of the rows. Those without a value for each row stay whole."""

    def has_rows(value: Any) -> bool:
        is_array = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
        return is_array and row_count(value) == size

    return {name: take(value, rows) if has_rows(value) else value for name, value in params.items()}


def stand_in_ids(X: Any, rows: Ints) -> list[str]:
    """Ids made of the features of these rows. Identical rows are numbered as they come."""
    chosen = take(X, rows)
    cells: Iterable[Iterable[object]]
    if sparse.issparse(chosen):
        listed = chosen.tolil()
        cells = (places + values for places, values in zip(listed.rows, listed.data, strict=True))
    else:
        cells = np.asarray(chosen, dtype=object).reshape(len(rows), -1)
    seen: Counter[str] = Counter()
    ids = []
    for text in ("|".join(map(cell_text, row)) for row in cells):
        seen[text] += 1
        ids.append(f"{text}|{seen[text]}")
    return ids
