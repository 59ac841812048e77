"""The keys and types of the policy file, how its JSON is read, and which files are refused."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from faircut.core.conditions import parse_condition
from faircut.core.counts.standing import Unscored
from faircut.core.counts.tally import Group, group_name
from faircut.core.errors import InputError, unknown_name
from faircut.core.files import PathLike
from faircut.core.formula import parse_formula
from faircut.core.migrations import POLICY_FORMAT, upgraded_policy
from faircut.core.money import Money, parse_money
from faircut.core.requirements import parse_requirements
from faircut.core.spelling import bin_names, fold, plain_name
from faircut.core.thresholds import JsonThreshold, Rule, Scale
from faircut.options.goal import Assumption, Objective, Ranking, Strategy
from faircut.schema.optimize import GroupRule, Step

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 10
MAX_STEPS = 100
_SHARE_TOLERANCE = 1e-9

_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _Strict(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A key that changes a decision has no default, so a file that lost one is refused."""


class Columns(_Strict, kw_only=True):
    score: str
    group: list[str]
    membership: dict[str, list[str]] = {}
    given: list[str] = []
    segment: list[str] = []
    id: str | None = None
    label: str | None = None
    count: str | None = None
    weight: str | None = None
    probability: str | None = None


class StrictStep(Step, kw_only=True, forbid_unknown_fields=True):
    pass


class StrictRule(GroupRule, kw_only=True, forbid_unknown_fields=True):
    mix: list[StrictStep] = []  # type: ignore[assignment]


class SegmentRule(_Strict, kw_only=True):
    segment: dict[str, str]
    threshold: JsonThreshold


class Fitted(msgspec.Struct):
    """What a policy did on its fitting data. It decides nothing, so unknown keys are allowed."""

    people: float
    selected: float
    profit: float | None  # An audited threshold may have no profit, and has no bound.
    bound: float | None
    status: str
    requirements: dict[str, float | None] = {}
    baseline: Any = msgspec.UNSET  # These totals are for `monitor`, which alone checks them.


class PolicyFile(_Strict, kw_only=True):
    format: int
    strategy: Strategy
    columns: Columns
    formula: str | None = None
    rank_by: Ranking = "score"
    reverse_probability: bool = False
    probabilities: bool = False  # It was fitted on scores from 0 to 1, and decides no others.
    eligible: str | None = None
    unscored: Unscored | None = None
    reverse: bool
    adverse: bool
    positive: str | list[str] | None = None
    negative: list[str] = []
    ignore: list[str] = []
    missing: list[str] = []
    # These are the least and most of each number that decides, in the data that it was fitted on.
    ranges: dict[str, tuple[float, float]] = {}
    unknown: list[str]
    bins: dict[str, list[float]]
    threshold: JsonThreshold
    groups: list[StrictRule]
    segments: list[SegmentRule] = []
    seed: int
    requirements: dict[str, float] = {}
    versus: Literal["all", "reference"] = "all"
    reference: dict[str, str] = {}
    capacity: Annotated[float, msgspec.Meta(ge=0)] | None = None
    budget: dict[str, Annotated[float, msgspec.Meta(ge=0)]] = {}
    payoff: dict[str, float | str] = {}
    cost: dict[str, float | str] = {}
    money_formulas: list[str] = []
    objective: Objective | None = None
    guarantee: _Share | None = None
    min_group_size: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    # These say how it was fitted, and change no decision.
    assume: Assumption | None = None
    worse_by: float | None = None
    drop_missing: bool = False
    where: str | None = None
    fitted: Fitted | None = None

    @property
    def kind(self) -> Literal["group", "segment"]:
        """What has a rule of its own."""
        return "segment" if self.strategy == "per-segment" else "group"

    @property
    def rule_columns(self) -> list[str]:
        return self.columns.segment or self.columns.group

    @property
    def listed(self) -> Sequence[GroupRule]:
        """The rules of the groups or the segments, in one form and as the file spells them."""
        segments = [
            GroupRule(group=rule.segment, threshold=rule.threshold) for rule in self.segments
        ]
        return segments or self.groups

    @property
    def money(self) -> Money | None:
        money = parse_money(self.payoff, self.cost)
        return money and replace(money, whole=frozenset(self.money_formulas))

    def names_in(self, rule: GroupRule) -> Group:
        return tuple(rule.group[column] for column in self.rule_columns)

    def is_unknown(self, name: str | None) -> bool:
        return fold(name or "") in {"", *map(fold, self.unknown)}

    def by_name(self) -> dict[str, Any]:
        """Every key, with those of `columns` among them. Most have the name of their option."""
        return msgspec.structs.asdict(self) | msgspec.structs.asdict(self.columns)


