"""The bytes that one token adds in the middle of a text."""

from collections.abc import Sequence

from tokenloom.decoding import steps
from tokenloom.decoding.regex_replace import RegexReplace
from tokenloom.spec import decoders
from tokenloom.unicode.byte_alphabet import fallback_byte, mapped_bytes


def bytes_in_context(chain: Sequence[steps.Step], token: str, *, verbatim: bool) -> bytes:
    """What depends on the neighbours, or on the ends of the whole text, is left out."""
    joined = False
    for step in chain:
        match step:
            case steps.Substitute(old, new):
                token = token.replace(old, new)
            case steps.Separate(glue):
                token = steps.separated(token, glue)
            case steps.EndWords(suffix):
                token = token.replace(suffix, " ")
            case decoders.Strip() if not joined:
                token = steps.stripped(step, token)
            case RegexReplace() if _is_text(token):
                token = _replace_inside(step, token) if joined else step.apply(token)
            case decoders.ByteFallback() if not joined and (byte := fallback_byte(token)):
                token = byte.decode(errors="surrogateescape")
            case decoders.ByteLevel() if not verbatim and (data := mapped_bytes(token)):
                token = data.decode(errors="surrogateescape")
        joined = joined or isinstance(step, steps.JOINING)
    return token.encode(errors="surrogateescape")


def _is_text(token: str) -> bool:
    """Whether it holds whole characters only. Stray bytes travel as lone surrogates."""
    return not any("\udc80" <= character <= "\udcff" for character in token)


def _replace_inside(step: RegexReplace, token: str) -> str:
    """A noncharacter on each side keeps anchors from taking the token's ends for those of the text."""
    return step.apply(f"\uffff{token}\uffff").removeprefix("\uffff").removesuffix("\uffff")
