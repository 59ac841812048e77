"""Checks that the parts of a policy file agree, and finds the rule of a group or segment."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Literal

import msgspec
import numpy as np

from faircut.core.arrays import Floats
from faircut.core.conditions import Condition, parse_condition
from faircut.core.counts.layout import Key
from faircut.core.counts.tally import Group, group_name
from faircut.core.errors import InputError
from faircut.core.formula import Formula, columns_of, formula_among, parse_formula
from faircut.core.messages import Message
from faircut.core.missing import STORED_CODES, code_problem, far_codes, keeps_codes
from faircut.core.money import Money, parse_money
from faircut.core.requirements import parse_requirements
from faircut.core.spelling import bin_names, fold, plain_name
from faircut.core.thresholds import JsonThreshold, Rule, Scale
from faircut.policy.file import PolicyFile
from faircut.schema.optimize import GroupRule
from faircut.values.cells import CellError, RowError, cell_text
from faircut.values.numbers import Notation, evaluate, read_numbers, read_scores

MAX_STEPS = 100
_SHARE_TOLERANCE = 1e-9
# A model that works in single precision may round a probability to just outside 0 and 1.
LEAST_PROBABILITY, MOST_PROBABILITY = -1e-6, 1.000001
DRAW_NEEDS_ID = (
    "This policy is randomized, and each person's draw is made from their id so that it never "
    "changes. Give the ids with [[--id COLUMN|id=...]]."
)


@dataclass(frozen=True)
class Rulebook:
    file: PolicyFile
    threshold: float
    # The keys are folded names of groups or segments. With one rule for all, the one key is ().
    rules: dict[Group, Rule]

    @property
    def kind(self) -> Literal["group", "segment"]:
        """What has a rule of its own."""
        return _kind(self.file)

    @property
    def deciding_columns(self) -> list[str]:
        """The group or segment columns that a decision depends on."""
        return [] if () in self.rules else _rule_columns(self.file)

    @property
    def group_columns(self) -> list[str]:
        """The group columns that a decision depends on."""
        return self.deciding_columns if self.kind == "group" else []

    @property
    def draws(self) -> bool:
        return any(len(rule) > 1 for rule in self.rules.values())

    @property
    def eligible(self) -> Condition | None:
        return None if self.file.eligible is None else parse_condition(self.file.eligible)

    @property
    def eligible_columns(self) -> list[str]:
        return list(self.eligible.columns) if self.eligible else []

    @property
    def has_fixed_decisions(self) -> bool:
        return bool(self.eligible or self.file.unscored)

    def read_scores(self, column: object, name: str, notation: Notation) -> tuple[Floats, bool]:
        """Read numbers that the score is made of. A blank is NaN if a rule may decide its row."""
        if not self.has_fixed_decisions:
            return read_scores(column, name, notation)
        values, float32 = read_numbers(column, name, notation)
        read_scores(np.where(np.isnan(values), 0, values), name)
        return values, float32

    def score(self, column: str | None = None) -> str | Formula:
        """The column or formula that the thresholds cut, if the score is in `column`.

        Under `rank_by`, the score is the probability that the formula starts from.
        """
        file = self.file
        if file.formula is None or (column and file.rank_by == "score"):
            return column or file.columns.score
        formula, probability = parse_formula(file.formula), file.columns.probability
        if column is None or column == probability:
            return formula
        if probability not in formula.columns:
            raise self.needs_columns()
        return formula.renamed({probability: column})

    def score_among(self, name: str | None, header: Sequence[str]) -> str | Formula:
        """Like `score`, but a name that is no column of the header may be a formula."""
        found = self.score(name)
        if name is None or found == self.score():
            return found
        if isinstance(found, Formula):
            return found.expanded(name, header)
        return formula_among(found, header) or found

    @property
    def cuts_probabilities(self) -> bool:
        return self.file.probabilities and self.file.rank_by == "score"

    def probability_in(self, formula: Formula) -> str | None:
        """The column that holds the probability from which an expected value is worked out."""
        own, fitted = self.score(), self.file.columns.probability
        if not self.file.probabilities or fitted is None or isinstance(own, str):
            return None
        renamed = (name for name in formula.columns if name not in own.columns or name == fitted)
        return next((name for name in renamed if own.renamed({fitted: name}) == formula), None)

    def formula_scores(
        self, formula: Formula, columns: Mapping[str, object], notation: Notation
    ) -> Floats:
        """Each row's value of the policy's formula, as `score_among` gave it."""
        numbers = {
            name: self.read_scores(columns[name], name, notation)[0] for name in formula.columns
        }
        if probability := self.probability_in(formula):
            check_probabilities(numbers[probability])
        for name in self.own_operands(formula):
            self.refuse_codes(name, numbers[name])
        return evaluate(formula, numbers)

    def own_operands(self, formula: Formula) -> list[str]:
        """The policy's own columns in a formula. One that replaces its score has other scales."""
        own = self.score()
        if isinstance(own, str) or (formula != own and self.file.rank_by == "score"):
            return []
        return [name for name in formula.columns if name in own.columns]

    def codes_of(self, column: str) -> list[float]:
        """The codes, such as 9999, that lie far outside what a column held in the fitting data."""
        if column not in self.file.ranges or keeps_codes(self.file.missing, column):
            return []
        return far_codes(STORED_CODES, *self.file.ranges[column])

    def refuse_codes(self, column: str, values: Floats) -> None:
        large = values[np.abs(values) > 99] if column in self.file.ranges else values[:0]
        if len(large) and np.isin(large, codes := self.codes_of(column)).any():
            row = int(np.isin(values, codes).argmax())
            problem = code_problem(column, values[row], *self.file.ranges[column])
            raise CellError(column, row, cell_text(values[row]), problem)

    def needs_columns(self) -> InputError:
        """The error for bare scores, which a policy with `rank_by` cannot decide."""
        columns, score = columns_of(self.score()), self.file.columns.score
        return InputError(
            "This policy does not cut on the score alone: it works out each row's {score} from "
            "{columns:list}. Give data with those columns.",
            score=score,
            columns=columns,
        )

    def needs_deciding_columns(self) -> InputError:
        return InputError(
            "The policy decides by {columns:list}. Give one {option:option} for each of these, in "
            "that order.",
            option=self.kind,
            columns=self.deciding_columns,
        )

    def notation(self, decimal: str | None = None) -> Notation:
        return Notation(decimal, missing=tuple(self.file.missing))

    def with_missing(self, values: Sequence[str]) -> "Rulebook":
        """The same rules, for data in which these values are blank too."""
        missing = sorted({*self.file.missing, *values})
        return replace(self, file=msgspec.structs.replace(self.file, missing=missing))

    def has_rule(self, group: Key) -> bool:
        return self._key(group) in self.rules

    def _key(self, group: Key) -> Group:
        return () if () in self.rules else tuple(fold(name or "") for name in group)

    def rule_for(self, group: Key, *, fallback: bool) -> Rule:
        if (rule := self.rules.get(self._key(group))) is not None:
            return rule
        if fallback:
            return ((self.threshold, 1.0),)
        columns, listed = self.deciding_columns, listed_rules(self.file)
        unknown = {"", *map(fold, self.file.unknown)}
        for column, name in zip(columns, group, strict=False):
            if fold(name or "") in unknown:
                raise InputError(
                    "Some rows have a blank or unknown {column!r}, and this policy's threshold "
                    "depends on it. Use --fallback=True to give such rows the policy's single "
                    "threshold.",
                    column=column,
                )
        known = [group_name(_group_of(rule, columns)) for rule in listed[:12]]
        if len(listed) > 12:
            known.append("...")
        name = group_name(group)
        raise InputError(
            "The policy has no rule for {columns:join( / )} {group:quoted}. It was fitted on: "
            "{known:list}. Use --fallback=True to give such rows the policy's single threshold.",
            columns=columns,
            group=name,
            known=known,
        )


