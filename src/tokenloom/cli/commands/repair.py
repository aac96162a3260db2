"""`tokenloom repair`"""

from typing import Annotated

from msgspec.structs import replace
from typer import Exit, Option

from tokenloom.checking import repair
from tokenloom.cli import findings, options, terminal


def run(
    *,
    source: options.Source,
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="A new or empty folder.")],
    fix: Annotated[
        list[str] | None,
        Option("--fix", metavar="CODE[=CHOICE]", help="Make this opt-in fix too. Repeat it, or use commas."),
    ] = None,
    ignore: findings.Ignore = None,
    force: options.Force = False,
    json: options.Json = False,
    loading: options.Loading,
) -> None:
    """Write a corrected copy, and check it. Unasked fixes move no id. The status is 1 if faults remain."""
    result = repair(source, output, fix=fix or (), ignore=ignore or (), overwrite=force, **vars(loading))
    if json:
        terminal.print_json(replace(result, findings=findings.with_valid_names(result.findings)))
    else:
        for change in result.changes:
            findings.say(f"fixed[{change.code}]: {change.description}")
        if result.embeddings_needed:
            rows = f"{result.embeddings_needed:,} rows"
            findings.say(f"Ids were added: the model's embeddings must grow to at least {rows}.")
        if result.changes:
            findings.say()
        findings.print_findings(result.findings)
        if not result.written:
            findings.say(
                f"{source}: {findings.summary(result.findings)}. It cannot be read, so nothing was written."
            )
        else:
            done = "repaired" if result.changes else "copied with no change"
            findings.say(f"{output}: {done}, and has {findings.summary(result.findings)}.")
    if not result.written or findings.has_problems(result.findings):
        raise Exit(1)
