"""Parquet with a list of ids in each row, for `datasets` and trl."""

import numpy as np

from tokenloom.shards.layouts.base import Content, Layout, running_sums
from tokenloom.shards.temp_files import TempFiles

_ROW_GROUP_TOKENS = 1 << 20


def _write(files: TempFiles, stem: str, content: Content) -> None:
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
        for lengths, ends in running_sums(content.chunks("lengths")):
            for group in np.split(lengths, np.flatnonzero(np.diff(ends // _ROW_GROUP_TOKENS)) + 1):
                offsets = np.concatenate(([0], np.cumsum(group, dtype=np.int64)))
                lists = [
                    pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), pa.array(read(offsets[-1]), kind))
                    for read, kind in columns.values()
                ]
                writer.write_batch(pa.record_batch(lists, schema=schema))


LAYOUT = Layout(
    _write,
    stem="{name}-{long_split}-{number}",
    suffixes=(".parquet",),
    wide_dtype="int32",
    uint16_below=0,
    has_mask=True,
    requires="pyarrow",
)
