"""Encodes blocks on all cores: texts in threads, and chats in processes, since templates run in Python.

A process gets bytes and gives columns. It opens no file, so a kill at any moment leaves the output as it is.
It is a fresh interpreter: `fork` is unsafe beside threads, and `multiprocessing` runs the caller's script.
"""

import collections
import contextlib
import functools
import gc
import io
import os
import pickle
import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from tokenloom import system
from tokenloom.errors import PackError
from tokenloom.packing.row_encoder import RowEncoder
from tokenloom.packing.thread_pool import ThreadPool

_Label = TypeVar("_Label")
_Result = TypeVar("_Result")

_BYTES_FOR_A_PROCESS = 1 << 20
"""Less input is done before another process would be ready."""
_FEW_CORES = 4
"""Up to this many, the parent takes a process's place. With more, it needs its GIL to keep them supplied."""
_CHANNELS = 2
"""To each process, so that one block travels while it encodes another."""
_WATCH_SECONDS = 0.1
_START = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[2:]\n"
    f"from {__name__} import serve; serve(*sys.argv[1].split())"
)


class EncoderPool:
    """Runs tasks that take a RowEncoder, on `cores`. `size` is that of the input, if it is known."""

    def __init__(self, encoder: RowEncoder, cores: int, size: int | None = None) -> None:
        self._encoder, self._idle = encoder, queue.SimpleQueue[socket.socket | None]()
        """Where a task can run now: behind a channel, or for None in this process."""
        own, processes = (1, cores - (cores <= _FEW_CORES)) if encoder.options.chat else (cores, 0)
        if size is not None:
            processes = min(processes, size // _BYTES_FOR_A_PROCESS)
        self._is_relieved, self._has_process_for_each_core = False, processes == cores
        for _ in range(own):
            self._idle.put(None)
        with contextlib.ExitStack() as stack:
            self._threads = stack.enter_context(ThreadPool(own + _CHANNELS * processes))
            # The work goes on with as many as the system grants.
            with contextlib.suppress(OSError, RuntimeError):
                setup = functools.cache(lambda: pickle.dumps((encoder.tokenizer, encoder.options)))
                for _ in range(processes):
                    threading.Thread(
                        target=self._admit, args=(stack.enter_context(_process()), setup())
                    ).start()
            self.close = stack.pop_all().close

    def in_order(
        self, task: Callable[..., _Result], calls: Iterable[tuple[_Label, tuple[Any, ...]]], cores: int
    ) -> Generator[tuple[_Label, _Result]]:
        """Each call's label and result. Only so many are under way as keep `cores` busy."""
        waiting = collections.deque[tuple[_Label, Future[_Result]]]()
        try:
            for label, arguments in calls:
                waiting.append((label, self._threads.submit(self._run, task, arguments)))
                if len(waiting) > _CHANNELS * cores:
                    yield waiting[0][0], waiting.popleft()[1].result()
            while waiting:
                yield waiting[0][0], waiting.popleft()[1].result()
        finally:
            for _, result in waiting:
                result.cancel()

    def _admit(self, channels: list[socket.socket], setup: bytes) -> None:
        with contextlib.suppress(OSError, EOFError):
            _send(channels[0], setup)
            _receive(channels[0])
            self._is_relieved = self._has_process_for_each_core
            for channel in channels:
                self._idle.put(channel)

    def _run(self, task: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        channel = self._idle.get()
        try:
            return _call(channel, task, arguments) if channel else task(self._encoder, *arguments)
        finally:
            if channel or not self._is_relieved:
                self._idle.put(channel)


def serve(parent: str, *descriptors: str) -> None:
    """A process's whole life. It unpickles only what its parent sends."""

    def answer_calls(channel: socket.socket) -> None:
        with channel, contextlib.suppress(OSError, EOFError):
            while True:
                request = _receive(channel)
                try:
                    task, arguments = pickle.loads(request)
                    with one_at_a_time:
                        answer = task(encoder, *arguments)
                except Exception as error:
                    answer = error
                _send(channel, pickle.dumps(answer))

    channels, one_at_a_time = [socket.socket(fileno=int(each)) for each in descriptors], threading.Lock()
    with contextlib.suppress(OSError, EOFError):
        encoder = RowEncoder(*pickle.loads(_receive(channels[0])))
        gc.freeze()
        gc.enable()
        for channel in channels:
            threading.Thread(target=answer_calls, args=(channel,), daemon=True).start()
        _send(channels[0], b"")
        while os.getppid() == int(parent):
            time.sleep(_WATCH_SECONDS)
    os._exit(0)


@contextlib.contextmanager
def _process() -> Iterator[list[socket.socket]]:
    """In a session of its own, so that Ctrl-C reaches only the parent, which then ends it."""
    with contextlib.ExitStack() as stack:
        pairs = [list(map(stack.enter_context, socket.socketpair())) for _ in range(_CHANNELS)]
        descriptors = [theirs.fileno() for _, theirs in pairs]
        process = subprocess.Popen(
            [sys.executable, "-c", _START, " ".join(map(str, (os.getpid(), *descriptors))), *sys.path],
            stdin=subprocess.DEVNULL,
            pass_fds=descriptors,
            start_new_session=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        stack.callback(process.wait)
        stack.callback(process.kill)
        for ours, theirs in pairs:
            ours.settimeout(None)
            theirs.close()
        yield [ours for ours, _ in pairs]


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """Arrow would pickle all of a batch with each slice of it."""
        arrow = sys.modules.get("pyarrow")
        if arrow is None or not isinstance(value, arrow.RecordBatch):
            return NotImplemented  # type: ignore[no-any-return]
        stream = arrow.BufferOutputStream()
        with arrow.ipc.new_stream(stream, value.schema) as writer:
            writer.write_batch(value)
        return _read_batch, (stream.getvalue(),)


def _read_batch(data: Any) -> Any:
    from pyarrow import ipc

    return ipc.open_stream(data).read_next_batch()


def _call(channel: socket.socket, task: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    _Pickler(request := io.BytesIO()).dump((task, arguments))
    try:
        _send(channel, request.getvalue())
        answer = pickle.loads(_receive(channel))
    except (OSError, EOFError):
        cause = "A worker process was ended, perhaps for want of memory."
        raise PackError(cause, hint="The same command resumes, also with fewer threads.") from None
    if isinstance(answer, Exception):
        raise answer
    return answer


def _send(channel: socket.socket, data: bytes) -> None:
    channel.sendall(len(data).to_bytes(8) + data, system.NO_SIGPIPE)


def _receive(channel: socket.socket) -> bytearray:
    def exactly(size: int) -> bytearray:
        rest = memoryview(data := bytearray(size))
        while rest:
            if not (count := channel.recv_into(rest, 0, socket.MSG_WAITALL)):
                raise EOFError
            rest = rest[count:]
        return data

    return exactly(int.from_bytes(exactly(8)))
