"""Encodes a unit into its spool: plain columns of ids, lengths and masks, from which shards are cut."""

import collections
import contextlib
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from tokenloom.data import DocumentError, Input, blocks, spans
from tokenloom.data.blocks import BadRow, Parse, Span
from tokenloom.data.reader import read_blocks
from tokenloom.data.streams import Watch
from tokenloom.errors import PackError
from tokenloom.packing import units
from tokenloom.packing.output_dir import Folder
from tokenloom.packing.row_encoder import Encoded, RowEncoder
from tokenloom.packing.units import InputRange, Unit
from tokenloom.pickling import stored
from tokenloom.shards import manifest
from tokenloom.shards.manifest import Checksum, Counts, File, Identity, Options, Split
from tokenloom.shards.temp_files import TempFiles, drafting
from tokenloom.spec.record import Record

PASSING_COLUMNS = ("ids", "mask")
"""Deleted once their shards are there. The lengths stay, since a resumed run cuts again."""


class Job(Record, frozen=True):
    """What every task is told."""

    folder: Folder
    tokenizer: Identity
    options: Options
    padding_id: int
    is_shared: bool
    """Among processes, whose machines may fail one at a time."""


class WorkerContext(Record, frozen=True):
    """What a task finds in the process that runs it."""

    encoder: RowEncoder
    pool: Executor
    """Parses and encodes, while the task's own thread reads and writes."""
    width: int
    """How many of the pool's threads one task should keep busy."""
    check_in: Callable[[int], None]
    """Hears of bytes that were read, and raises if the run has stopped."""


class PieceAccount(msgspec.Struct):
    stamp: str | None
    counts: Counts
    checksum: Checksum | None = None
    length: int = 0
    first_drop: BadRow | None = None
    borrowed: list[Checksum] = []
    """What was read from other spans, such as the end of the last line."""


class _Witness(Watch):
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


class Spool(Record, frozen=True):
    """Its being on disk says that the unit is done."""

    pieces: list[PieceAccount]
    tokens: dict[Split, int]
    rows: dict[Split, int]
    unsynced: list[File]
    """Columns that a power cut may have damaged."""
    is_poured: bool = False
    """Its ids are not in a column, but in the bodies of their shards. Then so are all earlier units'."""


@stored
class BadInput(PackError):
    """Trying again will not help."""


