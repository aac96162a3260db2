"""Typed values out of parsed JSON, with errors that carry a JSON path."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

import msgspec

from tokenloom.errors import LoadError, Location
from tokenloom.wording import quoted

T = TypeVar("T")
Object = dict[str, Any]
"""A JSON object."""

Id = Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)]
Char = Annotated[str, msgspec.Meta(min_length=1, max_length=1)]

_REQUIRED: Any = object()


class FieldError(Exception):
    """A wrong value. `reading` turns it into a LoadError."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{problem} at `{path}`")
        self.path = path


@contextmanager
def reading(origin: str) -> Iterator[None]:
    """Gives a wrong value, and any LoadError that names no file yet, the name of this one."""
    try:
        yield
    except FieldError as error:
        raise LoadError(
            f"{error}.",
            code="invalid-field",
            location=Location(origin, json_path=error.path),
            hint="Correct the file there, or get a fresh copy.",
        ) from None
    except LoadError as error:
        raise (error.at(origin) if error.location.file is None else error) from None


def problem_of(error: LoadError) -> str:
    """The cause without its JSON path, for a caller that shows the location apart."""
    ending = f" at `{error.location.json_path}`."
    return error.cause.removesuffix(ending) + "." * error.cause.endswith(ending)


def convert(value: object, kind: type[T] | Any, path: str) -> T:
    try:
        result: T = msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem, _, inner_path = str(error).partition(" - at `$")
        raise FieldError(path + inner_path.removesuffix("`"), problem[0].lower() + problem[1:200]) from None
    return result


def field(node: Object, name: str, kind: Any, path: str, default: Any = _REQUIRED) -> Any:
    if name in node:
        return convert(node[name], kind, f"{path}.{name}")
    if default is _REQUIRED:
        raise FieldError(path, f"object missing required field `{name}`")
    return default


def size(node: Object, name: str, path: str) -> int:
    """A length or a count: unsigned and of 64 bits, which is more than msgspec's constraints can say."""
    value: int = field(node, name, int, path)
    if not 0 <= value < 1 << 64:
        raise FieldError(f"{path}.{name}", f"expected `int` from 0 to 2**64 - 1, got {quoted(value)}")
    return value


def variant(value: object, names: tuple[str, ...], path: str) -> tuple[str, Any]:
    """The name and the content of an object with a single key, such as `{"Regex": "a+"}`."""
    if isinstance(value, dict) and len(value) == 1 and (name := next(iter(value))) in names:
        return name, value[name]
    raise FieldError(path, f"expected an object with the one key {' or '.join(names)}, got {quoted(value)}")
