"""`tokenloom count`"""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tokenloom.cli import terminal
from tokenloom.cli.batches import EncodeOptions
from tokenloom.tokenizer import core_of

if TYPE_CHECKING:
    from tokenloom.encoding import Batch
    from tokenloom.tokenizer import Tokenizer


def run(
    *,
    each: Annotated[bool, Option("--each", help="Print a count for each text, and no total.")] = False,
    shared: EncodeOptions,
) -> None:
    """Count tokens. Truncation and padding that the tokenizer stores are ignored."""
    texts, tokenizer = shared.open()
    tokens = Counter(dict.fromkeys((file.name for file in texts.inputs), 0))
    text_count = dropped = unknown = 0
    for documents in texts.batches("Counting", prints_as_it_goes=each):
        batch = shared.encode(tokenizer, documents)
        # For one text, an array is not worth the import of numpy.
        tokens[documents[0].origin] += len(batch[0]) if len(batch) == 1 else len(batch.ids)
        text_count += len(batch)
        if shared.json and not each:
            dropped += batch.dropped
            unknown += _unknown_tokens(tokenizer, batch, not shared.no_special_tokens)
        for encoding in batch if each else ():
            terminal.print_json({"tokens": len(encoding)} if shared.json else len(encoding))
    if each:
        return
    if shared.json:
        by_file = {terminal.valid(file.name): tokens[file.name] for file in texts.inputs}
        terminal.print_json(
            {
                "tokens": tokens.total(),
                "texts": text_count,
                "skipped_rows": texts.bad_rows.count,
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
