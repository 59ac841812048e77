import pytest

from faircut.read import limits


@pytest.fixture(params=["as a small file", "in batches", "summed"])
def route(request, monkeypatch):
    """Read small files as files of each size are read."""
    if request.param != "as a small file":
        monkeypatch.setattr(limits, "SMALL_BYTES", -1)
        monkeypatch.setattr(limits, "BLOCK_CHARACTERS", 3000)
        monkeypatch.setattr(limits, "BATCH_ROWS", 100)
    if request.param == "summed":
        monkeypatch.setattr(limits, "EXACT_ROWS", 1)
