"""The files of one model, on disk or on the Hub."""

import os
from pathlib import Path
from typing import NamedTuple, Protocol

from tokenloom.errors import LoadError
from tokenloom.formats.files import read_whole


class File(NamedTuple):
    path: Path
    origin: str
    """What messages call it."""

    def read(self, *, unless_it_starts: bytes | None = None) -> bytes:
        return read_whole(self.path, self.origin, unless_it_starts=unless_it_starts)


class Folder(Protocol):
    def find(self, name: str) -> File | None: ...

    def names(self, subfolder: str = "") -> list[str]:
        """Sorted, and without the subfolder's own name."""


class LocalFolder(NamedTuple):
    path: Path
    origin: str

    def find(self, name: str) -> File | None:
        # A broken link is found, so that the message says it cannot be read.
        path = self.path / name
        return File(path, str(Path(self.origin, name))) if os.path.lexists(path) else None

    def names(self, subfolder: str = "") -> list[str]:
        try:
            return sorted(path.name for path in (self.path / subfolder).iterdir())
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise LoadError(f"{Path(self.origin, subfolder)}: cannot be read ({error.strerror}).") from None
