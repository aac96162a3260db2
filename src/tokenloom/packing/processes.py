"""Encodes blocks of chats in other processes, since templates run in Python and threads would take turns.

A worker gets bytes and gives columns. It opens no file, so a kill at any moment leaves the output as it is.
It is a fresh interpreter: `fork` is unsafe beside threads, and `multiprocessing` runs the caller's script.
"""

import contextlib
import io
import os
import pickle
import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from tokenloom import system
from tokenloom.errors import PackError
from tokenloom.packing.row_encoder import Encode, Encoded, RowEncoder
from tokenloom.shards.manifest import Options
from tokenloom.tokenizer import Tokenizer

_PATIENCE_SECONDS = 0.1
"""A block waits this long before it asks for a worker, so that a small job starts none."""
_FEW_CORES = 4
"""Up to this many, the parent takes a worker's place. With more, it needs its GIL to keep them supplied."""
_WATCH_SECONDS = 0.1
_START = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import serve; serve(*sys.argv[1:3])"


@contextlib.contextmanager
def encoding(own: Encode, tokenizer: Tokenizer, options: Options, count: int) -> Iterator[Encode]:
    """Stands in for `own`, for `count` threads. This process encodes at least until a worker is ready."""
    idle, lock, stack = queue.SimpleQueue[Encode](), threading.Lock(), contextlib.ExitStack()
    has_started = has_workers = False
    own_stays = count <= _FEW_CORES
    idle.put(own)

    def admit(channel: socket.socket, setup: bytes) -> None:
        nonlocal has_workers
        with contextlib.suppress(OSError, EOFError):
            _send(channel, setup)
            _receive(channel)
            has_workers = True
            idle.put(lambda *arguments: _call(channel, arguments))

    def start() -> None:
        nonlocal has_started
        # The work goes on with as many as the system grants.
        with lock, contextlib.suppress(OSError, RuntimeError):
            if not has_started:
                has_started, setup = True, pickle.dumps((tokenizer, options))
                for _ in range(count - own_stays):
                    threading.Thread(target=admit, args=(stack.enter_context(_worker()), setup)).start()

    def encode(*arguments: Any) -> Encoded:
        try:
            encoder = idle.get(timeout=_PATIENCE_SECONDS)
        except queue.Empty:
            start()
            encoder = idle.get()
        try:
            return encoder(*arguments)
        finally:
            if encoder is not own or own_stays or not has_workers:
                idle.put(encoder)

    try:
        yield encode
    finally:
        with lock:
            has_started = True
            stack.close()


def serve(descriptor: str, parent: str) -> None:
    """A worker's whole life. It unpickles only what its parent sends."""

    def end_with_parent() -> None:
        while os.getppid() == int(parent):
            time.sleep(_WATCH_SECONDS)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    with socket.socket(fileno=int(descriptor)) as channel, contextlib.suppress(OSError, EOFError):
        encoder = RowEncoder(*pickle.loads(_receive(channel)))
        answer: Encoded | Exception | None = None
        while True:
            _send(channel, pickle.dumps(answer))
            arguments = pickle.loads(_receive(channel))
            try:
                answer = encoder.encode(*arguments)
            except Exception as error:
                answer = error


@contextlib.contextmanager
def _worker() -> Iterator[socket.socket]:
    """In a session of its own, so that Ctrl-C reaches only the parent, which then ends it."""
    ours, theirs = socket.socketpair()
    ours.settimeout(None)
    with ours:
        with theirs:
            arguments = map(str, (theirs.fileno(), os.getpid(), *sys.path))
            process = subprocess.Popen(
                [sys.executable, "-c", _START, *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
        try:
            yield ours
        finally:
            process.kill()
            process.wait()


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


def _call(channel: socket.socket, arguments: tuple[Any, ...]) -> Encoded:
    _Pickler(request := io.BytesIO()).dump(arguments)
    try:
        _send(channel, request.getvalue())
        answer: Encoded | Exception = pickle.loads(_receive(channel))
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
