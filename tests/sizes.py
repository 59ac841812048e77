"""Makes faircut treat small data as it does large data, which no option can ask for."""

from faircut.read import limits


def read_in_batches(monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BYTES", -1)


def sum_batches(monkeypatch):
    """Keep the sums of each batch and not its rows. The scores stay exact."""
    read_in_batches(monkeypatch)
    monkeypatch.setattr(limits, "EXACT_ROWS", 1)


def bin_scores(monkeypatch, above=1000, most_levels=limits.MOST_LEVELS):
    """Bin the scores of a file or a relation that has more distinct ones than `above`."""
    read_in_batches(monkeypatch)
    monkeypatch.setattr(limits, "EXACT_ROWS", above)
    monkeypatch.setattr(limits, "FEW_LEVELS", above)
    monkeypatch.setattr(limits, "MOST_LEVELS", most_levels)
