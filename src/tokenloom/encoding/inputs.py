"""What callers pass as text, held where the kernel can read it."""

import itertools
from array import array
from collections.abc import Iterable, Mapping
from typing import Any

from tokenloom import _kernel
from tokenloom.errors import EncodeError, Location, Mention
from tokenloom.spec.record import Record

Text = str | bytes | list[str]

_ARROW_OFFSET_BITS = {"string": 32, "binary": 32, "large_string": 64, "large_binary": 64}


class Inputs(Record, frozen=True):
    """Sequences in the order of the rows: one for each row, or two for a pair."""

    texts: _kernel.Texts
    is_batch: bool
    starts: "array[int] | None" = None
    """Where each sequence starts among the texts, and the last ends. None if each is one text."""
    split: frozenset[int] = frozenset()
    """The sequences that are lists of words."""

    def place_of(self, sequence: int) -> range:
        if self.starts is None:
            return range(sequence, sequence + 1)
        return range(self.starts[sequence], self.starts[sequence + 1])


def of_one(text: object, pair: object = None, replace_invalid: bool = False) -> Inputs:
    """A text or a pair, as `encode` takes it."""
    return _of_sequences((text,) if pair is None else (text, pair), pair is not None, False, replace_invalid)


def of_many(texts: object, pairs: object, replace_invalid: bool) -> Inputs:
    """The rows that `encode_batch` takes."""
    columns = [_as_column(texts, "texts", replace_invalid)]
    if pairs is not None:
        columns.append(_as_column(pairs, "pairs", replace_invalid))
        if len(columns[0]) != len(columns[1]):
            raise EncodeError(
                f"There are {len(columns[0])} texts and {len(columns[1])} pairs. Give one for each."
            )
    held = _kernel.Texts()
    if not replace_invalid and all(_add_column(held, column) for column in columns):
        if pairs is not None:
            held.interleave()
        return Inputs(held, is_batch=True)
    columns = [column if isinstance(column, tuple) else column.to_pylist() for column in columns]
    sequences = tuple(itertools.chain.from_iterable(zip(*columns, strict=True)))
    return _of_sequences(sequences, pairs is not None, True, replace_invalid)


def name_of(sequence: int, is_pair: bool, is_batch: bool) -> str:
    """As the caller would write it."""
    row, side = divmod(sequence, 1 + is_pair)
    return f"{('texts', 'pairs')[side]}[{row}]" if is_batch else ("the text", "the pair")[side]


def location_of(sequence: int, is_pair: bool, is_batch: bool) -> Location:
    """The row of a sequence, if it is one of a batch."""
    return Location(row=sequence // (1 + is_pair) if is_batch else None)


def _as_column(column: Any, name: str, replace_invalid: bool) -> Any:
    """A tuple, or an Arrow array that can be read in place."""
    if type(column).__module__.startswith("pyarrow") and hasattr(column, "null_count"):
        if str(column.type) == "string_view":
            column = column.cast("large_string")
        is_packed = str(column.type) in _ARROW_OFFSET_BITS and not column.null_count
        return column if is_packed and not replace_invalid else tuple(column.to_pylist())
    # Going through a dict or a data frame would give the names of its columns.
    if isinstance(column, Mapping) or hasattr(type(column), "columns"):
        raise EncodeError(
            f"{name} is a whole {type(column).__name__}. Pass the one column that holds the texts."
        )
    if isinstance(column, str | bytes) or not isinstance(column, Iterable):
        raise EncodeError(
            f"{name} must be a list or another iterable of texts, not {type(column).__name__}. "
            "For a single text use encode."
        )
    return tuple(column)


def _add_column(held: _kernel.Texts, column: Any) -> bool:
    if isinstance(column, tuple):
        return held.add_objects(column)
    add = held.add_packed_32 if _ARROW_OFFSET_BITS[str(column.type)] == 32 else held.add_packed_64
    for chunk in getattr(column, "chunks", [column]):
        _, offsets, data = chunk.buffers()
        try:
            add(data or b"", offsets or b"", chunk.offset, len(chunk))
        except ValueError as error:
            raise EncodeError(f"The texts are damaged: {error}.") from None
    return True


def _of_sequences(sequences: tuple[Any, ...], is_pair: bool, is_batch: bool, replace_invalid: bool) -> Inputs:
    held = _kernel.Texts()
    if not replace_invalid and held.add_objects(sequences):
        return Inputs(held, is_batch)
    texts: list[Any] = []
    starts = array("q", [0])
    split = set()
    for index, sequence in enumerate(sequences):
        if isinstance(sequence, list):
            split.add(index)
        for text in sequence if isinstance(sequence, list) else [sequence]:
            if isinstance(text, bytearray | memoryview):
                text = bytes(text)
            if not isinstance(text, str | bytes):
                raise _not_text((index, is_pair, is_batch), text, isinstance(sequence, list))
            texts.append(
                text.decode(errors="replace") if replace_invalid and isinstance(text, bytes) else text
            )
        starts.append(len(texts))
    held.add_objects(tuple(texts))
    return Inputs(held, is_batch, starts if split else None, frozenset(split))


def _not_text(place: tuple[int, bool, bool], value: object, is_word: bool) -> EncodeError:
    found = "None" if value is None else f"of type {type(value).__name__}"
    if is_word:
        cause = Mention("A word of ", name_of(*place), f" is {found}.")
        hint = "A list of words holds only str or UTF-8 bytes"
    else:
        cause = Mention("Cannot encode ", name_of(*place), f": it is {found}.")
        hint = "Give a str, UTF-8 bytes or a list of words"
        if isinstance(value, tuple):
            hint += "; second texts go in their own argument, `pair` or `pairs`"
    return EncodeError(cause, code="not-text", location=location_of(*place), hint=f"{hint}.")
