"""Read Feather and ORC files, which pyarrow copies to Parquet batch by batch."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from faircut.core.errors import InputError, reason_of
from faircut.core.messages import Message
from faircut.read.formats.parquet import Parquet
from faircut.read.formats.table import optional_library
from faircut.read.workspace import Workspace


def open_with_arrow(path: Path, name: str, kind: str, form: str, workspace: Workspace) -> Parquet:
    """`form` is what pyarrow calls the format."""
    arrow, dataset, parquet = (
        optional_library(module, "arrow", name, kind)
        for module in ("pyarrow", "pyarrow.dataset", "pyarrow.parquet")
    )
    with path.open("rb") as file, workspace.new_file() as copy:
        try:
            batches: Iterable[Any]
            if form == "stream":
                source = batches = arrow.ipc.open_stream(file)
            else:
                source = dataset.dataset([str(path)], format=form)
                batches = source.to_batches(batch_readahead=1)
            with parquet.ParquetWriter(copy, source.schema) as writer:
                for batch in batches:
                    batch.validate(full=True)
                    writer.write_batch(batch)
        except (arrow.ArrowException, OSError) as error:
            if getattr(error, "errno", None):  # The system's own errors are about the copy.
                raise
            problem = Message("Cannot read {file}: {reason}.", file=name, reason=reason_of(error))
            raise InputError(problem) from None
    return Parquet(Path(copy.name), name, workspace)
