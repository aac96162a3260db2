"""What a picture holds, whichever way it is drawn."""

from typing import Literal

from tokenloom.pickling import stored
from tokenloom.spec.record import Record

Kind = Literal["token", "special", "unknown", "piece", "dropped", "removed"]
"""A piece has not reached the model yet. The vocabulary drops characters; earlier stages remove them."""


@stored
class TokenBox(Record, frozen=True):
    """A token, or a part of the text that has none."""

    kind: Kind
    text: str
    """Bytes that make no whole character are the surrogates of `surrogateescape`."""
    span: tuple[int, int] | None
    """Characters of the caller's text. None for what the template or padding added."""
    id: int | None = None
    token: str | None = None
    """As the vocabulary spells it."""
    is_trained: bool | None = None
    """The assistant mask, if this is a token of a chat."""


@stored
class Stage(Record, frozen=True):
    """The text after one stage of the pipeline."""

    description: str
    cells: list[TokenBox] | None
    """None if it left the text as it was."""


@stored
class Panel(Record, frozen=True):
    """One text through one tokenizer."""

    title: str
    summary: str
    cells: list[TokenBox]
    stages: tuple[Stage, ...] = ()
    notes: tuple[str, ...] = ()


Scene = list[list[Panel]]
"""A row for each text, with a panel for each tokenizer."""


def lines_of(boxes: list[TokenBox]) -> list[list[TokenBox]]:
    """Breaks where the text does, but keeps a run of empty lines together."""
    lines: list[list[TokenBox]] = []
    is_ended = True
    for box in boxes:
        if is_ended and (not lines or box.text.strip("\r\n")):
            lines.append([])
        lines[-1].append(box)
        is_ended = box.text.endswith("\n")
    return lines


def caption_of(box: TokenBox) -> str:
    """What stands under the box."""
    if box.id is not None:
        return str(box.id)
    return "" if box.kind == "piece" or (box.kind == "removed" and box.text.isspace()) else box.kind
