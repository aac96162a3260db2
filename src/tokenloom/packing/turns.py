"""A thread that does tasks in the order given, while the giver goes on."""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from tokenloom.encoding.threads import ThreadPool


@contextlib.contextmanager
def in_turn(most_waiting: int) -> Iterator[Callable[..., None]]:
    """Gives a function that takes a task and its arguments, and waits while too many are ahead.

    No task runs after one that failed, so each can rely on all before it. If the giver fails, those that wait
    are still done and their error comes first; if it is interrupted, they are dropped.
    """
    waiting, stopped = collections.deque[Future[None]](), threading.Event()

    def do(task: Callable[..., object], *arguments: Any) -> None:
        try:
            if not stopped.is_set():
                task(*arguments)
        except BaseException:
            stopped.set()
            raise

    def wait(most: int) -> None:
        while len(waiting) > most or (waiting and waiting[0].done()):
            waiting.popleft().result()

    def give(*call: Any) -> None:
        waiting.append(thread.submit(do, *call))
        wait(most_waiting)

    with ThreadPool(1) as thread:
        try:
            yield give
        except Exception:
            wait(0)
            raise
        else:
            wait(0)
        finally:
            stopped.set()
