"""Streaming in the steps of `tokenizers.decoders.DecodeStream`, on which a server's stop strings depend.

That gives nothing while the text ends in U+FFFD, and otherwise holds nothing back. It is never flushed.
"""

from collections.abc import Sequence

from tokenloom.tokenizer import Tokenizer, core_of

_LONGEST_CHARACTER = 4


class ServerStream:
    """With `joins_added`, an added token that follows another is given as it is written, with no space."""

    def __init__(
        self, tokenizer: Tokenizer, prompt: Sequence[int], skip_special_tokens: bool, *, joins_added: bool
    ) -> None:
        added = core_of(tokenizer).program.added
        self._stream = tokenizer.decode_stream(prompt=prompt, skip_special_tokens=skip_special_tokens)
        self._bytes = core_of(tokenizer).decoder.all_token_bytes
        self._added = added.contents
        self._skipped = added.special if skip_special_tokens else ()
        self._joins_added, self._follows_added = joins_added, False
        self._held = ""
        self._end = b"".join(map(self._bytes_of, prompt[-_LONGEST_CHARACTER:]))
        """The last bytes of the text."""

    def step(self, id: int) -> str:
        """The new text."""
        text = self._held + self._stream.step(id)
        self._end = end = (self._end + self._bytes_of(id))[-_LONGEST_CHARACTER:]
        if not end.isascii() and end.decode(errors="replace").endswith("\ufffd"):
            self._held, text = text, ""
        else:
            self._held, text = "", text + self._stream.flush()
        if self._joins_added:
            follows_added, self._follows_added = self._follows_added, id in self._added
            if follows_added and self._follows_added:
                return self._added[id]
        return text

    def _bytes_of(self, id: int) -> bytes:
        is_shown = id < len(self._bytes) and self._added.get(id) not in self._skipped
        return self._bytes[id] if is_shown else b""
