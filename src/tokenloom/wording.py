"""Values from files, counts and lists as parts of a sentence."""

import reprlib
from collections.abc import Callable, Sequence
from typing import TypeVar

from tokenloom.errors import TokenloomError

_SHORT = reprlib.Repr()
_SHORT.maxstring = 60
T = TypeVar("T")
_MOST_IDS = 12


def counted(count: int, noun: str) -> str:
    """Such as `1 row` or `1,200 rows`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def quoted(value: object) -> str:
    """A value from a file, short and with no control character that a terminal would obey."""
    return _SHORT.repr(value)


def listed(items: Sequence[T], spell: Callable[[T], str] = quoted, *, most: int = 3) -> str:
    """`'a', 'b', 'c' and 4 more`"""
    words = [spell(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def and_others(count: int, noun: str) -> str:
    """For a sentence about the first of `count` cases."""
    return f" (likewise {counted(count - 1, f'more {noun}')})" if count > 1 else ""


def id_list(ids: Sequence[int]) -> str:
    """`[1, 2, 3]`, cut short if it is long."""
    return f"[{', '.join(map(str, ids[:_MOST_IDS]))}{', ...' * (len(ids) > _MOST_IDS)}]"


def key(name: str) -> str:
    """One step of a JSON path."""
    return f".{name}" if name.isascii() and name.isidentifier() else f"[{quoted(name)}]"


def at_line(error: TokenloomError) -> str:
    """For a sentence that names the error's file in its own way."""
    return f" at line {error.location.line}" if error.location.line else ""
