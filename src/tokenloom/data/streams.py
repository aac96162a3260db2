"""The bytes of a file, a URL or standard input, decompressed, whole or line by line."""

import codecs
import contextlib
import io
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, cast

from tokenloom import limits
from tokenloom.data import blocks, compression, remote
from tokenloom.data.blocks import Span
from tokenloom.data.compression import BUFFER_BYTES, SNIFF_BYTES, Damaged
from tokenloom.errors import Hint, Location, TokenloomError
from tokenloom.pickling import stored

STDIN = "-"


@stored
class DocumentError(TokenloomError):
    """A file of texts, or one row of it, cannot be read."""


class Watch:
    """Shows `see` each byte of a span once and in order, so that a checksum needs no second reading."""

    def __init__(self, span: Span, see: Callable[[Any], object]) -> None:
        self.position, self._stop, self._see = span.start, span.stop, see

    def show(self, at: int, data: bytes | memoryview) -> None:
        if at <= self.position:
            unseen = memoryview(data)[self.position - at : max(self._stop - at, 0)]
            self._see(unseen)
            self.position += len(unseen)

    def catch_up(self, file: Any, until: int) -> None:
        """Reads what the reader has passed over, and leaves the file at `until`."""
        end = min(until, self._stop)
        if self.position < end:
            if file.tell() != self.position:
                file.seek(self.position)
            while self.position < end and (data := file.read(min(blocks.BLOCK_BYTES, end - self.position))):
                self.show(self.position, data)
            if file.tell() != until:
                file.seek(until)

    def finish(self, file: Any) -> None:
        self.catch_up(file, self._stop)


class Input:
    """A file, a URL, or standard input for `STDIN`. It is opened by each read."""

    def __init__(self, path: str | os.PathLike[str], *, watch: Watch | None = None) -> None:
        self.path = os.fspath(path)
        self.name = "standard input" if self.path == STDIN else remote.redacted(self.path)
        """For messages. Unlike `path`, it holds no credentials."""
        self.is_url = remote.is_url(self.path)
        self._watch = watch
        self._file: _File | None = None

    def error(self, cause: str, line: int | None = None, hint: Hint | str | None = None) -> DocumentError:
        """An error that names this input."""
        return DocumentError(cause, location=Location(self.name, line), hint=hint)

    def size(self) -> int | None:
        """Bytes on disk; None for a pipe. Raises if the file is missing, so that long work can fail first."""
        if self.path == STDIN:
            return None
        with explained(self.name):
            size = remote.details(self.path)["size"] if self.is_url else Path(self.path).stat().st_size
        return size or None

    def position(self) -> int:
        """How far into the bytes on disk the read under way is."""
        return self._file.tell() if self._file and not self._file.closed else 0

    def whole(self) -> bytes:
        """All of the content, without a byte order mark."""
        parts, size = [], 0
        with self.open() as stream:
            while part := stream.read(BUFFER_BYTES):
                parts.append(part)
                if (size := size + len(part)) > limits.MAX_DOCUMENT_BYTES:
                    raise self.error(too_long(), hint="Read it as lines, or split the file.")
        return b"".join(parts).removeprefix(codecs.BOM_UTF8)

    def head(self) -> bytes:
        """The first bytes of the content, as a reader sees them before it starts. A pipe would lose them."""
        with self.open() as stream:
            return stream.peek(BUFFER_BYTES)

    def reader_of(self, stream: io.BufferedReader) -> Callable[[int], bytes]:
        """Reads as many bytes as asked from a file, and from a pipe those that have come."""
        return stream.read if self._file and self._file.seekable() else stream.read1

    def runs_of_lines(self, stream: io.BufferedReader, span: Span | None, size: int) -> Iterator[bytes]:
        """Whole lines of what `open` gave, about `size` at a time. A span takes those that start in it."""
        left = sys.maxsize
        if span:
            stream.seek(max(span.start - 1, 0))
            if span.start:
                stream.readline(span.stop - span.start + 1)
            left = span.stop - stream.tell()
        read = self.reader_of(stream)
        while left > 0 and (data := read(min(size, left))):
            if not data.endswith(b"\n"):
                room = limits.MAX_DOCUMENT_BYTES - (len(data) - data.rfind(b"\n") - 1)
                rest = stream.readline(max(room + 1, 0))
                if len(rest) > room:
                    raise DocumentError(f"A line of {self.name}: {too_long()}", hint="Split it.")
                data += rest
            left -= len(data)
            yield data

    def is_plain(self) -> bool:
        """Whether it is not compressed, so that reading can start anywhere."""
        with self.open() as stream:
            return stream.raw is self._file

    @contextlib.contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        """A byte that is not UTF-8 arrives as half of a surrogate pair, so that it spoils only its row."""
        with self.open() as stream:
            text = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="")
            yield text
            text.detach()

    @contextlib.contextmanager
    def raw(self) -> Iterator[BinaryIO]:
        """The bytes as they are stored."""
        is_file = self.path != STDIN
        with explained(self.name):
            opening = (
                remote.open_url(self.path)
                if self.is_url
                else io.FileIO(self.path if is_file else 0, closefd=is_file)
            )
            with opening as inner, _File(inner, self._watch) as self._file:
                yield cast(BinaryIO, self._file)
                if self._watch:
                    with remote.as_os_errors():
                        self._watch.finish(inner)

    @contextlib.contextmanager
    def unwatched(self) -> Iterator[None]:
        """For a look at a footer, which would have the watch read all that lies before it."""
        assert self._file is not None
        self._file.watch = None
        yield
        self._file.watch = self._watch

    @contextlib.contextmanager
    def open(self, span: Span | None = None) -> Iterator[io.BufferedReader]:
        """The content. A file that is damaged or no text raises."""
        with self.raw():
            assert self._file is not None
            file: io.BufferedReader = io.BufferedReader(self._file, BUFFER_BYTES)
            if span and span.start:
                yield file
                return
            damage: tuple[type[Exception], ...] = (Damaged,)
            try:
                stream, damage = compression.decompressed(file, self.path)
                if cause := compression.why_not_text(stream.peek(1)):
                    raise self.error(cause)
                yield stream
            except damage as error:
                raise self.error(
                    f"the compressed data is cut off or damaged ({error}). Get a fresh copy."
                ) from None


