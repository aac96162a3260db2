"""Parts of the tiny chats from which a template's ways are learned."""

import json
from collections.abc import Iterator
from typing import Any

Message = dict[str, Any]

CALL_ID = "a1b2c3d4e"
"""Mistral's templates insist on nine letters and digits."""


def said(role: str, content: Any, **fields: Any) -> Message:
    return {"role": role, "content": content, **fields}


def call(name: str, arguments: Any, id: str | None = CALL_ID) -> dict[str, Any]:
    function = {"name": name, "arguments": arguments}
    return ({"id": id} if id else {}) | {"type": "function", "function": function}


def in_each_form(turns: list[Message]) -> Iterator[list[Message]]:
    """A template may insist on a system message, or on parts."""
    for messages in (turns, [said("system", "Be brief."), *turns]):
        yield messages
        yield [one | {"content": [{"type": "text", "text": one["content"]}]} for one in messages]


def with_call(
    question: str, name: str, arguments: Any, result: str, *rest: Message
) -> Iterator[list[Message]]:
    """A question, a call and its result, in each form and with the arguments also as JSON text."""
    for form in (arguments, json.dumps(arguments)):
        asks = said("assistant", "", tool_calls=[call(name, form)])
        answers = said("tool", result, name=name, tool_call_id=CALL_ID)
        yield from in_each_form([said("user", question), asks, answers, *rest])
