"""Other libraries' objects, running on this engine."""

import sys
from typing import TypeVar

from tokenloom.errors import TokenloomError
from tokenloom.pickling import exported

__all__ = ["accelerate"]

T = TypeVar("T")


@exported
def accelerate(tokenizer: T) -> T:
    """A copy of a transformers tokenizer that encodes and decodes with tokenloom.

    It is an instance of the same class, gives the same results, and follows the edits that are made to it.

    Args:
        tokenizer: A tokenizer of transformers 5 that is backed by `tokenizers`. It is not changed.

    Raises:
        TokenloomError: If it is no such tokenizer, or has a component that tokenloom cannot run.
    """
    # Whoever holds one of its tokenizers has imported it.
    transformers = sys.modules.get("transformers")
    kind = type(tokenizer).__name__
    if transformers is None or not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        way_on = (
            "For a processor, set processor.tokenizer = accelerate(processor.tokenizer)."
            if hasattr(tokenizer, "tokenizer")
            else "Get one from transformers.AutoTokenizer.from_pretrained, or use tokenloom.load."
        )
        raise TokenloomError(f"accelerate takes a transformers tokenizer, not {kind}. {way_on}")
    if not hasattr(transformers, "TokenizersBackend"):
        raise TokenloomError(f"accelerate needs transformers 5, and this is {transformers.__version__}.")
    if not isinstance(tokenizer, transformers.TokenizersBackend):
        raise TokenloomError(
            f"{kind} tokenizes with code of its own, so it has no pipeline that tokenloom could run. "
            "Use it as it is, or read its files with tokenloom.load."
        )
    from tokenloom.integrations.transformers.subclass import accelerated_copy

    accelerated: T = accelerated_copy(tokenizer)
    return accelerated
