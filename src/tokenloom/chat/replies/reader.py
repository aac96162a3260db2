"""Reads marked text as it comes. What it has decided never depends on where the text was cut into pieces."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from tokenloom.chat.replies.calls import CallReader
from tokenloom.chat.replies.delimiters import Action, Delimiters
from tokenloom.chat.replies.grammar import CallFormat, Grammar, Padding
from tokenloom.chat.replies.marked_text import (
    MARKS,
    OBJECT,
    Marks,
    any_of,
    has_marker,
    source_of,
)
from tokenloom.chat.replies.reply import Reply, ToolCall
from tokenloom.chat.replies.values import Cursor, MalformedError, UnfinishedError

_SPACE = re.compile(r"\s*")
_MARK = re.compile(f"[{MARKS}]")
# A call is read again when more text has come, and so is the text after one that has failed. Each of the two
# may cost so many times the reply's length, which keeps time linear.
_RETRIES, _FREE_CHARS = 8, 4096


class Rules(NamedTuple):
    """All that a reader needs to know of a template and a tokenizer."""

    grammar: Grammar
    marks: Marks
    delimiters: dict[str, Delimiters]


class Reader:
    """Collects the content, the reasoning and the calls of one reply."""

    def __init__(
        self, rules: Rules, schemas: Mapping[str, Any], prompt: str, *, is_assumed: bool = False
    ) -> None:
        """`schemas` has each tool's parameters. `prompt` ends the text before the reply, or is assumed to."""
        self._grammar, self._marks, self._delimiters = rules
        self._schemas = schemas
        self.content: list[str] = []
        self.reasoning: list[str] = []
        self.calls: list[ToolCall] = []
        self.finished = False
        self.is_in_reasoning = False
        self._state = "between"
        self._text, self._at = "", 0
        self._all: list[str] = []
        self._pieces: list[str] = []
        """Text that has come, and is not in `_text` yet."""
        self._space: list[str] = []
        """White space that is held until it is known to be the model's and not the template's."""
        self._padding: Padding | None = self._grammar.padding["start"]
        """To take off the start of the next text. None once that has begun."""
        self._is_final = self._is_next_call = False
        self._length = self._retried = self._rewound = self._consumed = 0
        self._follow(prompt)
        reasoning = self._grammar.reasoning
        is_open = is_assumed and reasoning and self.is_in_reasoning and not reasoning.is_always_closed
        self._undecided = "" if is_open else None
        """The text to search on, while it is unknown whether the reply began in reasoning."""

    def feed(self, text: str, *, is_final: bool = False) -> None:
        self._pieces.append(text)
        self._all.append(text)
        self._length += len(text)
        if self._undecided is not None and not self._decide(self._undecided + text, is_final):
            return
        if self._state == "call" and not is_final:
            # Half of the allowance is kept for pieces that may close the call.
            allowance = _RETRIES * self._length + _FREE_CHARS
            cost = self._retried + self._length - self._consumed - self._at
            if cost > (allowance if self._may_close_call(text) else allowance // 2):
                return
            self._retried = cost
        self._consumed += self._at
        self._text, self._at = self._text[self._at :] + "".join(self._pieces), 0
        self._pieces.clear()
        self._is_final = is_final
        steps: dict[str, Callable[[], bool]] = {
            "content": self._in_text,
            "reasoning": self._in_text,
            "call": self._in_call,
        }
        while self._at < len(self._text) and steps.get(self._state, self._between)():
            pass
        if is_final:
            self._end_text(Padding())

    def reply(self) -> Reply:
        """Of the text so far."""
        format, thought, inline = self._grammar.reasoning, "".join(self.reasoning), ""
        if thought and format and format.inline_opener is not None:
            text = "".join(self._all)
            closer = re.search(rf"{source_of(format.closer)}\n*", text)
            inline = self._marks.spell(text[: closer.end()]) if closer else thought
            if not any_of(format.opener).match(text.lstrip()):
                inline = format.inline_opener + inline
        place = format.field if format else ""
        return Reply("".join(self.content), thought or None, list(self.calls), self.finished, place, inline)

    def _follow(self, prompt: str) -> None:
        """Takes up the state in which the prompt leaves the reply."""
        grammar = self._grammar
        *earlier, own = any_of(grammar.header[-2:]).split(prompt) if grammar.header else [prompt]
        if reasoning := grammar.reasoning:
            *closed, rest = any_of(reasoning.closer).split(own)
            *opened, rest = any_of(reasoning.opener).split(rest)
            if opened and (earlier or not rest.strip()):
                self._act("reasoning")
                self._state = "reasoning" if rest.strip() else "opened"
            elif closed:
                self._padding = grammar.padding["after reasoning"]
        if self._padding:
            written = prompt[len(prompt.rstrip()) :]
            space, trims, longer = self._padding
            self._padding = Padding(space.removeprefix(written), trims, longer.removeprefix(written))

    def _decide(self, text: str, is_final: bool) -> bool:
        """Some templates open reasoning in the prompt, but write answers without it. The ids tell which."""
        delimiters = self._delimiters["undecided"]
        found, stop = delimiters.search(text, 0, is_final)
        if not found and not is_final:
            self._undecided = text[stop:]
            return False
        self._undecided = None
        if found and delimiters.action_of(found[0]) != "close":
            self._state, self._padding, self.is_in_reasoning = (
                "between",
                self._grammar.padding["start"],
                False,
            )
        return True

    def _between(self) -> bool:
        text, delimiters = self._text, self._delimiters[self._state]
        space = _SPACE.match(text, self._at)
        assert space
        self._space.append(space[0])
        at = self._at = space.end()
        if at == len(text) or (not self._is_final and delimiters.partial.match(text, at)):
            return False
        calls = self._grammar.calls
        if found := delimiters.whole.match(text, at):
            self._space.clear()
            self._take(delimiters.action_of(found[0]), found)
        elif self._state == "opened":
            self._state = "reasoning"
        elif calls and self._may_be_unmarked_call(calls):
            self._act("next call" if self._state == "after call" else "call")
        else:
            self._state = "content"
        return True

    def _may_be_unmarked_call(self, format: CallFormat) -> bool:
        opener = format.opener if self._state == "after call" else format.list_opener + format.opener
        is_after_mark = not has_marker(opener) and _MARK.match(self._text, self._at)
        return bool(format.header_end or is_after_mark or (not opener and format.body[0] != OBJECT))

    def _in_text(self) -> bool:
        delimiters = self._delimiters[self._state]
        found, stop = delimiters.search(self._text, self._at, self._is_final)
        self._write(stop)
        if not found:
            return False
        action = delimiters.action_of(found[0])
        if self._grammar.reasoning and self._state == "reasoning":
            self._end_text(self._grammar.reasoning.padding[1])
        elif action != "call":
            self._end_text(self._grammar.padding["end"])
        self._take(action, found)
        return True

    def _take(self, action: Action, found: re.Match[str]) -> None:
        if action not in ("call", "next call"):
            self._at = found.end()
        self._act(action)

    def _act(self, action: Action) -> None:
        grammar = self._grammar
        if action in ("call", "next call"):
            self._state = "call"
            self._is_next_call = action == "next call"
        elif action == "reasoning" and grammar.reasoning:
            self._state, self._padding = "reasoning", grammar.reasoning.padding[0]
            self.is_in_reasoning, self.finished = True, False
        elif action == "content":
            self._state, self._padding, self.finished = "content", grammar.padding["start"], False
        elif action != "skip":
            self._state, self._padding = "between", grammar.padding["after reasoning"]
            self.finished = action == "end"
            self.is_in_reasoning &= self.finished

    def _write(self, stop: int) -> None:
        """Adds the text up to there to the content or reasoning, but holds back white space at its end."""
        text, self._at = self._text[self._at : stop], stop
        if words := text.rstrip():
            start = len(words) - len(words.lstrip())
            space = "".join(self._space) + words[:start]
            space = self._padding.off_start(space) if self._padding else space
            self._target().append(space + self._marks.spell(words[start:]))
            self._space.clear()
            self._padding, self.finished = None, False
        self._space.append(text[len(words) :])

    def _end_text(self, padding: Padding) -> None:
        """White space alone is no text."""
        if self._padding is None and (space := padding.off_end("".join(self._space))):
            self._target().append(space)
        self._space.clear()

    def _target(self) -> list[str]:
        return self.reasoning if self._state == "reasoning" else self.content

    def _may_close_call(self, text: str) -> bool:
        format = self._grammar.calls
        return format is not None and ("".join(format.closer) or "}")[-1] in text

    def _in_call(self) -> bool:
        format, text, start = self._grammar.calls, self._text, self._at
        assert format
        cursor = Cursor(text, start, self._marks.spell)
        call, opener = CallReader(format, self._schemas, cursor), format.list_opener + format.opener
        try:
            if self._is_next_call:
                opener = format.opener
                if cursor.accept(format.separator):
                    cursor.peek()
                    start = cursor.at
            elif format.after_content and cursor.accept(format.after_content):
                opener, cursor.at = format.after_content, start
            elif not format.header_end and not has_marker(opener) and _MARK.match(text, start):
                # Where nothing marks a call, models announce one with a token that the template leaves out.
                cursor.at += 1
            call.read(opener)
        except MalformedError as error:
            is_cut = isinstance(error, UnfinishedError)
            if is_cut and not self._is_final:
                return False
            is_marked = has_marker(opener) or (self._is_next_call and has_marker(format.list_opener))
            if is_marked or call.header is not None or call.name in self._schemas:
                return self._recover(format, call, start, cursor.at, is_cut)
            self._state = "content"
            self._write(self._resume_at(self._at + 1, cursor.at))
            return True
        self._add(ToolCall(call.name, call.arguments, call.id), start, cursor.at)
        return True

    def _recover(
        self, format: CallFormat, call: CallReader, start: int, failed_at: int, is_cut: bool
    ) -> bool:
        """A call that cannot be read reaches to its closer, to the next call or to the end of the turn."""
        grammar = self._grammar
        if call.header is not None and not any_of(format.opener[:2]).search(call.header):
            # A header that addresses nobody is that of text.
            is_thought = grammar.reasoning and any_of(grammar.reasoning.opener[:-1]).search(call.header)
            self._at = failed_at
            self._act("reasoning" if is_thought else "content")
            return True
        if not self._is_final:
            return False
        closers = [phrase[-1:] for phrase in (format.closer, format.list_closer) if has_marker(phrase[-1:])]
        opener = format.opener[:1] if has_marker(format.opener[:1]) else ()
        others = [*grammar.ends, *grammar.content_closers, *([opener] if opener else [])]
        # The search begins after the call's own opener.
        own = any_of(format.list_opener + opener, opener).match(self._text, start)
        after = max(own.end() if own else 0, start + 1)
        found = any_of(*closers, *others).search(self._text, self._resume_at(after, failed_at))
        is_closed = bool(found and any_of(*closers).fullmatch(found[0]))
        stop = len(self._text) if not found else found.end() if is_closed else found.start()
        error: Literal["unfinished", "malformed"] = "unfinished" if is_cut and not found else "malformed"
        self._add(ToolCall(call.name, {}, call.id, error), start, stop)
        return True

    def _resume_at(self, wanted: int, failed_at: int) -> int:
        """Where to go on after a call has failed: back inside it, unless that has cost too much already."""
        self._rewound += max(failed_at - wanted, 0)
        is_affordable = self._rewound <= _RETRIES * (self._consumed + failed_at) + _FREE_CHARS
        return wanted if is_affordable else max(wanted, failed_at)

    def _add(self, call: ToolCall, start: int, stop: int) -> None:
        self._end_text(self._grammar.padding["before calls"])
        raw = self._marks.spell(self._text[start:stop])
        self.calls.append(ToolCall(call.name, call.arguments, call.id, call.error, raw))
        self._state, self._at, self._padding = "after call", stop, Padding(trims=True)
        self.finished = self.is_in_reasoning = False
