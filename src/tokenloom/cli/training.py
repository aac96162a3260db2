"""What the commands that learn from a corpus have in common."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tokenloom.cli import terminal
from tokenloom.cli.inputs import Texts
from tokenloom.documents import Format
from tokenloom.errors import TokenloomError
from tokenloom.formats.config_files import CONFIG
from tokenloom.formats.source import TOKENIZER_FILE
from tokenloom.training.options import OnProgress
from tokenloom.training.progress import reporting
from tokenloom.training.resizing import FILE_SUFFIXES, ID_MAP, Resized

Corpus = Annotated[
    list[str] | None,
    Argument(metavar="CORPUS...", help="Files, folders, globs or URLs. Without any, standard input is read."),
]
Output = Annotated[str, Option("--output", "--out", "-o", metavar="FOLDER", help="Where the result goes.")]
MinFrequency = Annotated[int, Option("--min-frequency", min=0, help="Leave out what occurs less often.")]
MaxTokenLength = Annotated[
    int | None,
    Option("--max-token-length", min=1, help="In bytes for a byte-level model, otherwise in characters."),
]
MemoryLimit = Annotated[
    str | None,
    Option("--memory-limit", metavar="SIZE", help="For the counts, such as 2GB. Rare pieces are dropped."),
]


def open_corpus(
    names: list[str], output: str, format: Format | None, field: str | None, skip_bad_rows: bool
) -> Iterator[str]:
    """A bad name or output fails here, before the work."""
    texts = Texts(None, names, format=format, field=field, skip_bad_rows=skip_bad_rows, in_parts=True)
    target = Path(os.path.realpath(os.path.expanduser(output)))  # noqa: PTH111  (pathlib can raise)
    if any(os.path.realpath(source.path) == str(target) for source in texts.inputs):
        raise TokenloomError(f"{output}: this is an input. Choose another output.")
    is_file = target.suffix.lower() in FILE_SUFFIXES
    nearest = next(path for path in (target, *target.parents)[is_file:] if os.path.lexists(path))
    if not output or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise TokenloomError(
            f"{output or 'The output'}: no folder can be written there. Choose another path."
        )
    return (document.text for batch in texts.batches("Counting") for document in batch)


def refuse_to_replace(source: str | None, output: str) -> None:
    """Saving refuses it too, but only after the work."""
    if source is not None and os.path.lexists(source):
        read = Path(os.path.realpath(source))
        folder = read.parent if read.name in (TOKENIZER_FILE, CONFIG) else read
        if Path(os.path.realpath(output)) in (read, folder):
            raise TokenloomError(f"{output}: the old tokenizer is there. Choose another output.")


@contextmanager
def later_phases() -> Iterator[OnProgress]:
    """Counting has the bar of the inputs, which knows their size."""
    with reporting(True) as show:
        yield lambda phase, done, total: None if phase == "Counting" else show(phase, done, total)


def save_resized(result: Resized, output: str, json: bool) -> None:
    result.save(output)
    old_size, size = len(result.old_to_new), len(result.new_to_old)
    before, after = result.tokens_per_byte_before, result.tokens_per_byte_after
    id_map = str(Path(output, ID_MAP))
    if json:
        sizes = {"vocab_size_before": old_size, "vocab_size": size}
        rates = {"tokens_per_byte_before": before, "tokens_per_byte_after": after}
        terminal.print_json({"output": output, "id_map": id_map} | sizes | rates)
    else:
        terminal.print_text(f"{output}: {size:,} tokens, from {old_size:,}")
        terminal.print_text(f"tokens per byte of the corpus: {before:.4f} before, {after:.4f} after")
        terminal.print_text(f"id map: {id_map}")
