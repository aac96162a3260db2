"""Reads the parts of a message's content, and its tool calls, as APIs and datasets give them."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeGuard

TEXT_PARTS = (None, "text", "input_text", "output_text")
REASONING_PARTS = ("thinking", "reasoning")
REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
CALL_FIELDS = frozenset({"tool_calls", "function_call"})

_TEXT_KEYS = ("text", "value", "content", "thinking", "reasoning", "refusal", "input")
_decode = json.JSONDecoder().raw_decode
_MEDIUM = re.compile("image|audio|video|file")


def is_parts(content: Any) -> TypeGuard[list[Any]]:
    """Whether it is a list of parts, and not other data that a tool has returned."""
    if not isinstance(content, (list, tuple)):
        return False
    for part in content:
        if not (("type" in part or "text" in part) if isinstance(part, dict) else isinstance(part, str)):
            return False
    return True


def is_data(content: Any, is_result: bool, is_known: Callable[[str], bool]) -> bool:
    """Whether content that is no text is no parts either. A tool's records may have a `type` or a `text`."""

    def is_part(part: Any) -> bool:
        if not isinstance(part, dict) or not isinstance(kind := part.get("type"), str):
            return isinstance(part, dict) and part.keys() == {"text"}
        is_medium = _MEDIUM.search(kind) is not None and (kind != "file" or "file" in part)
        return kind in TEXT_PARTS or is_medium or is_known(kind)

    return not is_parts(content) or (is_result and not all(map(is_part, content)))


def only_text(content: Any) -> str | None:
    """None unless it is a string, or parts of the usual form."""
    if type(content) is not list:
        return content if isinstance(content, str) else None
    texts = []
    for part in content:
        if (
            type(part) is not dict
            or part.get("type") != "text"
            or not isinstance(text := part.get("text"), str)
        ):
            return None
        texts.append(text)
    return "".join(texts)


def text_key(part: dict[str, Any]) -> str:
    """Where a part has its text. Empty if it has none, like an image."""
    if not _MEDIUM.search(str(part.get("type"))):
        for key in _TEXT_KEYS:
            if part.get(key) is not None:
                return key
    return ""


def calls_of(message: dict[str, Any]) -> list[Any]:
    """A message's tool calls, with the single `function_call` of OpenAI's older format."""
    calls = message.get("tool_calls") or message.get("function_call") or []
    return list(calls) if isinstance(calls, (list, tuple)) else [calls]


def function_of(entry: Any) -> dict[str, Any]:
    """The dict with the name, in a tool's schema or a call that may be wrapped as `{"function": ...}`."""
    if not isinstance(entry, dict):
        return {}
    inner = entry.get("function")
    return inner if isinstance(inner, dict) else entry


def parsed_object(text: str) -> dict[str, Any] | None:
    """None unless the text is a JSON object. APIs send an empty text for a call without arguments."""
    text = text.strip() or "{}"
    try:
        value, end = _decode(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) and end == len(text) else None
