"""`tokenloom extend`"""

from typing import Annotated

from typer import Option

import tokenloom
from tokenloom.cli import options, training
from tokenloom.cli.outputs import Force
from tokenloom.formats import outputs
from tokenloom.tokenizer import core_of
from tokenloom.training import api, resized


def run(
    source: options.Source,
    output: training.Output,
    corpus: training.Corpus = None,
    new_tokens: Annotated[int | None, Option("--new-tokens", help="How many tokens to add.")] = None,
    vocab_size: Annotated[int | None, Option("--vocab-size", help="Or the size to reach.")] = None,
    min_frequency: training.MinFrequency = 1,
    max_token_length: training.MaxTokenLength = None,
    memory_limit: training.MemoryLimit = None,
    files: options.Files = None,
    format: options.Format = None,
    field: options.Field = None,
    skip_bad_rows: options.SkipBadRows = False,
    threads: options.Threads = None,
    force: Force = False,
    json: options.Json = False,
    config: options.Config = None,
    revision: options.Revision = None,
) -> None:
    """Continue a BPE tokenizer's merges on a corpus. No id moves."""
    if (new_tokens is None) == (vocab_size is None):
        raise tokenloom.TokenloomError("Give either --new-tokens or --vocab-size.")
    texts, inputs = training.open_corpus([*(files or ()), *(corpus or ())], format, field, skip_bad_rows)
    folder = resized.as_folder(output)
    old = tokenloom.load(source, config=config, revision=revision)
    outputs.check_free(folder, [*inputs, *core_of(old).source_files], force=force)
    with training.later_phases() as progress:
        result = api.extend(
            old,
            texts,
            new_tokens=new_tokens,
            vocab_size=vocab_size,
            min_frequency=min_frequency,
            max_token_length=max_token_length,
            memory_limit=memory_limit,
            threads=threads,
            progress=progress,
        )
    training.save_resized(result, output, force, json)
