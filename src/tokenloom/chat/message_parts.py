"""Reads the parts of a message's content, and its tool calls, as APIs and datasets give them."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeGuard

TEXT_PARTS = (None, "text", "input_text", "output_text")
REASONING_PARTS = ("thinking", "reasoning")

_TEXT_KEYS = ("text", "value", "content", "thinking", "reasoning", "refusal", "input")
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


def text_key(part: dict[str, Any]) -> str:
    """Where a part has its text. Empty if it has none, like an image."""
    if not _MEDIUM.search(str(part.get("type"))):
        for key in _TEXT_KEYS:
            if part.get(key) is not None:
                return key
    return ""


def function_of(entry: Any) -> dict[str, Any]:
    """The dict with the name, in a tool's schema or a call that may be wrapped as `{"function": ...}`."""
    if not isinstance(entry, dict):
        return {}
    inner = entry.get("function")
    return inner if isinstance(inner, dict) else entry


def parsed_object(text: str) -> dict[str, Any] | None:
    """None unless the text is a JSON object. APIs send an empty text for a call without arguments."""
    try:
        value = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
