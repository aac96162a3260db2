"""What the table says of a class."""

from typing import Any, Literal

from msgspec import field

from tokenloom.formats.hf_classes import shapes
from tokenloom.spec import models
from tokenloom.spec.lengths import Direction
from tokenloom.spec.record import Record

Rebuild = Literal["bert", "gpt2", "gpt_neox", "qwen2", "llama", "gemma", "t5", "xlm_roberta"]
_REBUILT_MODELS: dict[str, type[models.Model]] = {
    "bert": models.WordPiece,
    **dict.fromkeys(("gpt2", "gpt_neox", "qwen2", "llama", "gemma"), models.BPE),
    **dict.fromkeys(("t5", "xlm_roberta"), models.Unigram),
}


class Need(Record, frozen=True):
    """What tokenloom lacks for a class, or for some values of one of its settings."""

    what: str
    key: str | None = None
    runs: tuple[object, ...] = (False,)
    """The values of the setting that need nothing."""
    despite_file: bool = True
    """A tokenizer.json cannot hold it either."""


class TokenizerClass(Record, frozen=True):
    """One class of transformers, with those that behave like it."""

    names: str
    """Of the classes, without `Tokenizer` and `Fast`, between spaces."""
    roles: dict[str, str] = field(default_factory=dict)
    """The default tokens."""
    model: shapes.Model | None = None
    """With the next two, how it builds a tokenizer from a bare vocabulary. None if it is refused."""
    files: str = ""
    """Their names between spaces, the main one first."""
    post_processor: shapes.PostProcessor = shapes.Ends()
    settings: dict[str, Any] = field(default_factory=dict)
    """The keys of the config that it heeds, with their defaults."""
    needs: tuple[Need, ...] = ()
    extra_tokens: tuple[str, ...] = ()
    """Special, without a role."""
    strips: Literal["mask", "roles", "extra"] | None = None
    """The mask takes the space before it, or those with a role or without one take it on both sides."""
    padding_side: Direction | None = None
    is_byte_level: bool = False
    """Its usual vocabulary starts with the 256 bytes."""
    collapses_repeats: bool = False
    """It decodes as CTC does, though its tokenizer.json does not say so."""
    rebuild: Rebuild | None = None
    """The pipeline that transformers 5 imposes on a tokenizer.json, where it is known here."""

    @property
    def rebuilds_as(self) -> type[models.Model] | None:
        """The model of that pipeline."""
        return _REBUILT_MODELS[self.rebuild] if self.rebuild else None
