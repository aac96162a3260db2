"""A `tiktoken.Encoding` that encodes with tokenloom.

Its class checks the arguments and calls a compiled core, which is what is replaced. Look-ups in the table of
ranks, and so decoding, stay with the original core.
"""

import re
from array import array
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from typing import Any

from tokenloom.core import Core
from tokenloom.errors import EncodeError
from tokenloom.formats.tiktoken.table import Table, from_table
from tokenloom.pickling import call_to
from tokenloom.tokenizer import wrap


class _Core:
    def __init__(self, encoding: Any) -> None:
        self._original = encoding._core_bpe
        self._special_ids: dict[str, int] = encoding._special_tokens
        # Each call says which special tokens it allows, so they are found here and the engine has none.
        table = Table(encoding.name, encoding._pat_str, encoding._mergeable_ranks, {})
        self.tokenizer = wrap(Core.from_spec(from_table(table).spec))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def encode_ordinary(self, text: str) -> list[int]:
        if not isinstance(text, str):
            raise TypeError(f"text must be a str, not {type(text).__name__}.")
        try:
            return self.tokenizer.encode(text).ids
        except EncodeError:
            text.encode()  # The class answers a UnicodeEncodeError by mending the surrogates.
            raise

    def encode(self, text: str, allowed_special: Collection[str]) -> list[int]:
        if not allowed_special or not (allowed := frozenset(self._special_ids.keys() & allowed_special)):
            return self.encode_ordinary(text)
        ids = []
        for index, part in enumerate(_finder(allowed).split(text)):
            ids += [self._special_ids[part]] if index % 2 else self.encode_ordinary(part)
        return ids

    def encode_to_tiktoken_buffer(self, text: str, allowed_special: Collection[str]) -> "array[int]":
        return array("I", self.encode(text, allowed_special))


@lru_cache(maxsize=64)
def _finder(tokens: frozenset[str]) -> re.Pattern[str]:
    return re.compile(f"({'|'.join(map(re.escape, sorted(tokens, key=len, reverse=True)))})")


class _Accelerated:
    """Comes before the original's class, whose batches start a Python thread for each few texts."""

    _original_class: type
    _core_bpe: _Core

    def encode_ordinary_batch(self: Any, text: Iterable[str], *, num_threads: int = 8) -> list[list[int]]:
        texts = list(text)
        if set(map(type, texts)) == {str}:
            try:
                return [row.ids for row in self._core_bpe.tokenizer.encode_batch(texts, threads=num_threads)]
            except EncodeError:
                pass  # One at a time, each is mended or refused in tiktoken's way.
        return list(map(self.encode_ordinary, texts))

    def encode_batch(
        self: Any, text: Iterable[str], *, num_threads: int = 8, **specials: Any
    ) -> list[list[int]]:
        texts = list(text)
        watched = frozenset(self._special_tokens)
        if (disallowed := specials.get("disallowed_special", "all")) != "all":
            watched |= frozenset(disallowed)
        if watched and any(map(_finder(watched).search, texts)):
            return [self.encode(each, **specials) for each in texts]
        self.encode("", **specials)  # Refuses unknown options.
        rows: list[list[int]] = self.encode_ordinary_batch(texts, num_threads=num_threads)
        return rows

    def __reduce__(self: Any) -> tuple[Any, ...]:
        original: Any = object.__new__(self._original_class)
        vars(original).update(vars(self), _core_bpe=self._core_bpe._original)
        return call_to(accelerated_encoding, (original,))

    def __copy__(self) -> Any:
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied

    def __deepcopy__(self, memo: object) -> Any:
        return self.__copy__()  # Its tables never change.


def accelerated_encoding(original: Any) -> Any:
    if isinstance(original, _Accelerated):
        return original.__copy__()
    kind: type = type(original)
    encoding: Any = object.__new__(_subclass_of(kind))
    vars(encoding).update(vars(original), _core_bpe=_Core(original))
    return encoding


@cache
def _subclass_of(original: type) -> type:
    return type(original.__name__, (_Accelerated, original), {"_original_class": original})
