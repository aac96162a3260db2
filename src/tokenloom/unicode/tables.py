"""The tables of the normalizers and pre-tokenizers, each in the Unicode version that tokenizers 0.23.3 uses.

Results are cached and shared, so callers must not change the arrays.
"""

from array import array
from functools import cache
from typing import NamedTuple

from tokenloom.unicode.charset import CharSet
from tokenloom.unicode.storage import read_columns


class Mapping(NamedTuple):
    """`codes[i]` becomes `images[bounds[i]:bounds[i + 1]]`. Codes ascend; any other code stays as it is."""

    codes: "array[int]"
    bounds: "array[int]"
    images: "array[int]"


class Labels(NamedTuple):
    """Every code from `starts[i]` up to the next start has `values[i]`. Starts ascend from 0."""

    starts: "array[int]"
    values: "array[int]"


@cache
def chars(name: str) -> CharSet:
    """One of these sets:

    - `white_space`
    - `rust_word`: word characters for Whitespace and `single_word`
    - `numeric`: what Digits cuts off
    - `punctuation`: what Punctuation and BertPreTokenizer cut off
    - `marks`: what StripAccents deletes
    - `bert_removed`, `bert_space`: what `clean_text` deletes, and what is a space after it
    - `bert_chinese`: what BertNormalizer puts spaces around
    - `bert_marks`: what BertNormalizer deletes after it has decomposed the text
    - `nmt_removed`, `nmt_space`: what Nmt deletes, and what is a space after it
    """
    (edges,) = read_columns(name)
    return tuple(edges)


@cache
def mapping(name: str) -> Mapping:
    """`lowercase`, `nfd` or `nfkd`. Decompositions are full, and leave out the Hangul syllables."""
    return Mapping(*read_columns(name))


@cache
def labels(name: str) -> Labels:
    """One of these labellings:

    - `combining_class`
    - `script`: 0 joins any run of UnicodeScripts; the other numbers only tell scripts apart
    - `grapheme`: the low four bits are 0 Other, 1 CR, 2 LF, 3 Control, 4 Extend, 5 ZWJ, 6 Regional_Indicator,
      7 Prepend, 8 SpacingMark, 9 L, 10 V, 11 T, 12 LV, 13 LVT or 14 Extended_Pictographic; the next two are
      Indic_Conjunct_Break: 0 none, 1 Consonant, 2 Linker or 3 Extend
    """
    return Labels(*read_columns(name))


@cache
def compositions() -> "array[int]":
    """The primary composites but Hangul, as flat (first, second, composed) triples in ascending order."""
    (triples,) = read_columns("compositions")
    return triples