def check_probabilities(scores: Floats) -> None:
    outside = (scores < LEAST_PROBABILITY) | (scores > MOST_PROBABILITY)
    if outside.any():
        row = int(outside.argmax())
        raise RowError(row, not_a_probability(float(scores[row])))


def not_a_probability(score: float) -> Message:
    return Message(
        "The policy was fitted on probabilities, from 0 to 1, and got the score {score:number}. "
        "Give the scores on that scale, as --score='score / 100' does for percentages. If they "
        'are no probabilities, take "probabilities" out of the policy file.',
        score=score,
    )


def listed_rules(file: PolicyFile) -> Sequence[GroupRule]:
    """The rules of the groups or the segments, in one form and as the file spells them."""
    segments = [GroupRule(group=rule.segment, threshold=rule.threshold) for rule in file.segments]
    return segments or file.groups


def _kind(file: PolicyFile) -> Literal["group", "segment"]:
    return "segment" if file.strategy == "per-segment" else "group"


def _rule_columns(file: PolicyFile) -> list[str]:
    return file.columns.segment or file.columns.group


def _group_of(rule: GroupRule, columns: Sequence[str]) -> Group:
    return tuple(rule.group[column] for column in columns)


def to_rulebook(file: PolicyFile) -> Rulebook:
    _check_columns(file)
    _check_formulas(file)
    parse_requirements(file.requirements, file.adverse)
    scale, strategy, kind = Scale(file.reverse), file.strategy, _kind(file)
    threshold = _threshold(file.threshold, scale)
    for other, listed in (("group", file.groups), ("segment", file.segments)):
        if listed and (strategy == "single" or other != kind):
            raise InputError(
                'the strategy is "{strategy}", but "{kind}s" gives {kind}s their own rules.',
                strategy=strategy,
                kind=other,
            )
    if strategy != "single" and _rule_columns(file) and not listed_rules(file):
        raise InputError(
            'the strategy is "{strategy}", but "{kind}s" is empty.', strategy=strategy, kind=kind
        )
    rules: dict[Group, Rule] = {}
    for written, group in zip(listed_rules(file), _folded_groups(file), strict=True):
        name = group_name(_group_of(written, _rule_columns(file)))
        if group in rules:
            raise InputError("the {kind} {group:quoted} has two rules.", kind=kind, group=name)
        if written.mix and strategy != "randomized":
            raise InputError(
                'the strategy is "{strategy}", but {group:quoted} has a "mix".',
                strategy=strategy,
                group=name,
            )
        rules[group] = _rule(written, name, scale)
    return Rulebook(file, threshold, rules or {(): ((threshold, 1.0),)})


