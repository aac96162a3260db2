"""`tokenloom extend`"""

from typing import Annotated

from typer import Option

from tokenloom.cli.training import MaxTokenLength, ResizeOptions
from tokenloom.errors import TokenloomError
from tokenloom.training.api import extend


def run(
    *,
    new_tokens: Annotated[int | None, Option("--new-tokens", help="How many tokens to add.")] = None,
    vocab_size: Annotated[int | None, Option("--vocab-size", help="Or the size to reach.")] = None,
    max_token_length: MaxTokenLength = None,
    shared: ResizeOptions,
) -> None:
    """Continue a BPE tokenizer's merges on a corpus. No id moves."""
    if (new_tokens is None) == (vocab_size is None):
        raise TokenloomError("Give either --new-tokens or --vocab-size.")
    shared.resize(extend, new_tokens=new_tokens, vocab_size=vocab_size, max_token_length=max_token_length)
