"""The records of a finished run to its manifest, the list of skipped rows and the warnings."""

import collections
from collections.abc import Iterator

import msgspec

from tokenloom.data import row_word
from tokenloom.errors import warn
from tokenloom.packing import spill
from tokenloom.packing.scheduler import Run
from tokenloom.packing.spill import BadInput, RangeStats
from tokenloom.packing.units import InputRange
from tokenloom.shards import manifest
from tokenloom.shards.manifest import MANIFEST, SKIPPED, SPLITS, InputStats, Manifest, Plan, Shard
from tokenloom.shards.temp_files import atomic_files

_Placed = tuple[InputRange, RangeStats, int]
"""With how many lines or rows of its file come before it."""


def close(run: Run, plan: Plan, shards: list[Shard]) -> Manifest:
    """The manifest appears last, and says that the folder is complete."""
    folder, placed = run.job.folder, _placed(run)
    by_input: list[list[RangeStats]] = [[] for _ in plan.inputs]
    for unit in placed:
        for input_range, stats, _ in unit:
            by_input[input_range.index].append(stats)
    inputs = [
        InputStats(
            source.name,
            source.format,
            source.size,
            manifest.total(stats.counts for stats in range_stats),
            [stats.checksum for stats in range_stats if stats.checksum],
            dict(sum((collections.Counter(stats.shapes) for stats in range_stats), collections.Counter())),
            sorted({name for stats in range_stats for name in stats.unused_columns}),
        )
        for source, range_stats in zip(plan.inputs, by_input, strict=True)
    ]
    counts = manifest.total(each.counts for each in inputs)
    if not counts.documents:
        first = next(_skipped(run, placed), None)
        cause = f"Every row is bad. The first, in {first['file']}: {first['problem']}" if first else ""
        if counts.dropped_chats:
            cause = f"No chat is left: {counts.dropped_chats:,} are too long. Raise the limit."
        raise BadInput(cause or "The inputs hold no documents. Check the paths.")
    with atomic_files(folder.path, folder.scratch) as skipped:
        for row in _skipped(run, placed):
            skipped[SKIPPED].write(msgspec.json.encode(row) + b"\n")
    folder.locks.check_held()
    shards = sorted(shards, key=lambda shard: shard.split)
    result = Manifest(
        plan.version, plan.tokenizer, plan.options, counts, inputs, shards, next(iter(skipped.written), None)
    )
    with atomic_files(folder.path, folder.scratch) as files:
        files[MANIFEST].write(msgspec.json.format(msgspec.json.encode(result), indent=1) + b"\n")
    folder.clear_work()
    for message in _warnings(run, result, placed):
        warn(message)
    return result


def _placed(run: Run) -> list[list[_Placed]]:
    before = collections.Counter[int]()
    placed: list[list[_Placed]] = [[] for _ in run.units]
    for number, unit in enumerate(run.units):
        for input_range, stats in zip(unit, run.results[number].ranges, strict=True):
            placed[number].append((input_range, stats, before[input_range.index]))
            before[input_range.index] += stats.length
    return placed


def _skipped(run: Run, placed: list[list[_Placed]]) -> Iterator[dict[str, object]]:
    for number, unit in enumerate(placed):
        if any(stats.counts.skipped_rows for _, stats, _ in unit):
            for index, row in spill.bad_rows(run.job.folder, number):
                input_range, _, before = unit[index]
                source = input_range.source
                yield {
                    "file": source.name,
                    row_word(source.format): before + row.number,
                    "problem": row.problem,
                }


def _warnings(run: Run, result: Manifest, placed: list[list[_Placed]]) -> Iterator[str]:
    counts, options = result.counts, result.options
    if counts.skipped_rows:
        yield f"Bad rows left out: {counts.skipped_rows:,}. {run.job.folder.path / SKIPPED} names each."
    if counts.dropped_reasoning:
        yield f"Messages whose reasoning the chat template does not write: {counts.dropped_reasoning:,}."
    if counts.dropped_characters:
        examples = (
            f" The first is in {input_range.source.name}, {row_word(input_range.source.format)} "
            f"{before + stats.first_drop.number}: {stats.first_drop.problem}"
            for unit in placed
            for input_range, stats, before in unit
            if stats.first_drop
        )
        yield f"Characters dropped for want of a token: {counts.dropped_characters:,}.{next(examples, '')}"
    if counts.separators_in_text and not options.allow_special_tokens:
        yield (
            f"Separators inside documents: {counts.separators_in_text:,}. Ordinary text gave id "
            f"{options.separator}, and a trainer will take it for a boundary."
        )
    for split in SPLITS if options.validation else ():
        if not any(shard.split == split for shard in result.shards):
            yield f"The split {split!r} is empty: the corpus is too small for this amount of validation."
