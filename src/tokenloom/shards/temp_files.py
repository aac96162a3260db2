"""Streamed files that appear whole or not at all, and know their checksum.

Unlike those of `tokenloom.atomic`, they begin in a scratch folder, so a kill leaves nothing among the shards.
"""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xxhash

from tokenloom import system
from tokenloom.shards.manifest import File

_WRITE_BACK_BYTES = 8 << 20
_REVISITED_BYTES = 256 << 20


class TempFile(io.FileIO):
    """A file under a temporary name."""

    def __init__(self, path: Path, is_synced: bool) -> None:
        super().__init__(path, "x")
        self.path, self.is_synced, self._digest = path, is_synced, xxhash.xxh3_128()
        self._size = self._written_back = 0

    def write(self, data: Any) -> int:
        whole = rest = memoryview(data).cast("B")
        self._digest.update(whole)
        self._size += len(whole)
        while rest:
            rest = rest[super().write(rest) :]
        if self.is_synced and self._size - self._written_back >= _WRITE_BACK_BYTES:
            # Then `sync` has little left to wait for, and the next write takes the freed pages.
            system.start_write_back(self.fileno(), max(self._written_back - _REVISITED_BYTES, 0))
            self._written_back = self._size
        return len(whole)

    def described(self, name: str) -> File:
        return File(name, self._size, self._digest.hexdigest())


class TempFiles(dict[str, TempFile]):
    """By the name that each will have. Asking for one opens it.

    Those whose names end as in `unsynced` are not forced to disk, so a power cut may damage them.
    """

    def __init__(self, scratch: Path, unsynced: tuple[str, ...] = ()) -> None:
        self._scratch, self._unsynced = scratch, unsynced
        self.written: list[File] = []

    def __missing__(self, name: str) -> TempFile:
        # A task that Ray retries may still be running elsewhere. Both write the same bytes.
        file = TempFile(self._scratch / os.urandom(8).hex(), not name.endswith(self._unsynced))
        return self.setdefault(name, file)

    def unsynced(self) -> list[File]:
        return [file.described(name) for name, file in self.items() if not file.is_synced]

    def move_into(self, folder: Path) -> None:
        """In the order of their opening. Then `written` lists them."""
        for file in self.values():
            if file.is_synced:
                system.sync(file.fileno())
            file.close()
        self.written = [file.described(name) for name, file in self.items()]
        for name, file in self.items():
            (folder / name).parent.mkdir(exist_ok=True)
            file.path.replace(folder / name)


@contextlib.contextmanager
def atomic_files(folder: Path, scratch: Path, unsynced: tuple[str, ...] = ()) -> Iterator[TempFiles]:
    """On success the files move into the folder."""
    files = TempFiles(scratch, unsynced)
    try:
        yield files
        files.move_into(folder)
    finally:
        for file in files.values():
            with contextlib.suppress(OSError):
                file.close()
            file.path.unlink(missing_ok=True)
