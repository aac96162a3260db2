"""A dataset's rows to examples: the ids that a trainer gets, and what it learns of them."""

import contextvars
import functools
from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tokenloom.chat.chat_encoding import ChatEncoding, is_excluded
from tokenloom.chat.examples import Examples, encode_examples
from tokenloom.chat.message_parts import REASONING_FIELDS
from tokenloom.chat.selection import WEIGHT_FIELDS
from tokenloom.data.blocks import Block, Unreadable
from tokenloom.data.messages import Message
from tokenloom.data.shapes import ChatRow, read_chat
from tokenloom.errors import ChatError, EncodeError, Hint, TokenloomError
from tokenloom.packing import old_runs
from tokenloom.shards.layouts.base import LEARNED, REJECTED
from tokenloom.shards.manifest import Kind, Options
from tokenloom.tokenizer import Tokenizer

_ANSWER_FIELDS = ("tool_calls", "function_calls", *REASONING_FIELDS, "refusal")
_NO_ANSWER_FIELDS = ("role", "name", *WEIGHT_FIELDS)


class Example(msgspec.Struct, frozen=True, gc=False):
    """A chat, a prompt with its completion, or a prompt with both of its answers, end to end."""

    ids: NDArray[np.uint32]
    mask: bytes
    """0, `LEARNED` or `REJECTED` for each token."""

    @property
    def length(self) -> int:
        """Of the longest sequence that the model is shown. It sees a pair's answers one at a time."""
        if REJECTED not in self.mask:
            return len(self.mask)
        return len(self.mask) - min(self.mask.count(LEARNED), self.mask.count(REJECTED))

    @property
    def trained(self) -> int:
        """How many tokens have a loss."""
        return len(self.mask) - self.mask.count(0)

    def followed_by(self, id: int | None) -> "Example":
        """With a separator, which is not learned."""
        return self if id is None else Example(np.append(self.ids, np.uint32(id)), self.mask + b"\0")


class EncodedChat(msgspec.Struct, frozen=True, gc=False):
    """What one row of a dataset gave."""

    examples: tuple[Example, ...]
    """None are left of a chat that is dropped as too long."""
    kind: Kind
    shape: str = ""
    unused: tuple[str, ...] = ()
    dropped_reasoning: int = 0
    dropped_characters: int = 0
    drop: str = ""
    """Which character was dropped first."""
    truncated_tokens: int = 0


class ChatEncoder:
    """Serves any number of threads."""

    def __init__(self, tokenizer: Tokenizer, options: Options) -> None:
        self._tokenizer, self._options = tokenizer, options
        self._arguments: dict[str, Any] = options.variables | {
            "template": options.template,
            "split_special_tokens": not options.allow_special_tokens,
            "train_on": options.train_on,
            "adapt": options.adapt,
            "strict": True,
        }

    def encode(self, block: Block) -> Block:
        """With an EncodedChat for each record."""
        from tokenloom.chat.jinja.filters import NOW

        context = contextvars.copy_context()
        context.run(NOW.set, datetime.fromisoformat(date) if (date := self._options.date) else None)
        steps = (
            functools.partial(_refusing_the_row, step) for step in (self._row, self._encoded, self._chat)
        )
        return context.run(block.mapped, *steps)

    def _row(self, record: Any) -> ChatRow:
        if self._options.kind is None:
            return old_runs.chat_row(record, self._options)
        return read_chat(record, self._options.columns)

    def _encoded(self, row: ChatRow) -> tuple[ChatRow, Examples, str]:
        """Last comes which character was dropped first, if any was."""
        arguments = row.arguments | self._arguments if row.arguments else self._arguments
        try:
            return row, self._examples(row, arguments), ""
        except EncodeError as error:
            if self._options.strict:
                raise
            return row, self._examples(row, arguments | {"strict": False}), problem_of(error)

    def _examples(self, row: ChatRow, arguments: dict[str, Any]) -> Examples:
        encode = self._tokenizer.encode_chat
        if self._options.kind is None:
            return Examples([encode(row.messages, **arguments | row.arguments)], 0)
        if row.kind == "chat":
            examples = encode_examples(encode, messages := row.messages, **arguments)
            _check_answers(messages, examples.encodings)
            return examples
        prompt = [message | {"weight": 0} for message in row.prompt]
        encodings = []
        for answer in row.completions.values():
            encodings.append(encode(messages := [*prompt, *answer], **arguments))
            _check_answers(messages, encodings[-1:])
        dropped = len(encodings[0].dropped_reasoning) + sum(
            index >= len(prompt) for encoding in encodings[1:] for index in encoding.dropped_reasoning
        )
        return Examples(encodings, dropped)

    def _chat(self, encoded: tuple[ChatRow, Examples, str]) -> EncodedChat:
        row, (encodings, dropped_reasoning), drop = encoded
        if (kind := row.kind) == "chat":
            examples = [_example(encoding).followed_by(self._options.separator) for encoding in encodings]
        else:
            examples = [_with_prompt_once(row, encodings)]
        chat = EncodedChat(tuple(examples), kind, row.shape, row.unused, dropped_reasoning)
        if drop:
            whole = self._tokenizer.encode_batch([encodings[-1].text], truncation=False, threads=1)
            chat = replace(chat, dropped_characters=whole.dropped, drop=drop)
        return _within_limit(chat, self._options)


