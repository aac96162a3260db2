"""datatrove's tokenized files, which nanotron reads: the ids in `.ds`, and the rest beside it."""

import re
from pathlib import Path

from tokenloom.shards.layouts.base import Content, Layout, ReadRow, Row, id_type, mapped, running_sums
from tokenloom.shards.manifest import Options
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


def _read(files: dict[str, Path], options: Options) -> ReadRow:
    ends = mapped(files[".ds.index"], "<u8")
    columns = {"input_ids": mapped(files[".ds"], id_type(options))}
    if options.chat:
        columns["assistant_masks"] = mapped(files[".ds.loss"], "u1")

    def row(index: int) -> Row:
        span = slice(int(ends[index - 1]) if index else 0, int(ends[index]))
        return {name: column[span] for name, column in columns.items()}

    return row


LAYOUT = Layout(
    _write,
    _read,
    stem="{name}_{split}_{number}",
    suffixes=(".ds", ".ds.index", ".ds.loss", ".ds.metadata"),
    wide_dtype="uint32",
    has_mask=True,
    split_folders=True,
)
