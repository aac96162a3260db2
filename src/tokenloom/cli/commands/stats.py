"""`tokenloom stats`"""

import contextlib
import itertools
from typing import Annotated, Any

from typer import Argument, Option

from tokenloom import data
from tokenloom.cli import chat_inputs, options, terminal
from tokenloom.cli.inputs import BadRows, named_inputs
from tokenloom.data.formats import corpus_format
from tokenloom.data.reader import error_of, read_blocks
from tokenloom.data.shapes import described
from tokenloom.encoding.threads import thread_count
from tokenloom.errors import TokenloomError
from tokenloom.packing import units
from tokenloom.packing.encoder_pool import EncoderPool
from tokenloom.packing.lengths import Lengths, measure
from tokenloom.packing.options import resolve
from tokenloom.packing.row_encoder import RowEncoder
from tokenloom.progress import ProgressBar
from tokenloom.shards.manifest import Source
from tokenloom.wording import counted

_BAR_WIDTH = 40


def run(
    *,
    source: options.Source,
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="INPUT...", help="Files, folders, globs or URLs. Without any, standard input."),
    ] = None,
    files: options.Files = None,
    field: options.Field = None,
    input_format: Annotated[
        data.Format | None,
        Option("--input-format", "--format", case_sensitive=False, help="By default each name decides."),
    ] = None,
    chat: Annotated[bool, Option("--chat", help="The rows are chats.")] = False,
    columns: chat_inputs.Columns = None,
    template: chat_inputs.Template = None,
    variables: chat_inputs.Variables = None,
    train_on: chat_inputs.TrainOn = "assistant",
    no_adapt: chat_inputs.NoAdapt = False,
    max_length: Annotated[
        int | None, Option("--max-length", min=1, metavar="TOKENS", help="Count the rows that are longer.")
    ] = None,
    separator: Annotated[
        str | None, Option("--separator", metavar="TOKEN", help="A token, if not the end of text.")
    ] = None,
    no_separator: Annotated[bool, Option("--no-separator", help="Count no separator.")] = False,
    no_special_tokens: options.NoSpecialTokens = False,
    allow_special_tokens: Annotated[
        bool, Option("--allow-special-tokens", help="Let rows spell special tokens. For trusted text.")
    ] = False,
    strict: options.Strict = False,
    skip_bad: Annotated[
        bool, Option("--skip-bad", "--skip-bad-rows", help="Leave out and count bad rows.")
    ] = False,
    threads: options.Threads = None,
    json: options.Json = False,
    loading: options.Loading,
) -> None:
    """Tell what length a run needs: the percentiles and a histogram of the lengths that `pack` would give."""
    named = field or ("messages" if chat else None)
    found = named_inputs(None, [*(files or ()), *(inputs or ())], input_format, named or "text")
    sources = [
        (each, Source(each.path, corpus_format(each.path, input_format, named), each.size() or 0))
        for each in found
    ]
    tokenizer = loading.load(source)
    resolved = resolve(
        tokenizer,
        None,
        format="datatrove",  # Any with a mask gives the same lengths, and this one needs no package.
        name="corpus",
        field=field,
        separator=False if no_separator else separator,
        add_special_tokens=False if no_special_tokens else None,
        allow_special_tokens=allow_special_tokens,
        shard_size=None,
        validation=0,
        row_length=None,
        chat=chat,
        template=template and chat_inputs.template(template),
        variables=chat_inputs.variables(variables or []),
        strict=strict,
        skip_bad=skip_bad,
        columns=chat_inputs.columns(columns),
        train_on=train_on,
        adapt=not no_adapt,
    )
    bad_rows = BadRows(skip_bad)
    lengths = _measured(sources, RowEncoder(tokenizer, resolved), thread_count(threads), bad_rows)
    if not lengths.counts:
        raise TokenloomError(f"The input holds no {'chat' if chat else 'text'}.")
    limit, totals = max_length or tokenizer.max_length, lengths.totals
    report = {
        "rows": lengths.rows(),
        "examples": lengths.counts.total(),
        "skipped_rows": bad_rows.count,
        "tokens": totals["tokens"],
        "trained_tokens": totals["trained_tokens"],
        "trained_share": totals["trained_tokens"] / (totals["tokens"] or 1),
        **lengths.summary(),
        "histogram": [each._asdict() for each in lengths.histogram()],
        "max_length": limit,
        "over_limit": None if limit is None else lengths.rows(above=limit),
        "dropped_characters": totals["dropped_characters"],
        "dropped_reasoning": totals["dropped_reasoning"],
        "shapes": dict(lengths.shapes),
        "unused_columns": sorted(map(terminal.valid, lengths.unused)),
    }
    if json:
        terminal.print_json(report)
    else:
        terminal.print_text(f"{_summary(report)}\n\n{_histogram(report)}")


