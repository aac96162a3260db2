"""What a .tiktoken file does not say, and the caller can."""

from collections.abc import Mapping
from typing import NamedTuple

from tokenloom.errors import LoadError


class TiktokenOptions(NamedTuple):
    """The arguments of `load` that only a .tiktoken file takes."""

    pattern: str | None = None
    """A regular expression, or the name of a known encoding."""
    special_tokens: Mapping[str, int] | None = None


NO_OPTIONS = TiktokenOptions()


def checked(pattern: object, tokens: object) -> TiktokenOptions:
    """The `pattern` and `special_tokens` of `load`, if they have the right types."""
    if not (pattern is None or (pattern and _is_text(pattern))):
        raise LoadError(f"pattern must be a regular expression or an encoding's name, not {pattern!r:.60}.")
    is_table = isinstance(tokens, Mapping) and all(
        _is_text(t) and type(id) is int for t, id in tokens.items()
    )
    if not (tokens is None or is_table):
        raise LoadError(f"special_tokens must be like {{'<|endoftext|>': 50256}}, not {tokens!r:.60}.")
    return TiktokenOptions(pattern, tokens)  # type: ignore[arg-type]


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not any("\ud800" <= char <= "\udfff" for char in value)
