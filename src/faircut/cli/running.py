"""What the commands share: check the outputs, call the API, write the files, print."""

import json
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from faircut.cli.streams import progress_shown, show, tell, wants_colour
from faircut.core.errors import InputError
from faircut.core.files import check_output
from faircut.options.call import Call
from faircut.options.checks import several
from faircut.options.output import OutputOptions
from faircut.show.printable import printable

if TYPE_CHECKING:
    from faircut.api.results import Result
    from faircut.show.terminal.screen import Screen

_Result = TypeVar("_Result")


def run_checked(run: Callable[[Call], _Result], call: Call) -> _Result:
    """Refuse outputs that cannot be written before any work is done, then run with progress."""
    named = map(
        str,
        [*several(call.data), *several(call.decisions.policy), *several(call.decisions.validate)],
    )
    # Standard input may be redirected from a file, which is then an input too.
    inputs = ["/dev/stdin" if path == "-" else path for path in named if path]
    outputs = call.output.files()
    for path in outputs.values():
        check_output(path, inputs)
    for (first, one), (second, other) in combinations(outputs.items(), 2):
        if Path(one).resolve() == Path(other).resolve():
            raise InputError(
                "{first:option} and {second:option} both name {path}. Give each its own file.",
                first=first,
                second=second,
                path=one,
            )
    with progress_shown():
        return run(call)


def deliver(result: "Result", screen: "Screen", output: OutputOptions) -> None:
    """Files come first, so that a closed pipe cannot lose them."""
    if output.all:
        screen = screen.in_full()
    if output.html is not None:
        with progress_shown():
            result.to_html(output.html)
    if output.json:
        show(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        show(screen.body(colour=wants_colour()))
    remarks = [
        screen.notes(alone=output.json),
        *(f"Wrote {printable(path)}" for path in output.files().values()),
    ]
    if any(remarks):
        tell("\n".join(["", *filter(None, remarks)]))
