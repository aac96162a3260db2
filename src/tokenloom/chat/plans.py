"""Encodes a rendered chat, and keeps for each frequent shape of chat what makes the next one faster."""

from array import array
from collections import Counter
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

from tokenloom.chat.chat_encoding import ChatEncoding, chat_encoding, untrimmed_offsets
from tokenloom.chat.layout import Layout, learned_spans
from tokenloom.chat.options import EncodeOptions
from tokenloom.chat.selection import Selection
from tokenloom.chat.skeleton import Shape, Skeleton, holds_any, sample_of, skeleton_of
from tokenloom.chat.traced_layout import TracedLayout
from tokenloom.encoding import Encoder
from tokenloom.encoding.inputs import of_one
from tokenloom.encoding.settings import Settings
from tokenloom.errors import TokenloomError

if TYPE_CHECKING:
    from tokenloom.chat.anchors import Anchors

# A plan costs about as much as this many chats, so a shape that is rare gets none.
_CHATS_BEFORE_PLAN = 3
_MOST_PLANS = 256
_MOST_COUNTED = 4096
_WHOLE = EncodeOptions("assistant", True, False, False, True, False)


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

    def settings(self, how: EncodeOptions) -> Settings:
        prepared = self.encoder.prepare(False, False, False, how.truncation, how.padding)
        return self.encoder.for_call(prepared.settings, how.replace_invalid, None)

    def run(self, how: EncodeOptions) -> ChatEncoding:
        """Encodes the text with its offsets."""
        text = self.layout.text
        encoding = self.encoder.run_aligned(self.settings(how), text, self.plain, how.strict, self.cuts)
        return chat_encoding(encoding, self.layout, self.selection)


class Plan(NamedTuple):
    """The job of a shape's sample, and how to carry it over to other texts."""

    sample: Job
    skeleton: Skeleton
    anchors: "Anchors | None"

    def encode(self, texts: list[str], how: EncodeOptions) -> ChatEncoding | None:
        """None if these texts need the template itself."""
        if (layout := self.skeleton.filled(texts)) is None:
            return None
        job = self.sample
        if self.anchors and how.truncation is False and how.padding is False:
            inputs = of_one(layout.text, None, how.replace_invalid)
            encoding = job.encoder.run_one(job.settings(how), inputs, how.strict, 1)
            if (mask := self.anchors.mask(encoding.__array__())) is not None:
                chat = chat_encoding(encoding, layout, job.selection)
                vars(chat)["mask_bytes"] = mask
                return chat
        if holds_any(texts, job.markup):
            return None
        return job._replace(layout=layout, plain=layout.moved(job.plain)).run(how)


class Plans:
    """The plans of one tokenizer. They change how fast a chat is encoded, and never the result."""

    def __init__(self) -> None:
        self._plans: dict[Hashable, Plan | None] = {}
        self._counts = Counter[int]()
        self._tables: dict[Encoder, Any] = {}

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
                for table in (self._plans, self._counts, self._tables):
                    table.clear()
            plan = self._plans[key] = self._plan(shape, job_of)
        if plan and plan.skeleton.is_outdated():
            self._plans.pop(key, None)
            self._counts.pop(hash(key), None)
            return None
        return plan

    def _plan(self, shape: Shape, job_of: Callable[[list[dict[str, Any]]], Job]) -> Plan | None:
        from tokenloom.chat import anchors  # It needs NumPy, which a few chats are not worth.

        if (messages := sample_of(shape)) is None:
            return None
        try:
            job = job_of(messages)
            encoding, spans = job.run(_WHOLE), learned_spans(job.layout, job.selection)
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
        if (skeleton := skeleton_of(messages, layout)) is None:
            return None
        program, offsets = job.settings(_WHOLE).program, untrimmed_offsets(encoding, 0, len(encoding))
        if (table := self._tables.get(job.encoder)) is None:
            table = self._tables[job.encoder] = anchors.special_table(program)
        found = anchors.anchors_of(program, table, encoding.ids, offsets, spans, skeleton.starts)
        is_right = found and found.mask(encoding.__array__()) == encoding.mask_bytes
        # The ids are found without `plain`, which is right only if it made no difference to the sample.
        bare = job._replace(plain=array("I")).run(_WHOLE)
        return Plan(job, skeleton, found if is_right and bare.ids == encoding.ids else None)
