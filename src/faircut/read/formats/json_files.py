"""Read JSON Lines and JSON arrays, in which each object is a row and a missing key is blank."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice, repeat
from typing import Any, TypeAlias

import msgspec
import numpy as np

from faircut.core.errors import InputError
from faircut.core.spelling import plain_name
from faircut.read import limits
from faircut.read.formats.files import File
from faircut.read.formats.table import (
    HEAD_ROWS,
    PYTHON_ROWS,
    Batch,
    EmptyFile,
    Record,
    TextFile,
    count_lines,
    next_block,
)
from faircut.read.limits import JSON_ARRAY_CHARACTERS, MOST_COLUMNS
from faircut.read.threads import map_ahead
from faircut.read.totals import may_be_empty_or_totals
from faircut.values.cells import shorten

_NOT_A_JSON_OBJECT = (
    "{place}: {row!r} is not a JSON object. A table is an array of objects, or has one whole "
    "object on each line."
)


Objects: TypeAlias = Iterable[tuple[int, dict[str, object]]]  # Each has its line or its number.
Number: TypeAlias = Callable[[str], object]  # This reads a number that is not whole.
_ARROW_TYPES = {str: "string", bool: "bool", int: "float64", float: "float64"}


class _Digits(str):
    """A number as it was written, since a float keeps only 17 digits."""

    __slots__ = ()


def _json_text(value: object) -> str:
    """Write a value as JSON, with the digits that it was read with."""
    if isinstance(value, list):
        return f"[{', '.join(map(_json_text, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_json_text(key)}: {_json_text(value[key])}' for key in value)}}}"
    return str(value) if type(value) in (int, _Digits) else json.dumps(value, ensure_ascii=False)


def _written(cells: list[Any]) -> list[str]:
    if set(map(type, cells)) <= {str, _Digits, int}:
        return list(map(str, cells))
    return [
        cell if isinstance(cell, str) else "" if cell is None else _json_text(cell)
        for cell in cells
    ]


def nested_values(found: Mapping[Any, Any], paths: Sequence[str]) -> dict[str, object]:
    """Follow each path, such as `meta.lang`, that is not itself a key. Paths are plain names."""
    values: dict[str, object] = {}
    for key, value in found.items():
        if isinstance(value, Mapping):
            start = f"{plain_name(str(key))}."
            if rest := [path.removeprefix(start) for path in paths if path.startswith(start)]:
                inside = {name: value[name] for name in value if plain_name(str(name)) in rest}
                inside = nested_values(value, rest) | inside
                values |= {f"{key}.{name}": cell for name, cell in inside.items()}
    return {name: value for name, value in values.items() if name not in found}


class JsonFile(TextFile):
    """The header grows as new keys are met; `wanted` keys are looked for to the last object."""

    def __init__(self, file: File, encoding: str | None, wanted: Sequence[str]) -> None:
        super().__init__(file, encoding)
        self.header = []
        self.nested: list[str] = []
        self._keys: set[str] = set()
        self._wanted: set[str] = set()
        known, missing = 0, set(map(plain_name, wanted))
        self._paths = [name for name in missing if "." in name]
        for _ in self._with_keys(self._parsed()):
            missing -= set(map(plain_name, self.header[known:]))
            known = len(self.header)
            if not missing:
                break
        first = [found for _, found in islice(self._parsed(), 2)]
        kinds = {type(value) for found in first for value in found.values()}
        if len(first) == 1 and kinds in ({dict}, {list}) and not self.nested:
            raise InputError(
                "{file} is one JSON object, not an object for each row. From pandas, write it "
                "with orient='records'.",
                file=file.name,
            )
        if not self.header:
            raise EmptyFile.named(file.name)
        self._wanted = set(map(plain_name, wanted)) - missing

    def _parsed(self, number: Number = float) -> Objects:
        raise NotImplementedError

    def _chunks(self, number: Number) -> Iterator[tuple[Sequence[int], Sequence[Any]]]:
        """Yield the places of some objects, and those objects."""
        objects = iter(self._parsed(number))
        while chunk := list(islice(objects, PYTHON_ROWS)):
            yield [place for place, _ in chunk], [found for _, found in chunk]

    def find_every_key(self) -> None:
        for places, objects in self._chunks(float):
            self._rows(places, objects)

    def all_records(self) -> Iterator[Record]:
        for line, found in self._with_keys(self._parsed()):
            yield line, list(map(found.get, self.header))

    def _rows(self, places: Sequence[int], objects: Sequence[Any]) -> Sequence[Any]:
        """Note the keys of some objects, and leave out those that are totals."""
        if self._paths or not self._keys.issuperset(chain.from_iterable(objects)):
            objects = [found for _, found in self._with_keys(zip(places, objects, strict=True))]
        first = set(map(type, self._columns(objects, [0])[0]))
        if first <= {int, float, _Digits} and self._line_of_sums is None:
            return objects
        pairs = zip(places, objects, strict=True)
        return [row for line, row in pairs if not self.skips(line, list(map(row.get, self.header)))]

    def _columns(self, objects: Sequence[Any], positions: Iterable[int]) -> list[list[Any]]:
        return [list(map(dict.get, objects, repeat(self.header[at]))) for at in positions]

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        for chunk in self._chunks(float):
            if rows := self._rows(*chunk):
                yield self._columns(rows, positions)

    def copies(self, positions: Sequence[int]) -> Iterator[Batch]:
        from faircut.values import arrow

        for chunk in self._chunks(_Digits):
            if rows := self._rows(*chunk):
                cells = self._columns(rows, range(len(self.header)))
                read = [
                    [float(cell) if type(cell) is _Digits else cell for cell in cells[at]]
                    for at in positions
                ]
                yield Batch(read, [arrow.from_texts(_written(column)) for column in cells])

    def _with_keys(self, objects: Objects) -> Objects:
        for line, found in objects:
            if not found.keys() <= self._keys:
                self._add_keys(found, line)
            if self._paths and (inside := nested_values(found, self._paths)):
                self.nested += [key for key in inside if key not in self._keys]
                self._add_keys(inside, line)
                found = found | inside
            yield line, found

    def _add_keys(self, found: dict[str, object], line: int) -> None:
        for key in found:
            if key in self._keys:
                continue
            if plain_name(key) in self._wanted:
                raise InputError(
                    "{place}: the key {key!r} is spelt differently on earlier lines.",
                    place=self.at_line(line),
                    key=key,
                )
            if len(self.header) == MOST_COLUMNS:
                raise InputError(
                    "{file} has more keys than the limit of {limit:,}.",
                    file=self.name,
                    limit=MOST_COLUMNS,
                )
            self._keys.add(key)
            self.header.append(key)


class JsonLines(JsonFile):
    def _parsed(self, number: Number = float) -> Objects:
        return self._parsed_lines(self.lines(), 1, number)

    def _parsed_lines(self, lines: Iterable[str], first: int, number: Number) -> Objects:
        decode = json.JSONDecoder(parse_float=number).decode
        for line, text in enumerate(lines, first):
            if text.isspace():
                continue
            try:
                found = decode(text)
            except (ValueError, RecursionError):
                found = None
            if not isinstance(found, dict):
                row = shorten(text.strip())
                raise InputError(_NOT_A_JSON_OBJECT, place=self.at_line(line), row=row)
            yield line, found

    def _chunks(self, number: Number) -> Iterator[tuple[Sequence[int], Sequence[Any]]]:
        return (self._parsed_block(*block, number) for block in self._blocks())

    def _parsed_block(
        self, line: int, text: str, count: int | None, number: Number
    ) -> tuple[Sequence[int], Sequence[Any]]:
        """msgspec is quicker, but does not take empty lines or NaN, and names no line."""
        hook = None if number is float else number
        with suppress(msgspec.DecodeError, RecursionError):
            decode = msgspec.json.Decoder(dict, float_hook=hook).decode
            if count:
                return range(line, line + count), list(map(decode, text.split("\n")[:-1]))
        lines = self.checked_lines(io.StringIO(text, newline=""), line)
        chunk = list(self._parsed_lines(lines, line, number))
        return [place for place, _ in chunk], [found for _, found in chunk]

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        """Arrow reads the blocks whose values have the types of the first rows' values."""
        types = None if self.size <= limits.SMALL_BYTES else self._arrow_types({0, *positions})
        if types is None:
            yield from super().batches(positions)
            return

        def split(block: tuple[int, str, int | None]) -> tuple[Any, dict[int, Any] | None]:
            _, text, count = block
            return block, self._by_arrow(text, count, types) if count else None

        for (line, text, count), columns in map_ahead(split, self._blocks()):
            if columns is not None:
                yield [columns[at] for at in positions]
            elif rows := self._rows(*self._parsed_block(line, text, count, float)):
                yield self._columns(rows, positions)

    def _arrow_types(self, positions: Iterable[int]) -> dict[int, str] | None:
        head, types = [found for _, found in islice(self._parsed(), HEAD_ROWS)], {}
        for at in positions:
            key = self.header[at]
            kind = next((type(found[key]) for found in head if found.get(key) is not None), str)
            if kind not in _ARROW_TYPES or key in self.nested or not re.fullmatch("[ -~]*", key):
                return None
            types[at] = _ARROW_TYPES[kind]
        return types

    def _blocks(self) -> Iterator[tuple[int, str, int | None]]:
        """Yield each block after its first line, with the number of its lines if Arrow may try."""
        line = 1
        with self.decoded() as file:
            while text := next_block(file):
                text = text if text.endswith("\n") else text + "\n"
                count = count_lines(text.encode()) if len(text) <= limits.LONGEST_ROW else None
                yield line, text, count
                line += count or len(io.StringIO(text, newline="").readlines())

    def _by_arrow(self, text: str, lines: int, types: Mapping[int, str]) -> dict[int, Any] | None:
        """Return None for anything unusual, which Python then reads or refuses."""
        import pyarrow as pa
        from pyarrow import json as arrow_json

        from faircut.values import arrow

        data, keys = text.encode(), [self.header[at] for at in types]
        schema = pa.schema(zip(keys, types.values(), strict=True))
        try:
            table = arrow_json.read_json(
                pa.py_buffer(data),
                arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
            )
        except pa.ArrowInvalid:
            return None
        columns = dict(zip(types, table.columns, strict=True))
        if len(table) != lines:
            return None
        if self.totals != "keep" and may_be_empty_or_totals([columns[0]], totals=True):
            return None
        for key, column in zip(keys, table.columns, strict=True):
            if column.type == "float64" and (np.abs(arrow.to_numpy(column)) >= 2**53).any():
                return None
            spelling = r'(?i)"(\s*{}\s*)"\s*:'.format(r"\s+".join(map(re.escape, key.split())))
            if column.null_count and not set(re.findall(spelling, text)) <= {key}:
                return None
        return columns


class JsonArray(JsonFile):
    unit = "object"

    @cached_property
    def _items(self) -> list[Any]:
        return self._load(float)

    def _load(self, number: Number) -> list[Any]:
        text = self.start(JSON_ARRAY_CHARACTERS + 2)
        if len(text) > JSON_ARRAY_CHARACTERS:
            raise InputError(
                "{file} is beyond the limit for a JSON array of {limit:,} characters. Save it as "
                "JSON Lines, which has no limit.",
                file=self.name,
                limit=JSON_ARRAY_CHARACTERS,
            )
        try:
            return list(json.loads(text, parse_float=number))
        except (ValueError, RecursionError) as error:
            raise InputError(
                "{file} is not valid JSON: {reason}.", file=self.name, reason=str(error)
            ) from None

    def _parsed(self, number: Number = float) -> Objects:
        for place, found in enumerate(self._items if number is float else self._load(number), 1):
            if not isinstance(found, dict):
                row = shorten(json.dumps(found, ensure_ascii=False))
                raise InputError(_NOT_A_JSON_OBJECT, place=self.at_line(place), row=row)
            yield place, found
