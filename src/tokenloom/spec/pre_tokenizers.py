"""Pre-tokenizers, with the fields that tokenizer.json gives them."""

from typing import Literal

from tokenloom.spec.record import OWN_TAG, Component, Pattern, PrependScheme

Behavior = Literal["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]


class Bert(Component, tag="BertPreTokenizer", frozen=True):
    """Splits at white space and punctuation."""


class ByteLevel(Component, frozen=True):
    """Splits by GPT-2's pattern, and spells each byte as a printable character."""

    add_prefix_space: bool
    trim_offsets: bool
    use_regex: bool = True


class CharDelimiterSplit(Component, frozen=True):
    """Splits at a character, which it removes."""

    delimiter: str


class Digits(Component, frozen=True):
    """Splits digits off, singly or in runs."""

    individual_digits: bool


class FixedLength(Component, frozen=True):
    """Splits into pieces of `length` characters."""

    length: int = 5


class Metaspace(Component, frozen=True):
    """Replaces spaces with a mark, and may split before each."""

    replacement: str
    prepend_scheme: PrependScheme = "always"
    split: bool = True


class Punctuation(Component, frozen=True):
    """Splits at punctuation."""

    behavior: Behavior = "Isolated"


class SentencePiece(Component, tag=OWN_TAG + "SentencePiece", frozen=True):
    """sentencepiece's own normalizer. It splits nothing, but runs after added tokens have been cut out."""

    charsmap: bytes
    """Its longest match is replaced."""
    kept: tuple[str, ...] = ()
    """Texts that are left as they are."""
    adds_prefix: bool = False
    adds_suffix: bool = False
    trims: bool = False
    """Spaces at the ends go, and a run of them becomes one."""
    escapes: bool = False
    """Spaces become markers."""
    maps_marker: bool = False
    """The map is known to turn a marker in the text into a space."""


class Split(Component, frozen=True):
    """Splits at the matches of a pattern, or with `invert` at what lies between them."""

    pattern: Pattern
    behavior: Behavior
    invert: bool


class UnicodeScripts(Component, frozen=True):
    """Splits where the script changes."""


class Whitespace(Component, frozen=True):
    """Keeps words and runs of symbols."""


class WhitespaceSplit(Component, frozen=True):
    """Splits at white space, which it removes."""


PreTokenizer = (
    Bert
    | ByteLevel
    | CharDelimiterSplit
    | Digits
    | FixedLength
    | Metaspace
    | Punctuation
    | SentencePiece
    | Split
    | UnicodeScripts
    | Whitespace
    | WhitespaceSplit
)
