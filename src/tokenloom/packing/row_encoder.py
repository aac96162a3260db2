"""A block of texts or chats to rows of ids."""

import collections
import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import xxhash
from msgspec.structs import replace
from numpy.typing import NDArray

from tokenloom import _kernel, limits
from tokenloom.data.blocks import BadRow, Block, Parse, Unreadable
from tokenloom.encoding import Batch, inputs
from tokenloom.errors import EncodeError
from tokenloom.packing import old_runs
from tokenloom.packing.chat_encoder import ChatEncoder, EncodedChat, problem_of
from tokenloom.shards.layouts.base import COLUMN_TYPES, id_type
from tokenloom.shards.manifest import Counts, Options, Split
from tokenloom.tokenizer import Tokenizer, core_of, wrap

_KINDS = {"chat": "a chat", "preference": "a preference pair", "labelled": "a labelled completion"}

Columns = dict[str, NDArray[Any]]
"""`lengths` of the rows, their `ids` end to end, and for chats a `mask` as long as the ids."""


class Encoded(NamedTuple):
    """One block's columns in each split, and what it held besides."""

    splits: dict[Split, Columns]
    counts: Counts
    length: int
    """Lines or rows of the input."""
    bad: list[BadRow]
    first_drop: BadRow | None
    shapes: collections.Counter[str]
    unused_columns: set[str]


