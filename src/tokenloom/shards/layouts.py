"""Each trainer's conventions and files. All integers are little-endian."""

import re
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenloom.shards.manifest import Options, ShardFormat, Split
from tokenloom.shards.temp_files import TempFile, TempFiles

_ITEMS_AT_ONCE = 1 << 18
_ROW_GROUP_TOKENS = 1 << 20
_ANY_SIZE = 10**15

Read = Callable[[int], NDArray[Any]]
"""Gives the next so many items."""


class Content(NamedTuple):
    """Of one shard, which may be larger than memory."""

    tokens: int
    rows: int
    column: Callable[[str], Read]
    """Starts on `ids`, `mask` or `lengths`."""
    put_body: Callable[[], None]
    """Adds the file that holds the header and the ids."""
    options: Options
    tokenizer_name: str


class Layout(NamedTuple):
    write: Callable[[TempFiles, str, Content], None]
    stem: str
    body_ending: str | None
    """Of the file in which the ids lie end to end, behind the header if there is one."""
    narrow_below: int
    """Ids take 16 bits if all are below this."""
    wide: str | None
    most_tokens: int | None = _ANY_SIZE
    """In a shard. None if a split is one file."""
    separator_first: bool = False
    has_rows: bool = True
    has_mask: bool = False
    header: Callable[[Options, int], bytes] = lambda options, tokens: b""


def id_type(options: Options) -> np.dtype[Any]:
    return np.dtype(options.dtype).newbyteorder("<")


def stem_of(options: Options, split: Split, number: int) -> str:
    stem = LAYOUTS[options.format].stem.format(
        name=options.name, split=split, word="validation" if split == "val" else split, number=f"{number:06}"
    )
    # datatrove's reader takes a whole folder.
    return f"{split}/{stem}" if options.format == "datatrove" and options.validation else stem


def name_pattern(options: Options) -> str:
    """Matches the name of any file of a shard."""
    stems = (re.escape(stem_of(options, split, 0)).rpartition("000000") for split in ("train", "val"))
    either = "|".join(rf"{before}\d+{after}" if number else after for before, number, after in stems)
    return rf"({either})\.(bin|idx|parquet|ds(\.(index|loss|metadata))?)"


def _chunks(content: Content, column: str) -> Iterator[NDArray[Any]]:
    read, count = content.column(column), content.rows if column == "lengths" else content.tokens
    for start in range(0, count, _ITEMS_AT_ONCE):
        yield read(min(_ITEMS_AT_ONCE, count - start))


def copy(content: Content, column: str, file: TempFile) -> None:
    for chunk in _chunks(content, column):
        file.write(chunk)


def _running_sums(chunks: Iterator[NDArray[Any]]) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    before = 0
    for chunk in chunks:
        sums = before + np.cumsum(chunk, dtype=np.int64)
        before = int(sums[-1])
        yield chunk, sums


def _write_body(files: TempFiles, stem: str, content: Content) -> None:
    content.put_body()


def _llmc_header(options: Options, tokens: int) -> bytes:
    magic, version = (20240520, 1) if options.dtype == "uint16" else (20240801, 7)
    return struct.pack("<3i1012x", magic, version, tokens)


def _write_megatron(files: TempFiles, stem: str, content: Content) -> None:
    """A document is one sequence, or none if it has no tokens."""
    content.put_body()
    index, width = files[f"{stem}.idx"], id_type(content.options).itemsize
    sequences = sum(int(np.count_nonzero(lengths)) for lengths in _chunks(content, "lengths"))
    index.write(struct.pack("<9sQBQQ", b"MMIDIDX", 1, 8 if width == 2 else 4, sequences, content.rows + 1))
    for lengths in _chunks(content, "lengths"):
        index.write(lengths[lengths > 0].astype("<i4"))
    for lengths, ends in _running_sums(_chunks(content, "lengths")):
        index.write(((ends - lengths)[lengths > 0] * width).astype("<i8"))
    index.write(struct.pack("<q", 0))
    for _, boundaries in _running_sums(lengths > 0 for lengths in _chunks(content, "lengths")):
        index.write(boundaries.astype("<i8"))


def _write_datatrove(files: TempFiles, stem: str, content: Content) -> None:
    for _, ends in _running_sums(_chunks(content, "lengths")):
        files[f"{stem}.ds.index"].write(ends.astype("<u8"))
    if content.options.chat:
        copy(content, "mask", files[f"{stem}.ds.loss"])
    name = re.sub(r"[|\r\n]", " ", content.tokenizer_name)
    lines = f"{name}|{id_type(content.options).itemsize}", str(content.tokens), _readable(content.tokens)
    files[f"{stem}.ds.metadata"].write("\n".join(lines).encode())
    # Last, because readers look for this one and then expect the others.
    content.put_body()


def _readable(tokens: int) -> str:
    """Three digits and a metric prefix: `1.23 MT`."""
    digits, _, power = f"{tokens:.2e}".partition("e")
    thousands, shift = divmod(int(power), 3)
    return f"{float(digits) * 10**shift:.{2 - shift}f} {' kMGTP'[thousands].strip()}T"


def _write_parquet(files: TempFiles, stem: str, content: Content) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    # The names are those that transformers gives and trl takes.
    columns = {"input_ids": (content.column("ids"), pa.int32())}
    if content.options.chat:
        columns["assistant_masks"] = content.column("mask"), pa.int8()
    schema = pa.schema([(name, pa.list_(kind)) for name, (_, kind) in columns.items()])
    with parquet.ParquetWriter(
        files[f"{stem}.parquet"], schema, compression="zstd", use_dictionary=False, write_statistics=False
    ) as writer:
        for lengths, ends in _running_sums(_chunks(content, "lengths")):
            for group in np.split(lengths, np.flatnonzero(np.diff(ends // _ROW_GROUP_TOKENS)) + 1):
                offsets = np.concatenate(([0], np.cumsum(group, dtype=np.int64)))
                lists = [
                    pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), pa.array(read(offsets[-1]), kind))
                    for read, kind in columns.values()
                ]
                writer.write_batch(pa.record_batch(lists, schema=schema))


LAYOUTS: dict[ShardFormat, Layout] = {
    # Megatron takes 16 bits for a vocabulary of under 65,500 tokens.
    "megatron": Layout(_write_megatron, "{name}_{split}_{number}_text_document", ".bin", 65_499, "int32"),
    "llmc": Layout(
        _write_body,
        "{name}_{split}_{number}",
        ".bin",
        1 << 16,
        "uint32",
        2**31 - 1,
        separator_first=True,
        has_rows=False,
        header=_llmc_header,
    ),
    "nanogpt": Layout(_write_body, "{split}", ".bin", 1 << 16, None, None, has_rows=False),
    "datatrove": Layout(_write_datatrove, "{name}_{split}_{number}", ".ds", 1 << 16, "uint32", has_mask=True),
    "parquet": Layout(_write_parquet, "{name}-{word}-{number}", None, 0, "int32", has_mask=True),
}
