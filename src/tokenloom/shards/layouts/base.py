"""What a layout declares, and what it is given to write. All integers are little-endian."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenloom.shards.manifest import SPLITS, Options, Split
from tokenloom.shards.temp_files import TempFile, TempFiles

_ITEMS_AT_ONCE = 1 << 18

COLUMN_TYPES = {"lengths": "<u4", "mask": "u1"}
"""The columns beside `ids`. `lengths` has an item for each row, and every other one for each token."""
LEARNED, REJECTED = 1, 2
"""Values of `mask`. The second marks a rejected answer, or a completion that is labelled as bad."""
NO_LOSS = -100
"""The label of a token outside the mask."""

Read = Callable[[int], NDArray[Any]]
"""Gives the next so many items."""

Row = dict[str, Any]
"""Columns by the names that transformers gives and trl takes."""
ReadRow = Callable[[int], Row]
"""Gives one row of a shard, as views of what is stored."""


class Content(NamedTuple):
    """The columns of one shard, which may be larger than memory."""

    tokens: int
    rows: int
    column: Callable[[str], Read]
    """Starts reading a column from its first item."""
    options: Options
    tokenizer_name: str
    prefetched: Callable[[Iterator[Any]], Iterator[Any]]
    """For a writer that is slow: its next batch is then made in another thread."""
    chat_lengths: NDArray[Any] | None = None
    """Of all chats in order, where they share rows."""

    def chunks(self, column: str) -> Iterator[NDArray[Any]]:
        """The whole column, a little at a time."""
        read, count = self.column(column), self.rows if column == "lengths" else self.tokens
        for start in range(0, count, _ITEMS_AT_ONCE):
            yield read(min(_ITEMS_AT_ONCE, count - start))

    def copy(self, column: str, file: TempFile) -> None:
        """Appends the whole column to the file."""
        for chunk in self.chunks(column):
            file.write(chunk)


class Layout(NamedTuple):
    """All that the rest of tokenloom knows of one trainer's shards."""

    write: Callable[[TempFiles, str, Content], None]
    """Writes the files of one shard, given their stem. They appear in the order in which it opens them."""
    read: Callable[[dict[str, Path], Options], ReadRow | NDArray[Any]]
    """Opens one shard, given its files by suffix. A layout without rows gives all its ids."""
    stem: str
    """May use `name`, `number`, `split` (train, val) and `long_split` (train, validation)."""
    suffixes: tuple[str, ...]
    wide_dtype: str | None
    """For ids that 16 bits do not hold. None if the trainer reads no other."""
    uint16_below: int = 1 << 16
    """Ids take 16 bits if all are below this."""
    max_tokens: int | None = 10**15
    """In a shard. None if a split is one file."""
    separator_first: bool = False
    has_rows: bool = True
    has_mask: bool = False
    has_columns: bool = False
    """A row can hold more than one list: a pair's answers, or its chats' lengths, so it needs no padding."""
    split_folders: bool = False
    """The trainer reads a whole folder, so with a validation split each split needs its own."""
    requires: str | None = None
    """An optional package that writing needs."""

    def stem_of(self, options: Options, split: Split, number: int) -> str:
        """The path of a shard's files within the output, without their suffixes."""
        long_split = "validation" if split == "val" else split
        stem = self.stem.format(name=options.name, split=split, long_split=long_split, number=f"{number:06}")
        return f"{split}/{stem}" if self.split_folders and options.validation else stem

    def name_pattern(self, options: Options) -> str:
        """A regular expression for the path of any file of any shard."""
        stems = (re.escape(self.stem_of(options, split, 0)).rpartition("000000") for split in SPLITS)
        either = "|".join(rf"{before}\d+{after}" if number else after for before, number, after in stems)
        return f"({either})({'|'.join(map(re.escape, self.suffixes))})"


def id_type(options: Options) -> np.dtype[Any]:
    """How the ids are stored."""
    return np.dtype(options.dtype).newbyteorder("<")


def mapped(path: Path, dtype: Any, offset: int = 0) -> NDArray[Any]:
    """A file's items from a byte on, memory-mapped. Nothing cannot be mapped."""
    return (
        np.memmap(path, dtype, "r", offset).view(np.ndarray)
        if path.stat().st_size > offset
        else np.empty(0, dtype)
    )


def running_sums(chunks: Iterator[NDArray[Any]]) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Each chunk with its cumulative sums, which go on from the chunk before."""
    before = 0
    for chunk in chunks:
        sums = before + np.cumsum(chunk, dtype=np.int64)
        before = int(sums[-1])
        yield chunk, sums
