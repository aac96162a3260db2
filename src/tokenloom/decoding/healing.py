"""Token healing: the tokens that start with some bytes, and those that more text could change."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from tokenloom.decoding.ids import Ids, as_sequence, checked_ids
from tokenloom.errors import DecodeError


class PrefixIndex:
    """The tokens that spell text, in the order of their bytes."""

    def __init__(self, token_bytes: Sequence[bytes], special_ids: frozenset[int]) -> None:
        self._bytes = spelled = list(token_bytes)
        for id in special_ids:
            spelled[id] = b""
        self._ids = sorted(filter(spelled.__getitem__, range(len(spelled))), key=spelled.__getitem__)
        self._longest = max(map(len, spelled), default=0)

    def tokens_with_prefix(self, data: bytes | str) -> list[int]:
        if not isinstance(data, bytes | bytearray | memoryview | str):
            raise DecodeError(f"A prefix must be bytes or a str, not {type(data).__name__}.")
        prefix = data.encode(errors="surrogatepass") if isinstance(data, str) else bytes(data)
        start = bisect_left(self._ids, prefix, key=self._bytes.__getitem__)
        end = bisect_right(self._ids, prefix, start, key=lambda id: self._bytes[id][: len(prefix)])
        return sorted(self._ids[start:end])

    def heal(self, ids: Ids) -> tuple[list[int], bytes]:
        numbers = checked_ids(as_sequence(ids))
        kept, taken, ending = len(numbers), b"", b""
        for at in reversed(range(len(numbers))):
            spelled = self._bytes[numbers[at]] if numbers[at] < len(self._bytes) else b""
            ending = spelled + ending
            if not spelled or len(ending) >= self._longest:
                break
            if self._starts_longer_token(ending):
                kept, taken = at, ending
        return numbers[:kept], taken

    def _starts_longer_token(self, data: bytes) -> bool:
        after = bisect_right(self._ids, data, key=self._bytes.__getitem__)
        return after < len(self._ids) and self._bytes[self._ids[after]].startswith(data)
