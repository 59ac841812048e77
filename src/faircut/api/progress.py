"""Who is told how a long call is getting on. Nobody is, unless the command line listens."""

from collections.abc import Callable
from contextvars import ContextVar

# The share of the data read so far, from 0 to 1.
on_reading: ContextVar[Callable[[float], None] | None] = ContextVar("on_reading", default=None)
# What the optimiser is doing, in a few words.
on_solving: ContextVar[Callable[[str], None] | None] = ContextVar("on_solving", default=None)
