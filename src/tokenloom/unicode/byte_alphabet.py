"""How a vocabulary spells bytes: as printable characters if it is byte-level, or else as `<0x0A>`."""

import codecs
import re

_SELF_SPELLED = frozenset((*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)))
_OTHERS = [byte for byte in range(256) if byte not in _SELF_SPELLED]

SYMBOLS = "".join(chr(byte if byte in _SELF_SPELLED else 0x100 + _OTHERS.index(byte)) for byte in range(256))
"""By byte."""
BYTE_OF_SYMBOL = {symbol: byte for byte, symbol in enumerate(SYMBOLS)}
# The reference reads the two characters as a number, so a plus sign may stand for the first digit.
_BYTE_TOKEN = re.compile(r"<0x([+0-9A-Fa-f][0-9A-Fa-f])>")
BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))
UTF8_BYTES = tuple(byte for byte in range(0xF5) if byte not in (0xC0, 0xC1))


def spelled(data: bytes) -> str:
    """The bytes in this alphabet."""
    return codecs.charmap_decode(data, "strict", SYMBOLS)[0]


def mapped_bytes(token: str) -> bytes | None:
    """The bytes that a token spells, if all of it is in the alphabet."""
    try:
        return bytes(map(BYTE_OF_SYMBOL.__getitem__, token))
    except KeyError:
        return None


def fallback_byte(token: str) -> bytes | None:
    """The byte that a token such as `<0x0A>` stands for."""
    found = _BYTE_TOKEN.fullmatch(token)
    return bytes((int(found[1], 16),)) if found else None
