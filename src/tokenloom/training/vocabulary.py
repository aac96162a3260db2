"""From counted pieces to the entries of a new vocabulary, for each kind of model."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from tokenloom.errors import TokenloomError
from tokenloom.spec import Spec, models
from tokenloom.spec.traits import affixes_of, falls_back, is_byte_level
from tokenloom.training import presets
from tokenloom.training.alphabet import byte_alphabet, count_symbols
from tokenloom.training.bpe import NewEntries, learn_merges
from tokenloom.training.options import Options
from tokenloom.training.piece_counts import Pieces
from tokenloom.unicode.byte_alphabet import BYTE_TOKENS


class Learned(NamedTuple):
    tokens: list[str]
    """In the order of their ids."""
    merges: Collection[tuple[str, str]] = ()
    scores: dict[str, float] | None = None


def fixed_alphabet(spec: Spec, reserved: Collection[str] = ()) -> list[str]:
    """What the vocabulary holds whatever the corpus, so that no text is lost."""
    if isinstance(spec.model, models.WordLevel):
        return []
    affixes = affixes_of(spec.model)
    if is_byte_level(spec):
        return [*BYTE_TOKENS * falls_back(spec.model), *byte_alphabet(affixes)]
    # Decoders turn the marker into a space before they read bytes, so it must not fall back.
    marker = presets.space_marker(spec)
    symbols = affixes.forms(marker) if marker else []
    if isinstance(spec.model, models.Unigram) and spec.model.byte_fallback:
        # Unigram would take a special token, whatever its score, to get past a character that it lacks.
        symbols += sorted({char for token in reserved for char in token if char.isascii()} - {" ", *symbols})
    return [*BYTE_TOKENS * falls_back(spec.model), *symbols]


def free_entries(size: int, reserved: Collection[str], alphabet: Collection[str], way_on: str = "") -> int:
    symbols = len({*alphabet} - {*reserved})
    if size < len(reserved) + symbols:
        raise TokenloomError(
            f"A vocabulary of {size:,} is too small: the alphabet takes {symbols:,} entries and special or "
            f"added tokens take {len(reserved):,}. Ask for at least {symbols + len(reserved):,}{way_on}."
        )
    return size - len(reserved) - symbols


def learn(spec: Spec, pieces: Pieces, size: int, reserved: Collection[str], options: Options) -> Learned:
    """With the `reserved` tokens, which the alphabet may repeat, the entries make at most `size`."""
    model = spec.model
    if isinstance(model, models.WordLevel):
        return Learned(_commonest_words(pieces, size - len(reserved), reserved, options))
    affixes = affixes_of(model)
    symbols = count_symbols(pieces, affixes)
    fixed = fixed_alphabet(spec, reserved)
    left_out = _rarest(symbols, set(fixed), spec, options.max_alphabet)
    seen = sorted(symbols.keys() - {*fixed, *left_out})
    if isinstance(model, models.WordPiece):
        # A character that the corpus has only inside words can still start one.
        seen = sorted({*map(affixes.bare, seen), *seen} - {*fixed}, key=lambda symbol: (len(symbol), symbol))
    alphabet = fixed if falls_back(model) else [*fixed, *seen]
    room = free_entries(size, reserved, alphabet, "" if alphabet == fixed else ", or set max_alphabet")
    optional = savings(symbols, {*alphabet})
    excluded = {*reserved, *left_out} - {*alphabet}
    bpe = models.BPE(Raw(), Raw(b"[]"), None, None, *affixes, byte_fallback=falls_back(model))

    def merged(room: int, options: Options) -> NewEntries:
        ids = {symbol: id for id, symbol in enumerate(alphabet)}
        return learn_merges(pieces, bpe, ids, room, options, optional=optional, excluded=excluded)

    if not isinstance(model, models.Unigram):
        entries = merged(room, options)
        return Learned([*alphabet, *sorted(entries.symbols), *entries.tokens], entries.merges)

    from tokenloom.training import unigram

    longest = min(options.max_token_length or unigram.LONGEST_TOKEN, unigram.LONGEST_TOKEN)
    entries = merged(room * unigram.CANDIDATES_PER_ENTRY, replace(options, max_token_length=longest))
    required = {symbol for symbol in alphabet if len(symbol) == 1}
    scores = dict(unigram.select(pieces, symbols, required, entries.symbols + entries.tokens, room, options))
    return Learned([*BYTE_TOKENS * model.byte_fallback, *scores], scores=scores)


def savings(symbols: Counter[str], known: Collection[str]) -> dict[str, int]:
    """For each symbol that is not known, the byte tokens that an entry of its own would save.

    A character of one byte saves none, but is treated as if it saved one: it reads better than `<0x41>`.
    """
    return {
        symbol: count * max(len(symbol.encode()) - 1, 1)
        for symbol, count in symbols.items()
        if symbol not in known
    }


def _rarest(symbols: Counter[str], fixed: set[str], spec: Spec, most_chars: int | None) -> set[str]:
    if most_chars is None:
        return set()
    bare = affixes_of(spec.model).bare
    chars: Counter[str] = Counter()
    for symbol, count in symbols.items():
        chars[bare(symbol)] += count
    kept = set(sorted(chars, key=lambda char: (-chars[char], char))[:most_chars])
    return {symbol for symbol in symbols if bare(symbol) not in kept and symbol not in fixed}


def _commonest_words(pieces: Pieces, room: int, reserved: Collection[str], options: Options) -> list[str]:
    longest = options.max_token_length or len(pieces.text)
    ranked = sorted(
        (-count, word)
        for word, count in zip(pieces.strings(), pieces.counts, strict=True)
        if count >= options.min_frequency and len(word) <= longest and word not in reserved
    )
    return [word for _, word in ranked[:room]]
