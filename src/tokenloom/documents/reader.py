"""An input to documents, each of which knows where it came from."""

import functools
import json
import reprlib
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

import msgspec

from tokenloom.documents.streams import DocumentError, Input

Format = Literal["text", "lines", "jsonl"]

_COMPRESSED = ("", ".gz", ".zst", ".zstd")
# A compressed .json is JSONL in corpora such as C4. A plain one is a text like any other.
_JSONL_ENDINGS = (
    *(kind + ending for kind in (".jsonl", ".ndjson") for ending in _COMPRESSED),
    *(".json" + ending for ending in _COMPRESSED if ending),
)
_BATCH_CHARS = 1 << 23
_BATCH_DOCUMENTS = 1 << 15


class Document(msgspec.Struct, frozen=True, gc=False):
    text: str
    origin: str
    line: int | None = None
    """None for a file that is one document."""

    @property
    def place(self) -> str:
        return self.origin if self.line is None else f"{self.origin}, line {self.line}"


class _BadRow(Exception):
    pass


def format_of(path: str) -> Format:
    return "jsonl" if path.lower().endswith(_JSONL_ENDINGS) else "text"


def read_documents(
    source: Input,
    *,
    format: Format | None = None,
    field: str = "text",
    on_bad_row: Callable[[DocumentError], None] | None = None,
) -> Iterator[Document]:
    """The whole text with its line endings as they are; each line; or `field` of each JSONL row.

    `format` defaults to what the file's name says. A bad row raises, unless `on_bad_row` takes its error.
    """
    format = format or format_of(source.path)
    if format == "text":
        yield Document(_whole_text(source), source.name)
        return
    text_of = _utf8 if format == "lines" else _field_reader(field)
    for number, line in source.lines():
        if format == "jsonl" and (not line or line.isspace()):
            continue
        try:
            text = text_of(line)
        except _BadRow as problem:
            error = DocumentError(f"{source.name}, line {number}: {problem}")
            if on_bad_row is None:
                raise error from None
            on_bad_row(error)
        else:
            yield Document(text, source.name, number)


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


def _whole_text(source: Input) -> str:
    data = source.whole()
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DocumentError(f"{source.name}, line {line}: {_not_utf8(error)}") from None


def _utf8(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError as error:
        raise _BadRow(_not_utf8(error)) from None


def _not_utf8(error: UnicodeDecodeError) -> str:
    return f"byte 0x{error.object[error.start]:02X} is not valid UTF-8. Save the file as UTF-8 text."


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


def _unusual_row(line: bytes, field: str) -> str:
    """Says what is wrong with a row, or reads one in Python's own dialect of JSON, which has NaN."""
    try:
        row = json.loads(_utf8(line))
    except (ValueError, RecursionError) as error:
        cause = (
            f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else "too large"
        )
        raise _BadRow(f"not JSON ({cause}). JSONL has one object on each line.") from None
    if not isinstance(row, dict):
        raise _BadRow(f"expected an object with the field {field!r}, got {reprlib.repr(row)}.")
    if field not in row:
        raise _BadRow(f"no field {field!r}. Name the one that holds the text: {reprlib.repr(list(row))}.")
    text = row[field]
    if not isinstance(text, str):
        shown = "null" if text is None else reprlib.repr(text)
        raise _BadRow(f"expected a string in the field {field!r}, got {shown}.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        half = f"U+{ord(text[error.start]):04X}"
        raise _BadRow(f"character {error.start} of the text is half of a surrogate pair, {half}.") from None
    return text
