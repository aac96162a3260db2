"""A conversation that only grows. This module needs no jinja2, so that `Tokenizer` can name its class."""

import copy
import dataclasses
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from tokenloom.chat.replies.reply import Reply
from tokenloom.decoding import Ids
from tokenloom.decoding.ids import as_sequence, checked_ids
from tokenloom.errors import ChatError
from tokenloom.lazy import lazy
from tokenloom.pickling import check_version, exported

if TYPE_CHECKING:
    from tokenloom.chat.turns.closing import Sampled
    from tokenloom.chat.turns.window import Window
    from tokenloom.chat.turns.writer import CoreParts, TurnWriter

_VERSION = 1
_OUT_OF_TURN = "out-of-turn"
_VIEWS = ("ids", "assistant_mask", "message_indices", "messages", "rewrites_history")


@exported
class Conversation:
    """A chat whose ids only grow, so that training sees what was sampled. `Tokenizer.conversation` makes it.

    `add_reply` and `add_messages` take turns. A call that raises changes nothing, and a list that was read
    earlier stays as it was. Threads may read and fork one conversation, but each needs its own to add to.

    Examples:
        >>> tok = tokenloom.load("example")
        >>> template = "{% for m in messages %}{{ m.content }}<end>{% endfor %}"
        >>> chat = tok.conversation([{"role": "user", "content": "Tea?"}], template=template)
        >>> chat.add_reply(tok.encode("Yes.<end>").ids).content
        'Yes.'
        >>> chat.add_messages([{"role": "user", "content": "Milk?"}])
        >>> tok.decode(chat.ids)
        'Tea?<end>Yes.<end>Milk?<end>'
    """

    _tokenizer: object
    _writer: "TurnWriter"
    _window: "Window"
    _prompt_start: int
    """Where the ids begin that the last `add_messages` appended."""
    _ids: list[int]
    _mask: bytearray
    _indices: list[int | None]
    _messages: list[dict[str, Any]]
    _shown: list[dict[str, Any]]
    """Copies of the first messages, which the caller may change."""
    _sampled: "Sampled | None" = None
    _is_shared = False
    """Whether a fork has the same lists."""

    @lazy
    def ids(self) -> list[int]:
        """All ids so far. They end with a generation prompt, or after `add_reply` with the reply."""
        return self._ids.copy()

    @lazy
    def assistant_mask(self) -> list[int]:
        """1 for each id that was given to `add_reply`, and 0 for all others."""
        return list(self._mask)

    @lazy
    def message_indices(self) -> list[int | None]:
        """Each id's message, header included. None for the rest, such as a prompt that has no reply yet."""
        return self._indices.copy()

    @lazy
    def messages(self) -> list[dict[str, Any]]:
        """The messages so far, with each reply as `Reply.to_message` gives it."""
        shown = self._shown
        shown = self._shown = shown + copy.deepcopy(self._messages[len(shown) :])
        return shown.copy()

    @lazy
    def rewrites_history(self) -> bool:
        """Whether the template would write `messages` otherwise, or refuse them. Renders the whole chat."""
        writer, sampled = self._writer, self._sampled
        try:
            whole = writer.decode(writer.encode(self._messages, has_prompt=not sampled).ids)
        except ChatError:
            return True
        own = writer.decode(self._ids)
        if not sampled:
            return own != whole
        # What closes the last turn, or opens the next, may be in either text alone.
        stop = writer.decode(sampled.ids[-1:]) if sampled.has_stopped else ""
        return not whole.startswith(own) and whole.rstrip() != own.removesuffix(stop).rstrip()

    def add_reply(self, ids: Ids) -> Reply:
        """Appends the ids that the model sampled, with the token that stopped it, and parses them.

        Raises:
            ChatError: The last reply has had no message after it.
            DecodeError: An id is no integer, or is negative.
        """
        if self._sampled:
            raise ChatError(
                "The conversation ends with a reply, so it has no prompt for another.",
                code=_OUT_OF_TURN,
                hint="Call add_messages first. For several replies to one prompt, call fork before each.",
            )
        numbers = list(checked_ids(as_sequence(ids), skip_invalid=False))
        sampled = self._writer.read(numbers, self._ids)
        message, index = sampled.reply.to_message(), len(self._messages)
        self._append(numbers, 1, [index] * len(numbers), [message])
        # The generation prompt has become the reply's header.
        at = len(self._ids) - len(numbers)
        while at > self._prompt_start and self._indices[at - 1] is None:
            self._indices[at := at - 1] = index
        self._sampled = sampled
        # The caller may use up the list of calls, which the next turn still needs.
        return dataclasses.replace(sampled.reply, tool_calls=sampled.reply.tool_calls.copy())

    def add_messages(self, messages: Iterable[Any]) -> None:
        """Closes the reply if it was cut off, and appends the messages and the next generation prompt.

        Args:
            messages: All that come before the next reply, such as the result of each tool call.

        Raises:
            ChatError: No reply comes before them, one is the assistant's, or the template refuses them or
                would put them among the earlier ids.
        """
        if not self._sampled:
            raise ChatError(
                "The conversation ends with a generation prompt, so a reply must come next.",
                code=_OUT_OF_TURN,
                hint="Give all the messages between two replies in one call.",
            )
        new = self._writer.copies(messages)
        ids, indices = self._writer.next_turn(self._messages, self._window, self._sampled, new)
        self._window = self._window.after(new, self._writer.template)
        self._prompt_start, self._sampled = len(self._ids), None
        self._append(ids, 0, indices, new)

    def fork(self) -> "Conversation":
        """A copy that goes its own way. The two share their history until one of them grows."""
        other = Conversation()
        self._is_shared = True
        vars(other).update({name: value for name, value in vars(self).copy().items() if name not in _VIEWS})
        other._shown = []
        return other

    __copy__ = fork

    def rerender(self) -> "Conversation":
        """A new conversation of `messages` in the template's own form, ready for a reply. Its mask is all 0.

        After `add_reply`, it ends with that reply as the template writes it, and `add_messages` comes next.
        """
        if not self._sampled:
            return _begin(self._tokenizer, self._writer, self._messages.copy())
        other = _begin(self._tokenizer, self._writer, self._messages[:-1])
        whole = self._writer.encode(self._messages, has_prompt=False)
        indices, last = whole.message_indices, len(self._messages) - 1
        own = [at for at, bit in enumerate(whole.mask_bytes) if bit and indices[at] == last]
        start, end = (own[0], own[-1] + 1) if own else (len(whole), len(whole))
        other._ids, other._indices, other._mask = whole.ids[:end], indices[:end], bytearray(end)
        other._messages = self._messages.copy()
        other._sampled = self._writer.read(whole.ids[start:end], whole.ids[:start])
        return other

    def __repr__(self) -> str:
        return f"<Conversation of {len(self._messages):,} messages and {len(self._ids):,} ids>"

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": _VERSION,
            "tokenizer": self._tokenizer,
            "template": self._writer.template,
            "variables": self._writer.variables,
            "ids": self._ids,
            "assistant_mask": bytes(self._mask),
            "message_indices": self._indices,
            "messages": self._messages,
            "prompt_start": self._prompt_start,
            "reply_length": len(self._sampled.ids) if self._sampled else None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        from tokenloom.chat.turns.writer import turn_writer

        check_version(state, _VERSION, "Conversation")
        writer = turn_writer(state["tokenizer"]._core, state["template"], state["variables"])
        ids = state["ids"]
        self._start(state["tokenizer"], writer, state["messages"], ids, state["message_indices"])
        self._mask, self._prompt_start = bytearray(state["assistant_mask"]), state["prompt_start"]
        # Forks that were pickled together still have the same lists.
        self._is_shared = True
        if (length := state["reply_length"]) is not None:
            self._sampled = writer.read(ids[len(ids) - length :], ids[: len(ids) - length])

    def _start(
        self,
        tokenizer: object,
        writer: "TurnWriter",
        messages: list[dict[str, Any]],
        ids: list[int],
        indices: list[int | None],
    ) -> None:
        self._tokenizer, self._writer, self._window = tokenizer, writer, writer.window_of(messages)
        self._ids, self._mask, self._indices = ids, bytearray(len(ids)), indices
        self._messages, self._shown, self._prompt_start = messages, [], 0

    def _append(
        self, ids: list[int], bit: int, indices: list[int | None], messages: list[dict[str, Any]]
    ) -> None:
        if self._is_shared:
            self._ids, self._mask = self._ids.copy(), self._mask.copy()
            self._indices, self._messages = self._indices.copy(), self._messages.copy()
            self._is_shared = False
        self._ids += ids
        self._mask += bytes([bit]) * len(ids)
        self._indices += indices
        self._messages += messages
        for name in _VIEWS:
            vars(self).pop(name, None)


def start_conversation(
    tokenizer: object,
    core: "CoreParts",
    messages: Iterable[Any],
    template: str | None,
    variables: Mapping[str, Any],
) -> Conversation:
    """`tokenizer` is what a pickle stores in place of its `core`."""
    from tokenloom.chat.turns.writer import turn_writer

    writer = turn_writer(core, template, variables)
    return _begin(tokenizer, writer, writer.copies(messages))


def _begin(tokenizer: object, writer: "TurnWriter", messages: list[dict[str, Any]]) -> Conversation:
    chat, encoding = Conversation(), writer.encode(messages)
    chat._start(tokenizer, writer, messages, encoding.ids, encoding.message_indices)
    return chat
