"""Who runs the tasks. Here it is this process's threads; `cluster` has Ray."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from tokenloom.corpus.rows import RowEncoder
from tokenloom.corpus.spools import Crew, Job

Task = Callable[..., Any]
"""Takes the job, a crew and its own arguments. Running it twice does no harm."""


class Workers(NamedTuple):
    submit: Callable[..., Future[Any]]
    """Takes a task and its own arguments."""
    slots: Callable[[], int]
    """How many tasks of a kind are worth having under way."""
    bytes_read: Callable[[], int] | None = None
    """By all tasks so far, if that is known before they end."""


@contextlib.contextmanager
def threads(job: Job, encoder: RowEncoder, count: int, unit_count: int) -> Iterator[Workers]:
    stopped, counting, bytes_read = threading.Event(), threading.Lock(), 0

    def check_in(size: int) -> None:
        nonlocal bytes_read
        if stopped.is_set():
            raise CancelledError
        with counting:
            bytes_read += size

    # Tasks mostly wait, for the disk or for the pool. Units and shards have their own slots.
    slots = count + 1
    with ThreadPoolExecutor(count) as pool, ThreadPoolExecutor(2 * slots + 1) as tasks:
        crew = Crew(encoder, pool, -(-count // max(unit_count, 1)), check_in)
        try:
            yield Workers(
                lambda task, *own: tasks.submit(task, job, crew, *own), lambda: slots, lambda: bytes_read
            )
        finally:
            stopped.set()
