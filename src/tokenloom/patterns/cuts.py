"""Places where a text can be cut in two without changing its matches, proved from the tables.

    whole text   u a b v      With no look-behind, `b v` has the same futures alone as in the whole text.
    left part    u a          Its futures differ, because it sees the end where the whole text sees `b`.

Going left from the cut gives every pair of futures (whole text, left part) that can occur at one position.
Going right over those pairs gives every pair of states that the two walks can be in, or shows that their
events can differ. What remains is to check the one step at the cut.
"""

from collections.abc import Iterable
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from tokenloom.patterns.alphabet import chars_of
from tokenloom.patterns.automaton import EMPTY_MATCH, EVENT_BITS, MATCH_ENDS, MATCH_STARTS, Automaton
from tokenloom.unicode.charset import CharSet

_PROVING_STEPS = 300_000
_EVENTS = (1 << EVENT_BITS) - 1
_DISAGREE = (-1, -1)

_Pair = tuple[int, int]
_Rows = list[list[int]]

# A set of sides is four bits, one for each combination. A fifth says that the cut can change the matches.
_UNSAFE = 16


class SafeCut(NamedTuple):
    """For every text `u a b v` with `a` in `before`, `b` in `after` and, unless `then` is None, `v` beginning
    with a character of `then`: its matches are those of `u a` alone, followed by those of `b v` alone."""

    before: CharSet
    after: CharSet
    then: CharSet | None
    sides: frozenset[tuple[bool, bool]]
    """Every combination of (`a` is inside a match, `b` is inside a match) that can occur."""


def safe_cuts(automaton: Automaton) -> list[SafeCut]:
    """First the cuts that need no `then`, and then those before a space that do. No two overlap.

    There are none if the pattern looks behind, can match the empty string, or is too large to prove quickly.
    """
    count = automaton.class_count
    if automaton.looks_behind or automaton.future_count * count * count > 20 * _PROVING_STEPS:
        return []
    if any(move & EMPTY_MATCH for move in set(automaton.walk)):
        return []
    ahead = _rows(automaton.ahead, automaton.symbol_count)
    walk = _rows(automaton.walk, automaton.future_count)
    end = ahead[0][count]
    ahead = [row[:count] for row in ahead]
    futures = _futures_of_texts(ahead, end)
    states = _state_pairs(ahead, walk, [(future, end) for future in futures])
    if states is None:
        return []

    @cache
    def verdict(before: _Pair, future: int) -> int:
        return _either(_at_cut(walk, pair, future, end) for pair in states[before])

    # For each future at the cut, the verdict after each class.
    verdicts = {f: [verdict(pair, f) for pair in zip(ahead[f], ahead[end], strict=True)] for f in futures}
    return _rectangles(automaton, verdicts, ahead)


def _rows(table: Iterable[int], width: int) -> _Rows:
    flat = list(table)
    return [flat[start : start + width] for start in range(0, len(flat), width)]


def _either(verdicts: Iterable[int]) -> int:
    return reduce(or_, verdicts, 0)


def _futures_of_texts(ahead: _Rows, end: int) -> set[int]:
    """The futures that some text has at its first character."""
    found: set[int] = set()
    fresh = {end}
    while fresh:
        fresh = {earlier for future in fresh for earlier in ahead[future]} - found
        found |= fresh
    return found


