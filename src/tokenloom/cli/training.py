"""What the commands that learn from a corpus have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Option

from tokenloom.cli import options, terminal
from tokenloom.cli.inputs import RowOptions, Texts
from tokenloom.formats import outputs
from tokenloom.progress import ProgressBar
from tokenloom.tokenizer import core_of
from tokenloom.training.resized import Resized

T = TypeVar("T")

MaxTokenLength = Annotated[
    int | None,
    Option("--max-token-length", min=1, help="In bytes for a byte-level model, otherwise in characters."),
]


@dataclass(kw_only=True)
class TrainingOptions:
    """The options of `train`, `extend` and `prune`."""

    corpus: Annotated[
        list[str] | None,
        Argument(
            metavar="CORPUS...", help="Files, folders, globs or URLs. Without any, standard input is read."
        ),
    ] = None
    min_frequency: Annotated[
        int, Option("--min-frequency", min=0, help="Leave out what occurs less often.")
    ] = 1
    memory_limit: Annotated[
        str | None,
        Option(
            "--memory-limit", metavar="SIZE", help="For the counts, such as 2GB. Rare pieces are dropped."
        ),
    ] = None
    files: options.Files = None
    rows: RowOptions
    threads: options.Threads = None
    force: options.Force = False
    json: options.Json = False

    def open_corpus(self) -> tuple[Iterator[str], list[str]]:
        """The texts, and the paths of their files. A bad name fails here, before the work."""
        names = [*(self.files or ()), *(self.corpus or ())]
        texts = Texts(None, names, self.rows, in_parts=True)
        documents = (document.text for batch in texts.batches("Counting") for document in batch)
        return documents, [str(source.path) for source in texts.inputs]

    def call(self, function: Callable[..., T], *arguments: object, **settings: object) -> T:
        """Calls the library's `train`, `extend` or `prune` with these options and a progress bar."""
        with ProgressBar() as bar:
            return function(
                *arguments,
                min_frequency=self.min_frequency,
                memory_limit=self.memory_limit,
                threads=self.threads,
                # Counting has the bar of the inputs, which knows their size.
                progress=lambda phase, *counts: None if phase == "Counting" else bar.update(phase, *counts),
                **settings,
            )


@dataclass(kw_only=True)
class ResizeOptions:
    """The options of `extend` and `prune`."""

    source: options.Source
    output: Annotated[str, Option("--output", "--out", "-o", metavar="FOLDER", help="Where the result goes.")]
    training: TrainingOptions
    loading: options.Loading

    def resize(self, function: Callable[..., Resized], **settings: object) -> None:
        """Calls the library's `extend` or `prune`, then saves and reports the result."""
        texts, inputs = self.training.open_corpus()
        folder, force = outputs.folder_of(self.output, function.__name__), self.training.force
        old = self.loading.load(self.source)
        outputs.check_free(folder, [*inputs, *core_of(old).source_files], force=force)
        result = self.training.call(function, old, texts, **settings)
        outputs.check_free(folder, (), force=force)  # Another run may have ended first.
        result.save(self.output, overwrite=force)
        _print_resized(result, self.output, self.training.json)


def _print_resized(result: Resized, output: str, json: bool) -> None:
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
