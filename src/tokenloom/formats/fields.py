"""Typed values out of parsed JSON, with errors that carry a JSON path."""

import reprlib
from typing import Annotated, Any, TypeVar

import msgspec

T = TypeVar("T")
Object = dict[str, Any]

Id = Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)]
Char = Annotated[str, msgspec.Meta(min_length=1, max_length=1)]

_REQUIRED: Any = object()
_SHORT = reprlib.Repr()
_SHORT.maxstring = 60


class FieldError(Exception):
    """A wrong value. The reader that knows the file's name turns it into a LoadError."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{problem} at `{path}`")


def quoted(value: object) -> str:
    """A value from a file, short and with no control character that a terminal would obey."""
    return _SHORT.repr(value)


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