def _check_answers(messages: list[Message], encodings: list[ChatEncoding]) -> None:
    """A template writes a missing answer as an empty one, which would teach the model to say nothing."""
    for index, message in enumerate(messages):
        if message.get("content") in (None, []) and message["role"] == "assistant":
            # Without `content`, text under a key that the template does not read has been refused.
            keys = _ANSWER_FIELDS if "content" in message else message.keys() - _NO_ANSWER_FIELDS
            if any(map(message.get, keys)) or all(is_excluded(one, index) for one in encodings):
                continue
            raise ChatError(
                f"The answer in messages[{index}] has no content, tool call or reasoning.",
                code="missing-answer",
                hint='Give it its text, or "weight": 0.',
            )


def _refusing_the_row(step: Callable[[Any], Any], value: Any) -> Any:
    try:
        return step(value)
    except (ChatError, EncodeError) as error:
        raise Unreadable(problem_of(error, with_hint=False), hint=error.hint) from None


def problem_of(error: TokenloomError, with_hint: bool = True) -> str:
    """The message in valid UTF-8, without an option that `pack` lacks."""
    spelled = error.spelled(lambda option: None if option == "replace_invalid=True" else option)
    return (spelled if with_hint else error.cause).encode(errors="backslashreplace").decode()


def _example(encoding: ChatEncoding) -> Example:
    # `np.asarray` would try three other protocols first.
    return Example(encoding.__array__(np.uint32), encoding.mask_bytes)


def _with_prompt_once(row: ChatRow, encodings: list[ChatEncoding]) -> Example:
    """The prompt ends at the first token that is learned or that differs between the answers.

    So it gives the ids of the whole chat with each answer, which encoding them apart would not.
    """
    chats = list(map(_example, encodings))
    start = min(chat.mask.find(LEARNED) for chat in chats)
    if start < 0:
        raise ChatError("An answer has no token to learn.", code="nothing-to-learn")
    start = int(np.flatnonzero(chats[0].ids[:start] != chats[-1].ids[:start]).min(initial=start))
    marks = (LEARNED, REJECTED) if row.kind == "preference" else (LEARNED if row.label else REJECTED,)
    masks = (bytes([mark]) * (len(chat.ids) - start) for mark, chat in zip(marks, chats, strict=True))
    ids = np.concatenate([chats[0].ids[:start], *(chat.ids[start:] for chat in chats)])
    return Example(ids, bytes(start) + b"".join(masks))


def _within_limit(chat: EncodedChat, options: Options) -> EncodedChat:
    limit = options.max_length
    if limit is None or (longest := max([example.length for example in chat.examples])) <= limit:
        return chat
    problem = f"the chat has {longest:,} tokens, and the limit is {limit:,}"
    if options.too_long == "error":
        hint = Hint("Raise it, or pass {option} drop or truncate.", "`too_long`")
        raise Unreadable(f"{problem}.", hint=hint)
    if options.too_long == "drop":
        return EncodedChat((), chat.kind, chat.shape, chat.unused)
    cut = (_truncated(example, limit, options.separator) for example in chat.examples)
    if not (kept := [example for example in cut if _teaches(example)]):
        raise Unreadable(f"{problem}. Truncation leaves nothing to learn.", hint="Raise the limit.")
    before, after = (sum(len(example.ids) for example in each) for each in (chat.examples, kept))
    return replace(chat, examples=tuple(kept), truncated_tokens=before - after)


def _truncated(example: Example, limit: int, separator: int | None) -> Example:
    """Keeps the start. The second answer of a pair gets as much room as the first."""
    if example.length <= limit:
        return example
    ids, mask = example.ids, example.mask
    if LEARNED in mask and REJECTED in mask:
        prompt, second = mask.index(LEARNED), mask.index(REJECTED)
        one, other = slice(min(limit, second)), slice(second, second + max(limit - prompt, 0))
        return Example(np.concatenate([ids[one], ids[other]]), mask[one] + mask[other])
    limit -= separator is not None
    return Example(ids[:limit], mask[:limit]).followed_by(separator)


def _teaches(example: Example) -> bool:
    """Whether anything has a loss, and a pair's answers still differ."""
    marks = np.frombuffer(example.mask, np.uint8)
    return not np.array_equal(example.ids[marks == LEARNED], example.ids[marks == REJECTED])
