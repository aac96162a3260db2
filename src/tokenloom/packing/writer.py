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
from tokenloom.shards.temp_files import Body, drafting


def shard_name(cut: ShardPlan) -> str:
    return f"shard-{cut.split}-{cut.number}"


def body_path(job: Job, cut: ShardPlan) -> Path:
    return job.folder.work / f"{shard_name(cut)}.ids"


def find_body(job: Job, cut: ShardPlan, size: int) -> Path:
    """With at least `size` bytes. A run may have been killed between renaming it and recording that."""
    for path in (body_path(job, cut), job.folder.path / _body_name(job, cut)):
        if path.exists() and path.stat().st_size >= size:
            return path
    raise _cut_short(body_path(job, cut))


def padding_of(job: Job, cut: ShardPlan) -> int:
    return -cut.tokens % (job.options.row_length or 1)


def write_shard(job: Job, crew: WorkerContext, cut: ShardPlan, body: Body | None = None) -> Shard:
    """A `body` is complete, and is renamed instead of copied."""
    options, layout = job.options, layouts.LAYOUTS[job.options.format]
    padding = padding_of(job, cut)
    if options.row_length:
        rows = (cut.tokens + padding) // options.row_length
    else:
        rows = sum(len(stretch.rows) for stretch in cut.stretches)

    def column(name: str) -> layouts.Read:
        stretches = _stretches(job, cut, name)
        if name == "lengths":
            return _reader(() if options.row_length else stretches, "<u4", options.row_length or 0, crew)
        if name == "mask":
            return _reader(stretches, "u1", 0, crew)
        return _reader(stretches, layouts.id_type(options), job.padding_id, crew)

    def put_body() -> None:
        name = _body_name(job, cut)
        if body:
            drafts[name] = body
        else:
            drafts[name].write(layout.header(options, content.tokens))
            layouts.copy(content, "ids", drafts[name])

    content = layouts.Content(cut.tokens + padding, rows, column, put_body, options, job.tokenizer.name)
    with drafting(job.folder.path, job.folder.scratch) as drafts:
        layout.write(drafts, layouts.stem_of(options, cut.split, cut.number), content)
    shard = Shard(cut.split, content.tokens, padding, rows if layout.has_rows else None, drafts.files)
    job.folder.write(shard_name(cut), shard)
    return shard


def _cut_short(path: Path) -> PackError:
    return PackError(f"{path} has been removed or cut short. Delete the output to start over.")


def _body_name(job: Job, cut: ShardPlan) -> str:
    ending = layouts.LAYOUTS[job.options.format].body_ending
    return f"{layouts.stem_of(job.options, cut.split, cut.number)}{ending}"


def _stretches(job: Job, cut: ShardPlan, column: str) -> Iterator[tuple[Path, range]]:
    if column == "ids" and cut.poured_tokens:
        header = layouts.LAYOUTS[job.options.format].header(job.options, 0)
        width = layouts.id_type(job.options).itemsize
        items = range(len(header) // width, len(header) // width + cut.poured_tokens)
        yield find_body(job, cut, items.stop * width), items
    for stretch in cut.stretches:
        path = column_path(job.folder, stretch.unit, cut.spooled_as, column)
        if column == "lengths":
            yield path, stretch.rows
        elif not stretch.is_poured:
            yield path, stretch.tokens


def _reader(
    stretches: Iterable[tuple[Path, range]], dtype: Any, filler: int, crew: WorkerContext
) -> Callable[[int], NDArray[Any]]:
    """Reads the stretches as one column, which goes on with `filler`."""
    left = collections.deque(stretches)

    def read(count: int) -> NDArray[Any]:
        crew.check_in(0)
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
        rest[:] = filler
        return values

    return read
