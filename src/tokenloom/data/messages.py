"""Messages and tools as datasets spell them, to the shape of OpenAI and transformers.

What a particular template reads is not decided here: `chat` fits that shape to the template.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from tokenloom.errors import ChatError, Hint

Message = dict[str, Any]

_USUAL_ROLES = ("system", "developer", "user", "assistant", "tool")
_ROLES = {
    **{role: role for role in (*_USUAL_ROLES, "function_call")},
    **dict.fromkeys(("human", "prompter"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "bot", "model"), "assistant"),
    **dict.fromkeys(("observation", "function", "function_response", "tool_response"), "tool"),
    "tool_call": "function_call",
}
_PART_KINDS = {
    **dict.fromkeys(("text", "input_text", "output_text"), "text"),
    **dict.fromkeys(("reasoning", "thinking"), "reasoning"),
    **dict.fromkeys(("tool_call", "tool_use", "function_call"), "call"),
}
_THOUGHT = re.compile(r"\s*<think>(.*?)</think>", re.DOTALL)
_CALL_TAGS = re.compile(r"\s*(?:</?tool_call>\s*)*")
_TRANSCRIPT_TURN = re.compile(r"(?:^\s*|\n\n)(Human|Assistant): ?")


def bad_row(cause: str, hint: Hint | str | None = None) -> ChatError:
    return ChatError(cause, code="bad-row", hint=hint)


def decoded(value: Any, kind: type | tuple[type, ...], where: str) -> Any:
    """A list or an object, which a table may keep as JSON text: CSV has no lists, and tools vary in shape."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise bad_row(f"{where} is a string that is not JSON: {value!r:.60}.") from None
    value = plain(value)
    if value is not None and not isinstance(value, kind):
        raise bad_row(f"expected {'an object' if kind is dict else 'a list'} in {where}, got {value!r:.60}.")
    return value


def plain(value: Any) -> Any:
    """pandas gives arrays for lists, and NaN for an empty cell."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float) and value != value:
        return None
    return list(value) if isinstance(value, tuple) else value


def text_of(value: Any, where: str) -> str:
    """A cell or a part that has to be text. Tables turn answers such as `42` into numbers."""
    if isinstance(value, int | float):
        return json.dumps(value)
    if not isinstance(value, str):
        raise bad_row(f"expected text in {where}, got {value!r:.60}.")
    return value


def is_usual(item: Any) -> bool:
    """Whether it is a usual role with a text and nothing else, which needs no change."""
    is_pair = type(item) is dict and len(item) == 2
    return is_pair and item.get("role") in _USUAL_ROLES and type(item.get("content")) is str


def read_messages(items: list[Any], where: str, keys: Mapping[str, str]) -> list[Message]:
    """`keys` may say what a message calls its `role` and `content`."""
    messages: list[Message] = []
    for index, item in enumerate(items):
        if is_usual(item):
            messages.append(item)
        else:
            _add(messages, item, f"{where}[{index}]", keys)
    return messages


def read_transcript(text: str) -> list[Message] | None:
    """The turns of a text that starts with `Human:`, as in Anthropic's hh-rlhf. None for another text."""
    before, *turns = _TRANSCRIPT_TURN.split(text)
    if before or turns[:1] != ["Human"] or turns[-2] != "Assistant":
        return None
    pairs = zip(turns[::2], turns[1::2], strict=True)
    return [{"role": _ROLES[speaker.lower()], "content": content} for speaker, content in pairs]


def read_tools(value: Any, where: str, wraps: bool) -> list[Any] | None:
    """With `wraps`, the bare schema of a function gets OpenAI's wrapper."""
    found = decoded(value, (list, dict), where) or []
    tools = [found] if isinstance(found, dict) else found
    tools = [decoded(tool, dict, f"a tool of {where}") if isinstance(tool, str) else tool for tool in tools]
    return [
        {"type": "function", "function": {key: item for key, item in tool.items() if key != "type"}}
        if wraps and isinstance(tool, dict) and "name" in tool
        else tool
        for tool in tools
    ] or None


def has_filler(items: Any) -> bool:
    """Whether messages show that a table gave each object the keys of all others, with nulls."""
    return isinstance(items, list) and any(
        isinstance(item, dict) and item.get("tool_calls", ()) is None and item.get("role") == "user"
        for item in items
    )


