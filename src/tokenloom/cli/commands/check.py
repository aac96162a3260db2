"""`tokenloom check`"""

import os
from typing import Annotated

from typer import Argument, Exit, Option

from tokenloom.checking.api import run_rules
from tokenloom.checking.corpus import Tally
from tokenloom.checking.finding import Finding
from tokenloom.checking.registry import parse_codes
from tokenloom.cli import findings, options, terminal
from tokenloom.data import STDIN
from tokenloom.errors import TokenloomError
from tokenloom.formats.config_files import TEMPLATE_FOLDER
from tokenloom.wording import counted


def run(
    *,
    sources: Annotated[
        list[str], Argument(metavar="TOKENIZER...", help="Tokenizers' files, folders, or names on the Hub.")
    ],
    ignore: findings.Ignore = None,
    shared: findings.CorpusOptions,
    folders: Annotated[
        bool, Option("--folders", help="For each file, check the whole folder that it is in, once.")
    ] = False,
    json: options.Json = False,
    loading: options.Loading,
) -> None:
    """Say what is wrong with a tokenizer. The status is 1 if there are errors or warnings."""
    ignored = parse_codes(ignore or ())
    names = list(dict.fromkeys(map(_folder_of, sources) if folders else sources))
    if names[1:] and STDIN in (shared.corpus or ()):
        raise TokenloomError(
            "Standard input can be read only once. Give --corpus a file, or check one tokenizer."
        )
    every: list[Finding] = []
    for name in names:
        result = run_rules(name, texts=shared.documents(), **vars(loading))
        found = result.findings(ignored)
        every += found
        if shared.corpus and result.tally is None:
            terminal.warn(f"{name}: the corpus was not read, because the tokenizer cannot be run.")
        if not json:
            findings.print_findings(found)
            if result.tally is not None:
                findings.say(_about_corpus(result.tally))
            findings.say(f"{name}: {findings.summary(found)}.")
    if json:
        terminal.print_json(findings.with_valid_names(every))
    if findings.has_problems(every):
        raise Exit(1)


def _folder_of(source: str) -> str:
    if not os.path.isfile(source):  # noqa: PTH113  (pathlib raises for a long name)
        return source
    folder = os.path.dirname(source)  # noqa: PTH120
    return folder.removesuffix(TEMPLATE_FOLDER).rstrip(os.sep) or os.curdir


def _about_corpus(tally: Tally) -> str:
    return (
        f"The corpus has {counted(tally.texts, 'text')}, {counted(tally.bytes, 'byte')} and "
        f"{counted(tally.tokens, 'token')}. Dropped: {tally.dropped_characters:,}. Unknown tokens: "
        f"{tally.unknown_tokens:,}. Texts refused: {tally.refused_texts:,}, changed by a round trip: "
        f"{tally.changed_texts:,}."
    )
