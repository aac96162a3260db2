"""What a reader had to overlook or supply to load a file that is malformed but has only one reading."""

from collections.abc import Iterable
from typing import Literal

from tokenloom import errors
from tokenloom.spec.record import Record


class LoadWarning(Record, frozen=True):
    code: Literal["title-line", "extra-key", "custom-code", "missing-field", "guessed"]
    path: str
    """Where in the file, as a JSON path."""
    message: str


def warn(warnings: Iterable[LoadWarning], origin: str) -> None:
    for warning in warnings:
        errors.warn(f"{origin}: {warning.message}")
