"""Decoding ids as a model generates them."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, SupportsIndex, cast

from tokenloom import _kernel
from tokenloom.decoding.ids import Ids, as_sequence, checked_ids
from tokenloom.errors import DecodeError
from tokenloom.pickling import exported


@exported
class DecodeStream:
    """Turns ids into text as a model generates them. Made by `Tokenizer.decode_stream`.

    The results of `step` and a final `flush` join to what `decode` gives for all the ids. `copy.copy` gives a
    stream that goes on from the same place on its own. Threads that share a stream take turns.

    Examples:
        >>> tok = tokenloom.load("example")
        >>> stream = tok.decode_stream(stop="rld")
        >>> [stream.step(id) for id in tok.encode("Hello world").ids], stream.stop_reason
        (['Hello', ' wo'], 'rld')
    """

    def __init__(
        self, chain: _kernel.DecodeChain, state: _kernel.DecodeStream, stops: tuple[str, ...], locks: bool
    ) -> None:
        self._state = cast("_kernel.DecodeStream", _Locked(state)) if locks else state
        self._chain = chain
        """The state points into it."""
        self._stops = stops

    @property
    def stopped(self) -> bool:
        """Whether a stop string has appeared. From then on the stream gives no more text."""
        return self._state.stop_index() is not None

    @property
    def stop_reason(self) -> str | None:
        """The stop string that ended the text, or None."""
        index = self._state.stop_index()
        return None if index is None else self._stops[index]

    def step(self, id: SupportsIndex | Ids) -> str:
        """The text that an id, or several, complete. Half a character or stop string is held back.

        Raises:
            DecodeError: An id is invalid. The stream then takes none of them.
        """
        text = None if id is None else self._state.step(id)
        if text is None:
            is_several = getattr(id, "ndim", isinstance(id, Iterable) or hasattr(id, "ids"))
            ids = as_sequence(id) if is_several else [id]
            return self.step(checked_ids(ids, first_position=self._state.position()))
        return text

    def flush(self) -> str:
        """The text that was held back, as `decode` would end it: half a character becomes U+FFFD."""
        return self._state.flush()

    def __copy__(self) -> "DecodeStream":
        return DecodeStream(self._chain, self._state.copy(), self._stops, isinstance(self._state, _Locked))

    def __deepcopy__(self, memo: object) -> "DecodeStream":
        return self.__copy__()


class _Locked:
    """For a state that calls Python, which lets other threads run in the middle of a step."""

    def __init__(self, state: _kernel.DecodeStream) -> None:
        self._state, self._lock = state, threading.Lock()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: object) -> Any:
            with self._lock:
                return getattr(self._state, name)(*arguments)

        return call


def checked_stops(stop: str | Iterable[str] | None) -> tuple[str, ...]:
    if stop is None:
        return ()
    stops = tuple(stop) if isinstance(stop, Iterable) and not isinstance(stop, str | bytes) else (stop,)
    for string in stops:
        if not isinstance(string, str) or not string:
            raise DecodeError(f"A stop string must be a str of at least one character, not {string!r}.")
    return stops
