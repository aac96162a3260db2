"""The decoder of one tokenizer."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, SupportsIndex

from tokenloom import _kernel
from tokenloom.decoding import steps
from tokenloom.decoding.ids import Ids, as_sequence, checked_id, checked_ids
from tokenloom.decoding.stages import Pipeline
from tokenloom.decoding.stream import DecodeStream
from tokenloom.decoding.table import plan_table
from tokenloom.decoding.token_bytes import bytes_in_context
from tokenloom.errors import DecodeError, Location, Mention
from tokenloom.spec import decoders

_PROMPT_WINDOW = 32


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
        self._special = special
        self._stand_ins = {
            token: text
            for step in chain or ()
            if isinstance(step, decoders.SentencePiece)
            for token, text in step.stand_ins.items()
            if token in special
        }
        self._tables: list[_kernel.DecodeTable] = []
        """With special tokens, and without."""
        self._on_text: list[Callable[[str], str]] = []
        self._doubts: list[Callable[[str], bool]] = []
        if _use_table and (plan := plan_table(self._steps)):
            self._tables = [_kernel.DecodeTable(vocabulary, plan.rules, dict(added), special)] * 2
            self._on_text, self._doubts = plan.on_text, plan.doubts
            if self._stand_ins:
                shown = {id: (self._stand_ins.get(text, text), known) for id, (text, known) in added.items()}
                skipped = special.difference(self._stand_ins)
                self._tables[True] = _kernel.DecodeTable(vocabulary, plan.rules, shown, skipped)

    def decode(self, ids: Ids, *, skip_special_tokens: bool = True, skip_invalid: bool = False) -> str:
        skips = bool(skip_special_tokens)
        table = self._tables[skips] if self._tables else None
        if type(ids) is not list:
            ids = as_sequence(ids)
        text = table.decode(ids, skips) if table else None
        if text is None:
            numbers = checked_ids(ids, skip_invalid=skip_invalid)
            text = table.decode(numbers, skips) if table else None
            if text is None:
                return self._decode_in_stages(numbers, skips)
        for doubt in self._doubts:
            if doubt(text):
                return self._decode_doubted(checked_ids(ids, skip_invalid=skip_invalid), skips)
        for rewrite in self._on_text:
            text = rewrite(text)
        return text

    def decode_batch(
        self, rows: Iterable[Ids], *, skip_special_tokens: bool = True, skip_invalid: bool = False
    ) -> list[str]:
        texts: list[str] = []
        for row in _rows_of(rows):
            try:
                texts.append(
                    self.decode(row, skip_special_tokens=skip_special_tokens, skip_invalid=skip_invalid)
                )
            except DecodeError as error:
                cause, location = (
                    Mention("", f"Row {len(texts)}", f": {error.cause}"),
                    Location(row=len(texts)),
                )
                raise DecodeError(cause, code=error.code, location=location, hint=error.hint) from None
        return texts

    def stream(
        self, prompt: Ids = (), stop: str | Iterable[str] = (), skip_special_tokens: bool = True
    ) -> DecodeStream:
        context = self._context(as_sequence(prompt), skip_special_tokens)
        return DecodeStream(Pipeline(self._steps), partial(self._token, skip_special_tokens), context, stop)

    def token_bytes(self, id: SupportsIndex) -> bytes:
        """What the token adds in the middle of a text. An id that has no token adds nothing."""
        token = self._token(False, checked_id(id))
        return b"" if token is None else bytes_in_context(self._steps, token[0], verbatim=token[1])

    def _token(self, skip_special_tokens: bool, id: int) -> tuple[str, bool] | None:
        if added := self._added.get(id):
            token: str | None = added.token
        else:
            token = self._vocabulary.token_of(id) if id < self._id_bound else None
        if skip_special_tokens and token in self._special:
            token = self._stand_ins.get(token)
        if token is None:
            return None
        return token, added is not None and not added.in_vocabulary

    def _decode_doubted(self, ids: list[int], skips: bool) -> str:
        """The usual doubt is of a space after tokens that gave nothing, and leaving those out settles it."""
        table = self._tables[skips]
        if steps.DropMarker(repeats=True) in self._steps:
            start = next((at for at, id in enumerate(ids) if table.decode([id], skips) != ""), len(ids))
            text = table.decode(ids[start:], skips)
            if text is not None and "\ufffd" not in text and not self._on_text:
                return text
        return self._decode_in_stages(ids, skips)

    def _decode_in_stages(self, ids: list[int], skip_special_tokens: bool) -> str:
        pipeline = Pipeline(self._steps)
        for id in ids:
            if token := self._token(skip_special_tokens, id):
                pipeline.push(*token)
        return pipeline.finish()

    def _context(self, prompt: Any, skip_special_tokens: bool) -> list[int]:
        """As much of the prompt's end as can bear on the text after it."""
        ids = checked_ids(prompt, skip_invalid=False)
        strips = [step for step in self._steps if isinstance(step, decoders.Strip)]
        if not self._tables or len(strips) != len(self._on_text) or any(step.stop for step in strips):
            return ids
        # Such steps remember only that a text has begun, the latest token and part of a character. Text from
        # the earlier half shows the first, and more than three characters from the later half cover the rest.
        window = ids[-2 * _PROMPT_WINDOW :]
        halves = window[:_PROMPT_WINDOW], window[_PROMPT_WINDOW:]
        enough = 3 + sum(step.start for step in strips)
        if all(len(self.decode(half, skip_special_tokens=skip_special_tokens)) > enough for half in halves):
            return window
        return ids


def _rows_of(rows: Any) -> Iterable[Ids]:
    if hasattr(rows, "bounds"):
        ids = memoryview(rows.ids)
        return (ids[start:end] for start, end in itertools.pairwise(rows.bounds.tolist()))
    if isinstance(rows, str) or not isinstance(rows, Iterable):
        raise DecodeError(f"rows must be sequences of ids, such as [[1, 2], [3]], not {type(rows).__name__}.")
    return rows
