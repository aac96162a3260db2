"""Decoders, with the fields that tokenizer.json gives them."""

from typing import Literal

from tokenloom.spec import pre_tokenizers
from tokenloom.spec.record import OWN_TAG, Component, Pattern, PrependScheme


class BPE(Component, tag="BPEDecoder", frozen=True):
    """Turns the suffix that ends a word into a space."""

    suffix: str


class ByteFallback(Component, frozen=True):
    """Turns tokens such as `<0x0A>` into their bytes."""


class ByteLevel(Component, frozen=True):
    """Reads the byte-level alphabet back. Its fields have no effect."""

    add_prefix_space: bool = True
    trim_offsets: bool = True
    use_regex: bool = True


class CTC(Component, frozen=True):
    """Drops repeated tokens and padding."""

    pad_token: str
    word_delimiter_token: str
    cleanup: bool


class Fuse(Component, frozen=True):
    """Joins all tokens into one."""


class Metaspace(Component, frozen=True):
    """Turns the mark of a space back into a space."""

    replacement: str
    prepend_scheme: PrependScheme = "always"
    split: bool = True


class Replace(Component, frozen=True):
    """Replaces each match in each token."""

    pattern: Pattern
    content: str


class SentencePiece(Component, tag=OWN_TAG + "SentencePiece", frozen=True):
    """sentencepiece's own decoder."""

    byte_fallback: bool
    strips: Literal["none", "one", "all"]
    """How many of the tokens before any text lose the marker that they start with."""
    stand_ins: dict[str, str]
    """Special tokens that leave a text behind where they are skipped."""
    denormalizer: pre_tokenizers.SentencePiece | None = None


class Strip(Component, frozen=True):
    """Strips up to `start` and `stop` copies of a character from the ends of each token."""

    content: str
    start: int
    stop: int


class WordPiece(Component, frozen=True):
    """Puts a space before each later token that lacks the prefix."""

    prefix: str
    cleanup: bool


Decoder = (
    BPE | ByteFallback | ByteLevel | CTC | Fuse | Metaspace | Replace | SentencePiece | Strip | WordPiece
)


TRIM = Strip(" ", start=1 << 16, stop=1 << 16)
"""Takes the spaces off both ends of the joined text."""
