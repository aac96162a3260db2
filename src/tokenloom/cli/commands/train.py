"""`tokenloom train`"""

from typing import Annotated

from typer import Option

from tokenloom.cli import options, terminal, training
from tokenloom.errors import TokenloomError
from tokenloom.formats import outputs
from tokenloom.formats.loader import read_files
from tokenloom.tokenizer import Tokenizer, core_of, load
from tokenloom.training import api, presets

_MOST_SHOWN = 16


def run(
    *,
    output: Annotated[
        str,
        Option("--output", "--out", "-o", metavar="PATH", help="A folder, or one .json, .pkl or .tiktoken."),
    ],
    vocab_size: Annotated[
        int | None,
        Option("--vocab-size", help="Special tokens included. By default that of --like, or else 32768."),
    ] = None,
    like: Annotated[
        str | None,
        Option(metavar="TOKENIZER", help="Take the pipeline and special tokens of a tokenizer or a config."),
    ] = None,
    subfolder: options.Subfolder = None,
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
    max_token_length: training.MaxTokenLength = None,
    max_alphabet: Annotated[
        int | None, Option(min=1, help="Keep only this many of the commonest characters.")
    ] = None,
    shared: training.TrainingOptions,
) -> None:
    """Train a tokenizer on a corpus, and write a folder that transformers loads."""
    texts, inputs = shared.open_corpus()
    path = outputs.path_of(output)
    original: str | Tokenizer | None = like
    if like is not None:
        inputs += read_files(like, subfolder=subfolder).real_paths
        original = load(like, subfolder=subfolder) if subfolder else like
    elif subfolder:
        raise TokenloomError("--subfolder is a folder inside the tokenizer of --like. Add that.")
    outputs.check_free(path, inputs, force=shared.force)
    if outputs.is_for_tiktoken(path) and model and presets.kind_named(model) != "bpe":
        raise TokenloomError(f"{path}: tiktoken's formats hold only byte-level BPE. Name a folder.")
    for role in roles or ():
        if "=" not in role:
            raise TokenloomError(f"--role takes ROLE=TOKEN, such as 'eos=</s>', not {role!r:.40}.")
    tokenizer = shared.call(
        api.train,
        texts,
        vocab_size=vocab_size,
        like=original,
        model=model,
        special_tokens=special_tokens or None,
        roles=dict(role.partition("=")[::2] for role in roles or ()),
        pattern=pattern,
        move_ids=move_ids,
        max_token_length=max_token_length,
        max_alphabet=max_alphabet,
    )
    outputs.check_free(path, inputs, force=shared.force)  # Another run may have ended first.
    tokenizer.save(path, overwrite=shared.force)
    program = core_of(tokenizer).program
    name = type(program.spec.model).__name__
    special = {token: id for token, id in program.added.ids.items() if token in program.added.special}
    if shared.json:
        terminal.print_json(
            {"output": output, "model": name, "vocab_size": tokenizer.vocab_size, "special_tokens": special}
        )
        return
    terminal.print_text(f"{output}: {name}, {tokenizer.vocab_size:,} tokens")
    for token, id in list(special.items())[:_MOST_SHOWN]:
        terminal.print_text(f"{id:>7} {terminal.quoted(token)}")
    if len(special) > _MOST_SHOWN:
        terminal.print_text(f"and {len(special) - _MOST_SHOWN:,} more special tokens")
