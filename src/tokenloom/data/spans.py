"""Cutting a large file into spans that can be read side by side."""

import itertools

from tokenloom.data import arrays
from tokenloom.data.blocks import ReadOptions, Span
from tokenloom.data.streams import Input


def split(source: Input, options: ReadOptions, size: int, wanted: int) -> list[Span]:
    """Spans of about `wanted` bytes that cover the file. One, where the format allows no more."""
    if size > wanted and options.format in ("parquet", "arrow"):
        from tokenloom.data.arrow import group_weights

        return _of_groups(group_weights(source, options), size, wanted) or [Span(0, size)]
    if size > wanted and _has_plain_lines(source, options):
        count = -(-size // wanted)
        return [Span(size * index // count, size * (index + 1) // count) for index in range(count)]
    return [Span(0, size)]


def rows_before(source: Input, options: ReadOptions, span: Span) -> int:
    """The lines or rows that earlier spans hold. It may have to read them all."""
    if span.groups:
        from tokenloom.data import arrow

        return arrow.rows_before(source, options, span.groups[0])
    if not span.start:
        return 0
    with source.open() as stream:
        return sum(data.count(b"\n") for data in source.runs_of_lines(stream, Span(0, span.start)))


def _has_plain_lines(source: Input, options: ReadOptions) -> bool:
    if options.format not in ("lines", "jsonl", "json") or not source.is_plain():
        return False
    return options.format == "lines" or not arrays.needs_flattening(source.head())


def _of_groups(weights: list[int], size: int, wanted: int) -> list[Span]:
    total = sum(weights)
    if not total:
        return []
    spans, start, first = [], 0, 0
    for count, weight in enumerate(itertools.accumulate(weights), 1):
        stop = size * weight // total
        if stop - start >= wanted or count == len(weights):
            spans.append(Span(start, stop, (first, count)))
            start, first = stop, count
    return spans
