"""What the files beside a vocabulary say: roles, added tokens, limits and chat templates."""

from typing import Any

from msgspec import field

from tokenloom.spec import AddedToken
from tokenloom.spec.lengths import Direction
from tokenloom.spec.record import Record

ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
"""In the order in which transformers adds those that are missing. A model may name more."""


class Config(Record, frozen=True):
    """None and empty mean that no file says."""

    special_tokens: dict[str, str] = field(default_factory=dict)
    """Role to text, as a chat template gets them: `{"bos_token": "<s>", "image_token": "<image>"}`."""
    extra_special_tokens: tuple[str, ...] = ()
    """Special, but without a role."""
    token_flags: dict[str, AddedToken] = field(default_factory=dict)
    """By content, the special tokens that are spelled as objects. Their ids mean nothing."""
    added_tokens: tuple[AddedToken, ...] = ()
    """As declared, by ascending id. The actual ids may be others."""
    chat_templates: dict[str, str] = field(default_factory=dict)
    """Jinja text by name: `default`, `tool_use`..."""
    max_length: int | None = None
    padding_side: Direction | None = None
    truncation_side: Direction | None = None
    tokenizer_class: str | None = None
    raw: dict[str, Any] = field(default_factory=dict)
    """The keys of tokenizer_config.json, known or not, but for `added_tokens_decoder`. On saving, the fields
    above replace what these say of the same thing."""
