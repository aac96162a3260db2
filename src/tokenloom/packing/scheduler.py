"""Hands out the units and shards that are not done yet, and takes in their results."""

import collections
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any

from tokenloom.packing import units
from tokenloom.packing.boundaries import ShardPlan, ShardPlanner
from tokenloom.packing.row_planner import RowPlanner
from tokenloom.packing.spill import (
    TRANSIENT_COLUMNS,
    Job,
    RangeStats,
    UnitResult,
    column_path,
    encode_unit,
    find_result,
)
from tokenloom.packing.thread_pool import ThreadPool
from tokenloom.packing.units import InputRange, Unit
from tokenloom.packing.workers import Workers
from tokenloom.packing.writer import write_shard
from tokenloom.shards.manifest import SPLITS, Shard, Source

_TICK_SECONDS = 0.2

Progress = Callable[[int, int], None]
"""Hears how many bytes of input are done, and of how many."""


class Run:
    """One process's view of the work: all units, and the results of those that are done."""

    def __init__(self, job: Job, work: list[Unit], progress: Progress | None) -> None:
        self.job, self.units, self.progress = job, work, progress
        self.results: dict[int, UnitResult] = {}
        self._tick: Callable[[], None] = lambda: None

    def find_results(self) -> bool:
        """Takes in what other runs have done, and tells whether that was all."""
        for number in range(len(self.units)):
            if number not in self.results and (result := find_result(self.job.folder, number)):
                self.results[number] = result
        return len(self.results) == len(self.units)

    def to_do(self, numbers: Sequence[int]) -> list[Unit]:
        return [self.units[number] for number in numbers if number not in self.results]

    def check_inputs(self, numbers: Sequence[int], *, trusts_unstamped: bool) -> None:
        """What was read is read again only if its file's stamp has changed, so a touch costs time at most."""
        stamps: dict[Source, tuple[int, str | None]] = {}
        for number in filter(self.results.__contains__, numbers):
            for input_range, stats in zip(self.units[number], self.results[number].ranges, strict=True):
                source = input_range.source
                if source not in stamps:
                    stamps[source] = units.stamp_of(source.path)
                size, stamp = stamps[source]
                is_known = stamp == stats.stamp and (stamp is not None or trusts_unstamped)
                if size != source.size or not (is_known or _is_as_read(input_range, stats)):
                    raise self.job.folder.refusal(f"a run with an input that has changed: {source.name}")
                stats.stamp = stamp

    def encode(self, workers: Workers, numbers: Sequence[int]) -> Iterator[int]:
        """Gives the units in order as they are done. So the error that is raised is the corpus's first."""
        to_do = collections.deque(number for number in numbers if number not in self.results)
        total = sum(units.size_of(self.units[number]) for number in numbers)
        before = total - sum(map(units.size_of, self.to_do(numbers)))
        running: dict[futures.Future[Any], int] = {}
        errors: dict[int, BaseException] = {}
        finished = 0

        def tick() -> None:
            nonlocal finished
            for future in [future for future in running if future.done()]:
                number = running.pop(future)
                if error := future.exception():
                    errors[number] = error
                else:
                    self.results[number] = future.result()
                    finished += units.size_of(self.units[number])
            for _ in range(0 if errors else min(len(to_do), workers.slots() - len(running))):
                number = to_do.popleft()
                running[workers.submit(encode_unit, number, self.units[number])] = number
            if self.progress:
                self.progress(before + (workers.bytes_read() if workers.bytes_read else finished), total)

        self._tick = tick
        tick()
        for number in numbers:
            while number not in self.results:
                if number in errors:
                    raise errors[number]
                futures.wait(running, _TICK_SECONDS, futures.FIRST_COMPLETED)
                tick()
            yield number

    def plan_shards(self, numbers: Iterator[int]) -> Iterator[ShardPlan | None]:
        """None marks the end of each unit, when there is time for other things."""
        planners: list[ShardPlanner | RowPlanner] = [
            (RowPlanner if self.job.options.packs_chats else ShardPlanner)(self.job, split)
            for split in SPLITS
        ]
        for number in numbers:
            for planner in planners:
                yield from planner.add(number, self.results[number])
            yield None
        for planner in planners:
            yield from planner.finish()

    def write_all(self, workers: Workers) -> list[Shard]:
        """Shards are written while later units are encoded, and the spill files behind them are deleted."""
        waiting = collections.deque[tuple[ShardPlan, Shard | futures.Future[Shard]]]()
        shards = []

        def collect(most_waiting: int) -> None:
            while waiting:
                planned, shard = waiting[0]
                if not isinstance(shard, Shard):
                    if len(waiting) <= most_waiting and not shard.done():
                        return
                    while not futures.wait([shard], _TICK_SECONDS).done:
                        self._tick()
                    shard = shard.result()
                waiting.popleft()
                shards.append(shard)
                for unit in planned.last_use_of:
                    for column in TRANSIENT_COLUMNS:
                        column_path(self.job.folder, unit, planned.spilled_as, column).unlink(missing_ok=True)

        for planned in self.plan_shards(self.encode(workers, range(len(self.units)))):
            if planned:
                waiting.append((planned, self.written(planned) or workers.submit(write_shard, planned)))
            collect(workers.slots())
        collect(0)
        return shards

    def write_unclaimed(self, workers: Workers) -> None:
        """For parts, of which any number may be at it."""

        def write(planned: ShardPlan) -> None:
            with self.job.folder.lock(planned.name) as is_free:
                if is_free and not self.written(planned):
                    workers.submit(write_shard, planned).result()

        with ThreadPool(workers.slots()) as claimants:
            list(claimants.map(write, filter(None, self.plan_shards(iter(range(len(self.units)))))))

    def written(self, planned: ShardPlan) -> Shard | None:
        folder = self.job.folder
        shard = folder.read(planned.name, Shard)
        for file in shard.files if shard else ():
            if not (path := folder.path / file.name).is_file() or path.stat().st_size != file.size:
                raise folder.refusal(f"a run whose {file.name} has been removed or changed")
        return shard


def _is_as_read(input_range: InputRange, stats: RangeStats) -> bool:
    """A table's spans follow from its footer, so they can move though its size stays."""
    own = stats.checksum
    assert own is not None
    return (own.start, own.stop) == (input_range.span.start, input_range.span.stop) and all(
        units.matches_checksum(input_range.source.path, each) for each in (own, *stats.borrowed)
    )
