"""Files that appear whole or not at all, and know their checksum."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xxhash

from tokenloom.shards import direct
from tokenloom.shards.manifest import File

_READ_BYTES = 1 << 20
_WRITE_BACK_BYTES = 8 << 20
_REVISITED_BYTES = 256 << 20


class TempFile(io.RawIOBase):
    """A file under a temporary name."""

    def __init__(self, path: Path, is_synced: bool, mode: str = "x") -> None:
        self.path, self._is_synced = path, is_synced
        self._file = io.FileIO(path, mode)
        self._digest = xxhash.xxh3_128()
        self._size = self._written_back = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Any) -> int:
        whole = memoryview(data).cast("B")
        self._digest.update(whole)
        self._size += len(whole)
        self._append(whole)
        return len(whole)

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def seal(self) -> None:
        if self._is_synced and not self._file.closed:
            self.sync()
        self._file.close()

    def described(self, name: str) -> File:
        return File(name, self._size, self._digest.hexdigest())

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()
        self.path.unlink(missing_ok=True)

    def _append(self, data: memoryview) -> None:
        while data:
            data = data[self._file.write(data) :]
        is_due = self._is_synced and self._size - self._written_back >= _WRITE_BACK_BYTES
        if is_due and hasattr(os, "posix_fadvise"):
            # Sets the disk going without waiting for it, so that `seal` has little left to wait for. Pages
            # that have reached it are given back, and the next write takes those instead of fresh memory.
            start = max(self._written_back - _REVISITED_BYTES, 0)
            os.posix_fadvise(self._file.fileno(), start, 0, os.POSIX_FADV_DONTNEED)
            self._written_back = self._size


class Body(TempFile):
    """A draft that outlives its run. It goes on behind the first `kept` bytes that an earlier run left.

    Another thread may `sync` or `seal` what its writer has handed over.
    """

    def __init__(self, path: Path, kept: int) -> None:
        super().__init__(path, True, "r+" if kept else "w+")
        self._appender: direct.Appender | None = None
        self._file.truncate(kept)
        self._reread()

    def hand_over(self) -> None:
        if self._appender:
            self._appender.flush()

    def finish(self) -> None:
        """Hands all over, and lets go of the memory that writing takes."""
        self.hand_over()
        self._appender = None

    def overwrite_start(self, data: bytes) -> None:
        self.finish()
        if os.pread(self._file.fileno(), len(data), 0) != data:
            self._file.seek(0)
            super()._append(memoryview(data))
            self._reread()

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()

    def _append(self, data: memoryview) -> None:
        descriptor = self._file.fileno()
        if not self._appender and direct.is_worth_it(descriptor):
            self._appender = direct.Appender(descriptor, self._size - len(data))
        (self._appender.append if self._appender else super()._append)(data)

    def _reread(self) -> None:
        self._file.seek(0)
        self._digest.reset()
        while data := self._file.read(_READ_BYTES):
            self._digest.update(data)
        self._size = self._written_back = self._file.tell()


class TempFiles(dict[str, TempFile]):
    """By the name that each will have. Asking for one opens it.

    Those whose names end as in `unsynced` are not forced to disk, so a power cut may damage them.
    """

    def __init__(self, scratch: Path, unsynced: tuple[str, ...] = ()) -> None:
        self._scratch, self._unsynced = scratch, unsynced
        self.files: list[File] = []

    def __missing__(self, name: str) -> TempFile:
        # A task that Ray retries may still be running elsewhere. Both write the same bytes.
        file = TempFile(self._scratch / os.urandom(8).hex(), not name.endswith(self._unsynced))
        return self.setdefault(name, file)

    def unsynced(self) -> list[File]:
        return [file.described(name) for name, file in self.items() if name.endswith(self._unsynced)]

    def move_into(self, folder: Path) -> None:
        """In the order of their opening. Then `files` lists them."""
        for file in self.values():
            file.seal()
        self.files = [file.described(name) for name, file in self.items()]
        for name, file in self.items():
            (folder / name).parent.mkdir(exist_ok=True)
            file.path.replace(folder / name)

    def discard(self) -> None:
        for file in self.values():
            file.discard()


@contextlib.contextmanager
def atomic_files(folder: Path, scratch: Path, unsynced: tuple[str, ...] = ()) -> Iterator[TempFiles]:
    """On success the drafts move into the folder."""
    files = TempFiles(scratch, unsynced)
    try:
        yield files
        files.move_into(folder)
    finally:
        files.discard()
