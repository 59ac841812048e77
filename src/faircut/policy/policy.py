"""The Policy."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from faircut.core.goal import Goal
from faircut.core.layout import Layout
from faircut.core.rules import Rule
from faircut.core.tally import Group


@dataclass(frozen=True)
class Fitted:
    """What a policy did on the data it was fitted on."""

    people: float
    selected: float
    profit: float
    bound: float
    status: str
    requirements: Mapping[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Policy:
    """A decision rule. Made by `faircut.optimize`, or read with `Policy.load`."""

    _layout: Layout
    _goal: Goal
    # The single threshold: the whole rule under `single`, and otherwise the fallback.
    _threshold: float
    _rules: Mapping[Group, Rule]
    _fitted: Fitted | None = None
