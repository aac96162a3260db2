"""Telling cheaply that a backend was edited, which `tokenizers` does not report.

A small component is known by its JSON. A model, a character map and the added tokens are too large for that,
so they are known by their address and by a count of the calls that changed what is there.
"""

import ctypes
import sys
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, wraps
from operator import attrgetter
from typing import Any, NamedTuple

from tokenloom.errors import LoadError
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
_UNSUPPORTED = "accelerate cannot follow edits with this version of tokenizers. Install 0.22 or 0.23."

_edits: Counter[Hashable] = Counter()


class Fingerprint(NamedTuple):
    """Equal fingerprints mean an equal pipeline."""

    model: Hashable
    added_tokens: int
    preprocessing: Hashable
    postprocessing: Hashable


def fingerprint_of(backend: Backend) -> tuple[Fingerprint, tuple[object, ...]]:
    """Also handles to keep with it: while they live, nothing else can get the addresses in it."""
    handles = model, normalizer = backend.model, backend.normalizer
    kind: type = type(model)
    fingerprint = Fingerprint(
        (_address_key(model), _options_of(kind)(model)),
        _edits.get(id(backend), 0),
        (_normalizer_key(normalizer), json_of(backend.pre_tokenizer)),
        (json_of(backend.post_processor), json_of(backend.decoder)),
    )
    return fingerprint, handles


@cache
def count_edits() -> None:
    """Wraps the methods that edit in place.

    That is done on their classes, because a component is shared by every handle, sequence and backend that it
    was put in, and an edit may come through any of them. Hooks on our own copy would miss those edits, and
    comparing the content on every call takes far longer than encoding. The wrappers only count:
    arguments, results and errors pass through.
    """
    # transformers has imported it. Only its classes are wanted here.
    tokenizers = sys.modules["tokenizers"]
    backend_type = tokenizers.Tokenizer
    backend, other = backend_type(tokenizers.models.BPE()), tokenizers.models.BPE()
    if not _address(backend.model) == _address(backend.model) != _address(other):
        raise LoadError(_UNSUPPORTED)
    for name in ("add_tokens", "add_special_tokens"):
        _count_calls(backend_type, name, lambda backend, *_: id(backend))
    for name in ("train", "train_from_iterator"):
        _count_calls(backend_type, name, lambda backend, *_: _address(backend.model))
    _count_calls(tokenizers.normalizers.Sequence, "__setitem__", lambda steps, at, _: _address(steps[at]))


def _count_calls(kind: type, name: str, place_of: Callable[..., Hashable]) -> None:
    method = getattr(kind, name)

    @wraps(method)
    def counted(*arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        finally:
            # A call that fails may have edited, unless its arguments name no place.
            with suppress(LookupError, TypeError, OverflowError):
                _edits[place_of(*arguments)] += 1

    try:
        setattr(kind, name, counted)
    except TypeError:
        raise LoadError(_UNSUPPORTED) from None


def _address(handle: object) -> bytes:
    """Equal for two handles of one Rust object, for as long as one of them is kept.

    Each read of `backend.model` makes a new handle. Telling a model from its replacement by content takes up
    to a second, so this reads the pointer that the handle wraps.
    """
    return ctypes.string_at(id(handle) + object.__basicsize__, 2 * ctypes.sizeof(ctypes.c_void_p))


def _address_key(handle: object) -> Hashable:
    address = _address(handle)
    return address, _edits.get(address)


def _normalizer_key(normalizer: Any) -> Hashable:
    # A sequence inside a sequence gives itself as its only item, so the walk goes no deeper.
    steps = normalizer if type(normalizer).__name__ == "Sequence" else [normalizer]
    return tuple([_step_key(steps[index]) for index in range(len(steps))])


def _step_key(step: Any) -> Hashable:
    return _address_key(step) if type(step).__name__ == "Precompiled" else json_of(step)


@cache
def _options_of(model_type: type) -> "attrgetter[Any]":
    return attrgetter("__class__", *(name for name in _MODEL_OPTIONS if hasattr(model_type, name)))
