"""Who runs the tasks. Here it is threads, helped by `processes` for chats; `ray_workers` has Ray."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from typing import Any, NamedTuple

from tokenloom.packing import processes
from tokenloom.packing.row_encoder import RowEncoder
from tokenloom.packing.spill import Job, WorkerContext, encode_unit, threads_per_unit
from tokenloom.packing.thread_pool import ThreadPool
from tokenloom.tokenizer import Tokenizer

Task = Callable[..., Any]
"""Takes the job, a WorkerContext and its own arguments. Running it twice does no harm."""


class Workers(NamedTuple):
    """What the scheduler needs of threads or of Ray."""

    submit: Callable[..., Future[Any]]
    """Takes a task and its own arguments."""
    slots: Callable[[], int]
    """How many tasks of a kind are worth having under way."""
    bytes_read: Callable[[], int] | None = None
    """By all tasks so far, if that is known before they end."""


@contextlib.contextmanager
def threads(
    job: Job, tokenizer: Tokenizer, encoder: RowEncoder, count: int, unit_count: int
) -> Iterator[Workers]:
    """Workers in this process, which share `count` threads for encoding."""
    stopped, counting, bytes_read = threading.Event(), threading.Lock(), 0

    def on_read(size: int) -> None:
        nonlocal bytes_read
        if stopped.is_set():
            raise CancelledError
        with counting:
            bytes_read += size

    # Tasks mostly wait, for the disk or for the pool. Units keep to their own threads, because an allocator
    # holds on to a reader's buffers for each thread that has ever read.
    slots = count + 1
    encoding = (
        processes.encoding(encoder.encode, tokenizer, job.options, count)
        if job.options.chat and count > 1
        else contextlib.nullcontext(encoder.encode)
    )
    with (
        ThreadPool(count) as pool,
        ThreadPool(slots) as readers,
        ThreadPool(slots) as writers,
        encoding as encode,
    ):
        context = WorkerContext(encode, pool, threads_per_unit(count, unit_count), on_read)

        def submit(task: Task, *own: Any) -> Future[Any]:
            return (readers if task is encode_unit else writers).submit(task, job, context, *own)

        try:
            yield Workers(submit, lambda: slots, lambda: bytes_read)
        finally:
            stopped.set()
