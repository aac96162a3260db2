"""Runs a Program on a call's texts."""

import operator
import os
import typing
from array import array
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from tokenloom import _kernel
from tokenloom.compiler import Program
from tokenloom.compiler.offsets import token_lengths
from tokenloom.encoding import error_messages, windows
from tokenloom.encoding.batch import Batch, Columns
from tokenloom.encoding.encoding import Encoding, align
from tokenloom.encoding.inputs import Inputs, of_one
from tokenloom.encoding.joined import Joined
from tokenloom.encoding.settings import (
    PaddingOption,
    Settings,
    TruncationOption,
    check_padding,
    check_truncation,
    layout_of,
    make_settings,
    padded_length,
)
from tokenloom.encoding.threads import thread_count
from tokenloom.errors import EncodeError, Hint, TokenloomWarning, warn
from tokenloom.lazy import lazy
from tokenloom.spec.lengths import Direction, Padding, StoredPadding, Truncation

_MOST_SETTINGS_KEPT = 256
_IDS, _TYPE_IDS, _ATTENTION = range(3)


class Prepared(NamedTuple):
    settings: Settings
    short: _kernel.ShortEncoder | None
    """Does the whole call in the kernel, if the text is short and nothing is out of the ordinary."""


def bare_ids(
    settings: Settings, text: str, allow_drops: bool
) -> tuple[_kernel.Texts, memoryview, memoryview] | None:
    """The text as the kernel holds it, its ids and their bounds, without the cost of a Batch.

    None if the settings have a template, or there is something to report.
    """
    texts = _kernel.Texts()
    if settings.frame != ((), ()) or not texts.add_objects((text,)):
        return None
    options = settings.split_special_tokens, False, settings.seed, (), (), _kernel.UNLIMITED, False, 1
    try:
        ids, bounds, dropped, _ = settings.program.engine.encode(texts, *options)
    except _kernel.EncodeFailure:
        return None
    return None if dropped and not allow_drops else (texts, ids, bounds)


