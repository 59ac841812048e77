"""A policy's decisions as new columns of a Spark DataFrame."""

from collections.abc import Sequence
from typing import Any

from pyspark.sql import functions as F

from faircut.core.errors import InputError
from faircut.policy.policy import Policy, rulebook
from faircut.policy.sql.expression import Expression
from faircut.read.names import find_columns, matches
from faircut.read.spark.columns import PLACE, SQL, fetch, spark_frame
from faircut.values.cells import CellError


def apply_spark(
    policy: Policy,
    frame: Any,
    *,
    column: str = "decision",
    fallback: bool = False,
    probability: str | None = None,
    score: str | None = None,
    group: Sequence[str] | None = None,
    id: str | None = None,
) -> Any:
    """The frame with a column of decisions, and with one of chances if `probability` names it.

    One pass looks for rows that cannot be decided. A stream cannot be searched and a table can
    change, so the expression also fails the job on meeting such a row.
    """
    frame, book = spark_frame(frame), rulebook(policy)
    names = book.document.columns

    def header(name: str) -> str:
        return str(frame.columns[find_columns(frame.columns, [name])[name]])

    for new in filter(None, [column, probability]):
        if matches(frame.columns, [new]):
            raise InputError(f"The data already have a column {new!r}. Choose another name.")
    wanted = list(group or book.group_columns) if book.group_columns else []
    if len(wanted) != len(book.group_columns):
        raise InputError(f"This policy needs a column for each of: {', '.join(names.group)}.")
    score, *groups = map(header, [score or names.score, *wanted])
    id = header(name) if book.draws and (name := id or names.id) else None
    expression = Expression(book, SQL, score, groups, fallback=fallback)
    decision = F.expr(expression.decision(id))
    if not frame.isStreaming:
        _refuse_first(policy, frame.where(decision.isNull()), [score, *groups], id, fallback)
    failure = F.raise_error(
        "faircut cannot decide a row: its score or id is blank or unreadable, or the policy has "
        "no rule for its group."
    )
    added = [F.coalesce(decision, failure).alias(column)]
    if probability:
        added.append(F.coalesce(F.expr(expression.probability()), failure).alias(probability))
    return frame.select("*", *added)


def _refuse_first(
    policy: Policy, undecided: Any, columns: list[str], id: str | None, fallback: bool
) -> None:
    """Let `predict` say what is wrong with one of the rows, if there is any."""
    names = [*columns, id] if id else columns
    chosen = undecided.selectExpr(*(f"{SQL.name(name)} AS c{at}" for at, name in enumerate(names)))
    cells = list((fetch(chosen.limit(1), 1) or {}).values())
    if not len(cells[0]):
        return
    try:
        policy.predict(
            score=cells[0], group=cells[1 : len(columns)], id=cells[-1], fallback=fallback
        )
    except CellError as error:
        raise error.at(0, PLACE) from None
    row = ", ".join(f"{name}={cell[0]}" for name, cell in zip(names, cells, strict=True))
    raise InputError(
        f"Spark cannot decide the row with {row[:300]}. Cast scores and binned columns to a "
        "numeric type, and ids to text or integers."
    )
