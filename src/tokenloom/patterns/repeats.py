"""How Oniguruma merges and unrolls repeats. Both show in the matches when a body can match nothing."""

from collections.abc import Callable
from itertools import groupby

from tokenloom.patterns.anchors import ANY, NOT_NEWLINE
from tokenloom.patterns.tree import (
    Atomic,
    Capture,
    Chars,
    Choice,
    Look,
    Node,
    Repeat,
    Sequence,
    Text,
    fixed_length,
)

_UNROLL_LIMIT = 10
_OPERATORS: dict[str, tuple[int, int | None, bool]] = {
    "?": (0, 1, True),
    "*": (0, None, True),
    "+": (1, None, True),
    "??": (0, 1, False),
    "*?": (0, None, False),
    "+?": (1, None, False),
}
_OPERATOR_OF = {counts: operator for operator, counts in _OPERATORS.items()}


def _operator(repeat: Repeat) -> str | None:
    return _OPERATOR_OF.get((repeat.least, repeat.most, repeat.greedy))


def merge_nested(outer: Repeat) -> Repeat:
    """A repeat of a repeat, as one where Oniguruma makes it one."""
    inner = outer.body
    if not isinstance(inner, Repeat):
        return outer
    match _operator(inner), _operator(outer):
        case "*" | "+", None if outer.greedy and (outer.most or 0) > 1:
            return Repeat(inner, outer.least, outer.least or 1)
        case (None, _) | (_, None):
            if inner.least == inner.most and outer.least == outer.most:
                return Repeat(inner.body, inner.least * outer.least, inner.least * outer.least, outer.greedy)
            return outer
        case ("?", "+?") | ("+", "??") | ("+?", "?"):
            return outer
        case "*" | "+", "??" | "*?":
            return Repeat(Repeat(inner.body, 1, None), 0, 1, greedy=False)
        case ("*" | "*?" | "??", _) | (_, "+?"):
            greedy = inner.greedy
        case _:
            greedy = outer.greedy
    most = 1 if inner.most == outer.most == 1 else None
    return Repeat(inner.body, inner.least * outer.least, most, greedy)


def is_unrolled(repeat: Repeat, may_be_empty: Callable[[Node], bool]) -> bool:
    """Oniguruma writes out the counted iterations of a loop if that takes few instructions."""
    return _unrolls(repeat, _instructions(repeat.body, may_be_empty))


def _unrolls(repeat: Repeat, size: int) -> bool:
    if repeat.most is None:
        return repeat.least <= 1 or size * repeat.least <= _UNROLL_LIMIT
    return repeat.most <= 1 or (repeat.greedy and (size + 1) * repeat.most <= _UNROLL_LIMIT)


def _instructions(node: Node, may_be_empty: Callable[[Node], bool]) -> int:
    """The length of Oniguruma's code for a node: exact up to 5, and no loop of a longer body is unrolled."""

    def size(node: Node) -> int:
        match node:
            case Text(text):
                return len(list(groupby(len(char.encode(errors="surrogatepass")) for char in text)))
            case Sequence(items):
                return sum(map(size, items))
            case Choice(alternatives):
                return sum(map(size, alternatives)) + 2 * (len(alternatives) - 1)
            case Atomic(Repeat(Chars() | Text() as body, 0 | 1 as least, None, True)) if size(body):
                return size(body) * (least + 1) + 3
            case Atomic(body) | Capture(body) | Look(body, False, False):
                return size(body) + 2
            case Look(body, True, False) if fixed_length(body) is not None:
                return size(body) + 3
            case Look(body, behind):
                return size(body) + 5 + behind
            case Repeat(body):
                return _loop_instructions(node, size(body), may_be_empty(body))
        return 1

    return size(node)


def _loop_instructions(repeat: Repeat, size: int, is_checked: bool) -> int:
    if size == 0 or repeat.most == 0:
        return 0
    loop = size + 2 + 2 * is_checked
    if not _unrolls(repeat, size):
        return loop
    if repeat.most is None:
        return size * repeat.least + (1 if repeat.greedy and repeat.body in (ANY, NOT_NEWLINE) else loop)
    return size * repeat.least + (size + 2 - repeat.greedy) * (repeat.most - repeat.least)
