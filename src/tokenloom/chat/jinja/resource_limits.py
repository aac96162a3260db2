"""The time and memory that one rendering may use.

Signals reach only the main thread, so nothing here interrupts. Instead every step of a template is kept
short, by a bound on the size of every value, and the clock is read between steps.
"""

import sys
from collections.abc import ItemsView, Iterable, KeysView, Mapping, ValuesView
from contextvars import ContextVar
from time import thread_time
from types import MappingProxyType
from typing import Any, NoReturn, TypeVar

from tokenloom import _kernel, limits

T = TypeVar("T")

ITEM_CHARS = 16
"""What an item of a list or a dict counts as, beside its text."""

MAX_DEPTH = 100
"""Values inside values. Python hashes a tuple and frees a generator by recursion that it does not check."""

SMALL = 1024
"""The memory of smaller values is counted once, and never given back."""

MOST_CHAR_BYTES = 4
PART_BYTES = 64
"""For the origin of each text that goes into a joined one."""

# Most renderings end sooner, and so need no system call for the processor's time.
_UNTIMED_SECONDS = 0.005
_HOLDER_BYTES = 512
_OBJECT_BYTES = 96
_RELEASE_BYTES = 8 << 20
_COLLECTIONS = (dict, list, tuple, set, ItemsView, KeysView, ValuesView)

Given = tuple[object, int, Any]
"""One of the caller's dicts, its size, and the `Source` of its strings if they all have the same."""


class OverBudget(Exception):
    """A template is beyond a limit. The text ends a sentence that names the template."""


class Budget(_kernel.Meter):
    """Its base class has `tick`, which reads the clock, and `spend`, for bytes that are never given back."""

    _started: float | None = None
    _large_bytes, _next_release = 0, _RELEASE_BYTES

    def __init__(self, input_chars: int, given: Mapping[int, Given] = MappingProxyType({})) -> None:
        self.given = given
        """By `id`. A template cannot change these, so nothing needs to walk through them."""
        self.max_chars = limits.MAX_CHAT_CHARS + limits.CHAT_CHARS_PER_CHAR * input_chars
        self._max_bytes = limits.CHAT_BYTES_PER_CHAR * self.max_chars
        self._seconds = limits.CHAT_SECONDS + limits.CHAT_SECONDS_PER_CHAR * input_chars
        super().__init__(self.max_chars, self._max_bytes, _OBJECT_BYTES, _UNTIMED_SECONDS)
        self._large: list[object] = []
        # Both go by `id`, and keep the value so that no other gets its id.
        self._measures: dict[int, tuple[object, int, int]] = {}
        self._holders: dict[int, tuple[object, int]] = {}

    def allow(self, chars: int) -> None:
        """Comes before making a value that could have this size."""
        if chars > self.max_chars:
            raise OverBudget(f"it makes a value beyond the limit of {self.max_chars:,} characters")

    def spend_on_items(self, count: int) -> None:
        """Counts the objects that are made for the items of a collection, or copies of references to them."""
        self.spend(_OBJECT_BYTES * count)

    def allow_keys(self, keys: Iterable[Any]) -> None:
        """Comes before putting the keys in a dict or a set."""
        self.allow(self._collisions(keys))

    def keep(self, value: T, chars: int | None = None, depth: int = 0) -> T:
        """Counts a value that was just made. `chars` and `depth` are its measure, if that is known."""
        if chars is None:
            chars, depth = self.measure(value)
        if chars < SMALL:
            self.spend(MOST_CHAR_BYTES * chars)
            return value
        self.allow(chars)
        self.keep_part(value)
        if not isinstance(value, str):
            self._measures[id(value)] = value, chars, depth
        return value

    def keep_holder(self, holder: T, held: tuple[Any, ...]) -> T:
        """Counts an object that does not show what it holds, such as a generator."""
        self._holders[id(holder)] = holder, self.measure(held)[1]
        self.spend(_HOLDER_BYTES)
        return holder

    def keep_part(self, value: T) -> T:
        """Counts a value that cannot be too large, because it was taken out of another."""
        size = sys.getsizeof(value)
        self.spend(size if size < SMALL else 0)
        if size >= SMALL:
            self._large.append(value)
            self._large_bytes += size
            if self._large_bytes > self._next_release:
                self._release_unused()
        return value

    def size_of(self, value: Any) -> int:
        """About the length of the value when printed: what it holds twice counts twice."""
        return len(value) if isinstance(value, str) else self.measure(value)[0]

    def measure(self, value: Any) -> tuple[int, int]:
        """The size and the depth."""
        if isinstance(value, str):
            return len(value), 0
        if given := self.given.get(id(value)):
            return given[1], 1
        if isinstance(value, int):
            if value.bit_length() > limits.MAX_CHAT_NUMBER_BITS:
                raise OverBudget(
                    f"it makes a number beyond the limit of {limits.MAX_CHAT_NUMBER_BITS:,} bits"
                )
            return value.bit_length() // 3, 0
        if known := self._measures.get(id(value)):
            return known[1:]
        if holder := self._holders.get(id(value)):
            return 0, holder[1]
        if not isinstance(value, _COLLECTIONS):
            return ITEM_CHARS * len(value) if isinstance(value, range) else 0, 0
        items = [*value, *value.values()] if isinstance(value, dict) else value
        size, depth = ITEM_CHARS * len(items), 1
        for item in items:
            if isinstance(item, str):
                size += len(item)
            else:
                chars, below = self.measure(item)
                size, depth = size + chars, max(depth, below + 1)
                self.tick()
        if depth > MAX_DEPTH:
            raise OverBudget(f"it nests values beyond the limit of {MAX_DEPTH} levels")
        if size >= SMALL:
            if isinstance(value, dict | set | KeysView | ItemsView):
                size += self._collisions(value.mapping if hasattr(value, "mapping") else value)
            self.tick()
            self._measures[id(value)] = value, size, depth
        return size, depth

    def _collisions(self, keys: Iterable[Any]) -> int:
        """Only strings have hashes that a template cannot choose. Others may each be compared with all."""
        others = [key for key in keys if not isinstance(key, str)]
        return len(others) * sum(ITEM_CHARS + self.size_of(key) for key in others) // ITEM_CHARS

    def _release_unused(self) -> None:
        """Gives back what only this record still refers to, such as the old values of a growing text."""
        self._measures.clear()
        unused = object(), 0
        # The newest first, since it may be all that holds an older one.
        for key in reversed(list(self._holders)):
            if sys.getrefcount(self._holders[key][0]) <= sys.getrefcount(unused[0]):
                del self._holders[key]
        values = [*{id(value): value for value in self._large}.values(), object()]
        self._large.clear()
        counts = list(map(sys.getrefcount, values))
        self._large = [value for value, count in zip(values, counts, strict=True) if count > counts[-1]]
        self._large_bytes = sum(map(sys.getsizeof, self._large))
        if self.spent + self._large_bytes > self._max_bytes:
            self._refuse_memory()
        self._next_release = self._large_bytes + _RELEASE_BYTES

    def _seconds_left(self) -> float:
        """The wall clock is the cheaper to read, but a busy machine is no fault of the template."""
        self._started = self._started or thread_time()
        left = self._seconds - (thread_time() - self._started)
        if left <= 0:
            raise OverBudget(f"it ran for more than the limit of {self._seconds:.0f} seconds")
        return left

    def _refuse_memory(self) -> NoReturn:
        raise OverBudget(f"it needs more than the limit of {self._max_bytes >> 20:,} MB of memory")


BUDGET: ContextVar[Budget] = _kernel.METER
"""That of the rendering in progress. Jinja gives filters no argument that could carry it."""
