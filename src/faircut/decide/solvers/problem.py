"""The deadline, where `api.challenge` imports it from."""

from faircut.decide.problem import Deadline

__all__ = ["Deadline"]
