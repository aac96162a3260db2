"""Writes chats without running their template, where they differ from an earlier one only in their texts.

A sample of the shape, with one letter for each text, is rendered in the ordinary way. A symbolic run proves
that other texts would only take the place of those letters, so every position in the sample moves in step.
"""

import itertools
import json
import marshal
from bisect import bisect_left
from collections.abc import Iterable, Set
from datetime import datetime
from typing import Any

from msgspec import Struct

from tokenloom import _kernel
from tokenloom.chat.fitting import Attempt
from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.jinja.filters import NOW
from tokenloom.chat.jinja.symbolic import Outline, Slot, Unknown, outline_of
from tokenloom.chat.layout import Layout, MessageSpan
from tokenloom.chat.message_parts import REASONING_FIELDS
from tokenloom.chat.tiny_chats import Message
from tokenloom.chat.traced_layout import TracedLayout
from tokenloom.chat.turn_markers import MARKER

_LETTERS = dict(zip(("content", *REASONING_FIELDS), "xyzw", strict=True))
# One for each part of a message, from a long run of letters that have no case.
_LETTERS_OF_PARTS = "".join(map(chr, range(0x4E00, 0x5200)))
_SHAPER = _kernel.Shaper(_LETTERS, "content", "text", _LETTERS_OF_PARTS, "tool_calls")
_MOST_SHAPE_BYTES = 1 << 15
# A template that repeats a text more often is left to the sandbox, which limits the size of its output.
_MOST_COPIES = 2

Place = tuple[int, int]
"""A position, as the number of the template's characters before it, and that of the texts."""


class Shape(Struct):
    """A chat taken apart."""

    key: bytes
    """Its sample and its variables."""
    texts: list[str]


def shape_of(messages: Any, variables: Any) -> Shape | None:
    """None unless the chat is plain data. With a tool call, it would hardly come again."""
    if type(messages) is not list or (found := _SHAPER.split(messages)) is None:
        return None
    try:
        # This version writes equal data alike, whichever objects it shares.
        key = marshal.dumps((found[0], variables), 2)
    except ValueError:
        return None
    return Shape(key, found[1]) if len(key) <= _MOST_SHAPE_BYTES else None


def sample_of(shape: Shape) -> list[Message] | None:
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
        self._starts = list(itertools.accumulate(map(len, self._pieces)))[:-1:2]

    def places(self, positions: Iterable[int]) -> list[Place]:
        """Of positions in the sample's text."""
        return [(at - (texts := bisect_left(self._starts, at)), texts) for at in positions]

    def is_outdated(self) -> bool:
        """Whether the template would write another date by now."""
        return bool(self._dates) and any(
            (NOW.get() or datetime.now()).strftime(format) != text for format, text in self._dates.items()
        )

    def filled(self, texts: list[str]) -> "FilledLayout | None":
        """None if the template might treat one of these texts in its own way."""
        if self._absent:
            joined = "\0".join(texts)
            for needle in self._absent:
                # The search for one character is much the faster.
                if needle[:1] in joined and needle in joined:
                    return None
        pieces, lengths, at = self._pieces.copy(), [0], 1
        for index, trims, is_json in self._slots:
            value = texts[index]
            for method, chars in trims:
                value = getattr(value, method)(chars)
            pieces[at] = value = json.dumps(value, ensure_ascii=False)[1:-1] if is_json else value
            lengths.append(lengths[-1] + len(value))
            at += 2
        return FilledLayout(self, lengths, "".join(pieces))


class FilledLayout:
    """A `Layout` that is the sample's, with each position moved by the texts before it."""

    def __init__(self, skeleton: Skeleton, lengths: list[int], text: str) -> None:
        """`lengths` has that of no text, of the first, of the first two, and so on."""
        self._skeleton, self._lengths, self.text = skeleton, lengths, text
        self.dropped_reasoning = skeleton.sample.dropped_reasoning

    def answers(self) -> list[MessageSpan]:
        return self._spans(self._skeleton.sample.answers())

    def messages(self) -> list[MessageSpan]:
        return self._spans(self._skeleton.sample.messages())

    def bodies(self) -> list[MessageSpan]:
        return self._spans(self._skeleton.sample.bodies())

    def moved(self, places: list[Place]) -> list[int]:
        """Where they are in this text."""
        lengths = self._lengths
        return [own + lengths[texts] for own, texts in places]

    def _spans(self, spans: list[MessageSpan]) -> list[MessageSpan]:
        edges = self.moved(self._skeleton.places(edge for span in spans for edge in span[:2]))
        return list(map(MessageSpan, edges[::2], edges[1::2], (span.message for span in spans)))


def skeleton_of(messages: list[Message], sample: Layout, absent: Set[str]) -> Skeleton | None:
    """`sample` is the layout of a shape's sample `messages`. None if it proves nothing for other texts.

    The skeleton takes no text that holds one of the `absent` strings.
    """
    # What took a second rendering to decide may depend on the texts in ways that the skeleton misses.
    if not isinstance(sample, TracedLayout) or sample.chat.renderings > 1:
        return None
    letters, slots = list[str](), list[dict[str, Slot]]()
    for message in messages:
        # A message may also keep its own text, as the stand-in for a reply does.
        found = _SHAPER.split([message])
        own = [text for text in found[1] if len(text) == 1] if found else []
        if sample.rejected and not _has_only_letters(message, own, sample.chat):
            return None
        slots.append({letter: Slot(at) for at, letter in enumerate(own, len(letters))})
        letters += own

    def outline_for(attempt: Attempt) -> Outline | None:
        chat, error, trial_steps = attempt
        unknown = list(map(_with_slots, chat.messages, slots))
        variables = {**chat.settings, "messages": unknown, "add_generation_prompt": sample.has_prompt}
        return outline_of(chat.template, variables, chat.budget(), error, trial_steps)

    outline = outline_for(Attempt(sample.chat, ""))
    if outline is None or sum(isinstance(part, Slot) for part in outline.parts) > _MOST_COPIES * len(letters):
        return None
    outline.absent.update(absent)
    # Other texts get the same form only if the template treats them alike in each form that was rejected.
    for attempt in sample.rejected:
        if (other := outline_for(attempt)) is None:
            return None
        # A text that is left out before a marker counts as reasoning, and so as no loss.
        outline.absent.update(other.absent, MARKER.findall(attempt.chat.template))
        outline.dates.update(other.dates)
    skeleton = Skeleton(sample, outline, letters)
    again = skeleton.filled(letters)
    return skeleton if again and again.text == sample.text else None


def _has_only_letters(message: Message, letters: list[str], chat: TemplateInput) -> bool:
    """Whether fitting can do no more than move and join its letters."""
    if not isinstance(parts := message.get("content"), list):
        return True
    return not chat.has_data(message) and all(
        type(part) is dict and part.get("text") in letters for part in parts
    )


def _with_slots(record: Message, slots: dict[str, Slot], fields: Iterable[str] = _LETTERS) -> Message:
    """A message of the sample, or a part of one, with unknown texts for its letters."""
    found = record.copy()
    for field in record.keys() & fields:
        letters = str.__str__(value) if isinstance(value := record[field], str) else ""
        if letters and slots.keys() >= set(letters):
            found[field] = Unknown(*map(slots.__getitem__, letters))
        elif field == "content" and isinstance(value, list):
            found[field] = [
                _with_slots(part, slots, ["text"]) if type(part) is dict else part for part in value
            ]
    return found
