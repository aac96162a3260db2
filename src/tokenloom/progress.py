"""The progress bar. It appears only on a terminal, and only once the work has proved long."""

import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 0.5


class ProgressBar:
    """Shows one phase of the work at a time on standard error, until its `with` block ends."""

    def __init__(self, *, enabled: bool = True) -> None:
        self._enabled = enabled and sys.stderr is not None and sys.stderr.isatty()
        self._start = time.monotonic()
        self._phase = ""
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, phase: str, done: int, total: int | None, *, in_bytes: bool = False) -> None:
        """Counts steps towards `total`, or bytes. A phase with no known total always counts bytes."""
        if self._bar and phase == self._phase:
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        elif self._enabled and time.monotonic() - self._start >= _QUIET_SECONDS:
            self.__exit__()
            self._phase, self._bar = phase, _new_bar(in_bytes or total is None)
            self._bar.add_task(phase, total=total, completed=done)
            self._bar.start()


def _new_bar(in_bytes: bool) -> "rich.progress.Progress":
    from rich import console, progress

    byte_columns = progress.DownloadColumn(), progress.TransferSpeedColumn()
    step_columns = (progress.TextColumn("{task.completed:,} of {task.total:,}"),)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        *(byte_columns if in_bytes else step_columns),
        progress.TimeRemainingColumn() if in_bytes else progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
