"""The keys and types of the policy file, and how its JSON is read and written."""

import json
import math
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from faircut.core.counts.standing import Unscored
from faircut.core.errors import InputError, unknown_name
from faircut.core.files import PathLike
from faircut.core.migrations import POLICY_FORMAT, upgraded_policy
from faircut.core.thresholds import JsonThreshold
from faircut.options.goal import Assumption, Objective, Ranking, Strategy
from faircut.schema.optimize import GroupRule, Step

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 10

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


def to_text(file: PolicyFile) -> str:
    return msgspec.json.format(msgspec.json.encode(file), indent=2).decode() + "\n"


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
