"""The check that groups which call themselves come to an end."""

from collections.abc import Callable, Iterator

from tokenloom.patterns.tree import (
    Call,
    Choice,
    Node,
    Repeat,
    Sequence,
    children,
    may_be_empty,
)

_Test = Callable[[Node, set[int]], bool]


def endless_group(groups: dict[int, Node]) -> int | None:
    """A group that has no way out of its recursion, or that can call itself before it takes a character."""
    if endless := groups.keys() - _passing(groups, _can_finish):
        return min(endless)
    empty = _passing(groups, may_be_empty)
    grounded = _passing(groups, lambda body, known: known.issuperset(_first_calls(body, empty)))
    return min(groups.keys() - grounded, default=None)


def _passing(groups: dict[int, Node], test: _Test) -> set[int]:
    """The groups that pass a test, given those that are known to pass it already."""
    known: set[int] = set()
    while fresh := {number for number, body in groups.items() if number not in known and test(body, known)}:
        known |= fresh
    return known


def _can_finish(node: Node, known: set[int]) -> bool:
    match node:
        case Call(number):
            return number in known
        case Repeat(least=0):
            return True
    combine = any if isinstance(node, Choice) else all
    return combine(_can_finish(child, known) for child in children(node))


def _first_calls(node: Node, empty: set[int]) -> Iterator[int | str]:
    if isinstance(node, Call):
        yield node.group
    elif not (isinstance(node, Repeat) and node.most == 0):
        for child in children(node):
            yield from _first_calls(child, empty)
            if isinstance(node, Sequence) and not may_be_empty(child, empty):
                break
