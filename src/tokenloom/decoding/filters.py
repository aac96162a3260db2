"""The steps of a stream that the kernel cannot run."""

import copy
from collections.abc import Callable
from typing import Self

from tokenloom.decoding.regex_replace import RegexReplace


class Filter:
    """One step's state in one decoding."""

    def __init__(self) -> None:
        self.parts: list[str] = []

    def push(self, text: str, ends: bool) -> str | None:
        """Takes the next part of a token, which `ends` says is complete. Returns what has become final."""
        raise NotImplementedError

    def copy(self) -> Self:
        clone = copy.copy(self)
        clone.parts = self.parts.copy()
        return clone


class WholeTokenFilter(Filter):
    """Waits for the end of each token."""

    def __init__(self, apply: Callable[[str], str]) -> None:
        super().__init__()
        self.apply = apply

    def push(self, text: str, ends: bool) -> str | None:
        self.parts.append(text)
        if not ends:
            return None
        text, self.parts = "".join(self.parts), []
        return self.apply(text)


class PatternFilter(Filter):
    """Waits only for a place that no match can span, and for what the pattern looks at behind it."""

    def __init__(self, step: RegexReplace) -> None:
        super().__init__()
        self.step = step
        self.before = ""
        """The end of what was handed on, for the pattern to look back at."""
        self.latest = ""
        """What follows `parts`, for the pattern to look ahead at."""

    def push(self, text: str, ends: bool) -> str | None:
        text, context = self.latest + text, self.step.context_length or 0
        if ends:
            text = self.step.apply("".join(self.parts) + text, self.before)
            self.before, self.parts, self.latest = "", [], ""
            return text
        seen = max(len(text) - context, 0)
        self.latest, replaced = text[seen:], None
        if cut := self.step.last_cut(text[:seen]):
            ready, self.parts = "".join(self.parts) + text[:cut], []
            replaced = self.step.apply(ready, self.before, text[cut:])
            self.before = (self.before + ready)[-context - 1 :]
        self.parts.append(text[cut:seen])
        return replaced
