"""A block of texts or chats to rows of ids."""

import contextlib
import contextvars
import functools
import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import xxhash
from msgspec.structs import replace
from numpy.typing import NDArray

from tokenloom import _kernel, limits
from tokenloom.data.blocks import BadRow, Block, Parse, Unreadable
from tokenloom.encoding import Batch, inputs
from tokenloom.errors import ChatError, EncodeError, TokenloomError
from tokenloom.packing import old_runs
from tokenloom.shards.layouts.base import COLUMN_TYPES, id_type
from tokenloom.shards.manifest import Counts, Options, Split
from tokenloom.tokenizer import Tokenizer, core_of, wrap

_NOT_VARIABLES = frozenset(Tokenizer.encode_chat.__kwdefaults__ or ()) | {"messages", "self"}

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


class RowEncoder:
    """Serves any number of threads."""

    def __init__(self, tokenizer: Tokenizer, options: Options) -> None:
        # A run that records no frame has packed split text without the guard, and goes on as it began.
        is_guarded = options.frame is not None and not options.allow_special_tokens
        program = core_of(tokenizer).encoder.guarded_program if is_guarded else core_of(tokenizer).program
        core = core_of(tokenizer).with_program(program).fork(cache_bytes=limits.PACK_CACHE_BYTES)
        self._tokenizer, self._encoder, self._options = wrap(core), core.encoder, options
        self._separator = () if options.separator is None else (options.separator,)
        frame = options.frame or old_runs.frame(tokenizer, options)
        self._frame = frame.before, frame.after
        prepared = self._encoder.prepare(False, False, not options.allow_special_tokens, False, False)
        self._settings = replace(prepared.settings, program=core.program, frame=self._frame)

    def encode(self, parse: Parse, seed: int, threads: int, explains_drop: bool) -> Encoded:
        """`threads` serve a block that is one long text. `seed` is for BPE dropout."""
        options, block, separators = self._options, parse(), 0
        contents: Iterable[Any]
        if options.chat:
            block, columns, dropped, first_drop = self._chats(block)
            contents = (np.array(row.ids, np.uint32) for row in block.values)
        else:
            block, batch = self._texts(block, seed, threads if len(block.values) == 1 else 1)
            dtype = id_type(options)
            ids = batch.ids.view(dtype) if dtype.itemsize == batch.ids.itemsize else batch.ids.astype(dtype)
            columns = {"ids": ids, "lengths": np.diff(batch.bounds)}
            contents, dropped = self._unframed(batch), batch.dropped
            first_drop = self._first_drop(block) if dropped and explains_drop else None
            separators = self._in_text(options.separator, columns)
        columns["lengths"] = columns["lengths"].astype(COLUMN_TYPES["lengths"])
        unknown = (
            self._in_text(core_of(self._tokenizer).program.unknown_id, columns) if options.frame else None
        )
        counts = Counts(len(block.values), len(columns["ids"]), len(block.bad), dropped, separators, unknown)
        splits = _by_split(columns, contents, options.validation)
        return Encoded(splits, counts, block.length, [*block.bad], first_drop)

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
            return self._encoder.run(settings, texts_in, self._options.strict, threads)

        with contextlib.suppress(EncodeError):
            return block, encode(block.values)
        block = block.as_objects().mapped(functools.partial(self._checked, strict=self._options.strict))
        return block, encode(block.values)

    def _checked(self, text: str, strict: bool) -> str:
        try:
            self._encoder.run(self._settings, inputs.of_one(text), strict, 1)
        except EncodeError as error:
            raise Unreadable(_problem(error)) from None
        return text

    def _first_drop(self, block: Block) -> BadRow | None:
        block = block.as_objects()
        for number, text in zip(block.numbers, block.values, strict=True):
            try:
                self._checked(text, True)
            except Unreadable as problem:
                return BadRow(number, str(problem))
        return None

    def _chats(self, block: Block) -> tuple[Block, Columns, int, BadRow | None]:
        from tokenloom.chat.jinja.filters import NOW

        context = contextvars.copy_context()
        context.run(NOW.set, datetime.fromisoformat(date) if (date := self._options.date) else None)
        block = context.run(block.mapped, self._chat)
        columns: Columns = {
            "ids": _joined((row.ids for row in block.values), id_type(self._options)),
            "mask": _joined((row.mask for row in block.values), np.dtype(COLUMN_TYPES["mask"])),
            "lengths": np.array([len(row.ids) for row in block.values], np.int64),
        }
        rows = zip(block.numbers, block.values, strict=True)
        first_drop = next((BadRow(number, row.drop) for number, row in rows if row.drop), None)
        return block, columns, sum(row.dropped for row in block.values), first_drop

    def _chat(self, record: dict[str, Any]) -> "_Chat":
        options, drop, dropped = self._options, "", 0
        arguments = _chat_arguments(record, options)
        try:
            try:
                encoding = self._tokenizer.encode_chat(**arguments, strict=True)
            except EncodeError as error:
                if options.strict:
                    raise
                encoding, drop = self._tokenizer.encode_chat(**arguments), _problem(error)
                dropped = self._tokenizer.encode_batch([encoding.text], truncation=False, threads=1).dropped
            mask = encoding.assistant_mask
        except (ChatError, EncodeError) as error:
            raise Unreadable(_problem(error)) from None
        return _Chat([*encoding.ids, *self._separator], mask + [0] * len(self._separator), dropped, drop)


class _Chat(NamedTuple):
    ids: list[int]
    mask: list[int]
    dropped: int
    drop: str


def _chat_arguments(record: dict[str, Any], options: Options) -> dict[str, Any]:
    def field(name: str, kind: type) -> Any:
        value = record.get(name)
        if isinstance(value, str):  # CSV has no lists, and data sets keep tools so because their shapes vary.
            with contextlib.suppress(ValueError, RecursionError):
                value = json.loads(value.strip() or "null")
        if not isinstance(value, kind) and (value is not None or name == options.field):
            raise Unreadable(f"expected a {kind.__name__} in the field {name!r}, got {value!r:.60}.")
        return value

    # A table gives every row the keys of all rows, with nulls.
    own = {
        key: value for key, value in (field("chat_template_kwargs", dict) or {}).items() if value is not None
    }
    variables = own | options.variables
    if taken := sorted(_NOT_VARIABLES & variables.keys()):
        raise Unreadable(f"{taken[0]} is an option, and cannot be set as a variable of the template.")
    return variables | {
        "messages": field(options.field, list),
        "tools": field("tools", list),
        "documents": field("documents", list),
        "template": options.template,
        "split_special_tokens": not options.allow_special_tokens,
    }


def _problem(error: TokenloomError) -> str:
    message = error.spelled(lambda option: None if option == "replace_invalid=True" else option)
    return message.encode(errors="backslashreplace").decode()


def _joined(rows: Iterable[list[int]], dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.fromiter(chain.from_iterable(rows), dtype)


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
