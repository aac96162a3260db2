"""Grapheme clusters: what a reader takes for one character, such as a flag or a letter with its accents."""

from bisect import bisect_right

from tokenloom.unicode.tables import labels

_CR, _LF, _CONTROL, _EXTEND, _ZWJ, _REGIONAL, _PREPEND, _SPACING, _L, _V, _T, _LV, _LVT, _PICTURE = range(
    1, 15
)
_CONSONANT, _LINKER, _CONJUNCT_EXTEND = 1, 2, 3
_HANGUL_FOLLOWERS = {_L: (_L, _V, _LV, _LVT), _LV: (_V, _T), _V: (_V, _T), _LVT: (_T,), _T: (_T,)}


def is_boundary(text: str, at: int) -> bool:
    """Whether a cut before `text[at]` leaves every cluster whole, by the rules of UAX #29."""
    if not 0 < at < len(text):
        return True
    before, after = _kind(text[at - 1]), _kind(text[at])
    if _CR <= before <= _CONTROL or _CR <= after <= _CONTROL:
        return (before, after) != (_CR, _LF)
    if after in (_EXTEND, _ZWJ, _SPACING, *_HANGUL_FOLLOWERS.get(before, ())) or before == _PREPEND:
        return False
    earlier = (text[index] for index in reversed(range(at - 1)))
    if (before, after) == (_ZWJ, _PICTURE):
        return next((kind for kind in map(_kind, earlier) if kind != _EXTEND), None) != _PICTURE
    if before == after == _REGIONAL:
        run = next((count for count, kind in enumerate(map(_kind, earlier)) if kind != _REGIONAL), at - 1)
        return run % 2 == 1
    return not _joins_conjunct(text, at)


def _joins_conjunct(text: str, at: int) -> bool:
    linked = False
    if _label(text[at]) >> 4 == _CONSONANT:
        for index in reversed(range(at)):
            role = _label(text[index]) >> 4
            if role not in (_LINKER, _CONJUNCT_EXTEND):
                return linked and role == _CONSONANT
            linked = linked or role == _LINKER
    return False


def _kind(character: str) -> int:
    return _label(character) & 15


def _label(character: str) -> int:
    starts, values = labels("grapheme")
    return values[bisect_right(starts, ord(character)) - 1]
