"""A TOML file of options, under their names in Python. A table such as [audit] is one command's."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from faircut.core.errors import InputError, unknown_name
from faircut.core.files import PathLike
from faircut.options.declaration import Option, Section

_OF_THE_CALL = ("config", "save_config")


def read_config(path: PathLike, command: str, options: Sequence[Option]) -> list[dict[str, object]]:
    """Return the command's own table, and then the keys above the tables that it takes."""
    keys: dict[str, list[str]] = {}
    for option in options:
        for taker in option.commands if option.name not in _OF_THE_CALL else ():
            keys.setdefault(taker, ["data"]).append(option.name)
    every = [*dict.fromkeys(name for names in keys.values() for name in names)]
    try:
        content = tomllib.loads(Path(path).read_text("utf-8-sig"))
        for key, value in content.items():
            if key in keys and not isinstance(value, dict):
                raise InputError("{key} is a command, so it heads a table: [{key}].", key=key)
            if key in keys:
                if unknown := [name for name in value if name not in keys[key]]:
                    raise unknown_name(f"option of {key} called", unknown[0], keys[key])
            elif key not in every:
                raise unknown_name("option", key, [*every, *keys])
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "message", None) or f"{getattr(error, 'strerror', None) or error}."
        raise InputError("Cannot use {file}: {cause}", file=path, cause=cause) from None
    return [
        _with_paths(
            {name: layer[name] for name in keys[command] if name in layer},
            options,
            lambda name: os.path.join(os.path.dirname(path), os.path.expanduser(name)),
        )
        for layer in (content.get(command, {}), content)
    ]


def config_text(
    path: PathLike, command: str, values: Mapping[str, object], options: Sequence[Option]
) -> str:
    """What another command would take in another sense goes in this command's own table."""

    def from_its_folder(name: str) -> str:
        if os.path.isabs(name) or not Path(path).parent.name:
            return name
        return Path(os.path.relpath(os.path.realpath(name), Path(path).parent.resolve())).as_posix()

    own = {
        option.name
        for option in options
        if command in option.commands
        and (option.section == Section.OUTPUT or option.name != option.attribute)
    }
    lines = {
        name: f"{name} = {_written(value)}\n"
        for name, value in _with_paths(values, options, from_its_folder).items()
        if name not in _OF_THE_CALL
    }
    shared = "".join(line for name, line in lines.items() if name not in own)
    table = "".join(line for name, line in lines.items() if name in own)
    return f"{shared}\n[{command}]\n{table}" if table else shared


def _with_paths(
    values: Mapping[str, object], options: Sequence[Option], moved: Callable[[str], str]
) -> dict[str, object]:
    def path(value: object) -> object:
        if isinstance(value, list):
            return list(map(path, value))
        return moved(value) if isinstance(value, str) and value not in ("", "-") else value

    paths = {"data", *(option.name for option in options if option.placeholder in ("FILE", "DATA"))}
    return {name: path(value) if name in paths else value for name, value in values.items()}


def _written(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, dict):
        pairs = (f"{_written(key)} = {_written(part)}" for key, part in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, str) and re.fullmatch("[^']*[\"\\\\][^']*", value) and value.isprintable():
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
