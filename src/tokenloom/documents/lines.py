"""Formats with a row on each line: plain lines and JSONL."""

import functools
import io
import json
import reprlib
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from tokenloom import _kernel
from tokenloom.documents import blocks
from tokenloom.documents.blocks import Block, Parse, Reading, Span, Unreadable, utf8
from tokenloom.documents.streams import Input, bare

# ValueError is also for a field whose name JSON would have to escape, which msgspec does not take.
_REFUSALS = (msgspec.DecodeError, ValueError, RecursionError)


def read_lines(source: Input, reading: Reading, span: Span | None) -> Iterator[Parse]:
    for data in source.runs_of_lines(span):
        yield functools.partial(_parse, data, reading)


def _parse(data: bytes, reading: Reading) -> Block:
    convert: Callable[[bytes], Any]
    if reading.format == "lines":
        convert = utf8
    elif reading.records_with is not None:
        convert = functools.partial(_record, field=reading.field)
    elif block := _all_at_once(data, reading.field):
        return block
    else:
        convert = functools.partial(_text, field=reading.field)
    lines = io.BytesIO(data).readlines()
    keeps_blank = reading.format == "lines" and not reading.tidy
    rows = (row for row in enumerate(map(bare, lines), 1) if keeps_blank or row[1].strip())
    return blocks.block_of(rows, convert, len(lines))


def _all_at_once(data: bytes, field: str) -> Block | None:
    """None unless each line is blank or a good row. The kernel takes out the strings, so no str is made,
    and msgspec judges the rest."""
    try:
        if not (lifted := _kernel.lift_texts(data, field.encode())):
            return None
        packed, bounds, numbers, length, skeleton = lifted
        msgspec.json.decode(skeleton, type=msgspec.Raw)
    except _REFUSALS:
        return None
    texts = _kernel.Texts()
    texts.add_packed_64(packed, bounds, 0, len(numbers))
    return Block(texts, numbers, length, is_raw=True)


@functools.cache
def _row_decoder(field: str) -> Callable[[bytes], Any]:
    row_type = msgspec.defstruct("Row", [("text", str)], rename={"text": field}, gc=False)
    return msgspec.json.Decoder(row_type).decode


def _text(line: bytes, field: str) -> str:
    try:
        text: str = _row_decoder(field)(line).text
    except _REFUSALS:
        return _unusual_row(line, field)
    return text


def _record(line: bytes, field: str) -> dict[str, Any]:
    """Reads Python's own dialect of JSON, which has NaN."""
    try:
        row = json.loads(utf8(line))
    except (ValueError, RecursionError) as error:
        cause = (
            f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else "too large"
        )
        raise Unreadable(f"not JSON ({cause}). JSONL has one object on each line.") from None
    if not isinstance(row, dict):
        raise Unreadable(f"expected an object with the field {field!r}, got {reprlib.repr(row)}.")
    if field not in row:
        raise Unreadable(blocks.no_field(field, row))
    return row


def _unusual_row(line: bytes, field: str) -> str:
    """Says what is wrong with a row that msgspec refused, if anything is."""
    text = _record(line, field)[field]
    if not isinstance(text, str):
        shown = "null" if text is None else reprlib.repr(text)
        raise Unreadable(f"expected a string in the field {field!r}, got {shown}.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        half = f"U+{ord(text[error.start]):04X}"
        raise Unreadable(
            f"character {error.start} of the text is half of a surrogate pair, {half}."
        ) from None
    return text
