"""A parsed reply. This module needs no jinja2, so that `import tokenloom` can name its classes."""

import copy
from dataclasses import dataclass, field
from typing import Any, Literal

from tokenloom.pickling import check_version, exported

AS_PART = "thinking part"
"""In the place of a field's name, for a template that reads reasoning as a part of the content."""

_VERSION = 1


def with_reasoning(message: dict[str, Any], place: str, text: str) -> dict[str, Any]:
    """`place` is a field, or `AS_PART`."""
    if place != AS_PART:
        return message | {place: text}
    answer = [{"type": "text", "text": message["content"]}] if message["content"] else []
    return message | {"content": [{"type": "thinking", "thinking": text}, *answer]}


class _Versioned:
    def __getstate__(self) -> dict[str, Any]:
        return {"version": _VERSION, "fields": vars(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, _VERSION, type(self).__name__)
        vars(self).update(state["fields"])


@exported
@dataclass(frozen=True)
class ToolCall(_Versioned):
    """One call in a `Reply`. Run it only if `error` is None."""

    name: str
    """The tool's name. It may be empty if there is an error."""
    arguments: dict[str, Any]
    """Empty if there is an error."""
    id: str | None = None
    """The id that the model wrote, if its format has one."""
    error: Literal["malformed", "unfinished"] | None = None
    """`unfinished` if the reply ends inside the call, and `malformed` if it does not follow the format."""
    raw: str = field(default="", repr=False)
    """The call as it was sampled, with its markers."""


@exported
@dataclass(frozen=True)
class Reply(_Versioned):
    """What a model has said in one turn. `Tokenizer.parse_reply` makes it.

    Examples:
        >>> tok = tokenloom.load("example")
        >>> template = "{% for m in messages %}{{ m.content }}<end>{% endfor %}"
        >>> tok.parse_reply(tok.encode("Tea.<end>").ids, template=template).to_message()
        {'role': 'assistant', 'content': 'Tea.'}
    """

    content: str
    """The text for the user."""
    reasoning: str | None
    """None if the model wrote none."""
    tool_calls: list[ToolCall]
    """In their order, those with an error included."""
    finished: bool
    """Whether the ids end with what ends a turn. If not, the reply was cut off."""
    _reasoning_place: str = field(default="", repr=False, compare=False)
    _inline_reasoning: str = field(default="", repr=False, compare=False)
    """With its markers, for a template that writes reasoning only as the start of the content."""

    def to_message(self) -> dict[str, Any]:
        """The assistant's message, in transformers' shape. A call with an error is text in its content."""
        unread = "".join(call.raw for call in self.tool_calls if call.error)
        message = {"role": "assistant", "content": self._inline_reasoning + self.content + unread}
        if self.reasoning is not None:
            for place in ("reasoning_content", self._reasoning_place or "reasoning_content"):
                message = with_reasoning(message, place, self.reasoning)
        calls = [
            ({"id": call.id} if call.id else {})
            | {
                "type": "function",
                "function": {"name": call.name, "arguments": copy.deepcopy(call.arguments)},
            }
            for call in self.tool_calls
            if not call.error
        ]
        return message | ({"tool_calls": calls} if calls else {})
