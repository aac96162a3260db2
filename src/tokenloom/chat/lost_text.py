"""Finds what a template has left out of a chat, or has printed as a data structure.

A text has arrived if it is among the characters that the trace gives to its field. If it is not, the template
may only have escaped or reformatted it. One more rendering decides, with a number at each end of the text.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import Any, NamedTuple

from msgspec import Struct

from tokenloom import _kernel
from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.jinja.sandbox import Rendering
from tokenloom.chat.jinja.traced import UNKNOWN
from tokenloom.chat.jinja.turn_tracker import ASSISTANT_ROLES, TOOL_ROLES
from tokenloom.chat.message_parts import (
    CALL_FIELDS,
    REASONING_PARTS,
    TEXT_PARTS,
    calls_of,
    function_of,
    is_parts,
    only_text,
    parsed_object,
    text_key,
)
from tokenloom.chat.turn_markers import MARKER
from tokenloom.errors import ChatError

_OTHER_TEMPLATE = "use a template that writes it"
# Where some formats keep what was said, called or returned. Most templates know none of them.
_RARE_FIELDS = ("refusal", "function_calls", "tool_responses")
_OTHER_TEXT_FIELDS = frozenset({*_RARE_FIELDS, *CALL_FIELDS, "reasoning_content"})


class Losses(Struct):
    """What a rendering lacks."""

    error: ChatError | None
    """For the first text or tool call that did not arrive."""
    reasoning: list[int]
    """The messages whose reasoning was dropped, which templates do on purpose."""


class _Text(NamedTuple):
    message: int
    field: str | int
    holder: Any
    key: Any
    start: int = 0
    """Of what must arrive, in `holder[key]`."""


def losses_of(chat: TemplateInput, rendering: Rendering, has_prompt: bool) -> Losses:
    """Compares a traced rendering with the chat."""
    written = rendering.written
    doubtful: list[_Text] = []
    reasoning = []
    for index, message in enumerate(chat.messages):
        content, own = message.get("content"), "".join(written.get((index, "content"), ()))
        is_whole = content == own or (only_text(content) or "").strip() == own.strip() != ""
        if is_whole and _OTHER_TEXT_FIELDS.isdisjoint(message):
            continue
        for field in filter(message.get, _RARE_FIELDS):
            if not (chat.names(field) or f".{field}" in chat.template):
                cause = f"The chat template does not read the {field!r} of messages[{index}]."
                way = f"Move it to 'content', 'tool_calls' or a tool's message, or {_OTHER_TEMPLATE}."
                return Losses(ChatError(cause, code="lost-message", hint=way), [])
        reasoned = "".join(written.get((index, "reasoning"), ()))
        thoughts = [message["reasoning_content"]] if "reasoning_content" in message else []
        inline: list[str] = []
        if not is_whole and content is not None:
            has_data = chat.has_data(message)
            if _is_printed_as_data(content, has_data, reasoned + own):
                return Losses(_error(chat, index, "content", "prints as data"), [])
            texts = list(_content_texts(index, message, has_data, thoughts))
            if has_data and not texts and not own:
                doubtful.append(_Text(index, "content", message, "content"))
            # One text may pass for another that holds it, so a doubt is about them all.
            for text in texts if not _are_all_in(texts, own) else ():
                doubtful += _without_reasoning(chat, text, own, inline)
        for number, call in enumerate(calls_of(message)):
            # JSON text that a template takes for an object is written one character at a time.
            of_call = "\0".join(written.get((index, number), ()))
            if _has_arguments_as_json(call, of_call):
                continue
            if _has_garbled_arguments(call, of_call, rendering.text):
                return Losses(_error(chat, index, number, "garbles"), [])
            for place in _unwritten_in_call(call, of_call):
                doubtful.append(_Text(index, number, *place))
        if (thoughts or inline) and not (_has_all(thoughts, reasoned) and _has_all(inline, own)):
            reasoning.append(index)
    lost = _first_lost(chat, rendering, has_prompt, doubtful) if doubtful else None
    return Losses(lost and _error(chat, lost.message, lost.field, "leaves out"), reasoning)


def is_misprinted(chat: TemplateInput, trial: Rendering, index: int) -> bool:
    """Whether `losses_of` will find an error in this message, whatever else a whole rendering has."""
    message, written = chat.messages[index], trial.written
    content, own = message.get("content"), "".join(written.get((index, "content"), ()))
    is_longer = len(own.strip()) > len(only_text(content) or "")
    if is_longer and _is_printed_as_data(content, chat.has_data(message), own):
        return True
    calls, of_call = calls_of(message), "\0".join(written.get((index, 0), ()))
    is_text = bool(calls) and isinstance(function_of(calls[0]).get("arguments"), str)
    return is_text and _has_garbled_arguments(calls[0], of_call, trial.text)


def writes_tools(chat: TemplateInput, rendering: Rendering) -> bool:
    """Whether each tool's name is written from its schema. Many templates describe no tools at all."""
    if not (tools := chat.settings.get("tools")):
        return True
    own = "".join(chain(rendering.written.get((None, "tools"), ()), rendering.written.get((None, ""), ())))
    for tool in tools:
        if (name := str(function_of(tool).get("name", ""))) not in own and not _is_in(name, own):
            return False
    return True


