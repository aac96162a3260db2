"""Sets of characters as Python ints, on which the proofs are a few big-number operations.

Bit n is code point n of the Basic Multilingual Plane. One more bit is set if the set holds every character
above that plane.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

from tokenloom.unicode import charset, tables

Bitset = int

_SIZE = 0x10000
BASIC: Bitset = (1 << _SIZE) - 1
ANY: Bitset = BASIC | 1 << _SIZE
ASCII: Bitset = (1 << 0x80) - 1


@lru_cache(maxsize=256)
def of_charset(chars: charset.CharSet) -> Bitset:
    edges = bytearray(_SIZE // 8)
    count = bisect_left(chars, _SIZE)
    for edge in chars[:count]:
        edges[edge >> 3] |= 1 << (edge & 7)
    # Each bit becomes the parity of the edges up to it.
    bitset = int.from_bytes(edges, "little")
    for power in range(16):
        bitset = (bitset ^ bitset << (1 << power)) & BASIC
    has_the_rest = chars[-1:] == (charset.CODE_POINTS,) and chars[-2] <= _SIZE
    return bitset | has_the_rest << _SIZE


def of_codes(codes: Iterable[int]) -> Bitset:
    bits = bytearray(_SIZE // 8)
    for code in codes:
        if code < _SIZE:
            bits[code >> 3] |= 1 << (code & 7)
    return from_bytes(bits)


def of_chars(chars: Iterable[str]) -> Bitset:
    return of_codes(map(ord, chars))


def of_labels(name: str, test: Callable[[int], bool]) -> Bitset:
    starts, values = tables.labels(name)
    ends = [*starts[1:], charset.CODE_POINTS]
    spans = ((start, end) for start, end, value in zip(starts, ends, values, strict=True) if test(value))
    return of_charset(charset.from_ranges(spans))


@cache
def white_space() -> Bitset:
    return of_charset(tables.chars("white_space"))


def has(bitset: Bitset, char: str) -> bool:
    return bool(bitset >> min(ord(char), _SIZE) & 1)


def members(bitset: Bitset) -> Iterator[str]:
    """For small sets."""
    bitset &= BASIC
    while bitset:
        code = bitset.bit_length() - 1
        bitset ^= 1 << code
        yield chr(code)


def to_bytes(bitset: Bitset) -> bytes:
    return (bitset & BASIC).to_bytes(_SIZE // 8, "little")


def from_bytes(bits: bytes | bytearray) -> Bitset:
    return int.from_bytes(bits, "little")
