"""Encodes a rendered chat, and keeps for each frequent shape of chat what makes the next one faster."""

from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, Protocol, TypeVar

from tokenloom.chat.chat_encoding import ChatEncoding, chat_encoding
from tokenloom.chat.layout import Layout, learned_edges
from tokenloom.chat.options import EncodeOptions
from tokenloom.chat.selection import Selection
from tokenloom.chat.skeleton import Place, Shape, Skeleton, sample_of, skeleton_of
from tokenloom.chat.tiny_chats import Message
from tokenloom.encoding import Encoder
from tokenloom.errors import TokenloomError

_MOST_PLANS = 256
_MOST_SEEN = 4096


class Job(NamedTuple):
    """A rendered chat with all that its ids need."""

    layout: Layout
    selection: Selection
    encoder: Encoder
    plain: list[int]
    """The starts and ends of the stretches in which special tokens are only text."""
    markup: frozenset[str]
    """The tokens that `plain` has made room for, where an answer spells them."""
    cuts: list[int]

    def run(self, how: EncodeOptions) -> ChatEncoding:
        """Encodes the text."""
        return self.run_on(self.layout, self.plain, how)

    def run_on(self, layout: Layout, plain: list[int], how: EncodeOptions) -> ChatEncoding:
        """Encodes another text of the same shape."""
        encoder = self.encoder
        settings = encoder.prepare(False, False, False, how.truncation, how.padding).settings
        settings = encoder.for_call(settings, how.replace_invalid, None)
        attributes = encoder.run_aligned(settings, layout.text, plain, how.strict, self.cuts)
        return chat_encoding(attributes, layout, self.selection)


class Plan(NamedTuple):
    """The job of a shape's sample, and how to carry it over to other texts."""

    sample: Job
    skeleton: Skeleton
    plain: list[Place]
    learned: list[Place]

    def encode(self, texts: list[str], how: EncodeOptions) -> ChatEncoding | None:
        """None if these texts need the template itself."""
        sample, skeleton, plain, learned = self
        if (layout := skeleton.filled(texts)) is None:
            return None
        encoding = sample.run_on(layout, layout.moved(plain), how)
        encoding._learned = layout.moved(learned)
        return encoding


def plan_of(messages: list[Message], job: Job) -> Plan | None:
    """`job` is that of a shape's sample. Raises ChatError if it has no mask."""
    job.layout.answers()
    if job.cuts or (skeleton := skeleton_of(messages, job.layout, job.markup)) is None:
        return None
    learned = learned_edges(job.layout, job.selection)
    return Plan(job, skeleton, skeleton.places(job.plain), skeleton.places(learned))


class _HasSkeleton(Protocol):
    @property
    def skeleton(self) -> Skeleton: ...


P = TypeVar("P", bound=_HasSkeleton)


class Plans(Generic[P]):
    """They change how fast a chat is encoded, and never the result."""

    def __init__(self) -> None:
        self._plans: dict[Hashable, P | None] = {}
        self._seen: set[int] = set()

    def get(self, key: Hashable, shape: Shape, make: Callable[[list[Message]], P | None]) -> P | None:
        """The plan for a shape, if it has come before and can have one. The key has the options too."""
        try:
            number = hash(key)
        except TypeError:  # A mistaken option, which the ordinary way reports.
            return None
        # A plan costs about as much as it saves on one chat, so a shape that comes only once gets none.
        if number not in self._seen:
            if len(self._seen) >= _MOST_SEEN:
                self._seen.clear()
            self._seen.add(number)
            if key not in self._plans:
                return None
        try:
            plan = self._plans[key]
        except KeyError:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
                self._seen.clear()
            plan = self._plans[key] = _made(shape, make)
        if plan and plan.skeleton.is_outdated():
            self._plans.pop(key, None)
            self._seen.discard(number)
            return None
        return plan


def _made(shape: Shape, make: Callable[[list[Message]], P | None]) -> P | None:
    try:
        return make(sample) if (sample := sample_of(shape)) else None
    except TokenloomError:
        return None
