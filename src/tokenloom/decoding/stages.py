"""The general path: each step as a transducer that hands text on as soon as nothing later can change it.

A token may arrive in parts, since after Fuse or ByteLevel the whole text is one token. Whole sequences and
streams go through the same stages, so they agree by construction.
"""

import codecs
import copy
from collections.abc import Sequence
from typing import Self, assert_never

from tokenloom.decoding import steps
from tokenloom.decoding.regex_replace import RegexReplace
from tokenloom.spec import decoders
from tokenloom.spec.record import MARKER
from tokenloom.unicode.byte_alphabet import mapped_bytes

_STRAY_BYTES = dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd")


class Stage:
    following: "Stage"

    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        """Take the next part of a token.

        `ends` says that the token is complete. `verbatim` marks the text of an added token that the model
        does not have, which was never spelled in the byte-level alphabet.
        """
        raise NotImplementedError

    def finish(self) -> None:
        """No token follows. Every token that was begun has ended."""
        self.following.finish()

    def fork(self) -> Self:
        """A copy of this stage and those after it, which goes on independently."""
        clone = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, Stage):
                setattr(clone, name, value.fork())
            elif isinstance(value, list):
                setattr(clone, name, value.copy())
        return clone


class _Output(Stage):
    def __init__(self) -> None:
        self.parts: list[str] = []

    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        self.parts.append(text)

    def finish(self) -> None:
        pass


class Pipeline:
    """The state of one decoding."""

    def __init__(self, chain: Sequence[steps.Step]) -> None:
        self._output = _Output()
        self._head: Stage = self._output
        for step in reversed(chain):
            stage = _stage(step)
            stage.following = self._head
            self._head = stage

    def push(self, token: str, verbatim: bool) -> None:
        self._head.push(token, True, verbatim)

    def take(self) -> str:
        """The text that has become final since the last call."""
        parts = self._output.parts
        text = "".join(parts)
        parts.clear()
        return text

    def finish(self) -> str:
        """All the text not yet taken. The pipeline is spent."""
        self._head.finish()
        return self.take()

    def peek(self) -> str:
        """What `finish` would give, with the pipeline left as it is."""
        stage = self._head.fork()
        stage.finish()
        while not isinstance(stage, _Output):
            stage = stage.following
        return "".join(stage.parts)


def _stage(step: steps.Step) -> Stage:
    match step:
        case steps.Substitute():
            return _Substitute(step)
        case steps.Separate(glue):
            return _Separate(glue)
        case steps.EndWords(suffix):
            return _EndWords(suffix)
        case steps.DropRepeats():
            return _DropRepeats()
        case steps.DropEmpty():
            return _DropEmpty()
        case steps.DropMarker(repeats):
            return _DropMarker(repeats)
        case steps.Rewrite():
            return _Rewrite(step)
        case RegexReplace():
            return _RegexReplace(step)
        case decoders.Strip():
            return _Strip(step)
        case decoders.ByteFallback():
            return _ByteFallback(isinstance(step, steps.StrictByteFallback))
        case decoders.ByteLevel():
            return _ByteLevel()
        case decoders.Fuse():
            return _Fuse()
        case _:
            assert_never(step)


def unfinished_length(text: str, sought: str) -> int:
    """The length of the longest end of `text` that more text could complete to `sought`."""
    start = text.find(sought[0], max(0, len(text) - len(sought) + 1))
    while start >= 0 and not sought.startswith(text[start:]):
        start = text.find(sought[0], start + 1)
    return 0 if start < 0 else len(text) - start


class _Substitute(Stage):
    def __init__(self, step: steps.Substitute) -> None:
        self.old, self.new, self.new_later = step.old, step.new_in_first, step.new
        self.held = ""

    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        text = self.held + text
        if ends:
            text, self.held, self.new = text.replace(self.old, self.new), "", self.new_later
        elif self.old:
            between = text.split(self.old)
            text = self.new.join(between)
            ready = len(text) - unfinished_length(between[-1], self.old)
            text, self.held = text[:ready], text[ready:]
        else:
            text = "".join(self.new + character for character in text)
        self.following.push(text, ends, verbatim)


class _Separate(Stage):
    def __init__(self, glue: str | None) -> None:
        self.glue = glue
        self.opening: str | None = None
        """The start of a token that may still turn out to be glued on. None once that is known."""

    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        if self.opening is not None:
            text = self.opening + text
            if not ends and self.glue and self.glue.startswith(text):
                self.opening = text
                return
            text = steps.separated(text, self.glue)
        self.opening = "" if ends else None
        self.following.push(text, ends, verbatim)


class _EndWords(Stage):
    def __init__(self, suffix: str) -> None:
        self.suffix = suffix
        self.parts: list[str] = []
        self.waiting: tuple[str, bool] | None = None
        """The latest token from its first suffix on, until we know whether that token is the last."""

    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        self._release(" ")
        self.parts.append(text)
        if ends:
            token, self.parts = "".join(self.parts), []
            cut = token.find(self.suffix)
            if cut >= 0:
                token, self.waiting = token[:cut], (token[cut:], verbatim)
            self.following.push(token, cut < 0, verbatim)

    def finish(self) -> None:
        self._release("")
        super().finish()

    def _release(self, replacement: str) -> None:
        if self.waiting:
            (text, verbatim), self.waiting = self.waiting, None
            self.following.push(text.replace(self.suffix, replacement), True, verbatim)


