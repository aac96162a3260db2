"""Where a reader would cut a text."""

import re
from collections.abc import Iterator

from tokenloom.unicode import graphemes

# A run of marks or flags that is longer than this is nothing that a reader sees as one character.
LONGEST_CLUSTER = 64
# How far a pattern may read past the place that it is asked about, in characters.
_CONTEXT = 256
_FIRST_SEARCH = 384

_LINE_ENDS = r"\s*\n"
_CLOSERS = r"""["'”’»)\]*_」』）】》]*+"""
_SPACED_STOPS, _FULL_STOPS = ".!?…։؟۔।॥።", "。！？｡။។"
_ABBREVIATION = r"(?<!\.[A-Za-z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\bMrs\.)"
_STOP = (
    rf"[{_SPACED_STOPS}{_FULL_STOPS}]"
    rf"(?:(?<![{_FULL_STOPS}])(?={_CLOSERS}\s){_ABBREVIATION}|(?<=[{_FULL_STOPS}])(?![。！？｡!?])){_CLOSERS}"
)

# The kinds of boundary, best first. A match ends where the white space does, but leaves the next line its
# indentation. All but the last start with a fixed character, which `re` finds many times faster.
KINDS = tuple(
    re.compile(pattern)
    for pattern in (
        rf"\n{_LINE_ENDS}",
        rf"{_STOP}{_LINE_ENDS}",
        rf"{_STOP}(?:{_LINE_ENDS}|\s*+)",
        rf"\n(?:{_LINE_ENDS})?",
        rf"(?<=\S)(?:(?=[^\S\xa0\u2007\u202f])|(?<=[，、；：。！？\u200b]))(?:{_LINE_ENDS}|\s*+)",
    )
)
WORD = KINDS[-1]

_UNDERLINE = r" {0,3}(?:={2,}+|-{2,}+)[ \t\r]*+$"
_TITLE = rf"\ufeff? {{0,3}}#{{1,6}}(?!\S)|[^\n]{{1,{_CONTEXT}}}+\n{_UNDERLINE}"
_HEADING = rf"^(?:{_TITLE}|(?:(?<=\S\n)|(?<=\S[ \r]\n)){_UNDERLINE})"
_HEADING_LINE = re.compile(_HEADING, re.MULTILINE)
_HEADINGS = re.compile(rf"(?:(?:{_LINE_ENDS})?+{_HEADING}.*+)++\s*+", re.MULTILINE)


def gaps(kind: re.Pattern[str], text: str, floor: int, limit: int) -> Iterator[tuple[int, int]]:
    """The white space of each boundary that begins after `floor` and no later than `limit`, last first."""
    # The search goes back in growing steps, since the last boundary usually does.
    stop, size = limit + 1, _FIRST_SEARCH
    while stop > floor + 1:
        first = max(stop - size, floor)
        # A boundary that begins before `stop` is decided by the first character after its white space.
        last = stop + (_CONTEXT if text[stop - 1 : stop + 1].isspace() else 1)
        for found in reversed(list(kind.finditer(text, first, last))):
            near, end = max(found.start() - _CONTEXT, floor), found.end()
            start = near + len(text[near:end].rstrip())
            if floor < start < stop:
                stop = start
                yield start, end
        if first == floor:
            return
        stop, size = min(stop, first + _CONTEXT), 4 * size


def is_in_heading(text: str, at: int) -> bool:
    """Whether the character is on a line of a Markdown heading, with `#` or underlined."""
    earliest = max(at - 4 * _CONTEXT, 0)
    return _HEADING_LINE.match(text, text.rfind("\n", earliest, at) + 1 or earliest) is not None


def after_headings(text: str, at: int, limit: int) -> int:
    """Where the text under the headings that follow `at` begins. It is `at` if none follows."""
    found = _HEADINGS.match(text, at, limit)
    return found.end() if found else at


def is_cluster_boundary(text: str, at: int, known: int = 0) -> bool:
    """Whether a cut leaves whole all that a reader takes for one character. A cut at `known` does."""
    if (neighbours := text[at - 1 : at + 1]).isascii():
        return neighbours != "\r\n"
    start = max(at - LONGEST_CLUSTER, known)
    return graphemes.is_boundary(text[start : at + 1], at - start)
