"""Hash each row's id into a replicate, and count the people.

The rows are counted a second time, with the replicate as one more stratum. Spark hashes an id to
the same replicate, so that its tallies add to those of files.
"""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import Bools, stable_order
from faircut.core.counts.layout import Layout
from faircut.core.counts.replicates import REPLICATES, Replicates
from faircut.core.counts.sums import sums_of
from faircut.core.counts.tally import Tally
from faircut.core.messages import Message
from faircut.values.cells import CellError, Distinct

Hashes = NDArray[np.uint64]

REPLICATE = "(replicate)"
NO_ID = Message(
    "is blank, so nobody can tell whose row this is. Give such rows ids of their own, or leave "
    "them out."
)
_MOST_IDS = 20_000_000  # More than so many people are not counted, and are taken to repeat.
_PRIMES = np.array(
    [
        0x9E3779B185EBCA87,
        0xC2B2AE3D27D4EB4F,
        0x165667B19E3779F9,
        0x85EBCA77C2B2AE63,
        0x27D4EB2F165667C5 + 42 + 8,  # Spark's seed and the length of a number are added.
    ],
    np.uint64,
)


def by_replicate(layout: Layout) -> Layout:
    return msgspec.structs.replace(layout, given=(*layout.given, REPLICATE))


def replicate_of(hashes: Hashes) -> Distinct:
    return Distinct(range(REPLICATES), hashes.astype(np.uint8))


def hash_ids(column: object, name: str) -> Hashes:
    """As in a policy's draw, an id loses its leading zeros and a final `.0`."""
    import pyarrow.compute as pc

    from faircut.values import arrow

    texts = arrow.as_text(column, name)
    sizes = arrow.to_numpy(pc.binary_length(texts), 0)
    if not sizes.all():
        raise CellError(name, int(sizes.argmin()), "", NO_ID)
    if (arrow.first_bytes(texts) == ord("0")).any():
        texts = pc.ascii_ltrim(texts, "0")
    letters, bounds = arrow.text_letters(texts), arrow.text_bytes(texts)[1]
    sizes = np.diff(bounds)
    if (letters == ord(".")).any():
        sizes -= 2 * arrow.to_numpy(pc.ends_with(texts, ".0"))
    return _hash_texts(letters, bounds[:-1] - bounds[0], sizes)


def _hash_texts(data: NDArray[np.uint8], starts: Any, sizes: Any) -> Hashes:
    """Take each text eight bytes at a time, as `hash_sql` does."""
    padded = np.append(data, np.zeros(8, np.uint8))
    words = np.ndarray(len(data) + 1, ">u8", padded, strides=(1,))
    hashes = np.zeros(len(starts), np.uint64)
    for done in range(0, int(sizes.max(initial=0)), 8):
        rows = slice(None) if sizes.min() > done else np.flatnonzero(sizes > done)
        spare = 8 * np.maximum(done + 8 - sizes[rows], 0).astype(np.uint64)
        hashes[rows] = _xxhash64(hashes[rows] ^ (words[starts[rows] + done] >> spare))
    return hashes


def _xxhash64(numbers: Hashes) -> Hashes:
    """This is Spark's function of that name on a BIGINT, which neither numpy nor Arrow has."""

    def rotated(bits: Hashes, by: int) -> Hashes:
        return np.asarray(bits << by | bits >> (64 - by))

    first, second, third, fourth, start = _PRIMES
    mixed = rotated(rotated(numbers * second, 31) * first ^ start, 27) * first + fourth
    for shift, factor in ((33, second), (29, third)):
        mixed ^= mixed >> shift
        mixed *= factor
    return np.asarray(mixed ^ mixed >> 32)


def hash_sql(text: str) -> str:
    """Write `hash_ids` in Spark's SQL. It is NULL where the text is."""
    digits = f"hex(regexp_replace({text}, '^0+|[.]0$', ''))"
    words = f"regexp_extract_all({digits}, '.{{1,16}}', 0)"
    step = "xxhash64(hash ^ CAST(conv(word, 16, -10) AS BIGINT))"
    return f"aggregate({words}, 0L, (hash, word) -> {step})"


class Ids:
    """This counts the different ids among the batches, while they fit in memory."""

    def __init__(self) -> None:
        self._held: list[Hashes] = []
        self._too_many = False

    def add(self, hashes: Hashes) -> None:
        if self._too_many:
            return
        self._held.append(hashes)
        if sum(map(len, self._held[1:])) > _MOST_IDS // 2:
            is_new = self._sort()
            self._too_many = bool(np.count_nonzero(is_new) > _MOST_IDS)
            self._held = [] if self._too_many else [self._held[0][is_new]]

    def count(self) -> int | None:
        return None if self._too_many else int(np.count_nonzero(self._sort()))

    def _sort(self) -> Bools:
        """Join the batches in order, and say which ids differ from the one before."""
        self._held = [hashes := np.concatenate(self._held)]
        hashes.sort()
        return np.append(True, hashes[1:] != hashes[:-1])


def with_replicates(tally: Tally, replicated: Tally, people: int | None) -> Tally:
    """Give each level its replicates, from a tally of the same rows `by_replicate`."""
    packed, apart = tally.packed, replicated.packed
    at, keys = replicated.layout.categories.index(REPLICATE), apart.key_codes
    ladder = keys.distinct([column for column in range(len(keys.names)) if column != at])[1]
    ladder, level = ladder[apart.owners], np.empty(len(apart.levels), np.intp)
    entries = np.split(stable_order(ladder), np.bincount(ladder).cumsum()[:-1])
    for own, start, length in zip(entries, packed.starts, packed.lengths, strict=True):
        scores = packed.levels.score[start : start + length]
        level[own] = start + scores.searchsorted(apart.levels.score[own], "right") - 1
    numbers = np.array([int(name or 0) for name in keys.names[at]], np.uint8)
    sums = apart.levels.with_blank_row().sums
    found = Replicates(
        level,
        numbers[keys.codes[at]][apart.owners],
        {key: sums[key] for key, _, _ in sums_of(tally.layout, binned=False)},
    )
    rows = tally.rows
    repeated = tally.layout.count is not None or people != rows.used + sum(rows.dropped.values())
    return replace(
        tally,
        ladders=replace(packed, levels=packed.levels.with_replicates(found.moved(level))),
        rows=replace(rows, repeated=repeated, ids=people),
    )
