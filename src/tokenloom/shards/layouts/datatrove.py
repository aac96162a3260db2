"""datatrove's tokenized files, which nanotron reads: the ids in `.ds`, and the rest beside it."""

import re

from tokenloom.shards.layouts.base import Content, Layout, id_type, running_sums
from tokenloom.shards.temp_files import TempFiles


def _write(files: TempFiles, stem: str, content: Content) -> None:
    for _, ends in running_sums(content.chunks("lengths")):
        files[f"{stem}.ds.index"].write(ends.astype("<u8"))
    if content.options.chat:
        content.copy("mask", files[f"{stem}.ds.loss"])
    name = re.sub(r"[|\r\n]", " ", content.tokenizer_name)
    lines = f"{name}|{id_type(content.options).itemsize}", str(content.tokens), _readable(content.tokens)
    files[f"{stem}.ds.metadata"].write("\n".join(lines).encode())
    # Last, because readers look for this one and then expect the others.
    content.copy("ids", files[f"{stem}.ds"])


def _readable(tokens: int) -> str:
    """Three digits and a metric prefix: `1.23 MT`."""
    digits, _, power = f"{tokens:.2e}".partition("e")
    thousands, shift = divmod(int(power), 3)
    return f"{float(digits) * 10**shift:.{2 - shift}f} {' kMGTP'[thousands].strip()}T"


LAYOUT = Layout(
    _write,
    stem="{name}_{split}_{number}",
    suffixes=(".ds", ".ds.index", ".ds.loss", ".ds.metadata"),
    wide_dtype="uint32",
    has_mask=True,
    split_folders=True,
)
