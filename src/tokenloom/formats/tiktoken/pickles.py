"""A pickled `tiktoken.Encoding`, such as nanochat's tokenizer.pkl.

The file's instructions are only listed, and those that build plain data are followed here. Nothing that the
file names is imported or called.
"""

import pickle
import pickletools
from typing import Any, NamedTuple

import msgspec

from tokenloom.errors import LoadError
from tokenloom.formats.fields import convert
from tokenloom.formats.registry import ReadRequest, ReadResult
from tokenloom.formats.tiktoken.table import Table, from_table
from tokenloom.formats.wrong_file import damaged
from tokenloom.wording import quoted

_ENCODING = "tiktoken.core.Encoding"
# Protocol 2 has no instruction for bytes, and spells them as calls of these.
_BYTES_FROM_TEXT, _EMPTY_BYTES = "_codecs.encode", "__builtin__.bytes"

_CONSTANTS = frozenset(
    {"BININT", "BININT1", "BININT2", "LONG1", "NONE"}
    | {"SHORT_BINBYTES", "BINBYTES", "BINBYTES8", "SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"}
)
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2}


class _Name(NamedTuple):
    dotted: str


class _Encoding(NamedTuple):
    state: object


def dump(table: Table) -> bytes:
    """What `pickle.load` turns into a `tiktoken.Encoding`."""
    state = pickle.dumps(msgspec.structs.asdict(table), protocol=3)
    header, body = state[:2], state[2:-1]
    new = pickle.GLOBAL + b"tiktoken.core\nEncoding\n" + pickle.EMPTY_TUPLE + pickle.NEWOBJ
    return header + new + body + pickle.BUILD + pickle.STOP


def read(request: ReadRequest) -> ReadResult:
    try:
        found = _follow(request.data)
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise damaged("pickle", ascii(str(error))[1:-1][:80]) from None
    if not isinstance(found, _Encoding):
        raise _foreign("holds plain data")
    if isinstance(found.state, str):
        raise LoadError(
            f"this pickle holds only the name of the encoding {quoted(found.state)}, and no vocabulary.",
            hint="Pass that encoding's .tiktoken file.",
        )
    return from_table(convert(found.state, Table, "$"))


def _follow(data: bytes) -> object:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[object, Any] = {}
    for opcode, argument, _ in pickletools.genops(data):
        name = opcode.name
        if name in _CONSTANTS:
            stack.append(argument)
        elif name in ("MEMOIZE", "BINPUT", "LONG_BINPUT"):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[argument])
        elif name == "MARK":
            marks.append(len(stack))
        elif name == "EMPTY_DICT":
            stack.append({})
        elif name in ("SETITEM", "SETITEMS"):
            items = _taken(stack, 2 if name == "SETITEM" else len(stack) - marks.pop())
            if not set(map(type, items[::2])) <= {str, bytes}:
                raise _foreign("holds other data")
            dict.update(stack[-1], zip(items[::2], items[1::2], strict=True))
        elif name in _TUPLE_SIZES:
            stack.append(_taken(stack, _TUPLE_SIZES[name]))
        elif name in ("GLOBAL", "STACK_GLOBAL"):
            stack.append(_named(str(argument).split(" ") if argument else _taken(stack, 2)))
        elif name in ("NEWOBJ", "REDUCE", "BUILD"):
            stack.append(_made(name, *_taken(stack, 2)))
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise _foreign(f"holds other data (instruction {name})")
    return stack.pop()


def _taken(stack: list[Any], count: int) -> list[Any]:
    return [stack.pop() for _ in range(count)][::-1]


def _named(parts: list[str]) -> _Name:
    dotted = ".".join(parts)
    if dotted not in (_ENCODING, _BYTES_FROM_TEXT, _EMPTY_BYTES):
        raise _foreign(f"names {quoted(dotted)}")
    return _Name(dotted)


def _made(instruction: str, target: object, argument: object) -> object:
    match instruction, target, argument:
        case "NEWOBJ", _Name(dotted), [] if dotted == _ENCODING:
            return _Encoding(None)
        case "BUILD", _Encoding(), state:
            return _Encoding(state)
        case "REDUCE", _Name(dotted), [] if dotted == _EMPTY_BYTES:
            return b""
        case "REDUCE", _Name(dotted), [str(text), "latin1"] if dotted == _BYTES_FROM_TEXT:
            return text.encode("latin-1")
    raise _foreign("asks for a call")


def _foreign(what: str) -> LoadError:
    return LoadError(
        f"this pickle {what}, and only a pickled tiktoken Encoding is read.",
        hint="Nothing in it was run. Save the tokenizer as tokenizer.json with the program that made it.",
    )
