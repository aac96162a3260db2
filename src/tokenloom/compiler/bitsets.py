"""Sets of characters as Python ints, on which the proofs are a few big-number operations.

Bit n is code point n of the Basic Multilingual Plane. One more bit is set if the set holds every character
above that plane.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

from tokenloom.unicode import charset, tables

Plane = int

_SIZE = 0x10000
BASIC: Plane = (1 << _SIZE) - 1
ANY: Plane = BASIC | 1 << _SIZE
ASCII: Plane = (1 << 0x80) - 1


@lru_cache(maxsize=256)
def of_charset(chars: charset.CharSet) -> Plane:
    edges = bytearray(_SIZE // 8)
    count = bisect_left(chars, _SIZE)
    for edge in chars[:count]:
        edges[edge >> 3] |= 1 << (edge & 7)
    # Each bit becomes the parity of the edges up to it.
    plane = int.from_bytes(edges, "little")
    for power in range(16):
        plane = (plane ^ plane << (1 << power)) & BASIC
    has_the_rest = chars[-1:] == (charset.CODE_POINTS,) and chars[-2] <= _SIZE
    return plane | has_the_rest << _SIZE


def of_codes(codes: Iterable[int]) -> Plane:
    bits = bytearray(_SIZE // 8)
    for code in codes:
        if code < _SIZE:
            bits[code >> 3] |= 1 << (code & 7)
    return from_bytes(bits)


def of_chars(chars: Iterable[str]) -> Plane:
    return of_codes(map(ord, chars))


def of_labels(name: str, test: Callable[[int], bool]) -> Plane:
    starts, values = tables.labels(name)
    ends = [*starts[1:], charset.CODE_POINTS]
    spans = ((start, end) for start, end, value in zip(starts, ends, values, strict=True) if test(value))
    return of_charset(charset.from_ranges(spans))


@cache
def white_space() -> Plane:
    return of_charset(tables.chars("white_space"))


def has(plane: Plane, char: str) -> bool:
    return bool(plane >> min(ord(char), _SIZE) & 1)


def members(plane: Plane) -> Iterator[str]:
    """For small sets."""
    plane &= BASIC
    while plane:
        code = plane.bit_length() - 1
        plane ^= 1 << code
        yield chr(code)


def to_bytes(plane: Plane) -> bytes:
    return (plane & BASIC).to_bytes(_SIZE // 8, "little")


def from_bytes(bits: bytes | bytearray) -> Plane:
    return int.from_bytes(bits, "little")
