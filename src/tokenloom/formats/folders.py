"""The files of one model, on disk or on the Hub."""

import os
from pathlib import Path
from typing import NamedTuple, Protocol

from tokenloom.errors import LoadError
from tokenloom.limits import MAX_FILE_BYTES


class File(NamedTuple):
    path: Path
    origin: str
    """What messages call it."""

    def read(self, *, unless_it_starts: bytes | None = None) -> bytes:
        """Of a file with that start, which its reader will map into memory, only the start."""
        try:
            with self.path.open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                if size and unless_it_starts and file.peek().startswith(unless_it_starts):
                    return unless_it_starts
                # A pipe states no size, so it is read up to the limit.
                data = b"" if size > MAX_FILE_BYTES else file.read(size or MAX_FILE_BYTES + 1)
        except OSError as error:
            raise LoadError(f"{self.origin}: cannot be read ({error.strerror}).") from None
        if max(size, len(data)) > MAX_FILE_BYTES:
            raise LoadError(
                f"{self.origin}: the file is above the limit of {MAX_FILE_BYTES:,} bytes, too large for a "
                "tokenizer. Pass the model's tokenizer.json, not its weights."
            )
        return data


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
