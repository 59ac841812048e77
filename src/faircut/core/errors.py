"""The errors that faircut raises on purpose."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from faircut.core.messages import Message
from faircut.core.outcome import Verdict


class FaircutError(ValueError):
    """Base of every error that faircut raises on purpose.

    It takes a Message, or the template and values of one. Its `message` names flags, and as a
    string it names keywords.
    """

    # A search that ends without a policy has a verdict. A refusal has none.
    verdict: Verdict | None = None

    def __init__(self, message: str = "", /, code: str = "", **values: object) -> None:
        if not isinstance(message, Message):
            message = Message(message, code, **values)
        super().__init__(message)
        self.message = message

    def __str__(self) -> str:
        return self.message.python


class InputError(FaircutError):
    """The data or the options cannot be used as given."""


class InfeasibleError(FaircutError):
    """No policy meets the requirements.

    `nearest` maps each requirement in the conflict to the closest limit that can be met while
    the others stay as they are, or to None where no limit of its own would help. `unsettled`
    names those for which the search ended early, so that a closer limit may exist.
    """

    verdict: Verdict | None = "fail"

    def __init__(
        self,
        message: str,
        nearest: Mapping[str, float | None] | None = None,
        unsettled: Iterable[str] = (),
    ) -> None:
        super().__init__(message)
        self.nearest = dict(nearest or {})
        self.unsettled = tuple(unsettled)


def reason_of(error: Exception) -> str:
    """Return the first line of another library's error, to stand inside a sentence."""
    return str(error).partition("\n")[0][:300].rstrip(".")


def nearest_name(name: object, valid: Iterable[str]) -> str | None:
    by_lower = {candidate.lower(): candidate for candidate in valid}
    close = get_close_matches(str(name).lower()[:200], by_lower, n=1, cutoff=0.5)
    return by_lower[close[0]] if close else None


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest valid one."""
    names = list(valid)
    nearest = nearest_name(name, names)
    return InputError(
        "There is no {kind} {given:quoted}.{hint} Choose from: {choices:list}.",
        kind=kind,
        given=name,
        hint="" if nearest is None else f" Did you mean {nearest!r}?",
        choices=names if len(names) <= 12 else [*names[:12], "and others"],
    )