class Encoder:
    """Calls share only what makes later ones quicker, and which warnings were given."""

    def __init__(
        self,
        program: Program,
        pad_token: StoredPadding | None,
        max_length: int | None,
        cut_side: Direction = "right",
        guards: bool = True,
        splits_specials: bool = False,
    ) -> None:
        """`pad_token` has the tokenizer's padding token and side. A plain length cuts at `cut_side`.

        Without `guards`, the model may build a special token from split text, as in other engines.
        `splits_specials` holds for a call whose `split_special_tokens` is None.
        """
        self._program = program
        self._pad_token = pad_token
        self._max_length = max_length
        self._cut_side = cut_side
        self._guards = guards
        self._splits_specials = splits_specials
        self._token_lengths = cache(partial(token_lengths, program))
        self._prepared: dict[tuple[object, ...], Prepared] = {}
        self.usual: list[_kernel.ShortEncoder | None] = [None, None]
        """For the default options, with and without the template. `_kernel.with_short_call` looks here."""
        self._warned_of_padding = False
        self.warned_of_drops = False

    @lazy
    def guarded_program(self) -> Program:
        """What split text runs on."""
        from tokenloom.encoding.guard import guarded

        return guarded(self._program) if self._guards else self._program

    def with_program(self, program: Program) -> "Encoder":
        """For chats, whose messages are split text: the program is guarded whatever the call's options."""
        from tokenloom.encoding.guard import guarded

        program = self.guarded_program if program is self._program else guarded(program)
        if program is self._program:
            return self
        other = Encoder(program, self._pad_token, self._max_length, self._cut_side)
        other.warned_of_drops = self.warned_of_drops
        return other

    def prepare(
        self,
        is_pair: bool,
        add_special_tokens: bool,
        split_special_tokens: bool | None,
        truncation: TruncationOption,
        padding: PaddingOption,
    ) -> Prepared:
        """Checks a call's options. The result is kept for the next call with the same ones."""
        # False equals 0 and True equals 1, but not as options.
        key = (
            is_pair,
            add_special_tokens,
            split_special_tokens,
            truncation,
            padding,
            type(truncation),
            type(padding),
        )
        try:
            return self._prepared[key]
        except (KeyError, TypeError):
            pass
        is_usual = not is_pair and split_special_tokens is None and truncation is False and padding is False
        if split_special_tokens is None:
            split_special_tokens = self._splits_specials
        flags = is_pair, bool(add_special_tokens), bool(split_special_tokens)
        program = self.guarded_program if split_special_tokens else self._program
        lengths = self._truncation(truncation), self._padding(padding)
        settings = make_settings(program, *flags, *lengths, self._token_lengths)
        short = None
        if settings.frame and settings.padding is None and not self._program.model.is_random:
            options = *settings.frame, flags[2], settings.room
            short = _kernel.ShortEncoder(program.engine, *options, Encoding, settings)
        if is_usual:
            self.usual[not add_special_tokens] = short
        if len(self._prepared) >= _MOST_SETTINGS_KEPT:
            self._prepared.clear()
        prepared = Prepared(settings, short)
        with suppress(TypeError):  # A length that is an array cannot be a key.
            self._prepared[key] = prepared
        return prepared

    def run(self, settings: Settings, inputs: Inputs, strict: bool, threads: int | None) -> Batch:
        """Encodes all the texts, and reports dropped characters."""
        if inputs.starts is not None and settings.program.spec.is_continuation:
            raise EncodeError("continuation=True takes a text, not a list of words.", hint="Join the words.")
        frame = settings.frame if settings.is_bare and inputs.starts is None else None
        threads = thread_count(threads)
        from_end = settings.truncation is not None and settings.truncation.direction == "left"
        options = settings.split_special_tokens, settings.replace_invalid, settings.seed
        before, after = frame or ((), ())
        try:
            ids, bounds, dropped, first_dropping = settings.program.engine.encode(
                inputs.texts,
                *options,
                before,
                after,
                _enough(settings, inputs),
                from_end,
                threads,
            )
        except _kernel.EncodeFailure as failure:
            raise error_messages.about_text(failure, settings, inputs) from None
        if dropped:
            self._report_dropped(dropped, first_dropping, settings, inputs, strict)
        batch = Batch()
        batch.dropped, batch._settings, batch._inputs, batch._threads = dropped, settings, inputs, threads
        pad_token = settings.padding or self._pad_token
        batch._pad_token = (
            (pad_token.id, pad_token.type_id, pad_token.direction) if pad_token else (0, 0, "right")
        )
        if frame:
            batch._ids, batch._bounds, batch._columns = ids, bounds, _columns_of_framed(settings, ids, bounds)
        else:
            batch._ids, batch._bounds, batch._columns, batch._kept = _post_process(
                settings, inputs, ids, bounds
            )
        return batch

    def run_one(self, settings: Settings, inputs: Inputs, strict: bool, threads: int | None) -> Encoding:
        """`run` for one text or pair."""
        return self.run(settings, inputs, strict, threads)._encoding(0)

    def run_aligned(
        self, settings: Settings, text: str, plain: list[int], strict: bool, cuts: Sequence[int] = ()
    ) -> dict[str, typing.Any]:
        """The attributes of an Encoding of one text. `plain` has the starts and ends of stretches of
        characters, ascending, in which special tokens are only text. No token spans any of `cuts`."""
        if not cuts and (found := self._run_by_lengths(settings, text, plain)):
            return found
        settings = replace(settings, plain=array("I", plain).tobytes())
        inputs = of_one(text, None, settings.replace_invalid)
        aligned = align(settings, inputs, 0)
        if aligned.first_dropped is not None:
            self._report_dropped(1, 0, settings, inputs, strict)
        if cuts:
            aligned = typing.cast("_kernel.Aligned", Joined(settings, text, plain, cuts))
        try:
            length = windows.lay_out(settings, [len(aligned)], 0, with_overflow=False).length
        except _kernel.EncodeFailure as failure:
            raise error_messages.about_lengths(failure, settings, inputs) from None
        window = windows.lay_out(settings, [len(aligned)], length, with_overflow=False)
        return {"_settings": settings, "_source": inputs, "_texts": [aligned], "_window": window}

    def _run_by_lengths(
        self, settings: Settings, text: str, plain: list[int]
    ) -> dict[str, typing.Any] | None:
        """Ids alone are many times as fast. They are right if no special token among them overlaps `plain`.

        `_edges` has the untrimmed start and end of each token.
        """
        lengths = self._token_lengths()
        if lengths is None or settings.padding or (found := bare_ids(settings, text, False)) is None:
            return None
        texts, ids, _ = found
        if len(ids) > settings.room:
            return None
        edges = lengths.offsets(texts, ids, self._is_special, plain)
        return {"_settings": settings, "_source": text, "_flat": ids, "_edges": edges} if edges else None

    @lazy
    def _is_special(self) -> bytearray:
        """By id."""
        added, table = self._program.added, bytearray(self._program.id_bound)
        for id, content in added.contents.items():
            table[id] = content in added.special
        return table

    def for_call(self, settings: Settings, replace_invalid: bool, seed: int | None) -> Settings:
        """Adds the options that `prepare` does not keep."""
        if seed is not None and not hasattr(seed, "__index__"):
            raise EncodeError(f"seed must be a whole number or None, not {seed!r:.40}.")
        if self._program.model.is_random:
            seed = int.from_bytes(os.urandom(8)) if seed is None else operator.index(seed) % 2**64
            settings = replace(settings, seed=seed)
        return replace(settings, replace_invalid=True) if replace_invalid else settings

    def _truncation(self, option: TruncationOption) -> Truncation | None:
        stored = self._program.spec.truncation
        if option is None or (option is True and stored):
            return stored
        if option is False:
            return None
        asked = check_truncation(option, self._max_length)
        return asked if isinstance(option, Truncation) else replace(asked, direction=self._cut_side)

    def _padding(self, option: PaddingOption) -> StoredPadding | None:
        if option is None or option is False:
            return self._program.spec.padding if option is None else None
        if isinstance(option, StoredPadding):
            return option
        asked = check_padding(option)
        pad_token = self._pad_token or StoredPadding(None, None, "right", 0, 0, "[PAD]")
        if asked.id is None and self._pad_token is None and not self._warned_of_padding:
            self._warned_of_padding = True
            cause = "This tokenizer has no padding token, so rows are filled with id 0."
            hint = Hint("Choose one: {option}.", "Padding(id=...)")
            warn(TokenloomWarning(cause, code="no-pad-token", hint=hint))
        if asked.id is not None and (self._pad_token is None or asked.id != pad_token.id):
            pad_token = replace(pad_token, id=asked.id, token=self._program.token_of(asked.id) or "[PAD]")
        direction = asked.direction if isinstance(option, Padding) else pad_token.direction
        return replace(pad_token, length=asked.length, multiple_of=asked.multiple_of, direction=direction)

    def _report_dropped(
        self, count: int, index: int, settings: Settings, inputs: Inputs, strict: bool
    ) -> None:
        if strict or not self.warned_of_drops:
            message = error_messages.about_dropped(count, index, settings, inputs, strict)
            if isinstance(message, EncodeError):
                raise message
            self.warned_of_drops = True
            warn(message)


