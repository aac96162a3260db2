"""`tokenloom train`"""

from typing import Annotated

from typer import Option

from tokenloom import trainer
from tokenloom.cli import options, terminal, training
from tokenloom.errors import TokenloomError

_MOST_SHOWN = 16


def run(
    output: Annotated[
        str,
        Option("--output", "--out", "-o", metavar="PATH", help="A folder, or one .json, .pkl or .tiktoken."),
    ],
    corpus: training.Corpus = None,
    vocab_size: Annotated[
        int | None,
        Option("--vocab-size", help="Special tokens included. By default that of --like, or else 32768."),
    ] = None,
    like: Annotated[
        str | None,
        Option(metavar="TOKENIZER", help="Take the pipeline and special tokens of a tokenizer or a config."),
    ] = None,
    model: Annotated[
        str | None,
        Option(metavar="KIND", help="bpe (the default), sentencepiece-bpe, unigram, wordpiece or wordlevel."),
    ] = None,
    special_tokens: Annotated[
        list[str] | None, Option("--special-token", metavar="TOKEN", help="Repeat it for each token.")
    ] = None,
    roles: Annotated[
        list[str] | None, Option("--role", metavar="ROLE=TOKEN", help="Such as 'eos=<|end|>'. Repeatable.")
    ] = None,
    pattern: Annotated[
        str | None, Option(metavar="REGEX", help="Its matches are the pieces, which no token crosses.")
    ] = None,
    move_ids: Annotated[
        bool, Option("--move-ids", help="Put tokens last whose declared ids cannot be kept.")
    ] = False,
    min_frequency: training.MinFrequency = 1,
    max_token_length: training.MaxTokenLength = None,
    max_alphabet: Annotated[
        int | None, Option(min=1, help="Keep only this many of the commonest characters.")
    ] = None,
    memory_limit: training.MemoryLimit = None,
    files: options.Files = None,
    format: options.Format = None,
    field: options.Field = None,
    skip_bad_rows: options.SkipBadRows = False,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Train a tokenizer on a corpus, and write a folder that transformers loads."""
    texts = training.open_corpus([*(files or ()), *(corpus or ())], output, format, field, skip_bad_rows)
    training.refuse_to_replace(like, output)
    for role in roles or ():
        if "=" not in role:
            raise TokenloomError(f"--role takes ROLE=TOKEN, such as 'eos=</s>', not {role!r:.40}.")
    with training.later_phases() as progress:
        tokenizer = trainer.train(
            texts,
            vocab_size=vocab_size,
            like=like,
            model=model,
            special_tokens=special_tokens or None,
            roles=dict(role.partition("=")[::2] for role in roles or ()),
            pattern=pattern,
            move_ids=move_ids,
            min_frequency=min_frequency,
            max_token_length=max_token_length,
            max_alphabet=max_alphabet,
            memory_limit=memory_limit,
            threads=threads,
            progress=progress,
        )
    tokenizer.save(output)
    program = tokenizer._program
    name = type(program.spec.model).__name__
    special = {token: id for token, id in program.added.ids.items() if token in program.added.special}
    if json:
        terminal.print_json(
            {"output": output, "model": name, "vocab_size": tokenizer.vocab_size, "special_tokens": special}
        )
        return
    terminal.print_text(f"{output}: {name}, {tokenizer.vocab_size:,} tokens")
    for token, id in list(special.items())[:_MOST_SHOWN]:
        terminal.print_text(f"{id:>7} {terminal.quoted(token)}")
    if len(special) > _MOST_SHOWN:
        terminal.print_text(f"and {len(special) - _MOST_SHOWN:,} more special tokens")
