"""Whole rows of a dataset, whatever columns or JSON values they hold."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from tokenloom.data import arrays
from tokenloom.data.blocks import Format, ReadOptions, Unreadable
from tokenloom.data.formats import format_of, row_word
from tokenloom.data.lines import UNIQUE_KEYS, not_json
from tokenloom.data.reader import OnBadRow, numbered_values, raise_error, read_text
from tokenloom.data.streams import DocumentError, Input
from tokenloom.errors import Location

_NOT_BLANK = re.compile(r"[^\s\ufeff]")
# Where JSON breaks a line, there is punctuation on one side.
_GOES_ON = rb"[^\n]*?([\[{,:]\s*?\n|\n\s*[]},:])"


class Row(msgspec.Struct, frozen=True):
    """A JSON value, or a dict of a table's columns, and where it stands."""

    value: Any
    place: str
    """Such as `chats.jsonl, line 3`."""
    index: int | None = None
    """Its number in an array of rows, from 1."""


def read_rows(
    source: Input,
    *,
    format: Format | None = None,
    fields: Sequence[str] = ("messages",),
    on_bad_row: OnBadRow = raise_error,
) -> Iterator[Row]:
    """The rows of a table, or of JSON, which is what an input is unless its name or `format` says otherwise.

    A row need not have `fields`. They only tell an array of rows from one row that is a list of messages.
    """
    format = format_of(source.path, format)
    is_table = format not in ("text", "lines", "jsonl", "json")
    head = arrays.opening(source.head()) if not is_table and source.size() else b""
    if is_table or _opens_array_of_rows(head, fields):
        options = ReadOptions(format if is_table else "json", fields[0], records_with=(), all_columns=True)
        indices = itertools.repeat(None) if is_table else itertools.count(1)

        def on_bad_index(error: DocumentError) -> None:
            next(indices)
            on_bad_row(error)

        for number, value in numbered_values(source, options, on_bad_index):
            yield Row(value, f"{source.name}, {row_word(format)} {number}", next(indices))
    elif format != "text" and not _spans_lines(source, head):
        for number, line in numbered_values(source, ReadOptions("lines"), on_bad_row):
            try:
                yield from parse_rows(line, source.name, number)
            except DocumentError as error:
                on_bad_row(error)
    else:
        yield from parse_rows(read_text(source), source.name)


def parse_rows(text: str, name: str, line: int = 1) -> Iterator[Row]:
    """Any number of JSON values, one after another. The text starts on `line`."""
    first_line, start, end = line, 0, 0
    while found := _NOT_BLANK.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = UNIQUE_KEYS.raw_decode(text, start)
        except (ValueError, RecursionError, Unreadable) as error:
            line = first_line + error.lineno - 1 if isinstance(error, json.JSONDecodeError) else line
            cause = str(error) if isinstance(error, Unreadable) else not_json(error)
            raise DocumentError(cause, code="bad-row", location=Location(name, line)) from None
        yield Row(value, f"{name}, line {line}")


def _opens_array_of_rows(head: bytes, fields: Sequence[str]) -> bool:
    keys = (json.dumps(name, ensure_ascii=False).encode(errors="replace") for name in fields)
    before_role = re.split(rb'"(?:role|from)"\s*:', head, maxsplit=1)[0]
    has_field = re.search(rb"(?:%b)\s*:" % b"|".join(map(re.escape, keys)), before_role, re.IGNORECASE)
    return bool(re.match(rb"\[\s*[\[{]" if has_field else rb"\[\s*\[", head))


def _spans_lines(source: Input, head: bytes) -> bool:
    """Whether the first value goes over several lines. A pipe has shown no head, so its name decides."""
    if not head:
        return source.path.lower().endswith(".json")
    return arrays.needs_flattening(head) if head.startswith(b"{") else bool(re.match(_GOES_ON, head))
