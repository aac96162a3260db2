"""The small text and JSON files of a model folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from tokenloom.errors import LoadError
from tokenloom.formats import wrong_file
from tokenloom.formats.fields import FieldError, Object, convert


@contextmanager
def reading(origin: str) -> Iterator[None]:
    """Gives a wrong value the name of its file."""
    try:
        yield
    except FieldError as error:
        raise LoadError(f"{origin}: {error}. Correct the file there, or get a fresh copy.") from None


def text_of(data: bytes, origin: str) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError as error:
        raise LoadError(f"{origin}: {wrong_file.name_syntax_error(data, error, 0)}") from None


def lines_of(text: str) -> list[str]:
    """Unlike `splitlines`, this leaves a token such as U+2028 alone."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def object_of(data: bytes, origin: str) -> Object:
    """Python wrote these files, so Python's dialect reads them, with its `Infinity`."""
    if mistake := wrong_file.name_by_start(data):
        raise LoadError(f"{origin}: {mistake}")
    text = text_of(data, origin)
    try:
        value = json.loads(text)
        if "\\ud" in text or "\\uD" in text:
            json.dumps(value, ensure_ascii=False).encode()
    except UnicodeError:
        raise LoadError(f"{origin}: a string has half a surrogate pair. Correct the file.") from None
    except (ValueError, RecursionError) as error:
        raise LoadError(
            f"{origin}: the JSON is malformed or cut off ({error}). Correct it, or download it again."
        ) from None
    with reading(origin):
        return convert(value, dict, "$")
