"""Where things are in the text of a chat. This module needs no jinja2."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from tokenloom.chat.selection import Selection
from tokenloom.compiler.post_processors import Span


class MessageSpan(NamedTuple):
    """Characters that belong to one message."""

    start: int
    end: int
    message: int


class Layout(Protocol):
    """The text, and ascending spans of it that are worked out when they are asked for."""

    text: str
    dropped_reasoning: Sequence[int]

    def answers(self) -> list[MessageSpan]:
        """What the model writes. Raises ChatError if that cannot be known."""

    def messages(self) -> list[MessageSpan]:
        """Each message with its header and its closing token."""

    def bodies(self) -> list[MessageSpan]:
        """The same without the headers, and without white space at the end."""


def learned_spans(layout: Layout, selection: Selection) -> list[Span]:
    """The characters to train on, in ascending spans."""
    if selection.is_all and not selection.excluded:
        return [(0, len(layout.text))]
    if selection.is_all:
        edges = [
            edge for span in layout.messages() if span.message in selection.excluded for edge in span[:2]
        ]
        return merged(list(zip([0, *edges[1::2]], [*edges[::2], len(layout.text)], strict=True)))
    spans = [span[:2] for span in layout.answers() if span.message not in selection.excluded]
    if selection.added:
        spans = sorted(spans + [span[:2] for span in layout.bodies() if span.message in selection.added])
    return merged(spans)


def merged(spans: Sequence[Span]) -> list[Span]:
    """Joins ascending spans that touch, and drops empty ones."""
    found: list[Span] = []
    for start, end in spans:
        if found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(end, found[-1][1])
        elif start < end:
            found.append((start, end))
    return found
