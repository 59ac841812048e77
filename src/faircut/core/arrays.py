"""The array types in use, and the ways in which long arrays are sorted and divided up."""

import math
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
_ELEMENTS_IN_EACH_ITEM = 10_000
CACHED_ELEMENTS = 1 << 16  # A few arrays of this length fit in the processor's cache.


def map_threads(
    work: Callable[[_Item], _Result], items: Sequence[_Item], elements: int
) -> list[_Result]:
    """Map over threads when the arrays are long enough to repay starting them."""
    # Work on short arrays is mostly Python's, and threads would only wait for each other.
    is_short = elements < max(_ELEMENTS_WORTH_THREADS, _ELEMENTS_IN_EACH_ITEM * len(items))
    if is_short or (workers := min(len(items), os.cpu_count() or 1)) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))


def sort_by_magnitude(values: Floats, marks: Bools) -> tuple[Floats, Bools]:
    """Sort in place into absolute values. The sign bit is shifted out to make room for a mark."""
    keys = values.view(np.uint64)
    keys <<= 1
    keys |= marks
    keys.sort()
    marks = (keys.astype(np.uint8) & 1).view(np.bool_)
    keys >>= 1
    return values, marks


def stable_order(codes: Ints) -> Ints:
    """Return the stable order of codes from 0 up. Sorting numbers is much faster than `argsort`."""
    bits = len(codes).bit_length()
    if int(codes.max(initial=0)).bit_length() + bits > 62:
        return np.argsort(codes, kind="stable")
    keys = codes.astype(np.int64) << bits
    keys |= np.arange(len(codes))
    keys.sort()
    keys &= (1 << bits) - 1
    return keys


def run_sums(values: Floats, starts: Ints) -> Floats:
    """Add up the last axis from each start to the next. The starts rise, and a run may be empty."""
    filled = starts < np.concatenate([starts[1:], [values.shape[-1]]])
    sums, starts = np.zeros((*values.shape[:-1], len(starts))), starts[filled]
    if values.ndim == 2 and values.shape[1] > _ELEMENTS_IN_EACH_ITEM:
        for total, row in zip(sums, values, strict=True):  # With two axes, numpy blocks threads.
            total[filled] = np.add.reduceat(row, starts)
    else:
        sums[..., filled] = np.add.reduceat(values, starts, axis=-1)
    return sums


def runs(starts: Ints, lengths: Ints) -> Ints:
    """List the positions in several runs, one run after another."""
    offsets = (starts - lengths.cumsum() + lengths).repeat(lengths)
    return np.asarray(offsets + np.arange(len(offsets)))


def slot_sums(values: Floats, slots: Ints, size: int) -> Floats:
    """Add up the first axis by slot. The slot -1 is left out."""
    width = math.prod(values.shape[1:])
    sums, columns, places = np.empty((width, size)), values.reshape(-1, width).T, slots + 1
    for total, column in zip(sums, columns, strict=True):
        total[:] = np.bincount(places, column, size + 1)[1:]
    return sums.T.reshape(size, *values.shape[1:])


def divide(top: Floats | float, bottom: Floats) -> Floats:
    """Divide where the bottom is above 0. Elsewhere the quotient is NaN."""
    return top / np.where(bottom > 0, bottom, np.nan)


def are_whole(values: Floats) -> bool:
    return not (values > np.floor(values)).any()


def rounded_sum(total: float, digits: int = 12) -> float:
    """Drop the last digits of a sum of fractions, which depend on the order of the rows."""
    return float(f"{total:.{digits}g}")


def pieces(size: int, step: int = CACHED_ELEMENTS) -> list[slice]:
    return [slice(start, start + step) for start in range(0, size, step)]


def thread_shares(size: int) -> list[slice]:
    """Divide some rows evenly among the threads that are worth starting for them."""
    threads = max(min(size // _ELEMENTS_WORTH_THREADS, os.cpu_count() or 1), 1)
    return pieces(size, max(-(-size // threads), 1))
