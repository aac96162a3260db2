"""Write-then-rename: one file, or several as a whole, appears complete or not at all."""

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from tokenloom import system
from tokenloom.errors import Location, TokenloomError


def write_files(files: Mapping[Path, bytes], stale: Collection[Path] = ()) -> None:
    """Write all of `files` and remove `stale`, or else change nothing, whatever the error or interruption.

    The last file is the first to go and the last to come. If it is the one that a reader needs, even a
    process that is killed between two renames leaves nothing that loads as a mix of old and new.
    Missing folders are made, and the data is on disk before it gets its name.
    """
    new = {path: _temporary(path) for path in files}
    # One file alone is replaced in one step, with no moment at which it is missing.
    leaving = (*reversed(new), *stale) if stale or len(files) > 1 else ()
    old = {path: _temporary(path) for path in leaving if os.path.lexists(path)}
    folders = sorted({folder for path in files for folder in path.parents if not os.path.lexists(folder)})
    fresh = [path for path in files if not os.path.lexists(path)]
    path, failure = Path(), "cannot be made"
    try:
        try:
            for path in sorted({file.parent for file in files}):
                path.mkdir(parents=True, exist_ok=True)
            failure = "cannot be written"
            for path, data in files.items():
                _write_through(new[path], data)
            for path, aside in old.items():
                path.replace(aside)
            for path, temporary in new.items():
                temporary.replace(path)
        except BaseException:
            _attempt(
                *(written.unlink for written in (*reversed(fresh), *new.values())),
                *(partial(aside.replace, place) for place, aside in reversed(old.items())),
                *(folder.rmdir for folder in reversed(folders)),
            )
            raise
    except OSError as error:
        raise TokenloomError(
            f"{failure} ({error.strerror}). Nothing was changed.",
            code="cannot-write",
            location=Location(str(path)),
            hint="Choose another path.",
        ) from error
    _attempt(*(aside.unlink for aside in old.values()))


def _temporary(path: Path) -> Path:
    return path.parent / f".tokenloom-{os.urandom(6).hex()}.tmp"


def _write_through(path: Path, data: bytes) -> None:
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        system.sync(file.fileno())


def _attempt(*steps: Callable[[], object]) -> None:
    """Tries each step of a clean-up. Ctrl-C takes effect after the last."""
    interruption = None
    for step in steps:
        try:
            with suppress(OSError):
                step()
        except KeyboardInterrupt as error:
            interruption = error
            with suppress(OSError):
                step()
    if interruption:
        raise interruption