class RowEncoder:
    """Serves any number of threads."""

    def __init__(self, tokenizer: Tokenizer, options: Options) -> None:
        self.tokenizer, self.options = tokenizer, options
        # A run that records no frame has packed split text without the guard, and goes on as it began.
        is_guarded = options.frame is not None and not options.allow_special_tokens
        program = core_of(tokenizer).encoder.guarded_program if is_guarded else core_of(tokenizer).program
        core = core_of(tokenizer).with_program(program).fork(cache_bytes=limits.PACK_CACHE_BYTES)
        self._encoder, self._unknown_id = core.encoder, program.unknown_id
        self.chat_encoder = ChatEncoder(wrap(core), options)
        frame = options.frame or old_runs.frame(tokenizer, options)
        self._frame = frame.before, frame.after
        prepared = self._encoder.prepare(False, False, not options.allow_special_tokens, False, False)
        self._settings = replace(prepared.settings, program=core.program, frame=self._frame)

    def encode(self, parse: Parse, seed: int, threads: int, explains_drop: bool) -> Encoded:
        """`threads` serve a block that is one long text. `seed` is for BPE dropout."""
        options = self.options
        if options.chat:
            return self._chats(self.chat_encoder.encode(parse()).mapped(self._of_one_kind))
        block = parse()
        block, batch = self._texts(block, seed, threads if len(block.values) == 1 else 1)
        dtype = id_type(options)
        ids = batch.ids.view(dtype) if dtype.itemsize == batch.ids.itemsize else batch.ids.astype(dtype)
        columns = {"ids": ids, "lengths": np.diff(batch.bounds).astype(COLUMN_TYPES["lengths"])}
        first_drop = self._first_drop(block) if batch.dropped and explains_drop else None
        separators, unknown = self._in_text(options.separator, columns), self._unknown(columns)
        counts = Counts(len(block.values), len(ids), len(block.bad), batch.dropped, separators, unknown)
        splits = _by_split(columns, self._unframed(batch), options.validation)
        return Encoded(splits, counts, block.length, [*block.bad], first_drop, collections.Counter(), set())

    def _unknown(self, columns: Columns) -> int | None:
        return self._in_text(self._unknown_id, columns) if self.options.frame else None

    def _in_text(self, id: int | None, columns: Columns) -> int:
        """How often the id occurs, other than in the frames."""
        if id is None:
            return 0
        framed = len(columns["lengths"]) * sum(part.count(id) for part in self._frame)
        return int(np.count_nonzero(columns["ids"] == id)) - framed

    def _unframed(self, batch: Batch) -> Iterator[memoryview]:
        ids, (before, after) = batch.ids.data, map(len, self._frame)
        for start, stop in pairwise(batch.bounds.tolist()):
            yield ids[start + before : stop - after]

    def _texts(self, block: Block, seed: int, threads: int) -> tuple[Block, Batch]:
        settings = self._encoder.for_call(self._settings, False, seed)

        def encode(texts: Any) -> Batch:
            is_held = isinstance(texts, _kernel.Texts)
            texts_in = inputs.Inputs(texts, is_batch=True) if is_held else inputs.of_many(texts, None, False)
            return self._encoder.run(settings, texts_in, self.options.strict, threads)

        with contextlib.suppress(EncodeError):
            return block, encode(block.values)
        block = block.as_objects().mapped(functools.partial(self._checked, strict=self.options.strict))
        return block, encode(block.values)

    def _checked(self, text: str, strict: bool) -> str:
        try:
            self._encoder.run(self._settings, inputs.of_one(text), strict, 1)
        except EncodeError as error:
            raise Unreadable(problem_of(error)) from None
        return text

    def _first_drop(self, block: Block) -> BadRow | None:
        block = block.as_objects()
        for number, text in zip(block.numbers, block.values, strict=True):
            try:
                self._checked(text, True)
            except Unreadable as problem:
                return BadRow(number, str(problem))
        return None

    def _of_one_kind(self, chat: EncodedChat) -> EncodedChat:
        kind = self.options.kind or "chat"
        if chat.kind != kind:
            problem = f"this is {_KINDS[chat.kind]}, and the first row {_KINDS[kind]}."
            raise Unreadable(problem, hint="They need other columns, so pack them apart.")
        return chat

    def _chats(self, block: Block) -> Encoded:
        options = self.options
        chats: Sequence[EncodedChat] = block.values
        examples = [example for chat in chats for example in chat.examples]
        ids = np.concatenate([np.empty(0, np.uint32), *(example.ids for example in examples)])
        columns: Columns = {
            "ids": ids.astype(id_type(options)),
            "mask": np.frombuffer(b"".join(example.mask for example in examples), COLUMN_TYPES["mask"]),
            "lengths": np.array([len(example.ids) for example in examples], COLUMN_TYPES["lengths"]),
        }
        left_out, dropped = sum(not chat.examples for chat in chats), sum(c.dropped_characters for c in chats)
        counts = Counts(len(chats) - left_out, len(ids), len(block.bad), dropped, 0, self._unknown(columns))
        if options.kind:
            counts = replace(
                counts,
                examples=len(examples),
                trained_tokens=int(np.count_nonzero(columns["mask"])),
                dropped_reasoning=sum(chat.dropped_reasoning for chat in chats),
                dropped_chats=left_out,
                truncated_chats=sum(chat.truncated_tokens > 0 for chat in chats),
                truncated_tokens=sum(chat.truncated_tokens for chat in chats),
            )
        # A chat's examples repeat each other's turns, so they stay on one side.
        contents = (chat.examples[-1].ids for chat in chats for _ in chat.examples)
        rows = zip(block.numbers, chats, strict=True)
        return Encoded(
            _by_split(columns, contents, options.validation),
            counts,
            block.length,
            [*block.bad],
            next((BadRow(number, chat.drop) for number, chat in rows if chat.drop), None),
            collections.Counter(chat.shape for chat in chats if chat.shape),
            {name for chat in chats for name in chat.unused},
        )


def _by_split(columns: Columns, contents: Iterable[Any], validation: float) -> dict[Split, Columns]:
    """A row's own ids decide, so that it and its duplicates get the same split in any place and format."""
    if not 0 < validation < 1:
        return {"train": columns}
    lengths, threshold = columns["lengths"], int(validation * 2**64)
    is_val = np.array([xxhash.xxh3_64_intdigest(ids) < threshold for ids in contents], bool)

    def chosen(rows: NDArray[np.bool_]) -> Columns:
        tokens = np.repeat(rows, lengths)
        return {name: column[rows if name == "lengths" else tokens] for name, column in columns.items()}

    return {"train": chosen(~is_val), "val": chosen(is_val)}
