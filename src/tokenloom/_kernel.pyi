import enum
from collections.abc import Iterable
from typing import Any

from typing_extensions import Buffer

ID_BOUND: int

class Malformed(Exception):
    """Its arguments are the rest of a JSON path and the problem there."""

class Refusal(Exception):
    """Its arguments are a cause, the index of the text or row, and a position in the text or None."""

class SpellingAction(enum.Enum):
    REPLACE = 0
    PREPEND = 1
    UNGLUE_OR_PREPEND = 2
    READ_BYTE = 3
    DECLINE_BYTE = 4
    MAP_BYTES = 5

class DecodeTable:
    def __init__(
        self, vocabulary: Vocabulary, rules: list[Any], added: dict[int, Any], special: Iterable[str], /
    ) -> None: ...
    def decode(self, ids: object, skip_special_tokens: bool, /) -> str | None: ...

class Vocabulary:
    @staticmethod
    def from_object(json: Buffer, /) -> Vocabulary: ...
    @staticmethod
    def from_scored(json: Buffer, /) -> Vocabulary: ...
    def __len__(self) -> int: ...
    @property
    def id_bound(self) -> int: ...
    @property
    def shares_ids(self) -> bool: ...
    def id_of(self, token: str, /) -> int | None: ...
    def token_of(self, id: int, /) -> str | None: ...
    def to_dict(self) -> dict[str, int]: ...
