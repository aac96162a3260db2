"""The small text and JSON files of a model folder."""

import json

from tokenloom.errors import LoadError, Location
from tokenloom.formats import wrong_file
from tokenloom.formats.fields import Object, convert, reading
from tokenloom.formats.folders import File


def text_of(data: bytes, origin: str) -> str:
    """UTF-8, 16 or 32, with or without a byte order mark."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError as error:
        raise wrong_file.syntax_error(data, error, 0).at(origin) from None


def lines_of(text: str) -> list[str]:
    """Unlike `splitlines`, this leaves a token such as U+2028 alone."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def object_of(data: bytes, origin: str) -> Object:
    """Python wrote these files, so Python's dialect reads them, with its `Infinity`."""
    with reading(origin):
        wrong_file.check_start(data)
        text = text_of(data, origin)
        try:
            value = json.loads(text)
            if "\\ud" in text or "\\uD" in text:
                json.dumps(value, ensure_ascii=False).encode()
        except UnicodeError:
            raise LoadError("a string has half a surrogate pair.", hint="Correct the file.") from None
        except (ValueError, RecursionError) as error:
            line, problem = None, str(error)
            if isinstance(error, json.JSONDecodeError):
                line, problem = error.lineno, f"{error.msg}: column {error.colno}"
            raise LoadError(
                f"the JSON is malformed or cut off ({problem}).",
                location=Location(line=line),
                hint="Correct it, or download it again.",
            ) from None
        return convert(value, dict, "$")


def object_in(file: File) -> Object:
    return object_of(file.read(), file.origin)


def json_bytes(document: object) -> bytes:
    """As transformers writes these files."""
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()
