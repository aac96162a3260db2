"""Makes every character visible, so that none can hide in a picture or control what shows it."""

import itertools
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from tokenloom.unicode.charset import contains
from tokenloom.unicode.properties import onig_property

_WHITE_SPACE = {" ": "␣", "\n": "↵", "\t": "⇥", "\r": "⟨CR⟩"}
_BASE = "◌"
# A text's own ␣ must not pass for a space. The braille blank is a symbol that draws nothing.
_SPELLED_OUT = frozenset("␣↵⇥◌⟨⟩\u2800")


class Part(NamedTuple):
    text: str
    is_mark: bool
    """It stands for something, and is not the text itself."""


def parts_of(text: str) -> list[Part]:
    parts: list[Part] = []
    for kind, run in itertools.groupby(text, _kind_of):
        chars = "".join(run)
        match kind:
            case "byte":
                parts.append(Part(f"⟨{chars.encode(errors='surrogateescape').hex(' ').upper()}⟩", True))
            case "hidden":
                marks = (_WHITE_SPACE.get(char) or f"⟨U+{ord(char):04X}⟩" for char in chars)
                parts.append(Part("".join(marks), True))
            case _:
                # Without a base of its own, an accent would attach to whatever was drawn before it.
                base = _BASE if unicodedata.category(chars[0]).startswith("M") else ""
                parts.append(Part(base + chars, False))
    return parts


def visible(text: str) -> str:
    """With marks, such as ␣ and ⟨U+200B⟩, for what cannot be seen."""
    return "".join(part.text for part in parts_of(text))


def visible_prose(text: str) -> str:
    """For a name or a sentence, whose spaces need no marks."""
    return " ".join(map(visible, text.split(" ")))


def starts_right_to_left(text: str) -> bool:
    """Whether its first letter is written that way."""
    directions = map(unicodedata.bidirectional, text)
    return next((direction for direction in directions if direction in ("L", "R", "AL")), "L") != "L"


@lru_cache(maxsize=4096)
def _kind_of(char: str) -> str:
    if "\udc80" <= char <= "\udcff":
        return "byte"
    if char in _WHITE_SPACE or char in _SPELLED_OUT or not char.isprintable():
        return "hidden"
    return "hidden" if contains(onig_property("Default_Ignorable_Code_Point") or (), ord(char)) else "text"
