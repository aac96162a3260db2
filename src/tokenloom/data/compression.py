"""What a file's first bytes say: how it is compressed, or that it is no text at all."""

import codecs
import io
import re
import sys
import zlib
from collections.abc import Callable
from typing import Any

from tokenloom.data import blocks

BUFFER_BYTES = 1 << 16
SNIFF_BYTES = 512
"""So many tell what a file is."""

_GZIP = b"\x1f\x8b"
_XZ = b"\xfd7zXZ\0"
# Its first letters could open a text, so the mark of a block or of the end must follow.
_BZIP2 = rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"
# The second opens a skippable frame, which pzstd writes first.
_ZSTD = rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"
# `zstd --long=31`, with which some corpora are published, needs more than the library allows by default.
_ZSTD_WINDOW_LOG = 31

_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
# First lines that leave the kind open: of JSON over several lines, a PDF, or a pointer of Git LFS.
_NEEDS_NEXT_LINE = rb"(\[.*\]|\{(.*[{\[,:])?|%PDF-.*|version https:.*)\s*"
_NOT_TEXT = {
    rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|([^\0]\0){8}|(\0[^\0]){8}": (
        "the text is UTF-16 or UTF-32. Save it as UTF-8."
    ),
    rb"PK\x03\x04|PK\x05\x06": "it is a zip archive or an office document. Unpack it, or export its text.",
    rb".{257}ustar(\0| +\0)": "it is a tar archive. Unpack it.",
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|\x1f\x9d|LZIP\x01|\x5d\0\0|\xff\x06\0\0sNaPpY": (
        "it is packed with something other than gzip, zstd, xz or bzip2. Unpack it."
    ),
    rb"PAR1\x15": "it is Parquet. Give it the ending .parquet, uncompressed.",
    rb"ARROW1\0|\xff\xff\xff\xff": "it looks like Arrow. Give it the ending .arrow, uncompressed.",
    rb"%PDF-\d\.\d\s+(%[\x80-\xff]|\d+ \d+ obj)": "it is a PDF. Export its text.",
    rb"\0{64}": "it starts with zeros, like a download that has not finished. Get a fresh copy.",
    rb"version https://git-lfs\.github\.com/spec/v1\r?\noid ": (
        "it is a pointer of Git LFS, not the data. Run `git lfs pull`."
    ),
}


class Damaged(Exception):
    """Compressed data that is cut off, changed, or followed by something else."""


def decompressed(file: io.BufferedReader, path: str) -> tuple[io.BufferedReader, tuple[type[Exception], ...]]:
    """The content, and the errors that mean damage to it."""
    start = file.peek(SNIFF_BYTES)[:SNIFF_BYTES]
    if start.startswith(_GZIP):
        import gzip

        unpacked = gzip.GzipFile(fileobj=file)
        return io.BufferedReader(unpacked, BUFFER_BYTES), (EOFError, gzip.BadGzipFile, zlib.error)
    if re.match(_ZSTD, start):
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        options = {zstd.DecompressionParameter.window_log_max.value: _ZSTD_WINDOW_LOG}
        return _streams(file, lambda: zstd.ZstdDecompressor(options=options), zstd.ZstdError), (Damaged,)
    if start.startswith(_XZ):
        import lzma

        return _streams(file, lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ), lzma.LZMAError), (Damaged,)
    if re.match(_BZIP2, start):
        import bz2

        return _streams(file, bz2.BZ2Decompressor, OSError), (Damaged,)
    if blocks.name_of(path).endswith(blocks.COMPRESSED) and not _was_unpacked(start, path):
        raise Damaged("its header is not one of gzip, zstd, xz or bzip2" if start else "the file is empty")
    return file, ()


def shows_kind(start: bytes) -> bool:
    """Whether a reader need wait for no more of a pipe. A line of text will do, as more may not come soon."""
    if len(start) >= SNIFF_BYTES:
        return True
    text = start.removeprefix(codecs.BOM_UTF8).lstrip()
    return b"\n" in text and _is_text(start) and not re.fullmatch(_NEEDS_NEXT_LINE, text)


def why_not_text(start: bytes) -> str | None:
    """Judges a whole file by its start, since its lines would else pass as texts, or as bad rows."""
    start = start[:SNIFF_BYTES]
    if start.startswith(b'{"'):
        return None
    for pattern, cause in _NOT_TEXT.items():
        if re.match(pattern, start, re.DOTALL):
            return cause
    if _CONTROL.search(start) and not _is_utf8(start):
        return "it holds binary data, not text. Unpack or convert it."
    return None


def _was_unpacked(start: bytes, path: str) -> bool:
    """Browsers and servers unpack a download and keep its name. Others save an error page under it."""
    text = start.removeprefix(codecs.BOM_UTF8).lstrip()
    if blocks.name_of(path).endswith(blocks.JSON_SUFFIXES) and not text.startswith((b"{", b"[")):
        return False
    is_remnant = text in (b"", b"(", b"B", b"BZ") or text.startswith((b"BZh", b"<"))
    return not is_remnant and _is_text(start)


def _is_text(start: bytes) -> bool:
    return _is_utf8(start) and not _CONTROL.search(start)


def _is_utf8(start: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return False
    return True


def _streams(file: io.BufferedReader, begin: Callable[[], Any], error: type[Exception]) -> io.BufferedReader:
    return io.BufferedReader(_Streams(file, begin, error), BUFFER_BYTES)


class _Streams(io.RawIOBase):
    """Compressed streams, one after another, perhaps padded with zeros.

    `lzma.open` and `bz2.open` take a later stream whose start is damaged for the end, and say nothing.
    """

    def __init__(self, file: io.BufferedReader, begin: Callable[[], Any], error: type[Exception]) -> None:
        self._file, self._begin, self._error = file, begin, error
        self._decompressor = begin()
        self._has_ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = 0
        while size < len(buffer) and (data := self._input()) is not None:
            try:
                part = self._decompressor.decompress(data, len(buffer) - size)
            except self._error as error:
                raise Damaged(error) from None
            buffer[size : size + len(part)] = part
            size += len(part)
        return size

    def _input(self) -> bytes | None:
        """None at the end of the last stream."""
        if self._has_ended:
            return None
        if self._decompressor.eof:
            data: bytes = self._decompressor.unused_data.lstrip(b"\0")
            while not data and (more := self._file.read1(BUFFER_BYTES)):
                data = more.lstrip(b"\0")
            self._decompressor, self._has_ended = self._begin(), not data
            return data or None
        if not self._decompressor.needs_input:
            return b""
        if not (data := self._file.read1(BUFFER_BYTES)):
            raise Damaged("it ends in the middle of a stream")
        return data
