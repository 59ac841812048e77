"""The Policy class, and how one is made. Other layers use it through its `rulebook`."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from faircut.core.arrays import Floats, Ints
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Group
from faircut.core.errors import InputError
from faircut.core.files import PathLike, written_whole
from faircut.core.migrations import POLICY_FORMAT
from faircut.core.money import Money
from faircut.core.thresholds import JsonThreshold, Rule, Scale
from faircut.options.goal import Goal, Strategy
from faircut.policy.decisions import chances_of_refusal, decisions, read_arguments
from faircut.policy.file import (
    Columns,
    Fitted,
    PolicyFile,
    checked_rules,
    read_json,
    to_policy_file,
)
from faircut.policy.rulebook import Rulebook


@dataclass(frozen=True, repr=False)
class Policy:
    """A decision rule. Made by `faircut.optimize`, or read with `Policy.load`."""

    _book: Rulebook

    @staticmethod
    def load(path: PathLike) -> "Policy":
        """Read a policy file. A damaged one, or one of a newer format, raises InputError."""
        try:
            return _from_content(read_json(path))
        except InputError as error:
            problem = error.message
            raise InputError(
                "Cannot use the policy {path}: {problem}", path=path, problem=problem
            ) from error

    def save(self, path: PathLike) -> None:
        """Write the policy file, whole or not at all."""
        text = msgspec.json.format(msgspec.json.encode(self._book.file), indent=2)
        with written_whole(path) as partial:
            partial.write_bytes(text + b"\n")

    def to_dict(self) -> dict[str, Any]:
        """The content of the policy file."""
        content: dict[str, Any] = json.loads(msgspec.json.encode(self._book.file))
        return content

    @property
    def strategy(self) -> Strategy:
        return self._book.file.strategy

    @property
    def threshold(self) -> JsonThreshold:
        """A number, "nobody" or "everybody". Beside other rules, it is the fallback."""
        return self._book.file.threshold

    def predict(
        self,
        data: object = None,
        *,
        score: object = None,
        group: object = None,
        segment: object = None,
        id: object = None,
        fallback: bool = False,
    ) -> Ints:
        """Each row's decision, 0 or 1.

        Give arrays, or a frame, a mapping or one row as `data`; its columns are found by the
        policy's names unless `score`, `group`, `segment` or `id` name others. A `single` or
        `per-segment` policy needs no groups, and only a randomized one needs ids. A blank or
        unseen group or segment is refused, unless `fallback` gives it the single threshold.
        A person who goes to review is not selected, and gets 0.
        """
        keys = segment if self._book.kind == "segment" else group
        inputs = read_arguments(self._book, data, score, keys, id, needs_id=self._book.draws)
        refusal = chances_of_refusal(self._book, inputs, fallback=fallback)
        return decisions(self._book, inputs, refusal)

    def probability(
        self,
        data: object = None,
        *,
        score: object = None,
        group: object = None,
        segment: object = None,
        id: object = None,
        fallback: bool = False,
    ) -> Floats:
        """Each row's chance of a 1. Takes the arguments of `predict`, and needs no ids."""
        keys = segment if self._book.kind == "segment" else group
        inputs = read_arguments(self._book, data, score, keys, id, needs_id=False)
        return 1 - chances_of_refusal(self._book, inputs, fallback=fallback)

    def to_sql(self, dialect: str, *, fallback: bool = False, id: str | None = None) -> str:
        """One SQL expression that gives 0 or 1, and NULL for a row that `predict` would refuse.

        It is also NULL for a person who goes to review.

        The dialects are duckdb, postgresql, sqlite and spark. `id` names the column for the draw
        of a randomized policy that was fitted without one.
        """
        from faircut.policy.sql.expression import Expression, find_dialect

        book, columns = self._book, self._book.file.columns
        sql = find_dialect(dialect)
        expression = Expression(book, sql, book.score(), book.deciding_columns, fallback=fallback)
        return expression.decision(id or columns.id)

    def __repr__(self) -> str:
        file = self._book.file
        if file.listed:
            rule = f"for {len(file.listed):,} {file.kind}s"
        elif isinstance(self.threshold, str):
            rule = f"selects {self.threshold}"
        else:
            rule = f"{file.columns.score} {'<=' if file.reverse else '>='} {self.threshold}"
        return f"<faircut.Policy, {self.strategy}, {rule}>"

    def __hash__(self) -> int:
        return hash(frozenset(self._book.rules.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle holds the file's content, so it outlives changes to the classes behind it.
        return _from_content, (self.to_dict(),)


def _from_content(content: object) -> Policy:
    """Stored pickles call this function, so it must keep its name and its module."""
    file = to_policy_file(content)
    return Policy(Rulebook(file, checked_rules(file)))


def make_policy(
    layout: Layout,
    goal: Goal,
    threshold: float,
    rules: Mapping[Group, Rule],
    fitted: Fitted | None = None,
) -> Policy:
    """Make a new policy, which passes the same checks as one that is read from a file.

    The keys of `rules` are segments under the strategy per-segment, and otherwise groups. A key
    of the file that is not worked out here is the field of that name in the layout or the goal.
    """
    scale, money = Scale(goal.reverse), goal.money
    segment = layout.segment if goal.strategy == "per-segment" else ()
    kind, deciding = ("segment", segment) if segment else ("group", layout.group)
    listed = [
        {kind: dict(zip(deciding, values, strict=True)), **_written(rule, scale)}
        for values, rule in ({} if goal.strategy == "single" else rules).items()
    ]
    given = layout.given if any(limit.needs_strata for limit in goal.requirements) else ()
    categories = layout.group + given + segment
    reference = goal.reference if any(limit.reference for limit in goal.requirements) else None
    values = vars(goal) | msgspec.structs.asdict(layout) | {"given": given, "segment": segment}
    values["id"] = goal.id or layout.id
    values |= {
        "format": POLICY_FORMAT,
        "columns": {key: values[key] for key in Columns.__struct_fields__},
        "formula": layout.formulas.get(layout.score or ""),
        "rank_by": layout.rank_by or "score",
        "probabilities": layout.probability is not None,
        "bins": {name: edges for name, edges in layout.bins.items() if name in categories},
        "threshold": scale.written(threshold),
        "groups": [] if segment else listed,
        "segments": listed if segment else [],
        "requirements": {limit.name: limit.limit for limit in goal.requirements},
        "versus": "reference" if reference else "all",
        "reference": dict(zip(layout.group, reference or (), strict=False)),
        "budget": dict(goal.budget),
        "payoff": dict(money.payoff) if money else {},
        "cost": dict(money.cost) if money else {},
        "money_formulas": _money_formulas(layout, money),
        "objective": None if money else goal.objective,
        "fitted": fitted,
        "ranges": {},
    }
    content = {key: values[key] for key in PolicyFile.__struct_fields__}
    plain = msgspec.json.encode(content, enc_hook=lambda number: number.item())
    return _from_content(json.loads(plain))


def _money_formulas(layout: Layout, money: Money | None) -> list[str]:
    """The amounts that are formulas. One that is not among the layout's columns is a constant."""
    whole = money.whole if money else ()
    return sorted(text for text in whole if text in layout.formulas or text not in layout.money)


def _written(rule: Rule, scale: Scale) -> dict[str, object]:
    """Write a rule as the file holds it: each threshold once, and the strictest first."""
    shares: dict[float, float] = defaultdict(float)
    for threshold, share in sorted(rule, reverse=not scale.reverse):
        if share > 0:
            shares[threshold] += share
    mix = [{"threshold": scale.written(at), "share": share} for at, share in shares.items()]
    return {"mix": mix} if len(mix) > 1 else {"threshold": mix[0]["threshold"]}


def revised(policy: Policy, **keys: Any) -> Policy:
    """The same rules, with new values for other keys of the file."""
    return Policy(replace(policy._book, file=msgspec.structs.replace(policy._book.file, **keys)))


def rulebook(policy: Policy) -> Rulebook:
    return policy._book
