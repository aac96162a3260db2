"""What the caller passed, copied into the plain data that a template may see."""

import dataclasses
import functools
import inspect
import sys
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, cast

from tokenloom.chat.jinja import sandbox
from tokenloom.chat.jinja.resource_limits import ITEM_CHARS, Budget, Given
from tokenloom.chat.jinja.sandbox import Rendering
from tokenloom.chat.jinja.traced import TEMPLATE, UNKNOWN, Source, Traced, origin_of, trace
from tokenloom.chat.jinja.turn_tracker import TOOL_ROLES, TurnTracker
from tokenloom.chat.message_parts import REASONING_PARTS, is_data
from tokenloom.chat.schemas import schema_of
from tokenloom.errors import ChatError
from tokenloom.lazy import lazy

REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")

RESULT_ROLES = TOOL_ROLES | {"tool_response", "function_response"}

_REASONING = frozenset(REASONING_FIELDS)
_TEXT_FIELDS = ("content", "tool_calls", *REASONING_FIELDS)
# The fields that templates know, with the kind and the field of their `Source`.
_FIELDS: dict[str, tuple[Any, str | int]] = {
    "role": ("keyword", ""),
    "content": ("text", "content"),
    "name": ("name", ""),
    "tool_calls": ("text", 0),
    "function_call": ("text", 0),
    "tool_call_id": ("text", ""),
    **dict.fromkeys(REASONING_FIELDS, ("text", "reasoning")),
}
# What a tool answered, where a format keeps that inside the assistant's message.
_RESULT_FIELD = "tool_responses"
_RESULT_PARTS = ("tool_outputs", "tool_result", "python_output")
_LIST_ITEMS = {"tools": "a JSON schema or a function", "documents": "a dict with a title and a text"}
_SETTING = Source(None, "keyword")