def _to_json(value: Any) -> str:
    return _kernel.short_json(value) or json.dumps(value, ensure_ascii=False, skipkeys=True)


def _is_in(text: str, written: str) -> bool:
    text = text.strip()
    # Escaping only makes a text longer.
    return text in written or (len(text) < len(written) and encode_basestring(text)[1:-1] in written)


def _has_all(thoughts: list[Any], written: str) -> bool:
    return all(_is_in(thought, written) for thought in thoughts if isinstance(thought, str))


def _are_all_in(texts: list[_Text], written: str) -> bool:
    for text in texts:
        if not _is_in(value := text.holder[text.key], written):
            return False
        written = written.replace(value.strip(), "", 1)
    return True


def _strings(holder: Any, key: Any) -> Iterator[tuple[Any, Any]]:
    """The place of each string in `holder[key]` that is not blank."""
    value = holder[key]
    if isinstance(value, str) and value.strip():
        yield holder, key
    elif isinstance(value, (dict, list)):
        for inner in value if isinstance(value, dict) else range(len(value)):
            yield from _strings(value, inner)


def _content_texts(
    index: int, message: dict[str, Any], has_data: bool, thoughts: list[Any]
) -> Iterator[_Text]:
    """Parts that hold reasoning go to `thoughts` instead."""
    content = message.get("content")
    places: list[tuple[Any, Any]] = [] if content is None else [(message, "content")]
    if not has_data and is_parts(content):
        places = []
        for at, part in enumerate(content):
            if isinstance(part, str):
                places.append((content, at))
            elif part.get("type") in REASONING_PARTS:
                thoughts.append(part.get(text_key(part)))
            elif key := text_key(part):
                places.append((part, key))
    for place in places:
        for holder, key in _strings(*place):
            if key != "type":
                yield _Text(index, "content", holder, key)


def _without_reasoning(chat: TemplateInput, text: _Text, written: str, thoughts: list[Any]) -> list[_Text]:
    """What an answer has before a marker that the template knows, such as `</think>`, is its reasoning."""
    value, start = text.holder[text.key], 0
    if chat.roles[text.message] in ASSISTANT_ROLES:
        for marker in MARKER.finditer(value):
            if marker[0] in chat.template:
                thoughts.append(value[start : marker.start()])
                start = marker.end()
    return [] if start and _is_in(value[start:], written) else [text._replace(start=start)]


def _is_printed_as_data(content: Any, has_data: bool, written: str) -> bool:
    """In Python's notation, or as JSON where it is only text."""
    if not content or not isinstance(content, (dict, list, tuple)):
        return False
    parts = [part for part in content if isinstance(part, dict)]
    if any(repr(data) in written and repr(data) != _to_json(data) for data in (content, *parts)):
        return True
    texts = [part for part in parts if part.get("type") in TEXT_PARTS and text_key(part)]
    return not has_data and len(texts) == len(content) and any(_to_json(part) in written for part in texts)


