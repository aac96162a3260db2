"""Parquet with a list of ids in each row, for `datasets` and trl."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenloom.data.arrow import opened_parquet
from tokenloom.shards.layouts.base import (
    LEARNED,
    NO_LOSS,
    REJECTED,
    Content,
    Layout,
    ReadRow,
    Row,
    running_sums,
)
from tokenloom.shards.manifest import Options
from tokenloom.shards.temp_files import TempFiles

_ROW_GROUP_TOKENS = 1 << 18
_KEPT_ROW_GROUPS = 32


def _write(files: TempFiles, stem: str, content: Content) -> None:
    from pyarrow import parquet

    groups = content.prefetched(_row_groups(content))
    first = next(groups)
    with parquet.ParquetWriter(
        files[f"{stem}.parquet"],
        first.schema,
        compression="zstd",
        use_dictionary=False,
        write_statistics=False,
        write_batch_size=1 << 16,
    ) as writer:
        writer.write_batch(first)
        for group in groups:
            writer.write_batch(group)


def _row_groups(content: Content) -> Iterator[Any]:
    import pyarrow as pa

    read_ids, read_mask = content.column("ids"), content.column("mask")
    chat_ends = None if content.chat_lengths is None else _offsets(content.chat_lengths)
    before = 0
    for lengths, ends in running_sums(content.chunks("lengths")):
        for group in np.split(lengths, np.flatnonzero(np.diff(ends // _ROW_GROUP_TOKENS)) + 1):
            offsets = chats = _offsets(group)
            size = int(offsets[-1])
            if chat_ends is not None:
                first, last = np.searchsorted(chat_ends, (before, before + size))
                chats, before = chat_ends[first : last + 1] - before, before + size
            ids = read_ids(size)
            columns = {"input_ids": _lists(offsets, ids)}
            if content.options.chat:
                columns = _chat_columns(content.options, offsets, chats, ids, read_mask(size))
            yield pa.RecordBatch.from_pydict(columns)


def _chat_columns(
    options: Options, offsets: NDArray[Any], chats: NDArray[Any], ids: NDArray[Any], mask: NDArray[Any]
) -> dict[str, Any]:
    """The names are those that trl's collators take. `offsets` bound the rows, and `chats` the chats."""

    def part(is_in: NDArray[Any]) -> Any:
        return _lists(_offsets(is_in)[offsets], ids[is_in])

    if options.kind == "preference":
        marks = {"prompt_ids": 0, "chosen_ids": LEARNED, "rejected_ids": REJECTED}
        return {name: part(mask == mark) for name, mark in marks.items()}
    if options.kind == "labelled":
        label = mask[offsets[1:] - 1] == LEARNED
        return {"prompt_ids": part(mask == 0), "completion_ids": part(mask != 0), "label": label}
    columns = {"input_ids": _lists(offsets, ids), "assistant_masks": _lists(offsets, mask, "int8")}
    if options.kind == "chat":
        columns["labels"] = _lists(offsets, np.where(mask, ids, np.int32(NO_LOSS)))
    # Only where needed, since trl's `max_length` cuts the other columns and not this one.
    if options.packs_chats:
        columns["seq_lengths"] = _lists(np.searchsorted(chats, offsets), np.diff(chats))
    return columns


def _offsets(lengths: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def _lists(offsets: NDArray[Any], values: NDArray[Any], dtype: str = "int32") -> Any:
    import pyarrow as pa

    def array(items: NDArray[Any]) -> Any:
        # `pa.array` would import pandas, which takes longer than a small shard.
        return pa.Array.from_buffers(
            pa.from_numpy_dtype(items.dtype), len(items), [None, pa.py_buffer(items)]
        )

    return pa.ListArray.from_arrays(array(offsets.astype("int32")), array(values.astype(dtype, copy=False)))


def _read(files: dict[str, Path], options: Options) -> ReadRow:
    path = files[".parquet"]
    with opened_parquet(path) as file:
        footer = file.metadata
    firsts = np.cumsum([0, *(footer.row_group(number).num_rows for number in range(footer.num_row_groups))])

    def read_group(number: int) -> Any:
        with opened_parquet(path, footer) as file:
            return file.read_row_group(number, use_threads=False)

    def row(index: int) -> Row:
        number = int(np.searchsorted(firsts, index, "right")) - 1
        group = _kept(read_group, number)
        cells = {name: group[name][index - int(firsts[number])] for name in group.column_names}
        return {
            name: np.asarray(cell.as_py() if name == "label" else cell.values) for name, cell in cells.items()
        }

    return row


@functools.lru_cache(_KEPT_ROW_GROUPS)
def _kept(read_group: Callable[[int], Any], number: int) -> Any:
    """One cache for all shards, so that memory does not grow with their number."""
    return read_group(number)


LAYOUT = Layout(
    _write,
    _read,
    stem="{name}-{long_split}-{number}",
    suffixes=(".parquet",),
    wide_dtype="int32",
    uint16_below=0,
    has_mask=True,
    has_columns=True,
    requires="pyarrow",
)
