"""Each trainer's files and conventions. A layout is one module here and one line in `LAYOUTS`."""

from tokenloom.shards.layouts import datatrove, llmc, megatron, nanogpt, parquet
from tokenloom.shards.layouts.base import Layout

LAYOUTS: dict[str, Layout] = {
    "megatron": megatron.LAYOUT,
    "llmc": llmc.LAYOUT,
    "nanogpt": nanogpt.LAYOUT,
    "datatrove": datatrove.LAYOUT,
    "parquet": parquet.LAYOUT,
}
