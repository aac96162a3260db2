"""What `Tokenizer.truncate` and `Tokenizer.chunks` call."""

from functools import cache, partial

from tokenloom.chunking.budget import Measure, measure_of, truncate
from tokenloom.chunking.chunker import Chunk, chunks
from tokenloom.encoding import Encoder


class Cutter:
    """Keeps a Measure for each choice of options: making one costs as much as counting a paragraph."""

    def __init__(self, encoder: Encoder) -> None:
        self._measure_of = cache(partial(measure_of, encoder))

    def truncate(self, text: str, max_tokens: int, add_specials: bool, split_specials: bool | None) -> str:
        """The longest start of the text that fits."""
        return truncate(self._measure(add_specials, split_specials), text, max_tokens)

    def chunks(
        self, text: str, max_tokens: int, overlap: int, add_specials: bool, split_specials: bool | None
    ) -> list[Chunk]:
        """Slices that cover the text."""
        return chunks(self._measure(add_specials, split_specials), text, max_tokens, overlap)

    def _measure(self, add_specials: bool, split_specials: bool | None) -> Measure:
        return self._measure_of(bool(add_specials), None if split_specials is None else bool(split_specials))
