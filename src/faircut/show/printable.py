"""Users' text made harmless for a terminal, and for the sentence around it."""

import re

# Control characters, line separators, marks that reorder text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_RIGHT_TO_LEFT_WORDS = re.compile(f"{_RIGHT_TO_LEFT}+(?: {_RIGHT_TO_LEFT}+)*")


def printable(text: str) -> str:
    """The text with each such character written as its escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def kept_in_order(text: str) -> str:
    """Isolate each right-to-left name, which would pull the figures beside it out of order."""
    return _RIGHT_TO_LEFT_WORDS.sub("\u2068\\g<0>\u2069", text)
