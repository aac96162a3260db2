"""Finds how much of the template's end of a turn the model has written itself."""

from collections.abc import Callable
from typing import NamedTuple

from tokenloom.chat.jinja.alignment import common_length
from tokenloom.chat.replies.reply import Reply
from tokenloom.chat.stop_tokens import Endings


class Sampled(NamedTuple):
    """A reply that waits for the next messages."""

    reply: Reply
    ids: list[int]
    has_stopped: bool
    """Whether the model ended it, by the template's token or by another that stops generation."""
    reasoning_closer: str
    """What closes the reasoning, if the reply was cut off inside it."""


class Closing(NamedTuple):
    """The template's text from the last words of a reply to the first of the next message."""

    text: str
    tokens: list[str]
    is_call: bool
    start: int
    """Of the token that closes the turn, or else where the turn ends."""
    end: int
    """Of that token. It equals `start` if there is none."""
    trims: bool
    """Whether the template drops white space at the end of an answer."""

    def written(self, sampled: Sampled, last_token: str | None, decode: Callable[[list[int]], str]) -> int:
        """The length of the part that the sampled ids stand for. `last_token` is their last, if added."""
        text = self.text
        if last_token in self.tokens and (sampled.has_stopped or last_token == text[self.start : self.end]):
            return text.index(last_token) + len(last_token)
        own = decode(sampled.ids)
        if sampled.has_stopped:
            # The closing may be ordinary text, or be followed by white space or by EOS.
            own = own.removesuffix(last_token or "")
            if found := self._through_token(own, self.start if last_token else 0, len(text)):
                return found
            if self.start < self.end:
                # A model may have several tokens that end a turn, of which the template writes one.
                return self.end
        if self.is_call:
            return self._after_call(own, sampled.reply)
        if sampled.reasoning_closer:
            return 0
        words = sampled.reply.to_message()["content"]
        words = words.rstrip() if self.trims else words
        beyond = own.rpartition(words)[2] if words else own
        most = self.start if self.start < self.end else len(text)
        overlap = max(end for end in range(most + 1) if beyond.endswith(text[:end]))
        return max(overlap, self._through_token(own, 0, self.start))

    def _after_call(self, own: str, reply: Reply) -> int:
        """A call may be whole while what closes the list of calls is missing."""
        last = reply.tool_calls[-1]
        if last.error:
            return self.start
        # The stand-in's last argument is a string, and the reply's may not be.
        quotes = len(self.text) - len(self.text.lstrip("\"'"))
        ends = (end for end in range(self.start, quotes, -1) if own.endswith(self.text[quotes:end]))
        return self._through_token(own, 0, self.start) or next(ends, self.start)

    def _through_token(self, own: str, start: int, end: int) -> int:
        """Where `own` ends in the text, if it ends with a token of this range and some of what follows it."""
        for token in self.tokens:
            if start <= (at := self.text.index(token)) < end and token in own:
                after, expected = own.rpartition(token)[2], self.text[at + len(token) : end]
                if after.isspace() or expected.startswith(after):
                    return at + len(token) + common_length(after, expected)
        return 0


def closer_in(text: str, tokens: list[str], is_call: bool, endings: Endings) -> tuple[int, int] | None:
    """The `start` and `end` of a `Closing`. None if the way the template ends a chat does not show them."""
    ending = (endings.call if is_call else None) or endings.answer
    if ending and ending.token in tokens and not ending.opens_next:
        return text.index(ending.token), text.index(ending.token) + len(ending.token)
    if ending is None or (is_call and not endings.call):
        return None
    shared = common_length(ending.text, text)
    if ending.token is None or ending.opens_next:
        return (shared, shared) if is_call else (0, 0)
    # The last turn of a chat may have a closing token of its own, and another in its place later.
    spans = ((text.index(token), text.index(token) + len(token)) for token in tokens)
    return next(((start, end) for start, end in spans if start <= shared < end), None)
