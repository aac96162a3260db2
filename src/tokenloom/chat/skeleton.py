"""Writes chats without running their template, where they differ from an earlier one only in their texts.

A sample of the shape, with one letter for each text, is rendered in the ordinary way. A symbolic run proves
that other texts would only take the place of those letters, so every position in the sample moves in step.
"""

import itertools
import json
import marshal
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from tokenloom.chat.inputs import REASONING_FIELDS
from tokenloom.chat.jinja.filters import NOW
from tokenloom.chat.jinja.symbolic import Outline, Slot, Unknown, outline_of
from tokenloom.chat.layout import MessageSpan
from tokenloom.chat.traced_layout import TracedLayout
from tokenloom.lazy import lazy

_LETTERS = dict(zip(("content", *REASONING_FIELDS), "xyzw", strict=True))
_MOST_SHAPE_BYTES = 1 << 15
# A template that repeats a text more often is left to the sandbox, which limits the size of its output.
_MOST_COPIES = 2


class Shape(NamedTuple):
    """A chat taken apart."""

    key: bytes
    """Its sample and its variables."""
    texts: list[str]


def shape_of(messages: Any, variables: Any) -> Shape | None:
    """None unless the chat is plain data."""
    if type(messages) is not list:
        return None
    sample, texts = [], []
    for message in messages:
        if type(message) is not dict:
            return None
        sample.append(copy := message.copy())
        for field, text in message.items():
            if field in _LETTERS and type(text) is str and text and not text.isspace():
                copy[field] = _LETTERS[field]
                texts.append(text)
    try:
        # This version writes equal data alike, whichever objects it shares.
        key = marshal.dumps((sample, variables), 2)
    except ValueError:
        return None
    return Shape(key, texts) if len(key) <= _MOST_SHAPE_BYTES else None


def sample_of(shape: Shape) -> list[dict[str, Any]] | None:
    """None if the key is ambiguous: it has arrays as mere bytes."""
    data = marshal.loads(shape.key)
    try:
        json.dumps(data)
    except (TypeError, RecursionError):
        return None
    return list(data[0])


class Skeleton:
    """The template's text around the texts of a shape."""

    def __init__(self, sample: TracedLayout, outline: Outline, letters: list[str]) -> None:
        self.sample, self._absent, self._dates = sample, outline.absent, outline.dates
        self._slots = [part for part in outline.parts if isinstance(part, Slot)]
        self._pieces = [""]
        for part in outline.parts:
            if isinstance(part, Slot):
                self._pieces += (letters[part.text], "")
            else:
                self._pieces[-1] += str.__str__(part)
        self.starts = list(itertools.accumulate(map(len, self._pieces)))[:-1:2]
        """Of the letters in the sample's text."""

    def is_outdated(self) -> bool:
        """Whether the template would write another date by now."""
        return bool(self._dates) and any(
            (NOW.get() or datetime.now()).strftime(format) != text for format, text in self._dates.items()
        )

    def filled(self, texts: list[str]) -> "FilledLayout | None":
        """None if the template might treat one of these texts in its own way."""
        if self._absent and holds_any(texts, self._absent):
            return None
        values = []
        for index, trims, is_json in self._slots:
            value = texts[index]
            for method, chars in trims:
                value = getattr(value, method)(chars)
            values.append(json.dumps(value, ensure_ascii=False)[1:-1] if is_json else value)
        pieces = self._pieces.copy()
        pieces[1::2] = values
        return FilledLayout(self, values, "".join(pieces))


class FilledLayout:
    """A `Layout` that is the sample's, with each position moved by the texts before it."""

    def __init__(self, skeleton: Skeleton, values: list[str], text: str) -> None:
        self._skeleton, self._values, self.text = skeleton, values, text
        self.dropped_reasoning = skeleton.sample.dropped_reasoning

    def answers(self) -> list[MessageSpan]:
        return self._spans(self._skeleton.sample.answers())

    def messages(self) -> list[MessageSpan]:
        return self._spans(self._skeleton.sample.messages())

    def bodies(self) -> list[MessageSpan]:
        return self._spans(self._skeleton.sample.bodies())

    def moved(self, positions: Sequence[int]) -> "array[int]":
        """Where these positions of the sample are in this text."""
        starts, growth = self._skeleton.starts, self._growth
        return array("I", [at + growth[bisect_left(starts, at)] for at in positions])

    @lazy
    def _growth(self) -> list[int]:
        return [0, *itertools.accumulate(len(value) - 1 for value in self._values)]

    def _spans(self, spans: list[MessageSpan]) -> list[MessageSpan]:
        edges = self.moved([edge for span in spans for edge in span[:2]])
        return list(map(MessageSpan, edges[::2], edges[1::2], (span.message for span in spans)))


def holds_any(texts: list[str], needles: Any) -> bool:
    """Whether one of the strings is in the texts. The search for one character is much the faster."""
    joined = "\0".join(texts)
    return any(needle[:1] in joined and needle in joined for needle in needles)


def skeleton_of(messages: list[dict[str, Any]], sample: TracedLayout) -> Skeleton | None:
    """`sample` is the layout of a shape's sample `messages`. None if it proves nothing for other texts."""
    chat, letters, unknown = sample.chat, list[str](), []
    for given, message in zip(messages, chat.messages, strict=True):
        slots = {}
        for field, text in given.items():
            if field in _LETTERS and text == _LETTERS[field]:
                slots[text] = Unknown(Slot(len(letters)))
                letters.append(text)
        own = {field: message[field] for field in _LETTERS if isinstance(message.get(field), str)}
        unknown.append(message | {field: slots.get(text, text) for field, text in own.items()})
    variables = {**chat.settings, "messages": unknown, "add_generation_prompt": sample.has_prompt}
    outline = outline_of(chat.template, variables, chat.budget())
    if outline is None:
        return None
    skeleton = Skeleton(sample, outline, letters)
    again = skeleton.filled(letters)
    is_sound = again and again.text == sample.text and len(skeleton.starts) <= _MOST_COPIES * len(letters)
    return skeleton if is_sound else None
