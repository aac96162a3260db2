"""What the commands that learn from a corpus have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tokenloom.cli import terminal
from tokenloom.cli.inputs import Texts
from tokenloom.data import Format
from tokenloom.formats import outputs
from tokenloom.progress import ProgressBar
from tokenloom.training.options import OnProgress
from tokenloom.training.resized import Resized, as_folder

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
    names: list[str], format: Format | None, field: str | None, skip_bad_rows: bool
) -> tuple[Iterator[str], list[str]]:
    """The texts, and the paths of their files. A bad name fails here, before the work."""
    texts = Texts(None, names, format=format, field=field, skip_bad_rows=skip_bad_rows, in_parts=True)
    documents = (document.text for batch in texts.batches("Counting") for document in batch)
    return documents, [str(source.path) for source in texts.inputs]


@contextmanager
def later_phases() -> Iterator[OnProgress]:
    """Counting has the bar of the inputs, which knows their size."""
    with ProgressBar() as bar:
        yield lambda phase, done, total: None if phase == "Counting" else bar.update(phase, done, total)


def save_resized(result: Resized, output: str, force: bool, json: bool) -> None:
    outputs.check_free(as_folder(output), (), force=force)  # Another run may have ended first.
    result.save(output, overwrite=force)
    old_size, size = len(result.old_to_new), len(result.new_to_old)
    before, after = result.tokens_per_byte_before, result.tokens_per_byte_after
    id_map = str(Path(output, outputs.ID_MAP))
    if json:
        sizes = {"vocab_size_before": old_size, "vocab_size": size}
        rates = {"tokens_per_byte_before": before, "tokens_per_byte_after": after}
        terminal.print_json({"output": output, "id_map": id_map} | sizes | rates)
    else:
        terminal.print_text(f"{output}: {size:,} tokens, from {old_size:,}")
        terminal.print_text(f"tokens per byte of the corpus: {before:.4f} before, {after:.4f} after")
        terminal.print_text(f"id map: {id_map}")
