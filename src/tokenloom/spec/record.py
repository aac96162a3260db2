"""The bases of the records, and the parts that several kinds of component share."""

from typing import Literal

import msgspec


class Record(msgspec.Struct, frozen=True):
    """Plain data."""


class Component(msgspec.Struct, frozen=True, tag_field="type", tag=True):
    """A step of the pipeline. Its class name is its `type` in tokenizer.json unless it names another tag."""


class Pattern(Record, frozen=True):
    """A regular expression in Oniguruma's dialect, or a string that matches only itself."""

    text: str
    is_regex: bool


OWN_TAG = "tokenloom."
"""Starts the tag of a component that tokenizer.json lacks. Only pickles hold these."""
MARKER = "▁"
"""What SentencePiece writes for a space."""

PrependScheme = Literal["always", "first", "never"]
