"""Other libraries' objects, running on this engine."""

from tokenloom.integrations.accelerated import accelerate
from tokenloom.integrations.grammars import to_llguidance, to_outlines, to_xgrammar
from tokenloom.integrations.patch import patch_transformers, unpatch_transformers

__all__ = [
    "accelerate",
    "patch_transformers",
    "to_llguidance",
    "to_outlines",
    "to_xgrammar",
    "unpatch_transformers",
]
