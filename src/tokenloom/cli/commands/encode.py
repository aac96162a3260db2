"""`tokenloom encode`"""

from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Option

from tokenloom.cli import terminal
from tokenloom.cli.batches import EncodeOptions

if TYPE_CHECKING:
    from tokenloom.encoding import Encoding


def run(
    *,
    tokens: Annotated[
        bool, Option("--tokens", help="Print tokens in place of ids; with --json, beside them.")
    ] = False,
    offsets: Annotated[
        bool, Option("--offsets", help="Add the characters that each token covers. Implies --json.")
    ] = False,
    max_length: Annotated[
        int | None, Option("--max-length", min=1, help="Keep no more tokens of each text than this.")
    ] = None,
    shared: EncodeOptions,
) -> None:
    """Turn text into ids, one line for each text."""
    texts, tokenizer = shared.open()
    fields = ["ids", *["tokens"] * tokens, *["offsets"] * offsets]
    for documents in texts.batches("Encoding", prints_as_it_goes=True):
        for encoding in shared.encode(tokenizer, documents, max_length):
            if shared.json or offsets:
                terminal.print_json({name: getattr(encoding, name) for name in fields})
            else:
                print(_plain_line(encoding, tokens))


def _plain_line(encoding: "Encoding", as_tokens: bool) -> str:
    if as_tokens:
        return " ".join(map(terminal.quoted, encoding.tokens))
    # Several times as fast as `str` on each id.
    return msgspec.json.encode(encoding.ids)[1:-1].replace(b",", b" ").decode()
