"""CSV and its relatives, read by the `csv` module, which knows a row's line and takes cells of any size."""

import csv
import functools
from collections.abc import Iterator

from tokenloom import limits
from tokenloom.documents import blocks
from tokenloom.documents.blocks import Parse, Reading, Unreadable
from tokenloom.documents.streams import DocumentError, Input

_DELIMITERS = ",\t;|"

_Row = list[str] | csv.Error


def read_delimited(source: Input, reading: Reading) -> Iterator[Parse]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_BYTES))
    with source.text() as text:
        lines = enumerate(text, 1)
        above, header = next((line for line in lines if line[1].strip(_DELIMITERS + " \r\n")), (0, ""))
        if not header:
            return
        delimiter, names = _columns(header, reading.field, f"{source.name}, line {above}")
        convert = functools.partial(_value, names=names, column=names.index(reading.field), reading=reading)
        table = csv.reader(text, delimiter=delimiter, strict=True)
        rows: list[tuple[int, _Row]] = []
        given, size = 0, 0
        while True:
            first = above + table.line_num + 1
            row: _Row | None
            try:
                row = next(table, None)
            except csv.Error as error:
                row = csv.Error(f"{error}; the row reaches line {above + table.line_num}")
            if row is not None and not _is_blank(row, len(names)):
                rows.append((first - given, row))
                size += 100 + (sum(map(len, row)) if isinstance(row, list) else 0)
            if row is None or size >= blocks.BLOCK_BYTES:
                yield functools.partial(blocks.block_of, rows, convert, above + table.line_num - given)
                rows, given, size = [], above + table.line_num, 0
            if row is None:
                return


def _columns(header: str, field: str, place: str) -> tuple[str, list[str]]:
    """The delimiter is the one that makes `field` a column."""
    readings = {
        delimiter: [name.strip() for name in next(csv.reader([header], delimiter=delimiter))]
        for delimiter in _DELIMITERS
    }
    for delimiter, names in readings.items():
        if names.count(field) > 1:
            raise DocumentError(f"{place}: several columns are named {field!r}. Rename all but one.")
        if field in names:
            return delimiter, names
    likeliest = max(readings.values(), key=len)
    problem = blocks.no_field(field, likeliest)
    raise DocumentError(f"{place}: {problem} The first row must be the header, with no title above it.")


def _is_blank(row: _Row, width: int) -> bool:
    """In a file of one column, a lone `""` is how an empty text is written."""
    return isinstance(row, list) and not any(map(str.strip, row)) and not len(row) == width == 1


def _value(row: _Row, names: list[str], column: int, reading: Reading) -> str | dict[str, str]:
    if isinstance(row, csv.Error):
        raise Unreadable(f"not CSV ({row}). A quote inside a quoted cell is written twice.")
    if len(row) < len(names) or any(row[len(names) :]):
        raise Unreadable(
            f"the row has {len(row)} cells and the header {len(names)}. "
            "A cell that holds the delimiter or a line break needs quotes."
        )
    try:
        row[column].encode()
    except UnicodeEncodeError as error:
        raise Unreadable(blocks.not_utf8(ord(row[column][error.start]) & 0xFF)) from None
    return row[column] if reading.records_with is None else dict(zip(names, row, strict=False))