def read_json(path: PathLike) -> object:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        cause = error.strerror or str(error)
        raise InputError("{cause}.", cause=cause) from error
    if len(content) > MAX_BYTES:
        raise InputError(
            "it is over the limit of {megabytes} MB for a policy file.",
            megabytes=MAX_BYTES // 2**20,
        )
    try:
        return json.loads(content.decode("utf-8-sig"), object_pairs_hook=_without_repeats)
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text.") from error
    except RecursionError as error:
        raise InputError("it is nested more than {limit} levels deep.", limit=MAX_DEPTH) from error
    except InputError:
        raise
    except ValueError as error:
        raise InputError("it is not valid JSON ({cause}).", cause=str(error)) from error


def to_policy_file(content: object) -> PolicyFile:
    """Check the keys and types of parsed JSON."""
    _check_values(content, depth=1)
    if isinstance(content, dict) and "policy" in content and "threshold" not in content:
        raise InputError(
            "it is the report of optimize. Write the policy itself with [[--save|policy.save]]."
        )
    if not isinstance(content, dict) or "format" not in content:
        raise InputError('it is not a policy file: it has no "format".')
    version = content["format"]
    if type(version) is not int or version < 1:
        raise InputError('"format" must be a whole number from 1 to {known}.', known=POLICY_FORMAT)
    if version > POLICY_FORMAT:
        raise InputError(
            "it has format {found}, and this faircut reads up to {known}. Upgrade faircut.",
            found=str(version)[:20],
            known=POLICY_FORMAT,
        )
    for key in content:
        if key not in PolicyFile.__struct_fields__:
            hint = unknown_name("key", key, PolicyFile.__struct_fields__).message
            raise InputError("it has a key that no policy has. {hint}", hint=hint)
    try:
        return msgspec.convert(upgraded_policy(content), PolicyFile)
    except msgspec.ValidationError as error:
        detail = str(error).replace("`$.", "`")[:300]
        detail = detail[0].lower() + detail[1:]
        raise InputError("{detail}.", detail=detail) from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError("it gives the key {key:quoted} twice.", key=key)
    return found


def _check_values(value: object, depth: int) -> None:
    """Refuse what Python's JSON parser lets through and strict JSON does not."""
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError("it holds NaN or an infinite number.")
    if isinstance(value, str) and value.encode(errors="ignore").decode() != value:
        raise InputError("the text {text!a} is not valid Unicode.", text=value[:80])
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise InputError("it is nested more than {limit} levels deep.", limit=MAX_DEPTH)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_values(item, depth + 1)


def checked_rules(file: PolicyFile) -> dict[Group, Rule]:
    """Check that the keys agree with each other, and return the rule of each folded name."""
    _check_columns(file)
    _check_formulas(file)
    parse_requirements(file.requirements, file.adverse)
    scale, strategy, kind = Scale(file.reverse), file.strategy, file.kind
    single = ((_threshold(file.threshold, scale), 1.0),)
    for other, listed in (("group", file.groups), ("segment", file.segments)):
        if listed and (strategy == "single" or other != kind):
            raise InputError(
                'the strategy is "{strategy}", but "{kind}s" gives {kind}s their own rules.',
                strategy=strategy,
                kind=other,
            )
    if strategy != "single" and file.rule_columns and not file.listed:
        raise InputError(
            'the strategy is "{strategy}", but "{kind}s" is empty.', strategy=strategy, kind=kind
        )
    rules: dict[Group, Rule] = {}
    ranges = {column: set(bin_names(edges)) for column, edges in file.bins.items()}
    for written in file.listed:
        _check_names(file, written, ranges)
        spelt = file.names_in(written)
        group, name = tuple(map(fold, spelt)), group_name(spelt)
        if group in rules:
            raise InputError("the {kind} {group:quoted} has two rules.", kind=kind, group=name)
        if written.mix and strategy != "randomized":
            raise InputError(
                'the strategy is "{strategy}", but {group:quoted} has a "mix".',
                strategy=strategy,
                group=name,
            )
        rules[group] = _checked_rule(written, name, scale)
    return rules or {(): single}


