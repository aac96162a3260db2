"""The bytes of a file or of standard input, decompressed, whole or line by line."""

import codecs
import contextlib
import io
import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

from tokenloom import limits
from tokenloom.errors import TokenloomError

STDIN = "-"

_BUFFER_BYTES = 1 << 18
_GZIP = b"\x1f\x8b"
# The second opens a skippable frame, which pzstd writes first.
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
# `zstd --long=31`, with which some corpora are published, needs more than the library allows by default.
_ZSTD_WINDOW_LOG = 31


class DocumentError(TokenloomError):
    """A file of texts, or one row of it, cannot be read."""


class Input:
    """A file, or standard input for `STDIN`. It is opened by each read."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        self.name = "standard input" if self.path == STDIN else self.path
        self._file: io.BufferedReader | None = None

    def size(self) -> int | None:
        """Bytes on disk; None for a pipe. Raises if the file is missing, so that long work can fail first."""
        if self.path == STDIN:
            return None
        with self._explained():
            return Path(self.path).stat().st_size or None

    def position(self) -> int:
        """How many bytes on disk the read under way has consumed."""
        return self._file.tell() if self._file and not self._file.closed and self._file.seekable() else 0

    def whole(self) -> bytes:
        blocks, size = [], 0
        with self._open() as stream:
            while block := stream.read(_BUFFER_BYTES):
                blocks.append(block)
                if (size := size + len(block)) > limits.MAX_DOCUMENT_BYTES:
                    raise _too_long(self.name, "Read it as lines, or split the file.")
        return b"".join(blocks).removeprefix(codecs.BOM_UTF8)

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """Each line with its number, from 1, and without its line ending."""
        number = 0
        with self._open() as stream:
            while line := stream.readline(limits.MAX_DOCUMENT_BYTES + 1):
                number += 1
                if len(line) > limits.MAX_DOCUMENT_BYTES:
                    raise _too_long(f"{self.name}, line {number}", "Split it.")
                # Files that were joined with `cat` have a byte order mark in the middle.
                yield number, line.removeprefix(codecs.BOM_UTF8).removesuffix(b"\n").removesuffix(b"\r")

    @contextlib.contextmanager
    def _open(self) -> Iterator[io.BufferedIOBase]:
        is_file = self.path != STDIN
        with self._explained(), io.FileIO(self.path if is_file else 0, closefd=is_file) as raw:
            self._file = io.BufferedReader(raw, _BUFFER_BYTES)
            stream, damage = _decompressed(self._file)
            try:
                if stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                    raise DocumentError(f"{self.name}: the text is UTF-16. Save it as UTF-8.")
                yield stream
            except damage as error:
                raise DocumentError(
                    f"{self.name}: the compressed data is cut off or damaged ({error}). Get a fresh copy."
                ) from None

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            way_on = "Name the files in it." if isinstance(error, IsADirectoryError) else "Check the path."
            raise DocumentError(f"{self.name}: cannot be read ({error.strerror}). {way_on}") from None


def _decompressed(file: io.BufferedReader) -> tuple[io.BufferedReader, tuple[type[Exception], ...]]:
    """The content, and the errors that mean damage to it."""
    start = file.peek(4)
    if start.startswith(_GZIP):
        import gzip

        unpacked = gzip.GzipFile(fileobj=file)
        return io.BufferedReader(unpacked, _BUFFER_BYTES), (EOFError, gzip.BadGzipFile, zlib.error)
    if start.startswith(_ZSTD):
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        options = {zstd.DecompressionParameter.window_log_max.value: _ZSTD_WINDOW_LOG}
        frames = zstd.ZstdFile(file, options=options)
        return io.BufferedReader(frames, _BUFFER_BYTES), (EOFError, zstd.ZstdError)
    return file, ()


def _too_long(place: str, way_on: str) -> DocumentError:
    return DocumentError(
        f"{place}: above the limit of {limits.MAX_DOCUMENT_BYTES:,} bytes for one text. {way_on}"
    )
