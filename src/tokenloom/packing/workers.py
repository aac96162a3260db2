"""Who runs the tasks. Here it is threads, around an EncoderPool; `ray_workers` has Ray."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from typing import Any, NamedTuple

from tokenloom.packing.encoder_pool import EncoderPool
from tokenloom.packing.row_encoder import RowEncoder
from tokenloom.packing.spill import Job, WorkerContext, encode_unit
from tokenloom.packing.thread_pool import ThreadPool
from tokenloom.packing.units import Unit, size_of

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
def threads(job: Job, encoder: RowEncoder, cores: int, to_do: list[Unit]) -> Iterator[Workers]:
    """Workers in this process, which share `cores` for encoding."""
    stopped, counting, bytes_read = threading.Event(), threading.Lock(), 0

    def on_read(size: int) -> None:
        nonlocal bytes_read
        if stopped.is_set():
            raise CancelledError
        with counting:
            bytes_read += size

    # Tasks mostly wait, for the disk or for the pool. Units keep to their own threads, because an allocator
    # holds on to a reader's buffers for each thread that has ever read: 60 MB for Parquet.
    slots = cores + 1
    with (
        # Blocks of chats travel to other processes, which a spare reader keeps supplied.
        ThreadPool(slots if job.options.chat else cores) as readers,
        ThreadPool(slots) as writers,
        contextlib.closing(EncoderPool(encoder, cores, sum(map(size_of, to_do)))) as pool,
    ):
        # With fewer units than cores, each has several to itself.
        context = WorkerContext(pool, -(-cores // max(len(to_do), 1)), on_read)

        def submit(task: Task, *own: Any) -> Future[Any]:
            return (readers if task is encode_unit else writers).submit(task, job, context, *own)

        try:
            yield Workers(submit, lambda: slots, lambda: bytes_read)
        finally:
            stopped.set()
