"""Read JSON Lines and JSON arrays, in which each object is a row and a missing key is blank."""

import json
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from faircut.core.errors import InputError
from faircut.core.spelling import plain_name
from faircut.read.formats.table import EmptyFile, Record, TextFile
from faircut.read.limits import JSON_ARRAY_CHARACTERS, MOST_COLUMNS
from faircut.values.cells import shorten

_NOT_A_JSON_OBJECT = (
    "{place}: {row!r} is not a JSON object. A table is an array of objects, or has one whole "
    "object on each line."
)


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

    def __init__(self, path: Path, name: str, encoding: str | None, wanted: Sequence[str]) -> None:
        super().__init__(path, name, encoding)
        self.header = []
        self.nested: list[str] = []
        self._keys: set[str] = set()
        self._wanted: set[str] = set()
        known, missing = 0, set(map(plain_name, wanted))
        self._paths = [name for name in missing if "." in name]
        for _ in self._objects():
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
                file=name,
            )
        if not self.header:
            raise EmptyFile.named(name)
        self._wanted = set(map(plain_name, wanted)) - missing

    def _parsed(self) -> Iterator[tuple[int, dict[str, object]]]:
        raise NotImplementedError

    def find_every_key(self) -> None:
        deque(self._objects(), maxlen=0)

    def all_records(self) -> Iterator[Record]:
        return ((line, list(map(found.get, self.header))) for line, found in self._objects())

    def _objects(self) -> Iterator[tuple[int, dict[str, object]]]:
        for line, found in self._parsed():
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
    def _parsed(self) -> Iterator[tuple[int, dict[str, object]]]:
        for line, text in enumerate(self.lines(), 1):
            if text.isspace():
                continue
            try:
                found = json.loads(text)
            except (ValueError, RecursionError):
                found = None
            if not isinstance(found, dict):
                row = shorten(text.strip())
                raise InputError(_NOT_A_JSON_OBJECT, place=self.at_line(line), row=row)
            yield line, found


class JsonArray(JsonFile):
    unit = "object"

    @cached_property
    def _items(self) -> list[Any]:
        text = self.start(JSON_ARRAY_CHARACTERS + 2)
        if len(text) > JSON_ARRAY_CHARACTERS:
            limit = JSON_ARRAY_CHARACTERS
            raise InputError(
                "{file} is beyond the limit for a JSON array of {limit:,} characters. Save it as "
                "JSON Lines, which has no limit.",
                file=self.name,
                limit=limit,
            )
        try:
            return list(json.loads(text))
        except (ValueError, RecursionError) as error:
            raise InputError(
                "{file} is not valid JSON: {reason}.", file=self.name, reason=str(error)
            ) from None

    def _parsed(self) -> Iterator[tuple[int, dict[str, object]]]:
        for number, found in enumerate(self._items, 1):
            if not isinstance(found, dict):
                row = shorten(json.dumps(found, ensure_ascii=False))
                raise InputError(_NOT_A_JSON_OBJECT, place=self.at_line(number), row=row)
            yield number, found