def _has_arguments_as_json(call: Any, written: str) -> bool:
    arguments = function_of(call).get("arguments")
    return type(arguments) is dict and (text := _kernel.short_json(arguments)) is not None and text in written


def _has_garbled_arguments(call: Any, written: str, text: str) -> bool:
    """JSON text that was encoded or put in braces once more, or an object in Python's notation."""
    arguments = function_of(call).get("arguments")
    if isinstance(arguments, str):
        is_quoted = encode_basestring(arguments) in written or encode_basestring_ascii(arguments) in written
        return (is_quoted or f"{{{arguments}}}" in text) and parsed_object(arguments) is not None
    return (
        isinstance(arguments, dict) and repr(arguments) in written and repr(arguments) != _to_json(arguments)
    )


def _unwritten_in_call(call: Any, written: str) -> list[tuple[Any, Any]]:
    """The strings among the arguments must arrive. A call that has none is known by any other text."""
    function = function_of(call)
    if places := list(_strings(function, "arguments")) if "arguments" in function else []:
        return [(holder, key) for holder, key in places if not _is_in(holder[key], written)]
    if written:
        return []
    return [(function, "name") if isinstance(function.get("name"), str) else ([str(call)], 0)]


def _first_lost(
    chat: TemplateInput, rendering: Rendering, has_prompt: bool, doubtful: list[_Text]
) -> _Text | None:
    originals = [text.holder[text.key] for text in doubtful]
    sources = {run.source for run in rendering.given}
    seen = {source.turn for source in sources if source.kind == "text"}
    skipped = [
        UNKNOWN not in sources and text.message not in seen and _is_said(chat, text) for text in doubtful
    ]
    if skipped[0]:
        return doubtful[0]
    # Nothing escapes digits or changes their case.
    tags = [(f"7193{number}0582", f"7193{number}0583") for number in range(len(doubtful))]
    for text, value, (first, last) in zip(doubtful, originals, tags, strict=True):
        text.holder[text.key] = _tagged(value, text.start, first, last)
    tagged = ""
    with suppress(ChatError):
        tagged = chat.render(has_prompt).text
    for text, value in zip(doubtful, originals, strict=True):
        text.holder[text.key] = value
    for text, is_skipped, (first, last) in zip(doubtful, skipped, tags, strict=True):
        if is_skipped or first not in tagged or last not in tagged:
            return text
    return None


def _is_said(chat: TemplateInput, text: _Text) -> bool:
    """Not data, nor a whole prompt that the template takes as a switch, such as `/no_think`."""
    return isinstance(value := text.holder[text.key], str) and (
        chat.roles[text.message] in ASSISTANT_ROLES or value.strip() not in chat.template
    )


def _tagged(value: Any, start: int, first: str, last: str) -> Any:
    """Numbers have no trace, so data without any text becomes other data of its type."""
    if isinstance(value, str):
        return f"{value[:start]}{first}{value[start:]}{last}"
    number = int(first + last)
    return (
        {"a": number} if isinstance(value, dict) else [number] if isinstance(value, list | tuple) else number
    )


def _error(chat: TemplateInput, index: int, field: str | int, verb: str) -> ChatError:
    role, spelled, message = chat.roles[index], chat.spelled_roles[index], chat.messages[index]
    what = "the answer" if role in ASSISTANT_ROLES else "the text"
    if isinstance(field, int):
        what = f"tool call {field + 1}"
        way = "Give each call a message of its own" if field else "Write the call into the content"
    elif verb != "leaves out":
        way = "Give the content as a string"
    elif calls_of(message):
        way = "Move the text to 'reasoning_content' or to a message without tool calls"
    elif role in ("system", "developer"):
        way = "Move the text to the first system message or to a user's message"
    elif role in TOOL_ROLES:
        way = "Give the result as a user's message"
    else:
        way = "Give it a role that the template knows" if not chat.names(role) else "Remove the message"
    return ChatError(
        f"The chat template {verb} {what} in messages[{index}], whose role is {spelled!r:.40}.",
        code="lost-message",
        hint=f"{way}, or {_OTHER_TEMPLATE}.",
    )