class TemplateInput:
    """A template with the messages and variables to render it on.

    A turn is a message, or a tool's result inside one. The messages come first among the turns.
    """

    def __init__(
        self,
        template: str,
        messages: Iterable[Any],
        settings: Mapping[str, Any],
        *,
        traced: bool = True,
        keeps_null: bool = False,
        original: "TemplateInput | None" = None,
    ) -> None:
        """`settings` has every other variable of the template. A message loses its null fields by default.

        Whatever comes unchanged from the `original`, of which this is another form, is not copied again.
        """
        self.template = template
        self._traced, self._keeps_null = traced, keeps_null
        self.renderings = 0
        """How often the template has run on it."""
        self._chars = 0
        self._turn_of: dict[int, int] = {}
        self._dicts: dict[int, Given] = original._dicts.copy() if original else {}
        try:
            records = _as_list(messages)
            roles = []
            for index, record in enumerate(records):
                if type(record) is not dict or type(role := record.get("role")) is not str:
                    records[index] = _record(record, index)
                    role = str(self._plain(records[index]["role"], UNKNOWN))
                roles.append(role)
            self.roles = list(map(normalized_role, roles))
            self.spelled_roles = roles
            self.message_of = list(range(len(records)))
            """The index of the message that each turn is in."""
            self.messages = [self._message(record, turn) for turn, record in enumerate(records)]
            self.settings = {name: self._setting(name, value) for name, value in settings.items()}
        except RecursionError:
            raise ChatError("The chat nests too deeply, or holds itself.") from None

    @lazy
    def setup(self) -> tuple[str, bool, bool, str]:
        """Chats that have this in common get their turns written in the same way."""
        others = self.settings.copy()
        return (
            self.template,
            bool(others.pop("tools", None)),
            bool(others.pop("documents", None)),
            repr(others),
        )

    def budget(self) -> Budget:
        return Budget(self._chars, self._dicts)

    def render(
        self, add_generation_prompt: bool, count: int | None = None, budget: Budget | None = None
    ) -> Rendering:
        """The text of the first `count` messages."""
        variables = {
            **self.settings,
            "messages": self.messages[:count],
            "add_generation_prompt": add_generation_prompt,
        }
        self.renderings += 1
        tracker = TurnTracker(self._turn_of, self.roles)
        return sandbox.render(self.template, variables, tracker, budget or self.budget())

    def names(self, role: str) -> bool:
        """Whether the template has the role as a string of its own."""
        return f"'{role}'" in self.template or f'"{role}"' in self.template

    def has_data(self, message: Mapping[str, Any]) -> bool:
        """Whether its content is neither text nor parts."""
        if (content := message.get("content")) is None or isinstance(content, str):
            return False
        return is_data(content, normalized_role(str(message["role"])) in RESULT_ROLES, self.names)

    def has_content(self, turn: int) -> bool:
        content = self.messages[turn].get("content")
        parts = content if isinstance(content, list | tuple) else [content]
        texts = (
            part.get("text") if isinstance(part, dict) and id(part) not in self._turn_of else part
            for part in parts
        )
        return any(isinstance(text, str) and text.strip() for text in texts)

    def append_to_last(self, field: str, tag: str) -> str:
        """Puts the tag after the text that the last message has in a field, and returns that text."""
        message = self.messages[-1]
        holder, names = message, [field]
        if field in REASONING_FIELDS:
            names = [name for name in REASONING_FIELDS if message.get(name) == message.get(field)]
        if isinstance(parts := message.get(field), list | tuple):
            holder = next((part for part in reversed(parts) if type(part) is dict and "text" in part), {})
            names = ["text"]
        text = holder.get(names[0]) if field in message else None
        if not isinstance(text, str):
            raise ChatError(f"The last message has no text in {field!r:.40} to continue.")
        origin = origin_of(text)
        for name in names:
            holder[name] = trace(text + tag, origin)
        return text

    def _message(self, record: Mapping[Any, Any], turn: int) -> dict[Any, Any]:
        message, is_usual, before = {}, "content" in record, self._chars
        for key, value in record.items():
            if value is None and not self._keeps_null:
                continue
            if type(key) is str and key in _FIELDS:
                kind, field = _FIELDS[key]
            else:
                kind, field = _FIELDS.get(key, ("text", ""))
                key = self._plain(key, Source(turn, "text"))
            if not isinstance(value, str):
                is_usual = False
                message[key] = self._field(key, value, Source(turn, "text" if key == "role" else kind, field))
            elif key == "role" and not value.isidentifier():
                message[key] = self._plain(value, Source(turn, "text"))
            else:
                message[key] = self._plain(value, Source(turn, kind, field))
        if not _REASONING.isdisjoint(message):
            thought = next(message[field] for field in REASONING_FIELDS if field in message)
            message = {"thinking": thought, **message, "reasoning_content": thought}
        self._turn_of[id(message)] = turn
        self._dicts[id(message)] = message, self._chars - before, None
        if not is_usual:
            self._check_for_lost_text(record, message, turn)
        return message

    def _field(self, key: Any, value: Any, source: Source) -> Any:
        """A value in a message that is no string."""
        value = value.tolist() if type(value) is not list and _is_numpy(value) else value
        if isinstance(value, (list, tuple)) and source.turn is not None:
            if key in (_RESULT_FIELD, "content"):
                return [self._part(part, source.turn, key == _RESULT_FIELD) for part in value]
            if key == "tool_calls":
                return [self._plain(call, Source(source.turn, "text", at)) for at, call in enumerate(value)]
        return self._plain(value, source)

    def _check_for_lost_text(self, record: Mapping[Any, Any], message: Mapping[Any, Any], turn: int) -> None:
        for field in _TEXT_FIELDS:
            value = record.get(field)
            if value is None or isinstance(value, str):
                continue
            if isinstance(message[field], str) and not _is_numpy(value):
                raise ChatError(
                    f"The {field} of messages[{turn}] must be a str or a list, not {type(value).__name__}."
                )
        if (
            "content" not in record
            and not message.keys() & {"tool_calls", "function_call"}
            and "thinking" not in message
        ):
            for key, value in message.items():
                is_text = value and isinstance(value, str | list)
                if is_text and key not in _FIELDS and str(key) not in self.template:
                    raise ChatError(
                        f"messages[{turn}] has no 'content', and the chat template does not read its "
                        f"{key!r:.40}. Put the text under 'content'."
                    )

    def _part(self, part: Any, turn: int, is_result: bool) -> Any:
        source = Source(turn, "text", "content")
        if type(part) is not dict and not isinstance(part, Mapping):
            return self._plain(part, source)
        kind = part.get("type")
        if not is_result and kind not in _RESULT_PARTS:
            copy = self._plain(part, Source(turn, "text", "reasoning") if kind in REASONING_PARTS else source)
            if isinstance(kind, str) and kind.isidentifier():
                copy["type"] = self._plain(kind, Source(turn, "keyword"))
            return copy
        copy = self._plain(part, Source(len(self.roles), "text", "content"))
        self._turn_of[id(copy)] = len(self.roles)
        self.roles.append("tool")
        self.message_of.append(turn)
        return copy

    def _setting(self, name: str, value: Any) -> Any:
        if value is None:
            return None
        if name.endswith(("_token", "special_tokens")):
            return self._plain(value, TEMPLATE)
        if name in _LIST_ITEMS:
            value = _dicts(value, name)
        is_word = isinstance(value, str) and value.isidentifier()
        return self._plain(value, _SETTING if is_word else Source(None, "text", name))

    def _plain(self, value: Any, source: Source) -> Any:
        """Only the types of JSON, because the methods of others could do anything."""
        if isinstance(value, str):
            self._chars += ITEM_CHARS + len(value)
            if source is UNKNOWN or not self._traced:
                return str.__str__(value)
            if type(value) is Traced and value._origin == source:
                return value
            traced = Traced(value if type(value) is str else str.__str__(value))
            traced._origin = source
            return traced
        self._chars += ITEM_CHARS
        if type(value) is dict or (type(value) is not list and isinstance(value, Mapping)):
            return self._plain_dict(value, source)
        if isinstance(value, (list, tuple)):
            items = [self._plain(item, source) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float):
            return int.__int__(value) if isinstance(value, int) else float.__float__(value)
        if _is_numpy(value):
            return self._plain(value.tolist(), source)
        fields = _fields_of(value)
        return self._plain(f"<{type(value).__name__}>" if fields is None else fields, source)

    def _plain_dict(self, value: Mapping[Any, Any], source: Source) -> dict[Any, Any]:
        """Schemas are mostly short strings, for which a call would cost more than the copy."""
        if (known := self._dicts.get(id(value))) and known[2] == source:
            self._chars += known[1]
            return cast("dict[Any, Any]", value)
        copy, chars, before, is_traced = {}, 0, self._chars, self._traced and source is not UNKNOWN
        for key, item in value.items():
            if is_traced and type(key) is str:
                chars += ITEM_CHARS + len(key)
                key = Traced(key)
                key._origin = source
            else:
                key = self._plain(key, source)
            if is_traced and type(item) is str:
                chars += ITEM_CHARS + len(item)
                copy[key] = item = Traced(item)
                item._origin = source
            else:
                copy[key] = self._plain(item, source)
        self._chars += chars
        self._dicts[id(copy)] = copy, self._chars - before, source if copy and is_traced else None
        return copy


