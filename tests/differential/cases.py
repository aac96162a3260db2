"""A tokenizer.json, and what to do with it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Call:
    text: str | list[str]
    pair: str | list[str] | None = None
    special: bool = True
    split_special: bool = False


@dataclass(frozen=True)
class Case:
    document: dict
    calls: list[Call]
    rows: list[list[int]] = field(default_factory=list)
    """Ids to decode, besides those that the calls give."""
