"""Encoding the items that `tokenizers` takes: texts, lists of words, and pairs of either."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from tokenloom.encoding import Encoding
from tokenloom.errors import EncodeError
from tokenloom.integrations.transformers.backend_sync import BackendSync
from tokenloom.integrations.transformers.encoding_adapter import EncodingAdapter
from tokenloom.pickling import stored
from tokenloom.spec.lengths import StoredPadding, Truncation
from tokenloom.tokenizer import Tokenizer


class Options(NamedTuple):
    add_special_tokens: bool
    split_special_tokens: bool
    truncation: Truncation | None
    padding: StoredPadding | None


@stored
class _NotText(EncodeError, TypeError):
    """Callers of transformers catch the second."""


def encode_items(
    tokenizer: Tokenizer, items: Sequence[Any], are_words: bool, options: Options
) -> Sequence[Encoding]:
    """A Batch, unless there is one item or only some are pairs."""
    if not are_words and set(map(type, items)) == {str}:
        return encode_texts(tokenizer, items, None, options)
    rows = [_texts_of(item, index, are_words) for index, item in enumerate(items)]
    if len(set(map(len, rows))) == 1:
        texts, pairs, *_ = *zip(*rows, strict=True), None
        return encode_texts(tokenizer, texts, pairs, options)

    def each(options: Options) -> list[Encoding]:
        return [encode_texts(tokenizer, row[:1], row[1:] or None, options)[0] for row in rows]

    if options.padding is None or options.padding.length is not None:
        return each(options)
    longest = max(map(len, each(options._replace(padding=None))), default=0)
    return each(options._replace(padding=replace(options.padding, length=longest)))


def encode_texts(tokenizer: Tokenizer, texts: Any, pairs: Any, options: Options) -> Sequence[Encoding]:
    named: dict[str, Any] = options._asdict()
    try:
        if len(texts) == 1 and pairs is None and options.padding is None:
            return [tokenizer.encode(texts[0], **named)]
        return tokenizer.encode_batch(texts, pairs, **named)
    except EncodeError as error:
        if error.code == "invalid-text":
            # A call of transformers has no option to replace such text.
            raise _NotText(error.spelled(lambda _: None), code=error.code, location=error.location) from None
        raise


def backend_encode_batch(
    sync: BackendSync, input: Sequence[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
) -> list[EncodingAdapter]:
    """Stands in for the backend's method, so the options are those that are set on the backend."""
    backend = sync.backend
    truncation, padding = backend.truncation, backend.padding
    fields = "length", "pad_to_multiple_of", "direction", "pad_id", "pad_type_id", "pad_token"
    options = Options(
        add_special_tokens,
        backend.encode_special_tokens,
        truncation and Truncation(**truncation),
        padding and StoredPadding(*map(padding.get, fields)),
    )
    return list(map(EncodingAdapter, encode_items(sync.tokenizer(), input, is_pretokenized, options)))


def backend_encode(
    sync: BackendSync,
    sequence: Any,
    pair: Any = None,
    is_pretokenized: bool = False,
    add_special_tokens: bool = True,
) -> EncodingAdapter:
    item = sequence if pair is None else (sequence, pair)
    return backend_encode_batch(sync, [item], is_pretokenized, add_special_tokens)[0]


def _texts_of(item: Any, index: int, are_words: bool) -> tuple[Any, ...]:
    as_text = _as_words if are_words else _as_string
    if (text := as_text(item)) is not None:
        return (text,)
    if _is_listing(item) and len(item) == 2:
        first, second = map(as_text, item)
        if first is not None and second is not None:
            return first, second
    wanted = "a list of words" if are_words else "a str"
    raise _NotText(f"Item {index} must be {wanted} or a pair of them, not {item!r:.60}.")


def _as_string(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _as_words(value: Any) -> list[str] | None:
    return list(value) if _is_listing(value) and all(isinstance(word, str) for word in value) else None


def _is_listing(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
