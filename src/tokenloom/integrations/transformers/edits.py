"""Hooks on the classes of `tokenizers`, which reports no edits. They change no result.

They are on the classes, because a component is shared by every handle, sequence and backend that it was put
in, and an edit may come through any of them.

They also let a copy of a backend borrow the original's model, which is most of its memory and load time. The
borrower gets its own before anyone could tell: when its model is asked for, or the lender's is edited.
"""

import ctypes
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from typing import Any
from weakref import WeakSet

from tokenloom.errors import LoadError
from tokenloom.integrations.transformers import backend as backends
from tokenloom.integrations.transformers.backend import Backend

_UNSUPPORTED = "accelerate cannot follow edits with this version of tokenizers. Install 0.22 or 0.23."

counts: Counter[Hashable] = Counter()
"""The edits of what is too large to compare: by a backend's id for its added tokens, else by address."""
latest = object()
"""Replaced after every edit of any backend or component."""

_borrowers: WeakSet[Backend] = WeakSet()
_model_field: Any = None


def address(handle: object) -> bytes:
    """Equal for two handles of one Rust object, for as long as one of them is kept.

    Each read of `backend.model` makes a new handle. Telling a model from its replacement by content takes up
    to a second, so this reads the pointer that the handle wraps.
    """
    return ctypes.string_at(id(handle) + object.__basicsize__, 2 * ctypes.sizeof(ctypes.c_void_p))


def peek_model(backend: Backend) -> Any:
    """The backend's model, only to be read, since it may be borrowed."""
    return _model_field.__get__(backend)


def copy_of(backend: Backend) -> Backend:
    """An equal backend. Edits of one do not reach the other."""
    install_hooks()
    copied = backends.copy_around(backend, peek_model(backend))
    try:
        _borrowers.add(copied)
    except TypeError:  # In tokenizers 0.22 a backend takes no weak reference.
        copied.model = backends.copied_model(type(backend), peek_model(backend))
    return copied


@cache
def install_hooks() -> None:
    """Once for the process."""
    global _model_field
    # Whoever holds a backend has imported it. Only its classes are wanted here.
    library = sys.modules["tokenizers"]
    backend_type, models = library.Tokenizer, library.models
    backend, other = backend_type(models.BPE()), models.BPE()
    if not address(backend.model) == address(backend.model) != address(other):
        raise LoadError(_UNSUPPORTED)
    _model_field = backend_type.model
    hooks: list[tuple[type, str, Callable[..., Any]]] = [
        (backend_type, "add_tokens", _adding),
        (backend_type, "add_special_tokens", _adding),
        (backend_type, "__setstate__", _adding),
        (backend_type, "train", _training),
        (backend_type, "train_from_iterator", _training),
        (backend_type, "__setattr__", _editing),
        (models.Model, "__setattr__", _setting_option),
        (library.normalizers.Normalizer, "__setattr__", _editing),
        (library.normalizers.Sequence, "__setitem__", _replacing_normalizer),
        (library.pre_tokenizers.PreTokenizer, "__setattr__", _editing),
        (library.pre_tokenizers.Sequence, "__setitem__", _editing),
        (library.processors.PostProcessor, "__setattr__", _editing),
        (library.processors.Sequence, "__setitem__", _editing),
        (library.decoders.Decoder, "__setattr__", _editing),
    ]
    try:
        backend_type.model = property(_own_model, _set_model, doc=_model_field.__doc__)
        for kind, name, hook in hooks:
            setattr(kind, name, _wrapped(getattr(kind, name), hook))
    except (TypeError, AttributeError):
        raise LoadError(_UNSUPPORTED) from None


def _wrapped(method: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def hooked(*arguments: Any, **options: Any) -> Any:
        with hook(*arguments):
            return method(*arguments, **options)

    return hooked


@contextmanager
def _editing(*_: Any, place: Callable[[], Hashable] | None = None) -> Iterator[None]:
    global latest
    try:
        yield
    finally:
        # A call that fails may have edited, unless its arguments name no place.
        with suppress(LookupError, TypeError, OverflowError):
            if place:
                counts[place()] += 1
        latest = object()


def _adding(backend: Backend, *_: Any) -> Any:
    return _editing(place=lambda: id(backend))


def _replacing_normalizer(steps: Any, index: Any, *_: Any) -> Any:
    return _editing(place=lambda: address(steps[index]))


def _training(backend: Backend, *_: Any) -> Any:
    _recall(backend.model)
    return _editing(place=lambda: address(backend.model))


def _setting_option(model: Any, *_: Any) -> Any:
    _recall(model)
    return _editing()


def _recall(model: Any) -> None:
    for backend in list(_borrowers):
        if address(peek_model(backend)) == address(model):
            _own_model(backend)


def _own_model(backend: Backend) -> Any:
    if backend in _borrowers:
        backend.model = backends.copied_model(type(backend), peek_model(backend))
    return peek_model(backend)


def _set_model(backend: Backend, model: Any) -> None:
    _model_field.__set__(backend, model)
    if backend in _borrowers:
        _borrowers.remove(backend)
