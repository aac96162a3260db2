"""The class of an accelerated tokenizer: the original's, with ours inserted above transformers' base."""

import copy
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from transformers import BatchEncoding, TokenizersBackend
from transformers.tokenization_utils_base import TruncationStrategy
from transformers.utils import PaddingStrategy

from tokenloom.encoding import Encoding, is_pair
from tokenloom.integrations.transformers import calls, columns, edits
from tokenloom.integrations.transformers.backend_sync import BackendSync, copy_backend, sync_of
from tokenloom.integrations.transformers.encoding_adapter import EncodingAdapters
from tokenloom.pickling import call_to
from tokenloom.spec.lengths import StoredPadding, Truncation
from tokenloom.tokenizer import Tokenizer

# A class that overrides one of these may call the backend itself.
_ENCODING_METHODS = ("__call__", "_encode_plus", "_convert_encoding")
# What classes keep of their constructor's arguments. Nothing edits these, and they take long to copy.
_TABLES = ("_vocab", "_vocab_scores", "_merges")
# Releases of transformers without this option clean up after every model.
_CLEANS_BPE = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"


class Accelerated(TokenizersBackend):  # type: ignore[misc]
    _original_class: Any
    _guards = True
    """Whether split text is kept from giving special tokens, which departs from the original's ids."""

    def _encode_plus(
        self,
        text: Any,
        text_pair: Any = None,
        add_special_tokens: bool = True,
        padding_strategy: Any = PaddingStrategy.DO_NOT_PAD,
        truncation_strategy: Any = TruncationStrategy.DO_NOT_TRUNCATE,
        max_length: Any = None,
        stride: int = 0,
        is_split_into_words: bool = False,
        pad_to_multiple_of: int | None = None,
        padding_side: Any = None,
        return_tensors: Any = None,
        **options: Any,
    ) -> Any:
        sync = self._backend_sync()
        lengths = {
            "padding_strategy": padding_strategy,
            "truncation_strategy": truncation_strategy,
            "max_length": max_length,
            "stride": stride,
            "pad_to_multiple_of": pad_to_multiple_of,
            "padding_side": padding_side,
        }
        is_batch = isinstance(text, list | tuple) and (
            not is_split_into_words or (bool(text) and isinstance(text[0], list | tuple))
        )
        items = _items_of(text, text_pair, is_batch)
        if items is None or options.get("sanitize_control_tokens") or self._overrides("_convert_encoding"):
            # transformers words its own refusals, and encodes the parts of a sanitized chat through us.
            return super()._encode_plus(
                text,
                text_pair,
                add_special_tokens,
                is_split_into_words=is_split_into_words,
                return_tensors=return_tensors,
                **lengths,
                **options,
            )
        if (split := options.get("split_special_tokens")) is None:
            split = self.split_special_tokens
        # The call does not read these, but the original leaves them set and save_pretrained writes them.
        self.set_truncation_and_padding(**lengths)
        if self._tokenizer.encode_special_tokens != split:
            self._tokenizer.encode_special_tokens = split

        truncation = padding = None
        if truncation_strategy != TruncationStrategy.DO_NOT_TRUNCATE:
            truncation = Truncation(max_length, stride, truncation_strategy.value, self.truncation_side)
        if padding_strategy != PaddingStrategy.DO_NOT_PAD:
            length = max_length if padding_strategy == PaddingStrategy.MAX_LENGTH else None
            pad_token = self.pad_token_id, self.pad_token_type_id, self.pad_token
            padding = StoredPadding(length, pad_to_multiple_of, padding_side or self.padding_side, *pad_token)
        settings = calls.Options(add_special_tokens, split, truncation, padding)
        tokenizer = sync.tokenizer(guards=self._guards)
        encodings = calls.encode_items(tokenizer, items, is_split_into_words, settings)
        is_one_row = not is_batch and return_tensors is None and not options.get("return_overflowing_tokens")
        if is_one_row and padding is None and not text_pair:
            return self._row_encoding(encodings, max_length, options)
        return self._batch_encoding(encodings, is_batch, max_length, return_tensors, options)

    def decode(self, token_ids: Any, skip_special_tokens: bool = False, **options: Any) -> Any:
        # transformers takes longer to find out that a list is one than we take to decode a few ids.
        if type(token_ids) is int or _is_list_of_ids(token_ids):
            return self._decode(token_ids=token_ids, skip_special_tokens=skip_special_tokens, **options)
        return super().decode(token_ids, skip_special_tokens, **options)

    def batch_decode(
        self,
        sequences: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **options: Any,
    ) -> Any:
        options["clean_up_tokenization_spaces"] = clean_up_tokenization_spaces
        is_plain = type(self).decode is Accelerated.decode and type(sequences) is list
        if is_plain and sequences and all(map(_is_list_of_ids, sequences)):
            return [self.decode(ids, skip_special_tokens, **options) for ids in sequences]
        return super().batch_decode(sequences, skip_special_tokens, **options)

    def _decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **_: Any,
    ) -> Any:
        # transformers' own asks for the model, which would end its loan.
        backend = self._tokenizer
        if "_tokenloom" not in backend.__dict__:
            self._backend_sync()
        if type(token_ids) is not list:
            token_ids = [token_ids] if isinstance(token_ids, int) else token_ids
            token_ids = token_ids["input_ids"] if isinstance(token_ids, dict) else token_ids
        text = backend.decode(token_ids, skip_special_tokens=skip_special_tokens)
        if clean_up_tokenization_spaces is None:
            clean_up_tokenization_spaces = self.clean_up_tokenization_spaces
        if clean_up_tokenization_spaces and (
            getattr(self, _CLEANS_BPE, True) or type(edits.peek_model(backend)).__name__ != "BPE"
        ):
            if hasattr(self, "clean_up_tokenization"):
                return self.clean_up_tokenization(text)
            return super()._decode(token_ids, skip_special_tokens, True)  # 5.0 has it written in place.
        return text

    @classmethod
    def from_pretrained(cls, *arguments: Any, **options: Any) -> Any:
        # transformers reads a folder differently for a class that only inherits its constructor.
        return accelerated_copy(cls._original_class.from_pretrained(*arguments, **options))

    def __reduce_ex__(self, protocol: Any) -> Any:
        self._backend_sync()  # It pickles the backend without loss.
        if "_original_class" not in vars(type(self)):  # The caller's own subclass, which has a name to go by.
            return super().__reduce_ex__(protocol)
        kind = self._original_class
        if "<locals>" in kind.__qualname__ and kind.__reduce__ is not object.__reduce__:
            kind = _WrapperClass(kind, self.__reduce__())
        return *call_to(_blank, (kind,)), self.__getstate__()

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        memo.update(_tables_of(self))
        make, arguments, *rest = self.__reduce_ex__(4)
        copied = memo[id(self)] = make(*copy.deepcopy(arguments, memo))
        if rest and rest[0] is not None:
            copied.__setstate__(copy.deepcopy(rest[0], memo))
        return copied

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._backend_sync()
        self._wrap_decode()

    def _row_encoding(self, encodings: Sequence[Encoding], max_length: Any, options: dict[str, Any]) -> Any:
        """A server's call, for one text without padding, in fewer steps."""
        row = encodings[0]
        self._eventual_warn_about_too_long_sequence(row.ids, max_length, options.get("verbose", True))
        data = {key: columns.of_unpadded_row(row, key) for key in self._keys_to_return(options)}
        if options.get("return_length"):
            data["length"] = [len(row.ids)]
        return BatchEncoding(data, EncodingAdapters(encodings), n_sequences=1)

    def _batch_encoding(
        self,
        encodings: Sequence[Encoding],
        is_batch: bool,
        max_length: Any,
        tensor_type: Any,
        options: dict[str, Any],
    ) -> Any:
        sources = None
        if options.get("return_overflowing_tokens"):
            windows = [[encoding, *encoding.overflowing] for encoding in encodings]
            sources = [source for source, group in enumerate(windows) for _ in group]
            encodings = [window for group in windows for window in group]
        lengths = columns.lengths_of(encodings)
        self._eventual_warn_about_too_long_sequence(
            range(max(lengths)), max_length, options.get("verbose", True)
        )

        keys = self._keys_to_return(options)
        data: dict[str, Any]
        if tensor_type in ("np", "pt") and 0 < min(lengths) == max(lengths):
            data = {key: _as_tensor(columns.as_array(encodings, lengths, key), tensor_type) for key in keys}
        else:
            data = {key: columns.as_lists(encodings, key) for key in keys}
        if not is_batch and tensor_type is None and sources is None:
            data = {key: rows[0] for key, rows in data.items()}
        if options.get("return_length"):
            data["length"] = lengths
        if sources is not None:
            data["overflow_to_sample_mapping"] = sources
        # Asking an encoding for its count of sequences would work out its offsets.
        n_sequences = encodings[0].n_sequences if is_pair(encodings[0]) else 1
        return BatchEncoding(
            data, EncodingAdapters(encodings), tensor_type=tensor_type, n_sequences=n_sequences
        )

    def _keys_to_return(self, options: dict[str, Any]) -> list[str]:
        keys = ["input_ids"]
        for key in ("token_type_ids", "attention_mask"):
            is_wanted = options.get(f"return_{key}")
            if key in self.model_input_names if is_wanted is None else is_wanted:
                keys.append(key)
        if options.get("return_special_tokens_mask"):
            keys.append("special_tokens_mask")
        if options.get("return_offsets_mapping"):
            keys.append("offset_mapping")
        return keys

    def _backend_sync(self) -> BackendSync:
        """Attached on first use, since transformers may make an instance, or give one another backend."""
        sync = sync_of(self._tokenizer)
        sync.add_owner(self)
        if self._calls_backend and "encode" not in vars(self._tokenizer):
            sync.hook(
                encode=partial(calls.backend_encode, sync),
                encode_batch=partial(calls.backend_encode_batch, sync),
            )
        return sync

    def _overrides(self, method: str) -> bool:
        return getattr(self._original_class, method) is not getattr(TokenizersBackend, method)

    def _wrap_decode(self) -> None:
        """CLIP's class finishes decoding in a function that it sets on the backend, which a copy loses."""
        is_bare = vars(self._tokenizer)["decode"] == self._backend_sync().decode
        if is_bare and hasattr(self, "_wrap_decode_method_backend_tokenizer"):
            self._wrap_decode_method_backend_tokenizer()


