"""What the caller passed, copied into the plain data that a template may see."""

import dataclasses
import functools
import inspect
import sys
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import compress, count, repeat
from operator import is_not, itemgetter
from typing import Any

from tokenloom import _kernel
from tokenloom.chat.jinja import sandbox
from tokenloom.chat.jinja.resource_limits import Budget, Given
from tokenloom.chat.jinja.sandbox import Rendering
from tokenloom.chat.jinja.traced import TEMPLATE, UNKNOWN, Source, origin_of, trace
from tokenloom.chat.jinja.turn_tracker import ASSISTANT_ROLES, TOOL_ROLES, TurnTracker
from tokenloom.chat.message_parts import CALL_FIELDS, REASONING_FIELDS, REASONING_PARTS, is_data
from tokenloom.chat.schemas import schema_of
from tokenloom.errors import ChatError
from tokenloom.lazy import lazy
from tokenloom.limits import MAX_CHAT_DEPTH

RESULT_ROLES = TOOL_ROLES | {"tool_response", "function_response"}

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
_TOO_DEEP = f"The chat nests too deeply, or holds itself. The limit is {MAX_CHAT_DEPTH} levels."
_ROLE = itemgetter("role")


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
    ) -> None:
        """`settings` has every other variable of the template. A message loses its null fields by default."""
        self.template = template
        self.has_lists = False
        """Whether a message has one, such as parts or calls."""
        self.renderings = 0
        """How often the template has run on it, other than in a trial."""
        self._turn_of: dict[int, int] = {}
        self._dicts: dict[int, Given] = {}
        self._copier = _kernel.Copier(self._dicts, self._turn_of, _to_json_type, traced, MAX_CHAT_DEPTH)
        try:
            records, self.spelled_roles = self._records_and_roles(messages)
            self.roles = list(map(normalized_role, self.spelled_roles))
            self.answers = set(compress(count(), map(ASSISTANT_ROLES.__contains__, self.roles)))
            """The turns of the assistant."""
            self.message_of = list(range(len(records)))
            """The index of the message that each turn is in."""
            self.messages = self._messages(records, not keeps_null)
            self.settings = {
                name: value if value is None else self._setting(name, value)
                for name, value in settings.items()
            }
        except RecursionError:
            raise ChatError(_TOO_DEEP) from None

    def in_other_form(self, messages: list[dict[str, Any]], tools: list[Any] | None) -> "TemplateInput":
        """With these in the place of its messages, and of its tools unless None. Null fields are kept."""
        settings = self.settings if tools is None else self.settings | {"tools": tools}
        # Results inside a message are turns, which would have to be numbered again.
        if (
            tools is not None
            or list(map(_ROLE, messages)) != self.spelled_roles
            or len(self.roles) > len(messages)
        ):
            return TemplateInput(self.template, messages, settings, keeps_null=True)
        other = object.__new__(TemplateInput)
        vars(other).update(vars(self), messages=messages.copy(), renderings=0)
        try:
            for turn in compress(count(), map(is_not, messages, self.messages)):
                sources = _sources_in(turn, self.spelled_roles[turn].isidentifier())
                message = self._copier.copy_message(messages[turn], sources, self._field, turn, False)
                other.messages[turn] = self._with_both_names(message)
        except RecursionError:
            raise ChatError(_TOO_DEEP) from None
        return other

    @lazy
    def setup(self) -> tuple[str, bool, bool, str]:
        """Chats that have this in common get their turns written in the same way."""
        others = self.settings.copy()
        return (
            self.template,
            bool(others.pop("tools", None)),
            bool(others.pop("documents", None)),
            _kernel.short_json(others) or repr(others),
        )

    def budget(self) -> Budget:
        return Budget(self._copier.chars, self._dicts)

    def render(
        self,
        add_generation_prompt: bool,
        length: int | None = None,
        budget: Budget | None = None,
        last_turn: int | None = None,
    ) -> Rendering:
        """The text of the first `length` messages.

        With `last_turn` it is a trial: the template sees them all, but may write no later turn.
        """
        variables = {
            **self.settings,
            "messages": self.messages[:length],
            "add_generation_prompt": add_generation_prompt,
        }
        self.renderings += last_turn is None
        tracker = TurnTracker(self._turn_of, self.roles, last_turn)
        return sandbox.render(self.template, variables, tracker, budget or self.budget(), self.message_of)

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

    def _records_and_roles(self, messages: Iterable[Any]) -> tuple[list[dict[Any, Any]], list[str]]:
        records = _as_list(messages)
        if set(map(type, records)) == {dict}:
            roles: list[Any] = list(map(dict.get, records, repeat("role")))
            if set(map(type, roles)) == {str}:
                return records, roles
        records = list(map(_record, records, count()))
        return records, [str(self._copier.copy(record["role"], UNKNOWN)) for record in records]

    def _messages(self, records: list[dict[Any, Any]], drops_null: bool) -> list[dict[Any, Any]]:
        sources = map(_sources_in, count(), map(str.isidentifier, self.spelled_roles))
        messages = list(
            map(self._copier.copy_message, records, sources, repeat(self._field), count(), repeat(drops_null))
        )
        self.fields: set[Any] = set().union(*messages)
        """The keys of all messages, as they were given."""
        if not self.fields.isdisjoint(REASONING_FIELDS):
            messages = list(map(self._with_both_names, messages))
        for turn, record in enumerate(records):
            if "content" not in record:
                self._check_for_lost_text(messages[turn], turn)
        return messages

    def _with_both_names(self, message: dict[Any, Any]) -> dict[Any, Any]:
        """Templates read the reasoning as `thinking` or as `reasoning_content`."""
        for field in REASONING_FIELDS:
            if field in message:
                both = {"thinking": message[field], **message, "reasoning_content": message[field]}
                self._dicts[id(both)] = both, self._dicts[id(message)][1], None
                self._turn_of[id(both)] = self._turn_of[id(message)]
                return both
        return message

    def _field(self, key: Any, value: Any, turn: int) -> tuple[Any, Any]:
        """An item of a message, other than a string under a string."""
        copy = self._copier.copy
        if type(key) is not str or key not in _FIELDS:
            key = copy(key, Source(turn, "text"))
        is_numpy = type(value) is not list and _is_numpy(value)
        value = value.tolist() if is_numpy else value
        if isinstance(value, (list, tuple)):
            self.has_lists = True
            if key == "content" or key == _RESULT_FIELD:
                return key, [self._part(part, turn, key == _RESULT_FIELD) for part in value]
            if key == "tool_calls":
                return key, [copy(call, Source(turn, "text", at)) for at, call in enumerate(value)]
        copied = copy(value, _sources_in(turn, False).get(key) or Source(turn, "text"))
        if isinstance(copied, str) and not (isinstance(value, str) or is_numpy) and key in _TEXT_FIELDS:
            raise ChatError(
                f"The {key} of messages[{turn}] must be a str or a list, not {type(value).__name__}."
            )
        return key, copied

    def _check_for_lost_text(self, message: Mapping[Any, Any], turn: int) -> None:
        """For a message without content."""
        if message.keys() & {*CALL_FIELDS, "thinking"}:
            return
        for key, value in message.items():
            is_text = value and isinstance(value, str | list)
            if is_text and key not in _FIELDS and str(key) not in self.template:
                raise ChatError(
                    f"messages[{turn}] has no 'content', and the chat template does not read its "
                    f"{key!r:.40}. Put the text under 'content'."
                )

    def _part(self, part: Any, turn: int, is_result: bool) -> Any:
        copy, sources = self._copier.copy, _sources_in(turn, True)
        source = sources["content"]
        if type(part) is not dict and not isinstance(part, Mapping):
            return copy(part, source)
        kind = part.get("type")
        if not is_result and kind not in _RESULT_PARTS:
            copied = copy(part, sources["reasoning"] if kind in REASONING_PARTS else source)
            if isinstance(kind, str) and kind.isidentifier():
                copied["type"] = copy(kind, sources["role"])
            return copied
        copied = copy(part, Source(len(self.roles), "text", "content"))
        self._turn_of[id(copied)] = len(self.roles)
        self.roles.append("tool")
        self.message_of.append(turn)
        return copied

    def _setting(self, name: str, value: Any) -> Any:
        if name.endswith(("_token", "special_tokens")):
            return self._copier.copy(value, TEMPLATE)
        if name in _LIST_ITEMS:
            value = _dicts(value, name)
        is_word = isinstance(value, str) and value.isidentifier()
        return self._copier.copy(value, _SETTING if is_word else Source(None, "text", name))


