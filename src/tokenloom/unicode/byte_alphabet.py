"""The printable characters that stand for bytes in a byte-level vocabulary."""

import codecs

_SELF_SPELLED = frozenset((*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)))
_OTHERS = [byte for byte in range(256) if byte not in _SELF_SPELLED]

SYMBOLS = "".join(chr(byte if byte in _SELF_SPELLED else 0x100 + _OTHERS.index(byte)) for byte in range(256))
"""By byte."""
BYTE_OF_SYMBOL = {symbol: byte for byte, symbol in enumerate(SYMBOLS)}


def spelled(data: bytes) -> str:
    """The bytes in this alphabet."""
    return codecs.charmap_decode(data, "strict", SYMBOLS)[0]


def mapped_bytes(token: str) -> bytes | None:
    """The bytes that a token spells, if all of it is in the alphabet."""
    try:
        return bytes(map(BYTE_OF_SYMBOL.__getitem__, token))
    except KeyError:
        return None
