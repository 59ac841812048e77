"""Apply a policy to files, and write one file with the decisions after each row's own cells."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec

from faircut.applying.arrow import refuse_arrow_types, write_with_arrow
from faircut.applying.output import OutputFile, select_list, shared_header
from faircut.applying.parquet import check_types, decided_sql
from faircut.applying.request import BatchDecider, Request
from faircut.applying.text import TextStyle, style_of, write_text
from faircut.core.errors import InputError
from faircut.core.files import PathLike, written_whole
from faircut.read.formats.dataset import Dataset, DatasetPart
from faircut.read.formats.delimited import csv_sql
from faircut.read.formats.files import list_files, unchanged
from faircut.read.formats.json_files import JsonFile
from faircut.read.formats.parquet import Parquet
from faircut.read.formats.table import InputTable
from faircut.read.formulas import open_parts
from faircut.read.options import ReadOptions
from faircut.read.source import input_paths
from faircut.read.workspace import Workspace, engine_errors

_ADDED_TYPES = ("INTEGER", "DOUBLE")


def apply_to_files(
    request: Request, paths: Sequence[PathLike], out: PathLike, options: ReadOptions
) -> dict[str, int]:
    output = OutputFile.named(out)
    with (
        closing(Workspace()) as workspace,
        written_whole(out, input_paths(paths)) as partial,
        unchanged(paths, options.stamps),
    ):
        request, parts = _open_parts(request, paths, options, workspace)
        dataset = Dataset(parts, options, workspace, request.book.file.missing)
        decider = BatchDecider(request, dataset.notation)
        typed = [isinstance(part.table, Parquet) for part in dataset.parts]
        if any(typed) and not all(typed):
            raise InputError(
                "Parquet files and text files cannot share one output and keep their cells as "
                "they are. Apply the policy to each kind apart."
            )
        if not any(typed) and not output.parquet:
            write_text(dataset, decider, partial, style_of(dataset.parts[0].table, output))
            return decider.counts
        if any(typed):
            check_types(parts)
        if any(typed) and output.parquet and find_spec("pyarrow"):
            write_with_arrow(dataset, shared_header(parts)[1], decider, partial)
            return decider.counts
        with engine_errors(dataset.name):
            workspace.allow_for(columns=len(parts[0].header))
            for part in parts:
                _refuse_lost_types(part.table, output, workspace)
            query = (decided_sql if any(typed) else _text_sql)(dataset, decider)
            with dataset.reporting():
                output.copy(workspace.connection.sql(query), partial)
    return decider.counts


def _open_parts(
    request: Request, paths: Sequence[PathLike], options: ReadOptions, workspace: Workspace
) -> tuple[Request, list[DatasetPart]]:
    """Open the files. The first one settles whether the score is a column or a formula."""
    files = list_files(paths, workspace)
    for file in files:
        if file.is_tally:
            raise InputError("{file} is a tally, which holds no rows to decide.", file=file.name)
    options = replace(options, numbers=request.numbers)
    parts = open_parts(files, request.needed, request.needed[:1], options, workspace)
    request = request.for_header(parts[0].header)
    for part in parts:
        if isinstance(part.table, JsonFile):
            part.table.find_every_key()
        part.find(request.needed)
        request.refuse_name_clash(part.header)
    return request, parts


def _refuse_lost_types(table: InputTable, output: OutputFile, workspace: Workspace) -> None:
    """Refuse a file that DuckDB would not copy faithfully."""
    if not isinstance(table, Parquet):
        return
    if table.rounded:
        raise InputError(
            "{file}: {column!r} is a decimal of over 38 digits, which cannot be copied exactly. "
            "Install 'faircut[arrow]', and write Parquet.",
            file=table.name,
            column=table.rounded[0],
        )
    if output.parquet:
        refuse_arrow_types(table, workspace)


def _text_sql(dataset: Dataset, decider: BatchDecider) -> str:
    """Select every cell as text, because a guessed type would lose leading zeros."""
    header, _ = shared_header(dataset.parts)
    names = [*header, *decider.request.added]
    columns = [f"t.c{at}" for at in range(len(header))]
    kinds = enumerate(_ADDED_TYPES[: len(decider.request.added)], len(header))
    selected = select_list([*columns, *(f"CAST(t.c{at} AS {it})" for at, it in kinds)], names)
    path = dataset.workspace.new_path()
    write_text(dataset, decider, path, TextStyle(verbatim=False, newline="\r\n"))
    return f"SELECT {selected} FROM {csv_sql(path, len(names))} AS t"
