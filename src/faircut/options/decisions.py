"""The options that say where decisions come from, and which tables are made of them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from faircut.options.declaration import (
    AUDITING,
    Section,
    number,
    number_that,
    numbers,
    one_of,
    option,
    some_of,
    switch,
)
from faircut.options.goal import ALL_STRATEGIES, Strategy

DEFAULT_THRESHOLD = 0.5
SmallBase: TypeAlias = Literal["all", "known"]


@dataclass(frozen=True, kw_only=True)
class DecisionOptions:
    threshold: float | None = option(
        "T",
        "Select those who score this or more.",
        Section.DECISIONS,
        (*AUDITING, "impact", "challenge"),
        check=number,
        details="Without it, audit uses 0.5 if all scores lie from 0 to 1, impact selects those "
        "above the median, and challenge takes the most profitable threshold for today's. "
        "That is refused if it selects under 1% or over 99% of the people.",
    )
    exact_at: tuple[float, ...] = option(
        "T",
        "Keep the counts exact at this threshold, should a large file need bins.",
        Section.DECISIONS,
        ("tally",),
        default=(),
        check=numbers,
        name="threshold",
        repeatable=True,
    )
    # A Policy or a path, which `api.policies` checks.
    policy: object = option(
        "FILE",
        "Decide by a saved policy. Its columns and options become the defaults.",
        Section.DECISIONS,
        (*AUDITING, "challenge", "apply", "export"),
        argument_of=("apply", "export"),
    )
    fallback: bool = switch(
        "Give blank and unseen groups the policy's single threshold.",
        Section.DECISIONS,
        (*AUDITING, "apply", "export"),
        details="Otherwise they are refused.",
    )
    strategies: tuple[Strategy, ...] = option(
        "NAME",
        "A strategy to price: single, per-segment, per-group or randomized. Without it, all that "
        "the columns allow are priced.",
        Section.SEARCH,
        ("compare",),
        default=(),
        check=some_of(ALL_STRATEGIES),
        name="strategy",
        repeatable=True,
    )
    validate: object = option(
        "DATA",
        "Check the fitted policy on these other data, such as later months, in place of folds.",
        Section.SEARCH,
        ("optimize", "challenge"),
        repeatable=True,
    )
    tolerance: float = option(
        "SHARE",
        "How much of today's profit an alternative may give up, such as 0.02 or 2%.",
        Section.MONEY,
        ("challenge",),
        default=0.01,
        check=number_that(lambda share: 0 <= share < 1, "at least 0 and under 1, as 2% is"),
        details="With --require, it applies only if it is given.",
    )
    blend: bool = switch(
        "Also try a sum of the scores, with weights of 0 or more.", Section.SEARCH, ("challenge",)
    )
    observed: bool = switch(
        "Judge requirements by their observed values, not by their intervals.",
        Section.MONEY,
        ("audit", "impact"),
        in_python=False,
    )
    exclude_small: bool = switch(
        "Leave categories under 2% out of the ratios.", Section.STATISTICS, ("impact",)
    )
    small_base: SmallBase = option(
        "WHOM",
        "The 2% of --exclude-small is of all the people, or of those whose category is known.",
        Section.STATISTICS,
        ("impact",),
        default="all",
        check=one_of(get_args(SmallBase)),
    )
