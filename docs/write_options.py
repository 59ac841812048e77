"""Rewrite the table in options.md from the options' declarations. `make docs` runs it."""

import re
from pathlib import Path

from faircut.options.declaration import COUNTING
from faircut.options.settings import options_of

PAGE = Path(__file__).with_name("options.md")
_TABLE = re.compile(r"(?<=\| Command \| Options \|\n\|---\|---\|\n)(\|.*\n)*")


def page_with_table() -> str:
    """The first row has the options that all the counting commands share."""
    flags = {
        command: {option.flag for option in options_of(command)}
        for command in (*COUNTING, "apply", "export", "demo")
    }
    shared = set.intersection(*(flags[command] for command in COUNTING))
    rows = [_row("All but the last three", shared)]
    for command, own in flags.items():
        rows.append(_row(f"`{command}`", own - shared if command in COUNTING else own))
    return _TABLE.sub(lambda _: "".join(rows), PAGE.read_text(encoding="utf-8"), count=1)


def _row(title: str, flags: set[str]) -> str:
    listed = ", ".join(f"`{flag}`" for flag in sorted(flags))
    return f"| {title} | {listed} |\n"


if __name__ == "__main__":
    PAGE.write_text(page_with_table(), encoding="utf-8")
