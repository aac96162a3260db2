"""Files that are one text."""

import functools
from collections.abc import Iterator

from tokenloom.data import blocks
from tokenloom.data.blocks import BadRow, Block, Parse, ReadOptions, Span
from tokenloom.data.streams import Input

_PART_CHARS = 1 << 22


def read(source: Input, options: ReadOptions, span: Span | None) -> Iterator[Parse]:
    """One block, which holds the whole text."""
    yield functools.partial(_whole_text, source.whole(), options.tidy)


def parts(source: Input) -> Iterator[tuple[int, str]]:
    """Runs of lines, after the first one's number. Their ends do not depend on how a pipe delivers it."""
    line = 1
    with source.text() as stream:
        while part := stream.read(_PART_CHARS):
            part = (part + stream.readline(_PART_CHARS)).replace("\r\n", "\n")
            try:
                part.encode()
            except UnicodeEncodeError as error:
                line += part.count("\n", 0, error.start)
                problem = blocks.not_utf8(ord(part[error.start]) & 0xFF)
                raise source.error(problem, line) from None
            yield line, part
            line += part.count("\n")


def _whole_text(data: bytes, tidy: bool) -> Block:
    try:
        return Block([(data.replace(b"\r\n", b"\n") if tidy else data).decode()], [1], 1)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        return Block([], [], 1, [BadRow(line, blocks.not_utf8(error.object[error.start]))])
