import pytest
from sizes import set_limits


@pytest.fixture(params=["as a small file", "in batches", "summed"])
def route(request, monkeypatch):
    """Read small files as files of each size are read."""
    if request.param != "as a small file":
        set_limits(monkeypatch, SMALL_BYTES=-1, BLOCK_CHARACTERS=3000, BATCH_ROWS=100)
    if request.param == "summed":
        set_limits(monkeypatch, EXACT_ROWS=1, HELD_BYTES=0)
