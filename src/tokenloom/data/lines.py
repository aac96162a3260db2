"""Formats with a row on each line: plain lines, JSONL, and other JSON once it is flattened."""

import codecs
import collections
import functools
import io
import json
import re
import reprlib
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from tokenloom import _kernel
from tokenloom.data import arrays, blocks
from tokenloom.data.blocks import BadRow, Block, Parse, ReadOptions, Span, Unreadable, utf8
from tokenloom.data.columns import is_message
from tokenloom.data.streams import Input
from tokenloom.errors import Hint

_REFUSALS = (msgspec.DecodeError, ValueError, RecursionError)
_ESCAPED_COLON = re.compile(rb"\\u003[aA]").search
_LIST_OF_OBJECTS = re.compile(rb"\[[ \t]*(?=\{)")
_OPENS_MESSAGE = re.compile(rb'\{\s*"(role|from)"')
_ONE_ON_EACH_LINE = Hint("JSONL has one object on each line.")


def read(source: Input, options: ReadOptions, span: Span | None) -> Iterator[Parse]:
    """The lines or JSON rows of the input, or of one span of it."""
    with source.open(span) as stream:
        if options.format == "lines" or span or not _needs_flattening(stream.peek(1), options):
            for data in source.runs_of_lines(stream, span, options.block_bytes):
                yield functools.partial(_parse, data, options)
            return
        before = 0
        for rows in arrays.flattened(stream, source, options.block_bytes):
            yield functools.partial(_parse_flattened, rows, before, options)
            before += len(rows.numbers)


def split(source: Input, options: ReadOptions, size: int, wanted: int) -> list[Span]:
    """Spans of equal size. None if the file is compressed, or its rows are not one on each line."""
    if not source.is_plain() or (options.format != "lines" and _needs_flattening(source.head(), options)):
        return []
    count = -(-size // wanted)
    return [Span(size * index // count, size * (index + 1) // count) for index in range(count)]


def rows_before(source: Input, options: ReadOptions, span: Span) -> int:
    """Reads all earlier spans to count their lines."""
    with source.open() as stream:
        runs = source.runs_of_lines(stream, Span(0, span.start), options.block_bytes)
        return sum(data.count(b"\n") for data in runs)


def _needs_flattening(head: bytes, options: ReadOptions) -> bool:
    """A line that opens a list of messages is one chat, and no array of rows."""
    if options.all_columns and (opener := _LIST_OF_OBJECTS.match(start := arrays.opening(head))):
        try:
            first, _ = json.JSONDecoder().raw_decode(start[opener.end() :].decode(errors="replace"))
            is_chat = is_message(first)
        except (ValueError, RecursionError):  # The first item may be longer than the head.
            is_chat = _OPENS_MESSAGE.match(start, opener.end()) is not None
        if is_chat:
            return False
    return arrays.needs_flattening(head)


def _parse_flattened(rows: arrays.Rows, before: int, options: ReadOptions) -> Block:
    """A line may hold any number of rows, so a problem names its row too."""
    block, lines = _parse(rows.lines, options), rows.numbers
    bad = [
        BadRow(
            lines[number - 1], f"row {before + number}: {cause}", None if hint is _ONE_ON_EACH_LINE else hint
        )
        for number, cause, hint in block.bad
    ]
    numbers = [lines[number - 1] for number in block.numbers] if bad else lines
    return Block(block.values, numbers, rows.line_breaks, bad, block.is_raw)


def _parse(data: bytes, options: ReadOptions) -> Block:
    convert: Callable[[bytes], Any]
    if options.format == "lines":
        convert = utf8
    elif options.records_with is not None:
        if block := _all_records(data):
            return block
        convert = functools.partial(_decoded, UNIQUE_KEYS)
    elif block := _all_texts(data, options.field):
        return block
    else:
        convert = functools.partial(_text, field=options.field)
    lines = io.BytesIO(data).readlines()
    keeps_blank = options.format == "lines" and not options.tidy
    rows = (row for row in enumerate(map(_bare, lines), 1) if keeps_blank or row[1].strip())
    return blocks.block_of(rows, convert, len(lines))


def _bare(line: bytes) -> bytes:
    # Files that were joined with `cat` have a byte order mark in the middle.
    return line.removeprefix(codecs.BOM_UTF8).removesuffix(b"\n").removesuffix(b"\r")


def _all_texts(data: bytes, field: str) -> Block | None:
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


def _all_records(data: bytes) -> Block | None:
    """Likewise. msgspec is several times as fast as `json`, but says nothing of a key that comes twice.

    The entry that it loses then takes a colon with it, for which only an escaped one could make up.
    """
    lines = io.BytesIO(data).readlines()
    numbers = [number for number, line in enumerate(lines, 1) if not line.isspace()]
    try:
        rows = [msgspec.json.decode(lines[number - 1]) for number in numbers]
        is_whole = msgspec.json.encode(rows).count(b":") == data.count(b":") and not _ESCAPED_COLON(data)
    except _REFUSALS:
        return None
    return Block(rows, numbers, len(lines)) if is_whole else None


def _decoded(decoder: json.JSONDecoder, line: bytes) -> Any:
    """Reads Python's own dialect of JSON, which has NaN."""
    try:
        return decoder.decode(utf8(line))
    except (ValueError, RecursionError) as error:
        raise Unreadable(not_json(error), hint=_ONE_ON_EACH_LINE) from None


def not_json(error: Exception) -> str:
    """The problem, from an error of `json`."""
    if isinstance(error, json.JSONDecodeError):
        return f"not JSON ({error.msg}: column {error.colno})."
    return "not JSON (it is too large, or nests too deeply)."


def _text(line: bytes, field: str) -> str:
    """For a block that has an unusual row. Says what is wrong with this one, if anything is."""
    if block := _all_texts(line, field):
        return utf8(block.values[0])
    outermost: list[tuple[str, Any]] = []

    def as_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        outermost[:] = pairs  # It is the last to be complete.
        return dict(pairs)

    row = _decoded(json.JSONDecoder(object_pairs_hook=as_dict), line)
    if not isinstance(row, dict):
        raise Unreadable(f"expected an object with the field {field!r}, got {reprlib.repr(row)}.")
    if field not in row:
        raise Unreadable(f"no field {field!r}.", hint=blocks.name_the_field(row))
    text = _without_repeats([pair for pair in outermost if pair[0] == field])[field]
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


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        key = collections.Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise Unreadable(f"several fields are named {reprlib.repr(key)}. Rename all but one.")
    return found


UNIQUE_KEYS = json.JSONDecoder(object_pairs_hook=_without_repeats)
"""Raises Unreadable for an object that has a key twice."""
