"""`tokenloom convert`"""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from tokenloom.checking.conversion import Conversion, convert
from tokenloom.cli import findings, options, terminal
from tokenloom.errors import TokenloomError
from tokenloom.formats import outputs
from tokenloom.tokenizer import core_of
from tokenloom.wording import id_list, quoted

_OUTPUT = "A .json, .tiktoken or .pkl file, or a new folder for tokenizer.json and its config."


def run(
    *,
    source: options.Source,
    target: Annotated[str | None, Argument(metavar="OUTPUT", help=_OUTPUT)] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUTPUT", help="The same, as an option.")
    ] = None,
    pattern: Annotated[
        str | None,
        Option("--pattern", help="For a .tiktoken source: its split pattern, or a name such as cl100k_base."),
    ] = None,
    special: Annotated[
        list[str] | None,
        Option("--special", metavar="TOKEN=ID", help="For a .tiktoken source: a special token. Repeat it."),
    ] = None,
    shared: findings.CorpusOptions,
    allow_differences: options.AllowDifferences = False,
    force: options.Force = False,
    json: options.Json = False,
    loading: options.Loading,
) -> None:
    """Write a tokenizer in another format. If ids would change, it is not written and the status is 1."""
    if bool(target) == bool(output):
        raise TokenloomError(f"Give one output. {_OUTPUT}")
    path = outputs.path_of(target or output or "")
    texts = shared.documents()
    specials = dict(map(_special_token, special)) if special else None
    tokenizer = loading.load(source, pattern=pattern, special_tokens=specials)
    outputs.check_free(path, [*core_of(tokenizer).source_files, *(shared.corpus or ())], force=force)
    if not force and path.is_dir() and any(path.iterdir()):
        raise TokenloomError(
            f"{path}: the folder is not empty. Name a new folder or a file, or pass --force."
        )
    result = convert(tokenizer, path, texts, allow_differences)
    if json:
        terminal.print_json(result)
    else:
        _print(result, path)
    if not result.written:
        raise Exit(1)


def _special_token(option: str) -> tuple[str, int]:
    if found := re.fullmatch(r"(.+)=([0-9]{1,20})", option, re.DOTALL):
        return found[1], int(found[2])
    raise TokenloomError(f"--special takes TOKEN=ID, such as '<|endoftext|>=50256', not {quoted(option)}.")


def _print(result: Conversion, path: Path) -> None:
    reason = f", as {result.obstacle}" if result.obstacle else ""
    if not result.written:
        findings.say(f"{path} was not written: the ids would change{reason}.")
    elif result.obstacle or result.example:
        findings.say(f"Wrote {', '.join(result.written)}. Some ids change{reason}.")
    else:
        findings.say(
            f"Wrote {', '.join(result.written)}. The ids are the same on {result.texts_tried:,} texts."
        )
    if example := result.example:
        findings.say(f"  text:   {quoted(example.text)}")
        for name, ids in (("before:", example.first), ("after: ", example.second)):
            findings.say(f"  {name} {'refused' if ids is None else id_list(ids)}")
    if not result.written:
        findings.say(
            "Keep the original, or pass --allow-differences for the nearest that this format can hold."
        )
