"""Which chats share a row, and which rows a shard. Only their lengths are read, never ids."""

import sys
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenloom.packing.best_fit import best_fit
from tokenloom.packing.boundaries import STRETCH, ShardPlan, lengths_of
from tokenloom.packing.spill import Job, UnitResult
from tokenloom.shards.manifest import Split

# Chats are packed a window at a time, whose last row may stay nearly empty.
_WINDOW_ROWS = 1 << 10
_WINDOW_CHATS = 1 << 18


class RowPlanner:
    """A ShardPlanner for rows of whole chats. Its windows follow from the lengths alone, not from units."""

    def __init__(self, job: Job, split: Split) -> None:
        options = job.options
        assert options.row_length and options.shard_size
        self._job, self._split, self._row_length = job, split, options.row_length
        self._shard_rows = options.shard_size // options.row_length
        self._validation_rows = -(-int(options.validation) // options.row_length) if split == "train" else 0
        self._waiting: NDArray[Any] = np.empty(0, STRETCH)
        self._rows: list[NDArray[Any]] = []
        self._units: list[int] = []
        self._number = 0

    def add(self, unit: int, result: UnitResult) -> Iterator[ShardPlan]:
        start = 0
        for lengths in lengths_of(self._job, unit, self._split, result):
            chats = np.zeros(len(lengths), STRETCH)
            ends = start + np.cumsum(lengths, dtype=np.int64)
            chats["unit"], chats["start"], chats["length"] = unit, ends - lengths, lengths
            self._waiting, start = np.concatenate([self._waiting, chats]), int(ends[-1])
            while (size := self._window_size()) < len(self._waiting):
                yield from self._pack(size)
        self._units.append(unit)

    def finish(self) -> Iterator[ShardPlan]:
        yield from self._pack(len(self._waiting))
        if self._rows:
            yield self._close(len(self._rows))

    @property
    def _capacity(self) -> int:
        return min(self._shard_rows, self._validation_rows or sys.maxsize)

    def _window_size(self) -> int:
        ends = np.cumsum(self._waiting["length"][:_WINDOW_CHATS], dtype=np.int64)
        return int(np.searchsorted(ends, _WINDOW_ROWS * self._row_length, "right"))

    def _pack(self, size: int) -> Iterator[ShardPlan]:
        window, self._waiting = self._waiting[:size], self._waiting[size:]
        for indices in best_fit(window["length"].tolist(), self._row_length):
            self._rows.append(row := window[indices])
            row["ends_row"][-1] = True
        while len(self._rows) >= self._capacity:
            yield self._close(self._capacity)

    def _close(self, count: int) -> ShardPlan:
        chats, self._rows = np.concatenate(self._rows[:count]), self._rows[count:]
        # Rows are in the order of their first chats, so no later one reads from an earlier unit.
        needed = next(chain(*self._rows[:1], self._waiting), {"unit": sys.maxsize})["unit"]
        used_up = [unit for unit in self._units if unit < needed]
        del self._units[: len(used_up)]
        split = "val" if self._validation_rows else self._split
        self._validation_rows = max(self._validation_rows - count, 0)
        self._number += 1
        return ShardPlan(split, self._number - 1, self._split, [], used_up, chats)
