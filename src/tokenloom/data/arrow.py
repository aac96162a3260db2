"""Parquet and Arrow files. Their texts stay in Arrow's buffers."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

from tokenloom.data import arrow_values, blocks
from tokenloom.data.blocks import BadRow, Block, Parse, ReadOptions, Span
from tokenloom.data.streams import Input
from tokenloom.errors import TokenloomError

_ARROW_FILE = b"ARROW1"
_TEXT_TYPES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view", "null")
# A Parquet file states its size after dictionary coding, so its rows may be far longer than they seem.
_MOST_ROWS = 1024
# Pages that are larger than this are read without a copy.
_BUFFER_BYTES = 1 << 16


def read(source: Input, options: ReadOptions, span: Span | None) -> Iterator[Parse]:
    """The rows of the input, or of one span of it."""
    batches = _parquet_batches if options.format == "parquet" else _arrow_batches
    with _opened(source, options) as file:
        for batch in batches(source, file, options, span.groups if span else None):
            step = _rows_in_a_block(batch.num_rows, batch.nbytes, options)
            for start in range(0, batch.num_rows, step):
                yield functools.partial(_parse, batch.slice(start, step), options)


def split(source: Input, options: ReadOptions, size: int, wanted: int) -> list[Span]:
    """Spans of whole row groups or batches."""
    weights = _group_weights(source, options)
    if not (total := sum(weights)):
        return []
    spans, start, first = [], 0, 0
    for count, weight in enumerate(itertools.accumulate(weights), 1):
        stop = size * weight // total
        if stop - start >= wanted or count == len(weights):
            spans.append(Span(start, stop, (first, count)))
            start, first = stop, count
    return spans


def _group_weights(source: Input, options: ReadOptions) -> list[int]:
    """The relative size on disk of each row group or batch. Empty if they can only be read in turn."""
    with _opened(source, options) as file:
        if options.format == "arrow":
            return (
                [1] * imported_pyarrow().ipc.open_file(file).num_record_batches if _is_indexed(file) else []
            )
        return [
            sum(group.column(index).total_compressed_size for index in range(group.num_columns))
            for group in _row_groups(_footer(file))
        ]


def rows_before(source: Input, options: ReadOptions, span: Span) -> int:
    """The rows of all earlier groups."""
    group = span.groups[0] if span.groups else 0
    with _opened(source, options) as file:
        if options.format == "arrow":
            reader = imported_pyarrow().ipc.open_file(file)
            return sum(reader.get_batch(index).num_rows for index in range(group))
        return sum(earlier.num_rows for earlier in _row_groups(_footer(file))[:group])


def imported_pyarrow() -> Any:
    """It is optional, and takes long to import."""
    try:
        import pyarrow
    except ModuleNotFoundError:
        raise TokenloomError("Parquet and Arrow need pyarrow: pip install pyarrow") from None
    except ImportError as error:
        raise TokenloomError(f"pyarrow cannot be loaded ({error}).") from None
    return pyarrow


@contextlib.contextmanager
def _opened(source: Input, options: ReadOptions) -> Iterator[BinaryIO]:
    pa, kind = imported_pyarrow(), options.format.capitalize()
    with source.raw() as file:
        if options.format == "parquet" and not file.seekable():
            raise source.error("Parquet cannot be read from a pipe. Save it to a file.")
        try:
            yield file
        except MemoryError:  # Arrow has one of its own, which says nothing about the file.
            raise
        except (pa.ArrowException, OSError, UnicodeError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise source.error(
                f"cannot be read as {kind} ({cause}). Check its format, or get a fresh copy."
            ) from None


@contextlib.contextmanager
def opened_parquet(path: os.PathLike[str], footer: Any = None) -> Iterator[Any]:
    """A `ParquetFile` whose errors name the path. With its `footer`, that is not read again."""
    with _opened(Input(path), ReadOptions("parquet")) as file:
        from pyarrow import parquet

        yield parquet.ParquetFile(file, metadata=footer, pre_buffer=False)


def _footer(file: BinaryIO) -> Any:
    from pyarrow import parquet

    return parquet.read_metadata(file)


def _row_groups(footer: Any) -> list[Any]:
    return [footer.row_group(index) for index in range(footer.num_row_groups)]


def _parquet_batches(
    source: Input, file: BinaryIO, options: ReadOptions, groups: tuple[int, int] | None
) -> Iterator[Any]:
    from pyarrow import parquet

    with source.unwatched():
        footer = _footer(file)
    # With a buffer, a row group is read page by page and may be of any size.
    table = parquet.ParquetFile(
        file,
        metadata=footer,
        buffer_size=_BUFFER_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
    )
    columns = _wanted_columns(source, table.schema_arrow, options)
    for index in range(*groups or (footer.num_row_groups,)):
        group = footer.row_group(index)
        rows = min(_rows_in_a_block(group.num_rows, group.total_byte_size, options), _MOST_ROWS)
        yield from table.iter_batches(rows, [index], columns, use_threads=False)


def _arrow_batches(
    source: Input, file: BinaryIO, options: ReadOptions, groups: tuple[int, int] | None
) -> Iterator[Any]:
    ipc = imported_pyarrow().ipc
    ipc_options = ipc.IpcReadOptions(use_threads=False)
    if _is_indexed(file):
        with source.unwatched():
            reader = ipc.open_file(file, options=ipc_options)
        batches = map(reader.get_batch, range(*groups or (reader.num_record_batches,)))
    else:
        batches = reader = ipc.open_stream(file, options=ipc_options)
    columns = _wanted_columns(source, reader.schema, options)
    for batch in batches:
        wanted = batch.select(columns)
        wanted.validate()
        yield wanted


def _is_indexed(file: BinaryIO) -> bool:
    """Arrow has a file format with an index, and a stream format, which `datasets` saves."""
    if not file.seekable():
        return False
    start = file.read(len(_ARROW_FILE))
    file.seek(0)
    return start == _ARROW_FILE


def _wanted_columns(source: Input, schema: Any, options: ReadOptions) -> list[str]:
    field = options.field
    if field not in schema.names and not options.all_columns:
        raise source.error(f"no field {field!r}.", hint=blocks.name_the_field(schema.names))
    if problem := blocks.repeated_column(schema.names, options):
        raise source.error(problem)
    if options.all_columns:
        return list(schema.names)
    if options.records_with is not None:
        return [field, *(name for name in options.records_with if name in schema.names and name != field)]
    kind = schema.field(field).type
    if str(kind.value_type if imported_pyarrow().types.is_dictionary(kind) else kind) not in _TEXT_TYPES:
        raise source.error(f"the field {field!r} holds {kind}, not text. Name another.")
    return [field]


def _rows_in_a_block(rows: int, size: int, options: ReadOptions) -> int:
    """Blocks are alike, because a small remainder would cost as many steps as a whole one."""
    return max(1, -(-rows // max(1, round(size / options.block_bytes))))


def _parse(batch: Any, options: ReadOptions) -> Block:
    numbers = range(1, batch.num_rows + 1)
    if options.records_with is not None:
        return _records(batch)
    texts = batch.column(0)
    if str(texts.type) not in ("string", "large_string"):
        texts = texts.cast("large_binary").view("large_string")
    if not texts.null_count:
        return Block(texts, numbers, batch.num_rows, is_raw=True)
    present = dict(zip(numbers, texts.is_valid().to_pylist(), strict=True))
    problem = f"expected a string in the field {options.field!r}, got null."
    bad = [BadRow(number, problem) for number in numbers if not present[number]]
    return Block(texts.drop_null(), list(filter(present.get, numbers)), batch.num_rows, bad, is_raw=True)


def _records(batch: Any) -> Block:
    restore = arrow_values.restorer(batch.schema)

    def record(index: int) -> Any:
        try:
            return restore(batch.slice(index, 1).to_pylist()[0])
        except UnicodeDecodeError as error:
            raise blocks.Unreadable(blocks.not_utf8(error.object[error.start])) from None

    count = batch.num_rows
    try:
        return Block(batch.to_pylist(), range(1, count + 1), count).mapped(restore)
    except UnicodeDecodeError:
        return Block(range(count), range(1, count + 1), count).mapped(record)