class _File(io.RawIOBase):
    """Any file object as a raw stream that knows its position and tells a watch what passes."""

    def __init__(self, inner: Any, watch: Watch | None) -> None:
        self._inner, self.watch = inner, watch
        self._position: int = 0
        self._has_ended = False

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return bool(self._inner.seekable())

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with remote.as_os_errors():
            self._inner.seek(offset, whence)
            self._position = int(self._inner.tell())
        return self._position

    def readinto(self, buffer: Any) -> int:
        view, count = memoryview(buffer), 0
        with self._reading():
            while not self._has_ended:
                count += (more := self._inner.readinto(view[count:]))
                # A terminal says only once that it has ended.
                self._has_ended = not more and not self.seekable()
                # A pipe may deliver its start in bits.
                if (
                    not more
                    or self._position
                    or compression.shows_kind(bytes(view[: min(count, SNIFF_BYTES)]))
                ):
                    break
        self._pass(view[:count])
        return count

    def read(self, size: int = -1) -> bytes:
        """Arrow calls this one, and the inherited one would copy all that it reads."""
        with self._reading():
            data: bytes = self._inner.read(size)
        self._pass(data)
        return data

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        with remote.as_os_errors():
            if self.watch:
                self.watch.catch_up(self._inner, self._position)
            yield

    def _pass(self, data: bytes | memoryview) -> None:
        if self.watch:
            self.watch.show(self._position, data)
        self._position += len(data)


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    """Turns an OSError into a DocumentError that names the input."""
    try:
        yield
    except OSError as error:
        way_on = "Name the files in it." if isinstance(error, IsADirectoryError) else "Check the path."
        cause = f"cannot be read ({error.strerror or error})."
        raise DocumentError(cause, location=Location(remote.redacted(name)), hint=way_on) from None


def too_long() -> str:
    return f"above the limit of {limits.MAX_DOCUMENT_BYTES:,} bytes for one text."
