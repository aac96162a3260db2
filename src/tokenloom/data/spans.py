"""Cutting a large file into spans that can be read side by side."""

from tokenloom.data.blocks import ReadOptions, Span
from tokenloom.data.formats import FORMATS
from tokenloom.data.streams import Input


def split(source: Input, options: ReadOptions, size: int, wanted: int) -> list[Span]:
    """Spans of about `wanted` bytes that cover the file. One, where the format allows no more."""
    cut = FORMATS[options.format].split
    return (cut(source, options, size, wanted) if cut and size > wanted else []) or [Span(0, size)]


def rows_before(source: Input, options: ReadOptions, span: Span) -> int:
    """The lines or rows that earlier spans hold. It may have to read them all."""
    count = FORMATS[options.format].rows_before
    return count(source, options, span) if count and (span.start or span.groups) else 0
