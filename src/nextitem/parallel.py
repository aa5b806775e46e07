"""Independent chunks of scoring, one on each core."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")
_MOST_WORKERS = 8  # beyond this they mostly wait for the GIL


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def blas_threads(count: int) -> AbstractContextManager[object]:
    """Takes effect at once, for the whole process, until the context ends."""
    return _pools().limit(limits=count, user_api="blas")


def in_parallel(work: Callable[[Chunk], Result], chunks: Sequence[Chunk]) -> Iterator[Result]:
    """`map`, in order, with only a few results waiting at a time."""
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else cores()
    workers = min(threads, len(chunks), _MOST_WORKERS)
    if workers <= 1:
        yield from map(work, chunks)
        return
    # The workers already fill the cores, so neither PyTorch nor the BLAS may start a full team in each.
    own_share = (lambda: torch.set_num_threads(threads // workers)) if torch else None
    try:
        with blas_threads(threads // workers), ThreadPoolExecutor(workers, initializer=own_share) as pool:
            waiting: deque[Future[Result]] = deque()
            for chunk in chunks:
                waiting.append(pool.submit(work, chunk))
                if len(waiting) > 2 * workers:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
    finally:
        if torch:
            torch.set_num_threads(threads)