def _check_columns(file: PolicyFile) -> None:
    columns = [*file.columns.group, *file.columns.segment]
    if len(set(columns)) < len(columns):
        raise InputError('"columns" names a group or segment column twice.')
    if (made := file.columns.membership) and (
        list(made) != file.columns.group[-1:] or file.strategy not in ("single", "per-segment")
    ):
        raise InputError(
            "In the policy, columns.membership must name the last of columns.group, and the "
            "strategy must then be single or per-segment."
        )
    if bool(file.columns.segment) != (file.strategy == "per-segment"):
        raise InputError(
            '"columns" must name a "segment" when the strategy is "per-segment", and only then.'
        )
    if set(file.reference) != set(file.columns.group if file.versus == "reference" else ()):
        raise InputError(
            '"reference" must name a group for each group column when "versus" is "reference", '
            "and only then."
        )
    for column, edges in file.bins.items():
        if column not in columns + file.columns.given:
            raise InputError(
                '"bins" names {column:quoted}, which is not a group column or a segment.',
                column=column,
            )
        if not edges or any(low >= high for low, high in pairwise(edges)):
            raise InputError(
                "the bins of {column!r} must be one or more rising numbers.", column=column
            )


def _check_formulas(file: PolicyFile) -> None:
    parse_money(file.payoff, file.cost)
    groups = [*file.columns.group, *chain(*file.columns.membership.values())]
    for column in () if file.eligible is None else parse_condition(file.eligible).columns:
        if plain_name(column) in map(plain_name, groups):
            raise InputError('"eligible" reads the group {column:quoted}.', column=column)
    for text in file.money_formulas:
        parse_formula(text)
    if file.formula is not None and not parse_formula(file.formula).columns:
        raise InputError('its "formula" names no column.')
    ranked = file.rank_by != "score"
    if ranked != (file.columns.probability is not None) or (ranked and not file.formula):
        raise InputError(
            'a "rank_by" other than "score" goes with a "formula" and a "probability" column.'
        )


def _check_names(file: PolicyFile, rule: GroupRule, ranges: Mapping[str, set[str]]) -> None:
    if rule.group.keys() != set(file.rule_columns):
        raise InputError(
            "each {kind} must give one value for each of the columns {columns}; one gives {found}.",
            kind=file.kind,
            columns=file.rule_columns[:12],
            found=list(rule.group)[:12],
        )
    for column, name in rule.group.items():
        if column in ranges and fold(name) not in ranges[column]:
            raise InputError(
                "{group:quoted} is not one of the bins of {column!r}.", group=name, column=column
            )
        if file.is_unknown(name):
            raise InputError(
                "the {kind} {group:quoted} has a rule, but counts as unknown.",
                kind=file.kind,
                group=name,
            )


def _threshold(written: JsonThreshold, scale: Scale) -> float:
    if isinstance(written, str) and written not in ("nobody", "everybody"):
        raise InputError(
            'a threshold is a number without quotes, "nobody" or "everybody"; got {found:quoted}.',
            found=written,
        )
    return scale.read(written)


def read_rule(written: GroupRule, scale: Scale) -> Rule:
    if written.threshold is not None:
        return ((_threshold(written.threshold, scale), 1.0),)
    return tuple((_threshold(step.threshold, scale), step.share) for step in written.mix)


def _checked_rule(written: GroupRule, name: str, scale: Scale) -> Rule:
    if (written.threshold is None) == (not written.mix):
        raise InputError(
            'the group {group:quoted} needs either a "threshold" or a "mix".', group=name
        )
    if len(written.mix) > MAX_STEPS:
        raise InputError(
            "the mix of {group:quoted} is over the limit of {limit} thresholds.",
            group=name,
            limit=MAX_STEPS,
        )
    rule = read_rule(written, scale)
    thresholds, shares = zip(*rule, strict=True)
    if not all(0 < share <= 1 for share in shares) or abs(math.fsum(shares) - 1) > _SHARE_TOLERANCE:
        raise InputError(
            "the shares of {group:quoted} must each be above 0, and add to 1.", group=name
        )
    if list(thresholds) != sorted(set(thresholds), reverse=not scale.reverse):
        raise InputError(
            "the mix of {group:quoted} must list different thresholds, the strictest first.",
            group=name,
        )
    return rule
