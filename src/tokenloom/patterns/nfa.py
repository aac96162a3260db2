"""From a resolved tree to a graph of steps, in which a fork prefers its first branch.

Only `TAKE` moves on in the text. The other steps form no cycle, and each comes after those that it leads to,
so one pass over them tells what happens at a position.
"""

from tokenloom.patterns.budget import Budget, NoAutomatonError
from tokenloom.patterns.tree import (
    Anchor,
    Atomic,
    Capture,
    Chars,
    Choice,
    Keep,
    Look,
    Node,
    Recursive,
    Reference,
    Repeat,
    Sequence,
    Text,
    descendants,
    may_be_empty,
)
from tokenloom.spec.record import Record
from tokenloom.unicode.charset import CharSet, ranges

ACCEPT = 0
TAKE = 1  # a character of set `detail`, then go on at entry `first`
FORK = 2  # `first`, or else `second`
ENTER = 3  # an atomic group, then `first`
LEAVE = 4
PEEK = 5  # `first` if the next character is in set `detail`; `~detail` asks for the opposite
BEHIND = 6  # `first` if look-behind `detail` holds; `~detail` asks for the opposite
AHEAD = 7  # `first` if `second` matches here; a negative `detail` asks for the opposite
_BEGIN_ITERATION = 8
_END_ITERATION = 9  # `second` if the iteration took no character, otherwise `first`

_NODE_COST = 40
_MOST_SPELLINGS = 128

Step = tuple[int, int, int, int]
"""The kind, `first`, `second` and `detail`."""


class Graph(Record, frozen=True):
    steps: list[Step]
    entries: list[int]
    """The steps at which matching can stand between two characters. It starts at entry 0."""


class Nfa(Record, frozen=True):
    graph: Graph
    look_behinds: list[Graph]
    """Each one tests only those before it."""
    sets: list[CharSet]
    taken: set[int]
    """The sets whose characters can be part of a match."""


def build_nfa(root: Node, budget: Budget) -> Nfa:
    builder = _Builder(root, budget)
    graph = _order(builder.nodes, builder.build(root, builder.accept), budget)
    return Nfa(graph, builder.look_behinds, list(builder.sets), builder.taken)


class _Builder:
    """Builds from right to left: a method takes the node that follows and returns the one to begin at."""

    def __init__(self, root: Node, budget: Budget) -> None:
        self.budget = budget
        self.nodes: list[Step] = []
        self.known: dict[Step, int] = {}
        self.sets: dict[CharSet, int] = {}
        self.set_at: dict[int, tuple[CharSet, int]] = {}
        self.taken: set[int] = set()
        self.look_behinds: list[Graph] = []
        self.look_behind_at: dict[int, int] = {}
        self.looking = 0
        self.referenced = {node.number for node in descendants(root) if isinstance(node, Reference)}
        self.captured: dict[int, str] = {}
        self.accept = self._add(ACCEPT, 0)

    def _add(self, kind: int, first: int, second: int = 0, detail: int = 0) -> int:
        step = (kind, first, second, detail)
        index = self.known.setdefault(step, len(self.nodes))
        if index == len(self.nodes):
            self.nodes.append(step)
        return index

    def _set(self, chars: CharSet) -> int:
        # Hashing a large set for every copy of a counted repeat would dominate.
        if id(chars) not in self.set_at:
            self.budget.spend(len(chars))
            self.set_at[id(chars)] = chars, self.sets.setdefault(chars, len(self.sets))
        return self.set_at[id(chars)][1]

    def _take(self, chars: CharSet, then: int) -> int:
        index = self._set(chars)
        if not self.looking:
            self.taken.add(index)
        return self._add(TAKE, then, 0, index)

    def _first_of(self, starts: list[int]) -> int:
        rest = starts.pop()
        for start in reversed(starts):
            rest = self._add(FORK, start, rest)
        return rest

    def build(self, node: Node, then: int) -> int:
        self.budget.spend(_NODE_COST)
        match node:
            case Chars(chars):
                return self._take(chars, then)
            case Text(text):
                self.budget.spend(_NODE_COST * len(text))
                for code in map(ord, reversed(text)):
                    then = self._take((code, code + 1), then)
                return then
            case Sequence(items):
                return self._sequence(items, then)
            case Choice(alternatives):
                return self._first_of([self.build(alternative, then) for alternative in alternatives])
            case Repeat():
                return self._repeat(node, then)
            case Atomic(body):
                return self._add(ENTER, self.build(body, self._add(LEAVE, then)))
            case Look():
                return self._look(node, then)
            case Anchor(_, body) | Capture(body):
                return self.build(body, then)
            case Reference(number, _, only_tests) if number in self.captured:
                return then if only_tests else self.build(Text(self.captured[number]), then)
            case Reference():
                raise NoAutomatonError("it refers back to a group that can match too many strings")
            case Recursive():
                raise NoAutomatonError("it is recursive")
        raise NoAutomatonError("it uses \\K" if isinstance(node, Keep) else "it uses \\G")

    def _sequence(self, items: tuple[Node, ...], then: int) -> int:
        for index, item in enumerate(items if self.referenced else ()):
            if isinstance(item, Capture) and item.number in self.referenced and _spellings(item.body):
                items, then = items[:index], self._spell_out(item, items[index + 1 :], then)
                break
        for item in reversed(items):
            then = self.build(item, then)
        return then

    def _spell_out(self, group: Capture, rest: tuple[Node, ...], then: int) -> int:
        """A group with few possible matches becomes a choice among them, each with a copy of the rest."""
        if len(self.captured) >= 16:
            raise NoAutomatonError("it refers back to too many groups")
        starts = []
        for text in _spellings(group.body):
            self.captured[group.number] = text
            starts.append(self.build(Text(text), self._sequence(rest, then)))
        del self.captured[group.number]
        return self._first_of(starts)

    def _repeat(self, repeat: Repeat, then: int) -> int:
        checked = may_be_empty(repeat.body) and repeat.most != 1

        def iteration(following: int, *, checked: bool) -> int:
            if not checked:
                return self.build(repeat.body, following)
            end = self._add(_END_ITERATION, following, then)
            return self._add(_BEGIN_ITERATION, self.build(repeat.body, end))

        def optional(start: int) -> Step:
            return (FORK, start, then, 0) if repeat.greedy else (FORK, then, start, 0)

        counted_checked = checked and not repeat.unrolled
        if repeat.most is None:
            loop = len(self.nodes)
            self.nodes.append(optional(then))
            start = iteration(loop, checked=checked)
            self.nodes[loop] = optional(start)
            start, required = (start, repeat.least - 1) if repeat.least else (loop, 0)
        else:
            start, required = then, repeat.least
            for _ in range(repeat.most - repeat.least):
                start = self._add(*optional(iteration(start, checked=counted_checked)))
        for _ in range(required):
            start = iteration(start, checked=counted_checked)
        return start

    def _look(self, look: Look, then: int) -> int:
        if isinstance(look.body, Chars) and not look.behind:
            index = self._set(look.body.chars)
            return self._add(PEEK, then, 0, ~index if look.negated else index)
        self.looking += 1
        start = self.build(look.body, self.accept)
        self.looking -= 1
        if not look.behind:
            return self._add(AHEAD, then, start, -look.negated)
        if start not in self.look_behind_at:
            self.look_behind_at[start] = len(self.look_behinds)
            self.look_behinds.append(_order(self.nodes, start, self.budget))
        index = self.look_behind_at[start]
        return self._add(BEHIND, then, 0, ~index if look.negated else index)


