"""What a run was asked to do, and the record that it leaves of what it did."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import msgspec

from tokenloom import data
from tokenloom.errors import Location, PackError
from tokenloom.pickling import exported, stored
from tokenloom.spec.record import Record

MANIFEST = "manifest.json"
SKIPPED = "skipped.jsonl"
VERSION = 1

Split = Literal["train", "val"]
SPLITS: tuple[Split, ...] = ("train", "val")

Kind = Literal["chat", "preference", "labelled"]
TrainOn = Literal["assistant", "last", "all"]
TooLong = Literal["error", "drop", "truncate"]


@stored
class Frame(Record, frozen=True):
    """The ids around each document, the separator among them."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()


@stored
class Options(Record, frozen=True, omit_defaults=True):
    """All that decides the bytes of the shards, beside the tokenizer and the inputs."""

    format: str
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
    frame: Frame | None = None
    """None in a run that tokenloom 0.1 began. Such a run keeps that release's defaults and counts."""
    date: str | None = None
    """When the run began, if its chat template can ask for the time."""
    kind: Kind | None = None
    """What the rows of a run of chats are. None for texts, and for chats that tokenloom 0.1 began."""
    columns: dict[str, str] = msgspec.field(default_factory=dict)
    train_on: TrainOn = "assistant"
    adapt: bool = True
    max_length: int | None = None
    too_long: TooLong = "error"

    @property
    def packs_chats(self) -> bool:
        """Whether a row is made of whole chats, not cut from a stream."""
        return bool(self.kind and self.row_length)


@stored
class Identity(Record, frozen=True):
    """Which tokenizer a run used."""

    name: str
    sha256: str


class Source(Record, frozen=True):
    """An input file."""

    path: str
    format: data.Format
    size: int

    @property
    def name(self) -> str:
        """The path without a URL's credentials, which is all that may be stored or shown."""
        return data.redacted(self.path)


class Plan(Record, frozen=True):
    """What a run was asked to do."""

    version: int
    tokenizer: Identity
    options: Options
    inputs: list[Source]


@stored
class Counts(Record, frozen=True, omit_defaults=True):
    """Of one input, or of all."""

    documents: int
    tokens: int
    skipped_rows: int
    dropped_characters: int
    separators_in_text: int
    unknown_tokens: int | None = None
    """None if they were not counted in all of the text."""
    examples: int = 0
    """Written for chats. One gives several if its template drops earlier reasoning."""
    trained_tokens: int = 0
    dropped_reasoning: int = 0
    """Messages whose reasoning is in no example."""
    dropped_chats: int = 0
    """Left out as too long. They are not among the documents."""
    truncated_chats: int = 0
    truncated_tokens: int = 0


@stored
class Checksum(Record, frozen=True):
    """Of a range of a file's bytes."""

    start: int
    stop: int
    xxh128: str


@stored
class InputStats(Record, frozen=True, omit_defaults=True):
    """An input file, and what was read from it."""

    path: str
    format: data.Format
    size: int
    counts: Counts
    checksums: list[Checksum]
    shapes: dict[str, int] = msgspec.field(default_factory=dict)
    """How many chats of each shape were found."""
    unused_columns: list[str] = msgspec.field(default_factory=list)
    """Those that some chat has, and that were not read."""


@stored
class File(Record, frozen=True):
    """An output file, by its path within the output."""

    name: str
    size: int
    xxh128: str


@stored
class Shard(Record, frozen=True):
    """The files that hold one part of a split."""

    split: Split
    tokens: int
    """Padding included."""
    padding: int
    rows: int | None
    """None in a format that marks no boundaries."""
    files: list[File]


@exported
class Manifest(Record, frozen=True):
    """The content of manifest.json."""

    version: int
    """Of this format."""
    tokenizer: Identity
    """Its name, and a hash of its content."""
    options: Options
    """As they were used, with the defaults filled in."""
    counts: Counts
    """Documents, tokens and what was left out, over all inputs."""
    inputs: list[InputStats]
    """Each file's size, counts and checksums, in the order of reading."""
    shards: list[Shard]
    """Those for training first."""
    skipped: File | None
    """skipped.jsonl, if rows were left out."""


def total(counts: Iterable[Counts]) -> Counts:
    """The sum, field by field."""
    columns = zip(*map(msgspec.structs.astuple, [Counts(0, 0, 0, 0, 0, 0), *counts]), strict=True)
    sums: list[Any] = [None if None in column else sum(column) for column in columns]
    return Counts(*sums)


def files_of(manifest: Manifest) -> list[File]:
    """Every output file but the manifest itself."""
    files = [file for shard in manifest.shards for file in shard.files]
    return [*files, manifest.skipped] if manifest.skipped else files


def plan_of(manifest: Manifest) -> Plan:
    """What the finished run was asked to do."""
    sources = [Source(each.path, each.format, each.size) for each in manifest.inputs]
    return Plan(manifest.version, manifest.tokenizer, manifest.options, sources)


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a finished output, checked."""
    path = folder / MANIFEST
    place = Location(str(path))
    try:
        content = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        if "shards" in content and content.get("version") != VERSION:
            raise PackError(
                f"its version is not {VERSION}, the one that this tokenloom reads.", location=place
            )
        manifest = msgspec.convert(content, Manifest)
    except OSError as error:
        raise PackError(
            f"cannot be read ({error.strerror}). Only a finished run has one.", location=place
        ) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise PackError(
            f"is damaged, or was not written by `tokenloom pack` ({error}).", location=place
        ) from None
    if any(Path(file.name).is_absolute() or ".." in Path(file.name).parts for file in files_of(manifest)):
        raise PackError("is damaged. It names a file outside its folder.", location=place)
    return manifest


def difference(old: Plan, new: Plan) -> str | None:
    """The first thing that keeps the two from giving the same shards."""
    if old.version != new.version:
        return "another version of tokenloom"
    # What follows from the tokenizer comes second to it, but a chat's settings count towards its hash.
    if old.tokenizer.sha256 != new.tokenizer.sha256 and old.options.chat == new.options.chat:
        return f"another tokenizer ({old.tokenizer.name}, sha256 {old.tokenizer.sha256[:12]})"
    for name, value in msgspec.structs.asdict(old.options).items():
        if name != "date" and value != (now := getattr(new.options, name)):
            return f"another option: {name} was {value!r:.80} and is now {now!r:.80}"
    for was, source in zip(old.inputs, new.inputs, strict=False):
        if was.name != source.name:
            return f"other inputs: {was.name} stood where {source.name} is now"
        # What was read as csv held no field in doubt, so csv-quoted reads it alike.
        if was.format != source.format and (was.format, source.format) != ("csv", "csv-quoted"):
            return f"another option: {was.name} was read as {was.format}"
        if was.size != source.size:
            return f"an input that has changed: {was.name} had {was.size:,} bytes and has {source.size:,}"
    if len(old.inputs) != len(new.inputs):
        return f"other inputs: there were {len(old.inputs):,} files and are now {len(new.inputs):,}"
    return None
