"""Encodes a rendered chat, and keeps for each frequent shape of chat what makes the next one faster."""

from array import array
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from tokenloom.chat.chat_encoding import ChatEncoding, chat_encoding
from tokenloom.chat.layout import Layout
from tokenloom.chat.options import EncodeOptions
from tokenloom.chat.selection import Selection
from tokenloom.chat.skeleton import Shape, Skeleton, holds_any, sample_of, skeleton_of
from tokenloom.chat.traced_layout import TracedLayout
from tokenloom.encoding import Encoder
from tokenloom.errors import TokenloomError

# A plan costs about as much as this many chats, so a shape that is rare gets none.
_CHATS_BEFORE_PLAN = 3
_MOST_PLANS = 256
_MOST_COUNTED = 4096


class Job(NamedTuple):
    """A rendered chat with all that its ids need."""

    layout: Layout
    selection: Selection
    encoder: Encoder
    plain: "array[int]"
    """The starts and ends of the stretches in which special tokens are only text."""
    markup: frozenset[str]
    """The tokens that `plain` has made room for, where an answer spells them."""
    cuts: list[int]

    def run(self, how: EncodeOptions) -> ChatEncoding:
        """Encodes the text."""
        layout, selection, encoder, plain, _, cuts = self
        settings = encoder.prepare(False, False, False, how.truncation, how.padding).settings
        settings = encoder.for_call(settings, how.replace_invalid, None)
        return chat_encoding(
            encoder.run_aligned(settings, layout.text, plain, how.strict, cuts), layout, selection
        )


class Plan(NamedTuple):
    """The job of a shape's sample, and how to carry it over to other texts."""

    sample: Job
    skeleton: Skeleton

    def job(self, texts: list[str]) -> Job | None:
        """None if these texts need the template itself."""
        _, selection, encoder, plain, markup, cuts = self.sample
        if (layout := self.skeleton.filled(texts)) is None or holds_any(texts, markup):
            return None
        return Job(layout, selection, encoder, layout.moved(plain), markup, cuts)


class Plans:
    """The plans of one tokenizer. They change how fast a chat is encoded, and never the result."""

    def __init__(self) -> None:
        self._plans: dict[Hashable, Plan | None] = {}
        self._counts = Counter[int]()

    def get(
        self, options: Hashable, shape: Shape, job_of: Callable[[list[dict[str, Any]]], Job]
    ) -> Plan | None:
        """The plan for a shape under some options, if it has come often enough and can have one."""
        key = options, shape.key
        try:
            plan = self._plans[key]
        except TypeError:  # A mistaken option, which the ordinary way reports.
            return None
        except KeyError:
            if len(self._counts) >= _MOST_COUNTED:
                self._counts.clear()
            self._counts[hash(key)] += 1
            if self._counts[hash(key)] <= _CHATS_BEFORE_PLAN:
                return None
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
                self._counts.clear()
            plan = self._plans[key] = self._plan(shape, job_of)
        if plan and plan.skeleton.is_outdated():
            self._plans.pop(key, None)
            self._counts.pop(hash(key), None)
            return None
        return plan

    def _plan(self, shape: Shape, job_of: Callable[[list[dict[str, Any]]], Job]) -> Plan | None:
        if (messages := sample_of(shape)) is None:
            return None
        try:
            job = job_of(messages)
            job.layout.answers()
        except TokenloomError:
            return None
        layout = job.layout
        # What took a second rendering to decide may depend on the texts in ways that the skeleton misses.
        if (
            job.cuts
            or not (isinstance(layout, TracedLayout) and layout.is_as_given)
            or layout.chat.renderings > 1
        ):
            return None
        skeleton = skeleton_of(messages, layout)
        return Plan(job, skeleton) if skeleton else None