def _state_pairs(ahead: _Rows, walk: _Rows, at_cut: list[_Pair]) -> dict[_Pair, set[_Pair]] | None:
    """For each pair of futures left of a cut, the states that the two walks can be in after that position."""
    steps = 0
    later: dict[_Pair, list[_Pair]] = {pair: [] for pair in at_cut}
    pairs = list(at_cut)
    for pair in pairs:
        steps += len(ahead[0])
        if steps > _PROVING_STEPS:
            return None
        for earlier in set(zip(ahead[pair[0]], ahead[pair[1]], strict=True)):
            if earlier not in later:
                later[earlier] = []
                pairs.append(earlier)
            later[earlier].append(pair)

    # The text may begin at any position.
    entering = {pair: {(0, 0)} for pair in pairs}
    leaving: dict[_Pair, set[_Pair]] = {pair: set() for pair in pairs}
    pending = {pair: {(0, 0)} for pair in reversed(pairs)}
    while pending:
        batch, pending = pending, {}
        for pair, arrived in batch.items():
            fresh = {_step(walk, states, pair) for states in arrived} - leaving[pair]
            leaving[pair] |= fresh
            steps += len(arrived) + len(later[pair]) * (len(fresh) > 0) * (1 + len(fresh) // 8)
            if steps > _PROVING_STEPS:
                return None
            for following in later[pair] if fresh else ():
                if unseen := fresh - entering[following]:
                    entering[following] |= unseen
                    pending.setdefault(following, set()).update(unseen)
    return leaving


def _step(walk: _Rows, states: _Pair, futures: _Pair) -> _Pair:
    if states == _DISAGREE:
        return _DISAGREE
    whole, left = walk[states[0]][futures[0]], walk[states[1]][futures[1]]
    return _DISAGREE if (whole ^ left) & _EVENTS else (whole >> EVENT_BITS, left >> EVENT_BITS)


def _at_cut(walk: _Rows, states: _Pair, future: int, end: int) -> int:
    """The whole text must end what the left part ends, and then do just what the right part does."""
    if states == _DISAGREE:
        return _UNSAFE
    ends = walk[states[1]][end] & MATCH_ENDS
    right = walk[0][future]
    if walk[states[0]][future] != right | ends:
        return _UNSAFE
    return 1 << 2 * bool(ends) + bool(right & MATCH_STARTS)


def _rectangles(automaton: Automaton, verdicts: dict[int, list[int]], ahead: _Rows) -> list[SafeCut]:
    classes = range(automaton.class_count)
    tails = [*verdicts, automaton.ahead[automaton.class_count]]
    beginning_with = [{ahead[tail][first] for tail in tails} for first in classes]

    @cache
    def chars(chosen: tuple[int, ...]) -> CharSet:
        flags = [0] * len(classes)
        for index in chosen:
            flags[index] = 1
        return chars_of(automaton.range_starts, automaton.range_classes, flags)

    def after_each_class(futures: set[int]) -> list[int]:
        return [
            _either(set(column)) for column in zip(*(verdicts[future] for future in futures), strict=True)
        ]

    by_after = list(map(after_each_class, beginning_with))
    cuts = [
        SafeCut(chars(before), chars(after), None, _sides(verdict))
        for before, after, verdict in _merge_rows(by_after, classes)
    ]
    space = automaton.range_classes[sum(start <= ord(" ") for start in automaton.range_starts[:33]) - 1]
    by_then = [after_each_class({ahead[future][space] for future in futures}) for futures in beginning_with]
    unproved = [before for before in classes if by_after[space][before] & _UNSAFE]
    return cuts + [
        SafeCut(chars(before), chars((space,)), chars(then), _sides(verdict))
        for before, then, verdict in _merge_rows(by_then, unproved)
    ]


def _merge_rows(columns: _Rows, rows: Iterable[int]) -> list[tuple[tuple[int, ...], tuple[int, ...], int]]:
    """Rectangles of equal, safe verdicts: their rows, their columns and the verdict."""
    merged: dict[tuple[tuple[int, ...], int], list[int]] = {}
    for row in rows:
        by_verdict: dict[int, list[int]] = {}
        for index, column in enumerate(columns):
            if not column[row] & _UNSAFE:
                by_verdict.setdefault(column[row], []).append(index)
        for verdict, indices in by_verdict.items():
            merged.setdefault((tuple(indices), verdict), []).append(row)
    return [(tuple(members), indices, verdict) for (indices, verdict), members in merged.items()]


def _sides(verdict: int) -> frozenset[tuple[bool, bool]]:
    return frozenset((bit >= 2, bit % 2 == 1) for bit in range(4) if verdict >> bit & 1)
