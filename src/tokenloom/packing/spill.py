"""Encodes a unit into its spill files: plain columns of ids, lengths and masks, from which shards are cut."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from tokenloom.data import DocumentError, Input
from tokenloom.data.blocks import BadRow, Span
from tokenloom.data.reader import error_of, read_blocks, rows_before
from tokenloom.data.streams import Watch
from tokenloom.errors import Hint, PackError
from tokenloom.packing import units
from tokenloom.packing.encoder_pool import EncoderPool
from tokenloom.packing.output_dir import OutputDir
from tokenloom.packing.row_encoder import Encoded, RowEncoder
from tokenloom.packing.units import InputRange, Unit
from tokenloom.pickling import stored
from tokenloom.shards import manifest
from tokenloom.shards.manifest import Checksum, Counts, File, Identity, Options, Split
from tokenloom.shards.temp_files import TempFiles, atomic_files
from tokenloom.spec.record import Record

TRANSIENT_COLUMNS = ("ids", "mask")
"""Deleted once their shards are there. The lengths stay, since a resumed run cuts again."""


class Job(Record, frozen=True):
    """What every task is told."""

    folder: OutputDir
    tokenizer: Identity
    options: Options
    padding_id: int
    is_shared: bool
    """Among processes, whose machines may fail one at a time."""


class WorkerContext(Record, frozen=True):
    """What a task finds in the process that runs it."""

    pool: EncoderPool
    """Parses and encodes, while the task's own thread reads and writes."""
    threads: int
    """How many cores one task should keep busy."""
    on_read: Callable[[int], None]
    """Hears of bytes that were read, and raises if the run has stopped."""


class RangeStats(msgspec.Struct):
    """What was read from one input range."""

    stamp: str | None
    counts: Counts
    checksum: Checksum | None = None
    length: int = 0
    first_drop: BadRow | None = None
    borrowed: list[Checksum] = []
    """What was read from other spans, such as the end of the last line."""
    shapes: dict[str, int] = {}
    unused_columns: set[str] = set()


class _OverrunWatch(Watch):
    """Also notes what a reader takes from outside its span."""

    def __init__(self, span: Span, see: Callable[[Any], object]) -> None:
        super().__init__(span, see)
        self._span = span
        self.borrowed: list[Checksum] = []

    def show(self, at: int, data: bytes | memoryview) -> None:
        super().show(at, data)
        end = at + len(data)
        for start, stop in ((at, min(end, self._span.start)), (max(at, self._span.stop), end)):
            if start < stop:
                digest = xxhash.xxh3_128_hexdigest(memoryview(data)[start - at : stop - at])
                self.borrowed.append(Checksum(start, stop, digest))


class UnitResult(Record, frozen=True, rename={"ranges": "pieces"}):
    """Its being on disk says that the unit is done."""

    ranges: list[RangeStats]
    tokens: dict[Split, int]
    rows: dict[Split, int]
    unsynced: list[File]
    """Columns that a power cut may have damaged."""


@stored
class BadInput(PackError):
    """Trying again will not help."""


def unit_name(number: int) -> str:
    return f"unit-{number}"


def column_path(folder: OutputDir, number: int, split: Split, column: str) -> Path:
    return folder.work / f"{unit_name(number)}.{split}.{column}"


def find_result(folder: OutputDir, number: int) -> UnitResult | None:
    """None if the unit is still to be done, or to be done again."""
    result = folder.read(unit_name(number), UnitResult)
    for file in result.unsynced if result else ():
        path, is_whole = folder.work / file.name, False
        with contextlib.suppress(DocumentError):
            is_whole = units.matches_checksum(str(path), Checksum(0, file.size, file.xxh128))
        if not is_whole and path.exists():  # One that is gone has served its shards.
            return None
    return result


def bad_rows(folder: OutputDir, number: int) -> Iterator[tuple[int, BadRow]]:
    """Each with the index of its input range, from whose start its number counts."""
    with (folder.work / f"{unit_name(number)}.bad").open("rb") as file:
        yield from map(msgspec.json.Decoder(tuple[int, BadRow]).decode, file)


