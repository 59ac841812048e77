"""The errors that faircut raises on purpose."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class FaircutError(ValueError):
    """Base of every error that faircut raises on purpose."""


class InputError(FaircutError):
    """The data or the options cannot be used as given."""


class InfeasibleError(FaircutError):
    """No policy meets the requirements.

    `nearest` maps each requirement in the conflict to the closest limit that can be met while
    the others stay as they are, or to None where no limit of its own would help.
    """

    def __init__(self, message: str, nearest: Mapping[str, float | None] | None = None) -> None:
        super().__init__(message)
        self.nearest = dict(nearest or {})


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest valid one."""
    names = list(valid)
    by_lower = {candidate.lower(): candidate for candidate in names}
    close = get_close_matches(str(name).lower()[:200], by_lower, n=1, cutoff=0.5)
    hint = f" Did you mean {by_lower[close[0]]!r}?" if close else ""
    listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    return InputError(f"There is no {kind} {str(name)[:80]!r}.{hint} Choose from: {listed}.")
