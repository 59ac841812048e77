import gc
import os
import shlex
from pathlib import Path

import pytest
from commands import Finished, command, run

pytest.register_assert_rewrite("audits", "pages", "sql_cases")

REFERENCE_DATA = Path(
    os.environ.get("FAIRCUT_REFERENCE_DATA") or Path(__file__).parents[2] / "shared" / "data"
)
# The suite runs one process on each core, so more threads in a numerical library only compete.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Send all tests of a slow-starting program to one worker, so that it starts only once."""
    for item in items:
        for program in {"spark", "browser"} & set(item.fixturenames):
            if not item.get_closest_marker("xdist_group"):
                item.add_marker(pytest.mark.xdist_group(program))


def pytest_collection_finish():
    """Spare the garbage collector from walking the imported libraries again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def unavailable():
    """Skip a test that lacks something, with the reason. In CI nothing may be lacking."""

    def stop(reason):
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)

    return stop


@pytest.fixture(scope="session")
def reference(unavailable):
    """The folder of public data sets with known answers, which may not be redistributed."""
    if not REFERENCE_DATA.is_dir():
        unavailable("the reference data are absent; set FAIRCUT_REFERENCE_DATA to their folder")
    return REFERENCE_DATA


@pytest.fixture(scope="session")
def loans_bytes(tmp_path_factory):
    """The demo's synthetic loans."""
    folder = tmp_path_factory.mktemp("demo")
    assert command("demo", "--out", folder).code == 0
    return (folder / "loans.csv").read_bytes()


@pytest.fixture
def dated_loans(tmp_path, loans_bytes):
    """The demo's loans.csv, with the dates and decisions that the examples of monitor name."""
    header, *rows = loans_bytes.decode().splitlines()
    lines = [f"{row},2026-{at % 2 + 1:02}-15,{int(at % 5 > 0)}" for at, row in enumerate(rows)]
    (tmp_path / "loans.csv").write_text("\n".join([f"{header},day,approved", *lines]))


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder, and check its exit code unless that is None."""
    monkeypatch.chdir(tmp_path)

    def call(line, code=0):
        ran = Finished(run(shlex.split(line)), *capsys.readouterr())
        assert code in (ran.code, None), ran.out + ran.err
        return ran

    return call


@pytest.fixture
def saved(tmp_path):
    """Text or bytes as a file."""

    def write(content, name="t.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
