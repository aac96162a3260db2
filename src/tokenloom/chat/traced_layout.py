"""The layout of a chat, read from the trace of its rendering."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import itemgetter

from tokenloom.chat import mask
from tokenloom.chat.fitting import Attempt
from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.jinja.sandbox import Rendering
from tokenloom.chat.jinja.traced import Run
from tokenloom.chat.layout import MessageSpan, merged, paired
from tokenloom.chat.turn_markers import MARKER, turn_markers_of
from tokenloom.errors import ChatError
from tokenloom.lazy import lazy


class TracedLayout:
    """A `Layout`. Its text is that of the rendering, or the start of it if the last message is continued."""

    def __init__(
        self,
        chat: TemplateInput,
        rendering: Rendering,
        has_prompt: bool,
        text: str,
        dropped_reasoning: Sequence[int],
        rejected: Sequence[Attempt],
    ) -> None:
        self.chat, self.rendering, self.has_prompt = chat, rendering, has_prompt
        self.text, self.dropped_reasoning = text, dropped_reasoning
        self.rejected = rejected

    def answers(self) -> list[MessageSpan]:
        if isinstance(self._answers, str):
            raise ChatError(self._answers)
        return self._answers

    def messages(self) -> list[MessageSpan]:
        return self._messages

    def bodies(self) -> list[MessageSpan]:
        starts: dict[int, int] = {}
        for run in self.rendering.runs:
            if (turn := _speaker(run)) is not None:
                starts.setdefault(self.chat.message_of[turn], run.start)
        return [
            MessageSpan(max(start, starts[message]), start + len(self.text[start:end].rstrip()), message)
            for start, end, message in self._messages
            if starts.get(message, end) < end
        ]

    @lazy
    def _answers(self) -> list[MessageSpan] | str:
        """The windows of a truncated chat share one search, and its failure too."""
        try:
            return mask.assistant_spans(self.chat, self.rendering, self.has_prompt)
        except ChatError as error:
            return str(error)

    @lazy
    def _messages(self) -> list[MessageSpan]:
        text, bos = self.rendering.text, self.chat.settings.get("bos_token")
        first, last = len(bos) if isinstance(bos, str) and text.startswith(bos) else 0, len(text)
        if self.has_prompt and (markers := turn_markers_of(self.chat)):
            last = len(text.removesuffix(markers.header.prompt))
        # The token that stops the model belongs to its answer, even if the next turn writes it.
        answer_ends: dict[int, int] = {}
        with suppress(ChatError):
            answer_ends = {message: end for _, end, message in self.answers()}
        pieces = ((start, end, self.chat.message_of[turn]) for start, end, turn in self._turns())
        spans = []
        for message, group in itertools.groupby(pieces, itemgetter(2)):
            for start, end in paired(merged(piece[:2] for piece in group)):
                if MARKER.fullmatch(text[end : answer_ends.get(message, 0)].strip()):
                    end = answer_ends[message]
                if (start := max(start, first)) < (end := min(end, last)):
                    spans.append(MessageSpan(start, first := end, message))
        return spans

    def _turns(self) -> Iterator[tuple[int, int, int]]:
        """The template's text goes to the turn that it was at, or outside its loop to the text beside it."""
        text = self.rendering.text
        for index, turn in enumerate(self.rendering.output.turns):
            runs = self.rendering.output.group(index)
            if turn is not None:
                yield from (
                    (run.start, run.end, turn if (own := _speaker(run)) is None else own) for run in runs
                )
                continue
            spoken = [(run, speaker) for run in runs if (speaker := _speaker(run)) is not None]
            start = runs[0].start
            for (run, speaker), (following, other) in itertools.pairwise(spoken):
                if speaker != other:
                    closer = MARKER.search(text, run.end, following.start)
                    yield start, (start := closer.end() if closer else run.end), speaker
            if spoken:
                yield start, runs[-1].end, spoken[-1][1]


def _speaker(run: Run) -> int | None:
    return run.source.turn if run.source.kind == "text" else None
