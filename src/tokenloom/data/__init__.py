"""Users' texts out of files, folders, URLs and standard input: text, lines, JSON, CSV, Parquet or Arrow."""

from tokenloom.data.blocks import Format
from tokenloom.data.discovery import find_inputs
from tokenloom.data.formats import FORMATS, format_of, row_word
from tokenloom.data.reader import Document, in_batches, read_documents, read_text
from tokenloom.data.remote import is_redacted, redacted
from tokenloom.data.rows import Row, parse_rows, read_rows
from tokenloom.data.streams import STDIN, DocumentError, Input

__all__ = [
    "FORMATS",
    "STDIN",
    "Document",
    "DocumentError",
    "Format",
    "Input",
    "Row",
    "find_inputs",
    "format_of",
    "in_batches",
    "is_redacted",
    "parse_rows",
    "read_documents",
    "read_rows",
    "read_text",
    "redacted",
    "row_word",
]
