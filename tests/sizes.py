"""Makes faircut treat data as it does those of another size, which no option can ask for.

Only this module knows where those sizes are kept.
"""

from faircut.core.counts.packed import PackedLadders
from faircut.read import limits


def set_limits(monkeypatch, **sizes):
    for name, size in sizes.items():
        monkeypatch.setattr(limits, name, size)


def one_by_one(monkeypatch):
    """Take each ladder alone, as if there were few."""
    monkeypatch.setattr(PackedLadders, "is_many", lambda *_: False)


def read_in_batches(monkeypatch):
    set_limits(monkeypatch, SMALL_BYTES=-1)


def sum_batches(monkeypatch):
    """Keep the sums of each batch and not its rows. The scores stay exact."""
    read_in_batches(monkeypatch)
    set_limits(monkeypatch, EXACT_ROWS=1)


def bin_scores(monkeypatch, above=1000, most_levels=limits.MOST_LEVELS):
    """Bin the scores of a file or a relation that has more distinct ones than `above`."""
    read_in_batches(monkeypatch)
    set_limits(monkeypatch, EXACT_ROWS=above, FEW_LEVELS=above, MOST_LEVELS=most_levels)
