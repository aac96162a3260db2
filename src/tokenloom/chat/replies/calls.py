"""Reads one tool call from marked text."""

import functools
import itertools
import re
from collections.abc import Mapping
from typing import Any

from tokenloom.chat.replies.grammar import CallFormat, Envelope, Parameters
from tokenloom.chat.replies.marked_text import (
    ARGUMENTS,
    GAP,
    ID,
    INDEX,
    MARKS,
    NAME,
    OBJECT,
    SLOTS,
    Phrase,
    any_of,
    has_marker,
    is_marker,
    source_of,
)
from tokenloom.chat.replies.values import Cursor, MalformedError, typed, types_of, whole_value

_NAME = r"(?:[\w.\-/]|:(?!\d)){1,256}"
_WORDS = {NAME: re.compile(_NAME), ID: re.compile(r"[\w.:\-]+"), INDEX: re.compile(r"\d+")}
_KEY = rf"""[^\s<>="'(){{}},:{MARKS}]{{1,256}}"""
_BARE_KEY = re.compile(rf"{_KEY}(?: {_KEY}){{0,8}}")
_KEY_IN_TAG = re.compile(rf'[^\n<>"{MARKS}]{{1,256}}')
_LONGEST_HEADER = 512


class CallReader:
    """Has what was read of a call, also after an error. `schemas` has the parameters of each tool."""

    def __init__(self, format: CallFormat, schemas: Mapping[str, Any], cursor: Cursor) -> None:
        self._format, self._schemas, self._cursor = format, schemas, cursor
        self.name = ""
        self.id: str | None = None
        self.arguments: dict[str, Any] = {}
        self.header: str | None = None

    def read(self, opener: Phrase) -> None:
        """Moves the cursor past the call. Raises MalformedError or UnfinishedError."""
        cursor, format, start = self._cursor, self._format, self._cursor.at
        body = format.body
        if format.header_end:
            self._header()
            body = body[body.index(format.header_end) + 1 :]
        else:
            cursor.expect(opener)
        for is_slot, units in itertools.groupby(body, SLOTS.__contains__):
            if not is_slot:
                cursor.expect(tuple(units))
                continue
            for slot in units:
                self._slot(slot, start)
        cursor.expect(format.closer)

    def _header(self) -> None:
        cursor, format = self._cursor, self._format
        if cursor.peek() not in "<[" and not is_marker(cursor.peek()) and not self._is_at(format.opener[:2]):
            raise MalformedError
        window = cursor.text[cursor.at : cursor.at + _LONGEST_HEADER]
        header, end, _ = window.partition(format.header_end)
        if name := re.search(f"{source_of(format.opener)}({_NAME})", header):
            self.name = name[1]
        if not end:
            raise MalformedError if len(window) == _LONGEST_HEADER else cursor.unfinished()
        self.header = header
        cursor.at += len(header + end)
        if not name:
            raise MalformedError

    def _slot(self, slot: str, start: int) -> None:
        cursor, format = self._cursor, self._format
        if slot == OBJECT and format.envelope:
            self._envelope(format.envelope)
        elif slot == ARGUMENTS and format.parameters:
            self._parameters(format.parameters)
        elif slot == ARGUMENTS:
            self.arguments = _arguments(cursor.value())
        elif slot == NAME:
            self._set_name(cursor.word(_WORDS[NAME]))
        else:
            self.id = cursor.word(_WORDS[slot])
            if slot == INDEX:
                # The id is the whole word that the number ends, as in `functions.boil:0`.
                self.id = re.split(r"[^\w.:/\-]", cursor.text[start : cursor.at])[-1]

    def _set_name(self, name: Any) -> None:
        if not name or not isinstance(name, str) or self.name not in ("", name):
            raise MalformedError
        self.name = name

    def _envelope(self, keys: Envelope) -> None:
        cursor = self._cursor
        cursor.peek()
        # A call that goes wrong later on still has its name.
        before_name = ("{", '"', keys.name, '"', ":", '"') if keys.name else ("{", '"')
        if early := re.compile(f'{source_of(before_name)}({_NAME})"').match(cursor.text, cursor.at):
            self._set_name(early[1])
        if not isinstance(call := cursor.value(), dict):
            raise MalformedError
        if keys.id and isinstance(call.get(keys.id), str | int):
            self.id = str(call.pop(keys.id))
        if keys.name is None:
            if len(call) != 1:
                raise MalformedError
            name, arguments = call.popitem()
        else:
            name = call.pop(keys.name, None)
            # Arguments under another key must not pass for a call that has none.
            is_plain = not call and (has_marker(self._format.list_opener + self._format.opener))
            arguments = call.get(keys.arguments, {} if is_plain else None)
        self._set_name(name)
        self.arguments = _arguments(arguments)

    def _parameters(self, syntax: Parameters) -> None:
        cursor, closer = self._cursor, self._format.closer
        while not self._is_at(closer):
            if self.arguments:
                cursor.expect(syntax.separator)
                if self._is_at(closer):
                    break
            cursor.expect(syntax.opener)
            key = cursor.word(_KEY_IN_TAG if syntax.opener else _BARE_KEY).rstrip()
            if key in self.arguments:
                raise MalformedError
            self.arguments[key] = self._quoted(syntax) if syntax.quote else self._unquoted(syntax, key)

    def _is_at(self, phrase: Phrase) -> bool:
        at = self._cursor.at
        found, self._cursor.at = self._cursor.accept(phrase), at
        return found

    def _quoted(self, syntax: Parameters) -> Any:
        cursor, is_plain = self._cursor, syntax.quote in "\"'"
        cursor.expect(syntax.before_value)
        if not syntax.escapes and is_plain and cursor.accept((syntax.quote,)):
            value: Any = self._text()
        else:
            value = cursor.value("" if is_plain else syntax.quote)
        cursor.expect(syntax.closer)
        return value

    def _unquoted(self, syntax: Parameters, key: str) -> Any:
        cursor = self._cursor
        if not (is_string := cursor.accept(syntax.before_string)):
            cursor.expect(syntax.before_value)
        text = self._text().removeprefix(syntax.padding[0]).removesuffix(syntax.padding[1])
        if syntax.before_string == syntax.before_value:
            return typed(text, types_of(self._schemas.get(self.name), key))
        return text if is_string else whole_value(text, "")

    def _text(self) -> str:
        end, next_call = _text_patterns(self._format)
        text = self._cursor.up_to(end)
        if next_call.search(text):
            # This call was left open, and the end that was found is another's.
            raise MalformedError
        return self._cursor.spell(text)