def _enough(settings: Settings, inputs: Inputs) -> int:
    """How many ids of each text decide what truncation keeps. One more than fits shows an excess."""
    truncation = settings.truncation
    if truncation is None or inputs.starts is not None:
        return _kernel.UNLIMITED
    # An odd token goes to the longer text, and only reading both to the end tells which that is.
    if settings.is_pair and truncation.strategy == "longest_first" and settings.room % 2:
        return _kernel.UNLIMITED
    return settings.room + 1


def _post_process(
    settings: Settings, inputs: Inputs, ids: memoryview, text_bounds: memoryview
) -> tuple[memoryview, memoryview, Columns, memoryview]:
    if inputs.starts is not None:
        text_bounds = memoryview(array("q", map(text_bounds.__getitem__, inputs.starts)))
    try:
        kept = settings.layout.measure(text_bounds)
    except _kernel.EncodeFailure as failure:
        raise error_messages.about_lengths(failure, settings, inputs) from None
    length, at_start, id, type_id = 0, False, 0, 0
    if (padding := settings.padding) is not None:
        length = padded_length(padding, settings.layout.longest(kept))
        at_start, id, type_id = padding.direction == "left", padding.id, padding.type_id
    rows = ids, text_bounds, kept, length, at_start, id

    def column(field: str) -> memoryview:
        if field != "special_tokens_mask":
            return settings.layout.post_process(
                *rows, type_id, _TYPE_IDS if field == "type_ids" else _ATTENTION
            )[0]
        # The mask is the type ids of a template that gives 1 to what is special, and to padding.
        marked = [run._replace(type_id=int(run.is_special)) for run in settings.runs]
        return layout_of(marked, settings.is_pair, settings.budget).post_process(*rows, 1, _TYPE_IDS)[0]

    return *settings.layout.post_process(*rows, type_id, _IDS), column, kept


def _columns_of_framed(settings: Settings, ids: memoryview, bounds: memoryview) -> Columns:
    """For rows whose template the kernel put in as it went."""

    def columns(field: str) -> memoryview:
        import numpy as np

        assert settings.frame is not None
        text_bounds = np.frombuffer(bounds, np.int64) - np.arange(len(bounds)) * sum(map(len, settings.frame))
        return _post_process(settings, Inputs(_kernel.Texts(), True), ids, text_bounds.data)[2](field)

    return columns
