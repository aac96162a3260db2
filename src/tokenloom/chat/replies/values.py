"""Reads the values of arguments: JSON, Python's literals, or text that a tool's schema gives a type."""

import json
import math
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

from tokenloom.chat.replies.marked_text import MARKS, Phrase, any_of, start_of_any
from tokenloom.limits import MAX_ARGUMENT_NESTING

_SPACE = re.compile(r"\s*")
_WORD = re.compile(r"[\w.+-]+")
_BARE_KEY = re.compile(rf"[^:,{{}}\[\]{MARKS}]*")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_IN_QUOTES = {quote: re.compile(rf"[^{quote}\\]*(?:\\.[^{quote}\\]*)*", re.DOTALL) for quote in "\"'"}
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_ESCAPED = dict(zip("abfnrtv\\'\"\n", [*"\a\b\f\n\r\t\v\\'\"", ""], strict=True))
_JSON_WORDS = {"true": True, "false": False, "null": None}
_WORDS = _JSON_WORDS | {"True": True, "False": False, "None": None}
_TYPES: dict[type, set[str]] = {
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"integer", "number"},
    list: {"array"},
    dict: {"object"},
    type(None): {"null"},
}
_JSON = json.JSONDecoder(strict=False)


class MalformedError(Exception):
    """The text does not follow the format, whatever comes after it."""


class UnfinishedError(MalformedError):
    """The text ends too early to tell."""


class Cursor:
    """A position in marked text. Each method moves past what it reads, and past white space before that."""

    def __init__(self, text: str, at: int, spell: Callable[[str], str]) -> None:
        self.text, self.at, self.spell = text, at, spell

    def peek(self) -> str:
        self.at = self._end_of(_SPACE)
        return self.text[self.at]

    def accept(self, phrase: Phrase) -> bool:
        if not phrase:
            return True
        self.peek()
        if start_of_any(phrase).match(self.text, self.at):
            raise self.unfinished()
        if found := any_of(phrase).match(self.text, self.at):
            self.at = found.end()
        return bool(found)

    def expect(self, phrase: Phrase) -> None:
        if not self.accept(phrase):
            raise MalformedError

    def word(self, pattern: re.Pattern[str]) -> str:
        self.peek()
        start, self.at = self.at, self._end_of(pattern)
        if start == self.at:
            raise MalformedError
        return self.text[start : self.at]

    def up_to(self, pattern: re.Pattern[str]) -> str:
        """The marked text before the next match, with its white space."""
        if not (found := pattern.search(self.text, self.at)):
            raise self.unfinished()
        start, self.at = self.at, found.end()
        return self.text[start : found.start()]

    def value(self, quote: str | None = None, depth: int = 0) -> Any:
        """JSON. With a `quote`, even an empty one, also Python's literals. With any other also bare keys."""
        first = self.peek()
        if depth > MAX_ARGUMENT_NESTING:
            raise MalformedError
        if first in "[{":
            return self._collection(first == "{", quote, depth + 1)
        if first == '"' or (first == "'" and quote is not None):
            return self._string(first, is_json=quote is None)
        if quote and self.accept((quote,)):
            return self.spell(self.up_to(any_of((quote,))))
        word, words = self.word(_WORD), _JSON_WORDS if quote is None else _WORDS
        if word in words:
            return words[word]
        try:
            if number := _NUMBER.fullmatch(word):
                value = float(word) if any(number.groups()) else int(word)
                if abs(value) != math.inf:
                    return value
        except ValueError:  # Python refuses to read very long integers.
            pass
        raise MalformedError

    def unfinished(self) -> UnfinishedError:
        self.at = len(self.text)
        return UnfinishedError()

    def _end_of(self, pattern: re.Pattern[str]) -> int:
        found = pattern.match(self.text, self.at)
        if (end := found.end() if found else self.at) == len(self.text):
            raise self.unfinished()
        return end

    def _collection(self, is_object: bool, quote: str | None, depth: int) -> Any:
        self.at += 1
        closer, keys, items = "}" if is_object else "]", [], list[Any]()
        while self.peek() != closer:
            if items:
                self.expect((",",))
                if quote is not None and self.peek() == closer:
                    break
            if is_object:
                keys.append(self._key(quote, depth))
                self.expect((":",))
            items.append(self.value(quote, depth))
        self.at += 1
        return dict(zip(keys, items, strict=True)) if is_object else items

    def _key(self, quote: str | None, depth: int) -> str:
        if quote and self.peek() not in "\"'" + quote[0]:
            return self.word(_BARE_KEY).rstrip()
        if not isinstance(key := self.value(quote, depth), str):
            raise MalformedError
        return key

    def _string(self, quote: str, *, is_json: bool) -> str:
        start = self.at = self.at + 1
        end = self._end_of(_IN_QUOTES[quote])
        if self.text[end] != quote:
            raise self.unfinished()
        self.at, text = end + 1, self.spell(self.text[start:end])
        try:
            return str(_JSON.decode(f'"{text}"'))
        except ValueError:
            if is_json:
                raise MalformedError from None
        return _ESCAPE.sub(_unescaped, text)


def _unescaped(escape: re.Match[str]) -> str:
    if len(escape[1]) > 1 and (code := int(escape[1][1:], 16)) <= sys.maxunicode:
        return chr(code)
    return _ESCAPED.get(escape[1], escape[0])


def whole_value(text: str, quote: str | None) -> Any:
    """The value that is all of a spelled text. Raises MalformedError if there is none."""
    cursor = Cursor(text.strip() + " ", 0, str)
    try:
        value = cursor.value(quote)
    except UnfinishedError:
        raise MalformedError from None
    if cursor.at < len(cursor.text) - 1:
        raise MalformedError
    return value


def typed(text: str, types: set[str]) -> Any:
    """The value that the text spells, unless the schema's `types` make it a string."""
    try:
        value = text if types == {"string"} else whole_value(text, "")
    except MalformedError:
        return text
    is_text = isinstance(value, str) or ("string" in types and not types & _TYPES[type(value)])
    return text if is_text else value


def types_of(parameters: Any, key: str) -> set[str]:
    """The JSON types that a tool's schema allows for a parameter. Empty if it does not say."""
    types, seen, waiting = set[str](), set[int](), [_inside(parameters, "properties", key)]
    while waiting:
        if not isinstance(schema := waiting.pop(), Mapping) or id(schema) in seen:
            continue
        seen.add(id(schema))
        types.update(map(str, _listed(schema.get("type"))), ["null"] if schema.get("nullable") else [])
        for choice in _listed(schema.get("enum")) + _listed(schema.get("const")):
            types |= _TYPES.get(type(choice), {"string"})
        waiting += [one for group in ("anyOf", "oneOf", "allOf") for one in _listed(schema.get(group))]
        if "$ref" in schema:
            waiting.append(_inside(parameters, *str(schema["$ref"]).split("/")[1:]))
    return types


def _inside(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]
