"""Chooses where each chunk starts and ends."""

import re
from bisect import bisect_left, bisect_right

from tokenloom.arguments import whole_number
from tokenloom.chunking import boundaries
from tokenloom.chunking.boundaries import KINDS, LONGEST_CLUSTER, WORD, is_cluster_boundary, is_in_heading
from tokenloom.chunking.budget import LOOKAHEAD, USUAL_CHARS_PER_TOKEN, Budget, Measure
from tokenloom.errors import EncodeError
from tokenloom.pickling import exported
from tokenloom.spec.record import Record

# The characters that are encoded at a time, to estimate where chunks end.
_BLOCK = 1 << 16
# How many tokens fewer a slice may have alone than inside the text. Boundaries are tried that much further.
_SLACK = 3


@exported
class Chunk(Record, frozen=True):
    """A slice of a text, from `Tokenizer.chunks`."""

    text: str
    """`whole[start:end]`."""
    start: int
    """Where it starts in the whole text, in characters."""
    end: int
    """Where it ends, exclusive."""


def chunks(measure: Measure, text: str, max_tokens: int, overlap: int) -> list[Chunk]:
    """Slices that cover the text, cut at paragraphs, sentences or words where those fit."""
    budget = Budget(measure, text, max_tokens)
    overlap = whole_number("overlap", overlap, 0, error=EncodeError)
    if overlap and overlap >= budget.room:
        raise EncodeError(
            f"overlap={overlap} leaves no room for new text: max_tokens={max_tokens} holds "
            f"{budget.room} tokens of text. Lower overlap, or raise max_tokens."
        )
    if len(text) <= budget.room * USUAL_CHARS_PER_TOKEN and budget.count(0, len(text)) <= budget.room:
        return [Chunk(text, 0, len(text))] if text else []
    chunker = _Chunker(budget, text, overlap)
    found = []
    start = covered = 0
    while covered < len(text):
        covered = chunker.end_of_chunk(start, covered)
        found.append(Chunk(text[start:covered], start, covered))
        start = chunker.next_start(start, covered)
    return found


class _Chunker:
    def __init__(self, budget: Budget, text: str, overlap: int) -> None:
        self._budget, self._text, self._overlap = budget, text, overlap
        self._chunk_start = 0
        self._read_block(_BLOCK)
        self._latest_fit = 0, 0
        """Looking ahead has often counted the next chunk."""

    def end_of_chunk(self, start: int, covered: int) -> int:
        """Where the chunk from `start` ends, which is past the part that earlier chunks have covered."""
        self._chunk_start = start
        # A heading ends a chunk only if nothing but headings fits.
        return self._end(start, covered, keeps_headings=True) or self._end(
            start, covered, keeps_headings=False
        )

    def next_start(self, start: int, end: int) -> int:
        """Where the chunk after this one starts. The overlap gives way if nothing new would fit beside it."""
        if not self._overlap or end == len(self._text):
            return end
        text, first = self._text, bisect_left(self._starts, end - self._block_start) - self._overlap
        earliest = max(start + 1, self._block_start + self._starts[first] if first > 0 else 0)
        words = (gap.end() for gap in WORD.finditer(text, earliest - 1, end) if earliest <= gap.end() < end)
        characters = (at for at in range(earliest, end) if is_cluster_boundary(text, at, start))
        for candidates in (words, characters):
            for at in candidates:
                if self._budget.count(at, end) <= self._overlap:
                    least = self._least_end(end)
                    return at if least and self._fits(at, least) else end
        return end

    def _end(self, start: int, covered: int, *, keeps_headings: bool) -> int:
        """0 if every end is in a heading."""
        text = self._text
        reach, limit = self._estimate(start)
        if limit == len(text) and self._fits(start, limit):
            return limit
        short = 0
        for rank, kind in enumerate(KINDS):
            if cut := self._last_cut(kind, start, short or covered, limit, keeps_headings):
                # A short chunk is worth it only if that keeps the next part whole.
                if 2 * cut >= covered + reach or self._next_part_fits(start, cut, rank):
                    return cut
                short = cut
        end = self._budget.reach(start)
        if end <= covered:  # A longer slice can have fewer tokens, and `next_start` has seen this one fit.
            return self._least_end(covered)
        last = covered + len(text[covered:end].rstrip()) - 1
        if keeps_headings and end < len(text) and last >= covered and is_in_heading(text, last):
            return short
        return max(end, short)

    def _estimate(self, start: int) -> tuple[int, int]:
        """Where the budget from `start` on runs out inside the whole text, and where it does with slack."""
        while True:
            block, starts = self._block_start, self._starts
            index = bisect_right(self._ends, start - block) + self._budget.room
            if index + _SLACK < len(starts):
                reach, limit = block + starts[index], block + starts[index + _SLACK]
            else:
                reach = limit = self._block_end
            if self._block_end == len(self._text) or limit + LOOKAHEAD <= self._block_end:
                return reach, limit
            self._read_block(max(_BLOCK, 4 * (self._block_end - self._chunk_start)))

    def _read_block(self, size: int) -> None:
        """Finds where the tokens start and end in a block that begins with the chunk in hand."""
        self._block_start = self._chunk_start
        self._block_end = min(self._block_start + size, len(self._text))
        self._starts, self._ends = self._budget.offsets(self._block_start, self._block_end)

    def _last_cut(
        self, kind: re.Pattern[str], start: int, floor: int, limit: int, keeps_headings: bool
    ) -> int:
        """0 if there is none. White space goes to the first chunk if it fits there."""
        text = self._text
        for gap_start, gap_end in boundaries.gaps(kind, text, floor, limit):
            if keeps_headings and is_in_heading(text, gap_start - 1):
                continue
            # White space at the end of the text would make a chunk of its own.
            for cut in (gap_end,) if gap_end == len(text) else (gap_end, gap_start):
                if is_cluster_boundary(text, cut) and self._fits(start, cut):
                    return cut
        return 0

    def _next_part_fits(self, start: int, cut: int, rank: int) -> bool:
        start = self.next_start(start, cut)
        limit = self._estimate(start)[1]
        if limit == len(self._text) and self._fits(start, limit):
            return True
        return any(self._last_cut(kind, start, cut, limit, True) for kind in KINDS[: rank + 1])

    def _least_end(self, covered: int) -> int:
        """The end of the first character that is new and, if that fits, under the headings. 0 for no end."""
        text = self._text
        at = boundaries.after_headings(text, covered, covered + self._budget.room * 2 * USUAL_CHARS_PER_TOKEN)
        if at > covered and (at == len(text) or not self._fits(covered, at + 1)):
            at = covered
        ends = range(at + 1, at + LONGEST_CLUSTER)
        return next((end for end in ends if is_cluster_boundary(text, end, at)), 0)

    def _fits(self, start: int, end: int) -> bool:
        if (start, end) != self._latest_fit:
            if self._budget.count(start, end) > self._budget.room:
                return False
            self._latest_fit = start, end
        return True