def _measured(
    sources: list[tuple[data.Input, Source]], encoder: RowEncoder, cores: int, bad_rows: BadRows
) -> Lengths:
    starts = [0, *itertools.accumulate(source.size for _, source in sources)]
    total = starts[-1] or None
    advice = "If the rows are chats, add --chat. " * (not encoder.options.chat)
    blocks = (
        ((index, starts[index] + file.position()), (parse,))
        for index, (file, source) in enumerate(sources)
        for parse in read_blocks(file, units.read_options(source, encoder.options))
    )
    lengths, before = Lengths(), [0] * len(sources)
    with ProgressBar() as progress, contextlib.closing(EncoderPool(encoder, cores, total)) as pool:
        for (index, done), (found, length, bad) in pool.in_order(measure, blocks, cores):
            file, source = sources[index]
            for row in bad:
                error = error_of(row, before[index], file, source.format)
                bad_rows.add(error, f"{advice}To leave out such rows, use --skip-bad.")
            lengths.add(found)
            before[index] += length
            progress.update("Measuring", done, total, in_bytes=True)
    bad_rows.report()
    return lengths


def _summary(report: dict[str, Any]) -> str:
    rows, examples, limit, over = (report[key] for key in ("rows", "examples", "max_length", "over_limit"))
    is_chat = bool(report["shapes"])
    lines = {
        "shape": is_chat and described(report["shapes"], report["unused_columns"]),
        "rows": f"{rows:,}" + f", which give {examples:,} examples" * (examples != rows),
        "tokens": f"{report['tokens']:,}" + f", of which {report['trained_share']:.1%} are trained" * is_chat,
        "length": ", ".join(f"{key} {report[key]:,}" for key in ("min", "mean", "max")),
        "percentile": ", ".join(f"{key}%: {length:,}" for key, length in report["percentiles"].items()),
        "too long": limit and f"{counted(over, 'row')} ({over / rows:.1%}) over {limit:,} tokens",
        "dropped": report["dropped_characters"] and counted(report["dropped_characters"], "character"),
        "reasoning": report["dropped_reasoning"]
        and f"left out of {counted(report['dropped_reasoning'], 'message')}",
    }
    return "\n".join(f"{label:<10} {text}" for label, text in lines.items() if text)


def _histogram(report: dict[str, Any]) -> str:
    """A line for each bin: its end, its count, the share of all examples up to it, and a bar."""
    tallest, below = max(each["examples"] for each in report["histogram"]), 0
    lines = [f"{'up to':>10} {'count':>10} {'share':>6}"]
    for each in report["histogram"]:
        count = each["examples"]
        below += count
        # Rounded down, so that only a length that holds every example says 100%.
        share = below * 1000 // report["examples"] / 1000
        bar = "#" * -(-count * _BAR_WIDTH // tallest)
        lines.append(f"{each['max']:>10,} {count:>10,} {share:>6.1%} {bar}".rstrip())
    return "\n".join(lines)