def _spellings(node: Node) -> list[str]:
    """What a node can match, in the order in which it tries; nothing unless that is a few plain strings."""
    match node:
        case Text(text):
            return [text]
        case Chars(chars) if sum(chars[1::2]) - sum(chars[::2]) <= _MOST_SPELLINGS:
            return [chr(code) for start, end in ranges(chars) for code in range(start, end)]
        case Choice(alternatives) if len(alternatives) <= _MOST_SPELLINGS:
            parts = list(map(_spellings, alternatives))
            if all(parts) and sum(map(len, parts)) <= _MOST_SPELLINGS:
                return [text for part in parts for text in part]
    return []


def _order(nodes: list[Step], start: int, budget: Budget) -> Graph:
    """Sort the steps, and resolve the ends of iterations.

    A node is copied for each number of enclosing iterations that have taken no character yet. Those are
    the innermost ones, so the number says whether the iteration that ends is empty. No cycle survives this.
    """
    steps: dict[Step, int] = {}
    placed: dict[tuple[int, int], int] = {}
    entry_of = {start: 0}
    entry_nodes = [start]
    for entry in entry_nodes:
        pending = [(entry, 0)]
        while pending:
            budget.spend(4)
            node, empty = pending[-1]
            kind, first, second, detail = nodes[node]
            needs = _successors(nodes[node], empty)
            if missing := [need for need in needs if need not in placed]:
                pending += missing
                continue
            if kind in (_BEGIN_ITERATION, _END_ITERATION):
                placed[pending.pop()] = placed[needs[0]]
                continue
            if kind == TAKE:
                if first not in entry_of:
                    entry_of[first] = len(entry_nodes)
                    entry_nodes.append(first)
                first = entry_of[first]
            elif needs:
                first, second = placed[needs[0]], placed[needs[-1]]
            placed[pending.pop()] = steps.setdefault((kind, first, second, detail), len(steps))
    return Graph(list(steps), [placed[node, 0] for node in entry_nodes])


def _successors(step: Step, empty: int) -> tuple[tuple[int, int], ...]:
    kind, first, second, _ = step
    if kind in (ACCEPT, TAKE):
        return ()
    if kind == FORK:
        return (first, empty), (second, empty)
    if kind == AHEAD:
        return (first, empty), (second, 0)
    if kind == _END_ITERATION:
        return ((second, empty - 1) if empty else (first, 0),)
    return ((first, empty + (kind == _BEGIN_ITERATION)),)
