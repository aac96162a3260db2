"""Writes the files of one shard from its slices of the spill files."""

import collections
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenloom.errors import PackError
from tokenloom.packing.boundaries import ShardPlan
from tokenloom.packing.spill import Job, WorkerContext, column_path
from tokenloom.shards.layouts import LAYOUTS
from tokenloom.shards.layouts.base import COLUMN_TYPES, Content, Read, id_type
from tokenloom.shards.manifest import Shard
from tokenloom.shards.temp_files import atomic_files


def write_shard(job: Job, context: WorkerContext, planned: ShardPlan) -> Shard:
    """Its record is written last, and says that the shard is done."""
    options, layout, row_length = job.options, LAYOUTS[job.options.format], job.options.row_length
    padding = -planned.tokens % (row_length or 1)
    tokens = planned.tokens + padding
    rows = tokens // row_length if row_length else sum(len(each.rows) for each in planned.slices)

    def column(name: str) -> Read:
        if name == "lengths" and row_length:
            return _reader((), COLUMN_TYPES[name], row_length, context)
        slices = (
            (
                column_path(job.folder, each.unit, planned.spilled_as, name),
                each.rows if name == "lengths" else each.tokens,
            )
            for each in planned.slices
        )
        if name == "ids":
            return _reader(slices, id_type(options), job.padding_id, context)
        return _reader(slices, COLUMN_TYPES[name], 0, context)

    content = Content(tokens, rows, column, options, job.tokenizer.name)
    with atomic_files(job.folder.path, job.folder.scratch) as files:
        layout.write(files, layout.stem_of(options, planned.split, planned.number), content)
    shard = Shard(planned.split, tokens, padding, rows if layout.has_rows else None, files.written)
    job.folder.write(planned.name, shard)
    return shard


def _reader(slices: Iterable[tuple[Path, range]], dtype: Any, pad_value: int, context: WorkerContext) -> Read:
    """Reads the slices as one column, which goes on with `pad_value`."""
    left = collections.deque(slices)

    def read(count: int) -> NDArray[Any]:
        context.on_read(0)
        rest = values = np.empty(count, dtype)
        while len(rest) and left:
            path, items = left.popleft()
            size = min(len(items), len(rest))
            with path.open("rb") as file:
                file.seek(items.start * values.itemsize)
                if file.readinto(rest[:size].data) != size * values.itemsize:
                    raise PackError(f"{path} has been removed or cut short. Delete the output to start over.")
            if size < len(items):
                left.appendleft((path, items[size:]))
            rest = rest[size:]
        rest[:] = pad_value
        return values

    return read
