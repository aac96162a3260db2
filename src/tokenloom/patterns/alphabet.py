"""Classes of characters that a pattern cannot tell apart, and the way back from classes to sets."""

from collections.abc import Sequence
from itertools import accumulate, chain, compress
from operator import xor

from tokenloom.spec.record import Record
from tokenloom.unicode.charset import CODE_POINTS, CharSet


class Alphabet(Record, frozen=True):
    range_starts: list[int]
    range_classes: list[int]
    memberships: list[int]
    """For each class, a bit for each set that holds it."""


def partition(sets: list[CharSet]) -> Alphabet:
    changes = {0: 0}
    for index, chars in enumerate(sets):
        bit = 1 << index
        for edge in chars:
            changes[edge] = changes.get(edge, 0) ^ bit
    changes.pop(CODE_POINTS, None)
    starts = sorted(changes)
    classes: dict[int, int] = {}
    memberships = accumulate(map(changes.__getitem__, starts), xor)
    return Alphabet(starts, [classes.setdefault(bits, len(classes)) for bits in memberships], list(classes))


def chars_of(range_starts: Sequence[int], range_classes: Sequence[int], chosen: Sequence[int]) -> CharSet:
    """The characters of the classes for which `chosen` holds 1 rather than 0."""
    # With a byte for each range in one integer, a shift compares every range with the one before it.
    inside = int.from_bytes([chosen[index] for index in range_classes], "little")
    changes = (inside ^ inside << 8).to_bytes(len(range_classes) + 1, "little")
    return tuple(compress(chain(range_starts, [CODE_POINTS]), changes))
