"""A Python function as a tool: the JSON schema that transformers makes of its hints and its docstring."""

import enum
import inspect
import json
import re
import types
import typing
from collections.abc import Callable, Sequence
from typing import Any

from tokenloom.errors import ChatError

_TYPE_NAMES: dict[object, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
    list: "array",
    tuple: "array",
    dict: "object",
}
_HEADING = re.compile(r"(Args|Returns|Raises):")
_ENTRY = re.compile(r"([ \t]*)(\w+)[ \t]*(?:\([^()]*\))?:(.*)")
_CHOICES = re.compile(r"\(choices:(.*)\)$", re.IGNORECASE)


def schema_of(function: Callable[..., Any]) -> dict[str, Any]:
    try:
        return {"type": "function", "function": _described(function)}
    except (NameError, TypeError, ValueError) as error:
        raise ChatError(
            f"The function {function.__name__} cannot be a tool: {error}. Mend it, or pass a JSON schema."
        ) from None


def _described(function: Callable[..., Any]) -> dict[str, Any]:
    if not (docstring := inspect.getdoc(function)):
        raise ValueError("it has no docstring")
    summary, *rest = _HEADING.split(docstring)
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    descriptions, hints = _entries(sections.get("Args", "")), typing.get_type_hints(function)
    properties, required = {}, []
    for index, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if name not in hints:
            if index == 0 and name in ("self", "cls"):
                continue
            raise ValueError(f"{name} has no type hint")
        if name not in descriptions:
            raise ValueError(f"its docstring does not describe {name} under 'Args:'")
        properties[name] = _property(hints[name], descriptions[name])
        if parameter.default is parameter.empty:
            required.append(name)
    parameters = {"type": "object", "properties": properties} | ({"required": required} if required else {})
    described = {"name": function.__name__, "description": summary.strip(), "parameters": parameters}
    try:
        returned = _of_hint(hints["return"])
    except (KeyError, TypeError):
        return described
    if "Returns" in sections:
        returned["description"] = sections["Returns"].strip()
    return described | {"return": returned}


def _entries(section: str) -> dict[str, str]:
    """`name (type): words`, which go on over the lines that are indented further."""
    lines: dict[str, list[str]] = {}
    words: list[str] = []
    indent = None
    for line in section.splitlines():
        entry = _ENTRY.fullmatch(line)
        if entry and (indent is None or len(entry[1]) <= indent):
            indent = len(entry[1])
            words = lines[entry[2]] = [entry[3].strip()]
        else:
            words.append(line.strip())
    return {name: " ".join(filter(None, words)) for name, words in lines.items()}


def _property(hint: Any, description: str) -> dict[str, Any]:
    schema = _of_hint(hint)
    if choices := _CHOICES.search(description):
        schema["enum"] = [item.strip() if isinstance(item, str) else item for item in json.loads(choices[1])]
        description = description[: choices.start()].strip()
    return schema | {"description": description}


def _of_hint(hint: Any) -> dict[str, Any]:
    origin, members = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint is Any:
        return {}
    if isinstance(hint, enum.EnumType):
        return _one_of([member.value for member in typing.cast("type[enum.Enum]", hint)])
    if origin is typing.Literal:
        return _one_of(members)
    if origin in (typing.Union, types.UnionType):
        nullable = {"nullable": True} if type(None) in members else {}
        return _any_of([_of_hint(member) for member in members if member is not type(None)]) | nullable
    if origin not in _TYPE_NAMES:
        raise TypeError(f"JSON has no type for {hint!r}")
    schema: dict[str, Any] = {"type": _TYPE_NAMES[origin]}
    if members and origin is list:
        schema["items"] = _of_hint(members[0])
    elif members and origin is tuple:
        schema["prefixItems"] = list(map(_of_hint, members))
    elif members:
        schema["additionalProperties"] = _of_hint(members[-1])
    return schema


def _one_of(values: Sequence[Any]) -> dict[str, Any]:
    names = list(dict.fromkeys(_of_hint(type(value))["type"] for value in values))
    return {"type": names[0] if len(names) == 1 else names, "enum": list(values)}


def _any_of(schemas: list[dict[str, Any]]) -> dict[str, Any]:
    if len(schemas) == 1:
        return schemas[0]
    if any(list(schema) != ["type"] for schema in schemas):
        return {"anyOf": schemas}
    names = sorted({schema["type"] for schema in schemas})
    return {"type": names[0] if len(names) == 1 else names}
