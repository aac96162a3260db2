"""`tokenloom prune`"""

from typing import Annotated

from typer import Option

from tokenloom.cli.training import ResizeOptions
from tokenloom.training.api import prune


def run(
    *,
    vocab_size: Annotated[int | None, Option("--vocab-size", help="Keep at most this many tokens.")] = None,
    shared: ResizeOptions,
) -> None:
    """Cut a tokenizer down to the tokens that a corpus uses."""
    shared.resize(prune, vocab_size=vocab_size)
