"""What a reader had to overlook, supply or guess in order to load a file."""

from collections.abc import Iterable
from typing import Literal

from tokenloom import errors
from tokenloom.errors import Location, TokenloomWarning

Code = Literal["title-line", "extra-key", "custom-code", "missing-field", "guessed"]


def load_warning(code: Code, json_path: str, cause: str, hint: str | None = None) -> TokenloomWarning:
    """A warning that does not yet name its file."""
    return TokenloomWarning(cause, code=code, location=Location(json_path=json_path), hint=hint)


def guessed(cause: str, detail: str = "") -> TokenloomWarning:
    """The files leave something open that ids depend on."""
    hint = f"{detail} Use the model's tokenizer.json if it has one."
    return load_warning("guessed", "$", cause, hint.lstrip())


def warn(warnings: Iterable[TokenloomWarning], origin: str) -> None:
    """Gives each warning, with the name of its file."""
    for warning in warnings:
        errors.warn(warning.at(origin))
