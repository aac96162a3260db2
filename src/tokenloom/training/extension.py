"""Continues a BPE model's merges on a new corpus.

The new merges rank last, so they only join what the old ones leave: no text gets longer. Each joins two
tokens that the model really put side by side, so each new token is what its own text encodes to.
"""

from collections.abc import Iterable
from itertools import groupby, pairwise

from msgspec.structs import replace

from tokenloom.errors import TokenloomError, warn
from tokenloom.spec import models
from tokenloom.spec.traits import affixes_of, merges_of, raw
from tokenloom.tokenizer import Tokenizer, core_of
from tokenloom.training import presets, prompt_format, resized
from tokenloom.training.alphabet import count_symbols
from tokenloom.training.bpe import NewEntries, learn_merges
from tokenloom.training.options import Options
from tokenloom.training.piece_counter import count_pieces
from tokenloom.training.resized import Resized
from tokenloom.training.vocabulary import savings
from tokenloom.unicode.byte_alphabet import BYTE_TOKENS


def extend(old: Tokenizer, texts: Iterable[str | bytes], room: int, options: Options) -> Resized:
    spec = core_of(old).spec
    bpe = spec.model
    if not isinstance(bpe, models.BPE):
        raise TokenloomError(
            f"Only BPE has merges to continue, and this model is {type(bpe).__name__}. "
            "Train a new one like it, or add whole tokens with with_tokens."
        )
    known = core_of(old).program.model.vocabulary.to_dict()
    # An added token outside the model takes the first id after it, so it would move as the model grows.
    moved_in = {token: id for token, id in core_of(old).program.added.ids.items() if token not in known}
    vocabulary = known | moved_in
    pieces = count_pieces(presets.split_at_words(spec, known), texts, options)
    entries = learn_merges(
        pieces,
        bpe,
        vocabulary,
        room,
        options,
        optional=savings(count_symbols(pieces, affixes_of(bpe)), vocabulary),
        excluded={*moved_in, *filter(None, [bpe.unk_token]), *BYTE_TOKENS * bpe.byte_fallback}
        | (_of_prompts(old, bpe) - vocabulary.keys()),
    )
    new_tokens = [*entries.symbols, *entries.tokens]
    if len(new_tokens) < room:
        warn(
            f"The corpus, {pieces.describe()}, gives only {len(new_tokens):,} of the {room:,} new tokens. "
            "Give it more text."
        )

    first = core_of(old).program.id_bound
    extended = replace(
        bpe,
        vocab=raw(vocabulary | {token: id for id, token in enumerate(new_tokens, first)}),
        merges=raw([*merges_of(bpe), *entries.merges]),
    )
    spelled = _old_spellings(entries, vocabulary, bpe)
    before, after = (
        resized.tokens_per_byte(pieces, resized.uses_by_id(pieces, model, options.threads))
        for model in (bpe, extended)
    )
    return Resized(
        resized.with_spec(old, presets.decoding_whole(replace(spec, model=extended), moved_in)),
        list(range(first)),
        [*([id] for id in range(first)), *(spelled[token] for token in new_tokens)],
        before,
        after,
    )


def _of_prompts(old: Tokenizer, bpe: models.BPE) -> set[str]:
    """The new tokens that would change the prompt format: neighbours joined, and bytes made a character."""
    joined, bytes_of = affixes_of(bpe).joined, {token: byte for byte, token in enumerate(BYTE_TOKENS)}
    found: set[str] = set()
    for row in prompt_format.tokens_of(old):
        found.update(joined(left, right) for left, right in pairwise(row))
        for are_bytes, run in groupby(row, bytes_of.__contains__):
            if are_bytes:
                found.update(bytes(map(bytes_of.__getitem__, run)).decode(errors="ignore"))
    return found


def _old_spellings(entries: NewEntries, vocabulary: dict[str, int], bpe: models.BPE) -> dict[str, list[int]]:
    spelled = {token: [id] for token, id in vocabulary.items()}
    for symbol in entries.symbols:
        fallbacks: list[str | None] = [BYTE_TOKENS[byte] for byte in symbol.encode()]
        if not bpe.byte_fallback or not all(token in vocabulary for token in fallbacks):
            fallbacks = [bpe.unk_token]
        spelled[symbol] = [vocabulary[token] for token in fallbacks if token in vocabulary]
    for token, (left, right) in zip(entries.tokens, entries.merges, strict=True):
        spelled[token] = spelled[left] + spelled[right]
    return spelled
