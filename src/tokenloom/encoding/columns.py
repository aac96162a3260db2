"""A field for all rows of a batch at once. For a short text, making its Encoding costs the most."""

import itertools
from typing import Any

from tokenloom import _kernel
from tokenloom.encoding.batch import Batch


def row_lengths(batch: Batch) -> list[int]:
    """The number of tokens in each row."""
    return [stop - start for start, stop in itertools.pairwise(batch._bounds)]


def flat_column(batch: Batch, field: str) -> memoryview:
    """`ids`, `type_ids`, `attention_mask` or `special_tokens_mask` of all rows, end to end, as uint32.

    Or `offsets`, with a start and an end for each id.
    """
    if field == "offsets":
        return batch._offsets
    return batch._ids if field == "ids" else batch._columns(field)


def column_lists(batch: Batch, field: str) -> list[list[Any]]:
    """A new list for each row, of a field that `flat_column` has."""
    if field == "offsets":
        edges = batch._offsets
        return [
            _kernel.to_pairs(edges[2 * start : 2 * stop]) for start, stop in itertools.pairwise(batch._bounds)
        ]
    if field == "attention_mask" and batch._settings.padding is None:
        return [[1] * length for length in row_lengths(batch)]
    return _kernel.to_lists(flat_column(batch, field), batch._bounds)
