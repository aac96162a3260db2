"""Checks of the numbers that callers pass."""

import operator
from typing import Any

from tokenloom.errors import TokenloomError


def whole_number(
    name: str, value: Any, least: int, most: int | None = None, error: type[TokenloomError] = TokenloomError
) -> int:
    """`value` as an int within the bounds, or else an `error` that names the argument."""
    try:
        number = operator.index(value)
    except TypeError:  # An array has `__index__` too, whatever it holds.
        number = None
    if number is None or isinstance(value, bool):
        raise error(f"{name} must be a whole number, not {value!r:.40}.")
    if number < least or (most is not None and number > most):
        bounds = f"at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise error(f"{name} must be {bounds}, not {number:,}.")
    return number
