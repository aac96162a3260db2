"""Trains a Unigram model: fit the chances of many candidates, drop the least useful, and fit again."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tokenloom import _kernel
from tokenloom.training.options import Options
from tokenloom.training.piece_counts import Pieces

LONGEST_TOKEN = 32
_LEAST_CHANCE = 1e-9
"""The kernel multiplies one inverse chance for each character of a token, and that must stay finite."""

CANDIDATES_PER_ENTRY = 3
_KEPT_SHARE = 0.8
_FITS_PER_ROUND = 1
_LONGEST_PIECE = 4096
_BYTES_PER_CALL = 4 << 20


def select(
    pieces: Pieces,
    symbols: dict[str, int],
    required: set[str],
    candidates: Sequence[str],
    room: int,
    options: Options,
) -> list[tuple[str, float]]:
    """The `required` symbols and the best `room` of the candidates, each with the logarithm of its chance.

    `symbols` has every character of the pieces. One that is a candidate falls back to bytes if it is dropped.
    """
    tokens = np.array(list(dict.fromkeys([*sorted({*symbols, *required}), *candidates])), object)
    wanted = set(candidates) - required
    is_symbol = np.array([len(token) == 1 for token in tokens])
    is_open = np.array([token in wanted for token in tokens])
    is_required = np.array([token in required for token in tokens])
    corpus = _Corpus(pieces, options.threads)
    chances = np.full(len(tokens), 1 / len(tokens))
    excess = max(int(is_open.sum()) - room, 0)
    fits = 2
    while True:
        encoded = [token.encode() for token in tokens]
        sizes = np.array([len(token) for token in encoded])
        packed = b"".join(encoded), np.concatenate([[0], sizes.cumsum()])
        lattice = _kernel.ForwardBackward(*packed)
        for _ in range(fits):
            uses = corpus.expected_uses(lattice, chances)
            chances = np.maximum(uses / uses.sum(), _LEAST_CHANCE)
        fits = _FITS_PER_ROUND
        open_count = int(is_open.sum())
        options.progress("Selecting", excess - max(open_count - room, 0), excess)
        if open_count <= room:
            break
        lengths = np.zeros(len(tokens))
        lattice.split_lengths(chances, *packed, lengths)
        savings = uses * np.where(is_symbol, np.maximum(sizes - 1, 1), lengths - 1)
        ranked = np.flatnonzero(is_open)[np.argsort(-savings[is_open], kind="stable")]
        is_open[ranked[max(room, int(open_count * _KEPT_SHARE)) :]] = False
        # A dropped symbol stays in the lattice, in place of its bytes.
        stays = is_open | is_symbol
        tokens, chances, is_symbol, is_open, is_required = (
            column[stays] for column in (tokens, chances, is_symbol, is_open, is_required)
        )
    kept = is_open | is_required
    scored = zip(tokens[kept].tolist(), np.log(chances[kept]).round(6).tolist(), strict=True)
    return sorted(scored, key=lambda entry: (-entry[1], entry[0]))


class _Corpus:
    """The pieces, with long ones cut, which bounds the lattice and lets threads share them."""

    def __init__(self, pieces: Pieces, threads: int) -> None:
        raw, bounds = np.frombuffer(pieces.text, np.uint8), np.asarray(pieces.bounds)
        long = np.flatnonzero(np.diff(bounds) > _LONGEST_PIECE)
        cuts = np.concatenate(
            [bounds, *(np.arange(bounds[i], bounds[i + 1], _LONGEST_PIECE) for i in long.tolist())]
        )
        for _ in range(3):
            cuts[len(bounds) :] -= raw[cuts[len(bounds) :]] & 0xC0 == 0x80
        self._bounds = np.unique(cuts) if len(long) else bounds
        self._counts = np.asarray(pieces.counts)[np.searchsorted(bounds, self._bounds[:-1], "right") - 1]
        # Ctrl-C is noticed between calls.
        starts = np.searchsorted(self._bounds, np.arange(0, len(raw), _BYTES_PER_CALL * threads))
        self._calls = list(pairwise([*starts.tolist(), len(self._counts)]))
        self._text, self._threads = pieces.text, threads

    def expected_uses(
        self, lattice: _kernel.ForwardBackward, chances: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        uses = np.zeros(len(chances), np.int64)
        for first, end in self._calls:
            bounds, counts = self._bounds[first : end + 1], self._counts[first:end]
            lattice.expect(chances, self._text, bounds, counts, self._threads, uses)
        return uses / _kernel.USE_UNIT