def width_of(threads: int, unit_count: int) -> int:
    """With fewer units than threads, each has several to itself."""
    return -(-threads // max(unit_count, 1))


def spool_name(number: int) -> str:
    return f"unit-{number}"


def column_path(folder: Folder, number: int, split: Split, column: str) -> Path:
    return folder.work / f"{spool_name(number)}.{split}.{column}"


def find_spool(folder: Folder, number: int) -> Spool | None:
    """None if the unit is still to be done, or to be done again."""
    spool = folder.read(spool_name(number), Spool)
    for file in spool.unsynced if spool else ():
        path, is_whole = folder.work / file.name, False
        with contextlib.suppress(DocumentError):
            is_whole = units.still_holds(str(path), Checksum(0, file.size, file.xxh128))
        if not is_whole and path.exists():  # One that is gone has served its shards.
            return None
    return spool


def count_records(folder: Folder) -> int:
    return sum(1 for _ in folder.work.glob("unit-*.json"))


def bad_rows(folder: Folder, number: int) -> Iterator[tuple[int, BadRow]]:
    """Each with the index of its piece, from whose start its number counts."""
    with (folder.work / f"{spool_name(number)}.bad").open("rb") as file:
        yield from map(msgspec.json.Decoder(tuple[int, BadRow]).decode, file)


class Spooler:
    """Takes a unit's blocks in order."""

    def __init__(
        self, job: Job, number: int, unit: Unit, drafts: TempFiles, *, is_poured: bool = False
    ) -> None:
        self.number, self.unit, self.drafts = number, unit, drafts
        self.accounts: list[PieceAccount] = []
        self._job, self._is_poured = job, is_poured
        self._tokens, self._rows = collections.Counter[Split](), collections.Counter[Split]()

    def add(self, index: int, encoded: Encoded) -> None:
        account, job = self.accounts[index], self._job
        for row in encoded.bad:
            row = row._replace(number=account.length + row.number)
            if not job.options.skip_bad:
                raise BadInput(
                    f"{place_of(self.unit[index], row.number, job.options)}: {row.problem} "
                    "With --skip-bad, such rows are recorded and left out."
                )
            self.drafts[f"{spool_name(self.number)}.bad"].write(msgspec.json.encode((index, row)) + b"\n")
        if (drop := encoded.first_drop) and not account.first_drop:
            account.first_drop = drop._replace(number=account.length + drop.number)
        account.counts = manifest.total([account.counts, encoded.counts])
        account.length += encoded.length
        for split, columns in encoded.splits.items():
            self._tokens[split] += len(columns["ids"])
            self._rows[split] += len(columns["lengths"])
            for name in ["lengths"] if self._is_poured else columns:
                self.drafts[column_path(job.folder, self.number, split, name).name].write(columns[name])

    def finish(self) -> Spool:
        spool = Spool(
            self.accounts, dict(self._tokens), dict(self._rows), self.drafts.unsynced(), self._is_poured
        )
        self.drafts[f"{spool_name(self.number)}.json"].write(msgspec.json.encode(spool))
        return spool


def encode_unit(job: Job, crew: WorkerContext, number: int, unit: Unit) -> Spool:
    # Most are deleted within seconds. If nothing forces them out, each id reaches the disk only once.
    unsynced = () if job.is_shared else PASSING_COLUMNS
    with drafting(job.folder.work, job.folder.scratch, unsynced) as drafts:
        spooler = Spooler(job, number, unit, drafts)
        with contextlib.closing(_encoded(job, crew, spooler)) as results:
            for index, encoded in results:
                spooler.add(index, encoded)
        return spooler.finish()


def start_blocks(job: Job, crew: WorkerContext, spooler: Spooler) -> Iterator[tuple[int, Future[Encoded]]]:
    """Reads each block and hands it to the pool. With each comes the index of its piece."""
    for count, (index, parse) in enumerate(_blocks(job, crew, spooler.unit, spooler.accounts)):
        seed, explains_drop = spooler.number << 32 | count, spooler.accounts[index].first_drop is None
        yield index, crew.pool.submit(crew.encoder.encode, parse, seed, crew.width, explains_drop)


def place_of(piece: InputRange, number: int, options: Options) -> str:
    source = piece.source
    before = spans.rows_before(Input(source.path), units.reading_of(source, options), piece.span)
    return f"{source.path}, {blocks.row_word(source.format)} {before + number}"


def _encoded(job: Job, crew: WorkerContext, spooler: Spooler) -> Generator[tuple[int, Encoded]]:
    """In order, with a few blocks under way."""
    waiting = collections.deque[tuple[int, Future[Encoded]]]()
    try:
        for block in start_blocks(job, crew, spooler):
            waiting.append(block)
            if len(waiting) > crew.width + 1:
                yield waiting[0][0], waiting.popleft()[1].result()
        while waiting:
            yield waiting[0][0], waiting.popleft()[1].result()
    finally:
        for _, work in waiting:
            work.cancel()


def _blocks(
    job: Job, crew: WorkerContext, unit: Unit, accounts: list[PieceAccount]
) -> Iterator[tuple[int, Parse]]:
    for index, piece in enumerate(unit):
        source, span = piece.source, piece.span
        size, stamp = units.stamp_of(source.path)
        if size != source.size:
            raise BadInput(f"{source.path} has changed during the run. Start again once it is complete.")
        accounts.append(PieceAccount(stamp, Counts(0, 0, 0, 0, 0, 0 if job.options.frame else None)))
        digest = xxhash.xxh3_128()
        watch, told = _Witness(span, digest.update), span.start
        is_whole = (span.start, span.stop) == (0, size)
        reading = units.reading_of(source, job.options)
        for parse in read_blocks(Input(source.path, watch=watch), reading, None if is_whole else span):
            crew.check_in(watch.position - told)
            told = watch.position
            yield index, parse
        crew.check_in(span.stop - told)
        accounts[index].checksum = Checksum(span.start, span.stop, digest.hexdigest())
        accounts[index].borrowed = watch.borrowed