class _Pickled:
    """Comes out of a pickle as what a result of `__reduce__` makes."""

    def __init__(self, reduced: Any) -> None:
        self._reduced = reduced

    def __reduce__(self) -> Any:
        return self._reduced


class _WrapperClass:
    """A class that a function made, as servers do. It has no name, so a pickle takes it from an instance."""

    def __init__(self, kind: type, reduced_instance: Any) -> None:
        self.kind, self._instance = kind, _Pickled(reduced_instance)

    def __reduce__(self) -> Any:
        return type, (self._instance,)

    def __deepcopy__(self, memo: object) -> type:
        return self.kind


def accelerated_copy(original: Any) -> Any:
    backend = original._tokenizer
    copied = copy_backend(backend)
    kind = type(original)
    tokenizer: Any = object.__new__(kind) if issubclass(kind, Accelerated) else _blank(kind)
    known = _tables_of(original) | {id(backend): copied, id(original): tokenizer}
    vars(tokenizer).update(copy.deepcopy(vars(original), known))
    # What cannot be run is refused here, and a fork finds the engine ready.
    tokenizer._backend_sync().tokenizer()
    if "decode" in vars(backend):
        tokenizer._wrap_decode()
    return tokenizer


def drop_guard(tokenizer: Any) -> None:
    """From now on the tokenizer and its copies give the original's ids for split special tokens too."""
    tokenizer._guards = False


