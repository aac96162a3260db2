"""Which tokens end a turn or a tool call, learned by rendering a few tiny chats."""

import contextlib
from collections.abc import Collection, Iterable
from itertools import takewhile
from typing import NamedTuple

from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.jinja.alignment import common_length
from tokenloom.chat.tiny_chats import Message, in_each_form, said, with_call
from tokenloom.errors import ChatError
from tokenloom.spec.config import Config

_QUESTION, _ANSWER, _REPLY, _ARGUMENT = "Which tea?", "Oolong tea.", "How hot?", "ninety"
_PARAMETERS = {"type": "object", "properties": {"heat": {"type": "string", "description": "In degrees."}}}
_FUNCTION = {"name": "boil", "description": "Tea.", "parameters": _PARAMETERS | {"required": ["heat"]}}


class Ending(NamedTuple):
    """How one of the assistant's turns ends."""

    token: str | None
    """Where generation should stop. None if no token follows the turn."""
    reached: tuple[str, ...]
    """All the tokens that a model writes at the end of the turn. Stopping at any of them ends it."""
    opens_next: bool
    """The turn has no closing token, so `token` is the first of the next message."""
    is_closed_when_last: bool
    messages: list[Message]
    """A chat that ends with the turn."""
    tools: list[Message] | None
    text: str
    """What that chat has after the turn's own words."""


class Endings(NamedTuple):
    """Each is None where the template does not render such a turn."""

    question: str | None = None
    """The first token after a user's message, in a chat that ends with it."""
    answer: Ending | None = None
    call: Ending | None = None

    @property
    def stop_tokens(self) -> list[str]:
        """What ends an answer or a tool call."""
        return list(dict.fromkeys(one.token for one in (self.answer, self.call) if one and one.token))


def endings(config: Config, tokens: Collection[str]) -> Endings:
    """Of the templates that transformers would choose. `tokens` are those that could end a turn."""
    templates = config.chat_templates
    default = templates.get("default") or next(iter(templates.values()), None)
    if default is None:
        return Endings()
    tools = [{"type": "function", "function": _FUNCTION}]
    plain = _Probe(default, config, tokens, None)
    with_tools = _Probe(templates.get("tool_use", default), config, tokens, tools)
    # A template may insist on tools.
    for probe in (plain, with_tools):
        if answer := probe.answer():
            after_question = probe.render(answer.messages[:-1]).partition(_QUESTION)[2]
            return Endings(
                next(iter(tokens_in(after_question, tokens)), None), answer, with_tools.call(answer)
            )
    return Endings()


def tokens_in(text: str, tokens: Collection[str]) -> list[str]:
    """Those that the text spells, other than white space, by where each first stands."""
    found = [token for token in tokens if token in text and token.strip()]
    return sorted(found, key=lambda token: (text.index(token), -len(token)))


class _Turn(NamedTuple):
    """The text around a turn's own words."""

    messages: list[Message]
    before: str
    last: str
    """What follows when the chat ends there."""
    onward: str
    """What follows up to the reply, when it goes on."""

    def closers(self, own: list[str]) -> list[str]:
        """Some templates add EOS after the last turn's own closing token, where no model would write it."""
        shared = self.last[: common_length(self.last, self.onward or self.last)]
        return [token for token in own if token in shared] or own[:1]


class _Probe(NamedTuple):
    template: str
    config: Config
    tokens: Collection[str]
    tools: list[Message] | None

    def render(self, messages: list[Message]) -> str:
        settings = {**self.config.special_tokens, "tools": self.tools, "documents": None}
        with contextlib.suppress(ChatError):
            return TemplateInput(self.template, messages, settings).render(False).text
        return ""

    def answer(self) -> Ending | None:
        chats = in_each_form([said("user", _QUESTION), said("assistant", _ANSWER), said("user", _REPLY)])
        if (turn := self._turn(chats, _ANSWER)) is None:
            return None
        opening, _, header = turn.before.partition(_QUESTION)
        # The first token after a question may close it. A later one opens the answer, and ends nothing.
        after_question, *openers = tokens_in(header, self.tokens) or [""]
        own = list(takewhile(lambda token: token not in openers, tokens_in(turn.last, self.tokens)))
        if own or not (following := tokens_in(turn.onward, self.tokens)):
            return self._ending(turn, turn.closers(own), opens_next=False, is_closed=bool(own))
        first = following[0]
        heads_question = opening.endswith(turn.onward[turn.onward.index(first) :])
        closes_question = first == after_question and bool(openers)
        return self._ending(turn, [first], opens_next=heads_question and not closes_question, is_closed=False)

    def call(self, answer: Ending) -> Ending | None:
        chats = with_call(_QUESTION, "boil", {"heat": _ARGUMENT}, _REPLY)
        if (turn := self._turn(chats, _ARGUMENT)) is None:
            return None
        own = tokens_in(turn.last, self.tokens)
        following = [token for token in tokens_in(turn.onward, self.tokens) if token not in own]
        # After the call's own tokens comes whatever ends any turn.
        written = own if answer.is_closed_when_last else own + following
        more = following[:1] if answer.opens_next else [token for token in answer.reached if token in written]
        return self._ending(turn, turn.closers(own) + more, opens_next=answer.opens_next, is_closed=bool(own))

    def _turn(self, chats: Iterable[list[Message]], words: str) -> _Turn | None:
        """Of the first chat in which the template writes the words."""
        for messages in chats:
            before, found, last = self.render(messages[:-1]).rpartition(words)
            if found:
                onward = self.render(messages).partition(words)[2].partition(_REPLY)[0]
                return _Turn(messages[:-1], before, last, onward)
        return None

    def _ending(self, turn: _Turn, reached: list[str], *, opens_next: bool, is_closed: bool) -> Ending:
        token = reached[-1] if reached else None
        return Ending(token, tuple(reached), opens_next, is_closed, turn.messages, self.tools, turn.last)
