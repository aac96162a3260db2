"""Byte symbols that were rewritten when the file went through a Unicode normalization, as in a web form."""

import json
import unicodedata
from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from tokenloom.checking.runner import Runner
from tokenloom.spec import models
from tokenloom.spec.traits import merges_of, pieces_of, raw
from tokenloom.unicode.byte_alphabet import BYTE_OF_SYMBOL, SYMBOLS

# Vocabularies list the symbols by byte or, as GPT-2 and the trainers do, by code point.
_ORDERS = (list(SYMBOLS), sorted(SYMBOLS))


class MangledByte(NamedTuple):
    id: int
    found: str
    symbol: str

    @property
    def byte(self) -> int:
        return SYMBOLS.index(self.symbol)


def find(runner: Runner) -> list[MangledByte]:
    """A missing symbol's normal form counts only beside one of that symbol's neighbours in the alphabet."""
    id_of = runner.program.model.vocabulary.id_of
    missing = [symbol for symbol in SYMBOLS if id_of(symbol) is None and len(_spellings(symbol)) > 1]
    if not runner.is_byte_level or not missing:
        return []
    entries = _entries(runner.spec.model)
    token_at = {id: token for token, id in entries}
    wanted = set().union(*map(_spellings, missing))
    candidates = [(token, id) for token, id in entries if token in wanted]

    def fit(symbol: str, id: int, reach: int) -> int:
        """How many entries around this id are those that the alphabet has around the symbol."""
        return max(
            sum(
                token_at.get(id + step) in _spellings(order[place])
                for step in range(-reach, reach + 1)
                if step and 0 <= (place := order.index(symbol) + step) < len(order)
            )
            for order in _ORDERS
        )

    # An entry that is a symbol itself, such as the '2' that '²' becomes, is damage only if it is repeated.
    # Both have a '3' beside them, so it takes a wider look to tell which is which.
    counts = Counter(token for token, _ in entries)
    return sorted(
        MangledByte(id, token, symbol)
        for symbol in missing
        for token, id in candidates
        if token in _spellings(symbol)
        and fit(symbol, id, 1)
        and (token not in BYTE_OF_SYMBOL or (counts[token] > 1 and fit(symbol, id, 4) > fit(token, id, 4)))
    )


def restored(model: models.Model, mangled: list[MangledByte]) -> models.Model | None:
    """None if merges were damaged too, in a way that has more than one reading."""
    symbol_at = {one.id: one.symbol for one in mangled}
    if isinstance(model, models.Unigram):
        pieces = enumerate(pieces_of(model))
        return replace(model, vocab=raw([(symbol_at.get(id, t), score) for id, (t, score) in pieces]))
    entries = [(symbol_at.get(id, token), id) for token, id in _entries(model)]
    if not isinstance(model, models.BPE):
        return replace(model, vocab=raw(dict(entries)))
    merges = merges_of(model)
    parts = {part for merge in merges for part in merge}
    renamed = {one.found: one.symbol for one in mangled if one.symbol not in parts}
    if any(token in renamed and token in parts for token, _ in entries):
        return None
    fixed = []
    for left, right in merges:
        pair = renamed.get(left, left), renamed.get(right, right)
        if pair != (left, right):
            renamed[left + right] = "".join(pair)
        fixed.append(pair)
    results = {left + right for left, right in merges}
    vocabulary = {renamed.get(token, token) if token in results else token: id for token, id in entries}
    if len(vocabulary) < len(entries):
        return None
    return replace(model, vocab=raw(vocabulary), merges=raw(fixed))


def _spellings(symbol: str) -> set[str]:
    # These characters' decompositions are the same in every version of Unicode.
    return {symbol, *(unicodedata.normalize(form, symbol) for form in ("NFKC", "NFKD", "NFD"))}


def _entries(model: models.Model) -> list[tuple[str, int]]:
    """With the repeated tokens that a dict would lose."""
    if isinstance(model, models.Unigram):
        return [(token, id) for id, (token, _) in enumerate(pieces_of(model))]
    pairs: list[tuple[str, int]] = json.loads(bytes(model.vocab), object_pairs_hook=list)
    return pairs
