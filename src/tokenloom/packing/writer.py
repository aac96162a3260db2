"""Writes the files of one shard, from a cut's stretches of the spools or around a body that was poured."""

import collections
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenloom.errors import PackError
from tokenloom.packing.boundaries import ShardPlan
from tokenloom.packing.spill import Job, WorkerContext, column_path
from tokenloom.shards import layouts
from tokenloom.shards.manifest import Shard
from tokenloom.shards.temp_files import Body, atomic_files


def shard_name(planned: ShardPlan) -> str:
    return f"shard-{planned.split}-{planned.number}"


def body_path(job: Job, planned: ShardPlan) -> Path:
    return job.folder.work / f"{shard_name(planned)}.ids"


def find_body(job: Job, planned: ShardPlan, size: int) -> Path:
    """With at least `size` bytes. A run may have been killed between renaming it and recording that."""
    for path in (body_path(job, planned), job.folder.path / _body_name(job, planned)):
        if path.exists() and path.stat().st_size >= size:
            return path
    raise _cut_short(body_path(job, planned))


def padding_of(job: Job, planned: ShardPlan) -> int:
    return -planned.tokens % (job.options.row_length or 1)


def write_shard(job: Job, context: WorkerContext, planned: ShardPlan, body: Body | None = None) -> Shard:
    """A `body` is complete, and is renamed instead of copied."""
    options, layout = job.options, layouts.LAYOUTS[job.options.format]
    padding = padding_of(job, planned)
    if options.row_length:
        rows = (planned.tokens + padding) // options.row_length
    else:
        rows = sum(len(unit_slice.rows) for unit_slice in planned.slices)

    def column(name: str) -> layouts.Read:
        slices = _slices(job, planned, name)
        if name == "lengths":
            return _reader(() if options.row_length else slices, "<u4", options.row_length or 0, context)
        if name == "mask":
            return _reader(slices, "u1", 0, context)
        return _reader(slices, layouts.id_type(options), job.padding_id, context)

    def put_body() -> None:
        name = _body_name(job, planned)
        if body:
            files[name] = body
        else:
            files[name].write(layout.header(options, content.tokens))
            layouts.copy(content, "ids", files[name])

    content = layouts.Content(planned.tokens + padding, rows, column, put_body, options, job.tokenizer.name)
    with atomic_files(job.folder.path, job.folder.scratch) as files:
        layout.write(files, layouts.stem_of(options, planned.split, planned.number), content)
    shard = Shard(planned.split, content.tokens, padding, rows if layout.has_rows else None, files.files)
    job.folder.write(shard_name(planned), shard)
    return shard


def _cut_short(path: Path) -> PackError:
    return PackError(f"{path} has been removed or cut short. Delete the output to start over.")


def _body_name(job: Job, planned: ShardPlan) -> str:
    ending = layouts.LAYOUTS[job.options.format].body_ending
    return f"{layouts.stem_of(job.options, planned.split, planned.number)}{ending}"


def _slices(job: Job, planned: ShardPlan, column: str) -> Iterator[tuple[Path, range]]:
    if column == "ids" and planned.poured_tokens:
        header = layouts.LAYOUTS[job.options.format].header(job.options, 0)
        width = layouts.id_type(job.options).itemsize
        items = range(len(header) // width, len(header) // width + planned.poured_tokens)
        yield find_body(job, planned, items.stop * width), items
    for unit_slice in planned.slices:
        path = column_path(job.folder, unit_slice.unit, planned.spilled_as, column)
        if column == "lengths":
            yield path, unit_slice.rows
        elif not unit_slice.is_poured:
            yield path, unit_slice.tokens


def _reader(
    slices: Iterable[tuple[Path, range]], dtype: Any, pad_value: int, context: WorkerContext
) -> Callable[[int], NDArray[Any]]:
    """Reads the stretches as one column, which goes on with `pad_value`."""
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
                    raise _cut_short(path)
            if size < len(items):
                left.appendleft((path, items[size:]))
            rest = rest[size:]
        rest[:] = pad_value
        return values

    return read
