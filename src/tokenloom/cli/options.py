"""Arguments and options that mean the same in every command that has them."""

from dataclasses import dataclass
from typing import Annotated, Any, get_args

from typer import Argument, Option

import tokenloom
from tokenloom import data

Source = Annotated[
    str, Argument(metavar="TOKENIZER", help="A tokenizer's file, its folder, or a name on the Hub.")
]
Config = Annotated[
    str | None, Option("--config", metavar="FILE", help="A tokenizer_config.json to pair with it.")
]
Revision = Annotated[str | None, Option("--revision", help="The branch, tag or commit of a Hub name.")]
Subfolder = Annotated[
    str | None, Option("--subfolder", metavar="NAME", help="The folder inside it that holds the tokenizer.")
]

Text = Annotated[
    list[str] | None,
    Argument(metavar="TEXT", help="The text, in quotes. Without it or --file, standard input is read."),
]
Files = Annotated[
    list[str] | None,
    Option(
        "--file",
        "-f",
        metavar="FILE...",
        help="Read these files, folders, globs or URLs. `-` is standard input.",
    ),
]
Format = Annotated[
    data.Format | None,
    Option(
        "--format",
        case_sensitive=False,
        metavar="FORMAT",
        help=f"What one text is: {', '.join(get_args(data.Format))}. By default the name decides.",
    ),
]
Field = Annotated[
    str | None,
    Option("--field", metavar="NAME", help="The field or column that holds the text, if not `text`."),
]
SkipBadRows = Annotated[bool, Option("--skip-bad-rows", help="Leave out and count rows that cannot be read.")]

NoSpecialTokens = Annotated[
    bool, Option("--no-special-tokens", help="Leave out the tokens that the template adds, such as BOS.")
]
SplitSpecialTokens = Annotated[
    bool, Option("--split-special-tokens", help="Treat a special token in the text as ordinary text.")
]
Strict = Annotated[bool, Option("--strict", help="Fail, not warn, when the vocabulary drops a character.")]
Threads = Annotated[int | None, Option("--threads", min=1, help="By default, one for each available core.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
AllowDifferences = Annotated[
    bool,
    Option("--allow-differences", help="Write the nearest that the format can hold, even if ids change."),
]
Force = Annotated[
    bool, Option("--force", help="Replace the tokenizer or file that is there. Inputs are never replaced.")
]


@dataclass(kw_only=True)
class Loading:
    """Which files of a source are read. The fields are keywords of `load`, `check` and `repair`."""

    config: Config = None
    revision: Revision = None
    subfolder: Subfolder = None

    def load(self, source: str, **more: Any) -> "tokenloom.Tokenizer":
        return tokenloom.load(source, **vars(self), **more)
