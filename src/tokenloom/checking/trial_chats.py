"""Small chats whose words occur in no template, so that a rendering shows what became of each."""

import json
from typing import Any, NamedTuple

from tokenloom.errors import ChatError
from tokenloom.spec.config import Config

SYSTEM, QUESTION, ANSWER, FOLLOW_UP = "Mind the kettle.", "Which tea?", "Oolong tea.", "How hot?"
TOOL, CALLED, ARGUMENT, RESULT = "list_teas", "boil_water", "ninety", "Kettle is on."

Message = dict[str, Any]


class Chat(NamedTuple):
    messages: list[Message]
    tools: list[Message] | None = None
    prompts: bool = False

    def as_json(self) -> str:
        return json.dumps({"messages": self.messages, "tools": self.tools} if self.tools else self.messages)

    def with_parts(self) -> "Chat":
        """Each text as a list of one part, as OpenAI's clients and multimodal models write it."""
        messages = [
            {**one, "content": [{"type": "text", "text": one["content"]}]} if one["role"] != "tool" else one
            for one in self.messages
        ]
        return self._replace(messages=messages)


def _message(role: str, content: str, **more: object) -> Message:
    return {"role": role, "content": content, **more}


def _tool(name: str) -> Message:
    heat = {"type": "string", "description": "In degrees."}
    parameters = {"type": "object", "properties": {"heat": heat}, "required": ["heat"]}
    return {"type": "function", "function": {"name": name, "description": "Tea.", "parameters": parameters}}


# Mistral's templates insist on nine letters and digits.
_CALL_ID = "a1b2c3d4e"
_CALL = {"id": _CALL_ID, "type": "function", "function": {"name": CALLED, "arguments": {"heat": ARGUMENT}}}
_USER, _ASSISTANT = _message("user", QUESTION), _message("assistant", ANSWER)

PROMPT = Chat([_USER], prompts=True)
EXCHANGE = Chat([_USER, _ASSISTANT])
SECOND_PROMPT = Chat([_USER, _ASSISTANT, _message("user", FOLLOW_UP)], prompts=True)
WITH_SYSTEM = Chat([_message("system", SYSTEM), _USER], prompts=True)
WITH_TOOLS = Chat([_USER], [_tool(TOOL)], prompts=True)
WITH_CALL = Chat([_USER, _message("assistant", "", tool_calls=[_CALL])], [_tool(CALLED)])
WITH_RESULT = WITH_CALL._replace(
    messages=[*WITH_CALL.messages, _message("tool", RESULT, name=CALLED, tool_call_id=_CALL_ID)], prompts=True
)

NAMED = {
    "a prompt": PROMPT,
    "an exchange": EXCHANGE,
    "a second prompt": SECOND_PROMPT,
    "a system message": WITH_SYSTEM,
    "tools": WITH_TOOLS,
    "a tool call": WITH_CALL,
    "a tool's result": WITH_RESULT,
    "content in parts": EXCHANGE.with_parts(),
}


def template_name(config: Config, chat: Chat) -> str:
    """The one that transformers would choose, or else the first."""
    wanted = ("tool_use", "default") if chat.tools else ("default",)
    return next(name for name in (*wanted, *config.chat_templates) if name in config.chat_templates)


def render(config: Config, chat: Chat) -> str:
    """It needs no vocabulary, so a config can be tried alone."""
    from tokenloom.chat.inputs import TemplateInput

    template = config.chat_templates[template_name(config, chat)]
    settings = {**config.special_tokens, "tools": chat.tools, "documents": None}
    return TemplateInput(template, chat.messages, settings, traced=False).render(chat.prompts).text


def attempt(config: Config, chat: Chat) -> str | None:
    """None if the template refuses the chat, which loses nothing in silence."""
    try:
        return render(config, chat)
    except ChatError:
        return None
