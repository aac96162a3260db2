"""Encoding documents so that an error names the file and the line, not a place in a batch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tokenloom.documents import Document
from tokenloom.errors import EncodeError

if TYPE_CHECKING:
    from tokenloom.encoding import Batch
    from tokenloom.tokenizer import Tokenizer


def encode_documents(
    tokenizer: "Tokenizer", documents: Sequence[Document], *, threads: int | None, **options: Any
) -> "Batch":
    try:
        return tokenizer.encode_batch([document.text for document in documents], threads=threads, **options)
    except EncodeError:
        for document in documents:
            try:
                tokenizer.encode(document.text, **options)
            except EncodeError as error:
                raise EncodeError(f"{document.place}: {error}") from None
        raise
