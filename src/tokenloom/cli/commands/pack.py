"""`tokenloom pack`"""

import collections
import re
import time
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from tokenloom import data
from tokenloom.cli import chat_inputs, options, terminal
from tokenloom.data.shapes import described
from tokenloom.errors import PackError
from tokenloom.packing import Manifest, old_runs, pack, verify_pack
from tokenloom.packing.verification import Differences
from tokenloom.progress import ProgressBar
from tokenloom.shards.layouts import LAYOUTS
from tokenloom.shards.manifest import SPLITS, Options, Shard, TooLong, files_of
from tokenloom.tokenizer import Tokenizer
from tokenloom.wording import counted

if TYPE_CHECKING:
    _Format = str
else:
    _Format = Literal[tuple(LAYOUTS)]  # typer takes its choices from this.

_POWERS = {"": 0, "%": -2, "k": 3, "m": 6, "b": 9, "g": 9, "t": 12}


def run(
    *,
    source: Annotated[
        str | None,
        Argument(metavar="TOKENIZER", help="A tokenizer's file, its folder, or a name on the Hub."),
    ] = None,
    inputs: Annotated[
        list[str] | None, Argument(metavar="INPUT...", help="Files, folders, globs or URLs.")
    ] = None,
    format: Annotated[
        _Format | None, Option("--format", case_sensitive=False, help="The trainer's layout. Required.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="DIR", help="A new or empty folder. Required.")
    ] = None,
    field: options.Field = None,
    input_format: Annotated[
        data.Format | None,
        Option("--input-format", case_sensitive=False, help="By default each file's name decides."),
    ] = None,
    separator: Annotated[
        str | None, Option("--separator", metavar="TOKEN", help="A token or id, if not the end of text.")
    ] = None,
    no_separator: Annotated[bool, Option("--no-separator", help="Add no separator to documents.")] = False,
    add_special_tokens: Annotated[
        bool | None,
        Option(
            "--add-special-tokens/--no-special-tokens",
            help="Whether documents get the template's tokens, such as BOS. By default they do.",
        ),
    ] = None,
    allow_special_tokens: Annotated[
        bool, Option("--allow-special-tokens", help="Let documents spell special tokens. For trusted text.")
    ] = False,
    shard_size: Annotated[
        str | None, Option("--shard-size", metavar="TOKENS", help="The most in one shard, if not 100M.")
    ] = None,
    validation: Annotated[
        str | None,
        Option(
            "--validation",
            metavar="AMOUNT",
            help="A share of the documents (0.01), or the first tokens (5M).",
        ),
    ] = None,
    row_length: Annotated[
        int | None,
        Option("--row-length", metavar="TOKENS", help="Cut texts, or pack whole chats, into such rows."),
    ] = None,
    chat: Annotated[bool, Option("--chat", help="Rows are chats. Write a loss mask too.")] = False,
    template: chat_inputs.Template = None,
    variables: chat_inputs.Variables = None,
    columns: chat_inputs.Columns = None,
    train_on: chat_inputs.TrainOn = "assistant",
    no_adapt: chat_inputs.NoAdapt = False,
    max_length: Annotated[
        int | None, Option("--max-length", metavar="TOKENS", help="The most in a chat, if not --row-length.")
    ] = None,
    too_long: Annotated[
        TooLong, Option("--too-long", case_sensitive=False, help="What becomes of a longer chat.")
    ] = "error",
    name: Annotated[str, Option("--name", help="How the names of the shards start.")] = "corpus",
    strict: Annotated[
        bool, Option("--strict", help="A row in which the vocabulary drops a character is a bad row.")
    ] = False,
    skip_bad: Annotated[
        bool,
        Option("--skip-bad", "--skip-bad-rows", help="Leave out bad rows, and list each in skipped.jsonl."),
    ] = False,
    threads: options.Threads = None,
    ray: Annotated[
        str | None, Option("--ray", metavar="ADDRESS", help="Work on this Ray cluster. `local` starts one.")
    ] = None,
    part: Annotated[
        str | None, Option("--part", metavar="I/N", help="Do one share of a job array. I counts from 0.")
    ] = None,
    verify: Annotated[
        bool, Option("--verify", help="Check a finished output against its manifest. It needs only DIR.")
    ] = False,
    json: Annotated[bool, Option("--json", help="Print the manifest, or the problems, as JSON.")] = False,
    loading: options.Loading,
) -> None:
    """Turn a corpus into a trainer's shards. The same command resumes a run that was broken off."""
    if verify and not inputs and (folder := output or source):
        return _print_verdict(verify_pack(folder, threads=threads), json)
    if source is None or not inputs or format is None or output is None:
        required = {"TOKENIZER": source, "INPUT": inputs, "--format": format, "--output": output}
        raise PackError(
            f"Missing {' and '.join(name for name, value in required.items() if not value)}. "
            "Usage: tokenloom pack TOKENIZER INPUT... --format FORMAT --output DIR"
        )
    if no_separator and separator is not None:
        raise PackError("--separator and --no-separator contradict each other. Drop one of them.")
    size = None if shard_size is None else _amount("--shard-size", shard_size)
    start, share = time.monotonic(), None if part is None else _part(part)
    tokenizer = loading.load(source)
    try:
        with ProgressBar() as progress:
            manifest = pack(
                tokenizer,
                inputs,
                format=format,
                output=output,
                field=field,
                input_format=input_format,
                separator=False if no_separator else _token_or_id(separator),
                add_special_tokens=add_special_tokens,
                allow_special_tokens=allow_special_tokens,
                shard_size=size,  # type: ignore[arg-type]  # A fraction is refused there.
                validation=0 if validation is None else _amount("--validation", validation),
                row_length=row_length,
                chat=chat,
                template=template and chat_inputs.template(template),
                variables=chat_inputs.variables(variables or []),
                columns=chat_inputs.columns(columns),
                train_on=train_on,
                adapt=not no_adapt,
                max_length=max_length,
                too_long=too_long,
                name=name,
                tokenizer_name=source,
                strict=strict,
                skip_bad=skip_bad,
                threads=threads,
                ray=ray,
                part=share,
                verify=verify,
                progress=lambda done, total: progress.update("Packing", done, total, in_bytes=True),
            )
    except Differences as differences:
        return _print_verdict(differences.problems, json)
    if verify:
        return _print_verdict([], json)
    if json:
        return terminal.print_json(manifest)
    if manifest is None:
        return print(f"Part {part} is done. The last part to end writes the shards and the manifest.")
    return terminal.print_text(_summary(tokenizer, manifest, output, time.monotonic() - start))


def _amount(option: str, text: str) -> float:
    found = re.fullmatch(r"(\d*\.?\d+(?:e-?\d\d?)?) ?([%kmbgt]?)", text.strip().lower().replace("_", ""))
    if not found:
        raise PackError(f"{option} takes a number such as 5000, 100M or 1e8, not {text!r:.40}.")
    value = Decimal(found[1]).scaleb(_POWERS[found[2]])
    if found[2] == "%" and value >= 1:
        raise PackError(f"{option} takes a share below 100%, not {text!r:.40}.")
    return int(value) if value == int(value) else float(value)


def _part(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not found or int(found[1]) >= int(found[2]):
        raise PackError(f"--part takes I/N, with I from 0: 0/8 to 7/8 are eight parts. Got {text!r:.40}.")
    return int(found[1]), int(found[2])


def _token_or_id(text: str | None) -> str | int | None:
    return int(text) if text and re.fullmatch(r"[0-9]{1,9}", text) else text


def _print_verdict(problems: list[str], as_json: bool) -> None:
    if as_json:
        terminal.print_json({"problems": problems})
    else:
        terminal.print_text("\n".join(problems) or "Everything matches the manifest.")
    if problems:
        raise Exit(1)


def _summary(tokenizer: Tokenizer, manifest: Manifest, output: str, seconds: float) -> str:
    counts, resolved = manifest.counts, manifest.options
    read, written = (sum(each.size for each in files) for files in (manifest.inputs, files_of(manifest)))
    lines = {
        "input": f"{counted(len(manifest.inputs), 'file')}, {read / 1e6:,.1f} MB",
        "documents": f"{counts.documents:,}",
        **(_chat_lines(manifest) if resolved.kind else {}),
        "skipped": counted(counts.skipped_rows, "row"),
        "dropped": counted(counts.dropped_characters, "character"),
        "unknown": "not counted"
        if counts.unknown_tokens is None
        else counted(counts.unknown_tokens, "token"),
        "framing": _framing(tokenizer, resolved),
    }
    for split in SPLITS:
        if shards := [shard for shard in manifest.shards if shard.split == split]:
            lines[split] = _split_line(shards, resolved)
    separator = "no separator" if resolved.separator is None else f"separator {resolved.separator}"
    lines["output"] = f"{output}: {resolved.format}, {resolved.dtype}, {separator}, {written / 1e6:,.1f} MB"
    lines["time"] = f"{seconds:,.1f} s"
    return "\n".join(f"{label:<10} {text}" for label, text in lines.items())


def _chat_lines(manifest: Manifest) -> dict[str, str]:
    counts, limit = manifest.counts, manifest.options.max_length
    shapes = sum((collections.Counter(each.shapes) for each in manifest.inputs), collections.Counter[str]())
    lines = {
        "shape": described(shapes, {name for each in manifest.inputs for name in each.unused_columns}),
        "examples": f"{counts.examples:,}",
        "trained": f"{counted(counts.trained_tokens, 'token')} ({counts.trained_tokens / counts.tokens:.1%})",
        "reasoning": f"dropped from {counted(counts.dropped_reasoning, 'message')}",
    }
    if limit:
        lines["too long"] = (
            f"{counts.dropped_chats:,} dropped, {counts.truncated_chats:,} truncated to {limit:,}"
            + f" ({counted(counts.truncated_tokens, 'token')} cut)" * bool(counts.truncated_chats)
        )
    return lines


def _split_line(shards: list[Shard], resolved: Options) -> str:
    tokens, padding = sum(shard.tokens for shard in shards), sum(shard.padding for shard in shards)
    line = f"{counted(tokens, 'token')} in {counted(len(shards), 'shard')}"
    if resolved.packs_chats and resolved.row_length:
        rows = sum(shard.rows or 0 for shard in shards)
        return f"{line}: {counted(rows, 'row')}, {(tokens - padding) / (rows * resolved.row_length):.1%} full"
    return line + f", of which {padding:,} pad the last row" * bool(padding)


def _framing(tokenizer: Tokenizer, resolved: Options) -> str:
    """As in `<s> (1) DOCUMENT </s> (2)`."""
    frame = resolved.frame or old_runs.frame(tokenizer, resolved)
    before, after = (
        [f"{terminal.quoted(tokenizer.id_to_token(id) or '')[1:-1]} ({id})" for id in ids]
        for ids in (frame.before, frame.after)
    )
    return " ".join([*before, "CHAT" if resolved.chat else "DOCUMENT", *after])
