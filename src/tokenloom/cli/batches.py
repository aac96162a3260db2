"""What `encode` and `count` share: their options, and messages that name a file's line, not a batch's row."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tokenloom.cli import options, terminal
from tokenloom.cli.inputs import RowOptions, Texts, located
from tokenloom.data import Document
from tokenloom.errors import EncodeError, TokenloomWarning

if TYPE_CHECKING:
    from tokenloom.encoding import Batch
    from tokenloom.tokenizer import Tokenizer


@dataclass(kw_only=True)
class EncodeOptions:
    """The options of both commands."""

    source: options.Source
    text: options.Text = None
    files: options.Files = None
    rows: RowOptions
    no_special_tokens: options.NoSpecialTokens = False
    split_special_tokens: options.SplitSpecialTokens = False
    strict: options.Strict = False
    threads: options.Threads = None
    json: options.Json = False
    loading: options.Loading

    def open(self) -> tuple[Texts, "Tokenizer"]:
        """The texts come first, so that a mistake in their names costs no download."""
        texts = Texts(self.text, self.files, self.rows)
        return texts, self.loading.load(self.source)

    def encode(
        self, tokenizer: "Tokenizer", documents: Sequence[Document], max_length: int | None = None
    ) -> "Batch":
        """Ignores the truncation and padding that the tokenizer stores."""
        settings: dict[str, Any] = {
            "add_special_tokens": not self.no_special_tokens,
            "split_special_tokens": self.split_special_tokens or None,
            "truncation": max_length or False,
            "padding": False,
            "strict": self.strict,
        }
        try:
            with warnings.catch_warnings(record=True) as caught:
                batch = tokenizer.encode_batch(
                    [each.text for each in documents], threads=self.threads, **settings
                )
        except EncodeError:
            for document in documents:
                try:
                    tokenizer.encode(document.text, **settings)
                except EncodeError as error:
                    raise located(error, document) from None
            raise
        for warning in caught:
            message = warning.message
            if isinstance(message, TokenloomWarning) and message.location.row is not None:
                message = message.naming(documents[message.location.row].place)
            terminal.warn(message)
        return batch