def policy_money(file: PolicyFile) -> Money | None:
    money = parse_money(file.payoff, file.cost)
    return money and replace(money, whole=frozenset(file.money_formulas))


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
    policy_money(file)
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


def _folded_groups(file: PolicyFile) -> list[Group]:
    columns, kind, listed = _rule_columns(file), _kind(file), listed_rules(file)
    unknown = {"", *map(fold, file.unknown)}
    ranges = {column: set(bin_names(edges)) for column, edges in file.bins.items()}
    for rule in listed:
        if len(rule.group) != len(columns) or rule.group.keys() != set(columns):
            found = list(rule.group)[:12]
            raise InputError(
                "each {kind} must give one value for each of the columns {columns}; one gives "
                "{found}.",
                kind=kind,
                columns=columns[:12],
                found=found,
            )
        for column, name in rule.group.items():
            if column in ranges and fold(name) not in ranges[column]:
                raise InputError(
                    "{group:quoted} is not one of the bins of {column!r}.",
                    group=name,
                    column=column,
                )
            if fold(name) in unknown:
                raise InputError(
                    "the {kind} {group:quoted} has a rule, but counts as unknown.",
                    kind=kind,
                    group=name,
                )
    return [tuple(map(fold, _group_of(rule, columns))) for rule in listed]


def _threshold(written: JsonThreshold, scale: Scale) -> float:
    if isinstance(written, str) and written not in ("nobody", "everybody"):
        raise InputError(
            'a threshold is a number without quotes, "nobody" or "everybody"; got {found:quoted}.',
            found=written,
        )
    return scale.read(written)


def _rule(written: GroupRule, name: str, scale: Scale) -> Rule:
    if (written.threshold is None) == (not written.mix):
        raise InputError(
            'the group {group:quoted} needs either a "threshold" or a "mix".', group=name
        )
    if written.threshold is not None:
        return ((_threshold(written.threshold, scale), 1.0),)
    if len(written.mix) > MAX_STEPS:
        raise InputError(
            "the mix of {group:quoted} is over the limit of {limit} thresholds.",
            group=name,
            limit=MAX_STEPS,
        )
    thresholds = [_threshold(step.threshold, scale) for step in written.mix]
    shares = [step.share for step in written.mix]
    if not all(0 < share <= 1 for share in shares) or abs(math.fsum(shares) - 1) > _SHARE_TOLERANCE:
        raise InputError(
            "the shares of {group:quoted} must each be above 0, and add to 1.", group=name
        )
    if thresholds != sorted(set(thresholds), reverse=not scale.reverse):
        raise InputError(
            "the mix of {group:quoted} must list different thresholds, the strictest first.",
            group=name,
        )
    return tuple(zip(thresholds, shares, strict=True))