class SpillWriter:
    """Takes a unit's blocks in order."""

    def __init__(self, job: Job, number: int, unit: Unit, files: TempFiles) -> None:
        self._job, self._number, self._unit, self._files = job, number, unit, files
        self.range_stats: list[RangeStats] = []
        self._tokens, self._rows = collections.Counter[Split](), collections.Counter[Split]()

    def add(self, index: int, encoded: Encoded) -> None:
        stats, job = self.range_stats[index], self._job
        for row in encoded.bad:
            row = row._replace(number=stats.length + row.number)
            if not job.options.skip_bad:
                raise _bad_row_error(self._unit[index], row, job.options)
            self._files[f"{unit_name(self._number)}.bad"].write(msgspec.json.encode((index, row)) + b"\n")
        if (drop := encoded.first_drop) and not stats.first_drop:
            stats.first_drop = drop._replace(number=stats.length + drop.number)
        stats.counts = manifest.total([stats.counts, encoded.counts])
        stats.length += encoded.length
        stats.shapes = dict(collections.Counter(stats.shapes) + encoded.shapes)
        stats.unused_columns |= encoded.unused_columns
        for split, columns in encoded.splits.items():
            self._tokens[split] += len(columns["ids"])
            self._rows[split] += len(columns["lengths"])
            for name in columns:
                self._files[column_path(job.folder, self._number, split, name).name].write(columns[name])

    def finish(self) -> UnitResult:
        result = UnitResult(self.range_stats, dict(self._tokens), dict(self._rows), self._files.unsynced())
        self._files[f"{unit_name(self._number)}.json"].write(msgspec.json.encode(result))
        return result


def encode_unit(job: Job, context: WorkerContext, number: int, unit: Unit) -> UnitResult:
    """Writes the unit's spill files, and last its result."""
    # Most are deleted within seconds. If nothing forces them out, each id reaches the disk only once.
    unsynced = () if job.is_shared else TRANSIENT_COLUMNS
    with atomic_files(job.folder.work, job.folder.scratch, unsynced) as files:
        spill_writer = SpillWriter(job, number, unit, files)
        blocks = _blocks(job, context, number, unit, spill_writer.range_stats)
        with contextlib.closing(context.pool.in_order(RowEncoder.encode, blocks, context.threads)) as results:
            for index, encoded in results:
                spill_writer.add(index, encoded)
        return spill_writer.finish()


def _bad_row_error(input_range: InputRange, row: BadRow, options: Options) -> BadInput:
    file, reading = Input(input_range.source.path), units.read_options(input_range.source, options)
    location = error_of(row, rows_before(file, reading, input_range.span), file, reading.format).location
    skipping = "With {option}, such rows are recorded and left out."
    if row.hint and row.hint.option:
        # A hint has room for one option, and the row's own is the likelier way on.
        also = skipping.format(option="--skip-bad")
        hint = Hint(f"{row.hint.text} {also}", row.hint.option, f"{row.hint.otherwise} {also}".lstrip())
        return BadInput(row.cause, code="bad-row", location=location, hint=hint)
    return BadInput(row.problem, code="bad-row", location=location, hint=Hint(skipping, "skip_bad=True"))


def _blocks(
    job: Job, context: WorkerContext, number: int, unit: Unit, range_stats: list[RangeStats]
) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """For each block, the index of its input range and the arguments of `RowEncoder.encode`."""
    seeds = itertools.count(number << 32)
    for index, input_range in enumerate(unit):
        source, span = input_range.source, input_range.span
        size, stamp = units.stamp_of(source.path)
        if size != source.size:
            raise BadInput(f"{source.name} has changed during the run. Start again once it is complete.")
        range_stats.append(RangeStats(stamp, Counts(0, 0, 0, 0, 0, 0 if job.options.frame else None)))
        digest = xxhash.xxh3_128()
        watch, told = _OverrunWatch(span, digest.update), span.start
        is_whole = (span.start, span.stop) == (0, size)
        reading = units.read_options(source, job.options)
        for parse in read_blocks(Input(source.path, watch=watch), reading, None if is_whole else span):
            context.on_read(watch.position - told)
            told = watch.position
            yield index, (parse, next(seeds), context.threads, range_stats[index].first_drop is None)
        context.on_read(span.stop - told)
        range_stats[index].checksum = Checksum(span.start, span.stop, digest.hexdigest())
        range_stats[index].borrowed = watch.borrowed
