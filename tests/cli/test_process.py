"""What only a real process shows: imports, pipes, signals, full disks and terminals."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import faircut

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and signals")
PROGRAM = [sys.executable, "-m", "faircut"]
AUDIT = ["audit", "t.csv", "--label", "y", "--score", "s", "--group", "g"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text("y,s,g\n1,0.9,Zoë\n0,0.6,Zoë\n1,0.7,東京\n0,0.1,東京\n", "utf-8")


def run(arguments, *, prelude="", **options):
    script = f"{prelude}\nfrom faircut.cli import main\nmain()"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", **options}
    return subprocess.run([sys.executable, "-c", script, *arguments], timeout=120, **options)


def imported_by(arguments):
    done = run(
        arguments, prelude="import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    )
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    assert not imported_by(["--help"]) & {"numpy", "scipy", "duckdb", "msgspec", "rich.markdown"}


def test_a_small_audit_imports_no_library_it_does_not_need():
    unneeded = {"altair", "jinja2", "pandas", "pyarrow", "polars", "scipy.stats", "scipy.optimize"}
    assert not imported_by(AUDIT) & {*unneeded, "pydantic"}


def test_a_small_impact_table_imports_no_engine_and_no_policy():
    imported = imported_by(["impact", "t.csv", "--decision", "y", "--group", "g"])
    assert "faircut.read.counting" in imported
    assert not imported & {"pyarrow", "duckdb", "faircut.policy.policy"}


def test_standard_input_and_python_dash_m():
    arguments = [*PROGRAM, "audit", "-", *AUDIT[2:]]
    done = subprocess.run(arguments, input=Path("t.csv").read_bytes(), capture_output=True)
    assert b"4 rows used" in done.stdout


def test_a_file_behind_standard_input_is_an_input_too():
    with open("t.csv") as table:
        done = run(["audit", "-", *AUDIT[2:], "--thresholds", "t.csv"], stdin=table)
    assert (done.returncode, Path("t.csv").read_text("utf-8")[:5]) == (2, "y,s,g")


def test_an_ascii_terminal_gets_escapes_but_sql_stays_exact():
    ascii_only = {"env": {**os.environ, "PYTHONIOENCODING": "ascii"}}
    done = run(AUDIT, **ascii_only)
    assert done.returncode == 0
    assert r"Zo\xeb" in done.stdout
    policy = faircut.optimize("t.csv", label="y", score="s", group="g", strategy="per-group").policy
    policy.save("p.json")
    done = run(["export", "p.json", "--sql", "duckdb"], **ascii_only)
    assert done.stdout == policy.to_sql("duckdb") + "\n"


@pytest.mark.parametrize(
    "arguments", [[*AUDIT, "--thresholds", "out.csv"], ["--help"], ["audit", "--help"], []]
)
def test_a_closed_pipe_ends_quietly(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    done = run(arguments, stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, "")
    assert Path("out.csv").exists() == ("--thresholds" in arguments)


def test_a_full_disk_under_standard_output_is_reported():
    with open("/dev/full", "w") as full:
        done = run(AUDIT, stdout=full)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left" in done.stderr


def test_a_file_that_cannot_be_finished_leaves_the_earlier_one():
    Path("out.csv").write_text("earlier")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))"
    done = run([*AUDIT, "--thresholds", "out.csv"], prelude=limit)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert sorted(os.listdir()) == ["out.csv", "t.csv"]
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_while_writing_leaves_the_earlier_file(number):
    Path("out.csv").write_text("earlier")
    interrupt = f"import os, signal; os.fsync = lambda _: signal.raise_signal({int(number)})"
    done = run([*AUDIT, "--thresholds", "out.csv"], prelude=interrupt)
    assert (done.returncode, done.stderr) == (128 + number, "Interrupted.\n")
    assert sorted(os.listdir()) == ["out.csv", "t.csv"]
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.parametrize(("name", "ignored"), [("SIGHUP", 0), ("SIGQUIT", 0), ("SIGHUP", 1)])
def test_a_hang_up_leaves_no_scratch_folder_and_nohup_is_obeyed(name, ignored):
    Path("scratch").mkdir()
    prelude = (
        "import signal, faircut.read.source as s\n"
        f"signal.signal(signal.{name}, signal.Handlers({ignored}))\n"
        "count = s.count_dataset\n"
        f"s.count_dataset = lambda *given: signal.raise_signal(signal.{name}) or count(*given)"
    )
    with open("t.csv") as table:
        options = {"stdin": table, "env": {**os.environ, "TMPDIR": str(Path("scratch").absolute())}}
        done = run(["audit", "-", *AUDIT[2:]], prelude=prelude, **options)
    assert done.returncode == (0 if ignored else 128 + getattr(signal, name))
    assert os.listdir("scratch") == []


@pytest.mark.parametrize(
    "fault",
    [
        "import faircut.api.audit as a; a.audit_tally = None",
        "import faircut.api.audit as a\ndef panic(*_): raise BaseException\na.audit_tally = panic",
        "import faircut.api.audit as a, sys; a.audit_tally = lambda *_: sys.exit('a library')",
        "import sys; sys.modules['argparse'] = None",
    ],
)
def test_a_bug_does_not_look_like_a_failed_requirement(fault):
    assert run(AUDIT, prelude=fault).returncode == 70


def test_on_windows_only_the_data_are_patterns_of_files():
    Path("u.csv").write_text("y,s,g\n1,0.9,?\n")
    Path("x").touch()
    windows = (
        "import types, faircut.cli.app as app\n"
        "app.sys = types.SimpleNamespace(**{**vars(app.sys), 'platform': 'win32'})"
    )
    done = run(["audit", "?.csv", *AUDIT[2:], "--unknown", "?", "--json"], prelude=windows)
    rows = json.loads(done.stdout)["rows"]
    assert (rows["used"], rows["unknown_group"]) == (5, 1)


def test_progress_shows_on_a_terminal_only():
    import pty

    eager = "import faircut.cli.streams as s; s._SECONDS_BEFORE_PROGRESS = 0"
    arguments = ["compare", *AUDIT[1:], "--strategy", "single", "--json"]
    assert "\x1b" not in run(arguments, prelude=eager).stderr
    screen, terminal = pty.openpty()
    done = run(arguments, prelude=eager, stderr=terminal, env={**os.environ, "TERM": "xterm"})
    os.set_blocking(screen, False)
    shown = os.read(screen, 100_000)
    os.close(screen)
    os.close(terminal)
    assert b"0:00:0" in shown
    assert done.stdout.startswith("{")
    assert "\x1b" not in done.stdout
