"""The forms in which the same chat can be written, and the change from one to another."""

import functools
import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any

from tokenloom.chat.inputs import TemplateInput, normalized_role
from tokenloom.chat.message_parts import (
    CALL_FIELDS,
    REASONING_PARTS,
    TEXT_PARTS,
    calls_of,
    function_of,
    only_text,
    parsed_object,
    text_key,
)

SPELLINGS = {
    "system": ("system", "developer"),
    "user": ("user", "human"),
    "assistant": ("assistant", "model", "chatbot", "gpt", "chatgpt", "bot", "ai"),
    "tool": (
        "tool",
        "ipython",
        "function",
        "observation",
        "tool_response",
        "tool_results",
        "function_response",
    ),
}
USUAL_ROLE = {spelling: role for role, spellings in SPELLINGS.items() for spelling in spellings}

FORMS: dict[str, tuple[str, ...]] = {
    **{f"{role} role": spellings for role, spellings in SPELLINGS.items()},
    **{f"{role} content": ("string", "parts", "one part") for role in SPELLINGS},
    "tools": ("wrapped", "bare"),
    "calls": ("wrapped", "bare"),
    "arguments": ("object", "string"),
    "no content": ("empty", "absent", "null"),
}
"""Each aspect of a chat with its forms, the most usual first."""

Forms = Mapping[str, Sequence[str]]
"""The forms that are allowed. Any other becomes the first of them. A missing aspect stays as it is."""


def messages_in(forms: Forms, messages: list[dict[str, Any]], chat: TemplateInput) -> list[dict[str, Any]]:
    """The chat's messages with only allowed forms, as far as they can be changed without loss.

    A message that changes is a copy.
    """
    changed = []
    for message, spelled in zip(messages, chat.spelled_roles, strict=True):
        role_aspect, content_aspect = aspects_of(spelled)
        takes_text = spelled in forms.get(role_aspect, ()) and "string" in forms.get(content_aspect, ())
        content = message.get("content")
        text = only_text(content) if takes_text and CALL_FIELDS.isdisjoint(message) else None
        if text and text is content:
            changed.append(message)
        elif text and _chosen(forms, content_aspect, "parts") == "string":
            changed.append(message | {"content": text})
        else:
            other = message | {"role": _chosen(forms, role_aspect, spelled)}
            changed.append(_message_in(forms, other, content_aspect, chat.has_data(message)))
    return changed


def _message_in(forms: Forms, message: dict[str, Any], content_aspect: str, has_data: bool) -> dict[str, Any]:
    calls = calls_of(message)
    for field in CALL_FIELDS:
        message.pop(field, None)
    if calls:
        message["tool_calls"] = [_call_in(forms, call) for call in calls]
    if has_data:
        message["content"] = json.dumps(message["content"], ensure_ascii=False)
    if message.get("content") in (None, "", []):
        present = "empty" if "content" in message else "absent"
        form = _chosen(forms, "no content", present) if calls else "empty"
        if form == "absent":
            return {key: value for key, value in message.items() if key != "content"}
        # A null was taken out on the way here, so it is the nearest to what the caller gave.
        if form == "null" or (calls and present == "absent" and "null" in forms.get("no content", ())):
            return message | {"content": None}
        message["content"] = ""
    return message | _content_in(forms, content_aspect, message["content"])


@functools.lru_cache(maxsize=64)
def aspects_of(spelled_role: str) -> tuple[str, str]:
    """Those of a message's role and of its content."""
    role = USUAL_ROLE.get(normalized_role(spelled_role), "")
    return f"{role} role", f"{role or 'user'} content"


def tool_in(forms: Forms, tool: dict[str, Any], aspect: str = "tools") -> dict[str, Any]:
    """A tool's schema, or a call, in an allowed form."""
    function = function_of(tool)
    if "name" not in function:
        return tool
    is_wrapped = _chosen(forms, aspect, "bare" if function is tool else "wrapped") == "wrapped"
    if is_wrapped and function is not tool:
        return tool if "type" in tool else {"type": "function", **tool}
    outside = {"id": tool["id"]} if "id" in tool else {}
    if not is_wrapped:
        return outside | function
    inside = {key: value for key, value in tool.items() if key not in ("id", "type")}
    return outside | {"type": "function", "function": inside}


def with_call_ids(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Numbers the calls that have no id, and gives each result the id and the name of its call."""
    changed, waiting, numbers = [], dict[str, Any](), itertools.count(1)
    for message in messages:
        if (calls := calls_of(message)) and all(isinstance(call, dict) for call in calls):
            # Some templates insist on nine letters and digits.
            calls = [call | {"id": call.get("id") or f"call{next(numbers):05}"} for call in calls]
            waiting = {str(call["id"]): function_of(call).get("name") for call in calls}
            message = message | {"tool_calls": calls}
        elif waiting and USUAL_ROLE.get(normalized_role(str(message["role"]))) == "tool":
            id = str(message.get("tool_call_id") or next(iter(waiting)))
            if name := waiting.pop(id, None):
                message = {"tool_call_id": id, "name": name} | message
        changed.append(message)
    return changed


def _chosen(forms: Forms, aspect: str, present: str) -> str:
    allowed = forms.get(aspect)
    return allowed[0] if allowed and present not in allowed else present


def _call_in(forms: Forms, call: Any) -> Any:
    function = function_of(call)
    if "name" not in function:
        return call
    arguments: Any = {} if function.get("arguments") is None else function["arguments"]
    is_string = isinstance(arguments, str)
    if _chosen(forms, "arguments", "string" if is_string else "object") == "string":
        arguments = arguments if is_string else json.dumps(arguments, ensure_ascii=False)
    elif is_string and (parsed := parsed_object(arguments)) is not None:
        arguments = parsed
    changed = function | {"arguments": arguments}
    return tool_in(forms, changed if function is call else call | {"function": changed}, "calls")


def _content_in(forms: Forms, aspect: str, content: Any) -> dict[str, Any]:
    """The message's fields that take the place of the content."""
    if isinstance(content, str):
        return {"content": content if _chosen(forms, aspect, "string") == "string" else [_text_part(content)]}
    parts, texts, thoughts = list(map(_usual_part, content)), [], []
    for part in parts:
        if (kind := part.get("type")) == "text" and isinstance(text := part.get("text"), str):
            texts.append(text)
        elif kind in REASONING_PARTS and isinstance(text := part.get(text_key(part)), str):
            thoughts.append(text)
    form = _chosen(forms, aspect, "parts")
    if form == "parts" or len(texts) + len(thoughts) < len(parts):
        return {"content": parts}
    joined = "".join(texts) if form == "string" else [_text_part("".join(texts))]
    return {"content": joined} | ({"reasoning_content": "".join(thoughts)} if thoughts else {})


def _usual_part(part: Any) -> dict[str, Any]:
    if isinstance(part, str):
        return _text_part(part)
    key = part.get("type") in TEXT_PARTS and text_key(part)
    return _text_part(part[key]) if key else dict(part)


def _text_part(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
