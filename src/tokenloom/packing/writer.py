"""Writes the files of one shard from its slices of the spill files."""

import collections
import functools
import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenloom.errors import PackError
from tokenloom.packing.boundaries import ShardPlan
from tokenloom.packing.spill import Job, WorkerContext, column_path
from tokenloom.packing.thread_pool import prefetched
from tokenloom.shards.layouts import LAYOUTS
from tokenloom.shards.layouts.base import COLUMN_TYPES, Content, Read, id_type
from tokenloom.shards.manifest import Shard
from tokenloom.shards.temp_files import atomic_files

_CHATS_AT_ONCE = 1 << 12

_Stretch = tuple[int | None, int, int]
"""A unit, the first item in its spill file, and how many. Without a unit, it is padding."""


def write_shard(job: Job, context: WorkerContext, planned: ShardPlan) -> Shard:
    """Its record is written last, and says that the shard is done."""
    options, layout = job.options, LAYOUTS[job.options.format]
    if planned.chats is None:
        content, padding = _of_slices(job, context, planned)
    else:
        content, padding = _of_chats(job, context, planned, planned.chats)
    with atomic_files(job.folder.path, job.folder.scratch) as files:
        layout.write(files, layout.stem_of(options, planned.split, planned.number), content)
    rows = content.rows if layout.has_rows else None
    shard = Shard(planned.split, content.tokens, padding, rows, files.written)
    job.folder.write(planned.name, shard)
    return shard


def _of_slices(job: Job, context: WorkerContext, planned: ShardPlan) -> tuple[Content, int]:
    row_length = job.options.row_length
    padding = -planned.tokens % (row_length or 1)
    tokens = planned.tokens + padding
    rows = tokens // row_length if row_length else sum(len(each.rows) for each in planned.slices)

    def column(name: str) -> Read:
        if name == "lengths" and row_length:
            return lambda count: np.full(count, row_length, COLUMN_TYPES[name])
        ranges = ((each.unit, each.rows if name == "lengths" else each.tokens) for each in planned.slices)
        stretches: list[_Stretch] = [(unit, items.start, len(items)) for unit, items in ranges]
        return _reader(job, context, planned, name, [*stretches, (None, 0, padding)])

    return Content(tokens, rows, column, job.options, job.tokenizer.name, prefetched), padding


def _of_chats(
    job: Job, context: WorkerContext, planned: ShardPlan, chats: NDArray[Any]
) -> tuple[Content, int]:
    filled = np.diff(np.cumsum(chats["length"], dtype=np.int64)[chats["ends_row"]], prepend=0)
    is_padded = not LAYOUTS[job.options.format].has_columns
    lengths = np.full_like(filled, job.options.row_length) if is_padded else filled

    def stretches() -> Iterator[_Stretch]:
        paddings = iter(lengths - filled)
        for base in range(0, len(chats), _CHATS_AT_ONCE):
            for unit, start, length, ends_row in chats[base : base + _CHATS_AT_ONCE].tolist():
                yield unit, start, length
                if ends_row and is_padded:
                    yield None, 0, int(next(paddings))

    def column(name: str) -> Read:
        if name == "lengths":
            return functools.partial(np.fromiter, iter(lengths), COLUMN_TYPES[name])
        return _reader(job, context, planned, name, stretches())

    tokens = int(lengths.sum())
    name = job.tokenizer.name
    content = Content(tokens, len(lengths), column, job.options, name, prefetched, chats["length"])
    return content, tokens - int(filled.sum())


def _reader(
    job: Job, context: WorkerContext, planned: ShardPlan, name: str, stretches: Iterable[_Stretch]
) -> Read:
    """Reads the stretches of a column as one."""
    dtype, pad_value = (id_type(job.options), job.padding_id) if name == "ids" else (COLUMN_TYPES[name], 0)
    left = iter(stretches)
    unit: int | None = None
    start = size = 0

    def read(count: int) -> NDArray[Any]:
        nonlocal unit, start, size
        context.on_read(0)
        rest = (values := np.empty(count, dtype)).data
        by_unit = collections.defaultdict[int, list[tuple[int, memoryview]]](list)
        while rest:
            if not size:
                unit, start, size = next(left)
            target, rest = rest[:size], rest[size:]
            if unit is None:
                np.asarray(target)[:] = pad_value
            elif size:
                by_unit[unit].append((start * target.itemsize, target))
            start, size = start + len(target), size - len(target)
        for number, targets in by_unit.items():
            _fill(column_path(job.folder, number, planned.spilled_as, name), targets)
        return values

    return read


def _fill(path: Path, targets: list[tuple[int, memoryview]]) -> None:
    """Each from its offset in the file."""
    with io.FileIO(path) as file:
        for offset, target in targets:
            done = os.preadv(file.fileno(), [target], offset)
            # One call reads at most 2 GB.
            while done < target.nbytes:
                if not (more := os.preadv(file.fileno(), [target.cast("B")[done:]], offset + done)):
                    raise PackError(f"{path} has been removed or cut short. Delete the output to start over.")
                done += more
