"""Parts of one text that were encoded apart, with the columns of a single `_kernel.Aligned`."""

import itertools
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from tokenloom import _kernel
from tokenloom.encoding.encoding import align
from tokenloom.encoding.inputs import of_one
from tokenloom.encoding.settings import Settings


class Joined:
    def __init__(self, settings: Settings, text: str, plain: Sequence[int], cuts: Sequence[int]) -> None:
        """`plain` and `cuts` are those of `Encoder.run_aligned`."""
        self._char_starts = [0, *cuts]
        self._parts = parts = list[_kernel.Aligned]()
        for start, end in itertools.pairwise([0, *cuts, len(text)]):
            first, stop = bisect_right(plain, start), bisect_left(plain, end)
            near = plain[first - first % 2 : stop + stop % 2]
            own = array("I", (min(max(at, start), end) - start for at in near))
            inputs = of_one(text[start:end], None, settings.replace_invalid)
            parts.append(align(replace(settings, plain=own.tobytes()), inputs, 0))
        counts = (max(part.words(0, len(part)), default=-1) + 1 for part in parts)
        self._first_words = list(itertools.accumulate(counts, initial=0))
        self._first_tokens = list(itertools.accumulate(map(len, parts), initial=0))

    def __len__(self) -> int:
        return self._first_tokens[-1]

    def ids(self, start: int, stop: int) -> list[int]:
        return [id for index, span in self._within(start, stop) for id in self._parts[index].ids(*span)]

    def tokens(self, start: int, stop: int, vocabulary: _kernel.Vocabulary) -> list[str]:
        return [
            token
            for index, span in self._within(start, stop)
            for token in self._parts[index].tokens(*span, vocabulary)
        ]

    def words(self, start: int, stop: int) -> list[int]:
        return [
            self._first_words[index] + word
            for index, span in self._within(start, stop)
            for word in self._parts[index].words(*span)
        ]

    def offsets(self, start: int, stop: int, *trimming: Any) -> list[tuple[int, int]]:
        return [
            (self._char_starts[index] + left, self._char_starts[index] + right)
            for index, span in self._within(start, stop)
            for left, right in self._parts[index].offsets(*span, *trimming)
        ]

    def _within(self, start: int, stop: int) -> Iterator[tuple[int, tuple[int, int]]]:
        """Each part's share of these tokens."""
        firsts = self._first_tokens
        for index in range(bisect_right(firsts, start) - 1, bisect_left(firsts, stop)):
            yield index, (max(start - firsts[index], 0), min(stop, firsts[index + 1]) - firsts[index])
