"""How far a pattern looks beyond what it matches."""

import math

from tokenloom.patterns import tree
from tokenloom.patterns.parser import parse
from tokenloom.patterns.resolve import resolve
from tokenloom.spec.record import Pattern


def context_length(pattern: Pattern) -> int | None:
    """At most so many characters on either side of a match bear on it. None if there is no bound."""
    length = _outside(resolve(parse(pattern.text))) if pattern.is_regex else 0
    return None if length == math.inf else int(length)


def _outside(node: tree.Node) -> float:
    match node:
        case tree.Anchor(meaning=meaning):
            return _outside(meaning)
        case tree.Look(body):
            return _longest(body) + _outside(body)
        case tree.SearchStart():
            return math.inf
    return max(map(_outside, tree.children(node)), default=0)


def _longest(node: tree.Node) -> float:
    match node:
        case tree.Chars():
            return 1
        case tree.Text(text):
            return len(text)
        case tree.Reference() | tree.Call() | tree.Repeat(most=None):
            return math.inf
        case tree.Repeat(body, most=int(most)):
            return most and most * _longest(body)
    return sum(map(_longest, tree.children(node)))
