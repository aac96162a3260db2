"""What the commands that write files have in common."""

from typing import Annotated

from typer import Option

Force = Annotated[
    bool, Option("--force", help="Replace the tokenizer or file that is there. Inputs are never replaced.")
]
