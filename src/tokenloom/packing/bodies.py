"""Fills the bodies of one split's shards with ids as they come, and takes up a body that was left."""

import weakref
from collections.abc import Iterator

import numpy as np

from tokenloom.packing import writer
from tokenloom.packing.boundaries import ShardPlan, ShardPlanner
from tokenloom.packing.row_encoder import Columns
from tokenloom.packing.spill import Job
from tokenloom.shards.layouts import LAYOUTS, id_type
from tokenloom.shards.manifest import Split
from tokenloom.shards.temp_files import Body


class Filler:
    def __init__(self, job: Job, split: Split) -> None:
        self.planner = ShardPlanner(job, split)
        self.body: Body | None = None
        """Of the open cut, once this run has written to it."""
        self._job, self._opened = job, weakref.WeakSet[Body]()

    def add(self, unit: int, columns: Columns) -> Iterator[tuple[ShardPlan, Body]]:
        """Gives the bodies that the block completes."""
        ids, held = columns["ids"], self.planner.filled
        for planned in self.planner.add_poured(unit, columns):
            part, ids = ids[: planned.tokens - held], ids[planned.tokens - held :]
            self._body_of(planned, held, planned.tokens).write(part)
            yield planned, self.complete(planned)
            held = 0
        if len(ids):
            self._body_of(self.planner.open_cut, held, self.planner.capacity).write(ids)

    def complete(self, planned: ShardPlan) -> Body:
        job, padding = self._job, writer.padding_of(self._job, planned)
        body, self.body = self._body_of(planned, planned.tokens, planned.tokens), None
        body.write(np.full(padding, job.padding_id, id_type(job.options)))
        body.overwrite_start(self._header(planned.tokens + padding))
        body.finish()
        return body

    def close(self) -> None:
        for body in self._opened:
            body.discard()

    def _body_of(self, planned: ShardPlan, held: int, expected: int) -> Body:
        """`held` ids are there already. Only for the last shard is a header with `expected` wrong."""
        if self.body:
            return self.body
        job, header = self._job, self._header(expected)
        path, kept = writer.body_path(job, planned), 0
        if held:
            kept = len(header) + held * id_type(job.options).itemsize
            writer.find_body(job, planned, kept).replace(path)
        self.body = Body(path, kept)
        self._opened.add(self.body)
        self.body.overwrite_start(header)
        return self.body

    def _header(self, tokens: int) -> bytes:
        return LAYOUTS[self._job.options.format].header(self._job.options, tokens)
