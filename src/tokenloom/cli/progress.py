"""A progress bar that appears only on a terminal, and only once the work has proved long."""

import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 0.5


class Progress:
    """Counts bytes towards `total`, which is None when it is not known."""

    def __init__(self, description: str, total: int | None, *, enabled: bool = True) -> None:
        self._description, self._total = description, total
        self._enabled = enabled and sys.stderr.isatty()
        self._start = time.monotonic()
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, done: int, total: int | None = None) -> None:
        self._total = self._total if total is None else total
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done)
        elif self._enabled and time.monotonic() - self._start >= _QUIET_SECONDS:
            self._bar = _new_bar()
            self._bar.add_task(self._description, total=self._total, completed=done)
            self._bar.start()


def _new_bar() -> "rich.progress.Progress":
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
