"""The texts on which tables meet the oracle."""

import itertools
import os

from tokenloom.unicode import charset

SCALARS = (0, 0xD800, 0xE000, charset.CODE_POINTS)

# The checks that take a call or a long context per character look only where a table changes, unless asked.
EXHAUSTIVE = bool(os.environ.get("TOKENLOOM_EXHAUSTIVE"))


def text_of(chars):
    spans = charset.ranges(charset.intersection(chars, SCALARS))
    return "".join("".join(map(chr, range(start, end))) for start, end in spans)


EVERY_CHAR = text_of(charset.EVERYTHING)


def around(edges):
    """The characters on both sides of each edge."""
    if EXHAUSTIVE:
        return EVERY_CHAR
    return text_of(
        charset.from_ranges((max(edge - 1, 0), min(edge + 1, charset.CODE_POINTS)) for edge in edges)
    )


def assert_equal(ours, theirs):
    """Shows the first difference alone: pytest would take minutes to explain a million characters."""
    if ours != theirs:
        place = next(i for i, (our, their) in enumerate(itertools.zip_longest(ours, theirs)) if our != their)
        assert ours[place : place + 3] == theirs[place : place + 3]
