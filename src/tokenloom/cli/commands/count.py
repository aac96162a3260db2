"""`tokenloom count`"""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

from typer import Option

import tokenloom
from tokenloom.cli import options, terminal
from tokenloom.cli.batches import encode_documents
from tokenloom.cli.inputs import Texts
from tokenloom.tokenizer import core_of

if TYPE_CHECKING:
    from tokenloom.encoding import Batch
    from tokenloom.tokenizer import Tokenizer


def run(
    source: options.Source,
    text: options.Text = None,
    files: options.Files = None,
    format: options.Format = None,
    field: options.Field = None,
    skip_bad_rows: options.SkipBadRows = False,
    each: Annotated[bool, Option("--each", help="Print a count for each text, and no total.")] = False,
    no_special_tokens: options.NoSpecialTokens = False,
    split_special_tokens: options.SplitSpecialTokens = False,
    strict: options.Strict = False,
    threads: options.Threads = None,
    json: options.Json = False,
    config: options.Config = None,
    revision: options.Revision = None,
) -> None:
    """Count tokens. Truncation and padding that the tokenizer stores are ignored."""
    texts = Texts(text, files, format=format, field=field, skip_bad_rows=skip_bad_rows)
    tokenizer = tokenloom.load(source, config=config, revision=revision)
    tokens = Counter(dict.fromkeys((file.name for file in texts.inputs), 0))
    text_count = dropped = unknown = 0
    for documents in texts.batches("Counting", prints_as_it_goes=each):
        batch = encode_documents(
            tokenizer,
            documents,
            threads=threads,
            add_special_tokens=not no_special_tokens,
            split_special_tokens=split_special_tokens,
            truncation=False,
            padding=False,
            strict=strict,
        )
        # For one text, an array is not worth the import of numpy.
        tokens[documents[0].origin] += len(batch[0]) if len(batch) == 1 else len(batch.ids)
        text_count += len(batch)
        if json and not each:
            dropped += batch.dropped
            unknown += _unknown_tokens(tokenizer, batch, not no_special_tokens)
        for encoding in batch if each else ():
            terminal.print_json({"tokens": len(encoding)} if json else len(encoding))
    if each:
        return
    if json:
        by_file = {terminal.valid(file.name): tokens[file.name] for file in texts.inputs}
        terminal.print_json(
            {
                "tokens": tokens.total(),
                "texts": text_count,
                "skipped_rows": texts.skipped,
                "dropped_characters": dropped,
                "unknown_tokens": unknown,
                "files": by_file,
            }
        )
    elif len(tokens) > 1:
        for name, count in (*tokens.items(), ("total", tokens.total())):
            terminal.print_text(f"{count:>{len(str(tokens.total()))}} {name}")
    else:
        print(tokens.total())


def _unknown_tokens(tokenizer: "Tokenizer", batch: "Batch", add_special_tokens: bool) -> int:
    """Those that the template adds stand for no text."""
    if (id := core_of(tokenizer).program.unknown_id) is None:
        return 0
    frame = tokenizer.encode("", add_special_tokens=add_special_tokens, truncation=False, padding=False).ids
    return int((batch.ids == id).sum()) - len(batch) * frame.count(id)
