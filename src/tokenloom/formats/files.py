"""Reading a whole file within the size limit, and writing one without ever leaving half of it."""

import os
from pathlib import Path

from tokenloom.errors import LoadError, TokenloomError
from tokenloom.limits import MAX_FILE_BYTES


def read_whole(path: Path, origin: str, *, unless_it_starts: bytes | None = None) -> bytes:
    """Of a file with that start, which its reader will map into memory, only the start."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size and unless_it_starts and file.peek().startswith(unless_it_starts):
                return unless_it_starts
            # A pipe states no size, so it is read up to the limit.
            data = b"" if size > MAX_FILE_BYTES else file.read(size or MAX_FILE_BYTES + 1)
    except OSError as error:
        raise LoadError(f"{origin}: cannot be read ({error.strerror}).") from None
    if max(size, len(data)) > MAX_FILE_BYTES:
        raise LoadError(
            f"{origin}: the file is above the limit of {MAX_FILE_BYTES:,} bytes, too large for a tokenizer. "
            "Pass the model's tokenizer.json, not its weights."
        )
    return data


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Afterwards `path` holds either all of `data` or what it held before."""
    target = Path(path)
    temporary = target.parent / f".tokenloom-{os.urandom(6).hex()}.tmp"
    try:
        file = temporary.open("xb")
        try:
            with file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise TokenloomError(
            f"{target}: cannot be written ({error.strerror}). Choose another path."
        ) from None