def decoder_of(tokenizer: Any) -> Tokenizer | None:
    """What decodes for an accelerated tokenizer now, or None for any other."""
    return tokenizer._backend_sync().decoder() if isinstance(tokenizer, Accelerated) else None


def _tables_of(tokenizer: Any) -> dict[int, Any]:
    """As entries for the memo of a deep copy, which then shares them."""
    return {id(table): table for name, table in vars(tokenizer).items() if name in _TABLES}


def _blank(original_class: type | _WrapperClass) -> Any:
    if isinstance(original_class, _WrapperClass):
        original_class = original_class.kind
    return object.__new__(_subclass_of(original_class))


@cache
def _subclass_of(original: type) -> type:
    """It has the original's name and module, which save_pretrained writes. Overrides still come first."""
    bases = (Accelerated,) if original is TokenizersBackend else (original, Accelerated)
    calls_backend = any(
        getattr(original, name) is not getattr(TokenizersBackend, name) for name in _ENCODING_METHODS
    )
    fields: dict[str, Any] = {
        "__module__": original.__module__,
        "__qualname__": original.__qualname__,
        "__doc__": original.__doc__,
        # The first pickling would add this, and `datasets` hashes the class by its content.
        "__slotnames__": [],
    }
    return type(
        original.__name__, bases, fields | {"_original_class": original, "_calls_backend": calls_backend}
    )


def _items_of(text: Any, pair: Any, is_batch: bool) -> Sequence[Any] | None:
    """None for what transformers refuses before it encodes."""
    if not (_looks_like_text(text) and (pair is None or _looks_like_text(pair))):
        return None
    if not is_batch:
        return [(text, pair) if pair else text]
    if not text or (pair is not None and (isinstance(pair, str) or len(pair) != len(text))):
        return None
    return text if pair is None else list(zip(text, pair, strict=True))


def _is_list_of_ids(value: Any) -> bool:
    return type(value) is list and len(value) > 0 and type(value[0]) is int


def _looks_like_text(value: Any) -> bool:
    for _ in range(3):
        if not isinstance(value, list | tuple):
            break
        value = value[0] if value else ""
    return isinstance(value, str)


def _as_tensor(array: Any, tensor_type: Any) -> Any:
    if tensor_type == "np":
        return array
    import torch

    return torch.from_numpy(array)
