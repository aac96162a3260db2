"""A bar for the phases of training. It appears only on a terminal, and only once the work has proved long."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tokenloom.training.options import OnProgress

_QUIET_SECONDS = 0.5


@contextmanager
def reporting(wanted: bool | OnProgress) -> Iterator[OnProgress]:
    if callable(wanted):
        yield wanted
    elif wanted and sys.stderr is not None and sys.stderr.isatty():
        with ExitStack() as stack:
            yield _bar(stack)
    else:
        yield lambda *_: None


def _bar(stack: ExitStack) -> OnProgress:
    from rich import console, filesize, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[amount]}"),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task, start = bar.add_task("", total=None, amount=""), time.monotonic()

    def show(phase: str, done: int, total: int | None) -> None:
        amount = filesize.decimal(done) if total is None else f"{done:,} of {total:,}"
        bar.update(task, description=phase, completed=done, total=total, amount=amount)
        if not bar.live.is_started and time.monotonic() - start >= _QUIET_SECONDS:
            stack.enter_context(bar)

    return show
