"""Whole chats to rows of one length, with little room left over."""

import collections
from bisect import bisect_right
from collections.abc import Sequence

_TOLERANCE = 1 / 256
"""The share of a row that may stay empty without a search."""
_VARIED = 8
"""Unless the longest chat is this many times the shortest, only the search saves enough short ones."""
_SEARCHED_CHATS = 8
"""The search fills the room of at most this many of the longest chats, which bounds its cost for a row."""


def best_fit(lengths: Sequence[int], row_length: int) -> list[list[int]]:
    """The indices of each row's chats. No length may be 0 or above `row_length`.

    A row takes the longest chat that is left, and then those that together fit the rest of it best. Adding
    one chat at a time would waste half a chat in each row where none is much shorter than the others.
    Rows and their chats are in the order of the input, so that a trainer which does not shuffle does not
    get the long ones first.

    >>> best_fit([4, 3, 4, 3, 3, 3], 10)
    [[0, 1, 3], [2, 4, 5]]
    """
    waiting = collections.defaultdict[int, collections.deque[int]](collections.deque)
    for index, length in enumerate(lengths):
        waiting[length].append(index)
    distinct, rows = sorted(waiting), []

    def take(length: int) -> int:
        if len(waiting[length]) == 1:
            del distinct[bisect_right(distinct, length) - 1]
        return waiting[length].popleft()

    while distinct:
        row, room = list[int](), row_length
        while distinct and (not row or room > _SEARCHED_CHATS * distinct[-1]):
            room -= distinct[-1]
            row.append(take(distinct[-1]))
        is_varied = distinct and distinct[-1] >= _VARIED * distinct[0]
        chosen = _longest_first(distinct, waiting, room) if is_varied else []
        if not is_varied or room - sum(chosen) > _TOLERANCE * row_length:
            chosen = _fullest(distinct, waiting, room)
        row += map(take, chosen)
        rows.append(sorted(row))
    return sorted(rows)


def _longest_first(distinct: list[int], waiting: dict[int, collections.deque[int]], room: int) -> list[int]:
    """Each time the longest that still fits. That is quick, and enough where lengths vary widely."""
    chosen, place = list[int](), len(distinct)
    while (place := bisect_right(distinct, room, hi=place) - 1) >= 0:
        length = distinct[place]
        count = min(room // length, len(waiting[length]))
        chosen += [length] * count
        room -= length * count
    return chosen


def _fullest(distinct: list[int], waiting: dict[int, collections.deque[int]], room: int) -> list[int]:
    """The lengths with the largest sum up to `room`, long ones for choice. Bit n of `sums` stands for n."""
    sums, within, steps = 1, (2 << room) - 1, []
    for place in reversed(range(bisect_right(distinct, room))):
        length = distinct[place]
        for _ in waiting[length]:
            more = (sums | sums << length) & within
            if more == sums:
                break
            steps.append((length, sums))
            sums = more
        if sums >> room:
            break
    chosen, total = [], sums.bit_length() - 1
    for length, before in reversed(steps):
        if not before >> total & 1:
            chosen.append(length)
            total -= length
    return chosen
