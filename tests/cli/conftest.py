import pytest


@pytest.fixture
def loans(tmp_path, loans_bytes):
    """The demo's file, and the options that name its columns."""
    (tmp_path / "loans.csv").write_bytes(loans_bytes)
    return "loans.csv --label repaid --score score --group region"