@functools.lru_cache(maxsize=64)
def normalized_role(role: str) -> str:
    """The role without regard to letter case, width, white space or a colon after it."""
    return unicodedata.normalize("NFKC", role).strip().rstrip(".:").lower()


def _is_numpy(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.generic | numpy.ndarray)


def _as_list(messages: Any) -> list[Any]:
    messages = getattr(messages, "messages", messages)
    if not _is_list(messages):
        raise ChatError(
            "messages must be a list such as [{'role': 'user', 'content': 'Hi'}], "
            f"not {type(messages).__name__}."
        )
    if not (found := list(messages)):
        raise ChatError("The chat has no messages. Pass at least one.")
    return found


def _record(message: Any, index: int) -> Mapping[Any, Any]:
    record = message if type(message) is dict or isinstance(message, Mapping) else _fields_of(message)
    if record is None:
        advice = " Pass one chat at a time." if isinstance(message, list | tuple) else ""
        raise ChatError(
            f"messages[{index}] must be a dict with a role and content, not {type(message).__name__}.{advice}"
        )
    if record.get("role") is None:
        raise ChatError(f"messages[{index}] has no 'role'. Its keys are {list(record)!r:.100}.")
    return record


def _fields_of(value: Any) -> Mapping[Any, Any] | None:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    dump = None if isinstance(value, type) else getattr(value, "model_dump", None)
    return dump() if callable(dump) else None


def _dicts(items: Any, name: str) -> list[Any]:
    """The `tools` or the `documents`."""
    if not _is_list(items):
        raise ChatError(f"{name} must be a list, not {type(items).__name__}.")
    found = [
        schema_of(item) if name == "tools" and callable(item) and inspect.isroutine(item) else item
        for item in items
    ]
    for index, item in enumerate(found):
        if type(item) is not dict and not isinstance(item, Mapping):
            raise ChatError(f"{name}[{index}] must be {_LIST_ITEMS[name]}, not {type(item).__name__}.")
    return found


def _is_list(value: Any) -> bool:
    return type(value) is list or (
        isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    )
