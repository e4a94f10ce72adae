"""Work ahead on every core, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

_MAX_THREADS = 16


def thread_count() -> int:
    return min(torch.get_num_threads(), _MAX_THREADS)


def map_ahead[Item, Result](
    work: Callable[[Item], Result],
    items: Iterable[Item],
    ahead: int = 0,
    max_threads: int = _MAX_THREADS,
) -> Generator[Result, None, None]:
    """At least one item a thread is under way. Closing the generator drops the rest."""
    threads = min(thread_count(), max_threads)
    pool = ThreadPoolExecutor(threads, "weakstil-tiles", _use_one_core, (_openmp(),))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            while pending and (len(pending) > max(ahead, 2 * threads) or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _use_one_core(openmp: ThreadpoolController) -> None:
    """For this thread alone; torch.set_num_threads would reach the user's other threads too."""
    # torch sets a thread's count on first use, and would undo the limit.
    torch.get_num_threads()
    openmp.limit(limits=1)
