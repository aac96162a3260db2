"""Inputs to units of work, and whether an input still is what was read."""

import contextlib
import math
import os
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path

import xxhash

from tokenloom.data import STDIN, Format, Input, arrays, find_inputs, reader, remote, streams
from tokenloom.data.blocks import ReadOptions, Span
from tokenloom.data.formats import corpus_format
from tokenloom.data.shapes import read_chat
from tokenloom.errors import ChatError, PackError
from tokenloom.packing import old_runs
from tokenloom.packing.output_dir import OutputDir, absolute
from tokenloom.packing.thread_pool import ThreadPool
from tokenloom.shards.manifest import Checksum, Kind, Options, Source
from tokenloom.spec.record import Record

_SMALLEST_UNIT = 1 << 18
# Opening a file costs about as much as encoding this many bytes.
_FILE_WEIGHT = 1 << 12
_CONCURRENT_LOOKUPS = 16
_VERSION_KEYS = ("etag", "mtime", "lastmodified", "last_modified", "updated", "created", "blob_id", "crc")


class InputRange(Record, frozen=True):
    """A range of one input's bytes."""

    index: int
    """Of the source among the inputs."""
    source: Source
    span: Span


Unit = list[InputRange]
"""Part of a large file, or several small ones."""


def find_sources(
    names: Iterable[str | os.PathLike[str]], format: Format | None, field: str | None, output: Path
) -> list[Source]:
    """With `field`, a file whose name says nothing is JSON."""

    def source_of(found: Input) -> Source:
        path = absolute(found.path)
        if path != path.encode(errors="replace").decode():
            raise PackError("the name is not UTF-8, which the manifest needs.", hint="Rename it.").at(
                found.name
            )
        size = _size(found)
        return Source(path, _format_of(path, format, field), size)

    names = list(names)
    found = find_inputs(names, format=format, field=field or "text", outside=output)
    found = old_runs.inputs(found, names, OutputDir(output))
    with ThreadPool(_CONCURRENT_LOOKUPS) as pool:
        return list((pool.map if any(each.is_url for each in found) else map)(source_of, found))


def read_options(source: Source, options: Options) -> ReadOptions:
    if options.kind:
        return _whole_rows(source, options.field)
    return ReadOptions(
        source.format, options.field, old_runs.CHAT_FIELDS if options.chat else None, tidy=True
    )


def first_kind(sources: Sequence[Source], columns: dict[str, str]) -> Kind:
    """Of the first row that can be read. It decides the columns, which all shards share."""
    for source in sources:
        for parse in reader.read_blocks(Input(source.path), _whole_rows(source, "messages")):
            for record in (records := parse().values):
                with contextlib.suppress(ChatError):
                    return read_chat(record, columns).kind
            if records:  # The run will say what is wrong with them.
                return "chat"
    return "chat"


def _whole_rows(source: Source, field: str) -> ReadOptions:
    return ReadOptions(source.format, field, records_with=(), tidy=True, all_columns=True)


def plan_units(sources: Sequence[Source], options: Options) -> list[Unit]:
    """They follow from the inputs alone. Their size and their number both grow as the root of the total."""
    wanted = max(_SMALLEST_UNIT, math.isqrt(_SMALLEST_UNIT * sum(source.size for source in sources)))

    def split(source: Source) -> list[Span]:
        return reader.split(Input(source.path), read_options(source, options), source.size, wanted)

    large = [source for source in sources if source.size > wanted]
    with ThreadPool(_CONCURRENT_LOOKUPS) as pool:
        spans_of = dict(zip(large, pool.map(split, large), strict=True))
    units: list[Unit] = []
    room = 0
    for index, source in enumerate(sources):
        for span in spans_of.get(source) or [Span(0, source.size)]:
            if span.stop - span.start > room or not units:
                units.append([])
                room = wanted
            units[-1].append(InputRange(index, source, span))
            room -= span.stop - span.start + _FILE_WEIGHT
    return units


def size_of(unit: Unit) -> int:
    return sum(input_range.span.stop - input_range.span.start for input_range in unit)


def stamp_of(path: str) -> tuple[int, str | None]:
    """The size, and a text that changes whenever the content may have. None if the store gives no such."""
    with streams.explained(path):
        if remote.is_url(path):
            details = remote.details(path)
            marks = [str(details[key]) for key in sorted(details) if key.lower() in _VERSION_KEYS]
            return details["size"], " ".join(marks) or None
        status = Path(path).stat()
    return status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns}"


def matches_checksum(path: str, checksum: Checksum) -> bool:
    """Reads the range again."""
    digest = xxhash.xxh3_128()
    with Input(path, watch=streams.Watch(Span(checksum.start, checksum.stop), digest.update)).raw():
        pass  # The watch reads whatever its reader has not.
    return digest.hexdigest() == checksum.xxh128


def _format_of(path: str, asked: Format | None, field: str | None) -> Format:
    format = corpus_format(path, asked, field)
    # The plan tells them apart, since an array is one unit and JSONL of that size several.
    if format == "jsonl" and path.lower().endswith(".json") and arrays.needs_flattening(Input(path).head()):
        return "json"
    return format


def _size(found: Input) -> int:
    with streams.explained(found.name):
        is_file = found.path != STDIN and (found.is_url or stat.S_ISREG(Path(found.path).stat().st_mode))
    size = stamp_of(found.path)[0] if is_file else None
    if size is None:
        cause = "is a stream of unknown size, which can be neither resumed nor verified."
        raise PackError(cause, hint="Save it to a file.").at(found.name)
    return size
