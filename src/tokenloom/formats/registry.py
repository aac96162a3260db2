"""The table of file formats, and what their readers and writers take and give.

A new format is a module with a `read`, perhaps a `write`, and a row in `FORMATS`.
"""

import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tokenloom.errors import LoadError, TokenloomWarning
from tokenloom.formats.folders import File, Folder, LocalFolder
from tokenloom.formats.json_files import text_of
from tokenloom.spec import Spec
from tokenloom.spec.config import Config
from tokenloom.spec.record import Record

TOKENIZER_FILE = "tokenizer.json"


class TiktokenOptions(NamedTuple):
    """The arguments of `load` that only a .tiktoken file takes."""

    pattern: str | None = None
    """A regular expression, or the name of a known encoding."""
    special_tokens: Mapping[str, int] | None = None


NO_OPTIONS = TiktokenOptions()


def tiktoken_options(pattern: object, tokens: object) -> TiktokenOptions:
    """The `pattern` and `special_tokens` of `load`, if they have the right types."""
    if not (pattern is None or (pattern and _is_text(pattern))):
        raise LoadError(f"pattern must be a regular expression or an encoding's name, not {pattern!r:.60}.")
    is_table = isinstance(tokens, Mapping) and all(
        _is_text(t) and type(id) is int for t, id in tokens.items()
    )
    if not (tokens is None or is_table):
        raise LoadError(f"special_tokens must be like {{'<|endoftext|>': 50256}}, not {tokens!r:.60}.")
    return TiktokenOptions(pattern, tokens)  # type: ignore[arg-type]


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not any("\ud800" <= char <= "\udfff" for char in value)


class ReadRequest(Record, frozen=True):
    """What a reader is given. A LoadError that it raises gets the file's name."""

    file: File
    data: bytes
    """The file's content. Of a GGUF file, only the start."""
    folder: Folder | None
    """None if the user named the file itself."""
    config: Config
    options: TiktokenOptions

    @property
    def text(self) -> str:
        return text_of(self.data, self.file.origin)

    @property
    def beside(self) -> Folder:
        """Where a second file of the vocabulary would be."""
        return self.folder or LocalFolder(self.file.path.parent, str(Path(self.file.origin).parent))


class ReadResult(Record, frozen=True):
    """What a reader returns."""

    spec: Spec
    config: Config = msgspec.field(default_factory=Config)
    """What the vocabulary's own file says of roles and templates. Config files beat it."""
    warnings: tuple[TokenloomWarning, ...] = ()
    files: tuple[File, ...] = ()
    """If several were read, all of them, the main one first."""
    has_whole_config: bool = False
    """`config` is that of the config files as the class reads them, and takes their place."""


class SavePlan(NamedTuple):
    """What a writer returns. Nothing is on disk yet."""

    files: dict[Path, bytes]
    """The vocabulary comes last."""
    caveat: str | None = None
    obstacle: str | None = None
    """Why the files would give other ids."""
    stale: tuple[Path, ...] = ()
    """Files of the tokenizer that was there, which would contradict the new one."""


class Format(Record, frozen=True):
    """Functions are given by name, so that a format's module is imported only when it is used."""

    name: str
    file_names: tuple[str, ...]
    """The usual ones, which a folder is searched for."""
    endings: tuple[str, ...]
    """They tell the format where the content does not. An output's path chooses a writer by them."""
    read: str
    """From a ReadRequest to a ReadResult."""
    write: str | None = None
    """From a Spec and a path to a SavePlan."""
    magic: bytes | None = None
    """A regular expression for the file's start, which counts before its name."""
    weak_magic: bytes | None = None
    """One that counts only if the name tells nothing."""
    other_names: str | None = None
    """A regular expression for the end of a name that will do in a folder without a usual one."""
    companion: str = ""
    """Appended to the file's name, it names a second file that is written with it."""


def function(name: str) -> Any:
    """The `read` or `write` of a Format."""
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(f"{__package__}.{module}"), attribute)


# Only text comes before a key of JSON, which keeps a token inside a binary file from passing for one.
_TEXT = rb"[^\x00-\x08\x0e-\x1f]*"

TOKENIZER_JSON = Format(
    TOKENIZER_FILE,
    (TOKENIZER_FILE,),
    (".json",),
    "tokenizer_json.read",
    "tokenizer_json.write",
    magic=_TEXT + rb'("added_tokens"\s*:\s*\[|"model"\s*:\s*\{)',
)
TIKTOKEN = Format(
    "tiktoken",
    (),
    (".tiktoken",),
    "tiktoken.text_file.read",
    "tiktoken.export.write_text",
    magic=rb"\s*(([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2})+ \d+\s+){3}",
    other_names=r"\.tiktoken",
    companion=".json",
)
# Of several in one folder, the first is loaded.
FORMATS = (
    Format(
        "merges.txt",
        (),
        ("merges.txt", ".bpe"),
        "vocab_files.vocab_json.read_by_merges",
        magic=rb"\s*#version",
    ),
    TOKENIZER_JSON,
    Format(
        "tekken",
        ("tekken.json",),
        ("tekken.json",),
        "tiktoken.tekken.read",
        magic=_TEXT + rb'("default_vocab_size"\s*:|"token_bytes"\s*:\s*")',
    ),
    Format(
        "sentencepiece",
        ("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "spm.model"),
        (".model",),
        "sentencepiece.model_file.read",
        magic=rb"(?s)\n.\n.[^\n]{1,100}\x15",
        other_names=r"\.model(\.v\d+)?",
    ),
    Format(
        "pickle",
        ("tokenizer.pkl",),
        (".pkl",),
        "tiktoken.pickles.read",
        "tiktoken.export.write_pickle",
        magic=rb"\x80[\x02-\x05]",
    ),
    Format(
        "vocab.json",
        ("vocab.json", "encoder.json"),
        ("vocab.json", "encoder.json"),
        "vocab_files.vocab_json.read",
        weak_magic=rb'\s*\{(\s*"(?:[^"\\]|\\.)*"\s*:\s*\d+\s*,){8}',
        other_names=r"-vocab\.json",
    ),
    Format(
        "vocab.txt",
        ("vocab.txt",),
        ("vocab.txt",),
        "vocab_files.vocab_txt.read",
        weak_magic=rb"(?ms).*^\[(UNK|PAD)\]\r?$",
    ),
    TIKTOKEN,
    Format("gguf", (), (".gguf",), "gguf.reader.read", magic=rb"GGUF", other_names=r"\.gguf"),
)
