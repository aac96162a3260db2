"""Renames tokens in a chat template: in the text that it writes and in its strings, never in its code."""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Mapping

from tokenloom.chat.options import RenderOptions
from tokenloom.chat.renderer import ChatRenderer
from tokenloom.errors import ChatError, TokenloomError
from tokenloom.wording import quoted

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TAG = rf"""(\{{#.*?#\}}|\{{\{{(?:{_STRING}|[^'"])*?\}}\}}|\{{%(?:{_STRING}|[^'"])*?%\}})"""
_CALL = {"id": "123456789", "type": "function", "function": {"name": "f", "arguments": {"x": 1}}}
_TOOL = {"type": "function", "function": {"name": "f", "description": "F.", "parameters": {"properties": {}}}}
_SYSTEM, _USER, _ANSWER = ({"role": role, "content": "x"} for role in ("system", "user", "assistant"))
_RESULT = {"role": "tool", "name": "f", "tool_call_id": _CALL["id"], "content": "x"}
_TRIALS = (
    ([_USER, _ANSWER, _USER], None),
    ([_SYSTEM, _USER], None),
    ([_USER, _ANSWER | {"tool_calls": [_CALL]}, _RESULT], [_TOOL]),
)


def renamed(templates: Mapping[str, str], names: Mapping[str, str], tokens: Iterable[str]) -> dict[str, str]:
    """`tokens` are all that are looked for in text. Of two that overlap, the longer is meant."""
    if not names:
        return dict(templates)
    used = {token for token in tokens if any(token in text for text in templates.values())} | names.keys()
    pattern = re.compile("|".join(map(re.escape, sorted(used, key=len, reverse=True))))

    def in_text(text: str, spell: Callable[[str], str] = str) -> str:
        return pattern.sub(lambda found: spell(names[found[0]]) if found[0] in names else found[0], text)

    def in_string(found: re.Match[str]) -> str:
        quote, value = found[0][0], _value_of(found[0])
        if value in names and re.fullmatch(r"\w+", value):
            raise _refusal(value, "a chat template has it as a string that may also be a role or a key")
        simple = f"{quote}{in_text(found[0][1:-1])}{quote}"
        is_right = re.fullmatch(_STRING, simple, re.DOTALL) and _value_of(simple) == in_text(value)
        return simple if is_right else _literal(in_text(value))

    def in_template(text: str) -> str:
        parts = re.split(_TAG, text, flags=re.DOTALL)
        parts[::2] = (in_text(part, _as_output) for part in parts[::2])
        parts[1::2] = (
            in_text(tag) if tag.startswith("{#") else re.sub(_STRING, in_string, tag, flags=re.DOTALL)
            for tag in parts[1::2]
        )
        return "".join(parts)

    return {name: in_template(text) for name, text in templates.items()}


def check_renamed(before: ChatRenderer, after: ChatRenderer, names: Mapping[str, str]) -> None:
    """Raises if a template puts a token together from parts, as in `'<|' + role + '|>'`."""
    for template in before.templates:
        for messages, tools in _TRIALS:
            was, now = (_rendered(chat, template, messages, tools) for chat in (before, after))
            for old, new in names.items():
                if old in was and (
                    new not in now or (old in now and not any(old in n for n in names.values()))
                ):
                    raise _refusal(old, "a chat template puts it together from parts")


def _rendered(chat: ChatRenderer, template: str, messages: Iterable[object], tools: object) -> str:
    with contextlib.suppress(ChatError):
        return chat.render(
            messages, RenderOptions(template, {"tools": tools, "documents": None}, True, False, False)
        )
    return ""


def _refusal(token: str, cause: str) -> TokenloomError:
    hint = "Set a chat template with the new name as well, ahead of the renaming."
    return TokenloomError(f"{quoted(token)} cannot be renamed: {cause}.", code="cannot-rename", hint=hint)


def _value_of(literal: str) -> str:
    """Jinja's strings have Python's escapes."""
    return literal[1:-1].encode("ascii", "backslashreplace").decode("unicode-escape", "replace")


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _as_output(token: str) -> str:
    """Outside a tag, braces could open one, and Jinja trims some white space."""
    return f"{{{{ {_literal(token)} }}}}" if re.search(r"[{}]|^\s|\s$", token) else token
