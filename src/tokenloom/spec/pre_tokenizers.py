"""Pre-tokenizers, with the fields that tokenizer.json gives them."""

from typing import Literal

from tokenloom.spec.record import Component, Pattern, PrependScheme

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
    | Split
    | UnicodeScripts
    | Whitespace
    | WhitespaceSplit
)
