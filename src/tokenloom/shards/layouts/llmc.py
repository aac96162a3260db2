"""llm.c's shards: a header of 1,024 bytes, then the ids."""

import struct
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tokenloom.shards.layouts.base import Content, Layout, id_type, mapped
from tokenloom.shards.manifest import Options
from tokenloom.shards.temp_files import TempFiles

_HEADER = struct.Struct("<3i1012x")


def _write(files: TempFiles, stem: str, content: Content) -> None:
    magic, version = (20240520, 1) if content.options.dtype == "uint16" else (20240801, 7)
    file = files[f"{stem}.bin"]
    file.write(_HEADER.pack(magic, version, content.tokens))
    content.copy("ids", file)


def _read(files: dict[str, Path], options: Options) -> NDArray[Any]:
    return mapped(files[".bin"], id_type(options), _HEADER.size)


LAYOUT = Layout(
    _write,
    _read,
    stem="{name}_{split}_{number}",
    suffixes=(".bin",),
    wide_dtype="uint32",
    max_tokens=2**31 - 1,
    separator_first=True,
    has_rows=False,
)
