"""Where shards begin and end in the spools. Only counts and lengths are read, never ids."""

import sys
from collections.abc import Iterator

import numpy as np

from tokenloom.corpus.layouts import LAYOUTS
from tokenloom.corpus.manifest import Split
from tokenloom.corpus.spools import Job, Spool, column_path
from tokenloom.spec.record import Record

_LENGTHS_AT_ONCE = 1 << 18


class Stretch(Record, frozen=True):
    unit: int
    tokens: range
    rows: range
    """Empty where documents may run across shards."""


class Cut(Record, frozen=True):
    split: Split
    number: int
    spooled_as: Split
    stretches: list[Stretch]
    last_use_of: list[int]
    """The units that no later shard reads from."""


class Cutter:
    """Takes one split of each spool in turn, and gives the shards that are then complete."""

    def __init__(self, job: Job, split: Split) -> None:
        options = job.options
        self._job, self._split = job, split
        self._keeps_documents = LAYOUTS[options.format].has_rows and not options.row_length
        self._shard_size = options.shard_size or sys.maxsize
        head = int(options.validation) if split == "train" else 0
        self._validation_left = head + -head % (options.row_length or 1)
        self._stretches: list[Stretch] = []
        self._used_up: list[int] = []
        self._filled = self._number = 0

    def add(self, unit: int, spool: Spool) -> Iterator[Cut]:
        tokens, rows = spool.tokens.get(self._split, 0), spool.rows.get(self._split, 0)
        if not self._keeps_documents:
            yield from self._add_tokens(unit, tokens)
        elif rows and tokens <= self._room:
            self._take(unit, range(tokens), range(rows))
        elif rows:
            yield from self._add_documents(unit, rows)
        self._used_up.append(unit)

    def finish(self) -> Iterator[Cut]:
        if self._stretches:
            yield self._close()

    @property
    def _capacity(self) -> int:
        return min(self._shard_size, self._validation_left or sys.maxsize)

    @property
    def _room(self) -> int:
        return self._capacity - self._filled

    def _add_tokens(self, unit: int, count: int) -> Iterator[Cut]:
        start = 0
        while start < count:
            if not self._room:
                yield self._close()
            stop = min(count, start + self._room)
            self._take(unit, range(start, stop), range(0))
            start = stop

    def _add_documents(self, unit: int, count: int) -> Iterator[Cut]:
        path, start = column_path(self._job.folder, unit, self._split, "lengths"), 0
        for base in range(0, count, _LENGTHS_AT_ONCE):
            lengths = np.fromfile(path, "<u4", _LENGTHS_AT_ONCE, offset=4 * base)
            ends, row = start + np.cumsum(lengths, dtype=np.int64), 0
            while row < len(ends):
                fitting = int(np.searchsorted(ends, start + min(self._room, int(ends[-1])), "right"))
                if fitting <= row and self._filled:
                    yield self._close()
                    continue
                fitting = max(fitting, row + 1)  # A document longer than a shard has one to itself.
                stop = int(ends[fitting - 1])
                self._take(unit, range(start, stop), range(base + row, base + fitting))
                start, row = stop, fitting

    def _take(self, unit: int, tokens: range, rows: range) -> None:
        self._stretches.append(Stretch(unit, tokens, rows))
        self._filled += len(tokens)

    def _close(self) -> Cut:
        split = "val" if self._validation_left else self._split
        cut = Cut(split, self._number, self._split, self._stretches, self._used_up)
        self._validation_left = max(self._validation_left - self._capacity, 0)
        self._stretches, self._used_up, self._filled = [], [], 0
        self._number += 1
        return cut
