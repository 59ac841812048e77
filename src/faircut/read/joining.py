"""Take further columns from another table, which is held in memory, by the rows' keys."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faircut.core.arrays import Ints, map_threads
from faircut.core.counts.layout import Joined
from faircut.core.errors import InputError
from faircut.read import limits
from faircut.read.columns import same_cells
from faircut.read.formats.dataset import Dataset, NamedBatch
from faircut.values import arrow
from faircut.values.cells import holds_numbers, library, plain_column, shorten

_KEYS_AT_ONCE = 5_000_000
_ENDINGS = 251  # It is a prime, so keys in steps of ten still spread.
_BETWEEN_KEYS = "\x1f"


class Join:
    """`matches` has the other table's row for each row of the data, or -1."""

    def __init__(
        self, data: Dataset, other: Dataset, on: Sequence[tuple[str, str]], names: Sequence[str]
    ) -> None:
        self._other, self._columns = other, dict[str, Any]()
        own_names, self._key_names = map(list, zip(*on, strict=True))
        theirs = self._read(names)
        lots = _in_lots(data.map(lambda batch: _keys(batch.columns, own_names), own_names))
        found, left_over = [], []
        for keys in lots:
            found.append(_matches(keys, theirs))
            left_over.append(keys.filter(arrow.from_numpy(found[-1] < 0)))
        if not found:
            raise data.no_rows()
        self.matches = np.concatenate(found)
        used = np.zeros(len(theirs) + 1, np.bool_)
        used[self.matches] = True
        own = _whole(left_over)
        _refuse_other_case(own, theirs.filter(arrow.from_numpy(~used[:-1])))
        if len(own) == len(self.matches):
            raise InputError(
                "No key of the data is in the table of --join. The data have {own:list} and that "
                "table has {theirs:list}. Keys match as text, so 007 is not 7. If the keys of "
                "these rows are in another file, --join may be a folder that holds both files.",
                own=_examples(own),
                theirs=_examples(theirs),
            )
        unused = len(theirs) - int(np.count_nonzero(used[:-1]))
        self.counts = Joined(len(self.matches) - len(own), len(own), unused)

    def load(self, names: Sequence[str]) -> None:
        if wanted := [name for name in names if name not in self._columns]:
            self._read(wanted)

    def _read(self, names: Sequence[str]) -> Any:
        """Hold these columns of the other table, and return its keys."""

        def read(batch: NamedBatch) -> list[Any]:
            keys = _keys(batch.columns, self._key_names)
            if batch.start + len(keys) > limits.MOST_JOINED_ROWS:
                raise InputError(
                    "The table of --join has more than {limit:,} rows, which is the limit, since "
                    "it is held in memory. Join the tables in a database, or in parts.",
                    limit=limits.MOST_JOINED_ROWS,
                )
            return [keys, *(_as_arrow(batch.columns[name], name) for name in names)]

        if not (batches := list(self._other.map(read, [*self._key_names, *names]))):
            raise self._other.no_rows()
        keys, *columns = map(_whole, zip(*batches, strict=True))
        self._columns |= zip(names, columns, strict=True)
        return keys

    def column(self, name: str, rows: slice, own: Any = None) -> Any:
        """Return a column for some rows of the data. If they have their `own`, both must agree."""
        matches = self.matches[rows]
        found = arrow.from_numpy(matches >= 0)
        positions = pc.if_else(found, arrow.from_numpy(matches), pa.nulls(len(found), pa.int32()))
        column = self._columns[name].take(positions)
        if own is not None and not same_cells(
            _as_arrow(own, name).filter(found), column.filter(found)
        ):
            raise InputError(
                "The data and the table of --join both have a column {column!r}, and their values "
                "differ. Rename or remove one of them.",
                column=name,
            )
        return column if own is None else own


def _in_lots(batches: Iterable[Any]) -> Iterator[Any]:
    """Each lot costs a pass over the other table's keys, so a batch is far too small."""
    lot: list[Any] = []
    for keys in batches:
        lot.append(keys)
        if sum(map(len, lot)) >= _KEYS_AT_ONCE:
            yield _whole(lot)
            lot = []
    if lot:
        yield _whole(lot)


def _as_arrow(column: Any, name: str) -> Any:
    if library(column) == "pyarrow":
        return arrow.whole(arrow.plain(column))
    column = plain_column(column, name)
    return arrow.from_numpy(column) if holds_numbers(column) else _as_text(column, name)


