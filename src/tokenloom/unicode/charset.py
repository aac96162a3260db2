"""Sets of code points.

A set is the sorted tuple of the places where membership changes, starting outside:
`(48, 58, 65, 71)` is `[0-9A-F]`.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

CharSet = tuple[int, ...]

CODE_POINTS = 0x110000
NOTHING: CharSet = ()
EVERYTHING: CharSet = (0, CODE_POINTS)


def from_ranges(spans: Iterable[tuple[int, int]]) -> CharSet:
    """The set of half-open ranges, which may overlap and come in any order."""
    edges: list[int] = []
    for start, end in sorted(spans):
        if not edges or start > edges[-1]:
            edges += (start, end)
        elif end > edges[-1]:
            edges[-1] = end
    return tuple(edges)


def from_codes(codes: Iterable[int]) -> CharSet:
    """The set of these code points."""
    return from_ranges((code, code + 1) for code in codes)


def from_chars(chars: Iterable[str]) -> CharSet:
    """The set of these characters."""
    return from_codes(map(ord, chars))


def ranges(chars: CharSet) -> Iterator[tuple[int, int]]:
    """The set's half-open ranges, ascending."""
    return zip(chars[::2], chars[1::2], strict=True)


def contains(chars: CharSet, code: int) -> bool:
    """Whether the code point is in the set."""
    return bisect_right(chars, code) % 2 == 1


def complement(chars: CharSet) -> CharSet:
    """What is not in the set."""
    chars = chars[1:] if chars[:1] == (0,) else (0, *chars)
    return chars[:-1] if chars[-1:] == (CODE_POINTS,) else (*chars, CODE_POINTS)


def union(*sets: CharSet) -> CharSet:
    """What is in any of the sets."""
    return from_ranges(span for chars in sets for span in ranges(chars))


def intersection(*sets: CharSet) -> CharSet:
    """What is in all of the sets."""
    return complement(union(*map(complement, sets)))


def difference(chars: CharSet, removed: CharSet) -> CharSet:
    """What is in the first set and not in the second."""
    return complement(union(complement(chars), removed))
