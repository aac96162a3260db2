"""Learns merges: the commonest pair of neighbours becomes a token, again and again."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from tokenloom import _kernel
from tokenloom.errors import TokenloomError
from tokenloom.spec import models
from tokenloom.spec.traits import affixes_of, raw
from tokenloom.training.options import Options
from tokenloom.training.piece_counts import Pieces, encode_pieces

_READS_AS_BYTE = re.compile("<0x[0-9A-Fa-f+]{2}>")


class NewEntries(NamedTuple):
    symbols: list[str]
    """The optional symbols that earned a place."""
    tokens: list[str]
    merges: list[tuple[str, str]]
    """One for each token."""


def learn_merges(
    pieces: Pieces,
    bpe: models.BPE,
    vocabulary: Mapping[str, int],
    room: int,
    options: Options,
    *,
    optional: Mapping[str, int],
    excluded: Collection[str],
) -> NewEntries:
    """Up to `room` entries that continue `bpe`, which is taken to have this vocabulary.

    `optional` has symbols outside it, each with the tokens that a place in it would save. One gets a place
    when no merge would save more, or when a merge needs it. What is `excluded` is neither made nor merged.
    """
    affixes = affixes_of(bpe)
    spellings = [""] * (max(vocabulary.values(), default=-1) + 1)
    for token, id in vocabulary.items():
        spellings[id] = token
    outside = sorted(optional)
    ids = {**vocabulary, **{symbol: id for id, symbol in enumerate(outside, len(spellings))}}
    spellings += outside
    merger = _merger(pieces, replace(bpe, vocab=raw(ids)), len(spellings), options)

    waiting = {symbol: optional[symbol] for symbol in outside if symbol not in excluded}
    by_saving = sorted(waiting, key=waiting.__getitem__)
    taken = {*ids, *excluded}
    longest = options.max_token_length
    symbols, tokens, merges = entries = NewEntries([], [], [])
    while (free := room - len(symbols) - len(tokens)) > 0:
        count, left_id, right_id = merger.offer() or (0, 0, 0)
        while by_saving and free and optional[by_saving[-1]] >= max(count, options.min_frequency):
            if waiting.pop(symbol := by_saving.pop(), None) is not None:
                symbols.append(symbol)
                free -= 1
        if count < options.min_frequency:
            break
        left, right = pair = spellings[left_id], spellings[right_id]
        token = affixes.joined(left, right)
        needed = [symbol for symbol in dict.fromkeys(pair) if symbol in waiting] if waiting else ()
        if (
            len(needed) >= free
            or token in taken
            or left in excluded
            or right in excluded
            or (longest and len(affixes.bare(token)) > longest)
            or (bpe.byte_fallback and _READS_AS_BYTE.fullmatch(token))
        ):
            continue
        for symbol in needed:
            del waiting[symbol]
            symbols.append(symbol)
        merger.merge()
        spellings.append(token)
        taken.add(token)
        tokens.append(token)
        merges.append(pair)
        if len(tokens) % 256 == 1:
            options.progress("Merging", room - free, room)
    return entries


def _merger(pieces: Pieces, bpe: models.BPE, symbol_count: int, options: Options) -> _kernel.BpeTrainer:
    try:
        return _kernel.BpeTrainer(*encode_pieces(pieces, bpe, options.threads), pieces.counts, symbol_count)
    except _kernel.EncodeFailure:
        raise TokenloomError(
            f"The distinct pieces have {len(pieces.text):,} bytes, and merging takes about 1.4 billion "
            "symbols at most. Set a memory limit, or use a pattern that makes shorter pieces."
        ) from None
