"""Where things are in the text of a chat."""

from collections.abc import Iterable, Sequence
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


def learned_edges(layout: Layout, selection: Selection) -> list[int]:
    """The ascending starts and ends of the stretches of characters to train on."""
    is_all, excluded, added = selection
    if is_all:
        gaps = [span for span in layout.messages() if span.message in excluded] if excluded else []
        return merged(
            zip(
                [0, *(gap.end for gap in gaps)], [*(gap.start for gap in gaps), len(layout.text)], strict=True
            )
        )
    spans = [span[:2] for span in layout.answers() if span.message not in excluded]
    if added:
        spans = sorted(spans + [span[:2] for span in layout.bodies() if span.message in added])
    return merged(spans)


def merged(spans: Iterable[Span]) -> list[int]:
    """The starts and ends of ascending spans, without empty ones and with those that touch joined."""
    edges: list[int] = []
    for start, end in spans:
        if edges and start <= edges[-1]:
            edges[-1] = max(end, edges[-1])
        elif start < end:
            edges += start, end
    return edges


def paired(edges: list[int]) -> list[Span]:
    """Starts and ends as spans."""
    return list(zip(edges[::2], edges[1::2], strict=True))
