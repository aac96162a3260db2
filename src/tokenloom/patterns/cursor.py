"""A place in a pattern's text, the flags in force there, and the errors that point at it."""

import re

from tokenloom import limits
from tokenloom.errors import LoadError

_EXCERPT = 30


def invalid(pattern: str, position: int, cause: str) -> LoadError:
    return LoadError(f"{_locate(pattern, position)} is not valid: {cause}.", code="bad-pattern")


def unsupported(pattern: str, position: int | None, what: str) -> LoadError:
    return LoadError(
        f"{_locate(pattern, position)} uses {what}, which tokenloom cannot run exactly.",
        code="unsupported-pattern",
        hint="Write the pattern without it.",
    )


def too_large(pattern: str, what: str) -> LoadError:
    return LoadError(
        f"The pattern that begins {pattern[:_EXCERPT]!r} is too large: it has {what}.",
        code="pattern-too-large",
        hint="Simplify it, or spread it over several steps.",
    )


def _locate(pattern: str, position: int | None) -> str:
    if position is None:
        return f"The regular expression that begins {pattern[:_EXCERPT]!r}"
    start, end = max(position - _EXCERPT, 0), position + _EXCERPT
    excerpt = "…" * (start > 0) + pattern[start:end] + "…" * (end < len(pattern))
    return f"The regular expression {excerpt!r}, at position {position},"


class Cursor:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.position = 0
        self.flags: frozenset[str] = frozenset()
        self.range_count = 0

    def peek(self) -> str:
        """The next character, or "" at the end."""
        return self.pattern[self.position : self.position + 1]

    def sees(self, text: str | tuple[str, ...]) -> bool:
        return self.pattern.startswith(text, self.position)

    def skip(self, text: str) -> bool:
        seen = self.pattern.startswith(text, self.position)
        if seen:
            self.position += len(text)
        return seen

    def take(self, inside: str) -> str:
        char = self.peek()
        if not char:
            raise self.invalid(f"it ends inside {inside}")
        self.position += 1
        return char

    def read(self, form: str) -> re.Match[str] | None:
        """Move past the text here if it has this form, given in the syntax of `re`."""
        found = re.compile(form).match(self.pattern, self.position)
        if found:
            self.position = found.end()
        return found

    def count_ranges(self, count: int) -> None:
        """Two characters such as `\\W` stand for hundreds of ranges, so length alone bounds too little."""
        self.range_count += count
        if self.range_count > limits.MAX_PATTERN_RANGES:
            raise self.too_large(f"classes with more than {limits.MAX_PATTERN_RANGES:,} ranges in all")

    def too_large(self, what: str) -> LoadError:
        return too_large(self.pattern, what)

    def invalid(self, cause: str, position: int | None = None) -> LoadError:
        return invalid(self.pattern, self.position if position is None else position, cause)

    def unsupported(self, what: str, position: int | None = None) -> LoadError:
        return unsupported(self.pattern, self.position if position is None else position, what)
