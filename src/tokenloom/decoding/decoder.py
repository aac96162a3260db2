"""The decoder of one tokenizer."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, SupportsIndex

from tokenloom import _kernel
from tokenloom.decoding import prompts, steps
from tokenloom.decoding.chain import calls_python, compile_chain
from tokenloom.decoding.ids import Ids, as_sequence, checked_id, checked_ids
from tokenloom.decoding.stream import DecodeStream, checked_stops
from tokenloom.decoding.table import plan_table
from tokenloom.decoding.token_bytes import bytes_in_context
from tokenloom.errors import DecodeError, Location, Mention
from tokenloom.lazy import lazy
from tokenloom.spec import decoders
from tokenloom.unicode.byte_alphabet import fallback_byte

_ABOUT_ROWS = "Use decode_batch for rows of ids."
# Up to so many ids, a chain is quicker than a table whose text Python has to look at.
_FEW = 8


class AddedText(NamedTuple):
    """What an added token decodes to, and whether the model has it too."""

    token: str
    in_vocabulary: bool


class Decoder:
    """Safe to share between threads. `added` wins over the vocabulary; `special` holds the tokens to skip."""

    def __init__(
        self,
        chain: tuple[decoders.Decoder, ...] | None,
        vocabulary: _kernel.Vocabulary,
        added: Mapping[int, AddedText],
        special: frozenset[str],
        *,
        _use_table: bool = True,
    ) -> None:
        self._steps = steps.lower(chain)
        self._vocabulary = vocabulary
        self._id_bound = vocabulary.id_bound
        self._added = added
        stand_ins = {
            token: text
            for step in chain or ()
            if isinstance(step, decoders.SentencePiece)
            for token, text in step.stand_ins.items()
            if token in special
        }
        shown = {id: (stand_ins.get(text, text), known) for id, (text, known) in added.items()}
        skipped = special.difference(stand_ins)
        spelled = {id: text for text in skipped if (id := vocabulary.id_of(text)) is not None}
        spelled |= {id: text for id, (text, _) in added.items()}
        left_out = {id: None for id, text in spelled.items() if text in skipped}
        self._chains = [compile_chain(self._steps, vocabulary, one) for one in (added, shown | left_out)]
        """With special tokens, and without. So are the tables."""
        self._calls_python = calls_python(self._steps)
        self._memory = prompts.memory_of(self._steps)
        self._splits_runs = any(
            isinstance(step, decoders.ByteFallback) and not isinstance(following, decoders.Fuse)
            for step, following in itertools.pairwise(self._steps)
        )
        self._tables: list[_kernel.DecodeTable] = []
        self._on_text: list[Callable[[str], str]] = []
        self._doubts: list[Callable[[str], bool]] = []
        if _use_table and (plan := plan_table(self._steps)):
            self._tables = [_kernel.DecodeTable(vocabulary, plan.rules, dict(added), special)] * 2
            self._on_text, self._doubts = plan.on_text, plan.doubts
            if stand_ins:
                self._tables[True] = _kernel.DecodeTable(vocabulary, plan.rules, shown, skipped)
        is_all = self._tables and not (self._on_text or self._doubts or stand_ins)
        self.whole_table = self._tables[0] if is_all else None
        """A table whose text needs nothing more, for callers to whom a Python call matters."""

    def decode(self, ids: Ids, skip_special_tokens: bool = True, skip_invalid: bool = False) -> str:
        skips = not not skip_special_tokens  # noqa: SIM208 - quicker than a call of bool
        sequence = ids if type(ids) is list else as_sequence(ids, _ABOUT_ROWS)
        if self.whole_table is not None:
            text = self.whole_table.decode(sequence, skips)
        elif self._tables and len(sequence) > _FEW:
            text = self._by_table(sequence, skips)
        else:
            text = self._chains[skips].decode(sequence)
        if text is None:
            numbers = checked_ids(sequence, skip_invalid=bool(skip_invalid), about_rows=_ABOUT_ROWS)
            text = self._by_table(numbers, skips) if self._tables else None
            return self._by_chain(numbers, skips) if text is None else text
        return text

    def decode_batch(
        self, rows: Iterable[Ids], *, skip_special_tokens: bool = True, skip_invalid: bool = False
    ) -> list[str]:
        texts: list[str] = []
        for row in _rows_of(rows):
            try:
                texts.append(self.decode(row, skip_special_tokens, skip_invalid))
            except DecodeError as error:
                cause, location = (
                    Mention("", f"Row {len(texts)}", f": {error.cause}"),
                    Location(row=len(texts)),
                )
                raise DecodeError(cause, code=error.code, location=location, hint=error.hint) from None
        return texts

    def stream(
        self,
        prompt: Ids = (),
        stop: str | Iterable[str] | None = (),
        skip_special_tokens: bool = True,
        keep_stop: bool = False,
    ) -> DecodeStream:
        skips, stops = bool(skip_special_tokens), checked_stops(stop)
        context = prompts.context_of(prompt, self._memory, lambda ids, size: self._settles(ids, size, skips))
        encoded = [string.encode(errors="surrogatepass") for string in stops]
        state = _kernel.DecodeStream.start(self._chains[skips], context, encoded, bool(keep_stop))
        return DecodeStream(self._chains[skips], state, stops, self._calls_python)

    def token_bytes(self, id: SupportsIndex) -> bytes:
        """What the token adds in the middle of a text. An id that has no token adds nothing."""
        number = checked_id(id)
        if added := self._added.get(number):
            return bytes_in_context(self._steps, added.token, verbatim=not added.in_vocabulary)
        token = self._vocabulary.token_of(number) if number < self._id_bound else None
        return b"" if token is None else bytes_in_context(self._steps, token, verbatim=False)

    @lazy
    def all_token_bytes(self) -> list[bytes]:
        """`token_bytes` of each id up to the highest. The list is shared, so it must not be changed."""
        # Stripping the ends of the whole text does nothing to a token in its middle.
        strips = sum(isinstance(step, decoders.Strip) for step in self._steps)
        if self._tables and len(self._on_text) == strips:
            return self._tables[False].spell_all()
        return list(map(self.token_bytes, range(max(self._id_bound, max(self._added, default=-1) + 1))))

    def _by_table(self, ids: object, skips: bool) -> str | None:
        text = self._tables[skips].decode(ids, skips)
        if text is None or any(doubt(text) for doubt in self._doubts):
            return None
        for rewrite in self._on_text:
            text = rewrite(text)
        return text

    def _by_chain(self, ids: list[int], skips: bool) -> str:
        text = self._chains[skips].decode(ids)
        assert text is not None
        return text

    def _settles(self, ids: list[int], size: int, skips: bool) -> bool:
        """Whether these ids give more than so many characters, wherever in a text they stand."""
        if not self._splits_runs:
            return len(self._by_chain(ids, skips)) > size
        # A run of bytes of any length is one token to the steps after it, so only other tokens count.
        known = [id for id in ids if id < self._id_bound]
        others = [id for id in known if not fallback_byte(self._vocabulary.token_of(id) or "")]
        return len(self._by_chain(others, skips)) > size


def _rows_of(rows: Any) -> Iterable[Ids]:
    if hasattr(rows, "bounds"):
        ids = memoryview(rows.ids)
        return (ids[start:end] for start, end in itertools.pairwise(rows.bounds.tolist()))
    if isinstance(rows, str) or not isinstance(rows, Iterable):
        raise DecodeError(f"rows must be sequences of ids, such as [[1, 2], [3]], not {type(rows).__name__}.")
    return rows
