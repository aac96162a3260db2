"""Reading and copying the `tokenizers` object inside a transformers tokenizer, here called its backend.

Its own JSON is not enough for either: loading that rounds Unigram scores, which decide ties, and numbers the
added tokens afresh.
"""

import sys
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tokenloom.errors import LoadError
from tokenloom.formats import tokenizer_json
from tokenloom.formats.components import read_chain
from tokenloom.formats.fields import FieldError
from tokenloom.spec import AddedToken
from tokenloom.spec.models import Model

Backend = Any


def json_of(component: Any) -> bytes:
    if component is None:
        return b"null"
    try:
        state: bytes = component.__getstate__()
    except MemoryError:
        raise
    except Exception:  # `tokenizers` raises nothing narrower.
        raise LoadError(
            f"This tokenizer's {type(component).__name__} is written in Python, and tokenloom cannot run it. "
            "Use the tokenizer without accelerate."
        ) from None
    return state


def chain_of(backend: Backend, section: str) -> tuple[Any, ...] | None:
    try:
        return read_chain(section, msgspec.json.decode(json_of(getattr(backend, section))), [])
    except FieldError as error:
        raise LoadError(f"The tokenizer cannot be accelerated: {error}.") from None


def model_of(handle: Any) -> Model:
    if getattr(handle, "alpha", None):
        raise LoadError("This Unigram model samples (its alpha is set), which tokenloom does not do.")
    return tokenizer_json.parse(b'{"model":%b}' % json_of(handle), "the tokenizer").model


def added_tokens_of(backend: Backend) -> tuple[AddedToken, ...]:
    """A token that was added as special and then as plain still counts as special, so it stands twice."""
    tokens = []
    for id, theirs in sorted(backend.get_added_tokens_decoder().items()):
        token = AddedToken(id, **theirs.__getstate__())
        if not token.special and _is_skipped(backend, id):
            if token.normalized and backend.normalizer is not None and not decodes_normalized():
                # It goes on matching the token by its first options, which it no longer shows.
                raise LoadError(
                    f"{token.content!r} was added as special and then as plain, which accelerate cannot "
                    "follow in tokenizers 0.22. Add it once, or install tokenizers 0.23."
                )
            tokens.append(replace(token, special=True))
        tokens.append(token)
    return tuple(tokens)


@cache
def decodes_normalized() -> bool:
    """Whether an added token decodes to its normalized form, as from 0.23, or as it was written."""
    model = {"type": "WordLevel", "vocab": {}, "unk_token": ""}
    file = {"model": model, "normalizer": {"type": "Lowercase"}}
    backend = sys.modules["tokenizers"].Tokenizer.from_buffer(msgspec.json.encode(file))
    backend.add_tokens(["A"])
    return bool(backend.decode([0]) == "a")


def dump(backend: Backend) -> bytes:
    _components_of(backend)  # For its clear error.
    parts = msgspec.json.decode(backend.to_str(), type=dict[str, Raw])
    return msgspec.json.encode(parts | {"added_tokens": added_tokens_of(backend)})


def restore(backend_type: Any, dumped: bytes) -> Backend:
    parts = msgspec.json.decode(dumped, type=dict[str, Raw])
    return _assemble(backend_type, parts, _restored_model(backend_type, parts["model"]))


def copy_around(backend: Backend, model: Any) -> Backend:
    """A copy of all but the model."""
    tokens = Raw(msgspec.json.encode(added_tokens_of(backend)))
    copied = _assemble(type(backend), _components_of(backend) | {"added_tokens": tokens}, model)
    if backend.truncation:
        copied.enable_truncation(**backend.truncation)
    if backend.padding:
        copied.enable_padding(**backend.padding)
    copied.encode_special_tokens = backend.encode_special_tokens
    return copied


def copied_model(backend_type: Any, model: Any) -> Any:
    return _restored_model(backend_type, Raw(json_of(model)))


def _components_of(backend: Backend) -> dict[str, Raw]:
    sections = "normalizer", "pre_tokenizer", "post_processor", "decoder"
    return {section: Raw(json_of(getattr(backend, section))) for section in sections}


def _assemble(backend_type: Any, parts: dict[str, Raw], model: Any) -> Backend:
    # An added token takes the id that the model has for it, so a placeholder model puts each in its place.
    ids = {token["content"]: token["id"] for token in msgspec.json.decode(parts["added_tokens"])}
    placeholder = {"type": "WordLevel", "vocab": ids, "unk_token": ""}
    backend = backend_type.from_buffer(msgspec.json.encode(parts | {"model": placeholder}))
    backend.model = model
    return backend


def _restored_model(backend_type: Any, json: Raw) -> Any:
    def read(model: object) -> Any:
        return backend_type.from_buffer(msgspec.json.encode({"model": model})).model

    if bytes(msgspec.json.decode(json, type=dict[str, Raw])["type"]) != b'"Unigram"':
        return read(json)
    fields = msgspec.json.decode(json)
    unigram = type(read({"type": "Unigram", "vocab": [["a", 0.0]]}))
    return unigram(list(map(tuple, fields["vocab"])), fields["unk_id"], fields["byte_fallback"])


def _is_skipped(backend: Backend, id: int) -> bool:
    decode = type(backend).decode
    return bool(decode(backend, [id, id], True) != decode(backend, [id, id], False))
