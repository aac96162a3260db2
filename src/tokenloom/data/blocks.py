"""What the readers of all formats are told, and what they give back."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec

from tokenloom import _kernel
from tokenloom.errors import Hint, TokenloomError

T = TypeVar("T")

Format = Literal["text", "lines", "jsonl", "json", "csv", "csv-quoted", "csv-unquoted", "parquet", "arrow"]
"""`jsonl` and `json` are read alike: the content tells rows on lines from an array of them."""

BLOCK_BYTES = 2 << 20
_GROUP_ROWS = 24
"""Take a step together, so that its code stays in the processor's caches. More would wake the collector."""

COMPRESSED = (".gz", ".zst", ".zstd", ".xz", ".bz2")


def endings(*kinds: str) -> tuple[str, ...]:
    """These suffixes, each also with those of compression after it."""
    return tuple(kind + ending for kind in kinds for ending in ("", *COMPRESSED))


JSON_SUFFIXES = endings(".jsonl", ".ndjson", ".json")


def name_of(path: str) -> str:
    """In lower case. In a chain such as `zip://a.csv::b.zip`, the first link is the file."""
    return (path.partition("::")[0].partition("?")[0] if "://" in path else path).lower()


class ReadOptions(msgspec.Struct, frozen=True):
    """How to read an input."""

    format: Format
    field: str = "text"
    records_with: tuple[str, ...] | None = None
    """Asks for all of each row, not a text. Of a table, it is a dict of `field` and those of these it has."""
    tidy: bool = False
    """Blank lines are no texts, and in a file that is one text CRLF is LF."""
    all_columns: bool = False
    """With `records_with`, the dict has every column of a table, and `field` need not be among them."""

    @property
    def block_bytes(self) -> int:
        """Records take far longer than texts, and cores that share a file should finish together."""
        return BLOCK_BYTES if self.records_with is None else BLOCK_BYTES // 4


class Span(msgspec.Struct, frozen=True, omit_defaults=True):
    """A part of a file that can be read alone: the lines that start in a range of bytes, or some groups."""

    start: int
    stop: int
    groups: tuple[int, int] | None = None
    """A range of Parquet's row groups or Arrow's batches. The bytes are then only about where they lie."""


class BadRow(NamedTuple):
    """A line or row that cannot be read."""

    number: int
    cause: str
    hint: Hint | None = None

    @property
    def problem(self) -> str:
        """The cause and the way on."""
        return f"{self.cause} {self.hint}" if self.hint else self.cause


class Unreadable(TokenloomError):
    """What is wrong with one row."""


class Block(msgspec.Struct, frozen=True):
    """Consecutive lines or rows, numbered from 1 within the block."""

    values: Any
    """Texts or records."""
    numbers: Sequence[int]
    """Where each value stands."""
    length: int
    """How many lines or rows it covers, blank and bad ones included."""
    bad: Sequence[BadRow] = ()
    is_raw: bool = False
    """The values are the kernel's `Texts` or an Arrow array, and may not be UTF-8."""

    def mapped(self, *steps: Callable[[Any], Any]) -> "Block":
        """Takes each value through the steps. One for which a step raises Unreadable becomes a bad row."""
        values, numbers, bad = list[Any](), list[int](), list(self.bad)
        for start in range(0, len(self.numbers), _GROUP_ROWS):
            group = Block(
                self.values[start : start + _GROUP_ROWS], self.numbers[start : start + _GROUP_ROWS], 0
            )
            for step in steps:
                group = block_of(zip(group.numbers, group.values, strict=True), step, 0)
                bad += group.bad
            values += group.values
            numbers += group.numbers
        return Block(values, numbers, self.length, sorted(bad, key=lambda row: row.number))

    def as_objects(self) -> "Block":
        """With a str for each text."""
        if not self.is_raw:
            return self
        if isinstance(self.values, _kernel.Texts):
            values = [self.values[index] for index in range(len(self.values))]
        else:
            values = self.values.cast("large_binary").to_pylist()
        return msgspec.structs.replace(self, values=values).mapped(utf8)


Parse = Callable[[], Block]
"""Bytes that have been read. Any thread can parse them while reading goes on."""


def block_of(rows: Iterable[tuple[int, T]], convert: Callable[[T], Any], length: int) -> Block:
    values, numbers, bad = [], [], []
    for number, row in rows:
        try:
            values.append(convert(row))
        except Unreadable as problem:
            bad.append(BadRow(number, problem.cause, problem.hint))
        else:
            numbers.append(number)
    return Block(values, numbers, length, bad)


def utf8(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise Unreadable(not_utf8(data[error.start])) from None


def not_utf8(byte: int) -> str:
    return f"byte 0x{byte:02X} is not valid UTF-8. Save the file as UTF-8 text."


def name_the_field(present: Iterable[str], more: str = "") -> Hint:
    names = reprlib.Repr()
    names.maxlist, names.maxstring = 50, 60
    listed = f"the one that holds the text: {names.repr(list(present))}.{more}"
    return Hint(f"Give {{option}} {listed}", "`field`", f"Name {listed}")


def repeated_column(names: Sequence[str], options: ReadOptions) -> str | None:
    """The problem, if a column that is read has no name of its own."""
    for name in (
        filter(None, names) if options.all_columns else (options.field, *(options.records_with or ()))
    ):
        if names.count(name) > 1:
            return f"several columns are named {name!r}. Rename all but one."
    return None
