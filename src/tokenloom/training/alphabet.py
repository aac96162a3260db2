"""The symbols that pieces are spelled with before anything is merged."""

from collections import Counter

from tokenloom.spec.traits import Affixes
from tokenloom.training.piece_counts import Pieces
from tokenloom.unicode.byte_alphabet import SYMBOLS, mapped_bytes

BYTE_SYMBOLS = sorted(SYMBOLS)
"""The characters that stand for bytes in a byte-level vocabulary, in GPT-2's order."""

_BLOCK_PIECES = 1 << 15


def byte_alphabet(affixes: Affixes) -> list[str]:
    return [form for forms in zip(*map(affixes.forms, BYTE_SYMBOLS), strict=True) for form in forms]


def count_symbols(pieces: Pieces, affixes: Affixes) -> Counter[str]:
    """Empty for pieces of bytes, whose alphabet is known without looking."""
    if pieces.are_bytes:
        return Counter()
    import numpy as np

    raw, bounds, counts = np.frombuffer(pieces.text, np.uint8), np.asarray(pieces.bounds), pieces.counts
    totals = np.zeros(4 * 0x110000)
    for first in range(0, len(counts), _BLOCK_PIECES):
        block = bounds[first : first + _BLOCK_PIECES + 1]
        is_lead = raw[block[0] : block[-1]] & 0xC0 != 0x80
        lengths = np.add.reduceat(is_lead, block[:-1] - block[0], dtype=np.int64)
        ends = lengths.cumsum()
        codes = np.frombuffer(pieces.text[block[0] : block[-1]].decode().encode("utf-32-le"), np.uint32)
        # Two low bits tell whether a character follows another, and whether it ends its piece.
        keys = codes * 4 + 2
        keys[ends - lengths] -= 2
        keys[ends - 1] += 1
        sums = np.bincount(keys, np.repeat(np.asarray(counts[first : first + _BLOCK_PIECES], float), lengths))
        totals[: len(sums)] += sums
    symbols: Counter[str] = Counter()
    for key in totals.nonzero()[0].tolist():
        symbol = affixes.prefix * (key >> 1 & 1) + chr(key >> 2) + affixes.suffix * (key & 1)
        symbols[symbol] += int(totals[key])
    return symbols


def reads_as_other_bytes(token: str) -> bool:
    """Whether a byte-level decoder would turn this text, such as `Kraków`, into another."""
    return not token.isascii() and mapped_bytes(token) is not None
