"""Trains, extends and prunes tokenizers, and runs each result through `check`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Unpack

from msgspec.structs import replace

from tokenloom import _kernel, checking
from tokenloom.arguments import whole_number
from tokenloom.encoding.threads import thread_count
from tokenloom.errors import TokenloomError, warn
from tokenloom.formats import portable
from tokenloom.formats.loader import Source
from tokenloom.pickling import exported
from tokenloom.progress import ProgressBar
from tokenloom.spec import models
from tokenloom.tokenizer import Tokenizer, core_of, load
from tokenloom.training import extension, finalize, presets, pruning
from tokenloom.training.inputs import Corpus, texts_of
from tokenloom.training.options import CorpusOptions, Options, byte_count
from tokenloom.training.recipe import make_recipe
from tokenloom.training.resized import Resized, with_spec

__all__ = ["Resized", "extend", "prune", "train"]

_LARGEST_SIZE = _kernel.ID_BOUND // 2
"""The other ids are for symbols that are weighed and not kept."""


@exported
def train(
    texts: Corpus,
    *,
    vocab_size: int | None = None,
    like: Source | Tokenizer | None = None,
    model: str | None = None,
    special_tokens: Iterable[str] | None = None,
    roles: Mapping[str, str] | None = None,
    pattern: str | None = None,
    move_ids: bool = False,
    max_token_length: int | None = None,
    max_alphabet: int | None = None,
    **options: Unpack[CorpusOptions],
) -> Tokenizer:
    """Learn a vocabulary. What `check` finds wrong with the result is given as warnings.

    Args:
        texts: Any iterable of texts or of lists of texts, read once; or paths of files, folders or globs.
        vocab_size: Special tokens included. By default that of `like`, or else 32,768.
        like: A tokenizer or a config, whose pipeline, special tokens, roles and chat template are taken.
        model: "bpe" (on bytes, the default), "sentencepiece-bpe", "unigram", "wordpiece" or "wordlevel".
        special_tokens: They take the first ids, in place of the model's usual ones. With `like`, the last.
        roles: Such as `{"eos": "<|end|>"}`. Usual spellings like `<s>` and `[PAD]` get their role unasked.
        pattern: A regular expression whose matches are the pieces, in place of the pipeline's way to split.
        move_ids: Put tokens last whose declared ids cannot be kept, and do not raise.
        max_token_length: In bytes for a byte-level model, and otherwise in characters.
        max_alphabet: Keep only this many of the commonest characters.

    Keyword Args:
        input_format (str): The format of the files, such as "csv-unquoted". By default their names tell.
        field (str): The field or column of the files that holds the text. By default "text".
        min_frequency (int): How often a pair, or a word of WordLevel, must occur. By default once.
        memory_limit (int | str): For the counts, in bytes or as "2GB". Past it the rarest pieces are dropped.
        threads (int): By default one for each core.
        progress (bool | Callable): A bar on a terminal (default), or a function of (phase, done, total).
    """
    size = None if vocab_size is None else whole_number("vocab_size", vocab_size, 1, _LARGEST_SIZE)
    kind = None if model is None else presets.kind_named(model)
    with _started(texts, options, max_token_length, max_alphabet) as (corpus, checked):
        recipe = make_recipe(like, kind, special_tokens, roles, pattern)
        if move_ids:
            recipe = replace(recipe, fixed_tokens=frozenset())
        tokenizer = finalize.build(recipe, corpus, size or recipe.size, checked)
    _warn_of_findings(tokenizer)
    return tokenizer


@exported
def extend(
    tokenizer: Source | Tokenizer,
    texts: Corpus,
    *,
    new_tokens: int | None = None,
    vocab_size: int | None = None,
    max_token_length: int | None = None,
    **options: Unpack[CorpusOptions],
) -> Resized:
    """Continue a BPE tokenizer's merges, by `new_tokens` or up to `vocab_size`. No id moves.

    The other options are those of `train`.
    """
    old = _to_resize(tokenizer)
    size = core_of(old).program.id_bound
    if (new_tokens is None) == (vocab_size is None):
        raise TokenloomError(
            f"Give either new_tokens or vocab_size. The vocabulary has {size:,} entries now."
        )
    if vocab_size is not None:
        new_tokens = whole_number("vocab_size", vocab_size, size + 1, _LARGEST_SIZE) - size
    room = whole_number("new_tokens", new_tokens, 1, _LARGEST_SIZE - size)
    with _started(texts, options, max_token_length) as (corpus, checked):
        result = extension.extend(old, corpus, room, checked)
    _warn_of_findings(result.tokenizer)
    return result


@exported
def prune(
    tokenizer: Source | Tokenizer,
    texts: Corpus,
    *,
    vocab_size: int | None = None,
    **options: Unpack[CorpusOptions],
) -> Resized:
    """Keep the tokens that the texts use, those that they are merged from, the alphabet and added tokens.

    With `vocab_size`, the rarest tokens are dropped too, until at most that many are left. With
    `min_frequency`, so are those that are used less often. The other options are those of `train`.
    """
    old = _to_resize(tokenizer)
    size = None if vocab_size is None else whole_number("vocab_size", vocab_size, 1)
    with _started(texts, options) as (corpus, checked):
        result = pruning.prune(old, corpus, size, checked)
    _warn_of_findings(result.tokenizer)
    return result


def _to_resize(source: Source | Tokenizer) -> Tokenizer:
    """The result is a tokenizer.json, so the work starts from the nearest one."""
    tokenizer = load(source)
    spec = core_of(tokenizer).spec
    if isinstance(spec.model, models.Renumbered) or (nearest := portable.nearest(spec)) == spec:
        return tokenizer
    if differences := portable.differences(spec):
        warn(f"The new tokenizer is a tokenizer.json. Some texts get other tokens, as {differences[0]}.")
    return with_spec(tokenizer, nearest)


@contextmanager
def _started(
    texts: Corpus,
    options: CorpusOptions,
    max_token_length: int | None = None,
    max_alphabet: int | None = None,
) -> Iterator[tuple[Iterator[str | bytes], Options]]:
    """The texts and the checked options, while the progress bar lasts."""
    for name in options.keys() - CorpusOptions.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {name!r}")
    progress, memory_limit = options.get("progress", True), options.get("memory_limit")
    with ProgressBar(enabled=bool(progress)) as bar:
        checked = Options(
            thread_count(options.get("threads")),
            progress if callable(progress) else bar.update,
            # Other trainers spell "no minimum" as 0.
            max(whole_number("min_frequency", options.get("min_frequency", 1), 0), 1),
            None if max_token_length is None else whole_number("max_token_length", max_token_length, 1),
            None if max_alphabet is None else whole_number("max_alphabet", max_alphabet, 1),
            None if memory_limit is None else byte_count("memory_limit", memory_limit),
        )
        yield texts_of(texts, options.get("input_format"), options.get("field")), checked


def _warn_of_findings(tokenizer: Tokenizer) -> None:
    # To grow the embeddings is the caller's next step.
    for finding in checking.check(tokenizer, ignore=["id-past-embeddings"]):
        if finding.severity != "note":
            warn(f"check finds [{finding.code}] in the result. {finding.message} {finding.fix}")
