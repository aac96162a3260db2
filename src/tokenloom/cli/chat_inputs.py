"""The chats, tools, template and variables of a command that renders chats."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from typer import Option

from tokenloom.cli import inputs
from tokenloom.data import Format, Input, parse_rows, read_rows, read_text
from tokenloom.data.columns import COLUMNS
from tokenloom.data.shapes import ChatRow, checked_columns, checked_variables, described, read_chat
from tokenloom.errors import ChatError, TokenloomError

Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="WHAT=NAME", help="A chat's column of another name: prompt=question."),
]
Template = Annotated[
    str | None, Option("--template", help="A Jinja file, Jinja text, or the name of one of the tokenizer's.")
]
Variables = Annotated[
    list[str] | None,
    Option("--var", metavar="NAME=VALUE", help="A variable for the template: enable_thinking=false."),
]
TrainOn = Annotated[
    Literal["assistant", "last", "all"],
    Option("--train-on", case_sensitive=False, help="The messages that the mask covers."),
]
NoAdapt = Annotated[bool, Option("--no-adapt", help="Do not fit the messages to what the template reads.")]

_OPENS_JSON = re.compile(r"""\s*(\[\s*[\[\]{]|\{\s*["'}])""")
_MAIN_COLUMNS = ("messages", "prompt", "completion", "chosen", "rejected")


class Chats:
    """Gives each chat, after its place."""

    def __init__(
        self,
        arguments: list[str] | None,
        files: list[str] | None,
        rows: inputs.RowOptions,
        names: dict[str, str],
    ) -> None:
        self._columns = checked_columns(names, rows.field)
        self._fields = [
            name
            for meaning in _MAIN_COLUMNS
            for name in filter(None, (self._columns.get(meaning), *COLUMNS[meaning]))
        ]
        self.inputs = inputs.named_inputs(arguments, files, rows.format, self._fields[0])
        for source in self.inputs:
            source.size()
        self._argument = None if self.inputs else inputs.one_text(arguments or [], None)
        self._format: Format | None = rows.format
        self.bad_rows = inputs.BadRows(rows.skip_bad_rows)
        self.shapes, self.unused = Counter[str](), set[str]()

    def __iter__(self) -> Iterator[tuple[str, ChatRow]]:
        for place, value in self._chats():
            try:
                row = read_chat(value, self._columns)
            except ChatError as error:
                self.refuse(place, error)
                continue
            self.shapes[row.shape] += 1
            self.unused.update(row.unused)
            yield place, row
        self.bad_rows.report()
        if not self.shapes and not self.bad_rows.count:
            raise ChatError("The input holds no chat.")

    def description(self) -> str:
        """The shapes of the rows so far, and the columns that they leave out."""
        return described(self.shapes, self.unused)

    def refuse(self, place: str, error: TokenloomError) -> None:
        """Raises, or counts the chat as a bad row."""
        self.bad_rows.add(error.at(place) if place else error)

    def _chats(self) -> Iterator[tuple[str, Any]]:
        for place, value in self._values():
            first = value[0] if isinstance(value, list) and value else None
            keys = (first if isinstance(first, dict) else {}).keys()
            if isinstance(first, list) or (keys & self._fields and not keys & {"role", "from"}):
                yield from ((f"{place}, chat {number}", chat) for number, chat in enumerate(value, 1))
            else:
                yield place, value

    def _values(self) -> Iterator[tuple[str, Any]]:
        if self._argument is not None and not _OPENS_JSON.match(self._argument):
            yield "", [{"role": "user", "content": self._argument}]
        elif self._argument is not None:
            yield from ((row.place, row.value) for row in parse_rows(self._argument, "the argument"))
        for source in self.inputs:
            for row in read_rows(
                source, format=self._format, fields=self._fields, on_bad_row=self.bad_rows.add
            ):
                yield f"{row.place}, chat {row.index}" if row.index else row.place, row.value


def columns(pairs: list[str] | None) -> dict[str, str]:
    """The names that --column gives."""
    if wrong := [pair for pair in pairs or () if "=" not in pair]:
        raise ChatError(f"--column takes WHAT=NAME, such as prompt=question, not {wrong[0]!r:.60}.")
    return {what.strip().lower(): name for what, _, name in (pair.partition("=") for pair in pairs or ())}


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
    return checked_variables(found)
