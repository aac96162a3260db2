"""Our encodings in the manner of `tokenizers.Encoding`, as a transformers BatchEncoding holds them."""

import sys
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from tokenloom.encoding import Encoding, sequence_ranges
from tokenloom.pickling import call_to


def _fresh_list(name: str) -> property:
    """Callers edit the lists that they get."""
    read = attrgetter(name)
    return property(lambda self: read(self._encoding).copy())


class EncodingAdapter:
    """An Encoding with the fields and methods of `tokenizers.Encoding`."""

    __slots__ = ("_encoding",)

    ids = _fresh_list("ids")
    tokens = _fresh_list("tokens")
    offsets = _fresh_list("offsets")
    word_ids = words = _fresh_list("word_ids")
    sequence_ids = _fresh_list("sequence_ids")
    type_ids = _fresh_list("type_ids")
    attention_mask = _fresh_list("attention_mask")
    special_tokens_mask = _fresh_list("special_tokens_mask")

    def __init__(self, encoding: Encoding) -> None:
        self._encoding: Any = encoding

    @property
    def overflowing(self) -> list["EncodingAdapter"]:
        return list(map(EncodingAdapter, self._encoding.overflowing))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        # Ours never change, so one that is to be edited becomes one of theirs.
        is_edit = name in ("pad", "truncate", "set_sequence_id")
        return getattr(self.native() if is_edit else self._encoding, name)

    def native(self) -> Any:
        """A real `tokenizers.Encoding`, which this one shows from then on."""
        if isinstance(self._encoding, Encoding):
            theirs = sys.modules["tokenizers"].Encoding()
            theirs.__setstate__(msgspec.json.encode(_state_of(self._encoding)))
            self._encoding = theirs
        return self._encoding

    def __len__(self) -> int:
        return len(self._encoding)

    def __repr__(self) -> str:
        return repr(self._encoding)

    def __reduce__(self) -> tuple[Any, ...]:
        return call_to(EncodingAdapter, (self._encoding,))


class EncodingAdapters(Sequence[EncodingAdapter]):
    """Most callers read only the ids, so an adapter is made when it is first asked for."""

    def __init__(self, encodings: Sequence[Encoding]) -> None:
        self._encodings = encodings
        self._made: dict[int, EncodingAdapter] = {}

    def __len__(self) -> int:
        return len(self._encodings)

    def __getitem__(self, index: Any) -> Any:
        found = range(len(self._encodings))[index]
        if isinstance(found, range):
            return list(map(self.__getitem__, found))
        if found not in self._made:
            self._made[found] = EncodingAdapter(self._encodings[found])
        return self._made[found]

    def __iter__(self) -> Iterator[EncodingAdapter]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return repr(list(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _state_of(encoding: Encoding) -> dict[str, object]:
    names = ("ids", "type_ids", "tokens", "offsets", "special_tokens_mask", "attention_mask")
    return {name: getattr(encoding, name) for name in names} | {
        "words": encoding.word_ids,
        "overflowing": list(map(_state_of, encoding.overflowing)),
        "sequence_ranges": {
            sequence: {"start": start, "end": stop}
            for sequence, (start, stop) in sequence_ranges(encoding).items()
        },
    }
