"""Checks a finished folder against its manifest."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from tokenloom.data import DocumentError, is_redacted, redacted
from tokenloom.encoding.threads import thread_count
from tokenloom.errors import PackError, warn
from tokenloom.packing import units
from tokenloom.packing.output_dir import OutputDir
from tokenloom.packing.thread_pool import ThreadPool
from tokenloom.pickling import exported, stored
from tokenloom.shards import manifest
from tokenloom.shards.manifest import MANIFEST, Checksum, Manifest


@stored
class Differences(PackError):
    """The output is not what its manifest says, or not what the call would give."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(" ".join(problems))
        self.args = (problems,)
        self.problems = problems

    @cached_property
    def cause(self) -> str:
        return " ".join(self.problems)


@exported
def verify_pack(output: str | os.PathLike[str], *, threads: int | None = None) -> list[str]:
    """What differs between the manifest that `pack` wrote in a folder, its shards and its inputs.

    Every byte is read. Inputs that are no longer there get a warning, since shards outlive them.

    Returns:
        A sentence for each problem. An intact output has none.
    """
    folder = OutputDir(Path(output).expanduser().absolute())
    return problems(folder, manifest.read_manifest(folder.path), threads)


def problems(folder: OutputDir, recorded: Manifest, threads: int | None, *, reads: bool = True) -> list[str]:
    """Unless it `reads`, only names and sizes are compared."""
    found, absent = list(_count_problems(recorded)), list[str]()
    to_read: list[tuple[str, Checksum]] = []

    def compare(path: str, size: int, checksums: list[Checksum], if_absent: Callable[[str], None]) -> None:
        try:
            now = units.stamp_of(path)[0]
        except DocumentError as error:
            return if_absent(f"{redacted(path)}: {error.cause}")
        if now != size:
            return found.append(f"{redacted(path)}: has changed, from {size:,} bytes to {now:,}.")
        return to_read.extend((path, checksum) for checksum in checksums if reads)

    files = manifest.files_of(recorded)
    for file in files:
        compare(str(folder.path / file.name), file.size, [Checksum(0, file.size, file.xxh128)], found.append)
    for source in recorded.inputs:
        if is_redacted(source.path):
            absent.append(f"{source.path}: its URL is stored without its credentials.")
        else:
            compare(source.path, source.size, source.checksums, absent.append)
    with ThreadPool(thread_count(threads)) as pool:
        holds = pool.map(lambda each: units.matches_checksum(*each), to_read)
        changed = {path: None for (path, _), is_same in zip(to_read, holds, strict=True) if not is_same}
    found += [f"{redacted(path)}: has changed. Its checksum differs from the manifest's." for path in changed]
    known = {MANIFEST, *(file.name for file in files)}
    found += [
        f"{folder.path / name}: is not in the manifest." for name in folder.names() if name not in known
    ]
    if absent:
        warn(f"Inputs that were not checked: {len(absent):,} of {len(recorded.inputs):,}. {absent[0]}")
    return found


def _count_problems(recorded: Manifest) -> Iterator[str]:
    if manifest.total(source.counts for source in recorded.inputs) != recorded.counts:
        yield f"{MANIFEST}: the counts of the inputs do not add up to its totals."
    if sum(shard.tokens - shard.padding for shard in recorded.shards) != recorded.counts.tokens:
        yield f"{MANIFEST}: the shards do not hold as many tokens as the inputs gave."
    rows = [shard.rows for shard in recorded.shards if shard.rows is not None]
    expected = recorded.counts.examples or recorded.counts.documents
    if rows and not recorded.options.row_length and sum(rows) != expected:
        yield f"{MANIFEST}: the shards do not hold as many documents as the inputs gave."
