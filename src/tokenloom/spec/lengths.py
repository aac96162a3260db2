"""Truncation and padding, as a file stores them and as a call passes them."""

from typing import Literal

from tokenloom.pickling import exported
from tokenloom.spec.record import Record

Direction = Literal["left", "right"]
Strategy = Literal["longest_first", "only_first", "only_second"]


@exported
class Truncation(Record, frozen=True):
    """How to shorten a row. What is cut off is in `Encoding.overflowing`.

    Examples:
        >>> keep_last = tokenloom.Truncation(1, direction="left")
        >>> tokenloom.load("example").encode("Hello world", truncation=keep_last).tokens
        ['Ġworld']
    """

    max_length: int
    """The most tokens of a row, the template's included."""
    stride: int = 0
    """By how many tokens the overflow windows overlap."""
    strategy: Strategy = "longest_first"
    """Which text of a pair is shortened: `"longest_first"`, `"only_first"` or `"only_second"`."""
    direction: Direction = "right"
    """Which end is cut off: `"left"` or `"right"`."""


@exported
class Padding(Record, frozen=True):
    """How to make rows equally long.

    Examples:
        >>> tokenloom.load("example").encode("Hello", padding=tokenloom.Padding(3)).attention_mask
        [1, 0, 0]
    """

    length: int | None = None
    """None is the longest row of the batch. A longer row stays as it is."""
    multiple_of: int | None = None
    """The length is rounded up to a multiple of this."""
    direction: Direction = "right"
    """The side that the padding goes on: `"left"` or `"right"`."""
    id: int | None = None
    """None is the tokenizer's own padding token."""


class StoredPadding(Record, frozen=True):
    """A file's padding, which also spells out the token and its type id."""

    length: int | None
    multiple_of: int | None
    direction: Direction
    id: int
    type_id: int
    token: str
