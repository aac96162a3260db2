"""CSV and its relatives, read by the `csv` module, which knows a row's line and takes cells of any size."""

import csv
import functools
import itertools
from collections.abc import Iterator

from tokenloom import limits
from tokenloom.documents import blocks
from tokenloom.documents.blocks import Parse, Reading, Unreadable
from tokenloom.documents.streams import DocumentError, Input

_DELIMITERS = ",\t;|"
_MOST_TITLES = 10

_Row = list[str] | csv.Error


def read_delimited(source: Input, reading: Reading) -> Iterator[Parse]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_BYTES))
    with source.text() as text:
        lines = (line for line in enumerate(text, 1) if line[1].strip(_DELIMITERS + " \r\n"))
        if not (found := _header(lines, reading.field, source.name)):
            return
        above, header, delimiter = found
        names = _names(header, delimiter, reading.field)
        if names.count(reading.field) > 1:
            raise DocumentError(
                f"{source.name}, line {above}: several columns are named {reading.field!r}. "
                "Rename all but one."
            )
        # Whoever types a space after each comma of the header does so in the rows, and before quotes too.
        is_spaced = header.count(delimiter + " ") == header.count(delimiter) > 0
        convert = functools.partial(_value, names=names, column=names.index(reading.field), reading=reading)
        table = csv.reader(text, delimiter=delimiter, skipinitialspace=is_spaced, strict=True)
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


def _header(lines: Iterator[tuple[int, str]], field: str, name: str) -> tuple[int, str, str] | None:
    """Its number, its text, and the delimiter that makes `field` a column.

    A line with one cell cannot be the header of several columns, so above such a header it is a title.
    """
    error = None
    for number, line in itertools.islice(lines, _MOST_TITLES + 1):
        readings = {delimiter: _names(line, delimiter, field) for delimiter in _DELIMITERS}
        for delimiter, names in readings.items():
            if field in names and (error is None or len(names) > 1):
                return number, line, delimiter
        if error is None:
            likeliest = max(readings.values(), key=len)
            error = DocumentError(
                f"{name}, line {number}: {blocks.no_field(field, likeliest)} "
                "The first row must be the header; only titles of one cell may stand above it."
            )
        if any(sum(map(bool, names)) > 1 for names in readings.values()):
            break
    if error:
        raise error
    return None


def _names(line: str, delimiter: str, field: str) -> list[str]:
    """Letter case counts only where it tells columns apart."""
    names = [name.strip() for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    return names if field in names else [field if name.lower() == field.lower() else name for name in names]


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
