"""An encoded chat."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from operator import itemgetter
from typing import Any

from tokenloom import _kernel
from tokenloom.chat.layout import Layout, learned_edges, paired
from tokenloom.chat.selection import Selection
from tokenloom.compiler import tables
from tokenloom.compiler.post_processors import Run, Span, Window
from tokenloom.encoding import Encoding
from tokenloom.errors import ChatError
from tokenloom.lazy import lazy
from tokenloom.pickling import exported

NOTHING_TO_LEARN = "nothing-to-learn"
"""The code of the error for a chat that has no token to train on."""

_IGNORED_LABEL = -100
_START, _END = itemgetter(0), itemgetter(1)


@exported
class ChatEncoding(Encoding):
    """An `Encoding` of a chat, with its text and the mask to train on. `Tokenizer.encode_chat` makes it.

    Examples:
        >>> template = "{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %}"
        >>> chat = [{"role": "user", "content": "Tea?"}]
        >>> tokenloom.load("example").encode_chat(chat, template=template).text
        'user: Tea?'
    """

    text: str
    """The rendered chat, into which the offsets point."""
    dropped_reasoning: Sequence[int] = ()
    """The indices of the messages whose reasoning the template has left out."""
    _layout: Layout
    _selection: Selection
    _edges: memoryview | None = None
    """The untrimmed offsets, if the tokens are those of the whole text and their lengths give them."""
    _is_overflow = False
    _why_no_mask: tuple[str, str | None] | None = None

    @lazy
    def assistant_mask(self) -> list[int]:
        """1 for each token that the model must learn to write. Raises ChatError if that cannot be known."""
        return list(self.mask_bytes)

    @lazy
    def mask_bytes(self) -> bytes:
        """`assistant_mask` with one byte for each token, for `numpy.frombuffer`."""
        if self._why_no_mask:
            raise ChatError(self._why_no_mask[0], code=self._why_no_mask[1])
        if self._edges is not None:
            return _kernel.overlap_mask(self._edges, self._learned)
        spans, mask = paired(self._learned), bytearray(len(self))
        for _, first, stop in self._tokens_of(spans):
            mask[first:stop] = b"\1" * (stop - first)
        if not self._is_overflow and 1 not in mask and spans and spans[0][0] < len(self.text):
            kept = sum(run.length for run in self._window.runs if run.text is not None)
            if kept < (total := len(self._texts[0])):
                raise ChatError(
                    f"Truncation to {kept:,} of the chat's {total:,} tokens leaves no answer, so the "
                    "assistant mask has nothing to learn. Allow more tokens, or leave this chat out.",
                    code=NOTHING_TO_LEARN,
                )
        return bytes(mask)

    @lazy
    def labels(self) -> list[int]:
        """The ids, with -100 outside `assistant_mask`. They are not shifted: the model does that."""
        return [id if bit else _IGNORED_LABEL for id, bit in zip(self.ids, self.mask_bytes, strict=True)]

    @lazy
    def message_indices(self) -> list[int | None]:
        """Each token's message, header included. None for the rest, such as BOS, a prompt or padding."""
        if "_layout" not in vars(self):
            raise ChatError("This chat was pickled without message_indices. Encode it again.")
        indices: list[int | None] = [None] * len(self)
        layers = [self._layout.messages()]
        with suppress(ChatError):
            # A token that reaches into an answer is in the mask, so it must be the answer's.
            layers.append(self._layout.answers())
        for spans in layers:
            for at, first, stop in self._tokens_of([span[:2] for span in spans]):
                indices[first:stop] = [spans[at].message] * (stop - first)
        return indices

    @lazy
    def _learned(self) -> list[int]:
        return learned_edges(self._layout, self._selection)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state["fields"].update(text=self.text, dropped_reasoning=self.dropped_reasoning)
        with suppress(ChatError):
            state["fields"]["message_indices"] = self.message_indices
        try:
            state["fields"]["assistant_mask"] = self.assistant_mask
        except ChatError as error:
            state.update(why_no_mask=str(error), code=error.code)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "why_no_mask" in state:
            self._why_no_mask = state["why_no_mask"], state.get("code")
        else:
            vars(self)["mask_bytes"] = bytes(self.assistant_mask)

    def _other_window(self, window: Window) -> Encoding:
        other = super()._other_window(window)
        shared = ("text", "dropped_reasoning", "_layout", "_selection")
        vars(other).update({name: getattr(self, name) for name in shared}, _is_overflow=True)
        return other

    def _tokens_of(self, spans: list[Span]) -> Iterator[tuple[int, int, int]]:
        """The index of each span that has tokens in this window, the first of them and the one after them."""
        if self._edges is not None:
            yield from _overlapping(self._edges[::2], self._edges[1::2], spans)
            return
        before = 0
        for run in self._window.runs:
            if run.text is not None and run.length:
                for at, first, stop in self._tokens_in_run(run, spans):
                    yield at, before + first, before + stop
            before += run.length

    def _tokens_in_run(self, run: Run, spans: list[Span]) -> Iterator[tuple[int, int, int]]:
        program, aligned = self._settings.program, self._texts[0]
        untrimmed = (), program.model.vocabulary, tables.marked("white_space")
        offsets = aligned.offsets(run.start, run.stop, *untrimmed)

        def only_strips(index: int, start: int, end: int) -> bool:
            """Whether it is a neighbour's added token, which has swallowed white space of the span."""
            left, right = offsets[index]
            if start <= left and right <= end:
                return False
            token = program.added.tokens.get(aligned.ids(run.start + index, run.start + index + 1)[0])
            strips = token is not None and (token.lstrip or token.rstrip)
            return strips and self.text[max(left, start) : min(right, end)].isspace()

        starts, ends = zip(*offsets, strict=True)
        for at, first, stop in _overlapping(starts, ends, spans):
            start, end = spans[at]
            first, stop = first + only_strips(first, start, end), stop - only_strips(stop - 1, start, end)
            yield at, first, max(first, stop)


