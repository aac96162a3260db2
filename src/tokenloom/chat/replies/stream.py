"""Parsing a reply one id at a time. This module needs no jinja2, so that `import tokenloom` can name it."""

import json
from typing import TYPE_CHECKING, Any, SupportsIndex

from tokenloom.chat.replies.reply import Reply, ToolCall
from tokenloom.decoding import Ids
from tokenloom.decoding.ids import checked_id
from tokenloom.errors import ChatError
from tokenloom.pickling import exported

if TYPE_CHECKING:
    from tokenloom.chat.replies.parser import ReplyParser


@exported
class ReplyStream:
    """Turns ids into the deltas of an OpenAI-style server. Made by `Tokenizer.reply_stream`.

    A delta is a dict with those of `reasoning_content`, `content` and `tool_calls` that have something new.
    The deltas of `step` and a final `flush` add up to what `parse_reply` gives. A call comes whole, in one
    delta. One that cannot be read has an `error`, and its raw text in the place of the arguments.

    Examples:
        >>> tok = tokenloom.load("example")
        >>> stream = tok.reply_stream(template="{% for m in messages %}{{ m.content }}<end>{% endfor %}")
        >>> [stream.step(id) for id in tok.encode("Hello world").ids], stream.flush()
        ([{'content': 'Hello'}, {'content': ' world'}], {})
    """

    def __init__(self, parser: "ReplyParser", prompt: Ids | None) -> None:
        self._reader, self._detokenizer = parser.begin(prompt)
        self._sent = 0, 0, 0
        self._position = 0
        self._is_flushed = False

    @property
    def reply(self) -> Reply:
        """What the deltas so far add up to."""
        return self._reader.reply()

    def step(self, id: SupportsIndex) -> dict[str, Any]:
        """What this id adds. It is empty while a character, a marker or a call is unfinished."""
        if self._is_flushed:
            raise ChatError("This stream was flushed, which ends its reply.", hint="Make one for each reply.")
        ids = [checked_id(id, self._position)]
        self._position += 1
        return self._delta(ids)

    def flush(self) -> dict[str, Any]:
        """Ends the reply, and gives what was held back."""
        self._is_flushed = True
        return self._delta([])

    def _delta(self, ids: list[int]) -> dict[str, Any]:
        reader, (thoughts, texts, calls) = self._reader, self._sent
        reader.feed(self._detokenizer.text_of(ids, is_final=self._is_flushed), is_final=self._is_flushed)
        self._sent = len(reader.reasoning), len(reader.content), len(reader.calls)
        delta = {
            "reasoning_content": "".join(reader.reasoning[thoughts:]),
            "content": "".join(reader.content[texts:]),
            "tool_calls": [_call_delta(*pair) for pair in enumerate(reader.calls[calls:], calls)],
        }
        return {key: value for key, value in delta.items() if value}


def _call_delta(index: int, call: ToolCall) -> dict[str, Any]:
    arguments = call.raw if call.error else json.dumps(call.arguments, ensure_ascii=False)
    function = {"name": call.name, "arguments": arguments}
    delta = {"index": index, "id": call.id or f"call_{index}", "type": "function", "function": function}
    return delta | ({"error": call.error} if call.error else {})
