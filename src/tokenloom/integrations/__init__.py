"""Other libraries' objects, running on this engine."""

from tokenloom.integrations.accelerated import accelerate
from tokenloom.integrations.patch import patch_transformers, unpatch_transformers

__all__ = [
    "accelerate",
    "patch_transformers",
    "unpatch_transformers",
]
