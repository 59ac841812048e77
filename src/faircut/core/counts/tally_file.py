"""The saved tally: a line that names the format, then one zlib stream of JSON and numbers."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import fields
from itertools import pairwise
from pathlib import Path
from typing import IO, Annotated, Any, NamedTuple

import msgspec
import numpy as np

from faircut.core.arrays import Floats
from faircut.core.counts.ladder import (
    BLANK,
    FEWEST_PEOPLE,
    PEOPLE,
    ROWS,
    WEIGHT_SQUARED,
    Ladder,
    money_key,
    money_squared_key,
)
from faircut.core.counts.layout import Filtered, Joined, Key, Layout, Remainder, RowCounts
from faircut.core.counts.replicates import REPLICATES, Replicates
from faircut.core.counts.standing import STANDING, STANDINGS
from faircut.core.counts.sums import sums_of
from faircut.core.errors import InputError
from faircut.core.files import PathLike, written_whole
from faircut.core.membership import ANY_GROUP, MOST_COLUMNS, Membership
from faircut.core.messages import Message, coded
from faircut.core.migrations import TALLY_FORMAT, ends_of_scores, upgraded_tally
from faircut.core.money import LARGEST_AMOUNT

MAGIC = b"faircut tally "
MOST_NUMBERS = 100_000_000
MOST_HEADER_BYTES = 20_000_000
MOST_LADDERS = 50_000

_Count = Annotated[int, msgspec.Meta(ge=0)]
_People = Annotated[float, msgspec.Meta(ge=0)]
_ROW_COUNTS = {field.name for field in fields(RowCounts)} - {"people"}  # The ladders give those.


class StoredTally(NamedTuple):
    """The fields of a Tally, in their order."""

    layout: Layout
    ladders: Mapping[tuple[Key, Key], Ladder]
    rows: RowCounts
    spellings: Mapping[str, Mapping[str, float]]
    float32: bool
    notes: tuple[Message, ...]
    remainder: Remainder


class _Entry(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    group: tuple[str | None, ...]
    stratum: tuple[str | None, ...]
    levels: Annotated[int, msgspec.Meta(ge=1)]
    binned: bool
    blanks: bool = False
    replicates: _Count = 0  # So many entries of its replicates follow the ladder.

    @classmethod
    def of(cls, key: tuple[Key, Key], ladder: Ladder) -> "_Entry":
        replicates = len(ladder.replicates.level) if ladder.replicates else 0
        return cls(*key, len(ladder), ladder.top is not None, ladder.has_blanks, replicates)

    @property
    def rows(self) -> int:
        """The rows of each sum."""
        return BLANK + self.blanks


class _Header(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    layout: Layout
    used: _Count
    unknown_group: _Count
    dropped: dict[str, _Count]
    spellings: dict[str, dict[str, _People]]
    float32: bool
    notes: tuple[str, ...]
    ladders: Annotated[list[_Entry], msgspec.Meta(min_length=1, max_length=MOST_LADDERS)]
    people_dropped: dict[str, _People] = {}
    remainder: Remainder | None = None
    note_codes: list[Any] = []  # One for each of `notes`: its code and values, or None.
    where: Filtered | None = None
    join: Joined | None = None
    repeated: bool = False
    ids: _Count | None = None

    def sums(self, *, binned: bool) -> list[str]:
        """The keys of a ladder's sums, in the order in which they are stored."""
        return [declared.key for declared in sums_of(self.layout, binned=binned)]

    def numbers(self) -> int:
        return sum(
            entry.levels * (1 + entry.binned + entry.rows * len(self.sums(binned=entry.binned)))
            + entry.replicates * (2 + (BLANK + 1) * len(self.sums(binned=False)))
            for entry in self.ladders
        )


def write_tally(tally: StoredTally, path: PathLike) -> None:
    ladders = list(tally.ladders.items())
    header = _Header(
        layout=tally.layout,
        spellings={column: dict(people) for column, people in tally.spellings.items()},
        float32=tally.float32,
        notes=tuple(map(str, tally.notes)),
        note_codes=list(map(coded, tally.notes)),
        ladders=[_Entry.of(key, ladder) for key, ladder in ladders],
        remainder=None if tally.remainder == Remainder() else tally.remainder,
        **{name: value for name, value in vars(tally.rows).items() if name in _ROW_COUNTS},
    )
    text = msgspec.json.encode(header, order="deterministic")
    is_long = len(text) > MOST_HEADER_BYTES or len(ladders) > MOST_LADDERS
    if is_long or header.numbers() > MOST_NUMBERS:
        raise _too_large("This tally")
    packer = zlib.compressobj(1)
    with written_whole(path) as partial, partial.open("wb") as file:
        file.write(b"%b%d\n" % (MAGIC, TALLY_FORMAT))
        file.write(packer.compress(len(text).to_bytes(4, "little") + text))
        for entry, (_, ladder) in zip(header.ladders, ladders, strict=True):
            rows: list[Any] = [ladder.score, ladder.highest] if entry.binned else [ladder.score]
            rows += [row for key in header.sums(binned=entry.binned) for row in ladder.sums[key]]
            if found := ladder.replicates:
                rows += [found.level, found.replicate]
                rows += [row for key in header.sums(binned=False) for row in found.sums[key]]
            for values in rows:
                # Bytes are grouped by their position in the number, which compresses far better.
                planes = np.ascontiguousarray(values, dtype="<f8").view(np.uint8).reshape(-1, 8).T
                file.write(packer.compress(planes.tobytes()))
        file.write(packer.flush())


