"""Criteria, which are rates plus a comparison, and the limits that users put on them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from typing import TypeAlias, TypeVar

from faircut.core.arrays import Ints
from faircut.core.errors import InputError, nearest_name, unknown_name
from faircut.core.limits import Kind, Limit
from faircut.core.rates import (
    AROUND_ONE,
    METRIC_SYNONYMS,
    METRIC_TITLES,
    as_word,
    favourable_rate,
    is_proportion,
    metric_called,
    needs_outcomes,
)

_Count = TypeVar("_Count", int, Ints)
_KINDS: dict[str, Kind] = {
    "gap": "gap",
    "parity": "gap",
    "difference": "gap",
    "ratio": "ratio",
    "min": "min",
    "max": "max",
}
# Any other scope is the name of a group column.
SCOPE_WORDS = ("each", "joint", "overall", "strata", "adjusted")
_REQUIREMENT_FORM = (
    "A requirement is written NAME=LIMIT, as in impact_ratio=0.8[[|, or as a dict]]; got "
    "{given:quoted}."
)


@dataclass(frozen=True)
class Criterion:
    name: str
    kind: Kind
    metrics: tuple[str, ...]
    # What the criterion asks for, in everyday words.
    meaning: str = ""
    written: str | None = field(default=None, compare=False)  # The user gave it this other name.

    @property
    def is_ceiling(self) -> bool:
        """Whether a limit bounds the value from above."""
        return self.kind in ("gap", "max")

    @property
    def sign(self) -> int:
        """1 or -1, so that a value times this is larger the worse it is."""
        return 1 if self.is_ceiling else -1

    @property
    def compares(self) -> bool:
        """Whether groups are set against each other, and not each against the limit."""
        return self.kind in ("gap", "ratio")

    @property
    def compares_proportions(self) -> bool:
        return self.compares and all(map(is_proportion, self.metrics))

    @property
    def needs_outcomes(self) -> bool:
        return any(map(needs_outcomes, self.metrics))

    @property
    def one_sided(self) -> bool:
        """Whether a group may do any amount better than the reference."""
        return self.name == "impact_ratio"

    def worst(self, values: Iterable[float]) -> float:
        return max(values) if self.is_ceiling else min(values)

    def comparisons(self, groups: _Count, against_one: bool = False) -> _Count:
        """How many intervals must hold at once to judge one metric in so many groups."""
        if not self.compares:
            return groups
        return groups - (groups > 0) if against_one else groups * (groups - 1) // 2


_ALIASES = {
    "independence": "demographic_parity",
    "statistical_parity": "demographic_parity",
    "disparate_impact": "impact_ratio",
    "adverse_impact_ratio": "impact_ratio",
    "air": "impact_ratio",
    "separation": "equalized_odds",
    "equalised_odds": "equalized_odds",
}


@cache
def named_criteria(adverse: bool) -> Mapping[str, Criterion]:
    criteria = [
        Criterion(
            "demographic_parity",
            "gap",
            ("selection_rate",),
            "Each group is selected equally often.",
        ),
        Criterion(
            "impact_ratio",
            "ratio",
            (favourable_rate(adverse),),
            "The least favoured group gets the good decision nearly as often as the most favoured.",
        ),
        Criterion(
            "equal_opportunity",
            "gap",
            ("tpr",),
            "People whose outcome is positive are selected equally often in each group.",
        ),
        Criterion(
            "predictive_equality",
            "gap",
            ("fpr",),
            "People whose outcome is negative are selected equally often in each group.",
        ),
        Criterion(
            "equalized_odds",
            "gap",
            ("tpr", "fpr"),
            "Both kinds of mistake are made equally often in each group.",
        ),
        Criterion(
            "predictive_parity",
            "gap",
            ("ppv",),
            "Selecting someone turns out right equally often in each group.",
        ),
    ]
    return {criterion.name: criterion for criterion in criteria}


def find_criterion(name: str, adverse: bool) -> Criterion:
    word, named = as_word(name), named_criteria(adverse)
    if found := named.get(_ALIASES.get(word, word)):
        return found
    stem, _, suffix = word.rpartition("_")
    metric = metric_called(stem, adverse)
    if metric in METRIC_TITLES and suffix in _KINDS:
        kind = _KINDS[suffix]
        written = None if stem == metric else f"{stem}_{kind}"
        return Criterion(f"{metric}_{kind}", kind, (metric,), written=written)
    raise _unknown_criterion(name, word, [*named, *_ALIASES])


def _unknown_criterion(name: str, word: str, named: Sequence[str]) -> InputError:
    """Never guess the side of a limit: a floor in place of a ceiling would pass in silence."""
    metrics = [*METRIC_TITLES, *METRIC_SYNONYMS]
    kinds = dict.fromkeys(kind for ending, kind in _KINDS.items() if ending in word)
    if not kinds and (nearest := nearest_name(word, [*named, *metrics])) in metrics:
        return InputError(
            "There is no requirement {given:quoted}. Write {metric}_max for a ceiling, "
            "{metric}_min for a floor, or {metric}_gap or {metric}_ratio to compare the groups.",
            given=name,
            metric=nearest,
        )
    derived = [f"{metric}_{kind}" for metric in metrics for kind in kinds]
    return unknown_name("requirement", name, [*named, *derived])


@dataclass(frozen=True)
class Requirement:
    """`core.scopes` fills in `column` and `reference`, once the data's groups are known."""

    criterion: Criterion
    limit: float
    # One of SCOPE_WORDS or a group column. None stands for the intersections.
    scope: str | None = None
    # The one group column that is compared, under `each` or a scope that names it.
    column: str | None = None
    # The group that every other is set against. Without it, the lowest is set against the highest.
    reference: tuple[str, ...] | None = None
    # It was not asked for, but judges the people whom a limit without a scope would leave out.
    implied: bool = field(default=False, compare=False)

    @property
    def name(self) -> str:
        """What `--require` takes, such as `race:impact_ratio`. No two requirements share it."""
        return scoped_name(self.column or self.scope, self.criterion.name)

    @property
    def shown_name(self) -> str:
        """The same in the user's own word, such as `bad_rate_max`."""
        return scoped_name(self.column or self.scope, self.criterion.written or self.criterion.name)

    @property
    def asked_as(self) -> str:
        """The name that it shares with the other requirements that one limit gave rise to."""
        return scoped_name(None if self.implied else self.scope, self.criterion.name)

    @property
    def as_limit(self) -> Limit:
        return Limit(self.criterion.kind, self.limit)

    @property
    def needs_strata(self) -> bool:
        return self.scope in ("strata", "adjusted")

    def __str__(self) -> str:
        return f"{self.name}={self.limit:.10g}"


