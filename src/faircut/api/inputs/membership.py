"""The option `membership`, checked before any data are read."""

from collections.abc import Mapping

from faircut.api.inputs.columns import Arrays, Names
from faircut.core.counts.layout import Layout
from faircut.core.errors import InputError
from faircut.core.membership import MOST_COLUMNS
from faircut.core.spelling import fold
from faircut.options.checks import invalid


def membership_of(
    columns: Names | Arrays, given: Mapping[str, object]
) -> dict[str, tuple[str, ...]]:
    if len(given) > 1:
        raise InputError(
            "--membership makes one group column, and {count} were given. Run once for each, or "
            "give the exact ones as --group.",
            count=len(given),
        )
    found = {name: columns.many("membership", of) for name, of in given.items()}
    for names in found.values():
        if not 2 <= len(set(map(fold, names))) == len(names) <= MOST_COLUMNS:
            wanted = f"2 to {MOST_COLUMNS} different columns, one for each group"
            raise invalid("membership", wanted, list(names))
    return found


def check_membership(layout: Layout) -> None:
    if not layout.membership:
        return
    if layout.given:
        raise InputError(
            "--membership cannot be combined with --given. Name that column with --group, which "
            "estimates the groups within each of its values."
        )
    if layout.count_selected:
        raise InputError(
            "--membership cannot be combined with --count-selected. Give the selected and the "
            "others a row each, with --decision and --count."
        )
