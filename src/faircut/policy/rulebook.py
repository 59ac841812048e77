"""The inside of a Policy: which score it cuts, each group's rule, and what it was fitted for."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from faircut.core.arrays import Floats
from faircut.core.conditions import Condition, parse_condition
from faircut.core.counts.layout import Key, Layout
from faircut.core.counts.tally import Group, group_name
from faircut.core.errors import InputError
from faircut.core.formula import Formula, columns_of, formula_among, parse_formula
from faircut.core.messages import Message
from faircut.core.missing import STORED_CODES, code_problem, far_codes, keeps_codes, split_entry
from faircut.core.requirements import Requirement, parse_requirements
from faircut.core.scopes import against_reference, resolve_scopes
from faircut.core.spelling import fold
from faircut.core.thresholds import Rule, Rules, Scale
from faircut.options.goal import Goal
from faircut.policy.file import PolicyFile
from faircut.schema.optimize import GroupRule
from faircut.values.cells import CellError, RowError, cell_text
from faircut.values.numbers import Notation, evaluate, read_numbers, read_scores

# A model that works in single precision may round a probability to just outside 0 and 1.
LEAST_PROBABILITY, MOST_PROBABILITY = -1e-6, 1.000001
DRAW_NEEDS_ID = (
    "This policy is randomized, and each person's draw is made from their id so that it never "
    "changes. Give the ids with [[--id COLUMN|id=...]]."
)


@dataclass(frozen=True)
class Rulebook:
    file: PolicyFile
    # The keys are folded names of groups or segments. With one rule for all, the one key is ().
    rules: dict[Group, Rule]

    @property
    def kind(self) -> Literal["group", "segment"]:
        return self.file.kind

    @property
    def threshold(self) -> float:
        return Scale(self.file.reverse).read(self.file.threshold)

    @property
    def deciding_columns(self) -> list[str]:
        """The group or segment columns that a decision depends on."""
        return [] if () in self.rules else self.file.rule_columns

    @property
    def group_columns(self) -> list[str]:
        """The group columns that a decision depends on."""
        return self.deciding_columns if self.kind == "group" else []

    @cached_property
    def thresholds(self) -> tuple[float, ...]:
        """All that are finite. Binned counts must be exact at each."""
        cuts = {self.threshold, *(cut for rule in self.rules.values() for cut, _ in rule)}
        return tuple(sorted(filter(math.isfinite, cuts)))

    @property
    def written_rules(self) -> list[GroupRule]:
        """The rules of the groups or segments, as findings hold them."""
        return msgspec.convert(msgspec.to_builtins(self.file.listed), list[GroupRule])

    @cached_property
    def layout(self) -> Layout:
        """How the fitting data were read."""
        file = self.file
        amounts = file.money.columns if file.money else ()
        formulas = {text: text for text in file.money_formulas if text in amounts}
        if file.formula is not None:
            formulas[file.columns.score] = file.formula
        rank_by = None if file.rank_by == "score" else file.rank_by
        own = {"money": amounts, "formulas": formulas, "rank_by": rank_by}
        return msgspec.convert(file.by_name() | own, Layout)

    @cached_property
    def goal(self) -> Goal:
        """What the policy was fitted for."""
        file = self.file
        reference = tuple(file.reference[name] for name in file.columns.group if file.reference)
        values: dict[str, Any] = file.by_name() | {
            "requirements": self.requirements_in(self.layout, file.adverse),
            "reference": reference or None,
            "money": file.money,
            "objective": file.objective or "accuracy",
            "budget": tuple(file.budget.items()),
        }
        names = {field.name for field in fields(Goal)}
        return Goal(**{name: value for name, value in values.items() if name in names})

    @property
    def numbers(self) -> list[str]:
        """The columns and formulas that it reads as numbers, or that have its blanks."""
        layout, ruled = self.layout, self.eligible_columns
        named = [column for column, _ in map(split_entry, layout.missing) if column]
        amounts = *layout.money, *self.file.budget
        return [str(layout.score), *layout.formulas.values(), *amounts, *named, *ruled]

    def requirements_in(self, layout: Layout, adverse: bool) -> tuple[Requirement, ...]:
        """The policy's own requirements, without those whose columns a layout lacks."""
        file, names = self.file, {fold(name): name for name in layout.group}
        reference = {
            names[fold(name)]: value
            for name, value in file.reference.items()
            if fold(name) in names
        }
        same_strata = set(map(fold, layout.given)) == set(map(fold, file.columns.given))
        found: list[Requirement] = []
        for asked in parse_requirements(file.requirements, adverse):
            # Either error means that a column, or its reference, is not there.
            with suppress(InputError, KeyError):
                if same_strata or not asked.needs_strata:
                    own = resolve_scopes([asked], layout)
                    found += against_reference(own, layout, reference) if file.reference else own
        return tuple(found)

    def rules_in(self, layout: Layout, *, fallback: bool, columns: Sequence[str] = ()) -> Rules:
        """The rule for each ladder of a tally, whose `columns` stand for the deciding ones."""
        if not self.deciding_columns:
            return self.rules[()]
        columns = columns or self.columns_in(layout)
        return lambda key: self.rule_for(layout.values(key, columns), fallback=fallback)

    def columns_in(self, layout: Layout) -> list[str]:
        """The layout's columns that stand for the deciding ones: by name, or else by order."""
        columns = layout.segment if self.kind == "segment" else layout.group
        names = {fold(name): name for name in columns}
        if all(fold(name) in names for name in self.deciding_columns):
            return [names[fold(name)] for name in self.deciding_columns]
        if len(columns) != len(self.deciding_columns):
            raise self.needs_deciding_columns()
        return list(columns)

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

    def codes_of(self, column: str, among: Sequence[float]) -> list[float]:
        """The codes, such as 9999, that lie far outside what a column held in the fitting data."""
        if column not in self.file.ranges or keeps_codes(self.file.missing, column):
            return []
        return far_codes(among, *self.file.ranges[column])

    def refuse_codes(self, column: str, values: Floats) -> None:
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        within = STORED_CODES[bisect_left(STORED_CODES, low) : bisect_right(STORED_CODES, high)]
        codes = self.codes_of(column, within)
        if codes and (found := np.isin(values, codes)).any():
            row = int(found.argmax())
            problem = code_problem(column, values[row], *self.file.ranges[column])
            raise CellError(column, row, cell_text(values[row]), problem)

    def needs_columns(self) -> InputError:
        """The error for bare scores, which a policy with `rank_by` cannot decide."""
        return InputError(
            "This policy does not cut on the score alone: it works out each row's {score} from "
            "{columns:list}. Give data with those columns.",
            score=self.file.columns.score,
            columns=columns_of(self.score()),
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
        columns, listed = self.deciding_columns, self.file.listed
        for column, name in zip(columns, group, strict=False):
            if self.file.is_unknown(name):
                raise InputError(
                    "Some rows have a blank or unknown {column!r}, and this policy's threshold "
                    "depends on it. Use --fallback=True to give such rows the policy's single "
                    "threshold.",
                    column=column,
                )
        known = [group_name(self.file.names_in(rule)) for rule in listed[:12]]
        if len(listed) > 12:
            known.append("...")
        raise InputError(
            "The policy has no rule for {columns:join( / )} {group:quoted}. It was fitted on: "
            "{known:list}. Use --fallback=True to give such rows the policy's single threshold.",
            columns=columns,
            group=group_name(group),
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
