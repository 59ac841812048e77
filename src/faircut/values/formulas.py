"""Work out a formula for each row, and refuse the rows in which it has no value."""

from collections.abc import Mapping

import numpy as np

from faircut.core.arrays import Bools, Floats
from faircut.core.errors import InputError
from faircut.core.formula import Formula
from faircut.core.messages import Message
from faircut.values.cells import CellError, cell_text
from faircut.values.numbers import NOT_FINITE, Notation, read_scores

_CELLS_SHOWN = 6


class FormulaRowError(CellError):
    """A row in which a formula has no value. `cells` holds that row's numbers."""

    def __init__(
        self, formula: str, row: int, cells: Mapping[str, float], problem: Message, place: str = ""
    ) -> None:
        shown = [
            Message("{column!r} is {value:number}", column=name, value=cells[name])
            for name in cells
        ]
        message = Message(
            "{place}: the formula {formula:quoted} {problem}. In that row, {cells:list}.",
            place=place or f"Row {row}",
            formula=formula,
            problem=problem,
            cells=shown[:_CELLS_SHOWN] + ["..."] * (len(shown) > _CELLS_SHOWN),
        )
        InputError.__init__(self, message)
        self.column, self.row, self.text, self.problem = formula, row, "", problem
        self.cells = cells

    def at(self, row: int, place: str = "") -> "FormulaRowError":
        return FormulaRowError(self.column, row, self.cells, self.problem, place)


def evaluate(formula: Formula, numbers: Mapping[str, Floats]) -> Floats:
    """Each row's value, which is NaN where one of its cells is NaN.

    The formula names at least one column. An infinite cell, a division by zero and a result that
    is not finite are refused.
    """
    blank = np.zeros(len(numbers[next(iter(formula.columns))]), dtype=bool)
    for name in formula.columns:
        if (infinite := np.isinf(numbers[name])).any():
            row = int(infinite.argmax())
            raise CellError(name, row, cell_text(numbers[name][row]), NOT_FINITE)
        blank |= np.isnan(numbers[name])
    zeros: dict[int, Bools] = {}
    values = formula.value(numbers, zeros)
    if (failed := ~np.isfinite(values) & ~blank).any():
        row = int(failed.argmax())
        problem = Message("gives a result that is not a finite number")
        if at := [at for at, zero in zeros.items() if np.broadcast_to(zero, blank.shape)[row]]:
            problem = Message("divides by zero at character {position}", position=at[0])
        cells = {name: float(numbers[name][row]) for name in formula.columns}
        raise FormulaRowError(formula.text, row, cells, problem)
    return values


def formula_scores(
    formula: Formula, columns: Mapping[str, object], notation: Notation | None = None
) -> Floats:
    """A finite value for every row, so a blank cell is refused."""
    numbers = {name: read_scores(columns[name], name, notation)[0] for name in formula.columns}
    return evaluate(formula, numbers)