def _arguments(value: Any) -> dict[str, Any]:
    """Models that have learned from an API's logs write the object as a string."""
    if not isinstance(value := whole_value(value, None) if isinstance(value, str) else value, dict):
        raise MalformedError
    return value


@functools.lru_cache(maxsize=256)
def _text_patterns(format: CallFormat) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The end of a value that has no escapes, and the start of another call.

    Such a value may spell its own closer, so a closer counts only before another key or the end of the call.
    """
    syntax = format.parameters
    assert syntax

    def source(*phrases: Phrase) -> str:
        units = itertools.chain(*phrases)
        return GAP.join(_WORDS[unit].pattern if unit in _WORDS else re.escape(unit) for unit in units)

    key = (_KEY_IN_TAG if syntax.opener else _BARE_KEY).pattern
    before_value = any_of(syntax.before_value, syntax.before_string).pattern
    next_key = f"{source(syntax.separator, syntax.opener)}{GAP}{key}{GAP}(?:{before_value})"
    next_call, last = source(format.separator, format.opener, format.body[:-1]), source(format.closer)
    if not has_marker(format.closer) and format.list_closer:
        last += f"{GAP}(?:{next_call}|{source(format.list_closer)})"
    closer = re.escape(syntax.quote) if syntax.quote else source(syntax.closer)
    rest = source(syntax.closer) if syntax.quote else ""
    inside = GAP.join((source(format.closer[-1:]), next_call, source(syntax.opener)))
    return (
        re.compile(
            f"{closer}(?={GAP}{rest}{GAP}(?:{next_key}|{last}))"
            if rest
            else f"{closer}(?={GAP}(?:{next_key}|{last}))"
        ),
        re.compile(inside if syntax.opener else "(?!)"),
    )
