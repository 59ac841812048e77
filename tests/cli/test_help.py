"""`--help` puts first what most people need, and leaves nothing out."""

import inspect
import re

import pytest
from commands import options_of

import faircut

JOBS = ["audit", "optimize", "challenge", "apply", "monitor"]
COMMANDS = [*JOBS, "demo", "compare", "impact", "scan", "export", "tally"]


def names_by_heading(text):
    """The first word of each entry, under each heading that is not indented."""
    parts = re.split(r"^(\w.*):$", text, flags=re.MULTILINE)[1:]
    return {
        heading: re.findall(r"^  (\S+)", entries, re.MULTILINE)
        for heading, entries in zip(parts[::2], parts[1::2], strict=True)
    }


@pytest.mark.parametrize("command", COMMANDS)
def test_a_few_main_options_come_first_and_each_option_is_listed_once(cli, command):
    text = cli(f"{command} --help").out
    assert max(map(len, text.splitlines())) <= 80
    listed = names_by_heading(text)
    listed.pop("Arguments", None)
    heading, main = next(iter(listed.items()))
    assert heading == "Main options"
    assert 1 <= len(main) <= 5
    required = {option.flag for option in options_of(command) if "Required." in option.help}
    assert required == {"apply": {"--out"}, "tally": {"--out"}, "export": {"--sql"}}.get(
        command, set()
    )
    assert required <= set(main)
    flags = [flag for section in listed.values() for flag in section]
    assert len(flags) == len(set(flags))
    if function := getattr(faircut, command, None):
        parameters = inspect.signature(function).parameters.values()
        keywords = [found.name for found in parameters if found.kind is found.KEYWORD_ONLY]
        assert {f"--{keyword.replace('_', '-')}" for keyword in keywords} <= set(flags)


def test_the_examples_run(cli, dated_loans):
    # The overview's examples come first, since they write the files that the others read.
    for command in ["", *(name for name in COMMANDS if name != "demo")]:
        text = cli(f"{command} --help").out
        assert max(map(len, text.splitlines())) <= 80
        examples = re.findall(r"^    faircut (.*)", text.replace("\\\n", ""), re.MULTILINE)
        assert examples
        for example in examples:
            if example != "demo":
                cli(example)


def test_the_overview_lists_the_jobs_and_then_every_other_command(cli):
    listed = names_by_heading(cli("--help").out)
    assert listed["The five jobs"] == JOBS
    assert listed["Other commands"] == [name for name in COMMANDS if name not in JOBS]


@pytest.mark.parametrize(
    ("command", "offered"),
    [("audit", ["tallies", "standard input"]), ("apply", ["standard input"]), ("challenge", [])],
)
def test_no_command_offers_a_kind_of_data_that_it_refuses(cli, command, offered):
    text = " ".join(cli(f"{command} --help").out.split())
    assert [kind for kind in ("tallies", "standard input") if kind in text] == offered
