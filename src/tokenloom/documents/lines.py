"""Formats with a row on each line: plain lines and JSONL."""

import functools
import json
import reprlib
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from tokenloom.documents import blocks
from tokenloom.documents.blocks import Block, Parse, Reading, Span, Unreadable, utf8
from tokenloom.documents.streams import Input, bare


def read_lines(source: Input, reading: Reading, span: Span | None) -> Iterator[Parse]:
    for data in source.runs_of_lines(span):
        yield functools.partial(_parse, data, reading)


def _parse(data: bytes, reading: Reading) -> Block:
    convert: Callable[[bytes], Any]
    if reading.format == "lines":
        convert = utf8
    elif reading.records_with is not None:
        convert = functools.partial(_record, field=reading.field)
    elif reading.as_arrow and (block := _parse_to_arrow(data, reading.field)):
        return block
    else:
        convert = _field_reader(reading.field)
    lines = list(map(bare, data.removesuffix(b"\n").split(b"\n")))
    keeps_blank = reading.format == "lines" and not reading.tidy
    rows = (row for row in enumerate(lines, 1) if keeps_blank or (row[1] and not row[1].isspace()))
    return blocks.block_of(rows, convert, len(lines))


def _parse_to_arrow(data: bytes, field: str) -> Block | None:
    """None unless every line is empty or one good row. Arrow parses without the interpreter's lock."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import json as arrow_json

    octets = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(octets == ord("\n"))
    if not data.endswith(b"\n"):
        ends = np.append(ends, len(data))
    starts = np.concatenate(([0], ends[:-1] + 1))
    ends -= octets[ends - 1] == ord("\r")
    filled = np.flatnonzero(starts < ends)
    # Arrow lets an object span lines or share one. `}` and `{` cannot meet inside an object, so each of
    # these lines holds whole objects, and equal counts make that one each.
    if (octets[starts[filled]] != ord("{")).any() or (octets[ends[filled] - 1] != ord("}")).any():
        return None
    try:
        schema = pa.schema([(field, pa.string())])
        texts = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        ).column(0)
    except (pa.ArrowException, UnicodeError):
        return None
    if len(texts) != len(filled) or texts.null_count:
        return None
    return Block(texts, (filled + 1).tolist(), len(ends))


@functools.cache
def _field_reader(field: str) -> Callable[[bytes], str]:
    try:
        row_type = msgspec.defstruct("Row", [("text", str)], rename={"text": field}, gc=False)
    except ValueError:  # msgspec takes no name that JSON would have to escape.
        return functools.partial(_unusual_row, field=field)
    decode = msgspec.json.Decoder(row_type).decode

    def text_of(line: bytes) -> str:
        try:
            text: str = decode(line).text  # type: ignore[attr-defined]
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return _unusual_row(line, field)
        return text

    return text_of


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
