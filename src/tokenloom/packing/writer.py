"""Writes the files of one shard from its slices of the spill files."""

import functools
import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenloom.errors import PackError
from tokenloom.packing.boundaries import STRETCH, ShardPlan
from tokenloom.packing.spill import Job, WorkerContext, column_path
from tokenloom.packing.thread_pool import prefetched
from tokenloom.shards.layouts import LAYOUTS
from tokenloom.shards.layouts.base import COLUMN_TYPES, Content, Read, id_type
from tokenloom.shards.manifest import Shard
from tokenloom.shards.temp_files import atomic_files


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
        stretches = np.array(
            [(unit, items.start, len(items), False) for unit, items in ranges if items], STRETCH
        )
        return _reader(job, context, planned, name, stretches, np.cumsum(stretches["length"]))

    return Content(tokens, rows, column, job.options, job.tokenizer.name, prefetched), padding


def _of_chats(
    job: Job, context: WorkerContext, planned: ShardPlan, chats: NDArray[Any]
) -> tuple[Content, int]:
    ends = np.cumsum(chats["length"])
    lengths = filled = np.diff(ends[chats["ends_row"]], prepend=0)
    if not LAYOUTS[job.options.format].has_columns:
        lengths = np.full_like(filled, job.options.row_length)
        padding_before = np.cumsum(np.insert(lengths - filled, 0, 0))
        ends += padding_before[np.cumsum(chats["ends_row"]) - chats["ends_row"]]

    def column(name: str) -> Read:
        if name == "lengths":
            return functools.partial(np.fromiter, iter(lengths), COLUMN_TYPES[name])
        return _reader(job, context, planned, name, chats, ends)

    tokens = int(lengths.sum())
    name = job.tokenizer.name
    content = Content(tokens, len(lengths), column, job.options, name, prefetched, chats["length"])
    return content, tokens - int(filled.sum())


def _reader(
    job: Job,
    context: WorkerContext,
    planned: ShardPlan,
    name: str,
    stretches: NDArray[Any],
    ends: NDArray[Any],
) -> Read:
    """Reads the stretches of a column as one, in which they have these `ends`. Any gap is padding."""
    dtype, pad_value = (id_type(job.options), job.padding_id) if name == "ids" else (COLUMN_TYPES[name], 0)
    done = 0

    def read(count: int) -> NDArray[Any]:
        nonlocal done
        context.on_read(0)
        near = slice(np.searchsorted(ends, done, "right"), np.searchsorted(ends, done + count) + 1)
        own, begins = stretches[near], ends[near] - stretches["length"][near] - done
        starts, stops = begins.clip(0, count), (ends[near] - done).clip(0, count)
        values = (
            np.empty(count, dtype) if (stops - starts).sum() == count else np.full(count, pad_value, dtype)
        )
        parts = np.array([own["start"] + starts - begins, starts, stops]) * values.itemsize
        for unit in set(own["unit"].tolist()):
            path = column_path(job.folder, unit, planned.spilled_as, name)
            _fill(values.data.cast("B"), path, *parts[:, own["unit"] == unit].tolist())
        done += count
        return values

    return read


def _fill(target: memoryview, path: Path, offsets: list[int], starts: list[int], stops: list[int]) -> None:
    """Each range of the target from its offset in the file."""
    with io.FileIO(path) as file:
        for offset, start, stop in zip(offsets, starts, stops, strict=True):
            done = 0
            while start + done < stop:  # One call reads at most 2 GB.
                if not (more := os.preadv(file.fileno(), [target[start + done : stop]], offset + done)):
                    raise PackError(f"{path} has been removed or cut short. Delete the output to start over.")
                done += more
