"""Copies a cut's stretches of the spools into the files of one shard."""

import collections
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenloom.corpus import layouts
from tokenloom.corpus.cutting import Cut
from tokenloom.corpus.files import drafting
from tokenloom.corpus.manifest import Shard
from tokenloom.corpus.spools import Crew, Job, column_path
from tokenloom.errors import PackError


def shard_name(cut: Cut) -> str:
    return f"shard-{cut.split}-{cut.number}"


def write_shard(job: Job, crew: Crew, cut: Cut) -> Shard:
    options, layout = job.options, layouts.LAYOUTS[job.options.format]
    tokens = sum(len(stretch.tokens) for stretch in cut.stretches)
    padding = -tokens % (options.row_length or 1)
    if options.row_length:
        rows = (tokens + padding) // options.row_length
    else:
        rows = sum(len(stretch.rows) for stretch in cut.stretches)

    def column(name: str) -> layouts.Read:
        stretches = (
            (
                column_path(job.folder, each.unit, cut.spooled_as, name),
                each.rows if name == "lengths" else each.tokens,
            )
            for each in cut.stretches
        )
        if name == "lengths":
            return _reader(() if options.row_length else stretches, "<u4", options.row_length or 0, crew)
        if name == "mask":
            return _reader(stretches, "u1", 0, crew)
        return _reader(stretches, layouts.id_type(options), job.padding_id, crew)

    content = layouts.Content(tokens + padding, rows, column, options, job.tokenizer.name)
    with drafting(job.folder.path, job.folder.scratch) as drafts:
        layout.write(drafts, layouts.stem_of(options, cut.split, cut.number), content)
    shard = Shard(cut.split, content.tokens, padding, rows if layout.has_rows else None, drafts.files)
    job.folder.write(shard_name(cut), shard)
    return shard


def _reader(
    stretches: Iterable[tuple[Path, range]], dtype: Any, filler: int, crew: Crew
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
                    raise PackError(f"{path} has been cut short. Delete the output to start over.")
            if size < len(items):
                left.appendleft((path, items[size:]))
            rest = rest[size:]
        rest[:] = filler
        return values

    return read
