"""Post-processors, with the fields that tokenizer.json gives them."""

from typing import Literal

from tokenloom.spec.record import Component, Record


class Bert(Component, tag="BertProcessing", frozen=True):
    """`cls A sep`, and then `B sep` for a pair."""

    sep: tuple[str, int]
    cls: tuple[str, int]


class ByteLevel(Component, frozen=True):
    """Adds no tokens, and may trim spaces from the offsets."""

    add_prefix_space: bool
    trim_offsets: bool
    use_regex: bool = True


class Roberta(Component, tag="RobertaProcessing", frozen=True):
    """`cls A sep`, and then `sep B sep` for a pair."""

    sep: tuple[str, int]
    cls: tuple[str, int]
    trim_offsets: bool
    add_prefix_space: bool


class SequenceSlot(Record, frozen=True):
    """The place of the first (A) or the second (B) text in a template."""

    id: Literal["A", "B"]
    type_id: int


class SpecialSlot(Record, frozen=True):
    """The place of an entry of the template's own table."""

    id: str
    type_id: int


class TemplateToken(Record, frozen=True):
    """The tokens that a `SpecialSlot` of this `id` stands for."""

    id: str
    ids: tuple[int, ...]
    tokens: tuple[str, ...]


class Template(Component, tag="TemplateProcessing", frozen=True):
    """Lays out one text or a pair among special tokens."""

    single: tuple[SequenceSlot | SpecialSlot, ...]
    pair: tuple[SequenceSlot | SpecialSlot, ...]
    special_tokens: dict[str, TemplateToken]


PostProcessor = Bert | ByteLevel | Roberta | Template
