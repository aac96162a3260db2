"""What a caller can ask of any trainer."""

import re
from collections.abc import Callable
from typing import TypedDict

from tokenloom.arguments import whole_number
from tokenloom.data import Format
from tokenloom.errors import TokenloomError
from tokenloom.spec.record import Record

_LEAST_MEMORY = 10_000

OnProgress = Callable[[str, int, int | None], None]
"""Gets the name of a phase, how much of it is done, and how much there is if that is known."""


class CorpusOptions(TypedDict, total=False):
    """The keywords that `train`, `extend` and `prune` share. `train` describes them."""

    input_format: Format | None
    field: str | None
    min_frequency: int
    memory_limit: int | str | None
    threads: int | None
    progress: bool | OnProgress


class Options(Record, frozen=True):
    """What the trainers are told, once it is checked."""

    threads: int
    progress: OnProgress
    min_frequency: int = 1
    max_token_length: int | None = None
    max_alphabet: int | None = None
    memory_limit: int | None = None


def byte_count(name: str, value: object) -> int:
    """From a number, or from a text such as `500M`, `2 GB` or `1.5GiB`."""
    if isinstance(value, str):
        found = re.fullmatch(r"\s*(\d{1,20}(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", value.lower(), re.ASCII)
        if not found:
            raise TokenloomError(f"{name} must be a size such as 500MB or 2GiB, not {value!r:.40}.")
        value = round(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))
    return min(whole_number(name, value, _LEAST_MEMORY), 1 << 62)
