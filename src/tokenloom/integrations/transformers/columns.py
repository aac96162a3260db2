"""The columns that a transformers tokenizer returns, made from a batch's flat arrays where it has them."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tokenloom import _kernel
from tokenloom.encoding import Batch, Encoding, column_lists

_FIELDS = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offset_mapping": "offsets",
}


def lengths_of(encodings: Sequence[Encoding]) -> list[int]:
    if isinstance(encodings, Batch):
        return [stop - start for start, stop in itertools.pairwise(encodings._bounds)]
    return list(map(len, encodings))


def as_lists(encodings: Sequence[Encoding], lengths: list[int], key: str) -> list[list[Any]]:
    field = _FIELDS[key]
    if not isinstance(encodings, Batch):
        return [getattr(encoding, field).copy() for encoding in encodings]
    if field == "offsets":
        return column_lists(encodings, field)
    if field == "attention_mask" and encodings._settings.padding is None:
        return [[1] * length for length in lengths]
    return _kernel.to_lists(_flat(encodings, field), encodings._bounds)


def as_array(encodings: Sequence[Encoding], lengths: list[int], key: str) -> Any:
    """For rows of one length."""
    field, shape = _FIELDS[key], (len(lengths), lengths[0])
    if field == "offsets":
        edges = itertools.chain.from_iterable(
            itertools.chain.from_iterable(as_lists(encodings, lengths, key))
        )
        return np.fromiter(edges, np.int64, 2 * sum(lengths)).reshape(*shape, 2)
    if isinstance(encodings, Batch):
        return np.frombuffer(_flat(encodings, field), np.uint32).astype(np.int64).reshape(shape)
    return np.array([getattr(encoding, field) for encoding in encodings], np.int64)


def _flat(batch: Batch, field: str) -> memoryview:
    return batch._ids if field == "ids" else batch._columns(field)
