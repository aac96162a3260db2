"""A parsed reply. This module needs no jinja2, so that `import tokenloom` can name its classes."""

import copy
from dataclasses import dataclass, field
from typing import Any, Literal

from tokenloom.pickling import check_version, exported

_VERSION = 1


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
    _text_fields: dict[str, str] = field(default_factory=dict, repr=False, compare=False)
    """Fields of the message, for a template that reads reasoning elsewhere than in `reasoning_content`."""

    def to_message(self) -> dict[str, Any]:
        """The assistant's message, in transformers' shape. A call with an error is text in its content."""
        message: dict[str, Any] = {"role": "assistant", "content": self.content}
        if self.reasoning is not None:
            message["reasoning_content"] = self.reasoning
        message |= self._text_fields
        message["content"] += "".join(call.raw for call in self.tool_calls if call.error)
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
