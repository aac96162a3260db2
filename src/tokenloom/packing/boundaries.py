"""Where shards begin and end in the spill files. Only counts and lengths are read, never ids."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenloom.packing.spill import Job, UnitResult, column_path
from tokenloom.shards.layouts import LAYOUTS
from tokenloom.shards.layouts.base import COLUMN_TYPES
from tokenloom.shards.manifest import Split
from tokenloom.spec.record import Record

_LENGTHS_AT_ONCE = 1 << 18

STRETCH = np.dtype([("unit", "u4"), ("start", "i8"), ("length", "i8"), ("ends_row", "?")])
"""Where consecutive items lie in the spill files. For a chat, also whether it is the last of its row."""


class UnitSlice(Record, frozen=True):
    """Consecutive tokens and rows of one unit."""

    unit: int
    tokens: range
    rows: range
    """Empty where documents may run across shards."""


class ShardPlan(Record, frozen=True):
    """Which slices of which units make up one shard."""

    split: Split
    number: int
    spilled_as: Split
    """Validation of the first so many tokens is taken from what was spilled for training."""
    slices: list[UnitSlice]
    last_use_of: list[int]
    """The units that no later shard reads from."""
    chats: NDArray[Any] | None = None
    """In the place of slices, where rows are made of whole chats."""

    @property
    def name(self) -> str:
        return f"shard-{self.split}-{self.number}"

    @property
    def tokens(self) -> int:
        return sum(len(unit_slice.tokens) for unit_slice in self.slices)


def lengths_of(job: Job, unit: int, split: Split, result: UnitResult) -> Iterator[NDArray[Any]]:
    """Of a unit's documents, a part at a time."""
    path = column_path(job.folder, unit, split, "lengths")
    for base in range(0, result.rows.get(split, 0), _LENGTHS_AT_ONCE):
        yield np.fromfile(path, COLUMN_TYPES["lengths"], _LENGTHS_AT_ONCE, offset=4 * base)


class ShardPlanner:
    """Takes one split of each unit in turn, and gives the shards that are then complete."""

    def __init__(self, job: Job, split: Split) -> None:
        options = job.options
        self._job, self._split = job, split
        self._keeps_documents = LAYOUTS[options.format].has_rows and not options.row_length
        self._shard_size = options.shard_size or sys.maxsize
        head = int(options.validation) if split == "train" else 0
        self._validation_left = head + -head % (options.row_length or 1)
        self._slices: list[UnitSlice] = []
        self._used_up: list[int] = []
        self._filled = self._number = self._token = self._row = 0

    def add(self, unit: int, result: UnitResult) -> Iterator[ShardPlan]:
        tokens, rows = result.tokens.get(self._split, 0), result.rows.get(self._split, 0)
        self._token = self._row = 0
        if not self._keeps_documents:
            yield from self._add_tokens(unit, tokens)
        elif rows and tokens <= self._room:
            self._take(unit, tokens, rows)
        else:
            for lengths in lengths_of(self._job, unit, self._split, result):
                yield from self._add_documents(unit, lengths)
        self._used_up.append(unit)

    def finish(self) -> Iterator[ShardPlan]:
        if self._slices:
            yield self._close()

    @property
    def _capacity(self) -> int:
        return min(self._shard_size, self._validation_left or sys.maxsize)

    @property
    def _room(self) -> int:
        return self._capacity - self._filled

    def _add_tokens(self, unit: int, count: int) -> Iterator[ShardPlan]:
        while count:
            if not self._room:
                yield self._close()
            taken = min(count, self._room)
            self._take(unit, taken, 0)
            count -= taken

    def _add_documents(self, unit: int, lengths: NDArray[Any]) -> Iterator[ShardPlan]:
        ends, start, row = np.cumsum(lengths, dtype=np.int64), 0, 0
        while row < len(ends):
            fitting = int(np.searchsorted(ends, start + min(self._room, int(ends[-1])), "right"))
            if fitting <= row and self._filled:
                yield self._close()
                continue
            fitting = max(fitting, row + 1)  # A document longer than a shard has one to itself.
            stop = int(ends[fitting - 1])
            self._take(unit, stop - start, fitting - row)
            start, row = stop, fitting

    def _take(self, unit: int, tokens: int, rows: int) -> None:
        """The next so many of the unit."""
        token, row = self._token, self._row
        self._token, self._row = token + tokens, row + rows
        self._slices.append(UnitSlice(unit, range(token, self._token), range(row, self._row)))
        self._filled += tokens

    def _close(self) -> ShardPlan:
        split = "val" if self._validation_left else self._split
        planned = ShardPlan(split, self._number, self._split, self._slices, self._used_up)
        self._validation_left = max(self._validation_left - self._capacity, 0)
        self._slices, self._used_up, self._filled = [], [], 0
        self._number += 1
        return planned
