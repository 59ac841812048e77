"""Where a result came from: its inputs, its options, and the command that makes it again."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np

from faircut.api.source import are_values
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.files import PathLike, written_whole
from faircut.core.messages import Message
from faircut.options.config import config_text
from faircut.options.declaration import Option, Section, is_array, several
from faircut.options.settings import Settings, all_options, declared_for, options_of
from faircut.read.formats.files import File, Stamps, folder_files, path_of, unchanged
from faircut.read.source import describe, given_paths, input_paths
from faircut.schema.impact import InputFile
from faircut.schema.report_data import Provenance

# Follows the name of the data in a report: the demo says there that its loans are synthetic.
data_remark: ContextVar[str] = ContextVar("data_remark", default="")
_INPUTS = ("data", "policy", "validate", "join")


@dataclass(frozen=True)
class Origin:
    provenance: Provenance
    # The files that no output may replace.
    inputs: tuple[Path, ...]
    command: str
    config: dict[str, object]  # These are the options, as `--save-config` writes them.
    observed: bool = False  # Verdicts go by the observed values, on the page as in the terminal.


def origin_of(settings: Settings) -> Origin:
    """It holds no rows and no absolute path, since it is printed in a report that is passed on."""
    files = {role: input_paths(getattr(settings, role)) for role in _INPUTS}
    paths = [path for listed in files.values() for path in listed]
    relative = dict(zip(paths, _relative_names(paths), strict=True))
    names = {role: [relative[path] for path in listed] for role, listed in files.items()}
    # An option that has its default is kept too, since it may overrule a policy or another option.
    given = [
        option
        for option in options_of(settings.command)
        if option.name in settings.as_written
        and option.name != "config"  # Its options are listed one by one.
        and (option.in_python or option.section != Section.OUTPUT)
    ]
    options = _shown_options(settings, given, names)
    # A command that lacked a file or an option would give other figures.
    from_files = 0 < len(names["data"]) == len(several(settings.data))
    is_whole = (
        from_files
        and (settings.join is None or len(names["join"]) == 1)
        and len(names["validate"]) == len(several(settings.validate))
        and all(_plain(settings.as_written[option.name]) is not None for option in given)
    )
    command = shlex.join(["faircut", settings.command, *names["data"], *_arguments(options)])
    name = "arrays" if settings.data is None else describe(settings.data)
    if from_files and len({path.name for path in files["data"]}) < len(files["data"]) < 4:
        name = ", ".join(names["data"])
    provenance = Provenance(name + data_remark.get(), options, command if is_whole else None)
    inputs = tuple(path.absolute() for path in [*paths, *input_paths(settings.config)])
    return Origin(provenance, inputs, settings.command, config_of(settings), settings.observed)


def _shown_options(
    settings: Settings, given: Sequence[Option], files: Mapping[str, list[str]]
) -> dict[str, object]:
    options: dict[str, object] = {}
    for option in given:
        plain = _plain(_without_rows(option, settings))
        if plain not in (None, [], {}) and (plain is not False or option.placeholder):
            options[option.name] = plain
    if files["policy"]:
        options["policy"] = files["policy"][0]
    if settings.validate is not None:
        options["validate"] = files["validate"] or "a frame"
    if settings.join is not None:
        options["join"] = files["join"][0] if len(files["join"]) == 1 else "a frame"
    for name in options.keys() & {"tiers", "stages"}:
        options[name] = ",".join(map(_csv_cell, getattr(settings, name)))
    if isinstance(edges := settings.bands, tuple):  # One edge needs a comma after it.
        options["bands"] = ",".join(map(repr, edges)) + ("," if len(edges) == 1 else "")
    return options


def config_of(settings: Settings) -> dict[str, object]:
    """Data in memory are left out. Any other option that a file cannot hold is None."""
    config: dict[str, object] = {}
    for name, value in settings.as_written.items():
        option = declared_for(settings.command).get(name)
        if option is None or option.placeholder in ("FILE", "DATA"):
            paths = [os.fspath(path) for path in given_paths(value)]
            whole = paths and len(paths) == len(several(value))
            config[name] = (paths[0] if len(paths) == 1 else paths) if whole else None
        elif isinstance(checked := settings.checked.get(name), int | float):
            config[name] = checked
        else:
            config[name] = _plain(_without_rows(option, settings))
    return {name: value for name, value in config.items() if name != "data" or value}


def write_config(
    path: PathLike, command: str, config: Mapping[str, object], inputs: Sequence[Path] = ()
) -> None:
    for name, value in config.items():
        if value is None:
            raise InputError("{name:option} is held in memory, so no file can name it.", name=name)
    with written_whole(path, inputs) as partial:
        text = config_text(path, command, config, all_options())
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def _relative_names(paths: Sequence[Path]) -> list[str]:
    """Name the files from one folder: the current one or, if some lie elsewhere, their own."""
    full, here = [Path(os.path.abspath(path)) for path in paths], Path.cwd()
    named_in_full = [path for given, path in zip(paths, full, strict=True) if given.is_absolute()]
    if not named_in_full:
        names = list(paths)
    elif here.parent != here and all(path.is_relative_to(here) for path in full):
        names = [path.relative_to(here) for path in full]
    else:
        names = _from_shared_folder(full)
    return [("./" if str(name).startswith("-") else "") + name.as_posix() for name in names]


def _from_shared_folder(paths: Sequence[Path]) -> list[Path]:
    """Files that share only the root get the fewest folders that tell them apart."""
    for folder in list(paths[0].parents)[:-1]:
        if all(path.is_relative_to(folder) for path in paths):
            return [path.relative_to(folder) for path in paths]
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        names = [Path(*path.parts[1:][-depth:]) for path in paths]
        if len(set(names)) == len(set(paths)):
            break
    return names


def _without_rows(option: Option, settings: Settings) -> object:
    value = settings.as_written[option.name]
    if option.placeholder == "COLUMN" and option.check is None and are_values(value, settings.data):
        return None
    if option.name == "membership":
        pairs = (settings.membership or {}).items()
        return None if any(are_values(of, settings.data) for _, of in pairs) else value
    if option.name in ("payoff", "cost") and isinstance(value, Mapping):
        return {cell: "an array" if is_array(part) else part for cell, part in value.items()}
    return value


def _plain(value: object) -> object:
    """An option as plain values; None for one that is not, such as a Policy."""
    if isinstance(value, np.floating | Decimal | Fraction):
        return float(value) if isinstance(value, Fraction) else float(str(value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return Path(value).name
    if isinstance(value, Mapping):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | set | range | np.ndarray):
        return [_plain(part) for part in value]
    return None


def _csv_cell(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text


def _arguments(options: Mapping[str, object]) -> Iterator[str]:
    switches = {option.name for option in all_options() if not option.placeholder}
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True and name in switches:
            yield flag
            continue
        if isinstance(value, Mapping):
            value = [f"{key}={','.join(map(str, several(part)))}" for key, part in value.items()]
        for part in several(value):
            yield from (flag, str(part))


def checksums(data: object, stamps: Stamps) -> list[InputFile]:
    """Names hold no folders above those that were given, since the result gets passed on."""
    paths = given_paths(data)
    with unchanged(paths, stamps):
        found = [checksum for path in paths for checksum in _of_path(os.fspath(path))]
    items = data if isinstance(data, list | tuple) else []
    in_memory = [item for item in items if isinstance(item, Tally)] if paths else [data]
    reason = Message("it is not a file")
    return found + [
        InputFile(name=describe(held), sha256=None, reason=reason) for held in in_memory
    ]


def _of_path(given: str) -> list[InputFile]:
    path = path_of(given)
    if given == "-" or not (path.is_dir() or path.is_file()):
        reason = Message("it is a stream, not a file")
        return [InputFile(name=describe(given), sha256=None, reason=reason)]
    files = folder_files(path) if path.is_dir() else [File(path, path.name)]
    return [InputFile(name=file.name, sha256=file.sha256()) for file in files]
