"""How much of a text fits a number of tokens."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from tokenloom import _kernel
from tokenloom.arguments import whole_number
from tokenloom.chunking.boundaries import LONGEST_CLUSTER, is_cluster_boundary
from tokenloom.encoding import Encoder, flat_column, inputs
from tokenloom.encoding.encoder import bare_ids
from tokenloom.encoding.settings import Settings
from tokenloom.errors import EncodeError, Hint
from tokenloom.spec.record import Record

# How far past a cut the text is read, in characters. The end of a window changes the tokens near it:
# WordPiece spells out the first 100 letters of a word that is one unknown token as a whole.
LOOKAHEAD = 256
USUAL_CHARS_PER_TOKEN = 5


class Measure(Record, frozen=True):
    """What cutting needs of a tokenizer. Neither function may truncate or pad."""

    count: Callable[[str], int]
    """With the template's tokens, if the budget is to cover them."""
    offsets: Callable[[str], Sequence[int]]
    """Each token's start and end in turn, without the template's tokens."""
    template: int
    """What `count` gives for an empty text."""


def measure_of(encoder: Encoder, add_special_tokens: bool, split_special_tokens: bool | None) -> Measure:
    """The Measure that agrees with `Tokenizer.count` under these options."""
    whole, short = encoder.prepare(False, add_special_tokens, split_special_tokens, False, False)
    bare = encoder.prepare(False, False, split_special_tokens, False, False)

    def count(text: str) -> int:
        found = None if short is None else short.count(text, encoder.warned_of_drops)
        return len(_column(encoder, whole, text, "ids")) if found is None else found

    def offsets(text: str) -> memoryview:
        found = None if bare.short is None else _usual_offsets(bare.settings, text, encoder.warned_of_drops)
        return _column(encoder, bare.settings, text, "offsets") if found is None else found

    return Measure(count, offsets, count(""))


def _column(encoder: Encoder, settings: Settings, text: str, field: str) -> memoryview:
    batch = encoder.run(encoder.for_call(settings, False, None), inputs.of_one(text), False, 1)
    return flat_column(batch, field)


def _usual_offsets(settings: Settings, text: str, allow_drops: bool) -> memoryview | None:
    """None if there is something to report. Making a Batch would cost as much as encoding a page."""
    if (found := bare_ids(settings, text, allow_drops)) is None:
        return None
    texts, ids, bounds = found
    try:
        return settings.aligner().offsets(texts, b"", 0, ids, bounds, b"", False, settings.seed, 1)
    except _kernel.EncodeFailure:
        return None


def truncate(measure: Measure, text: str, max_tokens: int) -> str:
    """The longest start of the text that fits."""
    return text[: Budget(measure, text, max_tokens).reach(0)]


class Budget:
    """A text, and the most tokens that a slice of it may have."""

    def __init__(self, measure: Measure, text: str, max_tokens: int) -> None:
        if not isinstance(text, str):
            raise EncodeError(f"text must be a str, not {type(text).__name__}.")
        self._count, self._offsets, self._template = measure.count, measure.offsets, measure.template
        self._text = text
        self._max_tokens = whole_number("max_tokens", max_tokens, 0, error=EncodeError)
        self.room = self._max_tokens - self._template
        """For the tokens of the text itself."""
        if self.room < 0:
            raise EncodeError(
                f"max_tokens={max_tokens} is less than the template's own {self._template} tokens.",
                hint=Hint("Raise it, or pass {option}.", "add_special_tokens=False", "Raise it."),
            )
        self._window = self.room * USUAL_CHARS_PER_TOKEN

    def count(self, start: int, end: int) -> int:
        """The tokens of a slice that is encoded alone, without the template's."""
        try:
            return self._count(self._text[start:end]) - self._template
        except EncodeError:
            self._count(self._text[:end])  # This raises the same, with the position in the whole text.
            raise

    def offsets(self, start: int, end: int) -> tuple[Sequence[int], Sequence[int]]:
        """Where the tokens of a slice start and end in it."""
        try:
            edges = self._offsets(self._text[start:end])
        except EncodeError:
            self.count(start, end)
            raise
        return edges[::2], edges[1::2]

    def reach(self, start: int) -> int:
        """The end of as many tokens from `start` on as fit."""
        length = self._longest(start)
        if not length and start < len(self._text):
            character = self._text[start]
            raise EncodeError(
                f"max_tokens={self._max_tokens} is too small for the character {character!r} at position "
                f"{start}, which alone takes {self._count(character)} tokens. Raise max_tokens."
            )
        return start + length

    def _longest(self, start: int) -> int:
        window, starts, ends = self._read(start)

        def fits(length: int) -> bool:
            return self._count(window[:length]) <= self._max_tokens

        if len(starts) <= self.room:
            cut = limit = len(window)
        else:
            kept = ends[self.room - 1] if self.room else 0
            cut, limit = starts[self.room], ends[self.room]
            if kept <= cut:
                # What lies between two tokens was deleted: an accent stays with its letter, a space need not.
                cut = limit = kept + len(window[kept:cut].rstrip())
        # Tokens can share a long span, and then say nothing of where in it the budget runs out.
        if limit > cut + 1 or not cut or not fits(cut):
            cut = bisect_left(range(1, max(limit, 1) + 1), True, key=lambda end: not fits(end))
        self._window = cut + cut // 4
        for at in range(min(cut, len(window)), max(cut - LONGEST_CLUSTER, 0), -1):
            if is_cluster_boundary(window, at) and (at == cut or fits(at)):
                return at
        return min(cut, len(window))

    def _read(self, start: int) -> tuple[str, Sequence[int], Sequence[int]]:
        """Enough of the text to show where the budget runs out, and the offsets of its tokens."""
        size = self._window + LOOKAHEAD
        while True:
            starts, ends = self.offsets(start, start + size)
            is_enough = len(starts) > self.room and starts[self.room] + LOOKAHEAD <= size
            if is_enough or start + size >= len(self._text):
                return self._text[start : start + size], starts, ends
            size *= 2
