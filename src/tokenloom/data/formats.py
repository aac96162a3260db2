"""The table of data formats. A new one is a module with a `read`, a line here, and its name in `Format`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tokenloom.data import arrow, csv_rows, lines, text
from tokenloom.data.blocks import JSON_SUFFIXES, Format, Parse, ReadOptions, Span, endings, name_of
from tokenloom.data.streams import Input


class DataFormat(NamedTuple):
    """One way in which files hold rows."""

    name: Format
    suffixes: tuple[str, ...]
    """Empty for a format that must be asked for."""
    read: Callable[[Input, ReadOptions, Span | None], Iterator[Parse]]
    split: Callable[[Input, ReadOptions, int, int], list[Span]] | None = None
    """Cuts a file of some size into spans of about the wanted size, or gives none."""
    rows_before: Callable[[Input, ReadOptions, Span], int] | None = None
    """Goes with `split`."""
    row_word: str = "line"


_TABLE = (
    DataFormat("text", (), text.read),
    DataFormat("lines", (), lines.read, lines.split, lines.rows_before),
    DataFormat("jsonl", JSON_SUFFIXES, lines.read, lines.split, lines.rows_before),
    DataFormat("json", (), lines.read, lines.split, lines.rows_before),
    DataFormat("csv", endings(".csv", ".tsv"), csv_rows.read),
    DataFormat("csv-quoted", (), csv_rows.read),
    DataFormat("csv-unquoted", (), csv_rows.read),
    DataFormat("parquet", (".parquet", ".pq"), arrow.read, arrow.split, arrow.rows_before, "row"),
    DataFormat(
        "arrow", (".arrow", ".arrows", ".feather", ".ipc"), arrow.read, arrow.split, arrow.rows_before, "row"
    ),
)
FORMATS = {format.name: format for format in _TABLE}

QUOTINGS = ("csv-quoted", "csv-unquoted")
"""These say what a quote means in a table, and leave files that are named as another format alone."""


def format_of(path: str, asked: Format | None = None, field: str | None = None) -> Format:
    """What the user asked for, or else the name says. With a `field`, a name that says nothing is JSON."""
    name = name_of(path)
    named = next((format.name for format in _TABLE if name.endswith(format.suffixes)), None)
    if asked in QUOTINGS and named not in (None, "csv"):
        asked = None
    return asked or named or ("text" if field is None else "jsonl")


def corpus_format(path: str, asked: Format | None, field: str | None) -> Format:
    """As `format_of`, but a `.txt` file stays text beside files of rows that have `field`."""
    return format_of(path, asked, None if path.lower().endswith(endings(".txt")) else field)


def row_word(format: Format) -> str:
    """What the numbers in a file of this format count."""
    return FORMATS[format].row_word
