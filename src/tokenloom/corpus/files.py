"""Files that appear whole or not at all, and know their checksum."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xxhash

from tokenloom.corpus.manifest import File

_WRITE_BACK_BYTES = 8 << 20


class Draft(io.RawIOBase):
    """A file under a temporary name."""

    def __init__(self, path: Path, is_synced: bool) -> None:
        self.path, self._is_synced = path, is_synced
        self._file = io.FileIO(path, "x")
        self._digest = xxhash.xxh3_128()
        self._size = self._written_back = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        self._digest.update(whole)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._size += len(whole)
        is_due = self._is_synced and self._size - self._written_back >= _WRITE_BACK_BYTES
        if is_due and hasattr(os, "posix_fadvise"):
            # Sets the disk going without waiting for it, so that `seal` has little left to wait for.
            os.posix_fadvise(self._file.fileno(), self._written_back, 0, os.POSIX_FADV_DONTNEED)
            self._written_back = self._size
        return len(whole)

    def seal(self, name: str) -> File:
        if self._is_synced:
            os.fsync(self._file.fileno())
        self._file.close()
        return self.described(name)

    def described(self, name: str) -> File:
        return File(name, self._size, self._digest.hexdigest())

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()
        self.path.unlink(missing_ok=True)


class Drafts(dict[str, Draft]):
    """By the name that each will have. Asking for one opens it."""

    def __init__(self, scratch: Path, unsynced: tuple[str, ...]) -> None:
        self._scratch, self._unsynced = scratch, unsynced
        self.files: list[File] = []

    def __missing__(self, name: str) -> Draft:
        # A task that Ray retries may still be running elsewhere. Both write the same bytes.
        draft = Draft(self._scratch / os.urandom(8).hex(), not name.endswith(self._unsynced))
        return self.setdefault(name, draft)

    def unsynced(self) -> list[File]:
        return [draft.described(name) for name, draft in self.items() if name.endswith(self._unsynced)]


@contextlib.contextmanager
def drafting(folder: Path, scratch: Path, unsynced: tuple[str, ...] = ()) -> Iterator[Drafts]:
    """On success the drafts move into the folder, in the order of their opening, and `files` lists them.

    Those whose names end as in `unsynced` are not forced to disk, so a power cut may damage them.
    """
    drafts = Drafts(scratch, unsynced)
    try:
        yield drafts
        drafts.files = [draft.seal(name) for name, draft in drafts.items()]
        for name, draft in drafts.items():
            (folder / name).parent.mkdir(exist_ok=True)
            draft.path.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.discard()
