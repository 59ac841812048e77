"""Names for the array types in use, and the one way work is spread over threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_ELEMENTS_WORTH_THREADS = 200_000


def map_threads(
    work: Callable[[_Item], _Result], items: Sequence[_Item], elements: int
) -> list[_Result]:
    """Map over threads when the arrays are long enough to repay starting them."""
    workers = min(len(items), os.cpu_count() or 1)
    if elements < _ELEMENTS_WORTH_THREADS or workers < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))
