"""What a reader had to overlook or supply to load a file that is malformed but has only one reading."""

import warnings
from collections.abc import Iterable
from typing import Literal

from tokenloom.errors import TokenloomWarning
from tokenloom.spec.record import Record


class Remark(Record, frozen=True):
    code: Literal["title-line", "extra-key", "custom-code", "missing-field"]
    path: str
    """Where in the file, as a JSON path."""
    message: str


def warn(remarks: Iterable[Remark], origin: str) -> None:
    for remark in remarks:
        # The frames above are `parse`, `read_spec`, `load` and then the user's.
        warnings.warn(f"{origin}: {remark.message}", TokenloomWarning, stacklevel=5)
