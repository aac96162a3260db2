"""Finds the template's text in the result of an operation that has changed the length of the other text."""

import re

# Quotes and white space are left out, since quoting and indenting choose them by the text around.
_WORD = re.compile(r"""[^\s'"\\]+""")


def common_length(one: str, other: str) -> int:
    """The length of the longest common prefix."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (left, right) in pairs if left != right), min(len(one), len(other)))


def common_ends(one: str, other: str) -> tuple[int, int]:
    """The lengths of the common prefix, and of the common suffix of what follows it."""
    head = common_length(one, other)
    return head, common_length(one[head:][::-1], other[head:][::-1])


def locate(segments: list[str], text: str) -> list[tuple[int, int]]:
    """The spans of `text` that are certain to be the segments, which have unknown text between them.

    A word of a segment is certain if it is found at the same place when all words are searched in order from
    the left and from the right. So is what agrees with the segment around it, or at an end of `text`.

    >>> locate(["[", "|", "]"], "[a|b]")
    [(0, 1), (4, 5), (2, 3)]
    >>> locate(["[", "|", "]"], "[a|b|c]")
    [(0, 1), (6, 7)]
    """
    tail = common_length(segments[-1][::-1], text[::-1])
    spans = [(0, common_length(segments[0], text)), (len(text) - tail, len(text))]
    words = [word for segment in segments for word in _WORD.finditer(segment)]
    from_left = _search([word[0] for word in words], text)
    from_right = _search([word[0][::-1] for word in reversed(words)], text[::-1])
    covered = spans[0][1]
    for word, start, from_end in zip(words, from_left, reversed(from_right), strict=False):
        if covered <= start < len(text) - tail and start + len(word[0]) + from_end == len(text):
            segment, offset = word.string, word.start()
            before = text[max(covered, start - offset) : start]
            back = common_length(before[::-1], segment[offset - len(before) : offset][::-1])
            covered = start
            while offset < len(segment) and text.startswith(segment[offset], covered):
                covered, offset = covered + 1, offset + 1
            spans.append((start - back, covered))
    return spans


def _search(words: list[str], text: str) -> list[int]:
    """The earliest start of each word after the one before. Empty if a word is missing."""
    starts, end = [], 0
    for word in words:
        if (start := text.find(word, end)) < 0:
            return []
        starts.append(start)
        end = start + len(word)
    return starts
