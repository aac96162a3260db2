"""Users' texts out of files and standard input: plain text, lines or JSONL, compressed or not."""

from tokenloom.documents.reader import Document, Format, format_of, in_batches, read_documents
from tokenloom.documents.streams import STDIN, DocumentError, Input

__all__ = [
    "STDIN",
    "Document",
    "DocumentError",
    "Format",
    "Input",
    "format_of",
    "in_batches",
    "read_documents",
]
