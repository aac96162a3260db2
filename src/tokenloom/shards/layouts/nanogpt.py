"""nanoGPT's `train.bin` and `val.bin`: nothing but ids of 16 bits."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tokenloom.shards.layouts.base import Content, Layout, id_type, mapped
from tokenloom.shards.manifest import Options
from tokenloom.shards.temp_files import TempFiles


def _write(files: TempFiles, stem: str, content: Content) -> None:
    content.copy("ids", files[f"{stem}.bin"])


def _read(files: dict[str, Path], options: Options) -> NDArray[Any]:
    return mapped(files[".bin"], id_type(options))


LAYOUT = Layout(
    _write, _read, stem="{split}", suffixes=(".bin",), wide_dtype=None, max_tokens=None, has_rows=False
)
