"""Background jobs, of which only the latest counts."""

import logging
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from napari_weakstil.errors import WeakstilError

Post = Callable[[Callable[[], object]], object]
"""Has a function called on the window's thread. Any thread may call it."""

_log = logging.getLogger(__name__)


class _Superseded(BaseException):
    """Not an Exception, so that no handler on the way takes it for a failure."""


class Task:
    """A job's link to the window."""

    def __init__(self, post: Post) -> None:
        self._post = post
        self.is_current = True

    def checkpoint(self) -> None:
        if not self.is_current:
            raise _Superseded

    def deliver(self, action: Callable[[], object]) -> None:
        """Run `action` on the window's thread, unless the job is superseded by then."""
        if self.is_current:
            self._post(lambda: action() if self.is_current else None)


class Worker:
    """One thread. Call its methods on the window's thread.

    napari's generator workers swallow RuntimeError, and with it torch's failures.
    """

    def __init__(self, post: Post) -> None:
        self._post = post
        self._pool = ThreadPoolExecutor(1, "weakstil", _yield_to_the_window)
        self._task = Task(post)
        self._is_closed = False

    def submit(self, job: Callable[[Task], object], on_error: Callable[[str], object]) -> None:
        self.cancel()
        if not self._is_closed:
            self._task = Task(self._post)
            self._pool.submit(_run, job, self._task, on_error)

    def cancel(self) -> None:
        self._task.is_current = False

    def close(self, wait: bool = False) -> None:
        self._is_closed = True
        self.cancel()
        self._pool.shutdown(wait)


def _yield_to_the_window() -> None:
    # Only on Linux does this apply to one thread, and to those that it starts.
    if sys.platform == "linux":
        os.nice(10)


def _run(job: Callable[[Task], object], task: Task, on_error: Callable[[str], object]) -> None:
    try:
        task.checkpoint()
        job(task)
        return
    except _Superseded:
        return
    except WeakstilError as error:
        message = str(error)
    except BaseException as error:
        if not task.is_current:
            return
        _log.exception("A background job failed")
        message = f"Unexpected failure ({type(error).__name__}: {error}). The terminal has details."
    task.deliver(lambda: on_error(message))
