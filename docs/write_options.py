"""Rewrite the table in options.md from the options' declarations. `make docs` runs it."""

import re
from pathlib import Path

from faircut.options.settings import all_options

PAGE = Path(__file__).with_name("options.md")
_TABLE = re.compile(r"(?<=\| Option \| Commands \| Meaning \|\n\|---\|---\|---\|\n)(\|.*\n)*")
# Code is a flag, a text in quotation marks, or a word that holds one of = _ *.
_CODE = re.compile(r"--[a-z-]+|(?<!\w)'[^']+'|\w+[=_*][^ ]*\w|\b_\w+")


def page_with_table() -> str:
    rows = []
    for option in all_options():
        commands = [name for name in option.commands if name not in option.argument_of]
        usage = f"{option.flag} {option.placeholder}".strip()
        meaning = _CODE.sub(r"`\g<0>`", option.description())
        rows.append(f"| `{usage}` | {', '.join(commands)} | {meaning} |\n")
    return _TABLE.sub(lambda _: "".join(rows), PAGE.read_text(encoding="utf-8"), count=1)


if __name__ == "__main__":
    PAGE.write_text(page_with_table(), encoding="utf-8")
