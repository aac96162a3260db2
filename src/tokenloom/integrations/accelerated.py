"""Chooses how an object is accelerated. Whoever holds a library's tokenizer has imported that library."""

import sys
from typing import Any, TypeVar

from tokenloom.errors import TokenloomError
from tokenloom.pickling import exported

T = TypeVar("T")


@exported
def accelerate(tokenizer: T) -> T:
    """A copy of another library's tokenizer that runs on tokenloom.

    It is an instance of the same class, gives the same results, and follows the edits that are made to it.

    Args:
        tokenizer: A tokenizer of transformers 5 that is backed by `tokenizers`, a `tokenizers.Tokenizer` or a
            `tiktoken.Encoding`. It is not changed.

    Raises:
        TokenloomError: If it is no such tokenizer, or has a component that tokenloom cannot run.
    """
    accelerated: T
    if _is_instance(tokenizer, "tiktoken", "Encoding"):
        from tokenloom.integrations.tiktoken_encoding import accelerated_encoding

        accelerated = accelerated_encoding(tokenizer)
    elif _is_instance(tokenizer, "tokenizers", "Tokenizer"):
        from tokenloom.integrations.transformers.bare_backend import accelerated_backend

        accelerated = accelerated_backend(tokenizer)
    else:
        _check_transformers(tokenizer)
        from tokenloom.integrations.transformers.subclass import accelerated_copy

        accelerated = accelerated_copy(tokenizer)
    return accelerated


def backed_class(transformers: Any) -> Any:
    """The base of the tokenizers that can be accelerated."""
    if not hasattr(transformers, "TokenizersBackend"):
        raise TokenloomError(f"accelerate needs transformers 5, and this is {transformers.__version__}.")
    return transformers.TokenizersBackend


def _check_transformers(tokenizer: Any) -> None:
    kind = type(tokenizer).__name__
    if not _is_instance(tokenizer, "transformers", "PreTrainedTokenizerBase"):
        way_on = (
            "For a processor, set processor.tokenizer = accelerate(processor.tokenizer)."
            if hasattr(tokenizer, "tokenizer")
            else "Get one from transformers.AutoTokenizer.from_pretrained, or use tokenloom.load."
        )
        raise TokenloomError(
            f"accelerate takes a tokenizer of transformers, tokenizers or tiktoken, not {kind}. {way_on}"
        )
    is_backed = isinstance(tokenizer, backed_class(sys.modules["transformers"]))
    if not (is_backed and _is_instance(tokenizer.backend_tokenizer, "tokenizers", "Tokenizer")):
        raise TokenloomError(
            f"{kind} tokenizes with code of its own, so it has no pipeline that tokenloom could run. "
            "Use it as it is, or read its files with tokenloom.load."
        )


def _is_instance(value: object, library: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), name, ()))
