"""Inputs to units of work, and whether an input still is what was read."""

import math
import os
import stat
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import xxhash

from tokenloom.corpus.manifest import Checksum, Options, Source
from tokenloom.documents import STDIN, Format, Input, blocks, find_inputs, remote, spans, streams
from tokenloom.documents.blocks import Reading, Span
from tokenloom.errors import PackError
from tokenloom.spec.record import Record

_CHAT_FIELDS = ("tools", "documents", "chat_template_kwargs")
_SMALLEST_UNIT = 1 << 18
# Opening a file costs about as much as encoding this many bytes.
_FILE_WEIGHT = 1 << 12
_LOOKS_AT_ONCE = 16
_VERSION_KEYS = ("etag", "mtime", "lastmodified", "last_modified", "updated", "created", "blob_id", "crc")


class Piece(Record, frozen=True):
    index: int
    """Of the source among the inputs."""
    source: Source
    span: Span


Unit = list[Piece]
"""Part of a large file, or several small ones."""


def find_sources(
    names: Iterable[str | os.PathLike[str]], format: Format | None, field: str | None, output: Path
) -> list[Source]:
    """With `field`, a file whose name says nothing is JSONL."""

    def source_of(found: Input) -> Source:
        path = found.path if found.is_url else os.path.abspath(found.path)  # noqa: PTH100  (keeps links)
        if path != path.encode(errors="replace").decode():
            raise PackError(f"{found.name}: the name is not UTF-8, which the manifest needs. Rename it.")
        return Source(path, format or _format_of(path, field), _size(found))

    found = find_inputs(names, format=format, outside=output)
    with ThreadPoolExecutor(_LOOKS_AT_ONCE) as pool:
        return list((pool.map if any(each.is_url for each in found) else map)(source_of, found))


def reading_of(source: Source, options: Options) -> Reading:
    return Reading(source.format, options.field, _CHAT_FIELDS if options.chat else None, tidy=True)


def plan_units(sources: Sequence[Source], options: Options) -> list[Unit]:
    """They follow from the inputs alone. Their size and their number both grow as the root of the total."""
    wanted = max(_SMALLEST_UNIT, math.isqrt(_SMALLEST_UNIT * sum(source.size for source in sources)))

    def split(source: Source) -> list[Span]:
        return spans.split(Input(source.path), reading_of(source, options), source.size, wanted)

    large = [source for source in sources if source.size > wanted]
    with ThreadPoolExecutor(_LOOKS_AT_ONCE) as pool:
        spans_of = dict(zip(large, pool.map(split, large), strict=True))
    units: list[Unit] = []
    room = 0
    for index, source in enumerate(sources):
        for span in spans_of.get(source) or [Span(0, source.size)]:
            if span.stop - span.start > room or not units:
                units.append([])
                room = wanted
            units[-1].append(Piece(index, source, span))
            room -= span.stop - span.start + _FILE_WEIGHT
    return units


def size_of(unit: Unit) -> int:
    return sum(piece.span.stop - piece.span.start for piece in unit)


def stamp_of(path: str) -> tuple[int, str | None]:
    """The size, and a text that changes whenever the content may have. None if the store gives no such."""
    with streams.explained(path):
        if remote.is_url(path):
            details = remote.details(path)
            marks = [str(details[key]) for key in sorted(details) if key.lower() in _VERSION_KEYS]
            return details["size"], " ".join(marks) or None
        status = Path(path).stat()
    return status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns}"


def still_holds(path: str, checksum: Checksum) -> bool:
    digest = xxhash.xxh3_128()
    with Input(path, watch=streams.Watch(Span(checksum.start, checksum.stop), digest.update)).raw():
        pass  # The watch reads whatever its reader has not.
    return digest.hexdigest() == checksum.xxh128


def _format_of(path: str, field: str | None) -> Format:
    # Megatron's corpora are JSONL under the ending .json, and nobody trains on one whole file of JSON.
    if path.lower().endswith(".json"):
        return "jsonl"
    is_text = field is None or path.lower().endswith(blocks.endings(".txt"))
    return blocks.format_of(path, default="text" if is_text else "jsonl")


def _size(found: Input) -> int:
    with streams.explained(found.name):
        is_file = found.path != STDIN and (found.is_url or stat.S_ISREG(Path(found.path).stat().st_mode))
    size = stamp_of(found.path)[0] if is_file else None
    if size is None:
        raise PackError(
            f"{found.name}: is a stream of unknown size, which can be neither resumed nor verified. "
            "Save it to a file."
        )
    return size
