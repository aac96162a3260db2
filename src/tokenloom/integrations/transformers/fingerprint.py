"""Telling cheaply that a backend was edited, which `tokenizers` does not report.

A small component is known by its JSON. A model, a character map and the added tokens are too large for that,
so they are known by their address and by a count of the calls that changed what is there.
"""

from collections.abc import Hashable
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from tokenloom.integrations.transformers import edits
from tokenloom.integrations.transformers.backend import Backend, json_of

_MODEL_OPTIONS = (
    "dropout",
    "unk_token",
    "continuing_subword_prefix",
    "end_of_word_suffix",
    "fuse_unk",
    "byte_fallback",
    "ignore_merges",
    "max_input_chars_per_word",
    "alpha",
)


class Fingerprint(NamedTuple):
    """Equal fingerprints mean an equal pipeline."""

    model: Hashable
    added_tokens: int
    preprocessing: Hashable
    postprocessing: Hashable


def fingerprint_of(backend: Backend) -> tuple[Fingerprint, tuple[object, ...]]:
    """Also handles to keep with it: while they live, nothing else can get the addresses in it."""
    handles = model, normalizer = edits.peek_model(backend), backend.normalizer
    kind: type = type(model)
    fingerprint = Fingerprint(
        (_address_key(model), _options_of(kind)(model)),
        edits.counts.get(id(backend), 0),
        (_normalizer_key(normalizer), json_of(backend.pre_tokenizer)),
        (json_of(backend.post_processor), json_of(backend.decoder)),
    )
    return fingerprint, handles


def _address_key(handle: object) -> Hashable:
    address = edits.address(handle)
    return address, edits.counts.get(address)


def _normalizer_key(normalizer: Any) -> Hashable:
    # A sequence inside a sequence gives itself as its only item, so the walk goes no deeper.
    steps = normalizer if type(normalizer).__name__ == "Sequence" else [normalizer]
    return tuple([_step_key(steps[index]) for index in range(len(steps))])


def _step_key(step: Any) -> Hashable:
    return _address_key(step) if type(step).__name__ == "Precompiled" else json_of(step)


@cache
def _options_of(model_type: type) -> "attrgetter[Any]":
    return attrgetter("__class__", *(name for name in _MODEL_OPTIONS if hasattr(model_type, name)))
