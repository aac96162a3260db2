"""The keys and values at the start of a GGUF file. The tensors after them are never touched."""

import mmap
import struct
from functools import partial
from typing import Any

from tokenloom.errors import LoadError
from tokenloom.formats.fields import FieldError, Object, convert
from tokenloom.formats.folders import File, cannot_read
from tokenloom.formats.wrong_file import damaged
from tokenloom.limits import MAX_FILE_BYTES, MAX_NESTING

PREFIX = "tokenizer.ggml."

_MAGIC = b"GGUF"
_STRING, _ARRAY = 8, 9
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_damaged = partial(damaged, "GGUF file")


def read(file: File, data: bytes) -> Object:
    """`data` is only the start of a regular file, which is mapped into memory."""
    if not data.startswith(_MAGIC):
        raise LoadError(
            "this is not a GGUF file: it does not start with those letters.", hint="Get a fresh copy."
        )
    if not file.path.is_file():
        return _parse(data)
    try:
        with file.path.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            return _parse(mapped)
    except OSError as error:
        raise cannot_read(file.origin, error) from None


def setting(metadata: Object, key: str, kind: Any, default: Any) -> Any:
    """The value of one of the tokenizer's keys, which has to be of the type `kind`."""
    key = PREFIX + key
    try:
        return convert(metadata[key], kind, key) if key in metadata else default
    except FieldError as error:
        raise _damaged(str(error)) from None


def _parse(data: bytes | mmap.mmap) -> dict[str, Any]:
    try:
        return _Cursor(data).metadata()
    except UnicodeError:
        raise _damaged("a string is not UTF-8") from None
    except struct.error:
        raise _damaged("the metadata runs past its end") from None


class _Cursor:
    def __init__(self, data: bytes | mmap.mmap) -> None:
        self._data, self._at = data, len(_MAGIC)
        self._order = ">" if data[4:6] == b"\0\0" else "<"

    def metadata(self) -> dict[str, Any]:
        if (version := self._number("I")) not in (2, 3):
            raise LoadError(
                f"this is version {version} of GGUF; 2 and 3 are read.", hint="Convert the model again."
            )
        _tensor_count, count = self._numbers("Q", 2)
        self._check_room(count * 13)
        return {self._strings(1)[0]: self._values(self._number("I"), 1, 0)[0] for _ in range(count)}

    def _values(self, kind: int, count: int, depth: int) -> list[Any]:
        if kind in _NUMBERS:
            return self._numbers(_NUMBERS[kind], count)
        self._check_room(count * 8)
        if kind == _STRING:
            return self._strings(count)
        if kind != _ARRAY or depth == MAX_NESTING:
            raise _damaged(
                f"a value is of the unknown type {kind}" if kind != _ARRAY else "arrays nest too deeply"
            )
        return [self._values(self._number("I"), self._number("Q"), depth + 1) for _ in range(count)]

    def _strings(self, count: int) -> list[str]:
        data, at, end = self._data, self._at, min(len(self._data), MAX_FILE_BYTES)
        size_at = struct.Struct(self._order + "Q").unpack_from
        strings = []
        for _ in range(count):
            start = at + 8
            if (at := start + size_at(data, at)[0]) > end:
                self._check_room(at - self._at)
            strings.append(data[start:at].decode())
        self._at = at
        return strings

    def _number(self, code: str) -> int:
        number: int = self._numbers(code, 1)[0]
        return number

    def _numbers(self, code: str, count: int) -> list[Any]:
        size = count * struct.calcsize(self._order + code)
        self._check_room(size)
        self._at += size
        return list(struct.unpack_from(f"{self._order}{count}{code}", self._data, self._at - size))

    def _check_room(self, size: int) -> None:
        if self._at + size > len(self._data):
            raise struct.error
        if self._at + size > MAX_FILE_BYTES:
            raise LoadError(f"the GGUF metadata is above the limit of {MAX_FILE_BYTES:,} bytes.")
