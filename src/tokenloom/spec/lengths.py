"""Truncation and padding, as a file stores them and as a call passes them."""

from typing import Literal

from tokenloom.pickling import exported
from tokenloom.spec.record import Record

Direction = Literal["left", "right"]
Strategy = Literal["longest_first", "only_first", "only_second"]


@exported
class Truncation(Record, frozen=True):
    """Keep at most `max_length` tokens, the template's included.

    What is cut off is in `Encoding.overflowing`, as windows that overlap by `stride` tokens. `strategy` says
    which text of a pair gives way, and `direction` which end of it.
    """

    max_length: int
    stride: int = 0
    strategy: Strategy = "longest_first"
    direction: Direction = "right"


@exported
class Padding(Record, frozen=True):
    """Fill rows up to `length`, or to the longest row of the batch, rounded up to `multiple_of`.

    `id` defaults to the tokenizer's own padding token.
    """

    length: int | None = None
    multiple_of: int | None = None
    direction: Direction = "right"
    id: int | None = None


class StoredPadding(Record, frozen=True):
    """A file's padding, which also spells out the token and its type id."""

    length: int | None
    multiple_of: int | None
    direction: Direction
    id: int
    type_id: int
    token: str
