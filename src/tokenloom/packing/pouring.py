"""Writes ids straight into their shards, which can be done where the corpus is read in order.

    this thread reads ──▶ a pool encodes ──▶ a writer fills the bodies ──▶ a clerk syncs and records

A body is the file of a shard that holds its ids, under a working name. A unit is recorded only once its ids
are on disk, and a shard appears only once its units are recorded. So whatever way the next attempt works, the
records tell it how much of each body is good.
"""

import contextlib
import time
from collections.abc import Callable
from concurrent.futures import Future

from msgspec.structs import replace

from tokenloom.data import blocks, remote
from tokenloom.encoding.threads import ThreadPool
from tokenloom.packing import units, writer
from tokenloom.packing.bodies import Filler
from tokenloom.packing.boundaries import ShardPlan
from tokenloom.packing.row_encoder import Encoded, RowEncoder
from tokenloom.packing.scheduler import TICK_SECONDS, Run
from tokenloom.packing.spill import SpillWriter, WorkerContext, count_records, start_blocks, threads_per_unit
from tokenloom.packing.turns import in_turn
from tokenloom.shards.layouts import LAYOUTS
from tokenloom.shards.manifest import Shard, Source, Split
from tokenloom.shards.temp_files import Body, TempFiles

# How many threads one reader and one writer keep busy, by their shares of a profile. Decompressing costs a
# quarter to a half of what encoding does.
_THREADS_ON_PLAIN_LINES = 12
_THREADS_ON_OTHER_FILES = 4
_CLERKS_BACKLOG = 8


def suits(run: Run, threads: int) -> bool:
    """Otherwise units are encoded side by side, each into its spool."""
    options = run.job.options
    if options.chat or not LAYOUTS[options.format].body_ending:
        return False
    # A damaged spool counts too, since shards may have been cut from it.
    if sum(result.is_poured for result in run.results.values()) < count_records(run.job.folder):
        return False
    return len(run.units) == 1 or all(
        threads <= _threads_fed_from(input_range.source) for unit in run.units for input_range in unit
    )


def pour(run: Run, encoder: RowEncoder, threads: int) -> list[Shard]:
    job, first = run.job, len(run.results)
    total, done = (sum(map(units.size_of, some)) for some in (run.units, run.units[:first]))
    next_report = 0.0

    def on_read(size: int) -> None:
        nonlocal done, next_report
        done += size
        if run.progress and (time.monotonic() >= next_report or (size and done == total)):
            run.progress(done, total)
            next_report = time.monotonic() + TICK_SECONDS

    on_read(0)
    with contextlib.ExitStack() as stack:
        pool = ThreadPool(threads)
        stack.callback(pool.shutdown, cancel_futures=True)
        context = WorkerContext(encoder, pool, threads_per_unit(threads, len(run.units) - first), on_read)
        # Files are closed only after the threads that use them have ended.
        files = stack.enter_context(contextlib.ExitStack())
        clerk = stack.enter_context(in_turn(_CLERKS_BACKLOG))
        pourer = _Pourer(run, replace(context, on_read=lambda _: None), clerk)
        files.callback(pourer.close)
        write = stack.enter_context(in_turn(2 * threads + 4))
        for number in range(first):
            pourer.retrace(number)
        for number in range(first, len(run.units)):
            spill_writer = pourer.start_unit(number)
            for index, block in start_blocks(job, context, spill_writer):
                write(pourer.add, spill_writer, index, block)
            write(pourer.end_unit, spill_writer)
        write(pourer.finish)
    return pourer.shards


def _threads_fed_from(source: Source) -> int:
    if remote.is_url(source.path):
        return 0  # Its reader mostly waits.
    is_plain = source.format in ("jsonl", "lines") and not source.path.lower().endswith(blocks.COMPRESSED)
    return _THREADS_ON_PLAIN_LINES if is_plain else _THREADS_ON_OTHER_FILES


class _Pourer:
    """It leaves each `fsync` to the clerk, so that writing goes on meanwhile."""

    def __init__(self, run: Run, context: WorkerContext, clerk: Callable[..., None]) -> None:
        self.shards: list[Shard] = []
        self._run, self._job, self._crew, self._clerk = run, run.job, context, clerk
        self._fillers: dict[Split, Filler] = {
            "train": Filler(run.job, "train"),
            "val": Filler(run.job, "val"),
        }
        self._full: list[tuple[ShardPlan, Body]] = []
        self._unrecorded: dict[int, TempFiles] = {}

    def retrace(self, number: int) -> None:
        """A unit that an earlier run has poured."""
        for filler in self._fillers.values():
            for planned in filler.planner.add(number, self._run.results[number]):
                self._complete(filler, planned)

    def start_unit(self, number: int) -> SpillWriter:
        files = self._unrecorded[number] = TempFiles(self._job.folder.scratch)
        return SpillWriter(self._job, number, self._run.units[number], files, is_poured=True)

    def add(self, spill_writer: SpillWriter, index: int, block: Future[Encoded]) -> None:
        encoded = block.result()
        spill_writer.add(index, encoded)
        for split, columns in encoded.splits.items():
            for planned, body in self._fillers[split].add(spill_writer.number, columns):
                # At once, because a unit may fill more shards than there can be open files.
                self._clerk(body.seal)
                self._full.append((planned, body))

    def end_unit(self, spill_writer: SpillWriter) -> None:
        open_bodies = [filler.body for filler in self._fillers.values() if filler.body]
        for body in open_bodies:
            body.hand_over()
        self._clerk(self._record, spill_writer, open_bodies)
        full, self._full = self._full, []
        for planned, body in full:
            self._clerk(self._write_shard, planned, body)

    def finish(self) -> None:
        for filler in self._fillers.values():
            for planned in filler.planner.finish():
                self._complete(filler, planned)

    def close(self) -> None:
        for files in self._unrecorded.values():
            files.discard()
        for filler in self._fillers.values():
            filler.close()

    def _complete(self, filler: Filler, planned: ShardPlan) -> None:
        if shard := self._run.written(planned):
            self._clerk(self.shards.append, shard)
        else:
            self._clerk(self._write_shard, planned, filler.complete(planned))

    def _record(self, spill_writer: SpillWriter, open_bodies: list[Body]) -> None:
        for body in open_bodies:
            body.sync()
        result = spill_writer.finish()
        spill_writer.files.move_into(self._job.folder.work)
        self._run.results[spill_writer.number] = result
        del self._unrecorded[spill_writer.number]

    def _write_shard(self, planned: ShardPlan, body: Body) -> None:
        self.shards.append(writer.write_shard(self._job, self._crew, planned, body))