def without_nulls(value: Any) -> Any:
    """A copy in which no object, however deep, has a null."""
    if isinstance(value := plain(value), dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def _add(messages: list[Message], item: Any, where: str, keys: Mapping[str, str]) -> None:
    if not isinstance(item, Mapping):
        raise bad_row(f"{where} must be a dict with a role and content, not {type(item).__name__}.")
    rest = {key: plain(value) for key, value in item.items() if value is not None}
    role = _pop(rest, keys.get("role"), "role", "from")
    if not isinstance(role, str):
        option = Hint("If another holds it, give that as `role` in {option}.", "`columns`")
        raise bad_row(f"{where} has no 'role'. Its keys are {list(item)!r:.100}.", option)
    content = _pop(rest, keys.get("content"), "content", "value")
    if content is None and item.keys() <= {"from", "value"}:
        raise bad_row(f"{where} has no 'value'.")
    message: Message = {"role": _ROLES.get(role.strip().lower(), role), "content": content, **rest}
    if isinstance(content, int | float):
        message["content"] = text_of(content, where)
    if isinstance(calls := message.get("tool_calls"), str):
        message["tool_calls"] = decoded(calls or None, list, f"{where}.tool_calls") or []
    if legacy := message.pop("function_call", None):
        _add_calls(message, legacy, where)
    if message["role"] == "function_call":
        _read_call_turn(message, where)
        if messages and _goes_on(messages[-1], message):
            messages[-1] = dict(messages[-1])
            return _add_calls(messages[-1], message["tool_calls"], where)
    elif isinstance(content, list):
        results = [part for part in content if role == "user" and _is_result(part)]
        messages.extend(map(_result, results))
        if results and len(results) == len(content):
            return None
        _read_parts(message, [part for part in content if part not in results], where)
    if message["content"] is None and "content" not in item:
        del message["content"]  # The renderer then looks for text under another key.
    return messages.append(message)


def _goes_on(earlier: Message, call: Message) -> bool:
    """An answer and the calls that follow it are one message, if their weights and other keys agree."""
    keys = (earlier.keys() | call.keys()) - {"content", "reasoning_content", "tool_calls"}
    has_text = call["content"] or "reasoning_content" in call
    return not has_text and all(earlier.get(key) == call.get(key) for key in keys)


def _pop(found: dict[str, Any], *keys: str | None) -> Any:
    return next((found.pop(key) for key in keys if key in found), None)


def _read_call_turn(message: Message, where: str) -> None:
    """ShareGPT's `function_call`: JSON, perhaps after a thought or inside `<tool_call>` tags."""
    value = message["content"]
    message.update(role="assistant", content="")
    if not isinstance(value, str):
        return _add_calls(message, value, where)
    position = 0
    if thought := _THOUGHT.match(value):
        message["reasoning_content"], position = thought[1].strip("\n"), thought.end()
    if not value[position:].lstrip().startswith(("{", "[")) and "<tool_call>" in value[position:]:
        start = value.index("<tool_call>", position)
        message["content"], position = value[position:start].strip(), start
    calls = []
    while (tags := _CALL_TAGS.match(value, position)) and tags.end() < len(value):
        try:
            call, position = json.JSONDecoder().raw_decode(value, tags.end())
        except (ValueError, RecursionError):
            raise bad_row(f"{where} is a function call that is not JSON: {value!r:.60}.") from None
        calls += call if isinstance(call, list) else [call]
    return _add_calls(message, calls or value, where)


def _add_calls(message: Message, value: Any, where: str) -> None:
    calls = decoded(value, (list, dict), f"the call of {where}")
    added = [_call(call, where) for call in (calls if isinstance(calls, list) else [calls])]
    message["tool_calls"] = [*message.get("tool_calls", ()), *added]


def _call(call: Any, where: str) -> dict[str, Any]:
    if isinstance(call, dict) and isinstance(call.get("function"), dict):
        return call | {"type": "function"}
    if not isinstance(call, dict) or not isinstance(call.get("name"), str):
        raise bad_row(f"expected a call with a 'name' and 'arguments' in {where}, got {call!r:.60}.")
    rest = {key: value for key, value in call.items() if value is not None and key != "type"}
    function = {"name": rest.pop("name"), "arguments": _pop(rest, "arguments", "parameters", "input", "args")}
    if function["arguments"] is None:
        if unknown := sorted(rest.keys() - {"id"}):
            raise bad_row(f"the call in {where} has {unknown[0]!r:.40}, but no 'arguments'.")
        function["arguments"] = {}
    return rest | {"type": "function", "function": function}


def _read_parts(message: Message, parts: list[Any], where: str) -> None:
    """Reasoning and calls move to their own fields. Parts in a spelling that templates read stay parts."""
    kept, is_respelled = [], False
    for part in parts:
        if not isinstance(part, dict) or "type" not in part:
            kept.append(part)
            continue
        part = {key: value for key, value in part.items() if value is not None}
        name = str(part.get("type"))
        kind = _PART_KINDS.get(name)
        if kind is None or (name in ("text", "thinking") and isinstance(part.get(name), str)):
            kept.append(part)
            continue
        is_respelled = True
        value = next((part[key] for key in ("value", name, "text", "content") if key in part), part)
        if kind == "call":
            _add_calls(message, value, where)
        elif kind == "reasoning":
            message["reasoning_content"] = message.get("reasoning_content", "") + _joined(value, where)
        else:
            kept.append({"type": "text", "text": text_of(value, f"a part of {where}")})
    is_text = all(isinstance(part, dict) and part.get("type") == "text" for part in kept)
    message["content"] = _joined(kept, where) if is_respelled and is_text else kept


def _joined(value: Any, where: str) -> str:
    parts = value if isinstance(value, list) else [value]
    texts = (part.get("text", part) if isinstance(part, dict) else part for part in parts)
    return "".join(text_of(text, f"a part of {where}") for text in texts)


def _is_result(part: Any) -> bool:
    """Anthropic's format has a tool's result inside the user's message."""
    return isinstance(part, dict) and part.get("type") == "tool_result" and bool(part.get("tool_use_id"))


def _result(part: dict[str, Any]) -> Message:
    return {"role": "tool", "tool_call_id": part["tool_use_id"], "content": part.get("content") or ""}
