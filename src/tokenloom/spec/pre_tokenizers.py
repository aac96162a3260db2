"""Pre-tokenizers, with the fields that tokenizer.json gives them."""

from typing import Literal

from tokenloom.spec.record import Component, Pattern, PrependScheme

Behavior = Literal["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]


class Bert(Component, tag="BertPreTokenizer", frozen=True):
    pass


class ByteLevel(Component, frozen=True):
    add_prefix_space: bool
    trim_offsets: bool
    use_regex: bool = True


class CharDelimiterSplit(Component, frozen=True):
    delimiter: str


class Digits(Component, frozen=True):
    individual_digits: bool


class FixedLength(Component, frozen=True):
    length: int = 5


class Metaspace(Component, frozen=True):
    replacement: str
    prepend_scheme: PrependScheme = "always"
    split: bool = True


class Punctuation(Component, frozen=True):
    behavior: Behavior = "Isolated"


class Split(Component, frozen=True):
    pattern: Pattern
    behavior: Behavior
    invert: bool


class UnicodeScripts(Component, frozen=True):
    pass


class Whitespace(Component, frozen=True):
    pass


class WhitespaceSplit(Component, frozen=True):
    pass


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
