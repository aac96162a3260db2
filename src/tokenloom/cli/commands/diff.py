"""`tokenloom diff`"""

from collections.abc import Callable
from typing import Annotated

from typer import Argument, Exit, Option

import tokenloom
from tokenloom.checking.comparison import Comparison, Example, Usage, diff
from tokenloom.checking.corpus import Tally
from tokenloom.cli import findings, options, terminal
from tokenloom.cli.findings import say
from tokenloom.wording import counted, id_list, listed, quoted

_ROWS: dict[str, Callable[[Tally], str]] = {
    "tokens": lambda tally: f"{tally.tokens:,}",
    "tokens per byte": lambda tally: f"{tally.tokens / max(tally.bytes, 1):.4f}",
    "unknown tokens": lambda tally: f"{tally.unknown_tokens:,}",
    "dropped characters": lambda tally: f"{tally.dropped_characters:,}",
    "refused texts": lambda tally: f"{tally.refused_texts:,}",
}


def run(
    *,
    first: Annotated[
        str, Argument(metavar="A", help="A tokenizer's file, its folder, or a name on the Hub.")
    ],
    second: Annotated[str, Argument(metavar="B", help="The one that would take its place.")],
    shared: findings.CorpusOptions,
    json: options.Json = False,
    revision_a: Annotated[str | None, Option("--revision-a", help="The branch, tag or commit of A.")] = None,
    revision_b: Annotated[str | None, Option("--revision-b", help="The branch, tag or commit of B.")] = None,
    subfolder: options.Subfolder = None,
    subfolder_a: Annotated[
        str | None, Option("--subfolder-a", metavar="NAME", help="That of A alone.")
    ] = None,
    subfolder_b: Annotated[
        str | None, Option("--subfolder-b", metavar="NAME", help="That of B alone.")
    ] = None,
) -> None:
    """Say whether B can take the place of A. The status is 1 if they differ."""
    texts = shared.documents()
    result = diff(
        tokenloom.load(first, revision=revision_a, subfolder=subfolder_a or subfolder),
        tokenloom.load(second, revision=revision_b, subfolder=subfolder_b or subfolder),
        corpus=texts,
    )
    if json:
        terminal.print_json(result)
    else:
        _print(result)
    if result.differences:
        raise Exit(1)


def _print(result: Comparison) -> None:
    for difference in result.differences:
        say(f"{difference.area}: {difference.part}")
        say(f"  A: {difference.first}")
        say(f"  B: {difference.second}")
    if result.differences:
        say()
    if result.corpus:
        _print_usage(result.corpus)
    if result.example:
        _print_example(result.example)
    elif result.verdict != "same":
        say(f"No difference found in the ids of {counted(result.texts_tried, 'text')}. That is no proof.")
    elif result.differences:
        areas = listed(list(dict.fromkeys(difference.area for difference in result.differences)), str, most=4)
        say(f"The ids of every text are proved the same, but the two differ in {areas}.")
    else:
        say("Proved the same: the pipeline, the vocabulary, the special tokens and the chat template.")


def _print_example(example: Example) -> None:
    texts = [quoted(text) for text in (example.text, example.pair) if text is not None]
    call = ", ".join(f"{name}={value}" for name, value in example.options.items())
    shown = texts[0] if example.pair is None else f"the pair {' and '.join(texts)}"
    say(f"The ids differ. The shortest text found is {shown}{f', with {call}' * bool(call)}:")
    for side, ids in (("A", example.first), ("B", example.second)):
        count = "" if ids is None or "..." not in id_list(ids) else f" ({counted(len(ids), 'id')})"
        say(f"  {side}: {'cannot be encoded' if ids is None else id_list(ids)}{count}")


def _print_usage(usage: Usage) -> None:
    texts, size = counted(usage.first.texts, "text"), counted(usage.first.bytes, "byte")
    say(f"The corpus has {texts} and {size}. The ids differ on {counted(usage.differing_texts, 'text')}.")
    say(f"  {'':<18}{'A':>16}{'B':>16}")
    for name, value_of in _ROWS.items():
        say(f"  {name:<18}{value_of(usage.first):>16}{value_of(usage.second):>16}")
    say()
