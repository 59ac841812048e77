"""Apply a policy to files, and write one file with the decisions after each row's own cells."""

import codecs
import csv
import gzip
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from faircut.applying.request import REVIEW, Request
from faircut.core.errors import InputError
from faircut.core.files import PathLike, written_whole
from faircut.core.spelling import plain_name
from faircut.policy.decisions import count_without_rule
from faircut.read.chosen import ChosenRows
from faircut.read.columns import find_columns
from faircut.read.formats.dataset import STACKED, NamedBatch, Part
from faircut.read.formats.delimited import Delimited
from faircut.read.formats.files import list_files, unchanged
from faircut.read.formats.json_files import JsonFile
from faircut.read.options import ReadOptions
from faircut.read.source import given_paths, input_paths

_Output = TypeVar("_Output")
# These name kinds of table that `apply` does not write.
_UNWRITTEN_SUFFIXES = (
    *(".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".feather", ".arrow", ".orc"),
    *(".dta", ".sav", ".sas7bdat", ".xpt", ".zip", ".bz2", ".xz", ".zst"),
)


@dataclass(frozen=True)
class OutputFile:
    suffix: str
    compressed: bool

    @staticmethod
    def named(out: PathLike) -> "OutputFile":
        name = Path(out).name.lower()
        output = OutputFile(Path(name.removesuffix(".gz")).suffix, name.endswith(".gz"))
        if output.suffix in _UNWRITTEN_SUFFIXES or (output.parquet and output.compressed):
            raise InputError(
                "Cannot write {file}: apply writes .csv or .tsv, also with .gz, and .parquet.",
                file=out,
            )
        return output

    @property
    def parquet(self) -> bool:
        return self.suffix in (".parquet", ".pq")

    def separator(self, of_input: str = ",") -> str:
        if self.suffix == ".tsv":
            return "\t"
        return "," if self.suffix == ".csv" and of_input == "\t" else of_input


def apply_to_files(
    request: Request, paths: Sequence[PathLike], out: PathLike, options: ReadOptions
) -> dict[str, int]:
    output, inputs = OutputFile.named(out), [*paths, *given_paths(options.join)]
    with (
        ExitStack() as scratch,
        written_whole(out, input_paths(inputs)) as partial,
        unchanged(inputs, options.stamps),
    ):
        files = list_files(paths, scratch)
        if tallies := [file.name for file in files if file.is_tally]:
            raise InputError("{file} is a tally, which holds no rows to decide.", file=tallies[0])
        options = replace(options, numbers=request.numbers)
        dataset = ChosenRows(files, request.needed, request.where, options, scratch)
        copy = _Copy(request.for_header(dataset.header), dataset)
        try:
            with dataset.placing_errors():
                (copy.write_parquet if output.parquet else copy.write_text)(partial, output)
        except UnicodeEncodeError as error:
            raise InputError(
                "Cannot write {text!a} in {encoding}.",
                text=error.object[error.start : error.end],
                encoding=options.encoding or "utf-8",
            ) from None
    rows = dataset.left_out()
    if rows.where:
        copy.counts["left_out"] = rows.where.failed + rows.where.blank
    return copy.counts | (asdict(rows.join) if rows.join else {})


class _Copy:
    """This decides the batches of some files, and writes each row with its decision."""

    def __init__(self, request: Request, dataset: ChosenRows) -> None:
        parts = dataset.parts
        for part in parts:
            if isinstance(part.table, JsonFile):
                part.table.find_every_key()
            request.refuse_name_clash(part.header)
        if len({part.table.schema is None for part in parts}) > 1:
            raise InputError(
                "Parquet files and text files cannot share one output and keep their cells as "
                "they are. Apply the policy to each kind apart."
            )
        self.request, self.dataset, self.first = request, dataset, parts[0].table
        dataset.prepare(request.book.notation(dataset.options.decimal))
        dataset.find(request.needed)
        self.header = [name for name in parts[0].header if name not in self.first.nested]
        self.orders = {part: self._order_of(part) for part in parts}
        self.counts: dict[str, int] = {}

    def _order_of(self, part: Part) -> list[int]:
        """Find the columns of the output in a part, which must have no others."""
        own = {at: name for at, name in enumerate(part.header) if name not in part.table.nested}
        if list(own.values()) == self.header:
            return list(own)
        names, expected = (sorted(map(plain_name, side)) for side in (own.values(), self.header))
        if names != expected:
            raise InputError(
                "{first} and {second} differ in their columns ({columns}), so they cannot share "
                "one output. {advice}",
                advice=STACKED,
                first=self.first.name,
                second=part.table.name,
                columns=", ".join(sorted(set(names) ^ set(expected)))[:200],
            )
        return list(find_columns(part.header, self.header, part.table.name).values())

    def _decided(
        self, render: Callable[[NamedBatch, list[NDArray[Any]]], _Output]
    ) -> Iterator[_Output]:
        """Yield what `render` makes of each batch and its added columns."""
        request = self.request

        def decide(batch: NamedBatch) -> tuple[dict[str, int], _Output]:
            inputs = request.inputs(batch.columns, batch.notation)
            added = request.decide(inputs)
            fallback = count_without_rule(request.book, inputs) if request.fallback else 0
            counts = {
                "rows": len(added[0]),
                "selected": int(np.count_nonzero(added[0] == 1)),
                "fallback": fallback,
                "review": int(np.count_nonzero(added[0] == REVIEW)),
                "ineligible": int(np.count_nonzero(inputs.ineligible)),
            }
            return counts, render(batch, added)

        self.counts = {"rows": 0, "selected": 0, "fallback": 0}
        self.counts |= {"review": 0} if request.reviews else {}
        self.counts |= {"ineligible": 0} if request.book.eligible else {}
        for counts, output in self.dataset.map(decide, request.needed, copying=True):
            for name in self.counts:
                self.counts[name] += counts[name]
            yield output
        if not self.counts["rows"]:
            raise self.dataset.no_rows()
        request.finish(self.dataset.notation)

    def _cells(self, batch: NamedBatch) -> list[Any]:
        """Return a batch's own columns and those of its folders, in the order of the output."""
        from faircut.applying.columns import repeated

        constants = [repeated(text, len(batch.kept[0])) for text in batch.part.constants.values()]
        columns = [*batch.kept, *constants]
        return [columns[at] for at in self.orders[batch.part]]

    def write_parquet(self, path: Path, output: OutputFile) -> None:
        from faircut.applying.columns import ParquetOutput

        parquet = ParquetOutput(self.orders, _unique(self.header), self.request.added)
        batches = self._decided(
            lambda batch, added: parquet.batch(self._cells(batch), added, batch.part.table.name)
        )
        parquet.write(batches, path)

    def write_text(self, path: Path, output: OutputFile) -> None:
        """Keep the separator, the line ends and the encoding of delimited text."""
        separator, newline, encoding = output.separator(), "\n", "utf-8"
        if isinstance(self.first, Delimited):
            separator = output.separator(self.first.separator)
            newline = "\r\n" if self.first.header_text.endswith("\r\n") else "\n"
            with self.first.unpacked() as source:
                marked = source.read(3) == codecs.BOM_UTF8
            encoding = "utf-8-sig" if marked else self.first.encoding or "utf-8"
        names = self.header if self.first.schema is None else _unique(self.header)
        writer = csv.writer(SimpleNamespace(write=str), delimiter=separator)
        header = writer.writerow([*names, *self.request.added]).removesuffix("\r\n") + newline
        marks = set()

        for part, order in self.orders.items():
            table = part.table
            if isinstance(table, Delimited) and table.separator == separator and not part.constants:
                table.keeps_lines = order == list(range(table.width))

        def render(batch: NamedBatch, added: list[NDArray[Any]]) -> Any:
            commas = batch.notation.decimal == "," or batch.notation.seen_comma
            mark = "," if commas and separator != "," else "."
            marks.add(mark)
            chances = [separator + repr(share).replace(".", mark) for share in self.request.chances]
            ends = [
                f"{separator}{decision}{chance}{newline}"
                for chance in chances or [""]
                for decision in ("0", "1", "")
            ]
            codes, lines = self.request.outcome_codes(added), batch.kept
            if isinstance(lines, list) and batch.part.table.keeps_lines:  # Python split these.
                return "".join(map(str.__add__, lines, np.array(ends, object)[codes])).encode()
            from faircut.applying.columns import csv_lines, joined_lines

            if not batch.part.table.keeps_lines:
                lines = csv_lines(self._cells(batch), separator)
            return joined_lines(lines, ends, codes)

        # If the first decimal comma comes late, the probabilities above it have points.
        while not marks or (len(marks) > 1 and self.request.chances):
            marks.clear()
            with _opened(path, output) as file:
                encode = codecs.getincrementalencoder(encoding)().encode
                file.write(encode(header if self.first.has_header else ""))
                for text in self._decided(render):
                    file.write(text if encoding.startswith("utf-8") else encode(str(text, "utf-8")))


@contextmanager
def _opened(path: Path, output: OutputFile) -> Iterator[Any]:
    with path.open("wb") as file:
        if not output.compressed:
            yield file
            return
        # With no name given, gzip would record that of the temporary file.
        with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
            yield packed


def _unique(header: Sequence[str]) -> list[str]:
    """Give every column a name, and refuse names that other programs would not tell apart."""
    names = [name or f"column_{at + 1}" for at, name in enumerate(header)]
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise InputError(
                "Two columns are called {column:quoted}, so one would lose its name. Rename it.",
                column=name,
            )
        seen.add(name.lower())
    return names