def _as_text(column: Any, name: str = "") -> Any:
    """Return each cell as `cell_text` writes it, or null for a blank."""
    texts = arrow.as_text(column, name)
    filled = pc.binary_length(texts).cast(pa.bool_())
    return texts if filled.true_count == len(texts) else pc.if_else(filled, texts, None)


def _whole(batches: Iterable[Any]) -> Any:
    """Put the batches of one column end to end, as text if their types differ."""
    arrays = list(batches)
    if len({array.type for array in arrays}) > 1:
        arrays = list(map(_as_text, arrays))
    return pa.concat_arrays(arrays)


def _keys(columns: Mapping[str, Any], names: Sequence[str]) -> Any:
    """Return the keys as text or, which is far quicker, as the integers that they spell."""
    keys, *more = (_as_arrow(columns[name], name) for name in names)
    if more:
        between = arrow.from_texts([_BETWEEN_KEYS])[0]
        return pc.binary_join_element_wise(*map(_as_text, [keys, *more]), between)
    if keys.type == pa.int64():
        return keys
    texts = keys if arrow.is_text(keys.type) else _as_text(keys)
    first, sizes = arrow.first_bytes(texts), np.diff(arrow.text_bytes(texts)[1])
    if ((first <= ord("9")) & ((first > ord("0")) | (sizes <= 1))).all():
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.int64())
    return _as_text(texts)


def _matches(keys: Any, theirs: Any) -> Ints:
    """Keys can match only if they end alike, so each ending is a small search in one thread."""
    if keys.type != theirs.type:
        keys, theirs = _as_text(keys), _as_text(theirs)
    matches = np.full(len(keys), -1, np.int32)

    def search(rows: tuple[Ints, Ints]) -> None:
        asking, offered = rows
        listed = theirs.take(arrow.from_numpy(offered))
        both = pa.concat_arrays([listed, keys.take(arrow.from_numpy(asking))])
        codes = arrow.to_numpy(both.dictionary_encode().indices)
        # Keys are numbered as they first appear, so a repeat falls behind its place.
        repeats = np.diff(np.maximum.accumulate(codes[: len(offered)]), prepend=-1) == 0
        if repeats.any():
            raise InputError(
                "The table of --join has several rows for one key, such as {keys:list}. It may "
                "have only one. Keep one row for each, or name further key columns with --on.",
                keys=_examples(listed.filter(arrow.from_numpy(repeats))),
            )
        matches[asking] = np.append(offered, -1).take(codes[len(offered) :], mode="clip")

    map_threads(search, list(zip(_by_ending(keys), _by_ending(theirs), strict=True)), len(keys))
    return matches


def _refuse_other_case(own: Any, theirs: Any) -> None:
    """Keys that are left over on both sides, and differ only in case, are most likely one key."""
    if not (arrow.is_text(own.type) and arrow.is_text(theirs.type)):
        return
    own, theirs = (pc.utf8_lower(keys.drop_null()) for keys in (own, theirs))
    if len(alike := own.filter(pc.is_in(own, theirs.cast(own.type)))):
        raise InputError(
            "Some keys, such as {keys:list}, are in the table of --join only in another letter "
            "case. Spell them alike in both tables.",
            keys=_examples(alike),
        )


def _by_ending(keys: Any) -> list[Ints]:
    """List the rows of each ending. A blank key has none, so it matches nothing and may repeat."""
    if keys.type == pa.int64():
        endings = arrow.to_numpy(keys, 0) % _ENDINGS
    else:
        last = [arrow.byte_from_end(keys, distance).astype(np.int32) for distance in (1, 2, 3)]
        endings = (last[0] + 10 * last[1] + 100 * last[2]) % _ENDINGS
    endings = endings.astype(np.uint8)
    endings[arrow.to_numpy(keys.is_null())] = _ENDINGS
    ends = np.bincount(endings, minlength=_ENDINGS).cumsum()
    return np.split(endings.argsort(kind="stable").astype(np.int32), ends)[:_ENDINGS]


def _examples(keys: Any) -> list[str]:
    first = keys.drop_null()[:1000].unique()[:3].to_pylist()
    shown = [repr(shorten(str(key).replace(_BETWEEN_KEYS, ", "))) for key in first]
    return shown or ["only blanks"]
