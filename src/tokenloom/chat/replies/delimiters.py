"""The phrases that take a reader from one part of a reply to the next."""

import re
from typing import Literal, NamedTuple

from tokenloom.chat.replies.grammar import CallFormat, Grammar
from tokenloom.chat.replies.marked_text import (
    OBJECT,
    Phrase,
    any_of,
    has_marker,
    is_marker,
    phrase_of,
    start_of_any,
)

Action = Literal["end", "skip", "reasoning", "content", "close", "call", "next call"]


class Delimiters(NamedTuple):
    """What the reader looks for in one state."""

    actions: dict[Phrase, Action]
    whole: re.Pattern[str]
    partial: re.Pattern[str]

    @classmethod
    def of(cls, *groups: tuple[Action, tuple[Phrase, ...]]) -> "Delimiters":
        """A phrase that is in several groups has the action of the last."""
        actions = {phrase: action for action, phrases in groups for phrase in phrases if phrase}
        return cls(actions, any_of(*actions), start_of_any(*actions))

    def search(self, text: str, at: int, is_final: bool) -> tuple[re.Match[str] | None, int]:
        """The next delimiter if it is certain, and the end of the text that is certainly before one."""
        found = self.whole.search(text, at)
        stop = found.start() if found else len(text)
        if not is_final and (partial := self.partial.search(text, at)) and partial.start() <= stop:
            return None, partial.start()
        return found, stop

    def action_of(self, text: str) -> Action:
        return next(action for phrase, action in self.actions.items() if any_of(phrase).fullmatch(text))


def delimiters_of(grammar: Grammar) -> dict[str, Delimiters]:
    """By state. A reply is `between` its parts at first, and `after call` is between them too."""
    reasoning, calls = grammar.reasoning, grammar.calls
    opener, closer = ((reasoning.opener,), (reasoning.closer,)) if reasoning else ((), ())
    first, later, list_closer, in_content = [tuple[Phrase, ...]()] * 4
    if calls and not calls.header_end:
        first = (_trigger(calls, calls.list_opener + calls.opener),)
        later = (_trigger(calls, calls.opener), _trigger(calls, calls.separator + calls.opener))
        list_closer = tuple(calls.list_closer[: at + 1] for at in range(len(calls.list_closer)))
        if calls.after_content is not None:
            in_content = (_trigger(calls, calls.after_content, is_in_text=True),)
    ends: tuple[Action, tuple[Phrase, ...]] = ("end", grammar.ends)
    between: list[tuple[Action, tuple[Phrase, ...]]] = [
        ("skip", grammar.fillers + grammar.content_closers),
        ("close", closer),
        ("content", grammar.content_openers),
        ("reasoning", opener),
        ("next call", tuple(phrase for phrase in later if has_marker(phrase[:1]))),
        ("call", first + in_content),
        ends,
    ]
    return {
        "between": Delimiters.of(*between),
        "after call": Delimiters.of(*between, ("next call", later), ("close", list_closer)),
        "content": Delimiters.of(("close", grammar.content_closers), ("call", in_content), ends),
        "reasoning": Delimiters.of(ends, ("close", closer)),
        "undecided": Delimiters.of(ends, ("call", tuple(filter(has_marker, first))), ("close", closer)),
        # The template's own form of a reply without reasoning may lack the closer.
        "opened": Delimiters.of(("reasoning", opener), ("call", tuple(filter(has_marker, first)))),
    }


def _trigger(format: CallFormat, opener: Phrase, *, is_in_text: bool = False) -> Phrase:
    """As much of a call's start as shows that one is meant."""
    if opener and is_marker(opener[0]):
        return opener[:1]
    if format.body[0] != OBJECT or has_marker(opener) or not format.envelope:
        return opener
    return (*opener, "{", *(phrase_of(f'"{format.envelope.name}"') if is_in_text else ()))
