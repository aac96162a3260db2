"""Character classes: `[a-z]`, `[^\\s[:punct:]]`, `[\\w&&[^_]]`."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from tokenloom import limits
from tokenloom.patterns import escapes
from tokenloom.patterns.case_folding import cased_members, fold_class
from tokenloom.patterns.cursor import Cursor
from tokenloom.patterns.tree import Chars, Node
from tokenloom.unicode.charset import (
    CODE_POINTS,
    CharSet,
    complement,
    contains,
    from_ranges,
    intersection,
    ranges,
    union,
)

_LONGEST_CODE = 0x1FFFFF
_PAST_UNICODE = 1 << 256
_ALL_STRAYS = 2 * _PAST_UNICODE - (1 << 128)


class _Members(NamedTuple):
    chars: CharSet
    strays: int = 0
    """Members that are no characters: a bit for each of the bytes 0x80 to 0xFF, and `_PAST_UNICODE`."""


class _Single(NamedTuple):
    """What may stand at either end of a range."""

    code: int
    is_byte: bool


class _Nested(NamedTuple):
    members: _Members


_Token = _Single | _Members | _Nested | str


def read_class(cursor: Cursor) -> Node:
    """The class whose `[` has been read."""
    (chars, strays), negated = _read_members(cursor, 0)
    node = None
    if "i" in cursor.flags:
        cased = cased_members(chars)
        cursor.count_ranges(len(cased))
        node = fold_class(chars, cased, negated=negated)
    if negated and 0 < strays < _PAST_UNICODE:
        chars = complement(node.chars) if isinstance(node, Chars) else chars
        if not chars or chars[-1] <= 128:
            # With nothing but bytes to exclude, Oniguruma judges a character by its first byte.
            return Chars(complement(union(chars, _led_by(strays))))
    return node or Chars(complement(chars) if negated else chars)


def _led_by(strays: int) -> CharSet:
    spans = []
    for first_lead, shift, lowest, end in (
        (0xC0, 6, 0x80, 0x800),
        (0xE0, 12, 0x800, 0x10000),
        (0xF0, 18, 0x10000, CODE_POINTS),
    ):
        for high in range(lowest >> shift, (end - 1 >> shift) + 1):
            if strays >> first_lead + high & 1:
                spans.append((max(high << shift, lowest), min(high + 1 << shift, end)))
    return from_ranges(spans)


def _read_members(cursor: Cursor, depth: int) -> tuple[_Members, bool]:
    start = cursor.position - 1
    if depth > limits.MAX_PATTERN_NESTING:
        raise cursor.too_large(f"brackets nested more than {limits.MAX_PATTERN_NESTING} deep")
    negated = cursor.skip("^")
    operands: list[list[_Token]] = [[_Single(ord("]"), True)] if cursor.skip("]") else []]
    while not cursor.skip("]"):
        if not cursor.peek():
            raise cursor.invalid("this [ is never closed", start)
        if cursor.skip("&&"):
            operands.append([])
        else:
            operands[-1] += _read_tokens(cursor, depth)
    members, *others = (_unite(list(_join_ranges(cursor, tokens, start))) for tokens in operands)
    for other in others:
        cursor.count_ranges(len(members.chars) // 2)
        members = _Members(intersection(members.chars, other.chars), members.strays & other.strays)
    cursor.count_ranges(len(members.chars) // 2)
    return members, negated


def _read_tokens(cursor: Cursor, depth: int) -> list[_Token]:
    char = cursor.take("brackets")
    if char == "-":
        return ["-"]
    if char == "[":
        if posix := _read_posix(cursor):
            return [posix]
        members, negated = _read_members(cursor, depth + 1)
        if negated:
            members = _Members(complement(members.chars), members.strays ^ _ALL_STRAYS)
        return [_Nested(members)]
    if char != "\\":
        return [_character(ord(char))]
    if found := escapes.read_set(cursor, in_brackets=True):
        return [_Members(found[0], _PAST_UNICODE * found[1])]
    if (byte := escapes.read_byte(cursor)) is not None:
        if byte > 0xFF:
            raise cursor.invalid("an octal escape is above \\377")
        is_lead = 0xC0 <= byte <= 0xF4
        return [_character(escapes.finish_character(cursor, byte)) if is_lead else _Single(byte, True)]
    codes = escapes.read_codes(cursor) or [escapes.read_plain(cursor)]
    return ["range" if code is None else _character(code) for code in codes]


def _character(code: int) -> _Single:
    return _Single(code, code < 128)


def _read_posix(cursor: Cursor) -> _Members | None:
    start = cursor.position
    found = cursor.read(r":(\^*)([^\x00-@\[-`{-\x7f]*):\]") if cursor.sees(":") else None
    if not found:
        return None
    carets, name = found.groups()
    letters = escapes.known_property("alpha")
    if len(carets) > 1 or not (carets or name) or not all(contains(letters, ord(char)) for char in name):
        cursor.position = start
        return None
    if name not in escapes.POSIX_NAMES:
        raise cursor.invalid(f"there is no POSIX class {name[:40]!r}", start - 1)
    chars = escapes.named_set("posixpunct" if name == "punct" else name, cursor.flags, in_brackets=True) or ()
    cursor.count_ranges(len(chars) // 2)
    return _Members(complement(chars), _PAST_UNICODE) if carets else _Members(chars)


def _join_ranges(cursor: Cursor, tokens: list[_Token], position: int) -> Iterator[_Members]:
    """A `-` makes a range only between two characters. First, last or after a range, it is itself."""
    hyphen = _character(ord("-"))
    index = 0
    while index < len(tokens):
        first = last = hyphen if tokens[index] == "-" else tokens[index]
        # After a range, or a nested class, a `-` may itself begin one.
        if index + 2 < len(tokens) and tokens[index + 1] in ("-", "range") and not isinstance(first, _Nested):
            last = hyphen if tokens[index + 2] == "-" else tokens[index + 2]
            if isinstance(last, _Nested):
                raise cursor.unsupported("a range that ends in a nested class", position)
            if not (isinstance(first, _Single) and isinstance(last, _Single)):
                raise cursor.invalid(
                    "a range in this class begins or ends with a set; escape the -", position
                )
            index += 2
        index += 1
        if isinstance(first, _Single) and isinstance(last, _Single):
            if first.code > last.code:
                raise cursor.invalid("a range in this class runs backwards", position)
            if first.code > _LONGEST_CODE:
                raise cursor.invalid("a code point in this class is too large", position)
            yield _range(first, last)
        elif isinstance(first, _Nested | _Members):
            yield first.members if isinstance(first, _Nested) else first
        else:
            raise cursor.invalid("a range in this class has no beginning", position)


def _range(first: _Single, last: _Single) -> _Members:
    start, end = first.code, last.code + 1
    strays = _PAST_UNICODE * (end > CODE_POINTS)
    if end > 128 and start < 256 and (first.is_byte or last.is_byte):
        strays |= (1 << min(end, 256)) - (1 << max(start, 128))
    end = min(end, 128 if first.is_byte and last.is_byte else CODE_POINTS)
    return _Members((start, end) if start < end else (), strays)


def _unite(parts: list[_Members]) -> _Members:
    if len(parts) == 1:
        return parts[0]
    # A class is mostly one large property and a little more, so splice the rest into the largest part.
    *others, largest = sorted([(), *(part.chars for part in parts)], key=len)
    edges = list(largest)
    for start, end in ranges(union(*others)):
        low, high = bisect_left(edges, start), bisect_right(edges, end)
        edges[low:high] = (start, end)[low % 2 : 2 - high % 2]
    return _Members(tuple(edges), reduce(or_, (part.strays for part in parts), 0))