class _DropRepeats(Stage):
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.previous: str | None = None

    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        self.parts.append(text)
        if ends:
            token, self.parts = "".join(self.parts), []
            if token != self.previous:
                self.previous = token
                self.following.push(token, True, verbatim)


class _DropEmpty(Stage):
    def __init__(self) -> None:
        self.begun = False

    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        if text or self.begun:
            self.begun = not ends
            self.following.push(text, ends, verbatim)


class _DropMarker(Stage):
    def __init__(self, repeats: bool) -> None:
        self.repeats, self.drops = repeats, True

    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        if self.drops and text:
            text = text.removeprefix(MARKER)
            self.drops = self.repeats and not text
        self.following.push(text, ends, verbatim)


class _Rewrite(Stage):
    def __init__(self, step: steps.Rewrite) -> None:
        self.step = step
        self.parts: list[str] = []

    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        self.parts.append(text)
        if ends:
            text, self.parts = "".join(self.parts), []
            self.following.push(self.step.apply(text), True, verbatim)


class _RegexReplace(Stage):
    def __init__(self, step: RegexReplace) -> None:
        self.step = step
        self.before = ""
        """The end of what was handed on, for the pattern to look back at."""
        self.parts: list[str] = []
        self.latest = ""
        """What follows `parts`, for the pattern to look ahead at."""

    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        text, context = self.latest + text, self.step.context_length
        if ends:
            text = self.step.apply("".join(self.parts) + text, self.before)
            self.before, self.parts, self.latest = "", [], ""
            self.following.push(text, True, verbatim)
        elif context is None:
            self.parts.append(text)
        else:
            seen = max(len(text) - context, 0)
            self.latest = text[seen:]
            if cut := self.step.last_cut(text[:seen]):
                ready, self.parts = "".join(self.parts) + text[:cut], []
                self.following.push(self.step.apply(ready, self.before, text[cut:]), False, verbatim)
                self.before = (self.before + ready)[-context - 1 :]
            self.parts.append(text[cut:seen])


class _Strip(Stage):
    def __init__(self, step: decoders.Strip) -> None:
        self.step = step
        self.left_at_start = step.start
        self.held = 0
        """How many copies of the character wait to see whether the token ends with them."""

    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        character = self.step.content
        if self.left_at_start:
            cut = min(self.left_at_start, len(text) - len(text.lstrip(character)))
            text = text[cut:]
            self.left_at_start = 0 if text else self.left_at_start - cut
        if self.step.stop:
            body = text.rstrip(character)
            run = len(text) - len(body)
            if body:
                body = character * self.held + body
            else:
                run += self.held
            self.held = min(run, self.step.stop)
            text = body + character * (run - self.held)
        if ends:
            self.left_at_start, self.held = self.step.start, 0
        self.following.push(text, ends, verbatim)


class _Utf8Stage(Stage):
    """Hands bytes on as the parts of one token, replacing what is not UTF-8."""

    def __init__(self, is_strict: bool = False) -> None:
        self.is_strict = is_strict
        self.undecoded = b""

    def push_bytes(self, data: bytes, ends: bool) -> None:
        data = self.undecoded + data
        text, used = codecs.utf_8_decode(data, "surrogateescape" if self.is_strict else "replace", ends)
        if self.is_strict:
            text = text.translate(_STRAY_BYTES)
        self.undecoded = data[used:]
        self.following.push(text, ends, False)


class _ByteFallback(_Utf8Stage):
    def __init__(self, is_strict: bool) -> None:
        super().__init__(is_strict)
        self.in_run = False
        self.opening: str | None = ""
        """The start of a token that may still turn out to name a byte. None once it cannot."""

    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        if self.opening is not None:
            text = self.opening + text
            if not ends and len(text) <= len("<0x00>") and "<0x".startswith(text[:3]):
                self.opening = text
                return
            if text.startswith("<0x") and (byte := steps.fallback_byte(text)):
                self.in_run, self.opening = True, ""
                self.push_bytes(byte, False)
                return
            self._end_run()
        self.opening = "" if ends else None
        self.following.push(text, ends, verbatim)

    def finish(self) -> None:
        self._end_run()
        super().finish()

    def _end_run(self) -> None:
        if self.in_run:
            self.in_run = False
            self.push_bytes(b"", True)


class _ByteLevel(_Utf8Stage):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[tuple[str, bool]] = []
        """A token is mapped only if all of it can be, so none of it is final before its end."""

    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        if ends and not self.parts:
            self.push_bytes((not verbatim and mapped_bytes(text)) or text.encode(), False)
            return
        self.parts.append((text, verbatim))
        if ends:
            parts, self.parts = self.parts, []
            mappable = mapped_bytes("".join(part for part, _ in parts)) is not None
            for part, part_is_verbatim in parts:
                self.push(part, True, part_is_verbatim or not mappable)

    def finish(self) -> None:
        self.push_bytes(b"", True)
        super().finish()


class _Fuse(Stage):
    def push(self, text: str, ends: bool, verbatim: bool) -> None:
        self.following.push(text, False, verbatim)

    def finish(self) -> None:
        self.following.push("", True, False)
        super().finish()
