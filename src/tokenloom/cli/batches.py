"""Encoding documents so that a message names the file and the line, not a place in a batch."""

import re
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tokenloom.cli import terminal
from tokenloom.cli.inputs import ARGUMENT
from tokenloom.data import Document
from tokenloom.errors import EncodeError, TokenloomError

if TYPE_CHECKING:
    from tokenloom.encoding import Batch
    from tokenloom.tokenizer import Tokenizer


def encode_documents(
    tokenizer: "Tokenizer", documents: Sequence[Document], *, threads: int | None, **options: Any
) -> "Batch":
    try:
        with warnings.catch_warnings(record=True) as caught:
            batch = tokenizer.encode_batch([each.text for each in documents], threads=threads, **options)
    except EncodeError:
        for document in documents:
            try:
                tokenizer.encode(document.text, **options)
            except EncodeError as error:
                raise about_document(error, document) from None
        raise
    for warning in caught:
        message = re.sub(r"texts\[(\d+)]", lambda found: documents[int(found[1])].place, str(warning.message))
        terminal.warn(terminal.with_flags(message))
    return batch


def about_document(error: TokenloomError, document: Document) -> TokenloomError:
    message = terminal.with_flags(str(error))
    return type(error)(f"{document.place}: {message}" if document.origin != ARGUMENT else message)
