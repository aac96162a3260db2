"""The chats, tools, template and variables that `tokenloom chat` was given."""

import functools
import itertools
import json
import os
import re
from collections.abc import Iterator
from typing import Any

from tokenloom.cli import inputs
from tokenloom.data import DocumentError, Input, arrays, format_of, read_documents
from tokenloom.data.blocks import Unreadable, utf8
from tokenloom.data.lines import repeated_field, repeated_keys
from tokenloom.errors import ChatError, TokenloomError

_NOT_BLANK = re.compile(r"[^\s\ufeff]")
_OPENS_JSON = re.compile(r"""\s*(\[\s*[\[\]{]|\{\s*["'}])""")
# Where JSON breaks a line, there is punctuation on one side.
_GOES_ON = re.compile(rb"[^\n]*?([\[{,:]\s*?\n|\n\s*[]},:])")
_OWN_OPTIONS = (
    *("self", "messages", "template", "split_special_tokens"),
    *("truncation", "padding", "strict", "replace_invalid"),
)


class Chats:
    """Gives the place of each chat, and its arguments for `render_chat`."""

    def __init__(
        self, arguments: list[str] | None, files: list[str] | None, field: str, skip_bad_rows: bool
    ) -> None:
        self._inputs = inputs.named_inputs(arguments, files, None, field)
        for source in self._inputs:
            source.size()
        self._argument = None if self._inputs else inputs.one_text(arguments or [], None)
        self._field, self._bad_rows = field, inputs.BadRows(skip_bad_rows)

    @property
    def has_files(self) -> bool:
        return bool(self._inputs)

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
            yield from _json_values(self._argument, "the argument")
        for source in self._inputs:
            head = arrays.opening(source.head()) if source.size() else b""
            if self._opens_list_of_chats(head):
                yield from self._array_values(source)
            elif format_of(source.path) == "jsonl" and not _is_spread(source, head):
                on_bad_row = functools.partial(self.refuse, "")
                for row in read_documents(source, format="lines", on_bad_row=on_bad_row):
                    yield from self._row_values(row.text, source.name, row.line or 1)
            else:
                yield from _json_values(_whole(source), source.name)

    def _opens_list_of_chats(self, head: bytes) -> bool:
        """As against one chat, which is a list of messages."""
        key = re.escape(json.dumps(self._field, ensure_ascii=False).encode(errors="replace")) + rb"\s*:"
        has_field = re.search(key, head.partition(b'"role"')[0])
        return bool(re.match(rb"\[\s*[\[{]" if has_field else rb"\[\s*\[", head))

    def _array_values(self, source: Input) -> Iterator[tuple[str, Any]]:
        before, count = 0, itertools.count(1)
        with source.open() as stream:
            for rows in arrays.flattened(stream, source):
                for number, row in zip(rows.numbers, rows.lines.split(b"\n"), strict=False):
                    line, chat = before + number, next(count)
                    try:
                        for place, value in self._row_values(utf8(row), source.name, line):
                            yield f"{place}, chat {chat}", value
                    except Unreadable as problem:
                        self.refuse(f"{source.name}, line {line}, chat {chat}", DocumentError(str(problem)))
                before += rows.line_breaks

    def _row_values(self, text: str, name: str, line: int) -> Iterator[tuple[str, Any]]:
        try:
            yield from _json_values(text, name, line)
        except DocumentError as error:
            self.refuse("", error)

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
        return _checked(settings) | found | {"messages": value[self._field]}


def template(option: str) -> str:
    is_path = os.path.isfile(option) or option.lower().endswith((".jinja", ".j2"))  # noqa: PTH113
    return _whole(Input(option)) if is_path else option


def tools(path: str) -> list[Any]:
    values = [value for _, value in _json_values(_whole(Input(path)), path)]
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


def _is_spread(source: Input, head: bytes) -> bool:
    """Whether the first value goes over several lines. A pipe has shown no head, so its name decides."""
    if not head:
        return source.path.lower().endswith(".json")
    return arrays.needs_flattening(head) if head.startswith(b"{") else bool(_GOES_ON.match(head))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeats := repeated_keys(pairs, found := dict(pairs)):
        raise Unreadable(repeated_field(repeats[0]))
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _whole(source: Input) -> str:
    return next(read_documents(source, format="text")).text


def _json_values(text: str, name: str, line: int = 1) -> Iterator[tuple[str, Any]]:
    """Any number of them, one after another. The text starts on `line`."""
    first_line, start, end = line, 0, 0
    while found := _NOT_BLANK.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise DocumentError(
                f"{name}, line {first_line + error.lineno - 1}: not JSON ({error.msg}: column {error.colno})."
            ) from None
        except Unreadable as problem:
            raise DocumentError(f"{name}, line {line}: {problem}") from None
        except (ValueError, RecursionError):
            raise DocumentError(f"{name}, line {line}: the JSON is too large or nests too deeply.") from None
        yield f"{name}, line {line}", value
