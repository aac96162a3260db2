"""What an output's path asks for, what is there already, and whether that may be replaced."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from tokenloom.errors import Hint, LoadError, TokenloomError
from tokenloom.formats import config_files, detection
from tokenloom.formats.folders import File, LocalFolder
from tokenloom.formats.loader import Source, read_files
from tokenloom.formats.registry import FORMATS, TIKTOKEN, TOKENIZER_FILE, Format
from tokenloom.spec import AddedToken, Spec
from tokenloom.wording import listed

ID_MAP = "id_map.json"
OTHER_VOCABULARIES = (*detection.USUAL_NAMES, "merges.txt", "vocab.bpe")

_COMPANIONS = (
    config_files.CONFIG,
    config_files.TOKEN_MAP,
    config_files.ADDED_TOKENS,
    config_files.TEMPLATE,
    config_files.PROCESSOR_TEMPLATE,
    ID_MAP,
)
_OF_A_MODEL = r"(?i)(adapter_)?config\.json|.*\.(safetensors|gguf|onnx)|pytorch_model.*\.bin"


def path_of(output: Source) -> Path:
    """Refuses the name of a format that is only read."""
    if not isinstance(output, str | os.PathLike) or output == "":
        raise TokenloomError(f"The output must be the path of a file or a new folder, not {output!r:.60}.")
    path = Path(os.path.expanduser(output))  # noqa: PTH111  (pathlib can raise)
    if _is_only_read(path.name.lower()) and not _is_folder(path):
        raise TokenloomError(
            "this format is read, but not written.",
            hint=f"Name a folder without that ending, or a {TOKENIZER_FILE}, .tiktoken or .pkl file.",
        ).at(str(path))
    return path


def folder_of(output: Source, writer: str) -> Path:
    """For what writes more than a tokenizer's own file."""
    path = path_of(output)
    if is_one_file(path) or os.path.isfile(path):  # noqa: PTH113  (pathlib can raise)
        raise TokenloomError(f"{writer} writes a folder, not a file.", hint="Name a folder.").at(str(path))
    return path


def _is_only_read(name: str) -> bool:
    for format in (format for format in FORMATS if not format.write):
        if format.other_names and re.search(rf"({format.other_names})\Z", name):
            return True
        for ending in format.endings:
            # Other JSON files are written, so of these only the whole name is refused, or `gpt2-vocab.json`.
            suffix = ending[ending.rindex(".") :]
            if f"-{name}".endswith(f"-{ending}" if suffix == ".json" else suffix):
                return True
    return False


def format_for(path: Path) -> Format | None:
    """The format that the path's ending asks for. None if it names a folder."""
    formats = (format for format in FORMATS if format.write and path.suffix.lower() in format.endings)
    return None if _is_folder(path) else next(formats, None)


def is_for_tiktoken(path: Path) -> bool:
    """Whether the path asks for a table of ranks, which only a byte-level BPE fits."""
    format = format_for(path)
    return format is not None and format.name in (TIKTOKEN.name, "pickle")


def is_one_file(path: Path) -> bool:
    """Whether the path asks for a file, and not a folder."""
    return format_for(path) is not None


def tokenizer_files(path: Path) -> list[Path]:
    """The files that exist and that a tokenizer saved to `path` would replace or contradict."""
    if format := format_for(path):
        paths = [path, Path(f"{path}{format.companion}")] if format.companion else [path]
    else:
        paths = [path / name for name in (TOKENIZER_FILE, *OTHER_VOCABULARIES, *_COMPANIONS)]
        templates = LocalFolder(path, str(path)).names(config_files.TEMPLATE_FOLDER)
        paths += (path / config_files.TEMPLATE_FOLDER / name for name in templates if name.endswith(".jinja"))
    return list(filter(os.path.lexists, paths))


def model_files(folder: Path) -> list[Path]:
    names = LocalFolder(folder, str(folder)).names()
    return [folder / name for name in names if re.fullmatch(_OF_A_MODEL, name)]


def check_free(path: Path, inputs: Iterable[str], *, force: bool) -> None:
    """A command's test of its output, before the work. Even `force` lets no input be replaced."""
    folder = path.parent if is_one_file(path) else path
    read = set(map(os.path.realpath, inputs))
    present = tokenizer_files(path)
    for file in (path, *present):
        if os.path.realpath(file) in read and not _is_folder(file):
            raise TokenloomError(
                "this is an input, which is never replaced.", hint="Choose another output."
            ).at(str(file))
    check_writable(path, folder)
    check_regular(present)
    if path == folder:
        present += model_files(folder)
    elif path.name == TOKENIZER_FILE:
        # It would be loaded in their place.
        others = (folder / name for name in OTHER_VOCABULARIES if os.path.lexists(folder / name))
        if not any(os.path.realpath(file) in read for file in tokenizer_files(folder)):
            present += others
    if not force and (present := list(filter(has_content, present))):
        found = "this file exists" if present == [path] else f"the folder already has {names_of(present)}"
        hint = Hint(
            "Choose another output, or pass {option} to replace it.",
            "overwrite=True",
            "Choose another output.",
        )
        raise TokenloomError(f"{found}.", code="output-exists", hint=hint).at(str(path))


def check_writable(path: Path, folder: Path) -> None:
    """Refuses the output `path` if its `folder` can be neither written nor made."""
    real = Path(os.path.realpath(folder))
    nearest = next(filter(os.path.lexists, (real, *real.parents)))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise TokenloomError("no folder can be written there.", hint="Choose another path.").at(str(path))


def check_regular(paths: Iterable[Path]) -> None:
    """A rename would put a file in the place of a folder, a pipe or a device."""
    for path in filter(os.path.exists, paths):
        if not path.is_file():
            raise TokenloomError("cannot be written, as it is not a file.", hint="Choose another path.").at(
                str(path)
            )


def has_content(path: Path) -> bool:
    """An empty file, as `mktemp` makes, has nothing to lose."""
    return os.path.exists(path) and path.stat().st_size > 0  # noqa: PTH110  (pathlib can raise)


def is_tokenizer(file: Path) -> bool:
    """Whether the file is a tokenizer in the format of its ending, or the companion of a .tiktoken file."""
    try:
        if file.name.lower().endswith(".tiktoken.json") and b'"pat_str"' in File(file, "").read():
            return True
        if file.suffix.lower() == ".tiktoken":
            return detection.format_of(File(file, "").read(), "") is TIKTOKEN
        return read_files(file).format in [one.name for one in FORMATS if one.write and one is not TIKTOKEN]
    except LoadError:
        return False


def has_vocabulary_of(path: Path, spec: Spec) -> bool:
    """Whether the tokenizer there has the same tokens at the same ids, apart from added ones."""
    try:
        old = read_files(path)
        if old.spec is None:
            return False
        before, after = _vocabulary(old.spec), _vocabulary(spec)
    except (LoadError, msgspec.DecodeError):
        return False
    added_before = _entries((*old.spec.added_tokens, *old.config.added_tokens))
    return before - after <= _entries(spec.added_tokens) and after - before <= added_before


def names_of(paths: Iterable[Path]) -> str:
    return listed([path.name for path in paths], str, most=8)


def _vocabulary(spec: Spec) -> set[tuple[str, int]]:
    vocab = msgspec.json.decode(spec.model.vocab, type=dict[str, int] | list[tuple[str, float]])
    return {*vocab.items()} if isinstance(vocab, dict) else {(one[0], id) for id, one in enumerate(vocab)}


def _entries(tokens: Iterable[AddedToken]) -> set[tuple[str, int]]:
    return {(token.content, token.id) for token in tokens}


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112  (pathlib raises for a long name)