@functools.lru_cache(maxsize=1024)
def _sources_in(turn: int, is_word: bool) -> dict[str | None, Source]:
    """By field, and under None for all others. Only a role that `is_word` may be part of a special token."""
    sources: dict[str | None, Source] = {key: Source(turn, *rest) for key, rest in _FIELDS.items()}
    sources[None] = Source(turn, "text")
    return sources if is_word else sources | {"role": Source(turn, "text")}


def _to_json_type(value: Any) -> Any:
    """A template sees only the types of JSON, because the methods of others could do anything."""
    if isinstance(value, Mapping):
        return dict(value.items())
    if isinstance(value, list | tuple):
        return list(value) if isinstance(value, list) else tuple(value)
    if isinstance(value, int | float):
        return int.__int__(value) if isinstance(value, int) else float.__float__(value)
    if _is_numpy(value):
        return value.tolist()
    fields = _fields_of(value)
    return f"<{type(value).__name__}>" if fields is None else fields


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


def _record(message: Any, index: int) -> dict[Any, Any]:
    record = message if type(message) is dict or isinstance(message, Mapping) else _fields_of(message)
    if record is None:
        advice = " Pass one chat at a time." if isinstance(message, list | tuple) else ""
        raise ChatError(
            f"messages[{index}] must be a dict with a role and content, not {type(message).__name__}.{advice}"
        )
    if record.get("role") is None:
        raise ChatError(f"messages[{index}] has no 'role'. Its keys are {list(record)!r:.100}.")
    return dict(record.items())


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
