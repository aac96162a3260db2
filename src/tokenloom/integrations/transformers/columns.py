"""The columns that a transformers tokenizer returns, made from a batch's flat arrays where it has them."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tokenloom.encoding import Batch, Encoding, column_lists, flat_column, row_lengths

_FIELDS = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offset_mapping": "offsets",
}


def lengths_of(encodings: Sequence[Encoding]) -> list[int]:
    """The count of tokens in each row."""
    return row_lengths(encodings) if isinstance(encodings, Batch) else list(map(len, encodings))


def as_lists(encodings: Sequence[Encoding], key: str) -> list[list[Any]]:
    """The column that transformers calls `key`, in lists that the caller may edit."""
    if isinstance(encodings, Batch):
        return column_lists(encodings, _FIELDS[key])
    return [getattr(encoding, _FIELDS[key]).copy() for encoding in encodings]


def of_unpadded_row(encoding: Encoding, key: str) -> list[Any]:
    """The same for one row."""
    return [1] * len(encoding.ids) if key == "attention_mask" else getattr(encoding, _FIELDS[key]).copy()


def as_array(encodings: Sequence[Encoding], lengths: list[int], key: str) -> Any:
    """For rows of one length."""
    field, shape = _FIELDS[key], (len(lengths), lengths[0])
    if field == "offsets":
        if isinstance(encodings, Batch):
            return encodings.offsets.astype(np.int64).reshape(*shape, 2)
        edges = itertools.chain.from_iterable(itertools.chain.from_iterable(as_lists(encodings, key)))
        return np.fromiter(edges, np.int64, 2 * sum(lengths)).reshape(*shape, 2)
    if isinstance(encodings, Batch):
        return np.frombuffer(flat_column(encodings, field), np.uint32).astype(np.int64).reshape(shape)
    return np.array([getattr(encoding, field) for encoding in encodings], np.int64)
