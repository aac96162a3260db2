"""Megatron-LM's indexed dataset: the ids in `.bin`, and where each document lies in `.idx`."""

import struct
from pathlib import Path

import numpy as np

from tokenloom.shards.layouts.base import Content, Layout, ReadRow, Row, id_type, mapped, running_sums
from tokenloom.shards.manifest import Options
from tokenloom.shards.temp_files import TempFiles

_HEADER = struct.Struct("<9sQBQQ")


def _write(files: TempFiles, stem: str, content: Content) -> None:
    """A document is one sequence, or none if it has no tokens."""
    content.copy("ids", files[f"{stem}.bin"])
    index, width = files[f"{stem}.idx"], id_type(content.options).itemsize
    sequences = sum(int(np.count_nonzero(lengths)) for lengths in content.chunks("lengths"))
    index.write(_HEADER.pack(b"MMIDIDX", 1, 8 if width == 2 else 4, sequences, content.rows + 1))
    for lengths in content.chunks("lengths"):
        index.write(lengths[lengths > 0].astype("<i4"))
    for lengths, ends in running_sums(content.chunks("lengths")):
        index.write(((ends - lengths)[lengths > 0] * width).astype("<i8"))
    index.write(struct.pack("<q", 0))
    for _, boundaries in running_sums(lengths > 0 for lengths in content.chunks("lengths")):
        index.write(boundaries.astype("<i8"))


def _read(files: dict[str, Path], options: Options) -> ReadRow:
    ids, index = mapped(files[".bin"], id_type(options)), mapped(files[".idx"], "u1")
    sequences = _HEADER.unpack_from(index.data)[3]
    lengths, pointers, documents = np.split(index[_HEADER.size :], [4 * sequences, 12 * sequences])

    def row(number: int) -> Row:
        first, stop = documents.view("<i8")[number : number + 2]
        if first == stop:
            return {"input_ids": ids[:0]}
        start = pointers.view("<i8")[first] // ids.itemsize
        return {"input_ids": ids[start : start + lengths.view("<i4")[first]]}

    return row


LAYOUT = Layout(
    _write,
    _read,
    stem="{name}_{split}_{number}_text_document",
    suffixes=(".bin", ".idx"),
    wide_dtype="int32",
    uint16_below=65_499,  # Megatron takes 16 bits for a vocabulary of under 65,500 tokens.
)