def _overlapping(
    starts: Sequence[int], ends: Sequence[int], spans: list[Span]
) -> Iterator[tuple[int, int, int]]:
    """A token counts if it overlaps a span. Offsets are untrimmed, or a space would overlap nothing."""
    for at in range(bisect_right(spans, starts[0], key=_END), bisect_left(spans, ends[-1], key=_START)):
        start, end = spans[at]
        if (first := bisect_right(ends, start)) < (stop := bisect_left(starts, end, first)):
            yield at, first, stop


def chat_encoding(attributes: dict[str, Any], layout: Layout, selection: Selection) -> ChatEncoding:
    """Adds to the attributes of the encoding of a layout's text what makes it a chat's."""
    chat = ChatEncoding()
    chat.__dict__, chat._layout, chat._selection = attributes, layout, selection
    chat.text, chat.dropped_reasoning = layout.text, list(layout.dropped_reasoning)
    return chat


def unlearned_reasoning(encoding: ChatEncoding) -> set[int]:
    """The messages that are trained on, but without their reasoning."""
    return set(encoding.dropped_reasoning).difference(encoding._selection.excluded)


def is_excluded(encoding: ChatEncoding, message: int) -> bool:
    """Whether its weight or `train_on` keeps the message out of the mask."""
    return message in encoding._selection.excluded


def without(encoding: ChatEncoding, messages: Set[int]) -> ChatEncoding:
    """A copy whose mask leaves these messages out."""
    is_all, excluded, added = encoding._selection
    other = chat_encoding(
        dict(vars(encoding)), encoding._layout, Selection(is_all, excluded | messages, added - messages)
    )
    for name in ("_learned", "mask_bytes", "assistant_mask", "labels", "overflowing"):
        vars(other).pop(name, None)
    return other