def scoped_name(scope: str | None, criterion: str) -> str:
    return criterion if scope is None else f"{scope}:{criterion}"


RequireOption: TypeAlias = Mapping[str, float | str] | str | Iterable[str] | None


def parse_requirements(require: RequireOption, adverse: bool) -> tuple[Requirement, ...]:
    """Requirements from `{"name": limit}`, from `"name=limit"`, or from several such texts.

    A name may follow a scope and a colon.
    """
    pairs: list[tuple[object, object]] = []
    if isinstance(require, Mapping):
        pairs += require.items()
    elif isinstance(require, Iterable):
        for text in [require] if isinstance(require, str) else require:
            for part in re.split(r"[,;](?=\s*[A-Za-z]|[^,;=]*:)", str(text)):
                name, equals, limit = part.rpartition("=")
                if not equals or name.rstrip().endswith(("<", ">")):
                    raise InputError(_REQUIREMENT_FORM, given=part)
                pairs.append((name, limit))
    elif require is not None:
        raise InputError(_REQUIREMENT_FORM, given=require)
    return each_once(_parse_one(str(name), limit, adverse) for name, limit in pairs)


def each_once(requirements: Iterable[Requirement]) -> tuple[Requirement, ...]:
    """Drop repeats, and refuse two limits on one thing."""
    found: dict[str, Requirement] = {}
    for requirement in requirements:
        if found.setdefault(requirement.name, requirement).limit != requirement.limit:
            raise InputError(
                "{name} is required twice, with different limits.", name=requirement.name
            )
    return tuple(found.values())


def _parse_one(name: str, limit: object, adverse: bool) -> Requirement:
    written, colon, word = name.rpartition(":")
    criterion, scope = find_criterion(word, adverse), written.strip() if colon else None
    if scope is not None and scope.lower() in SCOPE_WORDS:
        scope = scope.lower()
    if scope == "overall" and criterion.compares:
        raise InputError(
            "overall: takes everybody together, so it cannot compare groups as {criterion} does. "
            "Ask for each:{criterion}, or for a floor or ceiling such as overall:fdr_max.",
            criterion=criterion.name,
        )
    if scope == "adjusted" and not criterion.compares_proportions:
        raise InputError(
            "adjusted: is for a gap or a ratio between shares of the people, and {criterion} is "
            "neither. Ask for strata:{criterion} to hold it in every stratum.",
            criterion=criterion.name,
        )
    return Requirement(criterion, _parse_limit(criterion, limit), scope)


def _parse_limit(criterion: Criterion, given: object) -> float:
    text = str(given).strip()
    form = re.fullmatch(
        r"([+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+))([eE][+-]?[0-9]{1,3})?\s*(%)?", text
    )
    if isinstance(given, Fraction):
        limit = float(given)
    elif form and not (form[2] and form[3]):
        limit = float(form[1].replace(",", ".") + ("e-2" if form[3] else form[2] or ""))
    else:
        limit = math.nan
    lowest = -1 if criterion.metrics[0] in ("mcc", "gini") and not criterion.compares else 0
    highest = 100 if criterion.metrics[0] in AROUND_ONE and criterion.kind != "ratio" else 1
    if not lowest <= limit <= highest:
        raise InputError(
            "The limit of {name} must be a number from {lowest} to {highest}, or a percentage such "
            "as 5%; got {given:quoted}.",
            name=criterion.name,
            lowest=lowest,
            highest=highest,
            given=text,
        )
    return limit + 0.0
