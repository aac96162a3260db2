"""CSV and its relatives, read by the `csv` module, which knows a row's line and takes cells of any size."""

import csv
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator

from tokenloom import limits
from tokenloom.data import blocks
from tokenloom.data.blocks import Parse, ReadOptions, Span, Unreadable
from tokenloom.data.streams import Input
from tokenloom.errors import Hint, warn

_DELIMITERS = ",\t;|"
_MOST_TITLES = 10
_HEADER_FIRST = " The first row must be the header; only titles of one cell may stand above it."
_IF_UNQUOTED = "If quotes are ordinary characters in this file, use {option}"
_SAY_UNQUOTED = Hint(
    f"{_IF_UNQUOTED}.", 'input_format="csv-unquoted"', "Quote every cell, or save it as JSONL."
)
_SAY_QUOTING = _SAY_UNQUOTED._replace(text=f"{_IF_UNQUOTED}; if they enclose cells, csv-quoted.")

_Row = list[str] | csv.Error


def read(source: Input, options: ReadOptions, span: Span | None) -> Iterator[Parse]:
    """The rows below the header. A cell may hold line breaks, so a file has only one span."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_BYTES))
    with source.text() as text:
        lines = (line for line in enumerate(text, 1) if line[1].strip(_DELIMITERS + " \r\n"))
        # A header of one column shows no delimiter, and then the first counts.
        is_tsv = blocks.name_of(source.path).endswith(blocks.endings(".tsv"))
        delimiters = "\t,;|" if is_tsv or options.format == "csv-unquoted" else _DELIMITERS
        if not (found := _header(lines, delimiters, options, source)):
            return
        above, header, delimiter = found
        names = _names(header, delimiter, options.field)
        if problem := blocks.repeated_column(names, options):
            raise source.error(problem, above)
        # Whoever types a space after each comma of the header does so in the rows, and before quotes too.
        is_spaced = header.count(delimiter + " ") == header.count(delimiter) > 0
        column = None if options.records_with is not None else names.index(options.field)
        convert = functools.partial(_value, names=names, column=column)
        repeats_header = _header_test(header, delimiter)
        taken: list[str] = []
        table = csv.reader(
            _noting(text, taken),
            delimiter=delimiter,
            skipinitialspace=is_spaced,
            strict=True,
            quoting=csv.QUOTE_NONE if options.format == "csv-unquoted" else csv.QUOTE_MINIMAL,
        )
        rows: list[tuple[int, _Row]] = []
        lines_before, size, has_warned = 0, 0, False
        while True:
            first = above + table.line_num + 1
            row: _Row | None
            try:
                row = next(table, None)
            except csv.Error as error:
                row = csv.Error(f"{error}; the row reaches line {above + table.line_num}")
            if len(taken) > 1 and options.format == "csv" and _may_be_rows(row, taken, delimiter, len(names)):
                cause = (
                    f"a cell opens with a quote and takes in the lines up to {first + len(taken) - 1}, "
                    "which may be rows of their own."
                )
                raise source.error(cause, first, _SAY_QUOTING)
            is_header = len(taken) == 1 and repeats_header(taken[0])
            if is_header and len(names) == 1 and not has_warned:  # With one column it could be a text.
                warn(f"{source.name}, line {first}: lines that repeat the header are left out.")
                has_warned = True
            taken.clear()
            if row is not None and not is_header and not _is_blank(row, len(names)):
                rows.append((first - lines_before, row))
                size += 100 + (sum(map(len, row)) if isinstance(row, list) else 0)
            if row is None or size >= options.block_bytes:
                yield functools.partial(blocks.block_of, rows, convert, above + table.line_num - lines_before)
                rows, lines_before, size = [], above + table.line_num, 0
            if row is None:
                return


def _noting(lines: Iterable[str], taken: list[str]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line


def _may_be_rows(row: _Row | None, lines: list[str], delimiter: str, width: int) -> bool:
    """Whether the lines of one row could as well be several, written by a program that does not quote."""
    if isinstance(row, csv.Error):
        return True
    first, *others = (line.count(delimiter) == width - 1 for line in lines if line.strip())
    if delimiter == "\t":  # Texts seldom have tabs, so a few ragged rows do not remove the doubt.
        return first and 2 * sum(others) >= len(others)
    return width > 1 and first and all(others)


def _header(
    lines: Iterator[tuple[int, str]], delimiters: str, options: ReadOptions, source: Input
) -> tuple[int, str, str] | None:
    """Its number, its text, and the delimiter that makes `field` a column.

    A line with one cell cannot be the header of several columns, so above such a header it is a title.
    """
    error, field = None, options.field
    for number, line in itertools.islice(lines, _MOST_TITLES + 1):
        readings = {delimiter: _names(line, delimiter, field) for delimiter in delimiters}
        for delimiter, names in readings.items():
            if field in names and (error is None or len(names) > 1):
                return number, line, delimiter
        if error is None:
            likeliest = max(readings.values(), key=len)
            error = source.error(
                f"no field {field!r}.", number, blocks.name_the_field(likeliest, _HEADER_FIRST)
            )
        if any(sum(map(bool, names)) > 1 for names in readings.values()):
            if options.all_columns:
                return number, line, max(readings, key=lambda delimiter: len(readings[delimiter]))
            break
    if error:
        raise error
    return None


def _names(line: str, delimiter: str, field: str = "") -> list[str]:
    """Letter case counts only where it tells columns apart."""
    names = [name.strip() for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    return names if field in names else [field if name.lower() == field.lower() else name for name in names]


def _header_test(header: str, delimiter: str) -> Callable[[str], bool]:
    """Files that were joined with `cat` each bring their header, and perhaps a byte order mark."""
    names = (re.escape(name) for name in _names(header, delimiter))
    cells = re.escape(delimiter).join(f' *"?{name}"? *' for name in names)
    # A lone word in other letters is more likely a text.
    pattern = re.compile(rf"\ufeff?{cells}\r?\n?", re.IGNORECASE if delimiter in header else 0)
    return lambda line: bool(pattern.fullmatch(line))


def _is_blank(row: _Row, width: int) -> bool:
    """In a file of one column, a lone `""` is how an empty text is written."""
    return isinstance(row, list) and not any(map(str.strip, row)) and not len(row) == width == 1


def _value(row: _Row, names: list[str], column: int | None) -> str | dict[str, str]:
    if isinstance(row, csv.Error):
        raise Unreadable(
            f"not CSV ({row}). A quote inside a quoted cell is written twice.", hint=_SAY_UNQUOTED
        )
    if len(row) < len(names) or any(row[len(names) :]):
        raise Unreadable(
            f"the row has {len(row)} cells and the header {len(names)}. "
            "A cell that holds the delimiter or a line break needs quotes."
        )
    try:
        ("".join(row) if column is None else row[column]).encode()
    except UnicodeEncodeError as error:
        raise Unreadable(blocks.not_utf8(ord(error.object[error.start]) & 0xFF)) from None
    return dict(zip(names, row, strict=False)) if column is None else row[column]
