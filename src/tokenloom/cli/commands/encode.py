"""`tokenloom encode`"""

from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Option

import tokenloom
from tokenloom.cli import options, terminal
from tokenloom.cli.batches import encode_documents
from tokenloom.cli.inputs import Texts

if TYPE_CHECKING:
    from tokenloom.encoding import Encoding


def run(
    source: options.Source,
    text: options.Text = None,
    files: options.Files = None,
    format: options.Format = None,
    field: options.Field = None,
    skip_bad_rows: options.SkipBadRows = False,
    tokens: Annotated[
        bool, Option("--tokens", help="Print tokens in place of ids; with --json, beside them.")
    ] = False,
    offsets: Annotated[
        bool, Option("--offsets", help="Add the characters that each token covers. Implies --json.")
    ] = False,
    max_length: Annotated[
        int | None, Option("--max-length", min=1, help="Keep no more tokens of each text than this.")
    ] = None,
    no_special_tokens: options.NoSpecialTokens = False,
    split_special_tokens: options.SplitSpecialTokens = False,
    strict: options.Strict = False,
    threads: options.Threads = None,
    json: options.Json = False,
    config: options.Config = None,
    revision: options.Revision = None,
) -> None:
    """Turn text into ids, one line for each text."""
    texts = Texts(text, files, format=format, field=field, skip_bad_rows=skip_bad_rows)
    tokenizer = tokenloom.load(source, config=config, revision=revision)
    fields = ["ids", *["tokens"] * tokens, *["offsets"] * offsets]
    for documents in texts.batches("Encoding", prints_as_it_goes=True):
        batch = encode_documents(
            tokenizer,
            documents,
            threads=threads,
            add_special_tokens=not no_special_tokens,
            split_special_tokens=split_special_tokens,
            truncation=max_length or False,
            padding=False,
            strict=strict,
        )
        for encoding in batch:
            if json or offsets:
                terminal.print_json({name: getattr(encoding, name) for name in fields})
            else:
                print(_plain_line(encoding, tokens))


def _plain_line(encoding: "Encoding", as_tokens: bool) -> str:
    if as_tokens:
        return " ".join(map(terminal.quoted, encoding.tokens))
    # Several times as fast as `str` on each id.
    return msgspec.json.encode(encoding.ids)[1:-1].replace(b",", b" ").decode()
