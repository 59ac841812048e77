"""Count the given files or relation: in Python if they are small, and else with an engine."""

from itertools import chain

from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.read import limits
from faircut.read.columns import source_columns
from faircut.read.engines.memory import count_columns
from faircut.read.formats.dataset import Dataset
from faircut.values.cells import CellError


def count_dataset(dataset: Dataset, layout: Layout) -> Tally:
    for part in dataset.parts:
        part.find(source_columns(layout))
    if sum(part.table.size() for part in dataset.parts) <= limits.SMALL_BYTES:
        return _count_small(dataset, layout)
    # Importing the engines takes longer than counting a small file.
    from faircut.read.engines.large_files import count_large

    return count_large(dataset, layout)


def _count_small(dataset: Dataset, layout: Layout) -> Tally:
    names = source_columns(layout)
    batches = [columns for _, columns in dataset.batches(names)]
    if not batches:
        raise InputError("{file} has a header but no rows.", file=dataset.name)
    columns = {name: list(chain.from_iterable(batch[name] for batch in batches)) for name in names}
    try:
        return count_columns(columns, layout, dataset.notation, dataset.options)
    except CellError as error:
        raise dataset.locate(error) from None
