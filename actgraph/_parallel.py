"""Running pieces of work side by side, with results in order and bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

from actgraph.errors import whole

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress: TypeAlias = Callable[[int], object] | None
"""Called with the number of patients finished since the last call, as ``tqdm.update`` is."""


def thread_count(threads: int | None) -> int:
    """The number asked for, or every core that this process may use."""
    if threads is not None:
        return whole("threads", threads, 1, 1024)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(
    submit: Callable[[Item], Any], items: Iterable[Item], window: int
) -> Generator[Any, None, None]:
    """Results of submitted futures, with at most ``window`` of them waiting at a time."""
    waiting: deque[Any] = deque()
    try:
        for item in items:
            waiting.append(submit(item))
            if len(waiting) >= window:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


def on_threads(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int | None
) -> Iterator[Result]:
    """``map`` on a pool that lives for this call only, so nothing is left to break in a fork."""
    count = min(thread_count(threads), len(items))
    if count <= 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(count) as pool:
        yield from in_order(lambda item: pool.submit(work, item), items, 4 * count)
