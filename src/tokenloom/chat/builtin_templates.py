"""Templates for tokenizers whose chat format is defined by code, and which so have none of their own."""

import functools
from collections.abc import Set
from typing import NamedTuple

from tokenloom.chat import nanochat
from tokenloom.chat.jinja import sandbox


class BuiltinTemplate(NamedTuple):
    """A chat format that is known by its special tokens."""

    texts: tuple[str, ...]
    """Every text that a release has saved with a tokenizer, the current one first. None is ever removed."""
    special_tokens: tuple[str, ...]
    encodes_parts_apart: bool
    """Whether each part of an answer is encoded on its own, so that no token spans two."""


BUILTIN_TEMPLATES = (BuiltinTemplate((nanochat.TEMPLATE,), nanochat.SPECIAL_TOKENS, True),)


def default_templates(added_tokens: Set[str]) -> dict[str, str]:
    """The templates, by name, of a tokenizer that has these tokens and no template."""
    for builtin in BUILTIN_TEMPLATES:
        if added_tokens >= set(builtin.special_tokens):
            return {"default": builtin.texts[0]}
    return {}


@functools.lru_cache(maxsize=64)
def encodes_parts_apart(template: str) -> bool:
    """Compares syntax trees, so that a copy with other line ends, layout or comments gives the same ids."""
    return any(
        sandbox.parsed(template.removeprefix("\ufeff")) == sandbox.parsed(text)
        for builtin in BUILTIN_TEMPLATES
        if builtin.encodes_parts_apart and all(token in template for token in builtin.special_tokens)
        for text in builtin.texts
    )
