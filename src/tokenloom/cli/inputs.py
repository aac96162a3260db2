"""A command's texts: an argument, files or standard input."""

import functools
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from tokenloom.cli import options, terminal
from tokenloom.data import STDIN, Document, Format, Input, find_inputs, format_of, in_batches, read_documents
from tokenloom.errors import TokenloomError
from tokenloom.progress import ProgressBar
from tokenloom.wording import counted

ARGUMENT = "the text"
"""The origin of a text on the command line."""
_BAD_ROWS_SHOWN = 5


def named_inputs(
    arguments: list[str] | None, files: list[str] | None, format: Format | None, field: str
) -> list[Input]:
    """Empty if the arguments are the input. After --file they are more files, as `-f *.txt` needs."""
    if files:
        return find_inputs([*files, *(arguments or ())], format=format, field=field)
    if arguments:
        return []
    if os.isatty(0):
        terminal.note("Reading standard input. End it with Ctrl-D, or see --help.")
    return [Input(STDIN)]


@dataclass(frozen=True)
class RowOptions:
    """How texts are taken out of a file."""

    format: options.Format = None
    field: options.Field = None
    skip_bad_rows: options.SkipBadRows = False


class BadRows:
    """Stops at the first bad row or, with --skip-bad-rows, counts them and shows the first few."""

    def __init__(self, skip: bool) -> None:
        self._skip, self.count = skip, 0

    def add(self, error: TokenloomError, advice: str = "") -> None:
        """`advice` follows the message if the command stops."""
        if not self._skip:
            raise (TokenloomError(terminal.message_of(error), hint=advice) if advice else error) from None
        self.count += 1
        if self.count <= _BAD_ROWS_SHOWN:
            terminal.warn(error)

    def report(self) -> None:
        """Says how many were skipped, if any."""
        if self.count:
            terminal.warn(f"skipped {counted(self.count, 'bad row')}.")


class Texts:
    """Mistakes in the arguments raise on construction, before a tokenizer is loaded."""

    def __init__(
        self,
        arguments: list[str] | None,
        files: list[str] | None,
        rows: RowOptions,
        *,
        in_parts: bool = False,
    ) -> None:
        format, field = rows.format, rows.field
        if field is not None and format in ("text", "lines"):
            raise TokenloomError(
                f"--field is for rows with fields, not for --format {format}. Drop one of them."
            )
        self._field = "text" if field is None else field
        self.inputs = named_inputs(arguments, files, format, self._field)
        self.bad_rows = BadRows(rows.skip_bad_rows)
        self._sizes = [source.size() for source in self.inputs]
        self._format_of = functools.partial(format_of, asked=format, field=field)
        self._in_parts = in_parts
        self._argument = None if self.inputs else one_text(arguments or [], self._format_of(STDIN))

    def batches(self, description: str, *, prints_as_it_goes: bool = False) -> Iterator[list[Document]]:
        """The documents in order, with a progress bar. A batch holds documents of one input."""
        if self._argument is not None:
            yield [Document(self._argument, ARGUMENT)]
            return
        total = None if None in self._sizes else sum(filter(None, self._sizes))
        done = 0
        with ProgressBar(enabled=not (prints_as_it_goes and sys.stdout.isatty())) as progress:
            for source, size in zip(self.inputs, self._sizes, strict=True):
                start = done
                for batch in in_batches(self._documents(source)):
                    yield batch
                    if size is None:
                        done += sum(len(document.text.encode()) for document in batch)
                    else:
                        done = start + (source.position() or size)
                    progress.update(description, done, total, in_bytes=True)
        self.bad_rows.report()

    def _documents(self, source: Input) -> Iterator[Document]:
        format = self._format_of(source.path)
        advice = "To leave out such rows, use --skip-bad-rows."
        if format == "jsonl" and source.path.lower().endswith(".json"):
            advice += " To read the whole file as one text, use --format text."
        on_bad_row = functools.partial(self.bad_rows.add, advice=advice)
        return read_documents(
            source, format=format, field=self._field, on_bad_row=on_bad_row, in_parts=self._in_parts
        )


def located(error: TokenloomError, document: Document) -> TokenloomError:
    """The error with the document's place, unless that is the command line."""
    return error if document.origin == ARGUMENT else error.at(document.place)


def one_text(arguments: list[str], format: Format | None) -> str:
    """The text on the command line, after checks for what users mistake it for."""
    if len(arguments) > 1:
        raise TokenloomError(
            f"Expected one text, got {len(arguments)} arguments. Quote the text, or put --file before files."
        )
    if format not in (None, "text"):
        raise TokenloomError("--format and --field are for files. Put --file before the file's name.")
    # Python keeps an argument's undecodable bytes as these.
    if found := re.search("[\udc80-\udcff]", arguments[0]):
        raise TokenloomError(
            f"The text's byte 0x{ord(found[0]) - 0xDC00:02X} at position {found.start()} is not valid UTF-8. "
            "Set the terminal to UTF-8."
        )
    if os.path.isfile(arguments[0]):  # noqa: PTH113  (pathlib raises for a long text)
        terminal.warn(f"{arguments[0]} is taken as the text itself. To read that file, put --file before it.")
    return arguments[0]
