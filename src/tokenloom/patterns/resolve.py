"""From the tree as it was written to the tree that runs, with the checks that need the whole pattern.

A resolved tree has no `Group`, no `Text` that ignores case, no `Call` but for recursion, and repeats
that know whether they are unrolled.
"""

from itertools import groupby
from typing import NamedTuple

from tokenloom import limits
from tokenloom.errors import LoadError
from tokenloom.patterns.anchors import ANY, NOT_NEWLINE
from tokenloom.patterns.case_folding import fold_text
from tokenloom.patterns.cursor import invalid, too_large, unsupported
from tokenloom.patterns.parser import Parsed
from tokenloom.patterns.recursion import endless_group
from tokenloom.patterns.repeats import is_unrolled, merge_nested
from tokenloom.patterns.tree import (
    Anchor,
    Atomic,
    Call,
    Capture,
    Chars,
    Choice,
    Group,
    Keep,
    Look,
    Node,
    Recursive,
    Reference,
    Repeat,
    Sequence,
    Text,
    children,
    descendants,
    fixed_length,
    may_be_empty,
    sequence,
)
from tokenloom.unicode.charset import NOTHING

_LONGEST_LOOK_BEHIND = 65_535


class _Place(NamedTuple):
    height: int = 0
    behind: bool = False
    called: tuple[int, ...] = ()


def resolve(parsed: Parsed) -> Node:
    resolver = _Resolver(parsed)
    root = resolver.resolve(parsed.root, _Place(called=(0,)))
    if _skips_matches(root):
        what = (
            "a test such as \\b or a look-around before an opening .* or .+ (a class such as [^\\n]* is fine)"
        )
        raise unsupported(parsed.pattern, 0, what)
    if not resolver.recursive:
        return root
    groups: dict[int, Node] = {}
    while missing := sorted(resolver.recursive.keys() - groups.keys()):
        groups[missing[0]] = resolver.resolve(resolver.group(missing[0]), _Place(called=(0, missing[0])))
    if (endless := endless_group(groups)) is not None:
        raise invalid(parsed.pattern, resolver.recursive[endless].position, "this recursion never ends")
    return Recursive(root, tuple(Capture(body, number) for number, body in groups.items()))


class _Resolver:
    def __init__(self, parsed: Parsed) -> None:
        self.parsed = parsed
        nodes = descendants(parsed.root)
        self.references = {node.number: node for node in nodes if isinstance(node, Reference)}
        self.call = next((node for node in nodes if isinstance(node, Call)), None)
        self.named = {number for numbers in parsed.names.values() for number in numbers}
        self.node_count = 0
        self.recursive: dict[int, Call] = {}
        for number, reference in self.references.items():
            if number not in parsed.groups:
                raise invalid(parsed.pattern, reference.position, f"there is no group {number}")
        if self.call and self.references:
            raise self._unsupported(self.call.position, "both a call and a back-reference")

    def _unsupported(self, position: int, what: str) -> LoadError:
        return unsupported(self.parsed.pattern, position, what)

    def group(self, number: int) -> Node:
        return self.parsed.groups[number] if number else self.parsed.root

    def resolve(self, node: Node, place: _Place) -> Node:
        self.node_count += 1
        if place.height > limits.MAX_PATTERN_HEIGHT:
            raise too_large(
                self.parsed.pattern, f"groups and repeats nested more than {limits.MAX_PATTERN_HEIGHT} deep"
            )
        if self.node_count > limits.MAX_PATTERN_PARTS:
            raise too_large(self.parsed.pattern, f"more than {limits.MAX_PATTERN_PARTS:,} parts")
        inside = _Place(place.height + 1, place.behind, place.called)
        match node:
            case Text(text, True):
                return fold_text(text, keep_length=place.behind)
            case Sequence(items):
                resolved = [self.resolve(item, inside) for item in _join_texts(items)]
                return sequence(*(part for item in resolved for part in _items(item)))
            case Choice(alternatives):
                return Choice(tuple([self.resolve(alternative, inside) for alternative in alternatives]))
            case Repeat():
                return self._repeat(node, inside)
            case Atomic(body):
                return Atomic(self.resolve(body, inside))
            case Look():
                return self._look(node, inside)
            case Capture(body, number) if self._captures(number):
                return Capture(self.resolve(body, inside), number)
            case Group(body) | Capture(body):
                return self.resolve(body, inside)
            case Call():
                number = self._called(node, place)
                if number in place.called:
                    return self.recursive.setdefault(number, Call(number, node.position))
                return self.resolve(self.group(number), inside._replace(called=(*place.called, number)))
            case Reference(is_inside_group=True):
                return Chars(NOTHING)
        return node

    def _captures(self, number: int) -> bool:
        """Where some groups have names, the others are mere brackets."""
        return not self.named or number in self.named

    def _called(self, call: Call, place: _Place) -> int:
        numbers = [call.group] if isinstance(call.group, int) else self.parsed.names.get(call.group, [])
        if len(numbers) != 1 or not 0 <= numbers[0] <= len(self.parsed.groups):
            raise invalid(self.parsed.pattern, call.position, "the call does not name exactly one group")
        if place.behind:
            raise self._unsupported(call.position, "a call inside a look-behind")
        return numbers[0]

    def _repeat(self, written: Repeat, inside: _Place) -> Node:
        body = self.resolve(written.body, inside)
        repeat = Repeat(body, written.least, written.most, written.greedy)
        if isinstance(written.body, Capture) and isinstance(body, Repeat):
            merged = merge_nested(repeat)
            repeat = merged if merged.body is not body else repeat
        if repeat.most in (0, 1) or not self._may_be_empty(repeat.body):
            return repeat
        for node in descendants(repeat.body) if self.references else ():
            if isinstance(node, Capture) and node.number in self.references:
                what = "a reference to a group inside a loop whose body can match nothing"
                raise self._unsupported(self.references[node.number].position, what)
        if repeat.most is None and repeat.least <= 1:
            return repeat
        if self.call:
            raise self._unsupported(self.call.position, "a call beside a count of what can match nothing")
        unrolled = is_unrolled(repeat, self._may_be_empty)
        return Repeat(repeat.body, repeat.least, repeat.most, repeat.greedy, unrolled)

    def _may_be_empty(self, node: Node) -> bool:
        if isinstance(node, Reference) and not node.only_tests:
            return may_be_empty(self.parsed.groups[node.number])
        return may_be_empty(node)

    def _look(self, look: Look, inside: _Place) -> Node:
        body = self.resolve(look.body, inside._replace(behind=inside.behind or look.behind))
        for node in descendants(body):
            if isinstance(node, Keep):
                raise self._unsupported(node.position, "\\K inside a look-around")
            if look.behind:
                self._check_behind(node, look)
        if look.behind and (fixed_length(body) or 0) > _LONGEST_LOOK_BEHIND:
            raise invalid(self.parsed.pattern, look.position, "the look-behind is too long")
        if look.behind and _has_optional_branch(look.body):
            cause = "a branch of this look-behind has only optional parts, so it tests nothing"
            raise invalid(self.parsed.pattern, look.position, cause)
        if look.behind and _misses_first_boundary(look.body, body):
            what = "\\b or \\B in a look-behind of varying length that can match nothing"
            raise self._unsupported(look.position, what)
        return Look(body, look.behind, look.negated, look.position)

    def _check_behind(self, node: Node, look: Look) -> None:
        forbidden = None
        match node:
            case Look(behind=False) | Anchor("z" | "Z"):
                forbidden = "a look-behind cannot hold a look-ahead, a conditional, \\z or \\Z"
            case Look(negated=True) if not look.negated:
                forbidden = "a positive look-behind cannot hold a negative one"
            case Capture() if look.negated:
                forbidden = "a negative look-behind cannot hold a capturing group; use (?:...)"
            case Capture(_, number) if number in self.references or self.call:
                raise self._unsupported(look.position, "a reference to a group inside a look-behind")
            case Reference():
                raise self._unsupported(look.position, "a back-reference inside a look-behind")
            case Atomic(body) if fixed_length(body) is None:
                what = "an atomic group, possessive repeat, \\R or \\X of varying length inside a look-behind"
                raise self._unsupported(look.position, what)
        if forbidden:
            raise invalid(self.parsed.pattern, look.position, forbidden)


