"""llm.c's shards: a header of 1,024 bytes, then the ids."""

import struct

from tokenloom.shards.layouts.base import Content, Layout
from tokenloom.shards.temp_files import TempFiles


def _write(files: TempFiles, stem: str, content: Content) -> None:
    magic, version = (20240520, 1) if content.options.dtype == "uint16" else (20240801, 7)
    file = files[f"{stem}.bin"]
    file.write(struct.pack("<3i1012x", magic, version, content.tokens))
    content.copy("ids", file)


LAYOUT = Layout(
    _write,
    stem="{name}_{split}_{number}",
    suffixes=(".bin",),
    wide_dtype="uint32",
    max_tokens=2**31 - 1,
    separator_first=True,
    has_rows=False,
)
