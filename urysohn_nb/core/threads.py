"""Chunks of a long record on several threads, with results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numba

from .records import CHUNK

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # each holds a chunk, so this also bounds memory


def map_chunks(
    work: Callable[[Item], Result], items: Iterable[Item], samples: int
) -> Iterator[Result]:
    """Like `map`. The chunks never depend on the number of threads, so neither does a result."""
    threads = min(numba.config.NUMBA_NUM_THREADS, _MOST_THREADS, samples // (2 * CHUNK))  # type: ignore[attr-defined]
    if threads < 2:
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
