"""Users' texts out of files, folders, URLs and standard input: text, lines, JSON, CSV, Parquet or Arrow."""

from tokenloom.data.blocks import Format, format_of
from tokenloom.data.discovery import find_inputs
from tokenloom.data.reader import Document, in_batches, read_documents
from tokenloom.data.streams import STDIN, DocumentError, Input

__all__ = [
    "STDIN",
    "Document",
    "DocumentError",
    "Format",
    "Input",
    "find_inputs",
    "format_of",
    "in_batches",
    "read_documents",
]
