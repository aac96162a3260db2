"""Patterns without an automaton, run by the `regex` module.

It is given explicit ranges and look-arounds only, so neither its Unicode version nor its dialect decides.
"""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from tokenloom import limits
from tokenloom.errors import EncodeError
from tokenloom.patterns.cursor import too_large, unsupported
from tokenloom.patterns.tree import (
    Anchor,
    Atomic,
    Call,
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
    children,
    descendants,
    may_be_empty,
)
from tokenloom.unicode.charset import CharSet, ranges

_STACK_BYTES = 1 << 30
"""The bound that `regex` sets on its backtracking stack."""


def backtracking_finder(pattern: str, root: Node) -> Callable[[bytes], list[int]]:
    if _weight(root) > limits.MAX_PATTERN_PARTS:
        raise too_large(
            pattern, f"more than {limits.MAX_PATTERN_PARTS:,} parts once its counts are written out"
        )
    if any(map(_may_end_early, descendants(root))):
        what = "a counted repeat of what may choose to match nothing, in a pattern that has no automaton"
        raise unsupported(pattern, None, what)
    import regex

    referenced = {node.number for node in descendants(root) if isinstance(node, Reference)}
    try:
        compiled = regex.compile(_write(root, referenced), regex.VERSION0, cache_pattern=False)
    except RecursionError:
        raise too_large(pattern, "groups nested too deep to run without an automaton") from None

    def find(encoded: bytes) -> list[int]:
        text = encoded.decode()
        seconds = limits.BACKTRACKING_SECONDS + limits.BACKTRACKING_SECONDS_PER_BYTE * len(encoded)
        try:
            edges = _search(compiled, text, seconds)
        except (TimeoutError, MemoryError) as error:
            if isinstance(error, MemoryError):
                # A full stack gives this error too. If memory ran out, asking for as much fails again.
                bytes(_STACK_BYTES)
            raise EncodeError(
                f"The regular expression {pattern[:60]!r} backtracks too much: it did not finish a text of "
                f"{len(encoded):,} bytes in {seconds:.0f} s.",
                code="backtracking-limit",
                hint="Simplify it, or encode smaller texts.",
            ) from None
        return edges if len(text) == len(encoded) else _byte_offsets(text, edges)

    return find


def _may_end_early(node: Node) -> bool:
    """An iteration that matches nothing ends Oniguruma's loop, whereas `regex` goes on to the count."""
    if not isinstance(node, Repeat) or node.unrolled or node.least == 0:
        return False
    return (node.most or node.least) > 1 and _is_empty_early(node.body)


def _is_empty_early(node: Node) -> bool:
    """False if matching nothing is impossible, or always possible but tried last: then the loops agree."""
    match node:
        case _ if not may_be_empty(node):
            return False
        case Text() | Sequence() | Capture() | Repeat(greedy=True):
            return any(map(_is_empty_early, children(node)))
        case Choice(alternatives):
            return any(map(may_be_empty, alternatives[:-1])) or _is_empty_early(alternatives[-1])
    return True


def _search(compiled: Any, text: str, seconds: float) -> list[int]:
    """Only this thread's processor time counts, so that a busy machine refuses no more than an idle one."""
    edges: list[int] = []
    position, patience = 0, 1.25
    while text and position <= len(text):
        began = time.thread_time()
        try:
            found = compiled.search(text, position, timeout=seconds * patience)
        except TimeoutError:
            if time.thread_time() - began >= seconds:
                raise
            patience *= 4  # The clock of `regex` counts the process's other threads too.
            continue
        if (seconds := seconds - (time.thread_time() - began)) <= 0:
            raise TimeoutError
        if not found:
            break
        start, end = found.span()
        if edges and start == end == edges[-1]:
            position += 1
        else:
            edges += (start, end)
            position = end
    return edges


def _byte_offsets(text: str, edges: list[int]) -> list[int]:
    offset = 0
    return [offset := offset + len(text[start:end].encode()) for start, end in pairwise([0, *edges])]


def _weight(node: Node) -> int:
    """A measure of the memory that `regex` needs, which writes out the required iterations of a loop."""
    match node:
        case Chars(chars):
            return 1 + len(chars) // 2
        case Text(text):
            return 1 + len(text)
        case Anchor(_, meaning):
            return _weight(meaning)
        case Repeat(body, least, most, _, unrolled):
            return 1 + _weight(body) * (1 + (most if unrolled and most else least))
    return 1 + sum(map(_weight, children(node)))


def _write(root: Node, referenced: set[int]) -> str:
    def write(node: Node) -> str:
        match node:
            case Chars(chars):
                return _class(chars)
            case Text(text):
                return "".join(_escape(ord(char)) for char in text)
            case Sequence(items):
                return "".join(map(write, items))
            case Choice(alternatives):
                return f"(?:{'|'.join(map(write, alternatives))})"
            case Repeat(body):
                return _loop(node, f"(?:{write(body)})")
            case Atomic(body):
                return f"(?>{write(body)})"
            case Look(body, behind, negated):
                return f"(?{'<' * behind}{'!' if negated else '='}{write(body)})"
            case Capture(body, number) if number in referenced:
                return f"(?P<g{number}>{write(body)})"
            case Capture(body) | Anchor(_, body):
                return write(body)
            case Reference(number, _, only_tests):
                return f"(?(g{number})|(?!))" if only_tests else f"(?P=g{number})"
            case Call(number):
                return f"(?&r{number})"
            case Recursive(body, groups):
                defined = "".join(f"(?P<r{group.number}>{write(group.body)})" for group in groups)
                return f"(?(DEFINE){defined}){write(body)}"
        return "\\K" if isinstance(node, Keep) else "\\G"

    return write(root)


def _loop(repeat: Repeat, body: str) -> str:
    lazy = "" if repeat.greedy else "?"
    if not repeat.unrolled:
        return f"{body}{{{repeat.least},{'' if repeat.most is None else repeat.most}}}{lazy}"
    if repeat.most is None:
        return f"{body * repeat.least}{body}*{lazy}"
    optional = repeat.most - repeat.least
    return body * repeat.least + f"(?:{body}" * optional + "|)" * optional


def _class(chars: CharSet) -> str:
    spans = "".join(f"{_escape(start)}-{_escape(end - 1)}" for start, end in ranges(chars))
    return f"[{spans}]" if spans else "(?!)"


def _escape(code: int) -> str:
    return chr(code) if code >= 128 else f"\\x{code:02x}"
