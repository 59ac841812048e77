"""Decide rows for `apply`, in the same way whichever file or frame holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import Ints
from faircut.core.conditions import parse_condition
from faircut.core.errors import InputError
from faircut.core.formula import Formula, check_columns, columns_of
from faircut.core.messages import Message
from faircut.core.missing import refuse_codes
from faircut.policy.decisions import Inputs, chances_of_refusal, decisions, share_limits
from faircut.policy.rulebook import DRAW_NEEDS_ID, Rulebook
from faircut.policy.sql.conditions import ConditionSql
from faircut.policy.sql.dialect import Dialect
from faircut.policy.sql.expression import Expression
from faircut.read.columns import count_matches, find_columns
from faircut.values.cells import CellError, RowError
from faircut.values.conditions import who_fails
from faircut.values.numbers import Notation, read_numbers

REVIEW = 2  # This stands for the decision that is written as a blank.


@dataclass(frozen=True)
class Request:
    """`score`, `groups` and `id` name the data's columns that stand for the policy's.

    Under a policy by segments, `groups` names the segment columns.
    """

    book: Rulebook
    score: str | Formula
    groups: Sequence[str]
    id: str | None
    fallback: bool
    name: str
    named_score: str | None = None  # This is what the user gave in place of the policy's score.
    where: str | None = None  # Only the rows that meet this are decided and returned.

    def __post_init__(self) -> None:
        if len(self.groups) != len(self.book.deciding_columns):
            raise self.book.needs_deciding_columns()
        if self.book.draws and self.id is None:
            raise InputError(DRAW_NEEDS_ID)

    def for_header(self, header: Sequence[str]) -> "Request":
        """Take a score that the user named for a formula, if the header has no such column."""
        return replace(self, score=self.book.score_among(self.named_score, header))

    @property
    def needed(self) -> list[str]:
        others = [*self.groups, *self.book.eligible_columns, *filter(None, [self.id])]
        return list(dict.fromkeys([*columns_of(self.score), *others]))

    @property
    def numbers(self) -> tuple[str, ...]:
        """List the `needed` columns that are read as numbers."""
        pairs = zip(self.groups, self.book.deciding_columns, strict=True)
        binned = [name for name, fitted in pairs if fitted in self.book.file.bins]
        return (*columns_of(self.score), *binned)

    @property
    def added(self) -> list[str]:
        """Name the decision column and, for a randomized policy, the probability column."""
        chance = "probability" if self.name == "decision" else f"{self.name}_probability"
        return [self.name, chance] if self.book.file.strategy == "randomized" else [self.name]

    @property
    def reviews(self) -> bool:
        return self.book.file.unscored == "review"

    @cached_property
    def chances(self) -> list[float]:
        """List what the probability column can hold, in order. Without one, the list is empty."""
        limits = {limit for rule in self.book.rules.values() for limit in share_limits(rule)}
        return sorted({1 - limit for limit in (0.0, *limits)}) if len(self.added) > 1 else []

    def outcome_codes(self, added: Sequence[NDArray[Any]]) -> Ints:
        """Give each row its decision plus three times the place of its probability in `chances`."""
        return added[0] + 3 * np.searchsorted(self.chances, added[1]) if self.chances else added[0]

    def refuse_name_clash(self, header: Sequence[str]) -> None:
        for name in self.added:
            if count_matches(header, [name]):
                raise InputError(
                    "The data already have a column {column!r}, which is never overwritten. "
                    "Choose another name with --name.",
                    column=name,
                )

    def inputs(self, columns: Mapping[str, Any], notation: Notation) -> Inputs:
        """Read the numbers in the `needed` columns."""
        file = self.book.file
        if isinstance(self.score, Formula):
            score = self.book.formula_scores(self.score, columns, notation)
        else:
            score = _as_stored(*self.book.read_scores(columns[self.score], self.score, notation))
        groups = [
            _as_stored(*read_numbers(columns[name], name, notation, file.unknown))
            if fitted in file.bins
            else columns[name]
            for name, fitted in zip(self.groups, self.book.deciding_columns, strict=True)
        ]
        fails = who_fails(self.book.eligible, columns, notation) if self.book.eligible else False
        return Inputs(score, groups, None if self.id is None else columns[self.id], fails)

    def decide(self, inputs: Inputs) -> list[NDArray[Any]]:
        """Compute the `added` columns."""
        try:
            refusal = chances_of_refusal(self.book, inputs, fallback=self.fallback)
            decided = decisions(self.book, inputs, refusal)
            if self.reviews:
                unscored = np.isnan(np.asarray(inputs.score))
                decided[unscored & np.logical_not(inputs.ineligible)] = REVIEW
            return [decided, 1 - refusal] if self.chances else [decided]
        except CellError as error:
            renamed = dict(zip(self.book.deciding_columns, self.groups, strict=True))
            renamed |= {self.book.file.columns.id or "id": self.id or ""}
            if isinstance(self.score, str):
                renamed[self.book.file.columns.score] = self.score
            column = renamed.get(error.column, error.column)
            problem = error.problem
            if problem.code == "error_as_group":
                problem = Message(
                    "is a spreadsheet error. Correct it, or fit the policy with "
                    "--unknown={text!r}.",
                    text=error.text,
                )
            raise CellError(column, error.row, error.text, problem) from None

    def finish(self, notation: Notation) -> None:
        """Refuse what shows only in all the rows. An older policy knows no range of its own."""
        notation.refuse_ambiguity()
        if not self.book.file.ranges:
            refuse_codes(notation.ends, self.book.file.missing)

    def sql(self, dialect: Dialect, header: Sequence[str]) -> list[str]:
        """Write the `added` columns as SQL, which gives NULL for a row that it cannot decide."""
        self.refuse_name_clash(header)
        found = {name: header[at] for name, at in find_columns(header, self.needed).items()}
        groups = [found[name] for name in self.groups]
        score = self.score.renamed(found) if isinstance(self.score, Formula) else found[self.score]
        expression = Expression(
            self.book, dialect, score, groups, fallback=self.fallback, names=found
        )
        decision = expression.decision(found.get(self.id or ""), review=str(REVIEW))
        return [decision, expression.probability()][: len(self.added)]

    def where_sql(self, dialect: Dialect, header: Sequence[str], fail: str) -> str:
        """Write `where` as SQL, which calls the function `fail` in a row that it cannot read."""
        check_columns(where := parse_condition(str(self.where)), header)
        found = find_columns(header, where.columns)
        cells = {name: dialect.name(header[at]) for name, at in found.items()}
        condition = ConditionSql(dialect, where, cells.__getitem__, self.book.file.missing)
        problem = "faircut cannot read a cell of where= as a plain number, a date or a name."
        return condition.expression(f"{fail}({dialect.text(problem)})")

    def refuse(self, row: Mapping[str, Any], place: str) -> NoReturn:
        """Say what is wrong with a row that an engine could not decide."""
        try:
            self.decide(self.inputs(row, self.book.notation()))
        except RowError as error:
            raise error.at(0, place) from None
        shown = ", ".join(f"{name}={cells[0]}" for name, cells in row.items())
        raise InputError(
            "{place}, the engine cannot decide the row with {cells}. Cast scores and binned "
            "columns to a numeric type, and ids to text or integers.",
            place=place,
            cells=shown[:300],
        )


def _as_stored(values: NDArray[Any], float32: bool) -> NDArray[Any]:
    return values.astype(np.float32) if float32 else values
