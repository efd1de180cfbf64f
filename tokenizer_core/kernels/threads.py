"""Kernels run off the GIL, so plain threads spread them over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import pairwise

from tokenizer_core.errors import TokmillError

_MOST_HELPERS = 256
LONG_WAIT = 1e8  # Seconds. Once polars is imported, Ctrl-C cannot end a wait that has no timeout.


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count(workers: int | None) -> int:
    if workers is None:
        return cores()
    if not hasattr(workers, "__index__") or workers < 1:
        raise TokmillError(f"workers is 1 or more, or None for every core, not {workers!r}.")
    return workers


def ordered_map[T, R](
    work: Callable[[T], R], items: Iterable[T], workers: int | None
) -> Iterator[R]:
    """Like map, on threads. Takes items only a little ahead of the results, to bound memory."""
    workers = thread_count(workers)
    if workers == 1 or (isinstance(items, list) and len(items) == 1):
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result(LONG_WAIT)
        while pending:
            yield pending.popleft().result(LONG_WAIT)
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _helpers() -> ThreadPoolExecutor:
    """They outlive a call, and so do their scratch arrays and word caches."""
    return ThreadPoolExecutor(_MOST_HELPERS, "tokmill")


os.register_at_fork(after_in_child=_helpers.cache_clear)


def map_in_runs[T, R](work: Callable[[T], R], items: Sequence[T], workers: int | None) -> list[R]:
    """Like map, where neighbours are alike: each thread has a run of them, so its caches stay warm.

    A thread that has finished helps from the far end of the longest run.
    """
    count = max(min(thread_count(workers), len(items)), 1)
    edges = [len(items) * i // count for i in range(count + 1)]
    runs = [deque(range(*pair)) for pair in pairwise(edges)]
    results: dict[int, R] = {}

    def drain(own: deque[int]) -> None:
        try:
            while any(runs):
                try:
                    index = own.popleft() if own else max(runs, key=len).pop()
                except IndexError:  # Another thread took it.
                    continue
                results[index] = work(items[index])
        finally:
            for run in runs:
                run.clear()

    helping = [_helpers().submit(drain, run) for run in runs[1:]]
    drain(runs[0])
    for future in helping:
        if not future.cancel():
            future.result()
    return [results[index] for index in range(len(items))]
