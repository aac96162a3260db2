"""Tiny chats whose words are easy to find again in what a template makes of them."""

from collections.abc import Mapping
from typing import Any

from tokenloom.chat.jinja import sandbox
from tokenloom.chat.options import RenderOptions
from tokenloom.chat.renderer import ChatRenderer
from tokenloom.chat.replies.marked_text import Marks, after_units, has_marker, phrase_of
from tokenloom.chat.replies.reply import AS_PART, with_reasoning
from tokenloom.chat.tiny_chats import Message, call
from tokenloom.errors import ChatError
from tokenloom.lazy import lazy

QUESTION, CONTENT, THOUGHT, NEXT = "Qzquestion", "Qzcontent", "Qzthought", "Qznext"
# Some templates insist on ids of nine letters and digits, and some sort the keys.
NAMES, IDS, KEYS = ("qz_first", "qz_second"), ("Qzcallid1", "Qzcallid2"), ("qzkeya", "qzkeyb")
WORD, NUMBER = "Qzvalue", 73519
_TYPES = dict.fromkeys(KEYS, "string") | {"qzlist": "array", "qznumber": "integer"}
PARAMETERS = {
    "type": "object",
    "properties": {key: {"type": type, "description": "Any."} for key, type in _TYPES.items()},
    "required": [],
}
_TOOLS = [
    {"type": "function", "function": {"name": name, "description": "Any.", "parameters": PARAMETERS}}
    for name in NAMES
]


def calls(*arguments: dict[str, Any]) -> Message:
    """The field of a message with a call for each of these."""
    return {"tool_calls": list(map(call, NAMES, arguments, IDS))}


class Probes:
    """Each method gives the marked text after the question, which is empty if the template refuses."""

    def __init__(self, chat: ChatRenderer, template: str, variables: Mapping[str, Any], marks: Marks) -> None:
        self._chat, self.template, self._variables, self.marks = chat, template, variables, marks
        self.refusal: ChatError | None = None
        """The latest."""

    def prompt(self, **variables: Any) -> str:
        return self._render([], True, variables)

    def other_prompts(self) -> list[str]:
        """With each variable that is about reasoning switched on, and off."""
        names = sorted(sandbox.compiled(self.template).variables)
        switches = [name for name in names if "think" in name or "reason" in name]
        return [self.prompt(**{name: value}) for name in switches for value in (True, False)]

    def turn(self, fields: Message, next_role: str = "") -> str:
        """The assistant's turn. With a role, it goes on up to the text of such a message."""
        message = {"role": "assistant", "content": ""} | fields
        if AS_PART in message:
            message = with_reasoning(message, AS_PART, message.pop(AS_PART))
        messages = [message]
        if next_role:
            result = {"name": NAMES[0], "tool_call_id": IDS[0]} if next_role == "tool" else {}
            messages.append({"role": next_role, "content": NEXT} | result)
        text = self._render(messages, False, {"tools": _TOOLS} if "tool_calls" in fields else {})
        if next_role:
            return text.partition(NEXT)[0] if NEXT in text else ""
        return text.removesuffix(self._ending)

    @lazy
    def _ending(self) -> str:
        """What some templates write after any chat, such as a prompt that nobody has asked for."""
        text = self._render([], False, {})
        rest = after_units(text, 1) if has_marker(phrase_of(text)[:1]) else ""
        return rest if rest.strip() else ""

    def _render(self, messages: list[Message], has_prompt: bool, variables: Mapping[str, Any]) -> str:
        tools = _TOOLS if self._variables["tools"] else None
        settings = {"documents": None, **self._variables, "tools": tools, **variables}
        options = RenderOptions(self.template, settings, has_prompt, False, True)
        try:
            text = self._chat.render([{"role": "user", "content": QUESTION}, *messages], options)
        except ChatError as error:
            if error.code in (sandbox.STOPPED, "unknown-option"):
                raise
            self.refusal = error
            return ""
        return self.marks.mark(text.rpartition(QUESTION)[2])
