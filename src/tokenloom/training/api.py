"""Trains, extends and prunes tokenizers, and runs each result through `check`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from msgspec.structs import replace

from tokenloom import _kernel, checking
from tokenloom.encoding.threads import thread_count
from tokenloom.errors import TokenloomError, warn
from tokenloom.formats.loader import Source
from tokenloom.pickling import exported
from tokenloom.tokenizer import Tokenizer, load
from tokenloom.training import extension, finalize, presets, pruning, resized
from tokenloom.training.inputs import Corpus, texts_of
from tokenloom.training.options import OnProgress, Options, byte_count, whole_number
from tokenloom.training.progress import reporting
from tokenloom.training.recipe import make_recipe
from tokenloom.training.resized import Resized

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
    min_frequency: int = 1,
    max_token_length: int | None = None,
    max_alphabet: int | None = None,
    memory_limit: int | str | None = None,
    threads: int | None = None,
    progress: bool | OnProgress = True,
) -> Tokenizer:
    """Learn a vocabulary. What `check` finds wrong with the result is given as warnings.

    texts: any iterable of texts or of lists of texts, read once; or paths of files, folders or globs.
    vocab_size: special tokens included. By default that of `like`, or else 32,768.
    like: a tokenizer or a config, whose pipeline, special tokens, roles and chat template are taken.
    model: "bpe" (on bytes, the default), "sentencepiece-bpe", "unigram", "wordpiece" or "wordlevel".
    special_tokens: they take the first ids, in the place of the model's usual ones. With `like`, the last.
    roles: such as {"eos": "<|end|>"}. Usual spellings like <s> and [PAD] get their role unasked.
    pattern: a regular expression whose matches are the pieces, in the place of the pipeline's way to split.
    move_ids: put tokens last whose declared ids cannot be kept, and do not raise.
    min_frequency: how often a pair, or a word of WordLevel, must occur.
    max_token_length: in bytes for a byte-level model, and otherwise in characters.
    max_alphabet: keep only this many of the commonest characters.
    memory_limit: for the counts, in bytes or as "2GB". Past it the rarest pieces are dropped.
    progress: a bar if standard error is a terminal, or a function that gets (phase, done, total).
    """
    size = None if vocab_size is None else whole_number("vocab_size", vocab_size, 1, _LARGEST_SIZE)
    kind = None if model is None else presets.kind_named(model)
    with _options(threads, progress, min_frequency, memory_limit, max_token_length, max_alphabet) as options:
        recipe = make_recipe(like, kind, special_tokens, roles, pattern)
        if move_ids:
            recipe = replace(recipe, fixed_tokens=frozenset())
        tokenizer = finalize.build(recipe, texts_of(texts), size or recipe.size, options)
    _warn_of_findings(tokenizer)
    return tokenizer


@exported
def extend(
    tokenizer: Source | Tokenizer,
    texts: Corpus,
    *,
    new_tokens: int | None = None,
    vocab_size: int | None = None,
    min_frequency: int = 1,
    max_token_length: int | None = None,
    memory_limit: int | str | None = None,
    threads: int | None = None,
    progress: bool | OnProgress = True,
) -> Resized:
    """Continue a BPE tokenizer's merges, by `new_tokens` or up to `vocab_size`. No id moves.

    The other options are those of `train`.
    """
    old = tokenizer if isinstance(tokenizer, Tokenizer) else load(tokenizer)
    size = resized.id_bound(old)
    if (new_tokens is None) == (vocab_size is None):
        raise TokenloomError(
            f"Give either new_tokens or vocab_size. The vocabulary has {size:,} entries now."
        )
    if vocab_size is not None:
        new_tokens = whole_number("vocab_size", vocab_size, size + 1, _LARGEST_SIZE) - size
    room = whole_number("new_tokens", new_tokens, 1, _LARGEST_SIZE - size)
    with _options(threads, progress, min_frequency, memory_limit, max_token_length) as options:
        result = extension.extend(old, texts_of(texts), room, options)
    _warn_of_findings(result.tokenizer)
    return result


@exported
def prune(
    tokenizer: Source | Tokenizer,
    texts: Corpus,
    *,
    vocab_size: int | None = None,
    min_frequency: int = 1,
    memory_limit: int | str | None = None,
    threads: int | None = None,
    progress: bool | OnProgress = True,
) -> Resized:
    """Keep the tokens that the texts use, those that they are merged from, the alphabet and added tokens.

    vocab_size: also drop the rarest tokens, until at most this many are left.
    min_frequency: also drop tokens that are used less often.
    """
    old = tokenizer if isinstance(tokenizer, Tokenizer) else load(tokenizer)
    size = None if vocab_size is None else whole_number("vocab_size", vocab_size, 1)
    with _options(threads, progress, min_frequency, memory_limit) as options:
        result = pruning.prune(old, texts_of(texts), size, options)
    _warn_of_findings(result.tokenizer)
    return result


@contextmanager
def _options(
    threads: int | None,
    progress: bool | OnProgress,
    min_frequency: int,
    memory_limit: int | str | None,
    max_token_length: int | None = None,
    max_alphabet: int | None = None,
) -> Iterator[Options]:
    with reporting(progress) as on_progress:
        yield Options(
            thread_count(threads),
            on_progress,
            # Other trainers spell "no minimum" as 0.
            max(whole_number("min_frequency", min_frequency, 0), 1),
            None if max_token_length is None else whole_number("max_token_length", max_token_length, 1),
            None if max_alphabet is None else whole_number("max_alphabet", max_alphabet, 1),
            None if memory_limit is None else byte_count("memory_limit", memory_limit),
        )


def _warn_of_findings(tokenizer: Tokenizer) -> None:
    for finding in checking.check(tokenizer):
        if finding.severity != "note":
            warn(f"check finds [{finding.code}] in the result. {finding.message} {finding.fix}")
