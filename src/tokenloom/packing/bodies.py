"""Fills the bodies of one split's shards with ids as they come, and takes up a body that was left."""

import weakref
from collections.abc import Iterator

import numpy as np

from tokenloom.packing import writer
from tokenloom.packing.boundaries import Cutter, ShardPlan
from tokenloom.packing.row_encoder import Columns
from tokenloom.packing.spill import Job
from tokenloom.shards.layouts import LAYOUTS, id_type
from tokenloom.shards.manifest import Split
from tokenloom.shards.temp_files import Body


class Filler:
    def __init__(self, job: Job, split: Split) -> None:
        self.cutter = Cutter(job, split)
        self.body: Body | None = None
        """Of the open cut, once this run has written to it."""
        self._job, self._opened = job, weakref.WeakSet[Body]()

    def add(self, unit: int, columns: Columns) -> Iterator[tuple[ShardPlan, Body]]:
        """Gives the bodies that the block completes."""
        ids, held = columns["ids"], self.cutter.filled
        for cut in self.cutter.add_poured(unit, columns):
            part, ids = ids[: cut.tokens - held], ids[cut.tokens - held :]
            self._body_of(cut, held, cut.tokens).write(part)
            yield cut, self.complete(cut)
            held = 0
        if len(ids):
            self._body_of(self.cutter.open_cut, held, self.cutter.capacity).write(ids)

    def complete(self, cut: ShardPlan) -> Body:
        job, padding = self._job, writer.padding_of(self._job, cut)
        body, self.body = self._body_of(cut, cut.tokens, cut.tokens), None
        body.write(np.full(padding, job.padding_id, id_type(job.options)))
        body.overwrite_start(self._header(cut.tokens + padding))
        body.finish()
        return body

    def close(self) -> None:
        for body in self._opened:
            body.discard()

    def _body_of(self, cut: ShardPlan, held: int, expected: int) -> Body:
        """`held` ids are there already. Only for the last shard is a header with `expected` wrong."""
        if self.body:
            return self.body
        job, header = self._job, self._header(expected)
        path, kept = writer.body_path(job, cut), 0
        if held:
            kept = len(header) + held * id_type(job.options).itemsize
            writer.find_body(job, cut, kept).replace(path)
        self.body = Body(path, kept)
        self._opened.add(self.body)
        self.body.overwrite_start(header)
        return self.body

    def _header(self, tokens: int) -> bytes:
        return LAYOUTS[self._job.options.format].header(self._job.options, tokens)
