"""An input of any format to blocks, and to documents that know where they came from."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from tokenloom.data import text
from tokenloom.data.blocks import BadRow, Format, Parse, ReadOptions, Span
from tokenloom.data.formats import FORMATS, format_of, row_word
from tokenloom.data.streams import DocumentError, Input
from tokenloom.errors import Location

_BATCH_CHARS = 1 << 23
_BATCH_DOCUMENTS = 1 << 15

OnBadRow = Callable[[DocumentError], None]
"""Takes the error of a row that cannot be read. If it returns, reading goes on."""


def raise_error(error: DocumentError) -> None:
    raise error


class Document(msgspec.Struct, frozen=True, gc=False):
    """A text, and where it stands."""

    text: str
    origin: str
    line: int | None = None
    """None for a file that is one document."""
    unit: str = "line"
    """What `line` counts: tables have rows."""

    @property
    def place(self) -> str:
        """Such as `corpus.jsonl, line 3`."""
        return self.origin if self.line is None else f"{self.origin}, {self.unit} {self.line}"


def read_documents(
    source: Input,
    *,
    format: Format | None = None,
    field: str = "text",
    on_bad_row: OnBadRow | None = None,
    in_parts: bool = False,
) -> Iterator[Document]:
    """The whole text with its line endings as they are; each line; or `field` of each row.

    `format` defaults to what the file's name says. A bad row raises, unless `on_bad_row` takes its error.
    `in_parts` gives a whole text of any size as runs of lines, with CRLF as LF.
    """
    format = format_of(source.path, format)
    if in_parts and format == "text":
        yield from (Document(part, source.name, line) for line, part in text.parts(source))
        return
    unit = row_word(format)
    for number, value in numbered_values(source, ReadOptions(format, field), on_bad_row or raise_error):
        yield Document(value, source.name, None if format == "text" else number, unit)


def read_text(source: Input) -> str:
    """All of an input as one text, whatever its name says."""
    return next(read_documents(source, format="text")).text


def numbered_values(source: Input, options: ReadOptions, on_bad_row: OnBadRow) -> Iterator[tuple[int, Any]]:
    """Each text or record, after the number of its line or row."""
    before = 0
    for parse in read_blocks(source, options):
        block = parse().as_objects()
        rows: Iterable[tuple[int, Any]] = zip(block.numbers, block.values, strict=True)
        if block.bad:
            rows = heapq.merge(rows, ((row.number, row) for row in block.bad), key=lambda row: row[0])
        for number, row in rows:
            if isinstance(row, BadRow):
                on_bad_row(error_of(row, before, source, options.format))
            else:
                yield before + number, row
        before += block.length


def error_of(row: BadRow, before: int, source: Input, format: Format) -> DocumentError:
    """`before` is how many lines or rows the earlier blocks cover."""
    number, unit = before + row.number, row_word(format)
    place = Location(source.name, number) if unit == "line" else Location(f"{source.name}, row {number}")
    return DocumentError(row.cause, code="bad-row", location=place, hint=row.hint)


def read_blocks(source: Input, options: ReadOptions, span: Span | None = None) -> Iterator[Parse]:
    """All of the input, or one of the spans that `split` gave."""
    return FORMATS[options.format].read(source, options, span)


def split(source: Input, options: ReadOptions, size: int, wanted: int) -> list[Span]:
    """Spans of about `wanted` bytes that can be read side by side. One, where the format allows no more."""
    cut = FORMATS[options.format].split
    return (cut(source, options, size, wanted) if cut else []) or [Span(0, size)]


def rows_before(source: Input, options: ReadOptions, span: Span) -> int:
    """The lines or rows that earlier spans hold. It may have to read them all."""
    count = FORMATS[options.format].rows_before
    return count(source, options, span) if count and (span.start or span.groups) else 0


def in_batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """Lists that are long enough to keep threads busy and short enough to keep memory flat."""
    batch, chars = [], 0
    for document in documents:
        batch.append(document)
        chars += len(document.text)
        if chars >= _BATCH_CHARS or len(batch) == _BATCH_DOCUMENTS:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch
