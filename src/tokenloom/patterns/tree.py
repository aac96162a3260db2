"""The syntax tree of a pattern."""

from collections.abc import Container

from tokenloom.spec.record import Record
from tokenloom.unicode.charset import CharSet


class Chars(Record, frozen=True):
    """One character of a set."""

    chars: CharSet


class Text(Record, frozen=True):
    text: str
    ignore_case: bool = False


class Sequence(Record, frozen=True):
    items: "tuple[Node, ...]"


class Choice(Record, frozen=True):
    """The first alternative that lets the rest of the pattern match."""

    alternatives: "tuple[Node, ...]"


class Repeat(Record, frozen=True):
    body: "Node"
    least: int
    most: int | None
    greedy: bool = True
    unrolled: bool = False
    """An iteration that matches nothing ends the loop, even short of `least`, unless the counted
    iterations are unrolled."""


class Atomic(Record, frozen=True):
    body: "Node"


class Look(Record, frozen=True):
    body: "Node"
    behind: bool
    negated: bool = False
    position: int = 0


class Anchor(Record, frozen=True):
    """A test such as `^` or `\\b`, named without the backslash, and the look-arounds that it stands for."""

    name: str
    meaning: "Node"


class Capture(Record, frozen=True):
    body: "Node"
    number: int


class Reference(Record, frozen=True):
    """What a group matched last or, as the test of a conditional, only whether it has matched."""

    number: int
    position: int
    only_tests: bool = False
    is_inside_group: bool = False
    """Entering a group forgets what it matched before, so such a reference fails."""


class SearchStart(Record, frozen=True):
    """`\\G`"""


class Keep(Record, frozen=True):
    """`\\K`"""

    position: int


class Group(Record, frozen=True):
    """Brackets that keep strings and repeats from merging across them. `resolve` removes them."""

    body: "Node"


class Call(Record, frozen=True):
    """`\\g<name>`. `resolve` puts the group in its place, unless the call is recursive."""

    group: int | str
    position: int


class Recursive(Record, frozen=True):
    """A whole pattern, and the groups that its remaining calls run. Group 0 is the pattern itself."""

    body: "Node"
    groups: tuple[Capture, ...]


Node = (
    Chars
    | Text
    | Sequence
    | Choice
    | Repeat
    | Atomic
    | Look
    | Anchor
    | Capture
    | Reference
    | SearchStart
    | Keep
    | Group
    | Call
    | Recursive
)

EMPTY = Text("")


def sequence(*items: Node) -> Node:
    return items[0] if len(items) == 1 else Sequence(items) if items else EMPTY


def choice(*alternatives: Node) -> Node:
    return alternatives[0] if len(alternatives) == 1 else Choice(alternatives)


def children(node: Node) -> tuple[Node, ...]:
    """The parts that were written inside a node, so none for an anchor."""
    match node:
        case Sequence(parts) | Choice(parts):
            return parts
        case Repeat(body) | Atomic(body) | Look(body) | Capture(body) | Group(body):
            return (body,)
        case Recursive(body, groups):
            return (body, *groups)
    return ()


def descendants(root: Node) -> list[Node]:
    """A node and everything inside it."""
    found = [root]
    for node in found:
        found += children(node)
    return found


def may_be_empty(node: Node, empty_groups: Container[int | str] | None = None) -> bool:
    """A call may be, unless `empty_groups` is given and lacks its group."""
    match node:
        case Chars():
            return False
        case Text(text):
            return not text
        case Call(group):
            return empty_groups is None or group in empty_groups
        case Repeat(least=0) | Look():
            return True
    combine = any if isinstance(node, Choice) else all
    return combine(may_be_empty(child, empty_groups) for child in children(node))


def fixed_length(node: Node) -> int | None:
    """The number of characters in every match, if it is always the same."""
    match node:
        case Chars():
            return 1
        case Text(text):
            return len(text)
        case Look():
            return 0
        case Reference() | Call():
            return None
        case Choice(alternatives):
            lengths = set(map(fixed_length, alternatives))
            return lengths.pop() if len(lengths) == 1 else None
        case Repeat(body, least, most):
            length = fixed_length(body)
            return length * least if length is not None and (least == most or length == 0) else None
    parts = list(map(fixed_length, children(node)))
    return None if None in parts else sum(filter(None, parts))
