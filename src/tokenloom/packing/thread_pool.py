"""A pool that makes do with the threads that the system grants."""

import contextlib
import resource
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from tokenloom import system

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_THREAD_BYTES = 72 << 20
"""The address space of a thread's stack, and of the arena that glibc's allocator reserves for it."""


class ThreadPool(ThreadPoolExecutor):
    """Goes on with the threads that could start. With none, `submit` runs the task before it returns.

    So a task must not wait for one that is submitted later.
    """

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self._one_at_a_time = threading.RLock()
        super().submit(int)  # Shows whether a thread can start, before a real task depends on it.

    def submit(
        self, task: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Future[_Result]:
        if self._threads:
            return super().submit(task, *args, **kwargs)
        future = Future[_Result]()
        try:
            with self._one_at_a_time:
                future.set_result(task(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future

    def _adjust_thread_count(self) -> None:
        # The task is in the queue by now, so an error from here would only lose its future.
        if len(self._threads) < self._max_workers and _can_spare(threading.active_count() * _THREAD_BYTES):
            with contextlib.suppress(RuntimeError):
                super()._adjust_thread_count()


def prefetched(items: Iterator[_Result]) -> Iterator[_Result]:
    """Another thread makes each item while the caller uses the one before. No item may be None."""
    with ThreadPool(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _can_spare(size: int) -> bool:
    """The rule of `can_spare` in kernel/base/buffer.hpp."""
    for kind, used in system.memory_in_use().items():
        cap = resource.getrlimit(kind)[0]
        if cap != resource.RLIM_INFINITY and used + size > cap - cap // 8:
            return False
    return True
