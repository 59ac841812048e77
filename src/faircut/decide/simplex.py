"""Solve a small linear program by the simplex method, from the basis of one that was much like it.

A search solves hundreds of these, each a few steps from the last. scipy's solver cannot start from
a basis, and takes longer to check its arguments than those steps do.
"""

import numpy as np

from faircut.core.arrays import Floats, Ints

_MOST_STEPS = 300
_TOLERANCE = 1e-9


def simplex(
    costs: Floats, columns: Floats, totals: Floats, basis: Ints
) -> tuple[Ints, Floats, Floats]:
    """Minimise `costs @ x`, where `x @ columns == totals` and no x is negative.

    The columns of `basis` must give such an x. Return a better basis, its part of x, and the price
    of each total. They are the best unless rounding gets in the way, so no proof may rest on them.
    """
    basis, inverse = basis.copy(), np.linalg.inv(columns[basis])
    for _ in range(_MOST_STEPS):
        gains = columns @ (inverse @ costs[basis]) - costs
        entering = gains.argmax()
        if gains[entering] < _TOLERANCE * 100:
            break
        step = columns[entering] @ inverse
        # Of the columns that reach 0 together, the one that falls fastest is the safest to drop.
        pace = step / (np.maximum(totals @ inverse, 0) + 1e-12)
        leaving = np.where(step > _TOLERANCE, pace, 0).argmax()
        if step[leaving] <= _TOLERANCE:
            break
        pivot = inverse[:, leaving] / step[leaving]
        inverse -= pivot[:, None] * step
        inverse[:, leaving], basis[leaving] = pivot, entering
    return basis, totals @ inverse, inverse @ costs[basis]
