"""Marked text: a reply in which each marker token is one character, and the phrases to look for in it.

Those characters are lone surrogates, which no decoded text has. So the letters of a marker, sampled as
ordinary tokens, never equal the marker.
"""

import functools
import re
from collections.abc import Iterable

Phrase = tuple[str, ...]
"""Text of the template as its units: markers, tags, words and signs. White space between them is free."""

_FIRST_MARK, _MOST_MARKS = 0xD800, 0x7F0
MARKS = "\ud800-\udfef"
"""For a regular expression's character class."""

# What stands in a phrase for the parts of a call that vary.
NAME, ID, INDEX, OBJECT, ARGUMENTS, KEY, VALUE = map(chr, range(0xDFF0, 0xDFF7))
SLOTS = NAME + ID + INDEX + OBJECT + ARGUMENTS

# Without a bound, a long run of white space would be read again at each id.
GAP = r"\s{0,64}"
_TAG = rf"""<\|"\|>|<[^<>\s="{SLOTS}{KEY}{VALUE}]+(?: \w+)?>|\[/?[A-Z][A-Z_]+\]"""
_UNIT = re.compile(rf"{_TAG}|\w+|\S")
_MARKER = re.compile(rf"{_TAG}|[{MARKS}]")


class Marks:
    """The character of each marker token."""

    def __init__(self, tokens: Iterable[str]) -> None:
        longest_first = sorted(set(tokens), key=lambda token: (-len(token), token))[:_MOST_MARKS]
        self.of_token = {token: chr(_FIRST_MARK + at) for at, token in enumerate(longest_first)}
        self._spellings = {ord(mark): token for token, mark in self.of_token.items()}
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def mark(self, text: str) -> str:
        """Of a template's own text, in which whatever spells a token is that token."""
        return self._pattern.sub(lambda found: self.of_token[found[0]], text)

    def spell(self, text: str) -> str:
        return text if text.isascii() else text.translate(self._spellings)


def phrase_of(text: str) -> Phrase:
    return tuple(_UNIT.findall(text))


def after_units(text: str, count: int) -> str:
    """The text that follows so many units."""
    return text[[0, *(unit.end() for unit in _UNIT.finditer(text))][count] :]


def is_marker(unit: str) -> bool:
    """Whether it is a marker token or a tag, which ordinary text is unlikely to have."""
    return bool(_MARKER.fullmatch(unit))


def has_marker(phrase: Phrase) -> bool:
    return any(map(is_marker, phrase))


def common_start(first: Phrase, *others: Phrase) -> Phrase:
    for at, unit in enumerate(first):
        if any(other[at : at + 1] != (unit,) for other in others):
            return first[:at]
    return first


def common_end(first: Phrase, second: Phrase) -> Phrase:
    return common_start(first[::-1], second[::-1])[::-1]


def without_start(phrase: Phrase, starts: Iterable[Phrase]) -> Phrase:
    """What is left when the phrase begins with none of these any more."""
    longest_first = sorted(filter(None, starts), key=len, reverse=True)
    while start := next((start for start in longest_first if phrase[: len(start)] == start), None):
        phrase = phrase[len(start) :]
    return phrase


def without_end(phrase: Phrase, end: Phrase) -> Phrase:
    return phrase[: -len(end)] if end and phrase[-len(end) :] == end else phrase


def source_of(phrase: Phrase) -> str:
    """A regular expression for the phrase. Its last word does not match the start of a longer one."""
    return GAP.join(map(re.escape, phrase)) + (r"(?!\w)" if phrase and phrase[-1][-1].isalnum() else "")


@functools.lru_cache(maxsize=4096)
def any_of(*phrases: Phrase) -> re.Pattern[str]:
    """Matches the longest of the phrases."""
    return re.compile("|".join(map(source_of, sorted(phrases, key=len, reverse=True))) or "(?!)")


@functools.lru_cache(maxsize=4096)
def start_of_any(*phrases: Phrase) -> re.Pattern[str]:
    """Matches the end of a text, from where more text could make it one of the phrases, or unmake it."""
    sources = []
    for phrase in filter(None, phrases):
        first, *atoms = (atom for unit in phrase for atom in (*map(re.escape, unit), GAP))
        # A phrase that is whole is certain, unless its last word may go on.
        open_atoms = atoms[:-1] if phrase[-1][-1].isalnum() else atoms[:-2]
        if open_atoms or len(atoms) > 1 or phrase[-1][-1].isalnum():
            rest = (atom if atom == GAP else rf"(?:{atom}|\Z)" for atom in open_atoms)
            sources.append(first + "".join(rest))
    return re.compile(rf"(?:{'|'.join(sources) or '(?!)'})\Z")
