"""Ids as callers bring them (lists, iterators, encodings, arrays, tensors), checked and made plain."""

import operator
from collections.abc import Iterable
from typing import Any, Protocol, SupportsIndex

from tokenloom.errors import DecodeError, Hint

ID_LIMIT = 1 << 32


class HasIds(Protocol):
    @property
    def ids(self) -> Iterable[SupportsIndex]: ...


Ids = Iterable[SupportsIndex] | HasIds


def as_sequence(ids: Any, about_rows: str | None = None) -> Any:
    """Something that can be read twice, and that the kernel reads in place if it can. Nothing is checked.

    `about_rows` is the hint for a caller who brings rows of ids.
    """
    if isinstance(ids, list | tuple):
        return ids
    if hasattr(ids, "ids"):
        return as_sequence(ids.ids, about_rows)
    if getattr(ids, "ndim", 1) != 1:
        cause = f"ids must have one dimension, but their shape is {tuple(ids.shape)}."
        raise DecodeError(cause, hint=about_rows if ids.ndim else "Use a list for a single id.")
    if isinstance(ids, memoryview) or hasattr(ids, "__array_interface__"):
        return ids
    if hasattr(ids, "tolist"):
        return ids.tolist()
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise DecodeError(f"ids must be a sequence of integers, such as [1, 2], not {type(ids).__name__}.")
    return list(ids)


def checked_ids(
    ids: Any, *, skip_invalid: bool | None = None, first_position: int = 0, about_rows: str | None = None
) -> list[int]:
    """Takes the result of `as_sequence`. `skip_invalid` is None for a call that has no such option."""
    values = ids.tolist() if hasattr(ids, "tolist") else ids
    try:
        numbers = list(map(operator.index, values))
    except TypeError:
        numbers = [_integer(value, at, about_rows) for at, value in enumerate(values, first_position)]
    valid = [number for number in numbers if 0 <= number < ID_LIMIT]
    if len(valid) < len(numbers) and not skip_invalid:
        hint = Hint("Pass {option} to leave such ids out.", "skip_invalid=True")
        for position, number in enumerate(numbers, first_position):
            checked_id(number, position, hint=None if skip_invalid is None else hint)
    return valid


def checked_id(value: Any, position: int | None = None, *, hint: Hint | None = None) -> int:
    number = _integer(value, position)
    if not 0 <= number < ID_LIMIT:
        # Python refuses to print very long integers.
        shown = number if number.bit_length() <= 128 else f"of {number.bit_length()} bits"
        cause = f"Id {shown}{_at(position)} is invalid: ids run from 0 to {ID_LIMIT - 1}."
        raise DecodeError(cause, code="id-out-of-range", hint=hint)
    return number


def _integer(value: Any, position: int | None, about_rows: str | None = None) -> int:
    try:
        return operator.index(value)
    except TypeError:
        cause = f"The id{_at(position)} must be an integer, not {type(value).__name__}."
        hint = about_rows if isinstance(value, list | tuple) else None
        raise DecodeError(cause, code="not-an-id", hint=hint) from None


def _at(position: int | None) -> str:
    return "" if position is None else f" at position {position}"
