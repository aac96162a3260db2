"""A pipeline as the compiler sees it: each step is a kernel stage, with what the proofs need to know."""

from tokenloom import _kernel
from tokenloom.patterns import Matcher
from tokenloom.spec import AddedToken
from tokenloom.spec.record import Record


class Step(Record, frozen=True):
    """Of a plain Step nothing is known, so no cut is proved across it."""

    stage: _kernel.Stage
    description: str


class CharWise(Step, frozen=True):
    """Replaces each character by a text that depends on that character alone."""


class ByteMap(CharWise, frozen=True):
    """Spells each byte as a character of the byte-level alphabet."""


class NormalForm(Step, frozen=True):
    decomposition: _kernel.Stage
    composes: bool


class Charsmap(Step, frozen=True):
    stage: _kernel.Charsmap


class Replace(Step, frozen=True):
    matcher: Matcher
    content: str


class Strip(Step, frozen=True):
    left: bool


class Prefix(Step, frozen=True):
    """Puts text at the start of a piece."""

    only_at_text_start: bool
    is_empty: bool = False


class Tracker(Step, frozen=True):
    """Changes no text."""


class Split(Step, frozen=True):
    """Splits a piece at the matches of a pattern."""

    matcher: Matcher
    invert: bool
    cuts: int
    """Bit `2 * previous + next` says whether a piece ends between two parts, each 1 if it is a delimiter."""
    drops_delimiters: bool


class Added(Step, frozen=True):
    """Cuts out added tokens."""

    stage: _kernel.AddedTokens
    tokens: tuple[AddedToken, ...]
    """With the actual ids, and the content that is looked for."""
