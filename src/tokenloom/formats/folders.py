"""The files of one model, on disk or on the Hub."""

import os
from pathlib import Path
from typing import NamedTuple, Protocol

from tokenloom.errors import LoadError
from tokenloom.limits import MAX_FILE_BYTES


def cannot_read(origin: str, error: OSError) -> LoadError:
    """The system refused, which says nothing of the file's content."""
    return LoadError(f"cannot be read ({error.strerror}).", code="cannot-read").at(origin)


class File(NamedTuple):
    """A file on disk, which may be in the Hub's cache."""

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
            raise cannot_read(self.origin, error) from None
        if max(size, len(data)) > MAX_FILE_BYTES:
            raise LoadError(
                f"the file is above the limit of {MAX_FILE_BYTES:,} bytes, too large for a tokenizer.",
                hint="Pass the model's tokenizer.json, not its weights.",
            ).at(self.origin)
        return data


class MemoryFile(File):
    """Bytes that stand in for a file."""

    data: bytes

    @classmethod
    def of(cls, file: File, data: bytes) -> "MemoryFile":
        copy = cls(*file)
        copy.data = data
        return copy

    def read(self, *, unless_it_starts: bytes | None = None) -> bytes:
        return self.data


class Folder(Protocol):
    """Finds a model's files by name."""

    def find(self, name: str) -> File | None: ...

    def names(self, subfolder: str = "") -> list[str]:
        """Sorted, and without the subfolder's own name."""


class LocalFolder(NamedTuple):
    """A folder on disk, with what messages call it."""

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
            raise cannot_read(str(Path(self.origin, subfolder)), error) from None
