"""Work on the next batches of a file while the caller uses the present one."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_THREADS = min(os.cpu_count() or 1, 8)


def map_ahead(
    work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int = _THREADS
) -> Iterator[_Result]:
    """Yield the results, and raise the errors, in order. Only a few items are held at once."""
    items, waiting = iter(items), deque[Future[_Result]]()
    for item in items:  # Most tables are one batch, which needs no thread.
        yield work(item)
        break
    with ThreadPoolExecutor(threads) as pool:
        while True:
            try:
                waiting.append(pool.submit(work, next(items)))
            except StopIteration:
                break
            except Exception:
                yield from (future.result() for future in waiting)
                raise
            if len(waiting) > threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
