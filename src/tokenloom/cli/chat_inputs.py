"""The chats, tools, template and variables of a command that renders chats."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from tokenloom.cli import inputs
from tokenloom.data import Input, parse_rows, read_rows, read_text
from tokenloom.errors import ChatError, TokenloomError

_OPENS_JSON = re.compile(r"""\s*(\[\s*[\[\]{]|\{\s*["'}])""")
_OWN_OPTIONS = (
    *("self", "messages", "template", "split_special_tokens"),
    *("truncation", "padding", "strict", "replace_invalid"),
)


class Chats:
    """Gives the place of each chat, and its arguments for `render_chat`."""

    def __init__(
        self, arguments: list[str] | None, files: list[str] | None, field: str, skip_bad_rows: bool
    ) -> None:
        self.inputs = inputs.named_inputs(arguments, files, None, field)
        for source in self.inputs:
            source.size()
        self._argument = None if self.inputs else inputs.one_text(arguments or [], None)
        self._field, self._bad_rows = field, inputs.BadRows(skip_bad_rows)

    def __iter__(self) -> Iterator[tuple[str, dict[str, Any]]]:
        is_empty = True
        for place, value in self._chats():
            is_empty = False
            try:
                yield place, self._arguments(value)
            except ChatError as error:
                self.refuse(place, error)
        self._bad_rows.report()
        if is_empty and not self._bad_rows.count:
            raise ChatError("The input holds no chat.")

    def refuse(self, place: str, error: TokenloomError) -> None:
        """Raises, or counts the chat as a bad row."""
        self._bad_rows.add(error.at(place) if place else error)

    def _chats(self) -> Iterator[tuple[str, Any]]:
        for place, value in self._values():
            first = value[0] if isinstance(value, list) and value else None
            if isinstance(first, list) or (
                isinstance(first, dict) and self._field in first and "role" not in first
            ):
                yield from ((f"{place}, chat {number}", chat) for number, chat in enumerate(value, 1))
            else:
                yield place, value

    def _values(self) -> Iterator[tuple[str, Any]]:
        if self._argument is not None and not _OPENS_JSON.match(self._argument):
            yield "", [{"role": "user", "content": self._argument}]
        elif self._argument is not None:
            yield from ((row.place, row.value) for row in parse_rows(self._argument, "the argument"))
        for source in self.inputs:
            for row in read_rows(source, field=self._field, on_bad_row=self._bad_rows.add):
                yield f"{row.place}, chat {row.index}" if row.index else row.place, row.value

    def _arguments(self, value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            return {"messages": value}
        if self._field not in value:
            raise ChatError(
                f"expected a list of messages, or an object with the field {self._field!r}. This has "
                f"{list(value)!r:.100}; --field names another."
            )
        found = {name: value[name] for name in ("tools", "documents") if value.get(name) is not None}
        if isinstance(text := found.get("tools"), str):  # Data sets keep them so, as their shapes vary.
            try:
                found["tools"] = json.loads(text) if text.strip() else None
            except (ValueError, RecursionError):
                raise ChatError("its tools are a string that is not JSON.") from None
        settings = value.get("chat_template_kwargs") or {}
        if not isinstance(settings, dict):
            raise ChatError("chat_template_kwargs must be an object.")
        # A table gives every row the keys of all rows, with nulls.
        settings = {name: setting for name, setting in settings.items() if setting is not None}
        return _checked(settings) | found | {"messages": value[self._field]}


def template(option: str) -> str:
    """The text of the file that --template names, or else the option itself."""
    is_path = os.path.isfile(option) or option.lower().endswith((".jinja", ".j2"))  # noqa: PTH113
    return read_text(Input(option)) if is_path else option


def tools(path: str) -> list[Any]:
    """The tools in a file, as one JSON list or one after another."""
    source = Input(path)
    values = [row.value for row in parse_rows(read_text(source), source.name)]
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def variables(pairs: list[str]) -> dict[str, Any]:
    """A value is JSON if it can be, and else text."""
    found = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or not name.strip().isidentifier():
            raise ChatError(f"--var takes NAME=VALUE, such as enable_thinking=false, not {pair!r:.60}.")
        try:
            # Left as text, `False` would count as true.
            value = json.loads(text.lower() if text.strip().lower() in ("true", "false") else text)
        except (ValueError, RecursionError):
            value = text
        found[name.strip()] = value
    return _checked(found)


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    for name in _OWN_OPTIONS:
        if name in settings:
            raise ChatError(f"{name} is an option, and cannot be set as a variable of the template.")
    return settings
