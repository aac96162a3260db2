"""The tables that the kernel runs to find a pattern's matches.

Matching is three passes over a text of n characters, with no backtracking. Position n has the extra class
`class_count`, the end of the text.

    1. left to right, for i in 0..n:   symbol[i], past = behind[past][class[i]]        past starts as 0
    2. right to left, for i in n..0:   future[i] = ahead[future[i + 1]][symbol[i]]     future[n + 1] is 0
    3. left to right, for i in 0..n:   events, state = walk[state][future[i]]          state starts as 0

A symbol is a class together with what the look-behinds say at that position. A future says which nodes of
the pattern can still lead to a match, so the walk can take the first choice that works, as a backtracking
engine would. Its events happen before character i, in the order of their values.
"""

from array import array
from typing import NamedTuple

MATCH_ENDS = 1
EMPTY_MATCH = 2
MATCH_STARTS = 4
EVENT_BITS = 3


class Automaton(NamedTuple):
    """Tables are flat, row after row, of typecode "I"."""

    range_starts: "array[int]"
    """Ascending code points, from 0. A range ends where the next starts."""
    range_classes: "array[int]"
    class_count: int
    symbol_count: int
    future_count: int
    behind: "array[int]"
    """Rows of `class_count + 1` entries `past << 16 | symbol`. With one row, each class is its own symbol."""
    ahead: "array[int]"
    """`future_count` rows of `symbol_count` futures."""
    walk: "array[int]"
    """Rows of `future_count` entries `state << EVENT_BITS | events`."""

    @property
    def looks_behind(self) -> bool:
        return len(self.behind) > self.class_count + 1
