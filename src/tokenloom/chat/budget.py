"""The time and memory that one rendering may use.

Signals reach only the main thread, so nothing here interrupts. Instead every step of a template is kept
short, by a bound on the size of every value, and the clock is read between steps.
"""

import sys
from collections.abc import ItemsView, KeysView, ValuesView
from contextvars import ContextVar
from time import monotonic, thread_time
from typing import Any, TypeVar

from tokenloom import limits

T = TypeVar("T")

ITEM_CHARS = 16
"""What an item of a list or a dict counts as, beside its text."""

_SMALL = 1024
_OBJECT_BYTES = 96
_SWEEP_BYTES = 8 << 20
_COLLECTIONS = (list, tuple, set, ItemsView, KeysView, ValuesView)


class OverBudget(Exception):
    pass


class Budget:
    def __init__(self, input_chars: int) -> None:
        self.max_chars = limits.MAX_CHAT_CHARS + limits.CHAT_CHARS_PER_CHAR * input_chars
        self._max_bytes = limits.CHAT_BYTES_PER_CHAR * self.max_chars
        self._seconds = limits.CHAT_SECONDS + limits.CHAT_SECONDS_PER_CHAR * input_chars
        self._started = thread_time()
        self._deadline = monotonic() + self._seconds
        self._spent = 0
        self._large: list[object] = []
        self._large_bytes = 0
        self._next_sweep = _SWEEP_BYTES
        self._sizes: dict[int, tuple[object, int]] = {}

    def tick(self) -> None:
        if monotonic() > self._deadline:
            # The wall clock is the cheaper to read, but a busy machine is no fault of the template.
            left = self._seconds - (thread_time() - self._started)
            if left <= 0:
                raise OverBudget(f"it ran for more than the limit of {self._seconds:.0f} seconds")
            self._deadline = monotonic() + left

    def allow(self, chars: int) -> None:
        """Comes before making a value that could have this size."""
        if chars > self.max_chars:
            raise OverBudget(f"it makes a value beyond the limit of {self.max_chars:,} characters")

    def spend(self, size: int) -> None:
        """Counts bytes that are never given back."""
        self._spent += size + _OBJECT_BYTES
        if self._spent > self._max_bytes:
            raise self._out_of_memory()
        if monotonic() > self._deadline:
            self.tick()

    def keep(self, value: T, chars: int | None = None) -> T:
        """Counts a value that was just made. `chars` is its size, if that is known."""
        if chars is None:
            chars = self.size_of(value)
        if chars < _SMALL:
            self.spend(chars)
            return value
        self.allow(chars)
        self.keep_part(value)
        if not isinstance(value, str):
            self._sizes[id(value)] = value, chars
        return value

    def keep_part(self, value: T) -> T:
        """Counts a value that cannot be too large, because it was taken out of another."""
        size = sys.getsizeof(value)
        self.spend(size if size < _SMALL else 0)
        if size >= _SMALL:
            self._large.append(value)
            self._large_bytes += size
            if self._large_bytes > self._next_sweep:
                self._sweep()
        return value

    def size_of(self, value: Any) -> int:
        """About the length of the value when printed: what it holds twice counts twice."""
        if isinstance(value, str):
            return len(value)
        if isinstance(value, int):
            if value.bit_length() > limits.MAX_CHAT_NUMBER_BITS:
                raise OverBudget(
                    f"it makes a number beyond the limit of {limits.MAX_CHAT_NUMBER_BITS:,} bits"
                )
            return value.bit_length() // 3
        if known := self._sizes.get(id(value)):
            return known[1]
        if isinstance(value, dict):
            items = [*value, *value.values()]
        elif isinstance(value, _COLLECTIONS):
            items = list(value)
        else:
            return ITEM_CHARS * len(value) if isinstance(value, range) else 0
        size = ITEM_CHARS * len(items) + sum(map(self.size_of, items))
        if size >= _SMALL:
            self.tick()
            self._sizes[id(value)] = value, size
        return size

    def _sweep(self) -> None:
        """Gives back what only this record still refers to, such as the old values of a growing text."""
        self._sizes.clear()
        values = [*{id(value): value for value in self._large}.values(), object()]
        self._large.clear()
        counts = list(map(sys.getrefcount, values))
        self._large = [value for value, count in zip(values, counts, strict=True) if count > counts[-1]]
        self._large_bytes = sum(map(sys.getsizeof, self._large))
        if self._spent + self._large_bytes > self._max_bytes:
            raise self._out_of_memory()
        self._next_sweep = self._large_bytes + _SWEEP_BYTES

    def _out_of_memory(self) -> OverBudget:
        return OverBudget(f"it needs more than the limit of {self._max_bytes >> 20:,} MB of memory")


BUDGET: ContextVar[Budget] = ContextVar("budget")
"""That of the rendering in progress. Jinja gives filters no argument that could carry it."""
