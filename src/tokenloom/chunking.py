"""Slices of a text that fit a budget of tokens.

A slice need not encode as it did inside the whole text, so offsets only suggest where to cut. Each slice is
counted on its own before it is given out.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tokenloom.arguments import whole_number
from tokenloom.errors import EncodeError, Hint
from tokenloom.pickling import exported
from tokenloom.spec.record import Record
from tokenloom.unicode import graphemes

# How far past a cut the text is read, in characters. The end of a window changes the tokens near it:
# WordPiece spells out the first 100 letters of a word that is one unknown token as a whole.
_LOOKAHEAD = 256
_USUAL_CHARS_PER_TOKEN = 5
# A run of marks or flags that is longer than this is nothing that a reader sees as one character.
_LONGEST_CLUSTER = 64

_LINE_END = r"(?:[^\S\n]*+\n)"
_CLOSERS = r"""["'”’»)\]*_」』）】》]*+"""
_ABBREVIATION = r"(?<!\.[A-Za-z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\bMrs\.)"
_SPACED_STOP = rf"[.!?…։؟۔।॥።]{_ABBREVIATION}{_CLOSERS}(?=\s)"
_STOP = rf"(?:{_SPACED_STOP}|[。！？｡။។](?![。！？｡!?]){_CLOSERS})"

# The kinds of boundary, best first. Group 1 is the white space there, which either side can take. A gap at
# the end of a line leaves the next line its indentation.
_BOUNDARIES = tuple(
    re.compile(pattern)
    for pattern in (
        rf"(?<=\S)({_LINE_END}{{2,}}+)",
        rf"{_STOP}({_LINE_END}++)",
        rf"{_STOP}({_LINE_END}++|\s*+)",
        rf"(?<=\S)({_LINE_END}++)",
        rf"(?<=\S)(?:(?=[^\S\xa0\u2007\u202f])|(?<=[，、；：。！？\u200b]))({_LINE_END}++|\s*+)",
    )
)
_WORD = _BOUNDARIES[-1]


@exported
class Chunk(Record, frozen=True):
    """A slice of a text, from `Tokenizer.chunks`."""

    text: str
    """`whole[start:end]`."""
    start: int
    """Where it starts in the whole text, in characters."""
    end: int
    """Where it ends, exclusive."""


class Measure(NamedTuple):
    """What cutting needs of a tokenizer. Neither function may truncate or pad."""

    count: Callable[[str], int]
    """With the template's tokens, if the budget is to cover them."""
    offsets: Callable[[str], Sequence[tuple[int, int]]]
    """Without the template's tokens."""


def truncate(measure: Measure, text: str, max_tokens: int) -> str:
    """The longest start of the text that fits."""
    return text[: _Chunker(measure, text, max_tokens, 0).reach(0, required=True)]


def chunks(measure: Measure, text: str, max_tokens: int, overlap: int) -> list[Chunk]:
    """Slices that cover the text, cut at paragraphs, sentences or words where those fit."""
    chunker = _Chunker(measure, text, max_tokens, overlap)
    found = []
    start = covered = 0
    while covered < len(text):
        covered = chunker.end_of_chunk(start, covered)
        found.append(Chunk(text[start:covered], start, covered))
        start = chunker.next_start(start, covered)
    return found


class _Chunker:
    def __init__(self, measure: Measure, text: str, max_tokens: int, overlap: int) -> None:
        if not isinstance(text, str):
            raise EncodeError(f"text must be a str, not {type(text).__name__}.")
        self._count, self._offsets = measure
        self._text = text
        self._max_tokens = whole_number("max_tokens", max_tokens, 0, error=EncodeError)
        self._overlap = whole_number("overlap", overlap, 0, error=EncodeError)
        self._template = self._count("")
        self._budget = self._max_tokens - self._template
        if self._budget < 0:
            raise EncodeError(
                f"max_tokens={max_tokens} is less than the template's own {self._template} tokens.",
                hint=Hint("Raise it, or pass {option}.", "add_special_tokens=False", "Raise it."),
            )
        if self._overlap >= max(self._budget, 1):
            raise EncodeError(
                f"overlap={overlap} leaves no room for new text: max_tokens={max_tokens} holds "
                f"{self._budget} tokens of text. Lower overlap, or raise max_tokens."
            )
        self._window = self._budget * _USUAL_CHARS_PER_TOKEN
        self._latest_reach = -1, -1

    def end_of_chunk(self, start: int, covered: int) -> int:
        """Where the chunk from `start` ends, which is past the part that earlier chunks have covered."""
        reach = self.reach(start, required=True)
        if reach == len(self._text):
            return reach
        floor = covered
        for rank, boundary in enumerate(_BOUNDARIES):
            cut = self._last_cut(boundary, start, floor, reach)
            if cut is None:
                continue
            # A short chunk is worth it only if that keeps the next part whole. A heading stays with the
            # start of a paragraph that has to be split anyway.
            if 2 * cut >= covered + reach or self._next_part_fits(start, cut, rank):
                return cut
            floor = cut
        return reach

    def next_start(self, start: int, end: int) -> int:
        """Where the chunk after this one starts. The overlap gives way if nothing new would fit beside it."""
        if not self._overlap or end == len(self._text):
            return end
        chunk = self._text[start:end]
        offsets = self._offsets(chunk)
        earliest = max(1, offsets[-self._overlap][0] if len(offsets) > self._overlap else 0)
        words = (
            gap.end() for gap in _WORD.finditer(chunk, earliest - 1) if earliest <= gap.end() < len(chunk)
        )
        characters = (at for at in range(earliest, len(chunk)) if _is_cluster_boundary(chunk, at))
        for candidates in (words, characters):
            for at in candidates:
                if self._count(chunk[at:]) - self._template <= self._overlap:
                    return start + at if self._adds_text(start + at, end) else end
        return end

    def reach(self, start: int, *, required: bool = False) -> int:
        """The end of as many tokens from `start` on as fit. It is `start` if not even a character does."""
        if self._latest_reach[0] != start:
            self._latest_reach = start, self._find_reach(start)
        reach = self._latest_reach[1]
        if required and reach == start < len(self._text):
            character = self._text[start]
            raise EncodeError(
                f"max_tokens={self._max_tokens} is too small for the character {character!r} at position "
                f"{start}, which alone takes {self._count(character)} tokens. Raise max_tokens."
            )
        return reach

    def _find_reach(self, start: int) -> int:
        window, offsets = self._read(start)
        if len(offsets) <= self._budget:
            cut = limit = len(window)
        else:
            kept = offsets[self._budget - 1][1] if self._budget else 0
            cut, limit = offsets[self._budget]
            if kept <= cut:
                # What lies between two tokens was deleted: an accent stays with its letter, a space need not.
                cut = limit = kept + len(window[kept:cut].rstrip())
        # Tokens can share a long span, and then say nothing of where in it the budget runs out.
        if limit > cut + 1 or not cut or not self._fits(window[:cut]):
            ends = range(1, max(limit, 1) + 1)
            cut = bisect_left(ends, True, key=lambda end: not self._fits(window[:end]))
        self._window = cut + cut // 4
        for at in range(min(cut, len(window)), max(cut - _LONGEST_CLUSTER, 0), -1):
            if _is_cluster_boundary(window, at) and (at == cut or self._fits(window[:at])):
                return start + at
        return start + min(cut, len(window))

    def _read(self, start: int) -> tuple[str, Sequence[tuple[int, int]]]:
        """Enough of the text to show where the budget runs out, and the offsets of its tokens."""
        size = self._window + _LOOKAHEAD
        while True:
            window = self._text[start : start + size]
            try:
                offsets = self._offsets(window)
            except EncodeError:
                # This raises the same, with the position in the whole text.
                self._count(self._text[: start + size])
                raise
            if start + size >= len(self._text):
                return window, offsets
            if len(offsets) > self._budget and offsets[self._budget][0] + _LOOKAHEAD <= size:
                return window, offsets
            size *= 2

    def _last_cut(self, boundary: re.Pattern[str], start: int, floor: int, reach: int) -> int | None:
        for gap_start, gap_end in reversed(self._gaps(boundary, floor, reach)):
            # White space at the end of the text would make a chunk of its own.
            for cut in (gap_end,) if gap_end == len(self._text) else (gap_end, gap_start):
                if _is_cluster_boundary(self._text, cut) and self._fits(self._text[start:cut]):
                    return cut
        return None

    def _gaps(self, boundary: re.Pattern[str], floor: int, reach: int) -> list[tuple[int, int]]:
        """The boundaries that begin after `floor` and no later than `reach`."""
        spans = (gap.span(1) for gap in boundary.finditer(self._text[floor : reach + _LOOKAHEAD]))
        return [(floor + start, floor + end) for start, end in spans if floor + start <= reach]

    def _next_part_fits(self, start: int, cut: int, rank: int) -> bool:
        reach = self.reach(self.next_start(start, cut))
        return reach == len(self._text) or any(
            self._gaps(kind, cut, reach) for kind in _BOUNDARIES[: rank + 1]
        )

    def _adds_text(self, start: int, covered: int) -> bool:
        reach = self.reach(start)
        return reach > covered and _is_cluster_boundary(self._text, reach)

    def _fits(self, text: str) -> bool:
        return self._count(text) <= self._max_tokens


def _is_cluster_boundary(text: str, at: int) -> bool:
    start = max(at - _LONGEST_CLUSTER, 0)
    return graphemes.is_boundary(text[start : at + 1], at - start)