def _has_optional_branch(body: Node) -> bool:
    """Oniguruma drops the optional repeats that begin a look-behind, and fails if it drops a whole list."""
    return any(
        isinstance(branch, Sequence)
        and all(
            isinstance(item, Repeat) and item.least == 0 and isinstance(item.body, Chars | Text | Reference)
            for item in branch.items
        )
        for branch in (body.alternatives if isinstance(body, Choice) else (body,))
    )


def _misses_first_boundary(written: Node, body: Node) -> bool:
    """Oniguruma hides what follows from a look-behind of varying length, so no word begins the text there."""
    branches = children(body) if isinstance(written, Choice) else (body,)
    return None in map(fixed_length, branches) and any(
        isinstance(node, Anchor) and node.name in ("b", "B")
        for branch in filter(may_be_empty, branches)
        for node in descendants(branch)
    )


def _skips_matches(node: Node, tests: tuple[Node, ...] = (), is_followed: bool = False) -> bool:
    """Where a pattern that opens with `.*` fails, Oniguruma may skip the line, even if only a test failed."""
    match node:
        case Sequence(items):
            for index, item in enumerate(items, 1):
                if fixed_length(item) != 0:
                    return _skips_matches(item, tests, is_followed or index < len(items))
                tests += (item,)
        case Choice(alternatives):
            return all(_skips_matches(each, tests, is_followed) for each in alternatives)
        case Repeat(body, _, None, True) if body is ANY or (body is NOT_NEWLINE and is_followed):
            if any(_rules_out_skipping(test, body is ANY) for test in tests):
                return False
            return any(_may_fail_inside_line(part) for test in tests for part in descendants(test))
        case Repeat(body, least) if least:
            return _skips_matches(body, tests, is_followed)
        case Atomic(body) | Capture(body):
            return _skips_matches(body, tests, is_followed)
    return False


def _rules_out_skipping(test: Node, spans_lines: bool) -> bool:
    match test:
        case Anchor("A") | Look(behind=True, negated=False):
            return True
        case Anchor("^") | Look(behind=False, negated=True):
            return not spans_lines
    return False


def _may_fail_inside_line(node: Node) -> bool:
    match node:
        case Anchor("b" | "B" | "$" | "Z" | "y" | "Y") | Look():
            return True
    return False


def _items(node: Node) -> tuple[Node, ...]:
    return children(node) if isinstance(node, Sequence) else (node,)


def _join_texts(items: tuple[Node, ...]) -> list[Node]:
    joined: list[Node] = []
    for ignore_case, run in groupby(items, lambda item: item.ignore_case if isinstance(item, Text) else None):
        if ignore_case is None:
            joined += run
        else:
            joined.append(Text("".join(item.text for item in run if isinstance(item, Text)), ignore_case))
    return joined
