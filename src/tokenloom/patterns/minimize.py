"""From the tables as they were built to an `Automaton`: merge what behaves alike, then flatten."""

from array import array
from collections.abc import Hashable, Iterable, Sequence
from itertools import compress
from operator import ne
from typing import TypeVar

from tokenloom.patterns.alphabet import Alphabet
from tokenloom.patterns.automaton import EVENT_BITS, Automaton
from tokenloom.patterns.dfa import Moves, Tables

_MINIMISING_STEPS = 400_000
_Item = TypeVar("_Item")


def minimize(alphabet: Alphabet, tables: Tables) -> Automaton:
    walk = _merge_states(tables.walk)
    futures = _refine(_number(zip(*walk, strict=True)), tables.ahead)
    walk = [_one_of_each(row, futures) for row in walk]
    ahead = [[futures[future] for future in row] for row in _one_of_each(tables.ahead, futures)]

    symbols = _number(zip(*ahead, strict=True))
    ahead = [_one_of_each(row, symbols) for row in ahead]
    behind = _merge_states([[(past, symbols[symbol]) for past, symbol in row] for row in tables.behind])

    classes = _number([*zip(*behind, strict=True)][:-1])
    behind = [[*_one_of_each(row[:-1], classes), row[-1]] for row in behind]
    if len(behind) == 1:
        ahead = [[row[symbol] for _, symbol in behind[0]] for row in ahead]
        behind = [[(0, symbol) for symbol in range(len(behind[0]))]]

    range_classes = [classes[index] for index in alphabet.range_classes]
    is_new = list(map(ne, [-1, *range_classes], range_classes))
    return Automaton(
        range_starts=array("I", compress(alphabet.range_starts, is_new)),
        range_classes=array("I", compress(range_classes, is_new)),
        class_count=len(behind[0]) - 1,
        symbol_count=len(ahead[0]),
        future_count=len(ahead),
        behind=array("I", [past << 16 | symbol for row in behind for past, symbol in row]),
        ahead=array("I", [future for row in ahead for future in row]),
        walk=array("I", [state << EVENT_BITS | events for row in walk for state, events in row]),
    )


def _number(keys: Iterable[Hashable]) -> list[int]:
    """Equal keys get equal numbers, in order of appearance, so that state 0 stays state 0."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def _one_of_each(items: Sequence[_Item], blocks: list[int]) -> list[_Item]:
    return list(dict(zip(blocks, items, strict=True)).values())


def _refine(blocks: list[int], targets: list[list[int]]) -> list[int]:
    """Split blocks of states until their members move alike. If that takes long, merge nothing."""
    for _ in range(_MINIMISING_STEPS // (len(targets) * len(targets[0]))):
        block_of = blocks.__getitem__
        finer = _number((block, *map(block_of, row)) for block, row in zip(blocks, targets, strict=True))
        if finer == blocks:
            return blocks
        blocks = finer
    return list(range(len(blocks)))


def _merge_states(moves: Moves) -> Moves:
    outputs = _number(tuple([output for _, output in row]) for row in moves)
    blocks = _refine(outputs, [[target for target, _ in row] for row in moves])
    return [[(blocks[target], output) for target, output in row] for row in _one_of_each(moves, blocks)]
