"""Decoding one id at a time."""

from collections.abc import Callable, Iterable
from typing import SupportsIndex

from tokenloom.decoding.ids import ID_LIMIT, checked_id
from tokenloom.decoding.stages import Pipeline, unfinished_length
from tokenloom.errors import DecodeError
from tokenloom.pickling import exported

TokenLookup = Callable[[int], tuple[str, bool] | None]
"""An id's token and whether it is verbatim, or None if the id is left out."""


@exported
class DecodeStream:
    """Turns ids into text as a model generates them. Made by `Tokenizer.decode_stream`.

    The results of `step` and a final `flush` join to what `decode` gives for all the ids. A stream belongs to
    one generation: do not step it from two threads at once.

    Examples:
        >>> tok = tokenloom.load("example")
        >>> stream = tok.decode_stream(stop="rld")
        >>> [stream.step(id) for id in tok.encode("Hello world").ids], stream.stopped
        (['Hello', ' wo'], True)
    """

    def __init__(
        self, pipeline: Pipeline, lookup: TokenLookup, prompt: Iterable[int], stop: str | Iterable[str]
    ) -> None:
        self._pipeline = pipeline
        self._lookup = lookup
        self._stops = _checked_stops(stop)
        self._stopped = False
        self._position = 0
        self._maybe_stop = ""
        self._known = ""
        """Text that the pipeline still holds, but that the caller has from the prompt or from a flush."""
        for token in filter(None, map(lookup, prompt)):
            pipeline.push(*token)
        pipeline.take()
        if prompt:
            self._known = pipeline.peek()

    @property
    def stopped(self) -> bool:
        """Whether a stop string has appeared. From then on the stream gives no more text."""
        return self._stopped

    def step(self, id: SupportsIndex) -> str:
        """The text that this id completes. It is empty while a character or a stop string is unfinished."""
        if type(id) is not int or not 0 <= id < ID_LIMIT:
            id = checked_id(id, self._position)
        self._position += 1
        token = self._lookup(id)
        if token is None or self._stopped:
            return ""
        self._pipeline.push(*token)
        text = self._pipeline.take()
        if self._known:
            text = self._without_known(text)
        return self._before_stop(text) if self._stops else text

    def flush(self) -> str:
        """The text that was held back, as `decode` would end it: half a character becomes U+FFFD."""
        if self._stopped:
            return ""
        held = self._pipeline.peek()
        text = self._before_stop(self._without_known(held)) + self._maybe_stop
        self._known, self._maybe_stop = held, ""
        return text

    def _without_known(self, text: str) -> str:
        # Where the two differ, later ids have changed the known text, as when they complete a character.
        shared = 0
        for known, new in zip(self._known, text, strict=False):
            if known != new:
                self._known = ""
                return text[shared:]
            shared += 1
        self._known = self._known[shared:]
        return text[shared:]

    def _before_stop(self, text: str) -> str:
        text = self._maybe_stop + text
        # The stop string that is complete first wins, so the result does not depend on where tokens end.
        found = [(start + len(stop), start) for stop in self._stops if (start := text.find(stop)) >= 0]
        if found:
            self._stopped, self._maybe_stop = True, ""
            return text[: min(found)[1]]
        ready = len(text) - max((unfinished_length(text, stop) for stop in self._stops), default=0)
        self._maybe_stop = text[ready:]
        return text[:ready]


def _checked_stops(stop: str | Iterable[str]) -> tuple[str, ...]:
    stops = tuple(stop) if isinstance(stop, Iterable) and not isinstance(stop, str) else (stop,)
    for string in stops:
        if not isinstance(string, str) or not string:
            raise DecodeError(f"A stop string must be a str of at least one character, not {string!r}.")
    return stops
