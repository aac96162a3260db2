"""The output of `pack` as a sequence of rows."""

import functools
import itertools
import operator
import os
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from tokenloom.errors import Location, PackError
from tokenloom.pickling import check_version, exported
from tokenloom.shards.layouts import LAYOUTS
from tokenloom.shards.layouts.base import NO_LOSS, Row
from tokenloom.shards.manifest import File, Frame, Manifest, Split, read_manifest

_PICKLE_VERSION = 1
_SPLITS: dict[str, Split] = {"train": "train", "val": "val", "validation": "val"}
# A mapping holds a file descriptor, and a corpus may have thousands of shards.
_OPEN_SHARDS = 32
_SCANNED_AT_ONCE = 1 << 22
_UNMARKED_ROW_LENGTH = 1024


@exported
class Shards(Sequence[Row]):
    """The rows of one split, read from disk as they are asked for. Made by `open_shards`.

    A row is a dict of int64 arrays: `input_ids`, with `assistant_masks` and `labels` for chats, or whichever
    columns a Parquet shard has. A pickle holds only the folder's path.
    """

    manifest: Manifest
    """What `pack` recorded."""

    def __init__(self, folder: str | os.PathLike[str], split: str, row_length: int | None) -> None:
        self._folder, self._split = Path(folder).expanduser().absolute(), split
        self.manifest = read_manifest(self._folder)
        options = self.manifest.options
        if options.format not in LAYOUTS:
            raise PackError(f"{folder} has the unknown format {options.format!r:.40}. Upgrade tokenloom.")
        self._layout = LAYOUTS[options.format]
        if split not in _SPLITS:
            raise PackError(f"There is no split {split!r:.40}. Choose train or val.")
        if _SPLITS[split] == "val" and not options.validation:
            raise PackError(f"{folder} was packed without a validation split.")
        if row_length is not None and self._layout.has_rows:
            raise PackError(f"{options.format} keeps the rows that `pack` wrote. Drop the row length.")
        if row_length is not None and (not isinstance(row_length, int) or row_length < 1):
            raise PackError(f"row_length must be a number of tokens above 0, not {row_length!r:.40}.")
        self._shards = [shard for shard in self.manifest.shards if shard.split == _SPLITS[split]]
        for file in (file for shard in self._shards for file in shard.files):
            self._check(file)
        sizes = (shard.tokens if shard.rows is None else shard.rows for shard in self._shards)
        self._firsts = list(itertools.accumulate(sizes, initial=0))
        """Each shard's first row or, in a stream, token. Then the total."""
        self._row_length = row_length
        self._opened = functools.lru_cache(_OPEN_SHARDS)(self._open)

    def __len__(self) -> int:
        return self._firsts[-1] if self._layout.has_rows else len(self._starts)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        if not -len(self) <= (index := operator.index(index)) < len(self):
            raise IndexError(f"There is no row {index} among {len(self):,}.")
        index %= len(self)
        if self._layout.has_rows:
            number = bisect_right(self._firsts, index) - 1
            stored = self._opened(number)(index - self._firsts[number])
        else:
            stop = self._starts[index + 1] if index + 1 < len(self) else self._firsts[-1]
            stored = {"input_ids": self._tokens(int(self._starts[index]), int(stop))}
        # Copies, because torch can neither embed 16-bit ids nor share memory that is read-only.
        row: Row = {
            name: np.array(each, np.int64) if each.ndim else bool(each) for name, each in stored.items()
        }
        if "assistant_masks" in row and "labels" not in row:
            row["labels"] = np.where(row["assistant_masks"], row["input_ids"], NO_LOSS)
        return row

    def __repr__(self) -> str:
        tokens = sum(shard.tokens for shard in self._shards)
        return (
            f"Shards({str(self._folder)!r}, {self._split}, {self.manifest.options.format}, {tokens:,} tokens)"
        )

    def __getstate__(self) -> dict[str, Any]:
        arguments = {"folder": str(self._folder), "split": self._split, "row_length": self._row_length}
        return {"version": _PICKLE_VERSION, "arguments": arguments}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, _PICKLE_VERSION, "Shards")
        Shards.__init__(self, **state["arguments"])

    def _check(self, file: File) -> None:
        path = self._folder / file.name
        size = path.stat().st_size if path.is_file() else None
        if size != file.size:
            cause = (
                "is missing." if size is None else f"has {size:,} bytes, and was written with {file.size:,}."
            )
            raise PackError(cause, location=Location(str(path)), hint="Get a fresh copy, or pack again.")

    def _open(self, number: int) -> Any:
        names = [file.name for file in self._shards[number].files]
        paths = {
            end: self._folder / name for end in self._layout.suffixes for name in names if name.endswith(end)
        }
        return self._layout.read(paths, self.manifest.options)

    def _tokens(self, start: int, stop: int) -> NDArray[Any]:
        """A stream goes on from one shard into the next."""
        parts, number = [], bisect_right(self._firsts, start) - 1
        while (first := self._firsts[number]) < stop:
            parts.append(self._opened(number)[max(start - first, 0) : stop - first])
            number += 1
        return np.concatenate(parts)

    @functools.cached_property
    def _starts(self) -> range | NDArray[np.int64]:
        """Of a stream's rows. A document starts where one frame ends and the next begins."""
        options, total = self.manifest.options, self._firsts[-1]
        separator = () if options.separator is None else (options.separator,)
        frame = options.frame or (Frame(separator) if self._layout.separator_first else Frame((), separator))
        if self._row_length or not (total and frame.before + frame.after):
            return range(0, total, self._row_length or _UNMARKED_ROW_LENGTH)
        starts = [np.zeros(1, np.int64)]
        for first in range(1, total, _SCANNED_AT_ONCE):
            ids = self._tokens(first - 1, min(first + _SCANNED_AT_ONCE, total))
            opens = ids[1:] == frame.before[0] if frame.before else True
            follows_end = ids[:-1] == frame.after[-1] if frame.after else True
            starts.append(first + np.flatnonzero(opens & follows_end))
        return np.concatenate(starts)


@exported
def open_shards(
    folder: str | os.PathLike[str], split: str = "train", *, row_length: int | None = None
) -> Shards:
    """Read the output of `pack` back, as a sequence of rows that a torch `DataLoader` takes.

    Files are memory-mapped. Parquet is decoded a row group at a time, and the last few are kept.

    Args:
        folder: A finished output of any format.
        split: `train` or `val`.
        row_length: Cuts llmc and nanogpt, which are streams, into rows of this length and a shorter last one.
            Without it a row is a document, found by one scan for separators, or else 1,024 tokens.

    Raises:
        PackError: The folder holds no finished output, or a file has not the size that was written.
    """
    return Shards(folder, split, row_length)
