"""nanoGPT's `train.bin` and `val.bin`: nothing but ids of 16 bits."""

from tokenloom.shards.layouts.base import Content, Layout
from tokenloom.shards.temp_files import TempFiles


def _write(files: TempFiles, stem: str, content: Content) -> None:
    content.copy("ids", files[f"{stem}.bin"])


LAYOUT = Layout(_write, stem="{split}", suffixes=(".bin",), wide_dtype=None, max_tokens=None, has_rows=False)
