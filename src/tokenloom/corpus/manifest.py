"""What a run was asked to do, and the account that it leaves of what it did."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import msgspec

from tokenloom import documents
from tokenloom.errors import PackError
from tokenloom.spec.record import Record

MANIFEST = "manifest.json"
SKIPPED = "skipped.jsonl"
VERSION = 1

ShardFormat = Literal["megatron", "llmc", "nanogpt", "datatrove", "parquet"]
Split = Literal["train", "val"]


class Options(Record, frozen=True):
    """All that decides the bytes of the shards, beside the tokenizer and the inputs."""

    format: ShardFormat
    dtype: str
    name: str
    field: str
    separator: int | None
    add_special_tokens: bool
    allow_special_tokens: bool
    shard_size: int | None
    validation: int | float
    row_length: int | None
    chat: bool
    template: str | None
    variables: dict[str, Any]
    strict: bool
    skip_bad: bool


class Identity(Record, frozen=True):
    name: str
    sha256: str


class Source(Record, frozen=True):
    path: str
    format: documents.Format
    size: int


class Plan(Record, frozen=True):
    version: int
    tokenizer: Identity
    options: Options
    inputs: list[Source]


class Counts(Record, frozen=True):
    documents: int = 0
    tokens: int = 0
    skipped_rows: int = 0
    dropped_characters: int = 0
    separators_in_text: int = 0


class Checksum(Record, frozen=True):
    start: int
    stop: int
    xxh128: str


class InputAccount(Record, frozen=True):
    path: str
    format: documents.Format
    size: int
    counts: Counts
    checksums: list[Checksum]


class File(Record, frozen=True):
    name: str
    size: int
    xxh128: str


class Shard(Record, frozen=True):
    split: Split
    tokens: int
    """Padding included."""
    padding: int
    rows: int | None
    """None in a format that marks no boundaries."""
    files: list[File]


class Manifest(Record, frozen=True):
    """The content of manifest.json."""

    version: int
    tokenizer: Identity
    options: Options
    counts: Counts
    inputs: list[InputAccount]
    shards: list[Shard]
    skipped: File | None


def total(counts: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(*map(msgspec.structs.astuple, counts), strict=True)))


def files_of(manifest: Manifest) -> list[File]:
    files = [file for shard in manifest.shards for file in shard.files]
    return [*files, manifest.skipped] if manifest.skipped else files


def plan_of(manifest: Manifest) -> Plan:
    sources = [Source(each.path, each.format, each.size) for each in manifest.inputs]
    return Plan(manifest.version, manifest.tokenizer, manifest.options, sources)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        content = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        if "shards" in content and content.get("version") != VERSION:
            raise PackError(f"{path}: its version is not {VERSION}, the one that this tokenloom reads.")
        manifest = msgspec.convert(content, Manifest)
    except OSError as error:
        raise PackError(f"{path}: cannot be read ({error.strerror}). Only a finished run has one.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise PackError(f"{path}: is damaged, or was not written by `tokenloom pack` ({error}).") from None
    if any(Path(file.name).is_absolute() or ".." in Path(file.name).parts for file in files_of(manifest)):
        raise PackError(f"{path}: is damaged. It names a file outside its folder.")
    return manifest


def difference(old: Plan, new: Plan) -> str | None:
    """The first thing that keeps the two from giving the same shards."""
    if old.version != new.version:
        return "another version of tokenloom"
    # What follows from the tokenizer comes second to it, but a chat's settings count towards its hash.
    if old.tokenizer.sha256 != new.tokenizer.sha256 and old.options.chat == new.options.chat:
        return f"another tokenizer ({old.tokenizer.name}, sha256 {old.tokenizer.sha256[:12]})"
    for name, value in msgspec.structs.asdict(old.options).items():
        if value != (now := getattr(new.options, name)):
            return f"another option: {name} was {value!r:.80} and is now {now!r:.80}"
    for was, source in zip(old.inputs, new.inputs, strict=False):
        if was.path != source.path:
            return f"other inputs: {was.path} stood where {source.path} is now"
        if was.format != source.format:
            return f"another option: {was.path} was read as {was.format}"
        if was.size != source.size:
            return f"an input that has changed: {was.path} had {was.size:,} bytes and has {source.size:,}"
    if len(old.inputs) != len(new.inputs):
        return f"other inputs: there were {len(old.inputs):,} files and are now {len(new.inputs):,}"
    return None
