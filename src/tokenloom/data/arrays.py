"""JSON whose rows are not one on each line: an array of them, or objects over several lines."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tokenloom import _kernel, limits
from tokenloom.data.compression import BUFFER_BYTES
from tokenloom.data.streams import Input, too_long

# No JSON has `]{`, so that is JSONL whose first line is a bad row.
_ARRAY = rb"\[(?![^\n]*\]\s*\n\s*\{)"
# A row of JSONL that is cut off has the next row below it, not a key or an indented line.
_OPEN_OBJECT = re.compile(rb'\{([^\n]*[{\[,:])?[ \t\r]*\n(\s*"|\s*[ \t]\S)')


class Rows(NamedTuple):
    lines: bytes
    """The rows as JSONL."""
    numbers: Sequence[int]
    """The line on which each starts, from 1."""
    line_breaks: int
    """How far the next ones' first line is from this first line."""


def opening(head: bytes) -> bytes:
    """The start of a file from its first value on."""
    return head.removeprefix(codecs.BOM_UTF8).lstrip()


def needs_flattening(head: bytes) -> bool:
    """Whether a file of JSON that starts so is something other than JSONL."""
    return bool(re.match(_ARRAY, head := opening(head)) or re.match(_OPEN_OBJECT, head))


def flattened(stream: io.BufferedReader, source: Input, size: int) -> Iterator[Rows]:
    """About `size` bytes at a time. An error that blurs where rows end is no bad row: it raises."""
    if stream.peek(3).startswith(codecs.BOM_UTF8):
        stream.read(3)
    rest, line, place = b"", 1, 0
    read = source.reader_of(stream)
    # A long row is scanned again with each read, so the reads grow with it.
    while data := (stream.read if len(rest) > BUFFER_BYTES else read)(max(size, len(rest))):
        data = rest + data
        lines, numbers, used, line_breaks, place, problem = _kernel.flatten_rows(data, place)
        yield Rows(lines, numbers, line_breaks)
        rest, line = data[used:], line + line_breaks
        if problem:
            near = data[max(used - 30, 0) : used + 30].decode(errors="replace")
            raise source.error(f"not JSON ({problem}, near {near!r}).", line, "Mend the file.")
        if len(rest) > limits.MAX_DOCUMENT_BYTES:
            raise source.error(too_long(), line, "Split it.")
    if rest or place:
        raise source.error(
            "the JSON is cut off: a bracket is still open at the end.", line, "Get a fresh copy."
        )
