"""An encoded chat. This module needs no jinja2, so that `import tokenloom` can name its class."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from tokenloom.compiler import tables
from tokenloom.compiler.post_processors import Run, Span, Window
from tokenloom.encoding import Encoding
from tokenloom.errors import ChatError
from tokenloom.lazy import lazy
from tokenloom.pickling import exported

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
    _find_spans: Callable[[], list[Span]]
    _is_overflow = False

    @lazy
    def assistant_mask(self) -> list[int]:
        """1 for each token that the model must learn to write. Raises ChatError if that cannot be known."""
        spans, mask = self._find_spans(), list[int]()
        for run in self._window.runs:
            mask += [0] * run.length if run.text is None else self._covered(run, spans)
        if not self._is_overflow and 1 not in mask and spans and spans[0][0] < len(self.text):
            kept = sum(run.length for run in self._window.runs if run.text is not None)
            if kept < (total := len(self._texts[0])):
                raise ChatError(
                    f"Truncation to {kept:,} of the chat's {total:,} tokens leaves no answer, so the "
                    "assistant mask has nothing to learn. Allow more tokens, or leave this chat out."
                )
        return mask

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state["fields"]["text"] = self.text
        try:
            state["fields"]["assistant_mask"] = self.assistant_mask
        except ChatError as error:
            state["why_no_mask"] = str(error)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        reason = state.get("why_no_mask", "")

        def refuse() -> list[Span]:
            raise ChatError(reason)

        self._find_spans = refuse

    def _other_window(self, window: Window) -> Encoding:
        other = super()._other_window(window)
        vars(other).update(text=self.text, _find_spans=self._find_spans, _is_overflow=True)
        return other

    def _covered(self, run: Run, spans: list[Span]) -> list[int]:
        """A token counts if it overlaps a span. Offsets are untrimmed, or a space would overlap nothing."""
        program, aligned = self._settings.program, self._texts[0]
        offsets = aligned.offsets(
            run.start, run.stop, (), program.model.vocabulary, tables.marked("white_space")
        )

        def only_strips(index: int, start: int, end: int) -> bool:
            """Whether it is a neighbour's added token, which has swallowed white space of the span."""
            left, right = offsets[index]
            if start <= left and right <= end:
                return False
            token = program.added.tokens.get(aligned.ids(run.start + index, run.start + index + 1)[0])
            strips = token is not None and (token.lstrip or token.rstrip)
            return strips and self.text[max(left, start) : min(right, end)].isspace()

        mask = [0] * run.length
        if offsets:
            left, right = offsets[0][0], offsets[-1][1]
            spans = spans[bisect_right(spans, left, key=_END) : bisect_left(spans, right, key=_START)]
        for start, end in spans:
            first, stop = bisect_right(offsets, start, key=_END), bisect_left(offsets, end, key=_START)
            if first < stop:
                first, stop = first + only_strips(first, start, end), stop - only_strips(stop - 1, start, end)
                mask[first:stop] = [1] * (stop - first)
        return mask