def _too_large(name: str) -> InputError:
    return InputError(
        "{source} is beyond the limits of a tally file: {numbers:,} numbers, {ladders:,} groups "
        "within strata, and {megabytes} MB of names. Round the scores, or count fewer columns.",
        source=name,
        numbers=MOST_NUMBERS,
        ladders=MOST_LADDERS,
        megabytes=MOST_HEADER_BYTES // 10**6,
    )


class _Damaged(Exception):
    pass


class _Unpacker:
    """Unpacks no more than is asked for, so a small file cannot fill the memory unannounced."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._stream = file, zlib.decompressobj()

    def _next(self, most: int) -> bytes:
        packed = self._stream.unconsumed_tail or self._file.read(1 << 16)
        piece = self._stream.decompress(packed, most)
        if not piece and not packed and not self._stream.eof:
            raise _Damaged("it is cut short")
        return piece

    def read(self, size: int) -> bytearray:
        found = bytearray()
        while len(found) < size:
            if self._stream.eof:
                raise _Damaged("it is cut short")
            found += self._next(size - len(found))
        return found

    def floats(self, levels: int, rows: int) -> Floats:
        values = np.empty((rows, levels), dtype="<f8")
        for row in values:
            planes = np.frombuffer(self.read(8 * levels), np.uint8).reshape(8, levels)
            row.view(np.uint8).reshape(levels, 8)[:] = planes.T
            if not np.isfinite(row).all():
                raise _Damaged("a number is not finite")
        return values.astype(np.float64, copy=False)

    def finish(self) -> None:
        """Reaching the end of the stream is what verifies its checksum."""
        extra = b""
        while not self._stream.eof and not extra:
            extra = self._next(1)
        if extra or self._stream.unused_data or self._file.read(1):
            raise _Damaged("something follows its end")


def read_stored_tally(path: Path, name: str) -> StoredTally:
    try:
        with path.open("rb") as file:
            version = re.fullmatch(MAGIC + rb"([1-9][0-9]{0,8})\n", file.readline(32))
            if version is None:
                raise _Damaged("its first line names no format")
            if int(version[1]) > TALLY_FORMAT:
                raise InputError(
                    "{source} is a tally of format {found}, which is newer than this faircut "
                    "reads ({known}). Upgrade faircut.",
                    source=name,
                    found=int(version[1]),
                    known=TALLY_FORMAT,
                )
            return _unpack(_Unpacker(file), name, int(version[1]))
    except (_Damaged, zlib.error, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        reason = "its contents cannot be unpacked" if isinstance(error, zlib.error) else error
        raise InputError(
            "{source} is a damaged tally: {reason}. Count the data again.",
            source=name,
            reason=reason,
        ) from None


def _unpack(stream: _Unpacker, name: str, version: int) -> StoredTally:
    size = int.from_bytes(stream.read(4), "little")
    if size > MOST_HEADER_BYTES:
        raise _too_large(name)
    header = msgspec.json.decode(stream.read(size), type=_Header)
    if version < TALLY_FORMAT:
        header = msgspec.convert(upgraded_tally(msgspec.to_builtins(header), version), _Header)
    _require(len(header.layout.money) < 100, "it names too many money columns")
    _check_membership(header)
    if header.numbers() > MOST_NUMBERS:
        raise _too_large(name)
    _check_header(header)
    ladders = {}
    for entry in header.ladders:
        score, *top = stream.floats(entry.levels, 1 + entry.binned)
        highest = top[0] if top else score
        ascending = (score <= highest).all() and (highest[:-1] < score[1:]).all()
        _require(ascending, "its scores are out of order")
        if header.layout.decision is not None:
            _require(not top and np.isin(score, (0, 1)).all(), "a decision is neither 0 nor 1")
        keys = header.sums(binned=entry.binned)
        sums = {key: stream.floats(entry.levels, entry.rows) for key in keys}
        _check_sums(sums, header.layout)
        _require(bool(entry.replicates) == bool(header.layout.id), "its replicates do not match")
        found = _replicates(stream, header, entry, sums[PEOPLE]) if entry.replicates else None
        ladders[entry.group, entry.stratum] = Ladder(score, sums, highest if top else None, found)
    stream.finish()
    _require(len(ladders) == len(header.ladders), "a group is listed twice")
    rows = RowCounts(**{name: getattr(header, name) for name in _ROW_COUNTS})
    notes = tuple(map(_restored, header.notes, header.note_codes))
    parts = header.layout, ladders, rows, header.spellings, header.float32, notes
    remainder = header.remainder or Remainder()
    if version < TALLY_FORMAT:
        ends = ends_of_scores(header.layout, ladders.values()) | remainder.ends
        remainder = msgspec.structs.replace(remainder, ends=ends)
    return StoredTally(*parts, remainder)


def _replicates(stream: _Unpacker, header: _Header, entry: _Entry, people: Floats) -> Replicates:
    level, replicate = places = stream.floats(entry.replicates, 2)
    inside = places.min() >= 0 and level[-1] < entry.levels and replicate.max() < REPLICATES
    _require(inside and (np.diff(level) >= 0).all(), "its replicates are out of order")
    sums = {key: stream.floats(entry.replicates, BLANK + 1) for key in header.sums(binned=False)}
    _check_sums(sums, header.layout)
    _require(np.isclose(sums[PEOPLE].sum(), people.sum(), atol=0), "its replicates do not match")
    return Replicates(level.astype(np.intp), replicate.astype(np.uint8), sums)


def _restored(text: str, stored: object) -> Message:
    match stored:
        case {"code": str(code), "values": dict(values)}:
            return Message.stored(text, code, values)
    return Message.stored(text, "text", {"text": text})


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise _Damaged(fault)


def _check_membership(header: _Header) -> None:
    layout = header.layout
    for name, columns in layout.membership.items():
        _require(len(layout.membership) == 1 and name in layout.group, "a membership is no group")
        _require(len(set(columns)) == len(columns) <= MOST_COLUMNS, "a membership is absurd")
        at = layout.group.index(name)
        values = {value for entry in header.ladders for value in entry.group[at : at + 1]}
        rest = Membership(name, columns).rest
        _require(values <= {ANY_GROUP, rest, None}, "a group does not match the columns")


def _check_header(header: _Header) -> None:
    layout = header.layout
    _require((layout.score is None) != (layout.decision is None), "it needs a score or a decision")
    _require(header.unknown_group <= header.used, "it has more unknown rows than rows")
    for columns in (layout.group, layout.given, layout.segment, layout.period, layout.money):
        _require(len(set(columns)) == len(columns), "a column is listed twice")
    for edges in layout.bins.values():
        _require(edges and all(a < b for a, b in pairwise(edges)), "its bins are out of order")
    shape = len(layout.group), len(layout.splits)
    fits = all((len(entry.group), len(entry.stratum)) == shape for entry in header.ladders)
    remainder = header.remainder or Remainder()
    groups = [
        *remainder.empty_groups,
        *(group for group, _ in remainder.dropped_unknown + remainder.ignored),
        *(group for group, _, _ in remainder.dropped_in_periods),
    ]
    fits = fits and all(len(group) == len(layout.group) for group in groups)
    _require(fits, "a group does not match the columns")
    if layout.fixed:
        at = layout.splits.index(STANDING)
        known = all(entry.stratum[at] in STANDINGS for entry in header.ladders)
        _require(known and layout.score, "some people have no standing under its rules")
    if layout.period or layout.every:
        dated = len(layout.period) == 1 and all(entry.stratum[-1] for entry in header.ladders)
        _require(dated, "some people have no period")
    _require(all(people >= 0 for _, people in remainder.dropped_unknown), "a count is negative")
    if any(entry.blanks for entry in header.ladders):
        described = set(remainder.blank_amounts) == set(layout.money)
        _require(described, "the amounts of its blank outcomes are not described")
    _require(len(header.note_codes) == len(header.notes), "its notes do not match their codes")


def _check_sums(sums: dict[str, Floats], layout: Layout) -> None:
    people = sums[PEOPLE]
    _require(people.min() >= 0 and people.max() < 1e30, "a count is negative or absurd")
    _require(((people == 0) | (people >= FEWEST_PEOPLE)).all(), "a count is absurdly small")
    _require(people.any(axis=0).all(), "a score has no people")
    _require(layout.label is not None or not people[1:].any(), "it has outcomes but no label")
    for key in map(money_key, layout.money):
        _require((abs(sums[key]) <= 2 * LARGEST_AMOUNT * people).all(), "an amount is absurd")
    for key, _, power in layout.share_sums:
        most = 2 * sums[(ROWS, PEOPLE, WEIGHT_SQUARED)[power]]
        _require(((sums[key] >= 0) & (sums[key] <= most)).all(), "a sum of shares is absurd")
    for key in (ROWS, WEIGHT_SQUARED, *map(money_squared_key, layout.money)):
        _require(key not in sums or sums[key].min() >= 0, "a sum of squares is negative")
