"""A tokenizer.json, and what to do with it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Call:
    """One call of `encode`, of which every field is compared."""

    text: str | list[str]
    pair: str | list[str] | None = None
    special: bool = True
    split_special: bool = False


@dataclass(frozen=True)
class Bulk:
    """One call of `encode_batch`. Only the model's inputs are compared, so it can hold much more text."""

    texts: list[str]
    pairs: list[str] | None = None
    split_special: bool = False
    truncation: dict | None = None
    """As a file spells it. None follows the file."""


@dataclass(frozen=True)
class Case:
    document: dict
    calls: list[Call]
    rows: list[list[int]] = field(default_factory=list)
    """Ids to decode, besides those that the calls give."""
    bulks: list[Bulk] = field(default_factory=list)
